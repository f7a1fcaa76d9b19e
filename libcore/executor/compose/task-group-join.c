/* Waits for the children of a task group. See task-group-private.h for the invariants.
 *
 * A waiting task of the group's own pool runs the children that have not started, so nested groups finish on a pool of
 * any size. If a child waits for its key, it runs the task that holds the key, which must end first in any case. It
 * runs no other task, because that might wait for one that is below it on the stack. */

#include "task-group-private.h"

#include "executor/future/future-listener-private.h"
#include "executor/pool/admission-private.h"
#include "executor/thread/wait-private.h"

typedef gboolean (*Condition) (DroverTaskGroup *self);

typedef struct
{
  GList link;
  DroverThread *thread;
  Condition condition;
  gboolean runs_children;
} Waiter;

typedef struct
{
  DroverDerivedFuture derived;
  DroverTaskGroup *group; /* constant */
} JoinFuture;

static gboolean
check_outcome_locked (DroverTaskGroup *self, GError **error)
{
  tsan_acquire (self);
  if (self->error != NULL)
    g_propagate_error (error, g_error_copy (self->error));
  else if (self->is_cancelled)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "the task group was cancelled");
  else if (self->has_cancelled_child)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "a task of the group was cancelled");
  else
    return TRUE;

  return FALSE;
}

void
drover_task_group_notify_and_unlock (DroverTaskGroup *self, DroverWorklist *worklist)
{
  g_autoptr (GError) error = NULL;
  DroverDeferredWake wake = { NULL };
  GSList *join_futures = drover_task_group_is_empty_locked (self) ? g_steal_pointer (&self->join_futures) : NULL;

  for (GList *link = self->waiters.head; link != NULL; link = link->next)
    {
      Waiter *waiter = link->data;

      if (waiter->runs_children || waiter->condition (self))
        drover_thread_unpark_deferred (waiter->thread, &wake);
    }
  if (join_futures != NULL)
    check_outcome_locked (self, &error);
  g_mutex_unlock (&self->lock);
  drover_deferred_wake_flush (&wake);

  for (; join_futures != NULL; join_futures = g_slist_delete_link (join_futures, join_futures))
    {
      g_autoptr (DroverFuture) future = join_futures->data;
      DroverFutureState outcome = DROVER_FUTURE_STATE_COMPLETED;

      if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        outcome = DROVER_FUTURE_STATE_CANCELLED;
      else if (error != NULL)
        {
          outcome = DROVER_FUTURE_STATE_FAILED;
          future->error = g_error_copy (error);
        }
      drover_future_publish_deferred (future, outcome, worklist);
    }
}

/* Returns a reference to the oldest pending task of the group or, if that has a key, to the holder of the key, which
 * may be running. Returns NULL if the calling thread can run neither. */
static DroverFuture *
find_next_task_locked (DroverTaskGroup *self)
{
  /* Each task gets a virtual thread of its own, unless it is in the backlog. A virtual thread's stack is small. */
  if (drover_thread_is_virtual () && !(atomic_load (&self->executor->admission.state) & ADMISSION_BACKLOG))
    return NULL;

  for (GList *link = self->scan_start; link != NULL; link = link->next)
    {
      DroverGroupChild *child = link->data;
      const DroverTaskOptions *options = drover_future_get_options (child->task);
      guint phase = drover_future_get_phase (child->task);

      if (child->is_admitted && phase == DROVER_FUTURE_STATE_PENDING)
        return options != NULL && options->key != NULL ? drover_executor_get_key_holder (self->executor, options->key)
                                                       : drover_future_ref (child->task);
      if (link == self->scan_start && phase != DROVER_FUTURE_STATE_PENDING && phase != FUTURE_WAITING)
        self->scan_start = link->next;
    }

  return NULL;
}

