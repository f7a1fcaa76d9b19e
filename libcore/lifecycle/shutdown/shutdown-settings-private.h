/* The settings that apply to a shutdown with any strategy. They are the properties of DroverDefaultShutdownStrategy. */

#pragma once

#include <drover/lifecycle/drover-default-shutdown-strategy.h>

typedef struct
{
  gint64 timeout; /* in microseconds */
  gboolean now_on_timeout;
  gboolean log_inflight_on_timeout;
  gboolean suppress_logging_on_timeout;
  gboolean routes_in_reverse_order;
} DroverShutdownSettings;

/* Returns the object whose properties are the settings of @self: @self if it derives from the default strategy, and
 * otherwise a default strategy that @self owns. Thread-safe, as are the next two. */
GObject *drover_shutdown_strategy_get_settings_object (DroverShutdownStrategy *self);
DroverShutdownSettings drover_shutdown_strategy_get_settings (DroverShutdownStrategy *self);

/* Makes @self use the settings of @previous, unless it has its own. */
void drover_shutdown_strategy_inherit_settings (DroverShutdownStrategy *self, DroverShutdownStrategy *previous);
