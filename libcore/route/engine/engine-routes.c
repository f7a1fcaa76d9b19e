/* Adds routes to a context, checks them against it, and replaces and removes them. */

#include "engine-routes-private.h"

#include "abandoned-forwarder-private.h"
#include "engine-state-private.h"
#include "lifecycle/controller-private.h"
#include "route/compiler/step-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/runtime/route-private.h"

/* The engine's lock guards all of it. */
struct _DroverEngineRoutes
{
  GHashTable *id_counters;         /* "route" or a step class's name → the number of generated ids */
  GHashTable *exclusive_consumers; /* a source that allows one consumer → the id of that route */
  GHashTable *polled_routes;       /* an in-memory queue → the route through which steps poll it */
  guint eviction_threshold;        /* the size of `polled_routes` at which unused entries are evicted */
};

DroverEngineRoutes *
drover_engine_routes_new (void)
{
  DroverEngineRoutes *self = g_new0 (DroverEngineRoutes, 1);

  self->id_counters = g_hash_table_new (g_str_hash, g_str_equal);
  self->exclusive_consumers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  self->polled_routes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);
  return self;
}

/* Drops the references to routes, which refer to the engine in turn. */
void
drover_engine_routes_dispose (DroverEngineRoutes *self)
{
  g_hash_table_remove_all (self->polled_routes);
}

void
drover_engine_routes_free (DroverEngineRoutes *self)
{
  g_hash_table_unref (self->id_counters);
  g_hash_table_unref (self->exclusive_consumers);
  g_hash_table_unref (self->polled_routes);
  g_free (self);
}

/* Generates ids as Camel does: route1, to1, to2. @prefix must be a static string. */
char *
drover_engine_generate_id (DroverEngine *self, const char *prefix)
{
  DROVER_ENGINE_LOCK (self);
  guint count = GPOINTER_TO_UINT (g_hash_table_lookup (self->routes->id_counters, prefix)) + 1;

  g_hash_table_insert (self->routes->id_counters, (gpointer) prefix, GUINT_TO_POINTER (count));
  return g_strdup_printf ("%s%u", prefix, count);
}

static gboolean
is_step_counter (gpointer prefix, gpointer count, gpointer unused)
{
  return !g_str_equal (prefix, "route");
}

/* Makes steps that are compiled again get the ids that they would get in a new context. */
void
drover_engine_reset_step_ids (DroverEngine *self)
{
  DROVER_ENGINE_LOCK (self);

  g_hash_table_foreach_remove (self->routes->id_counters, is_step_counter, NULL);
}

/* Returns the id of the route that is the only consumer of @source_name, or NULL. */
char *
drover_engine_dup_exclusive_consumer_id (DroverEngine *self, const char *source_name)
{
  DROVER_ENGINE_LOCK (self);

  return g_strdup (g_hash_table_lookup (self->routes->exclusive_consumers, source_name));
}

/* Returns the registered route @id, or NULL. Any thread may call it. */
DroverRoute *
drover_engine_dup_route (DroverEngine *self, const char *id)
{
  g_autoptr (DroverController) controller = g_weak_ref_get (&self->controller);
  g_autoptr (DroverService) service = controller != NULL ? drover_controller_lookup (controller, id, NULL) : NULL;

  return DROVER_IS_ROUTE (service) ? DROVER_ROUTE (g_steal_pointer (&service)) : NULL;
}

/* Returns references to the routes through which steps poll in-memory queues. */
GPtrArray *
drover_engine_list_polled_routes (DroverEngine *self)
{
  DROVER_ENGINE_LOCK (self);
  GPtrArray *routes = g_ptr_array_new_with_free_func (g_object_unref);
  GHashTableIter iterator;
  gpointer route;

  g_hash_table_iter_init (&iterator, self->routes->polled_routes);
  while (g_hash_table_iter_next (&iterator, NULL, &route))
    g_ptr_array_add (routes, g_object_ref (route));
  return routes;
}

