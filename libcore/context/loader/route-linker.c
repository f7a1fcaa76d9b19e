/* Replaces references to named endpoints, beans and route configurations with their declarations. Each resulting route
 * definition is self-contained: its error handling items, followed by the route. */

#include "config/text-private.h"
#include "route-definition-private.h"

#include <drover/base/drover-error.h>

/* The declarations of one load session. The nodes are borrowed. */
typedef struct
{
  GHashTable *endpoints;     /* id → its item */
  GHashTable *beans;         /* name → its item */
  GPtrArray *configurations; /* the routeConfiguration items */
  GError **errors;
} Linker;

typedef enum
{
  BEAN_UNKNOWN,
  BEAN_SHUTDOWN_STRATEGY,
  BEAN_AGGREGATION_STRATEGY,
  BEAN_ERROR_HANDLER,
  BEAN_REDELIVERY_POLICY,
} BeanKind;

static DroverNode *link_node (Linker *linker, DroverNode *node, guint depth);

static BeanKind
get_bean_kind (DroverNode *bean)
{
  const char *name = drover_bean_get_class (bean);

  if (drover_name_find (name, "DeadLetterChannelBuilder DefaultErrorHandlerBuilder NoErrorHandlerBuilder") >= 0)
    return BEAN_ERROR_HANDLER;

  return g_str_equal (name, "DefaultShutdownStrategy")    ? BEAN_SHUTDOWN_STRATEGY
         : g_str_equal (name, "RedeliveryPolicy")         ? BEAN_REDELIVERY_POLICY
         : g_str_has_suffix (name, "AggregationStrategy") ? BEAN_AGGREGATION_STRATEGY
                                                          : BEAN_UNKNOWN;
}

static void
add_declaration (Linker *linker, GHashTable *table, const char *kind, DroverNode *map, const char *key)
{
  DroverNode *name = drover_node_lookup (map, key);

  if (name == NULL || name->text == NULL)
    drover_node_fail (map, linker->errors, "the %s needs the option \"%s\"", kind, key);
  else if (*name->text != '\0' && !g_hash_table_insert (table, name->text, map))
    drover_node_fail (name, linker->errors, "the %s \"%s\" is declared twice", kind, name->text);
}

static void
declare_bean (Linker *linker, DroverNode *bean)
{
  DroverNode *type = drover_node_lookup (bean, "type");

  add_declaration (linker, linker->beans, "bean", bean, "name");
  if (get_bean_kind (bean) == BEAN_UNKNOWN)
    drover_node_fail (bean, linker->errors,
                      "the Java class \"%s\" cannot be used; remove the bean, and register an object of its name with "
                      "drover_context_register()",
                      type != NULL && type->text != NULL ? type->text : "");
}

/* Records @item if it is a declaration, and returns whether it is. */
static gboolean
declare_item (Linker *linker, DroverNode *item)
{
  DroverNode *value;

  if ((value = drover_item_get (item, "endpoint")) != NULL)
    add_declaration (linker, linker->endpoints, "endpoint", value, "id");
  else if ((value = drover_item_get (item, "routeConfiguration")) != NULL)
    g_ptr_array_add (linker->configurations, value);
  else if ((value = drover_item_get (item, "beans")) != NULL)
    for (guint i = 0; i < drover_node_get_length (value); i++)
      declare_bean (linker, drover_node_get_value (value, i));

  return value != NULL;
}

static DroverNode *
lookup_declaration (Linker *linker, GHashTable *table, const char *kind_name, DroverNode *location, const char *name)
{
  DroverNode *match = g_hash_table_lookup (table, name);

  if (match == NULL)
    {
      g_autofree const char **valid_names = (const char **) g_hash_table_get_keys_as_array (table, NULL);
      g_autofree char *message = drover_describe_unknown (kind_name, name, valid_names);

      drover_node_fail (location, linker->errors, "%s", message);
    }

  return match;
}

/* Adds the bean that @reference names to @map, under a key such as "redeliveryPolicy" or "deadLetterChannel". */
static void
inline_bean (Linker *linker, DroverNode *map, DroverNode *reference, BeanKind kind, guint depth)
{
  const char *kind_name = kind == BEAN_ERROR_HANDLER ? "error handler" : "redelivery policy";
  DroverNode *bean =
      lookup_declaration (linker, linker->beans, kind_name, reference, drover_reference_get_name (reference));

  /* The depth limit prevents cycles: a handler may refer to a policy, and a policy to nothing. */
  if (bean != NULL && (get_bean_kind (bean) != kind || depth > (kind == BEAN_REDELIVERY_POLICY)))
    drover_node_fail (reference, linker->errors, "the bean \"%s\" is not a valid %s here", reference->text, kind_name);
  else if (bean != NULL)
    {
      DroverNode *properties = drover_node_lookup (bean, "properties");
      const char *name = drover_bean_get_class (bean);
      g_autofree char *key = g_strndup (name, strlen (name) - (kind == BEAN_ERROR_HANDLER ? strlen ("Builder") : 0));

      *key = g_ascii_tolower (*key);
      drover_node_append_entry (map, key,
                                properties != NULL ? link_node (linker, properties, depth + 1)
                                                   : drover_node_new_at (bean, DROVER_NODE_KIND_MAP, NULL));
    }
}

