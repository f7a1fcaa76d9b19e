/* The pool of a step: one from the registry, or its own, created from a named profile or from the step's options. */

#include "step-pool-private.h"

#include "executor/manager/executor-manager-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"
#include "step-private.h"

/* Sets *@registered to the registered pool that `pool.reference` names, if any, and *@profile to the profile to use. */
static gboolean
resolve_pool (DroverStep *self, DroverExecutor **registered, DroverThreadPoolProfile **profile, GError **errors)
{
  DroverEngine *engine = self->route->engine;
  DroverNode *reference = self->pool.reference;

  *profile =
      self->pool.profile != NULL ? self->pool.profile : drover_executor_manager_get_default_profile (engine->manager);
  if (reference == NULL)
    return TRUE;

  const char *name = drover_reference_get_name (reference);

  *registered = drover_registry_dup_object (drover_engine_get_registry (engine), name, DROVER_TYPE_EXECUTOR);
  *profile = drover_executor_manager_get_profile (engine->manager, name);
  if (*registered != NULL || *profile != NULL)
    return TRUE;

  g_autoptr (GPtrArray) known_names =
      drover_registry_list_names (drover_engine_get_registry (engine), DROVER_TYPE_EXECUTOR);
  g_autofree char **ids = drover_executor_manager_list_profile_ids (engine->manager);

  for (char **id = ids; *id != NULL; id++)
    g_ptr_array_add (known_names, *id);
  return drover_node_fail_unknown (reference, errors, "thread pool or profile", name, known_names);
}

gboolean
drover_step_check_pool (DroverStep *self, GError **errors)
{
  g_autoptr (DroverExecutor) registered = NULL;
  DroverThreadPoolProfile *profile;
  GError *error = NULL;

  if (self->pool.name == NULL)
    return TRUE;

  return resolve_pool (self, &registered, &profile, errors)
         && (registered != NULL || drover_executor_manager_check_profile (self->route->engine->manager, profile, &error)
             || drover_node_add_error (self->location, errors, error));
}

/* Applies `pool.max_concurrency` to a virtual pool, which has no size: its max-queue-size limits concurrent tasks. */
static gboolean
apply_concurrency_limit (DroverStep *self, DroverExecutor *pool, GError **error)
{
  if (self->pool.max_concurrency <= 0 || !g_str_equal (drover_executor_get_factory_name (pool), "virtual"))
    return TRUE;

  g_autoptr (DroverThreadPoolProfile) limit_profile =
      drover_thread_pool_profile_build (NULL, "max-queue-size", self->pool.max_concurrency, NULL);

  return drover_executor_configure (pool, limit_profile, error);
}

/* Acquires the pool if the step needs one. It outlives a stop of the route, and is replaced only once it has shut down,
 * as it does with the context. */
gboolean
drover_step_start_pool (DroverStep *self, GError **error)
{
  DroverEngine *engine = self->route->engine;
  g_autoptr (DroverExecutor) pool = NULL;
  DroverExecutor *current = load_relaxed (&self->pool.executor);
  DroverThreadPoolProfile *profile;

  if (self->pool.name == NULL || (current != NULL && !drover_executor_is_shut_down (current)))
    return TRUE;

  if (!resolve_pool (self, &pool, &profile, error))
    return FALSE;

  self->pool.is_owned = pool == NULL;
  if (!self->pool.is_owned && drover_executor_is_shut_down (pool))
    return drover_node_fail (self->pool.reference, error,
                             "the registered pool \"%s\" has shut down; register a new one",
                             drover_executor_get_name (pool));

  if (self->pool.is_owned)
    pool = drover_executor_manager_create_pool_from_profile (engine->manager, self->pool.name, profile, error);
  if (pool == NULL || !apply_concurrency_limit (self, pool, error))
    return FALSE;

  DroverExecutor *replacement = g_steal_pointer (&pool);

  drover_engine_release_replaced_pool (engine, atomic_exchange (&self->pool.executor, replacement));
  return TRUE;
}

void
drover_step_shut_down_pool (DroverStep *self)
{
  DroverExecutor *pool = load_relaxed (&self->pool.executor);

  if (self->pool.is_owned && pool != NULL)
    drover_executor_shutdown (pool);
}
