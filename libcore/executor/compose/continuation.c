/* The public functions that add a step to a chain. link.c implements the steps. */

#include "link-private.h"

#include "executor/pool/executor-private.h"

/**
 * drover_future_continue_full:
 * @self: a future
 * @trigger: the outcomes of @self for which @func runs
 * @executor: (nullable): as for drover_future_then(); %NULL only with %DROVER_PLACEMENT_ANYWHERE
 * @placement: where @func may run. For a main context, use drover_future_then_in_context() instead.
 * @options: (nullable): the options of the task on @executor. Its submit mode is ignored.
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 *
 * The general form of drover_future_then(), drover_future_catch() and drover_future_finally().
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_continue_full (DroverFuture *self, DroverTrigger trigger, DroverExecutor *executor,
                             DroverPlacement placement, const DroverTaskOptions *options, DroverContinuationFunc func,
                             gpointer data, GDestroyNotify destroy)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (trigger <= DROVER_TRIGGER_FINALLY, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_PLATFORM_THREAD, NULL);
  g_return_val_if_fail (executor != NULL || placement == DROVER_PLACEMENT_ANYWHERE, NULL);
  g_return_val_if_fail (executor != NULL || options == NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  DroverFuture *link = drover_link_new (self, (DroverLinkKind) trigger, func, data, destroy);

  link->placement = placement;
  return drover_link_start (link, executor, options);
}

/**
 * drover_future_then: (skip)
 * @self: a future
 * @executor: (nullable): the pool that runs @func. If it is %NULL, @func runs inline: on the thread that completes
 *   @self, or on the caller if @self is done. It must then be short, and must not block.
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 *
 * Runs @func once @self has completed. If @self fails or is cancelled, @func does not run, and the new future has the
 * same outcome. Any thread may call it, and it never blocks. @func has the caller's task-local values.
 *
 * A full pool keeps the step in its backlog, whatever its rejection policy, and a shutdown waits for the step. If
 * @executor already rejects tasks, the new future fails with %DROVER_ERROR_SHUT_DOWN.
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_then (DroverFuture *self, DroverExecutor *executor, DroverContinuationFunc func, gpointer data,
                    GDestroyNotify destroy)
{
  return drover_future_continue_full (self, DROVER_TRIGGER_THEN, executor, DROVER_PLACEMENT_ANYWHERE, NULL, func, data,
                                      destroy);
}

/**
 * drover_future_catch: (skip)
 * @self: a future
 * @executor: (nullable): as for drover_future_then()
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 *
 * Like drover_future_then(), but runs @func only if @self fails. @func recovers, or fails with an error of its own. A
 * result or a cancellation passes through.
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_catch (DroverFuture *self, DroverExecutor *executor, DroverContinuationFunc func, gpointer data,
                     GDestroyNotify destroy)
{
  return drover_future_continue_full (self, DROVER_TRIGGER_CATCH, executor, DROVER_PLACEMENT_ANYWHERE, NULL, func, data,
                                      destroy);
}

/**
 * drover_future_finally: (skip)
 * @self: a future
 * @executor: (nullable): as for drover_future_then()
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 *
 * Like drover_future_then(), but runs @func whatever the outcome of @self, even if the chain is cancelled. The new
 * future has the outcome of @self, unless @func or the future that it returns fails.
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_finally (DroverFuture *self, DroverExecutor *executor, DroverContinuationFunc func, gpointer data,
                       GDestroyNotify destroy)
{
  return drover_future_continue_full (self, DROVER_TRIGGER_FINALLY, executor, DROVER_PLACEMENT_ANYWHERE, NULL, func,
                                      data, destroy);
}

/**
 * drover_future_map: (skip)
 * @self: a future
 * @executor: (nullable): as for drover_future_then()
 * @func: the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 * @free_result: (nullable): frees what @func returns, once no future has it as its result
 *
 * Like drover_future_then(), for a step that returns a pointer and not a future.
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_map (DroverFuture *self, DroverExecutor *executor, DroverMapFunc func, gpointer data,
                   GDestroyNotify destroy, GDestroyNotify free_result)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  DroverFuture *link = drover_link_new (self, LINK_THEN, func, data, destroy);

  link->takes_result = true;
  link->free_result = free_result;
  return drover_link_start (link, executor, NULL);
}

static DroverFuture *
continue_in_context (DroverFuture *self, DroverLinkKind kind, GMainContext *context, DroverContinuationFunc func,
                     gpointer data, GDestroyNotify destroy)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  g_autoptr (GMainContext) thread_default = g_main_context_ref_thread_default ();
  DroverFuture *link = drover_link_new (self, kind, func, data, destroy);

  link->extra = g_new0 (DroverFutureExtra, 1);
  link->extra->context = g_main_context_ref (context != NULL ? context : thread_default);

  /* A pool's thread must not dispatch the global default context, which is its thread-default one. */
  if (link->extra->context == thread_default && drover_task_scope_get_current () == NULL)
    drover_thread_bind_context (thread_default);

  return drover_link_start (link, NULL, NULL);
}

