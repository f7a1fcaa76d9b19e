/* Tests the size, guards and memory use of virtual threads' stacks, and stack exhaustion. The /stack-mprotect/ cases
 * simulate a kernel before 6.13, with a seccomp filter that makes MADV_GUARD_INSTALL fail in the test's subprocess. */

#include "pool-fixture.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr guint GUARD_INSTALL = 102; /* MADV_GUARD_INSTALL */
constexpr long KIBIBYTE = 1024;
constexpr long MEBIBYTE = 1024 * KIBIBYTE;

static void
disable_guard_advice (void)
{
  struct sock_filter filter[] = {
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, nr)),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_process_madvise, 3, 0),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS,
              offsetof (struct seccomp_data, args[2]) + (G_BYTE_ORDER == G_BIG_ENDIAN ? 4 : 0)),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, GUARD_INSTALL, 0, 1),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };

  g_assert_no_errno (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  g_assert_no_errno (
      prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ G_N_ELEMENTS (filter), filter }));
}

/* Returns TRUE in the test's subprocess, and FALSE in the parent after the subprocess has exited. */
static gboolean
enter_subprocess (gconstpointer without_guard_advice)
{
  if (!g_test_subprocess ())
    {
      g_test_trap_subprocess (NULL, TEST_TIMEOUT, G_TEST_SUBPROCESS_DEFAULT);
      return FALSE;
    }

  if (without_guard_advice != NULL)
    disable_guard_advice ();
  return TRUE;
}

static gboolean
skip_under_sanitizers (void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  g_test_skip ("The sanitizer's own memory use would distort the measurement");
  return TRUE;
#else
  return FALSE;
#endif
}

static gint64
read_number (const char *path, const char *prefix)
{
  g_autofree char *text = NULL;

  g_assert_true (g_file_get_contents (path, &text, NULL, NULL));
  return g_ascii_strtoll (strstr (text, prefix) + strlen (prefix), NULL, 10);
}

G_GNUC_NO_INLINE static gpointer
use_stack (gpointer kibibytes, GError **error)
{
  volatile char frame[KIBIBYTE];

  frame[0] = frame[KIBIBYTE - 1] = 1;
  if (GPOINTER_TO_INT (kibibytes) > 1)
    use_stack (GINT_TO_POINTER (GPOINTER_TO_INT (kibibytes) - 1), error);
  return GINT_TO_POINTER (frame[0]);
}

/* Uses one frame that is large enough to extend past the guard, into the adjacent stack. */
static gpointer
use_large_frame (gpointer data, GError **error)
{
  volatile char frame[400 * KIBIBYTE];

  frame[0] = 1;
  return GINT_TO_POINTER (frame[0]);
}

static void
test_size_can_be_set (void)
{
  g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, "stack-size", (int) (4 * MEBIBYTE), NULL);

  g_assert_nonnull (join_future (fixture_submit (&fixture, use_stack, GINT_TO_POINTER (2000))));
}

static void
check_overflow (gconstpointer mode, DroverCallFunc task)
{
  if (enter_subprocess (mode))
    {
      g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, NULL);

      join_future (fixture_submit (&fixture, task, GINT_TO_POINTER (300)));
      return;
    }
  g_test_trap_assert_failed ();
  g_test_trap_assert_stderr ("*stack overflow in a virtual thread of \"fixture\" (*test-virtual-stacks+0x*stack-size*");
}

static void
test_overflow (gconstpointer mode)
{
  check_overflow (mode, use_stack);
}

static void
test_large_frame (gconstpointer mode)
{
  check_overflow (mode, use_large_frame);
}

static void
exit_successfully (int signal_number)
{
  _exit (EXIT_SUCCESS);
}

static gpointer
write_to_protected_page (gpointer data, GError **error)
{
  *(volatile char *) mmap (NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
  return NULL;
}

static void
test_other_faults_are_forwarded (gconstpointer has_handler)
{
  if (enter_subprocess (NULL))
    {
      signal (SIGSEGV, has_handler != NULL ? exit_successfully : SIG_DFL);
      g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, NULL);

      join_future (fixture_submit (&fixture, write_to_protected_page, NULL));
      g_assert_not_reached ();
    }
  g_assert_cmpint (g_test_trap_has_passed (), ==, has_handler != NULL);
  g_assert_false (g_test_trap_reached_timeout ());
  g_test_trap_assert_stderr_unmatched ("*stack overflow*");
  g_test_trap_assert_stderr_unmatched ("*not be reached*");
}

static void
wait_for_latch (gpointer latch)
{
  drover_channel_receive (latch, -1, NULL, NULL);
}

static void
start_waiters (PoolFixture *fixture, DroverChannel *latch, guint64 count)
{
  for (guint64 i = 0; i < count; i++)
    g_assert_true (drover_executor_execute (fixture->pool, wait_for_latch, latch, NULL, NULL));
}

