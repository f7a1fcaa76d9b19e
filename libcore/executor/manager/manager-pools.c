/* Creates pools: resolves a profile to a factory and its settings, and provides the standard kinds of pool. */

#include "executor-manager-private.h"
#include "executor/runner/runner-private.h"
#include "executor/runner/thread-pool-profile-private.h"
#include "manager-state-private.h"

#include <drover/config/drover-uri.h>

constexpr gint64 CACHED_KEEP_ALIVE_SECONDS = 60;

/* A profile, merged with the default profile and resolved against its factory. */
typedef struct
{
  char *factory_name;
  DroverThreadPoolFactory *factory;
  DroverThreadPoolProfile *requested;
  DroverThreadPoolProfile *effective;
  DroverInterceptorChain *interceptors;
} ResolvedProfile;

static void
clear_resolved_profile (ResolvedProfile *resolved)
{
  g_free (resolved->factory_name);
  g_clear_object (&resolved->factory);
  drover_interceptor_chain_free (resolved->interceptors);
  g_clear_object (&resolved->requested);
  g_clear_object (&resolved->effective);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (ResolvedProfile, clear_resolved_profile)

static gboolean
resolve_profile (DroverExecutorManager *self, DroverThreadPoolProfile *profile, ResolvedProfile *resolved,
                 GError **error)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autofree char *pattern = NULL;

  if (!drover_executor_manager_check_generation (self, error))
    return FALSE;

  g_object_get (self, "thread-name-pattern", &pattern, NULL);
  if (!drover_check_thread_name_pattern (pattern, error))
    return FALSE;

  resolved->requested = drover_thread_pool_profile_inherit (profile, priv->default_profile);
  resolved->factory_name = g_strdup (drover_thread_pool_profile_get_factory (resolved->requested));
  if (resolved->factory_name == NULL)
    g_object_get (self, "thread-pool-factory", &resolved->factory_name, NULL);

  resolved->factory =
      drover_executor_manager_resolve_factory (self, &resolved->factory_name, resolved->requested, error);
  if (resolved->factory != NULL
      && drover_executor_manager_resolve_interceptors (self, resolved->requested, &resolved->interceptors, error))
    {
      g_object_set (resolved->requested, "factory", resolved->factory_name, NULL);
      resolved->effective = drover_thread_pool_profile_resolve (resolved->requested, resolved->factory, error);
    }

  if (resolved->effective == NULL && drover_thread_pool_profile_get_id (profile) != NULL)
    g_prefix_error (error, "thread pool profile \"%s\": ", drover_thread_pool_profile_get_id (profile));

  return resolved->effective != NULL;
}

gboolean
drover_executor_manager_check_profile (DroverExecutorManager *self, DroverThreadPoolProfile *profile, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), FALSE);
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (profile), FALSE);

  g_auto (ResolvedProfile) resolved = { 0 };

  return resolve_profile (self, profile, &resolved, error);
}

/* Adds to @created_runners each runner that the factory constructs, including those to which its own delegates. */
static DroverRunner *
create_runner (ResolvedProfile *resolved, GPtrArray *created_runners, GError **error)
{
  DroverThread *thread = drover_thread_get_current ();
  GPtrArray *outer_runners = thread->created_runners;

  thread->created_runners = created_runners;

  DroverRunner *runner = drover_thread_pool_factory_create_runner (resolved->factory, resolved->effective, error);

  thread->created_runners = outer_runners;
  return runner;
}

static gboolean
read_thread_attributes (DroverThreadPoolProfile *profile, DroverExecutorParts *parts, GError **error)
{
  g_autofree char *cpu_list = NULL;
  gint64 stack_size;
  int nice;

  g_object_get (profile, "stack-size", &stack_size, "nice", &nice, "cpu-affinity", &cpu_list, NULL);
  parts->stack_size = stack_size;
  parts->spawner = drover_thread_spawner_acquire (drover_thread_pool_profile_is_set (profile, "nice") ? &nice : NULL,
                                                  cpu_list != NULL && *cpu_list != '\0' ? cpu_list : NULL, error);
  if (parts->spawner == NULL)
    {
      g_autofree char *masked_name = drover_uri_mask (parts->name);

      g_prefix_error (error, "pool \"%s\": ", masked_name);
    }

  return parts->spawner != NULL;
}