/* Parks the thread until it is notified, or @task is done. @task may be NULL. */
static gboolean
park_until_done (DroverTaskGroup *self, DroverFuture *task, DroverWait *wait, GError **error)
{
  GList link;
  DroverFutureListener listener = { &task, &link, task != NULL, 1, wait->thread, .is_passive = TRUE };
  const DroverTaskOptions *options = task != NULL ? drover_future_get_options (task) : NULL;

  /* A task that was cancelled before it was queued holds its key until it is dequeued. The listener then fires. */
  if (options != NULL && options->key != NULL && drover_future_get_phase (task) == DROVER_FUTURE_STATE_CANCELLED)
    drover_executor_release_key (self->executor, options->key, task);

  drover_future_listener_attach (&listener);

  gboolean succeeded = drover_wait_park (wait, error);

  drover_future_listener_detach (&listener);
  return succeeded;
}

static void
on_wait_cancelled (GCancellable *cancellable, gpointer group)
{
  drover_task_group_cancel (group);
}

/* Fails if @wait times out or is cancelled. It releases the lock meanwhile. */
static gboolean
wait_until_locked (DroverTaskGroup *self, Condition condition, DroverWait *wait, GError **error)
{
  Waiter waiter = {
    { .data = &waiter }, wait->thread, condition, drover_executor_owns_current_thread (self->executor)
  };
  GCancellable *cancellable = NULL;
  gulong handler_id = 0;
  gboolean succeeded = TRUE;

  wait->reason = "a task group";
  wait->object = self;
  while (succeeded && !condition (self))
    {
      DroverFuture *task = waiter.runs_children ? find_next_task_locked (self) : NULL;
      gboolean is_runnable = task != NULL && drover_future_get_phase (task) == DROVER_FUTURE_STATE_PENDING;

      if (!is_runnable)
        g_queue_push_tail_link (&self->waiters, &waiter.link);
      g_mutex_unlock (&self->lock);

      /* While this thread runs a child, only a handler can pass its own cancellation on. */
      if (is_runnable && cancellable == NULL && (wait->cancellable != NULL || wait->uses_task_scope))
        {
          cancellable = wait->cancellable != NULL ? wait->cancellable : drover_thread_get_cancellable ();
          handler_id = g_cancellable_connect (cancellable, G_CALLBACK (on_wait_cancelled), self, NULL);
        }

      succeeded = is_runnable ? drover_wait_check (wait, error) : park_until_done (self, task, wait, error);
      if (is_runnable && succeeded && drover_executor_try_run_future (self->executor, task))
        drover_executor_release_slot_after_run (task);

      /* Without the lock, because this may free the task's result. */
      g_clear_pointer (&task, drover_future_unref);

      g_mutex_lock (&self->lock);
      if (!is_runnable)
        g_queue_unlink (&self->waiters, &waiter.link);
    }

  if (handler_id == 0)
    return succeeded;

  /* The handler takes the lock, so the caller tests the state again. */
  g_mutex_unlock (&self->lock);
  g_cancellable_disconnect (cancellable, handler_id);
  g_mutex_lock (&self->lock);
  return succeeded;
}

