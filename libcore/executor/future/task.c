/* DroverTask as a boxed type, and its accessors. */

#include "future-private.h"

G_DEFINE_BOXED_TYPE (DroverTask, drover_task, drover_task_copy, drover_task_free)

/**
 * drover_task_copy:
 * @self: a task
 *
 * Copies the struct to the heap. The copy refers to the same task, and does not own the task's data.
 *
 * Returns: (transfer full): the copy
 *
 * Since: 0.1
 */
DroverTask *
drover_task_copy (const DroverTask *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_memdup2 (self, sizeof *self);
}

/**
 * drover_task_free:
 * @self: (transfer full): a copy from drover_task_copy()
 *
 * Frees the copy. It does not destroy the task's data.
 *
 * Since: 0.1
 */
void
drover_task_free (DroverTask *self)
{
  g_free (self);
}

/**
 * drover_task_get_func: (skip)
 * @self: a task that has not run
 *
 * Returns: the #DroverTaskFunc or #DroverCallFunc that was submitted
 *
 * Since: 0.1
 */
GCallback
drover_task_get_func (const DroverTask *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return (GCallback) self->func;
}

/**
 * drover_task_get_data:
 * @self: a task that has not run
 *
 * Returns: (nullable) (transfer none): the data that was submitted. It is %NULL while a task that has a future is in a
 *   runner's queue, since a cancellation may free it at any moment.
 *
 * Since: 0.1
 */
gpointer
drover_task_get_data (const DroverTask *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  if (self->tag & TASK_WRAPPED)
    return ((DroverTaskOptions *) self->data)->task_data;

  return self->tag & TASK_FUTURE ? NULL : self->data;
}

/**
 * drover_task_get_options:
 * @self: a task that a runner has not yet run or returned from `take_back`
 *
 * Gets the options with which the task was submitted, on any thread and without a lock. The getters of
 * #DroverTaskOptions accept %NULL, so a queue can pass the result straight to them.
 *
 * Returns: (nullable) (transfer none): its options, which are constant; %NULL if it has the defaults
 *
 * Since: 0.2
 */
const DroverTaskOptions *
drover_task_get_options (const DroverTask *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  if (self->tag & TASK_WRAPPED)
    return self->data;

  return self->tag & TASK_FUTURE ? drover_future_get_options (self->data) : NULL;
}

void
drover_task_wrap (DroverTask *self, const DroverTaskOptions *options)
{
  DroverTaskOptions *copy = drover_task_options_capture (options);

  copy->task_data = self->data;
  self->data = copy;
  self->tag |= TASK_WRAPPED;
}

DroverTaskOptions *
drover_task_unwrap (DroverTask *self)
{
  if (!(self->tag & TASK_WRAPPED))
    return NULL;

  DroverTaskOptions *options = self->data;

  self->data = options->task_data;
  self->tag &= ~(guint64) TASK_WRAPPED;
  return options;
}

void
drover_task_discard (gpointer task)
{
  DroverTask *self = task;

  if (self->notify != NULL)
    ((GDestroyNotify) self->notify) (self->data);
  g_free (self);
}
