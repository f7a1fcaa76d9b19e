/* Waits for futures asynchronously, with a GSource in the caller's main context. */

#include "executor/thread/wait-private.h"
#include "future-listener-private.h"

typedef struct
{
  GSource source;
  DroverFutureListener listener;
  DroverWaitMode mode;
  GTask *task;
  GMutex attach_lock;
} WaitSource;

static gboolean
dispatch_wait_source (GSource *source, GSourceFunc callback, gpointer data)
{
  WaitSource *self = (WaitSource *) source;
  DroverFutureListener *listener = &self->listener;
  g_autoptr (GTask) task = g_steal_pointer (&self->task);
  GError *error = NULL;

  g_mutex_lock (&self->attach_lock);
  drover_future_listener_detach (listener);
  g_mutex_unlock (&self->attach_lock);

  if (atomic_load (&listener->remaining_count) > 0)
    {
      if (!g_task_return_error_if_cancelled (task))
        g_task_return_new_error (task, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "the wait timed out");
    }
  else if (self->mode == WAIT_FOR_ANY)
    g_task_return_int (task, drover_futures_find_done (listener->futures, listener->count));
  else if (drover_futures_check_outcomes (listener->futures, listener->count, &error))
    g_task_return_boolean (task, TRUE);
  else
    g_task_return_error (task, error);

  return G_SOURCE_REMOVE;
}

static void
finalize_wait_source (GSource *source)
{
  DroverFutureListener *listener = &((WaitSource *) source)->listener;

  for (gsize i = 0; i < listener->count; i++)
    drover_future_unref (listener->futures[i]);
  g_free (listener->futures);
  g_free (listener->links);
  g_mutex_clear (&((WaitSource *) source)->attach_lock);
}

void
drover_futures_start_async_wait (DroverFuture **futures, gsize count, DroverWaitMode mode, gint64 timeout, GTask *task)
{
  static GSourceFuncs funcs = { .dispatch = dispatch_wait_source, .finalize = finalize_wait_source };
  GError *error = NULL;

  if (!drover_futures_check_generations (futures, count, &error))
    {
      g_task_return_error (task, error);
      g_object_unref (task);
      return;
    }

  g_autoptr (GSource) source = g_source_new (&funcs, sizeof (WaitSource));
  WaitSource *self = (WaitSource *) source;

  self->mode = mode;
  self->task = task;
  self->listener = (DroverFutureListener){ g_new (DroverFuture *, count), g_new (GList, count), count,
                                           mode == WAIT_FOR_ANY ? 1 : (gssize) count, .source = source };
  for (gsize i = 0; i < count; i++)
    self->listener.futures[i] = drover_future_ref (futures[i]);

  if (g_task_get_cancellable (task) != NULL)
    {
      g_autoptr (GSource) cancellation = g_cancellable_source_new (g_task_get_cancellable (task));

      g_source_set_dummy_callback (cancellation);
      g_source_add_child_source (source, cancellation);
    }

  g_source_set_static_name (source, "[drover] wait");
  g_source_set_ready_time (source, count == 0 ? 0 : drover_deadline_after (timeout));

  /* The lock keeps another thread from dispatching the source before the listener is attached to every future. */
  g_mutex_init (&self->attach_lock);
  g_mutex_lock (&self->attach_lock);
  g_source_attach (source, g_task_get_context (task));
  drover_future_listener_attach (&self->listener);
  g_mutex_unlock (&self->attach_lock);
}

void
drover_future_await_promise (DroverFuture *self, gint64 timeout, GTask *task)
{
  drover_futures_start_async_wait (&self, 1, WAIT_FOR_ALL, timeout, task);
}
