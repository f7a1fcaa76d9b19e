/* A runner that resizes the library's thread runner, from a monitor thread that samples the pool's counters.
 *
 * Invariant: while a task is queued and there is something to decide, the monitor is sampling. A submitter acquires a
 * sequence number and then reads `needs_wakeup`. The monitor sets `needs_wakeup` and then reads the number of issued
 * sequence numbers, and sleeps only if all of those tasks have started. All four accesses are sequentially consistent,
 * so at least one side sees the other. An idle pool therefore has no periodic wake-ups, and the monitor exits after the
 * keep-alive time, as the workers do.
 *
 * Lock order: the pool's locks, `lock`, the delegate's. */

#include "adaptive-runner.h"

#include "delay-controller.h"
#include "metered-queue.h"
#include "size-controller.h"

#include <internal/atomic.h>

constexpr gint64 MIN_SAMPLE_INTERVAL_US = 2000;

#define LOGGER "drover.pools.adaptive"

struct _DroverAdaptiveRunner
{
  DroverRunnerDecorator parent_instance;

  /* Constant. */
  MeteredQueue *queue; /* owned by the delegate */
  gint64 sample_interval;

  _Atomic gboolean needs_wakeup; /* sequentially consistent; written under `lock` */

  CACHE_LINE_PADDING;
  GMutex lock; /* guards the fields below */
  GCond changed;
  DroverThreadPoolProfile *profile; /* the delegate's: the pool's, with the current size */
  SizeController *size_controller;
  DelayController *delay_controller; /* NULL if there is no target */
  gint64 task_limit;                 /* as last given to drover_runner_throttle () */
  gboolean is_resizable, has_monitor, is_stopping;
};

G_DEFINE_FINAL_TYPE (DroverAdaptiveRunner, drover_adaptive_runner, DROVER_TYPE_RUNNER_DECORATOR)

static void
apply_size_locked (DroverAdaptiveRunner *self)
{
  g_object_set (self->profile, "max-pool-size", (int) size_controller_get_size (self->size_controller), NULL);
  DROVER_RUNNER_CLASS (drover_adaptive_runner_parent_class)->configure (DROVER_RUNNER (self), self->profile);
}

static void
log_decision (DroverAdaptiveRunner *self, const SizeDecision *decision)
{
  drover_log (DROVER_LOG_LEVEL_DEBUG, LOGGER, "Pool \"%s\": %u -> %u threads: %s (%.0f tasks/s, %.0f%% blocked)",
              drover_runner_get_name (DROVER_RUNNER (self)), decision->previous_size, decision->size, decision->reason,
              decision->throughput, 100 * decision->blocked_fraction);
}

static void
apply_task_limit (DroverAdaptiveRunner *self, gint64 previous_limit, gint64 limit)
{
  const char *name = drover_runner_get_name (DROVER_RUNNER (self));

  drover_runner_throttle (DROVER_RUNNER (self), limit);
  if (limit < 0)
    drover_log (DROVER_LOG_LEVEL_DEBUG, LOGGER, "Pool \"%s\": the queueing delay is below target-queue-delay again",
                name);
  else if (previous_limit < 0)
    drover_log (DROVER_LOG_LEVEL_DEBUG, LOGGER,
                "Pool \"%s\": the queueing delay exceeds target-queue-delay; accepting at most %" G_GINT64_FORMAT
                " tasks",
                name, limit);
}

/* Takes a sample and acts on it. It releases the lock to log and to call the pool. */
static PoolSample
update_controllers_locked (DroverAdaptiveRunner *self)
{
  PoolSample sample = metered_queue_take_sample (self->queue, size_controller_get_size (self->size_controller));
  SizeDecision decision;
  gboolean has_decision = self->is_resizable && size_controller_update (self->size_controller, &sample, &decision);
  gint64 queue_limit = self->delay_controller != NULL ? delay_controller_update (self->delay_controller, &sample) : -1;
  gint64 previous_limit = self->task_limit;
  gint64 limit = queue_limit < 0 ? -1 : queue_limit + size_controller_get_size (self->size_controller);

  self->task_limit = limit;
  if (has_decision && decision.size != decision.previous_size)
    apply_size_locked (self);

  g_mutex_unlock (&self->lock);
  if (has_decision)
    log_decision (self, &decision);
  if (limit != previous_limit)
    apply_task_limit (self, previous_limit, limit);
  g_mutex_lock (&self->lock);

  return sample;
}

static gboolean
has_decisions_locked (DroverAdaptiveRunner *self)
{
  return self->is_resizable || self->delay_controller != NULL;
}

/* Sleeps until a task follows the first @started_count. Returns FALSE if the keep-alive time expires first. */
static gboolean
wait_for_task_locked (DroverAdaptiveRunner *self, guint64 started_count)
{
  gint64 start_time = g_get_monotonic_time ();

  atomic_store (&self->needs_wakeup, TRUE);
  if (drover_runner_get_issued (DROVER_RUNNER (self)) != started_count)
    atomic_store (&self->needs_wakeup, FALSE);

  while (atomic_load (&self->needs_wakeup) && has_decisions_locked (self) && !self->is_stopping)
    {
      gint64 keep_alive = drover_thread_pool_profile_get_keep_alive_microseconds (self->profile);

      if (!g_cond_wait_until (&self->changed, &self->lock, start_time + MIN (keep_alive, G_MAXINT64 / 2)))
        return !atomic_load (&self->needs_wakeup);
    }

  return TRUE;
}

