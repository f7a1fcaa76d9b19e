/* Tests of the seda component: back-pressure, deadlock detection, replies, topics and wake-up coalescing. */

#include "route-fixture.h"

static void
test_full_queue_suspends (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  guint count = get_test_size (3000, 100000);
  g_autofree char *routes =
      g_strdup_printf ("- route: {id: source, from: {uri: 'timer:t?delay=-1&repeatCount=%u&includeMetadata=true', "
                       "steps: [{setBody: {simple: '${header.CamelTimerCounter}'}}, {to: 'seda:q?size=5'}]}}\n"
                       "- from: {uri: 'seda:q', steps: [{process: await_latch}, {process: record}]}\n",
                       count);

  /* One message is being routed, five are queued, and the suspended sender of the next blocks the timer's consumer. */
  fixture_start (fixture, routes);
  wait_for_entered (fixture, 1);
  wait_until (fixture_get_statistics (fixture, "source").completed >= 5);
  g_assert_cmpuint (fixture_get_statistics (fixture, "source").accepted, <=, 7);

  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) == count);
  for (guint i = 0; i < count; i++)
    g_assert_cmpuint (g_ascii_strtoull (fixture->recorded->pdata[i], NULL, 10), ==, i + 1);
  g_assert_cmpuint (fixture_get_statistics (fixture, "source").failed, ==, 0);
}

static void
test_full_queue_can_fail (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.component.seda.queue-size=1", NULL);

  fixture_start (fixture, "- from: {uri: 'seda:q', steps: [{process: await_latch}, {process: record}]}");
  fixture_send (fixture, "seda:q", "a");
  wait_for_entered (fixture, 1);
  fixture_send (fixture, "seda:q", "b");

  g_autofree char *rejection = fixture_send_failing (fixture, "seda:q?blockWhenFull=false", "c");
  g_autofree char *timed_out = fixture_send_failing (fixture, "seda:q?offerTimeout=1", "d");

  fixture_send (fixture, "seda:q?discardWhenFull=true", "e");
  fixture_send (fixture, "seda:unconsumed?discardIfNoConsumers=true", "f");
  g_assert_cmpstr (rejection, ==, "seda://q is full");
  g_assert_cmpstr (timed_out, ==, "timed out after 1 ms waiting for free capacity in seda://q");
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "a b");
}

static void
test_cycle_fails_one_send (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (
      fixture, "- from: {uri: 'seda:a?size=1', steps: [{process: await_latch}, {filter: {simple: \"${body} == 'new'\", "
               "steps: [{setBody: {constant: old}}, {to: 'seda:b'}]}}]}\n"
               "- from: {uri: 'seda:b?size=1', steps: [{process: await_latch}, {filter: {simple: \"${body} == 'new'\", "
               "steps: [{setBody: {constant: old}}, {to: 'seda:a'}]}}]}\n");
  fixture_send (fixture, "seda:a", "new");
  fixture_send (fixture, "seda:b", "new");
  wait_for_entered (fixture, 2);
  fixture_send (fixture, "seda:a", "old");
  fixture_send (fixture, "seda:b", "old");
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpuint (count_log_lines ("in a cycle of full queues"), ==, 1);
}

/* At max-in-flight the consumer waits for its wire taps, which wait for capacity in the queue that it consumes. */
static void
test_cycle_through_wire_taps (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=3", NULL);

  fixture_start (fixture,
                 "- from: {uri: 'seda:a?size=1', steps: [{filter: {simple: \"${body} == 'new'\", steps: [{setBody: "
                 "{constant: old}},\n"
                 "    {loop: {constant: 20, steps: [{to: 'direct:tap'}]}}, {process: record}]}}]}\n"
                 "- from: {uri: 'direct:tap', steps: [{wireTap: 'seda:a'}]}\n");
  fixture_send (fixture, "seda:a", "new");
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_stop (fixture);
  g_assert_cmpuint (count_log_lines ("in a cycle of full queues"), >, 0);
}

static void
test_chain_is_no_cycle (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- from: {uri: 'timer:t?delay=-1&repeatCount=2000', steps: [{to: 'seda:a'}]}\n"
                          "- from: {uri: 'seda:a?size=1', steps: [{to: 'seda:b'}]}\n"
                          "- from: {uri: 'seda:b?size=1', steps: [{to: 'seda:c'}]}\n"
                          "- from: {uri: 'seda:c?size=1', steps: [{process: record}]}\n");
  wait_until (fixture_get_record_count (fixture) == 2000);
  g_assert_cmpuint (count_log_lines ("ERROR"), ==, 0);
}

