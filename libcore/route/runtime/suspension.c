/* Suspends exchanges, so that they wait without occupying a thread.
 *
 * A suspension is in its root's `suspensions` list exactly while its `exchange` is not NULL, and the root's lock guards
 * both. The thread that claims the exchange is the only one that may access it, and must resume it. */

#include "suspension-private.h"

#include "consumer-bytes-private.h"
#include "route-private.h"
#include "route/engine/engine-state-private.h"

#include <drover/drover-unstable.h>

struct _DroverSuspension
{
  _Atomic int ref_count; /* the root's list has one */
  DroverExchange *root;
  DroverRoute *route; /* keeps the suspending step and its endpoint alive */
  char *description;
  gint64 timeout;

  DroverExchange *exchange; /* the root's lock */
  DroverFuture *timer;      /* the root's lock */
  GList link;               /* the root's lock */
  DroverSuspension *parent; /* if `root` is an asynchronous copy: that of the exchange that is blocked on it */
  gpointer resource;        /* the root's lock; see drover_suspension_set_resource () */
  gint64 max_holders;       /* likewise */
};

/**
 * drover_suspension_ref: (skip)
 * @self: a suspension
 *
 * Adds a reference. Any thread may call it.
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverSuspension *
drover_suspension_ref (DroverSuspension *self)
{
  drover_add_reference (&self->ref_count);
  return self;
}

/**
 * drover_suspension_unref: (skip)
 * @self: (transfer full): a suspension
 *
 * Releases a reference, which does not end the suspension. Any thread may call it.
 *
 * Since: 0.1
 */
void
drover_suspension_unref (DroverSuspension *self)
{
  while (self != NULL && drover_drop_reference (&self->ref_count))
    {
      g_autofree DroverSuspension *freed = self;

      drover_exchange_unref (freed->root);
      g_object_unref (freed->route);
      g_free (freed->description);
      self = freed->parent;
    }
}

/**
 * drover_suspension_has_ended: (skip)
 * @self: a suspension
 *
 * Any thread may call it. After a result of %FALSE, another thread can still claim @self before the caller does.
 *
 * Returns: whether @self has been claimed: by a component, by its timeout or by a forced shutdown
 *
 * Since: 0.1
 */
gboolean
drover_suspension_has_ended (DroverSuspension *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->root->root_state.lock);

  return self->exchange == NULL;
}

DroverExchange *
drover_suspension_get_root (DroverSuspension *self)
{
  return self->root;
}

/* Records, for deadlock detection, that @self lasts while @max_holders exchanges hold @resource. An exchange holds a
 * resource if that is the data of one of its completion callbacks. */
void
drover_suspension_set_resource (DroverSuspension *self, gpointer resource, gint64 max_holders)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->root->root_state.lock);

  self->resource = resource;
  self->max_holders = max_holders;
}

/* Calls @func, under the root's lock, for each suspension of @root and its branches. Returns whether there is one. */
gboolean
drover_exchange_foreach_suspension (DroverExchange *root, DroverSuspensionFunc func, gpointer data)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&root->root_state.lock);

  for (GList *link = root->root_state.suspensions.head; link != NULL; link = link->next)
    {
      DroverSuspension *self = link->data;

      func (&(DroverSuspensionState){ self, self->exchange, self->parent, self->resource, self->max_holders }, data);
    }

  return root->root_state.suspensions.length > 0;
}

static void
cancel_timer (DroverFuture *timer)
{
  if (timer == NULL)
    return;

  /* Do not cancel a timer that has started: that would cancel the exchange that its callback is running. */
  if (drover_future_get_state (timer) == DROVER_FUTURE_STATE_PENDING)
    drover_future_cancel (timer);
  drover_future_unref (timer);
}

/**
 * drover_suspension_claim: (skip)
 * @self: a suspension
 *
 * Ends the suspension and cancels its timeout. The caller then has exclusive access to the exchange, and must pass it
 * to drover_exchange_resume(), drover_exchange_resume_inline() or drover_exchange_retry(). Any thread may call it, also
 * while it holds a component's lock.
 *
 * Returns: (transfer full) (nullable): the exchange, or %NULL if @self has already ended
 *
 * Since: 0.1
 */
DroverExchange *
drover_suspension_claim (DroverSuspension *self)
{
  g_mutex_lock (&self->root->root_state.lock);

  DroverExchange *exchange = g_steal_pointer (&self->exchange);
  DroverFuture *timer = g_steal_pointer (&self->timer);

  if (exchange != NULL)
    g_queue_unlink (&self->root->root_state.suspensions, &self->link);
  g_mutex_unlock (&self->root->root_state.lock);

  cancel_timer (timer);
  if (exchange != NULL)
    atomic_fetch_sub_explicit (&self->ref_count, 1, memory_order_release);
  return exchange;
}

/**
 * drover_suspension_end: (skip)
 * @self: a suspension
 * @error: (transfer full) (nullable): the error with which the exchange fails, or %NULL
 *
 * Claims the exchange and resumes it. If @self has already ended, it only frees @error. Any thread may call it, with no
 * lock held.
 *
 * Since: 0.1
 */
void
drover_suspension_end (DroverSuspension *self, GError *error)
{
  DroverExchange *exchange = drover_suspension_claim (self);

  if (exchange != NULL && error != NULL)
    drover_exchange_take_error (exchange, g_steal_pointer (&error));
  if (exchange != NULL)
    drover_exchange_resume (exchange);
  g_clear_error (&error);
}

void
drover_suspension_end_and_unref (gpointer suspension)
{
  g_autoptr (DroverSuspension) self = suspension;

  drover_suspension_end (self, NULL);
}

