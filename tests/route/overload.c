/* Tests of bounded overload: the byte limits, the limits on values, and retries that must not spin. */

#include "route-fixture.h"

#include <pthread.h>

constexpr gsize LARGE_SIZE = 100 * 1024;

#define THREE_LARGE_MESSAGES "drover.main.max-in-flight-bytes=300000"
#define SLOW_SINK "{process: await_latch}, {setBody: {constant: done}}, {process: record}"

static void
write_large_files (RouteFixture *fixture, guint count, gsize size)
{
  g_autofree char *content = g_strnfill (size, 'x');

  for (guint i = 0; i < count; i++)
    {
      g_autofree char *name = g_strdup_printf ("in/file-%u", i);

      fixture_write_file (fixture, name, content);
    }
}

static guint64
count_unfinished (RouteFixture *fixture, const char *route_id)
{
  return fixture_get_statistics (fixture, route_id).accepted - fixture_get_record_count (fixture);
}

/* Waits until @count messages are recorded, and checks that at most @max_unfinished are ever in between. */
static void
assert_bounded (RouteFixture *fixture, const char *route_id, guint max_unfinished, guint count)
{
  wait_for_entered (fixture, 1);
  wait_until (fixture_get_statistics (fixture, route_id).accepted >= max_unfinished);
  g_assert_cmpuint (count_unfinished (fixture, route_id), ==, max_unfinished);
  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) == count);
  fixture_stop (fixture);
  g_assert_cmpuint (count_log_lines ("ERROR"), ==, 0);
}

#define FILE_ROUTES                                                                                                    \
  "- route: {id: source, from: {uri: 'file:{{directory}}/in?initialDelay=0', steps: [{to: 'seda:slow'}]}}\n"           \
  "- from: {uri: 'seda:slow?maxInFlightBytes=100000000', steps: [" SLOW_SINK "]}\n"

static void
test_unread_files_count (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (THREE_LARGE_MESSAGES, NULL);

  write_large_files (fixture, 20, LARGE_SIZE);
  fixture_start (fixture, FILE_ROUTES);
  assert_bounded (fixture, "source", 3, 20);
}

static void
test_oversized_messages_pass (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (THREE_LARGE_MESSAGES, NULL);

  write_large_files (fixture, 4, 5 * LARGE_SIZE);
  fixture_start (fixture, FILE_ROUTES);
  assert_bounded (fixture, "source", 1, 4);
}

static void
test_grown_messages_count (gconstpointer step)
{
  g_autoptr (RouteFixture) fixture = fixture_new (THREE_LARGE_MESSAGES, NULL);
  g_autofree char *text = g_strnfill (LARGE_SIZE, 'x');
  g_autofree char *routes = g_strdup_printf (
      "- route: {id: source, from: {uri: 'timer:t?delay=-1&repeatCount=30', steps: [{%s constant: %s}}, "
      "{threads: {poolSize: 1}}, " SLOW_SINK "]}}",
      (const char *) step, text);

  fixture_start (fixture, routes);
  assert_bounded (fixture, "source", 3, 30);
}

/* The parts of one message count only once at its source, so the step that they wait in must bound them. */
static void
test_parts_are_bounded (gconstpointer step)
{
  g_autoptr (RouteFixture) fixture = fixture_new (THREE_LARGE_MESSAGES, NULL);
  g_autofree char *line = g_strnfill (LARGE_SIZE, 'x');
  g_autoptr (GString) content = g_string_new (NULL);
  g_autofree char *routes = g_strdup_printf (
      "- from: {uri: 'file:{{directory}}/in?initialDelay=0', steps: [{split: {tokenize: \"\\n\", streaming: true, "
      "steps: [{to: 'direct:part'}]}}]}\n"
      "- route: {id: part, from: {uri: 'direct:part', steps: [{%s}]}}\n"
      "- from: {uri: 'direct:slow', steps: [" SLOW_SINK "]}\n"
      "- from: {uri: 'seda:slow', steps: [" SLOW_SINK "]}\n",
      (const char *) step);

  for (guint i = 0; i < 40; i++)
    g_string_append_printf (content, "%s\n", line);
  fixture_write_file (fixture, "in/lines", content->str);
  fixture_start (fixture, routes);
  wait_for_entered (fixture, 1);
  wait_until (fixture_get_statistics (fixture, "part").accepted >= 4);

  /* A wire tap's copies are counted as messages of the route too. */
  g_assert_cmpuint (fixture_get_statistics (fixture, "part").accepted, <=, 8);
  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) == 40);
  fixture_stop (fixture);
}

