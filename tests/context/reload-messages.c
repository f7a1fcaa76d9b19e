/* What happens to the messages that are in flight or queued during a reload. */

#include "reload-support.h"

#define wait_until_stopping(route) wait_until (drover_service_get_status (route) == DROVER_STATUS_STOPPING)

static void
test_queue_handover (gconstpointer stops_during_reload)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_auto (ReloadResult) result = { FALSE };

  start_with_routes (fixture, ROUTE ("a", "seda:a?size=2", "process: await_latch, " RECORD_WITH_PREFIX ("old")));

  g_autoptr (DroverService) old_route = dup_route (fixture, "a");

  fixture_send (fixture, "seda:a", "1");
  wait_for_entered (fixture, 1);
  fixture_send (fixture, "seda:a", "2");
  fixture_send (fixture, "seda:a", "3");
  begin_reload (fixture, ROUTE ("renamed", "seda:a?size=1", RECORD_WITH_PREFIX ("new")), &result);
  wait_until_stopping (old_route);
  fixture_send (fixture, "seda:a?blockWhenFull=false", "4");
  g_assert_true (drover_context_check_ready (fixture->context, NULL));

  g_autoptr (GPtrArray) in_flight = drover_context_list_in_flight (fixture->context, 0);

  g_assert_cmpuint (in_flight->len, ==, 1);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 0);
  if (stops_during_reload)
    fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  wait_until (result.is_finished);
  g_assert_cmpint (result.code, ==, -1);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "old1 new2 new3 new4");
}

static void
test_direct_handover (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_auto (ReloadResult) result = { FALSE };

  start_with_routes (fixture, ROUTE ("a", "direct:a", "process: await_latch, to: direct:gone")
                                  ROUTE ("gone", "direct:gone", RECORD_WITH_PREFIX ("old")));

  g_autoptr (DroverService) old_route = dup_route (fixture, "a");

  fixture_post (fixture, "direct:a", "1");
  wait_for_entered (fixture, 1);
  begin_reload (fixture,
                ROUTE ("a", "direct:a", "to: direct:new") ROUTE ("new", "direct:new", RECORD_WITH_PREFIX ("new")),
                &result);
  wait_until_stopping (old_route);
  fixture_send (fixture, "direct:a?block=false", "2");
  fixture_open_latch (fixture);
  wait_until (result.is_finished);
  fixture_send (fixture, "direct:a?block=false", "3");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "new2 old1 new3");
}

static void
test_removed_chain (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_auto (ReloadResult) result = { FALSE };

  start_with_routes (fixture, ROUTE ("second", "seda:second", "to: direct:third")
                                  ROUTE ("third", "direct:third", RECORD_WITH_PREFIX (""))
                                      ROUTE ("first", "seda:first", "process: await_latch, to: seda:second"));
  fixture_send (fixture, "seda:first", "1");
  fixture_send (fixture, "seda:first", "2");

  g_autoptr (DroverService) first = dup_route (fixture, "first");

  begin_reload (fixture, ROUTE ("other", "direct:other", RECORD_WITH_PREFIX ("")), &result);
  wait_until_stopping (first);
  fixture_open_latch (fixture);
  wait_until (result.is_finished);
  fixture_assert_recorded (fixture, "1 2");
  fixture_stop (fixture);
}

#define FILE_ROUTE(prefix)                                                                                             \
  ROUTE ("files", "file:{{directory}}/in?delay=5&initialDelay=0", "process: await_latch, to: direct:b")                \
  "- onException: {exception: [java.io.IOException], steps: [log: " prefix                                             \
  "]}\n" ROUTE ("b", "direct:b", RECORD_WITH_PREFIX (prefix))

static void
test_source_drains_first (gconstpointer stops_during_reload)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_auto (ReloadResult) result = { FALSE };

  fixture_write_file (fixture, "in/1", "1");
  start_with_routes (fixture, FILE_ROUTE ("old"));
  wait_for_entered (fixture, 1);

  g_autoptr (DroverService) old_route = dup_route (fixture, "files");

  begin_reload (fixture, FILE_ROUTE ("new"), &result);
  wait_until_stopping (old_route);
  fixture_write_file (fixture, "in/2", "2");
  if (stops_during_reload)
    fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  wait_until (result.is_finished);
  g_assert_cmpint (result.code, ==, stops_during_reload ? DROVER_ERROR_SHUT_DOWN : -1);
  wait_until (stops_during_reload || fixture_get_record_count (fixture) == 2);
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, stops_during_reload ? "old1" : "old1 new2");
  g_assert_false (fixture_has_file (fixture, "in/1"));
  g_assert_true (fixture_has_file (fixture, "in/2") == (stops_during_reload != NULL));
}

