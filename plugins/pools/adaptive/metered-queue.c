/* A FIFO queue that measures the workers that consume it.
 *
 * Each worker counts its own tasks, so a task costs no shared write and no clock read. A worker's next call after a
 * successful pop shows that the task has finished. Between tasks, a worker also reports its thread's scheduler times,
 * at most once per period. Only the thread itself can read them exactly: the kernel updates those of a waiting thread
 * when it next runs. The workers' periods are staggered, so that every sample has an equal share of the reports. */

#include "metered-queue.h"

#include "../common/fifo.h"

#include <fcntl.h>
#include <internal/atomic.h>
#include <internal/clock.h>
#include <unistd.h>

/* A report takes a few microseconds, so the period lengthens with the number of threads. */
constexpr gint64 MIN_REPORT_PERIOD_US = 5000;
constexpr gint64 REPORT_PERIOD_PER_THREAD_US = 400;

typedef struct
{
  /* Accessed only by the worker's thread. */
  FifoCursor cursor;

  _Atomic gboolean is_report_due; /* relaxed; set by the sampler, and cleared by the worker's thread */

  /* Relaxed; written only by the worker's thread. */
  _Atomic guint64 started_count, finished_count;
  _Atomic gint64 thread_time, cpu_time_ns, run_queue_time_ns;
  CACHE_LINE_PADDING;
} Worker;

struct _MeteredQueue
{
  /* Constant. */
  Fifo *fifo;
  DroverRunner *runner; /* unowned */

  CACHE_LINE_PADDING;

  /* Accessed only by the sampler. */
  gint64 request_time;
  guint next_reporter_index;

  GMutex lock;
  GPtrArray *workers; /* of Worker; under `lock` */
};

/* Returns how long the calling thread has waited for a CPU, or 0 if that is unavailable. The wait then counts as
 * blocked time, and throughput alone limits the size. */
static gint64
read_run_queue_time_ns (void)
{
  char text[80];
  int fd = open ("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);

  if (fd < 0)
    return 0;

  gssize length = read (fd, text, sizeof text - 1);

  close (fd);
  text[MAX (length, 0)] = '\0';

  const char *second_field = strchr (text, ' ');

  return second_field != NULL ? g_ascii_strtoll (second_field, NULL, 10) : 0;
}

static G_GNUC_NO_INLINE void
report_thread_times (Worker *worker)
{
  /* These belong to the thread, because a Worker outlives it and passes to another. */
  static thread_local gint64 report_time, reported_cpu_time_ns, reported_run_queue_time_ns;
  gint64 now = g_get_monotonic_time ();
  gint64 cpu_time_ns = read_clock_ns (CLOCK_THREAD_CPUTIME_ID);
  gint64 run_queue_time_ns = read_run_queue_time_ns ();

  run_queue_time_ns = MAX (run_queue_time_ns, reported_run_queue_time_ns);
  add_single_writer (&worker->thread_time,
                     report_time != 0 ? now - report_time : (cpu_time_ns + run_queue_time_ns) / 1000);
  add_single_writer (&worker->cpu_time_ns, cpu_time_ns - reported_cpu_time_ns);
  add_single_writer (&worker->run_queue_time_ns, run_queue_time_ns - reported_run_queue_time_ns);
  report_time = now;
  reported_cpu_time_ns = cpu_time_ns;
  reported_run_queue_time_ns = run_queue_time_ns;
}

static void
record_finished (Worker *worker)
{
  store_relaxed (&worker->finished_count, load_relaxed (&worker->started_count));
}

static void
push_task (gpointer queue, const DroverTask *task, guint64 sequence)
{
  fifo_push (((MeteredQueue *) queue)->fifo, task, sequence);
}

static DroverPop
pop_task (gpointer queue, gpointer data, DroverTask *task)
{
  MeteredQueue *self = queue;
  Worker *worker = data;

  if (G_UNLIKELY (load_relaxed (&worker->is_report_due))
      && load_relaxed (&worker->finished_count) != load_relaxed (&worker->started_count))
    {
      store_relaxed (&worker->is_report_due, FALSE);
      report_thread_times (worker);
    }
  record_finished (worker);

  DroverPop result = fifo_pop (self->fifo, &worker->cursor, task);

  add_single_writer (&worker->started_count, result == DROVER_POP_TAKEN);
  return result;
}

static gboolean
has_pending_tasks (gpointer queue, guint64 submitted_count)
{
  return fifo_has_pending (((MeteredQueue *) queue)->fifo, submitted_count);
}

static gpointer
add_worker (gpointer queue)
{
  MeteredQueue *self = queue;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Worker *worker = g_new0 (Worker, 1);

  g_ptr_array_add (self->workers, worker);
  return worker;
}

static void
rest_worker (gpointer queue, gpointer data)
{
  Worker *worker = data;

  record_finished (worker);
  fifo_trim (((MeteredQueue *) queue)->fifo, &worker->cursor);
}

static void
free_queue (gpointer queue)
{
  g_autofree MeteredQueue *self = queue;

  for (guint i = 0; i < self->workers->len; i++)
    rest_worker (self, self->workers->pdata[i]);
  g_ptr_array_unref (self->workers);
  fifo_free (self->fifo);
  g_mutex_clear (&self->lock);
}

DroverRunner *
metered_queue_create_runner (MeteredQueue **queue)
{
  static const DroverQueueOps ops = { push_task, pop_task, has_pending_tasks, free_queue, add_worker, rest_worker };
  MeteredQueue *self = *queue = g_new0 (MeteredQueue, 1);

  g_mutex_init (&self->lock);
  self->fifo = fifo_new ();
  self->workers = g_ptr_array_new_with_free_func (g_free);
  self->runner = drover_thread_runner_new (&ops, self, FALSE);
  return self->runner;
}

/* Asks as many workers as are due since the last call, in turn. */
static void
request_reports_locked (MeteredQueue *self, gint64 now, guint thread_count)
{
  gint64 period = MAX (MIN_REPORT_PERIOD_US, thread_count * REPORT_PERIOD_PER_THREAD_US);
  gint64 request_count = (MIN (now - self->request_time, period) * self->workers->len + period - 1) / period;

  self->request_time = now;
  for (gint64 i = 0; i < request_count && self->workers->len > 0; i++)
    {
      Worker *worker = self->workers->pdata[self->next_reporter_index++ % self->workers->len];

      store_relaxed (&worker->is_report_due, TRUE);
    }
}

PoolSample
metered_queue_take_sample (MeteredQueue *self, guint thread_count)
{
  PoolSample sample = { .process_cpu_time = read_clock_ns (CLOCK_PROCESS_CPUTIME_ID) / 1000 };

  g_mutex_lock (&self->lock);
  sample.time = g_get_monotonic_time ();
  for (guint i = 0; i < self->workers->len; i++)
    {
      Worker *worker = self->workers->pdata[i];

      sample.finished_count += load_relaxed (&worker->finished_count);
      sample.started_count += load_relaxed (&worker->started_count);
      sample.thread_time += load_relaxed (&worker->thread_time);
      sample.cpu_time += load_relaxed (&worker->cpu_time_ns) / 1000;
      sample.run_queue_time += load_relaxed (&worker->run_queue_time_ns) / 1000;
    }
  request_reports_locked (self, sample.time, thread_count);
  g_mutex_unlock (&self->lock);

  guint64 issued_count = drover_runner_get_issued (self->runner);

  sample.submitted_count = MAX (issued_count, sample.started_count);
  return sample;
}
