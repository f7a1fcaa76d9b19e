/* Test cases for the rejection policies, which apply when a pool is full. */

#include "conformance.h"

static void
test_abort (Fixture *fixture)
{
  int capacity = create_full_pool (fixture, DROVER_REJECTED_POLICY_ABORT);
  g_autoptr (GError) error = NULL;

  g_assert_false (drover_executor_execute (fixture->pool, probe_run, &fixture->probe, probe_destroy, &error));
  assert_contains (error->message, "\"test\"");
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_REJECTED);
  g_assert_null (drover_executor_submit (fixture->pool, probe_call, &fixture->probe, probe_destroy, &error));
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_REJECTED);

  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 0);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 2);
  g_assert_cmpuint (get_pool_counters (fixture->pool).rejected, ==, 2);
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, capacity);
}

static void
test_caller_runs (Fixture *fixture)
{
  create_full_pool (fixture, DROVER_REJECTED_POLICY_CALLER_RUNS);
  execute_probe (fixture->pool, &fixture->probe);
  g_assert_true (fixture->probe.thread == drover_thread_get_current ());

  g_autoptr (DroverFuture) future = submit_probe (fixture->pool, &fixture->probe);

  g_assert_true (drover_future_get_result (future) == &fixture->probe);
  g_assert_cmpint (fixture->probe.run_count, ==, 2);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 2);
  g_assert_cmpuint (get_pool_counters (fixture->pool).rejected, ==, 2);
}

static gpointer
execute_blocking (gpointer data, GError **error)
{
  Fixture *fixture = data;

  drover_executor_execute (fixture->pool, probe_run, &fixture->probe, probe_destroy, error);
  return NULL;
}

/* Returns the future of a task, in another pool, that is blocked submitting to the full pool. */
static DroverFuture *
start_blocked_submitter (Fixture *fixture)
{
  g_autoptr (DroverExecutor) callers = pool_new (fixture->manager, "pool-size", 2);
  DroverFuture *future = submit_task (callers, execute_blocking, fixture);
  g_autoptr (GError) error = NULL;

  wait_until (drover_future_get_state (future) != DROVER_FUTURE_STATE_PENDING);
  drover_future_wait (future, 10 * MILLISECOND, NULL, &error);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  return future;
}

static void
test_block (Fixture *fixture)
{
  create_full_pool (fixture, DROVER_REJECTED_POLICY_BLOCK);

  g_autoptr (DroverFuture) first = start_blocked_submitter (fixture);
  g_autoptr (DroverFuture) second = start_blocked_submitter (fixture);

  release_blocking_tasks (fixture);
  await_future (first);
  await_future (second);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 2);
  g_assert_cmpuint (get_pool_counters (fixture->pool).rejected, ==, 0);
}

static void
test_block_needs_one_slot (Fixture *fixture)
{
  g_auto (Latch) first_task_latch = latch_new (1);
  Probe first_task = { .release_latch = &first_task_latch };

  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 2, "max-queue-size", 20,
                            "rejected-policy", DROVER_REJECTED_POLICY_BLOCK);
  execute_probe (fixture->pool, &first_task);
  wait_until (first_task.run_count == 1);
  while (drover_executor_offer (fixture->pool, probe_run, &fixture->blocker, NULL, NULL) == DROVER_OFFER_QUEUED)
    ;

  g_autoptr (DroverFuture) caller = start_blocked_submitter (fixture);

  latch_count_down (&first_task_latch);
  await_future (caller);
  wait_until (first_task.destroy_count == 1);
}

static void
test_blocked_caller_is_released (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;

  create_full_pool (fixture, DROVER_REJECTED_POLICY_BLOCK);

  g_autoptr (DroverFuture) cancelled = start_blocked_submitter (fixture);
  g_autoptr (DroverFuture) rejected = start_blocked_submitter (fixture);

  drover_future_cancel (cancelled);
  drover_future_wait (cancelled, TEST_TIMEOUT, NULL, &error);
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  drover_executor_shutdown (fixture->pool);
  drover_future_wait (rejected, TEST_TIMEOUT, NULL, &error);
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
  g_assert_cmpint (fixture->probe.run_count, ==, 0);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 2);
}

static void
test_shut_down_rejects (Fixture *fixture)
{
  for (DroverRejectedPolicy policy = 0; policy <= DROVER_REJECTED_POLICY_BLOCK; policy++)
    {
      g_autoptr (DroverExecutor) pool = pool_new (fixture->manager, "rejected-policy", policy);
      g_autoptr (GError) error = NULL;
      Probe probe = { 0 };

      drover_executor_shutdown (pool);
      g_assert_false (drover_executor_execute (pool, probe_run, &probe, probe_destroy, &error));
      assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
      g_assert_null (drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (pool), 0, probe_run, &probe,
                                                         probe_destroy, &error));
      assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
      g_assert_cmpint (drover_executor_offer (pool, probe_run, &probe, probe_destroy, &error), ==,
                       DROVER_OFFER_REFUSED);
      assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
      g_assert_false (drover_executor_enqueue (pool, probe_run, &probe, probe_destroy, &error));
      assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);

      shut_down_and_wait (pool);
      g_assert_cmpint (probe.run_count, ==, 0);
      g_assert_cmpint (probe.destroy_count, ==, 2);
    }
}

