/* The interface through which a pool uses its timers. scheduled/timer-queue.c implements it. */

#pragma once

#include <drover/executor/drover-future.h>

typedef struct _DroverTimers DroverTimers;

struct _DroverTimers
{
  /* Starts the timer thread before the first timer, so that scheduling cannot later fail for lack of a thread. */
  gboolean (*start) (DroverTimers *self, GError **error);

  /* Schedules the next run of a periodic task that has just run. Fails if it was cancelled or the pool is closing. */
  gboolean (*reschedule) (DroverTimers *self, DroverFuture *future);

  /* Removes the periodic timers, or all, and moves them to FUTURE_CANCELLING. Returns them in order of due time. */
  GPtrArray *(*take_all) (DroverTimers *self, gboolean only_periodic);

  guint (*get_count) (DroverTimers *self);

  /* Returns the g_get_monotonic_time () at which the earliest timer is due, or G_MAXINT64 if there is none. */
  gint64 (*get_next_due_time) (DroverTimers *self);

  /* Tells the timer thread to exit, and does not wait for it. */
  void (*stop) (DroverTimers *self);

  void (*free) (DroverTimers *self);
};

static inline gboolean
drover_timers_start (DroverTimers *self, GError **error)
{
  return self->start (self, error);
}
