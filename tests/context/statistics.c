/* The statistics and the readiness of a running context. */

#include "route-fixture.h"

#include <math.h>

static const char routes[] =
    "- route: {id: front, from: {uri: \"seda:in?concurrentConsumers=2\", steps: [to: direct:back]}}\n"
    "- route: {id: back, from: {uri: direct:back, steps: [process: {id: wait, ref: await_latch}]}}\n"
    "- route: {id: bad, from: {uri: direct:bad, steps: [process: fail]}}\n";

static DroverRoute *
get_route (RouteFixture *fixture, const char *id)
{
  g_autoptr (DroverService) service =
      drover_controller_lookup (drover_context_get_controller (fixture->context), id, NULL);

  return DROVER_ROUTE (service);
}

static guint64
get_count (RouteFixture *fixture, const char *id, const char *name)
{
  guint64 count;

  g_object_get (get_route (fixture, id), name, &count, NULL);
  return count;
}

static DroverHistogram
get_latency (RouteFixture *fixture, const char *id)
{
  DroverHistogram latency;

  drover_route_get_latency (get_route (fixture, id), &latency);
  return latency;
}

static void
test_route_properties (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *id = NULL;
  g_autofree char *source = NULL;
  DroverStatus status;

  fixture_start (fixture, routes);
  for (int i = 0; i < 5; i++)
    fixture_send (fixture, "seda:in", "");
  g_free (fixture_send_failing (fixture, "direct:bad", ""));
  wait_for_entered (fixture, 2);

  g_object_get (get_route (fixture, "front"), "id", &id, "source", &source, "status", &status, NULL);
  g_assert_cmpstr (id, ==, "front");
  g_assert_cmpstr (source, ==, "seda://in?concurrentConsumers=2");
  g_assert_cmpint (status, ==, DROVER_STATUS_STARTED);
  g_assert_cmpuint (get_count (fixture, "front", "accepted"), ==, 2);
  g_assert_cmpuint (get_count (fixture, "front", "queued"), ==, 3);
  g_assert_cmpuint (get_count (fixture, "back", "in-flight"), ==, 2);
  g_assert_cmpuint (get_count (fixture, "bad", "failed"), ==, 1);

  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpuint (get_count (fixture, "front", "completed"), ==, 5);
  g_assert_cmpuint (get_count (fixture, "front", "in-flight"), ==, 0);
  g_assert_cmpuint (get_count (fixture, "front", "abandoned"), ==, 0);
  g_assert_cmpuint (get_latency (fixture, "front").count, ==, 0);
}

static void
test_in_flight (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, routes);
  fixture_post (fixture, "seda:in", "older");
  wait_for_entered (fixture, 1);

  gint64 later = g_get_monotonic_time () + 30 * G_TIME_SPAN_MILLISECOND;

  wait_until (g_get_monotonic_time () > later);
  fixture_post (fixture, "direct:back", "younger");
  wait_for_entered (fixture, 2);

  g_autoptr (GPtrArray) all = drover_context_list_in_flight (fixture->context, 0);
  g_autoptr (GPtrArray) one = drover_context_list_in_flight (fixture->context, 1);
  DroverInFlight *older = all->pdata[0];

  g_assert_cmpuint (all->len, ==, 2);
  g_assert_cmpuint (one->len, ==, 1);
  g_assert_cmpstr (((DroverInFlight *) one->pdata[0])->exchange_id, ==, older->exchange_id);
  g_assert_cmpstr (((DroverInFlight *) all->pdata[1])->from_route_id, ==, "(sends)");
  g_assert_cmpint (older->elapsed, >=, 10 * G_TIME_SPAN_MILLISECOND);
  g_assert_cmpint (older->duration, >=, older->elapsed);
  g_assert_cmpstr (older->from_route_id, ==, "front");
  g_assert_cmpstr (older->route_id, ==, "back");
  g_assert_cmpstr (older->node_id, ==, "wait");
  fixture_open_latch (fixture);
  fixture_stop (fixture);
}

