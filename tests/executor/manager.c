/* Tests profiles, factories, thread names and the standard pools. Every factory is tested in tests/plugins/pools. */

#include "../../tools/conformance/pool/pool-support.h"

#include <sys/prctl.h>

static DroverThreadPoolProfile *
resolve_settings (DroverExecutorManager *manager, const char *profile_id)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (manager, "test", profile_id, &error);

  g_assert_no_error (error);
  return drover_executor_dup_profile (pool);
}

static void
add_profile (DroverExecutorManager *manager, DroverThreadPoolProfile *profile)
{
  drover_executor_manager_register_profile (manager, profile);
  g_object_unref (profile);
}

static void
test_built_in_defaults (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  g_autoptr (DroverThreadPoolProfile) settings = resolve_settings (manager, NULL);

  g_assert_cmpint (drover_thread_pool_profile_get_pool_size (settings), ==, 10);
  g_assert_cmpint (drover_thread_pool_profile_get_max_pool_size (settings), ==, 20);
  g_assert_cmpint (drover_thread_pool_profile_get_max_queue_size (settings), ==, 1000);
  g_assert_cmpint (drover_thread_pool_profile_get_keep_alive_microseconds (settings), ==, G_TIME_SPAN_MINUTE);
  g_assert_cmpint (drover_thread_pool_profile_get_rejected_policy (settings), ==, DROVER_REJECTED_POLICY_CALLER_RUNS);
  g_assert_true (drover_thread_pool_profile_get_allow_core_thread_time_out (settings));
  g_assert_true (drover_thread_pool_profile_get_daemon (settings));
  g_assert_cmpstr (drover_thread_pool_profile_get_factory (settings), ==, "platform");
  drain_and_unref_manager (manager);
}

static void
test_ids (void)
{
  static const char *const names[][2] = { { "Split", "Split" }, { "Split-2", "Split-2" }, { "Split", "Split-3" } };
  DroverExecutorManager *manager = manager_new (NULL);
  DroverExecutor *pools[G_N_ELEMENTS (names)];

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    pools[i] = drover_executor_manager_create_pool (manager, names[i][0], NULL, NULL);
  for (gsize i = G_N_ELEMENTS (names); i-- > 0;)
    g_assert_cmpstr (drover_executor_get_id (pools[i]), ==, names[i][1]);

  /* A new pool of that name reuses the id of the terminated one, and the others keep theirs. */
  g_assert_true (drover_executor_manager_shutdown_graceful (manager, pools[0], NULL, NULL));
  g_object_unref (pools[0]);
  pools[0] = drover_executor_manager_create_pool (manager, "Split", NULL, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    g_assert_cmpstr (drover_executor_get_id (pools[i]), ==, names[i][1]);

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    g_object_unref (pools[i]);
  drain_and_unref_manager (manager);
}

static void
test_inheritance (void)
{
  DroverExecutorManager *manager = manager_new (NULL);

  /* The default profile changes after "big" is registered, and "big" explicitly sets max-queue-size to its built-in
   * value. */
  add_profile (manager, drover_thread_pool_profile_build ("big", "max-queue-size", 1000, "max-pool-size", 50, NULL));
  g_object_set (drover_executor_manager_get_default_profile (manager), "pool-size", 5, "max-queue-size", 7, NULL);
  add_profile (manager, drover_thread_pool_profile_build ("defaultThreadPoolProfile", "time-unit",
                                                          DROVER_TIME_UNIT_MINUTES, NULL));

  g_autoptr (DroverThreadPoolProfile) settings = resolve_settings (manager, "big");
  g_auto (GStrv) ids = drover_executor_manager_list_profile_ids (manager);

  g_assert_cmpint (drover_thread_pool_profile_get_pool_size (settings), ==, 5);
  g_assert_cmpint (drover_thread_pool_profile_get_max_pool_size (settings), ==, 50);
  g_assert_cmpint (drover_thread_pool_profile_get_max_queue_size (settings), ==, 1000);
  g_assert_cmpint (drover_thread_pool_profile_get_keep_alive_microseconds (settings), ==, G_TIME_SPAN_HOUR);
  g_assert_false (
      drover_thread_pool_profile_is_set (drover_executor_manager_get_profile (manager, "big"), "pool-size"));
  g_assert_cmpstrv (ids, ((const char *[]){ "defaultThreadPoolProfile", "big", NULL }));
  drain_and_unref_manager (manager);
}

static int
resolve_pool_size (DroverExecutorManager *manager, const char *profile_id)
{
  g_autoptr (DroverThreadPoolProfile) settings = resolve_settings (manager, profile_id);

  return drover_thread_pool_profile_get_pool_size (settings);
}

static void
test_factory_defaults (void)
{
  DroverExecutorManager *manager = manager_new (NULL);

  add_profile (manager, drover_thread_pool_profile_build ("forks", "factory", "work-stealing", NULL));
  g_assert_cmpint (resolve_pool_size (manager, "forks"), ==, drover_get_cpu_count ());
  g_object_set (drover_executor_manager_get_default_profile (manager), "pool-size", 10, NULL);
  g_assert_cmpint (resolve_pool_size (manager, "forks"), ==, 10);
  drain_and_unref_manager (manager);
}

static void
test_fixed_keeps_its_threads (void)
{
  DroverExecutorManager *manager = manager_new ("fixed");
  g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 25, "keep-alive-time", (gint64) 0);

  g_assert_cmpuint (get_pool_counters (pool).threads, ==, 25);
  drover_sleep (10 * MILLISECOND, NULL, NULL);
  g_assert_cmpuint (get_pool_counters (pool).threads, ==, 25);
  configure_pool (pool, "pool-size", 30);
  g_assert_cmpuint (get_pool_counters (pool).threads, ==, 30);
  drain_and_unref_manager (manager);
}

