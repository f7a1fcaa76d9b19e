/* The workloads of priority pools. They bound the queue, because GThreadPool's sorted insertion takes linear time. */

#include "priority.h"

#include <stdatomic.h>

constexpr gint64 MAX_UNFINISHED_TASKS = 1000;
constexpr gint64 TASKS_PER_CHECK = 100;
constexpr int PRIORITY_BITS = 3;

static atomic_int blocked_count;

/* A task whose @data is not NULL waits for that mutex. */
static void
run_task (gpointer data)
{
  if (data == NULL)
    {
      bench_add_completed (1);
      return;
    }

  atomic_fetch_add (&blocked_count, 1);
  g_mutex_lock (data);
  g_mutex_unlock (data);
  atomic_fetch_sub (&blocked_count, 1);
}

static void
submit_tasks (gint64 first, gint64 end)
{
  for (gint64 i = first; i < end; i++)
    priority_pool_submit ((int) ((guint32) i * (guint32) i * 2'654'435'761U >> (32 - PRIORITY_BITS)), NULL);
}

static void
yield_until_completed (gint64 count)
{
  while (bench_get_completed () < count)
    g_thread_yield ();
}

static void
yield_until_blocked (int count)
{
  while (atomic_load (&blocked_count) != count)
    g_thread_yield ();
}

static double
finish_round (const BenchRequest *request, gint64 start)
{
  yield_until_completed (request->count);

  double measurement = (double) (bench_get_time () - start) / (double) request->count;

  priority_pool_close ();
  return measurement;
}

static double
run_stream (const BenchRequest *request)
{
  priority_pool_open (request->workers, run_task);

  gint64 start = bench_get_time ();

  for (gint64 first = 0; first < request->count; first += TASKS_PER_CHECK)
    {
      yield_until_completed (first + TASKS_PER_CHECK - MAX_UNFINISHED_TASKS);
      submit_tasks (first, MIN (first + TASKS_PER_CHECK, request->count));
    }

  return finish_round (request, start);
}

static double
run_backlog (const BenchRequest *request)
{
  static GMutex blocking_lock;

  priority_pool_open (request->workers, run_task);

  gint64 start = bench_get_time ();

  for (gint64 first = 0; first < request->count; first += MAX_UNFINISHED_TASKS)
    {
      yield_until_completed (first);
      yield_until_blocked (0);
      g_mutex_lock (&blocking_lock);
      for (int i = 0; i < request->workers; i++)
        priority_pool_submit (0, &blocking_lock);
      yield_until_blocked (request->workers);
      submit_tasks (first, MIN (first + MAX_UNFINISHED_TASKS, request->count));
      g_mutex_unlock (&blocking_lock);
    }

  return finish_round (request, start);
}

const BenchWorkload priority_workloads[] = {
  { "priority", run_stream },
  { "priority-backlog", run_backlog },
  { NULL, NULL },
};
