/* Tests of deadlock detection: a cycle of waits fails a send, and nothing else does. */

#include "route-fixture.h"

#define CYCLE_ERROR "in a cycle of full queues"
#define IF_NEW(steps) "{filter: {simple: \"${body} == 'new'\", steps: [{setBody: {constant: old}}, " steps "]}}"
#define SOURCE                                                                                                         \
  "- route: {id: source, from: {uri: 'timer:t?delay=-1&repeatCount=40', steps: [{setBody: {constant: new}}, {to: "     \
  "'seda:a'}]}}\n"
#define THROTTLE "{throttle: {constant: 2, mode: ConcurrentRequests}}"

/* Fills the queue while its consumers wait for the latch, so that the cycle is certain to deadlock. */
static void
test_cycle_is_broken (gconstpointer routes)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=5", NULL);
  g_autofree char *all_routes = g_strconcat (SOURCE, routes, NULL);

  fixture_start (fixture, all_routes);
  wait_for_entered (fixture, 1);
  wait_until (fixture_get_statistics (fixture, "source").completed >= 2);
  fixture_open_latch (fixture);
  wait_until (fixture_get_statistics (fixture, "source").completed + fixture_get_statistics (fixture, "source").failed
              == 40);
  fixture_stop (fixture);
  g_assert_cmpuint (count_log_lines (CYCLE_ERROR), >, 0);
  g_assert_cmpuint (fixture_get_statistics (fixture, "source").failed, ==, 0);
}

static void
test_byte_limit_fails_no_send (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *body = g_strnfill (20000, 'x');

  fixture_start (fixture,
                 "- from: {uri: 'seda:a?maxInFlightBytes=10000', steps: [{choice: {when: [{simple: "
                 "'${header.requeued} == null', steps: [{setHeader: {name: requeued, constant: 1}}, "
                 "{loop: {constant: 5, steps: [{to: 'seda:a'}]}}]}], otherwise: {steps: [{process: record}]}}}]}");
  fixture_send (fixture, "seda:a", body);
  wait_until (fixture_get_record_count (fixture) == 5);
  fixture_stop (fixture);
  g_assert_cmpuint (count_log_lines ("ERROR"), ==, 0);
}

static void
test_polled_queue_is_no_cycle (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 SOURCE "- from: {uri: 'seda:a?size=1', steps: [{to: 'seda:b'}]}\n"
                        "- from: {uri: 'seda:b?size=1', steps: [{to: 'seda:polled?size=1'}]}\n"
                        "- from: {uri: 'timer:p?period=2&delay=0&repeatCount=40', steps: [{pollEnrich: {constant: "
                        "'seda:polled'}}, {process: record}]}\n");
  wait_until (fixture_get_record_count (fixture) == 40);
  g_assert_cmpuint (count_log_lines ("ERROR"), ==, 0);
}

/* Appends the route of queue @index, which sends only to later queues. Adds to @path_counts of those. */
static void
append_random_route (GString *routes, GRand *random, guint index, guint queue_count, guint *path_counts)
{
  static const char *const waits[] = {
    "",
    (THROTTLE ", "),
    "{throttle: {constant: 1, mode: ConcurrentRequests, asyncDelayed: true}}, ",
    "{threads: {poolSize: 1, maxQueueSize: 1, rejectedPolicy: Block}}, ",
    "{delay: {constant: 1, asyncDelayed: true}}, ",
  };
  guint target_count = g_rand_int_range (random, 1, 3);

  g_string_append_printf (routes, "- from: {uri: 'seda:q%u?size=%d&concurrentConsumers=%d&maxInFlight=%d', steps: [%s",
                          index, g_rand_int_range (random, 1, 3), g_rand_int_range (random, 1, 4),
                          g_rand_int_range (random, 1, 5), waits[g_rand_int_range (random, 0, G_N_ELEMENTS (waits))]);
  g_string_append_printf (routes, "{multicast: {parallelProcessing: %s, steps: [",
                          g_rand_boolean (random) ? "true" : "false");
  for (guint i = 0; i < target_count; i++)
    {
      guint target = g_rand_int_range (random, index + 1, queue_count);

      path_counts[target] += path_counts[index];
      g_string_append_printf (routes, "%s{%s: 'seda:q%u'}", i > 0 ? ", " : "",
                              g_rand_int_range (random, 0, 4) == 0 ? "wireTap" : "to", target);
    }
  g_string_append (routes, "]}}]}\n");
}

static void
test_acyclic_graphs_fail_no_send (void)
{
  constexpr guint queue_count = 6;
  constexpr guint message_count = 12;

  for (guint32 seed = 1; seed <= get_test_size (15, 150); seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=12", NULL);
      g_autoptr (GString) routes = g_string_new (NULL);
      guint path_counts[queue_count] = { message_count };

      for (guint i = 0; i + 1 < queue_count; i++)
        append_random_route (routes, random, i, queue_count, path_counts);
      g_string_append_printf (
          routes,
          "- from: {uri: 'seda:q%u?size=1', steps: [{delay: {constant: 1, asyncDelayed: false}}, {process: record}]}\n",
          queue_count - 1);
      g_test_message ("seed %u", seed);

      fixture_start (fixture, routes->str);
      for (guint i = 0; i < message_count; i++)
        fixture_post (fixture, "seda:q0", "x");
      wait_until (fixture_get_record_count (fixture) == path_counts[queue_count - 1] || count_log_lines ("ERROR") > 0);
      g_assert_cmpuint (count_log_lines ("ERROR"), ==, 0);
      fixture_stop (fixture);
    }
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);

#define REQUEUE IF_NEW ("{loop: {constant: 8, steps: [{to: 'seda:a'}]}}")
  g_test_add_data_func ("/seda/deadlock/through-a-throttle",
                        "- from: {uri: 'seda:a?size=1&concurrentConsumers=4', steps: [{process: await_latch}, " THROTTLE
                        ", " REQUEUE "]}",
                        test_cycle_is_broken);
  g_test_add_data_func ("/seda/deadlock/through-a-throttle-in-branches",
                        "- from: {uri: 'seda:a?size=1&concurrentConsumers=4', steps: [{process: await_latch}, "
                        "{multicast: {steps: [{to: 'direct:b'}]}}]}\n"
                        "- from: {uri: 'direct:b', steps: [" THROTTLE ", " REQUEUE "]}",
                        test_cycle_is_broken);
  g_test_add_data_func ("/seda/deadlock/through-a-pool-and-max-in-flight",
                        "- from: {uri: 'seda:a?size=1&maxInFlight=2', steps: [{process: await_latch}, {threads: "
                        "{poolSize: 1, maxQueueSize: 1, rejectedPolicy: Block}}, " REQUEUE "]}",
                        test_cycle_is_broken);
  g_test_add_data_func (
      "/seda/deadlock/through-a-request",
      "- from: {uri: 'seda:a?size=1', steps: [{process: await_latch}, " IF_NEW (
          "{to: 'seda:b?waitForTaskToComplete=Always&timeout=0'}") "]}\n"
                                                                   "- from: {uri: 'seda:b', steps: [{loop: {constant: "
                                                                   "8, steps: [{to: 'seda:a'}]}}]}",
      test_cycle_is_broken);
  g_test_add_func ("/seda/deadlock/byte-limit-fails-no-send", test_byte_limit_fails_no_send);
  g_test_add_func ("/seda/deadlock/polled-queue-is-no-cycle", test_polled_queue_is_no_cycle);
  g_test_add_func ("/seda/deadlock/acyclic-graphs-fail-no-send", test_acyclic_graphs_fail_no_send);
  return g_test_run ();
}
