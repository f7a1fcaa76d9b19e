/* Step behaviour that the comparison with Camel does not cover: shutdown, dynamic URIs, and invalid definitions. */

#include "route-fixture.h"

static void
test_forced_shutdown_ends_wait (gconstpointer steps)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *routes =
      g_strdup_printf ("- from: {uri: 'direct:in', steps: [{process: record}, {doTry: {steps: [{to: 'direct:wait'}], "
                       "doCatch: {steps: [{process: record}]}, doFinally: {steps: [{process: record}]}}}]}\n"
                       "- from: {uri: 'direct:wait', steps: [%s]}",
                       (const char *) steps);

  fixture_start (fixture, routes);
  fixture_post (fixture, "direct:in", "m");
  fixture_post (fixture, "direct:in", "m");
  wait_until (fixture_get_record_count (fixture) == 2);
  drover_context_force_stop (fixture->context);
  fixture_stop_abandoning (fixture, 2);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 2);
}

static void
test_caller_of_forced_route (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GError) error = NULL;

  fixture_start (
      fixture,
      "- onException: {handled: {constant: true}, steps: [{process: record}]}\n"
      "- route: {id: caller, from: {uri: 'seda:in', steps: [{multicast: {aggregationStrategy: "
      "StringAggregationStrategy, steps: [{log: first}, {to: 'seda:callee?waitForTaskToComplete=Always'}]}}]}}\n"
      "- route: {id: callee, from: {uri: 'seda:callee', steps: [{process: await_latch}]}}");

  g_autoptr (DroverFuture) acknowledged = fixture_send_async (fixture, "seda:in", "m", DROVER_UNTIL_RELEASED);

  wait_for_entered (fixture, 1);
  g_assert_false (drover_controller_perform (drover_context_get_controller (fixture->context), "callee",
                                             DROVER_ACTION_STOP, 1, NULL, NULL, NULL));
  wait_until (fixture_get_statistics (fixture, "caller").abandoned == 1);
  g_assert_false (drover_future_wait (acknowledged, -1, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 0);
}

/* The route pool has one thread, so the first message is already suspended when the second has been routed. */
static void
test_late_consumer (gconstpointer step)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.threadpool.config[routes].max-pool-size=1", NULL);
  g_autofree char *routes = g_strdup_printf (
      "- errorHandler: {defaultErrorHandler: {redeliveryPolicy: {maximumRedeliveries: 1, redeliveryDelay: 0}}}\n"
      "- from: {uri: 'direct:in', steps: [{setVariable: {name: v, constant: x}}, %s, "
      "{setBody: {simple: '${body}/${variable.answer}'}}, {process: record}]}\n"
      "- from: {uri: 'direct:other', steps: [{setBody: {constant: y}}]}\n"
      "- route: {id: late, autoStartup: false, from: {uri: 'direct:late', steps: [{setBody: {simple: '${body}!'}}]}}",
      (const char *) step);

  fixture_start (fixture, routes);

  g_autoptr (DroverFuture) routed = fixture_send_async (fixture, "direct:in", "late", DROVER_UNTIL_ROUTED);

  fixture_send (fixture, "direct:other", "m");
  fixture_perform (fixture, "late", DROVER_ACTION_START);
  g_assert_true (drover_future_wait (routed, -1, NULL, NULL));
  fixture_assert_recorded (fixture, "late/x!");
}

static void
test_shutdown_waits_for_redelivery (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- errorHandler: {deadLetterChannel: {deadLetterUri: 'direct:dead', "
                          "redeliveryPolicy: {maximumRedeliveries: 3, redeliveryDelay: 2}}}\n"
                          "- from: {uri: 'seda:in', steps: [{process: await_latch}, {process: fail}]}\n"
                          "- from: {uri: 'direct:dead', steps: [{process: record}]}");
  fixture_send (fixture, "seda:in", "m");
  fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "m");
}

static void
test_shutdown_ends_repetition (gconstpointer steps)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *routes =
      g_strdup_printf ("- from: {uri: 'seda:in', steps: [{process: record}, %s]}", (const char *) steps);

  fixture_start (fixture, routes);
  fixture_send (fixture, "seda:in", "m");
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_stop (fixture);
}

