#pragma once

#include <drover/lifecycle/drover-service.h>
#include <drover/lifecycle/drover-shutdown-report.h>

G_BEGIN_DECLS

#define DROVER_TYPE_SHUTDOWN (drover_shutdown_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverShutdown, drover_shutdown, DROVER, SHUTDOWN, GObject)

DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_shutdown_get_services (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_shutdown_is_whole (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_shutdown_is_forced (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
gint64 drover_shutdown_get_start_time (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
gint64 drover_shutdown_get_timeout (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
GCancellable *drover_shutdown_get_cancellable (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
DroverShutdownReport *drover_shutdown_get_report (DroverShutdown *self);

DROVER_AVAILABLE_IN_0_1
void drover_shutdown_close_intake (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
void drover_shutdown_drain_async (DroverShutdown *self, gboolean include_deferred, GCancellable *cancellable,
                                  GAsyncReadyCallback callback, gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_shutdown_drain_finish (DroverShutdown *self, GAsyncResult *result, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_shutdown_conclude (DroverShutdown *self);
DROVER_AVAILABLE_IN_0_1
void drover_shutdown_force (DroverShutdown *self);

/* Takes ownership of @work. */
DROVER_AVAILABLE_IN_0_1
void drover_shutdown_abandon (DroverShutdown *self, DroverAbandonedWork *work);

G_END_DECLS
