/* Tests which profiles get virtual threads, and the concurrency limit of a virtual pool. */

#include "pool-fixture.h"

static gpointer
get_is_virtual (gpointer data, GError **error)
{
  return GINT_TO_POINTER (drover_thread_is_virtual ());
}

static gboolean
runs_on_virtual_thread (DroverExecutor *pool)
{
  return GPOINTER_TO_INT (join_future (drover_executor_submit (pool, get_is_virtual, NULL, NULL, NULL)));
}

static DroverExecutor *
create_pool (PoolFixture *fixture, DroverThreadPoolProfile *owned_profile)
{
  g_autoptr (DroverThreadPoolProfile) profile = owned_profile;
  g_autoptr (GError) error = NULL;
  DroverExecutor *pool =
      drover_executor_manager_create_pool_from_profile (fixture->manager, "created", profile, &error);

  g_assert_no_error (error);
  return pool;
}

#define CREATE_POOL(fixture, ...)                                                                                      \
  create_pool ((fixture), drover_thread_pool_profile_build ("created", __VA_ARGS__, NULL))

static PoolFixture
fixture_new_with_virtual_threads (void)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  PoolFixture fixture = { drover_executor_manager_new (loader) };

  g_object_set (fixture.manager, "virtual-threads", TRUE, NULL);
  fixture.pool = drover_executor_manager_create_pool (fixture.manager, "fixture", NULL, NULL);
  return fixture;
}

static void
store_is_virtual (gpointer result)
{
  *(gboolean *) result = drover_thread_is_virtual ();
}

static void
test_enabling_changes_the_default (void)
{
  g_auto (PoolFixture) fixture = fixture_new_with_virtual_threads ();
  g_autoptr (DroverExecutor) platform_pool = CREATE_POOL (&fixture, "factory", "platform");
  g_autoptr (DroverScheduledExecutor) scheduled =
      drover_executor_manager_create_scheduled_pool (fixture.manager, "scheduled", NULL, NULL);
  gboolean was_virtual = FALSE;

  g_assert_cmpstr (drover_executor_get_factory_name (fixture.pool), ==, "virtual");
  g_assert_true (runs_on_virtual_thread (fixture.pool));
  g_assert_false (runs_on_virtual_thread (platform_pool));
  join_future (drover_scheduled_executor_schedule (scheduled, 1, store_is_virtual, &was_virtual, NULL, NULL));
  g_assert_true (was_virtual);
}

static void
test_some_pools_keep_platform_threads (void)
{
  g_auto (PoolFixture) fixture = fixture_new_with_virtual_threads ();
  DroverExecutor *pools[] = {
    CREATE_POOL (&fixture, "daemon", FALSE),
    CREATE_POOL (&fixture, "pool-size", 1, "max-pool-size", 1),
    CREATE_POOL (&fixture, "pool-size", 0, "max-queue-size", 0),
    CREATE_POOL (&fixture, "pool-size", 0, "max-queue-size", -1),
    drover_executor_manager_create_single_thread_pool (fixture.manager, "single", NULL),
    drover_executor_manager_create_cached_pool (fixture.manager, "cached", NULL),
  };
  g_autoptr (DroverExecutor) growing = CREATE_POOL (&fixture, "pool-size", 1, "max-pool-size", 2);
  g_autoptr (DroverExecutor) queueing = CREATE_POOL (&fixture, "pool-size", 0, "max-queue-size", 5);

  for (gsize i = 0; i < G_N_ELEMENTS (pools); i++)
    {
      g_assert_cmpstr (drover_executor_get_factory_name (pools[i]), ==, "platform");
      g_assert_false (runs_on_virtual_thread (pools[i]));
      g_object_unref (pools[i]);
    }
  g_assert_true (runs_on_virtual_thread (growing));
  g_assert_true (runs_on_virtual_thread (queueing));
}

static void
test_interpreters_stay_off_virtual_stacks (void)
{
  g_auto (PoolFixture) fixture = fixture_new_with_virtual_threads ();

  g_assert_null (join_future (drover_executor_submit_full (fixture.pool, DROVER_PLACEMENT_PLATFORM_THREAD,
                                                           get_is_virtual, NULL, NULL, NULL, NULL)));
}

static gpointer
send_one (gpointer channel, GError **error)
{
  drover_channel_send (channel, channel, -1, NULL, NULL);
  return NULL;
}

/* Starts @count tasks and waits until they run. Each ends when its item is received from @latch, or @latch is
 * closed. */
static void
start_blocking_tasks (DroverExecutor *pool, DroverChannel *latch, guint count)
{
  DroverExecutorCounters counters;

  for (guint i = 0; i < count; i++)
    drover_future_unref (drover_executor_submit (pool, send_one, latch, NULL, NULL));
  for (counters.active = 0; counters.active < count; g_thread_yield ())
    drover_executor_get_counters (pool, &counters);
}

