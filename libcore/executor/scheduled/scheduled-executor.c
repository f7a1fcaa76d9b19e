/**
 * DroverScheduledExecutor:
 *
 * A pool that also runs tasks after a delay or periodically, by the monotonic clock. Every factory can supply one. A
 * timer does not occupy the pool's queue until it is due; if the pool is full then, it waits for capacity.
 *
 * Since: 0.1
 */

#include "timer-queue-private.h"

/* A century: effectively infinite, but small enough to add to the clock twice, in nanoseconds, without overflow. */
constexpr gint64 MAX_DELAY_US = G_TIME_SPAN_DAY * 365 * 100;

static_assert (DROVER_REPEAT_NEVER == 0, "drover_future_is_periodic () relies on this");

struct _DroverScheduledExecutor
{
  DroverExecutor parent_instance;
  DroverTimerQueue *timer_queue; /* constant; the parent frees it, as its `timers` */
};

struct _DroverScheduledExecutorClass
{
  DroverExecutorClass parent_class;
};

G_DEFINE_FINAL_TYPE (DroverScheduledExecutor, drover_scheduled_executor, DROVER_TYPE_EXECUTOR)

static void
drover_scheduled_executor_class_init (DroverScheduledExecutorClass *klass)
{
}

static void
remove_timer (DroverFuture *future)
{
  drover_executor_record_early_cancellation (drover_future_get_executor (future));
  drover_timer_queue_remove (((DroverScheduledExecutor *) drover_future_get_executor (future))->timer_queue, future);
}

static void
drover_scheduled_executor_init (DroverScheduledExecutor *self)
{
  self->timer_queue = drover_timer_queue_new (&self->parent_instance);
  self->parent_instance.timers = drover_timer_queue_get_interface (self->timer_queue);
  self->parent_instance.future_owner.remove_timer = remove_timer;
}

static gint64
convert_delay_to_ns (gint64 microseconds)
{
  return CLAMP (microseconds, 0, MAX_DELAY_US) * 1000;
}

/**
 * drover_scheduled_executor_schedule_full:
 * @self: a scheduled pool
 * @placement: where @func may run
 * @delay: the microseconds until the first run
 * @repeat: whether and how it runs again
 * @period: the microseconds between runs, more than 0 if it repeats
 * @func: (scope notified) (closure data) (destroy destroy): the task, which runs on the pool's threads
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, when the task will run no more, even if this call
 *   fails.
 * @error: %DROVER_ERROR_SHUT_DOWN, or %DROVER_ERROR_FAILED if the timer thread cannot be started
 *
 * Schedules a task. Its runs never overlap. The only final state of a periodic task's future is cancelled: by
 * drover_future_cancel(), or when the pool begins to shut down.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_scheduled_executor_schedule_full (DroverScheduledExecutor *self, DroverPlacement placement, gint64 delay,
                                         DroverRepeat repeat, gint64 period, DroverTaskFunc func, gpointer data,
                                         GDestroyNotify destroy, GError **error)
{
  return drover_scheduled_executor_schedule_with_options (self, NULL, placement, delay, repeat, period, func, data,
                                                          destroy, error);
}

/**
 * drover_scheduled_executor_schedule_with_options:
 * @self: a scheduled pool
 * @options: (nullable): the task's options, which are copied
 * @placement: where @func may run
 * @delay: the microseconds until the first run
 * @repeat: whether and how it runs again
 * @period: the microseconds between runs, more than 0 if it repeats
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_scheduled_executor_schedule_full()
 *
 * Like drover_scheduled_executor_schedule_full(), with options. Each run takes its place among the tasks with the same
 * key when it is due.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.2
 */
