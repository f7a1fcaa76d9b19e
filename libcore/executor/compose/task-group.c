/**
 * DroverTaskGroup:
 *
 * Tasks that end together, as in structured concurrency. Joining a group, or leaving the scope of its `g_autoptr`,
 * returns only when none of its tasks is running or can start, so they may use their parent's data. Any thread may
 * call its functions, but a task must not join or close its own group.
 *
 * Since: 0.2
 */

#include "link-private.h"
#include "task-group-private.h"

G_DEFINE_BOXED_TYPE (DroverTaskGroup, drover_task_group, drover_task_group_ref, drover_task_group_unref)

/**
 * drover_task_group_new:
 * @executor: the pool that runs the tasks
 * @flags: how the group treats the tasks that end
 * @max_running: the maximum number of its tasks that are queued on @executor or running; 0 for no limit
 *
 * Returns: (transfer full): an empty group
 *
 * Since: 0.2
 */
DroverTaskGroup *
drover_task_group_new (DroverExecutor *executor, DroverTaskGroupFlags flags, guint max_running)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (executor), NULL);

  DroverTaskGroup *self = g_atomic_rc_box_new0 (DroverTaskGroup);

  self->executor = g_object_ref (executor);
  self->flags = flags;
  self->max_running = max_running > 0 ? max_running : G_MAXUINT;
  g_mutex_init (&self->lock);
  return self;
}

/**
 * drover_task_group_ref:
 * @self: a group
 *
 * Adds a reference. Drop it with drover_task_group_unref(), and not with `g_autoptr`, which closes the group.
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.2
 */
DroverTaskGroup *
drover_task_group_ref (DroverTaskGroup *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_atomic_rc_box_acquire (self);
}

static void
clear_group (gpointer group)
{
  DroverTaskGroup *self = group;

  tsan_acquire (self);
  g_queue_clear_full (&self->finished, (GDestroyNotify) drover_future_unref);
  g_clear_error (&self->error);
  g_object_unref (self->executor);
  g_mutex_clear (&self->lock);
}

/**
 * drover_task_group_unref:
 * @self: (transfer full): a group
 *
 * Drops a reference. That neither cancels the tasks nor waits for them.
 *
 * Since: 0.2
 */
void
drover_task_group_unref (DroverTaskGroup *self)
{
  g_return_if_fail (self != NULL);

  tsan_release (self);
  g_atomic_rc_box_release_full (self, clear_group);
}

/* Sets `is_cancelled`. The deferred children, and then the newest, are cancelled first, so that none starts in the
 * place of another. */
static void
cancel_locked (DroverTaskGroup *self, DroverWorklist *worklist)
{
  if (self->is_cancelled)
    return;

  self->is_cancelled = TRUE;
  for (GQueue *queue = &self->started; queue != NULL; queue = queue == &self->started ? &self->deferred : NULL)
    for (GList *link = queue->head; link != NULL; link = link->next)
      worklist->cancellations = g_slist_prepend (
          worklist->cancellations, drover_future_ref (((DroverGroupChild *) link->data)->dependency.source));
}

/**
 * drover_task_group_cancel:
 * @self: a group
 *
 * Calls drover_future_cancel() on each task of the group, and rejects later ones. It does not wait.
 *
 * Since: 0.2
 */
void
drover_task_group_cancel (DroverTaskGroup *self)
{
  g_return_if_fail (self != NULL);

  DroverWorklist worklist = {};

  if (!drover_check_fork_generation (self->executor->generation, NULL))
    return;

  g_mutex_lock (&self->lock);
  cancel_locked (self, &worklist);
  drover_task_group_notify_and_unlock (self, &worklist);
  drover_worklist_run (&worklist);
}

/**
 * drover_task_group_is_cancelled:
 * @self: a group
 *
 * Returns: whether it has been cancelled: explicitly, by a failure, or by a wait that timed out or was cancelled
 *
 * Since: 0.2
 */
gboolean
drover_task_group_is_cancelled (DroverTaskGroup *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->is_cancelled;
}

static void
record_error_locked (DroverTaskGroup *self, const GError *error, DroverWorklist *worklist)
{
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    {
      self->has_cancelled_child = TRUE;
      return;
    }

  if (self->error == NULL)
    self->error = g_error_copy (error);
  if (!(self->flags & DROVER_TASK_GROUP_COLLECT_ERRORS))
    cancel_locked (self, worklist);
}

/* Fails a pending task that its pool has rejected, and drops the pool's reference. */
static void
reject_task (DroverFuture *task, const GError *error)
{
  if (drover_future_try_transition (task, DROVER_FUTURE_STATE_PENDING, FUTURE_CANCELLING))
    {
      drover_future_destroy_data (task);
      task->error = g_error_copy (error);
      drover_future_publish (task, DROVER_FUTURE_STATE_FAILED);
    }
  drover_future_unref (task);
}