/* Like wait_until_locked (), but the condition still holds when it succeeds, and a cancellation cancels the group. */
static gboolean
wait_or_cancel_locked (DroverTaskGroup *self, Condition condition, gint64 timeout, GCancellable *cancellable,
                       GError **error)
{
  g_autoptr (GError) cause = NULL;
  gint64 deadline = drover_deadline_after (timeout);

  while (cause == NULL && !condition (self))
    {
      DroverWait wait;

      g_mutex_unlock (&self->lock);
      drover_wait_begin (&wait, -1, cancellable);
      wait.deadline = deadline;
      g_mutex_lock (&self->lock);
      wait_until_locked (self, condition, &wait, &cause);
      g_mutex_unlock (&self->lock);
      drover_wait_end (&wait);
      if (g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        drover_task_group_cancel (self);
      g_mutex_lock (&self->lock);
    }

  if (cause == NULL)
    return TRUE;

  g_propagate_error (error, g_steal_pointer (&cause));
  return FALSE;
}

static gboolean
has_slot_locked (DroverTaskGroup *self)
{
  return self->is_cancelled || drover_task_group_can_start_locked (self);
}

void
drover_task_group_wait_for_slot_locked (DroverTaskGroup *self)
{
  wait_or_cancel_locked (self, has_slot_locked, -1, NULL, NULL);
}

/**
 * drover_task_group_close:
 * @self: a group
 *
 * Cancels the group, and waits until its tasks have ended. The wait cannot be cancelled.
 *
 * Since: 0.2
 */
void
drover_task_group_close (DroverTaskGroup *self)
{
  g_return_if_fail (self != NULL);

  DroverWait wait;

  if (!drover_check_fork_generation (self->executor->generation, NULL))
    return;

  drover_task_group_cancel (self);
  drover_wait_begin_uncancellable (&wait, -1);
  g_mutex_lock (&self->lock);
  wait_until_locked (self, drover_task_group_is_empty_locked, &wait, NULL);
  g_mutex_unlock (&self->lock);
  drover_wait_end (&wait);
  tsan_acquire (self);
}

/**
 * drover_task_group_close_and_unref: (skip)
 * @self: (transfer full): a group
 *
 * Calls drover_task_group_close() and drover_task_group_unref(). It is the cleanup function of `g_autoptr`. Declare the
 * group after the data that its tasks use, because variables are cleaned up in reverse order.
 *
 * Since: 0.2
 */
void
drover_task_group_close_and_unref (DroverTaskGroup *self)
{
  g_return_if_fail (self != NULL);

  drover_task_group_close (self);
  drover_task_group_unref (self);
}

/**
 * drover_task_group_join:
 * @self: a group
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): cancels the group; %NULL means the running task's cancellable, if there is one
 * @error: the error of the first task that failed; else %G_IO_ERROR_TIMED_OUT; else %G_IO_ERROR_CANCELLED if the group
 *   or one of its tasks was cancelled
 *
 * Waits until the group's tasks have ended. If the wait times out or is cancelled, it cancels the group, and still
 * waits for the running tasks to return.
 *
 * If the caller is a task of the group's pool, it runs the group's queued tasks itself, even past @timeout. If one of
 * them waits for its key, the caller first runs the earlier tasks with that key, except those that have no future, are
 * periodic or are continuations.
 *
 * Returns: whether all the tasks completed
 *
 * Since: 0.2
 */
gboolean
drover_task_group_join (DroverTaskGroup *self, gint64 timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);

  g_autoptr (GError) cause = NULL;

  if (!drover_check_fork_generation (self->executor->generation, error))
    return FALSE;

  g_mutex_lock (&self->lock);
  if (!wait_or_cancel_locked (self, drover_task_group_is_empty_locked, timeout, cancellable, &cause)
      && self->error == NULL)
    {
      g_mutex_unlock (&self->lock);
      drover_task_group_close (self);
      g_propagate_error (error, g_steal_pointer (&cause));
      return FALSE;
    }

  gboolean has_completed = check_outcome_locked (self, error);

  g_mutex_unlock (&self->lock);
  if (cause != NULL)
    drover_task_group_close (self);
  return has_completed;
}

static gboolean
has_result_locked (DroverTaskGroup *self)
{
  return self->finished.length > 0 || drover_task_group_is_empty_locked (self);
}

/**
 * drover_task_group_wait_next:
 * @self: a group without %DROVER_TASK_GROUP_DISCARD_RESULTS
 * @timeout: the timeout in microseconds; negative for none. Its expiry does not cancel the group.
 * @cancellable: (nullable): as for drover_task_group_join()
 * @error: %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED, if the wait itself timed out or was cancelled
 *
 * Takes the next task in order of completion, whatever its outcome. It waits as drover_task_group_join() does, but
 * other tasks may still be running when it returns.
 *
 * Returns: (transfer full) (nullable): the task's future, which is done; %NULL if no task is left, or @error is set
 *
 * Since: 0.2
 */
