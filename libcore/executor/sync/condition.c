/* DroverCondition: a condition variable for virtual and kernel threads.
 *
 * A waiter is enqueued before it unlocks the mutex, so it cannot miss a signal that is sent after that unlock. */

#include "waiter-private.h"

#include <drover/executor/drover-condition.h>

/* The contents of the opaque DroverCondition. All zeros is the initial state. */
typedef struct
{
  SpinLock lock;
  GQueue waiters; /* of DroverWaiter; guarded by `lock` */
} ConditionPrivate;

static_assert (sizeof (ConditionPrivate) <= sizeof (DroverCondition));
static_assert (alignof (ConditionPrivate) <= alignof (DroverCondition));

/**
 * drover_condition_wait: (skip)
 * @self: a condition
 * @mutex: a mutex that the caller holds, and holds again on return, whatever the result
 * @timeout: in microseconds, or negative for no timeout
 * @cancellable: (nullable): cancels the wait; %NULL for the running task's cancellable
 * @error: %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED
 *
 * Unlocks @mutex and waits for a signal. Call it in a loop, because another thread may lock @mutex first. A wait that
 * fails has not consumed a signal. Any thread may call it.
 *
 * Returns: whether it was signalled
 *
 * Since: 0.1
 */
gboolean
drover_condition_wait (DroverCondition *self, DroverMutex *mutex, gint64 timeout, GCancellable *cancellable,
                       GError **error)
{
  ConditionPrivate *priv = (ConditionPrivate *) self;
  DroverWaiter waiter;
  DroverWait wait;
  gboolean signalled;

  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (mutex != NULL, FALSE);

  drover_wait_begin (&wait, timeout, cancellable);
  wait.reason = "a condition";
  wait.object = self;
  drover_wait_queue_lock (&priv->lock);
  drover_waiter_enqueue (&priv->waiters, drover_waiter_init (&waiter, &wait, NULL));
  spin_unlock (&priv->lock);

  drover_mutex_unlock (mutex);
  signalled = drover_waiter_wait (&waiter, &priv->waiters, &priv->lock, &wait, error);
  drover_wait_end (&wait);
  drover_mutex_lock (mutex);
  return signalled;
}

/**
 * drover_condition_signal: (skip)
 * @self: a condition
 *
 * Wakes the thread that has waited longest, if any is waiting. Any thread may call it, with or without the mutex.
 *
 * Since: 0.1
 */
void
drover_condition_signal (DroverCondition *self)
{
  ConditionPrivate *priv = (ConditionPrivate *) self;
  DroverWaiter *waiter;

  g_return_if_fail (self != NULL);

  drover_wait_queue_lock (&priv->lock);
  waiter = drover_waiter_claim (&priv->waiters);
  spin_unlock (&priv->lock);

  if (waiter != NULL)
    drover_waiter_wake (waiter);
}

/**
 * drover_condition_broadcast: (skip)
 * @self: a condition
 *
 * Wakes every waiting thread. Any thread may call it, with or without the mutex.
 *
 * Since: 0.1
 */
void
drover_condition_broadcast (DroverCondition *self)
{
  ConditionPrivate *priv = (ConditionPrivate *) self;
  GList *claimed;

  g_return_if_fail (self != NULL);

  drover_wait_queue_lock (&priv->lock);
  claimed = drover_waiter_claim_all (&priv->waiters);
  spin_unlock (&priv->lock);

  drover_waiter_wake_all (claimed);
}
