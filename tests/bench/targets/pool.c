/* The thread pool workloads. tests/bench/README.md describes each of them. */

#include "pool.h"

#include <stdatomic.h>
#include <sys/resource.h>

constexpr gulong MILLISECOND = 1000; /* in microseconds, the unit of g_usleep() */

#define NON_NULL_DATA GINT_TO_POINTER (1)

static void
run_empty_task (G_GNUC_UNUSED gpointer data)
{
  bench_add_completed (1);
}

static gpointer
submit_tasks (gpointer count)
{
  for (gsize i = 0; i < GPOINTER_TO_SIZE (count); i++)
    pool_submit (NON_NULL_DATA);
  pool_flush ();
  return NULL;
}

double
pool_measure_flood (const BenchRequest *request)
{
  g_autoptr (GPtrArray) producer_threads = g_ptr_array_new ();
  gint64 tasks_per_producer = request->count / request->producers;
  gint64 start = bench_get_time ();

  for (int i = 1; i < request->producers; i++)
    g_ptr_array_add (producer_threads, g_thread_new ("producer", submit_tasks, GSIZE_TO_POINTER (tasks_per_producer)));
  submit_tasks (GSIZE_TO_POINTER (request->count - tasks_per_producer * producer_threads->len));
  for (guint i = 0; i < producer_threads->len; i++)
    g_thread_join (producer_threads->pdata[i]);
  bench_wait_for_completed (request->count);

  return (double) (bench_get_time () - start) / (double) request->count;
}

static double
close_and_return (double measurement)
{
  pool_close ();
  return measurement;
}

static double
run_flood (const BenchRequest *request)
{
  pool_open (request->workers, run_empty_task);
  return close_and_return (pool_measure_flood (request));
}

alignas (128) static _Atomic gint64 remaining_count;

static void
decrement_remaining_count (G_GNUC_UNUSED gpointer data)
{
  atomic_fetch_sub (&remaining_count, 1);
}

static double
run_countdown (const BenchRequest *request)
{
  gint64 start;

  atomic_store (&remaining_count, request->count);
  pool_open (request->workers, decrement_remaining_count);
  start = bench_get_time ();
  submit_tasks (GSIZE_TO_POINTER (request->count));
  while (atomic_load (&remaining_count) > 0)
    g_usleep (50);

  double measurement = close_and_return ((double) (bench_get_time () - start) / (double) request->count);

  bench_add_completed (request->count - atomic_load (&remaining_count));
  return measurement;
}

/* @data is the number of tasks in the tree rooted at this task. */
static void
run_nested_task (gpointer data)
{
  gsize descendant_count = GPOINTER_TO_SIZE (data) - 1;

  if (descendant_count > 0)
    pool_submit (GSIZE_TO_POINTER (descendant_count - descendant_count / 2));
  if (descendant_count > 1)
    pool_submit (GSIZE_TO_POINTER (descendant_count / 2));
  bench_add_completed (1);
}

static double
run_nested (const BenchRequest *request)
{
  gint64 start;

  pool_open (request->workers, run_nested_task);
  start = bench_get_time ();
  pool_submit (GSIZE_TO_POINTER (request->count));
  pool_flush ();
  bench_wait_for_completed (request->count);
  return close_and_return ((double) (bench_get_time () - start) / (double) request->count);
}

static double
run_roundtrip (const BenchRequest *request)
{
  gint64 start;

  pool_open (request->workers, run_empty_task);
  start = bench_get_time ();
  for (gint64 i = 0; i < request->count; i++)
    pool_call (NON_NULL_DATA);
  return close_and_return ((double) (bench_get_time () - start) / (double) request->count);
}

static void
submit_at_intervals (gint64 *times, gint64 count, gulong interval)
{
  for (gint64 i = 0; i < count; i++)
    {
      g_usleep (interval);
      times[i] = bench_get_time ();
      pool_submit (&times[i]);
    }
  pool_flush ();
  bench_wait_for_completed (count);
}

static void
record_start_delay (gpointer data)
{
  gint64 *time = data;

  *time = bench_get_time () - *time;
  bench_add_completed (1);
}

static int
compare_times (const void *a, const void *b)
{
  return (*(const gint64 *) a > *(const gint64 *) b) - (*(const gint64 *) a < *(const gint64 *) b);
}

