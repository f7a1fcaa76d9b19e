/* Assigns tasks to carriers. A task stays in its pool's queue until a carrier can start it, and only then is bound to
 * that carrier.
 *
 * Invariants. In the first two, each side stores its own state and then loads the other's, all sequentially consistent:
 * - A source that has a task is in `sources`. A submitter increments the pool's sequence counter and then loads
 *   `is_listed`; a thread that removes the source clears `is_listed` and then loads the sequence counter.
 * - While a task is pending and an enabled carrier sleeps, some carrier is searching. A submitter increments the
 *   sequence counter and then loads `searching_count` and `sleeping_count`; a carrier that stops searching or goes to
 *   sleep updates those and then loads the sequence counters. So a submitter makes no system call while a carrier is
 *   searching.
 * - A busy carrier checks for new tasks in each round. If it is pinned, the monitor enables a spare carrier.
 *
 * A fiber never migrates, so load is balanced only when a task starts: a carrier leaves the task to an idle carrier
 * that has fewer fibers. Tasks are assigned in pairs, because two that start together often communicate, and a context
 * switch is several times faster than a wake-up on another core.
 */

#include "scheduler.h"

#include "carrier.h"
#include "monitor.h"

/* How many tasks a carrier pops from one pool before it moves to the next, in round-robin order. */
constexpr guint MAX_TASKS_PER_SOURCE = 64;

/* Fiber counts are compared in units of this size, which assigns tasks in pairs. */
constexpr guint BALANCE_GRANULARITY = 2;

/* At this throughput per carrier, a task takes less time than moving the queue's cache lines between two cores. */
constexpr guint HIGH_THROUGHPUT_TASKS_PER_US = 5;

static guint
get_fiber_count (const CarrierState *state)
{
  return load_relaxed (&state->fiber_count);
}

/* Returns the first enabled carrier with about the fewest fibers, among those at least as idle as @activity, or
 * NULL. */
static CarrierState *
find_least_loaded (Scheduler *self, CarrierActivity activity)
{
  guint count = load_acquire (&self->carrier_count);
  CarrierState *least_loaded = NULL;

  for (guint i = 0; i < count; i++)
    {
      CarrierState *state = self->carrier_states[i];

      if (state->is_enabled && state->activity >= activity
          && (least_loaded == NULL
              || get_fiber_count (state) / BALANCE_GRANULARITY < get_fiber_count (least_loaded) / BALANCE_GRANULARITY))
        least_loaded = state;
    }
  return least_loaded;
}

/* Returns whether the carrier of @state should leave new tasks to an idle carrier that has clearly fewer fibers. */
static gboolean
should_defer_to_idle_carrier (Scheduler *self, const CarrierState *state)
{
  guint fiber_count = get_fiber_count (state);
  const CarrierState *other;

  if (fiber_count < BALANCE_GRANULARITY || (self->sleeping_count == 0 && self->searching_count == 0))
    return FALSE;

  other = find_least_loaded (self, ACTIVITY_SEARCHING);
  return other != NULL && !other->is_out_of_stacks
         && get_fiber_count (other) + BALANCE_GRANULARITY + fiber_count / 8 <= fiber_count;
}

static void
set_listed_locked (Scheduler *self, TaskSource *source, gboolean listed)
{
  (listed ? g_queue_push_tail_link : g_queue_unlink) (&self->sources, &source->link);
  source->is_listed = listed;
  self->source_count = self->sources.length;
}

static gboolean
source_has_pending (TaskSource *source)
{
  return fifo_has_pending (source->tasks, drover_runner_get_issued (source->runner));
}

/* Returns the first source that has a pending task, or NULL, and removes the sources before it from `sources`. */
static TaskSource *
find_pending_source_locked (Scheduler *self)
{
  TaskSource *source;

  while ((source = g_queue_peek_head (&self->sources)) != NULL && !source_has_pending (source))
    {
      set_listed_locked (self, source, FALSE);
      if (source_has_pending (source))
        set_listed_locked (self, source, TRUE);
    }
  return source;
}

