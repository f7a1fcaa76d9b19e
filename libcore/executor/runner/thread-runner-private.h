/* The runner whose kernel threads, the workers, serve a plugin's queue.
 *
 * Invariant: a task never stays queued while a worker is idle or the profile allows another. As in Tokio's scheduler,
 * this rests on a searching worker, here at most one. It owns the flag IDLE_SEARCHING, and polls the queue again before
 * it runs a task or parks without a timeout.
 *
 *  - A submitter first makes its task pending (it acquires a sequence number, or publishes a local push), and then
 *    reads `idle_state`. If a worker is searching, it is done. Otherwise it sets IDLE_SEARCHING on behalf of an idle or
 *    a new worker, or finds that there can be none and sets IDLE_SATURATED.
 *  - A worker first clears IDLE_SEARCHING, or clears IDLE_SATURATED on becoming idle, and then checks whether a task is
 *    pending. If one is, a worker that is about to run a task notifies another, and one about to park starts searching.
 *
 * Each side writes and then reads, all sequentially consistent, so at least one sees the other.
 * tests/executor/models/parking.pml checks this. Workers wake one after another, as each finds that tasks remain.
 *
 * The searching worker has just been notified, or spins briefly after its last task, or is in a timed park of a
 * fraction of a millisecond. A timed park has two uses. One is while a pending task's push has not completed. The other
 * is while other workers, of which there must be one, run tasks so fast that one more would only slow them, or that
 * submitters would spend their time waking it. A worker that runs out of tasks takes IDLE_SEARCHING over from the one
 * in a timed park, so an idle pool has no periodic wake-ups.
 *
 * The last worker exits only after drover_runner_try_suspend (), which makes the next submission resume the runner. */

#pragma once

#include "executor/pool/executor-private.h"
#include "runner-private.h"

#include <drover/executor/drover-thread-runner.h>

/* The flags of `idle_state`. */
enum
{
  IDLE_SEARCHING = 1 << 0,
  IDLE_SATURATED = 1 << 1, /* no worker is idle, and none may be added for a sequence number below `grow_at` */
};

/* The values of a worker's `wake_state`. */
enum
{
  WAKE_NONE,
  WAKE_SEARCH,  /* IDLE_SEARCHING has been set on its behalf */
  WAKE_RECHECK, /* the profile has changed, or the runner is stopping */
};

/* Thresholds of throughput, in tasks per millisecond. */

/* A parked worker would be notified again immediately, and tasks are too short to use more workers than CPUs. */
constexpr gint64 THROUGHPUT_LOW = 500;

/* Moving a task to another CPU takes longer than running it, unless many are queued. */
constexpr gint64 THROUGHPUT_MEDIUM = 1200;

/* A second worker would only contend for the queue. */
constexpr gint64 THROUGHPUT_HIGH = 10000;

#define DROVER_TYPE_THREAD_RUNNER (drover_thread_runner_get_type ())
G_DECLARE_FINAL_TYPE (DroverThreadRunner, drover_thread_runner, DROVER, THREAD_RUNNER, DroverRunner)

/* The pool's `finished_count` at a monotonic time. */
typedef struct
{
  gint64 time;
  guint64 finished_count;
} DroverThroughputSample;

/* When its thread exits, a worker is kept for a later thread. It is freed with the runner. */
struct _DroverWorker
{
  /* Constant. */
  DroverFutureHelper helper;
  DroverThreadRunner *runner;
  gpointer queue_state; /* from the queue's `add_worker`; or NULL */

  /* Under the runner's lock while the worker is idle or has no thread. Otherwise only its thread accesses them. */
  GList link;                 /* in `idle_workers` or `free_workers` */
  _Atomic guint32 wake_state; /* the futex word on which it parks; release by the notifier, acquire by the worker */

  /* Accessed only by its thread. */
  DroverThroughputSample park_sample; /* taken when it last parked */
  gboolean is_searching;              /* it owns IDLE_SEARCHING */
  gboolean is_only_worker;            /* its tasks are ordered after those of any earlier thread */
  gboolean is_counted_pending;        /* it is in the pool's `pending_count`, for the tasks of local queues */
  guint missed_poll_count;            /* consecutive polls that failed although a task was pending */
  guint empty_poll_count;             /* how often it has run out of tasks */
  DroverSpin spin;

  /* Relaxed, but `local_finished_count` is release and acquire. Written by its thread, and read for the pool's
   * counters. */
  _Atomic guint is_running;
  _Atomic guint64 local_pushed_count, local_finished_count;
  CACHE_LINE_PADDING;
};

struct _DroverThreadRunner
{
  DroverRunner parent_instance;

  /* Constant. */
  DroverExecutor *executor;
  DroverQueueOps ops;
  gpointer queue;
  gboolean prestart;

  /* Relaxed; written under `lock`. */
  _Atomic guint local_queue_capacity;
  _Atomic gboolean has_surplus; /* `thread_count` exceeds `max_size` */

