/* What a shutdown stores, and how the next start restores it. */

#include "store-fixture.h"

#define JOIN_STRATEGY "aggregationStrategy: {type: StringAggregationStrategy, properties: {delimiter: '+'}}"
#define JOIN_BY_THREE                                                                                                  \
  "{aggregate: {correlationExpression: {constant: k}, completionSize: 3, " JOIN_STRATEGY ", steps: [process: "         \
  "record]}}"

static void
send_all (RouteFixture *fixture, const char *uri, const char *bodies)
{
  g_auto (GStrv) list = g_strsplit (bodies, " ", -1);

  for (char **body = list; *body != NULL; body++)
    fixture_send (fixture, uri, *body);
}

/* Waits for the bodies in @expected, stops, and asserts that nothing else was recorded or remains stored. */
static void
finish_and_assert (RouteFixture *fixture, const char *expected)
{
  g_auto (GStrv) list = g_strsplit (expected, " ", -1);

  wait_until (fixture_get_record_count (fixture) >= g_strv_length (list));
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, expected);
  fixture_assert_stored (fixture, "");
}

static void
test_queue_order (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_start (fixture, "- from: {uri: 'seda:in', steps: [process: await_latch, process: record]}");
  send_all (fixture, "seda:in", "a b c");
  wait_for_entered (fixture, 1);
  fixture_force_stop (fixture);
  fixture_assert_stored (fixture, "a b c");
  g_assert_cmpuint (count_log_lines ("body:"), ==, 0);

  /* The message that is interrupted again is stored once, and stays first. */
  fixture_restart (fixture);
  g_assert_cmpuint (count_log_lines ("Restoring 3 stored messages"), ==, 1);
  fixture_send (fixture, "seda:in", "d");
  wait_for_entered (fixture, 2);
  g_assert_cmpuint (fixture_count_stored (fixture).claimed, ==, 3);
  fixture_force_stop (fixture);
  g_assert_cmpuint (fixture_count_stored (fixture).restorable, ==, 4);

  fixture_open_latch (fixture);
  fixture_restart (fixture);
  fixture_send (fixture, "seda:in", "e");
  finish_and_assert (fixture, "a b c d e");
}

static void
test_graceful_stop_while_restoring (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_start (fixture, "- from: {uri: 'seda:in', steps: [process: await_latch, process: record]}");
  send_all (fixture, "seda:in", "a b");
  wait_for_entered (fixture, 1);
  fixture_force_stop (fixture);

  fixture_restart (fixture);
  fixture_send (fixture, "seda:in", "c");
  wait_for_entered (fixture, 2);
  fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  fixture_assert_stored (fixture, "b c");

  fixture_restart (fixture);
  finish_and_assert (fixture, "a b c");
}

static void
test_queue_without_consumer (gconstpointer consumer_routes)
{
  g_autoptr (RouteFixture) first = fixture_new_with_store (NULL);

  fixture_start (first, "[]");
  send_all (first, "seda:in", "a b");
  fixture_stop (first);
  fixture_restart (first);
  g_assert_cmpuint (count_log_lines ("2 stored messages are not restored"), ==, 1);
  fixture_stop (first);

  g_autoptr (RouteFixture) second = fixture_new_with_store (first);

  fixture_start (second, consumer_routes);
  finish_and_assert (second, "a b");
}

static void
test_group (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_start (fixture, "- route: {id: r, from: {uri: 'direct:in', steps: [" JOIN_BY_THREE "]}}");
  send_all (fixture, "direct:in", "a b");
  fixture_stop (fixture);

  /* The route's counters only rise, while the report counts each message once. */
  DroverTally statistics = fixture_get_statistics (fixture, "r");
  DroverShutdownReport *report = drover_context_get_shutdown_report (fixture->context);

  g_assert_cmpuint (statistics.accepted, ==, 4);
  g_assert_cmpuint (statistics.completed, ==, 2);
  g_assert_cmpuint (statistics.abandoned, ==, 2);
  for (guint i = 0; !g_str_equal (drover_shutdown_report_get_row (report, i, NULL, &statistics), "r"); i++)
    continue;
  g_assert_cmpuint (statistics.accepted, ==, 2);
  g_assert_cmpuint (statistics.completed, ==, 0);
  g_assert_cmpuint (statistics.abandoned, ==, 2);

  fixture_restart (fixture);
  fixture_perform (fixture, "r", DROVER_ACTION_STOP);
  fixture_assert_stored (fixture, "a b");
  fixture_perform (fixture, "r", DROVER_ACTION_START);
  fixture_send (fixture, "direct:in", "c");
  finish_and_assert (fixture, "a+b+c");
}