static gpointer
submit_beyond_capacity (gpointer data, GError **error)
{
  Fixture *fixture = data;

  for (int i = 0; i < 1000; i++)
    execute_probe (fixture->pool, &fixture->probe);
  return NULL;
}

static void
test_worker_never_blocks_on_own_pool (Fixture *fixture)
{
  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 2, "max-queue-size", 2,
                            "rejected-policy", DROVER_REJECTED_POLICY_BLOCK);
  start_blocking_tasks (fixture, 1);
  submit_and_wait (fixture->pool, submit_beyond_capacity, fixture);
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 1000);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1000);
}

static DroverOffer
offer_with_policy (Fixture *fixture, DroverRejectedPolicy policy)
{
  configure_pool (fixture->pool, "rejected-policy", policy);
  return drover_executor_offer (fixture->pool, probe_run, &fixture->probe, probe_destroy, NULL);
}

static void
test_offer (Fixture *fixture)
{
  gboolean has_queue = fixture->factory->capabilities & CAPABILITY_QUEUES;

  create_full_pool (fixture, DROVER_REJECTED_POLICY_ABORT);
  g_assert_cmpint (offer_with_policy (fixture, DROVER_REJECTED_POLICY_BLOCK), ==, DROVER_OFFER_MUST_WAIT);
  g_assert_cmpint (offer_with_policy (fixture, DROVER_REJECTED_POLICY_ABORT), ==,
                   has_queue ? DROVER_OFFER_REFUSED : DROVER_OFFER_MUST_WAIT);
  g_assert_cmpint (offer_with_policy (fixture, DROVER_REJECTED_POLICY_CALLER_RUNS), ==,
                   has_queue ? DROVER_OFFER_RUN_HERE : DROVER_OFFER_MUST_WAIT);
  g_assert_cmpuint (get_pool_counters (fixture->pool).rejected, ==, has_queue ? 2 : 0);

  release_blocking_tasks (fixture);
  wait_until (offer_with_policy (fixture, DROVER_REJECTED_POLICY_BLOCK) == DROVER_OFFER_QUEUED);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 1);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 0);
}

static void
test_enqueue (Fixture *fixture)
{
  int capacity = create_full_pool (fixture, DROVER_REJECTED_POLICY_ABORT);

  for (int i = 0; i < 500; i++)
    g_assert_true (drover_executor_enqueue (fixture->pool, probe_run, &fixture->probe, probe_destroy, NULL));
  g_assert_cmpuint (get_pool_counters (fixture->pool).queued, >=, 500);

  drover_executor_shutdown (fixture->pool);
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 500);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 0);
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, capacity + 500);
}

static int next_index;

static void
assert_run_order (gpointer index)
{
  g_assert_cmpint (next_index++, ==, GPOINTER_TO_INT (index));
}

static void
test_enqueue_keeps_order (Fixture *fixture)
{
  int count = get_test_size (3000, 300000);

  next_index = 0;
  fixture->pool = pool_new (fixture->manager, "pool-size", 1, "max-pool-size", 1, "max-queue-size", 2,
                            "rejected-policy", DROVER_REJECTED_POLICY_BLOCK);
  for (int i = 0; i < count; i++)
    if (g_test_rand_int_range (0, 20) == 0)
      execute_task (fixture->pool, assert_run_order, GINT_TO_POINTER (i));
    else
      g_assert_true (drover_executor_enqueue (fixture->pool, assert_run_order, GINT_TO_POINTER (i), NULL, NULL));

  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (next_index, ==, count);
}

const TestCase policy_test_cases[] = {
  { "abort-fails", test_abort },
  { "caller-runs-runs-on-the-caller", test_caller_runs },
  { "block-waits-for-capacity", test_block },
  { "block-needs-only-one-free-slot", test_block_needs_one_slot },
  { "a-blocked-caller-wakes-on-cancel-and-shutdown", test_blocked_caller_is_released },
  { "a-pool-that-is-shut-down-rejects-tasks", test_shut_down_rejects },
  { "a-worker-never-blocks-on-its-own-pool", test_worker_never_blocks_on_own_pool },
  { "offer-returns-the-result-for-the-policy", test_offer },
  { "enqueue-waits-for-capacity-without-a-thread", test_enqueue },
  { "enqueued-tasks-run-before-later-ones", test_enqueue_keeps_order },
  { NULL },
};
