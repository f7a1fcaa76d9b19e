/* Waits for services to drain, and runs the flush phase (see shutdown-flush.c) whenever they have.
 *
 * A cursor cycles through the services, and stays on the first that has not drained until that emits "drained". Work
 * can move to a service that the cursor has passed, so the wait ends only after two full passes that found none. Only
 * the service under the cursor has a signal handler, which keeps the cost linear in the number of services. A
 * service other than a route is also polled, since it need not emit that signal. */

#include "shutdown-flush-private.h"
#include "shutdown-private.h"

constexpr GTimeSpan POLL_INTERVAL = 20 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  GPtrArray *services;  /* all those of the shutdown */
  gboolean *is_awaited; /* for each service: whether this drain waits for it, which it does not for a deferred one */
  guint cursor;
  gulong drained_handler;
  gulong cancelled_handler;
  GSource *check_source;
} Drain;

static void
drain_free (gpointer data)
{
  Drain *drain = data;

  g_ptr_array_unref (drain->services);
  g_free (drain->is_awaited);
  g_free (drain);
}

static void
schedule_check (gpointer emitter, gpointer check_source)
{
  g_source_set_ready_time (check_source, 0);
}

static void
unref_source (gpointer source, GClosure *closure)
{
  g_source_unref (source);
}

static gulong
schedule_check_on_signal (gpointer emitter, const char *signal, GSource *check_source)
{
  return g_signal_connect_data (emitter, signal, G_CALLBACK (schedule_check), g_source_ref (check_source), unref_source,
                                0);
}

static gboolean
is_drained (DroverService *service)
{
  DroverShutdownAware *aware = drover_service_get_shutdown_aware (service);

  return aware == NULL || drover_shutdown_aware_is_drained (aware);
}

static gboolean
is_quiescent (DroverService *service)
{
  return DROVER_IS_FLUSHABLE (service) ? drover_flushable_is_quiescent (DROVER_FLUSHABLE (service))
                                       : is_drained (service);
}

/* Returns whether the drain is complete. If not, `check_source` is dispatched when it is worth checking again. */
static gboolean
advance_cursor (DroverShutdown *self, Drain *drain)
{
  DroverFlushable *pending = NULL;
  gboolean can_flush = TRUE;

  for (guint idle_count = 0; idle_count < 2 * drain->services->len; idle_count++)
    {
      DroverService *service = drain->services->pdata[drain->cursor];
      gboolean is_awaited = drain->is_awaited[drain->cursor];

      /* This comes before is_drained (), since a timer can turn an aggregate into an exchange in flight. The passes
       * then start again, so that both include the services that are not awaited. */
      if (is_awaited && pending == NULL && drover_shutdown_needs_flush (self, service))
        {
          pending = DROVER_FLUSHABLE (service);
          idle_count = 0;
        }

      if (is_awaited && !is_drained (service))
        {
          if (!DROVER_IS_FLUSHABLE (service))
            g_source_set_ready_time (drain->check_source, g_get_monotonic_time () + POLL_INTERVAL);

          /* Connect and then check again, or the signal could be emitted in between and be missed. */
          drain->drained_handler = schedule_check_on_signal (service, "drained", drain->check_source);
          if (is_drained (service))
            schedule_check (service, drain->check_source);
          return FALSE;
        }

      /* A busy deferred service may still add to an aggregate, so the flush is left to the drain that waits for it. */
      if (!is_awaited && pending != NULL)
        can_flush = can_flush && is_quiescent (service);
      drain->cursor = (drain->cursor + 1) % drain->services->len;
    }

  if (pending == NULL || !can_flush)
    return TRUE;

  drover_shutdown_flush_aggregates (self, pending);
  schedule_check (self, drain->check_source);
  return FALSE;
}

static gboolean
check_drain (gpointer data)
{
  GTask *task = data;
  Drain *drain = g_task_get_task_data (task);
  GCancellable *cancellable = g_task_get_cancellable (task);

  drover_watchdog_await_takeover (DROVER_SHUTDOWN (g_task_get_source_object (task))->watchdog);
  if (drain->drained_handler != 0)
    g_clear_signal_handler (&drain->drained_handler, drain->services->pdata[drain->cursor]);

  if (!g_cancellable_is_cancelled (cancellable) && !advance_cursor (g_task_get_source_object (task), drain))
    return G_SOURCE_CONTINUE;

  g_clear_signal_handler (&drain->cancelled_handler, cancellable);
  g_source_unref (drain->check_source);
  g_task_return_boolean (task, TRUE);
  return G_SOURCE_REMOVE;
}

/**
 * drover_shutdown_drain_async:
 * @self: a shutdown
 * @include_deferred: whether to include the deferred services. The shutdown of a single service always includes it.
 * @cancellable: (nullable): ends the wait; the services stay suspended
 * @callback: (scope async): called in the context's main context
 * @user_data: data for @callback
 *
 * Calls drover_shutdown_close_intake(), suspends the services in shutdown order, and waits until they have drained.
 *
 * Since: 0.1
 */
void
drover_shutdown_drain_async (DroverShutdown *self, gboolean include_deferred, GCancellable *cancellable,
                             GAsyncReadyCallback callback, gpointer user_data)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN (self));

  Drain *drain = g_new0 (Drain, 1);

  drover_watchdog_await_takeover (self->watchdog);
  g_main_context_push_thread_default (self->main_context);
  GTask *task = drover_cancellable_wait_new_task (self, self->cancellable, cancellable, callback, user_data);
  g_main_context_pop_thread_default (self->main_context);

  g_task_set_source_tag (task, drover_shutdown_drain_async);
  drain->services = g_ptr_array_new_full (self->services->len, g_object_unref);
  drain->is_awaited = g_new0 (gboolean, self->services->len);
  g_task_set_task_data (task, drain, drain_free);
  drover_shutdown_close_intake (self);

  for (guint i = 0; i < self->services->len; i++)
    {
      DroverService *service = self->services->pdata[i];
      DroverShutdownAware *aware = drover_service_get_shutdown_aware (service);

      g_ptr_array_add (drain->services, g_object_ref (service));
      if (!include_deferred && self->scope == DROVER_SCOPE_CONTEXT && aware != NULL
          && drover_shutdown_aware_should_defer (aware))
        continue;

      drain->is_awaited[i] = aware != NULL;
      drover_service_suspend (service);
    }

  drain->check_source = drover_ready_source_new (self->main_context, check_drain, task, g_object_unref);
  drain->cancelled_handler = schedule_check_on_signal (self->cancellable, "cancelled", drain->check_source);
  schedule_check (self, drain->check_source);
}

/**
 * drover_shutdown_drain_finish:
 * @self: a shutdown
 * @result: the result passed to the callback
 * @error: %G_IO_ERROR_CANCELLED if the shutdown was forced meanwhile, or the wait was cancelled
 *
 * Finishes drover_shutdown_drain_async().
 *
 * Returns: whether the services drained
 *
 * Since: 0.1
 */
gboolean
drover_shutdown_drain_finish (DroverShutdown *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, self), FALSE);

  return g_task_propagate_boolean (G_TASK (result), error);
}
