/* The aggregate step: in-flight limits, acknowledgement of its messages, and shutdown. */

#include "route-fixture.h"

#define AGGREGATE(options, steps)                                                                                      \
  "{aggregate: {correlationExpression: {constant: k}, aggregationStrategy: StringAggregationStrategy, " options        \
  ", steps: [" steps "]}}"
#define FILES "file:{{directory}}?initialDelay=0&delay=5&sortBy=file:name"

static void
write_files (RouteFixture *fixture)
{
  fixture_write_file (fixture, "1", "a");
  fixture_write_file (fixture, "2", "b");
  fixture_write_file (fixture, "3", "c");
}

static void
test_pending_messages_are_not_in_flight (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=2", NULL);

  fixture_start (
      fixture, "- from: {uri: 'timer:t?delay=0&period=1&repeatCount=10', steps: [{setBody: {constant: x}}, " AGGREGATE (
                   "completionSize: 10", "{process: record}") "]}");
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_assert_recorded (fixture, "xxxxxxxxxx");
  fixture_stop (fixture);
}

static void
test_shutdown_abandons_open_group (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  write_files (fixture);
  fixture_start (fixture, "- route: {id: in, from: {uri: '" FILES
                          "', steps: [" AGGREGATE ("completionSize: 2", "{process: record}") "]}}");
  wait_until (fixture_get_statistics (fixture, "in").completed == 4);
  fixture_stop_abandoning (fixture, 1);

  g_assert_cmpint (drover_shutdown_report_get_duration (drover_context_get_shutdown_report (fixture->context)), <,
                   40 * G_TIME_SPAN_SECOND);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 1);
  g_assert_cmpint (fixture_has_file (fixture, "1") + fixture_has_file (fixture, "2") + fixture_has_file (fixture, "3"),
                   ==, 1);
  g_assert_true (drover_abandoned_work_will_return (fixture->abandoned->pdata[0]));
}

static void
test_shutdown_completes_groups (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  write_files (fixture);
  fixture_start (fixture,
                 "- from: {uri: 'seda:second', steps: [" AGGREGATE (
                     "completionSize: 9, completeAllOnStop: true",
                     "{process: record}") "]}\n"
                                          "- route: {id: in, from: {uri: '" FILES
                                          "', steps: [" AGGREGATE ("completionTimeout: 1h, forceCompletionOnStop: true",
                                                                   "{to: 'seda:second'}") "]}}");
  wait_until (fixture_get_statistics (fixture, "in").completed == 3);
  g_assert_true (fixture_has_file (fixture, "1") && fixture_has_file (fixture, "2") && fixture_has_file (fixture, "3"));
  fixture_stop (fixture);

  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 1);
  g_assert_cmpuint (strlen (fixture->recorded->pdata[0]), ==, 3);
  g_assert_false (fixture_has_file (fixture, "1") || fixture_has_file (fixture, "2")
                  || fixture_has_file (fixture, "3"));
}

static void
test_shutdown_waits_for_in_flight (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'seda:slow', steps: [{process: await_latch}, {to: 'direct:group'}]}\n"
                 "- from: {uri: 'direct:group', steps: [" AGGREGATE ("completionSize: 2", "{process: record}") "]}");
  fixture_send (fixture, "direct:group", "a");
  fixture_send (fixture, "seda:slow", "b");
  wait_for_entered (fixture, 1);
  fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "ab");
}

static void
test_route_stop_completes_its_groups (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- route: {id: source, from: {uri: 'seda:in', steps: [{to: 'direct:group'}]}}\n"
                          "- route: {id: group, from: {uri: 'direct:group', steps: [" AGGREGATE (
                              "completionSize: 9, forceCompletionOnStop: true", "{process: record}") "]}}");
  fixture_send (fixture, "seda:in", "a");
  wait_until (fixture_get_statistics (fixture, "source").completed == 1);
  fixture_perform (fixture, "source", DROVER_ACTION_STOP);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 0);
  fixture_perform (fixture, "group", DROVER_ACTION_STOP);
  fixture_assert_recorded (fixture, "a");
}

static void
test_failed_result_fails_all (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:in', steps: [" AGGREGATE ("completionSize: 2", "{process: fail}") "]}");

  g_autoptr (DroverFuture) first = fixture_send_async (fixture, "direct:in", "a", DROVER_UNTIL_RELEASED);
  g_autoptr (DroverFuture) second = fixture_send_async (fixture, "direct:in", "b", DROVER_UNTIL_RELEASED);

  g_assert_false (drover_future_wait (first, -1, NULL, NULL));
  g_assert_false (drover_future_wait (second, -1, NULL, NULL));
}

