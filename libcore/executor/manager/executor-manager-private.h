/* The manager's functions for the layers above it. Only this directory may include manager-state-private.h. */

#pragma once

#include "executor/pool/executor-private.h"

#include <drover/executor/drover-executor-manager.h>

/* executor-manager.c */

/* Returns whether the calling thread is inside a task of any of the manager's pools. */
gboolean drover_executor_manager_owns_current_thread (DroverExecutorManager *self);

/* manager-registry.c */

/* Registers @profile under @id, or unregisters @id if @profile is NULL. Returns the previous profile, or NULL. */
DroverThreadPoolProfile *drover_executor_manager_replace_profile (DroverExecutorManager *self, const char *id,
                                                                  DroverThreadPoolProfile *profile);

/* Like drover_executor_manager_get_profile (), but does not count as a use of the profile. */
DroverThreadPoolProfile *drover_executor_manager_peek_profile (DroverExecutorManager *self, const char *id);

/* Returns whether the profile @id has been looked up, or a pool has been created from it. */
gboolean drover_executor_manager_is_profile_used (DroverExecutorManager *self, const char *id);

/* Returns the names of the factories or the interceptors, by @kind: the registered ones, and the plugins. */
char **drover_executor_manager_list_plugin_names (DroverExecutorManager *self, DroverPluginKind kind);

/* Implements drover_executor_manager_get_factory () or drover_executor_manager_get_interceptor (), by @kind. */
gpointer drover_executor_manager_get_plugin (DroverExecutorManager *self, DroverPluginKind kind, const char *name,
                                             GError **error);

/* Registers in @other each factory and interceptor of @self that no plugin provides. No other thread may be using
 * @other. */
void drover_executor_manager_copy_custom_plugins (DroverExecutorManager *self, DroverExecutorManager *other);

/* manager-pools.c */

/* Checks that a pool could be created from @profile. It loads the factory, and starts no thread. */
gboolean drover_executor_manager_check_profile (DroverExecutorManager *self, DroverThreadPoolProfile *profile,
                                                GError **error);

/* manager-drain.c */

/* Cancels the periodic tasks of all pools and rejects new ones, in later pools too. A run that has started finishes. */
void drover_executor_manager_cancel_periodic (DroverExecutorManager *self);

/* Fails in the child of a fork (), if the manager had pools then. */
gboolean drover_executor_manager_check_process (DroverExecutorManager *self, GError **error);

/* Returns whether the pools' only remaining tasks are timers that are due after the monotonic time @deadline. */
gboolean drover_executor_manager_has_only_timers_after (DroverExecutorManager *self, gint64 deadline);

/* Allows new pools after a drain or drover_executor_manager_abandon (). The existing pools stay closed. */
void drover_executor_manager_reopen (DroverExecutorManager *self);

/* manager-monitor.c */

/* Returns the number of unmatched calls of drover_executor_manager_begin_timing (), as a pointer that a hot path can
 * keep and read with load_relaxed (). It is valid for as long as the manager. */
const _Atomic int *drover_executor_manager_get_timing_count (DroverExecutorManager *self);
