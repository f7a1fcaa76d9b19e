/* Shuts down one of a manager's pools, and logs the progress. */

#include "manager-state-private.h"

#include <drover/base/drover-log.h>

#define LOGGER "drover.pools"
constexpr gint64 PROGRESS_INTERVAL_US = 2 * G_TIME_SPAN_SECOND;

/**
 * drover_executor_manager_shutdown:
 * @self: a manager
 * @pool: one of its pools
 *
 * Does what drover_executor_shutdown() does.
 *
 * Since: 0.1
 */
void
drover_executor_manager_shutdown (DroverExecutorManager *self, DroverExecutor *pool)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (pool));
  g_return_if_fail (pool->owner->object == self);

  drover_executor_shutdown (pool);
}

/**
 * drover_executor_manager_shutdown_now:
 * @self: a manager
 * @pool: one of its pools
 *
 * Does what drover_executor_shutdown_now() does, and emits #DroverExecutorManager::task-abandoned for each task.
 *
 * Returns: (transfer container) (element-type DroverTask): the tasks that will never run
 *
 * Since: 0.1
 */
GPtrArray *
drover_executor_manager_shutdown_now (DroverExecutorManager *self, DroverExecutor *pool)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (pool), NULL);
  g_return_val_if_fail (pool->owner->object == self, NULL);

  GPtrArray *tasks = drover_executor_shutdown_now (pool);

  drover_executor_manager_emit_task_abandoned (self, pool, tasks);
  return tasks;
}

static void
log_progress (DroverExecutor *pool, gint64 start)
{
  DroverExecutorCounters counters;

  drover_executor_get_counters (pool, &counters);
  drover_log (DROVER_LOG_LEVEL_INFO, LOGGER,
              "Waited %" G_GINT64_FORMAT " s for the pool \"%s\" to terminate: %" G_GUINT64_FORMAT
              " running, %" G_GUINT64_FORMAT " waiting",
              (g_get_monotonic_time () - start) / G_TIME_SPAN_SECOND, pool->group.name, counters.active,
              counters.queued + counters.scheduled);
}

/**
 * drover_executor_manager_await_termination:
 * @self: a manager
 * @pool: one of its pools
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): as for drover_executor_await_termination()
 * @error: as for drover_executor_await_termination()
 *
 * Like drover_executor_await_termination(), but logs the number of remaining tasks every two seconds.
 *
 * Returns: whether the pool has terminated
 *
 * Since: 0.1
 */
gboolean
drover_executor_manager_await_termination (DroverExecutorManager *self, DroverExecutor *pool, gint64 timeout,
                                           GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (pool), FALSE);
  g_return_val_if_fail (pool->owner->object == self, FALSE);

  gint64 start = g_get_monotonic_time ();

  for (gint64 remaining_time = timeout < 0 ? G_MAXINT64 : timeout;; remaining_time -= PROGRESS_INTERVAL_US)
    {
      g_autoptr (GError) cause = NULL;

      if (drover_executor_await_termination (pool, MIN (remaining_time, PROGRESS_INTERVAL_US), cancellable, &cause))
        return TRUE;

      if (remaining_time <= PROGRESS_INTERVAL_US || !g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
        {
          g_propagate_error (error, g_steal_pointer (&cause));
          return FALSE;
        }

      log_progress (pool, start);
    }
}

/**
 * drover_executor_manager_shutdown_graceful:
 * @self: a manager
 * @pool: one of its pools
 * @cancellable: (nullable): ends the wait without forcing the shutdown; %NULL means the running task's cancellable
 * @error: %DROVER_ERROR_ABANDONED if the pool terminated only after it was forced, %G_IO_ERROR_TIMED_OUT if it did not
 *   terminate even then, or as for drover_executor_await_termination()
 *
 * Shuts a pool down and waits for up to #DroverExecutorManager:shutdown-await-termination. If that timeout expires, it
 * forces the shutdown with drover_executor_manager_shutdown_now(), and waits for the same time again.
 *
 * Returns: whether the pool finished all that it had accepted, and terminated
 *
 * Since: 0.1
 */
gboolean
drover_executor_manager_shutdown_graceful (DroverExecutorManager *self, DroverExecutor *pool, GCancellable *cancellable,
                                           GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (pool), FALSE);
  g_return_val_if_fail (pool->owner->object == self, FALSE);

  g_autoptr (GError) cause = NULL;
  gint64 timeout_ms;

  g_object_get (self, "shutdown-await-termination", &timeout_ms, NULL);
  drover_executor_shutdown (pool);
  if (drover_executor_manager_await_termination (self, pool, timeout_ms * 1000, cancellable, &cause))
    return TRUE;

  if (!g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
    {
      g_propagate_error (error, g_steal_pointer (&cause));
      return FALSE;
    }

  DroverExecutorCounters counters;

  g_ptr_array_unref (drover_executor_manager_shutdown_now (self, pool));
  drover_executor_get_counters (pool, &counters);

  g_autofree char *message =
      g_strdup_printf ("the pool \"%s\" was forced to shut down after %" G_GINT64_FORMAT
                       " ms (shutdown-await-termination), and abandoned %" G_GUINT64_FORMAT " tasks",
                       pool->group.name, timeout_ms, counters.abandoned);

  drover_log_text (DROVER_LOG_LEVEL_WARN, LOGGER, message, -1);
  if (drover_executor_manager_await_termination (self, pool, timeout_ms * 1000, cancellable, error))
    g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_ABANDONED, message);
  else
    g_prefix_error (error, "%s; its running tasks have not finished: ", message);

  return FALSE;
}

static void
shut_down_in_thread (GTask *task, gpointer manager, gpointer pool, GCancellable *cancellable)
{
  GError *error = NULL;

  if (drover_executor_manager_shutdown_graceful (manager, pool, cancellable, &error))
    g_task_return_boolean (task, TRUE);
  else
    g_task_return_error (task, error);
}

/**
 * drover_executor_manager_shutdown_graceful_async:
 * @self: a manager
 * @pool: one of its pools, which rejects tasks by the time that this returns
 * @cancellable: (nullable): ends the wait without forcing the shutdown
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * Does what drover_executor_manager_shutdown_graceful() does, on one of GIO's threads.
 *
 * Since: 0.1
 */
void
drover_executor_manager_shutdown_graceful_async (DroverExecutorManager *self, DroverExecutor *pool,
                                                 GCancellable *cancellable, GAsyncReadyCallback callback,
                                                 gpointer user_data)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (pool));
  g_return_if_fail (pool->owner->object == self);

  g_autoptr (GTask) task = g_task_new (self, cancellable, callback, user_data);

  drover_executor_shutdown (pool);
  g_task_set_task_data (task, g_object_ref (pool), g_object_unref);
  g_task_run_in_thread (task, shut_down_in_thread);
}

/**
 * drover_executor_manager_shutdown_graceful_finish:
 * @self: a manager
 * @result: the result passed to the callback
 * @error: as for drover_executor_manager_shutdown_graceful()
 *
 * Returns: whether the pool finished all that it had accepted, and terminated
 *
 * Since: 0.1
 */
gboolean
drover_executor_manager_shutdown_graceful_finish (DroverExecutorManager *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, self), FALSE);

  return g_task_propagate_boolean (G_TASK (result), error);
}