static void
run_monitor (gpointer data)
{
  DroverAdaptiveRunner *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint64 previous_submitted_count = 0;

  while (has_decisions_locked (self) && !self->is_stopping)
    {
      PoolSample sample = update_controllers_locked (self);
      gboolean is_idle = sample.started_count == previous_submitted_count && pool_sample_get_queue_length (&sample) == 0
                         && self->task_limit < 0;

      previous_submitted_count = sample.submitted_count;
      if (is_idle && !wait_for_task_locked (self, sample.started_count))
        break;

      for (gint64 deadline = g_get_monotonic_time () + self->sample_interval;
           !self->is_stopping && g_cond_wait_until (&self->changed, &self->lock, deadline);)
        ;
    }

  self->has_monitor = FALSE;
  atomic_store (&self->needs_wakeup, has_decisions_locked (self));
}

/* If the monitor cannot start, the pool keeps its size, and the next submission tries again. */
static void
wake_monitor_locked (DroverAdaptiveRunner *self)
{
  if (self->has_monitor)
    g_cond_signal (&self->changed);
  else if (has_decisions_locked (self))
    self->has_monitor = drover_runner_start_thread (DROVER_RUNNER (self), run_monitor, self, NULL);

  atomic_store (&self->needs_wakeup, !self->has_monitor && has_decisions_locked (self));
}

static void
drover_adaptive_runner_configure (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  DroverAdaptiveRunner *self = DROVER_ADAPTIVE_RUNNER (runner);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint max_size = drover_thread_pool_profile_get_max_pool_size (profile);
  guint min_size = MAX (drover_thread_pool_profile_get_pool_size (profile), 1);

  /* A direct hand-off promises a thread to each task that it accepts. */
  if (drover_thread_pool_profile_get_max_queue_size (profile) == 0)
    min_size = max_size;

  /* With an unbounded queue, the delegate grows to its maximum as soon as its threads are busy. */
  g_clear_object (&self->profile);
  self->profile = drover_thread_pool_profile_inherit (profile, NULL);
  g_object_set (self->profile, "max-queue-size", -1, NULL);
  self->is_resizable = min_size < max_size;
  size_controller_set_bounds (self->size_controller, min_size, max_size);
  apply_size_locked (self);

  atomic_store (&self->needs_wakeup, TRUE);
  if (drover_runner_get_issued (runner) > 0)
    wake_monitor_locked (self);
}

static void
drover_adaptive_runner_push (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  DroverAdaptiveRunner *self = (DroverAdaptiveRunner *) runner;

  /* This comes first because a thread may start only before `stop`, which can follow as soon as the task has run. */
  if (G_UNLIKELY (atomic_load (&self->needs_wakeup)))
    {
      g_mutex_lock (&self->lock);
      wake_monitor_locked (self);
      g_mutex_unlock (&self->lock);
    }

  ((DroverRunnerClass *) drover_adaptive_runner_parent_class)->push (runner, task, sequence);
}

static void
drover_adaptive_runner_stop (DroverRunner *runner)
{
  DroverAdaptiveRunner *self = DROVER_ADAPTIVE_RUNNER (runner);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_stopping = TRUE;
  g_cond_signal (&self->changed);
  DROVER_RUNNER_CLASS (drover_adaptive_runner_parent_class)->stop (runner);
}

static void
drover_adaptive_runner_finalize (GObject *object)
{
  DroverAdaptiveRunner *self = DROVER_ADAPTIVE_RUNNER (object);

  g_clear_object (&self->profile);
  size_controller_free (self->size_controller);
  delay_controller_free (self->delay_controller);
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_adaptive_runner_parent_class)->finalize (object);
}

static void
drover_adaptive_runner_class_init (DroverAdaptiveRunnerClass *klass)
{
  DroverRunnerClass *runner_class = DROVER_RUNNER_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_adaptive_runner_finalize;
  runner_class->configure = drover_adaptive_runner_configure;
  runner_class->push = drover_adaptive_runner_push;
  runner_class->stop = drover_adaptive_runner_stop;
}

static void
drover_adaptive_runner_init (DroverAdaptiveRunner *self)
{
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);
  self->size_controller = size_controller_new (drover_get_cpu_count ());
  self->sample_interval = SIZE_CONTROLLER_INTERVAL_US;
  self->task_limit = -1;
}

DroverRunner *
drover_adaptive_runner_new (gint64 target_queue_delay)
{
  MeteredQueue *queue;
  g_autoptr (DroverRunner) delegate = metered_queue_create_runner (&queue);
  DroverAdaptiveRunner *self = g_object_new (drover_adaptive_runner_get_type (), "delegate", delegate, NULL);

  self->queue = queue;
  if (target_queue_delay > 0)
    {
      self->delay_controller = delay_controller_new (target_queue_delay);
      self->sample_interval = CLAMP (target_queue_delay / 2, MIN_SAMPLE_INTERVAL_US, SIZE_CONTROLLER_INTERVAL_US);
    }

  return DROVER_RUNNER (self);
}
