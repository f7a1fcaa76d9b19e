/* Runs a context, in its own main loop or in another event loop, until a signal or a duration limit stops it. */

#include "context-private.h"
#include "lifecycle/controller-private.h"
#include "lifecycle/lifecycle-private.h"

constexpr gint64 IDLE_CHECK_INTERVAL = 100 * G_TIME_SPAN_MILLISECOND;

/* Sets `last_activity_time` to @now if any service has pending work, or has accepted work since the last call. */
static void
record_activity (DroverContext *self, gint64 now)
{
  g_autoptr (GPtrArray) services = drover_controller_select (self->controller, DROVER_SELECT_ALL);
  guint64 accepted = 0;
  gboolean is_busy = FALSE;

  for (guint i = 0; i < services->len; i++)
    {
      DroverShutdownAware *aware = drover_service_get_shutdown_aware (services->pdata[i]);
      DroverTally statistics = { 0 };

      if (aware != NULL)
        drover_shutdown_aware_get_tally (aware, &statistics);
      accepted += statistics.accepted;
      is_busy |= aware != NULL && drover_shutdown_aware_get_pending (aware) > 0;
    }

  if (is_busy || accepted != self->last_accepted_count)
    self->last_activity_time = now;
  self->last_accepted_count = accepted;
}

static gboolean
check_limits (gpointer data)
{
  DroverContext *self = data;
  gint64 now = g_get_monotonic_time ();
  const DroverDurationLimits *limits = &self->options.limits;
  gint64 deadline = limits->max_seconds > 0 ? self->start_time + limits->max_seconds * G_USEC_PER_SEC : G_MAXINT64;
  gboolean has_idle_limit = limits->max_idle_seconds > 0;

  if (has_idle_limit)
    record_activity (self, now);

  if (now >= deadline)
    drover_log_internal (DROVER_LOG_LEVEL_INFO,
                         "Duration limit of %" G_GINT64_FORMAT
                         " s reached (camel.main.duration-max-seconds); shutting down",
                         limits->max_seconds);
  else if (has_idle_limit && now - self->last_activity_time >= limits->max_idle_seconds * G_USEC_PER_SEC)
    drover_log_internal (DROVER_LOG_LEVEL_INFO,
                         "Idle limit of %" G_GINT64_FORMAT
                         " s reached (camel.main.duration-max-idle-seconds); shutting down",
                         limits->max_idle_seconds);
  else
    {
      g_source_set_ready_time (self->limit_timer,
                               has_idle_limit ? MIN (deadline, now + IDLE_CHECK_INTERVAL) : deadline);
      return G_SOURCE_CONTINUE;
    }

  drover_context_stop_async (self, NULL, NULL, NULL);
  return G_SOURCE_CONTINUE;
}

/* Called at each start. */
void
drover_context_start_limit_timer (DroverContext *self)
{
  if (self->options.limits.max_seconds == 0 && self->options.limits.max_idle_seconds == 0)
    return;

  self->last_activity_time = g_get_monotonic_time ();
  self->limit_timer =
      drover_ready_source_new (drover_controller_get_main_context (self->controller), check_limits, self, NULL);
  g_source_set_ready_time (self->limit_timer, 0);
}

/**
 * drover_context_handle_signals:
 * @self: a context
 *
 * Until @self is freed, SIGTERM or SIGINT begins its shutdown. Another signal forces it, unless it comes within 500 ms
 * of the first. Call it on the thread that created the context.
 *
 * It needs no main loop: if no thread owns the context's main context after a signal, a thread of the library runs it
 * until the shutdown has finished. If the main context stays blocked past the deadline of that shutdown, the work is
 * abandoned on another thread, and the process exits with status 3.
 *
 * Since: 0.1
 */
void
drover_context_handle_signals (DroverContext *self)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));

  if (self->signal_handler == NULL)
    self->signal_handler = drover_signal_handler_new (self->controller);
}

/* Starts the context unless it is stopping, and acquires its main context if no thread owns it. */
static gboolean
start_and_acquire (DroverContext *self, gboolean *is_acquired, GError **error)
{
  DROVER_CONTEXT_CONFIGURATION_SCOPE (self);

  if (!drover_controller_is_stopping (self->controller) && !drover_context_start (self, error))
    return FALSE;

  *is_acquired = g_main_context_acquire (drover_controller_get_main_context (self->controller));
  return TRUE;
}

/**
 * drover_context_run:
 * @self: a context
 * @error: as for drover_context_start() and drover_context_stop()
 *
 * Handles SIGTERM and SIGINT, starts the context unless it is running, and runs its main context until it has stopped.
 * If the main context stays blocked past the shutdown's deadline, so that this cannot return, the process exits with
 * status 3.
 *
 * Returns: whether it started, and stopped cleanly
 *
 * Since: 0.1
 */
gboolean
drover_context_run (DroverContext *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), FALSE);

  GMainContext *main_context = drover_controller_get_main_context (self->controller);
  g_autoptr (GMainLoop) loop = g_main_loop_new (main_context, FALSE);
  gboolean is_acquired;

  drover_context_handle_signals (self);
  if (!start_and_acquire (self, &is_acquired, error))
    return FALSE;

  drover_option_target_warn_of_unused_profiles (&self->options);

  gulong handler = g_signal_connect_swapped (self, "stopped", G_CALLBACK (g_main_loop_quit), loop);

  drover_controller_allow_exit (self->controller);
  g_main_loop_run (loop);
  drover_controller_disallow_exit (self->controller);
  g_signal_handler_disconnect (self, handler);
  if (is_acquired)
    g_main_context_release (main_context);
  return drover_context_stop (self, error);
}

/**
 * drover_context_get_fd:
 * @self: a context
 * @error: %G_IO_ERROR_BUSY if another thread owns the context's main context, or the error of creating the descriptor
 *
 * Gets a descriptor through which another event loop, such as libuv, epoll or asyncio, runs the context's main context.
 * Watch it for readability, level-triggered, and call drover_context_dispatch() whenever it is readable. Neither read
 * nor close it, and stop watching it before @self is freed.
 *
 * Call it on the thread of that loop, which owns the main context until it frees @self.
 *
 * Returns: the descriptor, which is the same for each call, or -1
 *
 * Since: 0.2
 */
int
drover_context_get_fd (DroverContext *self, GError **error)
{
  g_return_val_if_fail (DROVER_IS_CONTEXT (self), -1);

  DROVER_CONTEXT_CONFIGURATION_SCOPE (self);

  if (self->poller == NULL)
    self->poller = drover_main_context_poller_new (drover_controller_get_main_context (self->controller), error);
  return self->poller != NULL ? drover_main_context_poller_get_fd (self->poller) : -1;
}

/**
 * drover_context_dispatch:
 * @self: a context, on which drover_context_get_fd() has succeeded
 *
 * Runs one iteration of the context's main context, without waiting. Call it on the thread that got the descriptor,
 * whenever that is readable. Also call it after that thread has attached a #GSource outside a dispatch, since GLib does
 * not wake a main context for its own thread.
 *
 * Since: 0.2
 */
void
drover_context_dispatch (DroverContext *self)
{
  g_return_if_fail (DROVER_IS_CONTEXT (self));
  g_return_if_fail (self->poller != NULL);

  g_autoptr (DroverContext) self_ref = g_object_ref (self);

  drover_main_context_poller_dispatch (self->poller);
}
