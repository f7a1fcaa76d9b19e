/*
 * Coalesces the wake-ups of a SEDA consumer. A consumer that is faster than its sender would be woken every few
 * messages, which costs more than routing them. So during a burst the wake-up is deferred until BATCH_SIZE messages are
 * queued, or for at most MAX_DEFERRAL_US.
 *
 * Deferring only slows a sender that waits for its messages to complete before it sends more. Each deferral that
 * collects too few messages therefore doubles the length of the burst that the next deferral requires.
 */

#include "wakeup-coalescer.h"

constexpr guint BATCH_SIZE = 128;
constexpr guint MIN_QUEUE_SIZE = 2 * BATCH_SIZE; /* a smaller queue never defers a wake-up */
constexpr gint64 MAX_DEFERRAL_US = 200;
constexpr gint64 BURST_INTERVAL_US = 50;
constexpr guint MIN_BURST_COUNT = 4;
constexpr guint MAX_BACKOFF_EXPONENT = 10;

void
wakeup_coalescer_reset (WakeupCoalescer *self)
{
  self->consumer_is_idle = TRUE;
  self->coalescing_since = 0;
  self->burst_count = 0;
  store_relaxed (&self->deadline, 0);
}

/* Ends any deferral, for a message that must not be delayed. */
WakeupAction
wakeup_coalescer_flush (WakeupCoalescer *self)
{
  gboolean needs_wakeup = self->consumer_is_idle || self->coalescing_since != 0;

  self->consumer_is_idle = FALSE;
  self->coalescing_since = 0;
  return needs_wakeup ? WAKEUP_NOW : WAKEUP_NONE;
}

/* Counts a wake-up at @now, and returns whether the burst is long enough to defer it. */
static gboolean
detect_burst (WakeupCoalescer *self, gint64 now)
{
  if (self->burst_count >= MIN_BURST_COUNT << self->backoff_exponent)
    return TRUE;

  self->burst_count = now - self->last_wakeup_time < BURST_INTERVAL_US ? self->burst_count + 1 : 0;
  self->last_wakeup_time = now;
  return FALSE;
}

/* Records a send that left @queue_length messages in a queue whose bound is @queue_size. */
WakeupAction
wakeup_coalescer_record_send (WakeupCoalescer *self, guint queue_length, guint queue_size)
{
  if (self->coalescing_since != 0 && queue_length >= BATCH_SIZE)
    {
      self->backoff_exponent = 0;
      return wakeup_coalescer_flush (self);
    }

  if (!self->consumer_is_idle)
    return WAKEUP_NONE;

  gint64 now = g_get_monotonic_time ();

  if (queue_size < MIN_QUEUE_SIZE || !detect_burst (self, now))
    return wakeup_coalescer_flush (self);

  self->consumer_is_idle = FALSE;
  self->coalescing_since = now;
  if (load_relaxed (&self->deadline) > now)
    return WAKEUP_NONE;

  store_relaxed (&self->deadline, now + MAX_DEFERRAL_US);
  return WAKEUP_AT_DEADLINE;
}

/* Records a fetch that found @pending_count messages available. */
void
wakeup_coalescer_record_fetch (WakeupCoalescer *self, guint pending_count)
{
  /* The timer may belong to an earlier deferral and fire early, so compare the arrival rate and not the count. */
  if (G_UNLIKELY (self->coalescing_since != 0)
      && (g_get_monotonic_time () - self->coalescing_since) * BATCH_SIZE > (gint64) pending_count * MAX_DEFERRAL_US)
    {
      self->burst_count = 0;
      self->backoff_exponent += self->backoff_exponent < MAX_BACKOFF_EXPONENT;
    }

  self->coalescing_since = 0;
  self->consumer_is_idle |= pending_count == 0;
}
