/* Lets a GCancellable end the wait for an asynchronous operation that itself continues. */

#include "lifecycle-private.h"

/* Used only in the main context in which the callback is due. */
typedef struct
{
  GObject *source_object;
  GAsyncReadyCallback callback; /* NULL once the wait has been cancelled */
  gpointer user_data;
  GSource *cancellable_source;
} CancellableWait;

static gboolean
on_cancelled (GCancellable *cancellable, gpointer data)
{
  CancellableWait *wait = data;

  g_task_report_new_error (wait->source_object, g_steal_pointer (&wait->callback), wait->user_data, on_cancelled,
                           G_IO_ERROR, G_IO_ERROR_CANCELLED, "the wait was cancelled; the requested action continues");
  return G_SOURCE_REMOVE;
}

static void
on_completed (GObject *source_object, GAsyncResult *result, gpointer data)
{
  g_autofree CancellableWait *wait = data;

  drover_ready_source_free (wait->cancellable_source);
  if (wait->callback != NULL)
    wait->callback (source_object, result, wait->user_data);
}

/* Returns a task for an operation on @source_object. If @wait_cancellable is cancelled before the task returns,
 * @callback receives G_IO_ERROR_CANCELLED at once, and the task's own result is discarded. */
GTask *
drover_cancellable_wait_new_task (gpointer source_object, GCancellable *operation_cancellable,
                                  GCancellable *wait_cancellable, GAsyncReadyCallback callback, gpointer user_data)
{
  if (wait_cancellable == NULL || callback == NULL)
    return g_task_new (source_object, operation_cancellable, callback, user_data);

  CancellableWait *wait = g_new (CancellableWait, 1);
  GTask *task = g_task_new (source_object, operation_cancellable, on_completed, wait);

  *wait = (CancellableWait){ source_object, callback, user_data, g_cancellable_source_new (wait_cancellable) };
  g_source_set_callback (wait->cancellable_source, G_SOURCE_FUNC (on_cancelled), wait, NULL);
  g_source_attach (wait->cancellable_source, g_task_get_context (task));
  return task;
}
