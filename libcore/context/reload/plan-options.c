/* The options and pools of a reload plan. Changes to placeholders, named profiles, declared pools and component
 * defaults take effect with the routes that use them. Reloadable options take effect at once, and the rest need a
 * restart. */

#include "base/log-private.h"
#include "config/text-private.h"
#include "context/monitor/route-listing-private.h"
#include "context/options/main-options-private.h"
#include "executor/manager/executor-manager-private.h"
#include "executor/runner/thread-pool-profile-private.h"
#include "plan-private.h"
#include "route/engine/engine-components-private.h"
#include "route/runtime/route-private.h"

/* The profile of the pool that runs all consumers. A reload does not replace that pool. */
#define ROUTES_PROFILE "routes"

#define SWAP(left, right)                                                                                              \
  G_STMT_START                                                                                                         \
  {                                                                                                                    \
    typeof (left) previous = (left);                                                                                   \
    (left) = (right);                                                                                                  \
    (right) = previous;                                                                                                \
  }                                                                                                                    \
  G_STMT_END

/* Returns whether the dry run must apply @option even if it is unchanged: because profiles or component defaults are
 * built from it, or because it affects how other options are validated. */
static gboolean
is_needed_by_dry_run (const char *option)
{
  g_autofree char *component_key = drover_option_dup_component_key (option);
  const DroverMainOption *main_option = drover_main_options_find (option);

  return component_key != NULL || drover_name_skip_prefix (option, "threadpool") != NULL
         || (main_option != NULL && main_option->in_dry_run);
}

/* Fills `diff`, and applies the new options to `dry_run`. */
gboolean
drover_reload_plan_validate_options (DroverReloadPlan *self, GError **errors)
{
  self->diff = drover_settings_diff_new (self->target->configuration->settings, self->configuration->settings,
                                         drover_option_target_get_strategy (self->target));

  for (guint i = 0; i < self->diff->unchanged->len; i++)
    {
      DroverSetting *setting = self->diff->unchanged->pdata[i];

      if (!is_needed_by_dry_run (setting->option))
        setting->applied = TRUE;
    }

  return drover_option_target_apply_all (&self->dry_run, errors)
         && drover_option_target_check_profiles (&self->dry_run, errors);
}

static gboolean
are_profiles_equal (DroverThreadPoolProfile *left, DroverThreadPoolProfile *right)
{
  return left == NULL || right == NULL ? left == right : drover_thread_pool_profile_equal (left, right);
}

/* Adds @id to `changed_profiles` if that named profile differs. */
static void
compare_profile (DroverReloadPlan *self, const char *id)
{
  DroverThreadPoolProfile *old_profile = drover_executor_manager_peek_profile (self->target->manager, id);
  DroverThreadPoolProfile *new_profile = drover_executor_manager_peek_profile (self->dry_run.manager, id);

  if (old_profile == drover_executor_manager_get_default_profile (self->target->manager)
      || are_profiles_equal (old_profile, new_profile)
      || !g_hash_table_insert (self->changed_profiles, g_strdup (id),
                               new_profile != NULL ? g_object_ref (new_profile) : NULL))
    return;

  if (g_str_equal (id, ROUTES_PROFILE))
    g_ptr_array_add (self->diff->restart_keys, g_strdup ("camel.threadpool.config[" ROUTES_PROFILE "]"));
}

static void
compare_all_profiles (DroverReloadPlan *self)
{
  g_auto (GStrv) new_ids = drover_executor_manager_list_profile_ids (self->dry_run.manager);
  g_autoptr (GList) old_profiles = g_hash_table_get_keys (self->target->profile_locations);

  for (char **id = new_ids; *id != NULL; id++)
    compare_profile (self, *id);
  for (GList *link = old_profiles; link != NULL; link = link->next)
    compare_profile (self, drover_thread_pool_profile_get_id (link->data));
}

static gboolean
is_declared_in_file (DroverConfiguration *configuration, const char *pool_id)
{
  g_autofree char *key = g_strdup_printf ("camel.threadpool.config[%s].id", pool_id);
  DroverSetting *setting = drover_settings_lookup (configuration->settings, key);

  return setting != NULL && setting->is_from_file;
}

/* Fills `changed_profiles`, `changed_pools` and `declared_pools`. */
void
drover_reload_plan_compare_pools (DroverReloadPlan *self)
{
  DroverConfiguration *old_configuration = self->target->configuration;
  g_autoptr (GHashTable) new_digests = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);

  /* If no profile option has changed, keep the values that the application has set on the profiles. */
  if (self->diff->has_changed_profiles)
    compare_all_profiles (self);

  for (guint i = 0; i < self->configuration->declared_pools->len; i++)
    {
      DroverNode *declaration = self->configuration->declared_pools->pdata[i];

      g_ptr_array_add (self->declared_pools, drover_node_ref (declaration));
      g_hash_table_insert (new_digests, (gpointer) drover_map_get_text (declaration, "id"),
                           drover_node_compute_digest (declaration));
    }

  for (guint i = 0; i < old_configuration->declared_pools->len; i++)
    {
      DroverNode *declaration = old_configuration->declared_pools->pdata[i];
      const char *id = drover_map_get_text (declaration, "id");
      g_autofree char *digest = drover_node_compute_digest (declaration);

      if (!is_declared_in_file (old_configuration, id))
        g_ptr_array_add (self->declared_pools, drover_node_ref (declaration));
      else if (g_strcmp0 (digest, g_hash_table_lookup (new_digests, id)) != 0
               || g_hash_table_contains (self->changed_profiles, id))
        {
          g_hash_table_insert (self->changed_pools, g_strdup (id), NULL);
          compare_profile (self, id);
        }
      g_hash_table_remove (new_digests, id);
    }

  /* The remaining declarations are new. An object that the application has registered with the same id has priority. */
  g_autoptr (GList) added_ids = g_hash_table_get_keys (new_digests);

  for (GList *link = added_ids; link != NULL; link = link->next)
    {
      g_autoptr (GObject) registered =
          drover_registry_dup_object (drover_engine_get_registry (self->target->engine), link->data, G_TYPE_OBJECT);

      if (registered == NULL)
        g_hash_table_insert (self->changed_pools, g_strdup (link->data), NULL);
    }
}