/* Returns the inline form of an aggregation strategy bean: a map of `type` and `properties`. */
static DroverNode *
inline_aggregation_strategy (DroverNode *bean)
{
  DroverNode *map = drover_node_new_at (bean, DROVER_NODE_KIND_MAP, NULL);
  DroverNode *type = drover_node_lookup (bean, "type");
  DroverNode *properties = drover_node_lookup (bean, "properties");
  g_autofree char *text = g_strconcat (*type->text == '#' ? "" : "#class:", type->text, NULL);

  drover_node_append_entry (map, "type", drover_node_new_at (type, DROVER_NODE_KIND_TEXT, text));
  if (properties != NULL)
    drover_node_append_entry (map, "properties", drover_node_ref (properties));
  return map;
}

/* Returns the URI of the endpoint that "ref:ID" names, with its parameters appended as a query. */
static DroverNode *
link_endpoint (Linker *linker, DroverNode *reference)
{
  DroverNode *endpoint =
      lookup_declaration (linker, linker->endpoints, "endpoint", reference, reference->text + strlen ("ref:"));
  DroverNode *uri = endpoint != NULL ? drover_node_lookup (endpoint, "uri") : NULL;
  DroverNode *parameters = endpoint != NULL ? drover_node_lookup (endpoint, "parameters") : NULL;
  g_autoptr (GString) text = g_string_new (uri != NULL && uri->text != NULL ? uri->text : reference->text);

  for (guint i = 0; parameters != NULL && parameters->keys != NULL && i < parameters->keys->len; i++)
    {
      const char *value = drover_node_get_value (parameters, i)->text;

      g_string_append_printf (text, "%c%s=RAW(%s)", strchr (text->str, '?') != NULL ? '&' : '?',
                              drover_node_get_key (parameters, i)->text, value != NULL ? value : "");
    }

  return drover_node_new_at (reference, DROVER_NODE_KIND_TEXT, text->str);
}

static void
link_entry (Linker *linker, DroverNode *map, DroverNode *key, DroverNode *value, guint depth)
{
  DroverNode *bean =
      value->text != NULL ? g_hash_table_lookup (linker->beans, drover_reference_get_name (value)) : NULL;
  DroverNode *linked;

  if (drover_name_equal (key->text, "refErrorHandler"))
    inline_bean (linker, map, drover_node_lookup (value, "ref") != NULL ? drover_node_lookup (value, "ref") : value,
                 BEAN_ERROR_HANDLER, depth);
  else if (drover_name_equal (key->text, "redeliveryPolicyRef"))
    inline_bean (linker, map, value, BEAN_REDELIVERY_POLICY, depth);
  else if (drover_name_equal (key->text, "errorHandlerRef"))
    {
      drover_node_append_entry (map, "errorHandler", linked = drover_node_new_at (value, DROVER_NODE_KIND_MAP, NULL));
      inline_bean (linker, linked, value, BEAN_ERROR_HANDLER, depth);
    }
  else if (!drover_name_equal (key->text, "routeConfigurationId"))
    {
      if (drover_name_equal (key->text, "parameters"))
        linked = drover_node_ref (value);
      else if (value->text != NULL && g_str_has_prefix (value->text, "ref:")
               && drover_name_find (key->text, "uri to wireTap deadLetterUri") >= 0)
        linked = link_endpoint (linker, value);
      else if (bean != NULL && get_bean_kind (bean) == BEAN_AGGREGATION_STRATEGY
               && drover_name_find (key->text, "aggregationStrategy aggregationStrategyRef strategyRef") >= 0)
        linked = inline_aggregation_strategy (bean);
      else
        linked = link_node (linker, value, depth);

      drover_node_append (map, drover_node_ref (key), linked);
    }
}

/* Returns a copy of @node with its references resolved. @depth is the number of bean references that led to it. */
static DroverNode *
link_node (Linker *linker, DroverNode *node, guint depth)
{
  if (node->values == NULL)
    return drover_node_ref (node);

  DroverNode *copy = drover_node_new_at (node, node->kind, NULL);

  for (guint i = 0; i < node->values->len; i++)
    if (node->keys != NULL)
      link_entry (linker, copy, drover_node_get_key (node, i), drover_node_get_value (node, i), depth);
    else
      drover_node_append (copy, NULL, link_node (linker, drover_node_get_value (node, i), depth));

  return copy;
}

/* Appends each error handling item of the routeConfiguration @configuration to @items. */
static void
add_configuration (DroverNode *configuration, DroverNode *items)
{
  for (guint i = 0; configuration->keys != NULL && i < configuration->keys->len; i++)
    {
      DroverNode *key = drover_node_get_key (configuration, i);
      DroverNode *value = drover_node_get_value (configuration, i);
      gboolean is_list = value->kind == DROVER_NODE_KIND_LIST;

      if (drover_name_find (key->text, "id description") >= 0)
        continue;

      for (guint j = 0; j < (is_list ? value->values->len : 1); j++)
        {
          DroverNode *element = is_list ? drover_node_get_value (value, j) : value;
          DroverNode *inner = drover_item_get (element, key->text);
          DroverNode *item = drover_node_new_at (key, DROVER_NODE_KIND_MAP, NULL);

          drover_node_append (item, drover_node_ref (key), drover_node_ref (inner != NULL ? inner : element));
          drover_node_append (items, NULL, item);
        }
    }
}