DroverFuture *
drover_task_group_wait_next (DroverTaskGroup *self, gint64 timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (!(self->flags & DROVER_TASK_GROUP_DISCARD_RESULTS), NULL);

  if (!drover_check_fork_generation (self->executor->generation, error))
    return NULL;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!wait_or_cancel_locked (self, has_result_locked, timeout, cancellable, error))
    return NULL;

  tsan_acquire (self);
  return g_queue_pop_head (&self->finished);
}

static gboolean
cancel_join_future (DroverFuture *future, DroverWorklist *worklist)
{
  if (!drover_future_is_published (future))
    drover_task_group_cancel (((JoinFuture *) future)->group);
  return FALSE;
}

static void
finalize_join_future (DroverFuture *future)
{
  drover_task_group_unref (((JoinFuture *) future)->group);
}

/**
 * drover_task_group_join_future:
 * @self: a group
 *
 * Joins the group as a step of a chain, without blocking. Cancelling the future cancels the group.
 *
 * Returns: (transfer full): a future that is done once the group's tasks have ended, with the outcome of
 *   drover_task_group_join()
 *
 * Since: 0.2
 */
DroverFuture *
drover_task_group_join_future (DroverTaskGroup *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  static const DroverDerivedFutureOps ops = { .cancel = cancel_join_future, .finalize = finalize_join_future };
  g_autoptr (GError) error = NULL;
  DroverWorklist worklist = {};

  if (!drover_check_fork_generation (self->executor->generation, &error))
    return drover_future_new_for_error (error);

  JoinFuture *join = drover_derived_future_new (sizeof *join, &ops, &self->executor->future_owner);

  join->group = drover_task_group_ref (self);
  g_mutex_lock (&self->lock);
  self->join_futures = g_slist_prepend (self->join_futures, join);
  drover_task_group_notify_and_unlock (self, &worklist);
  drover_worklist_run (&worklist);
  return &join->derived.future;
}

typedef struct
{
  GCancellable *cancellable; /* or NULL */
  gulong handler_id;
  GAsyncReadyCallback callback;
  gpointer user_data;
} AsyncJoin;

static void
on_joined (GObject *source_object, GAsyncResult *result, gpointer data)
{
  g_autofree AsyncJoin *join = data;

  g_cancellable_disconnect (join->cancellable, join->handler_id);
  g_clear_object (&join->cancellable);
  if (join->callback != NULL)
    join->callback (source_object, result, join->user_data);
}

/**
 * drover_task_group_join_async:
 * @self: a group
 * @cancellable: (nullable): cancels the group. @callback is still called only after the tasks have ended.
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * The asynchronous form of drover_task_group_join(). A shutdown waits for @callback.
 *
 * Since: 0.2
 */
void
drover_task_group_join_async (DroverTaskGroup *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                              gpointer user_data)
{
  g_return_if_fail (self != NULL);

  AsyncJoin *join = g_new (AsyncJoin, 1);

  *join = (AsyncJoin){ .callback = callback, .user_data = user_data };
  if (g_set_object (&join->cancellable, cancellable))
    join->handler_id = g_cancellable_connect (cancellable, G_CALLBACK (on_wait_cancelled), drover_task_group_ref (self),
                                              (GDestroyNotify) drover_task_group_unref);

  g_autoptr (DroverFuture) future = drover_task_group_join_future (self);

  drover_future_wait_async (future, -1, NULL, on_joined, join);
}

/**
 * drover_task_group_join_finish:
 * @self: a group
 * @result: the result passed to the callback
 * @error: as for drover_task_group_join()
 *
 * Returns: whether all the tasks completed
 *
 * Since: 0.2
 */
gboolean
drover_task_group_join_finish (DroverTaskGroup *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return drover_future_wait_finish (result, error);
}
