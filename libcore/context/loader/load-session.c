/* Parses files into a load session: options go to the configuration's settings, and route items to `item_lists`. */

#include "load-session-private.h"

#include "config/properties-private.h"
#include "config/resource-private.h"

#include <drover/config/drover-format.h>

DroverLoadSession
drover_load_session_begin (DroverConfiguration *configuration, DroverPluginLoader *loader)
{
  return (DroverLoadSession){
    .configuration = configuration,
    .loader = loader,
    .initial_setting_count = drover_settings_get_length (configuration->settings),
    .item_lists = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_node_unref),
    .pool_items = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_node_unref),
  };
}

void
drover_load_session_clear (DroverLoadSession *self)
{
  g_ptr_array_unref (self->item_lists);
  g_ptr_array_unref (self->pool_items);
  g_clear_error (&self->errors);
}

static void
add_document (DroverLoadSession *self, DroverNode *document)
{
  DroverNode *route = drover_node_lookup (document, "route");

  route = route != NULL ? route : drover_node_lookup (document, "from");
  if (document->kind == DROVER_NODE_KIND_LIST)
    drover_load_session_add_items (self, document);
  else if (route != NULL && (drover_node_lookup (route, "from") != NULL || drover_node_lookup (route, "uri") != NULL))
    drover_node_fail (document, &self->errors, "a route file is a list; write \"- \" before each route");
  else if (document->kind == DROVER_NODE_KIND_MAP)
    drover_settings_add_tree (self->configuration->settings, document);
  else if (document->kind == DROVER_NODE_KIND_TEXT)
    drover_node_fail (document, &self->errors, "expected a list of routes or a map of options, not a single value");
}

/* The extension of the file name in @location selects the format. */
void
drover_load_session_add_content (DroverLoadSession *self, DroverNode *location, GBytes *content)
{
  const char *dot = strrchr (location->origin, '.');
  g_autofree char *extension = g_ascii_strdown (dot != NULL && strchr (dot, '/') == NULL ? dot + 1 : "", -1);
  g_autoptr (DroverNode) parsed = NULL;
  GError *error = NULL;

  if (g_str_equal (extension, "properties"))
    {
      parsed = drover_properties_read (content, location, &self->errors);
      if (parsed != NULL)
        add_document (self, parsed);
      return;
    }

  g_autoptr (GObject) format =
      drover_plugin_loader_create (self->loader, DROVER_PLUGIN_KIND_FORMAT,
                                   g_str_equal (extension, "yml") ? "yaml" : extension, DROVER_TYPE_FORMAT, &error);

  if (format == NULL)
    drover_node_add_error (location, &self->errors, error);
  else
    parsed = drover_format_read (DROVER_FORMAT (format), content, location, &self->errors);

  for (guint i = 0; parsed != NULL && i < drover_node_get_length (parsed); i++)
    add_document (self, drover_node_get_value (parsed, i));
}

void
drover_load_session_add_file (DroverLoadSession *self, const char *path)
{
  g_autoptr (DroverNode) location = drover_node_new_place (path);

  drover_configuration_record_file (self->configuration, path);

  /* The first load consumed the content of a pipe or a device, and a second read could block. */
  if (self->is_reload && g_file_test (path, G_FILE_TEST_EXISTS) && !g_file_test (path, G_FILE_TEST_IS_REGULAR))
    {
      drover_node_fail (location, &self->errors, "only a regular file can be reloaded");
      return;
    }

  GError *error = NULL;
  g_autoptr (GBytes) bytes = drover_resource_read (path, &error);

  if (bytes == NULL)
    drover_node_add_error (location, &self->errors, error);
  else
    drover_load_session_add_content (self, location, bytes);
}

/* With camel.main.profile=NAME, adds each application-NAME file in the directory of any of @paths. */
static void
add_profile_files (DroverLoadSession *self, const char *const *paths)
{
  static const char *const extensions[] = { "yaml", "yml", "properties" };
  DroverSettings *settings = self->configuration->settings;
  DroverSetting *setting = drover_settings_lookup (settings, "camel.main.profile");
  g_autoptr (DroverNode) profile =
      setting != NULL ? drover_placeholders_resolve (settings, setting->value, &self->errors) : NULL;
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  for (; profile != NULL && profile->text != NULL && paths != NULL && *paths != NULL; paths++)
    for (gsize i = 0; i < G_N_ELEMENTS (extensions); i++)
      {
        g_autofree char *directory = g_path_get_dirname (*paths);
        g_autofree char *path = g_strdup_printf ("%s/application-%s.%s", directory, profile->text, extensions[i]);

        if (g_file_test (path, G_FILE_TEST_EXISTS) && g_hash_table_add (seen, g_strdup (path)))
          drover_load_session_add_file (self, path);
      }
}

void
drover_load_session_add_source_set (DroverLoadSession *self, DroverSourceSet *source_set)
{
  DroverSettings *settings = self->configuration->settings;
  guint first_index = drover_settings_get_length (settings);
  g_auto (GStrv) paths = drover_source_set_list_files (source_set, &self->errors);

  self->is_from_files = TRUE;
  for (char **path = paths; *path != NULL; path++)
    drover_load_session_add_file (self, *path);
  add_profile_files (self, (const char *const *) paths);

  for (guint i = first_index; i < drover_settings_get_length (settings); i++)
    drover_settings_get (settings, i)->is_from_file = TRUE;
}

/* An error in an item that several routes share is reported once for each of them. This keeps only the first line. */
void
drover_errors_remove_duplicates (GError *errors)
{
  g_auto (GStrv) lines = g_strsplit (errors->message, "\n", -1);
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  GString *message = g_string_new (NULL);

  for (char **line = lines; *line != NULL; line++)
    if (g_hash_table_add (seen, *line))
      g_string_append_printf (message, "%s%s", line > lines ? "\n" : "", *line);

  g_free (errors->message);
  errors->message = g_string_free (message, FALSE);
}
