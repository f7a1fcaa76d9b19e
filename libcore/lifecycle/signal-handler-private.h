/* Shuts a controller down on SIGTERM or SIGINT. */

#pragma once

#include <drover/lifecycle/drover-controller.h>

typedef struct _DroverSignalHandler DroverSignalHandler;

[[nodiscard]] DroverSignalHandler *drover_signal_handler_new (DroverController *controller);
void drover_signal_handler_free (DroverSignalHandler *self);

/* While this lock is held, the handler does not run the main context. Returns NULL if @self is NULL. */
[[nodiscard]] GRecMutexLocker *drover_signal_handler_lock (DroverSignalHandler *self);

/* Call it, with that lock, after each start. It repeats the request of a signal that came before the first. */
void drover_signal_handler_notify_started (DroverSignalHandler *self);
