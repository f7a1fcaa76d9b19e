/* The shutdown of a context that has routes. */

#include "route-fixture.h"

#define BLOCKING_QUEUE_ROUTE                                                                                           \
  "- route: {id: work, from: {uri: 'seda:work', steps: [{process: {ref: await_latch, id: waiting}}, {process: "        \
  "record}]}}\n"
#define SHORT_TIMEOUT "camel.main.shutdown-timeout=50", "drover.shutdown.time-unit=milliseconds"

static void
fill_queue (RouteFixture *fixture, guint count)
{
  for (guint i = 0; i < count; i++)
    {
      g_autofree char *body = g_strdup_printf ("m%u", i);

      fixture_send (fixture, "seda:work", body);
    }
  wait_for_entered (fixture, 1);
}

static void
test_passes_through_any_order (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (
      fixture,
      "- route: {startupOrder: 1, from: {uri: 'seda:work', steps: [{process: await_latch}, {to: 'direct:next'}]}}\n"
      "- route: {startupOrder: 2, from: {uri: 'direct:next', steps: [{delay: {constant: 1}}, {to: 'seda:last'}]}}\n"
      "- route: {startupOrder: 3, from: {uri: 'seda:last', steps: [{threads: {poolSize: 2}}, {process: record}]}}\n");
  fill_queue (fixture, 50);
  fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 50);
}

static gboolean
send_from_step (DroverExchange *exchange, gpointer context, GError **error)
{
  g_autoptr (DroverExchange) copy = drover_exchange_copy (exchange);
  g_autoptr (DroverFuture) sent =
      drover_context_send (context, "direct:record", copy, NULL, DROVER_UNTIL_ROUTED, error);

  return sent != NULL;
}

static void
test_rejects_external_sends (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (DroverWorkCounter) counter = drover_work_counter_new ("requests");
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;

  fixture_add_processor (fixture, "send", send_from_step, fixture->context);
  drover_context_add_service (fixture->context, DROVER_SERVICE (counter), NULL);
  fixture_start (fixture, "- from: {uri: 'seda:work', steps: [{process: await_latch}, {process: send}]}\n"
                          "- from: {uri: 'direct:record', steps: [{process: record}]}\n");
  fill_queue (fixture, 1);

  g_autoptr (DroverWork) work = drover_work_counter_begin (counter, "a request", NULL, NULL);

  fixture_begin_shutdown (fixture);
  g_assert_null (drover_context_send (fixture->context, "seda:work", exchange, NULL, DROVER_UNTIL_ROUTED, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);

  drover_exchange_set_body (exchange, drover_value_new_text ("counted", -1));

  g_autoptr (DroverFuture) sent =
      drover_context_send (fixture->context, "direct:record", exchange, work, DROVER_UNTIL_ROUTED, NULL);

  g_assert_true (drover_future_wait (sent, -1, NULL, NULL));
  drover_work_end (work, TRUE);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "counted m0");
}

static gpointer
send_until_rejected (gpointer data)
{
  RouteFixture *fixture = data;
  guint accepted = 0;

  for (;; accepted++)
    {
      g_autoptr (DroverExchange) exchange = drover_exchange_new ();
      g_autoptr (DroverFuture) sent =
          drover_context_send (fixture->context, "seda:work", exchange, NULL, DROVER_UNTIL_ROUTED, NULL);

      if (sent == NULL)
        return GUINT_TO_POINTER (accepted);
    }
}

static void
test_continuous_sender (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, BLOCKING_QUEUE_ROUTE);

  GThread *sender = g_thread_new ("sender", send_until_rejected, fixture);

  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) > 100);
  fixture_stop (fixture);
  g_assert_cmpuint (GPOINTER_TO_UINT (g_thread_join (sender)), ==, fixture_get_record_count (fixture));
}

static void
test_progress (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.log-level=DEBUG", NULL);

  fixture_start (fixture, BLOCKING_QUEUE_ROUTE);
  fill_queue (fixture, 3);
  fixture_begin_shutdown (fixture);
  wait_until (count_log_lines ("INFO Drover - Waiting for 3 work items to finish (work: 3); ") > 0);
  g_assert_cmpuint (count_log_lines (" s left"), >, 0);
  g_assert_cmpuint (count_log_lines ("DEBUG Drover -   In flight: exchangeId="), >, 0);
}

