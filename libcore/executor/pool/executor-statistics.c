/* A pool's statistics: counters, also as GObject properties; task timing; and saturation, for the stall monitor. */

#include "executor-private.h"

#define COUNTER(name, field, summary) { name, offsetof (DroverExecutorCounters, field), summary }

static const struct
{
  const char *name;
  gsize offset;
  const char *summary;
} counter_properties[] = {
  COUNTER ("threads", threads, "The current number of threads"),
  COUNTER ("active", active, "The number of running tasks"),
  COUNTER ("queued", queued, "The number of tasks that wait for a thread"),
  COUNTER ("scheduled", scheduled, "The number of timers that are not yet due"),
  COUNTER ("completed", completed, "The number of tasks that ran and did not fail"),
  COUNTER ("failed", failed, "The number of tasks that returned an error"),
  COUNTER ("cancelled", cancelled, "The number of tasks and timers that were cancelled before they ran"),
  COUNTER ("abandoned", abandoned, "The number of tasks and timers that a forced shutdown abandoned or interrupted"),
  COUNTER ("rejected", rejected, "The number of rejected tasks"),
  COUNTER ("largest-size", largest_size, "The peak number of threads"),
  COUNTER ("longest-wait", longest_wait, "The maximum time that a task was queued, in microseconds"),
};

/* These properties change with every task, so they emit no notification. */
void
drover_executor_install_counter_properties (GObjectClass *klass, guint first_id)
{
  for (guint i = 0; i < G_N_ELEMENTS (counter_properties); i++)
    g_object_class_install_property (klass, first_id + i,
                                     g_param_spec_uint64 (counter_properties[i].name, NULL,
                                                          counter_properties[i].summary, 0, G_MAXUINT64, 0,
                                                          G_PARAM_READABLE | G_PARAM_STATIC_STRINGS));
}

guint64
drover_executor_get_counter (DroverExecutor *self, guint index)
{
  DroverExecutorCounters counters;

  drover_executor_get_counters (self, &counters);
  return G_STRUCT_MEMBER (guint64, &counters, counter_properties[index].offset);
}

G_DEFINE_BOXED_TYPE (DroverExecutorCounters, drover_executor_counters, drover_executor_counters_copy,
                     drover_executor_counters_free)

/**
 * drover_executor_counters_copy:
 * @self: counters
 *
 * Returns: (transfer full): a copy on the heap
 *
 * Since: 0.2
 */
DroverExecutorCounters *
drover_executor_counters_copy (const DroverExecutorCounters *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_memdup2 (self, sizeof *self);
}

/**
 * drover_executor_counters_free:
 * @self: (transfer full): a copy from drover_executor_counters_copy()
 *
 * Frees the copy.
 *
 * Since: 0.2
 */
void
drover_executor_counters_free (DroverExecutorCounters *self)
{
  g_free (self);
}

/* Returns the highest @completed_count so far. Each is a lower bound, which is exact while the pool is idle. */
static guint64
update_max_completed (DroverExecutor *self, guint64 completed_count)
{
  guint64 max_count = load_relaxed (&self->counts.max_completed);

  while (completed_count > max_count
         && !atomic_compare_exchange_weak (&self->counts.max_completed, &max_count, completed_count))
    ;
  return MAX (max_count, completed_count);
}

/* The counters are not read atomically, so @difference can be negative. */
static guint64
clamp_to_zero (guint64 difference)
{
  return MAX ((gint64) difference, 0);
}

/**
 * drover_executor_get_counters:
 * @self: a pool
 * @counters: (out caller-allocates): its counters
 *
 * Reads the pool's counters. A task that has a future has been counted by the time that a wait for it returns.
 *
 * Since: 0.1
 */
