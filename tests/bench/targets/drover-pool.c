/* drover-pool [FACTORY [timed]]: the benchmark target for Drover's thread pools, through the public API. */

#include "pool.h"

#include <drover/drover.h>

static const char *factory;
static DroverExecutorManager *manager;
static DroverExecutor *pool;
static PoolTask pool_task;

static DroverThreadPoolProfile *
create_profile (int workers)
{
  return drover_thread_pool_profile_build ("bench", "factory", factory, "pool-size", workers, "max-pool-size", workers,
                                           "max-queue-size", -1, NULL);
}

static void
open_pool_with_profile (DroverThreadPoolProfile *profile, PoolTask task)
{
  g_autoptr (GError) error = NULL;

  pool_task = task;
  pool = drover_executor_manager_create_pool_from_profile (manager, "bench", profile, &error);
  bench_check (pool != NULL, &error);
}

void
pool_open (int workers, PoolTask task)
{
  g_autoptr (DroverThreadPoolProfile) profile = create_profile (workers);

  open_pool_with_profile (profile, task);
}

void
pool_submit (gpointer data)
{
  GError *error = NULL;

  if (!drover_executor_execute (pool, pool_task, data, NULL, &error))
    bench_check (FALSE, &error);
}

static gpointer
call_task (gpointer data, GError **error)
{
  pool_task (data);
  return NULL;
}

void
pool_call (gpointer data)
{
  GError *error = NULL;
  g_autoptr (DroverFuture) future = drover_executor_submit (pool, call_task, data, NULL, &error);

  if (future == NULL || !drover_future_wait (future, -1, NULL, &error))
    bench_check (FALSE, &error);
}

void
pool_flush (void)
{
}

void
pool_close (void)
{
  g_autoptr (GError) error = NULL;

  drover_executor_shutdown (pool);
  bench_check (drover_executor_await_termination (pool, -1, NULL, &error), &error);
  g_clear_object (&pool);
}

static void
run_empty_task (gpointer data)
{
  bench_add_completed (1);
}

static double
run_bounded (const BenchRequest *request)
{
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (
      "bench", "factory", factory, "rejected-policy", DROVER_REJECTED_POLICY_BLOCK, NULL);
  double measurement;

  open_pool_with_profile (profile, run_empty_task);
  measurement = pool_measure_flood (request);
  pool_close ();
  return measurement;
}

constexpr gint64 BATCH_SIZE = 1000;

static double
run_futures (const BenchRequest *request)
{
  g_autoptr (GError) error = NULL;
  DroverFuture *futures[BATCH_SIZE];
  gint64 elapsed;

  pool_open (request->workers, run_empty_task);
  elapsed = -bench_get_time ();
  for (gint64 first = 0; first < request->count; first += BATCH_SIZE)
    {
      gint64 length = MIN (BATCH_SIZE, request->count - first);

      for (gint64 i = 0; i < length; i++)
        {
          futures[i] = drover_executor_submit (pool, call_task, NULL, NULL, &error);
          bench_check (futures[i] != NULL, &error);
        }
      for (gint64 i = 0; i < length; i++)
        {
          bench_check (drover_future_wait (futures[i], -1, NULL, &error), &error);
          drover_future_unref (futures[i]);
        }
    }
  elapsed += bench_get_time ();

  pool_close ();
  return (double) elapsed / (double) request->count;
}

static gpointer
run_step (gpointer result, gpointer data, GError **error)
{
  bench_add_completed (1);
  return NULL;
}

/* Builds a chain of BATCH_SIZE steps on the pool, starts it, and waits for its end. */
static double
run_continuations (const BenchRequest *request)
{
  g_autoptr (GError) error = NULL;
  gint64 elapsed;

  pool_open (request->workers, NULL);
  elapsed = -bench_get_time ();
  for (gint64 first = 0; first < request->count; first += BATCH_SIZE)
    {
      g_autoptr (DroverFuture) promise = drover_future_new_promise ();
      g_autoptr (DroverFuture) last = drover_future_ref (promise);

      for (gint64 i = first; i < MIN (first + BATCH_SIZE, request->count); i++)
        {
          g_autoptr (DroverFuture) source = last;

          last = drover_future_map (source, pool, run_step, NULL, NULL, NULL);
        }
      drover_future_resolve (promise, NULL, NULL);
      bench_check (drover_future_wait (last, -1, NULL, &error), &error);
    }
  elapsed += bench_get_time ();

  pool_close ();
  return (double) elapsed / (double) request->count;
}

/* Counts each timer that was cancelled before it fired. */
static double
run_timers (const BenchRequest *request)
{
  g_autoptr (DroverThreadPoolProfile) profile = create_profile (request->workers);
  g_autofree DroverFuture **timers = g_new (DroverFuture *, request->count);
  g_autoptr (GError) error = NULL;
  DroverScheduledExecutor *scheduled =
      drover_executor_manager_create_scheduled_pool_from_profile (manager, "bench", profile, &error);
  gint64 cancelled = 0;
  gint64 elapsed;

  bench_check (scheduled != NULL, &error);
  pool = DROVER_EXECUTOR (scheduled);

  elapsed = -bench_get_time ();
  for (gint64 i = 0; i < request->count; i++)
    {
      gint64 delay = (60000 + i * 7919 % 60000) * G_TIME_SPAN_MILLISECOND;

      timers[i] = drover_scheduled_executor_schedule (scheduled, delay, run_empty_task, NULL, NULL, &error);
      bench_check (timers[i] != NULL, &error);
    }
  for (gint64 i = 0; i < request->count; i++)
    {
      cancelled += drover_future_cancel (timers[i]);
      drover_future_unref (timers[i]);
    }
  elapsed += bench_get_time ();

  bench_add_completed (cancelled);
  pool_close ();
  return (double) elapsed / (double) request->count;
}

int
main (int argc, char **argv)
{
  static const BenchWorkload extra_workloads[] = {
    { "bounded", run_bounded },
    { "continuations", run_continuations },
    { "futures", run_futures },
    { "timers", run_timers },
    { NULL },
  };
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();

  factory = argc > 1 ? argv[1] : "platform";
  manager = drover_executor_manager_new (loader);
  if (argc > 2 && g_str_equal (argv[2], "timed"))
    drover_executor_manager_begin_timing (manager);
  return bench_serve ("Drover " DROVER_VERSION, pool_workloads, extra_workloads);
}
