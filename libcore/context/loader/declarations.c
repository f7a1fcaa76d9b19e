/* Converts the top-level items that configure the context into equivalent settings. They are thus validated and applied
 * like any option, and the command line can override a route file. */

#include "config/option-private.h"
#include "config/resource-private.h"
#include "config/text-private.h"
#include "load-session-private.h"

/* Returns the value of @name if that is the only key of @item, or else NULL. */
DroverNode *
drover_item_get (DroverNode *item, const char *name)
{
  return drover_node_get_length (item) == 1 ? drover_node_lookup (item, name) : NULL;
}

/* Returns the text of @key, or NULL. @map may be NULL. */
const char *
drover_map_get_text (DroverNode *map, const char *key)
{
  DroverNode *value = map != NULL ? drover_node_lookup (map, key) : NULL;

  return value != NULL ? value->text : NULL;
}

/* Returns the class name of @bean without its package if it is a Camel class, or else "". */
const char *
drover_bean_get_class (DroverNode *bean)
{
  const char *type = drover_map_get_text (bean, "type");

  if (type == NULL)
    return "";

  type += g_str_has_prefix (type, "#class:") ? strlen ("#class:") : 0;
  return g_str_has_prefix (type, "org.apache.camel.") ? strrchr (type, '.') + 1 : "";
}

static void
add_option (DroverLoadSession *self, const char *prefix, const char *name, DroverNode *location, DroverNode *value)
{
  g_autofree char *key = g_strconcat (prefix, name, NULL);

  if (value->text == NULL)
    drover_node_fail (value, &self->errors, "%s takes a single value", name);
  else
    drover_settings_add (self->configuration->settings, DROVER_LAYER_FILE,
                         drover_node_new_at (location, DROVER_NODE_KIND_TEXT, key), drover_node_ref (value));
}

/* Adds each entry of @map, except those in the space-separated @excluded_keys. */
static void
add_options (DroverLoadSession *self, const char *prefix, DroverNode *map, const char *excluded_keys)
{
  for (guint i = 0; map != NULL && map->keys != NULL && i < map->keys->len; i++)
    {
      DroverNode *key = drover_node_get_key (map, i);

      if (drover_name_find (key->text, excluded_keys) < 0)
        add_option (self, prefix, key->text, key, drover_node_get_value (map, i));
    }
}

static void
add_camel_context (DroverLoadSession *self, DroverNode *map)
{
  DroverNode *id = drover_node_lookup (map, "id");

  if (id != NULL)
    add_option (self, "camel.main.", "name", id, id);
  add_options (self, "camel.main.", map, "id");
}

static gboolean
add_profile (DroverLoadSession *self, DroverNode *map, const char *excluded_keys)
{
  const char *id = drover_map_get_text (map, "id");
  const char *default_text = drover_map_get_text (map, "defaultProfile");
  gboolean is_default = FALSE;
  GError *error = NULL;

  if (id == NULL || *id == '\0' || strpbrk (id, "[]") != NULL)
    return drover_node_fail (map, &self->errors,
                             "a threadPool or threadPoolProfile needs an id without square brackets");
  if (default_text != NULL && !drover_parse_boolean (default_text, &is_default, &error))
    return drover_node_add_error (map, &self->errors, error);

  g_autofree char *prefix = g_strdup_printf ("camel.threadpool.config[%s].", id);

  /* For the default profile, `id` still declares a named profile, which inherits all of its values. */
  add_option (self, prefix, "id", map, drover_node_lookup (map, "id"));
  add_options (self, is_default ? "camel.threadpool." : prefix, map, excluded_keys);
  return TRUE;
}

static void
add_thread_pool_profile (DroverLoadSession *self, DroverNode *map)
{
  add_profile (self, map, "id defaultProfile");
}

/* Declares a profile with the pool's id, from which the pool is created later. */
static void
add_thread_pool (DroverLoadSession *self, DroverNode *map)
{
  if (add_profile (self, map, "id threadName scheduled"))
    g_ptr_array_add (self->pool_items, drover_node_ref (map));
}

