/* Stores layered settings, and tracks which one is in effect for each key. */

#include "settings-private.h"
#include "text-private.h"

#include <string.h>

struct _DroverSettings
{
  GPtrArray *all;        /* DroverSetting, in insertion order */
  GHashTable *effective; /* normalized key → the DroverSetting in effect */
};

static void
setting_free (gpointer data)
{
  DroverSetting *setting = data;

  drover_node_unref (setting->key);
  drover_node_unref (setting->value);
  g_free (setting);
}

DroverSettings *
drover_settings_new (void)
{
  DroverSettings *self = g_new (DroverSettings, 1);

  self->all = g_ptr_array_new_with_free_func (setting_free);
  self->effective = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return self;
}

void
drover_settings_free (DroverSettings *self)
{
  g_hash_table_unref (self->effective);
  g_ptr_array_unref (self->all);
  g_free (self);
}

static const char *
get_option_name (const char *key)
{
  const char *option = drover_name_skip_prefix (key, "camel");

  option = option != NULL ? option : drover_name_skip_prefix (key, "drover");
  return option != NULL && *option != '\0' ? option : NULL;
}

/* All spellings of an option normalize to the same string. User-defined keys match exactly, in a separate namespace. */
static char *
normalize_key (const char *key)
{
  const char *option = get_option_name (key);

  if (option == NULL)
    return g_strconcat ("user ", key, NULL);

  GString *normalized_key = g_string_new (NULL);

  for (; *option != '\0'; option++)
    if (strchr ("-_.[]", *option) == NULL)
      g_string_append_c (normalized_key, g_ascii_tolower (*option));

  return g_string_free (normalized_key, FALSE);
}

/* Makes @setting the effective one for its key, unless a setting from a higher layer exists. */
static void
update_effective_setting (DroverSettings *self, DroverSetting *setting)
{
  g_autofree char *normalized_key = normalize_key (setting->key->text);
  DroverSetting *existing = g_hash_table_lookup (self->effective, normalized_key);

  if (existing == NULL || existing->layer <= setting->layer)
    g_hash_table_insert (self->effective, g_steal_pointer (&normalized_key), setting);
}

/* Takes ownership of @key and @value. */
void
drover_settings_add (DroverSettings *self, DroverLayer layer, DroverNode *key, DroverNode *value)
{
  DroverSetting *setting = g_new (DroverSetting, 1);

  *setting = (DroverSetting){ layer, key, value, get_option_name (key->text) };
  g_ptr_array_add (self->all, setting);
  update_effective_setting (self, setting);
}

void
drover_settings_add_text (DroverSettings *self, DroverLayer layer, const char *origin_prefix, const char *key,
                          const char *value)
{
  g_autofree char *origin = g_strconcat (origin_prefix, key, NULL);
  g_autoptr (DroverNode) location = drover_node_new_place (origin);

  drover_settings_add (self, layer, drover_node_new_at (location, DROVER_NODE_KIND_TEXT, key),
                       drover_node_new_at (location, DROVER_NODE_KIND_TEXT, value));
}

static void
add_flattened (DroverSettings *self, GString *path, DroverNode *key, DroverNode *node)
{
  gsize length = path->len;

  if (node->values == NULL)
    drover_settings_add (self, DROVER_LAYER_FILE, drover_node_new_at (key, DROVER_NODE_KIND_TEXT, path->str),
                         drover_node_new_at (node, DROVER_NODE_KIND_TEXT, node->text != NULL ? node->text : ""));

  for (guint i = 0; i < drover_node_get_length (node); i++)
    {
      DroverNode *value = drover_node_get_value (node, i);
      DroverNode *name = node->keys != NULL ? drover_node_get_key (node, i) : NULL;

      if (name == NULL)
        g_string_append_printf (path, "[%u]", i);
      else
        g_string_append_printf (path, "%s%s", length > 0 && name->text[0] != '[' ? "." : "", name->text);

      add_flattened (self, path, name != NULL ? name : value, value);
      g_string_truncate (path, length);
    }
}

/* Adds the entries of @map to the file layer. The keys of nested maps are joined with dots. */
void
drover_settings_add_tree (DroverSettings *self, DroverNode *map)
{
  g_autoptr (GString) path = g_string_new (NULL);

  add_flattened (self, path, map, map);
}

guint
drover_settings_get_length (DroverSettings *self)
{
  return self->all->len;
}

/* @index is in insertion order. */
DroverSetting *
drover_settings_get (DroverSettings *self, guint index)
{
  return self->all->pdata[index];
}

/* Removes the settings at index @length and above, which restores those that they overrode. */
void
drover_settings_truncate (DroverSettings *self, guint length)
{
  g_hash_table_remove_all (self->effective);
  g_ptr_array_set_size (self->all, length);
  for (guint i = 0; i < length; i++)
    update_effective_setting (self, self->all->pdata[i]);
}

DroverSetting *
drover_settings_lookup (DroverSettings *self, const char *key)
{
  g_autofree char *normalized_key = normalize_key (key);

  return g_hash_table_lookup (self->effective, normalized_key);
}

/* Returns the effective settings, lowest layer first. The array does not own them. */
GPtrArray *
drover_settings_list (DroverSettings *self)
{
  GPtrArray *list = g_ptr_array_new ();

  for (DroverLayer layer = DROVER_LAYER_DEFAULT; layer <= DROVER_LAYER_EXPLICIT; layer++)
    for (guint i = 0; i < self->all->len; i++)
      {
        DroverSetting *setting = self->all->pdata[i];

        if (setting->layer == layer && drover_settings_lookup (self, setting->key->text) == setting)
          g_ptr_array_add (list, setting);
      }

  return list;
}
