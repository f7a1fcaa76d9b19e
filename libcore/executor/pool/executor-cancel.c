/* Frees the slot of a queued task as soon as its future is cancelled, or a task that joins its group has run it.
 *
 * A runner's queue cannot remove a task, so the task stays there until a worker discards it, and `released_slots.count`
 * offsets it in the bound meanwhile. The canceller and the thread that discards the task each change the future's
 * `slot_state` under its lock. Whichever is first counts the cancellation. If that is the canceller, the task is still
 * unfinished, so the pool has not terminated and can be retained.
 *
 * The backlog and the keys' queues are swept when about half of their entries may be cancelled ones, so submitting and
 * cancelling without end needs bounded memory and constant amortized time. */

#include "admission-private.h"

void
drover_executor_record_skipped_future (DroverExecutor *self, DroverFuture *future)
{
  /* Otherwise a worker that waited for it has run it, and has counted any failure. */
  gboolean is_cancelled = drover_future_was_cancelled (future);

  if (!is_cancelled && load_relaxed (&future->slot_state) == FUTURE_SLOT_NONE)
    return;

  g_mutex_lock (&future->lock);

  gboolean is_released = load_relaxed (&future->slot_state) == FUTURE_SLOT_RELEASED;

  if (is_released)
    atomic_fetch_sub (&self->released_slots.count, 1);
  if (is_cancelled && is_released)
    drover_executor_record_incomplete (self);
  else if (is_cancelled)
    drover_executor_record_cancelled (self);
  store_relaxed (&future->slot_state, FUTURE_SLOT_NONE);
  g_mutex_unlock (&future->lock);
}

static gboolean
is_sweep_due_locked (DroverExecutor *self)
{
  guint key_count = self->keys.queues != NULL ? g_hash_table_size (self->keys.queues) : 0;

  return ++self->released_slots.unswept_count
         > (self->backlog.entries.length + self->keys.waiter_count + key_count) / 2;
}

static void
release_slot_and_unlock (DroverFuture *future)
{
  DroverExecutor *self = drover_future_get_executor (future);
  const DroverTaskOptions *options = drover_future_get_options (future);
  GQueue cancelled = G_QUEUE_INIT;

  store_relaxed (&future->slot_state, FUTURE_SLOT_RELEASED);
  atomic_fetch_add (&self->released_slots.count, 1);
  drover_executor_acquire_active_ref (self, ACTIVE_REF_RETAINED);
  g_mutex_unlock (&future->lock);

  g_mutex_lock (&self->lock);
  if (options != NULL && options->key != NULL)
    drover_executor_release_key_locked (self, options->key, future);
  if (is_sweep_due_locked (self))
    {
      self->released_slots.unswept_count = 0;
      cancelled = drover_executor_sweep_backlog_locked (self);
    }
  for (GList *link = cancelled.head; link != NULL; link = link->next)
    drover_executor_record_skipped_future (self, ((DroverBacklogEntry *) link->data)->task.data);
  drover_executor_record_unsequenced_finished (self, cancelled.length);
  drover_executor_update_state_and_unlock (self);

  while (cancelled.head != NULL)
    {
      g_autofree DroverBacklogEntry *entry = g_queue_pop_head_link (&cancelled)->data;

      drover_future_unref (entry->task.data);
    }

  drover_executor_release_active_ref (self, ACTIVE_REF_RETAINED);
}

void
drover_executor_release_slot_and_unlock (DroverFuture *future)
{
  drover_executor_record_early_cancellation (drover_future_get_executor (future));
  release_slot_and_unlock (future);
}

void
drover_executor_release_slot_after_run (DroverFuture *future)
{
  if (load_relaxed (&future->slot_state) != FUTURE_SLOT_HELD)
    return;

  g_mutex_lock (&future->lock);
  if (load_relaxed (&future->slot_state) == FUTURE_SLOT_HELD)
    release_slot_and_unlock (future);
  else
    g_mutex_unlock (&future->lock);
}