/* More groups than a shutdown frees on its own thread, each of which must keep its member. */
static void
test_many_groups (void)
{
  constexpr guint GROUP_COUNT = 5000;
  g_autoptr (RouteFixture) fixture = fixture_new_with_memory_store ();
  g_autofree char *routes = g_strdup_printf (
      "- from: {uri: 'direct:in', steps: [{loop: {constant: %u, steps: [{aggregate: {correlationExpression: "
      "{simple: '${exchangeProperty.CamelLoopIndex}'}, completionSize: 2, " JOIN_STRATEGY
      ", steps: [process: record]}}]}}]}",
      GROUP_COUNT);

  fixture_start (fixture, routes);
  fixture_send (fixture, "direct:in", "a");
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_count_stored (fixture).restorable, ==, GROUP_COUNT);

  fixture_restart (fixture);
  fixture_send (fixture, "direct:in", "b");
  fixture_stop (fixture);
  fixture_assert_stored (fixture, "");
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, GROUP_COUNT);
  for (guint i = 0; i < GROUP_COUNT; i++)
    g_assert_cmpstr (fixture->recorded->pdata[i], ==, "a+b");
}

/* The group has 0.2 s left at the shutdown. It would get an hour if its expression were evaluated again. */
static void
test_group_timeout (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:in', steps: [{aggregate: {correlationExpression: {constant: k},"
                 " completionTimeoutExpression: {simple: '${variable.global:timeout}'}, " JOIN_STRATEGY
                 ", steps: [process: record]}}]}\n"
                 "- from: {uri: 'direct:set', steps: [{setVariable: {name: 'global:timeout', simple: '${body}'}}]}");
  fixture_send (fixture, "direct:set", "3600000");
  fixture_send (fixture, "direct:in", "a");
  fixture_send (fixture, "direct:set", "200");
  fixture_send (fixture, "direct:in", "b");
  fixture_send (fixture, "direct:set", "3600000");
  fixture_stop (fixture);
  fixture_restart (fixture);
  finish_and_assert (fixture, "a+b");
}

static void
test_changed_group (void)
{
  g_autoptr (RouteFixture) first = fixture_new_with_store (NULL);

  fixture_start (first, "- route: {id: r, from: {uri: 'direct:in', steps: [" JOIN_BY_THREE "]}}");
  send_all (first, "direct:in", "a b");
  fixture_stop (first);

  g_autoptr (RouteFixture) second = fixture_new_with_store (first);

  fixture_start (second, "- route: {id: r, from: {uri: 'direct:in', steps: [{aggregate: {correlationExpression: "
                         "{constant: k}, completionSize: 2, " JOIN_STRATEGY ", steps: [process: record]}}]}}");
  g_assert_cmpuint (count_log_lines ("2 stored messages are not restored"), ==, 1);
  fixture_stop (second);
  fixture_assert_stored (second, "a b");

  fixture_replay (second);
  fixture_restart (second);
  finish_and_assert (second, "a+b");
}

typedef struct
{
  const char *name;
  const char *uri;
  const char *routes;
  const char *expected; /* NULL if the message must stay in the store */
} Interruption;

#define APPEND(text) "{setBody: {simple: '${body}" text "'}}"