/* Called with `lock` held; unlocks it. Wakes a sleeping carrier if no carrier is searching. */
static void
ensure_searcher_and_unlock (Scheduler *self)
{
  CarrierState *state = self->searching_count == 0 ? find_least_loaded (self, ACTIVITY_SLEEPING) : NULL;

  if (state != NULL)
    {
      state->activity = ACTIVITY_SEARCHING;
      self->searching_count++;
      self->sleeping_count--;
    }
  g_mutex_unlock (&self->lock);

  if (state != NULL)
    carrier_wake (state->carrier);
}

void
scheduler_register_source (Scheduler *self, TaskSource *source)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_hash_table_add (self->registered_sources, source);
}

void
scheduler_notify_task (Scheduler *self, TaskSource *source)
{
  if (source->is_listed && (self->searching_count > 0 || self->sleeping_count == 0))
    return;

  g_mutex_lock (&self->lock);
  if (!source->is_listed && g_hash_table_contains (self->registered_sources, source))
    set_listed_locked (self, source, TRUE);
  ensure_searcher_and_unlock (self);
}

void
scheduler_unregister_source (Scheduler *self, TaskSource *source)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (source->is_listed)
    set_listed_locked (self, source, FALSE);
  g_hash_table_remove (self->registered_sources, source);
}

char *
scheduler_dup_pool_name (Scheduler *self, TaskSource *source)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_hash_table_contains (self->registered_sources, source) ? g_strdup (drover_runner_get_name (source->runner))
                                                                  : NULL;
}

void
source_cursor_clear (SourceCursor *source_cursor)
{
  TaskSource *source = g_steal_pointer (&source_cursor->source);

  if (source != NULL)
    {
      fifo_trim (source->tasks, &source_cursor->cursor);
      g_object_unref (source->runner);
    }
}

static gboolean
move_to_next_source (Scheduler *self, SourceCursor *source_cursor)
{
  TaskSource *source;

  g_mutex_lock (&self->lock);
  source = find_pending_source_locked (self);
  if (source != NULL)
    {
      g_queue_push_tail_link (&self->sources, g_queue_pop_head_link (&self->sources));
      g_object_ref (source->runner);
    }
  g_mutex_unlock (&self->lock);

  if (source == NULL)
    return FALSE;

  source_cursor_clear (source_cursor);
  *source_cursor = (SourceCursor){ .source = source };
  return TRUE;
}

static gboolean
has_other_sources (Scheduler *self, const SourceCursor *source_cursor)
{
  return self->source_count > (source_cursor->source != NULL && source_cursor->source->is_listed ? 1U : 0U);
}

DroverPop
scheduler_pop_task (Scheduler *self, CarrierState *state, SourceCursor *source_cursor, DroverTask *task)
{
  DroverPop result = DROVER_POP_EMPTY;

  if (!state->is_enabled || should_defer_to_idle_carrier (self, state))
    return DROVER_POP_EMPTY;

  if (source_cursor->source != NULL
      && (++source_cursor->pop_count % MAX_TASKS_PER_SOURCE != 0 || !has_other_sources (self, source_cursor)))
    result = fifo_pop (source_cursor->source->tasks, &source_cursor->cursor, task);
  if (result == DROVER_POP_EMPTY && has_other_sources (self, source_cursor)
      && move_to_next_source (self, source_cursor))
    result = fifo_pop (source_cursor->source->tasks, &source_cursor->cursor, task);
  return result;
}

gboolean
scheduler_is_carrier_redundant (Scheduler *self, const CarrierState *state, ThroughputSample *sample, gint64 now)
{
  ThroughputSample previous = *sample;
  guint64 awake_count = 0;

  *sample = (ThroughputSample){ .time = now };
  for (CarrierState **other = self->carrier_states; *other != state; other++)
    {
      sample->chained_task_count += load_relaxed (&(*other)->chained_task_count);
      awake_count += (*other)->activity != ACTIVITY_SLEEPING;
    }
  return awake_count > 0
         && sample->chained_task_count - previous.chained_task_count
                >= awake_count * MAX (now - previous.time, 1) * HIGH_THROUGHPUT_TASKS_PER_US;
}

