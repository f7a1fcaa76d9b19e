/* Lists a pool's tasks: those that are running or parked, and those that a forced shutdown has interrupted. */

#include "executor-private.h"
#include "executor/thread/task-sampler-private.h"

static GPtrArray *
create_task_array (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) drover_task_info_unref);
}

static int
compare_ages (gconstpointer first, gconstpointer second)
{
  gint64 first_age = drover_task_info_get_age (*(DroverTaskInfo *const *) first);
  gint64 second_age = drover_task_info_get_age (*(DroverTaskInfo *const *) second);

  return (first_age < second_age) - (first_age > second_age);
}

/**
 * drover_executor_list_tasks:
 * @self: a pool
 *
 * Lists the tasks that have started and not finished, whether they are running or parked. It does not stop them, so one
 * that starts or finishes meanwhile may be omitted. Any thread may call it. It needs two free file descriptors, and
 * finds no task without them.
 *
 * Returns: (transfer container) (element-type DroverTaskInfo): the tasks, oldest first
 *
 * Since: 0.2
 */
GPtrArray *
drover_executor_list_tasks (DroverExecutor *self)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (self), NULL);

  GPtrArray *tasks = create_task_array ();

  if (drover_check_fork_generation (self->generation, NULL)
      && drover_future_get_phase (self->terminated) != DROVER_FUTURE_STATE_COMPLETED)
    drover_task_sampler_list_tasks (&self->scopes, self->group.name, tasks);
  g_ptr_array_sort (tasks, compare_ages);
  return tasks;
}

/* It clears the scope's `func` under the lock, so that the task is listed as running or as interrupted, never both. */
void
drover_executor_record_interrupted (DroverExecutor *self, DroverTaskScope *scope, gboolean is_reported)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (is_reported && !self->hides_futures)
    {
      if (self->interrupted_tasks == NULL)
        self->interrupted_tasks = create_task_array ();
      g_ptr_array_add (self->interrupted_tasks, drover_task_info_new (self->group.name, scope->name, scope->func,
                                                                      scope->start_time_ns, NULL, NULL));
    }

  scope->func = NULL;
  drover_executor_record_abandoned (self);
}

GPtrArray *
drover_executor_list_abandoned_tasks (DroverExecutor *self, GPtrArray **interrupted)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  *interrupted = self->interrupted_tasks != NULL ? g_steal_pointer (&self->interrupted_tasks) : create_task_array ();
  return drover_executor_list_tasks (self);
}