static void
assert_profile_rejected (DroverExecutorManager *manager, DroverThreadPoolProfile *profile, const char *expected_message)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (drover_executor_manager_create_pool_from_profile (manager, "test", profile, &error));
  assert_contains (error->message, expected_message);
  assert_contains (error->message, "\"bad\"");
  g_object_unref (profile);
}

static void
test_invalid_settings (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  g_autoptr (GError) error = NULL;

#define INVALID_PROFILE(...) drover_thread_pool_profile_build ("bad", __VA_ARGS__, NULL)
  assert_profile_rejected (manager, INVALID_PROFILE ("pool-size", -1), "pool-size is -1");
  assert_profile_rejected (manager, INVALID_PROFILE ("max-pool-size", 5), "max-pool-size is 5");
  assert_profile_rejected (manager, INVALID_PROFILE ("pool-size", 0, "factory", "fixed"), "no thread");
  assert_profile_rejected (manager, INVALID_PROFILE ("max-queue-size", -2), "max-queue-size");
  assert_profile_rejected (manager, INVALID_PROFILE ("keep-alive-time", (gint64) -1), "keep-alive-time");
  assert_profile_rejected (manager, INVALID_PROFILE ("factory", "fixd"), "fixed");

  add_profile (manager, drover_thread_pool_profile_new ("images"));
  g_assert_null (drover_executor_manager_create_pool (manager, "test", "imges", &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND);
  assert_contains (error->message, "did you mean \"images\"");
  drain_and_unref_manager (manager);
}

static gpointer
dup_name (gpointer data, GError **error)
{
  return g_strdup (drover_thread_get_name ());
}

static gpointer
read_kernel_name (gpointer buffer, GError **error)
{
  prctl (PR_GET_NAME, buffer);
  return buffer;
}

static void
assert_names (const char *pattern, const char *pool_name, const char *expected_name, const char *expected_kernel_name)
{
  DroverExecutorManager *manager = manager_new (NULL);
  char buffer[16];

  g_object_set (manager, "thread-name-pattern", pattern, NULL);

  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_single_thread_pool (manager, pool_name, NULL);
  g_autofree char *name = submit_and_wait (pool, dup_name, NULL);

  submit_and_wait (pool, read_kernel_name, buffer);
  if (!g_pattern_match_simple (expected_name, name) || !g_pattern_match_simple (expected_kernel_name, buffer)
      || !g_utf8_validate (buffer, -1, NULL) || strstr (name, "hunter2") != NULL)
    g_error ("the thread is \"%s\" and \"%s\", not \"%s\" and \"%s\"", name, buffer, expected_name,
             expected_kernel_name);
  drain_and_unref_manager (manager);
}

static void
test_names (void)
{
  g_autoptr (GError) error = NULL;

  assert_names (NULL, "resize", "Camel (camel-1) thread #?* - resize", "resize#?*");
  assert_names ("#name#", "ftp://host?password=hunter2&a=b", "ftp://host", "ftp://host#?*");
  assert_names ("#longName#", "ftp://host?password=hunter2&a=b", "ftp://host?password=*&a=b", "ftp://host#?*");
  assert_names ("#name#", "seda://incoming-orders", "seda://incoming-orders", "incoming-*#?*");
  assert_names ("100% #name#", "#counter#%s", "100% #counter#%s", "#counter#%s#?*");
  assert_names ("#name#", "日本語のプールの名前", "日本語のプールの名前", "日本語*#?*");

  assert_names ("#1#name# ## #name##name#", "a", "#1a ## aa", "a#?*");

  g_autoptr (DroverExecutorManager) manager = manager_new (NULL);

  g_object_set (manager, "thread-name-pattern", "thread #countr#", NULL);
  g_assert_null (drover_executor_manager_create_pool (manager, "test", NULL, &error));
  assert_contains (error->message, "did you mean \"#counter#\"");
}

static void
test_counter_increases (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  guint64 previous = 0;

  g_object_set (manager, "thread-name-pattern", "#counter#", NULL);
  for (int i = 0; i < 5; i++)
    {
      g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (manager, "test", NULL, NULL);
      g_autofree char *name = submit_and_wait (pool, dup_name, NULL);

      g_assert_cmpuint (g_ascii_strtoull (name, NULL, 10), >, previous);
      previous = g_ascii_strtoull (name, NULL, 10);
    }

  g_autofree char *external_name = g_thread_join (g_thread_new ("external", (GThreadFunc) (GCallback) dup_name, NULL));

  g_assert_cmpstr (external_name, ==, "external");
  drain_and_unref_manager (manager);
}

static void
test_standard_pools (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  g_autoptr (DroverExecutor) cached = drover_executor_manager_create_cached_pool (manager, "cached", NULL);
  g_autoptr (DroverExecutor) fixed = drover_executor_manager_create_fixed_pool (manager, "fixed", 30, NULL);
  g_autoptr (DroverExecutor) single = drover_executor_manager_create_single_thread_pool (manager, "single", NULL);
  g_autoptr (DroverScheduledExecutor) timers = drover_executor_manager_create_scheduled_pool (manager, "t", NULL, NULL);
  g_auto (Latch) barrier = latch_new (50 + 30);
  Probe barrier_probe = { &barrier, &barrier }, probe = { 0 };

  for (int i = 0; i < 50; i++)
    execute_probe (cached, &barrier_probe);
  for (int i = 0; i < 40; i++)
    execute_probe (fixed, &barrier_probe);
  for (int i = 0; i < 5000; i++)
    execute_probe (single, &probe);
  drover_future_unref (schedule_probe (DROVER_EXECUTOR (timers), 0, &probe));

  drain_and_unref_manager (manager);
  g_assert_cmpint (probe.run_count, ==, 5001);
  g_assert_cmpuint (get_pool_counters (cached).largest_size, ==, 50);
  g_assert_cmpuint (get_pool_counters (fixed).largest_size, ==, 30);
  g_assert_cmpuint (get_pool_counters (single).largest_size, ==, 1);
  g_assert_cmpuint (get_pool_counters (single).rejected, ==, 0);
}

static guint
count_pools (DroverExecutorManager *manager)
{
  g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (manager);

  return pools->len;
}

static void
test_unreferenced_pool (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  DroverExecutor *pool = pool_new (manager, "pool-size", 1);
  g_auto (Latch) release_latch = latch_new (1);
  Probe blocker = { .release_latch = &release_latch };

  execute_probe (pool, &blocker);
  execute_probe (pool, &blocker);
  g_object_unref (pool);
  g_assert_cmpuint (count_pools (manager), ==, 1);

  latch_count_down (&release_latch);
  wait_until (count_pools (manager) == 0);
  g_assert_cmpint (blocker.destroy_count, ==, 2);
  drain_and_unref_manager (manager);
}

static _Atomic gboolean is_listing;

/* Takes and drops references to the pools, and shuts them down, while the main thread drops its own references. */
static gpointer
shut_down_listed_pools (gpointer manager)
{
  while (is_listing)
    {
      g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (manager);

      for (guint i = 0; i < pools->len; i++)
        drover_executor_shutdown (pools->pdata[i]);
    }

  return NULL;
}

static void
test_unref_races_with_shutdown (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  int count = get_test_size (10000, 100000);
  Probe finalized = { 0 };

  is_listing = TRUE;

  GThread *lister = g_thread_new ("lister", shut_down_listed_pools, manager);

  for (int i = 0; i < count; i++)
    {
      g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (manager, "short-lived", NULL, NULL);

      g_object_set_data_full (G_OBJECT (pool), "finalize-probe", &finalized, probe_destroy);
    }

  is_listing = FALSE;
  g_thread_join (lister);
  drain_and_unref_manager (manager);
  g_assert_cmpint (finalized.destroy_count, ==, count);
}

static void
test_many_pools (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  g_autoptr (GPtrArray) pools = g_ptr_array_new_with_free_func (g_object_unref);
  guint count = get_test_size (1000, 10000);
  Probe probe = { 0 };

  for (guint i = 0; i < count; i++)
    {
      g_ptr_array_add (pools, drover_executor_manager_create_pool (manager, "one-of-many", NULL, NULL));
      if (i % 10 == 0)
        execute_probe (pools->pdata[i], &probe);
    }

  drain_and_unref_manager (manager);
  g_assert_cmpint (probe.run_count, ==, count / 10);
  for (guint i = 0; i < count; i++)
    g_assert_true (drover_executor_is_terminated (pools->pdata[i]));
}

static GLogWriterOutput
detect_progress_message (GLogLevelFlags level, const GLogField *fields, gsize count, gpointer release_latch)
{
  for (gsize i = 0; i < count; i++)
    if (g_str_equal (fields[i].key, "MESSAGE") && level == G_LOG_LEVEL_MESSAGE
        && strstr (fields[i].value, "pool \"test\" to terminate: 1 running") != NULL)
      latch_count_down (release_latch);

  return G_LOG_WRITER_HANDLED;
}

static void
test_progress (void)
{
  if (!g_test_subprocess ())
    {
      g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
      g_test_trap_assert_passed ();
      return;
    }

  DroverExecutorManager *manager = manager_new (NULL);
  g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 1);
  g_auto (Latch) release_latch = latch_new (1);
  Probe blocker = { .release_latch = &release_latch };

  g_log_set_writer_func (detect_progress_message, &release_latch, NULL);
  execute_probe (pool, &blocker);
  drover_executor_manager_shutdown (manager, pool);
  g_assert_true (drover_executor_manager_await_termination (manager, pool, -1, NULL, NULL));
  drain_and_unref_manager (manager);
}

