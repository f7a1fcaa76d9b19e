/* Lists the exchanges in flight in a route, for the shutdown log, the stall monitor and management clients. */

#include "inflight-listing-private.h"

#include "route-private.h"
#include "route/compiler/step-private.h"

G_DEFINE_BOXED_TYPE (DroverInFlight, drover_in_flight, drover_in_flight_copy, drover_in_flight_free)

/**
 * drover_in_flight_copy:
 * @self: a record
 *
 * Returns: (transfer full): a copy
 *
 * Since: 0.1
 */
DroverInFlight *
drover_in_flight_copy (const DroverInFlight *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  DroverInFlight copy = { g_strdup (self->exchange_id),
                          g_strdup (self->from_route_id),
                          g_strdup (self->route_id),
                          g_strdup (self->node_id),
                          self->elapsed,
                          self->duration };

  return g_memdup2 (&copy, sizeof copy);
}

/**
 * drover_in_flight_free:
 * @self: (transfer full): a record
 *
 * Since: 0.1
 */
void
drover_in_flight_free (DroverInFlight *self)
{
  g_return_if_fail (self != NULL);

  g_free (self->exchange_id);
  g_free (self->from_route_id);
  g_free (self->route_id);
  g_free (self->node_id);
  g_free (self);
}

/* Returns the line that a shutdown logs for @self, with times in milliseconds. */
static char *
format_record (const DroverInFlight *self)
{
  return g_strdup_printf ("exchangeId=%s, fromRouteId=%s, routeId=%s, nodeId=%s, elapsed=%" G_GINT64_FORMAT
                          ", duration=%" G_GINT64_FORMAT,
                          self->exchange_id, self->from_route_id, self->route_id, self->node_id, self->elapsed / 1000,
                          self->duration / 1000);
}

static DroverInFlight *
create_record_locked (DroverRoute *self, DroverExchange *root)
{
  g_autofree char *id = drover_exchange_dup_id (root);
  /* The lock keeps the current step's route alive; see leave_called_route () in inflight-repository.c. */
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&root->root_state.lock);
  DroverStep *step = load_relaxed (&root->execution.current);
  gint64 step_time = load_relaxed (&root->execution.step_time);
  gint64 now = get_coarse_time ();

  return drover_in_flight_copy (&(DroverInFlight){ id, self->id, step != NULL ? step->route->id : self->id,
                                                   step != NULL ? step->id : (char *) "from", now - step_time,
                                                   now - root->root_state.start_time });
}

/* Appends records of the @max_count oldest exchanges to @list, which must own its elements. */
void
drover_route_list_in_flight (DroverRoute *self, guint max_count, GPtrArray *list)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  for (GList *link = self->inflight.roots.head; link != NULL && max_count-- > 0; link = link->next)
    g_ptr_array_add (list, create_record_locked (self, link->data));
}

char **
drover_route_describe_in_flight (DroverRoute *self)
{
  g_autoptr (GPtrArray) list = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_in_flight_free);

  drover_route_list_in_flight (self, G_MAXUINT, list);

  char **lines = g_new0 (char *, list->len + 1);

  for (guint i = 0; i < list->len; i++)
    lines[i] = format_record (list->pdata[i]);
  return lines;
}

/*
 * Returns the exchange that has spent longest in its current step, and sets @slow_count to the number that have spent
 * at least @warn_threshold in theirs. If the route is empty it returns NULL, and the next admission notifies the stall
 * monitor.
 */
DroverInFlight *
drover_route_find_slowest (DroverRoute *self, gint64 warn_threshold, guint *slow_count)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 now = get_coarse_time ();
  gint64 earliest = G_MAXINT64;
  DroverExchange *slowest = NULL;

  *slow_count = 0;
  for (GList *link = self->inflight.roots.head; link != NULL; link = link->next)
    {
      gint64 step_time = load_relaxed (&((DroverExchange *) link->data)->execution.step_time);

      *slow_count += now - step_time >= warn_threshold;
      slowest = step_time < earliest ? link->data : slowest;
      earliest = MIN (earliest, step_time);
    }

  self->monitoring.is_stall_check_scheduled = slowest != NULL;
  return slowest != NULL ? create_record_locked (self, slowest) : NULL;
}
