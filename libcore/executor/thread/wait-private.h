/* Every blocking wait in the library has this form:
 *
 *   DroverWait wait;
 *
 *   drover_wait_begin (&wait, timeout, cancellable);
 *   wait.reason = "a channel";
 *   (under a lock, add wait.thread to the list of waiters)
 *   while (!done && drover_wait_park (&wait, error))
 *     ;
 *   (under that lock, remove it from the list)
 *   drover_wait_end (&wait);
 *
 * The waking thread sets `done` and then calls drover_thread_unpark () under the same lock, which keeps the waiter's
 * DroverThread alive.
 */

#pragma once

#include <drover/executor/drover-thread.h>

typedef struct
{
  DroverThread *thread;
  gint64 deadline;           /* on the monotonic clock; negative for none */
  GCancellable *cancellable; /* or NULL */
  gulong handler_id;         /* connected to `cancellable`; or 0 */
  gboolean uses_task_scope;  /* whether cancelling the running task ends the wait */
  const char *reason;        /* for dumps: a static description of what is awaited */
  gconstpointer object;      /* for dumps: its address; or NULL */
} DroverWait;

/* If @cancellable is NULL, cancelling the running task ends the wait; no GCancellable is created for that. */
void drover_wait_begin (DroverWait *self, gint64 timeout, GCancellable *cancellable);
void drover_wait_begin_uncancellable (DroverWait *self, gint64 timeout);

/* Fails if the wait is cancelled or past its deadline. Otherwise, a cancellation from now on unparks the thread. */
gboolean drover_wait_check (DroverWait *self, GError **error);

/* Calls drover_wait_check (), and then parks once. */
gboolean drover_wait_park (DroverWait *self, GError **error);

void drover_wait_end (DroverWait *self);

/* For waits for capacity, which have no cancellable. Fails if the thread's DroverInterruptCheck returns TRUE. Otherwise
 * it may lower @deadline to the time of the next check. The caller must hold no lock. */
gboolean drover_check_interrupt (gint64 *deadline, GError **error);

/* Returns the operations of a virtual thread, or NULL for a kernel thread. */
const DroverThreadOps *drover_thread_get_ops (DroverThread *self);

/* Returns the monotonic time @timeout microseconds from now, saturating; or -1 if @timeout is negative. */
gint64 drover_deadline_after (gint64 timeout);
