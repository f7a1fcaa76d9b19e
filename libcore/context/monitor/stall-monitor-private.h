/* Warns of saturated pools and stalled exchanges. It is used in the context's main context. */

#pragma once

#include "route/engine/engine-private.h"

typedef struct _DroverStallMonitor DroverStallMonitor;

DroverStallMonitor *drover_stall_monitor_new (DroverExecutorManager *manager, DroverController *controller,
                                              DroverEngine *engine);
void drover_stall_monitor_dispose (DroverStallMonitor *self);
void drover_stall_monitor_free (DroverStallMonitor *self);
void drover_stall_monitor_set_threshold (DroverStallMonitor *self, gint64 threshold);
