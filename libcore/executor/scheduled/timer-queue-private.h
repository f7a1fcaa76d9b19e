/* The timer queue of a DroverScheduledExecutor. */

#pragma once

#include "executor/pool/executor-private.h"

#include <drover/executor/drover-scheduled-executor.h>

typedef struct _DroverTimerQueue DroverTimerQueue;

[[nodiscard]] DroverTimerQueue *drover_timer_queue_new (DroverExecutor *executor);
DroverTimers *drover_timer_queue_get_interface (DroverTimerQueue *self);

/* If the pool accepts a new timer, returns an uninitialized future, with the queue's lock held. The caller initializes
 * it and calls drover_timer_queue_add_and_unlock (). */
[[nodiscard]] DroverFuture *drover_timer_queue_allocate_and_lock (DroverTimerQueue *self, DroverRepeat repeat,
                                                                  GError **error);
void drover_timer_queue_add_and_unlock (DroverTimerQueue *self, DroverFuture *future, gint64 due_time_ns);

/* Implements `remove_timer` of DroverFutureOwner. */
void drover_timer_queue_remove (DroverTimerQueue *self, DroverFuture *future);
