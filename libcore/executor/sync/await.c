/* DROVER_AWAIT(): waits for a GIO `_async` call. Awaited calls complete in one private main context, which a loop
 * thread iterates while any call is pending.
 *
 * A call must start on its caller's thread with that context as the thread-default context, which GLib allows only to
 * the context's owner. So the thread that holds `loop.lock` owns the context, and the loop thread unlocks while it
 * polls.
 *
 * Invariants:
 * - `loop.lock` guards all shared state, and only its holder uses the context.
 * - While `loop.pending_count` is not 0, the loop thread exists.
 * - A waiter receives its result only after the dispatch that produced it has returned, because GTask still writes to
 *   a task after its callback has returned.
 */

#include "waiter-private.h"

#include <drover/executor/drover-await.h>
#include <drover/executor/drover-channel.h>
#include <drover/executor/drover-mutex.h>
#include <errno.h>
#include <internal/wakeup.h>
#include <pthread.h>
#include <unistd.h>

/* How long the idle loop thread waits for another call before it exits. */
constexpr int KEEP_ALIVE_MS = 100;

struct _DroverAwait
{
  gint64 timeout;
  GCancellable *wait_cancellable; /* from the caller, or NULL; ends the wait */
  GCancellable *cancellable;      /* passed to the awaited call */
  DroverChannel *result_channel;  /* delivers `result` to the waiter */
  GAsyncResult *result;           /* guarded by loop.lock */
};

static struct
{
  DroverMutex lock;
  GMainContext *context;
  gboolean has_thread;
  guint pending_count;
  GSList *finished; /* of DroverAwait: those whose result has not been delivered yet */
} loop;

static void
lock_context (void)
{
  drover_mutex_lock (&loop.lock);
  g_main_context_push_thread_default (loop.context);
}

static void
unlock_context (void)
{
  g_main_context_pop_thread_default (loop.context);
  drover_mutex_unlock (&loop.lock);
}

/* Runs one iteration of the context. Returns FALSE if no call was pending and KEEP_ALIVE_MS passed with no event. */
static gboolean
iterate_context (GArray *fds)
{
  gboolean is_idle = loop.pending_count == 0;
  int priority;
  int timeout;
  int fd_count;
  int ready_count;

  g_main_context_prepare (loop.context, &priority);
  while ((fd_count = g_main_context_query (loop.context, priority, &timeout, (GPollFD *) fds->data, (int) fds->len))
         > (int) fds->len)
    g_array_set_size (fds, fd_count);
  if (loop.finished != NULL)
    timeout = 0;
  else if (is_idle && timeout != 0)
    timeout = KEEP_ALIVE_MS;

  unlock_context ();
  ready_count = g_poll ((GPollFD *) fds->data, fd_count, timeout);
  lock_context ();

  if (g_main_context_check (loop.context, priority, (GPollFD *) fds->data, fd_count))
    g_main_context_dispatch (loop.context);
  return !is_idle || timeout == 0 || ready_count != 0;
}

static void
deliver_result (gpointer data)
{
  DroverAwait *self = data;
  g_autoptr (DroverChannel) result_channel = drover_channel_ref (self->result_channel);

  loop.pending_count--;
  drover_channel_send (result_channel, self->result, -1, NULL, NULL);
}

static gpointer
run_loop (gpointer unused)
{
  g_autoptr (GArray) fds = g_array_new (FALSE, TRUE, sizeof (GPollFD));

  lock_context ();
  while (iterate_context (fds) || loop.pending_count > 0)
    g_slist_free_full (g_steal_pointer (&loop.finished), deliver_result);
  loop.has_thread = FALSE;
  unlock_context ();
  return NULL;
}

/* The child of a fork() has neither the loop thread nor the waiters, so it starts from the initial state. */
static void
reset_loop_after_fork (void)
{
  memset (&loop, 0, sizeof loop);
}

