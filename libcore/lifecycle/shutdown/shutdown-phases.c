/* The phases of a shutdown. `phase` only increases:
 *
 *   graceful:  stop accepting work → drain ⇄ flush aggregates → stop the services → drain the pools → finalize
 *   forced:    from any phase before finalizing: abandon all work → wait for cancelled tasks → finalize
 *
 * Finalizing stops any service that still runs, waits for pending operations, and writes the report. Signal handlers
 * and service methods can force the shutdown re-entrantly, so each step checks `phase` again after calling them. */

#include "shutdown-private.h"

#include "executor/manager/executor-manager-private.h"

static void
stop_services (DroverShutdown *self)
{
  for (guint i = 0; i < self->services->len && self->scope != DROVER_SCOPE_SUSPEND; i++)
    {
      DroverService *service = self->services->pdata[i];
      g_autoptr (GError) error = NULL;

      if (service == self->blocked_callee)
        continue;

      gpointer outer_callee = drover_watchdog_enter_call (self->watchdog, service);
      gboolean is_stopped = drover_service_stop (service, &error);

      drover_watchdog_leave_call (self->watchdog, outer_callee);
      if (is_stopped || self->phase == DROVER_PHASE_FINISHED)
        continue;

      g_prefix_error (&error, "%s failed to stop: ", drover_service_get_name (service));
      drover_log_internal (DROVER_LOG_LEVEL_WARN, "%s", error->message);
      if (self->error == NULL)
        self->error = g_steal_pointer (&error);
    }
}

static void
finish (DroverShutdown *self)
{
  g_autoptr (DroverShutdown) self_ref = g_object_ref (self);

  drover_watchdog_stop (self->watchdog);
  if (self->phase == DROVER_PHASE_FINISHED)
    return;

  self->phase = DROVER_PHASE_FINISHED;
  g_clear_pointer (&self->timer.source, drover_ready_source_free);
  g_clear_pointer (&self->pool_timeout_source, drover_ready_source_free);
  g_cancellable_cancel (self->cancellable);
  drover_shutdown_write_report (self);
  drover_shutdown_emit_finished (self);
  drover_watchdog_join (self->watchdog);

  /* A route may reference its last shutdown, so break the reference cycle. */
  g_ptr_array_set_size (self->services, 0);
  g_ptr_array_set_size (self->pools, 0);
  g_ptr_array_set_size (self->joined_shutdowns, 0);
}

static void
finish_if_no_operations (DroverShutdown *self)
{
  if (self->phase != DROVER_PHASE_FINALIZING || self->is_stopping_services)
    return;

  /* Count the signal emission as an operation, so that a handler cannot finish the shutdown re-entrantly. */
  self->pending_operations++;
  drover_shutdown_emit_pending_notifications (self);
  if (--self->pending_operations == 0)
    finish (self);
}

/* The shutdown does not finish until each call of this has been matched by drover_shutdown_end_operation (). */
void
drover_shutdown_begin_operation (DroverShutdown *self)
{
  self->pending_operations++;
}

void
drover_shutdown_end_operation (DroverShutdown *self)
{
  drover_watchdog_await_takeover (self->watchdog);
  drover_shutdown_record_progress (self);
  self->pending_operations--;
  finish_if_no_operations (self);
}

static void
begin_finalization (DroverShutdown *self)
{
  g_autoptr (DroverShutdown) self_ref = g_object_ref (self);

  self->phase = DROVER_PHASE_FINALIZING;
  g_clear_pointer (&self->pool_timeout_source, drover_ready_source_free);
  self->is_stopping_services = TRUE;
  stop_services (self);
  self->is_stopping_services = FALSE;
  finish_if_no_operations (self);
}

static void
on_pools_drained (GObject *manager, GAsyncResult *result, gpointer data)
{
  g_autoptr (DroverShutdown) self = data;

  drover_watchdog_await_takeover (self->watchdog);

  /* If the wait was cancelled, the code that cancelled it continues the shutdown. */
  if (!drover_executor_manager_drain_finish (self->manager, result, NULL) || self->phase != DROVER_PHASE_AWAITING_POOLS)
    return;

  if (load_relaxed (&self->is_forced))
    drover_shutdown_abandon_running_tasks (self);
  begin_finalization (self);
}

static void
wait_for_pools (DroverShutdown *self)
{
  g_cancellable_cancel (self->pool_wait_cancellable);
  g_clear_object (&self->pool_wait_cancellable);
  self->pool_wait_cancellable = g_cancellable_new ();

  g_main_context_push_thread_default (self->main_context);
  drover_executor_manager_drain_async (self->manager, self->pool_wait_cancellable, on_pools_drained,
                                       g_object_ref (self));
  g_main_context_pop_thread_default (self->main_context);
}

static gboolean
on_pool_timeout (gpointer data)
{
  DroverShutdown *self = data;

  drover_watchdog_await_takeover (self->watchdog);
  if (self->phase != DROVER_PHASE_AWAITING_POOLS)
    return G_SOURCE_REMOVE;

  g_cancellable_cancel (self->pool_wait_cancellable);
  drover_shutdown_abandon_running_tasks (self);
  begin_finalization (self);
  return G_SOURCE_REMOVE;
}

/**
 * drover_shutdown_close_intake:
 * @self: a shutdown
 *
 * Marks each service as stopping, and calls drover_shutdown_aware_prepare() on it. In a shutdown of the context, sends
 * from outside the context fail from now on, and periodic tasks are cancelled. Only the first call has an effect.
 *
 * Since: 0.1
 */