  CACHE_LINE_PADDING;
  _Atomic guint idle_state; /* sequentially consistent */
  _Atomic guint64 grow_at;  /* relaxed; written under `lock`, before IDLE_SATURATED is set */

  CACHE_LINE_PADDING;
  _Atomic gboolean has_spinning_worker; /* relaxed; at most one worker spins */

  CACHE_LINE_PADDING;
  GMutex lock;
  GPtrArray *workers;           /* all of them, with or without a thread */
  GQueue idle_workers;          /* the most recently parked first, so that the others can time out */
  GQueue free_workers;          /* those with no thread */
  DroverWorker *timed_searcher; /* the idle worker that owns IDLE_SEARCHING during a timed park; or NULL */
  guint thread_count, peak_thread_count;
  guint core_size, max_size;
  guint growth_queue_length; /* how many tasks must be queued before the pool grows beyond `core_size` */
  gint64 keep_alive_us;
  gboolean allows_core_timeout;
  gboolean is_stopping;

  gpointer take_back_queue_state; /* the queue's `worker` argument for `take_back`, whose calls do not overlap */
  _Atomic guint64 local_taken_back_count; /* relaxed */
};

static inline DroverThroughputSample
drover_thread_runner_take_sample (DroverThreadRunner *self)
{
  return (DroverThroughputSample) { g_get_monotonic_time (),
                                    load_relaxed (&self->executor->completion.finished_count) };
}

/* Sets IDLE_SEARCHING. Fails if it was already set. */
static inline gboolean
drover_thread_runner_try_begin_search (DroverThreadRunner *self)
{
  return !(atomic_load (&self->idle_state) & IDLE_SEARCHING)
         && !(atomic_fetch_or (&self->idle_state, IDLE_SEARCHING) & IDLE_SEARCHING);
}

static inline gboolean
drover_thread_runner_has_pending (DroverThreadRunner *self)
{
  return self->ops.has_pending (self->queue, drover_executor_get_submitted_count (self->executor));
}

/* thread-runner.c */

/* Unparks an idle worker to search, or starts a new one, or sets IDLE_SATURATED. */
void drover_thread_runner_wake_worker (DroverThreadRunner *self);

/* The submitter's half of the protocol, for the pending task with this @sequence. */
static inline void
drover_thread_runner_notify (DroverThreadRunner *self, guint64 sequence)
{
  guint idle_state = atomic_load (&self->idle_state);

  if (G_UNLIKELY (idle_state == 0 || (idle_state == IDLE_SATURATED && sequence >= load_relaxed (&self->grow_at))))
    drover_thread_runner_wake_worker (self);
}

void drover_thread_runner_notify_if_pending (DroverThreadRunner *self);

/* Moves @worker to `free_workers`. Its thread must then exit. */
void drover_thread_runner_remove_worker_locked (DroverThreadRunner *self, DroverWorker *worker);

/* worker.c */

[[nodiscard]] DroverWorker *drover_worker_new (DroverThreadRunner *runner, gpointer queue_state);
void drover_worker_run_thread (gpointer worker);

/* Pushes @task to the local queue of @self, which is the calling thread, unless that has @capacity tasks. */
G_ALWAYS_INLINE static inline gboolean
drover_worker_push_local (DroverWorker *self, const DroverTask *task, guint capacity)
{
  if (G_UNLIKELY (!self->runner->ops.push_local (self->runner->queue, self->queue_state, task, capacity)))
    return FALSE;

  drover_thread_runner_notify (self->runner, 0);
  return TRUE;
}

/* The same, for a new task of the worker's pool, @executor. It also fails if that is shut down. */
G_ALWAYS_INLINE static inline gboolean
drover_worker_try_push_local (DroverWorker *self, DroverExecutor *executor, DroverTask *task)
{
  if (G_UNLIKELY ((atomic_load (&executor->admission.state) & ADMISSION_SHUT_DOWN)
                  || executor->generation != drover_fork_generation))
    return FALSE;

  task->tag |= TASK_LOCAL;
  if (G_UNLIKELY (!drover_worker_push_local (self, task, load_relaxed (&self->runner->local_queue_capacity))))
    {
      task->tag &= ~(guint64) TASK_LOCAL;
      return FALSE;
    }

  add_single_writer (&self->local_pushed_count, 1);
  return TRUE;
}

/* worker-idle.c */

typedef enum
{
  PARK_REASON_EMPTY,     /* the worker found no task */
  PARK_REASON_REDUNDANT, /* the other workers keep up without it */
} DroverParkReason;

/* Returns TRUE when the worker should poll the queue again, or FALSE if it has been removed and its thread must
 * exit. */
gboolean drover_worker_park (DroverWorker *self, DroverParkReason reason);

/* Returns the tasks per millisecond that the pool has finished since the worker last parked. */
gint64 drover_worker_measure_throughput (DroverWorker *self);

/* Returns whether the worker would only slow down the others that are unparked. */
gboolean drover_worker_is_redundant (DroverWorker *self);