static void
on_timeout (gpointer data)
{
  DroverSuspension *self = data;
  DroverExchange *exchange = drover_suspension_claim (self);

  if (exchange == NULL)
    return;

  if (self->description != NULL)
    drover_exchange_take_error (exchange, g_error_new (G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
                                                       "timed out after %" G_GINT64_FORMAT " ms waiting for %s",
                                                       self->timeout / 1000, self->description));

  if (exchange->execution.pool == NULL)
    drover_exchange_continue (exchange);
  else
    drover_exchange_resume (exchange);
}

/* The timer's destroy function. The suspension is still active only if the pool rejected or discarded the timer. */
static void
on_timer_destroyed (gpointer data)
{
  g_autoptr (DroverSuspension) self = data;

  if (!drover_suspension_has_ended (self))
    drover_suspension_end (
        self, g_error_new_literal (DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                                   "cannot schedule the exchange's timer: the consumer pool has shut down"));
}

/**
 * drover_exchange_suspend: (skip)
 * @self: the exchange that the calling thread's step is running
 * @timeout: the timeout in microseconds, or a negative number for none
 * @description: (nullable): what the exchange waits for, to complete the message "timed out after N ms waiting for"
 *
 * Suspends @self. The step must hold no lock, must not access @self again, and must return %DROVER_PROGRESS_SUSPENDED.
 *
 * When @timeout expires, the exchange resumes on a pool's thread: failed with %G_IO_ERROR_TIMED_OUT or, if @description
 * is %NULL, without an error. The suspension can end before this function returns.
 *
 * Returns: (transfer full): the suspension
 *
 * Since: 0.1
 */
DroverSuspension *
drover_exchange_suspend (DroverExchange *self, gint64 timeout, const char *description)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (self->root != NULL, NULL);

  DroverExchange *root = self->root;
  DroverSuspension *suspension = g_new (DroverSuspension, 1);

  drover_exchange_charge_bytes (self);
  *suspension = (DroverSuspension){ 2,
                                    drover_exchange_ref (root),
                                    g_object_ref (self->execution.route),
                                    timeout >= 0 ? g_strdup (description) : NULL,
                                    timeout,
                                    self,
                                    .link = { suspension } };
  suspension->parent =
      root->completion.blocked_parent != NULL ? drover_suspension_ref (root->completion.blocked_parent) : NULL;

  g_mutex_lock (&root->root_state.lock);
  g_queue_push_tail_link (&root->root_state.suspensions, &suspension->link);
  g_mutex_unlock (&root->root_state.lock);

  /* `is_abandoned` is set before drover_exchange_interrupt () empties the list, so it or this check ends the wait. */
  if (atomic_load (&root->root_state.is_abandoned))
    drover_suspension_end (suspension, NULL);
  else if (timeout >= 0)
    {
      DroverFuture *timer =
          drover_scheduled_executor_schedule (drover_engine_get_pool (root->root_state.owner->engine), timeout,
                                              on_timeout, drover_suspension_ref (suspension), on_timer_destroyed, NULL);

      g_mutex_lock (&root->root_state.lock);
      if (suspension->exchange != NULL)
        suspension->timer = g_steal_pointer (&timer);
      g_mutex_unlock (&root->root_state.lock);
      cancel_timer (timer);
    }

  return suspension;
}

/* Copies the exchange's message under the lock, so that no thread can claim it. Returns NULL if @self has ended. */
DroverQueuedMessage *
drover_suspension_copy_message (DroverSuspension *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->root->root_state.lock);

  return self->exchange != NULL ? drover_queued_message_new (self->exchange) : NULL;
}

/* Passes the result of @self to its requester and resumes that. Returns FALSE if no requester is waiting. */
gboolean
drover_exchange_reply (DroverExchange *self)
{
  DroverExchange *requester =
      self->completion.requester != NULL ? drover_suspension_claim (self->completion.requester) : NULL;

  if (requester == NULL)
    return FALSE;

  drover_exchange_adopt_result (requester, self);
  drover_exchange_resume (requester);
  return TRUE;
}

/* Ends every suspension of the abandoned @root and cancels its cancellable, so that it unwinds. */
void
drover_exchange_interrupt (DroverExchange *root)
{
  for (;;)
    {
      g_mutex_lock (&root->root_state.lock);

      DroverSuspension *first = g_queue_peek_head (&root->root_state.suspensions);
      g_autoptr (DroverSuspension) suspension = first != NULL ? drover_suspension_ref (first) : NULL;
      GCancellable *cancellable = root->root_state.cancellable;

      g_mutex_unlock (&root->root_state.lock);

      if (suspension == NULL)
        {
          g_cancellable_cancel (cancellable);
          return;
        }
      drover_suspension_end (suspension, NULL);
    }
}

/**
 * drover_exchange_get_cancellable:
 * @self: an exchange that a step is running
 *
 * Returns: (transfer none): a cancellable that is cancelled when a forced shutdown abandons the exchange
 *
 * Since: 0.1
 */
GCancellable *
drover_exchange_get_cancellable (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (self->root != NULL, NULL);

  DroverExchange *root = self->root;

  g_mutex_lock (&root->root_state.lock);
  if (root->root_state.cancellable == NULL)
    root->root_state.cancellable = g_cancellable_new ();
  g_mutex_unlock (&root->root_state.lock);

  if (atomic_load (&root->root_state.is_abandoned))
    g_cancellable_cancel (root->root_state.cancellable);
  return root->root_state.cancellable;
}
