/* Test cases for races and resource failures that users of other thread pools have reported. */

#include "conformance.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr uid_t NOBODY_UID = 65534;

/* How many more calls of pthread_create () may succeed; negative for no limit. */
static _Atomic int remaining_thread_count = -1;

int
pthread_create (pthread_t *thread, const pthread_attr_t *attr, void *(*start_routine) (void *), void *arg)
{
  int remaining = remaining_thread_count;

  while (remaining > 0 && !atomic_compare_exchange_weak (&remaining_thread_count, &remaining, remaining - 1))
    ;

  return remaining == 0
             ? EAGAIN
             : ((__typeof__ (&pthread_create)) dlsym (RTLD_NEXT, "pthread_create")) (thread, attr, start_routine, arg);
}

static void
test_race_with_time_out (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "pool-size", 2, KEEP_ALIVE_MILLISECONDS (1));
  for (guint i = 0; i < get_test_size (200, 20000); i++)
    {
      submit_and_wait (fixture->pool, probe_call, &fixture->probe);
      drover_sleep (g_test_rand_int_range (900, 1150), NULL, NULL);
    }
}

static gpointer
submit_until_rejected (gpointer data)
{
  Fixture *fixture = data;
  int accepted_count = 0;

  while (drover_executor_execute (fixture->pool, probe_run, &fixture->probe, NULL, NULL))
    accepted_count++;

  return GINT_TO_POINTER (accepted_count);
}

static void
test_race_with_shutdown (Fixture *fixture)
{
  for (guint round = 0; round < get_test_size (40, 5000); round++)
    {
      fixture->probe.run_count = 0;
      fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-queue-size", 50, "rejected-policy",
                                DROVER_REJECTED_POLICY_BLOCK);

      GThread *first = g_thread_new ("first", submit_until_rejected, fixture);
      GThread *second = g_thread_new ("second", submit_until_rejected, fixture);

      drover_sleep (g_test_rand_int_range (0, 500), NULL, NULL);
      shut_down_and_wait (fixture->pool);

      int runs = fixture->probe.run_count;

      g_assert_cmpint (GPOINTER_TO_INT (g_thread_join (first)) + GPOINTER_TO_INT (g_thread_join (second)), ==, runs);
      g_clear_object (&fixture->pool);
    }
}

static void
unref_own_pool (gpointer data)
{
  Fixture *fixture = data;

  latch_await (&fixture->release_latch);
  g_clear_object (&fixture->pool);
}

static void
on_pool_finalized (gpointer latch)
{
  latch_count_down (latch);
}

static void
test_freed_by_own_task (Fixture *fixture)
{
  g_auto (Latch) finalized = latch_new (1);

  create_fixed_size_pool (fixture, 2);
  g_object_set_data_full (G_OBJECT (fixture->pool), "finalized-latch", &finalized, on_pool_finalized);
  execute_task (fixture->pool, unref_own_pool, fixture);
  for (int i = 0; i < 100; i++)
    execute_probe (fixture->pool, &fixture->blocker);

  release_blocking_tasks (fixture);
  latch_await (&finalized);
  g_assert_cmpint (fixture->blocker.run_count, ==, 100);
}

static gpointer
shut_down_own_pool (gpointer data, GError **error)
{
  Fixture *fixture = data;

  g_ptr_array_unref (drover_executor_shutdown_now (fixture->pool));
  g_assert_true (drover_thread_is_cancelled ());
  drover_executor_await_termination (fixture->pool, -1, NULL, error);
  return NULL;
}

static void
test_shut_down_by_own_task (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) future = submit_task (fixture->pool, shut_down_own_pool, fixture);

  drover_future_wait (future, TEST_TIMEOUT, NULL, &error);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);
  g_assert_true (drover_executor_await_termination (fixture->pool, TEST_TIMEOUT, NULL, NULL));
}

static void
run_in_child (void (*func) (Fixture *, gpointer), Fixture *fixture, gpointer data)
{
  pid_t child = fork ();
  int status = -1;

  g_assert_cmpint (child, >=, 0);
  if (child == 0)
    {
      alarm (TEST_TIMEOUT / G_TIME_SPAN_SECOND);
      func (fixture, data);
      _exit (0);
    }

  waitpid (child, &status, 0);
  g_assert_cmpint (status, ==, 0);
}

static void
use_inherited_pool (Fixture *fixture, gpointer future)
{
  GError *error = NULL;

  g_assert_false (drover_executor_execute (fixture->pool, probe_run, &fixture->probe, probe_destroy, &error));
  assert_contains (error->message, "fork");
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1);
  g_assert_false (drover_executor_enqueue (fixture->pool, probe_run, &fixture->probe, NULL, NULL));
  g_assert_null (drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (fixture->pool), 0, probe_run,
                                                     &fixture->probe, NULL, NULL));
  g_assert_false (drover_future_wait (future, -1, NULL, NULL));
  g_ptr_array_unref (drover_executor_shutdown_now (fixture->pool));
  g_assert_false (drover_executor_await_termination (fixture->pool, -1, NULL, NULL));
  g_assert_false (drover_executor_manager_drain (fixture->manager, -1, NULL, NULL));
  g_object_unref (fixture->pool);
}

static gpointer
sleep_until_cancelled (gpointer probe, GError **error)
{
  probe_run (probe);
  drover_sleep (-1, NULL, error);
  return NULL;
}

