/* A scheduled pool's timers, and the timer thread, which submits each to the pool when it is due and runs no task
 * itself. It completes the timers of drover_future_timeout () directly, so that they need no free worker.
 *
 * `count` is incremented when a future becomes FUTURE_SCHEDULED, and decremented later by the thread that moved it out
 * of that phase. While `count` is not 0, the queue holds one pending count on the pool. So the pool stays alive during
 * a concurrent drover_future_cancel (), and is not quiescent while a timer moves to the runner's queue. */

#include "executor/future/slab-private.h"
#include "executor/runner/runner-private.h"
#include "timer-heap-private.h"
#include "timer-queue-private.h"

/* If the pool cannot start a thread for a due timer, the timer is retried after this delay. */
constexpr gint64 RETRY_DELAY_NS = 100'000'000;

/* With at least this many timers, new futures are allocated from slabs. */
constexpr guint SLAB_THRESHOLD = 16384;

/* Special values of `parked_until_ns`. */
constexpr gint64 NOT_PARKED = 0;
constexpr gint64 NO_DEADLINE = G_MAXINT64;

struct _DroverTimerQueue
{
  /* Constant. */
  DroverTimers interface;
  DroverExecutor *executor;

  GMutex lock;
  DroverTimerHeap heap; /* owns a reference to each future; it passes to the thread that changes the future's phase */
  guint count;
  DroverSlabAllocator slabs;
  gboolean is_started;
  gboolean is_stopping;
  DroverThread *thread;
  gint64 parked_until_ns;
};

static void
free_queue (DroverTimers *timers)
{
  DroverTimerQueue *self = (DroverTimerQueue *) timers;

  g_mutex_clear (&self->lock);
  drover_slab_allocator_clear (&self->slabs);
  g_free (self->heap.timers);
  g_free (self);
}

static void
wake_thread_locked (DroverTimerQueue *self)
{
  if (self->parked_until_ns != NOT_PARKED)
    drover_thread_unpark (self->thread);
  self->parked_until_ns = NOT_PARKED;
}

static void
insert_locked (DroverTimerQueue *self, DroverFuture *future, gint64 due_time_ns)
{
  self->count++;
  drover_timer_heap_insert (&self->heap, due_time_ns, future);
  if (due_time_ns < self->parked_until_ns)
    wake_thread_locked (self);
}

static void
subtract_count_and_unlock (DroverTimerQueue *self, guint removed_count)
{
  gboolean is_now_empty = removed_count > 0 && (self->count -= removed_count) == 0;

  if (self->count % SLAB_THRESHOLD == 0)
    drover_slab_allocator_trim (&self->slabs, self->count > 0);
  g_mutex_unlock (&self->lock);
  if (is_now_empty)
    drover_executor_remove_pending (self->executor);
}

/* The timer is counted until it has been published, so a drain waits for its inline continuations. */
static void
complete_timeout_and_unlock (DroverTimerQueue *self, DroverFuture *future)
{
  gboolean is_claimed = drover_future_try_transition (future, FUTURE_SCHEDULED, DROVER_FUTURE_STATE_RUNNING);

  g_mutex_unlock (&self->lock);
  if (!is_claimed)
    return;

  drover_executor_record_unsequenced_finished (self->executor, 1);
  drover_future_publish (future, DROVER_FUTURE_STATE_COMPLETED);
  drover_future_unref (future);
  g_mutex_lock (&self->lock);
  subtract_count_and_unlock (self, 1);
}

