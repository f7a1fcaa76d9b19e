/* Test cases for futures: results, errors, waits and cancellation. */

#include "conformance.h"

static gpointer
fail_with_no_space (gpointer data, GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE, "the disk is full");
  return NULL;
}

static void
test_outcomes (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;
  Probe freed = { 0 };

  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) failed = submit_task (fixture->pool, fail_with_no_space, NULL);
  DroverFuture *successful = drover_executor_submit_full (fixture->pool, DROVER_PLACEMENT_ANYWHERE, probe_call, &freed,
                                                          NULL, probe_destroy, NULL);

  g_assert_true (await_future (successful) == &freed);
  for (int i = 0; i < 2; i++)
    {
      g_assert_false (drover_future_wait (failed, TEST_TIMEOUT, NULL, &error));
      assert_failure (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE);
    }

  g_assert_cmpint (drover_future_get_state (failed), ==, DROVER_FUTURE_STATE_FAILED);
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, 1);
  g_assert_cmpuint (get_pool_counters (fixture->pool).failed, ==, 1);

  shut_down_and_wait (fixture->pool);
  g_clear_object (&fixture->pool);
  g_assert_false (drover_future_cancel (successful));
  g_assert_cmpint (freed.destroy_count, ==, 0);
  drover_future_unref (successful);
  g_assert_cmpint (freed.destroy_count, ==, 1);
}

static gboolean
return_boolean (gpointer succeeds, GError **error)
{
  return succeeds != NULL;
}

static void
test_failure_without_error (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) successful =
      drover_executor_attempt (fixture->pool, DROVER_PLACEMENT_PLATFORM_THREAD, return_boolean, fixture, NULL, NULL);
  g_autoptr (DroverFuture) failed =
      drover_executor_attempt (fixture->pool, DROVER_PLACEMENT_PLATFORM_THREAD, return_boolean, NULL, NULL, NULL);

  await_future (successful);
  g_assert_false (drover_future_wait (failed, TEST_TIMEOUT, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_FAILED);
}

static void
cancel_cancellable (gpointer cancellable)
{
  g_cancellable_cancel (cancellable);
}

static void
test_wait_ends_early (Fixture *fixture)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) future = submit_probe (fixture->pool, &fixture->blocker);
  gint64 start = g_get_monotonic_time ();

  g_assert_false (drover_future_wait (future, 5 * MILLISECOND, NULL, &error));
  g_assert_cmpint (g_get_monotonic_time () - start, >=, 5 * MILLISECOND);
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  drover_future_unref (drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (fixture->pool), MILLISECOND,
                                                           cancel_cancellable, g_object_ref (cancellable),
                                                           g_object_unref, NULL));
  g_assert_false (drover_future_wait (future, -1, cancellable, &error));
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  release_blocking_tasks (fixture);
  await_future (future);
  g_assert_cmpint (fixture->blocker.destroy_count, ==, 1);
}

static void
test_cancel_queued (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 1);
  start_blocking_tasks (fixture, 1);

  g_autoptr (DroverFuture) future = submit_probe (fixture->pool, &fixture->probe);

  g_assert_true (drover_future_cancel (future));
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1);
  g_assert_false (drover_future_cancel (future));
  g_assert_false (drover_future_wait (future, -1, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 0);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1);
  g_assert_cmpuint (get_pool_counters (fixture->pool).cancelled, ==, 1);
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, 1);
}

static gpointer
sleep_until_cancelled (gpointer probe, GError **error)
{
  GCancellable *cancellable = g_test_rand_bit () ? drover_thread_get_cancellable () : NULL;

  g_assert_false (drover_thread_is_cancelled ());
  probe_run (probe);
  drover_sleep (-1, cancellable, error);
  g_assert_true (drover_thread_is_cancelled ());
  g_assert_true (g_cancellable_is_cancelled (drover_thread_get_cancellable ()));
  return NULL;
}

static void
test_cancel_running (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);
  for (int i = 1; i <= 50; i++)
    {
      g_autoptr (DroverFuture) future = submit_task (fixture->pool, sleep_until_cancelled, &fixture->probe);
      g_autoptr (GError) error = NULL;

      wait_until (fixture->probe.run_count == i);
      g_assert_false (drover_future_cancel (future));
      g_assert_false (drover_future_wait (future, TEST_TIMEOUT, NULL, &error));
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
    }
}

static void
test_all_and_any (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 3);

  g_autoptr (DroverFuture) slow = submit_probe (fixture->pool, &fixture->blocker);
  g_autoptr (DroverFuture) failed = submit_task (fixture->pool, fail_with_no_space, NULL);
  DroverFuture *futures[] = { slow, failed, slow };

  g_assert_cmpint (drover_future_wait_any (futures, 3, TEST_TIMEOUT, NULL, NULL), ==, 1);
  g_assert_cmpint (drover_future_wait_any (futures, 1, MILLISECOND, NULL, &error), ==, -1);
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_false (drover_future_wait_all (futures + 1, 2, MILLISECOND, NULL, &error));
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  release_blocking_tasks (fixture);
  g_assert_false (drover_future_wait_all (futures, 3, TEST_TIMEOUT, NULL, &error));
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE);
  g_assert_true (drover_future_wait_all (futures, 1, 0, NULL, NULL));
  g_assert_true (drover_future_wait_all (NULL, 0, 0, NULL, NULL));
}

