/* Lets another event loop run a GMainContext through one descriptor. */

#pragma once

#include <glib.h>

typedef struct _DroverMainContextPoller DroverMainContextPoller;

/* The calling thread owns @main_context from now on, and is the only one that may use the result. */
[[nodiscard]] DroverMainContextPoller *drover_main_context_poller_new (GMainContext *main_context, GError **error);
void drover_main_context_poller_free (DroverMainContextPoller *self);
int drover_main_context_poller_get_fd (DroverMainContextPoller *self);
void drover_main_context_poller_dispatch (DroverMainContextPoller *self);