static void
test_sizes_are_ignored (void)
{
  g_autoptr (DroverChannel) latch = drover_channel_new (0, NULL);
  g_auto (PoolFixture) fixture = fixture_new_with_virtual_threads ();
  g_autoptr (DroverExecutor) pool = CREATE_POOL (&fixture, "pool-size", 3, "max-pool-size", 2, "max-queue-size", 0);
  DroverExecutorCounters counters;

  start_blocking_tasks (pool, latch, 100);
  drover_executor_get_counters (pool, &counters);
  g_assert_cmpuint (counters.threads, ==, 100);
  g_assert_cmpuint (counters.queued, ==, 0);
  drover_channel_close (latch);
}

constexpr int MAX_CONCURRENCY = 5;
constexpr gint64 KEEP_ALIVE_MILLISECONDS = 30;

static DroverExecutor *
create_full_pool (PoolFixture *fixture, DroverChannel *latch, DroverRejectedPolicy policy, gint64 keep_alive)
{
  DroverExecutor *pool = CREATE_POOL (fixture, "max-queue-size", MAX_CONCURRENCY, "rejected-policy", policy,
                                      "keep-alive-time", keep_alive, "time-unit", DROVER_TIME_UNIT_MILLISECONDS);

  start_blocking_tasks (pool, latch, MAX_CONCURRENCY);
  return pool;
}

static void
test_policy_applies_after_keep_alive (gconstpointer data)
{
  DroverRejectedPolicy policy = GPOINTER_TO_INT (data);
  g_autoptr (DroverChannel) latch = drover_channel_new (0, NULL);
  g_auto (PoolFixture) fixture = fixture_new_with_virtual_threads ();
  g_autoptr (DroverExecutor) pool = create_full_pool (&fixture, latch, policy, KEEP_ALIVE_MILLISECONDS);
  g_autoptr (GError) error = NULL;
  gint64 start_time = g_get_monotonic_time ();
  DroverFuture *future = drover_executor_submit (pool, get_is_virtual, NULL, NULL, &error);

  g_assert_cmpint (g_get_monotonic_time () - start_time, >=, KEEP_ALIVE_MILLISECONDS * G_TIME_SPAN_MILLISECOND);
  if (policy == DROVER_REJECTED_POLICY_ABORT)
    g_assert_error (error, DROVER_ERROR, DROVER_ERROR_REJECTED);
  else
    g_assert_null (join_future (future));
  drover_channel_close (latch);
}

static gpointer
submit_and_join (gpointer pool, GError **error)
{
  return GINT_TO_POINTER (runs_on_virtual_thread (pool));
}

/* The submitter is a virtual thread on the only carrier, so its wait for the permit must park. */
static void
test_permit_goes_to_a_waiting_submitter (gconstpointer data)
{
  DroverRejectedPolicy policy = GPOINTER_TO_INT (data);
  g_autoptr (DroverChannel) latch = drover_channel_new (0, NULL);
  g_auto (PoolFixture) fixture = fixture_new_single_carrier ("virtual");
  g_autoptr (DroverExecutor) pool =
      create_full_pool (&fixture, latch, policy, policy == DROVER_REJECTED_POLICY_BLOCK ? 1 : TEST_TIMEOUT / 1000);
  DroverFuture *submitter = fixture_submit (&fixture, submit_and_join, pool);

  fixture_wait_until_idle (&fixture);
  g_assert_false (drover_future_wait (submitter, 5 * G_TIME_SPAN_MILLISECOND, NULL, NULL));
  drover_channel_receive (latch, -1, NULL, NULL);
  g_assert_nonnull (join_future (submitter));
  drover_channel_close (latch);
}

int
main (int argc, char **argv)
{
  gconstpointer caller_runs = GINT_TO_POINTER (DROVER_REJECTED_POLICY_CALLER_RUNS);
  gconstpointer abort_policy = GINT_TO_POINTER (DROVER_REJECTED_POLICY_ABORT);
  gconstpointer block = GINT_TO_POINTER (DROVER_REJECTED_POLICY_BLOCK);

  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/selection/enabling-changes-the-default", test_enabling_changes_the_default);
  g_test_add_func ("/selection/some-pools-keep-platform-threads", test_some_pools_keep_platform_threads);
  g_test_add_func ("/selection/interpreters-stay-off-virtual-stacks", test_interpreters_stay_off_virtual_stacks);
  g_test_add_func ("/limit/sizes-are-ignored", test_sizes_are_ignored);
  g_test_add_data_func ("/limit/caller-runs-after-keep-alive", caller_runs, test_policy_applies_after_keep_alive);
  g_test_add_data_func ("/limit/abort-fails-after-keep-alive", abort_policy, test_policy_applies_after_keep_alive);
  g_test_add_data_func ("/limit/caller-runs-takes-a-permit", caller_runs, test_permit_goes_to_a_waiting_submitter);
  g_test_add_data_func ("/limit/abort-takes-a-permit", abort_policy, test_permit_goes_to_a_waiting_submitter);
  g_test_add_data_func ("/limit/block-waits-beyond-keep-alive", block, test_permit_goes_to_a_waiting_submitter);
  return g_test_run ();
}
