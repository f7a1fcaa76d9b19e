/* Shuts one pool down, gracefully or by force, and waits for its termination. See executor-private.h for the states. */

#include "admission-private.h"
#include "hold-private.h"

gboolean
drover_executor_reject_periodic (DroverExecutor *self)
{
  return !atomic_exchange (&self->rejects_periodic, TRUE);
}

void
drover_executor_cancel_periodic (DroverExecutor *self)
{
  if (!drover_executor_reject_periodic (self) || self->timers == NULL)
    return;

  g_autoptr (GPtrArray) futures = self->timers->take_all (self->timers, TRUE);

  for (guint i = 0; i < futures->len; i++)
    drover_future_finish_cancellation (futures->pdata[i]);
}

/* @flag is ADMISSION_DRAINING or ADMISSION_SHUT_DOWN. */
static void
close_admission (DroverExecutor *self, guint flag)
{
  drover_executor_cancel_periodic (self);

  /* The first shutdown takes a reference, which termination drops. */
  g_mutex_lock (&self->lock);
  if (!(drover_executor_set_admission_flag_locked (self, flag) & ADMISSION_SHUT_DOWN) && flag == ADMISSION_SHUT_DOWN)
    g_object_ref (self);

  drover_executor_wake_all_submitters_locked (self);
  drover_executor_update_state_and_unlock (self);
}

void
drover_executor_begin_drain (DroverExecutor *self)
{
  close_admission (self, ADMISSION_DRAINING);
}

/**
 * drover_executor_shutdown:
 * @self: a pool
 *
 * Rejects further tasks, and cancels periodic ones. Accepted tasks still run, timers when they are due, and then the
 * pool's threads exit. It never blocks, so one of the pool's own tasks may call it. Dropping the last reference to a
 * pool does the same.
 *
 * Since: 0.1
 */
void
drover_executor_shutdown (DroverExecutor *self)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (self));

  if (drover_check_fork_generation (self->generation, NULL))
    close_admission (self, ADMISSION_SHUT_DOWN);
}

/* Removes the tasks that have not started. Returns those of the runner's queue and then those of the backlog, and
 * stores the timers' futures in @timers, and the number of the runner's tasks in @runner_task_count. */
static GArray *
take_unstarted_tasks (DroverExecutor *self, GPtrArray **timers, guint *runner_task_count)
{
  GArray *tasks = g_array_new (FALSE, FALSE, sizeof (DroverTask));
  DroverTask task;

  /* Tasks move from the timers through the backlog to the runner's queue, so emptying them in that order misses
   * none. */
  g_mutex_lock (&self->config.lock);
  *timers = self->timers != NULL ? self->timers->take_all (self->timers, FALSE) : g_ptr_array_new ();

  g_autoptr (GArray) backlog = drover_executor_take_backlog (self);

  while (self->methods->take_back (self->runner, &task))
    g_array_append_val (tasks, task);
  g_mutex_unlock (&self->config.lock);

  *runner_task_count = tasks->len;
  return g_array_append_vals (tasks, backlog->data, backlog->len);
}

/* Publishes a future in FUTURE_CANCELLING, and moves its data to a task in @report. A periodic task is not lost work,
 * so it is only cancelled. */
static void
abandon_future (DroverExecutor *self, DroverFuture *future, GPtrArray *report)
{
  if (drover_future_is_periodic (future) || self->hides_futures)
    {
      drover_executor_record_cancelled (self);
      drover_future_finish_cancellation (future);
      return;
    }

  DroverTask task = { future->func, g_steal_pointer (&future->data), future->destroy, TASK_PLAIN };

  g_ptr_array_add (report, drover_task_copy (&task));
  drover_executor_record_abandoned (self);
  drover_future_publish (future, DROVER_FUTURE_STATE_CANCELLED);
}

static void
abandon_task (DroverExecutor *self, DroverTask *task, GPtrArray *report)
{
  if (task->tag & TASK_FUTURE)
    {
      g_autoptr (DroverFuture) future = task->data;

      if (drover_future_try_transition (future, DROVER_FUTURE_STATE_PENDING, FUTURE_CANCELLING))
        abandon_future (self, future, report);
      else
        drover_executor_record_skipped_future (self, future);
      return;
    }

  drover_task_options_free (drover_task_unwrap (task));
  if (drover_team_is_helper_data (&self->team, task->data))
    drover_executor_record_cancelled (self);
  else
    drover_executor_record_abandoned (self);

  if (task->tag & TASK_PLAIN)
    g_ptr_array_add (report, drover_task_copy (task));
  else if (task->notify != NULL)
    ((DroverTaskFunc) task->notify) (task->data);
}

