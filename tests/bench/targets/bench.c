/* The request loop, task counter and clocks of the C and C++ benchmark targets. */

#include "bench.h"

#include <internal/atomic.h>
#include <internal/clock.h>
#include <stdio.h>

constexpr int MAX_THREADS = 4096;
constexpr gulong POLL_INTERVAL_US = 50;

typedef struct
{
  alignas (128) _Atomic gint64 tasks; /* written by one thread with release; read with acquire */
} Slot;

static Slot slots[MAX_THREADS];
static atomic_int slots_used;
static thread_local Slot *thread_slot;
static gint64 count_before_round;

void
bench_add_completed (gint64 tasks)
{
  if (G_UNLIKELY (thread_slot == NULL))
    {
      int index = atomic_fetch_add (&slots_used, 1);

      if (index >= MAX_THREADS)
        g_error ("More than %d threads have run tasks", MAX_THREADS);
      thread_slot = &slots[index];
    }

  tasks += load_relaxed (&thread_slot->tasks);
  store_release (&thread_slot->tasks, tasks);
}

gint64
bench_get_completed (void)
{
  gint64 total = -count_before_round;

  for (int i = 0; i < atomic_load (&slots_used); i++)
    total += load_acquire (&slots[i].tasks);
  return total;
}

void
bench_wait_for_completed (gint64 count)
{
  while (bench_get_completed () < count)
    g_usleep (POLL_INTERVAL_US);
}

gint64
bench_get_time (void)
{
  return read_clock_ns (CLOCK_MONOTONIC);
}

gint64
bench_get_cpu_time (void)
{
  return read_clock_ns (CLOCK_PROCESS_CPUTIME_ID);
}

gint64
bench_read_memory (const char *field)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *status = NULL;

  bench_check (g_file_get_contents ("/proc/self/status", &status, NULL, &error), &error);
  return g_ascii_strtoll (strstr (status, field) + strlen (field) + 1, NULL, 10) * 1024;
}

void
bench_check (gboolean ok, GError *const *error)
{
  if (G_UNLIKELY (!ok))
    g_error ("%s", (*error)->message);
}

static const BenchWorkload *
find_workload (const BenchWorkload *workloads, const char *name)
{
  for (; workloads != NULL && workloads->name != NULL; workloads++)
    if (g_str_equal (workloads->name, name))
      return workloads;
  return NULL;
}

int
bench_serve (const char *version, const BenchWorkload *workloads, const BenchWorkload *extra_workloads)
{
  char line[256];

  g_print ("%s\n", version);
  while (fgets (line, sizeof line, stdin) != NULL)
    {
      g_auto (GStrv) words = g_strsplit (line, " ", -1);
      const BenchWorkload *workload = find_workload (workloads, words[0]);
      BenchRequest request;
      double measurement;

      if (workload == NULL)
        workload = find_workload (extra_workloads, words[0]);
      if (workload == NULL || g_strv_length (words) != 4)
        {
          g_printerr ("Unknown workload or malformed request: %s", line);
          return EXIT_FAILURE;
        }

      request.count = g_ascii_strtoll (words[1], NULL, 10);
      request.workers = (int) g_ascii_strtoll (words[2], NULL, 10);
      request.producers = (int) g_ascii_strtoll (words[3], NULL, 10);
      count_before_round += bench_get_completed ();
      measurement = workload->run (&request);
      g_print ("%" G_GINT64_FORMAT " %f\n", bench_get_completed (), measurement);
    }

  return EXIT_SUCCESS;
}
