/* Waits for futures by blocking the calling thread. */

#include "executor/thread/wait-private.h"
#include "future-listener-private.h"

/* Tries to avoid parking: runs one of the tasks on this thread, or spins briefly. Returns whether a future is done. */
static gboolean
try_help_or_spin (DroverFuture **futures, gsize count)
{
  DroverFutureHelper *helper = drover_thread_get_current ()->worker;

  for (gsize i = 0; helper != NULL && i < count; i++)
    if (helper->try_run (helper, futures[i]))
      return TRUE;

  DroverSpin *spin = drover_thread_begin_spin ();

  while (spin != NULL && drover_spin_continue (spin))
    if (drover_futures_find_done (futures, count) >= 0)
      {
        drover_spin_record_success (spin);
        return TRUE;
      }

  return FALSE;
}

static gboolean
wait_for_any (DroverFuture **futures, gsize count, DroverWait *wait, gboolean may_help_or_spin, GError **error)
{
  if (drover_futures_find_done (futures, count) >= 0)
    return TRUE;
  if (!drover_futures_check_generations (futures, count, error))
    return FALSE;
  if (may_help_or_spin && try_help_or_spin (futures, count))
    return TRUE;

  GList single_link;
  g_autofree GList *links = count > 1 ? g_new (GList, count) : NULL;
  DroverFutureListener listener = { futures, count > 1 ? links : &single_link, count, 1, wait->thread };
  gboolean succeeded = TRUE;

  wait->reason = count == 1 ? "a future" : "one of several futures";
  wait->object = count == 1 ? futures[0] : NULL;
  drover_future_listener_attach (&listener);
  while (atomic_load (&listener.remaining_count) > 0 && succeeded)
    succeeded = drover_wait_park (wait, error);
  drover_future_listener_detach (&listener);

  return succeeded;
}

/**
 * drover_future_wait_all:
 * @futures: (array length=n_futures): the futures
 * @n_futures: the length of @futures
 * @timeout: the timeout for all of them together, in microseconds; negative for none
 * @cancellable: (nullable): as for drover_future_wait()
 * @error: as for drover_future_wait(), of the first future in the array that did not complete
 *
 * Waits until all the futures are done, even if some fail.
 *
 * Returns: whether all completed
 *
 * Since: 0.1
 */
gboolean
drover_future_wait_all (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                        GError **error)
{
  g_return_val_if_fail (futures != NULL || n_futures == 0, FALSE);

  gboolean is_done = TRUE;
  DroverWait wait;

  drover_wait_begin (&wait, timeout, cancellable);
  for (gsize i = 0; i < n_futures && is_done; i++)
    is_done = wait_for_any (&futures[i], 1, &wait, timeout != 0, error);
  drover_wait_end (&wait);

  return is_done && drover_futures_check_outcomes (futures, n_futures, error);
}

/**
 * drover_future_wait:
 * @self: a future
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): ends the wait, not the task; %NULL means the running task's cancellable, if there is one
 * @error: the task's own error, %G_IO_ERROR_TIMED_OUT, or %G_IO_ERROR_CANCELLED if the task or the wait was cancelled
 *
 * Waits for the task to end; by then its destroy notify has run. A worker of a `work-stealing` pool that waits for a
 * task of that pool runs it itself if it has not started, even past @timeout, unless that is 0.
 *
 * Returns: whether it completed, and drover_future_get_result() has its result
 *
 * Since: 0.1
 */
gboolean
drover_future_wait (DroverFuture *self, gint64 timeout, GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return drover_future_wait_all (&self, 1, timeout, cancellable, error);
}

/**
 * drover_future_wait_any:
 * @futures: (array length=n_futures): the futures, at least one
 * @n_futures: the length of @futures
 * @timeout: the timeout in microseconds; negative for none
 * @cancellable: (nullable): as for drover_future_wait()
 * @error: %G_IO_ERROR_TIMED_OUT or %G_IO_ERROR_CANCELLED, if the wait itself timed out or was cancelled
 *
 * Waits until one of the futures has completed, failed or been cancelled.
 *
 * Returns: its index, or -1
 *
 * Since: 0.1
 */
gssize
drover_future_wait_any (DroverFuture **futures, gsize n_futures, gint64 timeout, GCancellable *cancellable,
                        GError **error)
{
  g_return_val_if_fail (futures != NULL, -1);
  g_return_val_if_fail (n_futures > 0, -1);

  DroverWait wait;

  drover_wait_begin (&wait, timeout, cancellable);

  gboolean is_done = wait_for_any (futures, n_futures, &wait, timeout != 0, error);

  drover_wait_end (&wait);
  return is_done ? drover_futures_find_done (futures, n_futures) : -1;
}
