/* DroverChannel: a bounded blocking queue, stored in a ring buffer.
 *
 * Invariants, all under `lock`:
 * - Receivers wait only while the ring is empty, and senders only while it is full. The thread that ends that state
 *   completes the first waiter's operation itself, so both items and waiters are served in FIFO order.
 * - A waiter's `value` is the item that it owns: a sender's until a receiver takes it, and a receiver's once a sender
 *   has stored it. Closing wakes the waiters with `value` unchanged, which is how they detect the close.
 */

#include "waiter-private.h"

#include <drover/executor/drover-channel.h>

struct _DroverChannel
{
  SpinLock lock;
  GQueue senders;   /* of DroverWaiter */
  GQueue receivers; /* of DroverWaiter */
  gboolean closed;
  guint head_index;
  guint length;

  guint capacity;           /* constant */
  GDestroyNotify free_item; /* constant */
  gpointer ring[];
};

static void
push_item (DroverChannel *self, gpointer item)
{
  gsize index = (gsize) self->head_index + self->length++;

  self->ring[index < self->capacity ? index : index - self->capacity] = item;
}

static gpointer
pop_item (DroverChannel *self)
{
  gpointer item = self->ring[self->head_index];

  self->head_index = self->head_index + 1 < self->capacity ? self->head_index + 1 : 0;
  self->length--;
  return item;
}

static gboolean
set_closed_error (GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CLOSED, "the channel is closed");
  return FALSE;
}

/* Called with `lock` held; unlocks it. Waits in @queue until a receiver takes `*item` or, if `*item` is NULL, until a
 * sender provides one. */
static inline gboolean
wait_for_transfer (DroverChannel *self, GQueue *queue, gpointer *item, gint64 timeout, GCancellable *cancellable,
                   GError **error)
{
  DroverWaiter waiter;
  DroverWait wait;
  gboolean woken;

  drover_wait_begin (&wait, timeout, cancellable);
  wait.reason = *item != NULL ? "space in a channel" : "an item from a channel";
  wait.object = self;
  drover_waiter_enqueue (queue, drover_waiter_init (&waiter, &wait, *item));
  spin_unlock (&self->lock);

  woken = drover_waiter_wait (&waiter, queue, &self->lock, &wait, error);
  drover_wait_end (&wait);
  if (!woken)
    return FALSE;

  tsan_acquire (self);
  if (waiter.value == *item)
    return set_closed_error (error);

  *item = waiter.value;
  return TRUE;
}

/**
 * drover_channel_new: (skip)
 * @capacity: the maximum number of buffered items; with 0, each sender waits for a receiver
 * @free_item: (nullable): frees the remaining items, on the thread that releases the last reference
 *
 * Creates a channel. Any thread may call it.
 *
 * Returns: (transfer full): an empty channel
 *
 * Since: 0.1
 */
DroverChannel *
drover_channel_new (guint capacity, GDestroyNotify free_item)
{
  DroverChannel *self = g_atomic_rc_box_alloc0 (sizeof *self + capacity * sizeof *self->ring);

  self->capacity = capacity;
  self->free_item = free_item;
  return self;
}

/**
 * drover_channel_ref: (skip)
 * @self: a channel
 *
 * Adds a reference. Any thread may call it.
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverChannel *
drover_channel_ref (DroverChannel *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_channel (gpointer data)
{
  DroverChannel *self = data;

  tsan_acquire (self);
  while (self->free_item != NULL && self->length > 0)
    self->free_item (pop_item (self));
}

/**
 * drover_channel_unref: (skip)
 * @self: (transfer full): a channel
 *
 * Releases a reference. Any thread may call it.
 *
 * Since: 0.1
 */
void
drover_channel_unref (DroverChannel *self)
{
  tsan_release (self);
  g_atomic_rc_box_release_full (self, clear_channel);
}

