/* A program's defaults and its own keys, durations, and the options of profiles. */

#include "test-support.h"

static GString *warnings;

static GLogWriterOutput
record_warning (GLogLevelFlags level, const GLogField *fields, gsize field_count, gpointer data)
{
  g_assert_false (level & (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_ERROR));
  for (gsize i = 0; i < field_count; i++)
    if ((level & G_LOG_LEVEL_WARNING) && g_str_equal (fields[i].key, "MESSAGE"))
      g_string_append_len (warnings, fields[i].value, fields[i].length);

  return G_LOG_WRITER_HANDLED;
}

static void
load_properties (DroverContext *context, const char *text)
{
  g_autoptr (GError) error = NULL;

  drover_context_load_text (context, "app.properties", text, &error);
  g_assert_no_error (error);
}

static DroverThreadPoolProfile *
dup_effective_profile (DroverContext *context, const char *id)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverExecutor) pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (context), "test", id, &error);

  g_assert_no_error (error);
  return drover_executor_dup_profile (pool);
}

static void
test_defaults (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();

  g_assert_true (drover_context_set_default_option (context, "drover.threadpool.config[io].pool-size", "4", NULL));
  load_properties (context, "camel.threadpool.config[io].poolSize = 32\ncamel.threadpool.config[io].daemon = false\n");
  g_assert_true (drover_context_set_default_option (context, "drover.threadpool.config[io].daemon", "true", NULL));
  g_assert_true (drover_context_set_default_option (context, "drover.threadpool.config[io].max-queue-size", "7", NULL));

  g_autoptr (DroverThreadPoolProfile) profile = dup_effective_profile (context, "io");

  g_assert_cmpint (drover_thread_pool_profile_get_pool_size (profile), ==, 32);
  g_assert_cmpint (drover_thread_pool_profile_get_max_pool_size (profile), ==, 32);
  g_assert_cmpint (drover_thread_pool_profile_get_max_queue_size (profile), ==, 7);
  g_assert_false (drover_thread_pool_profile_get_daemon (profile));
}

static void
assert_option (DroverContext *context, const char *key, const char *expected)
{
  g_autofree char *value = drover_context_dup_option (context, key, NULL);

  g_assert_cmpstr (value, ==, expected);
}

static void
test_own_keys (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (GError) error = NULL;

  g_assert_true (drover_context_set_default_option (context, "shop.port", "80", NULL));
  g_assert_true (drover_context_set_default_option (context, "shop.region", "north", NULL));
  assert_option (context, "shop.port", "80");
  load_properties (context, "shop.port = 8080\nshop.url = http://shop:{{shop.port}}\nshop.prefix =\n");
  assert_option (context, "shop.url", "http://shop:8080");
  assert_option (context, "shop.prefix", "");
  assert_option (context, "shop.region", "south");

  g_assert_null (drover_context_dup_option (context, "shop.missing", &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND);
}

static void
assert_keep_alive (DroverContext *context, const char *id, gint64 expected)
{
  g_autoptr (DroverThreadPoolProfile) profile = dup_effective_profile (context, id);

  g_assert_cmpint (drover_thread_pool_profile_get_keep_alive_microseconds (profile), ==, expected);
}

static void
test_durations (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (GError) error = NULL;
  gint64 timeout;

  load_properties (context, "drover.threadpool.keep-alive-time = 1500ms\n"
                            "drover.threadpool.config[other-unit].time-unit = minutes\n"
                            "drover.threadpool.config[number].keep-alive-time = 3\n"
                            "drover.main.duration-max-seconds = 2m\n"
                            "drover.main.shutdown-timeout = 1m30s\n");
  assert_keep_alive (context, NULL, 1500 * G_TIME_SPAN_MILLISECOND);
  assert_keep_alive (context, "other-unit", 1500 * G_TIME_SPAN_MILLISECOND);
  assert_keep_alive (context, "number", 3 * G_TIME_SPAN_SECOND);
  g_object_get (drover_context_get_shutdown_strategy (context), "timeout", &timeout, NULL);
  g_assert_cmpint (timeout, ==, 90);

  g_assert_false (drover_context_set_option (context, "drover.main.shutdown-timeout", "0s", NULL));
  g_assert_false (drover_context_set_option (context, "drover.threadpool.keep-alive-time", "soon", &error));
  assert_contains (error->message, "keep-alive-time: \"soon\"");
}

static void
test_plugin_options (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  DroverExecutorManager *manager = drover_context_get_executor_manager (context);
  g_autoptr (GError) error = NULL;
  int stack_size;

  /* The second spelling is that of YAML. */
  load_properties (context, "drover.threadpool.factory = virtual\n"
                            "drover.threadpool.config[a].virtual.stack-size = 65536\n"
                            "drover.threadpool.config.b.virtual.stack-size = 131072\n");
  g_object_get (drover_executor_manager_get_factory (manager, "virtual", NULL), "stack-size", &stack_size, NULL);
  g_assert_cmpint (stack_size, ==, 256 << 10);
  g_assert_null (drover_executor_manager_get_profile (manager, "b.virtual"));

  /* A pool accepts a constant setting only with the value that it has. */
  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (manager, "test", "a", NULL);

  g_assert_true (drover_executor_configure (pool, drover_executor_manager_get_profile (manager, "a"), NULL));
  g_assert_false (drover_executor_configure (pool, drover_executor_manager_get_profile (manager, "b"), &error));
  assert_contains (error->message, "virtual.stack-size cannot change");
  g_clear_error (&error);

  g_assert_false (drover_context_load_text (context, "app.properties",
                                            "drover.threadpool.config[a].virtual.carrier = 1\n"
                                            "drover.threadpool.config[a].virtual.carriers = many\n",
                                            &error));
  assert_contains (error->message, "did you mean \"carriers\"");
  assert_contains (error->message, "app.properties:2:");
}

static void
test_unused_profile (void)
{
  g_autoptr (DroverContext) context = drover_context_new ();

  g_string_truncate (warnings, 0);
  g_assert_true (drover_context_set_default_option (context, "drover.threadpool.config[images].pool-size", "2", NULL));
  g_assert_true (drover_context_set_default_option (context, "drover.threadpool.config[rare].pool-size", "2", NULL));
  load_properties (context, "drover.threadpool.config[imagse].pool-size = 4\n"
                            "drover.threadpool.config[routes].pool-size = 4\n"
                            "drover.threadpool.config[images].max-queue-size = 4\n");
  g_assert_true (drover_context_start (context, NULL));
  g_object_unref (dup_effective_profile (context, "images"));
  g_assert_true (drover_context_stop (context, NULL));
  g_assert_cmpstr (warnings->str, ==,
                   "app.properties:1:1: no route or pool uses the thread pool profile \"imagse\" "
                   "(profiles in use: default, routes, images)");
}

int
main (int argc, char **argv)
{
  g_setenv ("SHOP_REGION", "south", TRUE);
  g_test_init (&argc, &argv, NULL);
  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_ERROR);
  warnings = g_string_new (NULL);
  g_log_set_writer_func (record_warning, NULL, NULL);
  g_test_add_func ("/options/a-file-overrides-defaults", test_defaults);
  g_test_add_func ("/options/own-keys", test_own_keys);
  g_test_add_func ("/options/durations", test_durations);
  g_test_add_func ("/options/plugin-options", test_plugin_options);
  g_test_add_func ("/options/unused-profile", test_unused_profile);
  return g_test_run ();
}
