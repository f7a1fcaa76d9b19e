/* Steps 3 and 4 of a reload: starts all of the new routes, or rolls back. See reload-private.h. */

#include "base/log-private.h"
#include "lifecycle/controller-private.h"
#include "reload-private.h"
#include "route/engine/engine-routes-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"
#include "route/store/restorer-private.h"

/* A route that was deliberately stopped or suspended keeps that status, unless its autoStartup option has changed. */
static DroverStatus
get_desired_status (DroverReload *self, DroverRoute *route)
{
  g_autoptr (DroverService) old_route = drover_controller_lookup (self->target->controller, route->id, NULL);
  gpointer desired_status;

  if (g_hash_table_lookup_extended (self->desired_statuses, old_route, NULL, &desired_status)
      && DROVER_ROUTE (old_route)->settings.auto_startup == route->settings.auto_startup)
    return GPOINTER_TO_INT (desired_status);

  return route->settings.auto_startup
                 && drover_controller_allows_auto_startup (self->target->controller, DROVER_TYPE_ROUTE)
             ? DROVER_STATUS_STARTED
             : DROVER_STATUS_STOPPED;
}

/* Starts, with their consumers closed, those of @routes that should not stay stopped. Adds them to @started_routes, and
 * their desired statuses to @desired_statuses. */
static gboolean
start_routes_closed (DroverReload *self, GPtrArray *routes, GPtrArray *started_routes, GHashTable *desired_statuses,
                     GError **error)
{
  for (guint i = 0; i < routes->len; i++)
    {
      DroverRoute *route = routes->pdata[i];
      DroverStatus desired_status = get_desired_status (self, route);
      GError *cause = NULL;

      if (desired_status == DROVER_STATUS_STOPPED)
        continue;

      drover_route_start_closed (route, &cause);
      if (cause != NULL)
        {
          g_prefix_error (&cause, "%s did not start: ", route->id);
          return drover_node_add_error (route->location, error, cause);
        }

      g_hash_table_insert (desired_statuses, route, GINT_TO_POINTER (desired_status));
      g_ptr_array_add (started_routes, route);
    }

  return TRUE;
}

/* Gives the routes their stored messages, and then opens or suspends each consumer. In-memory consumers are first,
 * because the other routes may send to them. */
static void
open_consumers (GPtrArray *routes, GHashTable *desired_statuses)
{
  if (routes->len > 0)
    drover_restorer_scan_if_requested (DROVER_ROUTE (routes->pdata[0])->engine->restorer);

  for (int is_second_pass = FALSE; is_second_pass <= TRUE; is_second_pass++)
    for (guint i = 0; i < routes->len; i++)
      {
        DroverRoute *route = routes->pdata[i];
        gboolean is_in_memory =
            (DROVER_ENDPOINT_GET_CLASS (route->source)->flags & DROVER_ENDPOINT_FLAGS_IN_MEMORY) != 0;

        if (is_in_memory == is_second_pass)
          continue;

        if (GPOINTER_TO_INT (g_hash_table_lookup (desired_statuses, route)) == DROVER_STATUS_SUSPENDED)
          drover_service_suspend (DROVER_SERVICE (route));
        else
          drover_route_set_consumer_state (route, DROVER_INTAKE_OPEN);
      }
}

/* Stops the new routes, undoes the swap, and restarts the routes that step 2 stopped. */
static void
roll_back (DroverReload *self)
{
  DroverReloadPlan *plan = self->plan;

  for (guint i = plan->new_routes->len; i-- > 0;)
    {
      drover_service_stop (plan->new_routes->pdata[i], NULL);
      drover_route_shut_down_pools (plan->new_routes->pdata[i]);
    }

  drover_reload_plan_swap (plan);
  drover_reload_plan_shut_down_replaced_pools (plan);

  for (guint i = 0; i < plan->old_routes->len; i++)
    {
      DroverRoute *route = plan->old_routes->pdata[i];
      g_autoptr (DroverService) registered = drover_controller_lookup (self->target->controller, route->id, NULL);
      g_autoptr (GPtrArray) single_route = g_ptr_array_new ();
      g_autoptr (GPtrArray) started_routes = g_ptr_array_new ();
      g_autoptr (GError) error = NULL;

      if (registered != DROVER_SERVICE (route) || drover_route_supports_handover (route)
          || drover_service_get_status (registered) != DROVER_STATUS_STOPPED)
        continue;

      g_ptr_array_add (single_route, route);
      if (start_routes_closed (self, single_route, started_routes, self->desired_statuses, &error))
        open_consumers (started_routes, self->desired_statuses);
      else
        drover_log_internal (DROVER_LOG_LEVEL_ERROR, "%s", error->message);
    }
}

void
drover_reload_switch_routes (DroverReload *self)
{
  DroverReloadPlan *plan = self->plan;
  g_autoptr (GPtrArray) started_routes = g_ptr_array_new ();
  g_autoptr (GHashTable) desired_statuses = g_hash_table_new (NULL, NULL);
  GError *error = NULL;

  if (!drover_reload_check_running (self, &error))
    {
      drover_reload_finish (self, NULL, error);
      return;
    }

  drover_reload_plan_swap (plan);
  if (!drover_option_target_create_pools (self->target, &error)
      || !start_routes_closed (self, plan->new_routes, started_routes, desired_statuses, &error)
      || !drover_engine_replace_routes (self->target->engine, plan->old_routes, plan->new_routes, &error))
    {
      roll_back (self);
      drover_reload_finish (self, NULL, error);
      return;
    }

  drover_reload_plan_commit_options (plan);
  open_consumers (started_routes, desired_statuses);
  drover_reload_remove_old_routes (self);
}