typedef struct
{
  RouteFixture *fixture;
  _Atomic guint sent_count;
} Sender;

static gpointer
send_large_messages (gpointer data)
{
  Sender *sender = data;
  g_autofree char *body = g_strnfill (LARGE_SIZE, 'x');

  for (guint i = 0; i < 20; i++)
    {
      fixture_post (sender->fixture, "seda:slow", body);

      guint unfinished_count = atomic_fetch_add (&sender->sent_count, 1) + 1;

      g_assert_cmpuint (unfinished_count, <=, fixture_get_record_count (sender->fixture) + 3);
    }

  return NULL;
}

static void
test_sends_wait (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (THREE_LARGE_MESSAGES, NULL);
  Sender sender = { fixture };

  fixture_start (fixture, "- from: {uri: 'seda:slow', steps: [" SLOW_SINK "]}");

  GThread *thread = g_thread_new ("sender", send_large_messages, &sender);

  wait_until (atomic_load (&sender.sent_count) >= 3);
  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) == 20);
  g_thread_join (thread);
}

static void
test_aggregated_messages_do_not_count (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (THREE_LARGE_MESSAGES, NULL);

  write_large_files (fixture, 10, LARGE_SIZE);
  fixture_start (fixture,
                 "- from: {uri: 'file:{{directory}}/in?initialDelay=0', steps: [{aggregate: {"
                 "correlationExpression: {constant: all}, completionSize: 10, "
                 "aggregationStrategy: '#class:org.apache.camel.processor.aggregate.UseLatestAggregationStrategy', "
                 "steps: [{setBody: {constant: done}}, {process: record}]}}]}");
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_stop (fixture);
}

/* These limits are process-wide, so each test sets both. */
static RouteFixture *
create_limited_fixture (void)
{
  return fixture_new ("drover.main.max-token-size=200000", "drover.main.max-value-size=1000000", NULL);
}

static void
test_long_line_fails_its_message (void)
{
  g_autoptr (RouteFixture) fixture = create_limited_fixture ();
  g_autofree char *too_long = g_strnfill (200001, 'x');
  g_autofree char *longest = g_strconcat (too_long + 1, "\nlast", NULL);

  fixture_write_file (fixture, "in/a", too_long);
  fixture_write_file (fixture, "in/b", longest);
  fixture_start (fixture, "- from: {uri: 'file:{{directory}}/in?initialDelay=0&moveFailed=failed', steps: [{split: {"
                          "tokenize: \"\\n\", streaming: true, steps: [{setBody: {simple: '${body.length()}'}}, "
                          "{process: record}]}}]}");
  wait_until (fixture_has_file (fixture, "in/failed/a") && fixture_has_file (fixture, "in/.camel/b"));
  fixture_assert_recorded (fixture, "200000 4");
  g_assert_cmpuint (count_log_lines ("has no delimiter within 200000 bytes (drover.main.max-token-size)"), ==, 1);
}

static void
test_oversized_file_is_only_streamed (void)
{
  g_autoptr (RouteFixture) fixture = create_limited_fixture ();

  write_large_files (fixture, 1, 1000001);
  fixture_start (fixture, "- from: {uri: 'file:{{directory}}/in?initialDelay=0&moveFailed=failed', steps: ["
                          "{to: 'file:{{directory}}/out'}, {log: '${body}'}]}");
  wait_until (fixture_has_file (fixture, "in/failed/file-0"));
  g_assert_true (fixture_has_file (fixture, "out/file-0"));
  g_assert_cmpuint (count_log_lines ("file-0 would need more than 1000000 bytes"), ==, 1);
}

