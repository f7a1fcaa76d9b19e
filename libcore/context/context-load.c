/* Loads options and routes into a context. Each call reads all of its input before it applies any, so a placeholder
 * may refer to a key from a later file or option. */

#include "context-private.h"
#include "lifecycle/controller-private.h"
#include "loader/load-session-private.h"
#include "route/engine/engine-routes-private.h"

#include <drover/base/drover-error.h>

/* Applies the settings that have not been applied yet, and starts or stops the management plugins that they affect. */
gboolean
drover_context_apply_options (DroverContext *self, GError **errors)
{
  GError *error = NULL;

  if (!drover_option_target_apply_all (&self->options, errors))
    return FALSE;
  if (!self->is_management_started || drover_context_update_management (self, &error))
    return TRUE;

  g_autoptr (DroverNode) location = drover_node_new_place ("drover.management");

  return drover_node_add_error (location, errors, error);
}

/* A running context creates declared pools now. Otherwise it does so when it starts, once every profile is known. */
static gboolean
add_pools (DroverContext *self, DroverLoadSession *session)
{
  return drover_load_session_declare_pools (session)
         && (!drover_controller_is_running (self->controller)
             || drover_option_target_create_pools (&self->options, &session->errors));
}

/* Applies the options of @session, and adds its pools and routes. It continues after an error, to report them all. */
static gboolean
commit_session (DroverContext *self, DroverLoadSession *session, GError **error)
{
  g_autoptr (GPtrArray) routes = g_ptr_array_new_with_free_func (g_object_unref);

  drover_settings_mark_user_keys (self->configuration->settings, session->item_lists);

  gboolean has_valid_options = drover_context_apply_options (self, &session->errors) && session->errors == NULL;

  drover_load_session_compile_routes (session, self->engine, routes);
  if (!has_valid_options)
    drover_settings_truncate (self->configuration->settings, session->initial_setting_count);

  for (guint i = 0; session->errors != NULL && i < routes->len; i++)
    drover_route_check (routes->pdata[i], &session->errors);

  if (session->errors == NULL && add_pools (self, session)
      && drover_engine_add_routes (self->engine, routes, &session->errors))
    return TRUE;

  drover_option_target_skip_unused_profiles (&self->options);
  drover_errors_remove_duplicates (session->errors);
  g_propagate_error (error, g_steal_pointer (&session->errors));
  return FALSE;
}

static gboolean
add_option (DroverContext *self, DroverLayer layer, const char *key, const char *value, GError **error)
{
  DROVER_CONTEXT_CONFIGURATION_SCOPE (self);
  g_auto (DroverLoadSession) session = drover_load_session_begin (self->configuration, self->loader);

  drover_settings_add_text (self->configuration->settings, layer,
                            layer == DROVER_LAYER_DEFAULT ? "default option " : "option ", key, value);
  return commit_session (self, &session, error);
}

/**
 * drover_context_set_option:
 * @self: a context
 * @key: an option, such as `camel.threadpool.pool-size`, or any other key for a `{{placeholder}}`
 * @value: its value, which overrides files and the environment
 * @error: return location for an error that names the invalid key or value, and the most similar valid key
 *
 * Sets an option. It takes effect immediately, except for the pools and routes that already exist.
 *
 * Returns: whether it was set
 *
 * Since: 0.1
 */
gboolean
drover_context_set_option (DroverContext *self, const char *key, const char *value, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);
  g_return_val_if_fail (key != NULL, FALSE);
  g_return_val_if_fail (value != NULL, FALSE);

  return add_option (self, DROVER_LAYER_EXPLICIT, key, value, error);
}

/**
 * drover_context_set_default_option:
 * @self: a context
 * @key: as for drover_context_set_option()
 * @value: its value, unless a file, the environment or drover_context_set_option() gives one, earlier or later
 * @error: as for drover_context_set_option()
 *
 * Sets a program's default for an option, or for one of its own keys. Call it on the thread that created the context.
 *
 * Returns: whether it was set
 *
 * Since: 0.2
 */
gboolean
drover_context_set_default_option (DroverContext *self, const char *key, const char *value, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);
  g_return_val_if_fail (key != NULL, FALSE);
  g_return_val_if_fail (value != NULL, FALSE);

  return add_option (self, DROVER_LAYER_DEFAULT, key, value, error);
}

/**
 * drover_context_dup_option:
 * @self: a context
 * @key: one of the program's own keys, such as `shop.port`, or an option; it must not contain a colon or a brace
 * @error: %DROVER_ERROR_NOT_FOUND if @key is not set, or the error of a placeholder in its value
 *
 * Reads the value that the placeholder `{{key}}` would have now, so the environment variable `SHOP_PORT` overrides
 * `shop.port` in a file. Drover's built-in defaults are not included. Call it on the thread that created the context.
 *
 * Returns: (transfer full): the value, or %NULL on error
 *
 * Since: 0.2
 */
