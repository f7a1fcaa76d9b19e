/* The manager's list of live pools, and draining or abandoning them all together.
 *
 * A draining pool accepts tasks only from tasks of the same manager, and is included in `busy_count` while it is not
 * quiescent. A task makes the pool to which it submits busy before its own pool can become quiescent. So `busy_count`
 * reaches 0 only when no pool has a task, and then none can be submitted. begin_drain () holds one count itself while
 * it iterates over the pools. A pool that has continuations or callbacks adds one more: see hold-private.h. */

#include "executor-manager-private.h"
#include "executor/pool/hold-private.h"
#include "manager-state-private.h"

gboolean
drover_executor_manager_add_pool (DroverExecutorManager *self, DroverExecutor *pool, GError **error)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  g_mutex_lock (&priv->lock);

  gboolean joins_drain = priv->state == MANAGER_DRAINING && drover_executor_manager_owns_current_thread (self);
  gboolean is_added = joins_drain || priv->state < MANAGER_DRAINING;

  if (is_added)
    {
      if (priv->state != MANAGER_OPEN)
        drover_executor_reject_periodic (pool);
      drover_executor_set_timing_enabled (pool, load_relaxed (&priv->timing_count) > 0);
      pool->owner_entry.link.data = pool;
      g_queue_push_tail_link (&priv->pools, &pool->owner_entry.link);
      pool->owner_entry.is_in_drain = joins_drain;
      priv->drain_pool_count += joins_drain;
    }
  g_mutex_unlock (&priv->lock);

  if (joins_drain)
    drover_executor_begin_drain (pool);
  if (!is_added)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                 "cannot create the pool \"%s\" during or after a shutdown", pool->group.name);

  return is_added;
}

/* Returns the drain's promise, if @pool was the last that the drain waited for. */
DroverFuture *
drover_executor_manager_remove_pool (gpointer manager, DroverExecutor *pool)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (manager);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (pool->owner_entry.link.data != NULL)
    g_queue_unlink (&priv->pools, &pool->owner_entry.link);

  return pool->owner_entry.is_in_drain && --priv->drain_pool_count == 0 ? g_steal_pointer (&priv->drained) : NULL;
}

static GPtrArray *
list_pools_locked (DroverExecutorManagerPrivate *priv)
{
  GPtrArray *pools = g_ptr_array_new_full (priv->pools.length, g_object_unref);

  for (GList *link = priv->pools.head; link != NULL; link = link->next)
    g_ptr_array_add (pools, g_object_ref (link->data));

  return pools;
}

/**
 * drover_executor_manager_list_pools:
 * @self: a manager
 *
 * Returns: (transfer container) (element-type DroverExecutor): its pools that have not terminated, oldest first
 *
 * Since: 0.1
 */
GPtrArray *
drover_executor_manager_list_pools (DroverExecutorManager *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), NULL);

  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  if (!drover_executor_manager_check_generation (self, NULL))
    return g_ptr_array_new ();

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  return list_pools_locked (priv);
}

void
drover_executor_manager_shut_down_drained_pools (gpointer manager)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (manager);
  g_autoptr (GPtrArray) pools = g_ptr_array_new_with_free_func (g_object_unref);

  /* A quiescent pool can be busy for a moment while it is shut down, and cause another call; `is_shutdown_pending`
   * makes that call do nothing. `busy_count` is read again because a new drain may have incremented it, under this
   * lock. */
  g_mutex_lock (&priv->lock);
  if (priv->is_shutdown_pending && atomic_load (&priv->pool_owner.busy_count) == 0)
    {
      priv->is_shutdown_pending = FALSE;
      for (GList *link = priv->pools.head; link != NULL; link = link->next)
        if (((DroverExecutor *) link->data)->owner_entry.is_in_drain)
          g_ptr_array_add (pools, g_object_ref (link->data));
      if (priv->state == MANAGER_DRAINING)
        priv->state = MANAGER_CLOSED;
    }
  g_mutex_unlock (&priv->lock);

  for (guint i = 0; i < pools->len; i++)
    drover_executor_shutdown (pools->pdata[i]);
}