/* A `ref_count` of 1 cannot rise concurrently: the route is reachable only through the table, under the lock. */
static gboolean
is_unreferenced (gpointer queue_name, gpointer route, gpointer unused)
{
  return atomic_load ((_Atomic guint *) &G_OBJECT (route)->ref_count) == 1;
}

/* Returns the route, borrowed, through which all steps poll @queue_name. If there is none yet, that is @route. */
DroverRoute *
drover_engine_intern_polled_route_locked (DroverEngine *self, const char *queue_name, DroverRoute *route)
{
  DroverEngineRoutes *routes = self->routes;
  DroverRoute *existing = g_hash_table_lookup (routes->polled_routes, queue_name);

  if (existing != NULL)
    return existing;

  if (g_hash_table_size (routes->polled_routes) >= routes->eviction_threshold)
    {
      g_hash_table_foreach_remove (routes->polled_routes, is_unreferenced, NULL);
      routes->eviction_threshold = 2 * g_hash_table_size (routes->polled_routes) + 1;
    }

  g_hash_table_insert (routes->polled_routes, g_strdup (queue_name), g_object_ref (route));
  return route;
}

/* Resolves the pools, profiles and registered objects that the steps of @self name, and reports each missing one. */
gboolean
drover_route_check (DroverRoute *self, GError **errors)
{
  gboolean valid = TRUE;

  for (guint i = 0; i < self->pipeline.steps->len; i++)
    valid &= drover_step_check (self->pipeline.steps->pdata[i], errors);

  return valid;
}

/* Checks the abandoned-to URI, and every route with drover_route_check (). It starts nothing. */
gboolean
drover_engine_check (DroverEngine *self, GError **errors)
{
  g_autoptr (DroverController) controller = g_weak_ref_get (&self->controller);
  g_autoptr (GPtrArray) services = drover_controller_list (controller);
  gboolean valid = drover_abandoned_forwarder_check (self->abandoned_forwarder, errors);

  for (guint i = 0; i < services->len; i++)
    if (DROVER_IS_ROUTE (services->pdata[i]))
      valid &= drover_route_check (services->pdata[i], errors);

  return valid;
}

/* Registers @route with @controller and, if its source allows only one consumer, in @exclusive_consumers. */
static gboolean
register_route (DroverEngine *self, DroverController *controller, GHashTable *exclusive_consumers, DroverRoute *route,
                GError **errors)
{
  DROVER_ENGINE_LOCK (self);
  const char *source_name = drover_endpoint_get_exclusive_name (route->source);
  const char *consumer_id = source_name != NULL ? g_hash_table_lookup (exclusive_consumers, source_name) : NULL;
  GError *error = NULL;

  if (consumer_id != NULL)
    return drover_node_fail (route->location, errors, "%s already has a consumer, the route \"%s\"", source_name,
                             consumer_id);

  if (!drover_controller_register (controller, DROVER_SERVICE (route), (int) route->settings.startup_order,
                                   route->settings.auto_startup, &error))
    return drover_node_add_error (route->location, errors, error);

  if (source_name != NULL)
    g_hash_table_insert (exclusive_consumers, g_strdup (source_name), g_strdup (route->id));
  return TRUE;
}

/* Adds all of @routes or none. In a running context they are checked and started too. */
gboolean
drover_engine_add_routes (DroverEngine *self, GPtrArray *routes, GError **errors)
{
  g_autoptr (DroverController) controller = g_weak_ref_get (&self->controller);
  g_autoptr (GHashTable) added_routes = g_hash_table_new (NULL, NULL);
  gboolean is_running = drover_controller_is_running (controller);
  gboolean valid = TRUE;

  for (guint i = 0; i < routes->len; i++)
    {
      valid &= register_route (self, controller, self->routes->exclusive_consumers, routes->pdata[i], errors)
               && (!is_running || drover_route_check (routes->pdata[i], errors));
      g_hash_table_add (added_routes, routes->pdata[i]);
    }

  g_autoptr (GPtrArray) ordered_services = is_running ? drover_controller_list (controller) : g_ptr_array_new ();

  for (guint i = 0; valid && i < ordered_services->len; i++)
    if (g_hash_table_contains (added_routes, ordered_services->pdata[i])
        && DROVER_ROUTE (ordered_services->pdata[i])->settings.auto_startup
        && drover_controller_allows_auto_startup (controller, DROVER_TYPE_ROUTE))
      valid = drover_service_start (ordered_services->pdata[i], errors);

  for (guint i = routes->len; !valid && i-- > 0;)
    if (drover_service_get_status (routes->pdata[i]) == DROVER_STATUS_STOPPED)
      drover_controller_unregister (controller, routes->pdata[i]);
    else
      drover_controller_perform (controller, DROVER_ROUTE (routes->pdata[i])->id, DROVER_ACTION_REMOVE, -1, NULL, NULL,
                                 NULL);

  return valid;
}

