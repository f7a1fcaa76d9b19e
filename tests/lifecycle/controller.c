/* Starts, suspends, stops and removes one route, from code and from another route. */

#include "route-fixture.h"

#define WORK_ROUTE "- route: {id: work, from: {uri: 'seda:work', steps: [{process: await_latch}, {process: record}]}}\n"

static gboolean
perform_action (RouteFixture *fixture, const char *name, DroverAction action, gint64 timeout, GError **error)
{
  return drover_controller_perform (drover_context_get_controller (fixture->context), name, action, timeout, NULL, NULL,
                                    error);
}

static void
store_outcome (GObject *controller, GAsyncResult *result, gpointer outcome)
{
  *(int *) outcome = drover_controller_perform_finish (DROVER_CONTROLLER (controller), result, NULL) ? 1 : -1;
}

static void
cancel_when_stopping (DroverService *route, DroverStatus status, GCancellable *cancellable)
{
  if (status == DROVER_STATUS_STOPPING)
    g_cancellable_cancel (cancellable);
}

static void
test_cancelled_wait (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  DroverController *controller = drover_context_get_controller (fixture->context);

  fixture_start (fixture, WORK_ROUTE);

  g_autoptr (DroverService) route = drover_controller_lookup (controller, "work", NULL);

  g_signal_connect_object (route, "status-changed", G_CALLBACK (cancel_when_stopping), cancellable, G_CONNECT_DEFAULT);
  fixture_send (fixture, "seda:work", "a");
  wait_for_entered (fixture, 1);
  g_assert_false (drover_controller_perform (controller, "work", DROVER_ACTION_STOP, -1, NULL, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  fixture_open_latch (fixture);
  wait_until (fixture_get_status (fixture, "work") == DROVER_STATUS_STOPPED);
  fixture_assert_recorded (fixture, "a");
}

static void
test_stop_keeps_later_messages (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  int first_outcome = 0, second_outcome = 0;

  fixture_start (fixture, WORK_ROUTE);
  fixture_send (fixture, "seda:work", "a");
  fixture_send (fixture, "seda:work", "b");
  wait_for_entered (fixture, 1);
  drover_controller_perform_async (drover_context_get_controller (fixture->context), "work", DROVER_ACTION_STOP, -1,
                                   NULL, NULL, store_outcome, &first_outcome);
  drover_controller_perform_async (drover_context_get_controller (fixture->context), "work", DROVER_ACTION_STOP, -1,
                                   NULL, NULL, store_outcome, &second_outcome);
  wait_until (fixture_get_status (fixture, "work") == DROVER_STATUS_STOPPING);
  fixture_send (fixture, "seda:work", "c");
  fixture_open_latch (fixture);
  wait_until (first_outcome == 1 && second_outcome == 1);
  g_assert_cmpint (fixture_get_status (fixture, "work"), ==, DROVER_STATUS_STOPPED);
  fixture_assert_recorded (fixture, "a b");

  fixture_perform (fixture, "work", DROVER_ACTION_START);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "a b c");
}

static void
test_requested_timeout (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GError) error = NULL;

  fixture_start (fixture, WORK_ROUTE);
  fixture_send (fixture, "seda:work", "running");
  fixture_send (fixture, "seda:work", "queued");
  wait_for_entered (fixture, 1);
  g_assert_false (perform_action (fixture, "work", DROVER_ACTION_STOP, 1000, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  g_assert_cmpuint (fixture->abandoned->len, ==, 1);
  wait_until (atomic_load (&fixture->exited_count) == 1);

  fixture_open_latch (fixture);
  fixture_perform (fixture, "work", DROVER_ACTION_START);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "queued");
}

static void
test_forced_callee_fails_caller (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GError) error = NULL;

  fixture_start (
      fixture,
      "- route: {id: callee, from: {uri: 'direct:in', steps: [{process: ignore_cancellation}, {process: record}]}}");

  g_autoptr (DroverFuture) sent = fixture_send_async (fixture, "direct:in", "a", DROVER_UNTIL_ROUTED);

  wait_for_entered (fixture, 1);
  g_assert_false (perform_action (fixture, "callee", DROVER_ACTION_REMOVE, 1000, NULL));
  fixture_open_latch (fixture);
  g_assert_false (drover_future_wait (sent, -1, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  fixture_assert_recorded (fixture, "");
}

static void
test_suspend (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GError) error = NULL;

  fixture_start (fixture, WORK_ROUTE "- route: {id: call, from: {uri: 'direct:call', steps: [{process: record}]}}\n");
  fixture_send (fixture, "seda:work", "a");
  wait_for_entered (fixture, 1);
  g_assert_false (perform_action (fixture, "work", DROVER_ACTION_SUSPEND, 1000, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);

  fixture_send (fixture, "seda:work", "b");
  fixture_open_latch (fixture);
  fixture_perform (fixture, "work", DROVER_ACTION_SUSPEND);
  g_assert_cmpint (fixture_get_status (fixture, "work"), ==, DROVER_STATUS_SUSPENDED);
  fixture_assert_recorded (fixture, "a");
  fixture_perform (fixture, "work", DROVER_ACTION_RESUME);
  wait_until (fixture_get_record_count (fixture) == 2);

  fixture_perform (fixture, "call", DROVER_ACTION_SUSPEND);
  g_autofree char *timeout_message = fixture_send_failing (fixture, "direct:call?timeout=1", "never");
  g_autofree char *rejection_message = fixture_send_failing (fixture, "direct:call?block=false", "never");
  g_autoptr (DroverFuture) blocked_send = fixture_send_async (fixture, "direct:call", "c", DROVER_UNTIL_ROUTED);

  assert_contains (timeout_message, "timed out after 1 ms waiting for a route that consumes direct://call");
  assert_contains (rejection_message, "no running route consumes");
  fixture_perform (fixture, "call", DROVER_ACTION_RESUME);
  g_assert_true (drover_future_wait (blocked_send, -1, NULL, NULL));
  fixture_assert_recorded (fixture, "a b c");
  g_assert_cmpuint (fixture->abandoned->len, ==, 0);
}

static void
test_cause (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  DroverController *controller = drover_context_get_controller (fixture->context);

  fixture_start (fixture, WORK_ROUTE);
  g_assert_true (
      drover_controller_perform (controller, "work", DROVER_ACTION_STOP, -1, "the disk is full", NULL, NULL));

  g_autoptr (DroverService) route = drover_controller_lookup (controller, "work", NULL);
  g_autoptr (GError) failure = drover_service_dup_failure (route);

  g_assert_cmpstr (failure->message, ==, "the disk is full");
  g_assert_false (perform_action (fixture, "work", DROVER_ACTION_RESUME, -1, NULL));
  fixture_perform (fixture, "work", DROVER_ACTION_START);
  g_assert_null (drover_service_dup_failure (route));
}

static void
test_remove (void)
{
  static const char route[] = "- route: {id: work, from: {uri: 'seda:work', steps: [{threads: {poolSize: 1}}, "
                              "{threads: {executorService: shared}}, {process: record}]}}";
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (DroverExecutor) shared = drover_executor_manager_create_pool (
      drover_context_get_executor_manager (fixture->context), "shared", NULL, NULL);
  g_autoptr (GError) error = NULL;

  drover_context_register (fixture->context, "shared", G_OBJECT (shared));
  fixture_start (fixture, route);
  fixture_send (fixture, "seda:work", "a");
  g_assert_cmpuint (count_pools (fixture), ==, 3);
  fixture_perform (fixture, "work", DROVER_ACTION_REMOVE);
  wait_until (count_pools (fixture) == 2);
  g_assert_false (drover_executor_is_shut_down (shared));
  g_assert_false (perform_action (fixture, "work", DROVER_ACTION_START, -1, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND);

  fixture_send (fixture, "seda:work", "b");
  fixture_load (fixture, route);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "a b");
}

static void
test_route_stops_itself (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-timeout=100000", NULL);

  fixture_start (
      fixture,
      "- route: {id: self, from: {uri: 'seda:self', steps: [{to: "
      "'controlbus:route?routeId=current&action=stop'}, {process: record}]}}\n"
      "- route: {id: source, from: {uri: 'timer:t?delay=0&repeatCount=1', steps: [{to: 'seda:downstream'}]}}\n"
      "- route: {from: {uri: 'seda:downstream', steps: [{to: 'controlbus:route?routeId=source&action=fail'}]}}\n");
  fixture_send (fixture, "seda:self", "continued");
  wait_until (fixture_get_status (fixture, "self") == DROVER_STATUS_STOPPED
              && fixture_get_status (fixture, "source") == DROVER_STATUS_STOPPED);
  fixture_assert_recorded (fixture, "continued");
  fixture_stop (fixture);
}

static void
test_routes_stop_each_other (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-timeout=100000", NULL);

  fixture_start (fixture, "- route: {id: a, from: {uri: 'seda:a', steps: [{process: await_latch}, {to: "
                          "'controlbus:route?routeId=b&action=stop'}]}}\n"
                          "- route: {id: b, from: {uri: 'seda:b', steps: [{process: await_latch}, {to: "
                          "'controlbus:route?routeId=a&action=stop'}]}}\n");
  fixture_send (fixture, "seda:a", "");
  fixture_send (fixture, "seda:b", "");
  wait_for_entered (fixture, 2);
  fixture_open_latch (fixture);
  wait_until (fixture_get_status (fixture, "a") == DROVER_STATUS_STOPPED
              && fixture_get_status (fixture, "b") == DROVER_STATUS_STOPPED);
  fixture_stop (fixture);
}

static void
test_controlbus (void)
{
  static const char *const actions[] = { "start", "suspend", "resume", "restart&restartDelay=1", "stop" };
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (
      fixture, "- route: {id: other, autoStartup: false, from: {uri: 'direct:other', steps: [{process: record}]}}\n"
               "- from: {uri: 'direct:status', steps: [{to: 'controlbus:route?routeId=other&action=status'}, {process: "
               "record}]}\n"
               "- from: {uri: 'seda:late', steps: [{process: await_latch}, {to: "
               "'controlbus:route?routeId=route1&action=stop'}]}\n");
  fixture_send (fixture, "direct:status", "");
  for (gsize i = 0; i < G_N_ELEMENTS (actions); i++)
    {
      g_autofree char *uri = g_strconcat ("controlbus:route?routeId=other&action=", actions[i], NULL);

      fixture_send (fixture, uri, "");
      fixture_send (fixture, "direct:status", "");
    }
  fixture_assert_recorded (fixture, "Stopped Started Suspended Started Started Stopped");

  g_autofree char *unknown_route_message =
      fixture_send_failing (fixture, "controlbus:route?routeId=otter&action=stop", "");

  assert_contains (unknown_route_message, "did you mean \"other\"");

  /* A controlbus request during the context's shutdown does not wait for that shutdown. */
  fixture_send (fixture, "seda:late", "");
  fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
}

static void
test_context_shutdown_forces_route_shutdown (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  int outcome = 0;

  fixture_start (fixture, WORK_ROUTE);
  fixture_send (fixture, "seda:work", "a");
  wait_for_entered (fixture, 1);
  drover_controller_perform_async (drover_context_get_controller (fixture->context), "work", DROVER_ACTION_STOP,
                                   G_TIME_SPAN_HOUR, NULL, NULL, store_outcome, &outcome);
  drover_context_force_stop (fixture->context);
  fixture_stop_abandoning (fixture, 1);
  wait_until (outcome == -1);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/controller/stop-drains-and-keeps-later-messages", test_stop_keeps_later_messages);
  g_test_add_func ("/controller/shutdown-continues-after-cancelled-wait", test_cancelled_wait);
  g_test_add_func ("/controller/stop-uses-the-requested-timeout", test_requested_timeout);
  g_test_add_func ("/controller/forced-route-fails-its-callers", test_forced_callee_fails_caller);
  g_test_add_func ("/controller/suspend-abandons-nothing", test_suspend);
  g_test_add_func ("/controller/cause-marks-the-route-as-failed", test_cause);
  g_test_add_func ("/controller/remove-shuts-down-only-the-route-pools", test_remove);
  g_test_add_func ("/controller/route-stops-itself-or-its-source", test_route_stops_itself);
  g_test_add_func ("/controller/routes-stop-each-other", test_routes_stop_each_other);
  g_test_add_func ("/controller/controlbus-actions", test_controlbus);
  g_test_add_func ("/controller/context-shutdown-forces-a-route-shutdown", test_context_shutdown_forces_route_shutdown);
  return g_test_run ();
}