/* Returns a promise that is completed when all the pools have terminated. */
static DroverFuture *
begin_drain (DroverExecutorManager *self)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  drover_hold_release_entered ();
  g_mutex_lock (&priv->lock);

  g_autoptr (GPtrArray) pools = list_pools_locked (priv);
  DroverFuture *drained = priv->drained != NULL ? drover_future_ref (priv->drained) : drover_future_new_promise ();

  if (pools->len == 0)
    drover_future_resolve (drained, NULL, NULL);
  else if (priv->drained == NULL)
    priv->drained = drover_future_ref (drained);

  for (guint i = 0; i < pools->len; i++)
    ((DroverExecutor *) pools->pdata[i])->owner_entry.is_in_drain = TRUE;
  priv->drain_pool_count = pools->len;
  priv->state = MAX (priv->state, MANAGER_DRAINING);
  priv->is_shutdown_pending = TRUE;
  drover_pool_owner_add_busy (&priv->pool_owner, 1);
  g_mutex_unlock (&priv->lock);

  for (guint i = 0; i < pools->len; i++)
    drover_executor_begin_drain (pools->pdata[i]);
  if (drover_pool_owner_add_busy (&priv->pool_owner, -1))
    drover_executor_manager_shut_down_drained_pools (self);

  return drained;
}

/**
 * drover_executor_manager_drain:
 * @self: a manager
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): ends the wait, and not the drain; %NULL means the running task's cancellable
 * @error: %G_IO_ERROR_TIMED_OUT, %G_IO_ERROR_CANCELLED, or %G_IO_ERROR_WOULD_BLOCK in a task of one of its pools
 *
 * Terminates all the manager's pools without losing a task. Periodic tasks are cancelled and external submitters are
 * rejected, while a running task of any of the pools may still submit to any other. When all pools are idle at the same
 * time, with no timer left, they are shut down. It may be called again, also after drover_executor_manager_abandon().
 *
 * It also waits for continuations, and for the callbacks of drover_future_wait_async(). If the caller has started such
 * a wait, this call and the caller's later waits dispatch its thread-default main context.
 *
 * Returns: whether every pool has terminated, and its threads have exited
 *
 * Since: 0.1
 */
gboolean
drover_executor_manager_drain (DroverExecutorManager *self, gint64 timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR_MANAGER (self), FALSE);

  if (!drover_executor_manager_check_generation (self, error))
    return FALSE;

  g_autoptr (DroverFuture) drained = begin_drain (self);

  if (drover_executor_manager_owns_current_thread (self))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK, "a task cannot wait for its own pool to drain");
      return FALSE;
    }

  drover_holds_bind_recorded_context ();
  if (!drover_future_wait (drained, timeout, cancellable, error))
    return FALSE;

  drover_thread_reaper_join (&drover_executor_manager_get_private (self)->pool_owner.reaper);
  return TRUE;
}

/**
 * drover_executor_manager_drain_async:
 * @self: a manager
 * @cancellable: (nullable): ends the wait, and not the drain
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * The asynchronous form of drover_executor_manager_drain().
 *
 * Since: 0.1
 */
void
drover_executor_manager_drain_async (DroverExecutorManager *self, GCancellable *cancellable,
                                     GAsyncReadyCallback callback, gpointer user_data)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));

  GError *error = NULL;

  if (!drover_executor_manager_check_generation (self, &error))
    {
      g_task_report_error (self, callback, user_data, drover_executor_manager_drain_async, error);
      return;
    }

  g_autoptr (DroverFuture) drained = begin_drain (self);

  drover_future_await_promise (drained, -1, g_task_new (self, cancellable, callback, user_data));
}

/**
 * drover_executor_manager_drain_finish:
 * @self: a manager
 * @result: the result passed to the callback
 * @error: %G_IO_ERROR_CANCELLED
 *
 * Returns: whether every pool has terminated, and its threads have exited
 *
 * Since: 0.1
 */