GPtrArray *
drover_executor_abandon_queued (DroverExecutor *self)
{
  GPtrArray *report = g_ptr_array_new_with_free_func (drover_task_discard);
  g_autoptr (GPtrArray) timers = NULL;

  drover_executor_shutdown (self);
  g_mutex_lock (&self->lock);
  if (self->lifecycle.is_stopping)
    {
      g_mutex_unlock (&self->lock);
      return report;
    }
  drover_executor_add_pending_locked (self);
  g_mutex_unlock (&self->lock);

  guint runner_task_count;
  g_autoptr (GArray) tasks = take_unstarted_tasks (self, &timers, &runner_task_count);

  tsan_acquire (&self->admission);
  for (guint i = 0; i < tasks->len; i++)
    {
      DroverTask *task = &g_array_index (tasks, DroverTask, i);

      abandon_task (self, task, report);
      if (i >= runner_task_count || (task->tag & TASK_LOCAL))
        drover_executor_record_unsequenced_finished (self, 1);
      else
        drover_executor_increment_finished (self);
    }

  for (guint i = 0; i < timers->len; i++)
    abandon_future (self, timers->pdata[i], report);
  drover_executor_record_unsequenced_finished (self, timers->len);

  drover_executor_remove_pending (self);
  return report;
}

void
drover_executor_cancel_running (DroverExecutor *self)
{
  drover_task_scope_registry_cancel (&self->scopes);
}

/**
 * drover_executor_shutdown_now:
 * @self: a pool
 *
 * Shuts the pool down, abandons its queued tasks and timers, and cancels the tasks that are running. It never blocks,
 * and kills no thread. The futures of the abandoned tasks become cancelled. Tasks from drover_executor_offer() and
 * drover_executor_enqueue() are not in the result: their `not_run` is called instead.
 *
 * Returns: (transfer container) (element-type DroverTask): the abandoned tasks, in the order in which they would have
 *   run. Their destroy notifies are called when the array is freed.
 *
 * Since: 0.1
 */
GPtrArray *
drover_executor_shutdown_now (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), NULL);

  if (!drover_check_fork_generation (self->generation, NULL))
    return g_ptr_array_new ();

  g_autoptr (DroverExecutor) self_reference = g_object_ref (self);
  GPtrArray *report = drover_executor_abandon_queued (self);

  drover_holds_abandon (self, FALSE, report);
  drover_executor_cancel_running (self);
  return report;
}

/**
 * drover_executor_is_shut_down:
 * @self: a pool
 *
 * Returns: whether it rejects every task
 *
 * Since: 0.1
 */
gboolean
drover_executor_is_shut_down (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), FALSE);

  return (atomic_load (&self->admission.state) & ADMISSION_SHUT_DOWN)
         || !drover_check_fork_generation (self->generation, NULL);
}

/**
 * drover_executor_is_terminated:
 * @self: a pool
 *
 * Returns: whether it is shut down, and its tasks and threads have ended
 *
 * Since: 0.1
 */
gboolean
drover_executor_is_terminated (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), FALSE);

  return drover_future_get_phase (self->terminated) == DROVER_FUTURE_STATE_COMPLETED;
}

/**
 * drover_executor_await_termination:
 * @self: a pool
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): ends the wait; %NULL means the running task's cancellable, if there is one
 * @error: %G_IO_ERROR_TIMED_OUT, %G_IO_ERROR_CANCELLED, or %G_IO_ERROR_WOULD_BLOCK in one of the pool's own tasks
 *
 * Waits until the pool has been shut down, and its tasks and threads have ended.
 *
 * Returns: whether the pool has terminated
 *
 * Since: 0.1
 */
gboolean
drover_executor_await_termination (DroverExecutor *self, gint64 timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), FALSE);

  if (!drover_check_fork_generation (self->generation, error))
    return FALSE;

  if (drover_executor_owns_current_thread (self))
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK,
                   "a task of the pool \"%s\" cannot wait for that pool's termination", self->group.name);
      return FALSE;
    }

  if (!drover_future_wait (self->terminated, timeout, cancellable, error))
    return FALSE;

  drover_thread_reaper_join (&self->owner->reaper);
  return TRUE;
}

/**
 * drover_executor_await_termination_async:
 * @self: a pool
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): ends the wait
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * The asynchronous form of drover_executor_await_termination().
 *
 * Since: 0.1
 */
void
drover_executor_await_termination_async (DroverExecutor *self, gint64 timeout, GCancellable *cancellable,
                                         GAsyncReadyCallback callback, gpointer user_data)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (self));

  drover_future_await_promise (self->terminated, timeout, g_task_new (self, cancellable, callback, user_data));
}

/**
 * drover_executor_await_termination_finish:
 * @self: a pool
 * @result: the result passed to the callback
 * @error: %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED
 *
 * Returns: whether the pool has terminated
 *
 * Since: 0.1
 */
gboolean
drover_executor_await_termination_finish (DroverExecutor *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, self), FALSE);

  if (!g_task_propagate_boolean (G_TASK (result), error))
    return FALSE;

  drover_thread_reaper_join (&self->owner->reaper);
  return TRUE;
}