#define AGGREGATE(prefix)                                                                                              \
  ROUTE (                                                                                                              \
      "a", "seda:a",                                                                                                   \
      "process: await_latch, aggregate: {correlationExpression: {constant: x}, completionSize: 9, completeAllOnStop: " \
      "true, aggregationStrategy: \"#class:org.apache.camel.processor.aggregate.UseLatestAggregationStrategy\", "      \
      "steps: [" RECORD_WITH_PREFIX (prefix) "]}")

static void
test_aggregate_during_shutdown (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_auto (ReloadResult) result = { FALSE };

  start_with_routes (fixture, AGGREGATE ("old"));

  g_autoptr (DroverService) old_route = dup_route (fixture, "a");

  fixture_send (fixture, "seda:a", "1");
  fixture_send (fixture, "seda:a", "2");
  wait_for_entered (fixture, 1);
  begin_reload (fixture, AGGREGATE ("new"), &result);
  wait_until_stopping (old_route);
  fixture_begin_shutdown (fixture);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  wait_until (result.is_finished);
  fixture_assert_recorded (fixture, "old1 new2");
}

static void
test_timeout (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new ("camel.main.shutdown-time-unit=MILLISECONDS", "camel.main.shutdown-timeout=50", NULL);

  start_with_routes (fixture, ROUTE ("a", "seda:a", "process: await_latch, " RECORD_WITH_PREFIX ("old")));
  fixture_send (fixture, "seda:a", "1");
  fixture_send (fixture, "seda:a", "2");
  wait_for_entered (fixture, 1);
  assert_reload (fixture, ROUTE ("a", "seda:a", RECORD_WITH_PREFIX ("new")), "the routes were reloaded (1 changed");
  g_assert_cmpuint (fixture->abandoned->len, ==, 1);
  wait_until (fixture_get_record_count (fixture) == 1);
  fixture_assert_recorded (fixture, "new2");
}

#define SUBSCRIBER(id, prefix) ROUTE (id, "seda:news?multipleConsumers=true", RECORD_WITH_PREFIX (prefix))

static void
send_to_all (RouteFixture *fixture, const char *body)
{
  g_autoptr (DroverFuture) future = fixture_send_async (fixture, "seda:news", body, DROVER_UNTIL_RELEASED);

  wait_until (drover_future_get_state (future) == DROVER_FUTURE_STATE_COMPLETED);
}

static void
test_subscribers (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  start_with_routes (fixture, SUBSCRIBER ("same", "x") SUBSCRIBER ("changed", "old") SUBSCRIBER ("gone", "old"));

  g_autoptr (DroverService) removed_route = dup_route (fixture, "gone");

  assert_reload (fixture, SUBSCRIBER ("same", "x") SUBSCRIBER ("changed", "x") SUBSCRIBER ("new", "x"),
                 "1 changed, 1 added");
  send_to_all (fixture, "1");
  assert_reload (fixture, SUBSCRIBER ("same", "x") SUBSCRIBER ("never", "x") "- lgo: x", "lgo");
  send_to_all (fixture, "2");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "x1 x1 x1 x2 x2 x2");
}

static void
test_requests_during_a_reload (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_auto (ReloadResult) first = { FALSE };
  g_auto (ReloadResult) second = { FALSE };
  g_auto (ReloadResult) third = { FALSE };

  start_with_routes (fixture, ROUTE ("a", "seda:a", "process: await_latch"));

  g_autoptr (DroverService) old_route = dup_route (fixture, "a");

  fixture_send (fixture, "seda:a", "");
  wait_for_entered (fixture, 1);
  begin_reload (fixture, ROUTE ("a", "seda:a", RECORD_WITH_PREFIX ("first")), &first);
  wait_until_stopping (old_route);
  begin_reload (fixture, NULL, &second);
  begin_reload (fixture, ROUTE ("a", "seda:a", RECORD_WITH_PREFIX ("last")), &third);
  while (g_main_context_iteration (NULL, FALSE))
    continue;
  fixture_open_latch (fixture);
  wait_until (first.is_finished && second.is_finished && third.is_finished);
  g_assert_cmpuint (count_log_lines ("Reloaded"), ==, 2);
  fixture_send (fixture, "seda:a", "");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "last");
}

