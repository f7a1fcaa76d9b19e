/* Warns when a pool stays saturated, or an exchange stays at one step, for longer than drover.main.warn-after.
 *
 * An idle process has no timer. A pool that becomes saturated, or an idle route that admits an exchange, triggers the
 * manager's monitor source, which schedules a check. Each check schedules the next, until everything is idle. */

#include "stall-monitor-private.h"

#include "executor/manager/manager-monitor-private.h"
#include "lifecycle/controller-private.h"
#include "lifecycle/lifecycle-private.h"
#include "route-listing-private.h"
#include "route/runtime/inflight-listing-private.h"

#include <internal/backoff.h>

#define WARNING_STATE_KEY "drover-warning-state"

constexpr gint64 DEFAULT_THRESHOLD = G_TIME_SPAN_MINUTE;
constexpr gint64 MAX_WARNING_INTERVAL = G_TIME_SPAN_HOUR;

/* A pool counts as continuously saturated if it was saturated at some time between each two checks. */
constexpr int POOL_CHECKS_PER_THRESHOLD = 10;

struct _DroverStallMonitor
{
  DroverExecutorManager *manager;
  DroverController *controller;
  DroverEngine *engine;
  gint64 threshold; /* in microseconds; the monitor is disabled unless it is positive */
  GSource *activity_source;
  GSource *check_timer;
};

/* Limits the rate of warnings. It is attached to a pool or a route while that is stalled. */
typedef struct
{
  gint64 start_time;
  gint64 next_warning_time;
  guint warning_count;
  gint64 initial_interval; /* between the first two warnings; each later interval is doubled */
} WarningState;

static WarningState *
ensure_warning_state (gpointer object, gint64 start_time, gint64 threshold)
{
  WarningState initial_state = { start_time, start_time + threshold, 0, threshold };

  if (g_object_get_data (object, WARNING_STATE_KEY) == NULL)
    g_object_set_data_full (object, WARNING_STATE_KEY, g_memdup2 (&initial_state, sizeof initial_state), g_free);

  return g_object_get_data (object, WARNING_STATE_KEY);
}

/* Returns whether a warning is due, and if so schedules the next. */
static gboolean
try_begin_warning (WarningState *state, gint64 now)
{
  if (now < state->next_warning_time)
    return FALSE;

  state->next_warning_time =
      now + backoff_get_delay (state->initial_interval, MAX_WARNING_INTERVAL, state->warning_count++);
  return TRUE;
}

/* Returns the time of the next check of @pool, or G_MAXINT64 if it needs none. */
static gint64
check_pool (DroverExecutor *pool, gint64 now, gint64 threshold)
{
  if (!drover_executor_check_saturation (pool))
    {
      g_object_set_data (G_OBJECT (pool), WARNING_STATE_KEY, NULL);
      return G_MAXINT64;
    }

  WarningState *state = ensure_warning_state (pool, now, threshold);
  DroverExecutorCounters counters;

  if (try_begin_warning (state, now))
    {
      drover_executor_get_counters (pool, &counters);
      drover_log_internal (DROVER_LOG_LEVEL_WARN,
                           "The pool \"%s\" has been full for %.1f s: %" G_GUINT64_FORMAT " running, %" G_GUINT64_FORMAT
                           " queued, %" G_GUINT64_FORMAT " rejected so far",
                           drover_executor_get_id (pool), (double) (now - state->start_time) / G_USEC_PER_SEC,
                           counters.active, counters.queued, counters.rejected);
    }

  return now + threshold / POOL_CHECKS_PER_THRESHOLD;
}