static void
clear_child (gpointer data)
{
  DroverGroupChild *child = data;

  drover_hold_release (&child->hold);
  drover_future_unref (child->dependency.source);
  drover_future_unref (child->task);
  drover_task_group_unref (child->group);
}

static void
release_child (DroverGroupChild *child)
{
  g_atomic_rc_box_release_full (child, clear_child);
}

static void
add_started_locked (DroverTaskGroup *self, DroverGroupChild *child)
{
  g_queue_push_tail_link (&self->started, &child->link);
  if (self->scan_start == NULL)
    self->scan_start = &child->link;
}

/* Starts deferred children while the group is below its limit. It releases the lock around each. */
static void
start_deferred_locked (DroverTaskGroup *self)
{
  if (self->is_starting)
    return;

  while (self->deferred.length > 0 && self->started.length < self->max_running && !self->is_cancelled)
    {
      DroverGroupChild *child = g_atomic_rc_box_acquire (g_queue_pop_head_link (&self->deferred)->data);
      DroverFuture *task = drover_future_ref (child->task);
      g_autoptr (GError) error = NULL;

      add_started_locked (self, child);
      child->is_started = child->is_admitted = true;
      self->is_starting = TRUE;
      g_mutex_unlock (&self->lock);

      if (!drover_future_try_transition (task, FUTURE_WAITING, DROVER_FUTURE_STATE_PENDING))
        drover_future_unref (task);
      else if (!drover_executor_admit_timer (self->executor, task, &error))
        reject_task (task, error);
      release_child (child);

      g_mutex_lock (&self->lock);
      self->is_starting = FALSE;
    }
}

static void
on_child_done (DroverDependency *dependency, DroverWorklist *worklist)
{
  DroverGroupChild *child = (DroverGroupChild *) dependency;
  DroverTaskGroup *self = child->group;
  const GError *error = drover_future_get_error (dependency->source);

  tsan_release (self);
  g_mutex_lock (&self->lock);
  if (self->scan_start == &child->link)
    self->scan_start = child->link.next;
  g_queue_unlink (child->is_started ? &self->started : &self->deferred, &child->link);
  if (error != NULL && !child->is_ignored)
    record_error_locked (self, error, worklist);
  if (!(self->flags & DROVER_TASK_GROUP_DISCARD_RESULTS) && !child->is_ignored)
    g_queue_push_tail (&self->finished, drover_future_ref (dependency->source));

  start_deferred_locked (self);
  drover_task_group_notify_and_unlock (self, worklist);
  release_child (child);
}

static gboolean
is_called_by_child_locked (DroverTaskGroup *self)
{
  for (DroverTaskScope *scope = drover_task_scope_get_current (); scope != NULL; scope = scope->outer)
    for (GList *link = self->started.head; link != NULL && scope->future != NULL; link = link->next)
      if (((DroverGroupChild *) link->data)->task == scope->future)
        return TRUE;

  return FALSE;
}

/* Adds @child to `started` or `deferred`. It may release the lock. */
static gboolean
add_child_locked (DroverTaskGroup *self, DroverGroupChild *child, DroverSubmitMode mode, GError **error)
{
  /* A child must not wait for a slot: it occupies one, which can deadlock. */
  if (mode == DROVER_SUBMIT_MODE_POLICY && !drover_task_group_can_start_locked (self)
      && !is_called_by_child_locked (self))
    drover_task_group_wait_for_slot_locked (self);

  if (self->is_cancelled)
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "the task group was cancelled");
      return FALSE;
    }

  child->is_started = drover_task_group_can_start_locked (self);
  if (child->is_started)
    drover_future_try_transition (child->task, FUTURE_WAITING, DROVER_FUTURE_STATE_PENDING);
  else if (mode == DROVER_SUBMIT_MODE_TRY)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_REJECTED, "the task group is full, with max_running = %u",
                   self->max_running);
      return FALSE;
    }
  else if (!drover_hold_acquire_queue (&child->hold, self->executor, child->task, FALSE, error))
    return FALSE;

  if (child->is_started)
    add_started_locked (self, child);
  else
    g_queue_push_tail_link (&self->deferred, &child->link);
  return TRUE;
}

static gboolean
admit_child (DroverTaskGroup *self, DroverGroupChild *child, DroverSubmitMode mode, GError **error)
{
  g_autoptr (GError) cause = NULL;
  DroverWorklist worklist = {};
  gboolean is_admitted = drover_executor_admit_future (drover_future_ref (child->task), mode, &cause);

  g_mutex_lock (&self->lock);
  child->is_admitted = is_admitted;
  child->is_ignored = !is_admitted && mode == DROVER_SUBMIT_MODE_TRY;
  drover_task_group_notify_and_unlock (self, &worklist);
  drover_worklist_run (&worklist);

  if (is_admitted)
    return TRUE;

  reject_task (child->task, cause);
  g_propagate_error (error, g_steal_pointer (&cause));
  return FALSE;
}

