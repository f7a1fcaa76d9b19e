/* What the routing and context layers may ask of a controller, beyond its public API. */

#pragma once

#include <drover/executor/drover-executor-manager.h>
#include <drover/lifecycle/drover-controller.h>
#include <drover/lifecycle/drover-shutdown-strategy.h>

/* The startup order of a service that starts before all others, and that cannot be listed or controlled. */
constexpr int DROVER_ORDER_HIDDEN = G_MININT;

typedef enum
{
  DROVER_SELECT_ALL,          /* includes hidden services, and those that a reload has replaced but not yet removed */
  DROVER_SELECT_VISIBLE,      /* as drover_controller_list () */
  DROVER_SELECT_AUTO_STARTUP, /* those that start with the context */
} DroverSelection;

DroverController *drover_controller_new (DroverExecutorManager *manager);
GMainContext *drover_controller_get_main_context (DroverController *self);
gboolean drover_controller_is_running (DroverController *self);
gboolean drover_controller_has_stopped (DroverController *self);
void drover_controller_set_strategy (DroverController *self, DroverShutdownStrategy *strategy);
DroverShutdownStrategy *drover_controller_dup_strategy (DroverController *self);
gboolean drover_controller_register (DroverController *self, DroverService *service, int startup_order,
                                     gboolean auto_startup, GError **error);
void drover_controller_unregister (DroverController *self, DroverService *service);
GPtrArray *drover_controller_select (DroverController *self, DroverSelection selection);
DroverController *drover_controller_copy (DroverController *self);
void drover_controller_swap_services (DroverController *self, DroverController *copy);
/* Services of @type do not start with the context; G_TYPE_INVALID for no such type. These two are thread-safe. */
void drover_controller_set_manual_startup_type (DroverController *self, GType type);
gboolean drover_controller_allows_auto_startup (DroverController *self, GType type);
gboolean drover_controller_start_all (DroverController *self, GError **error);

/* If @name is NULL, the action applies to the whole context. */
gboolean drover_controller_request (DroverController *self, const char *name, DroverAction action, gint64 timeout,
                                    const char *cause, GCancellable *cancellable, GError **error);
void drover_controller_request_async (DroverController *self, gpointer source_object, const char *name,
                                      DroverAction action, gint64 timeout, const char *cause, GCancellable *cancellable,
                                      GAsyncReadyCallback callback, gpointer user_data);

typedef void (*DroverRequestCompletedFunc) (const GError *error, gpointer data);

/* Begins to stop or remove @service at once, even if a reload has replaced it, or to stop the context if @service is
 * NULL. Call it in the main context. @func may be called before it returns. */
void drover_controller_stop_service (DroverController *self, DroverService *service, DroverAction action,
                                     DroverRequestCompletedFunc func, gpointer data);
void drover_controller_force (DroverController *self);

/* Forces the shutdown on the calling thread, and waits for it. The main context must be blocked, with no shutdown of
 * the context begun, and the process must exit afterwards. */
void drover_controller_force_on_this_thread (DroverController *self);

/* Returns whether a shutdown of the context has begun, with no start since. Any thread may call it. */
gboolean drover_controller_has_begun_shutdown (DroverController *self);

/* Between these calls, which nest, the process exits if the main context stays blocked past a shutdown's deadline. */
void drover_controller_allow_exit (DroverController *self);
void drover_controller_disallow_exit (DroverController *self);

/* Fails in the child of a fork (), if the context had pools then. The child must then leave the context alone. */
gboolean drover_controller_check_process (DroverController *self, GError **error);
