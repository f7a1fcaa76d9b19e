/* Test cases for what a task inherits: task-local values from its submitter, and thread attributes from its pool. */

#include "conformance.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

constexpr int MAX_NICE = 19;

typedef struct
{
  DroverTaskLocal *local;
  const char *expected;
  Probe probe;
} LocalCheck;

static gpointer
get_local_string (gpointer local, GError **error)
{
  return (gpointer) drover_task_local_get_string (local);
}

static void
check_and_replace_local (gpointer data)
{
  LocalCheck *check = data;
  g_autofree char *own_value = g_strdup_printf ("%p", (gpointer) drover_thread_get_current ());

  g_assert_cmpstr (drover_task_local_get_string (check->local), ==, check->expected);
  drover_task_local_set_string (check->local, own_value);
  drover_sleep (1, NULL, NULL);
  g_assert_cmpstr (drover_run_blocking (get_local_string, check->local, NULL), ==, own_value);
  probe_run (&check->probe);
}

static gpointer
call_check (gpointer check, GError **error)
{
  check_and_replace_local (check);
  return NULL;
}

static void
submit_in_every_way (DroverExecutor *pool, LocalCheck *check)
{
  execute_task (pool, check_and_replace_local, check);
  drover_future_unref (submit_task (pool, call_check, check));
  g_assert_true (drover_executor_enqueue (pool, check_and_replace_local, check, NULL, NULL));
  g_assert_cmpint (drover_executor_offer (pool, check_and_replace_local, check, NULL, NULL), ==, DROVER_OFFER_QUEUED);
  drover_future_unref (drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (pool), 1, check_and_replace_local,
                                                           check, NULL, NULL));
}

static void
test_locals_follow_submissions (Fixture *fixture)
{
  g_autoptr (DroverTaskLocal) local = drover_task_local_new ("trace");
  g_autoptr (DroverTaskLocal) resource = drover_task_local_new (NULL);
  LocalCheck with_value = { local, "request-1" }, without_value = { local, NULL };

  create_fixed_size_pool (fixture, 2);
  drover_task_local_set_string (local, "request-1");
  drover_task_local_set_pointer (resource, &fixture->probe, probe_destroy);
  submit_in_every_way (fixture->pool, &with_value);
  drover_task_local_unset (local);
  drover_task_local_unset (resource);
  submit_in_every_way (fixture->pool, &without_value);

  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (with_value.probe.run_count, ==, 5);
  g_assert_cmpint (without_value.probe.run_count, ==, 5);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1);
}

static void
test_caller_keeps_its_locals (Fixture *fixture)
{
  g_autoptr (DroverTaskLocal) local = drover_task_local_new ("trace");
  LocalCheck check = { local, "request-1" };

  create_full_pool (fixture, DROVER_REJECTED_POLICY_CALLER_RUNS);
  drover_task_local_set_string (local, "request-1");
  execute_task (fixture->pool, check_and_replace_local, &check);
  g_assert_cmpint (check.probe.run_count, ==, 1);
  g_assert_cmpstr (drover_task_local_get_string (local), ==, "request-1");
  drover_task_local_unset (local);
}

static gpointer
check_thread_attributes (gpointer expected_nice, GError **error)
{
  sigset_t blocked_signals;

  pthread_sigmask (SIG_BLOCK, NULL, &blocked_signals);
  g_assert_false (sigismember (&blocked_signals, SIGUSR2));
  g_assert_cmpint (getpriority (PRIO_PROCESS, 0), ==, GPOINTER_TO_INT (expected_nice));
  return NULL;
}

static gpointer
submit_with_other_attributes (gpointer pool)
{
  int original_nice = getpriority (PRIO_PROCESS, 0);
  sigset_t signals;

  sigemptyset (&signals);
  sigaddset (&signals, SIGUSR2);
  pthread_sigmask (SIG_BLOCK, &signals, NULL);
  g_assert_no_errno (setpriority (PRIO_PROCESS, 0, MIN (original_nice + 1, MAX_NICE)));
  return submit_and_wait (pool, check_thread_attributes, GINT_TO_POINTER (original_nice));
}

static void
test_thread_attributes (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);
  g_thread_join (g_thread_new ("submitter", submit_with_other_attributes, fixture->pool));
}

const TestCase local_test_cases[] = {
  { "values-follow-every-submission", test_locals_follow_submissions },
  { "a-caller-that-runs-a-task-keeps-its-values", test_caller_keeps_its_locals },
  { "threads-do-not-inherit-a-submitters-attributes", test_thread_attributes,
    .excluded_capabilities = CAPABILITY_EXTERNAL_THREADS },
  { NULL },
};
