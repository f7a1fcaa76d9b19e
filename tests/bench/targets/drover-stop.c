/* The benchmark target for shutdown latency, and for the overhead of tracking in-flight exchanges. */

#include "bench.h"

#include <drover/drover.h>
#include <internal/atomic.h>

constexpr gint64 LAST_STEP_DURATION = 100 * G_TIME_SPAN_MILLISECOND;

static _Atomic gint64 last_exchange_end_ns;

/* Sleeps long enough that the shutdown has to wait for the exchange. */
static gboolean
sleep_in_step (DroverExchange *exchange, gpointer data, GError **error)
{
  gboolean slept = drover_sleep (LAST_STEP_DURATION, NULL, error);

  store_relaxed (&last_exchange_end_ns, bench_get_time ());
  return slept;
}

static DroverContext *
start_context (const char *routes)
{
  DroverContext *context = drover_context_new ();
  g_autoptr (DroverProcessor) processor = drover_processor_new (sleep_in_step, NULL, NULL);
  g_autoptr (GError) error = NULL;

  drover_context_register (context, "sleep", G_OBJECT (processor));
  bench_check (drover_context_load_text (context, "bench.yaml", routes, &error)
                   && drover_context_start (context, &error),
               &error);
  return context;
}

static DroverContext *
start_seda_routes (gint64 count)
{
  g_autoptr (GString) routes = g_string_new (NULL);

  for (gint64 i = 0; i < count; i++)
    g_string_append_printf (routes, "- from: {uri: 'seda:q%" G_GINT64_FORMAT "', steps: [{process: sleep}]}\n", i);
  return start_context (routes->str);
}

/* Returns the time at which the shutdown completed. */
static gint64
stop_context (DroverContext *context)
{
  g_autoptr (GError) error = NULL;

  bench_check (drover_context_stop (context, &error), &error);
  return bench_get_time ();
}

/* Returns the milliseconds from the end of the last exchange to the return of drover_context_stop(). */
static double
run_latency (const BenchRequest *request)
{
  g_autoptr (DroverContext) context = start_seda_routes (request->count);
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverFuture) acknowledged =
      drover_context_send (context, "seda:q0", exchange, NULL, DROVER_UNTIL_RELEASED, &error);
  gint64 stop_time = stop_context (context);

  bench_check (acknowledged != NULL && drover_future_wait (acknowledged, 0, NULL, &error), &error);
  bench_add_completed (request->count);
  return (double) (stop_time - load_relaxed (&last_exchange_end_ns)) / 1e6;
}

static double
measure_idle_shutdown (gint64 count)
{
  g_autoptr (DroverContext) context = start_seda_routes (count);
  gint64 start_time = bench_get_time ();

  return (double) (stop_context (context) - start_time);
}

/* Returns the shutdown time of `count` routes divided by that of a tenth as many. */
static double
run_growth (const BenchRequest *request)
{
  bench_add_completed (request->count);
  return measure_idle_shutdown (request->count) / measure_idle_shutdown (request->count / 10);
}

/* Returns the nanoseconds per message in an empty route, minus the time to create and free its exchange. The remainder
 * is the cost of fetching, tracking and acknowledging it. */
static double
run_tracking (const BenchRequest *request)
{
  g_autofree char *routes =
      g_strdup_printf ("- route: {id: r, from: {uri: 'timer:t?delay=-1&repeatCount=%" G_GINT64_FORMAT
                       "', steps: [{log: {message: x, disabled: true}}]}}",
                       request->count);
  gint64 start_time = bench_get_time ();

  for (gint64 i = 0; i < request->count; i++)
    drover_exchange_unref (drover_exchange_new ());

  gint64 allocation_time = bench_get_time () - start_time;
  g_autoptr (DroverContext) context = start_context (routes);
  g_autoptr (DroverService) route = drover_controller_lookup (drover_context_get_controller (context), "r", NULL);
  DroverTally statistics = { 0 };

  for (start_time = bench_get_time (); (gint64) statistics.completed < request->count; g_usleep (500))
    drover_shutdown_aware_get_tally (DROVER_SHUTDOWN_AWARE (route), &statistics);

  bench_add_completed ((gint64) statistics.completed);
  return (double) (bench_get_time () - start_time - allocation_time) / (double) request->count;
}

int
main (void)
{
  static const BenchWorkload workloads[] = {
    { "latency", run_latency },
    { "growth", run_growth },
    { "tracking", run_tracking },
    { NULL },
  };

  return bench_serve ("Drover " DROVER_VERSION, workloads, NULL);
}
