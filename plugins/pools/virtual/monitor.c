/* The monitor thread. Every TICK_INTERVAL_US it checks for pinned carriers: those that one task has kept from making
 * progress.
 *
 * Invariants:
 * - After monitor_start(), only the monitor thread starts, joins, enables and disables carriers.
 * - It is suspended only while every carrier sleeps. It sets `is_suspended` and then checks the carriers; a carrier
 *   marks itself as awake and then checks `is_suspended`. All of these accesses are sequentially consistent.
 * - It enables a spare carrier only while tasks are pending and fewer than `settings.carriers` are available (enabled
 *   and not pinned). It disables the spare when that many are available without it.
 */

#include "monitor.h"

#include "carrier.h"

constexpr gint64 TICK_INTERVAL_US = 5 * G_TIME_SPAN_MILLISECOND;

/* A CPU-bound task counts as pinning its carrier only after this long. It is using its core, so a spare carrier adds
 * fairness and no throughput. */
constexpr gint64 CPU_BOUND_PIN_THRESHOLD_US = 100 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  guint64 progress;  /* the last value of carrier_get_progress() */
  gint64 busy_since; /* when that value was first seen; 0 if the carrier was not busy */
  gboolean is_pinned;
  gboolean was_reported;
} Observation;

struct _Monitor
{
  Scheduler *scheduler;
  Observation *observations;     /* one for each carrier; monitor thread only */
  gboolean has_warned_of_spares; /* monitor thread only */

  atomic_bool is_suspended;
  GMutex lock;
  GCond changed;
  DroverRunner *retained_runner; /* guarded by `lock`; monitor_stop() sets it to stop the thread */
};

Monitor *
monitor_new (Scheduler *scheduler)
{
  Monitor *self = g_new0 (Monitor, 1);

  self->scheduler = scheduler;
  self->observations = g_new0 (Observation, scheduler->settings.carriers + scheduler->settings.spare_carriers);
  return self;
}

void
monitor_free (Monitor *self)
{
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->changed);
  g_free (self->observations);
  g_free (self);
}

static gboolean
add_carrier (Scheduler *scheduler, GError **error)
{
  guint index = 0;

  while (index < scheduler->carrier_count && scheduler->carrier_states[index]->is_enabled)
    index++;
  if (index == scheduler->settings.carriers + scheduler->settings.spare_carriers)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_BUSY,
                   "the limit drover.threadpool.virtual.spare-carriers=%u is reached",
                   scheduler->settings.spare_carriers);
      return FALSE;
    }

  if (index == scheduler->carrier_count)
    {
      scheduler->carrier_states[index] = carrier_new (scheduler, error);
      if (scheduler->carrier_states[index] == NULL)
        return FALSE;
      store_release (&scheduler->carrier_count, index + 1);
    }

  if (!carrier_start (scheduler->carrier_states[index]->carrier, error))
    return FALSE;
  scheduler_enable_carrier (scheduler, scheduler->carrier_states[index]);
  return TRUE;
}

static void
observe_carrier (Monitor *self, const CarrierState *state, Observation *observation, gint64 now)
{
  gint64 hold_warning = self->scheduler->settings.hold_warning;
  guint64 progress = carrier_get_progress (state->carrier);
  gboolean is_busy = state->activity == ACTIVITY_BUSY;
  guint fiber_count = state->fiber_count;
  char description[512];

  carrier_end_round (state->carrier);
  if (!is_busy || observation->busy_since == 0 || progress != observation->progress)
    {
      *observation = (Observation){ .progress = progress, .busy_since = is_busy ? now : 0 };
      return;
    }

  observation->is_pinned = observation->is_pinned || now - observation->busy_since >= CPU_BOUND_PIN_THRESHOLD_US
                           || !carrier_is_on_cpu (state->carrier);
  if (hold_warning > 0 && !observation->was_reported && now - observation->busy_since >= hold_warning
      && carrier_describe_task (state->carrier, description, sizeof description))
    {
      observation->was_reported = TRUE;
      drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN,
                  "A virtual thread of %s has pinned its carrier for %" G_GINT64_FORMAT " ms, and the %u other virtual "
                  "threads on it cannot run. Use one of Drover's waits, or drover_run_blocking().",
                  description, (now - observation->busy_since) / G_TIME_SPAN_MILLISECOND, MAX (fiber_count, 1) - 1);
    }
}

static void
add_spare_carriers (Monitor *self, guint count)
{
  g_autoptr (GError) error = NULL;

  while (count > 0 && add_carrier (self->scheduler, &error))
    count--;

  if (error != NULL && !self->has_warned_of_spares && self->scheduler->settings.spare_carriers > 0)
    drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN,
                "Tasks are waiting because carriers are pinned, and no spare carrier can be started: %s",
                error->message);
  self->has_warned_of_spares |= error != NULL;
}

