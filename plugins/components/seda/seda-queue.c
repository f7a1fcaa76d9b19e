/* The messages of one queue: a growable ring buffer under the queue's lock, behind a lock-free prefetch buffer. */

#include "seda-private.h"

#include <internal/clock.h>
#include <internal/spin-lock.h>

constexpr guint INITIAL_CAPACITY = 16;

/* The prefetch buffer takes at most the queue's size, and its byte limit, divided by this. */
constexpr guint PREFETCH_DIVISOR = 16;

/* Senders and consumers hold the queue's lock so briefly that spinning is cheaper than sleeping. */
constexpr guint MAX_LOCK_ATTEMPTS = 200;

/* Wakes the consumer only after unlocking, since it would otherwise block on the lock immediately. */
static void
unlock_and_wake (SedaQueue *self, WakeupAction action)
{
  g_mutex_unlock (&self->lock);
  if (action == WAKEUP_NONE)
    return;

  g_mutex_lock (&self->wake_lock);
  if (self->consumer != NULL && action == WAKEUP_NOW)
    drover_endpoint_wake (self->consumer);
  else if (self->consumer != NULL)
    drover_endpoint_wake_at (self->consumer, load_relaxed (&self->coalescer.deadline));
  g_mutex_unlock (&self->wake_lock);
}

SedaQueue *
seda_queue_new (DroverSedaRegistry *registry, const char *uri)
{
  SedaQueue *self = g_new0 (SedaQueue, 1);

  self->registry = registry;
  self->uri = g_strndup (uri, strcspn (uri, "?"));
  self->size = SEDA_DEFAULT_SIZE;
  self->contended_link.data = self;
  g_mutex_init (&self->lock);
  g_mutex_init (&self->wake_lock);
  return self;
}

/* The queue is empty: each message or waiting sender would keep it alive through its route. */
void
seda_queue_free (SedaQueue *self)
{
  g_autoptr (GPtrArray) subscribers = load_relaxed (&self->subscribers);

  g_clear_object (&self->shutdown);
  g_mutex_clear (&self->lock);
  g_mutex_clear (&self->wake_lock);
  g_free (self->ring);
  g_free (self->route_id);
  g_free (self->uri);
  g_free (self->name);
  g_free (self);
}

static void
ring_grow_locked (SedaQueue *self)
{
  guint capacity = MAX (INITIAL_CAPACITY, 2 * self->capacity);

  self->ring = g_renew (DroverQueuedMessage *, self->ring, capacity);
  memcpy (self->ring + self->capacity, self->ring, self->head * sizeof *self->ring);
  self->capacity = capacity;
}

static void
ring_push_locked (SedaQueue *self, DroverQueuedMessage *message)
{
  if (self->length == self->capacity)
    ring_grow_locked (self);
  self->ring[(self->head + self->length++) & (self->capacity - 1)] = message;
  self->ring_bytes += drover_queued_message_get_size (message);
}

static DroverQueuedMessage *
ring_pop_locked (SedaQueue *self)
{
  DroverQueuedMessage *message = self->ring[self->head];

  self->head = (self->head + 1) & (self->capacity - 1);
  self->length--;

  /* The test avoids a cache miss under the lock if all the messages are small. */
  if (self->ring_bytes > 0)
    self->ring_bytes -= drover_queued_message_get_size (message);
  return message;
}

/* Moves the prefetched messages back to the head of the ring, where they can be popped only under the lock. */
void
seda_queue_flush_prefetch_locked (SedaQueue *self)
{
  DroverQueuedMessage *messages[PREFETCH_BUFFER_CAPACITY];

  for (guint i = prefetch_buffer_drain (&self->prefetch, messages); i-- > 0; self->length++)
    {
      if (self->length == self->capacity)
        ring_grow_locked (self);
      self->head = (self->head - 1) & (self->capacity - 1);
      self->ring[self->head] = messages[i];
      self->ring_bytes += drover_queued_message_get_size (messages[i]);
    }
}

guint
seda_queue_count_messages_locked (SedaQueue *self)
{
  return self->length + prefetch_buffer_get_length (&self->prefetch);
}

/* Whether its messages can only be abandoned: the context is shutting down, and no route will fetch them. */
static gboolean
is_undeliverable_locked (SedaQueue *self)
{
  return self->shutdown != NULL
         && (self->consumer_state == DROVER_INTAKE_CLOSED || drover_shutdown_is_forced (self->shutdown));
}

/*
 * The bound is lifted while a reload replaces the consumer: no message leaves the queue then, and the old consumer may
 * itself be waiting to send to it. The in-flight limits of the sources bound the queue meanwhile.
 */
static gboolean
is_bounded_locked (SedaQueue *self)
{
  return !is_undeliverable_locked (self) && self->predecessor == NULL;
}

/* The length of the prefetch buffer is on the consumer's cache line, so it is read only near the bound. */
static gboolean
has_capacity_locked (SedaQueue *self)
{
  return self->length + PREFETCH_BUFFER_CAPACITY < self->size || seda_queue_count_messages_locked (self) < self->size
         || !is_bounded_locked (self);
}

static gboolean
is_over_byte_limit_locked (SedaQueue *self)
{
  return G_UNLIKELY (self->ring_bytes >= self->max_bytes) && is_bounded_locked (self);
}

/* Returns how many messages must be removed before the queue's size allows another. It ignores the byte limit. */
guint
seda_queue_get_excess (SedaQueue *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return is_bounded_locked (self) ? MAX (seda_queue_count_messages_locked (self) + 1, self->size) - self->size : 0;
}