/* Returns the time of the next check of @route, or G_MAXINT64 if it needs none. */
static gint64
check_route (DroverRoute *route, gint64 now, gint64 threshold)
{
  guint stalled_count;
  g_autoptr (DroverInFlight) slowest = drover_route_find_slowest (route, threshold, &stalled_count);
  WarningState *state = g_object_get_data (G_OBJECT (route), WARNING_STATE_KEY);

  if (stalled_count == 0 || slowest == NULL)
    {
      /* Keep `state` until its interval ends. Otherwise a series of slow exchanges would log one warning each. */
      if (state != NULL && now >= state->next_warning_time)
        g_object_set_data (G_OBJECT (route), WARNING_STATE_KEY, NULL);
      return slowest != NULL ? now + threshold - slowest->elapsed : G_MAXINT64;
    }

  state = ensure_warning_state (route, now - threshold, threshold);
  if (try_begin_warning (state, now))
    {
      g_autofree char *suffix = stalled_count > 1
                                    ? g_strdup_printf ("; %u more from that route have waited at least %.1f s",
                                                       stalled_count - 1, (double) threshold / G_USEC_PER_SEC)
                                    : g_strdup ("");

      drover_log_internal (DROVER_LOG_LEVEL_WARN,
                           "The exchange %s, from %s, has been at the step %s of %s for %.1f s%s", slowest->exchange_id,
                           slowest->from_route_id, slowest->node_id, slowest->route_id,
                           (double) slowest->elapsed / G_USEC_PER_SEC, suffix);
    }

  return state->next_warning_time;
}

static gboolean
on_check_timer (gpointer data)
{
  DroverStallMonitor *self = data;
  gint64 threshold = self->threshold;

  if (threshold <= 0)
    return G_SOURCE_CONTINUE;

  g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (self->manager);
  g_autoptr (GPtrArray) routes = drover_list_all_routes (self->controller, self->engine);
  gint64 now = g_get_monotonic_time ();
  gint64 next_check_time = G_MAXINT64;

  for (guint i = 0; i < pools->len + routes->len; i++)
    {
      /* Not inside MIN (), which evaluates its arguments twice. */
      gint64 due_time = i < pools->len ? check_pool (pools->pdata[i], now, threshold)
                                       : check_route (routes->pdata[i - pools->len], now, threshold);

      next_check_time = MIN (next_check_time, due_time);
    }

  next_check_time = MAX (next_check_time, now + threshold / POOL_CHECKS_PER_THRESHOLD);
  g_source_set_ready_time (self->check_timer, next_check_time < G_MAXINT64 ? next_check_time : -1);
  return G_SOURCE_CONTINUE;
}

/* Only schedules a check. Checking here would take quadratic time when many routes become active one after another. */
static gboolean
on_activity (gpointer data)
{
  DroverStallMonitor *self = data;
  gint64 scheduled_time = g_source_get_ready_time (self->check_timer);
  gboolean is_saturated = drover_executor_manager_take_saturation_flag (self->manager);
  gint64 due_time = g_get_monotonic_time () + self->threshold / (is_saturated ? POOL_CHECKS_PER_THRESHOLD : 1);

  if (self->threshold > 0 && (scheduled_time < 0 || scheduled_time > due_time))
    g_source_set_ready_time (self->check_timer, due_time);
  return G_SOURCE_CONTINUE;
}

/* The arguments are borrowed, and must outlive the monitor. */
DroverStallMonitor *
drover_stall_monitor_new (DroverExecutorManager *manager, DroverController *controller, DroverEngine *engine)
{
  DroverStallMonitor *self = g_new (DroverStallMonitor, 1);
  GMainContext *main_context = drover_controller_get_main_context (controller);

  *self = (DroverStallMonitor){ manager, controller, engine, DEFAULT_THRESHOLD };
  self->check_timer = drover_ready_source_new (main_context, on_check_timer, self, NULL);
  self->activity_source = drover_ready_source_new (main_context, on_activity, self, NULL);
  drover_executor_manager_set_monitor_source (manager, self->activity_source);
  return self;
}

/* Stops the monitor permanently. It may be called more than once. */
void
drover_stall_monitor_dispose (DroverStallMonitor *self)
{
  drover_executor_manager_set_monitor_source (self->manager, NULL);
  g_clear_pointer (&self->activity_source, drover_ready_source_free);
  g_clear_pointer (&self->check_timer, drover_ready_source_free);
}

/* Call drover_stall_monitor_dispose () first. */
void
drover_stall_monitor_free (DroverStallMonitor *self)
{
  g_free (self);
}

void
drover_stall_monitor_set_threshold (DroverStallMonitor *self, gint64 threshold)
{
  /* The limit keeps sums of times from overflowing. */
  self->threshold = MIN (threshold, G_MAXINT64 / 4);
  g_source_set_ready_time (self->check_timer, 0);
}
