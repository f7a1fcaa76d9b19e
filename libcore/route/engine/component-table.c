/* Maps URI schemes to component plugins and to their default options. */

#include "component-table-private.h"

#include "config/node-private.h"
#include "plugin/plugin-private.h"

#include <drover/drover-unstable.h>

struct _DroverComponentTable
{
  GHashTable *aliases;  /* scheme → a node with the name of the plugin that implements it */
  GHashTable *defaults; /* scheme → a map node of options */
};

DroverComponentTable *
drover_component_table_new (void)
{
  DroverComponentTable *self = g_atomic_rc_box_new (DroverComponentTable);

  self->aliases = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) drover_node_unref);
  self->defaults = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) drover_node_unref);
  return self;
}

DroverComponentTable *
drover_component_table_ref (DroverComponentTable *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_table (gpointer data)
{
  DroverComponentTable *self = data;

  g_hash_table_unref (self->aliases);
  g_hash_table_unref (self->defaults);
}

void
drover_component_table_unref (DroverComponentTable *self)
{
  g_atomic_rc_box_release_full (self, clear_table);
}

/* Takes @component, the name of the plugin that is to implement @scheme. */
void
drover_component_table_add_alias (DroverComponentTable *self, const char *scheme, DroverNode *component)
{
  g_hash_table_insert (self->aliases, g_strdup (scheme), component);
}

/* Takes @key and @value. */
void
drover_component_table_add_default (DroverComponentTable *self, const char *scheme, DroverNode *key, DroverNode *value)
{
  if (!g_hash_table_contains (self->defaults, scheme))
    g_hash_table_insert (self->defaults, g_strdup (scheme), drover_node_new_at (value, DROVER_NODE_KIND_MAP, NULL));
  drover_node_append (g_hash_table_lookup (self->defaults, scheme), key, value);
}

/* Returns a borrowed map node, or NULL if @scheme has no defaults. */
DroverNode *
drover_component_table_get_defaults (DroverComponentTable *self, const char *scheme)
{
  return g_hash_table_lookup (self->defaults, scheme);
}

/* Returns a new instance of the component for @scheme, with no option set. */
DroverEndpoint *
drover_component_table_create_endpoint (DroverComponentTable *self, DroverPluginLoader *loader, const char *scheme,
                                        GError **error)
{
  DroverNode *component = g_hash_table_lookup (self->aliases, scheme);
  DroverPlugin *plugin = drover_plugin_loader_load (
      loader, DROVER_PLUGIN_KIND_COMPONENT, component != NULL ? drover_node_get_text (component) : scheme, error);

  if (plugin == NULL)
    return NULL;

  GType type = drover_component_get_endpoint_type (drover_plugin_get_provided_type (plugin));

  return (DroverEndpoint *) drover_plugin_create_instance (plugin, type, DROVER_TYPE_ENDPOINT, error);
}