gboolean
seda_queue_is_full (SedaQueue *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return !has_capacity_locked (self) || is_over_byte_limit_locked (self);
}

void
seda_queue_abandon_undeliverable (SedaQueue *self)
{
  for (;;)
    {
      g_mutex_lock (&self->lock);

      gboolean is_undeliverable = is_undeliverable_locked (self);

      if (is_undeliverable)
        seda_queue_flush_prefetch_locked (self);

      DroverQueuedMessage *message = is_undeliverable && self->length > 0 ? ring_pop_locked (self) : NULL;
      g_autoptr (DroverShutdown) shutdown = message != NULL ? g_object_ref (self->shutdown) : NULL;
      g_autofree char *owner = message != NULL ? g_strdup (self->route_id != NULL ? self->route_id : self->uri) : NULL;

      g_mutex_unlock (&self->lock);

      if (message == NULL)
        return;
      drover_queued_message_abandon (message, owner, self->uri, shutdown);
    }
}

/* Adds @message regardless of the bound, for a sender that has already waited. */
void
seda_queue_force_push (SedaQueue *self, DroverQueuedMessage *message)
{
  g_mutex_lock (&self->lock);
  ring_push_locked (self, message);
  store_relaxed (&self->last_admission_time, get_coarse_time ());
  unlock_and_wake (self, wakeup_coalescer_flush (&self->coalescer));
}

/* Queues a copy of @exchange, unless the queue is full or other senders are waiting. The byte limit applies only if
 * the sender @may_wait, so that it never fails or discards a message. */
gboolean
seda_queue_offer (SedaQueue *self, DroverExchange *exchange, gboolean may_wait)
{
  DroverQueuedMessage *message = drover_queued_message_new (exchange);

  mutex_lock_spinning (&self->lock, MAX_LOCK_ATTEMPTS);

  gboolean has_capacity =
      (is_over_byte_limit_locked (self) ? !may_wait : self->n_waiting == 0) && has_capacity_locked (self);
  gboolean is_undeliverable = is_undeliverable_locked (self);

  if (has_capacity)
    ring_push_locked (self, message);
  unlock_and_wake (self, self->consumer_state == DROVER_INTAKE_OPEN
                             ? wakeup_coalescer_record_send (&self->coalescer, self->length, self->size)
                             : wakeup_coalescer_flush (&self->coalescer));

  if (!has_capacity)
    drover_exchange_unref (drover_queued_message_to_exchange (message));
  if (G_UNLIKELY (is_undeliverable))
    seda_queue_abandon_undeliverable (self);
  return has_capacity;
}

/* Returns how many messages the consumer may fetch now. */
guint
seda_queue_count_pending_locked (SedaQueue *self)
{
  return self->consumer_state == DROVER_INTAKE_OPEN ? seda_queue_count_messages_locked (self)
                                                    : MIN (self->remaining_to_finish, self->length);
}

/* Pops one message, and refills the prefetch buffer if it is empty. */
static DroverQueuedMessage *
pop_and_prefetch_locked (SedaQueue *self)
{
  DroverQueuedMessage *batch[PREFETCH_BUFFER_CAPACITY];
  DroverQueuedMessage *message = prefetch_buffer_pop (&self->prefetch);

  if (message != NULL)
    return message;

  guint pending_count = seda_queue_count_pending_locked (self);
  gboolean may_prefetch =
      self->consumer_state == DROVER_INTAKE_OPEN && self->ring_bytes <= self->max_bytes / PREFETCH_DIVISOR;
  guint count =
      MIN (pending_count, may_prefetch ? CLAMP (self->size / PREFETCH_DIVISOR, 1, PREFETCH_BUFFER_CAPACITY) : 1);

  wakeup_coalescer_record_fetch (&self->coalescer, pending_count);
  if (count == 0)
    return NULL;

  for (guint i = 0; i < count; i++)
    batch[i] = ring_pop_locked (self);
  self->remaining_to_finish -= self->remaining_to_finish > 0;
  drover_queued_message_prefetch (batch, count);
  prefetch_buffer_fill (&self->prefetch, batch + 1, count - 1);
  return batch[0];
}

/*
 * Waiting senders are admitted in batches, not one for each fetch: when the queue has drained to half its size or, if
 * the consumer is slow, once for each tick of the coarse clock.
 */
static gboolean
is_admission_due_locked (SedaQueue *self)
{
  return self->n_waiting > 0
         && (seda_queue_count_messages_locked (self) <= self->size / 2
             || get_coarse_time () != load_relaxed (&self->last_admission_time));
}

/* Returns NULL if the consumer may fetch no message now. */
DroverQueuedMessage *
seda_queue_pop (SedaQueue *self)
{
  DroverQueuedMessage *message = prefetch_buffer_pop (&self->prefetch);

  if (message != NULL
      && (!atomic_load (&self->prefetch.has_waiting_senders)
          || get_coarse_time () == load_relaxed (&self->last_admission_time)))
    return message;

  mutex_lock_spinning (&self->lock, MAX_LOCK_ATTEMPTS);
  if (message == NULL)
    message = pop_and_prefetch_locked (self);

  gboolean is_admission_due = is_admission_due_locked (self);

  g_mutex_unlock (&self->lock);

  if (is_admission_due)
    seda_queue_update_senders (self);
  return message;
}
