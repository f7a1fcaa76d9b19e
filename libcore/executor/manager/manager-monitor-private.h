/* How pools and routes wake the stall monitor, so that it need not poll them while they are idle. */

#pragma once

#include "executor/pool/executor-private.h"

#include <drover/executor/drover-executor-manager.h>

/* Sets the source that drover_executor_manager_notify_monitor () makes ready. It stays the caller's, and may be NULL. */
void drover_executor_manager_set_monitor_source (DroverExecutorManager *self, GSource *source);

/* Makes the monitor's source ready. The caller may hold any lock except the manager's. */
void drover_executor_manager_notify_monitor (DroverExecutorManager *self);

/* Returns whether a pool has reported saturation since the last call. */
gboolean drover_executor_manager_take_saturation_flag (DroverExecutorManager *self);