static void
test_forced_accounts_for_queue (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, NULL);
  g_autoptr (GHashTable) bodies = g_hash_table_new (g_str_hash, g_str_equal);

  fixture_start (fixture, BLOCKING_QUEUE_ROUTE);
  fill_queue (fixture, 100);
  fixture_stop_abandoning (fixture, 100);

  for (guint i = 0; i < fixture->abandoned->len; i++)
    {
      DroverExchange *exchange = g_value_get_boxed (drover_abandoned_work_get_payload (fixture->abandoned->pdata[i]));

      g_assert_cmpstr (drover_abandoned_work_get_owner (fixture->abandoned->pdata[i]), ==, "work");
      g_hash_table_add (bodies, (gpointer) drover_value_get_text (drover_exchange_get_body (exchange)));
    }

  g_assert_cmpuint (g_hash_table_size (bodies), ==, 100);
  g_assert_cmpuint (fixture_get_statistics (fixture, "work").accepted, ==, 100);
  g_assert_cmpuint (fixture_get_statistics (fixture, "work").abandoned, ==, 100);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 0);
  g_assert_true (drover_shutdown_report_was_forced (drover_context_get_shutdown_report (fixture->context)));
  g_assert_cmpuint (count_log_lines ("WARN Drover - Abandoned in work: exchange "), ==, 100);
  g_assert_cmpuint (count_log_lines ("body: m99"), ==, 1);
  g_assert_cmpuint (count_log_lines ("fromRouteId=work, routeId=work, nodeId=waiting, elapsed="), ==, 1);
  g_assert_cmpuint (count_log_lines ("work: 0 completed, 0 failed, 100 abandoned"), ==, 1);
}

static void
test_logging_options (void)
{
  static const char *const options[] = { "camel.main.shutdown-log-inflight-exchanges-on-timeout=false",
                                         "camel.main.shutdownSuppressLoggingOnTimeout=true" };

  for (gsize i = 0; i < G_N_ELEMENTS (options); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, options[i], NULL);

      fixture_start (fixture, BLOCKING_QUEUE_ROUTE);
      fill_queue (fixture, 2);
      fixture_stop_abandoning (fixture, 2);
      g_assert_cmpuint (count_log_lines (i == 0 ? "In flight" : "WARN"), ==, 0);
      g_assert_cmpuint (count_log_lines ("ERROR"), ==, 0);
      g_assert_cmpuint (count_log_lines ("Abandoned in work"), ==, 2);
    }
}

static void
test_in_flight_log_names_called_route (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, NULL);

  fixture_start (
      fixture, "- route: {id: outer, from: {uri: 'seda:work', steps: [{to: 'direct:inner'}]}}\n"
               "- route: {id: inner, from: {uri: 'direct:inner', steps: [{process: {ref: await_latch, id: slow}}]}}\n");
  fill_queue (fixture, 1);
  fixture_stop_abandoning (fixture, 1);
  g_assert_cmpuint (count_log_lines ("fromRouteId=outer, routeId=inner, nodeId=slow"), ==, 1);
  g_assert_cmpuint (fixture_get_statistics (fixture, "inner").abandoned, ==, 1);
}

static void
test_not_forced (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, "camel.main.shutdown-now-on-timeout=false", NULL);

  fixture_start (fixture, BLOCKING_QUEUE_ROUTE);
  fill_queue (fixture, 10);
  fixture_begin_shutdown (fixture);
  wait_until (count_log_lines ("Shutdown timeout of 0.05 s expired; still waiting") > 0);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 10);
}

static void
test_timeout_changes_during_shutdown (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-timeout=1000000", NULL);

  fixture_start (fixture, BLOCKING_QUEUE_ROUTE);
  fill_queue (fixture, 1);
  fixture_begin_shutdown (fixture);
  g_assert_true (drover_context_set_option (fixture->context, "drover.shutdown.time-unit", "nanoseconds", NULL));
  fixture_stop_abandoning (fixture, 1);
}

