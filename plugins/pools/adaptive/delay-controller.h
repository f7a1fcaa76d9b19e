/* Limits the length of a FIFO queue while its delay stays above a target. It reads no clock and takes no lock. */

#pragma once

#include "pool-sample.h"

typedef struct _DelayController DelayController;

/* A limit begins once the delay has exceeded the target for this long, so a shorter burst is not rejected. It ends once
 * the queue has been less than half as long as the limit for the same time. */
constexpr gint64 DELAY_CONTROLLER_GRACE_US = 100'000;

/* @target_delay is in microseconds, and positive. */
DelayController *delay_controller_new (gint64 target_delay);
void delay_controller_free (DelayController *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DelayController, delay_controller_free)

/* Returns how many tasks may be queued, which is at least 1; or -1 for no limit. */
gint64 delay_controller_update (DelayController *self, const PoolSample *sample);