DroverFuture *
drover_scheduled_executor_schedule_with_options (DroverScheduledExecutor *self, const DroverTaskOptions *options,
                                                 DroverPlacement placement, gint64 delay, DroverRepeat repeat,
                                                 gint64 period, DroverTaskFunc func, gpointer data,
                                                 GDestroyNotify destroy, GError **error)
{
  g_return_val_if_fail (DROVER_IS_SCHEDULED_EXECUTOR (self), NULL);
  g_return_val_if_fail (func != NULL, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);
  g_return_val_if_fail (repeat <= DROVER_REPEAT_FIXED_DELAY, NULL);
  g_return_val_if_fail (repeat == DROVER_REPEAT_NEVER || period > 0, NULL);

  DroverExecutor *executor = &self->parent_instance;
  gint64 due_time_ns = read_clock_ns (CLOCK_MONOTONIC) + convert_delay_to_ns (delay);
  DroverFuture *future = drover_check_fork_generation (executor->generation, error)
                             ? drover_timer_queue_allocate_and_lock (self->timer_queue, repeat, error)
                             : NULL;

  if (future == NULL)
    {
      drover_executor_record_rejected (executor);
      if (drover_check_fork_generation (executor->generation, NULL))
        drover_interceptor_chain_notify_timer_rejected (executor->interceptors, executor, options, func, data);
      if (destroy != NULL)
        destroy (data);
      return NULL;
    }

  drover_future_init (future, &executor->future_owner, placement, func, data, destroy);
  if (repeat != DROVER_REPEAT_NEVER)
    {
      if (future->extra == NULL)
        future->extra = g_new0 (DroverFutureExtra, 1);
      future->repeat = repeat;
      future->extra->due_time_ns = due_time_ns;
      future->extra->period_ns = convert_delay_to_ns (period);
    }

  if (drover_executor_needs_options (executor, options))
    drover_future_capture_options (future, options);

  tsan_release (&executor->admission);
  drover_timer_queue_add_and_unlock (self->timer_queue, future, due_time_ns);
  return future;
}

/**
 * drover_scheduled_executor_schedule:
 * @self: a scheduled pool
 * @delay: the microseconds until it runs
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_scheduled_executor_schedule_full()
 *
 * Runs a task once, after a delay.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_scheduled_executor_schedule (DroverScheduledExecutor *self, gint64 delay, DroverTaskFunc func, gpointer data,
                                    GDestroyNotify destroy, GError **error)
{
  return drover_scheduled_executor_schedule_full (self, DROVER_PLACEMENT_ANYWHERE, delay, DROVER_REPEAT_NEVER, 0, func,
                                                  data, destroy, error);
}

/**
 * drover_scheduled_executor_schedule_at_fixed_rate: (skip)
 * @self: a scheduled pool
 * @delay: the microseconds until the first run
 * @period: the microseconds from one run's due time to the next's
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_scheduled_executor_schedule_full()
 *
 * Runs a task periodically, with %DROVER_REPEAT_FIXED_RATE.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_scheduled_executor_schedule_at_fixed_rate (DroverScheduledExecutor *self, gint64 delay, gint64 period,
                                                  DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                                                  GError **error)
{
  return drover_scheduled_executor_schedule_full (self, DROVER_PLACEMENT_ANYWHERE, delay, DROVER_REPEAT_FIXED_RATE,
                                                  period, func, data, destroy, error);
}

/**
 * drover_scheduled_executor_schedule_with_fixed_delay: (skip)
 * @self: a scheduled pool
 * @delay: the microseconds until the first run
 * @period: the microseconds from one run's end to the next's start
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_scheduled_executor_schedule_full()
 *
 * Runs a task periodically, with %DROVER_REPEAT_FIXED_DELAY.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_scheduled_executor_schedule_with_fixed_delay (DroverScheduledExecutor *self, gint64 delay, gint64 period,
                                                     DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                                                     GError **error)
{
  return drover_scheduled_executor_schedule_full (self, DROVER_PLACEMENT_ANYWHERE, delay, DROVER_REPEAT_FIXED_DELAY,
                                                  period, func, data, destroy, error);
}

/**
 * drover_scheduled_executor_schedule_bound: (rename-to drover_scheduled_executor_schedule)
 * @self: a scheduled pool
 * @delay: the microseconds until it runs
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_scheduled_executor_schedule_full()
 *
 * The `schedule` of language bindings: drover_scheduled_executor_schedule() with %DROVER_PLACEMENT_MAIN_CONTEXT.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_scheduled_executor_schedule_bound (DroverScheduledExecutor *self, gint64 delay, DroverTaskFunc func,
                                          gpointer data, GDestroyNotify destroy, GError **error)
{
  return drover_scheduled_executor_schedule_full (self, DROVER_PLACEMENT_MAIN_CONTEXT, delay, DROVER_REPEAT_NEVER, 0,
                                                  func, data, destroy, error);
}