static void
test_abandoned_exchange_is_not_acknowledged (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, "drover.shutdown.await-termination=20", NULL);

  fixture_write_file (fixture, "in/a", "a");
  fixture_write_file (fixture, "in/b", "b");
  fixture_start (fixture,
                 "- route: {id: files, from: {uri: 'file:{{directory}}/in?initialDelay=0', steps: [\n"
                 "    {choice: {when: [{simple: \"${body} == 'a'\", steps: [{threads: {poolSize: 1}}]}], otherwise: "
                 "{steps: [{threads: {poolSize: 1}}]}}},\n"
                 "    {process: ignore_cancellation}, {to: 'file:{{directory}}/out'}]}}\n");
  wait_for_entered (fixture, 2);

  /* Two messages, and the two tasks that are blocked in them. One termination timeout covers both pools. */
  fixture_stop_abandoning (fixture, 4);
  fixture_open_latch (fixture);
  g_assert_true (
      drover_executor_manager_drain (drover_context_get_executor_manager (fixture->context), -1, NULL, NULL));
  g_assert_true (fixture_has_file (fixture, "in/a") && fixture_has_file (fixture, "in/b")
                 && !fixture_has_file (fixture, "out"));
  g_assert_cmpuint (fixture_get_statistics (fixture, "files").completed, ==, 0);
  g_assert_cmpuint (count_log_lines ("to be redelivered by its source"), ==, 2);

  fixture_start (fixture, "");
  wait_until (fixture_has_file (fixture, "in/.camel/a") && fixture_has_file (fixture, "in/.camel/b"));
}

static void
test_abandoned_to (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (
      SHORT_TIMEOUT, "drover.shutdown.abandoned-to=file:{{directory}}/abandoned?fileName=${header.name}", NULL);

  fixture_write_file (fixture, "in/has-source", "x");
  fixture_start (
      fixture, "- from: {uri: 'timer:t?delay=-1&repeatCount=5&includeMetadata=true', steps: [\n"
               "    {setHeader: {name: name, simple: '${header.CamelTimerCounter}'}}, {setBody: {simple: 'body "
               "${header.name}'}}, {to: 'seda:work'}, {process: record}]}\n"
               "- from: {uri: 'file:{{directory}}/in?initialDelay=0', steps: [{setHeader: {name: name, constant: "
               "file}}, {process: await_latch}]}\n"
               "- from: {uri: 'seda:work', steps: [{setBody: {simple: 'changed ${body}'}}, {process: await_latch}]}\n");
  wait_until (fixture_get_statistics (fixture, "route1").completed == 5);
  wait_for_entered (fixture, 2);
  fixture_stop_abandoning (fixture, 6);

  g_autofree char *running = fixture_read_file (fixture, "abandoned/1");
  g_autofree char *queued = fixture_read_file (fixture, "abandoned/5");

  g_assert_cmpstr (running, ==, "changed body 1");
  g_assert_cmpstr (queued, ==, "body 5");
  g_assert_true (fixture_has_file (fixture, "in/has-source") && !fixture_has_file (fixture, "abandoned/file"));
  g_assert_cmpuint (count_log_lines ("Abandoned in"), ==, 1);
}

static void
test_abandoned_to_fails (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new (SHORT_TIMEOUT, "drover.shutdown.abandoned-to=file:{{directory}}/plain-file/abandoned", NULL);

  fixture_write_file (fixture, "plain-file", "");
  fixture_start (fixture, BLOCKING_QUEUE_ROUTE);
  fill_queue (fixture, 3);
  fixture_stop_abandoning (fixture, 3);
  g_assert_cmpuint (count_log_lines ("and not forwarded"), ==, 3);
  g_assert_cmpuint (count_log_lines ("body: m2"), ==, 1);
}

static void
test_forced_cancels_delays (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, "drover.shutdown.await-termination=1h", NULL);

  fixture_start (
      fixture,
      "- route: {id: async, from: {uri: 'seda:async', steps: [{delay: {constant: 1h}}]}}\n"
      "- route: {id: blocking, from: {uri: 'seda:blocking', steps: [{delay: {constant: 1h, asyncDelayed: false}}]}}\n");
  fixture_send (fixture, "seda:async", "");
  fixture_send (fixture, "seda:blocking", "");
  fixture_stop_abandoning (fixture, 2);
}