static void
test_concurrent_consumers (void)
{
  static const char *const factories[] = { "drover.threadpool.factory=platform", "drover.threadpool.factory=fixed",
                                           "camel.threads.virtual.enabled=true" };

  for (gsize i = 0; i < G_N_ELEMENTS (factories); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (factories[i], NULL);

      fixture_start (
          fixture,
          "- route: {id: concurrent, from: {uri: 'seda:q?concurrentConsumers=40', steps: [{process: await_latch}]}}");
      for (int j = 0; j < 60; j++)
        fixture_send (fixture, "seda:q", "");
      wait_for_entered (fixture, 40);
      g_assert_cmpuint (fixture_get_statistics (fixture, "concurrent").accepted, ==, 40);
    }
}

static void
test_reply (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:ask', steps: [{to: {uri: 'seda:answer', pattern: InOut}}, {process: record}, "
                 "{to: 'seda:answer'}, {process: record}]}\n"
                 "- from: {uri: 'seda:answer', steps: [{setBody: {simple: '${body}!'}}]}\n"
                 "- from: {uri: 'seda:broken', steps: [{process: fail}]}\n");
  fixture_send (fixture, "direct:ask", "a");
  fixture_assert_recorded (fixture, "a! a!");

  g_autofree char *failure = fixture_send_failing (fixture, "seda:broken?waitForTaskToComplete=Always", "");

  g_assert_cmpstr (failure, ==, "failed on purpose");
}

static void
test_no_consumer (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-timeout=100000", NULL);

  fixture_start (fixture, "- from: {uri: 'direct:in', steps: [{to: 'seda:unconsumed?size=2'}]}");
  for (int i = 0; i < 5; i++)
    fixture_post (fixture, "direct:in", "");
  fixture_stop_abandoning (fixture, 5);
  g_assert_false (drover_shutdown_report_was_forced (drover_context_get_shutdown_report (fixture->context)));
  g_assert_cmpuint (count_log_lines ("Abandoned in seda://unconsumed"), ==, 5);
}

static void
test_idle_routes_own_no_thread (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GString) routes = g_string_new (NULL);

  for (int i = 0; i < 1000; i++)
    g_string_append_printf (routes, "- from: {uri: 'seda:q%d', steps: [{process: record}]}\n", i);

  guint initial_thread_count = count_threads ();

  fixture_start (fixture, routes->str);
  fixture_send (fixture, "seda:q500", "a");
  wait_until (fixture_get_record_count (fixture) == 1);
  g_assert_cmpuint (count_threads (), <=, initial_thread_count + 8);
}

static void
test_multiple_consumers (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (
      fixture,
      "- route: {id: source, from: {uri: 'timer:t?delay=-1&repeatCount=500', steps: [{to: 'seda:news'}]}}\n"
      "- route: {id: quick, from: {uri: 'seda:news?multipleConsumers=true&size=3', steps: [{process: record}]}}\n"
      "- route: {id: slow, from: {uri: 'seda:news?multipleConsumers=true&size=3', steps: [{process: await_latch}]}}\n");

  /* One is being routed, three are queued, one was added while its sender waited for the other queue, and one waits. */
  wait_until (fixture_get_record_count (fixture) >= 3);
  g_assert_cmpuint (fixture_get_statistics (fixture, "source").accepted, <=, 6);
  fixture_open_latch (fixture);
  wait_until (fixture_get_statistics (fixture, "source").completed == 500);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_statistics (fixture, "quick").completed, ==, 500);
  g_assert_cmpuint (fixture_get_statistics (fixture, "slow").completed, ==, 500);
}

static gboolean
sleep_briefly (DroverExchange *exchange, gpointer data, GError **error)
{
  g_usleep (2 * G_TIME_SPAN_MILLISECOND);
  return TRUE;
}

static void
test_blocked_subscriber_stays_bounded (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_add_processor (fixture, "sleep_briefly", sleep_briefly, NULL);
  fixture_start (
      fixture,
      "- route: {id: source, from: {uri: 'timer:t?delay=-1&repeatCount=40', steps: [{to: 'seda:news'}]}}\n"
      "- from: {uri: 'seda:news?multipleConsumers=true&size=3', steps: [{process: sleep_briefly}, {process: record}]}\n"
      "- route: {id: blocked, from: {uri: 'seda:news?multipleConsumers=true&size=3', steps: [{process: "
      "await_latch}]}}\n");
  wait_until (fixture_get_record_count (fixture) >= 3);
  g_usleep (100 * G_TIME_SPAN_MILLISECOND);
  g_assert_cmpuint (fixture_get_statistics (fixture, "source").accepted, <=, 6);
  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) == 40);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_statistics (fixture, "blocked").completed, ==, 40);
}

