/* Submits requests to a controller's main context from any thread, and delivers their outcomes to the callers. */

#include "request-private.h"

#include "executor/manager/executor-manager-private.h"
#include "executor/pool/hold-private.h"

#include <drover/base/drover-error.h>

/* How often a blocked caller checks whether the thread that owned the main context has released it. */
constexpr GTimeSpan ACQUIRE_RETRY_INTERVAL = 50 * G_TIME_SPAN_MILLISECOND;

/* Reference-counted, since a cancelled caller returns before its request completes. */
typedef struct _DroverOutcome
{
  _Atomic gboolean is_complete; /* set under the controller's lock, and signalled with `request_completed` */
  GError *error;
} Outcome;

static void
outcome_clear (gpointer outcome)
{
  g_clear_error (&((Outcome *) outcome)->error);
}

/* Delivers @error, or success if it is NULL, to the caller. Takes ownership of @request and @error. */
void
drover_request_complete (DroverRequest *request, GError *error)
{
  DroverController *self = request->controller;

  if (request->outcome != NULL)
    {
      g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

      request->outcome->error = error;
      atomic_store (&request->outcome->is_complete, TRUE);
      g_cond_broadcast (&self->request_completed);
      g_atomic_rc_box_release_full (request->outcome, outcome_clear);
    }
  else if (request->on_completed != NULL)
    {
      request->on_completed (error, request->user_data);
      g_clear_error (&error);
    }
  else if (request->task != NULL && error == NULL)
    g_task_return_boolean (request->task, TRUE);
  else if (request->task != NULL)
    g_task_return_error (request->task, error);
  else if (error != NULL)
    {
      /* No caller receives @error, so log it. A shutdown that abandoned work has already logged that. */
      if (!g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED))
        drover_log_internal (DROVER_LOG_LEVEL_WARN, "%s: %s", request->name != NULL ? request->name : "Shutdown",
                             error->message);
      g_error_free (error);
    }

  g_clear_object (&request->task);
  g_clear_object (&request->service);
  g_clear_object (&request->source_object);
  g_clear_object (&request->cancellable);
  g_clear_error (&request->cause);
  g_free (request->name);
  g_free (request);
  g_object_unref (self);
}

static void
create_task (DroverRequest *request)
{
  request->task = drover_cancellable_wait_new_task (request->source_object, NULL, request->cancellable,
                                                    request->callback, request->user_data);
  g_task_set_source_tag (request->task, drover_controller_request_async);
}

static gboolean
dispatch_request (gpointer data)
{
  DroverRequest *request = data;

  if (request->callback != NULL && request->task == NULL)
    create_task (request);

  drover_request_execute (request);
  return G_SOURCE_REMOVE;
}

static void
post_to_main_context (DroverController *self, GSourceFunc func, gpointer data, GDestroyNotify destroy)
{
  g_autoptr (GSource) source = drover_ready_source_new (self->main_context, func, data, destroy);

  g_source_set_ready_time (source, 0);
}

static DroverRequest *
request_new (DroverController *self, const char *name, DroverAction action, gint64 timeout, const char *cause)
{
  DroverRequest *request = g_new (DroverRequest, 1);

  *request = (DroverRequest){ g_object_ref (self), g_strdup (name), action, MAX (timeout, -1),
                              cause != NULL ? g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, cause) : NULL };
  request->from_task = drover_executor_manager_owns_current_thread (self->manager);
  return request;
}

