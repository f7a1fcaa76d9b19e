/* drover-sizing SIZE MILLISECONDS WORKLOAD...: keeps a pool saturated with each workload in turn, for sizing.py.
 *
 * SIZE is a fixed number of threads, or 0 for the `adaptive` factory with no size set. Every SAMPLE_INTERVAL_US it
 * prints `SECONDS FINISHED_COUNT THREAD_COUNT`. */

#include "bench.h"

#include <drover/drover.h>
#include <internal/atomic.h>

constexpr gint64 SAMPLE_INTERVAL_US = 50'000;
constexpr int TASK_COUNT = 1000;

/* The iterations of compute() that take about a microsecond. */
constexpr int ITERATIONS_PER_UNIT = 700;

typedef struct
{
  const char *name;
  int computed_units, blocked_us, locked_units;
} Workload;

static const Workload workloads[] = {
  { "computing", 200 },
  { "blocking", 5, 5000 },
  { "mixed", 200, 1000 },
  { "lock-bound", 5, 0, 20 },
};

static DroverExecutor *pool;
static const Workload *_Atomic current_workload; /* relaxed; NULL ends the run */
static _Atomic gint64 finished_count;            /* relaxed */
static GMutex shared_lock;

static void
compute (int unit_count)
{
  guint64 state = 1;

  for (int i = 0; i < unit_count * ITERATIONS_PER_UNIT; i++)
    {
      state = state * 6'364'136'223'846'793'005U + 1;
      __asm__ volatile ("" : "+r"(state));
    }
}

/* Each task submits its successor, so that no submitter competes for the CPUs. */
static void
run_task (gpointer data)
{
  const Workload *workload = load_relaxed (&current_workload);

  if (workload == NULL)
    return;

  compute (workload->computed_units);
  if (workload->blocked_us > 0)
    g_usleep (workload->blocked_us);
  if (workload->locked_units > 0)
    {
      g_mutex_lock (&shared_lock);
      compute (workload->locked_units);
      g_mutex_unlock (&shared_lock);
    }

  add_relaxed (&finished_count, 1);
  drover_executor_execute (pool, run_task, NULL, NULL, NULL);
}

static const Workload *
find_workload (const char *name)
{
  for (gsize i = 0; i < G_N_ELEMENTS (workloads); i++)
    if (g_str_equal (workloads[i].name, name))
      return &workloads[i];

  g_error ("Unknown workload \"%s\"", name);
}

static void
print_samples (gint64 start_time, gint64 end_time)
{
  for (gint64 now = g_get_monotonic_time (); now < end_time;)
    {
      DroverExecutorCounters counters;

      g_usleep (MIN (SAMPLE_INTERVAL_US, end_time - now));
      drover_executor_get_counters (pool, &counters);
      now = g_get_monotonic_time ();
      g_print ("%f %" G_GINT64_FORMAT " %" G_GUINT64_FORMAT "\n", (double) (now - start_time) / G_USEC_PER_SEC,
               load_relaxed (&finished_count), counters.threads);
    }
}

int
main (int argc, char **argv)
{
  if (argc < 4)
    {
      g_printerr ("Usage: drover-sizing SIZE MILLISECONDS WORKLOAD...\n");
      return EXIT_FAILURE;
    }

  int size = (int) g_ascii_strtoll (argv[1], NULL, 10);
  gint64 duration = g_ascii_strtoll (argv[2], NULL, 10) * G_TIME_SPAN_MILLISECOND;
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  g_autoptr (DroverExecutorManager) manager = drover_executor_manager_new (loader);
  g_autoptr (DroverThreadPoolProfile) profile =
      drover_thread_pool_profile_build (NULL, "factory", "adaptive", "max-queue-size", -1, NULL);

  if (size > 0)
    g_object_set (profile, "factory", "fixed", "pool-size", size, NULL);
  pool = drover_executor_manager_create_pool_from_profile (manager, "bench", profile, &error);
  bench_check (pool != NULL, &error);

  gint64 start_time = g_get_monotonic_time ();

  store_relaxed (&current_workload, find_workload (argv[3]));
  for (int i = 0; i < TASK_COUNT; i++)
    bench_check (drover_executor_execute (pool, run_task, NULL, NULL, &error), &error);
  for (int i = 3; i < argc; i++)
    {
      store_relaxed (&current_workload, find_workload (argv[i]));
      print_samples (start_time, start_time + (i - 2) * duration);
    }

  store_relaxed (&current_workload, NULL);
  drover_executor_shutdown (pool);
  bench_check (drover_executor_await_termination (pool, -1, NULL, &error), &error);
  g_object_unref (pool);
  return EXIT_SUCCESS;
}