/* Unless the other threads are sleeping, the child of a fork () may inherit a held lock of GLib or of the allocator. */
static gboolean
are_other_threads_sleeping (void)
{
  g_autoptr (GDir) threads = g_dir_open ("/proc/self/task", 0, NULL);
  guint awake_count = 0;

  for (const char *id; (id = g_dir_read_name (threads)) != NULL;)
    {
      g_autofree char *path = g_strdup_printf ("/proc/self/task/%s/stat", id);
      g_autofree char *text = NULL;

      awake_count += !g_file_get_contents (path, &text, NULL, NULL) || strstr (text, ") S ") == NULL;
    }

  return awake_count == 1;
}

static void
test_fork (Fixture *fixture)
{
  Probe sleeper = { 0 };

  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) future = submit_task (fixture->pool, sleep_until_cancelled, &sleeper);

  wait_until (sleeper.run_count == 1 && are_other_threads_sleeping ());
  run_in_child (use_inherited_pool, fixture, future);

  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
  drover_future_cancel (future);
}

static gpointer
submit_and_block (gpointer data, GError **error)
{
  Fixture *fixture = data;
  g_auto (Latch) ran = latch_new (1);

  execute_task (fixture->pool, latch_count_down, &ran);
  latch_await (&ran);
  return NULL;
}

static void
test_blocked_tasks_delay_no_others (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 4);
  start_blocking_tasks (fixture, 2);
  for (guint round = 0; round < get_test_size (200, 20000); round++)
    {
      for (int i = g_test_rand_int_range (0, 300); i > 0; i--)
        execute_task (fixture->pool, probe_run, &fixture->probe);
      submit_and_wait (fixture->pool, submit_and_block, fixture);
    }
}

static void
test_no_thread (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;

  remaining_thread_count = 0;
  create_fixed_size_pool (fixture, 4);
  g_assert_false (drover_executor_execute (fixture->pool, probe_run, &fixture->probe, probe_destroy, &error));
  assert_contains (error->message, "thread");
  g_assert_null (drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (fixture->pool), 0, probe_run,
                                                     &fixture->probe, probe_destroy, NULL));
  g_assert_cmpint (fixture->probe.destroy_count, ==, 2);

  /* The only thread becomes the timer thread, so the task must wait until a worker can be created. */
  remaining_thread_count = 1;

  g_autoptr (DroverFuture) timer = schedule_probe (fixture->pool, 0, &fixture->probe);

  g_assert_false (drover_future_wait (timer, 5 * MILLISECOND, NULL, NULL));
  remaining_thread_count = -1;
  await_future (timer);
}

static void
test_fewer_threads (Fixture *fixture)
{
  /* The first pool may start a thread that all pools share. */
  g_autoptr (DroverExecutor) first_pool = pool_new (fixture->manager, "pool-size", 1);

  remaining_thread_count = 2;
  create_fixed_size_pool (fixture, 8);
  for (int i = 0; i < 100; i++)
    execute_probe (fixture->pool, &fixture->blocker);
  wait_until (fixture->blocker.run_count == 2);
  g_assert_cmpuint (get_pool_counters (fixture->pool).threads, ==, 2);

  /* The pool grows again once threads can be created. */
  remaining_thread_count = -1;
  wait_until ((execute_task (fixture->pool, probe_run, &fixture->probe), fixture->blocker.run_count == 8));
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->blocker.run_count, ==, 100);
}

static void
load_factory_and_delegates (DroverExecutorManager *manager, const char *name)
{
  DroverThreadPoolFactory *factory = drover_executor_manager_get_factory (manager, name, NULL);

  g_assert_nonnull (factory);

  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (factory);
  g_autofree char *delegate_name = iface->dup_delegate_name != NULL ? iface->dup_delegate_name (factory) : NULL;

  if (delegate_name != NULL)
    load_factory_and_delegates (manager, delegate_name);
}

static void
run_at_process_limit (Fixture *fixture, gpointer data)
{
  DroverExecutorManager *manager = fixture->manager; /* It had no pool at the fork, so it is still usable. */
  GError *error = NULL;

  /* RLIMIT_NPROC does not apply to root. Load the plugins before setuid (), since other users may be unable to read
   * them. */
  load_factory_and_delegates (manager, fixture->factory->name);
  g_assert_true (getuid () != 0 || setuid (NOBODY_UID) == 0);
  g_assert_cmpint (setrlimit (RLIMIT_NPROC, &(struct rlimit){ 0, 0 }), ==, 0);

  g_assert_false (
      drover_executor_execute (pool_new (manager, "pool-size", 2), probe_run, &fixture->probe, NULL, &error));
  assert_contains (error->message, "thread");
  drain_and_unref_manager (manager);
}

static void
test_process_limit (Fixture *fixture)
{
  wait_until (are_other_threads_sleeping ());
  run_in_child (run_at_process_limit, fixture, NULL);
}

const TestCase fault_test_cases[] = {
  { "a-task-queued-as-the-last-worker-times-out-runs", test_race_with_time_out, CAPABILITY_TIMES_OUT },
  { "a-task-accepted-as-the-pool-shuts-down-runs", test_race_with_shutdown },
  { "a-task-can-unref-its-own-pool", test_freed_by_own_task },
  { "a-task-can-shut-its-own-pool-down", test_shut_down_by_own_task },
  { "a-pool-inherited-across-fork-returns-errors", test_fork },
  { "blocked-tasks-delay-no-others-while-threads-are-idle", test_blocked_tasks_delay_no_others },
  { "failing-to-create-any-thread-is-an-error", test_no_thread, CAPABILITY_QUEUES, CAPABILITY_EXTERNAL_THREADS },
  { "failing-to-create-some-threads-shrinks-the-pool", test_fewer_threads, CAPABILITY_QUEUES,
    CAPABILITY_EXTERNAL_THREADS },
  { "the-process-limit-is-an-error", test_process_limit, .excluded_capabilities = CAPABILITY_EXTERNAL_THREADS },
  { NULL },
};
