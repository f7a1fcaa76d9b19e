/* Reports a failed or hung test case from a signal handler.
 *
 * A watchdog thread would disturb the test cases that count threads or fork. The handler is not async-signal-safe, but
 * the process is about to die: it prints the constant parts first, and an alarm ends it if reading a pool blocks. */

#include "failure-report.h"

#include "pool-support.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

constexpr guint REPORT_TIMEOUT_SECONDS = 3;

/* Sequentially consistent; written by the main thread. */
static const char *_Atomic current_case_name;
static DroverExecutorManager *_Atomic current_manager;

static pid_t test_pid; /* constant once the handlers are installed */

void
failure_report_set_subject (const char *case_name, DroverExecutorManager *manager)
{
  current_case_name = case_name;

  g_autoptr (DroverExecutorManager) previous =
      atomic_exchange (&current_manager, manager != NULL ? g_object_ref (manager) : NULL);
}

static void
print_pool (DroverExecutor *pool)
{
  DroverExecutorCounters counters = get_pool_counters (pool);

  dprintf (STDERR_FILENO,
           "got: the pool is %s, with threads=%" G_GUINT64_FORMAT " active=%" G_GUINT64_FORMAT
           " queued=%" G_GUINT64_FORMAT " completed=%" G_GUINT64_FORMAT " failed=%" G_GUINT64_FORMAT
           " cancelled=%" G_GUINT64_FORMAT " rejected=%" G_GUINT64_FORMAT "\n",
           drover_executor_is_shut_down (pool) ? "shut down" : "open", counters.threads, counters.active,
           counters.queued, counters.completed, counters.failed, counters.cancelled, counters.rejected);
}

static void
print_report (int signal_number)
{
  const char *condition = awaited_condition;
  g_autofree char *sentence = g_strdelimit (g_strdup (current_case_name), "-", ' ');

  dprintf (STDERR_FILENO, "expected: %s\n", sentence);
  if (signal_number == SIGALRM)
    dprintf (STDERR_FILENO, "got: a hang, while waiting for %s\n",
             condition != NULL ? condition : "a call to the pool to return");

  g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (current_manager);

  for (guint i = 0; i < pools->len; i++)
    print_pool (pools->pdata[i]);
  if (pools->len == 0)
    dprintf (STDERR_FILENO, "got: every pool has terminated\n");
}

static void
on_fatal_signal (int signal_number)
{
  signal (SIGALRM, SIG_DFL);
  alarm (REPORT_TIMEOUT_SECONDS);
  if (getpid () == test_pid && current_manager != NULL)
    print_report (signal_number);
  raise (signal_number);
}

void
failure_report_install (void)
{
  struct sigaction action = { .sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND | SA_NODEFER };

  test_pid = getpid ();
  sigaction (SIGALRM, &action, NULL);
  sigaction (SIGABRT, &action, NULL);
  sigaction (SIGTRAP, &action, NULL);
}