static void
run_tick (Monitor *self, gint64 now)
{
  Scheduler *scheduler = self->scheduler;
  guint target_count = scheduler->settings.carriers;
  guint available_count = 0;

  for (guint i = 0; i < scheduler->carrier_count; i++)
    {
      observe_carrier (self, scheduler->carrier_states[i], &self->observations[i], now);
      available_count += scheduler->carrier_states[i]->is_enabled && !self->observations[i].is_pinned;
    }

  if (available_count < target_count && scheduler_is_saturated (scheduler))
    add_spare_carriers (self, target_count - available_count);

  for (guint i = scheduler->carrier_count; i-- > target_count;)
    {
      CarrierState *state = scheduler->carrier_states[i];

      if (state->is_enabled && available_count > target_count && scheduler_try_disable_carrier (scheduler, state))
        available_count--;
      if (!state->is_enabled && state->activity == ACTIVITY_SLEEPING && state->fiber_count == 0)
        carrier_join (state->carrier);
    }
}

/* Returns whether further ticks would have nothing to do until a carrier wakes. */
static gboolean
can_suspend (Monitor *self)
{
  Scheduler *scheduler = self->scheduler;

  for (guint i = 0; i < scheduler->carrier_count; i++)
    {
      const CarrierState *state = scheduler->carrier_states[i];

      if (state->activity != ACTIVITY_SLEEPING || self->observations[i].busy_since != 0
          || carrier_get_progress (state->carrier) != self->observations[i].progress)
        return FALSE;
      if (i >= scheduler->settings.carriers && carrier_has_thread (state->carrier)
          && (state->is_enabled || state->fiber_count == 0))
        return FALSE;
    }
  return TRUE;
}

/* Returns NULL for a tick or, after monitor_stop(), the runner to release. */
static DroverRunner *
wait_for_next_tick (Monitor *self, gint64 next_trim_time)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 deadline = g_get_monotonic_time () + TICK_INTERVAL_US;

  while (self->retained_runner == NULL && g_cond_wait_until (&self->changed, &self->lock, deadline))
    continue;

  self->is_suspended = TRUE;
  if (can_suspend (self))
    {
      deadline = stack_pool_can_trim (self->scheduler->stacks) ? next_trim_time : G_MAXINT64;
      while (self->retained_runner == NULL && self->is_suspended
             && g_cond_wait_until (&self->changed, &self->lock, deadline))
        continue;
    }
  self->is_suspended = FALSE;
  return self->retained_runner;
}

static void
join_threads (Scheduler *scheduler)
{
  for (guint i = 0; i < scheduler->carrier_count; i++)
    carrier_join (scheduler->carrier_states[i]->carrier);
  blocking_pool_join (scheduler->blocking_pool);
}

static gpointer
run_monitor (gpointer data)
{
  Monitor *self = data;
  Scheduler *scheduler = self->scheduler;
  gint64 next_trim_time = g_get_monotonic_time () + scheduler->settings.keep_alive;
  DroverRunner *retained_runner;

  while ((retained_runner = wait_for_next_tick (self, next_trim_time)) == NULL)
    {
      gint64 now = g_get_monotonic_time ();

      run_tick (self, now);
      if (now >= next_trim_time)
        {
          stack_pool_trim (scheduler->stacks);
          next_trim_time = g_get_monotonic_time () + scheduler->settings.keep_alive;
        }
    }

  join_threads (scheduler);
  stack_pool_unmap_all (scheduler->stacks);
  scheduler_unref (scheduler);
  drover_runner_release (retained_runner);
  return NULL;
}

/* Fails if no stack can be allocated. */
static gboolean
check_stacks (StackPool *stacks, GError **error)
{
  StackCache cache = { 0 };
  Stack stack;

  if (!stack_pool_acquire (stacks, &cache, &stack, error))
    return FALSE;

  stack_pool_release (stacks, &cache, stack);
  stack_pool_flush (stacks, &cache);
  return TRUE;
}

gboolean
monitor_start (Monitor *self, GError **error)
{
  Scheduler *scheduler = self->scheduler;
  GThread *thread;

  if (!check_stacks (scheduler->stacks, error) || !add_carrier (scheduler, error))
    return FALSE;

  /* One carrier is sufficient. If the others cannot start, a later tick retries when they are needed. */
  for (guint i = 1; i < scheduler->settings.carriers && add_carrier (scheduler, NULL); i++)
    continue;

  thread = g_thread_try_new ("drover-monitor", run_monitor, scheduler_ref (scheduler)->monitor, error);
  if (thread == NULL)
    {
      join_threads (scheduler);
      scheduler_unref (scheduler);
      return FALSE;
    }

  g_thread_unref (thread);
  return TRUE;
}

void
monitor_resume (Monitor *self)
{
  if (self->is_suspended)
    {
      g_mutex_lock (&self->lock);
      self->is_suspended = FALSE;
      g_mutex_unlock (&self->lock);
      g_cond_signal (&self->changed);
    }
}

void
monitor_stop (Monitor *self, DroverRunner *retained_runner)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->retained_runner = retained_runner;
  g_cond_signal (&self->changed);
}
