/* When a context loads, starts and stops a management plugin. */

#include "test-support.h"

typedef struct
{
  DroverContext *context;
  GString *event_log;
} Fixture;

static void
on_status_changed (DroverService *route, DroverStatus status, GString *event_log)
{
  if (status == DROVER_STATUS_STARTED || status == DROVER_STATUS_STOPPED)
    g_string_append (event_log, status == DROVER_STATUS_STARTED ? "route-started " : "route-stopped ");
}

static void
set_option (Fixture *fixture, const char *key, const char *value)
{
  g_autoptr (GError) error = NULL;

  drover_context_set_option (fixture->context, key, value, &error);
  g_assert_no_error (error);
}

static void
set_up (Fixture *fixture, gconstpointer data)
{
  *fixture = (Fixture){ drover_context_new (), g_string_new (NULL) };
  g_object_set_data (G_OBJECT (fixture->context), "event-log", fixture->event_log);
  set_option (fixture, "drover.plugin-path", PLUGIN_DIRECTORY);
  g_assert_true (drover_context_load_text (fixture->context, "routes.yaml",
                                           "- route: {id: r, from: {uri: 'direct:in', steps: [log: x]}}", NULL));

  g_autoptr (DroverService) route =
      drover_controller_lookup (drover_context_get_controller (fixture->context), "r", NULL);

  g_signal_connect (route, "status-changed", G_CALLBACK (on_status_changed), fixture->event_log);
}

static void
tear_down (Fixture *fixture, gconstpointer expected)
{
  g_object_unref (fixture->context);
  g_assert_cmpstr (fixture->event_log->str, ==, expected);
  g_string_free (fixture->event_log, TRUE);
}

static void
start_context (Fixture *fixture, gconstpointer data)
{
  g_assert_true (drover_context_start (fixture->context, NULL));
}

static void
test_restart (Fixture *fixture, gconstpointer data)
{
  set_option (fixture, "drover.management.probe.port", "80");
  start_context (fixture, NULL);
  g_assert_true (drover_context_stop (fixture->context, NULL));
  g_assert_true (g_str_has_suffix (fixture->event_log->str, " stop "));
  start_context (fixture, NULL);
}

static void
test_check (Fixture *fixture, gconstpointer data)
{
  set_option (fixture, "drover.management.probe.enabled", "true");
  g_assert_true (drover_context_check (fixture->context, NULL));
}

static void
test_offered (Fixture *fixture, gconstpointer data)
{
  drover_context_offer_management (fixture->context, "probe");
  start_context (fixture, NULL);
}

static void
test_disabled_by_file (Fixture *fixture, gconstpointer data)
{
  g_assert_true (
      drover_context_load_text (fixture->context, "a.properties", "drover.management.probe.enabled=false", NULL));
  set_option (fixture, "drover.management.probe.port", "80");
  test_offered (fixture, NULL);
}

static void
test_while_running (Fixture *fixture, gconstpointer data)
{
  start_context (fixture, NULL);
  set_option (fixture, "drover.management.probe.port", "80");
  set_option (fixture, "drover.management.probe.enabled", "false");
}

static void
create_pool (Fixture *fixture)
{
  g_object_unref (
      drover_executor_manager_create_pool (drover_context_get_executor_manager (fixture->context), "own", NULL, NULL));
}

static void
test_only_pools (Fixture *fixture, gconstpointer data)
{
  set_option (fixture, "drover.management.probe.port", "80");
  create_pool (fixture);
  create_pool (fixture);
}

static void
test_pool_before_option (Fixture *fixture, gconstpointer data)
{
  create_pool (fixture);
  set_option (fixture, "drover.management.probe.port", "80");
  g_assert_cmpstr (fixture->event_log->str, ==, "start:80 ");
  start_context (fixture, NULL);
}

static void
test_start_failure (Fixture *fixture, gconstpointer data)
{
  g_autoptr (GError) error = NULL;

  set_option (fixture, "drover.management.probe.port", "1");
  g_assert_false (drover_context_start (fixture->context, &error));
  g_assert_cmpstr (error->message, ==, "probe did not start: the port is in use");
}

static void
test_invalid_options (Fixture *fixture, gconstpointer data)
{
  static const char *const cases[][3] = {
    { "drover.management.prob.port", "80", "\"probe\"" },
    { "drover.management.probe.prot", "80", "\"port\"" },
    { "drover.management.probe.enable", "true", "\"enabled\"" },
    { "drover.management.probe.port", "65536", "between 0 and 65535" },
    { "drover.management.probe.enabled", "perhaps", "true or false" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_false (drover_context_set_option (fixture->context, cases[i][0], cases[i][1], &error));
      assert_contains (error->message, cases[i][2]);
    }

  start_context (fixture, NULL);
}

static void
add_test (const char *path, void (*test) (Fixture *, gconstpointer), const char *event_log)
{
  g_test_add (path, Fixture, event_log, set_up, test, tear_down);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  drover_log_set_level (DROVER_LOG_LEVEL_WARN);
  add_test ("/management/disabled-by-default", start_context, "route-started route-stopped ");
  add_test ("/management/starts-first-and-stops-last-on-each-run", test_restart,
            "start:80 route-started route-stopped stop start:80 route-started route-stopped stop ");
  add_test ("/management/check-does-not-start-it", test_check, "");
  add_test ("/management/offered", test_offered, "start:0 route-started route-stopped stop ");
  add_test ("/management/a-file-disables-an-offered-plugin", test_disabled_by_file, "route-started route-stopped ");
  add_test ("/management/enabled-and-disabled-while-running", test_while_running,
            "route-started start:80 stop route-stopped ");
  add_test ("/management/the-first-pool-starts-it", test_only_pools, "start:80 stop ");
  add_test ("/management/enabled-after-the-first-pool", test_pool_before_option,
            "start:80 route-started route-stopped stop ");
  add_test ("/management/start-failure-starts-no-route", test_start_failure, "");
  add_test ("/management/invalid-options-have-no-effect", test_invalid_options, "route-started route-stopped ");
  return g_test_run ();
}
