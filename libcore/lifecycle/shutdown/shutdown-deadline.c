/* Enforces the deadline of a shutdown, whatever its strategy does, and logs its progress every second.
 *
 * A timer in the main context runs until the shutdown has finished. Each tick reads the settings again, and shows the
 * watchdog that the main context is not blocked. No phase waits for a tick. */

#include "shutdown-private.h"

#include "executor/manager/executor-manager-private.h"

constexpr GTimeSpan TICK_INTERVAL = 100 * G_TIME_SPAN_MILLISECOND;

/* Returns #DroverExecutorManager:shutdown-await-termination in microseconds. */
gint64
drover_shutdown_get_termination_timeout (DroverShutdown *self)
{
  gint64 timeout_ms;

  g_object_get (self->manager, "shutdown-await-termination", &timeout_ms, NULL);
  return MIN (timeout_ms, G_MAXINT64 / 4000) * 1000;
}

static gboolean
forces_on_timeout (DroverShutdown *self)
{
  return self->timer.settings.now_on_timeout || self->scope == DROVER_SCOPE_SUSPEND;
}

/* Applies the current settings, and returns whether the deadline has changed. */
static gboolean
apply_settings (DroverShutdown *self)
{
  DroverShutdownSettings previous = self->timer.settings;
  DroverShutdownSettings settings = drover_shutdown_strategy_get_settings (self->strategy);
  gint64 previous_deadline = self->deadline;
  gint64 timeout = MIN (self->timeout >= 0 ? self->timeout : settings.timeout, G_MAXINT64 / 4);

  self->timer.settings = settings;
  self->deadline = MIN (self->start_time + timeout, self->timer.strategy_deadline);

  /* Only a change is applied, since a strategy may have set these properties of the shutdown. */
  if (settings.suppress_logging_on_timeout != previous.suppress_logging_on_timeout)
    g_object_set (self, "quiet", settings.suppress_logging_on_timeout, NULL);
  if (settings.log_inflight_on_timeout != previous.log_inflight_on_timeout)
    g_object_set (self, "list-in-flight", settings.log_inflight_on_timeout, NULL);

  drover_watchdog_set_deadline (self->watchdog, forces_on_timeout (self) ? self->deadline : G_MAXINT64);
  return self->deadline != previous_deadline;
}

static void
schedule_tick (DroverShutdown *self, gint64 now)
{
  if (self->timer.source != NULL)
    g_source_set_ready_time (self->timer.source,
                             self->deadline > now ? MIN (self->deadline, now + TICK_INTERVAL) : now + TICK_INTERVAL);
}

static void
log_expired_timeout (DroverShutdown *self)
{
  DroverLogLevel level = self->suppress_logging ? DROVER_LOG_LEVEL_INFO : DROVER_LOG_LEVEL_WARN;

  self->timer.has_logged_timeout = TRUE;
  drover_log_internal (
      level, "Shutdown timeout of %g s expired; still waiting because camel.main.shutdown-now-on-timeout=false",
      (double) (self->deadline - self->start_time) / G_USEC_PER_SEC);
  if (self->list_in_flight)
    drover_shutdown_log_in_flight (self, level);
}

static void
check_deadline (DroverShutdown *self, gint64 now)
{
  gboolean is_progress_due = now >= self->timer.next_progress_time;

  if (is_progress_due)
    self->timer.next_progress_time = now + G_USEC_PER_SEC;
  if (apply_settings (self) || is_progress_due)
    g_object_notify (G_OBJECT (self), "deadline");

  /* The watchdog cancels `cancellable` if the main context is blocked at the deadline. */
  if ((now >= self->deadline && forces_on_timeout (self)) || g_cancellable_is_cancelled (self->cancellable))
    drover_shutdown_force (self);
  else if (now >= self->deadline && !self->timer.has_logged_timeout)
    log_expired_timeout (self);
  else if (self->phase == DROVER_PHASE_AWAITING_POOLS && forces_on_timeout (self)
           && drover_executor_manager_has_only_timers_after (self->manager, self->deadline))
    drover_shutdown_abandon_late_timers (self);
  else if (is_progress_due && self->phase != DROVER_PHASE_INITIAL)
    drover_shutdown_log_progress (self, now);
}

static gboolean
on_tick (gpointer data)
{
  DroverShutdown *self = data;
  gint64 now = g_get_monotonic_time ();

  drover_watchdog_await_takeover (self->watchdog);
  drover_shutdown_record_progress (self);
  if (!load_relaxed (&self->is_forced) && self->phase != DROVER_PHASE_FINISHED)
    check_deadline (self, now);
  schedule_tick (self, now);
  return G_SOURCE_CONTINUE;
}

/* Applies the settings, notifies "deadline", and starts the timer if it is not running. */
void
drover_shutdown_update_deadline (DroverShutdown *self)
{
  if (self->phase == DROVER_PHASE_FINISHED)
    return;

  if (self->timer.source == NULL)
    self->timer.source = drover_ready_source_new (self->main_context, on_tick, g_object_ref (self), g_object_unref);
  apply_settings (self);
  schedule_tick (self, self->start_time - 1);
  g_object_notify (G_OBJECT (self), "deadline");
}