static void
test_dead_letter_failure (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- errorHandler: {deadLetterChannel: {deadLetterUri: 'direct:dead'}}\n"
                          "- from: {uri: 'direct:in', steps: [{process: fail}]}\n"
                          "- from: {uri: 'direct:dead', steps: [{process: record}, {process: fail}]}");
  g_free (fixture_send_failing (fixture, "direct:in", "m"));
  fixture_assert_recorded (fixture, "m");
}

static gboolean
record_time (DroverExchange *exchange, gpointer times, GError **error)
{
  gint64 now = g_get_monotonic_time ();

  g_array_append_val (times, now);
  return TRUE;
}

/* Asserts only lower bounds, which hold under any machine load. */
static void
test_minimum_delays (void)
{
  g_autoptr (GArray) times = g_array_new (FALSE, FALSE, sizeof (gint64));
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_add_processor (fixture, "time", record_time, times);
  fixture_start (
      fixture,
      "- from: {uri: 'direct:throttle', steps: [{process: time}, {loop: {constant: 7, steps: ["
      "    {throttle: {constant: 2, timePeriodMillis: 20}}]}}, {process: time}]}\n"
      "- from: {uri: 'direct:redelivery', steps: [{onException: {onExceptionOccurredRef: time, redeliveryPolicy: {"
      "    maximumRedeliveries: 3, redeliveryDelay: 5, useExponentialBackOff: true}}}, {process: fail}]}");
  fixture_send (fixture, "direct:throttle", "m");
  g_free (fixture_send_failing (fixture, "direct:redelivery", "m"));

  const gint64 *timestamps = &g_array_index (times, gint64, 0);

  g_assert_cmpuint (times->len, ==, 6);
  g_assert_cmpint (timestamps[1] - timestamps[0], >=, 60 * G_TIME_SPAN_MILLISECOND);
  for (int i = 0; i < 3; i++)
    g_assert_cmpint (timestamps[3 + i] - timestamps[2 + i], >=, (5 << i) * G_TIME_SPAN_MILLISECOND);
}

static void
test_concurrent_throttle (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- from: {uri: 'seda:in?concurrentConsumers=6', steps: [{process: record}, "
                          "{throttle: {constant: 2, mode: ConcurrentRequests}}, {process: await_latch}]}");
  for (int i = 0; i < 6; i++)
    fixture_send (fixture, "seda:in", "m");
  wait_until (fixture_get_record_count (fixture) == 6);
  wait_for_entered (fixture, 2);
  g_assert_cmpuint (atomic_load (&fixture->entered_count), ==, 2);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture->exited_count, ==, 6);
}

static void
test_each_poll_gets_one_message (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GHashTable) bodies = g_hash_table_new (g_str_hash, g_str_equal);

  fixture_start (fixture, "- from: {uri: 'seda:in?concurrentConsumers=8', steps: [{to: 'seda:polled'}, "
                          "{pollEnrich: {constant: 'seda:polled'}}, {process: record}]}");
  for (int i = 0; i < 300; i++)
    {
      g_autofree char *body = g_strdup_printf ("%d", i);

      fixture_post (fixture, "seda:in", body);
    }
  wait_until (fixture_get_record_count (fixture) == 300);
  fixture_stop (fixture);

  for (guint i = 0; i < fixture->recorded->len; i++)
    g_assert_true (g_hash_table_add (bodies, fixture->recorded->pdata[i]));
}

static void
test_steps_share_a_queue (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (
      fixture, "- from: {uri: 'direct:no-timeout', steps: [{process: record}, {pollEnrich: {constant: 'seda:polled'}}, "
               "{process: record}]}\n"
               "- from: {uri: 'direct:short-timeout', steps: [{poll: {uri: 'seda:polled', timeout: 5}}]}\n"
               "- from: {uri: 'direct:conflicting', steps: [{poll: 'seda:consumed'}]}\n"
               "- from: {uri: 'seda:consumed', steps: [{process: record}]}");
  fixture_post (fixture, "direct:no-timeout", "waits");
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_send (fixture, "direct:short-timeout", "");
  fixture_send (fixture, "seda:polled", "found");
  wait_until (fixture_get_record_count (fixture) == 2);
  g_free (fixture_send_failing (fixture, "direct:conflicting", ""));
  fixture_send (fixture, "seda:consumed", "consumed");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "waits found consumed");
}