/* Returns a chain of @length routes that alternate between seda and direct. Each has randomly chosen options. */
static char *
build_route_chain (GRand *random, guint length)
{
  GString *routes = g_string_new (NULL);

  for (guint i = 0; i < length; i++)
    {
      g_autofree char *next = g_strdup_printf ("to: %s:%u", i % 2 == 0 ? "direct" : "seda", i + 1);

      g_string_append_printf (routes, ROUTE ("r%u", "%s:%u%s", "setHeader: {name: v, constant: %d}, %s"), i,
                              i % 2 == 0 ? "seda" : "direct", i,
                              i % 2 == 1                ? ""
                              : g_rand_boolean (random) ? "?size=2"
                                                        : "?size=30",
                              g_rand_int_range (random, 0, 2), i + 1 < length ? next : "process: record");
    }

  return g_string_free (routes, FALSE);
}

static gpointer
send_numbers (gpointer data)
{
  RouteFixture *fixture = data;

  for (guint sent = 0;; sent++)
    {
      g_autoptr (DroverExchange) exchange = drover_exchange_new ();
      g_autofree char *body = g_strdup_printf ("%u", sent);

      drover_exchange_set_body (exchange, drover_value_new_text (body, -1));

      g_autoptr (DroverFuture) routed =
          drover_context_send (fixture->context, "seda:0", exchange, NULL, DROVER_UNTIL_ROUTED, NULL);

      if (routed == NULL)
        return GUINT_TO_POINTER (sent);
      g_assert_true (drover_future_wait (routed, -1, NULL, NULL));
    }
}

static void
test_random (void)
{
  for (guint seed = 0; seed < get_test_size (40, 400); seed++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_auto (ReloadResult) last = { FALSE };
      guint length = g_rand_int_range (random, 1, 7);
      g_autofree char *first = build_route_chain (random, length);

      g_test_message ("seed %u", seed);
      start_with_routes (fixture, first);

      GThread *sender = g_thread_new ("sender", send_numbers, fixture);

      for (int remaining = g_rand_int_range (random, 0, 6); remaining >= 0; remaining--)
        {
          g_autofree char *routes = build_route_chain (random, length);
          guint count = fixture_get_record_count (fixture);

          wait_until (fixture_get_record_count (fixture) > count);
          if (remaining > 0)
            assert_reload (fixture, routes, " 0 added, 0 removed");
          else
            begin_reload (fixture, routes, &last);
        }

      for (int iterations = g_rand_int_range (random, 0, 5); iterations > 0; iterations--)
        g_main_context_iteration (NULL, FALSE);
      fixture_stop (fixture);
      wait_until (last.is_finished);
      g_assert_cmpuint (GPOINTER_TO_UINT (g_thread_join (sender)), ==, fixture_get_record_count (fixture));
      for (guint i = 0; i < fixture->recorded->len; i++)
        g_assert_cmpuint (g_ascii_strtoull (fixture->recorded->pdata[i], NULL, 10), ==, i);
    }
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_data_func ("/reload/queue-handover", NULL, test_queue_handover);
  g_test_add_data_func ("/reload/queue-handover-during-shutdown", "stop", test_queue_handover);
  g_test_add_func ("/reload/direct-handover", test_direct_handover);
  g_test_add_func ("/reload/removed-chain", test_removed_chain);
  g_test_add_data_func ("/reload/source-drains-first", NULL, test_source_drains_first);
  g_test_add_data_func ("/reload/source-drains-during-shutdown", "stop", test_source_drains_first);
  g_test_add_func ("/reload/aggregate-during-shutdown", test_aggregate_during_shutdown);
  g_test_add_func ("/reload/timeout", test_timeout);
  g_test_add_func ("/reload/subscribers", test_subscribers);
  g_test_add_func ("/reload/requests-during-a-reload", test_requests_during_a_reload);
  g_test_add_func ("/reload/random", test_random);
  return g_test_run ();
}
