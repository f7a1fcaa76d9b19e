#pragma once

#include <drover/drover-unstable.h>
#include <drover/drover.h>
#include <internal/atomic.h>

constexpr guint PREFETCH_BUFFER_CAPACITY = 32;

/*
 * The oldest messages of a queue, which consumers pop without the queue's lock and so without contending with senders.
 *
 * It contains the messages from `next` up to, but not including, `end`. Both only increase, so the thread whose
 * compare-and-swap advances `next` owns the message that it read from that slot. The buffer is filled under the queue's
 * lock, and only when it is empty.
 */
typedef struct
{
  CACHE_LINE_PADDING;   /* separates it from the queue's fields, which senders write */
  _Atomic guint64 next; /* modified with sequential consistency */
  _Atomic guint64 end;  /* written under the queue's lock, with release ordering */

  /* Sequentially consistent. While it is set, a consumer that pops must check whether to admit waiting senders. */
  _Atomic gboolean has_waiting_senders;

  DroverQueuedMessage *_Atomic slots[PREFETCH_BUFFER_CAPACITY]; /* relaxed */
} PrefetchBuffer;

/* The caller holds the queue's lock. */
static inline guint
prefetch_buffer_get_length (PrefetchBuffer *self)
{
  return load_relaxed (&self->end) - atomic_load (&self->next);
}

/* Lock-free. Returns NULL if the buffer is empty. */
static inline DroverQueuedMessage *
prefetch_buffer_pop (PrefetchBuffer *self)
{
  guint64 next = load_acquire (&self->next);

  while (next < load_acquire (&self->end))
    {
      DroverQueuedMessage *message = load_relaxed (&self->slots[next % PREFETCH_BUFFER_CAPACITY]);

      if (atomic_compare_exchange_strong_explicit (&self->next, &next, next + 1, memory_order_seq_cst,
                                                   memory_order_acquire))
        return message;
    }

  return NULL;
}

/* The caller holds the queue's lock, and the buffer is empty. */
static inline void
prefetch_buffer_fill (PrefetchBuffer *self, DroverQueuedMessage **messages, guint n_messages)
{
  guint64 end = load_relaxed (&self->end);

  for (guint i = 0; i < n_messages; i++)
    store_relaxed (&self->slots[(end + i) % PREFETCH_BUFFER_CAPACITY], messages[i]);
  store_release (&self->end, end + n_messages);
}

/* Moves all the messages to @messages, and returns their number. The caller holds the queue's lock. */
static inline guint
prefetch_buffer_drain (PrefetchBuffer *self, DroverQueuedMessage **messages)
{
  guint64 end = load_relaxed (&self->end);
  guint n_messages = 0;

  for (guint64 next = atomic_exchange (&self->next, end); next < end; next++)
    messages[n_messages++] = load_relaxed (&self->slots[next % PREFETCH_BUFFER_CAPACITY]);
  return n_messages;
}