static const Interruption interruptions[] = {
  { "between-steps", "seda:in",
    "- from: {uri: 'seda:in', steps: [" APPEND ("1") ", process: await_latch, " APPEND ("2") ", process: record]}",
    "x12" },
  { "in-calls", "seda:in",
    "- from: {uri: 'seda:in', steps: [" APPEND ("1") ", to: 'direct:a', " APPEND (
        "5") ", process: record]}\n"
             "- from: {uri: 'direct:a', steps: [{step: {steps: [to: 'direct:b']}}, " APPEND (
                 "4") "]}\n"
                      "- from: {uri: 'direct:b', steps: [" APPEND ("2") ", process: await_latch, " APPEND ("3") "]}",
    "x12345" },
  { "in-try", "seda:in",
    "- from: {uri: 'seda:in', steps: [{doTry: {steps: [process: await_latch, process: fail],"
    " doCatch: {steps: [" APPEND ("1") "]}}}, process: record]}",
    "x1" },
  { "with-redelivery", "seda:in",
    "- errorHandler: {defaultErrorHandler: {redeliveryPolicy: {maximumRedeliveries: 2}}}\n"
    "- from: {uri: 'seda:in', steps: [to: 'direct:a', " APPEND (
        "2") ", process: record]}\n"
             "- from: {uri: 'direct:a', steps: [process: await_latch, " APPEND ("1") "]}",
    "x12" },
  { "with-on-completion", "seda:in",
    "- from: {uri: 'seda:in', steps: [{onCompletion: {steps: [process: record]}}, process: await_latch, " APPEND (
        "1") "]}",
    "x1" },
  { "send-from-code", "direct:in", "- from: {uri: 'direct:in', steps: [process: await_latch, process: record]}", "x" },
  { "wire-tap", "seda:in",
    "- from: {uri: 'seda:in', steps: [wireTap: 'direct:a']}\n"
    "- from: {uri: 'direct:a', steps: [process: await_latch, process: record]}",
    "x" },
  { "request", "seda:in",
    "- from: {uri: 'seda:in', steps: [to: 'seda:a?waitForTaskToComplete=Always&timeout=0', process: record]}\n"
    "- from: {uri: 'seda:a', steps: [process: await_latch, " APPEND ("1") "]}",
    "x1" },
  { "in-loop", "seda:in", "- from: {uri: 'seda:in', steps: [{loop: {constant: 2, steps: [process: await_latch]}}]}" },
  { "in-split-with-group", "seda:in",
    "- from: {uri: 'seda:in', steps: [{split: {constant: 'a,b', steps: [" JOIN_BY_THREE ", process: await_latch]}}]}" },
};

static guint64
count_in_flight (RouteFixture *fixture, const char *route_id)
{
  DroverTally statistics = fixture_get_statistics (fixture, route_id);

  return statistics.accepted - statistics.completed - statistics.failed - statistics.abandoned;
}

static void
test_interruption (gconstpointer data)
{
  const Interruption *interruption = data;
  g_autoptr (RouteFixture) first = fixture_new_with_store (NULL);

  fixture_start (first, interruption->routes);
  if (g_str_has_prefix (interruption->uri, "seda:"))
    fixture_send (first, interruption->uri, "x");
  else
    fixture_post (first, interruption->uri, "x");
  wait_for_entered (first, 1);
  wait_until (count_in_flight (first, "route1") == 1);
  fixture_force_stop (first);

  g_autoptr (RouteFixture) second = fixture_new_with_store (first);

  fixture_open_latch (second);
  fixture_start (second, interruption->routes);
  if (interruption->expected != NULL)
    {
      wait_until (fixture_get_record_count (second) > 0);
      fixture_stop (second);
      g_assert_cmpstr (second->recorded->pdata[0], ==, interruption->expected);
      return;
    }

  fixture_stop (second);
  g_assert_cmpuint (count_log_lines ("1 stored message is not restored"), ==, 1);
  g_assert_cmpuint (fixture_count_stored (second).kept, ==, 1);
  g_assert_cmpuint (second->entered_count, ==, 0);
}

static void
test_changed_route (void)
{
  g_autoptr (RouteFixture) first = fixture_new_with_store (NULL);

  fixture_start (first, "- from: {uri: 'seda:in', steps: [" APPEND ("1") ", process: await_latch]}");
  fixture_send (first, "seda:in", "x");
  wait_for_entered (first, 1);
  fixture_force_stop (first);

  g_autoptr (RouteFixture) second = fixture_new_with_store (first);

  fixture_open_latch (second);
  fixture_start (second, "- from: {uri: 'seda:in', steps: [" APPEND ("2") ", process: await_latch, process: record]}");
  fixture_stop (second);
  g_assert_cmpuint (fixture_count_stored (second).kept, ==, 1);

  fixture_replay (second);
  fixture_restart (second);
  finish_and_assert (second, "x1");
}