static void
test_oversized_values_fail (void)
{
  static const char *const steps[] = {
    "loop: {constant: 60, steps: [{setBody: {simple: '${body}${body}'}}]}",
    "setBody: {simple: \"${body.replace(',', ${body})}\"}",
    "setBody: {simple: \"${body.replaceAll('.', '0123456789012345678901234567890123456789')}\"}",
    "setBody: {simple: \"${body.split(',')}\"}",
    "setBody: {simple: '${join(${body})}'}",
    "setBody: {tokenize: ','}",
    "split: {tokenize: ',', steps: [{process: record}]}",
    "split: {tokenize: ',', streaming: true, group: 100000, steps: [{process: record}]}",
  };
  g_autoptr (GString) body = g_string_new (NULL);

  for (guint i = 0; i < 20000; i++)
    g_string_append (body, "x,");

  for (gsize i = 0; i < G_N_ELEMENTS (steps); i++)
    {
      g_autoptr (RouteFixture) fixture = create_limited_fixture ();
      g_autofree char *routes = g_strdup_printf ("- from: {uri: 'direct:a', steps: [{%s}]}", steps[i]);

      fixture_start (fixture, routes);

      g_autofree char *message = fixture_send_failing (fixture, "direct:a", body->str);

      g_assert_nonnull (strstr (message, "would need more than 1000000 bytes of memory (drover.main.max-value-size)"));
      g_assert_cmpuint (fixture_get_record_count (fixture), ==, 0);
    }
}

static void
test_language_result_is_limited (void)
{
  g_autoptr (RouteFixture) fixture = create_limited_fixture ();
  g_autofree char *text = g_strnfill (600'000, 'x');
  g_autofree char *body = g_strconcat ("<a>", text, "</a>", NULL);

  fixture_start (fixture, "- from: {uri: 'direct:a', steps: [{setBody: {xpath: 'concat(/a, /a)'}}]}");

  g_autofree char *message = fixture_send_failing (fixture, "direct:a", body);

  g_assert_nonnull (strstr (message, "(drover.main.max-value-size)"));
}

static void
test_list_nesting_is_limited (void)
{
  g_autoptr (RouteFixture) fixture = create_limited_fixture ();

  fixture_start (fixture, "- from: {uri: 'direct:a', steps: [{loop: {simple: '${body}', steps: [{setBody: {simple: "
                          "'${list(${body})}'}}]}}]}");
  fixture_send (fixture, "direct:a", "256");

  g_autofree char *message = fixture_send_failing (fixture, "direct:a", "257");

  g_assert_nonnull (strstr (message, "nested more than 256 levels deep"));
}

static void *
unref_value (void *value)
{
  drover_value_unref (value);
  return NULL;
}

static void
test_nested_lists_are_freed_iteratively (void)
{
  DroverValue *value = drover_value_new_text ("x", -1);
  pthread_attr_t attributes;
  pthread_t thread;

  for (guint i = 0; i < 4000; i++)
    {
      g_autoptr (DroverValue) item = value;

      value = drover_value_new_list (&item, 1);
    }

  g_assert_cmpint (pthread_attr_init (&attributes), ==, 0);
  g_assert_cmpint (pthread_attr_setstacksize (&attributes, MAX (128 * 1024, PTHREAD_STACK_MIN)), ==, 0);
  g_assert_cmpint (pthread_create (&thread, &attributes, unref_value, value), ==, 0);
  g_assert_cmpint (pthread_join (thread, NULL), ==, 0);
  pthread_attr_destroy (&attributes);
}

/* A lower bound on the elapsed time holds on a machine of any speed. */
static void
test_endless_retries_wait (gconstpointer routes)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  gint64 start_time = g_get_monotonic_time ();

  fixture_start (fixture, routes);
  fixture_send (fixture, "direct:a", "x");
  g_assert_cmpint (g_get_monotonic_time () - start_time, >=, 40 * G_TIME_SPAN_MILLISECOND);
}