static double
run_wake (const BenchRequest *request)
{
  g_autofree gint64 *delays = g_new (gint64, request->count);
  gint64 middle = request->count / 2;

  pool_open (request->workers, record_start_delay);
  submit_at_intervals (delays, request->count, 2UL * MILLISECOND);
  qsort (delays, request->count, sizeof *delays, compare_times);
  return close_and_return ((double) delays[middle]);
}

static double
run_trickle (const BenchRequest *request)
{
  g_autofree gint64 *times = g_new (gint64, request->count);
  gint64 start;

  pool_open (request->workers, run_empty_task);
  start = bench_get_cpu_time ();
  submit_at_intervals (times, request->count, MILLISECOND);
  return close_and_return ((double) (bench_get_cpu_time () - start) / (double) request->count);
}

static long
count_switches_of_other_threads (void)
{
  struct rusage process;
  struct rusage thread;

  getrusage (RUSAGE_SELF, &process);
  getrusage (RUSAGE_THREAD, &thread);
  return process.ru_nvcsw - thread.ru_nvcsw;
}

/* `request->count` is both the number of warm-up tasks and the idle period in milliseconds. */
static double
run_idle (const BenchRequest *request)
{
  long before;

  pool_open (request->workers, run_empty_task);
  pool_measure_flood (request);
  g_usleep (50UL * MILLISECOND);
  before = count_switches_of_other_threads ();
  g_usleep (request->count * MILLISECOND);
  return close_and_return ((double) (count_switches_of_other_threads () - before));
}

constexpr gint64 WORK_NANOSECONDS = 10'000;

/* Uses WORK_NANOSECONDS of CPU time. A long gap between clock readings means preemption, and is not counted. */
static void
burn_cpu (G_GNUC_UNUSED gpointer data)
{
  gint64 previous = bench_get_time ();

  for (gint64 worked = 0; worked < WORK_NANOSECONDS;)
    {
      gint64 now = bench_get_time ();

      if (now - previous < WORK_NANOSECONDS / 10)
        worked += now - previous;
      previous = now;
    }
  bench_add_completed (1);
}

static double
run_efficiency (const BenchRequest *request)
{
  gint64 min_duration = request->count * WORK_NANOSECONDS / request->workers;
  gint64 start;

  pool_open (request->workers, burn_cpu);
  start = bench_get_time ();
  submit_tasks (GSIZE_TO_POINTER (request->count));

  /* Polling for completion takes a core from the tasks, so sleep until the earliest possible completion time. */
  gint64 remaining = start + min_duration - bench_get_time ();

  g_usleep (MAX (remaining, 0) / 1000);
  bench_wait_for_completed (request->count);
  return close_and_return (100.0 * (double) min_duration / (double) (bench_get_time () - start));
}

static atomic_bool latch_is_open;

static void
wait_for_latch (G_GNUC_UNUSED gpointer data)
{
  while (!atomic_load (&latch_is_open))
    g_usleep (MILLISECOND);
  bench_add_completed (1);
}

/* Returns the resident bytes per task of a burst: while all are queued or, if @drained, after all have run. */
static double
measure_burst (const BenchRequest *request, gboolean drained)
{
  gint64 before;
  gint64 after;

  atomic_store (&latch_is_open, FALSE);
  pool_open (request->workers, wait_for_latch);
  before = bench_read_memory ("VmRSS");
  submit_tasks (GSIZE_TO_POINTER (request->count));
  after = bench_read_memory ("VmRSS");

  atomic_store (&latch_is_open, TRUE);
  bench_wait_for_completed (request->count);
  if (drained)
    {
      g_usleep (100UL * MILLISECOND);
      after = bench_read_memory ("VmRSS");
    }
  return close_and_return ((double) (after - before) / (double) request->count);
}

static double
run_queued (const BenchRequest *request)
{
  return measure_burst (request, FALSE);
}

static double
run_drained (const BenchRequest *request)
{
  return measure_burst (request, TRUE);
}

const BenchWorkload pool_workloads[] = {
  { "flood", run_flood },
  { "nested", run_nested },
  { "roundtrip", run_roundtrip },
  { "wake", run_wake },
  { "trickle", run_trickle },
  { "idle", run_idle },
  { "efficiency", run_efficiency },
  { "queued", run_queued },
  { "drained", run_drained },
  { "countdown", run_countdown },
  { NULL, NULL },
};
