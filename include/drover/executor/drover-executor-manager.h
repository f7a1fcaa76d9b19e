#pragma once

#include <drover/executor/drover-scheduled-executor.h>
#include <drover/executor/drover-task-interceptor.h>
#include <drover/executor/drover-thread-pool-factory.h>
#include <drover/plugin/drover-plugin-loader.h>

G_BEGIN_DECLS

#define DROVER_TYPE_EXECUTOR_MANAGER (drover_executor_manager_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverExecutorManager, drover_executor_manager, DROVER, EXECUTOR_MANAGER, GObject)

/**
 * DroverExecutorManagerClass:
 * @parent_class: the parent class
 * @make_pool: creates every pool of the manager. An override may change the name or the profile, or fail, and otherwise
 *   chains up to create the pool.
 *
 * The virtual functions that a subclass can override.
 *
 * Since: 0.1
 */
struct _DroverExecutorManagerClass
{
  GObjectClass parent_class;

  DroverExecutor *(*make_pool) (DroverExecutorManager *self, const char *name, DroverThreadPoolProfile *profile,
                                gboolean scheduled, GError **error);

  /*< private >*/
  gpointer padding[12];
};

DROVER_AVAILABLE_IN_0_1
DroverExecutorManager *drover_executor_manager_new (DroverPluginLoader *loader);

DROVER_AVAILABLE_IN_0_1
DroverThreadPoolProfile *drover_executor_manager_get_default_profile (DroverExecutorManager *self);
DROVER_AVAILABLE_IN_0_1
DroverThreadPoolProfile *drover_executor_manager_get_profile (DroverExecutorManager *self, const char *id);
DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_register_profile (DroverExecutorManager *self, DroverThreadPoolProfile *profile);
DROVER_AVAILABLE_IN_0_1
char **drover_executor_manager_list_profile_ids (DroverExecutorManager *self);

DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_register_factory (DroverExecutorManager *self, const char *name,
                                               DroverThreadPoolFactory *factory);
DROVER_AVAILABLE_IN_0_1
DroverThreadPoolFactory *drover_executor_manager_get_factory (DroverExecutorManager *self, const char *name,
                                                              GError **error);
DROVER_AVAILABLE_IN_0_2
void drover_executor_manager_register_interceptor (DroverExecutorManager *self, const char *name,
                                                   DroverTaskInterceptor *interceptor);
DROVER_AVAILABLE_IN_0_2
DroverTaskInterceptor *drover_executor_manager_get_interceptor (DroverExecutorManager *self, const char *name,
                                                                GError **error);

DROVER_AVAILABLE_IN_0_1
DroverExecutor *drover_executor_manager_make_pool (DroverExecutorManager *self, const char *name,
                                                   DroverThreadPoolProfile *profile, gboolean scheduled,
                                                   GError **error);
DROVER_AVAILABLE_IN_0_1
DroverExecutor *drover_executor_manager_create_pool (DroverExecutorManager *self, const char *name,
                                                     const char *profile_id, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverExecutor *drover_executor_manager_create_pool_from_profile (DroverExecutorManager *self, const char *name,
                                                                  DroverThreadPoolProfile *profile, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverExecutor *drover_executor_manager_create_fixed_pool (DroverExecutorManager *self, const char *name, int size,
                                                           GError **error);
DROVER_AVAILABLE_IN_0_1
DroverExecutor *drover_executor_manager_create_cached_pool (DroverExecutorManager *self, const char *name,
                                                            GError **error);
DROVER_AVAILABLE_IN_0_1
DroverExecutor *drover_executor_manager_create_single_thread_pool (DroverExecutorManager *self, const char *name,
                                                                   GError **error);
DROVER_AVAILABLE_IN_0_1
DroverScheduledExecutor *drover_executor_manager_create_scheduled_pool (DroverExecutorManager *self, const char *name,
                                                                        const char *profile_id, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverScheduledExecutor *drover_executor_manager_create_scheduled_pool_from_profile (DroverExecutorManager *self,
                                                                                     const char *name,
                                                                                     DroverThreadPoolProfile *profile,
                                                                                     GError **error);

DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_executor_manager_list_pools (DroverExecutorManager *self);
DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_begin_timing (DroverExecutorManager *self);
DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_end_timing (DroverExecutorManager *self);

DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_shutdown (DroverExecutorManager *self, DroverExecutor *pool);
DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_executor_manager_shutdown_now (DroverExecutorManager *self, DroverExecutor *pool);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_manager_await_termination (DroverExecutorManager *self, DroverExecutor *pool, gint64 timeout,
                                                    GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_manager_shutdown_graceful (DroverExecutorManager *self, DroverExecutor *pool,
                                                    GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_shutdown_graceful_async (DroverExecutorManager *self, DroverExecutor *pool,
                                                      GCancellable *cancellable, GAsyncReadyCallback callback,
                                                      gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_manager_shutdown_graceful_finish (DroverExecutorManager *self, GAsyncResult *result,
                                                           GError **error);

DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_manager_drain (DroverExecutorManager *self, gint64 timeout, GCancellable *cancellable,
                                        GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_drain_async (DroverExecutorManager *self, GCancellable *cancellable,
                                          GAsyncReadyCallback callback, gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_manager_drain_finish (DroverExecutorManager *self, GAsyncResult *result, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_executor_manager_abandon (DroverExecutorManager *self);

G_END_DECLS
