/* Tests the order in which a pool of the `priority` factory starts its tasks. */

#include "../../../../tools/conformance/pool/pool-support.h"

/* Written only by the one thread of a test's pool. */
static GArray *started_indexes;

static DroverExecutor *
create_single_thread_pool (DroverExecutorManager *manager, int starvation_timeout_ms)
{
  g_object_set (drover_executor_manager_get_factory (manager, "priority", NULL), "starvation-timeout",
                starvation_timeout_ms, NULL);
  return pool_new (manager, "pool-size", 1, "max-pool-size", 1, "max-queue-size", -1);
}

static void
record_index (gpointer data)
{
  int index = GPOINTER_TO_INT (data);

  g_array_append_val (started_indexes, index);
}

/* Task `i` has priority `i % 3`. Among equal priorities, each later pair of tasks has an earlier deadline. */
static void
test_order (void)
{
  constexpr int pair_count = 500;
  DroverExecutorManager *manager = manager_new ("priority");
  DroverExecutor *pool = create_single_thread_pool (manager, G_MAXINT);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_auto (Latch) release_latch = latch_new (1);
  Probe blocker = { .release_latch = &release_latch };
  gint64 latest_deadline = g_get_monotonic_time () + G_TIME_SPAN_DAY;
  guint start_index = 0;

  started_indexes = g_array_new (FALSE, FALSE, sizeof (int));
  execute_probe (pool, &blocker);
  wait_until (blocker.run_count == 1);
  for (int i = 0; i < 6 * pair_count; i++)
    {
      drover_task_options_set_priority (options, i % 3);
      drover_task_options_set_deadline (options, latest_deadline - i / 6);
      g_assert_true (
          drover_executor_execute_with_options (pool, options, record_index, GINT_TO_POINTER (i), NULL, NULL));
    }
  latch_count_down (&release_latch);
  shut_down_and_wait (pool);

  g_assert_cmpuint (started_indexes->len, ==, 6 * pair_count);
  for (int priority = 2; priority >= 0; priority--)
    for (int pair = pair_count - 1; pair >= 0; pair--, start_index += 2)
      {
        g_assert_cmpint (g_array_index (started_indexes, int, start_index), ==, 6 * pair + priority);
        g_assert_cmpint (g_array_index (started_indexes, int, start_index + 1), ==, 6 * pair + priority + 3);
      }

  g_array_unref (started_indexes);
  g_object_unref (pool);
  drain_and_unref_manager (manager);
}

/* Submits an urgent successor, until the pool is shut down. */
static void
resubmit_urgently (gpointer pool)
{
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();

  drover_task_options_set_priority (options, G_MAXINT);
  drover_executor_execute_with_options (pool, options, resubmit_urgently, pool, NULL, NULL);
}

static void
test_starvation (void)
{
  DroverExecutorManager *manager = manager_new ("priority");
  DroverExecutor *pool = create_single_thread_pool (manager, 20);
  Probe probe = { 0 };

  resubmit_urgently (pool);
  submit_and_wait (pool, probe_call, &probe);
  g_assert_cmpint (probe.run_count, ==, 1);

  shut_down_and_wait (pool);
  g_object_unref (pool);
  drain_and_unref_manager (manager);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/priority-pool/orders-a-long-queue", test_order);
  g_test_add_func ("/priority-pool/endless-urgent-tasks-do-not-starve-another", test_starvation);
  return g_test_run ();
}