void
drover_controller_request_async (DroverController *self, gpointer source_object, const char *name, DroverAction action,
                                 gint64 timeout, const char *cause, GCancellable *cancellable,
                                 GAsyncReadyCallback callback, gpointer user_data)
{
  GError *error = NULL;

  if (!drover_controller_check_process (self, &error))
    {
      if (callback != NULL)
        g_task_report_error (source_object, callback, user_data, drover_controller_request_async,
                             g_steal_pointer (&error));
      g_clear_error (&error);
      return;
    }

  DroverRequest *request = request_new (self, name, action, timeout, cause);

  g_set_object (&request->cancellable, cancellable);
  request->source_object = callback != NULL ? g_object_ref (source_object) : NULL;
  request->callback = callback;
  request->user_data = user_data;

  /* If this thread has no thread-default main context, as a pool's has not, dispatch_request () creates the task. */
  if (callback != NULL && g_main_context_get_thread_default () != NULL)
    create_task (request);

  post_to_main_context (self, dispatch_request, request, NULL);
}

void
drover_controller_stop_service (DroverController *self, DroverService *service, DroverAction action,
                                DroverRequestCompletedFunc func, gpointer data)
{
  DroverRequest *request = request_new (self, NULL, action, -1, NULL);

  request->from_task = FALSE;
  g_set_object (&request->service, service);
  request->on_completed = func;
  request->user_data = data;
  drover_request_execute (request);
}

static gboolean
is_complete_or_cancelled (Outcome *outcome, GCancellable *cancellable)
{
  return atomic_load (&outcome->is_complete) || g_cancellable_is_cancelled (cancellable);
}

static void
wake_main_context (GCancellable *cancellable, gpointer main_context)
{
  g_main_context_wakeup (main_context);
}

/* Blocks until @outcome is complete or @cancellable is cancelled. Iterates the main context if no thread owns it. */
static void
wait_for_outcome (DroverController *self, Outcome *outcome, GCancellable *cancellable)
{
  gulong handler = cancellable != NULL
                       ? g_cancellable_connect (cancellable, G_CALLBACK (wake_main_context), self->main_context, NULL)
                       : 0;

  g_mutex_lock (&self->lock);
  while (!is_complete_or_cancelled (outcome, cancellable))
    {
      if (!g_main_context_acquire (self->main_context))
        {
          g_cond_wait_until (&self->request_completed, &self->lock, g_get_monotonic_time () + ACQUIRE_RETRY_INTERVAL);
          continue;
        }

      g_mutex_unlock (&self->lock);
      while (!is_complete_or_cancelled (outcome, cancellable))
        g_main_context_iteration (self->main_context, TRUE);

      /* Dispatch the sources that the request left ready, such as a cancelled wait: they still hold references. */
      g_main_context_iteration (self->main_context, FALSE);
      g_main_context_release (self->main_context);

      /* If another event loop runs the main context, it must query the descriptors and the timeout again. */
      if (g_main_context_is_owner (self->main_context))
        g_main_context_wakeup (self->main_context);
      g_mutex_lock (&self->lock);
    }
  g_mutex_unlock (&self->lock);
  g_cancellable_disconnect (cancellable, handler);
}

gboolean
drover_controller_request (DroverController *self, const char *name, DroverAction action, gint64 timeout,
                           const char *cause, GCancellable *cancellable, GError **error)
{
  if (!drover_controller_check_process (self, error))
    return FALSE;

  DroverRequest *request = request_new (self, name, action, timeout, cause);

  if (drover_callback_scope_is_active () || request->from_task)
    {
      post_to_main_context (self, dispatch_request, request, NULL);
      return TRUE;
    }

  Outcome *outcome = g_atomic_rc_box_new0 (Outcome);
  GError *request_error = NULL;

  /* A shutdown of the context must not wait for the continuation or callback that is waiting for it. */
  if (name == NULL)
    drover_hold_release_entered ();

  request->outcome = g_atomic_rc_box_acquire (outcome);
  post_to_main_context (self, dispatch_request, request, NULL);
  wait_for_outcome (self, outcome, cancellable);
  if (atomic_load (&outcome->is_complete))
    request_error = g_steal_pointer (&outcome->error);
  else
    g_set_error_literal (&request_error, G_IO_ERROR, G_IO_ERROR_CANCELLED,
                         "the wait was cancelled; the requested action continues");
  g_atomic_rc_box_release_full (outcome, outcome_clear);

  if (request_error == NULL)
    return TRUE;

  g_propagate_error (error, request_error);
  return FALSE;
}

