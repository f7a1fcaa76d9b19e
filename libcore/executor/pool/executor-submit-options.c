/* The submit functions that take a DroverTaskOptions. Those without one come here if the caller has task-local
 * values. */

#include "admission-private.h"

static DroverTask
create_task (DroverExecutor *self, const DroverTaskOptions *options, gpointer func, gpointer data, gpointer notify,
             guint flags)
{
  DroverTask task = { func, data, notify, flags };

  if (drover_executor_needs_options (self, options))
    drover_task_wrap (&task, options);
  task.tag = drover_executor_create_tag (self, task.tag);
  return task;
}

/**
 * drover_executor_execute_with_options: (skip)
 * @self: a pool
 * @options: (nullable): the task's options, which are copied
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, after @func or instead of it, even if this call fails.
 * @error: as for drover_executor_execute()
 *
 * Like drover_executor_execute(), with options. Language bindings use drover_executor_attempt_with_options().
 *
 * Returns: whether the task was accepted, or has been run
 *
 * Since: 0.2
 */
gboolean
drover_executor_execute_with_options (DroverExecutor *self, const DroverTaskOptions *options, DroverTaskFunc func,
                                      gpointer data, GDestroyNotify destroy, GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  DroverTask task = create_task (self, options, func, data, destroy, TASK_PLAIN);

  if (drover_executor_admit (self, &task, drover_task_options_get_submit_mode (options), error))
    return TRUE;

  drover_task_options_free (drover_task_unwrap (&task));
  if (destroy != NULL)
    destroy (data);
  return FALSE;
}

/**
 * drover_executor_offer_with_options: (skip)
 * @self: a pool
 * @options: (nullable): the task's options, which are copied
 * @func: the task
 * @data: for @func and @not_run
 * @not_run: (nullable): called instead of @func if a forced shutdown abandons the task, or its deadline passes
 * @error: as for drover_executor_offer()
 *
 * Like drover_executor_offer(), with options. For a task with a key, the result is never %DROVER_OFFER_RUN_HERE.
 *
 * Returns: whether the task was queued, or else what the rejection policy requires of the caller
 *
 * Since: 0.2
 */
DroverOffer
drover_executor_offer_with_options (DroverExecutor *self, const DroverTaskOptions *options, DroverTaskFunc func,
                                    gpointer data, DroverTaskFunc not_run, GError **error)
{
  g_return_val_if_fail (self != NULL, DROVER_OFFER_REFUSED);
  g_return_val_if_fail (func != NULL, DROVER_OFFER_REFUSED);

  DroverTask task = create_task (self, options, func, data, not_run, TASK_OFFERED);
  DroverOffer result = drover_executor_admit_offer (self, &task, error);

  if (result != DROVER_OFFER_QUEUED)
    drover_task_options_free (drover_task_unwrap (&task));
  return result;
}

/**
 * drover_executor_enqueue_with_options: (skip)
 * @self: a pool
 * @options: (nullable): the task's options, which are copied
 * @func: the task
 * @data: for @func and @not_run
 * @not_run: (nullable): called instead of @func if a forced shutdown abandons the task, or its deadline passes
 * @error: as for drover_executor_enqueue()
 *
 * Like drover_executor_enqueue(), with options. The backlog is in order of arrival, so a priority takes effect once the
 * task is in the factory's queue.
 *
 * Returns: whether exactly one of @func and @not_run will be called
 *
 * Since: 0.2
 */
gboolean
drover_executor_enqueue_with_options (DroverExecutor *self, const DroverTaskOptions *options, DroverTaskFunc func,
                                      gpointer data, DroverTaskFunc not_run, GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  DroverTask task = create_task (self, options, func, data, not_run, TASK_OFFERED);

  if (drover_executor_admit_to_backlog (self, &task, error))
    return TRUE;

  drover_task_options_free (drover_task_unwrap (&task));
  return FALSE;
}

/**
 * drover_executor_submit_with_options: (skip)
 * @self: a pool
 * @options: (nullable): the task's options, which are copied
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, after @func or instead of it, even if this call fails.
 * @free_result: (nullable) (scope forever): frees the task's result, along with the future
 * @error: as for drover_executor_execute()
 *
 * Like drover_executor_submit(), with options.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.2
 */
DroverFuture *
drover_executor_submit_with_options (DroverExecutor *self, const DroverTaskOptions *options, DroverCallFunc func,
                                     gpointer data, GDestroyNotify destroy, GDestroyNotify free_result, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  DroverFuture *future = drover_executor_create_future (self, options, DROVER_PLACEMENT_ANYWHERE, SIGNATURE_CALL, func,
                                                        data, destroy, free_result);

  return drover_executor_submit_future (future, drover_task_options_get_submit_mode (options), error);
}

/**
 * drover_executor_try_submit: (skip)
 * @self: a pool
 * @options: (nullable): the task's options, which are copied
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, after @func or instead of it, even if this call fails.
 * @free_result: (nullable) (scope forever): frees the task's result, along with the future
 * @error: %DROVER_ERROR_REJECTED if the pool is full, whatever its policy; or as for drover_executor_enqueue()
 *
 * Like drover_executor_submit_with_options() with %DROVER_SUBMIT_MODE_TRY: it never waits for capacity or runs the task
 * on the caller, so an event loop may call it.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.2
 */
DroverFuture *
drover_executor_try_submit (DroverExecutor *self, const DroverTaskOptions *options, DroverCallFunc func, gpointer data,
                            GDestroyNotify destroy, GDestroyNotify free_result, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  DroverFuture *future = drover_executor_create_future (self, options, DROVER_PLACEMENT_ANYWHERE, SIGNATURE_CALL, func,
                                                        data, destroy, free_result);

  return drover_executor_submit_future (future, DROVER_SUBMIT_MODE_TRY, error);
}

/**
 * drover_executor_attempt_with_options:
 * @self: a pool
 * @options: (nullable): the task's options, which are copied
 * @placement: where @func may run
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, after @func or instead of it, even if this call fails.
 * @error: as for drover_executor_execute()
 *
 * Like drover_executor_attempt(), with options.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.2
 */
DroverFuture *
drover_executor_attempt_with_options (DroverExecutor *self, const DroverTaskOptions *options, DroverPlacement placement,
                                      DroverAttemptFunc func, gpointer data, GDestroyNotify destroy, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);

  DroverFuture *future =
      drover_executor_create_future (self, options, placement, SIGNATURE_ATTEMPT, func, data, destroy, NULL);

  return drover_executor_submit_future (future, drover_task_options_get_submit_mode (options), error);
}