/* Applies the replacement to copies of the controller's services and of `exclusive_consumers`. If it is valid and
 * @should_commit is set, installs the copies. */
static gboolean
try_replacement (DroverEngine *self, GPtrArray *old_routes, GPtrArray *new_routes, gboolean should_commit,
                 GError **errors)
{
  DROVER_ENGINE_LOCK (self);
  g_autoptr (DroverController) controller = g_weak_ref_get (&self->controller);
  g_autoptr (DroverController) controller_copy = drover_controller_copy (controller);
  g_autoptr (GHashTable) exclusive_consumers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  gboolean valid = TRUE;

  for (guint i = 0; i < old_routes->len; i++)
    drover_controller_unregister (controller_copy, old_routes->pdata[i]);

  g_autoptr (GPtrArray) remaining_services = drover_controller_list (controller_copy);

  for (guint i = 0; i < remaining_services->len; i++)
    {
      DroverRoute *route = DROVER_IS_ROUTE (remaining_services->pdata[i]) ? remaining_services->pdata[i] : NULL;

      if (route != NULL && drover_endpoint_get_exclusive_name (route->source) != NULL)
        g_hash_table_insert (exclusive_consumers, g_strdup (drover_endpoint_get_exclusive_name (route->source)),
                             g_strdup (route->id));
    }

  for (guint i = 0; i < new_routes->len; i++)
    valid &= register_route (self, controller_copy, exclusive_consumers, new_routes->pdata[i], errors);
  if (!valid || !should_commit)
    return valid;

  for (guint i = 0; i < old_routes->len; i++)
    drover_route_set_being_replaced (old_routes->pdata[i], TRUE);
  drover_controller_swap_services (controller, controller_copy);
  g_hash_table_unref (self->routes->exclusive_consumers);
  self->routes->exclusive_consumers = g_steal_pointer (&exclusive_consumers);
  return TRUE;
}

/* Returns FALSE if an id, startupOrder or exclusive source in @new_routes conflicts with another new or kept route. */
gboolean
drover_engine_check_replacement (DroverEngine *self, GPtrArray *old_routes, GPtrArray *new_routes, GError **errors)
{
  return try_replacement (self, old_routes, new_routes, FALSE, errors);
}

/* Atomically registers @new_routes instead of @old_routes, or changes nothing. It starts and stops no route. */
gboolean
drover_engine_replace_routes (DroverEngine *self, GPtrArray *old_routes, GPtrArray *new_routes, GError **errors)
{
  return try_replacement (self, old_routes, new_routes, TRUE, errors);
}

/* Handles the controller's "removed" signal. The exclusive source of a replaced route may belong to its successor. */
void
drover_engine_unregister_route (DroverEngine *self, DroverService *service)
{
  if (!DROVER_IS_ROUTE (service))
    return;

  DROVER_ENGINE_LOCK (self);
  DroverRoute *route = DROVER_ROUTE (service);

  if (drover_endpoint_get_exclusive_name (route->source) != NULL && !atomic_load (&route->lifecycle.is_being_replaced))
    g_hash_table_remove (self->routes->exclusive_consumers, drover_endpoint_get_exclusive_name (route->source));
  drover_route_shut_down_pools (route);
}