static void
test_memory_is_lazy_and_returned (gconstpointer mode)
{
  if (skip_under_sanitizers ())
    return;

  if (enter_subprocess (mode))
    {
      g_autoptr (DroverChannel) latch = drover_channel_new (0, NULL);
      g_auto (PoolFixture) fixture =
          fixture_new ("virtual", -1, "carriers", 1, "spare-carriers", 0, "keep-alive", 20, NULL);
      gint64 count = mode != NULL ? 10000 : get_test_size (10000, 100000);
      gint64 page_kibibytes = sysconf (_SC_PAGESIZE) / KIBIBYTE;
      gint64 initial_rss = read_number ("/proc/self/status", "VmRSS:");

      start_waiters (&fixture, latch, count);
      fixture_wait_until_idle (&fixture);
      g_assert_cmpint (read_number ("/proc/self/status", "VmRSS:") - initial_rss, <, count * page_kibibytes * 11 / 10);

      drover_channel_close (latch);
      while (read_number ("/proc/self/status", "VmRSS:") - initial_rss > count * page_kibibytes / 10)
        g_usleep (1000);
      fixture_wait_until_idle (&fixture);
      return;
    }
  g_test_trap_assert_passed ();
}

static GLogWriterOutput
forward_warning (GLogLevelFlags level, const GLogField *fields, gsize count, gpointer warnings)
{
  g_log_writer_standard_streams (level, fields, count, NULL);
  drover_channel_send (warnings, warnings, 0, NULL, NULL);
  return G_LOG_WRITER_HANDLED;
}

/* Submits more tasks than there can be stacks. The excess tasks must stay queued, the process must still be able to
 * allocate memory, and every task must complete. */
static void
exhaust_stacks (guint64 count)
{
  DroverChannel *warnings = drover_channel_new (1, NULL);
  g_autoptr (DroverChannel) latch = drover_channel_new (0, NULL);
  g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, "carriers", 2, NULL);
  DroverExecutorCounters counters;

  g_log_set_writer_func (forward_warning, warnings, NULL);
  start_waiters (&fixture, latch, count);
  drover_channel_receive (warnings, -1, NULL, NULL);
  drover_executor_get_counters (fixture.pool, &counters);
  g_assert_cmpuint (counters.queued, >, 0);
  g_free (g_malloc (32 * MEBIBYTE));

  drover_channel_close (latch);
  drover_executor_shutdown (fixture.pool);
  g_assert_true (drover_executor_await_termination (fixture.pool, -1, NULL, NULL));
  drover_executor_get_counters (fixture.pool, &counters);
  g_assert_cmpuint (counters.completed, ==, count);
}

static void
limit_address_space (gint64 extra_bytes)
{
  rlim_t limit = read_number ("/proc/self/status", "VmSize:") * KIBIBYTE + extra_bytes;

  g_assert_no_errno (setrlimit (RLIMIT_AS, &(struct rlimit){ limit, limit }));
}

static void
test_out_of_memory (gconstpointer mode)
{
  if (skip_under_sanitizers ())
    return;

  if (enter_subprocess (mode))
    {
      limit_address_space (1024 * MEBIBYTE);
      exhaust_stacks (10000);
      return;
    }
  g_test_trap_assert_passed ();
  g_test_trap_assert_stderr ("*New tasks will wait*cannot map stacks*");
}

static void
test_out_of_mappings (void)
{
  gint64 limit = read_number ("/proc/sys/vm/max_map_count", "");

  if (skip_under_sanitizers ())
    return;

  if (limit > 2000000)
    g_test_skip ("vm.max_map_count is too high to reach");
  else if (enter_subprocess ("mprotect"))
    exhaust_stacks (limit / 2 + 1000);
  else
    {
      g_test_trap_assert_passed ();
      g_test_trap_assert_stderr ("*New tasks will wait*vm.max_map_count*");
    }
}

static void
test_no_available_stack (void)
{
  if (skip_under_sanitizers ())
    return;

  if (enter_subprocess (NULL))
    {
      g_auto (PoolFixture) fixture = fixture_new ("virtual", -1, NULL);
      g_autoptr (GError) error = NULL;

      limit_address_space (64 * MEBIBYTE);
      g_assert_false (drover_executor_execute (fixture.pool, wait_for_latch, NULL, NULL, &error));
      assert_contains (error->message, "cannot map stacks");
      return;
    }
  g_test_trap_assert_passed ();
}

static void
add_test_for_both_guards (const char *name, GTestDataFunc test)
{
  g_autofree char *default_path = g_strconcat ("/stack/", name, NULL);
  g_autofree char *mprotect_path = g_strconcat ("/stack-mprotect/", name, NULL);

  g_test_add_data_func (default_path, NULL, test);
  g_test_add_data_func (mprotect_path, "mprotect", test);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/stack/size-can-be-set", test_size_can_be_set);
  add_test_for_both_guards ("overflow-names-the-task", test_overflow);
  add_test_for_both_guards ("large-frame-cannot-skip-the-guard", test_large_frame);
  add_test_for_both_guards ("memory-is-lazy-and-returned", test_memory_is_lazy_and_returned);
  add_test_for_both_guards ("out-of-memory-is-back-pressure", test_out_of_memory);
  g_test_add_func ("/stack-mprotect/out-of-mappings-is-back-pressure", test_out_of_mappings);
  g_test_add_func ("/stack/no-available-stack-is-an-error", test_no_available_stack);
  g_test_add_data_func ("/stack/other-faults-reach-the-previous-handler", "handler", test_other_faults_are_forwarded);
  g_test_add_data_func ("/stack/other-faults-terminate-the-process", NULL, test_other_faults_are_forwarded);
  return g_test_run ();
}
