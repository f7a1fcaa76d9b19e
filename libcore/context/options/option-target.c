/* Initializes an option target, gives access to its shutdown strategy, and creates its declared pools. */

#include "option-target-private.h"

#include "context/loader/load-session-private.h"
#include "executor/manager/executor-manager-private.h"
#include "lifecycle/controller-private.h"
#include "lifecycle/shutdown/shutdown-settings-private.h"

#include <drover/lifecycle/drover-default-shutdown-strategy.h>

/* The caller sets the borrowed fields, and zeroes the others. */
void
drover_option_target_init (DroverOptionTarget *self)
{
  self->profile_locations = g_hash_table_new_full (NULL, NULL, g_object_unref, (GDestroyNotify) drover_node_unref);
  self->unconfirmed_profiles =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) drover_node_unref);
  self->reported_profiles = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->management_slots = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_management_slot_free);
  self->store = (DroverStoreOptions){ NULL, g_strdup (DROVER_STORE_DEFAULT_PLUGIN), DROVER_STORE_DEFAULT_MAX_SIZE };
  self->store_enabled = -1;
}

/* Initializes a target on which the options of @configuration can be validated. It uses the plugin loader and the
 * registered factories of @live_target. Its manager only resolves profiles, and never creates a pool. */
void
drover_option_target_init_dry_run (DroverOptionTarget *self, DroverOptionTarget *live_target,
                                   DroverConfiguration *configuration)
{
  *self = (DroverOptionTarget){
    .configuration = configuration,
    .loader = live_target->loader,
    .manager = drover_executor_manager_new (live_target->loader),
    .management_type = live_target->management_type,
    .strategy = DROVER_SHUTDOWN_STRATEGY (drover_default_shutdown_strategy_new ()),
    .component_table = drover_component_table_new (),
  };
  drover_executor_manager_copy_custom_plugins (live_target->manager, self->manager);
  drover_option_target_init (self);
}

void
drover_option_target_clear (DroverOptionTarget *self)
{
  g_ptr_array_unref (self->management_slots);
  g_hash_table_unref (self->profile_locations);
  g_hash_table_unref (self->reported_profiles);
  g_hash_table_unref (self->unconfirmed_profiles);
  g_free (self->store.directory);
  g_free (self->store.plugin_name);
  if (drover_option_target_is_dry_run (self))
    {
      g_object_unref (self->strategy);
      g_object_unref (self->manager);
      drover_component_table_unref (self->component_table);
    }
}

/* Returns the shutdown strategy, which is valid until it is replaced. */
GObject *
drover_option_target_get_strategy (DroverOptionTarget *self)
{
  if (drover_option_target_is_dry_run (self))
    return G_OBJECT (self->strategy);

  g_autoptr (DroverShutdownStrategy) strategy = drover_controller_dup_strategy (self->controller);

  return G_OBJECT (strategy);
}

void
drover_option_target_set_strategy (DroverOptionTarget *self, DroverShutdownStrategy *strategy)
{
  drover_shutdown_strategy_inherit_settings (strategy,
                                             DROVER_SHUTDOWN_STRATEGY (drover_option_target_get_strategy (self)));
  if (drover_option_target_is_dry_run (self))
    {
      g_set_object (&self->strategy, strategy);
      return;
    }

  drover_controller_set_strategy (self->controller, strategy);
  g_object_notify (self->context, "shutdown-strategy");
}

/* Creates and registers each declared pool that does not exist yet or has been shut down. Not for a dry run. */
gboolean
drover_option_target_create_pools (DroverOptionTarget *self, GError **errors)
{
  DroverRegistry *registry = drover_engine_get_registry (self->engine);

  if (drover_controller_has_stopped (self->controller) && !drover_controller_is_running (self->controller))
    drover_executor_manager_reopen (self->manager);

  for (guint i = 0; i < self->configuration->declared_pools->len; i++)
    {
      DroverNode *declaration = self->configuration->declared_pools->pdata[i];
      const char *id = drover_map_get_text (declaration, "id");
      const char *name = drover_map_get_text (declaration, "threadName");
      g_autoptr (DroverExecutor) existing = drover_registry_dup_object (registry, id, DROVER_TYPE_EXECUTOR);
      GError *error = NULL;

      if (existing != NULL && !drover_executor_is_shut_down (existing))
        continue;

      g_autoptr (DroverExecutor) pool =
          drover_executor_manager_create_pool (self->manager, name != NULL ? name : id, id, &error);

      if (pool == NULL)
        return drover_node_add_error (declaration, errors, error);
      drover_registry_bind (registry, id, G_OBJECT (pool));
    }

  return TRUE;
}