static void
test_blocked_results_throttle_source (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=1", NULL);

  fixture_start (
      fixture, "- from: {uri: 'direct:in', steps: [" AGGREGATE ("completionTimeout: 1", "{process: await_latch}") "]}");
  for (guint i = 1; i <= 2; i++)
    {
      g_autoptr (DroverFuture) routed = fixture_send_async (fixture, "direct:in", "m", DROVER_UNTIL_ROUTED);

      wait_for_entered (fixture, i);
    }

  g_autoptr (DroverFuture) third = fixture_send_async (fixture, "direct:in", "m", DROVER_UNTIL_ROUTED);

  wait_for_entered (fixture, 3);
  g_assert_cmpint (drover_future_get_state (third), <, DROVER_FUTURE_STATE_COMPLETED);
  fixture_open_latch (fixture);
  g_assert_true (drover_future_wait (third, -1, NULL, NULL));
  fixture_stop (fixture);
}

static void
test_completion_interval (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- from: {uri: 'direct:in', steps: [" AGGREGATE (
                              "completionInterval: 5",
                              "{setBody: {exchangeProperty: CamelAggregatedCompletedBy}}, {process: record}") "]}");
  fixture_send (fixture, "direct:in", "a");
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_assert_recorded (fixture, "interval");
}

static DroverExchange *
concatenate_or_fail (DroverExchange *old_exchange, DroverExchange *new_exchange, gpointer data)
{
  g_autofree char *joined =
      g_strconcat (old_exchange != NULL ? drover_value_get_text (drover_exchange_get_body (old_exchange)) : "",
                   drover_value_get_text (drover_exchange_get_body (new_exchange)), NULL);

  drover_exchange_set_body (new_exchange, drover_value_new_text (joined, -1));
  if (g_str_has_suffix (joined, "!"))
    drover_exchange_fail (new_exchange, "body ends with '!'");
  return drover_exchange_ref (new_exchange);
}

static void
test_failing_strategy (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (DroverAggregationStrategy) strategy = drover_aggregation_strategy_new (concatenate_or_fail, NULL, NULL);

  drover_context_register (fixture->context, "join", G_OBJECT (strategy));
  fixture_start (fixture,
                 "- from: {uri: 'direct:keeps', steps: [{aggregate: {correlationExpression: {constant: k},\n"
                 "    aggregationStrategy: join, completionSize: 2, steps: [{process: record}]}}]}\n"
                 "- from: {uri: 'direct:discards', steps: [{aggregate: {correlationExpression: {constant: k},\n"
                 "    aggregationStrategy: join, completionSize: 2, discardOnAggregationFailure: true,\n"
                 "    steps: [{process: record}]}}]}\n");
  fixture_send (fixture, "direct:keeps", "a");

  g_autofree char *failure = fixture_send_failing (fixture, "direct:keeps", "!");

  g_assert_cmpstr (failure, ==, "body ends with '!'");
  fixture_send (fixture, "direct:keeps", "b");
  wait_until (fixture_get_record_count (fixture) == 1);

  fixture_send (fixture, "direct:discards", "c");
  fixture_send (fixture, "direct:discards", "!");
  fixture_send (fixture, "direct:discards", "d");
  fixture_send (fixture, "direct:discards", "e");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "ab de");
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/aggregate/pending-messages-do-not-count-as-in-flight", test_pending_messages_are_not_in_flight);
  g_test_add_func ("/aggregate/shutdown-abandons-open-group", test_shutdown_abandons_open_group);
  g_test_add_func ("/aggregate/shutdown-completes-chained-groups", test_shutdown_completes_groups);
  g_test_add_func ("/aggregate/shutdown-waits-for-in-flight-messages", test_shutdown_waits_for_in_flight);
  g_test_add_func ("/aggregate/route-stop-completes-only-its-groups", test_route_stop_completes_its_groups);
  g_test_add_func ("/aggregate/failed-result-fails-every-source", test_failed_result_fails_all);
  g_test_add_func ("/aggregate/blocked-results-throttle-new-messages", test_blocked_results_throttle_source);
  g_test_add_func ("/aggregate/interval-completes-groups", test_completion_interval);
  g_test_add_func ("/aggregate/strategy-failure-discards-group-only-if-configured", test_failing_strategy);
  return g_test_run ();
}
