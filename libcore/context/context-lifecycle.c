/* Starts and stops a context, and emits its lifecycle signals. */

#include "context-private.h"
#include "lifecycle/controller-private.h"
#include "lifecycle/lifecycle-private.h"
#include "lifecycle/shutdown/shutdown-control-private.h"
#include "lifecycle/shutdown/shutdown-report-private.h"
#include "route/engine/engine-routes-private.h"

#include <drover/base/drover-error.h>

static void
set_ready (DroverContext *self, gboolean ready)
{
  if (atomic_exchange (&self->ready, ready) != ready)
    g_object_notify (G_OBJECT (self), "ready");
}

static gboolean
on_abandoned (DroverShutdown *shutdown, DroverAbandonedWork *work, gpointer self)
{
  g_signal_emit_by_name (self, "abandoned", work);
  return FALSE;
}

static void
on_stopped (DroverShutdown *shutdown, gpointer data)
{
  DroverContext *self = data;
  DroverShutdownReport *report = drover_shutdown_get_report (shutdown);
  g_autofree char *stored = drover_shutdown_report_describe_stored (report->stored_count, report->abandoned_count);

  g_set_object (&self->report, report);
  if (!drover_shutdown_report_is_clean (report))
    drover_log_internal (drover_shutdown_suppresses_logging (shutdown) ? DROVER_LOG_LEVEL_INFO : DROVER_LOG_LEVEL_WARN,
                         "Stopped in %" G_GINT64_FORMAT " ms%s, with %" G_GUINT64_FORMAT " abandoned%s",
                         report->duration / 1000, report->forced ? ", by force" : "", report->abandoned_count, stored);
  else if (report->stored_count > 0)
    drover_log_internal (DROVER_LOG_LEVEL_INFO,
                         "Stopped in %" G_GINT64_FORMAT " ms, with %" G_GUINT64_FORMAT " stored and nothing lost",
                         report->duration / 1000, report->stored_count);
  else if (self->start_time != 0)
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "Stopped in %" G_GINT64_FORMAT " ms, with nothing abandoned",
                         report->duration / 1000);

  drover_shutdown_report_log (report);
  drover_context_stop_store (self);
  g_signal_emit_by_name (self, "stopped", report);
  drover_context_stop_management (self);
}

/* Called when a shutdown begins, of the whole context or of one service. */
void
drover_context_on_stopping (DroverContext *self, DroverShutdown *shutdown)
{
  g_signal_connect_object (shutdown, "abandoned", G_CALLBACK (on_abandoned), self, G_CONNECT_DEFAULT);
  if (!drover_shutdown_is_whole (shutdown))
    return;

  drover_option_target_warn_of_unused_profiles (&self->options);
  if (self->start_time != 0)
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "Stopping");
  g_clear_pointer (&self->limit_timer, drover_ready_source_free);
  g_clear_pointer (&self->file_watcher, drover_file_watcher_free);
  g_signal_connect_object (shutdown, "finished", G_CALLBACK (on_stopped), self, G_CONNECT_DEFAULT);
  set_ready (self, FALSE);
  g_signal_emit_by_name (self, "stopping", shutdown);
}

static gboolean
has_application_files (DroverContext *self)
{
  GPtrArray *source_sets = self->configuration->source_sets;

  for (guint i = 0; i < source_sets->len; i++)
    if (((DroverSourceSet *) source_sets->pdata[i])->is_application)
      return TRUE;

  return FALSE;
}

/**
 * drover_context_check:
 * @self: a context
 * @error: one line for each error
 *
 * Validates the options, the profiles, and every reference in the routes, without starting anything.
 *
 * Returns: whether the context could start
 *
 * Since: 0.1
 */
gboolean
drover_context_check (DroverContext *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  if (!drover_context_apply_options (self, error) || !drover_option_target_check_profiles (&self->options, error)
      || !drover_context_check_management (self, error) || !drover_engine_check (self->engine, error))
    {
      drover_option_target_skip_unused_profiles (&self->options);
      return FALSE;
    }

  /* The routes of an application are the only users of its profiles. Another program may still create a pool. */
  if (has_application_files (self))
    drover_option_target_warn_of_unused_profiles (&self->options);
  return TRUE;
}