static void
test_async (Fixture *fixture)
{
  g_autoptr (GAsyncResult) one = NULL, all = NULL, any = NULL, timed = NULL, cancelled = NULL;
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 3);

  g_autoptr (DroverFuture) slow = submit_probe (fixture->pool, &fixture->blocker);
  g_autoptr (DroverFuture) failed = submit_task (fixture->pool, fail_with_no_space, NULL);
  DroverFuture *futures[] = { slow, failed };

  drover_future_wait_async (slow, -1, NULL, store_result, &one);
  drover_future_wait_async (slow, MILLISECOND, NULL, store_result, &timed);
  drover_future_wait_async (slow, -1, cancellable, store_result, &cancelled);
  drover_future_wait_all_async (futures, 2, -1, NULL, store_result, &all);
  drover_future_wait_any_async (futures, 2, -1, NULL, store_result, &any);

  g_assert_cmpint (drover_future_wait_any_finish (await_result (&any), NULL), ==, 1);
  g_assert_false (drover_future_wait_finish (await_result (&timed), &error));
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_cancellable_cancel (cancellable);
  g_assert_false (drover_future_wait_finish (await_result (&cancelled), &error));
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_true (one == NULL && all == NULL);

  release_blocking_tasks (fixture);
  g_assert_true (drover_future_wait_finish (await_result (&one), NULL));
  g_assert_false (drover_future_wait_all_finish (await_result (&all), &error));
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE);
}

static void
test_batch (Fixture *fixture)
{
  int capacity = fixture->factory->capabilities & CAPABILITY_QUEUES ? 6 : 4;
  g_autoptr (GError) error = NULL;
  gpointer items[8];

  for (gsize i = 0; i < G_N_ELEMENTS (items); i++)
    items[i] = &fixture->blocker;
  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 2, "max-queue-size", 4,
                            "rejected-policy", DROVER_REJECTED_POLICY_ABORT, KEEP_ALIVE_MILLISECONDS (1));

  g_autoptr (GPtrArray) batch = drover_executor_submit_batch (fixture->pool, DROVER_PLACEMENT_ANYWHERE, probe_call,
                                                              items, 8, probe_destroy, NULL);

  release_blocking_tasks (fixture);
  g_assert_false (drover_future_wait_all ((DroverFuture **) batch->pdata, batch->len, TEST_TIMEOUT, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_REJECTED);
  for (int i = 0; i < 8; i++)
    g_assert_true (drover_future_get_result (batch->pdata[i]) == (i < capacity ? &fixture->blocker : NULL));
  g_assert_cmpint (fixture->blocker.destroy_count, ==, 8);
}

typedef struct
{
  DroverExecutor *pool;
  int depth;
} Subtree;

/* Forks two subtrees and joins them, in an order that alternates with the depth. */
static gpointer
count_leaves (gpointer data, GError **error)
{
  Subtree *tree = data;
  Subtree subtree = { tree->pool, tree->depth - 1 };

  if (tree->depth == 0)
    return GINT_TO_POINTER (1);

  g_autoptr (DroverFuture) first = submit_task (tree->pool, count_leaves, &subtree);
  g_autoptr (DroverFuture) second = submit_task (tree->pool, count_leaves, &subtree);
  int leaf_count = GPOINTER_TO_INT (await_future (tree->depth % 2 ? first : second));

  return GINT_TO_POINTER (leaf_count + GPOINTER_TO_INT (await_future (tree->depth % 2 ? second : first)));
}

static void
test_fork_and_join (Fixture *fixture)
{
  int depth = get_test_size (11, 18);

  for (int threads = 1; threads <= 4; threads++)
    {
      g_autoptr (DroverExecutor) pool = pool_new (fixture->manager, "pool-size", threads, "max-queue-size", -1);

      g_assert_cmpint (GPOINTER_TO_INT (submit_and_wait (pool, count_leaves, &(Subtree){ pool, depth })), ==,
                       1 << depth);
      shut_down_and_wait (pool);
      g_assert_cmpuint (get_pool_counters (pool).completed, ==, (2 << depth) - 1);
      g_assert_cmpuint (get_pool_counters (pool).queued, ==, 0);
    }
}

const TestCase future_test_cases[] = {
  { "a-future-returns-the-result-or-the-error", test_outcomes },
  { "a-failure-without-an-error-gets-a-default-error", test_failure_without_error },
  { "a-wait-ends-by-timeout-or-cancellable", test_wait_ends_early },
  { "a-queued-task-is-cancelled-immediately", test_cancel_queued },
  { "a-running-task-sees-its-cancellation", test_cancel_running },
  { "waiting-for-all-or-any", test_all_and_any },
  { "waits-complete-into-a-main-context", test_async },
  { "a-batch-has-a-future-for-each-item", test_batch },
  { "fork-and-join-cannot-starve", test_fork_and_join, CAPABILITY_HELPS },
  { NULL },
};
