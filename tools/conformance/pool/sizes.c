/* Test cases for the number of threads in a pool, and for reconfiguring a running pool. */

#include "conformance.h"

static gboolean
try_execute_blocking_task (Fixture *fixture)
{
  return drover_executor_execute (fixture->pool, probe_run, &fixture->blocker, NULL, NULL);
}

static void
assert_task_counts (Fixture *fixture, guint running, guint queued)
{
  wait_until (fixture->blocker.run_count >= (int) running);

  DroverExecutorCounters counters = get_pool_counters (fixture->pool);

  g_assert_cmpuint (counters.threads, ==, running);
  g_assert_cmpuint (counters.active, ==, running);
  g_assert_cmpuint (counters.queued, ==, queued);
}

static void
test_core_then_queue_then_growth (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 4, "max-queue-size", 3,
                            "rejected-policy", DROVER_REJECTED_POLICY_ABORT);
  start_blocking_tasks (fixture, 2);
  for (guint task = 3; task <= 7; task++)
    {
      g_assert_true (try_execute_blocking_task (fixture));
      assert_task_counts (fixture, MAX (task, 5) - 3, MIN (task - 2, 3));
    }

  g_assert_false (try_execute_blocking_task (fixture));
}

static void
test_hand_off (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "pool-size", 3, "max-pool-size", 3, "max-queue-size", 0,
                            "rejected-policy", DROVER_REJECTED_POLICY_ABORT);
  start_blocking_tasks (fixture, 2);

  /* Once a task's future has completed, its thread is available for the next hand-off. */
  for (int i = 0; i < 1000; i++)
    submit_and_wait (fixture->pool, probe_call, &fixture->probe);

  start_blocking_tasks (fixture, 1);
  g_assert_false (try_execute_blocking_task (fixture));
}

static void
test_unbounded_grows (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "pool-size", 1, "max-pool-size", 6, "max-queue-size", -1,
                            "rejected-policy", DROVER_REJECTED_POLICY_ABORT);
  for (int i = 0; i < 200; i++)
    submit_and_wait (fixture->pool, probe_call, &fixture->probe);
  g_assert_cmpuint (get_pool_counters (fixture->pool).largest_size, ==, 1);

  for (int i = 0; i < 100; i++)
    g_assert_true (try_execute_blocking_task (fixture));
  assert_task_counts (fixture, 6, 94);
}

static void
test_no_core (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "pool-size", 0, "max-pool-size", 2, KEEP_ALIVE_MILLISECONDS (1));
  for (int i = 0; i < 3; i++)
    {
      submit_and_wait (fixture->pool, probe_call, &fixture->probe);
      wait_until (get_pool_counters (fixture->pool).threads == 0);
    }
}

static void
test_keep_alive (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 5, "max-queue-size", 0,
                            "allow-core-thread-time-out", FALSE, KEEP_ALIVE_MILLISECONDS (1));
  start_blocking_tasks (fixture, fixture->factory->capabilities & CAPABILITY_GROWS ? 5 : 2);
  release_blocking_tasks (fixture);
  wait_until (get_pool_counters (fixture->pool).threads <= 2);

  /* The core threads still exist after many keep-alive periods. */
  drover_sleep (20 * MILLISECOND, NULL, NULL);
  g_assert_cmpuint (get_pool_counters (fixture->pool).threads, ==, 2);

  configure_pool (fixture->pool, "allow-core-thread-time-out", TRUE);
  wait_until (get_pool_counters (fixture->pool).threads == 0);
  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
}

static void
test_shorter_keep_alive (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "keep-alive-time", G_MAXINT64, "time-unit", DROVER_TIME_UNIT_DAYS);
  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
  g_assert_cmpuint (get_pool_counters (fixture->pool).threads, >, 0);
  configure_pool (fixture->pool, KEEP_ALIVE_MILLISECONDS (0));
  wait_until (get_pool_counters (fixture->pool).threads == 0);
}

/* The idle threads of another runtime are not the pool's. */
static void
wait_for_thread_count (Fixture *fixture, guint expected_count)
{
  if (!(fixture->factory->capabilities & CAPABILITY_EXTERNAL_THREADS))
    wait_until (get_pool_counters (fixture->pool).threads == expected_count);
}

static void
test_resize (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);
  for (int i = 0; i < 9; i++)
    g_assert_true (try_execute_blocking_task (fixture));
  assert_task_counts (fixture, 2, 7);

  configure_pool (fixture->pool, "pool-size", 6, "max-pool-size", 6);
  assert_task_counts (fixture, 6, 3);

  configure_pool (fixture->pool, "pool-size", 3, "max-pool-size", 3);
  release_blocking_tasks (fixture);
  wait_until (fixture->blocker.run_count == 9);
  wait_for_thread_count (fixture, 3);

  configure_pool (fixture->pool, "pool-size", 1, "max-pool-size", 1);
  wait_for_thread_count (fixture, 1);
  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
}

static void
test_change_queue_size (Fixture *fixture)
{
  int capacity = create_full_pool (fixture, DROVER_REJECTED_POLICY_ABORT);

  g_assert_true (drover_executor_enqueue (fixture->pool, probe_run, &fixture->blocker, NULL, NULL));
  configure_pool (fixture->pool, "max-queue-size", 5);
  g_assert_true (try_execute_blocking_task (fixture));
  g_assert_false (try_execute_blocking_task (fixture));

  configure_pool (fixture->pool, "max-queue-size", 1);
  g_assert_false (try_execute_blocking_task (fixture));
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->blocker.run_count, ==, capacity + 2);
}

static void
test_invalid_change (Fixture *fixture)
{
  g_autoptr (DroverThreadPoolProfile) changes = drover_thread_pool_profile_build (
      NULL, "rejected-policy", DROVER_REJECTED_POLICY_BLOCK, "max-queue-size", -2, NULL);
  g_autoptr (DroverThreadPoolProfile) other = drover_thread_pool_profile_build (NULL, "factory", "another", NULL);
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 2);
  g_assert_false (drover_executor_configure (fixture->pool, changes, &error));
  assert_contains (error->message, "max-queue-size");
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_INVALID);
  g_assert_false (drover_executor_configure (fixture->pool, other, &error));
  assert_contains (error->message, "factory");

  g_autoptr (DroverThreadPoolProfile) settings = drover_executor_dup_profile (fixture->pool);

  g_assert_cmpint (drover_thread_pool_profile_get_rejected_policy (settings), ==, DROVER_REJECTED_POLICY_CALLER_RUNS);
}

const TestCase size_test_cases[] = {
  { "core-then-queue-then-growth-then-policy", test_core_then_queue_then_growth, CAPABILITY_GROWS },
  { "no-queue-is-a-direct-hand-off", test_hand_off, CAPABILITY_QUEUES },
  { "an-unbounded-queue-still-grows-the-pool", test_unbounded_grows, CAPABILITY_GROWS },
  { "a-pool-with-no-core-threads-still-runs-its-queue", test_no_core, CAPABILITY_GROWS | CAPABILITY_TIMES_OUT },
  { "idle-threads-exit-and-core-threads-only-if-allowed", test_keep_alive, CAPABILITY_TIMES_OUT },
  { "a-new-keep-alive-applies-to-idle-threads", test_shorter_keep_alive, CAPABILITY_TIMES_OUT },
  { "a-running-pool-can-be-resized", test_resize, CAPABILITY_QUEUES },
  { "max-queue-size-can-change-while-running", test_change_queue_size },
  { "an-invalid-change-is-rejected-atomically", test_invalid_change },
  { NULL },
};
