#pragma once

#include <drover/executor/drover-executor-manager.h>
#include <drover/lifecycle/drover-controller.h>
#include <drover/lifecycle/drover-work-counter.h>
#include <drover/message/drover-exchange.h>
#include <drover/route/drover-in-flight.h>

G_BEGIN_DECLS

/**
 * DroverUntil:
 * @DROVER_UNTIL_ROUTED: when the message has reached the end of its route
 * @DROVER_UNTIL_RELEASED: when its unit of work is complete: every copy has finished, and written data is on disk
 *
 * When the future of drover_context_send() completes.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_UNTIL_ROUTED,
  DROVER_UNTIL_RELEASED,
} DroverUntil;

#define DROVER_TYPE_CONTEXT (drover_context_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverContext, drover_context, DROVER, CONTEXT, GObject)

DROVER_AVAILABLE_IN_0_1
DroverContext *drover_context_new (void);
DROVER_AVAILABLE_IN_0_1
DroverContext *drover_context_new_collected (void);
DROVER_AVAILABLE_IN_0_1
DroverExecutorManager *drover_context_get_executor_manager (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
DroverPluginLoader *drover_context_get_plugin_loader (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
DroverController *drover_context_get_controller (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
GMainContext *drover_context_get_main_context (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
DroverShutdownStrategy *drover_context_get_shutdown_strategy (DroverContext *self);
DROVER_AVAILABLE_IN_0_2
DroverShutdownStrategy *drover_context_dup_shutdown_strategy (DroverContext *self) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_1
void drover_context_set_shutdown_strategy (DroverContext *self, DroverShutdownStrategy *strategy);
DROVER_AVAILABLE_IN_0_1
DroverShutdownReport *drover_context_get_shutdown_report (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_is_ready (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_check_ready (DroverContext *self, GError **error);
DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_context_list_in_flight (DroverContext *self, guint max_count);

DROVER_AVAILABLE_IN_0_1
gboolean drover_context_set_option (DroverContext *self, const char *key, const char *value, GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_context_set_default_option (DroverContext *self, const char *key, const char *value, GError **error);
DROVER_AVAILABLE_IN_0_2
char *drover_context_dup_option (DroverContext *self, const char *key, GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_load_file (DroverContext *self, const char *path, GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_load_text (DroverContext *self, const char *name, const char *text, GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_load (DroverContext *self, const char *const *paths, const char *const *options,
                              GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_load_application (DroverContext *self, const char *const *paths, const char *const *options,
                                          GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_context_reload_async (DroverContext *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                  gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_reload_finish (DroverContext *self, GAsyncResult *result, char **summary, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_context_register (DroverContext *self, const char *name, GObject *object);
DROVER_AVAILABLE_IN_0_2
GObject *drover_context_lookup (DroverContext *self, const char *name) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_add_service (DroverContext *self, DroverService *service, GError **error);

DROVER_AVAILABLE_IN_0_1
gboolean drover_context_check (DroverContext *self, GError **error);
DROVER_AVAILABLE_IN_0_1
GVariant *drover_context_describe_routes (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_start (DroverContext *self, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_context_handle_signals (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_run (DroverContext *self, GError **error);
DROVER_AVAILABLE_IN_0_2
int drover_context_get_fd (DroverContext *self, GError **error);
DROVER_AVAILABLE_IN_0_2
void drover_context_dispatch (DroverContext *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_stop (DroverContext *self, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_context_stop_async (DroverContext *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_context_stop_finish (DroverContext *self, GAsyncResult *result, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_context_force_stop (DroverContext *self);

DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_context_send (DroverContext *self, const char *uri, DroverExchange *exchange, DroverWork *work,
                                   DroverUntil until, GError **error);

G_END_DECLS