/**
 * drover_channel_send: (skip)
 * @self: a channel
 * @item: (not nullable): the channel takes ownership on success; on failure the caller keeps it
 * @timeout: in microseconds; 0 does not wait, and a negative value means no timeout
 * @cancellable: (nullable): cancels the wait; %NULL for the running task's cancellable
 * @error: %G_IO_ERROR_CLOSED, %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED
 *
 * Appends @item, waiting while the channel is full. Any thread may call it.
 *
 * Returns: whether the channel accepted @item
 *
 * Since: 0.1
 */
gboolean
drover_channel_send (DroverChannel *self, gpointer item, gint64 timeout, GCancellable *cancellable, GError **error)
{
  DroverWaiter *receiver;

  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (item != NULL, FALSE);

  tsan_release (self);
  drover_wait_queue_lock (&self->lock);
  if (G_UNLIKELY (self->closed || drover_is_cancelled (cancellable)))
    {
      gboolean closed = self->closed;

      spin_unlock (&self->lock);
      return closed ? set_closed_error (error) : drover_set_cancelled_error (error);
    }

  receiver = drover_waiter_claim (&self->receivers);
  if (receiver != NULL)
    receiver->value = item;
  else if (self->length < self->capacity)
    push_item (self, item);
  else
    return wait_for_transfer (self, &self->senders, &item, timeout, cancellable, error);
  spin_unlock (&self->lock);

  if (receiver != NULL)
    drover_waiter_wake (receiver);
  return TRUE;
}

/**
 * drover_channel_receive: (skip)
 * @self: a channel
 * @timeout: in microseconds; 0 does not wait, and a negative value means no timeout
 * @cancellable: (nullable): cancels the wait; %NULL for the running task's cancellable
 * @error: %G_IO_ERROR_CLOSED if the channel is closed and empty, %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED
 *
 * Removes the oldest item, waiting while the channel is empty. Any thread may call it.
 *
 * Returns: (transfer full) (nullable): the item, or %NULL on failure
 *
 * Since: 0.1
 */
gpointer
drover_channel_receive (DroverChannel *self, gint64 timeout, GCancellable *cancellable, GError **error)
{
  DroverWaiter *sender;
  gpointer item = NULL;

  g_return_val_if_fail (self != NULL, NULL);

  drover_wait_queue_lock (&self->lock);
  if (self->length == 0 && self->senders.head == NULL && !self->closed)
    return wait_for_transfer (self, &self->receivers, &item, timeout, cancellable, error) ? item : NULL;

  if (drover_is_cancelled (cancellable))
    {
      spin_unlock (&self->lock);
      drover_set_cancelled_error (error);
      return NULL;
    }

  sender = drover_waiter_claim (&self->senders);
  if (self->length > 0)
    {
      item = pop_item (self);
      if (sender != NULL)
        push_item (self, g_steal_pointer (&sender->value));
    }
  else if (sender != NULL)
    item = g_steal_pointer (&sender->value);
  spin_unlock (&self->lock);

  tsan_acquire (self);
  if (sender != NULL)
    drover_waiter_wake (sender);
  if (item == NULL)
    set_closed_error (error);
  return item;
}

/**
 * drover_channel_close: (skip)
 * @self: a channel
 *
 * Makes every waiting and future send fail with %G_IO_ERROR_CLOSED. Receivers get the remaining items, and then fail
 * with the same error. Any thread may call it, any number of times.
 *
 * Since: 0.1
 */
void
drover_channel_close (DroverChannel *self)
{
  GList *senders;
  GList *receivers;

  g_return_if_fail (self != NULL);

  tsan_release (self);
  drover_wait_queue_lock (&self->lock);
  self->closed = TRUE;
  senders = drover_waiter_claim_all (&self->senders);
  receivers = drover_waiter_claim_all (&self->receivers);
  spin_unlock (&self->lock);

  drover_waiter_wake_all (senders);
  drover_waiter_wake_all (receivers);
}
