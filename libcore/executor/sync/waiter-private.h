/* One thread's entry in the wait queue of a mutex, a condition or a channel. It is allocated on that thread's stack.
 * A "waker" is the thread that claims (dequeues) a waiter and then wakes it.
 *
 * Invariants:
 * - A waiter is dequeued exactly once, under the queue's lock: by a waker, or by its own thread when the wait fails.
 *   So a wait either receives what the waker hands over or fails, never both.
 * - A waker wakes the waiter after releasing the queue's lock, and does not access the queue again. The waiter may
 *   therefore free the queue as soon as it returns.
 * - A claimed waiter returns only after the waker has finished with it, which keeps its DroverThread alive for
 *   drover_thread_unpark().
 */

#pragma once

#include "executor/thread/wait-private.h"

#include <internal/spin-lock.h>
#include <internal/tsan.h>

typedef struct
{
  GList link; /* guarded by the queue's lock; `data` is the waiter while it is queued, and NULL once it is claimed */
  DroverThread *thread;
  gpointer value;    /* only the waker may access it between claim and wake; otherwise only `thread` */
  _Atomic int stage; /* stored with release by the waker, and loaded with acquire */
} DroverWaiter;

/* Call without @lock, after enqueuing @self in @queue. Returns TRUE if a waker claimed it. Otherwise it has been
 * removed from @queue, and @error is set. */
gboolean drover_waiter_wait (DroverWaiter *self, GQueue *queue, SpinLock *lock, DroverWait *wait, GError **error);

/* Call without the queue's lock, once for each claimed waiter. */
void drover_waiter_wake (DroverWaiter *self);

/* Call with the queue's lock. Claims all waiters of @queue, and returns the list for drover_waiter_wake_all(). */
GList *drover_waiter_claim_all (GQueue *queue);
void drover_waiter_wake_all (GList *claimed);

/* Checks @cancellable or, if it is NULL, the running task. Operations call it even when they need not wait, so that
 * cancellation also ends a loop that never waits. */
static inline gboolean
drover_is_cancelled (GCancellable *cancellable)
{
  return cancellable != NULL ? g_cancellable_is_cancelled (cancellable) : drover_thread_is_cancelled ();
}

/* Sets G_IO_ERROR_CANCELLED, and returns FALSE. */
gboolean drover_set_cancelled_error (GError **error);

/* One step of a busy wait for a thread that needs only a few more instructions and cannot block. @attempt counts from
 * 0. */
void drover_spin_wait (guint attempt);

/* A wait queue is locked only to move a link or two, so its lock is a spin lock. Unlock it with spin_unlock(). */
static inline void
drover_wait_queue_lock (SpinLock *lock)
{
  spin_lock (lock, drover_spin_wait);
}

static inline GList *
drover_waiter_init (DroverWaiter *self, const DroverWait *wait, gpointer value)
{
  *self = (DroverWaiter) { .link.data = self, .thread = wait->thread, .value = value };
  return &self->link;
}

/* An inline g_queue_push_tail_link(). */
static inline void
drover_waiter_enqueue (GQueue *queue, GList *link)
{
  link->prev = queue->tail;
  *(queue->tail != NULL ? &queue->tail->next : &queue->head) = link;
  queue->tail = link;
  queue->length++;
}

/* Call with the queue's lock. Dequeues and returns the first waiter, or NULL if @queue is empty. */
static inline DroverWaiter *
drover_waiter_claim (GQueue *queue)
{
  GList *link = queue->head;

  if (link == NULL)
    return NULL;

  queue->head = link->next;
  *(link->next != NULL ? &link->next->prev : &queue->tail) = NULL;
  queue->length--;
  link->data = NULL;
  return (DroverWaiter *) link;
}