static void
test_polled_file_follows_outcome (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "good", "fine");
  fixture_write_file (fixture, "bad", "broken");
  fixture_start (fixture, "- from: {uri: 'direct:in', steps: [{poll: 'file:{{directory}}?fileName=${body}'}, "
                          "{validate: {simple: \"${body} == 'fine'\"}}]}");
  fixture_send (fixture, "direct:in", "good");
  g_free (fixture_send_failing (fixture, "direct:in", "bad"));
  fixture_stop (fixture);
  g_assert_false (fixture_has_file (fixture, "good"));
  g_assert_true (fixture_has_file (fixture, "bad"));
}

static void
test_dynamic_uri_restrictions (void)
{
  static const char *const rejected_cases[][3] = {
    { "direct:path", "x?size=1", "cannot add options" },
    { "direct:directory", "../elsewhere", "cannot leave" },
    { "direct:name", "${routeId}", "cannot contain an expression" },
    { "direct:full-uri", "file:undeclared", "only if a route declares it" },
    { "direct:list", "log:a,file:undeclared", "only if a route declares it" },
    { "direct:allowing", "direct:end", "only if a route declares it" },
    { "direct:allowing", "file:x?fileName=%24{routeId}", "cannot contain an expression" },
  };
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *declared = g_strconcat ("file://", fixture->directory, "?fileName=declared", NULL);
  g_autofree char *allowed = g_strconcat ("file:", fixture->directory, "?fileName=allowed", NULL);

  fixture_start (fixture, "- from: {uri: 'direct:path', steps: [{toD: 'seda:${body}'}]}\n"
                          "- from: {uri: 'direct:directory', steps: [{toD: 'file:{{directory}}/in/${body}'}]}\n"
                          "- from: {uri: 'direct:name', steps: [{toD: 'file:{{directory}}?fileName=${body}'}]}\n"
                          "- from: {uri: 'direct:full-uri', steps: [{toD: '${body}'}]}\n"
                          "- from: {uri: 'direct:list', steps: [{recipientList: {simple: '${body}'}}]}\n"
                          "- from: {uri: 'direct:allowing', steps: [{toD: {uri: '${body}', allowedSchemes: file}}]}\n"
                          "- from: {uri: 'direct:end', steps: [{to: 'file:{{directory}}?fileName=declared'}]}\n");

  for (gsize i = 0; i < G_N_ELEMENTS (rejected_cases); i++)
    {
      g_autofree char *message = fixture_send_failing (fixture, rejected_cases[i][0], rejected_cases[i][1]);

      g_assert_nonnull (strstr (message, rejected_cases[i][2]));
    }

  fixture_send (fixture, "direct:name", "a&fileExist=Fail");
  fixture_send (fixture, "direct:full-uri", declared);
  fixture_send (fixture, "direct:allowing", allowed);
  fixture_stop (fixture);
  g_assert_true (fixture_has_file (fixture, "a&fileExist=Fail") && fixture_has_file (fixture, "declared")
                 && fixture_has_file (fixture, "allowed"));
}