/* Routes that fail @count times, and then succeed. */
#define FAIL_REPEATEDLY(count)                                                                                         \
  "- route: {errorHandler: {noErrorHandler: {}}, from: {uri: 'direct:flaky', steps: [{setVariable: {name: "            \
  "'global:count', simple: '${variable.global:count}x'}}, {filter: {simple: '${variable.global:count.length()} "       \
  "<= " #count "', steps: [{process: fail}]}}]}}\n"

static void
test_poll_enrich_takes_each_file_in_order (void)
{
  g_autoptr (RouteFixture) fixture = create_limited_fixture ();
  g_autoptr (GString) expected = g_string_new (NULL);

  for (guint i = 100; i < 300; i++)
    {
      g_autofree char *name = g_strdup_printf ("in/%u", i);

      fixture_write_file (fixture, name, name + strlen ("in/"));
      g_string_append_printf (expected, "%s%u", i > 100 ? " " : "", i);
    }

  fixture_start (fixture, "- from: {uri: 'timer:t?delay=-1&repeatCount=200', steps: [{pollEnrich: {constant: "
                          "'file:{{directory}}/in', timeout: 0}}, {convertBodyTo: String}, {process: record}]}");
  wait_until (fixture_get_record_count (fixture) == 200);
  fixture_assert_recorded (fixture, expected->str);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/overload/bytes/unread-files-count", test_unread_files_count);
  g_test_add_func ("/overload/bytes/oversized-messages-pass-one-at-a-time", test_oversized_messages_pass);
  g_test_add_data_func ("/overload/bytes/grown-bodies-count", "setBody: {", test_grown_messages_count);
  g_test_add_data_func ("/overload/bytes/grown-headers-count", "setHeader: {name: large,", test_grown_messages_count);
  g_test_add_data_func ("/overload/bytes/parts-in-a-queue", "to: 'seda:slow'", test_parts_are_bounded);
  g_test_add_data_func ("/overload/bytes/parts-in-wire-taps", "wireTap: 'direct:slow'", test_parts_are_bounded);
  g_test_add_func ("/overload/bytes/sends-from-a-program-wait", test_sends_wait);
  g_test_add_func ("/overload/bytes/aggregated-messages-do-not-count", test_aggregated_messages_do_not_count);
  g_test_add_func ("/overload/values/long-line-fails-its-message", test_long_line_fails_its_message);
  g_test_add_func ("/overload/values/oversized-file-is-only-streamed", test_oversized_file_is_only_streamed);
  g_test_add_func ("/overload/values/oversized-results-fail", test_oversized_values_fail);
  g_test_add_func ("/overload/values/list-nesting-is-limited", test_list_nesting_is_limited);
  g_test_add_func ("/overload/values/nested-lists-are-freed-iteratively", test_nested_lists_are_freed_iteratively);
  g_test_add_data_func ("/overload/retries/failover-waits-between-rounds",
                        "- from: {uri: 'direct:a', steps: [{loadBalance: {failoverLoadBalancer: {roundRobin: true}, "
                        "steps: [{to: 'direct:flaky'}, {to: 'direct:flaky'}]}}]}\n" FAIL_REPEATEDLY (12),
                        test_endless_retries_wait);
  g_test_add_data_func (
      "/overload/retries/endless-redelivery-waits",
      "- route: {errorHandler: {defaultErrorHandler: {redeliveryPolicy: {maximumRedeliveries: -1, "
      "redeliveryDelay: 0}}}, from: {uri: 'direct:a', steps: [{to: 'direct:flaky'}]}}\n" FAIL_REPEATEDLY (106),
      test_endless_retries_wait);
  g_test_add_func ("/overload/poll-enrich-takes-each-file-in-order", test_poll_enrich_takes_each_file_in_order);
  g_test_add_func ("/overload/language-result-is-limited", test_language_result_is_limited);
  return g_test_run ();
}