DroverExecutor *
drover_executor_manager_real_make_pool (DroverExecutorManager *self, const char *name, DroverThreadPoolProfile *profile,
                                        gboolean scheduled, GError **error)
{
  g_auto (ResolvedProfile) resolved = { 0 };

  if (!resolve_profile (self, profile, &resolved, error))
    return NULL;

  g_autoptr (GPtrArray) created_runners = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (DroverRunner) runner = create_runner (&resolved, created_runners, error);
  g_autofree char *name_pattern = NULL;
  g_autofree char *context_name = NULL;

  g_object_get (self, "thread-name-pattern", &name_pattern, "context-name", &context_name, NULL);
  drover_executor_manager_record_profile_use (self, drover_thread_pool_profile_get_id (profile));

  DroverExecutorParts parts = { name, name_pattern, context_name, resolved.factory_name, resolved.factory, runner };

  if (runner == NULL || !read_thread_attributes (resolved.effective, &parts, error))
    return NULL;

  parts.interceptors = g_steal_pointer (&resolved.interceptors);

  g_autoptr (DroverExecutor) pool =
      drover_executor_new (scheduled ? DROVER_TYPE_SCHEDULED_EXECUTOR : DROVER_TYPE_EXECUTOR,
                           &drover_executor_manager_get_private (self)->pool_owner, &parts);

  for (guint i = 0; i < created_runners->len; i++)
    drover_runner_set_executor (created_runners->pdata[i], pool);
  drover_executor_apply_profile (pool, resolved.requested, resolved.effective);
  return drover_executor_manager_add_pool (self, pool, error) ? g_steal_pointer (&pool) : NULL;
}

/**
 * drover_executor_manager_make_pool:
 * @self: a manager
 * @name: the pool's name, for its threads and its statistics
 * @profile: its settings, which inherit from the default profile
 * @scheduled: whether it is to be a #DroverScheduledExecutor
 * @error: names an invalid setting or a missing factory; %DROVER_ERROR_SHUT_DOWN once the manager drains
 *
 * Creates a pool. Every other function that creates one calls this.
 *
 * Returns: (transfer full): the pool, or %NULL
 *
 * Since: 0.1
 */
DroverExecutor *
drover_executor_manager_make_pool (DroverExecutorManager *self, const char *name, DroverThreadPoolProfile *profile,
                                   gboolean scheduled, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (profile), NULL);
  g_return_val_if_fail (name != NULL, NULL);

  DroverExecutor *pool = DROVER_EXECUTOR_MANAGER_GET_CLASS (self)->make_pool (self, name, profile, scheduled, error);

  if (drover_ensure_error (pool != NULL, error, G_OBJECT_TYPE_NAME (self)))
    g_signal_emit_by_name (self, "pool-created", pool);
  return pool;
}

static DroverExecutor *
create_pool_by_profile_id (DroverExecutorManager *self, const char *name, const char *id, gboolean scheduled,
                           GError **error)
{
  DroverThreadPoolProfile *profile =
      id != NULL ? drover_executor_manager_get_profile (self, id) : drover_executor_manager_get_default_profile (self);

  if (profile != NULL)
    return drover_executor_manager_make_pool (self, name, profile, scheduled, error);

  g_auto (GStrv) ids = drover_executor_manager_list_profile_ids (self);
  g_autofree char *message = drover_describe_unknown ("thread pool profile", id, (const char *const *) ids);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, message);
  return NULL;
}

/**
 * drover_executor_manager_create_pool:
 * @self: a manager
 * @name: the pool's name
 * @profile_id: (nullable): the id of its profile; %NULL for the default
 * @error: as for drover_executor_manager_make_pool(), or %DROVER_ERROR_NOT_FOUND for an unknown profile
 *
 * Returns: (transfer full): a new pool, or %NULL
 *
 * Since: 0.1
 */
DroverExecutor *
drover_executor_manager_create_pool (DroverExecutorManager *self, const char *name, const char *profile_id,
                                     GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);

  return create_pool_by_profile_id (self, name, profile_id, FALSE, error);
}

/**
 * drover_executor_manager_create_scheduled_pool:
 * @self: a manager
 * @name: the pool's name
 * @profile_id: (nullable): the id of its profile; %NULL for the default
 * @error: as for drover_executor_manager_create_pool()
 *
 * Returns: (transfer full): a new pool with timers, or %NULL
 *
 * Since: 0.1
 */