/* Submits under the lock, so that a forced shutdown finds the task either in the heap or in the pool. */
static void
fire_and_unlock (DroverTimerQueue *self, DroverFuture *future, gint64 now)
{
  g_autoptr (DroverFuture) cancelled_future = NULL;
  g_autoptr (GError) error = NULL;

  drover_timer_heap_remove (&self->heap, future);
  if (future->func == drover_future_expire_timeout)
    {
      complete_timeout_and_unlock (self, future);
      return;
    }

  gboolean is_claimed = drover_future_try_transition (future, FUTURE_SCHEDULED, DROVER_FUTURE_STATE_PENDING);

  if (is_claimed && !drover_executor_admit_timer (self->executor, future, &error))
    {
      g_debug ("retrying a timer in %" G_GINT64_FORMAT " ms: %s", RETRY_DELAY_NS / 1'000'000, error->message);
      if (drover_future_try_transition (future, DROVER_FUTURE_STATE_PENDING, FUTURE_SCHEDULED))
        insert_locked (self, future, now + RETRY_DELAY_NS);
      else
        cancelled_future = future;
    }

  subtract_count_and_unlock (self, is_claimed);
}

static void
run_timer_thread (gpointer data)
{
  DroverTimerQueue *self = data;

  g_mutex_lock (&self->lock);
  self->thread = drover_thread_get_current ();

  while (!self->is_stopping)
    {
      const DroverTimer *first = drover_timer_heap_peek (&self->heap);
      gint64 due_time_ns = first != NULL ? first->due_time_ns : NO_DEADLINE;
      gint64 now = read_clock_ns (CLOCK_MONOTONIC);

      if (first != NULL && due_time_ns <= now)
        fire_and_unlock (self, first->future, now);
      else
        {
          self->parked_until_ns = due_time_ns;
          g_mutex_unlock (&self->lock);
          drover_thread_park (due_time_ns == NO_DEADLINE ? -1 : due_time_ns / 1000 + 1);
        }

      g_mutex_lock (&self->lock);
      self->parked_until_ns = NOT_PARKED;
    }

  g_mutex_unlock (&self->lock);
}

static gboolean
check_periodic (DroverExecutor *executor, DroverRepeat repeat, GError **error)
{
  if (repeat == DROVER_REPEAT_NEVER || drover_executor_allows_periodic (executor))
    return TRUE;

  g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the pool \"%s\" accepts no more periodic tasks",
               executor->group.name);
  return FALSE;
}

static gboolean
start_thread_locked (DroverTimerQueue *self, GError **error)
{
  if (!self->is_started
      && !(self->is_started =
               drover_runner_start_service_thread (self->executor->runner, run_timer_thread, self, error)))
    g_prefix_error (error, "the pool \"%s\" cannot start its timer thread: ", self->executor->group.name);
  return self->is_started;
}

static gboolean
start_thread (DroverTimers *timers, GError **error)
{
  DroverTimerQueue *self = (DroverTimerQueue *) timers;

  if (!drover_executor_add_pending_if_open (self->executor, error))
    return FALSE;

  g_mutex_lock (&self->lock);

  gboolean is_started = start_thread_locked (self, error);

  g_mutex_unlock (&self->lock);
  drover_executor_remove_pending (self->executor);
  return is_started;
}

DroverFuture *
drover_timer_queue_allocate_and_lock (DroverTimerQueue *self, DroverRepeat repeat, GError **error)
{
  DroverExecutor *executor = self->executor;

  /* A shutdown sets its flags before it takes this lock to remove the timers, so none can be added afterwards. */
  g_mutex_lock (&self->lock);
  if (!check_periodic (executor, repeat, error)
      || !(self->count == 0 ? drover_executor_add_pending_if_open (executor, error)
                            : drover_executor_check_open (executor, error)))
    {
      g_mutex_unlock (&self->lock);
      return NULL;
    }

  if (!start_thread_locked (self, error))
    {
      g_mutex_unlock (&self->lock);
      drover_executor_remove_pending (executor);
      return NULL;
    }

  return self->count >= SLAB_THRESHOLD ? drover_slab_allocate_future (&self->slabs) : drover_future_allocate ();
}

void
drover_timer_queue_add_and_unlock (DroverTimerQueue *self, DroverFuture *future, gint64 due_time_ns)
{
  store_relaxed (&future->state, FUTURE_SCHEDULED);
  insert_locked (self, future, due_time_ns);
  g_mutex_unlock (&self->lock);
}

