/* All, any, first success and timeout. */

#include "compose-fixture.h"

typedef struct
{
  DroverFuture *futures[3];
} Promises;

static Promises
create_promises (void)
{
  return (Promises){ { drover_future_new_promise (), drover_future_new_promise (), drover_future_new_promise () } };
}

static void
clear_promises (Promises *self)
{
  for (gsize i = 0; i < G_N_ELEMENTS (self->futures); i++)
    drover_future_unref (self->futures[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Promises, clear_promises)

static void
test_all_completes (void)
{
  g_auto (Promises) inputs = create_promises ();
  g_autoptr (DroverFuture) all = drover_future_all (inputs.futures, 3);
  g_autoptr (DroverFuture) empty = drover_future_all (NULL, 0);

  for (gsize i = 0; i < 3; i++)
    {
      assert_state (all, PENDING);
      drover_future_resolve (inputs.futures[i], NULL, NULL);
    }
  assert_state (all, COMPLETED);
  assert_state (empty, COMPLETED);
}

static void
test_all_fails_after_others_end (gconstpointer factory)
{
  g_auto (Blocker) blocker = blocker_new ();
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverFuture) running = start_blocker (&blocker, fixture.pool);
  g_autoptr (DroverFuture) failing = fixture_submit (&fixture, fail_task, NULL);
  DroverFuture *inputs[] = { running, failing };
  DroverFuture *all = drover_future_all (inputs, 2);

  wait_for_future (blocker.interrupted);
  assert_state (all, PENDING);
  release_blocker (&blocker);
  assert_future_fails (all, G_IO_ERROR_NOT_FOUND);
}

static void
test_any (void)
{
  g_auto (Promises) inputs = create_promises ();
  g_autoptr (DroverFuture) other_chain = drover_future_shield (inputs.futures[2]);
  DroverFuture *any = drover_future_any (inputs.futures, 3);

  reject_promise (inputs.futures[1], G_IO_ERROR_BUSY);
  assert_future_fails (any, G_IO_ERROR_BUSY);
  assert_state (inputs.futures[0], CANCELLED);
  assert_state (inputs.futures[2], PENDING);
}

static void
test_first_success (void)
{
  g_auto (Promises) inputs = create_promises ();
  g_autoptr (DroverFuture) succeeding = drover_future_first_success (inputs.futures, 3);

  reject_promise (inputs.futures[0], G_IO_ERROR_BUSY);
  assert_state (succeeding, PENDING);
  drover_future_resolve (inputs.futures[2], g_strdup ("mirror"), g_free);
  g_assert_cmpstr (drover_future_get_result (succeeding), ==, "mirror");
  assert_state (inputs.futures[1], CANCELLED);
  assert_future_fails (drover_future_first_success (inputs.futures, 2), G_IO_ERROR_BUSY);
}

static void
test_timeout (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (DroverScheduledExecutor) timers =
      drover_executor_manager_create_scheduled_pool (fixture.manager, "timers", NULL, NULL);
  g_auto (Promises) inputs = create_promises ();

  assert_future_fails (drover_future_timeout (inputs.futures[0], timers, 1000), G_IO_ERROR_TIMED_OUT);
  assert_future_fails (drover_future_ref (inputs.futures[0]), G_IO_ERROR_CANCELLED);

  /* The fixture's drain would time out if the timer were not cancelled. */
  DroverFuture *in_time = drover_future_timeout (inputs.futures[1], timers, G_TIME_SPAN_DAY);

  drover_future_resolve (inputs.futures[1], &fixture, NULL);
  g_assert_true (join_future (in_time) == &fixture);
}

static void
test_timeout_needs_no_free_thread (void)
{
  g_auto (Blocker) blocker = blocker_new ();
  g_auto (PoolFixture) fixture = create_fixture ("platform");
  g_autoptr (DroverThreadPoolProfile) profile =
      g_object_new (DROVER_TYPE_THREAD_POOL_PROFILE, "pool-size", 1, "max-pool-size", 1, NULL);
  g_autoptr (DroverScheduledExecutor) timers =
      drover_executor_manager_create_scheduled_pool_from_profile (fixture.manager, "timers", profile, NULL);
  g_autoptr (DroverFuture) running = start_blocker (&blocker, DROVER_EXECUTOR (timers));
  g_autoptr (DroverFuture) limited = drover_future_timeout (running, timers, 1000);

  wait_for_future (blocker.interrupted);
  g_assert_error (drover_future_get_error (limited), G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  release_blocker (&blocker);
}

static void
test_all_of_many_tasks (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = create_fixture (factory);
  g_autoptr (GPtrArray) tasks = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);

  while (tasks->len < 500)
    g_ptr_array_add (tasks, fixture_submit (&fixture, return_data, NULL));

  /* The second time, every input is already done. */
  for (int round = 0; round < 2; round++)
    {
      join_future (drover_future_all ((DroverFuture **) tasks->pdata, tasks->len));
      for (guint i = 0; i < tasks->len; i++)
        assert_state (tasks->pdata[i], COMPLETED);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/all-completes", test_all_completes);
  g_test_add_func ("/any", test_any);
  g_test_add_func ("/first-success", test_first_success);
  add_test_for_each_factory ("all-fails-after-others-end", test_all_fails_after_others_end);
  add_test_for_each_factory ("timeout", test_timeout);
  add_test_for_each_factory ("all-of-many-tasks", test_all_of_many_tasks);
  g_test_add_func ("/timeout-needs-no-free-thread", test_timeout_needs_no_free_thread);
  return g_test_run ();
}
