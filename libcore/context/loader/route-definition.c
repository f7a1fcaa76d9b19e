/* Compiles route definitions, and matches those without an id to the routes that they replace. */

#include "route-definition-private.h"

#include "language/expression-private.h"
#include "route/compiler/route-reader-private.h"
#include "route/runtime/route-private.h"

#define DEFINITION_KEY "drover-definition"

DroverRouteDefinition *
drover_route_definition_new (DroverNode *items)
{
  DroverRouteDefinition *self = g_new0 (DroverRouteDefinition, 1);
  DroverNode *item = drover_node_get_value (items, drover_node_get_length (items) - 1);
  DroverNode *route = drover_item_get (item, "route") != NULL ? drover_item_get (item, "route") : item;
  const char *source_uri = drover_map_get_text (drover_node_lookup (route, "from"), "uri");

  self->items = drover_node_ref (items);
  self->id = g_strdup (drover_map_get_text (route, "id"));
  self->has_explicit_id = self->id != NULL;
  self->source_uri = g_strdup (source_uri != NULL ? source_uri : "");
  return self;
}

void
drover_route_definition_free (DroverRouteDefinition *self)
{
  if (self == NULL)
    return;

  g_clear_pointer (&self->items, drover_node_unref);
  g_free (self->id);
  g_free (self->source_uri);
  g_free (self->items_digest);
  g_free (self->inputs_digest);
  g_free (self);
}

static const char *
ensure_items_digest (DroverRouteDefinition *self)
{
  if (self->items_digest == NULL)
    self->items_digest = drover_node_compute_digest (self->items);
  return self->items_digest;
}

static void
record_file (const char *path, gpointer configuration)
{
  drover_configuration_record_file (configuration, path);
}

/* Returns a new route, or NULL on error. Its expressions read the settings of @configuration, and the files that they
 * read are recorded there. */
DroverRoute *
drover_route_definition_compile (DroverRouteDefinition *self, DroverEngine *engine, DroverPluginLoader *loader,
                                 DroverConfiguration *configuration, gboolean is_from_file, GError **errors)
{
  g_autoptr (GPtrArray) routes = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (GChecksum) inputs = g_checksum_new (G_CHECKSUM_SHA256);

  drover_language_scope = &(DroverLanguageScope){ loader, configuration->settings, inputs, record_file, configuration };

  gboolean is_valid = drover_routes_read (engine, self->items, self->id, is_from_file, routes, errors);

  drover_language_scope = NULL;
  self->inputs_digest = g_strdup (g_checksum_get_string (inputs));
  return is_valid && routes->len > 0 ? g_object_ref (routes->pdata[0]) : NULL;
}

/* Transfers @self to @route, which marks that route as one that a reload may replace. */
void
drover_route_definition_attach (DroverRouteDefinition *self, DroverRoute *route)
{
  ensure_items_digest (self);
  g_clear_pointer (&self->items, drover_node_unref);
  g_object_set_data_full (G_OBJECT (route), DEFINITION_KEY, self, (GDestroyNotify) drover_route_definition_free);
}

/* Returns NULL if the route is not from a file. */
DroverRouteDefinition *
drover_route_get_definition (DroverRoute *self)
{
  return g_object_get_data (G_OBJECT (self), DEFINITION_KEY);
}

/* How a definition is matched to an old route, from the strongest criterion to the weakest. */
typedef enum
{
  MATCH_CONTENT,
  MATCH_SOURCE_URI,
  MATCH_FILE,
  N_MATCH_KINDS,
} MatchKind;

static const char *
get_match_key (DroverRouteDefinition *self, DroverNode *location, MatchKind kind)
{
  return kind == MATCH_CONTENT      ? ensure_items_digest (self)
         : kind == MATCH_SOURCE_URI ? self->source_uri
                                    : location->origin;
}

/* Pairs definitions and old routes that have the same key for @kind, in order. Adds the ids to @used_ids. */
static void
inherit_ids (GPtrArray *definitions, GPtrArray *old_routes, GHashTable *used_ids, MatchKind kind)
{
  g_autoptr (GHashTable) ids_by_key =
      g_hash_table_new_full (g_str_hash, g_str_equal, NULL, (GDestroyNotify) g_queue_free);

  for (guint i = 0; i < old_routes->len; i++)
    {
      DroverRoute *route = old_routes->pdata[i];
      DroverRouteDefinition *definition = drover_route_get_definition (route);
      const char *key = get_match_key (definition, route->location, kind);

      if (definition->has_explicit_id || g_hash_table_contains (used_ids, route->id))
        continue;
      if (!g_hash_table_contains (ids_by_key, key))
        g_hash_table_insert (ids_by_key, (gpointer) key, g_queue_new ());
      g_queue_push_tail (g_hash_table_lookup (ids_by_key, key), route->id);
    }

  for (guint i = 0; i < definitions->len; i++)
    {
      DroverRouteDefinition *self = definitions->pdata[i];
      GQueue *ids = self->id == NULL ? g_hash_table_lookup (ids_by_key, get_match_key (self, self->items, kind)) : NULL;

      if (ids != NULL && ids->length > 0)
        {
          self->id = g_strdup (g_queue_pop_head (ids));
          g_hash_table_add (used_ids, self->id);
        }
    }
}

/* Gives each of @definitions that has no id the generated id of the old route that it most likely replaces. Generating
 * new ids would rename, and so restart, every route after one that was inserted or deleted. */
void
drover_route_definitions_inherit_ids (GPtrArray *definitions, GPtrArray *old_routes)
{
  g_autoptr (GHashTable) used_ids = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < definitions->len; i++)
    if (((DroverRouteDefinition *) definitions->pdata[i])->id != NULL)
      g_hash_table_add (used_ids, ((DroverRouteDefinition *) definitions->pdata[i])->id);

  for (MatchKind kind = 0; kind < N_MATCH_KINDS; kind++)
    inherit_ids (definitions, old_routes, used_ids, kind);
}