gboolean
drover_executor_manager_drain_finish (DroverExecutorManager *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, self), FALSE);

  if (!g_task_propagate_boolean (G_TASK (result), error))
    return FALSE;

  drover_thread_reaper_join (&drover_executor_manager_get_private (self)->pool_owner.reaper);
  return TRUE;
}

/* Raises the manager's state to at least @state, and returns the pools that exist at that moment. */
static GPtrArray *
advance_state (DroverExecutorManager *self, DroverManagerState state)
{
  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);

  if (!drover_executor_manager_check_generation (self, NULL))
    return g_ptr_array_new ();

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  priv->state = MAX (priv->state, state);
  return list_pools_locked (priv);
}

void
drover_executor_manager_cancel_periodic (DroverExecutorManager *self)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));

  g_autoptr (GPtrArray) pools = advance_state (self, MANAGER_REJECTS_PERIODIC);

  for (guint i = 0; i < pools->len; i++)
    drover_executor_cancel_periodic (pools->pdata[i]);
}

/**
 * drover_executor_manager_abandon:
 * @self: a manager
 *
 * Does what drover_executor_shutdown_now() does to every pool, and emits #DroverExecutorManager::task-abandoned for
 * each task that this abandons. It never blocks.
 *
 * Since: 0.1
 */
void
drover_executor_manager_abandon (DroverExecutorManager *self)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));

  g_autoptr (GPtrArray) pools = advance_state (self, MANAGER_CLOSED);

  for (guint i = 0; i < pools->len; i++)
    drover_executor_shutdown (pools->pdata[i]);

  for (guint i = 0; i < pools->len; i++)
    {
      g_autoptr (GPtrArray) tasks = drover_executor_abandon_queued (pools->pdata[i]);

      drover_executor_manager_emit_task_abandoned (self, pools->pdata[i], tasks);
    }

  for (guint i = 0; i < pools->len; i++)
    {
      g_autoptr (GPtrArray) chains = g_ptr_array_new_with_free_func (drover_task_discard);

      drover_holds_abandon (pools->pdata[i], TRUE, chains);
      drover_executor_manager_emit_task_abandoned (self, pools->pdata[i], chains);
    }

  for (guint i = 0; i < pools->len; i++)
    drover_executor_cancel_running (pools->pdata[i]);
}

void
drover_executor_manager_reopen (DroverExecutorManager *self)
{
  g_return_if_fail (DROVER_IS_EXECUTOR_MANAGER (self));

  DroverExecutorManagerPrivate *priv = drover_executor_manager_get_private (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  priv->state = MANAGER_OPEN;
}

gboolean
drover_executor_manager_check_process (DroverExecutorManager *self, GError **error)
{
  return drover_executor_manager_check_generation (self, error);
}

/* Returns whether @pools have timers, none due by @deadline, and no other task. Sums their finished tasks. */
static gboolean
has_only_timers_after (GPtrArray *pools, gint64 deadline, guint64 *finished_count)
{
  gboolean has_timers = FALSE;

  for (guint i = 0; i < pools->len; i++)
    {
      DroverExecutor *pool = pools->pdata[i];
      DroverExecutorCounters counters;

      /* A task moves from the timers to the queue, so reading them in that order does not miss it. */
      if (pool->timers != NULL && pool->timers->get_next_due_time (pool->timers) <= deadline)
        return FALSE;

      drover_executor_get_counters (pool, &counters);
      if (counters.active + counters.queued > 0)
        return FALSE;

      has_timers |= counters.scheduled > 0;
      *finished_count += counters.completed + counters.failed;
    }

  return has_timers;
}

gboolean
drover_executor_manager_has_only_timers_after (DroverExecutorManager *self, gint64 deadline)
{
  guint64 finished_counts[2] = { 0 };

  /* A task can submit to a pool that a pass has read, and finish before its own is read. The second pass sees that. */
  for (gsize i = 0; i < G_N_ELEMENTS (finished_counts); i++)
    {
      g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (self);

      if (!has_only_timers_after (pools, deadline, &finished_counts[i]))
        return FALSE;
    }

  return finished_counts[0] == finished_counts[1];
}
