/* Callback scopes and main-context sources (main-context.c), and the private functions of DroverService. */

#pragma once

#include "base/log-private.h"

#include <drover/lifecycle/drover-shutdown-aware.h>

/* Marks the rest of a block as a call into a service, strategy or signal handler. A shutdown that is requested from
 * there is not awaited, since it cannot finish until the call returns. */
#define DROVER_CALLBACK_SCOPE                                                                                          \
  __attribute__ ((cleanup (drover_callback_scope_leave), unused)) int callback_scope = drover_callback_scope_enter ()

int drover_callback_scope_enter (void);
void drover_callback_scope_leave (int *scope);
gboolean drover_callback_scope_is_active (void);

GSource *drover_ready_source_new (GMainContext *main_context, GSourceFunc func, gpointer data, GDestroyNotify destroy);
void drover_ready_source_free (GSource *source);

/* cancellable-wait.c */
GTask *drover_cancellable_wait_new_task (gpointer source_object, GCancellable *operation_cancellable,
                                         GCancellable *wait_cancellable, GAsyncReadyCallback callback,
                                         gpointer user_data);

void drover_service_mark_stopping (DroverService *self);
void drover_service_set_failure (DroverService *self, const GError *cause);

/* Returns @self as a DroverShutdownAware, or NULL if it does not implement that or is stopped. */
DroverShutdownAware *drover_service_get_shutdown_aware (DroverService *self);
