#pragma once

#include <internal/atomic.h>

/* Decides when a queue wakes its consumer; see wakeup-coalescer.c. The queue's lock guards it. */
typedef struct
{
  gboolean consumer_is_idle; /* the consumer found the queue empty, and no wake-up has been arranged since */
  gint64 coalescing_since;   /* when the pending wake-up was first deferred; 0 if none is */
  _Atomic gint64 deadline; /* of the wake-up timer. Relaxed: the sender that sets the timer reads it after unlocking. */
  gint64 last_wakeup_time;
  guint burst_count;      /* consecutive wake-ups that were less than BURST_INTERVAL_US apart */
  guint backoff_exponent; /* consecutive deferrals that collected too few messages */
} WakeupCoalescer;

/* What a sender must do after it has released the queue's lock. */
typedef enum
{
  WAKEUP_NONE,
  WAKEUP_NOW,
  WAKEUP_AT_DEADLINE,
} WakeupAction;

void wakeup_coalescer_reset (WakeupCoalescer *self);
[[nodiscard]] WakeupAction wakeup_coalescer_record_send (WakeupCoalescer *self, guint queue_length, guint queue_size);
[[nodiscard]] WakeupAction wakeup_coalescer_flush (WakeupCoalescer *self);
void wakeup_coalescer_record_fetch (WakeupCoalescer *self, guint pending_count);
