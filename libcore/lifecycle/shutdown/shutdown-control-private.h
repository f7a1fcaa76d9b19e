/* What the routing and context layers may ask of a shutdown, beyond its public API. Call these in its main context. */

#pragma once

#include <drover/lifecycle/drover-shutdown.h>

GMainContext *drover_shutdown_get_main_context (DroverShutdown *self);

/* Returns whether its services only drain and stay suspended, and do not stop. */
gboolean drover_shutdown_is_suspension (DroverShutdown *self);

/* Returns DroverShutdown:quiet. */
gboolean drover_shutdown_suppresses_logging (DroverShutdown *self);

/* The shutdown does not finish while an operation is pending. */
void drover_shutdown_begin_operation (DroverShutdown *self);
void drover_shutdown_end_operation (DroverShutdown *self);

/* Tells the watchdog that the shutdown is not blocked. Call it, from any thread, at least once a second during a long
 * operation that keeps the main context from running. */
void drover_shutdown_record_progress (DroverShutdown *self);