char *
drover_context_dup_option (DroverContext *self, const char *key, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), NULL);
  g_return_val_if_fail (key != NULL, NULL);
  g_return_val_if_fail (strpbrk (key, ":{}") == NULL, NULL);

  DROVER_CONTEXT_CONFIGURATION_SCOPE (self);
  g_autofree char *text = g_strconcat ("{{?", key, "}}", NULL);
  g_autoptr (DroverNode) location = drover_node_new_place (key);
  g_autoptr (DroverNode) placeholder = drover_node_new_at (location, DROVER_NODE_KIND_TEXT, text);
  g_autoptr (DroverNode) value = drover_placeholders_resolve (self->configuration->settings, placeholder, error);

  if (value != NULL && value->text == NULL)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "the key \"%s\" is not set", key);
  return value != NULL ? g_strdup (value->text) : NULL;
}

static gboolean
load_paths (DroverContext *self, const char *const *paths, gboolean is_application, const char *const *options,
            GError **error)
{
  DroverSettings *settings = self->configuration->settings;
  DROVER_CONTEXT_CONFIGURATION_SCOPE (self);
  g_auto (DroverLoadSession) session = drover_load_session_begin (self->configuration, self->loader);

  for (; options != NULL && *options != NULL; options++)
    {
      g_auto (GStrv) pair = g_strsplit (*options, "=", 2);
      g_autoptr (DroverNode) location = drover_node_new_place ("option");

      if (g_strv_length (pair) == 2)
        drover_settings_add_text (settings, DROVER_LAYER_EXPLICIT, "option ", g_strstrip (pair[0]), pair[1]);
      else
        drover_node_fail (location, &session.errors, "\"%s\" is not KEY=VALUE", *options);
    }

  /* Formats and bean importers are plugins, so the plugin path is applied before each: first from @options, and then
   * from the files. commit_session () reports any error in it. */
  drover_option_target_apply_plugin_path (&self->options, NULL);

  g_autoptr (DroverSourceSet) source_set =
      paths != NULL ? drover_source_set_new (settings, paths, is_application) : NULL;

  if (source_set != NULL)
    drover_load_session_add_source_set (&session, source_set);
  drover_option_target_apply_plugin_path (&self->options, NULL);
  drover_load_session_import_beans (&session);
  if (!commit_session (self, &session, error))
    return FALSE;

  if (source_set != NULL)
    drover_configuration_take_source_set (self->configuration, g_steal_pointer (&source_set));
  return TRUE;
}

/**
 * drover_context_load:
 * @self: a context
 * @paths: (array zero-terminated=1) (element-type filename) (nullable): option files and route files; a later file
 *   overrides the options of an earlier one
 * @options: (array zero-terminated=1) (nullable): `KEY=VALUE` pairs, as for drover_context_set_option()
 * @error: one line for each error, as `FILE:LINE:COLUMN: DESCRIPTION`
 *
 * Loads files and options together. If there is an error, no route is added. In a running context, the new routes
 * start.
 *
 * Returns: whether everything was loaded
 *
 * Since: 0.1
 */
gboolean
drover_context_load (DroverContext *self, const char *const *paths, const char *const *options, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  return load_paths (self, paths, FALSE, options, error);
}

/**
 * drover_context_load_application:
 * @self: a context
 * @paths: (array zero-terminated=1) (element-type filename): files and directories
 * @options: (array zero-terminated=1) (nullable): as for drover_context_load()
 * @error: as for drover_context_load()
 *
 * Like drover_context_load(), but finds files as the `drover` command does, now and at each reload. A directory expands
 * to its YAML and XML files, and an `application.properties` or `application.yaml` next to a route file is read first.
 *
 * Returns: whether everything was loaded
 *
 * Since: 0.1
 */
gboolean
drover_context_load_application (DroverContext *self, const char *const *paths, const char *const *options,
                                 GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);
  g_return_val_if_fail (paths != NULL, FALSE);

  return load_paths (self, paths, TRUE, options, error);
}

/**
 * drover_context_load_file:
 * @self: a context
 * @path: (type filename): a `.properties` file, a `.yaml` file of routes or of options, or an `.xml` file
 * @error: as for drover_context_load()
 *
 * Returns: whether it was loaded
 *
 * Since: 0.1
 */
gboolean
drover_context_load_file (DroverContext *self, const char *path, GError **error)
{
  g_return_val_if_fail (path != NULL, FALSE);

  return drover_context_load (self, (const char *[]){ path, NULL }, NULL, error);
}

/**
 * drover_context_load_text:
 * @self: a context
 * @name: a file name, whose extension selects the format; it is shown in errors
 * @text: the content to load
 * @error: as for drover_context_load()
 *
 * Returns: whether it was loaded
 *
 * Since: 0.1
 */
gboolean
drover_context_load_text (DroverContext *self, const char *name, const char *text, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);
  g_return_val_if_fail (name != NULL, FALSE);
  g_return_val_if_fail (text != NULL, FALSE);

  g_autoptr (DroverNode) location = drover_node_new_place (name);
  g_autoptr (GBytes) content = g_bytes_new (text, strlen (text));
  DROVER_CONTEXT_CONFIGURATION_SCOPE (self);
  g_auto (DroverLoadSession) session = drover_load_session_begin (self->configuration, self->loader);

  drover_load_session_add_content (&session, location, content);
  return commit_session (self, &session, error);
}
