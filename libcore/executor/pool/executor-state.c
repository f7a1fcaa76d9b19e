/* Reacts to finished tasks: hands out free capacity, detects quiescence, stops the runner and terminates the pool. See
 * executor-private.h for the invariants. */

#include "admission-private.h"
#include "hold-private.h"

constexpr guint64 UPDATE_NEVER = G_MAXUINT64;

/* Wakes one blocked submitter if the pool has capacity; that submitter updates the state again, which wakes the next.
 * Returns the `finished_count` at which the backlog or a blocked submitter can proceed. */
static guint64
wake_or_get_threshold_locked (DroverExecutor *self, guint64 state, guint64 finished_count, DroverDeferredWake *wake)
{
  gint64 capacity = load_relaxed (&self->limits.capacity);

  if (state & ADMISSION_BACKLOG)
    {
      gint64 runner_slots = capacity - MAX ((gint64) (state / ADMISSION_COUNT_UNIT - finished_count), 0);

      if (self->blocked.threads.head != NULL && drover_executor_has_indirect_slots_locked (self)
          && drover_executor_count_free_slots_locked (self) > 0)
        drover_executor_wake_submitter_locked (self, wake);
      return self->backlog.is_flushing ? UPDATE_NEVER : finished_count + 1 - MIN (runner_slots, 1);
    }

  if (self->blocked.threads.head == NULL)
    return UPDATE_NEVER;

  gint64 free_slots = drover_executor_count_free_slots_locked (self);

  if (free_slots <= 0)
    return finished_count - free_slots + (self->blocked.eager_count > 0 ? 1 : MAX (capacity / 2, 1));

  drover_executor_wake_submitter_locked (self, wake);
  return UPDATE_NEVER;
}

/* Keeps the owner's `busy_count` up to date while the pool drains. Returns whether this call brought it to 0. */
static gboolean
report_busy_locked (DroverExecutor *self, gboolean is_busy)
{
  if (!(atomic_load (&self->admission.state) & ADMISSION_DRAINING) || self->lifecycle.is_reported_busy == is_busy)
    return FALSE;

  self->lifecycle.is_reported_busy = is_busy;
  return drover_pool_owner_add_busy (self->owner, is_busy ? 1 : -1);
}

static void
stop_runner (DroverExecutor *self)
{
  if (self->timers != NULL)
    self->timers->stop (self->timers);
  if (self->methods->stop != NULL)
    self->methods->stop (self->runner);

  drover_executor_release_active_ref (self, ACTIVE_REF_RETAINED);
}

void
drover_executor_update_state_and_unlock (DroverExecutor *self)
{
  DroverCompletion *completion = &self->completion;
  DroverPoolOwner *owner = self->owner;
  g_autoptr (GObject) owner_to_notify = NULL;
  DroverDeferredWake wake = { NULL };
  guint64 state, submitted_count, finished_count, update_at;

  do
    {
      drover_executor_flush_backlog_locked (self);
      state = atomic_load (&self->admission.state);
      submitted_count = state / ADMISSION_COUNT_UNIT;
      finished_count = atomic_load (&completion->finished_count);
      update_at = wake_or_get_threshold_locked (self, state, finished_count, &wake);
      if ((state & ADMISSION_CLOSING_MASK) && finished_count < submitted_count)
        update_at = MIN (update_at, submitted_count);
      if (update_at != load_relaxed (&completion->update_at))
        atomic_store (&completion->update_at, update_at);
    }
  while (update_at != UPDATE_NEVER && atomic_load (&completion->finished_count) >= update_at);

  /* A worker increments `pending_count` before its task finishes, so read `pending_count` after `finished_count`. */
  gboolean is_quiescent = finished_count == submitted_count && !(state & ADMISSION_BACKLOG)
                          && atomic_load (&self->lifecycle.pending_count) == 0;
  gboolean must_stop = is_quiescent && (state & ADMISSION_SHUT_DOWN) && !self->lifecycle.is_stopping;

  self->lifecycle.is_stopping |= must_stop;
  if (report_busy_locked (self, !is_quiescent))
    owner_to_notify = g_object_ref (owner->object);
  g_mutex_unlock (&self->lock);

  drover_deferred_wake_flush (&wake);
  if (must_stop)
    stop_runner (self);
  if (owner_to_notify != NULL)
    owner->ops->on_none_busy (owner_to_notify);
}

void
drover_executor_update_state (DroverExecutor *self)
{
  g_mutex_lock (&self->lock);
  drover_executor_update_state_and_unlock (self);
}

void
drover_executor_add_pending_locked (DroverExecutor *self)
{
  atomic_fetch_add (&self->lifecycle.pending_count, 1);
  report_busy_locked (self, TRUE);
}

gboolean
drover_executor_add_pending_if_open (DroverExecutor *self, GError **error)
{
  g_mutex_lock (&self->lock);

  gboolean is_open = drover_executor_check_open (self, error);

  if (is_open)
    drover_executor_add_pending_locked (self);
  g_mutex_unlock (&self->lock);

  return is_open;
}

void
drover_executor_remove_pending (DroverExecutor *self)
{
  g_mutex_lock (&self->lock);
  atomic_fetch_sub (&self->lifecycle.pending_count, 1);
  drover_executor_update_state_and_unlock (self);
}

void
drover_executor_release_active_ref (DroverExecutor *self, guint64 unit)
{
  if (G_LIKELY (atomic_fetch_sub (&self->completion.active_refs, unit) != unit))
    return;

  drover_holds_unregister_pool (self);
  drover_thread_spawner_release (g_steal_pointer (&self->spawner));
  drover_executor_set_rejection_handler (self, NULL, NULL, NULL);

  g_autoptr (DroverFuture) drained = self->owner->ops->on_terminated (self->owner->object, self);

  tsan_acquire (self->owner);
  drover_future_publish (self->terminated, DROVER_FUTURE_STATE_COMPLETED);
  if (drained != NULL)
    drover_future_publish (drained, DROVER_FUTURE_STATE_COMPLETED);

  /* The reference that was taken at shutdown. */
  g_object_unref (self);
}