static void
test_invalid_definitions (void)
{
  static const char *const cases[][2] = {
    { "{split: {constant: a, timeout: 5, steps: []}}", "split: timeout (5 ms) requires parallelProcessing" },
    { "{multicast: {aggregationStrategy: '#class:com.example.Mine', steps: []}}", "drover_aggregation_strategy_new" },
    { "{multicast: {aggregationStrategy: nothing, steps: []}}", "aggregation strategy \"nothing\"" },
    { "{aggregate: {correlationExpression: {constant: k}, groupExchanges: true, steps: []}}",
      "requires a completion condition" },
    { "{toD: 'nothing:${body}'}", "\"nothing\"" },
    { "{toD: 'log:a?${body}=1'}", "option cannot come from a message" },
    { "{doTry: {steps: [{log: a}]}}", "requires a doCatch" },
    { "{onException: {redeliveryPolicy: {delayPattern: '1;2'}}}", "delayPattern" },
    { "{loadBalance: {steps: [{log: a}]}}", "requires exactly one load balancer" },
    { "{loadBalance: {weighted: {distributionRatio: '1,2'}, steps: [{log: a}]}}", "\"1,2\" must have one weight" },
    { "{convertBodyTo: com.example.Order}", "unsupported type com.example.Order" },
    { "{poll: 'direct:a'}", "does not support fetching" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autofree char *route = g_strdup_printf ("- from: {uri: 'direct:in', steps: [%s]}", cases[i][0]);
      g_autoptr (GError) error = NULL;

      g_assert_false (drover_context_load_text (fixture->context, "route.yaml", route, &error)
                      && drover_context_start (fixture->context, &error));
      if (strstr (error->message, cases[i][1]) == NULL)
        g_error ("%s: expected an error containing \"%s\", got \"%s\"", cases[i][0], cases[i][1], error->message);
    }
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_data_func ("/steps/forced-shutdown-ends/redelivery",
                        "{onException: {redeliveryPolicy: {maximumRedeliveries: 1, redeliveryDelay: 1h}, "
                        "handled: {constant: true}}}, {process: fail}",
                        test_forced_shutdown_ends_wait);
  g_test_add_data_func ("/steps/forced-shutdown-ends/throttle",
                        "{loop: {constant: 2, steps: [{throttle: {constant: 1, timePeriodMillis: 1h}}]}}",
                        test_forced_shutdown_ends_wait);
  g_test_add_data_func ("/steps/forced-shutdown-ends/concurrent-throttle",
                        "{throttle: {constant: 1, mode: ConcurrentRequests}}, {delay: {constant: 1h}}",
                        test_forced_shutdown_ends_wait);
  g_test_add_data_func ("/steps/forced-shutdown-ends/poll", "{pollEnrich: {constant: 'seda:empty'}}",
                        test_forced_shutdown_ends_wait);
  g_test_add_data_func ("/steps/forced-shutdown-ends/loop", "{loop: {doWhile: true, constant: true, steps: []}}",
                        test_forced_shutdown_ends_wait);
  g_test_add_func ("/steps/caller-of-forced-route-is-abandoned", test_caller_of_forced_route);
  g_test_add_data_func ("/steps/waiting-for-consumer-preserves-message/to",
                        "{to: {uri: 'direct:late', variableSend: v, variableReceive: answer}}", test_late_consumer);
  g_test_add_data_func ("/steps/waiting-for-consumer-preserves-message/toD",
                        "{toD: {uri: 'direct:${body}', pattern: InOut, variableSend: v, variableReceive: answer}}",
                        test_late_consumer);
  g_test_add_func ("/steps/shutdown-waits-for-redelivery", test_shutdown_waits_for_redelivery);
  g_test_add_data_func (
      "/steps/shutdown-ends-if-configured/loop",
      "{loop: {doWhile: true, constant: true, breakOnShutdown: true, steps: [{delay: {constant: 1}}]}}",
      test_shutdown_ends_repetition);
  g_test_add_data_func ("/steps/shutdown-ends-if-configured/redelivery",
                        "{onException: {redeliveryPolicy: {maximumRedeliveries: -1, redeliveryDelay: 1, "
                        "allowRedeliveryWhileStopping: false}}}, {process: fail}",
                        test_shutdown_ends_repetition);
  g_test_add_func ("/steps/dead-letter-failure-fails-message", test_dead_letter_failure);
  g_test_add_func ("/steps/minimum-delays", test_minimum_delays);
  g_test_add_func ("/steps/concurrent-throttle-enforces-limit", test_concurrent_throttle);
  g_test_add_func ("/steps/each-poller-gets-one-message", test_each_poll_gets_one_message);
  g_test_add_func ("/steps/pollers-share-a-queue-but-not-with-a-route", test_steps_share_a_queue);
  g_test_add_func ("/steps/polled-file-follows-outcome", test_polled_file_follows_outcome);
  g_test_add_func ("/steps/dynamic-uri-restrictions", test_dynamic_uri_restrictions);
  g_test_add_func ("/steps/invalid-definitions-are-reported", test_invalid_definitions);
  return g_test_run ();
}