static void
test_deferred_route (void)
{
  for (int on_context = 0; on_context < 2; on_context++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (on_context ? "camel.main.shutdown-route=Defer" : "unused=", NULL);
      g_autofree char *routes = g_strdup_printf (
          "- route: {shutdownRoute: Default, from: {uri: 'timer:once?delay=0&repeatCount=1', steps: [{process: "
          "await_latch}]}}\n"
          "- route: {id: immediate, shutdownRoute: Default, from: {uri: 'timer:immediate?delay=0&period=1', steps: "
          "[{setBody: {constant: x}}]}}\n"
          "- route: {id: deferred, %s from: {uri: 'timer:deferred?delay=0&period=1', steps: [{process: record}]}}\n",
          on_context ? "" : "shutdownRoute: Defer,");

      fixture_start (fixture, routes);
      wait_for_entered (fixture, 1);
      fixture_begin_shutdown (fixture);

      guint64 immediate_count = fixture_get_statistics (fixture, "immediate").accepted;
      guint deferred_count = fixture_get_record_count (fixture);

      wait_until (fixture_get_record_count (fixture) > deferred_count + 10);
      g_assert_cmpuint (fixture_get_statistics (fixture, "immediate").accepted, <=, immediate_count + 1);
      fixture_open_latch (fixture);
      fixture_stop (fixture);
    }
}

static void
test_batch (void)
{
  static const struct
  {
    const char *on_context, *on_route, *expected_bodies;
  } cases[] = {
    { "CompleteCurrentTaskOnly", "", "a" },
    { "CompleteAllTasks", "", "a b c" },
    { "CompleteAllTasks", "shutdownRunningTask: CompleteCurrentTaskOnly,", "a" },
    { "CompleteCurrentTaskOnly", "shutdownRunningTask: CompleteAllTasks,", "a b c" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *option = g_strconcat ("camel.main.shutdown-running-task=", cases[i].on_context, NULL);
      g_autofree char *routes =
          g_strdup_printf ("- route: {%s from: {uri: 'file:{{directory}}/in?initialDelay=0&delay=1', steps: [{process: "
                           "await_latch}, {process: record}]}}",
                           cases[i].on_route);
      g_autoptr (RouteFixture) fixture = fixture_new (option, NULL);

      fixture_write_file (fixture, "in/a", "a");
      fixture_write_file (fixture, "in/b", "b");
      fixture_write_file (fixture, "in/c", "c");
      fixture_start (fixture, routes);
      wait_for_entered (fixture, 1);
      fixture_write_file (fixture, "in/d", "d");
      fixture_begin_shutdown (fixture);
      fixture_open_latch (fixture);
      fixture_stop (fixture);
      fixture_assert_recorded (fixture, cases[i].expected_bodies);
      g_assert_true (fixture_has_file (fixture, "in/.camel/a") && fixture_has_file (fixture, "in/d"));
      g_assert_cmpint (fixture_has_file (fixture, "in/c"), ==, strlen (cases[i].expected_bodies) == 1);
    }
}

static gboolean
stop_context (DroverExchange *exchange, gpointer context, GError **error)
{
  return drover_context_stop (context, error);
}

static void
stop_again (DroverContext *context)
{
  g_assert_true (drover_context_stop (context, NULL));
}

static gpointer
stop_from_thread (gpointer context)
{
  return GINT_TO_POINTER (drover_context_stop (context, NULL));
}

static void
increment_call_count (gpointer count)
{
  ++*(int *) count;
}

static void
test_requests_share_one_shutdown (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  int stopped_count = 0;

  fixture_add_processor (fixture, "stop", stop_context, fixture->context);
  g_signal_connect (fixture->context, "stopping", G_CALLBACK (stop_again), NULL);
  g_signal_connect_swapped (fixture->context, "stopped", G_CALLBACK (increment_call_count), &stopped_count);
  fixture_start (fixture,
                 "- from: {uri: 'seda:work', steps: [{process: stop}, {process: await_latch}, {process: record}]}");
  fill_queue (fixture, 1);
  wait_until (!drover_context_is_ready (fixture->context));

  g_assert_true (g_main_context_acquire (NULL));
  GThread *stopping_thread = g_thread_new ("other", stop_from_thread, fixture->context);

  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_main_context_release (NULL);
  g_assert_true (GPOINTER_TO_INT (g_thread_join (stopping_thread)));
  g_assert_cmpint (stopped_count, ==, 1);
  fixture_assert_recorded (fixture, "m0");
}

static void
test_stop_from_another_thread (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, BLOCKING_QUEUE_ROUTE);
  fill_queue (fixture, 5);
  fixture_open_latch (fixture);
  g_assert_true (GPOINTER_TO_INT (g_thread_join (g_thread_new ("other", stop_from_thread, fixture->context))));
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 5);
}