void
drover_executor_get_counters (DroverExecutor *self, DroverExecutorCounters *counters)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (self));
  g_return_if_fail (counters != NULL);

  *counters = (DroverExecutorCounters){ 0 };
  if (!drover_check_fork_generation (self->generation, NULL))
    return;

  guint64 finished_count = atomic_load (&self->completion.finished_count);

  g_mutex_lock (&self->lock);
  counters->queued =
      clamp_to_zero (self->backlog.entries.length + self->keys.waiter_count + drover_executor_get_submitted_count (self)
                     - finished_count - atomic_load (&self->released_slots.count));
  g_mutex_unlock (&self->lock);

  /* A call of drover_runner_run () returns slightly after its task is counted as finished, hence the MIN (). */
  guint64 running_count = atomic_load (&self->completion.active_refs) % ACTIVE_REF_RETAINED;

  counters->threads = counters->active = MIN (running_count, counters->queued);
  counters->queued -= counters->active;
  counters->largest_size = load_relaxed (&self->counts.max_running);
  counters->scheduled = self->timers != NULL ? self->timers->get_count (self->timers) : 0;
  counters->failed = load_relaxed (&self->counts.failed);
  counters->cancelled = load_relaxed (&self->counts.cancelled);
  counters->abandoned = load_relaxed (&self->counts.abandoned);
  counters->rejected = load_relaxed (&self->counts.rejected);
  counters->longest_wait = load_relaxed (&self->timing.max_queue_wait_ns) / 1000;
  counters->completed = finished_count + atomic_load (&self->counts.unsequenced_finished);

  if (self->methods->count != NULL)
    self->methods->count (self->runner, counters);

  counters->queued = clamp_to_zero (counters->queued);
  counters->completed =
      update_max_completed (self, clamp_to_zero (counters->completed - atomic_load (&self->counts.incomplete)));
}

/* The coarse clock is almost free to read, so the precise one is used only while timing is enabled. The queue wait of a
 * task that is queued during a switch can be wrong by up to one kernel tick. */
void
drover_executor_set_timing_enabled (DroverExecutor *self, gboolean is_enabled)
{
  store_relaxed (&self->timing.clock, is_enabled ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
  store_relaxed (&self->timing.is_instrumented, is_enabled || self->interceptors != NULL || tsan_needs_annotations ());
}

void
drover_executor_update_max_queue_wait (DroverExecutor *self, gint64 queue_wait_ns)
{
  gint64 max_ns = load_relaxed (&self->timing.max_queue_wait_ns);

  while (queue_wait_ns > max_ns
         && !atomic_compare_exchange_weak (&self->timing.max_queue_wait_ns, &max_ns, queue_wait_ns))
    ;
}

void
drover_executor_record_times (DroverExecutor *self, gint64 queue_wait_ns, gint64 run_time_ns)
{
  drover_histogram_recorder_add (&self->timing.run_times, run_time_ns);
  drover_histogram_recorder_add (&self->timing.queue_waits, queue_wait_ns);
}

/**
 * drover_executor_get_times:
 * @self: a pool
 * @queue_waits: (out caller-allocates): how long its tasks were queued
 * @run_times: (out caller-allocates): how long they ran
 *
 * Reads the times of the tasks that the pool's threads have dequeued and finished while
 * drover_executor_manager_begin_timing() was in effect. A task that its submitter or its waiter ran is not included.
 *
 * Since: 0.1
 */
void
drover_executor_get_times (DroverExecutor *self, DroverHistogram *queue_waits, DroverHistogram *run_times)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (self));
  g_return_if_fail (queue_waits != NULL);
  g_return_if_fail (run_times != NULL);

  drover_histogram_recorder_read (&self->timing.queue_waits, queue_waits);
  drover_histogram_recorder_read (&self->timing.run_times, run_times);
}

void
drover_executor_record_saturation_locked (DroverExecutor *self)
{
  if (self->saturation == SATURATION_NONE)
    self->owner->ops->on_saturated (self->owner->object);
  self->saturation = SATURATION_RECENT;
}

gboolean
drover_executor_check_saturation (DroverExecutor *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint64 finished_count = atomic_load (&self->completion.finished_count);
  gboolean is_saturated = self->saturation == SATURATION_RECENT
                          || (gint64) (drover_executor_get_submitted_count (self) - finished_count)
                                 >= load_relaxed (&self->limits.capacity);

  self->saturation = is_saturated ? SATURATION_OBSERVED : SATURATION_NONE;
  return is_saturated;
}
