/**
 * DroverTaskOptions:
 *
 * The name, priority, deadline and key of a task, for drover_executor_submit_with_options() and the like. A submission
 * copies the options, so one instance can be changed and used again. Many threads may read an instance at once. Each
 * getter accepts %NULL, and then returns the default.
 *
 * Since: 0.2
 */

#include "task-options-private.h"

#include "base/allocator-private.h"

static const DroverTaskOptions default_options = { .deadline = -1 };

G_DEFINE_BOXED_TYPE (DroverTaskOptions, drover_task_options, drover_task_options_copy, drover_task_options_free)

static const DroverTaskOptions *
get_options_or_defaults (const DroverTaskOptions *self)
{
  return self != NULL ? self : &default_options;
}

static void
replace_string (char **field, const char *text)
{
  char *previous = *field;

  *field = text != NULL ? g_ref_string_new (text) : NULL;
  g_clear_pointer (&previous, g_ref_string_release);
}

/**
 * drover_task_options_new: (constructor)
 *
 * Returns: (transfer full): options with no name, key or deadline, and priority 0
 *
 * Since: 0.2
 */
DroverTaskOptions *
drover_task_options_new (void)
{
  return drover_task_options_copy (NULL);
}

/**
 * drover_task_options_copy:
 * @self: (nullable): options
 *
 * Returns: (transfer full): a copy
 *
 * Since: 0.2
 */
DroverTaskOptions *
drover_task_options_copy (const DroverTaskOptions *self)
{
  DroverTaskOptions *copy = drover_block_alloc (sizeof *copy);

  *copy = *get_options_or_defaults (self);
  copy->name = copy->name != NULL ? g_ref_string_acquire (copy->name) : NULL;
  copy->key = copy->key != NULL ? g_ref_string_acquire (copy->key) : NULL;
  copy->locals = NULL;
  return copy;
}

/**
 * drover_task_options_free:
 * @self: (transfer full) (nullable): options
 *
 * Frees the options. Tasks that were submitted with them are not affected.
 *
 * Since: 0.2
 */
void
drover_task_options_free (DroverTaskOptions *self)
{
  if (self == NULL)
    return;

  g_clear_pointer (&self->name, g_ref_string_release);
  g_clear_pointer (&self->key, g_ref_string_release);
  drover_task_locals_unref (self->locals);
  drover_block_free (self, sizeof *self);
}

DroverTaskOptions *
drover_task_options_capture (const DroverTaskOptions *options)
{
  DroverTaskOptions *copy = drover_task_options_copy (options);

  copy->locals = drover_task_locals_capture ();
  return copy;
}

gboolean
drover_task_options_check_deadline (const DroverTaskOptions *self, GError **error)
{
  gint64 delay = self->deadline >= 0 ? g_get_monotonic_time () - self->deadline : 0;

  if (delay <= 0)
    return TRUE;

  g_set_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
               "the task was not run, because its deadline passed %.3f ms before it could start",
               (double) delay / 1000);
  return FALSE;
}

/**
 * drover_task_options_set_name:
 * @self: options
 * @name: (nullable): the name, or %NULL for none
 *
 * Names the task in dumps and in the report of a forced shutdown.
 *
 * Since: 0.2
 */
void
drover_task_options_set_name (DroverTaskOptions *self, const char *name)
{
  g_return_if_fail (self != NULL);

  replace_string (&self->name, name);
}

/**
 * drover_task_options_get_name:
 * @self: (nullable): options
 *
 * Returns: (nullable) (transfer none): the name
 *
 * Since: 0.2
 */
const char *
drover_task_options_get_name (const DroverTaskOptions *self)
{
  return get_options_or_defaults (self)->name;
}

/**
 * drover_task_options_set_priority:
 * @self: options
 * @priority: higher is more urgent; the default is 0
 *
 * Sets the priority, which the pool's factory reads with drover_task_get_options(). A FIFO factory ignores it.
 *
 * Since: 0.2
 */
void
drover_task_options_set_priority (DroverTaskOptions *self, int priority)
{
  g_return_if_fail (self != NULL);

  self->priority = priority;
}

/**
 * drover_task_options_get_priority:
 * @self: (nullable): options
 *
 * Returns: the priority
 *
 * Since: 0.2
 */
int
drover_task_options_get_priority (const DroverTaskOptions *self)
{
  return get_options_or_defaults (self)->priority;
}

/**
 * drover_task_options_set_deadline:
 * @self: options
 * @deadline: the latest time to start, on the clock of g_get_monotonic_time(); negative for none
 *
 * A task that a thread takes after its deadline does not run, and counts as failed. Its future fails with
 * %G_IO_ERROR_TIMED_OUT, or its `not_run` is called; if it has neither, a warning is logged. A task that has started is
 * not interrupted. A periodic task ignores its deadline. A factory may order its queue by deadline.
 *
 * Since: 0.2
 */
void
drover_task_options_set_deadline (DroverTaskOptions *self, gint64 deadline)
{
  g_return_if_fail (self != NULL);

  self->deadline = deadline;
}

/**
 * drover_task_options_get_deadline:
 * @self: (nullable): options
 *
 * Returns: the deadline, or a negative number if there is none
 *
 * Since: 0.2
 */
gint64
drover_task_options_get_deadline (const DroverTaskOptions *self)
{
  return get_options_or_defaults (self)->deadline;
}

/**
 * drover_task_options_set_key:
 * @self: options
 * @key: (nullable): the key, or %NULL for none
 *
 * The tasks of one pool that have equal keys run one at a time, in the order in which the pool accepted them. One that
 * waits for its predecessor occupies a slot of the pool's queue, and no thread. A task with a key never runs on its
 * submitter, so under CallerRuns the submitter waits for capacity.
 *
 * Since: 0.2
 */
void
drover_task_options_set_key (DroverTaskOptions *self, const char *key)
{
  g_return_if_fail (self != NULL);

  replace_string (&self->key, key);
}

/**
 * drover_task_options_get_key:
 * @self: (nullable): options
 *
 * Returns: (nullable) (transfer none): the key
 *
 * Since: 0.2
 */
const char *
drover_task_options_get_key (const DroverTaskOptions *self)
{
  return get_options_or_defaults (self)->key;
}

/**
 * drover_task_options_set_submit_mode:
 * @self: options
 * @mode: what a submission does if the pool is full
 *
 * Sets the submit mode. drover_executor_offer(), drover_executor_enqueue() and timers have their own, and ignore it.
 *
 * Since: 0.2
 */
void
drover_task_options_set_submit_mode (DroverTaskOptions *self, DroverSubmitMode mode)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (mode <= DROVER_SUBMIT_MODE_ENQUEUE);

  self->submit_mode = mode;
}

/**
 * drover_task_options_get_submit_mode:
 * @self: (nullable): options
 *
 * Returns: the submit mode
 *
 * Since: 0.2
 */
DroverSubmitMode
drover_task_options_get_submit_mode (const DroverTaskOptions *self)
{
  return get_options_or_defaults (self)->submit_mode;
}
