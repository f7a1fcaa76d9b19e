/* The scheduling loop of a carrier, which runs on the carrier's own stack. fiber.h states the invariants.
 *
 * Each round collects the woken fibers, starts a bounded number of new tasks, and resumes a bounded number of ready
 * fibers, so that none of the three can starve another.
 */

#include "fiber.h"

constexpr guint MAX_STEPS_PER_ROUND = 256;
constexpr int MAX_TIMERS_PER_ROUND = 64;

/* About the cost of a sleep and its wake-up. An idle carrier spins for at most this long, and only if work has recently
 * been arriving that quickly. */
constexpr gint64 MAX_SPIN_US = 40;
constexpr int PAUSES_PER_SPIN = 32;

/* The busy wait after contention on a queue, during which the other carriers' throughput is measured. */
constexpr gint64 BACK_OFF_US = 3;

/* How long a carrier sleeps: while it is redundant, while a push is unfinished, and while it cannot get a stack. */
constexpr gint64 REDUNDANT_SLEEP_US = 250;
constexpr gint64 UNFINISHED_PUSH_SLEEP_US = 100;
constexpr gint64 OUT_OF_STACKS_SLEEP_US = 10 * G_TIME_SPAN_MILLISECOND;

static void
spin_briefly (Carrier *self)
{
  for (int i = 0; i < PAUSES_PER_SPIN && load_relaxed (&self->incoming_queue) == NULL; i++)
    {
#if defined(__x86_64__) || defined(__i386__)
      __builtin_ia32_pause ();
#else
      g_get_monotonic_time ();
#endif
    }
}

static void
collect_woken_fibers (Carrier *self)
{
  carrier_drain_incoming_queue (self);

  if (self->timers.earliest != NULL)
    {
      gint64 now = g_get_monotonic_time ();

      for (int i = 0;
           i < MAX_TIMERS_PER_ROUND && self->timers.earliest != NULL && self->timers.earliest->deadline <= now; i++)
        fiber_wake ((char *) self->timers.earliest - G_STRUCT_OFFSET (Fiber, timer));
    }

  if (self->poller.watch_count > 0)
    poller_dispatch (&self->poller);
}

static void
run_fiber (Carrier *self, Fiber *fiber)
{
  self->idle_since = 0;
  self->has_rechecked_queue = FALSE;
  if (self->state.activity == ACTIVITY_SEARCHING)
    scheduler_end_search (self->scheduler, &self->state);

  fiber_resume (fiber);
  g_clear_pointer (&self->finished_fiber, fiber_free);
}

/* Allocates the fiber for the next task before that task is popped. If there is no stack, the task then stays in the
 * queue and in its pool's queued count. */
static gboolean
ensure_standby_fiber (Carrier *self)
{
  static atomic_flag has_warned = ATOMIC_FLAG_INIT;
  g_autoptr (GError) error = NULL;

  if (self->standby_fiber == NULL && self->scheduler->source_count > 0)
    self->standby_fiber = fiber_new (self, &error);

  store_relaxed (&self->state.is_out_of_stacks, error != NULL);
  if (error != NULL && !atomic_flag_test_and_set (&has_warned))
    drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN, "New tasks will wait until running tasks release their stacks: %s",
                error->message);
  return self->standby_fiber != NULL;
}

static void
reset_step_budget (Carrier *self)
{
  store_relaxed (&self->round_end, carrier_get_progress (self) + MAX_STEPS_PER_ROUND);
}

/* Returns whether any fiber ran. */
static gboolean
run_round (Carrier *self)
{
  gboolean has_run_fiber = FALSE;

  collect_woken_fibers (self);

  reset_step_budget (self);
  while (!self->saw_contention && !self->is_redundant && ensure_standby_fiber (self) && carrier_take_task (self))
    {
      has_run_fiber = TRUE;
      run_fiber (self, g_steal_pointer (&self->standby_fiber));
      if (!carrier_advance (self))
        break;
    }

  reset_step_budget (self);
  while (self->first_ready != NULL)
    {
      has_run_fiber = TRUE;
      run_fiber (self, carrier_pop_ready (self));
      if (!carrier_advance (self))
        break;
    }

  return has_run_fiber;
}

/* Sleeps for at most @timeout microseconds (negative for no limit), or until one of this carrier's fibers can run.
 * Returns whether carrier_wake() ended the sleep. */
