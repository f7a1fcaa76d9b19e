/* Creates a reload plan: reads a running context's files into a new configuration, and finds the changed routes. */

#include "plan-private.h"

#include "route/compiler/step-private.h"
#include "route/engine/engine-routes-private.h"
#include "route/runtime/route-private.h"

/* The position of a copy of the old settings that are not from files. */
typedef struct
{
  guint next_index;
  guint copied_count;
} CopyCursor;

static void
unref_nullable (gpointer object)
{
  if (object != NULL)
    g_object_unref (object);
}

/* Copies old settings that are not from files to the new configuration, until @total_count have been copied. */
static void
copy_non_file_settings (DroverReloadPlan *self, CopyCursor *cursor, guint total_count)
{
  DroverSettings *old_settings = self->target->configuration->settings;

  while (cursor->copied_count < total_count && cursor->next_index < drover_settings_get_length (old_settings))
    {
      DroverSetting *setting = drover_settings_get (old_settings, cursor->next_index++);

      if (setting->is_from_file)
        continue;

      drover_settings_add (self->configuration->settings, setting->layer, drover_node_ref (setting->key),
                           drover_node_ref (setting->value));
      cursor->copied_count++;
    }
}

/* Fills `configuration` and @definitions. Each source set has its own session, as in the original load, so that its
 * beans and endpoints are visible only to its own routes. The settings keep their original order. */
static gboolean
read_files (DroverReloadPlan *self, GPtrArray *definitions, GError **errors)
{
  GPtrArray *source_sets = self->target->configuration->source_sets;
  g_autofree DroverLoadSession *sessions = g_new (DroverLoadSession, source_sets->len);
  CopyCursor cursor = { 0 };

  for (guint i = 0; i < source_sets->len; i++)
    {
      DroverSourceSet *source_set = source_sets->pdata[i];

      copy_non_file_settings (self, &cursor, source_set->prior_setting_count);
      sessions[i] = drover_load_session_begin (self->configuration, self->target->loader);
      sessions[i].is_reload = TRUE;
      sessions[i].errors = g_steal_pointer (errors);
      drover_load_session_add_source_set (&sessions[i], source_set);
      drover_load_session_import_beans (&sessions[i]);
      *errors = g_steal_pointer (&sessions[i].errors);
    }
  copy_non_file_settings (self, &cursor, G_MAXUINT);
  self->copied_setting_count = drover_settings_get_length (self->target->configuration->settings);

  /* Placeholders are resolved only now that all settings are known. */
  for (guint i = 0; i < source_sets->len; i++)
    {
      sessions[i].errors = g_steal_pointer (errors);
      drover_settings_mark_user_keys (self->configuration->settings, sessions[i].item_lists);
      drover_load_session_declare_pools (&sessions[i]);
      drover_load_session_link_routes (&sessions[i], definitions);
      *errors = g_steal_pointer (&sessions[i].errors);
      drover_load_session_clear (&sessions[i]);
    }

  return *errors == NULL;
}

static gboolean
uses_any_scheme (DroverNode *node, GHashTable *schemes)
{
  for (guint i = 0; i < drover_node_get_length (node); i++)
    if (uses_any_scheme (drover_node_get_value (node, i), schemes))
      return TRUE;

  g_autofree char *scheme =
      node->text != NULL ? g_ascii_strdown (node->text, (gssize) strcspn (node->text, ":?")) : NULL;

  return scheme != NULL && g_hash_table_contains (schemes, g_strstrip (scheme));
}

static gboolean
uses_changed_pool (DroverReloadPlan *self, DroverRoute *route)
{
  for (guint i = 0; i < route->pipeline.steps->len; i++)
    {
      DroverNode *reference = ((DroverStep *) route->pipeline.steps->pdata[i])->pool.reference;

      if (reference != NULL
          && (g_hash_table_contains (self->changed_profiles, drover_reference_get_name (reference))
              || g_hash_table_contains (self->changed_pools, drover_reference_get_name (reference))))
        return TRUE;
    }

  return FALSE;
}

/* Attaches @definition to @route. If the old route with the same id is unchanged, removes that from @stale_routes;
 * otherwise adds @route to `new_routes`. */
static void
compare_route (DroverReloadPlan *self, DroverRouteDefinition *definition, DroverRoute *route, GHashTable *stale_routes)
{
  DroverRoute *old_route = g_hash_table_lookup (stale_routes, route->id);
  DroverRouteDefinition *old_definition = old_route != NULL ? drover_route_get_definition (old_route) : NULL;
  GHashTable *schemes = self->diff->changed_schemes;
  gboolean has_new_defaults = g_hash_table_size (schemes) > 0 && uses_any_scheme (definition->items, schemes);

  drover_route_definition_attach (definition, route);
  if (old_definition != NULL && g_str_equal (old_definition->items_digest, definition->items_digest)
      && g_str_equal (old_definition->inputs_digest, definition->inputs_digest) && !has_new_defaults
      && !uses_changed_pool (self, route))
    {
      g_hash_table_remove (stale_routes, route->id);
      self->unchanged_count++;
      return;
    }

  self->changed_count += old_route != NULL;
  g_ptr_array_add (self->new_routes, g_object_ref (route));
}