/**
 * drover_context_start:
 * @self: a context
 * @error: as for drover_context_check(), or the error of a service that failed to start
 *
 * Starts the management plugins, and then the routes and services in order. If one fails, those before it are
 * stopped. A stopped context can be started again, but the pools that the application created stay shut down.
 *
 * Returns: whether it is running
 *
 * Since: 0.1
 */
gboolean
drover_context_start (DroverContext *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  DROVER_CONTEXT_CONFIGURATION_SCOPE (self);

  if (drover_controller_is_stopping (self->controller))
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the context is stopping");
      return FALSE;
    }

  if (drover_controller_is_running (self->controller))
    return TRUE;

  self->start_time = g_get_monotonic_time ();
  drover_engine_set_message_limit (self->engine, self->options.limits.max_messages);
  if (!drover_context_check (self, error) || !drover_context_start_store (self, error)
      || !drover_context_update_management (self, error) || !drover_option_target_create_pools (&self->options, error)
      || !drover_controller_start_all (self->controller, error))
    {
      drover_context_stop_store (self);
      drover_context_stop_management (self);
      return FALSE;
    }

  DROVER_CALLBACK_SCOPE;

  drover_log_internal (DROVER_LOG_LEVEL_INFO, "Started in %" G_GINT64_FORMAT " ms",
                       (g_get_monotonic_time () - self->start_time) / 1000);
  drover_context_start_limit_timer (self);
  if (self->options.watches_files)
    drover_context_start_file_watcher (self);
  drover_signal_handler_notify_started (self->signal_handler);
  set_ready (self, TRUE);
  g_signal_emit_by_name (self, "started");

  /* The other event loop must query the sources that the services have attached. */
  if (self->poller != NULL)
    g_main_context_wakeup (drover_controller_get_main_context (self->controller));
  return TRUE;
}

/**
 * drover_context_stop:
 * @self: a context
 * @error: %DROVER_ERROR_ABANDONED if the shutdown was forced, or abandoned work that it did not store; see
 *   drover_context_get_shutdown_report()
 *
 * Stops accepting messages, waits for all work to finish, and stops the routes, services and pools. While it waits, it
 * runs the context's main context unless another thread does. If a shutdown is in progress, it waits for that one.
 *
 * Waiting would deadlock in a step, a task of the context's pools, a service's method or a lifecycle signal handler, so
 * there it only begins the shutdown. In the child of a fork(), a context that had pools cannot be stopped, and this
 * fails at once with %DROVER_ERROR_SHUT_DOWN.
 *
 * Returns: whether the shutdown was clean
 *
 * Since: 0.1
 */
gboolean
drover_context_stop (DroverContext *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  return drover_controller_request (self->controller, NULL, DROVER_ACTION_STOP, -1, NULL, NULL, error);
}

/**
 * drover_context_stop_async:
 * @self: a context
 * @cancellable: (nullable): cancels the wait, but not the shutdown
 * @callback: (scope async) (nullable): called in the caller's thread-default main context, or else in the context's
 * @user_data: data for @callback
 *
 * Like drover_context_stop(), but does not wait. drover_context_force_stop() ends the shutdown early.
 *
 * Since: 0.1
 */
void
drover_context_stop_async (DroverContext *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                           gpointer user_data)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));

  drover_controller_request_async (self->controller, self, NULL, DROVER_ACTION_STOP, -1, NULL, cancellable, callback,
                                   user_data);
}

/**
 * drover_context_stop_finish:
 * @self: a context
 * @result: the result given to the callback
 * @error: as for drover_context_stop()
 *
 * Returns: whether the shutdown was clean
 *
 * Since: 0.1
 */
gboolean
drover_context_stop_finish (DroverContext *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, self), FALSE);

  return g_task_propagate_boolean (G_TASK (result), error);
}

/**
 * drover_context_force_stop:
 * @self: a context
 *
 * Forces the shutdown as if its timeout had expired, and begins one if necessary. It does not wait; for that, call
 * drover_context_stop().
 *
 * Since: 0.1
 */
void
drover_context_force_stop (DroverContext *self)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));

  drover_controller_force (self->controller);
}