/* Adds the configurations that match the routeConfigurationId of the route @item, or else those without an id. */
static void
add_configurations (Linker *linker, DroverNode *item, DroverNode *items)
{
  DroverNode *route = drover_item_get (item, "route");
  DroverNode *requested_ids = drover_node_lookup (route != NULL ? route : item, "routeConfigurationId");
  g_auto (GStrv) patterns =
      g_strsplit (requested_ids != NULL && requested_ids->text != NULL ? requested_ids->text : "*", ",", -1);

  for (char **pattern = patterns; *pattern != NULL; pattern++)
    {
      gboolean has_match = FALSE;

      for (guint i = 0; i < linker->configurations->len; i++)
        {
          DroverNode *id = drover_node_lookup (linker->configurations->pdata[i], "id");
          const char *text = id != NULL && id->text != NULL ? id->text : "*";

          if (requested_ids != NULL ? g_pattern_match_simple (g_strstrip (*pattern), text) : g_str_equal (text, "*"))
            {
              add_configuration (linker->configurations->pdata[i], items);
              has_match = TRUE;
            }
        }

      if (requested_ids != NULL && !has_match)
        drover_node_fail (requested_ids, linker->errors, "no routeConfiguration has the id \"%s\"", *pattern);
    }
}

static gboolean
is_error_handling_item (DroverNode *item)
{
  return item->keys != NULL && item->keys->len == 1
         && drover_name_find (drover_node_get_key (item, 0)->text, "errorHandler onException onCompletion") >= 0;
}

/* A top-level error handling item applies to every route of the same document. */
static void
link_document (Linker *linker, GPtrArray *items, GPtrArray *definitions)
{
  g_autoptr (GPtrArray) shared_items = g_ptr_array_new ();

  for (guint i = 0; i < items->len; i++)
    if (is_error_handling_item (items->pdata[i]))
      g_ptr_array_add (shared_items, items->pdata[i]);

  for (guint i = 0; i < items->len; i++)
    {
      DroverNode *item = items->pdata[i];
      g_autoptr (DroverNode) route_items = drover_node_new_at (item, DROVER_NODE_KIND_LIST, NULL);

      if (is_error_handling_item (item))
        continue;

      add_configurations (linker, item, route_items);
      for (guint j = 0; j <= shared_items->len; j++)
        drover_node_append (route_items, NULL, drover_node_ref (j < shared_items->len ? shared_items->pdata[j] : item));

      g_autoptr (DroverNode) linked = link_node (linker, route_items, 0);

      g_ptr_array_add (definitions, drover_route_definition_new (linked));
    }
}

/* Appends a DroverRouteDefinition for each route to @definitions. The placeholders of each item are resolved
 * separately, so that a missing key in one does not hide the errors of the others. */
void
drover_load_session_link_routes (DroverLoadSession *self, GPtrArray *definitions)
{
  g_autoptr (GPtrArray) resolved = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_node_unref);
  g_autoptr (GPtrArray) documents = g_ptr_array_new_with_free_func ((GDestroyNotify) g_ptr_array_unref);
  g_autoptr (GHashTable) endpoints = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) beans = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GPtrArray) configurations = g_ptr_array_new ();
  Linker linker = { endpoints, beans, configurations, &self->errors };

  for (guint i = 0; i < self->item_lists->len; i++)
    {
      DroverNode *list = self->item_lists->pdata[i];

      g_ptr_array_add (documents, g_ptr_array_new ());
      for (guint j = 0; j < list->values->len; j++)
        {
          DroverNode *item = drover_placeholders_resolve (self->configuration->settings,
                                                          drover_node_get_value (list, j), &self->errors);

          if (item != NULL)
            g_ptr_array_add (resolved, item);
          if (item != NULL && !declare_item (&linker, item))
            g_ptr_array_add (documents->pdata[i], item);
        }
    }

  for (guint i = 0; i < documents->len; i++)
    link_document (&linker, documents->pdata[i], definitions);
}

/* Links and compiles the routes, and appends the valid ones to @routes. */
void
drover_load_session_compile_routes (DroverLoadSession *self, DroverEngine *engine, GPtrArray *routes)
{
  g_autoptr (GPtrArray) definitions = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_route_definition_free);

  drover_load_session_link_routes (self, definitions);
  for (guint i = 0; i < definitions->len; i++)
    {
      DroverRoute *route = drover_route_definition_compile (definitions->pdata[i], engine, self->loader,
                                                            self->configuration, self->is_from_files, &self->errors);

      if (route != NULL)
        g_ptr_array_add (routes, route);
      if (route != NULL && self->is_from_files)
        drover_route_definition_attach (g_steal_pointer (&definitions->pdata[i]), route);
    }
}
