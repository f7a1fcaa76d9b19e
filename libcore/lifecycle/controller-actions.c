/* Executes a controller's requests, in its main context.
 *
 * Each service has at most one shutdown in progress, and so has the context. A request that finds one waits for it. If
 * the shutdown does what the request asks for, the request shares its outcome; otherwise it is executed again. */

#include "request-private.h"

#include <drover/base/drover-error.h>

static void
set_context_shutdown (DroverController *self, DroverShutdown *shutdown)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->context_shutdown = shutdown;
}

static void
on_shutdown_finished (DroverShutdown *shutdown, gpointer data)
{
  g_autofree DroverPendingShutdown *pending = data;
  g_autoptr (DroverController) self = pending->controller;
  g_autoptr (GError) error = NULL;
  DroverRequest *request;

  drover_shutdown_get_outcome (shutdown, &error);
  g_hash_table_remove (self->pending_shutdowns, pending->service);

  if (pending->service == NULL)
    {
      set_context_shutdown (self, NULL);
      drover_log_end_shutdown ();
      self->has_stopped = TRUE;
      self->last_outcome = error != NULL ? g_error_copy (error) : NULL;
      atomic_store (&self->is_stopping, FALSE);
    }
  else
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "%s %s",
                         shutdown->scope == DROVER_SCOPE_SUSPEND ? "Suspended" : "Stopped",
                         drover_service_get_name (pending->service));

  while ((request = g_queue_pop_head (&pending->waiting_requests)) != NULL)
    {
      gboolean is_satisfied = shutdown->scope == DROVER_SCOPE_SUSPEND ? request->action == DROVER_ACTION_SUSPEND
                                                                      : request->action >= DROVER_ACTION_STOP;

      if (is_satisfied && request->action == DROVER_ACTION_REMOVE && pending->service != NULL)
        drover_controller_unregister (self, pending->service);

      if (is_satisfied && (request->action != DROVER_ACTION_REMOVE || pending->service != NULL))
        drover_request_complete (request, error != NULL ? g_error_copy (error) : NULL);
      else
        drover_request_execute (request);
    }

  g_object_unref (shutdown);
}

static gboolean
add_to_context_report (DroverShutdown *service_shutdown, DroverAbandonedWork *work, gpointer context_shutdown)
{
  if (service_shutdown->phase != DROVER_PHASE_FINISHED)
    g_ptr_array_add (DROVER_SHUTDOWN (context_shutdown)->report->abandoned, drover_abandoned_work_ref (work));
  return FALSE;
}

