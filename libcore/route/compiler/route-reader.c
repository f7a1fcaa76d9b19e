/* Compiles the top-level items of a route file: routes, and the policies that apply to all of them. */

#include "route-reader-private.h"

#include "config/text-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/engine/engine-components-private.h"
#include "route/engine/engine-routes-private.h"
#include "route/engine/engine-state-private.h"
#include "route/error/exception-policy-private.h"
#include "route/runtime/route-private.h"

/* The options of a `route` item and of its `from`, before they are compiled. */
typedef struct
{
  char *id;
  char *description;
  gboolean auto_startup;
  gint64 startup_order;
  int defers_shutdown;
  int completes_all_tasks;
  DroverNode *from;
  DroverNode *uri;
  DroverNode *parameters;
  DroverNode *steps;
  DroverNode *error_handler;
} RouteDefinition;

const DroverOption drover_route_options[] = {
  DROVER_OPTION ("from", NODE, RouteDefinition, from, NULL, "The route's source: a uri, with parameters and steps",
                 .required = TRUE),
  DROVER_OPTION ("id", TEXT, RouteDefinition, id, NULL, "The route's id"),
  DROVER_OPTION ("description note group", TEXT, RouteDefinition, description, NULL, "Documentation; it has no effect"),
  DROVER_OPTION ("autoStartup", BOOLEAN, RouteDefinition, auto_startup, "true",
                 "Whether the route starts with the context"),
  DROVER_OPTION ("startupOrder", COUNT, RouteDefinition, startup_order, NULL,
                 "Routes start in ascending order and stop in reverse; a route without one counts as 1000"),
  DROVER_OPTION ("shutdownRoute", CHOICE, RouteDefinition, defers_shutdown, NULL,
                 "Whether the route keeps consuming until the other routes have drained", "Default Defer"),
  DROVER_OPTION ("shutdownRunningTask", CHOICE, RouteDefinition, completes_all_tasks, NULL,
                 "Whether a shutdown lets the consumer complete the whole batch that it has received",
                 "CompleteCurrentTaskOnly CompleteAllTasks"),
  DROVER_OPTION ("parameters", NODE, RouteDefinition, parameters, NULL,
                 "The source's options, if they are not under from"),
  DROVER_OPTION ("steps", NODE, RouteDefinition, steps, NULL, "The steps, if they are not under from"),
  DROVER_OPTION ("errorHandler", NODE, RouteDefinition, error_handler, NULL,
                 "The route's error handler, which overrides the file's"),
  DROVER_OPTIONS_IGNORED ("streamCache streamCaching messageHistory"),
  DROVER_OPTIONS_ONLY ("trace backlogTrace debug logMask handleFault", "false"),
  DROVER_OPTIONS_ONLY ("inheritErrorHandler", "true"),
  { NULL },
};

static const DroverOption from_options[] = {
  DROVER_OPTION ("uri", NODE, RouteDefinition, uri, .required = TRUE),
  DROVER_OPTION ("parameters", NODE, RouteDefinition, parameters),
  DROVER_OPTION ("steps", NODE, RouteDefinition, steps),
  DROVER_OPTION ("description note id", TEXT, RouteDefinition, description),
  { NULL },
};

/* Reads `from` into @definition. `steps` and `parameters` may be under `from` or next to it, but not both. */
static gboolean
read_from (RouteDefinition *definition, GError **errors)
{
  static const char *const option_names[] = { "steps", "parameters" };
  RouteDefinition from_definition = { NULL };
  gboolean valid = drover_options_read ((DroverOptionGroup[]){ { from_options, &from_definition }, { NULL } }, "from",
                                        definition->from, errors);
  DroverNode **outer_nodes[] = { &definition->steps, &definition->parameters };
  DroverNode **inner_nodes[] = { &from_definition.steps, &from_definition.parameters };

  definition->uri = g_steal_pointer (&from_definition.uri);
  for (gsize i = 0; i < G_N_ELEMENTS (option_names); i++)
    if (*outer_nodes[i] == NULL)
      *outer_nodes[i] = g_steal_pointer (inner_nodes[i]);
    else if (*inner_nodes[i] != NULL)
      valid = drover_node_fail (*outer_nodes[i], errors, "route: %s is set both under \"from\" and next to it",
                                option_names[i]);

  drover_options_clear (from_options, &from_definition);
  return valid;
}

/* Returns the class of a top-level item that applies to all routes of the file, or NULL. */
static const DroverStepClass *
get_policy_class (DroverNode *item)
{
  for (const DroverStepClass *const *klass = drover_step_classes; *klass != NULL; klass++)
    if ((*klass)->flags & DROVER_STEP_TOP_LEVEL && drover_node_lookup (item, (*klass)->name) != NULL
        && item->keys->len == 1)
      return *klass;

  return NULL;
}

/* Compiles the file's top-level @policies for @route. Without a @handler of its own, it gets the last errorHandler. */
static gboolean
compile_policies (DroverRoute *route, DroverNode *handler, GPtrArray *policies, GError **errors)
{
  for (guint i = policies->len; i-- > 0 && handler == NULL;)
    handler = drover_node_lookup (policies->pdata[i], drover_error_handler_step.name);

  gboolean valid = handler == NULL || drover_route_set_error_handler (route, handler, errors);

  for (guint i = 0; i < policies->len; i++)
    {
      DroverNode *item = policies->pdata[i];
      const DroverStepClass *klass = get_policy_class (item);

      if (klass != &drover_error_handler_step)
        valid &= drover_step_compile (
            drover_step_new (route, klass, drover_node_get_key (item, 0), drover_node_get_value (item, 0)), errors);
    }

  return valid;
}

