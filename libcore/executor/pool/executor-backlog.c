/* The backlog: an unbounded FIFO of tasks that a full pool must neither reject nor block on. They are due timers, tasks
 * from drover_executor_enqueue (), and tasks that are within the bound but cannot go to the runner yet. While it is not
 * empty, ADMISSION_BACKLOG keeps later submissions from overtaking it. */

#include "admission-private.h"

void
drover_executor_append_entry_locked (DroverExecutor *self, DroverBacklogEntry *entry)
{
  if (!(atomic_load (&self->admission.state) & ADMISSION_BACKLOG))
    drover_executor_set_admission_flag_locked (self, ADMISSION_BACKLOG);
  g_queue_push_tail_link (&self->backlog.entries, &entry->link);
}

void
drover_executor_defer_task_locked (DroverExecutor *self, const DroverTask *task)
{
  DroverBacklogEntry *entry = g_new (DroverBacklogEntry, 1);
  const char *key = drover_task_get_key (task);

  *entry = (DroverBacklogEntry){ { .data = entry }, *task };
  drover_task_hold_slot (task);
  if (key == NULL || drover_executor_acquire_key_locked (self, key, entry))
    drover_executor_append_entry_locked (self, entry);
}

gboolean
drover_executor_append_backlog_and_unlock (DroverExecutor *self, const DroverTask *task, GError **error)
{
  /* Set the flag before resuming the runner, so that it cannot suspend again. */
  drover_executor_set_admission_flag_locked (self, ADMISSION_BACKLOG);

  gboolean is_resumed = drover_executor_ensure_resumed_locked (self, error);

  if (is_resumed)
    {
      if (!drover_executor_has_capacity (self))
        drover_executor_record_saturation_locked (self);
      drover_executor_defer_task_locked (self, task);
    }

  drover_executor_update_state_and_unlock (self);
  return is_resumed;
}

/* `is_flushing` lets only one thread push at a time, which preserves the order. */
void
drover_executor_flush_backlog_locked (DroverExecutor *self)
{
  DroverBacklog *backlog = &self->backlog;
  guint64 sequence;

  if (backlog->is_flushing || !(atomic_load (&self->admission.state) & ADMISSION_BACKLOG))
    return;

  while (backlog->entries.head != NULL && drover_executor_try_acquire_sequence (self, 0, &sequence))
    {
      g_autofree DroverBacklogEntry *entry = g_queue_pop_head_link (&backlog->entries)->data;

      backlog->is_flushing = TRUE;
      g_mutex_unlock (&self->lock);
      self->push (self->runner, &entry->task, sequence);
      g_mutex_lock (&self->lock);
      backlog->is_flushing = FALSE;
    }

  if (backlog->entries.head == NULL)
    drover_executor_clear_admission_flag_locked (self, ADMISSION_BACKLOG);
}

void
drover_backlog_entries_remove_cancelled (GQueue *queue, GQueue *cancelled)
{
  for (GList *link = queue->head, *next; link != NULL; link = next)
    {
      next = link->next;
      if (drover_backlog_entry_is_released (link->data))
        {
          g_queue_unlink (queue, link);
          g_queue_push_tail_link (cancelled, link);
        }
    }
}

GQueue
drover_executor_sweep_backlog_locked (DroverExecutor *self)
{
  GQueue cancelled = G_QUEUE_INIT;

  drover_executor_take_key_waiters_locked (self, TRUE, &cancelled);

  GList *last_waiter = cancelled.tail;

  drover_backlog_entries_remove_cancelled (&self->backlog.entries, &cancelled);
  for (GList *link = cancelled.tail; link != last_waiter; link = link->prev)
    {
      const DroverTask *task = &((DroverBacklogEntry *) link->data)->task;
      const char *key = drover_task_get_key (task);

      if (key != NULL)
        drover_executor_release_key_locked (self, key, task->data);
    }

  return cancelled;
}

GArray *
drover_executor_take_backlog (DroverExecutor *self)
{
  g_mutex_lock (&self->lock);

  GQueue entries = self->backlog.entries;

  g_queue_init (&self->backlog.entries);
  drover_executor_take_key_waiters_locked (self, FALSE, &entries);
  g_mutex_unlock (&self->lock);

  GArray *tasks = g_array_sized_new (FALSE, FALSE, sizeof (DroverTask), entries.length);

  while (entries.head != NULL)
    {
      g_autofree DroverBacklogEntry *entry = g_queue_pop_head_link (&entries)->data;

      g_array_append_val (tasks, entry->task);
    }

  return tasks;
}
