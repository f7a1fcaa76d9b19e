/* DroverMutex: a mutex for virtual and kernel threads.
 *
 * Invariants:
 * - LOCKED is set while a thread owns the mutex. Locking has acquire order, and unlocking has release order.
 * - CONTENDED changes only under `lock`, and is set whenever a waiter is queued. An unlock that sees it takes `lock`
 *   and wakes one waiter.
 * - A woken waiter competes with newly arriving threads, which avoids a lock convoy among kernel threads. If it loses,
 *   it returns to the head of the queue and the next unlock hands ownership directly to it, so no thread starves.
 * - A woken waiter always retries before it can fail, so a wake-up is never lost to a timeout or a cancellation.
 */

#include "waiter-private.h"

#include <drover/executor/drover-mutex.h>

/* The bits of `state`. */
constexpr guint LOCKED = 1;
constexpr guint CONTENDED = 2;

/* The contents of the opaque DroverMutex. All zeros is the unlocked state. */
typedef struct
{
  _Atomic guint state;
  SpinLock lock;
  GQueue waiters; /* of DroverWaiter, whose `value` is non-NULL to request a direct hand-off; guarded by `lock` */
} MutexPrivate;

static_assert (sizeof (MutexPrivate) <= sizeof (DroverMutex));
static_assert (alignof (MutexPrivate) <= alignof (DroverMutex));

static gboolean
try_change_state (MutexPrivate *priv, guint expected, guint desired, memory_order order)
{
  return atomic_compare_exchange_strong_explicit (&priv->state, &expected, desired, order, memory_order_relaxed);
}

static gboolean
lock_contended (MutexPrivate *priv, DroverWait *wait, GError **error)
{
  wait->reason = "a mutex";
  wait->object = priv;
  for (gboolean needs_hand_off = FALSE;; needs_hand_off = TRUE)
    {
      DroverWaiter waiter;
      GList *link = drover_waiter_init (&waiter, wait, GINT_TO_POINTER (needs_hand_off));

      drover_wait_queue_lock (&priv->lock);
      if ((atomic_fetch_or_explicit (&priv->state, LOCKED | CONTENDED, memory_order_acquire) & LOCKED) == 0)
        {
          spin_unlock (&priv->lock);
          return TRUE;
        }
      (needs_hand_off ? g_queue_push_head_link : drover_waiter_enqueue) (&priv->waiters, link);
      spin_unlock (&priv->lock);

      if (!drover_waiter_wait (&waiter, &priv->waiters, &priv->lock, wait, error))
        return FALSE;
      if (needs_hand_off)
        return TRUE;
    }
}

/**
 * drover_mutex_lock: (skip)
 * @self: a mutex that the caller does not hold
 *
 * Locks the mutex. It has no timeout and ignores cancellation of the running task, so cleanup code can use it. Any
 * thread may call it.
 *
 * Since: 0.1
 */
void
drover_mutex_lock (DroverMutex *self)
{
  MutexPrivate *priv = (MutexPrivate *) self;
  DroverWait wait;

  g_return_if_fail (self != NULL);

  if (!try_change_state (priv, 0, LOCKED, memory_order_acquire))
    {
      drover_wait_begin_uncancellable (&wait, -1);
      lock_contended (priv, &wait, NULL);
      drover_wait_end (&wait);
    }

  tsan_acquire (self);
}

/**
 * drover_mutex_lock_full: (skip)
 * @self: a mutex that the caller does not hold
 * @timeout: in microseconds; 0 does not wait, and a negative value means no timeout
 * @cancellable: (nullable): cancels the wait; %NULL for the running task's cancellable
 * @error: %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED
 *
 * Locks the mutex. Any thread may call it.
 *
 * Returns: whether the caller now holds it
 *
 * Since: 0.1
 */
gboolean
drover_mutex_lock_full (DroverMutex *self, gint64 timeout, GCancellable *cancellable, GError **error)
{
  MutexPrivate *priv = (MutexPrivate *) self;
  DroverWait wait;
  gboolean locked;

  g_return_val_if_fail (self != NULL, FALSE);

  if (drover_is_cancelled (cancellable))
    return drover_set_cancelled_error (error);

  locked = try_change_state (priv, 0, LOCKED, memory_order_acquire);
  if (!locked)
    {
      drover_wait_begin (&wait, timeout, cancellable);
      locked = lock_contended (priv, &wait, error);
      drover_wait_end (&wait);
    }

  if (locked)
    tsan_acquire (self);
  return locked;
}

/**
 * drover_mutex_unlock: (skip)
 * @self: a mutex that the caller holds
 *
 * Unlocks the mutex. It never parks, and the next owner may free the mutex immediately.
 *
 * Since: 0.1
 */
void
drover_mutex_unlock (DroverMutex *self)
{
  MutexPrivate *priv = (MutexPrivate *) self;

  g_return_if_fail (self != NULL);

  tsan_release (self);
  while (!try_change_state (priv, LOCKED, 0, memory_order_release))
    {
      DroverWaiter *waiter;
      gboolean stays_locked;

      g_return_if_fail ((load_relaxed (&priv->state) & LOCKED) != 0);

      /* If there is no waiter, nothing else keeps the mutex from being freed by its next owner. It therefore stays
       * LOCKED until `lock` is released, and the next iteration unlocks it. */
      drover_wait_queue_lock (&priv->lock);
      waiter = drover_waiter_claim (&priv->waiters);
      stays_locked = waiter == NULL || waiter->value != NULL;
      store_release (&priv->state, (stays_locked ? LOCKED : 0) | (priv->waiters.head != NULL ? CONTENDED : 0));
      spin_unlock (&priv->lock);

      if (waiter != NULL)
        {
          drover_waiter_wake (waiter);
          return;
        }
    }
}