void
drover_shutdown_close_intake (DroverShutdown *self)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN (self));

  drover_watchdog_await_takeover (self->watchdog);
  if (self->phase != DROVER_PHASE_INITIAL)
    return;

  self->phase = DROVER_PHASE_DRAINING;
  if (self->scope == DROVER_SCOPE_CONTEXT)
    drover_executor_manager_cancel_periodic (self->manager);

  for (guint i = 0; i < self->services->len && self->scope != DROVER_SCOPE_SUSPEND; i++)
    {
      DroverShutdownAware *aware = drover_service_get_shutdown_aware (self->services->pdata[i]);

      drover_service_mark_stopping (self->services->pdata[i]);
      if (aware != NULL && self->phase == DROVER_PHASE_DRAINING)
        drover_shutdown_aware_prepare (aware, self);
    }
}

static void
suspend_services (DroverShutdown *self)
{
  drover_shutdown_close_intake (self);
  for (guint i = 0; i < self->services->len; i++)
    drover_service_suspend (self->services->pdata[i]);
}

static void
stop_drained_services (DroverShutdown *self)
{
  if (self->phase != DROVER_PHASE_DRAINING)
    return;

  if (self->scope != DROVER_SCOPE_CONTEXT)
    {
      begin_finalization (self);
      return;
    }

  self->phase = DROVER_PHASE_AWAITING_POOLS;
  stop_services (self);
  if (!load_relaxed (&self->is_forced))
    wait_for_pools (self);
}

static void
on_all_services_drained (GObject *object, GAsyncResult *result, gpointer data)
{
  if (drover_shutdown_drain_finish (DROVER_SHUTDOWN (object), result, NULL))
    stop_drained_services (DROVER_SHUTDOWN (object));
}

/**
 * drover_shutdown_conclude:
 * @self: a shutdown
 *
 * Completes the shutdown gracefully, and returns without waiting. The remaining services drain, all services stop in
 * order, and then the pools drain and terminate. The shutdown can still be forced until it has finished.
 *
 * Since: 0.1
 */
void
drover_shutdown_conclude (DroverShutdown *self)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN (self));

  drover_watchdog_await_takeover (self->watchdog);
  if (self->phase <= DROVER_PHASE_DRAINING)
    drover_shutdown_drain_async (self, TRUE, NULL, on_all_services_drained, NULL);
}

static void
wait_for_cancelled_tasks (DroverShutdown *self)
{
  gint64 timeout = drover_shutdown_get_termination_timeout (self);

  /* By the time of a takeover, the termination timeout has expired once already. */
  if (self->is_taken_over)
    timeout = MIN (timeout, DROVER_STALL_TIMEOUT / 2);

  wait_for_pools (self);
  g_clear_pointer (&self->pool_timeout_source, drover_ready_source_free);
  self->pool_timeout_source =
      drover_ready_source_new (self->main_context, on_pool_timeout, g_object_ref (self), g_object_unref);
  g_source_set_ready_time (self->pool_timeout_source, g_get_monotonic_time () + timeout);
}

/**
 * drover_shutdown_force:
 * @self: a shutdown
 *
 * Abandons and reports all unfinished work, and returns without waiting. Running tasks are cancelled, and have the
 * manager's #DroverExecutorManager:shutdown-await-termination, one timeout for all pools, to return. The shutdown then
 * finishes with no further call. Forcing a suspension only ends its wait, and abandons nothing.
 *
 * Since: 0.1
 */
void
drover_shutdown_force (DroverShutdown *self)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN (self));

  drover_watchdog_await_takeover (self->watchdog);
  if (load_relaxed (&self->is_forced) || self->phase >= DROVER_PHASE_FINALIZING)
    return;

  g_autoptr (DroverShutdown) self_ref = g_object_ref (self);

  suspend_services (self);
  if (load_relaxed (&self->is_forced))
    return;

  atomic_store (&self->is_forced, TRUE);
  self->phase = DROVER_PHASE_AWAITING_POOLS;
  drover_watchdog_expire (self->watchdog);
  g_cancellable_cancel (self->cancellable);
  for (guint i = 0; i < self->joined_shutdowns->len; i++)
    drover_shutdown_force (self->joined_shutdowns->pdata[i]);

  if (self->scope != DROVER_SCOPE_SUSPEND)
    drover_shutdown_abandon_service_work (self);

  if (self->scope != DROVER_SCOPE_CONTEXT)
    {
      begin_finalization (self);
      return;
    }

  drover_shutdown_abandon_queued_tasks (self);
  wait_for_cancelled_tasks (self);
}

/* Continues the shutdown in @main_context, on the calling thread, and never calls @blocked_callee; see watchdog.c. If
 * @finishes_now is set, it stops no service and waits for nothing. */
void
drover_shutdown_take_over (DroverShutdown *self, GMainContext *main_context, gpointer blocked_callee,
                           gboolean finishes_now)
{
  g_mutex_lock (&self->lock);
  g_main_context_unref (self->main_context);
  self->main_context = g_main_context_ref (main_context);
  g_mutex_unlock (&self->lock);

  self->is_taken_over = TRUE;
  self->blocked_callee = blocked_callee;
  self->is_stopping_services = FALSE;
  g_clear_pointer (&self->timer.source, drover_ready_source_free);
  drover_shutdown_emit_pending_notifications (self);

  if (finishes_now || self->phase >= DROVER_PHASE_FINALIZING)
    atomic_store (&self->is_forced, TRUE);

  if (finishes_now)
    finish (self);
  else if (!load_relaxed (&self->is_forced))
    drover_shutdown_force (self);
  else if (self->phase == DROVER_PHASE_AWAITING_POOLS)
    wait_for_cancelled_tasks (self);
  else if (self->phase == DROVER_PHASE_FINALIZING)
    begin_finalization (self);
}
