/* Runs the tasks that have equal keys one at a time, in order.
 *
 * A key is in `keys.queues` while one task holds it: from that task's acceptance, or its predecessor's end, until it
 * has run or been cancelled. The holder is in the backlog or with the runner, and the key's other tasks are in its
 * queue, where they occupy no thread. The holder releases the key before the task that ran it is counted as finished,
 * so a pool with a waiter is never quiescent. ADMISSION_KEY_WAITERS is set while there is a waiter, which makes every
 * submitter take the lock and count the waiters against the bound. */

#include "admission-private.h"

/* A value of `keys.queues`. Under the pool's lock. */
typedef struct
{
  GQueue waiters;       /* of DroverBacklogEntry */
  DroverFuture *holder; /* a reference; NULL if the task that holds the key has no future */
} KeyQueue;

static void
free_key_queue (gpointer data)
{
  KeyQueue *queue = data;

  g_clear_pointer (&queue->holder, drover_future_unref);
  g_free (queue);
}

static KeyQueue *
find_queue_locked (DroverExecutor *self, const char *key)
{
  return self->keys.queues != NULL ? g_hash_table_lookup (self->keys.queues, key) : NULL;
}

static void
set_holder (KeyQueue *queue, const DroverTask *task)
{
  g_clear_pointer (&queue->holder, drover_future_unref);
  if (task->tag & TASK_FUTURE)
    queue->holder = drover_future_ref (task->data);
}

static void
set_waiter_count_locked (DroverExecutor *self, guint waiter_count)
{
  if (self->keys.waiter_count == 0 && waiter_count > 0)
    drover_executor_set_admission_flag_locked (self, ADMISSION_KEY_WAITERS);
  else if (self->keys.waiter_count > 0 && waiter_count == 0)
    drover_executor_clear_admission_flag_locked (self, ADMISSION_KEY_WAITERS);

  self->keys.waiter_count = waiter_count;
}

gboolean
drover_executor_acquire_key_locked (DroverExecutor *self, const char *key, DroverBacklogEntry *entry)
{
  if (self->keys.queues == NULL)
    self->keys.queues =
        g_hash_table_new_full (g_str_hash, g_str_equal, (GDestroyNotify) g_ref_string_release, free_key_queue);

  KeyQueue *queue = find_queue_locked (self, key);

  if (queue == NULL)
    {
      queue = g_new0 (KeyQueue, 1);
      set_holder (queue, &entry->task);
      g_hash_table_insert (self->keys.queues, g_ref_string_acquire ((char *) key), queue);
      return TRUE;
    }

  g_queue_push_tail_link (&queue->waiters, &entry->link);
  set_waiter_count_locked (self, self->keys.waiter_count + 1);
  return FALSE;
}

DroverFuture *
drover_executor_get_key_holder (DroverExecutor *self, const char *key)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  KeyQueue *queue = find_queue_locked (self, key);
  DroverFuture *holder = queue != NULL ? queue->holder : NULL;

  if (holder == NULL || holder->kind != FUTURE_KIND_TASK || drover_future_is_periodic (holder))
    return NULL;

  return drover_future_ref (holder);
}

void
drover_executor_release_key_locked (DroverExecutor *self, const char *key, DroverFuture *future)
{
  KeyQueue *queue = find_queue_locked (self, key);

  if (queue == NULL || queue->holder != future)
    return;

  /* A cancelled waiter goes to the backlog only to be discarded, and does not hold the key. */
  while (queue->waiters.head != NULL)
    {
      DroverBacklogEntry *entry = g_queue_pop_head_link (&queue->waiters)->data;

      /* In this order, so that an admission flag is set throughout and no submitter takes the waiter's slot. */
      drover_executor_append_entry_locked (self, entry);
      set_waiter_count_locked (self, self->keys.waiter_count - 1);
      if (!drover_backlog_entry_is_released (entry))
        {
          set_holder (queue, &entry->task);
          return;
        }
    }

  g_hash_table_remove (self->keys.queues, key);
}

void
drover_executor_release_key (DroverExecutor *self, const char *key, DroverFuture *future)
{
  tsan_release (&self->keys);
  g_mutex_lock (&self->lock);
  drover_executor_release_key_locked (self, key, future);

  /* A task that runs on its caller has no sequence number, so the runner may have suspended meanwhile. */
  if (self->backlog.entries.head != NULL)
    drover_executor_ensure_resumed_locked (self, NULL);
  drover_executor_update_state_and_unlock (self);
}

void
drover_executor_take_key_waiters_locked (DroverExecutor *self, gboolean only_cancelled, GQueue *entries)
{
  guint previous_length = entries->length;
  GHashTableIter iterator;
  KeyQueue *queue;

  if (self->keys.waiter_count == 0)
    return;

  g_hash_table_iter_init (&iterator, self->keys.queues);
  while (g_hash_table_iter_next (&iterator, NULL, (gpointer *) &queue))
    if (only_cancelled)
      drover_backlog_entries_remove_cancelled (&queue->waiters, entries);
    else
      while (queue->waiters.head != NULL)
        g_queue_push_tail_link (entries, g_queue_pop_head_link (&queue->waiters));

  set_waiter_count_locked (self, self->keys.waiter_count - (entries->length - previous_length));
}