void
scheduler_begin_search (Scheduler *self, CarrierState *state)
{
  if (state->is_enabled)
    {
      state->activity = ACTIVITY_SEARCHING;
      self->searching_count++;
    }
}

void
scheduler_end_search (Scheduler *self, CarrierState *state)
{
  state->activity = ACTIVITY_BUSY;
  if (--self->searching_count > 0 || self->sleeping_count == 0 || self->source_count == 0)
    return;

  g_mutex_lock (&self->lock);
  if (find_pending_source_locked (self) != NULL)
    ensure_searcher_and_unlock (self);
  else
    g_mutex_unlock (&self->lock);
}

gboolean
scheduler_begin_sleep (Scheduler *self, CarrierState *state)
{
  gboolean was_searching = state->activity == ACTIVITY_SEARCHING;
  gboolean is_pending;

  g_mutex_lock (&self->lock);
  state->activity = ACTIVITY_SLEEPING;
  self->sleeping_count += state->is_enabled;
  self->searching_count -= was_searching;

  is_pending = find_pending_source_locked (self) != NULL && state->is_enabled && self->searching_count == 0;
  if (is_pending && should_defer_to_idle_carrier (self, state))
    {
      ensure_searcher_and_unlock (self);
      return FALSE;
    }
  g_mutex_unlock (&self->lock);
  return is_pending;
}

void
scheduler_end_sleep (Scheduler *self, CarrierState *state)
{
  g_mutex_lock (&self->lock);
  if (state->activity == ACTIVITY_SLEEPING)
    {
      state->activity = ACTIVITY_BUSY;
      self->sleeping_count -= state->is_enabled;
    }
  g_mutex_unlock (&self->lock);

  monitor_resume (self->monitor);
}

gboolean
scheduler_is_saturated (Scheduler *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->sleeping_count == 0 && self->searching_count == 0 && find_pending_source_locked (self) != NULL;
}

void
scheduler_enable_carrier (Scheduler *self, CarrierState *state)
{
  g_mutex_lock (&self->lock);
  state->is_enabled = TRUE;
  self->sleeping_count += state->activity == ACTIVITY_SLEEPING;
  ensure_searcher_and_unlock (self);
}

gboolean
scheduler_try_disable_carrier (Scheduler *self, CarrierState *state)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (state->activity != ACTIVITY_SLEEPING || find_pending_source_locked (self) != NULL)
    return FALSE;

  state->is_enabled = FALSE;
  self->sleeping_count--;
  return TRUE;
}

static void
clear_scheduler (gpointer data)
{
  Scheduler *self = data;

  for (guint i = 0; i < self->carrier_count; i++)
    carrier_free (self->carrier_states[i]->carrier);
  g_free (self->carrier_states);
  g_hash_table_unref (self->registered_sources);
  monitor_free (self->monitor);
  blocking_pool_free (self->blocking_pool);
  stack_pool_free (self->stacks);
  g_mutex_clear (&self->lock);
}

Scheduler *
scheduler_new (const SchedulerSettings *settings, GError **error)
{
  Scheduler *self = g_atomic_rc_box_new0 (Scheduler);

  self->settings = *settings;
  self->has_multiple_cpus = drover_get_cpu_count () > 1;
  self->carrier_states = g_new0 (CarrierState *, settings->carriers + settings->spare_carriers);
  self->registered_sources = g_hash_table_new (NULL, NULL);
  self->stacks = stack_pool_new (settings->stack_size);
  self->blocking_pool = blocking_pool_new (settings->blocking_threads, settings->keep_alive);
  self->monitor = monitor_new (self);

  if (!monitor_start (self->monitor, error))
    g_clear_pointer (&self, scheduler_unref);
  return self;
}

Scheduler *
scheduler_ref (Scheduler *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
scheduler_unref (Scheduler *self)
{
  g_atomic_rc_box_release_full (self, clear_scheduler);
}