/* Installs the plan's profiles, pools, component defaults and declared URIs, and stores the previous ones in the plan.
 * A second call undoes the first. */
void
drover_reload_plan_swap (DroverReloadPlan *self)
{
  DroverOptionTarget *target = self->target;
  DroverRegistry *registry = drover_engine_get_registry (target->engine);
  GHashTableIter iterator;
  gpointer id, object;

  drover_engine_begin_update (target->engine);
  drover_engine_swap_declarations (target->engine, &self->dry_run.component_table, &self->declared_uris);
  SWAP (target->configuration->declared_pools, self->declared_pools);

  for (g_hash_table_iter_init (&iterator, self->changed_profiles); g_hash_table_iter_next (&iterator, &id, &object);)
    g_hash_table_iter_replace (&iterator, drover_executor_manager_replace_profile (target->manager, id, object));
  for (g_hash_table_iter_init (&iterator, self->changed_pools); g_hash_table_iter_next (&iterator, &id, &object);)
    g_hash_table_iter_replace (&iterator, drover_registry_swap_object (registry, id, object));
  drover_engine_end_update (target->engine);
}

/* Copies the settings that were added since the plan was made. They have been applied, but the plan may
 * have replaced what they changed, so they are applied again. Returns whether there were any. */
static gboolean
copy_late_settings (DroverReloadPlan *self)
{
  DroverSettings *old_settings = self->target->configuration->settings;
  DroverSettings *new_settings = self->configuration->settings;

  for (guint i = self->copied_setting_count; i < drover_settings_get_length (old_settings); i++)
    {
      DroverSetting *setting = drover_settings_get (old_settings, i);

      drover_settings_add (new_settings, setting->layer, drover_node_ref (setting->key),
                           drover_node_ref (setting->value));
      drover_settings_get (new_settings, drover_settings_get_length (new_settings) - 1)->is_from_file =
          setting->is_from_file;
    }

  return self->copied_setting_count < drover_settings_get_length (old_settings);
}

/* Installs the new settings, and applies the reloadable ones. Call it after a swap that will not be undone. */
void
drover_reload_plan_commit_options (DroverReloadPlan *self)
{
  DroverOptionTarget *target = self->target;
  DroverSettingsDiff *diff = self->diff;
  g_autoptr (GError) errors = NULL;
  GHashTableIter iterator;
  gpointer id, old_profile;

  g_hash_table_iter_init (&iterator, self->changed_profiles);
  while (g_hash_table_iter_next (&iterator, &id, &old_profile))
    {
      DroverThreadPoolProfile *profile = drover_executor_manager_peek_profile (target->manager, id);
      DroverNode *location = g_hash_table_lookup (self->dry_run.profile_locations, profile);

      g_hash_table_remove (target->profile_locations, old_profile);
      if (location != NULL)
        g_hash_table_insert (target->profile_locations, g_object_ref (profile), drover_node_ref (location));
    }

  gboolean has_late_settings = copy_late_settings (self);

  /* The dry run has marked every option as applied. */
  SWAP (target->configuration->settings, self->configuration->settings);
  for (guint i = 0; i < diff->reloadable->len; i++)
    ((DroverSetting *) diff->reloadable->pdata[i])->applied = FALSE;
  if ((diff->reloadable->len > 0 || has_late_settings) && !drover_option_target_apply_all (target, &errors))
    drover_log_internal (DROVER_LOG_LEVEL_WARN, "%s", errors->message);

  for (guint i = 0; i < diff->restart_keys->len; i++)
    drover_log_internal (DROVER_LOG_LEVEL_WARN, "%s has changed, but takes effect only after a restart",
                         (char *) diff->restart_keys->pdata[i]);
}

static gboolean
is_pool_in_use (DroverOptionTarget *target, DroverExecutor *pool)
{
  g_autoptr (GPtrArray) routes = drover_list_all_routes (target->controller, target->engine);

  for (guint i = 0; i < routes->len; i++)
    for (guint j = 0; j < DROVER_ROUTE (routes->pdata[i])->pipeline.steps->len; j++)
      if (drover_step_get_pool (DROVER_ROUTE (routes->pdata[i])->pipeline.steps->pdata[j]) == pool)
        return TRUE;

  return FALSE;
}

/* Shuts down the pools that the last swap removed from the registry. Call it once their routes have stopped. A pool is
 * kept if a route that is not from a file still uses it. */
void
drover_reload_plan_shut_down_replaced_pools (DroverReloadPlan *self)
{
  g_autoptr (GList) pools = g_hash_table_get_values (self->changed_pools);

  for (GList *link = pools; link != NULL; link = link->next)
    if (DROVER_IS_EXECUTOR (link->data) && !is_pool_in_use (self->target, link->data))
      drover_executor_shutdown (link->data);
}
