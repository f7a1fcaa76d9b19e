/* The thread pool behind drover_run_blocking().
 *
 * Invariants, all under `lock`:
 * - A call is queued only while a thread exists, and a thread exits only when the queue is empty.
 * - There is an idle thread for each queued call, unless `max_threads` is reached or thread creation fails.
 * - A thread that exits joins the one that exited before it, so at most one is left to join.
 */

#include "blocking-pool.h"

/* How long a caller parks before it retries, when the pool has no thread and cannot create one. */
constexpr gint64 THREAD_RETRY_INTERVAL_US = 10 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  GList link;
  DroverTaskFunc func;
  gpointer data;
  DroverThread *caller;
  gboolean is_done; /* guarded by the pool's `lock` */
} BlockingCall;

struct _BlockingPool
{
  guint max_threads; /* constant */
  gint64 keep_alive; /* constant; in microseconds */

  GMutex lock; /* guards the fields below */
  GCond has_call;
  GCond has_no_threads;
  GQueue calls;
  guint thread_count;
  guint idle_count;
  GThread *last_exited_thread;
  gboolean is_stopping;
};

BlockingPool *
blocking_pool_new (guint max_threads, gint64 keep_alive)
{
  BlockingPool *self = g_new0 (BlockingPool, 1);

  self->max_threads = max_threads;
  self->keep_alive = keep_alive;
  return self;
}

void
blocking_pool_free (BlockingPool *self)
{
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->has_call);
  g_cond_clear (&self->has_no_threads);
  g_free (self);
}

static BlockingCall *
wait_for_call (BlockingPool *self)
{
  gint64 deadline = g_get_monotonic_time () + self->keep_alive;

  while (self->calls.length == 0 && !self->is_stopping && g_cond_wait_until (&self->has_call, &self->lock, deadline))
    continue;
  self->idle_count--;
  return (BlockingCall *) g_queue_pop_head_link (&self->calls);
}

static gpointer
run_worker (gpointer data)
{
  BlockingPool *self = data;
  GThread *previous_thread;
  BlockingCall *call;

  g_mutex_lock (&self->lock);
  while ((call = wait_for_call (self)) != NULL)
    {
      g_mutex_unlock (&self->lock);
      call->func (call->data);
      g_mutex_lock (&self->lock);

      self->idle_count++;
      call->is_done = TRUE;
      drover_thread_unpark (call->caller);
    }

  previous_thread = self->last_exited_thread;
  self->last_exited_thread = g_thread_self ();
  if (--self->thread_count == 0)
    g_cond_signal (&self->has_no_threads);
  g_mutex_unlock (&self->lock);

  g_clear_pointer (&previous_thread, g_thread_join);
  return NULL;
}

static gboolean
try_enqueue_call (BlockingPool *self, BlockingCall *call)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* g_thread_join() releases the reference to the new thread. */
  if (self->idle_count <= self->calls.length && self->thread_count < self->max_threads
      && g_thread_try_new ("drover-blocking", run_worker, self, NULL) != NULL)
    {
      self->thread_count++;
      self->idle_count++;
    }
  if (self->thread_count == 0)
    return FALSE;

  g_queue_push_tail_link (&self->calls, &call->link);
  g_cond_signal (&self->has_call);
  return TRUE;
}

static gboolean
is_call_done (BlockingPool *self, const BlockingCall *call)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return call->is_done;
}

void
blocking_pool_call (BlockingPool *self, DroverTaskFunc func, gpointer data)
{
  BlockingCall call = { .func = func, .data = data, .caller = drover_thread_get_current () };

  while (!try_enqueue_call (self, &call))
    drover_thread_park (g_get_monotonic_time () + THREAD_RETRY_INTERVAL_US);
  do
    drover_thread_park (-1);
  while (!is_call_done (self, &call));
}

void
blocking_pool_join (BlockingPool *self)
{
  g_mutex_lock (&self->lock);
  self->is_stopping = TRUE;
  g_cond_broadcast (&self->has_call);
  while (self->thread_count > 0)
    g_cond_wait (&self->has_no_threads, &self->lock);
  g_mutex_unlock (&self->lock);

  g_clear_pointer (&self->last_exited_thread, g_thread_join);
}