static void
test_abandoned_to (gconstpointer is_writable)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);

  if (!is_writable)
    fixture_write_file (fixture, "out", "not a directory");
  g_assert_true (drover_context_set_option (fixture->context, "drover.shutdown.abandoned-to",
                                            "file:{{directory}}/out?fileName=message", NULL));
  fixture_start (fixture, "[]");
  fixture_send (fixture, "seda:in", "a");
  drover_context_stop (fixture->context, NULL);
  g_assert_cmpint (fixture_has_file (fixture, "out/message"), ==, is_writable != NULL);
  fixture_assert_stored (fixture, is_writable ? "" : "a");
}

static gboolean
check_sequence (DroverExchange *exchange, gpointer data, GError **error)
{
  _Atomic guint *count = data;

  g_assert_cmpuint (g_ascii_strtoull (drover_value_get_text (drover_exchange_get_body (exchange)), NULL, 10), ==,
                    atomic_fetch_add (count, 1));
  return TRUE;
}

/* More messages than one read of the store returns. */
static void
test_many_messages (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new_with_store (NULL);
  guint message_count = get_test_size (5000, 100'000);
  _Atomic guint restored_count = 0;

  fixture_add_processor (fixture, "check", check_sequence, &restored_count);
  fixture_start (fixture,
                 "- route: {id: r, autoStartup: false, from: {uri: 'seda:in?size=100000', steps: [process: check]}}\n"
                 "- from: {uri: 'direct:fill', steps: [{loop: {simple: '${header.count}', copy: true, steps: ["
                 "{setBody: {simple: '${exchangeProperty.CamelLoopIndex} ${body}'}}, to: 'seda:in']}}]}");

  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autofree char *padding = g_strnfill (1024, 'x');

  drover_exchange_set_body (exchange, drover_value_new_text (padding, -1));
  drover_exchange_set_header (exchange, "count", drover_value_new_integer (message_count));

  g_autoptr (DroverFuture) future =
      drover_context_send (fixture->context, "direct:fill", exchange, NULL, DROVER_UNTIL_ROUTED, NULL);

  g_assert_true (drover_future_wait (future, -1, NULL, NULL));
  g_test_timer_start ();
  fixture_stop (fixture);
  g_test_message ("stored %u messages in %.2f s", message_count, g_test_timer_elapsed ());

  fixture_restart (fixture);
  g_test_timer_start ();
  fixture_perform (fixture, "r", DROVER_ACTION_START);
  wait_until (restored_count == message_count);
  fixture_stop (fixture);
  g_test_message ("restored them in %.2f s", g_test_timer_elapsed ());
  fixture_assert_stored (fixture, "");
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/restore/queue/keeps-order", test_queue_order);
  g_test_add_func ("/restore/queue/graceful-stop-keeps-order", test_graceful_stop_while_restoring);
  g_test_add_data_func ("/restore/queue/waits-for-a-route", "- from: {uri: 'seda:in', steps: [process: record]}",
                        test_queue_without_consumer);
  g_test_add_data_func ("/restore/queue/waits-for-a-poll",
                        "- from: {uri: 'timer:t?delay=0&period=1&repeatCount=2', steps: [{pollEnrich: {constant: "
                        "'seda:in'}}, process: record]}",
                        test_queue_without_consumer);
  g_test_add_func ("/restore/queue/many-messages", test_many_messages);
  g_test_add_func ("/restore/group/gives-the-same-result", test_group);
  g_test_add_func ("/restore/group/many-groups", test_many_groups);
  g_test_add_func ("/restore/group/keeps-its-timeout", test_group_timeout);
  g_test_add_func ("/restore/group/changed-step-needs-a-replay", test_changed_group);
  g_test_add_func ("/restore/changed-route-needs-a-replay", test_changed_route);
  g_test_add_data_func ("/restore/abandoned-to/has-priority", "writable", test_abandoned_to);
  g_test_add_data_func ("/restore/abandoned-to/falls-back-to-the-store", NULL, test_abandoned_to);
  for (gsize i = 0; i < G_N_ELEMENTS (interruptions); i++)
    {
      g_autofree char *path = g_strconcat ("/restore/interrupted/", interruptions[i].name, NULL);

      g_test_add_data_func (path, &interruptions[i], test_interruption);
    }

  return g_test_run ();
}
