/* Test cases for shutting down one pool, and all pools of a manager. */

#include "conformance.h"

static void
test_finishes_queue (Fixture *fixture)
{
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 2);
  start_blocking_tasks (fixture, 2);
  for (int i = 0; i < 100; i++)
    execute_probe (fixture->pool, &fixture->probe);

  drover_executor_await_termination_async (fixture->pool, -1, NULL, store_result, &result);
  g_assert_false (drover_executor_is_shut_down (fixture->pool));
  drover_executor_shutdown (fixture->pool);
  g_assert_true (drover_executor_is_shut_down (fixture->pool));
  g_assert_false (drover_executor_await_termination (fixture->pool, MILLISECOND, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  release_blocking_tasks (fixture);
  g_assert_true (drover_executor_await_termination_finish (fixture->pool, await_result (&result), NULL));
  g_assert_cmpint (fixture->probe.run_count, ==, 100);
}

static void
sleep_until_cancelled (gpointer probe)
{
  g_autoptr (GError) error = NULL;

  probe_run (probe);
  drover_sleep (-1, NULL, &error);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
test_shutdown_now (Fixture *fixture)
{
  Probe sleeper = { 0 }, first = { 0 }, second = { 0 }, third = { 0 }, offered = { 0 };

  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 2, "max-queue-size", 3);
  execute_task (fixture->pool, sleep_until_cancelled, &sleeper);
  execute_task (fixture->pool, sleep_until_cancelled, &sleeper);
  wait_until (sleeper.run_count == 2);

  execute_probe (fixture->pool, &first);

  g_autoptr (DroverFuture) queued = submit_probe (fixture->pool, &second);
  g_autoptr (DroverFuture) timer = schedule_probe (fixture->pool, G_TIME_SPAN_DAY, &third);

  for (int i = 0; i < 3; i++)
    g_assert_true (drover_executor_enqueue (fixture->pool, probe_run, &offered, probe_destroy, NULL));

  GPtrArray *tasks = drover_executor_shutdown_now (fixture->pool);

  g_assert_cmpuint (tasks->len, ==, 3);

  /* The tasks are in the queue's order, which need not be that of submission. */
  guint first_index = drover_task_get_data (tasks->pdata[0]) == &first ? 0 : 1;

  if (fixture->factory->capabilities & CAPABILITY_ORDERED)
    g_assert_cmpuint (first_index, ==, 0);
  g_assert_true (drover_task_get_func (tasks->pdata[first_index]) == G_CALLBACK (probe_run));
  g_assert_true (drover_task_get_data (tasks->pdata[first_index]) == &first);
  g_assert_true (drover_task_get_data (tasks->pdata[1 - first_index]) == &second);
  g_assert_true (drover_task_get_data (tasks->pdata[2]) == &third);
  g_assert_cmpint (drover_future_get_state (queued), ==, DROVER_FUTURE_STATE_CANCELLED);
  g_assert_cmpint (drover_future_get_state (timer), ==, DROVER_FUTURE_STATE_CANCELLED);
  g_assert_cmpint (offered.destroy_count, ==, 3);
  g_assert_cmpint (first.destroy_count + second.destroy_count + third.destroy_count, ==, 0);
  g_ptr_array_unref (tasks);
  g_assert_true (first.destroy_count == 1 && second.destroy_count == 1 && third.destroy_count == 1);

  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (first.run_count + second.run_count + third.run_count + offered.run_count, ==, 0);
  g_assert_cmpuint (get_pool_counters (fixture->pool).abandoned, ==, 6 + 2); /* the two sleepers were interrupted */
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, 0);
}

static void
count_abandoned (DroverExecutorManager *manager, DroverExecutor *pool, DroverTask *task, gpointer count)
{
  g_assert_true (drover_task_get_func (task) == G_CALLBACK (probe_run));
  ++*(int *) count;
}

static void
test_graceful (Fixture *fixture)
{
  g_autoptr (DroverExecutor) idle_pool = pool_new (fixture->manager, "pool-size", 2);
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;
  int abandoned = 0;

  execute_probe (idle_pool, &fixture->probe);
  g_object_set (fixture->manager, "shutdown-await-termination", TEST_TIMEOUT / MILLISECOND, NULL);
  drover_executor_manager_shutdown_graceful_async (fixture->manager, idle_pool, NULL, store_result, &result);
  g_assert_true (drover_executor_manager_shutdown_graceful_finish (fixture->manager, await_result (&result), NULL));
  g_assert_cmpint (fixture->probe.run_count, ==, 1);

  create_fixed_size_pool (fixture, 2);
  start_blocking_tasks (fixture, 1);
  drover_future_unref (schedule_probe (fixture->pool, G_TIME_SPAN_DAY, &fixture->probe));
  g_signal_connect (fixture->manager, "task-abandoned", G_CALLBACK (count_abandoned), &abandoned);
  g_object_set (fixture->manager, "shutdown-await-termination", (gint64) 2, NULL);
  drover_log_set_level (DROVER_LOG_LEVEL_OFF);
  g_assert_false (drover_executor_manager_shutdown_graceful (fixture->manager, fixture->pool, NULL, &error));
  drover_log_set_level (DROVER_LOG_LEVEL_INFO);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_cmpint (abandoned, ==, 1);
}