/* Bursts make the queue coalesce its wake-ups. No message may be left waiting for a wake-up after a burst. */
static void
test_bursts (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  guint total = 0;

  fixture_start (fixture, "- from: {uri: 'direct:in', steps: [{loop: {simple: '${body}', copy: true, steps: [\n"
                          "    {setBody: {simple: '${exchangeProperty.CamelLoopIndex}'}}, {to: 'seda:a'}]}}]}\n"
                          "- from: {uri: 'seda:a', steps: [{to: 'seda:b?size=300'}]}\n"
                          "- from: {uri: 'seda:b', steps: [{process: record}]}\n");
  for (guint iteration = 0; iteration < get_test_size (40, 400); iteration++)
    {
      guint count = g_test_rand_int_range (1, g_test_rand_bit () ? 40 : 3000);
      g_autofree char *body = g_strdup_printf ("%u", count);
      g_autoptr (DroverFuture) acknowledged = fixture_send_async (fixture, "direct:in", body, DROVER_UNTIL_RELEASED);

      wait_until (drover_future_get_state (acknowledged) == DROVER_FUTURE_STATE_COMPLETED);
      g_assert_cmpuint (fixture_get_record_count (fixture), ==, total + count);
      for (guint i = 0; i < count; i++)
        g_assert_cmpuint (g_ascii_strtoull (fixture->recorded->pdata[total++], NULL, 10), ==, i);
    }
}

/* The consumer routes many copies of one message and then blocks in another. The first must still be acknowledged. */
static void
test_blocked_consumer_delays_no_acknowledgement (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- from: {uri: 'direct:in', steps: [{loop: {constant: 500, steps: [{to: 'seda:q'}]}}]}\n"
                          "- route: {id: q, autoStartup: false, from: {uri: 'seda:q', steps: [\n"
                          "    {filter: {simple: \"${body} == 'next'\", steps: [{process: await_latch}]}}]}}\n");

  g_autoptr (DroverFuture) acknowledged = fixture_send_async (fixture, "direct:in", "many", DROVER_UNTIL_RELEASED);

  wait_until (fixture_get_statistics (fixture, "route1").completed == 1);
  fixture_send (fixture, "seda:q", "next");
  fixture_perform (fixture, "q", DROVER_ACTION_START);
  wait_for_entered (fixture, 1);
  g_assert_cmpint (drover_future_get_state (acknowledged), ==, DROVER_FUTURE_STATE_COMPLETED);
  fixture_open_latch (fixture);
}

/* The consumer has prefetched a batch when it blocks in the first message. */
static void
test_prefetched_messages_are_counted_and_abandoned (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-timeout=1", NULL);

  fixture_start (
      fixture, "- route: {id: q, autoStartup: false, from: {uri: 'seda:q?size=600', steps: [{process: await_latch}]}}");
  for (guint i = 0; i < 600; i++)
    fixture_send (fixture, "seda:q", "early");
  fixture_perform (fixture, "q", DROVER_ACTION_START);
  wait_for_entered (fixture, 1);
  fixture_send (fixture, "seda:q?blockWhenFull=false", "fits");

  g_autofree char *rejection = fixture_send_failing (fixture, "seda:q?blockWhenFull=false", "over");

  g_assert_cmpstr (rejection, ==, "seda://q is full");
  fixture_stop_abandoning (fixture, 601);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/seda/full-queue-throttles-the-source-and-keeps-order", test_full_queue_suspends);
  g_test_add_func ("/seda/full-queue-fails-only-on-request", test_full_queue_can_fail);
  g_test_add_func ("/seda/cycle-of-full-queues-fails-one-send", test_cycle_fails_one_send);
  g_test_add_func ("/seda/cycle-through-wire-taps-does-not-deadlock", test_cycle_through_wire_taps);
  g_test_add_func ("/seda/chain-of-full-queues-fails-none", test_chain_is_no_cycle);
  g_test_add_func ("/seda/concurrent-consumers-under-each-factory", test_concurrent_consumers);
  g_test_add_func ("/seda/blocked-subscriber-stays-bounded-beside-a-slow-one", test_blocked_subscriber_stays_bounded);
  g_test_add_func ("/seda/reply-and-error-reach-the-sender", test_reply);
  g_test_add_func ("/seda/queue-with-no-consumer-is-abandoned-at-once", test_no_consumer);
  g_test_add_func ("/seda/idle-routes-own-no-thread", test_idle_routes_own_no_thread);
  g_test_add_func ("/seda/each-of-multiple-consumers-gets-every-message", test_multiple_consumers);
  g_test_add_func ("/seda/bursts-arrive-completely-and-in-order", test_bursts);
  g_test_add_func ("/seda/blocked-consumer-delays-no-earlier-acknowledgement",
                   test_blocked_consumer_delays_no_acknowledgement);
  g_test_add_func ("/seda/prefetched-messages-are-counted-and-abandoned",
                   test_prefetched_messages_are_counted_and_abandoned);
  return g_test_run ();
}
