/**
 * DroverTaskInterceptor:
 *
 * Observes the tasks of each pool whose profile lists it in #DroverThreadPoolProfile:interceptors, whatever the pool's
 * factory. It is supplied by a plugin, or with drover_executor_manager_register_interceptor().
 *
 * Since: 0.2
 */

#include <drover/executor/drover-task-interceptor.h>

G_DEFINE_INTERFACE (DroverTaskInterceptor, drover_task_interceptor, G_TYPE_OBJECT)

/**
 * DroverTaskInterceptorInterface::before:
 * @self: an interceptor
 * @pool: the task's pool
 * @task: the task, for drover_task_get_options()
 *
 * Called before the task's function.
 *
 * Returns: (nullable) (transfer none): any value, for `after`
 *
 * Since: 0.2
 */

/**
 * DroverTaskInterceptorInterface::after:
 * @self: an interceptor
 * @pool: the task's pool
 * @task: the task
 * @state: (nullable): the result of `before`
 * @failure: (nullable): the task's error, if it failed
 *
 * Called after the task's function.
 *
 * Since: 0.2
 */

/**
 * DroverTaskInterceptorInterface::rejected:
 * @self: an interceptor
 * @pool: the pool that did not queue the task
 * @task: the task
 * @runs_on_caller: %TRUE if the submitter is to run the task itself; %FALSE if the submission fails
 *
 * Called for a task that the pool did not queue.
 *
 * Since: 0.2
 */

static void
drover_task_interceptor_default_init (DroverTaskInterceptorInterface *iface)
{
}