static void
set_being_replaced (GPtrArray *routes, gboolean is_being_replaced)
{
  for (guint i = 0; i < routes->len; i++)
    drover_route_set_being_replaced (routes->pdata[i], is_being_replaced);
}

/* Fills `old_routes` and `new_routes`. Unchanged routes are compiled too, so that all routes are checked against each
 * other, and the files that they read are recorded. */
static gboolean
compile_routes (DroverReloadPlan *self, GPtrArray *definitions, GPtrArray *current_routes, GError **errors)
{
  DroverEngine *engine = self->target->engine;
  g_autoptr (GPtrArray) compiled_routes = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (GHashTable) stale_routes = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < current_routes->len; i++)
    g_hash_table_insert (stale_routes, DROVER_ROUTE (current_routes->pdata[i])->id, current_routes->pdata[i]);

  drover_engine_begin_update (engine);
  drover_route_definitions_inherit_ids (definitions, current_routes);
  drover_engine_reset_step_ids (engine);
  drover_reload_plan_swap (self);
  set_being_replaced (current_routes, TRUE);

  for (guint i = 0; i < definitions->len; i++)
    {
      DroverRoute *route = drover_route_definition_compile (definitions->pdata[i], engine, self->target->loader,
                                                            self->configuration, TRUE, errors);

      if (route == NULL)
        continue;

      g_ptr_array_add (compiled_routes, route);
      drover_route_check (route, errors);
      compare_route (self, g_steal_pointer (&definitions->pdata[i]), route, stale_routes);
    }

  set_being_replaced (current_routes, FALSE);
  drover_reload_plan_swap (self);

  for (guint i = 0; i < current_routes->len; i++)
    if (g_hash_table_contains (stale_routes, DROVER_ROUTE (current_routes->pdata[i])->id))
      g_ptr_array_add (self->old_routes, g_object_ref (current_routes->pdata[i]));

  gboolean is_valid =
      *errors == NULL && drover_engine_check_replacement (engine, self->old_routes, self->new_routes, errors);

  drover_engine_end_update (engine);
  return is_valid;
}

static GPtrArray *
list_routes_from_files (DroverController *controller)
{
  g_autoptr (GPtrArray) services = drover_controller_list (controller);
  GPtrArray *routes = g_ptr_array_new_with_free_func (g_object_unref);

  for (guint i = 0; i < services->len; i++)
    if (DROVER_IS_ROUTE (services->pdata[i]) && drover_route_get_definition (services->pdata[i]) != NULL)
      g_ptr_array_add (routes, g_object_ref (services->pdata[i]));

  return routes;
}

static gboolean
build_plan (DroverReloadPlan *self, GError **errors)
{
  g_autoptr (GPtrArray) definitions = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_route_definition_free);
  g_autoptr (GPtrArray) current_routes = list_routes_from_files (self->target->controller);

  if (!read_files (self, definitions, errors) || !drover_reload_plan_validate_options (self, errors))
    return FALSE;

  /* This is rarely intended. The usual cause is a partly written file or an unmounted directory. */
  if (definitions->len == 0 && current_routes->len > 0)
    {
      g_autoptr (DroverNode) location =
          drover_node_new_place (DROVER_ROUTE (current_routes->pdata[0])->location->origin);

      return drover_node_fail (location, errors, "no loaded file defines a route; a reload cannot remove all routes");
    }

  drover_reload_plan_compare_pools (self);
  return compile_routes (self, definitions, current_routes, errors);
}

/* Returns NULL if the files are invalid. @errors must not be NULL. */
DroverReloadPlan *
drover_reload_plan_new (DroverOptionTarget *target, GError **errors)
{
  g_autoptr (DroverReloadPlan) self = g_new0 (DroverReloadPlan, 1);

  self->target = target;
  self->configuration = drover_configuration_new ();
  drover_option_target_init_dry_run (&self->dry_run, target, self->configuration);
  self->old_routes = g_ptr_array_new_with_free_func (g_object_unref);
  self->new_routes = g_ptr_array_new_with_free_func (g_object_unref);
  self->changed_profiles = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, unref_nullable);
  self->changed_pools = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, unref_nullable);
  self->declared_pools = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_node_unref);
  self->declared_uris = drover_uri_set_new ();

  gboolean is_valid = build_plan (self, errors);

  /* Update the signatures even after an error, so that the file watcher does not retry until a file changes again. */
  g_hash_table_unref (target->configuration->file_signatures);
  target->configuration->file_signatures = g_hash_table_ref (self->configuration->file_signatures);

  if (!is_valid)
    drover_errors_remove_duplicates (*errors);
  return is_valid ? g_steal_pointer (&self) : NULL;
}

void
drover_reload_plan_free (DroverReloadPlan *self)
{
  g_ptr_array_unref (self->old_routes);
  g_ptr_array_unref (self->new_routes);
  g_clear_pointer (&self->diff, drover_settings_diff_free);
  g_hash_table_unref (self->changed_profiles);
  g_hash_table_unref (self->changed_pools);
  g_ptr_array_unref (self->declared_pools);
  drover_uri_set_free (self->declared_uris);
  drover_option_target_clear (&self->dry_run);
  drover_configuration_free (self->configuration);
  g_free (self);
}