static void
test_delayed_strategy (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.shutdown.delay=1h", "camel.main.shutdown-timeout=100000",
                                                  "drover.shutdown.strategy=delayed", NULL);

  fixture_start (fixture, "- from: {uri: 'direct:in', steps: [{process: record}]}");
  fixture_begin_shutdown (fixture);
  fixture_send (fixture, "direct:in", "still served");

  /* The shutdown timeout also runs during the delay. */
  g_object_set (drover_context_get_shutdown_strategy (fixture->context), "time-unit", DROVER_TIME_UNIT_NANOSECONDS,
                NULL);
  fixture_stop_abandoning (fixture, 0);

  g_object_set (drover_context_get_shutdown_strategy (fixture->context), "time-unit", DROVER_TIME_UNIT_SECONDS, "delay",
                30, NULL);
  fixture_start (fixture, "");
  fixture_stop (fixture);
  g_assert_cmpint (drover_shutdown_report_get_duration (drover_context_get_shutdown_report (fixture->context)), >=,
                   30000);
}

static void
test_restarts_leak_nothing (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.shutdown.abandoned-to=log:abandoned", NULL);
  guint iteration_count = get_test_size (100, 1000);

  fixture_start (fixture,
                 "- from: {uri: 'seda:work', steps: [{threads: {poolSize: 2}}, {multicast: {parallelProcessing: true, "
                 "steps: [{process: record}, {delay: {constant: 1}}]}}]}\n"
                 "- from: {uri: 'file:{{directory}}/in?initialDelay=0', steps: [{process: fail}]}\n");
  fixture_stop (fixture);

  guint thread_count = count_threads ();
  guint descriptor_count = count_directory_entries ("/proc/self/fd");

  for (guint i = 0; i < iteration_count; i++)
    {
      fixture_start (fixture, "");
      fixture_post (fixture, "seda:work", "");
      fixture_stop (fixture);
    }

  g_assert_cmpuint (fixture_get_record_count (fixture), ==, iteration_count);
  wait_until (count_threads () <= thread_count);
  g_assert_cmpuint (count_directory_entries ("/proc/self/fd"), <=, descriptor_count);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/shutdown/in-flight-passes-through-routes-in-any-order", test_passes_through_any_order);
  g_test_add_func ("/shutdown/rejects-external-sends-and-accepts-internal", test_rejects_external_sends);
  g_test_add_func ("/shutdown/continuous-sender-is-rejected-and-loses-nothing", test_continuous_sender);
  g_test_add_func ("/shutdown/logs-progress-by-route", test_progress);
  g_test_add_func ("/shutdown/forced-accounts-for-a-full-queue", test_forced_accounts_for_queue);
  g_test_add_func ("/shutdown/in-flight-log-and-warnings-can-be-disabled", test_logging_options);
  g_test_add_func ("/shutdown/in-flight-log-names-the-called-route", test_in_flight_log_names_called_route);
  g_test_add_func ("/shutdown/now-on-timeout-false-keeps-waiting", test_not_forced);
  g_test_add_func ("/shutdown/timeout-change-applies-immediately", test_timeout_changes_during_shutdown);
  g_test_add_func ("/shutdown/abandoned-exchange-is-not-acknowledged", test_abandoned_exchange_is_not_acknowledged);
  g_test_add_func ("/shutdown/abandoned-to-receives-non-redeliverable-messages", test_abandoned_to);
  g_test_add_func ("/shutdown/failing-abandoned-to-logs-each-message", test_abandoned_to_fails);
  g_test_add_func ("/shutdown/forced-cancels-delays", test_forced_cancels_delays);
  g_test_add_func ("/shutdown/deferred-route-consumes-until-others-drain", test_deferred_route);
  g_test_add_func ("/shutdown/batch-consumer-finishes-one-or-all", test_batch);
  g_test_add_func ("/shutdown/concurrent-requests-share-one-shutdown", test_requests_share_one_shutdown);
  g_test_add_func ("/shutdown/from-another-thread-with-no-main-loop", test_stop_from_another_thread);
  g_test_add_func ("/shutdown/delayed-strategy-accepts-work-within-the-timeout", test_delayed_strategy);
  g_test_add_func ("/shutdown/restarts-leak-no-thread-or-descriptor", test_restarts_leak_nothing);
  return g_test_run ();
}