static void
test_latency (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  DroverExecutorManager *manager = drover_context_get_executor_manager (fixture->context);
  double mean;

  fixture_start (fixture, "- route: {id: front, from: {uri: seda:in, steps: [to: direct:back]}}\n"
                          "- route: {id: back, from: {uri: direct:back, steps: [delay: {constant: 3}]}}\n");
  drover_executor_manager_begin_timing (manager);
  for (int i = 0; i < 4; i++)
    fixture_send (fixture, "seda:in?waitForTaskToComplete=Always", "");
  drover_executor_manager_end_timing (manager);
  fixture_send (fixture, "seda:in", "");
  fixture_stop (fixture);

  DroverHistogram front = get_latency (fixture, "front");
  DroverHistogram back = get_latency (fixture, "back");

  g_object_get (get_route (fixture, "back"), "mean-latency", &mean, NULL);
  g_assert_cmpuint (front.count, ==, 4);
  g_assert_cmpuint (back.count, ==, 4);
  g_assert_cmpfloat (front.sum, >=, back.sum);
  g_assert_cmpfloat (mean, >=, 0.003);
  g_assert_cmpfloat (drover_histogram_get_quantile (&back, 0), >=, 0.0025);
}

static gpointer
sleep_task (gpointer data, GError **error)
{
  drover_sleep (GPOINTER_TO_INT (data), NULL, error);
  return NULL;
}

static void
test_pool_times (gconstpointer factory)
{
  g_autofree char *option = g_strconcat ("drover.threadpool.factory=", (const char *) factory, NULL);
  g_autoptr (RouteFixture) fixture = fixture_new (option, NULL);
  DroverExecutorManager *manager = drover_context_get_executor_manager (fixture->context);
  g_autoptr (DroverExecutor) earlier = drover_executor_manager_create_pool (manager, "earlier", NULL, NULL);
  g_autoptr (DroverFuture) untimed = drover_executor_submit (earlier, sleep_task, NULL, NULL, NULL);
  DroverHistogram waits, runs;

  g_assert_true (drover_future_wait (untimed, -1, NULL, NULL));
  drover_executor_manager_begin_timing (manager);

  g_autoptr (DroverExecutor) later = drover_executor_manager_create_single_thread_pool (manager, "later", NULL);

  for (int i = 0; i < 10; i++)
    drover_future_unref (
        drover_executor_submit (i < 6 ? earlier : later, sleep_task, GINT_TO_POINTER (3000), NULL, NULL));
  fixture_stop (fixture);

  drover_executor_get_times (earlier, &waits, &runs);
  g_assert_cmpuint (waits.count, ==, 6);
  g_assert_cmpuint (runs.count, ==, 6);
  g_assert_cmpfloat (runs.sum, >=, 0.018);
  g_assert_cmpfloat (drover_histogram_get_quantile (&runs, 0), >=, 0.0025);
  drover_executor_get_times (later, &waits, &runs);
  g_assert_cmpuint (runs.count, ==, 4);
  g_assert_cmpfloat (waits.sum, >, 0);
}

static void
test_quantiles (void)
{
  DroverHistogram histogram = { 0 };

  g_assert_cmpfloat (drover_histogram_get_quantile (&histogram, 0.5), ==, 0);
  g_assert_cmpfloat (drover_histogram_get_bound (0), ==, 1e-6);
  g_assert_cmpfloat (drover_histogram_get_bound (10), ==, 0.0025);
  g_assert_true (isinf (drover_histogram_get_bound (DROVER_HISTOGRAM_BUCKETS - 1)));

  histogram = (DroverHistogram){ 10, 0, { [10] = 8, [DROVER_HISTOGRAM_BUCKETS - 1] = 2 } };
  g_assert_cmpfloat_with_epsilon (drover_histogram_get_quantile (&histogram, 0.4), 0.00175, 1e-12);
  g_assert_cmpfloat (drover_histogram_get_quantile (&histogram, 0.9), ==, 100);
}

