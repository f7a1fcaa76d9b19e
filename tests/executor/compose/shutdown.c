/* A shutdown drains each chain to its end, and a forced one reports the chains that it cancels. */

#include "compose-fixture.h"

static void
begin_drain (PoolFixture *fixture)
{
  g_assert_false (drover_executor_manager_drain (fixture->manager, 0, NULL, NULL));
}

static DroverFuture *
submit_result (DroverFuture *source, gpointer pool, GError **error)
{
  return drover_executor_submit (pool, return_data, drover_future_get_result (source), NULL, error);
}

static void
test_drain_finishes_chain (gconstpointer factory)
{
  g_auto (Blocker) blocker = blocker_new ();
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverExecutor) other_pool = create_small_pool (fixture.manager, 1);
  g_autoptr (DroverFuture) last = start_blocker (&blocker, fixture.pool);

  extend_chain (&last, drover_future_then (last, NULL, submit_result, fixture.pool, NULL));
  extend_chain (&last, drover_future_map (last, other_pool, add_one, NULL, NULL, NULL));
  extend_chain (&last, drover_future_then_in_context (last, NULL, submit_result, fixture.pool, NULL));
  begin_drain (&fixture);
  extend_chain (&last, drover_future_map (last, fixture.pool, add_one, NULL, NULL, NULL));

  g_autoptr (DroverFuture) new_work = drover_future_new_for_result (NULL, NULL);

  extend_chain (&new_work, drover_future_map (new_work, fixture.pool, add_one, NULL, NULL, NULL));
  g_assert_error (drover_future_get_error (new_work), DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);

  release_blocker (&blocker);
  g_assert_true (drover_executor_manager_drain (fixture.manager, TEST_TIMEOUT, NULL, NULL));
  g_assert_cmpuint (GPOINTER_TO_SIZE (drover_future_get_result (last)), ==, 2);
}

typedef struct
{
  PoolFixture *fixture;
  int remaining_count;
} Stages;

static void
submit_next_stage (GObject *source, GAsyncResult *result, gpointer data)
{
  Stages *stages = data;

  if (--stages->remaining_count == 0)
    {
      /* The drain does not wait for the callback that calls it. */
      g_assert_true (drover_executor_manager_drain (stages->fixture->manager, TEST_TIMEOUT, NULL, NULL));
      return;
    }

  g_autoptr (DroverFuture) future = fixture_submit (stages->fixture, return_data, NULL);

  drover_future_wait_async (future, -1, NULL, submit_next_stage, stages);
}

static void
test_drain_runs_callbacks (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  Stages stages = { &fixture, 5 };

  submit_next_stage (NULL, NULL, &stages);
  g_assert_true (drover_executor_manager_drain (fixture.manager, TEST_TIMEOUT, NULL, NULL));
  g_assert_cmpint (stages.remaining_count, ==, 0);
}

static void
test_shut_down_pool_runs_accepted_steps (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverFuture) source = drover_future_new_promise ();
  DroverFuture *step = drover_future_map (source, fixture.pool, add_one, NULL, NULL, NULL);

  drover_executor_shutdown (fixture.pool);
  g_assert_false (drover_executor_await_termination (fixture.pool, 1000, NULL, NULL));
  drover_future_resolve (source, NULL, NULL);
  g_assert_cmpuint (GPOINTER_TO_SIZE (join_future (step)), ==, 1);
}

static void
count_abandoned (DroverExecutorManager *manager, DroverExecutor *pool, DroverTask *task, gpointer counter)
{
  g_assert_true (drover_task_get_func (task) == G_CALLBACK (add_one));
  increment_counter (counter);
}

static void
test_forced_shutdown_reports_each_chain (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  _Atomic int abandoned_count = 0;

  g_signal_connect (fixture.manager, "task-abandoned", G_CALLBACK (count_abandoned), &abandoned_count);
  for (int is_whole_manager = 0; is_whole_manager <= 1; is_whole_manager++)
    {
      g_autoptr (DroverExecutor) pool = create_small_pool (fixture.manager, 1);
      g_autoptr (DroverFuture) source = drover_future_new_promise ();
      DroverFuture *last = drover_future_ref (source);

      for (int i = 0; i < 10; i++)
        extend_chain (&last, drover_future_map (last, pool, add_one, NULL, NULL, NULL));
      if (is_whole_manager)
        drover_executor_manager_abandon (fixture.manager);
      else
        g_ptr_array_unref (drover_executor_manager_shutdown_now (fixture.manager, pool));

      g_assert_cmpint (abandoned_count, ==, is_whole_manager + 1);
      assert_future_fails (last, G_IO_ERROR_CANCELLED);
    }
}

static void
test_drain_starts_deferred_children (gconstpointer factory)
{
  g_auto (Blocker) blocker = blocker_new ();
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (DroverTaskGroup) group = drover_task_group_new (fixture.pool, DROVER_TASK_GROUP_DEFAULT, 1);

  drover_task_options_set_submit_mode (options, DROVER_SUBMIT_MODE_ENQUEUE);
  for (int i = 0; i < 5; i++)
    drover_future_unref (drover_task_group_submit_full (group, options, run_blocker, &blocker, NULL, NULL, NULL));
  begin_drain (&fixture);
  release_blocker (&blocker);
  g_assert_true (drover_task_group_join (group, TEST_TIMEOUT, NULL, NULL));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_test_for_each_factory ("drain-runs-callbacks", test_drain_runs_callbacks);
  add_test_for_each_factory ("drain-finishes-chain", test_drain_finishes_chain);
  add_test_for_each_factory ("drain-starts-deferred-children", test_drain_starts_deferred_children);
  add_test_for_each_factory ("shut-down-pool-runs-accepted-steps", test_shut_down_pool_runs_accepted_steps);
  add_test_for_each_factory ("forced-shutdown-reports-each-chain", test_forced_shutdown_reports_each_chain);
  return g_test_run ();
}