/* Makes @context_shutdown wait for a service's earlier shutdown, report its abandoned work, and force it if forced. */
static void
join_service_shutdown (gpointer service, gpointer value, gpointer context_shutdown)
{
  DroverShutdown *service_shutdown = ((DroverPendingShutdown *) value)->shutdown;

  drover_shutdown_begin_operation (context_shutdown);
  g_signal_connect_object (service_shutdown, "abandoned", G_CALLBACK (add_to_context_report), context_shutdown,
                           G_CONNECT_DEFAULT);
  g_signal_connect_object (service_shutdown, "finished", G_CALLBACK (drover_shutdown_end_operation), context_shutdown,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_ptr_array_add (DROVER_SHUTDOWN (context_shutdown)->joined_shutdowns, g_object_ref (service_shutdown));
}

/* Returns whether @shutdown calls any code that could block: a custom strategy, or a service that is running. */
static gboolean
needs_watchdog (DroverShutdown *shutdown)
{
  for (guint i = 0; i < shutdown->services->len; i++)
    if (drover_service_get_status (shutdown->services->pdata[i]) != DROVER_STATUS_STOPPED)
      return TRUE;

  return G_OBJECT_TYPE (shutdown->strategy) != DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY;
}

static DroverShutdown *
create_context_shutdown (DroverController *self, GMainContext *main_context, gint64 timeout)
{
  g_autoptr (DroverShutdownStrategy) strategy = drover_controller_dup_strategy (self);
  gboolean is_reversed = drover_shutdown_strategy_get_settings (strategy).routes_in_reverse_order;
  DroverShutdown *shutdown =
      drover_shutdown_new (main_context, self->manager, strategy, DROVER_SCOPE_CONTEXT,
                           drover_controller_list_in_shutdown_order (self, is_reversed), timeout);

  shutdown->is_reversed = is_reversed;
  if (needs_watchdog (shutdown) || atomic_load (&self->exit_allowed_count) > 0)
    shutdown->watchdog = drover_watchdog_new (shutdown, &self->exit_allowed_count);

  drover_log_begin_shutdown ();
  set_context_shutdown (self, shutdown);
  atomic_store (&self->has_begun_shutdown, TRUE);
  atomic_store (&self->is_stopping, TRUE);
  atomic_store (&self->is_running, FALSE);
  g_hash_table_foreach (self->pending_shutdowns, join_service_shutdown, shutdown);
  return shutdown;
}

static DroverShutdown *
create_service_shutdown (DroverRequest *request, DroverService *service)
{
  DroverController *self = request->controller;
  g_autoptr (DroverShutdownStrategy) strategy = drover_controller_dup_strategy (self);
  GPtrArray *services = g_ptr_array_new_with_free_func (g_object_unref);

  g_ptr_array_add (services, g_object_ref (service));
  return drover_shutdown_new (self->main_context, self->manager, strategy,
                              request->action == DROVER_ACTION_SUSPEND ? DROVER_SCOPE_SUSPEND : DROVER_SCOPE_STOP,
                              services, request->timeout);
}

/* Registers @shutdown as the one in progress for @service, and emits "stopping". @request, if any, waits for it. */
static void
announce_shutdown (DroverController *self, DroverService *service, DroverShutdown *shutdown, DroverRequest *request)
{
  DroverPendingShutdown *pending = g_new (DroverPendingShutdown, 1);

  *pending = (DroverPendingShutdown){ g_object_ref (self), service, g_object_ref (shutdown) };
  if (request != NULL)
    g_queue_push_tail (&pending->waiting_requests, request);
  g_hash_table_insert (self->pending_shutdowns, service, pending);

  /* After the other handlers, so that a caller returns only when they have run. */
  g_signal_connect_after (shutdown, "finished", G_CALLBACK (on_shutdown_finished), pending);

  /* The second update applies what the handlers have changed, and notifies those that they have connected. */
  drover_shutdown_update_deadline (shutdown);
  drover_controller_emit_stopping (self, shutdown);
  drover_watchdog_await_takeover (shutdown->watchdog);
  drover_shutdown_update_deadline (shutdown);
}

static void
begin_shutdown (DroverRequest *request, DroverService *service)
{
  DroverController *self = request->controller;
  g_autoptr (DroverShutdown) shutdown = service != NULL
                                            ? create_service_shutdown (request, service)
                                            : create_context_shutdown (self, self->main_context, request->timeout);

  announce_shutdown (self, service, shutdown, request);

  gpointer outer_callee = drover_watchdog_enter_call (shutdown->watchdog, shutdown->strategy);

  drover_shutdown_strategy_shut_down (shutdown->strategy, shutdown);
  drover_watchdog_leave_call (shutdown->watchdog, outer_callee);
}

void
drover_controller_force_on_this_thread (DroverController *self)
{
  g_autoptr (GMainContext) main_context = g_main_context_new ();

  g_main_context_push_thread_default (main_context);

  g_autoptr (DroverShutdown) shutdown = create_context_shutdown (self, main_context, -1);

  shutdown->is_taken_over = TRUE;
  announce_shutdown (self, NULL, shutdown, NULL);
  drover_shutdown_force (shutdown);
  while (drover_controller_is_stopping (self))
    g_main_context_iteration (main_context, TRUE);
  g_main_context_pop_thread_default (main_context);
}

static gboolean
start_or_resume (DroverController *self, DroverService *service, DroverAction action, GError **error)
{
  if (!atomic_load (&self->is_running))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "cannot %s \"%s\": the context is not running",
                   action == DROVER_ACTION_START ? "start" : "resume", drover_service_get_name (service));
      return FALSE;
    }

  return (action != DROVER_ACTION_START || drover_service_start (service, error))
         && drover_service_resume (service, error);
}

void
drover_request_execute (DroverRequest *request)
{
  DroverController *self = request->controller;
  GError *error = NULL;
  g_autoptr (DroverService) service = request->name != NULL ? drover_controller_lookup (self, request->name, &error)
                                      : request->service != NULL ? g_object_ref (request->service)
                                                                 : NULL;
  gboolean is_start_or_resume = request->action == DROVER_ACTION_START || request->action == DROVER_ACTION_RESUME;
  DroverPendingShutdown *context_pending = g_hash_table_lookup (self->pending_shutdowns, NULL);
  DroverPendingShutdown *target_pending = g_hash_table_lookup (self->pending_shutdowns, service);

  if (error != NULL)
    {
      drover_request_complete (request, error);
      return;
    }

  if (request->cause != NULL && service != NULL)
    drover_service_set_failure (service, request->cause);

  /* The context's shutdown stops `service` anyway, and may be waiting for the task that made the request. */
  if (!is_start_or_resume && context_pending != NULL && service != NULL && request->from_task)
    {
      drover_request_complete (request, NULL);
      return;
    }

  if (is_start_or_resume && (context_pending != NULL || target_pending == NULL))
    start_or_resume (self, service, request->action, &error);
  else if (target_pending != NULL || context_pending != NULL)
    {
      g_queue_push_tail (&(target_pending != NULL ? target_pending : context_pending)->waiting_requests, request);
      return;
    }
  else if (service == NULL ? !self->has_stopped : drover_service_get_status (service) != DROVER_STATUS_STOPPED)
    {
      begin_shutdown (request, service);
      return;
    }
  else if (service == NULL && self->last_outcome != NULL)
    error = g_error_copy (self->last_outcome);
  else if (request->action == DROVER_ACTION_REMOVE)
    drover_controller_unregister (self, service);

  drover_request_complete (request, error);
}