static gboolean
ensure_loop (GError **error)
{
  GThread *thread;

  if (loop.has_thread)
    return TRUE;

  if (loop.context == NULL)
    {
      /* GLib aborts if it cannot open the wake-up descriptor of a new context, so check that one is available. */
      int probe_fd = wakeup_open ();
      int saved_errno = errno;

      if (probe_fd < 0)
        {
          g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno),
                       "cannot open an eventfd for the main context of DROVER_AWAIT: %s", g_strerror (saved_errno));
          return FALSE;
        }

      close (probe_fd);
      loop.context = g_main_context_new_with_flags (G_MAIN_CONTEXT_FLAGS_OWNERLESS_POLLING);
      pthread_atfork (NULL, NULL, reset_loop_after_fork);
    }

  thread = g_thread_try_new ("drover-await", run_loop, NULL, error);
  loop.has_thread = thread != NULL;
  g_clear_pointer (&thread, g_thread_unref);
  return loop.has_thread;
}

/**
 * drover_await_begin: (skip)
 * @timeout: in microseconds, or negative for no timeout
 * @cancellable: (nullable): cancels the wait; %NULL for the running task's cancellable
 * @error: %G_IO_ERROR_CANCELLED, or the reason why the loop's thread or descriptor could not be created
 *
 * Prepares to await one call. On success the caller must start the call immediately, passing
 * drover_await_get_cancellable(), drover_await_ready() and the await as the callback's data, and then call
 * drover_await_end(). Any thread may call it, but not from a callback of another awaited call.
 *
 * Returns: (transfer full) (nullable): the await
 *
 * Since: 0.1
 */
DroverAwait *
drover_await_begin (gint64 timeout, GCancellable *cancellable, GError **error)
{
  DroverAwait *self;

  if (drover_is_cancelled (cancellable))
    {
      drover_set_cancelled_error (error);
      return NULL;
    }

  drover_mutex_lock (&loop.lock);
  if (!ensure_loop (error))
    {
      drover_mutex_unlock (&loop.lock);
      return NULL;
    }
  loop.pending_count++;
  g_main_context_push_thread_default (loop.context);

  self = g_new (DroverAwait, 1);
  *self = (DroverAwait){ timeout, cancellable, g_cancellable_new (), drover_channel_new (1, NULL) };
  return self;
}

/**
 * drover_await_get_cancellable: (skip)
 * @self: an await
 *
 * Call it on the thread that called drover_await_begin(), before drover_await_end().
 *
 * Returns: (transfer none): the cancellable to pass to the awaited call
 *
 * Since: 0.1
 */
GCancellable *
drover_await_get_cancellable (DroverAwait *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->cancellable;
}

/**
 * drover_await_ready: (skip)
 * @source: the source object of the awaited call
 * @result: (transfer none): the result of the awaited call
 * @self: the await
 *
 * The #GAsyncReadyCallback to pass to the awaited call. It runs on the library's loop thread.
 *
 * Since: 0.1
 */
void
drover_await_ready (GObject *source, GAsyncResult *result, gpointer self)
{
  ((DroverAwait *) self)->result = g_object_ref (result);
  loop.finished = g_slist_prepend (loop.finished, self);
}

/**
 * drover_await_end: (skip)
 * @self: (transfer full): an await whose call has been started
 * @error: %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED
 *
 * Waits for the call to complete, as DROVER_AWAIT() describes, and frees @self. Call it on the thread that called
 * drover_await_begin().
 *
 * Returns: (transfer full) (nullable): the result for the call's `_finish` function
 *
 * Since: 0.1
 */
GAsyncResult *
drover_await_end (DroverAwait *self, GError **error)
{
  g_autoptr (GError) wait_error = NULL;
  GAsyncResult *result;

  g_return_val_if_fail (self != NULL, NULL);

  g_main_context_wakeup (loop.context);
  unlock_context ();

  result = drover_channel_receive (self->result_channel, self->timeout, self->wait_cancellable, &wait_error);
  if (result == NULL)
    {
      g_autoptr (GCancellable) never_cancelled = g_cancellable_new ();

      g_cancellable_cancel (self->cancellable);
      result = drover_channel_receive (self->result_channel, -1, never_cancelled, NULL);

      /* A call that succeeded despite the cancellation may have consumed input, so its result is returned. */
      if (G_IS_TASK (result) && g_task_had_error (G_TASK (result)))
        {
          g_clear_object (&result);
          g_propagate_error (error, g_steal_pointer (&wait_error));
        }
    }

  drover_channel_unref (self->result_channel);
  g_object_unref (self->cancellable);
  g_free (self);
  return result;
}