DroverScheduledExecutor *
drover_executor_manager_create_scheduled_pool (DroverExecutorManager *self, const char *name, const char *profile_id,
                                               GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);

  return DROVER_SCHEDULED_EXECUTOR (create_pool_by_profile_id (self, name, profile_id, TRUE, error));
}

/**
 * drover_executor_manager_create_pool_from_profile:
 * @self: a manager
 * @name: the pool's name
 * @profile: its settings, which need not be registered
 * @error: as for drover_executor_manager_make_pool()
 *
 * Returns: (transfer full): a new pool, or %NULL
 *
 * Since: 0.1
 */
DroverExecutor *
drover_executor_manager_create_pool_from_profile (DroverExecutorManager *self, const char *name,
                                                  DroverThreadPoolProfile *profile, GError **error)
{
  return drover_executor_manager_make_pool (self, name, profile, FALSE, error);
}

/**
 * drover_executor_manager_create_scheduled_pool_from_profile:
 * @self: a manager
 * @name: the pool's name
 * @profile: its settings, which need not be registered
 * @error: as for drover_executor_manager_make_pool()
 *
 * Returns: (transfer full): a new pool with timers, or %NULL
 *
 * Since: 0.1
 */
DroverScheduledExecutor *
drover_executor_manager_create_scheduled_pool_from_profile (DroverExecutorManager *self, const char *name,
                                                            DroverThreadPoolProfile *profile, GError **error)
{
  return DROVER_SCHEDULED_EXECUTOR (drover_executor_manager_make_pool (self, name, profile, TRUE, error));
}

static DroverThreadPoolProfile *
build_fixed_profile (int size)
{
  return drover_thread_pool_profile_build (NULL, "pool-size", size, "max-pool-size", size, "allow-core-thread-time-out",
                                           FALSE, NULL);
}

/**
 * drover_executor_manager_create_fixed_pool:
 * @self: a manager
 * @name: the pool's name
 * @size: its number of threads, which are started on demand
 * @error: as for drover_executor_manager_make_pool()
 *
 * Creates a pool that neither grows past @size nor shrinks. Its queue, policy and factory are the default profile's.
 *
 * Returns: (transfer full): a new pool, or %NULL
 *
 * Since: 0.1
 */
DroverExecutor *
drover_executor_manager_create_fixed_pool (DroverExecutorManager *self, const char *name, int size, GError **error)
{
  g_autoptr (DroverThreadPoolProfile) profile = build_fixed_profile (size);

  return drover_executor_manager_make_pool (self, name, profile, FALSE, error);
}

/**
 * drover_executor_manager_create_single_thread_pool:
 * @self: a manager
 * @name: the pool's name
 * @error: as for drover_executor_manager_make_pool()
 *
 * Creates a pool that runs its tasks one at a time, in order. CallerRuns would break that guarantee, so its rejection
 * policy is Block, unless one was set in the default profile.
 *
 * Returns: (transfer full): a new pool, or %NULL
 *
 * Since: 0.1
 */
DroverExecutor *
drover_executor_manager_create_single_thread_pool (DroverExecutorManager *self, const char *name, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);

  g_autoptr (DroverThreadPoolProfile) profile = build_fixed_profile (1);

  if (!drover_thread_pool_profile_is_set (drover_executor_manager_get_default_profile (self), "rejected-policy"))
    g_object_set (profile, "rejected-policy", DROVER_REJECTED_POLICY_BLOCK, NULL);

  return drover_executor_manager_make_pool (self, name, profile, FALSE, error);
}

/**
 * drover_executor_manager_create_cached_pool:
 * @self: a manager
 * @name: the pool's name
 * @error: as for drover_executor_manager_make_pool()
 *
 * Creates a `platform` pool with no queue and no thread limit: each task gets an idle thread or a new one, and a thread
 * exits after it has been idle for a minute.
 *
 * Returns: (transfer full): a new pool, or %NULL
 *
 * Since: 0.1
 */
DroverExecutor *
drover_executor_manager_create_cached_pool (DroverExecutorManager *self, const char *name, GError **error)
{
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (
      NULL, "factory", FALLBACK_FACTORY, "pool-size", 0, "max-pool-size", G_MAXINT, "max-queue-size", 0,
      "keep-alive-time", CACHED_KEEP_ALIVE_SECONDS, "time-unit", DROVER_TIME_UNIT_SECONDS, NULL);

  return drover_executor_manager_make_pool (self, name, profile, FALSE, error);
}
