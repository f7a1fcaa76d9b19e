/* Parks idle workers, and removes those that time out. See thread-runner-private.h for the invariants. */

#include "executor/thread/wait-private.h"
#include "thread-runner-private.h"

/* The length of a timed park, and so the longest that a task can wait for the searching worker. */
constexpr gint64 TIMED_PARK_US = 200;

/* With at most this many unfinished tasks, the unparked workers are keeping up. */
constexpr guint MAX_SHORT_QUEUE_LENGTH = 8;

typedef enum
{
  IDLE_ACTION_POLL,
  IDLE_ACTION_TIMED_PARK,
  IDLE_ACTION_PARK,
} IdleAction;

static guint
count_other_unparked_locked (DroverThreadRunner *runner)
{
  return runner->thread_count - runner->idle_workers.length - 1;
}

/* The worker's half of the protocol. It owns IDLE_SEARCHING afterwards, unless the result is IDLE_ACTION_PARK. */
static IdleAction
choose_idle_action_locked (DroverWorker *self, DroverParkReason reason)
{
  DroverThreadRunner *runner = self->runner;

  if (count_other_unparked_locked (runner) == 0)
    reason = PARK_REASON_EMPTY;

  if (reason == PARK_REASON_REDUNDANT && (self->is_searching || drover_thread_runner_try_begin_search (runner)))
    {
      atomic_fetch_and (&runner->idle_state, ~IDLE_SATURATED);
      return IDLE_ACTION_TIMED_PARK;
    }

  if (reason == PARK_REASON_EMPTY && runner->timed_searcher != NULL && !load_relaxed (&runner->has_spinning_worker))
    {
      runner->timed_searcher = NULL;
      self->is_searching = TRUE;
    }

  atomic_fetch_and (&runner->idle_state, ~(IDLE_SATURATED | (self->is_searching ? IDLE_SEARCHING : 0)));
  if (!drover_thread_runner_has_pending (runner) || !drover_thread_runner_try_begin_search (runner))
    return IDLE_ACTION_PARK;

  return self->missed_poll_count++ == 0 ? IDLE_ACTION_POLL : IDLE_ACTION_TIMED_PARK;
}

/* Returns TRUE, with the lock released, if the worker was woken. Returns FALSE, with the lock held, at @deadline. */
static gboolean
wait_for_wakeup (DroverWorker *self, gint64 deadline)
{
  g_mutex_unlock (&self->runner->lock);
  do
    drover_futex_wait (&self->wake_state, WAKE_NONE, deadline);
  while (load_acquire (&self->wake_state) == WAKE_NONE && (deadline < 0 || g_get_monotonic_time () < deadline));

  if (load_acquire (&self->wake_state) == WAKE_NONE)
    {
      g_mutex_lock (&self->runner->lock);
      if (load_acquire (&self->wake_state) == WAKE_NONE)
        return FALSE;
      g_mutex_unlock (&self->runner->lock);
    }

  return TRUE;
}

static gboolean
may_time_out (DroverThreadRunner *runner)
{
  return runner->allows_core_timeout || runner->thread_count > runner->core_size;
}

/* Returns FALSE if the keep-alive time has expired and the worker has been removed. */
static gboolean
park_and_unlock (DroverWorker *self, IdleAction action)
{
  DroverThreadRunner *runner = self->runner;
  gboolean was_woken = FALSE;

  self->park_sample = drover_thread_runner_take_sample (runner);
  store_relaxed (&self->wake_state, WAKE_NONE);
  g_queue_push_head_link (&runner->idle_workers, &self->link);

  if (action == IDLE_ACTION_TIMED_PARK)
    {
      runner->timed_searcher = self;
      was_woken = wait_for_wakeup (self, self->park_sample.time + TIMED_PARK_US);
      if (!was_woken && runner->timed_searcher == self)
        {
          runner->timed_searcher = NULL;
          g_queue_unlink (&runner->idle_workers, &self->link);
          g_mutex_unlock (&runner->lock);
          self->is_searching = TRUE;
          return TRUE;
        }
    }

  while (!was_woken
         && !wait_for_wakeup (self, drover_deadline_after (may_time_out (runner) ? runner->keep_alive_us : -1)))
    if (may_time_out (runner) && (runner->thread_count > 1 || drover_runner_try_suspend (DROVER_RUNNER (runner))))
      {
        g_queue_unlink (&runner->idle_workers, &self->link);
        drover_thread_runner_remove_worker_locked (runner, self);
        g_mutex_unlock (&runner->lock);
        return FALSE;
      }

  self->is_searching = load_relaxed (&self->wake_state) == WAKE_SEARCH;
  return TRUE;
}

gint64
drover_worker_measure_throughput (DroverWorker *self)
{
  if (load_relaxed (&self->runner->executor->completion.finished_count) == self->park_sample.finished_count)
    return 0;

  DroverThroughputSample now = drover_thread_runner_take_sample (self->runner);

  return (gint64) (now.finished_count - self->park_sample.finished_count) * 1000
         / (now.time - self->park_sample.time + 1);
}

gboolean
drover_worker_is_redundant (DroverWorker *self)
{
  DroverThreadRunner *runner = self->runner;
  gint64 throughput = drover_worker_measure_throughput (self);

  if (throughput < THROUGHPUT_LOW)
    return FALSE;

  guint64 finished_count = load_relaxed (&runner->executor->completion.finished_count);
  gboolean is_one_worker_enough =
      throughput >= THROUGHPUT_HIGH
      || (throughput >= THROUGHPUT_MEDIUM
          && drover_executor_get_submitted_count (runner->executor) <= finished_count + MAX_SHORT_QUEUE_LENGTH);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&runner->lock);

  return count_other_unparked_locked (runner) >= (is_one_worker_enough ? 1 : drover_get_cached_cpu_count ());
}

gboolean
drover_worker_park (DroverWorker *self, DroverParkReason reason)
{
  DroverThreadRunner *runner = self->runner;

  /* Do not let the queue free memory while a task is pending: a push that is late is often waiting to allocate. */
  if (runner->ops.rest != NULL && reason == PARK_REASON_EMPTY && !drover_thread_runner_has_pending (runner))
    runner->ops.rest (runner->queue, self->queue_state);

  for (;; reason = PARK_REASON_REDUNDANT)
    {
      g_mutex_lock (&runner->lock);
      if (runner->is_stopping)
        {
          drover_thread_runner_remove_worker_locked (runner, self);
          g_mutex_unlock (&runner->lock);
          return FALSE;
        }

      /* A surplus worker returns to its loop, which removes it. If it parked, it could miss the new `max_size`. */
      IdleAction action =
          runner->thread_count > runner->max_size ? IDLE_ACTION_POLL : choose_idle_action_locked (self, reason);

      if (action == IDLE_ACTION_POLL)
        {
          self->is_searching = self->is_searching || runner->thread_count <= runner->max_size;
          g_mutex_unlock (&runner->lock);
          return TRUE;
        }

      if (!park_and_unlock (self, action))
        return FALSE;
      if (!self->is_searching || !drover_worker_is_redundant (self))
        return TRUE;
    }
}