/**
 * drover_future_then_in_context:
 * @self: a future
 * @context: (nullable): a main context; %NULL for the caller's thread-default one
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 *
 * Like drover_future_then(), but @func and @destroy run in a main context, which is safe in every language.
 * If that is the caller's thread-default context, and the caller is not a task, the caller's waits dispatch it.
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_then_in_context (DroverFuture *self, GMainContext *context, DroverContinuationFunc func, gpointer data,
                               GDestroyNotify destroy)
{
  return continue_in_context (self, LINK_THEN, context, func, data, destroy);
}

/**
 * drover_future_catch_in_context:
 * @self: a future
 * @context: (nullable): a main context; %NULL for the caller's thread-default one
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 *
 * Like drover_future_catch(), but @func and @destroy run in a main context, which is safe in every language.
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_catch_in_context (DroverFuture *self, GMainContext *context, DroverContinuationFunc func, gpointer data,
                                GDestroyNotify destroy)
{
  return continue_in_context (self, LINK_CATCH, context, func, data, destroy);
}

/**
 * drover_future_finally_in_context:
 * @self: a future
 * @context: (nullable): a main context; %NULL for the caller's thread-default one
 * @func: (scope notified) (closure data) (destroy destroy): the step
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, after @func or instead of it
 *
 * Like drover_future_finally(), but @func and @destroy run in a main context, which is safe in every language.
 *
 * Returns: (transfer full): the future of this step
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_finally_in_context (DroverFuture *self, GMainContext *context, DroverContinuationFunc func, gpointer data,
                                  GDestroyNotify destroy)
{
  return continue_in_context (self, LINK_FINALLY, context, func, data, destroy);
}

/**
 * drover_future_shield:
 * @self: a future
 *
 * Protects a future from the cancellation of a chain, for example one that later chains will need too.
 *
 * Returns: (transfer full): a future with the outcome of @self. Cancelling it does not cancel @self.
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_shield (DroverFuture *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return drover_link_start (drover_link_new (self, LINK_SHIELD, NULL, NULL, NULL), NULL, NULL);
}

/**
 * drover_executor_compute:
 * @self: a pool
 * @placement: where @func may run
 * @options: (nullable): the options of the task
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, even if this call fails
 * @error: as for drover_executor_execute()
 *
 * Like drover_executor_submit(), for a task that returns a future: drover_future_new_for_value() for a typed result,
 * or that of further work.
 *
 * Returns: (transfer full): a future with the outcome of the one that @func returns, or %NULL
 *
 * Since: 0.2
 */
DroverFuture *
drover_executor_compute (DroverExecutor *self, DroverPlacement placement, const DroverTaskOptions *options,
                         DroverComputeFunc func, gpointer data, GDestroyNotify destroy, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  DroverFuture *task =
      drover_future_init (drover_future_allocate (), &self->future_owner, placement, func, data, destroy);

  task->signature = SIGNATURE_CALL;
  task->free_result = (GDestroyNotify) drover_future_unref;
  drover_future_capture_options (task, options);

  DroverFuture *future = NULL;

  if (drover_executor_admit_future (task, options != NULL ? options->submit_mode : DROVER_SUBMIT_MODE_POLICY, error))
    future = drover_future_unwrap (task);
  else
    {
      drover_future_destroy_data (task);
      store_relaxed (&task->ref_count, 1);
    }

  drover_future_unref (task);
  return future;
}
