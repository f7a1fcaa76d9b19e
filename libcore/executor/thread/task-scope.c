/* Registers and cancels running tasks. See task-scope-private.h for the protocol. */

#include "task-scope-private.h"

#include <sched.h>

/* Any thread may call it for a registered scope. */
static GCancellable *
ensure_cancellable (DroverTaskScope *self)
{
  GCancellable *existing = atomic_load (&self->cancellable);

  if (existing != NULL)
    return existing;

  GCancellable *cancellable = g_cancellable_new ();

  if (!atomic_compare_exchange_strong (&self->cancellable, &existing, cancellable))
    {
      g_object_unref (cancellable);
      return existing;
    }

  drover_task_scope_register (self);
  if (drover_task_scope_is_cancelled (self))
    g_cancellable_cancel (cancellable);
  return cancellable;
}

static void
on_parent_cancelled (GCancellable *parent_cancellable, gpointer scope)
{
  g_autoptr (GCancellable) cancellable = drover_task_scope_interrupt (scope);

  g_cancellable_cancel (cancellable);
}

void
drover_task_scope_register (DroverTaskScope *self)
{
  if (self->shard != NULL)
    return;

  self->shard = &self->registry->shards[(guint) sched_getcpu () % TASK_SCOPE_SHARD_COUNT];
  self->link.data = self;
  g_mutex_lock (&self->shard->lock);
  g_queue_push_tail_link (&self->shard->scopes, &self->link);
  g_mutex_unlock (&self->shard->lock);

  if (self->future != NULL)
    self->registry->hooks->set_scope (self->future, self);
  if (self->parent != NULL)
    self->parent_handler_id =
        g_cancellable_connect (ensure_cancellable (self->parent), G_CALLBACK (on_parent_cancelled), self, NULL);
}

void
drover_task_scope_unregister (DroverTaskScope *self)
{
  if (self->parent != NULL)
    g_cancellable_disconnect (atomic_load (&self->parent->cancellable), self->parent_handler_id);
  if (self->future != NULL)
    self->registry->hooks->set_scope (self->future, NULL);

  g_mutex_lock (&self->shard->lock);
  g_queue_unlink (&self->shard->scopes, &self->link);
  g_mutex_unlock (&self->shard->lock);
  self->shard = NULL;
  store_relaxed (&self->has_seen_shutdown, FALSE);

  if (load_relaxed (&self->cancellable) != NULL)
    g_object_unref (atomic_exchange (&self->cancellable, NULL));
}

gboolean
drover_task_scope_is_cancelled (DroverTaskScope *self)
{
  for (DroverTaskScope *scope = self; scope != NULL; scope = scope->parent)
    if (G_UNLIKELY (atomic_load (&scope->registry->is_cancelled)))
      {
        if (self->parent == NULL)
          {
            drover_task_scope_register (self);
            store_relaxed (&self->has_seen_shutdown, TRUE);
          }
        return TRUE;
      }
    else if (scope->future != NULL && scope->registry->hooks->is_interrupted (scope->future))
      return TRUE;

  return FALSE;
}

GCancellable *
drover_task_scope_interrupt (DroverTaskScope *self)
{
  GCancellable *cancellable = atomic_load (&self->cancellable);

  drover_thread_unpark (self->thread);
  return cancellable != NULL ? g_object_ref (cancellable) : NULL;
}

void
drover_task_scope_registry_cancel (DroverTaskScopeRegistry *self)
{
  g_autoptr (GPtrArray) cancellables = g_ptr_array_new_with_free_func (g_object_unref);

  atomic_store (&self->is_cancelled, TRUE);
  for (DroverTaskScopeShard *shard = self->shards; shard < self->shards + TASK_SCOPE_SHARD_COUNT; shard++)
    {
      g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&shard->lock);

      for (GList *link = shard->scopes.head; link != NULL; link = link->next)
        {
          GCancellable *cancellable = drover_task_scope_interrupt (link->data);

          if (cancellable != NULL)
            g_ptr_array_add (cancellables, cancellable);
        }
    }

  for (guint i = 0; i < cancellables->len; i++)
    g_cancellable_cancel (cancellables->pdata[i]);
}

/**
 * drover_thread_is_cancelled:
 *
 * Checks for cancellation. It is cheap enough for a long-running task to call periodically.
 *
 * Returns: whether the calling thread runs a task that has been cancelled, by its future or by a forced shutdown
 *
 * Since: 0.1
 */
gboolean
drover_thread_is_cancelled (void)
{
  DroverTaskScope *scope = drover_task_scope_get_current ();

  return scope != NULL && drover_task_scope_is_cancelled (scope);
}

/**
 * drover_thread_get_cancellable:
 *
 * Gets the running task's cancellable, to pass to GIO. drover_future_cancel() and a forced shutdown cancel it.
 *
 * Returns: (nullable) (transfer none): the cancellable, valid until the task ends; %NULL outside a task
 *
 * Since: 0.1
 */
GCancellable *
drover_thread_get_cancellable (void)
{
  DroverTaskScope *scope = drover_task_scope_get_current ();

  return scope != NULL ? ensure_cancellable (scope) : NULL;
}