static DroverFuture *
submit_child (DroverTaskGroup *self, DroverPlacement placement, const DroverTaskOptions *options, gpointer func,
              gpointer data, GDestroyNotify destroy, GDestroyNotify free_result, gboolean returns_future,
              GError **error)
{
  DroverSubmitMode mode = options != NULL ? options->submit_mode : DROVER_SUBMIT_MODE_POLICY;
  g_autoptr (GError) cause = NULL;
  DroverWorklist worklist = {};

  if (!drover_check_fork_generation (self->executor->generation, error))
    {
      if (destroy != NULL)
        destroy (data);
      return NULL;
    }

  DroverGroupChild *child = g_atomic_rc_box_new0 (DroverGroupChild);
  DroverFuture *task =
      drover_future_init (drover_future_allocate (), &self->executor->future_owner, placement, func, data, destroy);

  store_relaxed (&task->ref_count, 1);
  store_relaxed (&task->state, FUTURE_WAITING);
  task->signature = SIGNATURE_CALL;
  task->free_result = free_result;
  drover_future_capture_options (task, options);

  g_autoptr (DroverFuture) future = returns_future ? drover_future_unwrap (task) : drover_future_ref (task);

  /* The dependency is not needed, so that a chain can cancel the child. */
  child->dependency = (DroverDependency){ .source = drover_future_ref (future), .notify = on_child_done };
  child->task = task;
  child->group = drover_task_group_ref (self);
  child->link.data = child;

  g_mutex_lock (&self->lock);

  gboolean is_added = add_child_locked (self, child, mode, &cause);
  gboolean must_admit = is_added && child->is_started;

  if (is_added)
    drover_dependency_attach (&g_atomic_rc_box_acquire (child)->dependency, &worklist);
  else if (mode != DROVER_SUBMIT_MODE_TRY)
    record_error_locked (self, cause, &worklist);
  if (is_added)
    g_mutex_unlock (&self->lock);
  else
    drover_task_group_notify_and_unlock (self, &worklist);
  drover_worklist_run (&worklist);

  if (!is_added)
    drover_future_cancel (task);
  else if (must_admit)
    admit_child (self, child, mode, &cause);
  release_child (child);

  if (cause == NULL)
    return g_steal_pointer (&future);

  g_propagate_error (error, g_steal_pointer (&cause));
  return NULL;
}

/**
 * drover_task_group_submit_full: (skip)
 * @self: a group
 * @options: (nullable): the options of the task. Their submit mode also applies at the group's limit:
 *   %DROVER_SUBMIT_MODE_TRY fails, and does not fail the group; %DROVER_SUBMIT_MODE_ENQUEUE starts the task later.
 * @func: the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, even if this call fails
 * @free_result: (nullable): frees the task's result, along with the future
 * @error: as for drover_task_group_submit()
 *
 * Like drover_task_group_submit(), with options and a future.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.2
 */
DroverFuture *
drover_task_group_submit_full (DroverTaskGroup *self, const DroverTaskOptions *options, DroverCallFunc func,
                               gpointer data, GDestroyNotify destroy, GDestroyNotify free_result, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  return submit_child (self, DROVER_PLACEMENT_ANYWHERE, options, func, data, destroy, free_result, FALSE, error);
}

/**
 * drover_task_group_submit: (skip)
 * @self: a group
 * @func: the task. The group does not free its result.
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, even if this call fails
 * @error: %G_IO_ERROR_CANCELLED if the group is cancelled, or as for drover_executor_execute()
 *
 * Submits a task to the group's pool, under the pool's rejection policy. At the group's limit it waits for a task to
 * end, unless the caller is a task of the group, in which case the new task starts later. A rejection also counts as a
 * failure of the group, so it is enough to check the result of drover_task_group_join().
 *
 * Returns: whether the task was accepted, or has been run
 *
 * Since: 0.2
 */
gboolean
drover_task_group_submit (DroverTaskGroup *self, DroverCallFunc func, gpointer data, GDestroyNotify destroy,
                          GError **error)
{
  g_autoptr (DroverFuture) future = drover_task_group_submit_full (self, NULL, func, data, destroy, NULL, error);

  return future != NULL;
}

/**
 * drover_task_group_compute:
 * @self: a group
 * @placement: where @func may run
 * @options: (nullable): as for drover_task_group_submit_full()
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once, even if this call fails
 * @error: as for drover_task_group_submit()
 *
 * Like drover_task_group_submit(), for a task that returns a future, as with drover_executor_compute(). The task ends,
 * and stops counting against the group's limit, when that future is done.
 *
 * Returns: (transfer full): a future with the outcome of the one that @func returns, or %NULL
 *
 * Since: 0.2
 */
DroverFuture *
drover_task_group_compute (DroverTaskGroup *self, DroverPlacement placement, const DroverTaskOptions *options,
                           DroverComputeFunc func, gpointer data, GDestroyNotify destroy, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);
  g_return_val_if_fail (func != NULL, NULL);

  return submit_child (self, placement, options, func, data, destroy, (GDestroyNotify) drover_future_unref, TRUE,
                       error);
}