/* The caller is the task that has just run and is not yet counted as finished, so the pool cannot be quiescent. */
static gboolean
reschedule_timer (DroverTimers *timers, DroverFuture *future)
{
  DroverTimerQueue *self = (DroverTimerQueue *) timers;
  DroverFutureExtra *extra = future->extra;
  gint64 base_time_ns =
      future->repeat == DROVER_REPEAT_FIXED_RATE ? extra->due_time_ns : read_clock_ns (CLOCK_MONOTONIC);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!drover_executor_allows_periodic (self->executor)
      || !drover_future_try_transition (future, DROVER_FUTURE_STATE_RUNNING, FUTURE_SCHEDULED))
    return FALSE;

  if (self->count == 0)
    drover_executor_add_pending_from_worker (self->executor);

  extra->due_time_ns = base_time_ns + extra->period_ns;
  insert_locked (self, drover_future_ref (future), extra->due_time_ns);
  return TRUE;
}

void
drover_timer_queue_remove (DroverTimerQueue *self, DroverFuture *future)
{
  g_mutex_lock (&self->lock);
  if (future->timer_index != TIMER_NOT_IN_HEAP)
    drover_timer_heap_remove (&self->heap, future);
  subtract_count_and_unlock (self, 1);
}

static int
compare_due_times (gconstpointer first, gconstpointer second)
{
  gint64 a = ((const DroverTimer *) first)->due_time_ns, b = ((const DroverTimer *) second)->due_time_ns;

  return (a > b) - (a < b);
}

static GPtrArray *
take_all_timers (DroverTimers *timers, gboolean only_periodic)
{
  DroverTimerQueue *self = (DroverTimerQueue *) timers;
  GPtrArray *futures = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);
  g_autoptr (GArray) claimed_timers = g_array_new (FALSE, FALSE, sizeof (DroverTimer));

  g_mutex_lock (&self->lock);
  for (guint i = 0; i < self->heap.count; i++)
    {
      DroverFuture *future = self->heap.timers[i].future;

      if (future != NULL && (!only_periodic || future->repeat != DROVER_REPEAT_NEVER)
          && drover_future_try_transition (future, FUTURE_SCHEDULED, FUTURE_CANCELLING))
        g_array_append_val (claimed_timers, self->heap.timers[i]);
    }

  g_array_sort (claimed_timers, compare_due_times);
  for (guint i = 0; i < claimed_timers->len; i++)
    {
      g_ptr_array_add (futures, g_array_index (claimed_timers, DroverTimer, i).future);
      drover_timer_heap_remove (&self->heap, futures->pdata[i]);
    }

  subtract_count_and_unlock (self, futures->len);
  return futures;
}

static guint
get_timer_count (DroverTimers *timers)
{
  DroverTimerQueue *self = (DroverTimerQueue *) timers;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->count;
}

static gint64
get_next_due_time (DroverTimers *timers)
{
  DroverTimerQueue *self = (DroverTimerQueue *) timers;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const DroverTimer *first = drover_timer_heap_peek (&self->heap);

  return first != NULL ? first->due_time_ns / 1000 : G_MAXINT64;
}

static void
stop_thread (DroverTimers *timers)
{
  DroverTimerQueue *self = (DroverTimerQueue *) timers;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_stopping = TRUE;
  wake_thread_locked (self);
}

DroverTimerQueue *
drover_timer_queue_new (DroverExecutor *executor)
{
  DroverTimerQueue *self = g_new0 (DroverTimerQueue, 1);

  self->interface = (DroverTimers){
    .start = start_thread,
    .reschedule = reschedule_timer,
    .take_all = take_all_timers,
    .get_count = get_timer_count,
    .get_next_due_time = get_next_due_time,
    .stop = stop_thread,
    .free = free_queue,
  };
  self->executor = executor;
  g_mutex_init (&self->lock);
  return self;
}

DroverTimers *
drover_timer_queue_get_interface (DroverTimerQueue *self)
{
  return &self->interface;
}
