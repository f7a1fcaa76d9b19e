/* The manager's struct, and the functions that only this directory calls. */

#pragma once

#include "executor/pool/executor-private.h"

#include <drover/executor/drover-executor-manager.h>

#define FALLBACK_FACTORY "platform"

/* Only drover_executor_manager_reopen () moves backwards. */
typedef enum
{
  MANAGER_OPEN,
  MANAGER_REJECTS_PERIODIC,
  MANAGER_DRAINING, /* only tasks of its own pools may create pools */
  MANAGER_CLOSED,
} DroverManagerState;

typedef struct
{
  _Atomic guint generation; /* the fork generation; sequentially consistent */

  /* Constant. */
  DroverPluginLoader *loader;
  DroverThreadPoolProfile *default_profile;

  GMutex lock; /* no other lock is taken, and no callback is called, while it is held */
  char *context_name;
  char *name_pattern;
  char *factory_name; /* or NULL */
  gboolean virtual_threads;
  gint64 await_termination_ms;
  GHashTable *profiles;         /* by id */
  GHashTable *factories;        /* by name */
  GHashTable *interceptors;     /* by name */
  GHashTable *used_profile_ids; /* a set: those that have been looked up, or from which a pool was created */

  GQueue pools; /* those that have not terminated; each is alive until it has been removed */
  DroverManagerState state;
  guint drain_pool_count;       /* the pools whose `is_in_drain` is set */
  gboolean is_shutdown_pending; /* those pools have yet to be shut down */
  DroverFuture *drained;        /* a promise, completed when `drain_pool_count` reaches 0; or NULL */

  DroverPoolOwner pool_owner;

  _Atomic int timing_count; /* relaxed; written under `lock`; see drover_executor_manager_get_timing_count () */

  GMutex monitor_lock; /* only a main context's internal lock is taken while it is held */
  GSource *monitor_source;
  _Atomic gboolean has_saturated_pool; /* sequentially consistent */
} DroverExecutorManagerPrivate;

/* executor-manager.c */
DroverExecutorManagerPrivate *drover_executor_manager_get_private (DroverExecutorManager *self);

/* Fails in the child of a fork (), if the manager had pools then. */
gboolean drover_executor_manager_check_generation (DroverExecutorManager *self, GError **error);
void drover_executor_manager_emit_task_abandoned (DroverExecutorManager *self, DroverExecutor *pool, GPtrArray *tasks);

/* manager-registry.c */
void drover_executor_manager_record_profile_use (DroverExecutorManager *self, const char *id);

/* manager-plugins.c */

/* Returns a reference to the factory *@name as @profile configures it, combined with its delegates. If that factory
 * declines @profile, *@name is replaced. */
DroverThreadPoolFactory *drover_executor_manager_resolve_factory (DroverExecutorManager *self, char **name,
                                                                  DroverThreadPoolProfile *profile, GError **error);

/* Appends the interceptors of @profile to *@chain, which the caller frees even on failure. */
gboolean drover_executor_manager_resolve_interceptors (DroverExecutorManager *self, DroverThreadPoolProfile *profile,
                                                       DroverInterceptorChain **chain, GError **error);

/* manager-pools.c */
DroverExecutor *drover_executor_manager_real_make_pool (DroverExecutorManager *self, const char *name,
                                                        DroverThreadPoolProfile *profile, gboolean scheduled,
                                                        GError **error);

/* manager-drain.c */
gboolean drover_executor_manager_add_pool (DroverExecutorManager *self, DroverExecutor *pool, GError **error);

/* The implementation of DroverPoolOwnerOps, in manager-drain.c and manager-monitor.c. */
void drover_executor_manager_shut_down_drained_pools (gpointer manager);
DroverFuture *drover_executor_manager_remove_pool (gpointer manager, DroverExecutor *pool);
void drover_executor_manager_report_saturation (gpointer manager);
const char *drover_executor_manager_get_pool_id (gpointer manager, DroverExecutor *pool);
