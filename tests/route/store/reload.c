/* What a reload stores and restores, and the options that it keeps. */

#include "store-fixture.h"

static void
start_from_file (RouteFixture *fixture, const char *routes)
{
  g_autofree char *path = fixture_build_path (fixture, "routes.yaml");
  g_autoptr (GError) error = NULL;

  fixture_write_file (fixture, "routes.yaml", routes);
  drover_context_load (fixture->context, (const char *[]){ path, NULL }, NULL, &error);
  g_assert_no_error (error);
  fixture_restart (fixture);
}

static void
on_reloaded (GObject *context, GAsyncResult *result, gpointer data)
{
  g_autoptr (GError) error = NULL;

  drover_context_reload_finish (DROVER_CONTEXT (context), result, NULL, &error);
  g_assert_no_error (error);
  *(gboolean *) data = TRUE;
}

static void
begin_reload (RouteFixture *fixture, const char *routes, gboolean *has_finished)
{
  *has_finished = FALSE;
  fixture_write_file (fixture, "routes.yaml", routes);
  drover_context_reload_async (fixture->context, NULL, on_reloaded, has_finished);
}

static void
reload_routes (RouteFixture *fixture, const char *routes)
{
  gboolean has_finished;

  begin_reload (fixture, routes, &has_finished);
  wait_until (has_finished);
}

#define GROUP_ROUTE(steps)                                                                                             \
  "- route: {id: r, from: {uri: 'direct:in', steps: [{aggregate: {correlationExpression: {constant: k}, "              \
  "completionSize: 3, "                                                                                                \
  "aggregationStrategy: StringAggregationStrategy, steps: [" steps "]}}]}}"

static void
test_group (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  start_from_file (fixture, GROUP_ROUTE ("process: fail"));
  fixture_send (fixture, "direct:in", "a");
  fixture_send (fixture, "direct:in", "b");
  reload_routes (fixture, GROUP_ROUTE ("process: record"));
  fixture_send (fixture, "direct:in", "c");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "abc");
  fixture_assert_stored (fixture, "");
}

static void
test_added_consumer (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  start_from_file (fixture, "[]");
  fixture_send (fixture, "seda:in", "a");
  fixture_stop (fixture);
  fixture_restart (fixture);
  fixture_send (fixture, "seda:in", "b");
  reload_routes (fixture, "- from: {uri: 'seda:in', steps: [process: record]}");
  wait_until (fixture_get_record_count (fixture) == 2);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "a b");
  fixture_assert_stored (fixture, "");
}

/* A directory cannot have two consumers, so a reload drains the old route before it starts the new one. */
#define FILE_ROUTE(steps)                                                                                              \
  "- route: {id: r, from: {uri: 'file:{{directory}}/in?initialDelay=0&delay=1&delete=true', steps: [" steps "]}}"

static void
test_option_set_while_draining (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);
  gboolean has_finished;

  start_from_file (fixture, FILE_ROUTE ("process: await_latch, process: record"));
  fixture_write_file (fixture, "in/a", "a");
  wait_for_entered (fixture, 1);
  begin_reload (fixture, FILE_ROUTE ("process: record"), &has_finished);
  wait_until (fixture_get_status (fixture, "r") == DROVER_STATUS_STOPPING);
  g_assert_true (drover_context_set_option (fixture->context, "greeting", "hello", NULL));
  fixture_open_latch (fixture);
  wait_until (has_finished);

  reload_routes (fixture, FILE_ROUTE ("{setBody: {constant: '{{greeting}}'}}, process: record"));
  fixture_write_file (fixture, "in/b", "b");
  wait_until (fixture_get_record_count (fixture) == 2);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "a hello");
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/reload/restores-a-group", test_group);
  g_test_add_func ("/reload/restores-to-an-added-consumer", test_added_consumer);
  g_test_add_func ("/reload/keeps-an-option-set-while-draining", test_option_set_while_draining);
  return g_test_run ();
}