static void
add_properties_file (DroverLoadSession *self, DroverNode *location, const char *uri, gboolean is_optional)
{
  g_auto (GStrv) parts = g_strsplit (uri, ";", 2);
  char *name = g_strstrip (parts[0]);
  g_autofree char *path = drover_resource_resolve_path (location, name);

  if (!g_str_has_suffix (path, ".properties"))
    drover_node_fail (location, &self->errors, "the location \"%s\" is not a .properties file", name);
  else if (g_file_test (path, G_FILE_TEST_EXISTS))
    drover_load_session_add_file (self, path);
  else if (!is_optional && g_strcmp0 (parts[1], "optional=true") != 0)
    drover_node_fail (location, &self->errors, "there is no file %s, and ignoreMissingLocation is false", path);
}

typedef struct
{
  char *locations;
  gboolean is_optional;
  DroverNode *properties;
} PlaceholderOptions;

static void
add_property_placeholder (DroverLoadSession *self, DroverNode *map)
{
  static const DroverOption options[] = {
    DROVER_OPTION ("location", TEXT, PlaceholderOptions, locations, ""),
    DROVER_OPTION ("ignoreMissingLocation", BOOLEAN, PlaceholderOptions, is_optional, "false"),
    DROVER_OPTION ("properties", NODE, PlaceholderOptions, properties),
    DROVER_OPTIONS_IGNORED ("id cache"),
    { NULL },
  };
  PlaceholderOptions parsed = { NULL };
  g_autoptr (DroverNode) resolved = drover_placeholders_resolve (self->configuration->settings, map, &self->errors);

  if (resolved != NULL
      && drover_options_read ((DroverOptionGroup[]){ { options, &parsed }, { NULL } }, "propertyPlaceholder", resolved,
                              &self->errors))
    {
      g_auto (GStrv) locations = g_strsplit (parsed.locations, ",", -1);

      add_options (self, "", parsed.properties, NULL);
      for (char **location = locations; *location != NULL; location++)
        if (**location != '\0')
          add_properties_file (self, map, *location, parsed.is_optional);
    }

  drover_options_clear (options, &parsed);
}

static void
add_shutdown_strategies (DroverLoadSession *self, DroverNode *beans)
{
  for (guint i = 0; i < drover_node_get_length (beans); i++)
    {
      DroverNode *bean = drover_node_get_value (beans, i);
      DroverNode *properties = drover_node_lookup (bean, "properties");

      if (!g_str_equal (drover_bean_get_class (bean), "DefaultShutdownStrategy") || properties == NULL
          || properties->keys == NULL)
        continue;

      for (guint j = 0; j < properties->keys->len; j++)
        {
          DroverNode *key = drover_node_get_key (properties, j);

          add_option (self, g_str_has_prefix (key->text, "shutdown") ? "camel.main." : "camel.main.shutdown-",
                      key->text, key, drover_node_get_value (properties, j));
        }
    }
}

/* Converts the items that are options, and appends a list of the others to `item_lists`. */
void
drover_load_session_add_items (DroverLoadSession *self, DroverNode *items)
{
  static const struct
  {
    const char *name;
    void (*add) (DroverLoadSession *self, DroverNode *value);
    gboolean is_kept; /* the route linker needs the item too */
  } kinds[] = {
    { "camelContext", add_camel_context },      { "threadPoolProfile", add_thread_pool_profile },
    { "threadPool", add_thread_pool },          { "propertyPlaceholder", add_property_placeholder },
    { "beans", add_shutdown_strategies, TRUE },
  };
  DroverNode *kept_items = drover_node_new_at (items, DROVER_NODE_KIND_LIST, NULL);

  for (guint i = 0; i < items->values->len; i++)
    {
      DroverNode *item = drover_node_get_value (items, i);
      gboolean is_kept = TRUE;

      for (gsize j = 0; j < G_N_ELEMENTS (kinds); j++)
        if (drover_item_get (item, kinds[j].name) != NULL)
          {
            kinds[j].add (self, drover_item_get (item, kinds[j].name));
            is_kept = kinds[j].is_kept;
          }

      if (is_kept)
        drover_node_append (kept_items, NULL, drover_node_ref (item));
    }

  g_ptr_array_add (self->item_lists, kept_items);
}

/* Adds the threadPool items to the configuration. Call it once all settings are known, as it resolves placeholders. */
gboolean
drover_load_session_declare_pools (DroverLoadSession *self)
{
  for (guint i = 0; i < self->pool_items->len; i++)
    {
      DroverNode *resolved =
          drover_placeholders_resolve (self->configuration->settings, self->pool_items->pdata[i], &self->errors);

      if (resolved == NULL)
        return FALSE;
      g_ptr_array_add (self->configuration->declared_pools, resolved);
    }

  return TRUE;
}