static void
test_exit_with_live_pools (void)
{
  static Probe probe;

  if (g_test_subprocess ())
    {
      DroverExecutor *pool = pool_new (manager_new ("fixed"), "pool-size", 2);

      g_assert_nonnull (schedule_probe (pool, G_TIME_SPAN_DAY, &probe));
      submit_and_wait (pool, probe_call, &probe);
      exit (0);
    }

  g_test_trap_subprocess (NULL, TEST_TIMEOUT, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/profiles/built-in-defaults", test_built_in_defaults);
  g_test_add_func ("/profiles/inheritance-is-independent-of-order", test_inheritance);
  g_test_add_func ("/profiles/user-settings-override-factory-defaults", test_factory_defaults);
  g_test_add_func ("/profiles/error-names-the-invalid-setting", test_invalid_settings);
  g_test_add_func ("/names/thread-names-follow-the-pattern", test_names);
  g_test_add_func ("/names/pools-with-one-name-have-unique-ids", test_ids);
  g_test_add_func ("/names/thread-counter-increases", test_counter_increases);
  g_test_add_func ("/pools/fixed-pool-keeps-its-threads", test_fixed_keeps_its_threads);
  g_test_add_func ("/pools/standard-pools", test_standard_pools);
  g_test_add_func ("/pools/unreferenced-pool-finishes-and-terminates", test_unreferenced_pool);
  g_test_add_func ("/pools/last-unref-races-with-shutdown", test_unref_races_with_shutdown);
  g_test_add_func ("/pools/many-pools-drain", test_many_pools);
  g_test_add_func ("/pools/await-termination-logs-progress", test_progress);
  g_test_add_func ("/pools/exit-does-not-wait-for-pools", test_exit_with_live_pools);
  return g_test_run ();
}