static gboolean
wait_for_events (Carrier *self, gint64 timeout, gint64 now)
{
  gboolean was_woken = FALSE;

  if (self->timers.earliest != NULL)
    timeout = CLAMP (self->timers.earliest->deadline - now, 0, timeout < 0 ? G_MAXINT64 : timeout);

  self->needs_wakeup = TRUE;
  if (timeout != 0 && self->incoming_queue == NULL && self->first_ready == NULL)
    was_woken = poller_sleep (&self->poller, timeout);
  store_relaxed (&self->needs_wakeup, FALSE);
  return was_woken;
}

static void
sleep_while_idle (Carrier *self, gint64 now)
{
  gint64 timeout = -1;
  gboolean was_woken;

  /* If a task is pending, it was either submitted just now or its submitter was preempted in the middle of the push.
   * So check again immediately the first time, and after a short sleep from then on. */
  if (scheduler_begin_sleep (self->scheduler, &self->state))
    {
      timeout = self->state.is_out_of_stacks ? OUT_OF_STACKS_SLEEP_US
                : self->has_rechecked_queue  ? UNFINISHED_PUSH_SLEEP_US
                                             : 0;
      self->has_rechecked_queue = TRUE;
    }

  was_woken = wait_for_events (self, timeout, now);
  if (timeout != 0)
    {
      self->is_spin_effective = was_woken && g_get_monotonic_time () - self->idle_since < 2 * MAX_SPIN_US;
      self->idle_since = 0;
    }
  scheduler_end_sleep (self->scheduler, &self->state);
}

static gboolean
update_is_redundant (Carrier *self, gint64 now)
{
  self->is_redundant = scheduler_is_carrier_redundant (self->scheduler, &self->state, &self->last_sample, now);
  return self->is_redundant;
}

/* Called after losing a race for a task. If the other carriers have been completing tasks, stays off the queues for
 * BACK_OFF_US and measures their throughput alone, to decide whether this carrier is redundant. */
static void
back_off (Carrier *self)
{
  guint64 chained_task_count = self->last_sample.chained_task_count;
  gint64 start_time = g_get_monotonic_time ();
  gint64 now;

  self->saw_contention = FALSE;
  if (update_is_redundant (self, start_time) || self->last_sample.chained_task_count == chained_task_count)
    return;

  while ((now = g_get_monotonic_time ()) - start_time < BACK_OFF_US)
    continue;
  update_is_redundant (self, now);
}

/* A redundant carrier counts as searching while it sleeps, so that submitters make no system call to wake it. */
static void
sleep_while_redundant (Carrier *self)
{
  if (self->state.activity == ACTIVITY_BUSY)
    scheduler_begin_search (self->scheduler, &self->state);
  wait_for_events (self, REDUNDANT_SLEEP_US, g_get_monotonic_time ());
}

static gboolean
should_spin (Carrier *self, gint64 now)
{
  if (!self->is_spin_effective || !self->scheduler->has_multiple_cpus || now - self->idle_since >= MAX_SPIN_US
      || self->state.is_out_of_stacks)
    return FALSE;

  /* One searching carrier is enough for new tasks, but only this carrier can resume its own fibers. */
  return self->state.activity == ACTIVITY_SEARCHING || self->scheduler->searching_count == 0
         || self->state.fiber_count > 0;
}

/* Spins or sleeps once, after a round with no work. Returns FALSE if the carrier must exit. */
static gboolean
wait_for_work (Carrier *self)
{
  gint64 now = g_get_monotonic_time ();

  if (self->idle_since == 0)
    self->idle_since = now;

  if (should_spin (self, now))
    {
      if (self->state.activity == ACTIVITY_BUSY)
        scheduler_begin_search (self->scheduler, &self->state);
      spin_briefly (self);
      return TRUE;
    }

  if (update_is_redundant (self, now))
    return TRUE;

  g_clear_pointer (&self->standby_fiber, fiber_free);
  source_cursor_clear (&self->source_cursor);
  stack_pool_flush (self->scheduler->stacks, &self->stacks);
  if (self->should_exit && self->state.fiber_count == 0)
    return FALSE;

  sleep_while_idle (self, now);
  return TRUE;
}

void
carrier_run_loop (Carrier *self)
{
  for (gboolean is_running = TRUE; is_running;)
    {
      gboolean has_run_fiber = run_round (self);

      if (self->saw_contention)
        back_off (self);
      else if (self->is_redundant)
        {
          if (!has_run_fiber)
            sleep_while_redundant (self);
          update_is_redundant (self, g_get_monotonic_time ());
        }
      else if (!has_run_fiber)
        is_running = wait_for_work (self);
    }
}
