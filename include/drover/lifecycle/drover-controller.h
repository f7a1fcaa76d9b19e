#pragma once

#include <drover/lifecycle/drover-shutdown-strategy.h>

G_BEGIN_DECLS

/**
 * DroverAction:
 * @DROVER_ACTION_START: starts a stopped service, or resumes a suspended one
 * @DROVER_ACTION_SUSPEND: stops accepting new work, and waits for the work in flight. A timeout abandons nothing.
 * @DROVER_ACTION_RESUME: undoes a suspension
 * @DROVER_ACTION_STOP: drains and stops the service, with the context's shutdown strategy
 * @DROVER_ACTION_REMOVE: stops and unregisters the service, and shuts down the pools that were created for it
 *
 * An action that a #DroverController performs on one route or service.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_ACTION_START,
  DROVER_ACTION_SUSPEND,
  DROVER_ACTION_RESUME,
  DROVER_ACTION_STOP,
  DROVER_ACTION_REMOVE,
} DroverAction;

#define DROVER_TYPE_CONTROLLER (drover_controller_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverController, drover_controller, DROVER, CONTROLLER, GObject)

DROVER_AVAILABLE_IN_0_1
gboolean drover_controller_add (DroverController *self, DroverService *service, int startup_order,
                                gboolean auto_startup, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverService *drover_controller_lookup (DroverController *self, const char *name, GError **error);
DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_controller_list (DroverController *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_controller_is_stopping (DroverController *self);

DROVER_AVAILABLE_IN_0_1
gboolean drover_controller_perform (DroverController *self, const char *name, DroverAction action, gint64 timeout,
                                    const char *cause, GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_controller_perform_async (DroverController *self, const char *name, DroverAction action, gint64 timeout,
                                      const char *cause, GCancellable *cancellable, GAsyncReadyCallback callback,
                                      gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_controller_perform_finish (DroverController *self, GAsyncResult *result, GError **error);

G_END_DECLS
