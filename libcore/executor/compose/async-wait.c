/* The public asynchronous waits for futures. Each has a hold until its callback has returned. */

#include "executor/future/future-listener-private.h"
#include "executor/pool/hold-private.h"

typedef struct
{
  DroverCallbackHold held;
  DroverTaskLocals *locals;
} Callback;

static void
call_callback (GObject *source_object, GAsyncResult *result, gpointer data)
{
  g_autofree Callback *self = data;
  DroverHold *hold = &self->held.hold;
  DroverHold *outer_hold = drover_hold_enter (hold);
  DroverTaskLocals *outer_locals = drover_task_locals_enter (self->locals);

  if (self->held.callback != NULL)
    self->held.callback (source_object, result, self->held.user_data);
  drover_task_locals_leave (outer_locals);
  drover_hold_leave (outer_hold);

  drover_hold_release (hold);
  g_clear_pointer (&hold->future, drover_future_unref);
  drover_task_locals_unref (self->locals);
}

static void
start_async_wait (DroverFuture **futures, gsize count, DroverWaitMode mode, gint64 timeout, GCancellable *cancellable,
                  GAsyncReadyCallback callback, gpointer user_data, gpointer source_tag)
{
  Callback *self = g_new (Callback, 1);
  GTask *task = g_task_new (NULL, cancellable, call_callback, self);

  *self = (Callback){ { .callback = callback, .user_data = user_data }, drover_task_locals_capture () };
  g_task_set_source_tag (task, source_tag);
  for (gsize i = 0; i < count && callback != NULL; i++)
    if (drover_hold_try_acquire (&self->held.hold, HOLD_CALLBACK, futures[i]))
      {
        drover_future_ref (futures[i]);
        drover_holds_record_context (g_task_get_context (task));
        break;
      }

  drover_futures_start_async_wait (futures, count, mode, timeout, task);
}

/**
 * drover_future_wait_async:
 * @self: a future
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): ends the wait, not the task
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * The asynchronous form of drover_future_wait(). If the future belongs to a pool, a shutdown waits for @callback, which
 * may submit to the pools that are draining. It has the caller's task-local values.
 *
 * Since: 0.1
 */
void
drover_future_wait_async (DroverFuture *self, gint64 timeout, GCancellable *cancellable, GAsyncReadyCallback callback,
                          gpointer user_data)
{
  g_return_if_fail (self != NULL);

  drover_future_wait_all_async (&self, 1, timeout, cancellable, callback, user_data);
}

/**
 * drover_future_wait_finish:
 * @result: the result passed to the callback
 * @error: as for drover_future_wait()
 *
 * Returns: whether the task completed
 *
 * Since: 0.1
 */
gboolean
drover_future_wait_finish (GAsyncResult *result, GError **error)
{
  return drover_future_wait_all_finish (result, error);
}

/**
 * drover_future_wait_all_async:
 * @futures: (array length=n_futures): the futures
 * @n_futures: the length of @futures
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): ends the wait, not the tasks
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * The asynchronous form of drover_future_wait_all().
 *
 * Since: 0.1
 */
void
drover_future_wait_all_async (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                              GAsyncReadyCallback callback, gpointer user_data)
{
  g_return_if_fail (futures != NULL || n_futures == 0);

  start_async_wait (futures, n_futures, WAIT_FOR_ALL, timeout, cancellable, callback, user_data,
                    drover_future_wait_all_async);
}

/**
 * drover_future_wait_all_finish:
 * @result: the result passed to the callback
 * @error: as for drover_future_wait_all()
 *
 * Returns: whether all completed
 *
 * Since: 0.1
 */
gboolean
drover_future_wait_all_finish (GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, NULL), FALSE);

  return g_task_propagate_boolean (G_TASK (result), error);
}

/**
 * drover_future_wait_any_async:
 * @futures: (array length=n_futures): the futures, at least one
 * @n_futures: the length of @futures
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): ends the wait, not the tasks
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * The asynchronous form of drover_future_wait_any().
 *
 * Since: 0.1
 */
void
drover_future_wait_any_async (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                              GAsyncReadyCallback callback, gpointer user_data)
{
  g_return_if_fail (futures != NULL);
  g_return_if_fail (n_futures > 0);

  start_async_wait (futures, n_futures, WAIT_FOR_ANY, timeout, cancellable, callback, user_data,
                    drover_future_wait_any_async);
}

/**
 * drover_future_wait_any_finish:
 * @result: the result passed to the callback
 * @error: as for drover_future_wait_any()
 *
 * Returns: the index of a future that is done, or -1
 *
 * Since: 0.1
 */
gssize
drover_future_wait_any_finish (GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (g_task_is_valid (result, NULL), -1);

  return g_task_propagate_int (G_TASK (result), error);
}

/**
 * drover_future_get_value_async:
 * @self: a future
 * @cancellable: (nullable): ends the wait, not the task
 * @callback: (scope async): called in the caller's thread-default main context
 * @user_data: for @callback
 *
 * Like drover_future_wait_async() with no timeout. Its finish function is a method and returns the typed result, which
 * is the form that Vala's `yield` expects.
 *
 * Since: 0.2
 */
void
drover_future_get_value_async (DroverFuture *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                               gpointer user_data)
{
  drover_future_wait_async (self, -1, cancellable, callback, user_data);
}

/**
 * drover_future_get_value_finish:
 * @self: a future
 * @result: the result passed to the callback
 * @error: as for drover_future_wait()
 *
 * Returns: (nullable) (transfer none): as for drover_future_get_value(); %NULL also if @error is set
 *
 * Since: 0.2
 */
const GValue *
drover_future_get_value_finish (DroverFuture *self, GAsyncResult *result, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);

  return drover_future_wait_finish (result, error) ? drover_future_get_value (self) : NULL;
}