static char *
dup_readiness_error (RouteFixture *fixture)
{
  g_autoptr (GError) error = NULL;

  return g_strdup (drover_context_check_ready (fixture->context, &error) ? "" : error->message);
}

#define assert_readiness_error(fixture, expected)                                                                      \
  G_STMT_START                                                                                                         \
  {                                                                                                                    \
    g_autofree char *message = dup_readiness_error (fixture);                                                          \
    g_assert_cmpstr (message, ==, expected);                                                                           \
  }                                                                                                                    \
  G_STMT_END

static void
test_readiness (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  DroverController *controller = drover_context_get_controller (fixture->context);

  assert_readiness_error (fixture, "the context is not running");
  fixture_start (fixture, routes);
  assert_readiness_error (fixture, "");
  fixture_perform (fixture, "bad", DROVER_ACTION_STOP);
  assert_readiness_error (fixture, "");
  g_assert_true (drover_controller_perform (controller, "bad", DROVER_ACTION_STOP, -1, "it is down", NULL, NULL));
  assert_readiness_error (fixture, "bad: failed: it is down");
  fixture_perform (fixture, "bad", DROVER_ACTION_START);
  assert_readiness_error (fixture, "");

  fixture_post (fixture, "seda:in", "");
  wait_for_entered (fixture, 1);
  fixture_begin_shutdown (fixture);
  assert_readiness_error (fixture, "the context is stopping");
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  assert_readiness_error (fixture, "the context is not running");
}

static void
test_endpoint_health (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.plugin-path=" PLUGIN_DIRECTORY, NULL);

  fixture_start (fixture, "- route: {id: a, from: {uri: direct:a, steps: [to: \"unhealthy://me:secret@host\"]}}\n"
                          "- route: {id: b, from: {uri: direct:b, steps: [to: \"unhealthy:b\"]}}\n");
  fixture_send (fixture, "direct:a", "slow");
  fixture_send (fixture, "direct:a", "down");
  fixture_send (fixture, "direct:b", "paused");
  assert_readiness_error (fixture, "a: unhealthy://me:xxxxxx@host: down\nb: unhealthy://b: paused");
  fixture_send (fixture, "direct:a", "");
  assert_readiness_error (fixture, "b: unhealthy://b: paused");
  fixture_perform (fixture, "b", DROVER_ACTION_SUSPEND);
  assert_readiness_error (fixture, "");
  fixture_stop (fixture);
}

static void
test_latency_excludes_wire_taps (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- route: {id: a, from: {uri: direct:a, steps: [wireTap: mock:tap]}}");
  drover_executor_manager_begin_timing (drover_context_get_executor_manager (fixture->context));
  fixture_send (fixture, "direct:a", "");
  fixture_stop (fixture);
  g_assert_cmpuint (get_count (fixture, "a", "completed"), ==, 2);
  g_assert_cmpuint (get_latency (fixture, "a").count, ==, 1);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/statistics/route-properties", test_route_properties);
  g_test_add_func ("/statistics/in-flight", test_in_flight);
  g_test_add_func ("/statistics/latency", test_latency);
  g_test_add_data_func ("/statistics/pool-times/platform", "platform", test_pool_times);
  g_test_add_data_func ("/statistics/pool-times/virtual", "virtual", test_pool_times);
  g_test_add_data_func ("/statistics/pool-times/work-stealing", "work-stealing", test_pool_times);
  g_test_add_func ("/statistics/quantiles", test_quantiles);
  g_test_add_func ("/statistics/readiness", test_readiness);
  g_test_add_func ("/statistics/endpoint-health", test_endpoint_health);
  g_test_add_func ("/statistics/latency-excludes-wire-taps", test_latency_excludes_wire_taps);
  return g_test_run ();
}