static gboolean
compile_route (DroverRoute *route, RouteDefinition *definition, GPtrArray *policies, GError **errors)
{
  route->settings.auto_startup = definition->auto_startup;
  route->settings.startup_order = definition->startup_order;
  route->settings.defers_shutdown = definition->defers_shutdown;
  route->settings.completes_all_tasks = definition->completes_all_tasks;

  if (definition->uri != NULL)
    route->source = drover_endpoint_new (route, definition->uri, definition->parameters, TRUE, errors);

  if (route->source != NULL && definition->parameters == NULL)
    drover_engine_declare_uri (route->engine, definition->uri->text);

  gboolean valid = compile_policies (route, definition->error_handler, policies, errors);

  if (!drover_block_compile (route, (DroverBlock){ definition->steps }, NULL, &route->pipeline.first, NULL, errors)
      || route->source == NULL || !valid)
    return FALSE;

  /* Such a route would acknowledge and discard every message. */
  if (route->pipeline.first == NULL)
    return drover_node_fail (route->location, errors, "the route \"%s\" has no steps", route->id);

  for (const DroverStepClass *const *klass = drover_step_classes; *klass != NULL; klass++)
    if ((*klass)->link_route != NULL)
      (*klass)->link_route (route);
  drover_route_apply_error_handler (route);
  return TRUE;
}

static gboolean
read_route (DroverEngine *engine, DroverNode *map, const char *default_id, GPtrArray *policies, GPtrArray *routes,
            GError **errors)
{
  RouteDefinition definition = { NULL };
  gboolean valid = drover_options_read ((DroverOptionGroup[]){ { drover_route_options, &definition }, { NULL } },
                                        "route", map, errors);
  g_autofree char *id = definition.id != NULL ? g_strdup (definition.id)
                        : default_id != NULL  ? g_strdup (default_id)
                                              : drover_engine_generate_id (engine, "route");
  DroverRoute *route = drover_route_new (engine, id);

  route->location = drover_node_new_at (map, DROVER_NODE_KIND_EMPTY, NULL);
  g_ptr_array_add (routes, route);

  if (definition.from != NULL)
    {
      valid &= read_from (&definition, errors);
      valid = (valid || definition.steps != NULL) && compile_route (route, &definition, policies, errors) && valid;
    }

  drover_options_clear (drover_route_options, &definition);
  drover_options_clear (from_options, &definition);
  return valid;
}

static int
compare_names (gconstpointer left, gconstpointer right)
{
  return strcmp (*(const char *const *) left, *(const char *const *) right);
}

static gboolean
read_item (DroverEngine *engine, DroverNode *item, const char *id, GPtrArray *policies, GPtrArray *routes,
           GError **errors)
{
  if (item->kind != DROVER_NODE_KIND_MAP || item->keys->len == 0)
    return drover_node_fail (item, errors,
                             "each item of a route file must be a map with the key \"route\" or \"from\"");

  DroverNode *key = drover_node_get_key (item, 0);

  if (drover_node_lookup (item, "from") != NULL)
    return read_route (engine, item, id, policies, routes, errors);

  if (!drover_name_equal (key->text, "route"))
    {
      g_autoptr (GPtrArray) known_names = g_ptr_array_new ();

      g_ptr_array_add (known_names, (gpointer) "from");
      g_ptr_array_add (known_names, (gpointer) "route");
      for (const DroverStepClass *const *klass = drover_step_classes; *klass != NULL; klass++)
        if ((*klass)->flags & DROVER_STEP_TOP_LEVEL)
          g_ptr_array_add (known_names, (gpointer) (*klass)->name);
      g_ptr_array_sort (known_names, compare_names);
      return drover_node_fail_unknown (key, errors, "top-level item", key->text, known_names);
    }

  if (item->keys->len > 1)
    return drover_node_fail (drover_node_get_key (item, 1), errors,
                             "\"%s\" must be nested under \"route\"; check the indentation",
                             drover_node_get_key (item, 1)->text);

  return read_route (engine, drover_node_get_value (item, 0), id, policies, routes, errors);
}

/* Compiles the routes of @list, whose placeholders are resolved, adds them to @routes and reports every error. A route
 * that has no id gets @id, or else a generated one. If @is_from_file, a reload replaces the URIs that they declare. */
gboolean
drover_routes_read (DroverEngine *engine, DroverNode *list, const char *id, gboolean is_from_file, GPtrArray *routes,
                    GError **errors)
{
  DROVER_ENGINE_LOCK (engine);
  g_autoptr (GPtrArray) policies = g_ptr_array_new ();
  gboolean valid = TRUE;

  drover_engine_set_compiling_file_locked (engine, is_from_file);
  for (guint i = 0; i < drover_node_get_length (list); i++)
    if (get_policy_class (drover_node_get_value (list, i)) != NULL)
      g_ptr_array_add (policies, drover_node_get_value (list, i));

  for (guint i = 0; i < drover_node_get_length (list); i++)
    if (get_policy_class (drover_node_get_value (list, i)) == NULL)
      valid &= read_item (engine, drover_node_get_value (list, i), id, policies, routes, errors);

  drover_engine_set_compiling_file_locked (engine, FALSE);
  return valid;
}