typedef struct
{
  Fixture *fixture;
  DroverExecutor *pools[3];
  _Atomic int remaining_hops;
} TaskChain;

/* Resubmits itself to the next pool, directly or through a timer. The last hop creates a new pool and submits to it. */
static void
run_hop (gpointer data)
{
  TaskChain *chain = data;
  int remaining = --chain->remaining_hops;
  DroverExecutor *next = chain->pools[remaining % 3];

  latch_await (&chain->fixture->release_latch);
  if (remaining == 0)
    {
      g_autoptr (DroverExecutor) late_pool = pool_new (chain->fixture->manager, "pool-size", 2);

      execute_probe (late_pool, &chain->fixture->probe);
    }
  else if (remaining % 7 == 0)
    drover_future_unref (
        drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (next), 100, run_hop, chain, NULL, NULL));
  else
    execute_task (next, run_hop, chain);
}

static void
test_drain (Fixture *fixture)
{
  TaskChain chain = { fixture, .remaining_hops = get_test_size (300, 30000) };
  g_autoptr (GAsyncResult) cancelled = NULL, drained = NULL;
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  for (int i = 0; i < 3; i++)
    chain.pools[i] = pool_new (fixture->manager, "pool-size", 2);
  execute_task (chain.pools[0], run_hop, &chain);

  drover_executor_manager_drain_async (fixture->manager, cancellable, store_result, &cancelled);
  g_assert_false (drover_executor_execute (chain.pools[1], probe_run, &fixture->probe, NULL, &error));
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
  g_assert_null (drover_executor_manager_create_pool (fixture->manager, "late", NULL, &error));
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);

  g_cancellable_cancel (cancellable);
  g_assert_false (drover_executor_manager_drain_finish (fixture->manager, await_result (&cancelled), &error));
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  drover_executor_manager_drain_async (fixture->manager, NULL, store_result, &drained);
  release_blocking_tasks (fixture);
  g_assert_true (drover_executor_manager_drain_finish (fixture->manager, await_result (&drained), NULL));
  g_assert_cmpint (fixture->probe.run_count, ==, 1);
  for (int i = 0; i < 3; i++)
    {
      g_assert_true (drover_executor_is_terminated (chain.pools[i]));
      g_object_unref (chain.pools[i]);
    }
}

static void
test_abandon (Fixture *fixture)
{
  g_autoptr (GAsyncResult) drained = NULL;
  Probe sleeper = { 0 };
  int abandoned = 0;

  for (int i = 1; i <= 3; i++)
    {
      g_autoptr (DroverExecutor) pool = pool_new (fixture->manager, "pool-size", 2);

      execute_task (pool, sleep_until_cancelled, &sleeper);
      drover_future_unref (schedule_probe (pool, G_TIME_SPAN_DAY, &fixture->probe));
      wait_until (sleeper.run_count == i);
    }

  g_signal_connect (fixture->manager, "task-abandoned", G_CALLBACK (count_abandoned), &abandoned);
  drover_executor_manager_drain_async (fixture->manager, NULL, store_result, &drained);
  drover_executor_manager_abandon (fixture->manager);
  g_assert_cmpint (abandoned, ==, 3);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 3);
  g_assert_true (drover_executor_manager_drain_finish (fixture->manager, await_result (&drained), NULL));
}

static void
test_no_leaks (Fixture *fixture)
{
  guint thread_count = 0, descriptor_count = 0;

  for (guint round = 0; round <= get_test_size (50, 1000); round++)
    {
      DroverExecutorManager *manager = manager_new (fixture->factory->name);
      g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 3);

      execute_probe (pool, &fixture->probe);
      drover_future_unref (schedule_probe (pool, 0, &fixture->probe));
      drain_and_unref_manager (manager);

      /* The first round creates the threads and descriptors that last for the life of the process. */
      if (round == 0)
        {
          thread_count = count_directory_entries ("/proc/self/task");
          descriptor_count = count_directory_entries ("/proc/self/fd");
        }
    }

  wait_until (count_directory_entries ("/proc/self/task") <= thread_count);
  wait_until (count_directory_entries ("/proc/self/fd") <= descriptor_count);
}

const TestCase shutdown_test_cases[] = {
  { "shutdown-finishes-what-is-queued", test_finishes_queue },
  { "shutdown-now-cancels-and-returns-what-never-ran", test_shutdown_now, CAPABILITY_QUEUES },
  { "a-graceful-shutdown-is-forced-at-its-timeout", test_graceful },
  { "draining-pools-accept-internal-tasks-and-reject-external-ones", test_drain },
  { "abandoning-reports-each-task-and-ends-a-drain", test_abandon },
  { "starting-and-stopping-leaks-no-thread-or-descriptor", test_no_leaks,
    .excluded_capabilities = CAPABILITY_EXTERNAL_THREADS },
  { NULL },
};