static gboolean
force_context_shutdown (gpointer data)
{
  DroverPendingShutdown *pending = g_hash_table_lookup (DROVER_CONTROLLER (data)->pending_shutdowns, NULL);

  if (pending != NULL)
    drover_shutdown_force (pending->shutdown);
  return G_SOURCE_REMOVE;
}

/* Forces the shutdown of the context, and begins it first if necessary. */
void
drover_controller_force (DroverController *self)
{
  if (!drover_controller_check_process (self, NULL))
    return;

  drover_controller_request_async (self, NULL, NULL, DROVER_ACTION_STOP, -1, NULL, NULL, NULL, NULL);
  post_to_main_context (self, force_context_shutdown, g_object_ref (self), g_object_unref);

  /* The main context may be blocked. */
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->context_shutdown != NULL)
    drover_watchdog_expire (self->context_shutdown->watchdog);
}

/**
 * drover_controller_perform:
 * @self: a controller
 * @name: a route's id or a service's name
 * @action: the action to perform
 * @timeout: the timeout of a shutdown or suspension in microseconds, or -1 for that of the strategy
 * @cause: (nullable): marks the service as failed with this message; see drover_service_dup_failure()
 * @cancellable: (nullable): cancels the wait, but not the action
 * @error: %DROVER_ERROR_ABANDONED if a shutdown was forced or abandoned work, %G_IO_ERROR_TIMED_OUT if a suspension
 *   did not drain
 *
 * Performs @action and waits for it, iterating the context's main context meanwhile if no other thread owns it. If the
 * service is already shutting down, a request to stop it shares that shutdown's outcome. May be called from any thread.
 *
 * In a step, a task of the context's pools, a service's method or a handler of a lifecycle signal, waiting would
 * deadlock. There it only submits the action; use drover_controller_perform_async() to get the outcome.
 *
 * Returns: whether the action succeeded
 *
 * Since: 0.1
 */
gboolean
drover_controller_perform (DroverController *self, const char *name, DroverAction action, gint64 timeout,
                           const char *cause, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTROLLER (self), FALSE);
  g_return_val_if_fail (name != NULL, FALSE);

  g_autoptr (DroverService) service = drover_controller_lookup (self, name, error);

  return service != NULL && drover_controller_request (self, name, action, timeout, cause, cancellable, error);
}

/**
 * drover_controller_perform_async:
 * @self: a controller
 * @name: a route's id or a service's name
 * @action: the action to perform
 * @timeout: as for drover_controller_perform()
 * @cause: (nullable): as for drover_controller_perform()
 * @cancellable: (nullable): cancels the wait, but not the action
 * @callback: (scope async) (nullable): called in the caller's thread-default main context, or else in the context's
 * @user_data: data for @callback
 *
 * Begins @action. May be called from any thread.
 *
 * Since: 0.1
 */
void
drover_controller_perform_async (DroverController *self, const char *name, DroverAction action, gint64 timeout,
                                 const char *cause, GCancellable *cancellable, GAsyncReadyCallback callback,
                                 gpointer user_data)
{
  g_return_if_fail (DROVER_IS_CONTROLLER (self));
  g_return_if_fail (name != NULL);

  drover_controller_request_async (self, self, name, action, timeout, cause, cancellable, callback, user_data);
}

/**
 * drover_controller_perform_finish:
 * @self: a controller
 * @result: the result passed to the callback
 * @error: as for drover_controller_perform()
 *
 * Finishes drover_controller_perform_async().
 *
 * Returns: whether the action succeeded
 *
 * Since: 0.1
 */
gboolean
drover_controller_perform_finish (DroverController *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, self), FALSE);

  return g_task_propagate_boolean (G_TASK (result), error);
}
