/* Queues reload requests, and begins and completes each reload. reload-private.h describes the steps. */

#include "reload-private.h"

#include "lifecycle/controller-private.h"
#include "lifecycle/lifecycle-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"
#include "route/store/restorer-private.h"

static void begin_next_reload (DroverReloader *reloader);

static void
log_failure (const GError *error)
{
  g_auto (GStrv) lines = g_strsplit (error->message, "\n", -1);

  for (char **line = lines; *line != NULL; line++)
    drover_log_internal (DROVER_LOG_LEVEL_ERROR, "%s", *line);
  drover_log_internal (DROVER_LOG_LEVEL_ERROR, "Not reloaded; the routes are unchanged");
}

/* Completes the requests, and frees @self and @error. @summary is NULL unless the routes were replaced. */
void
drover_reload_finish (DroverReload *self, const char *summary, GError *error)
{
  DroverReloader *reloader = self->reloader;
  g_autoptr (GObject) context = self->target->context; /* the reference from begin_next_reload () */
  g_autoptr (GPtrArray) tasks = self->tasks;

  /* The old routes may have stored messages that belong to their replacements. */
  drover_restorer_scan_if_requested (self->target->engine->restorer);
  if (summary != NULL)
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "Reloaded in %" G_GINT64_FORMAT " ms: %s",
                         (g_get_monotonic_time () - self->start_time) / 1000, summary);
  else if (!g_error_matches (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN))
    log_failure (error);

  g_clear_pointer (&self->plan, drover_reload_plan_free);
  g_hash_table_unref (self->desired_statuses);
  g_ptr_array_unref (self->remaining_routes);
  g_clear_error (&self->abandoned_error);
  g_free (self);
  reloader->is_reloading = FALSE;

  for (guint i = 0; i < tasks->len; i++)
    if (error != NULL)
      g_task_return_error (tasks->pdata[i], g_error_copy (error));
    else
      g_task_return_pointer (tasks->pdata[i], g_strdup (summary), g_free);

  g_clear_error (&error);
  begin_next_reload (reloader);
}

static void
on_route_stopped (const GError *error, gpointer data)
{
  DroverReload *self = data;

  if (self->abandoned_error == NULL && g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED))
    self->abandoned_error = g_error_copy (error);
  if (--self->pending_stop_count == 0)
    self->next_step (self);
}

/* Drains @routes concurrently, and then calls @next_step, possibly before returning. */
void
drover_reload_stop_routes (DroverReload *self, GPtrArray *routes, DroverAction action, DroverReloadStepFunc next_step)
{
  /* The extra count keeps @next_step from running inside the loop. */
  self->next_step = next_step;
  self->pending_stop_count = routes->len + 1;
  for (guint i = routes->len; i-- > 0;)
    drover_controller_stop_service (self->target->controller, routes->pdata[i], action, on_route_stopped, self);
  on_route_stopped (NULL, self);
}

gboolean
drover_reload_check_running (DroverReload *self, GError **error)
{
  if (drover_controller_is_running (self->target->controller))
    return TRUE;

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the context is stopping, or has not started");
  return FALSE;
}

/* A route keeps its status, except that a failed route with autoStartup is started again. */
static DroverStatus
compute_desired_status (DroverRoute *route)
{
  DroverStatus status = drover_service_get_status (DROVER_SERVICE (route));
  g_autoptr (GError) failure = drover_service_dup_failure (DROVER_SERVICE (route));

  if (status == DROVER_STATUS_STARTED || status == DROVER_STATUS_SUSPENDED)
    return status;

  return failure != NULL && route->settings.auto_startup ? DROVER_STATUS_STARTED : DROVER_STATUS_STOPPED;
}

static void
begin_next_reload (DroverReloader *reloader)
{
  if (reloader->is_reloading || reloader->pending_tasks == NULL)
    return;

  DroverReload *self = g_new (DroverReload, 1);
  g_autoptr (GPtrArray) exclusive_routes = g_ptr_array_new ();
  GError *error = NULL;

  reloader->is_reloading = TRUE;
  g_object_ref (reloader->target->context);
  *self = (DroverReload){
    .reloader = reloader,
    .target = reloader->target,
    .tasks = g_steal_pointer (&reloader->pending_tasks),
    .start_time = g_get_monotonic_time (),
    .desired_statuses = g_hash_table_new (NULL, NULL),
    .remaining_routes = g_ptr_array_new (),
  };
  if (!drover_reload_check_running (self, &error)
      || (self->plan = drover_reload_plan_new (self->target, &error)) == NULL)
    {
      drover_reload_finish (self, NULL, error);
      return;
    }

  for (guint i = 0; i < self->plan->old_routes->len; i++)
    {
      DroverRoute *route = self->plan->old_routes->pdata[i];

      g_hash_table_insert (self->desired_statuses, route, GINT_TO_POINTER (compute_desired_status (route)));
      if (!drover_route_supports_handover (route))
        g_ptr_array_add (exclusive_routes, route);
    }

  drover_reload_stop_routes (self, exclusive_routes, DROVER_ACTION_STOP, drover_reload_switch_routes);
}

/* Takes @task, which returns the summary as a string. Requests that arrive during a reload share the next one, because
 * the files may have changed since the current one read them. */
void
drover_reloader_request (DroverReloader *self, GTask *task)
{
  if (self->pending_tasks == NULL)
    self->pending_tasks = g_ptr_array_new_with_free_func (g_object_unref);
  g_ptr_array_add (self->pending_tasks, task);
  begin_next_reload (self);
}
