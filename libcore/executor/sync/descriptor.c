/* drover_wait_for_fd(): waits until a file descriptor is ready. */

#include "waiter-private.h"

#include <drover/executor/drover-blocking.h>
#include <errno.h>
#include <internal/wakeup.h>
#include <poll.h>
#include <unistd.h>

/* How often a wait checks for cancellation if it could not open a wake-up descriptor. */
constexpr gint64 CANCELLATION_CHECK_INTERVAL_US = 50 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  struct pollfd target;
  DroverWait wait;
} PollRequest;

/* Calls ppoll() once. @timeout is in microseconds, or negative for none. EINTR is not a failure. */
static gboolean
poll_once (struct pollfd *fds, nfds_t fd_count, gint64 timeout, GError **error)
{
  struct timespec time = { timeout / G_USEC_PER_SEC, timeout % G_USEC_PER_SEC * 1000 };
  int saved_errno = ppoll (fds, fd_count, timeout >= 0 ? &time : NULL, NULL) < 0 ? errno : 0;

  if (saved_errno == 0 || saved_errno == EINTR)
    return TRUE;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "cannot wait for descriptor %d: %s", fds->fd,
               g_strerror (saved_errno));
  return FALSE;
}

/* Returns the microseconds until the deadline of @wait, limited to @max_timeout. For both, negative means no limit. */
static gint64
get_poll_timeout (const DroverWait *wait, gint64 max_timeout)
{
  gint64 remaining = wait->deadline < 0 ? -1 : MAX (wait->deadline - g_get_monotonic_time (), 0);

  return max_timeout >= 0 && (remaining < 0 || remaining > max_timeout) ? max_timeout : remaining;
}

/* drover_thread_unpark() does not interrupt poll(), so cancellation signals a second descriptor. That descriptor does
 * not come from g_cancellable_get_fd(), which aborts when descriptors are exhausted, as they can be in a busy
 * server. */
static gpointer
block_in_poll (gpointer data, GError **error)
{
  PollRequest *request = data;
  GCancellable *wait_cancellable = request->wait.cancellable;
  GCancellable *cancellable = wait_cancellable != NULL ? wait_cancellable : drover_thread_get_cancellable ();
  int wakeup_fd = cancellable != NULL ? wakeup_open () : -1;
  gulong handler = wakeup_fd >= 0 ? wakeup_connect_cancellable (wakeup_fd, cancellable) : 0;
  gint64 max_timeout = cancellable != NULL && wakeup_fd < 0 ? CANCELLATION_CHECK_INTERVAL_US : -1;
  struct pollfd fds[] = { request->target, { wakeup_fd, POLLIN } };

  while (fds[0].revents == 0 && drover_wait_check (&request->wait, error)
         && poll_once (fds, G_N_ELEMENTS (fds), get_poll_timeout (&request->wait, max_timeout), error))
    continue;

  if (handler != 0)
    g_cancellable_disconnect (cancellable, handler);
  if (wakeup_fd >= 0)
    close (wakeup_fd);
  return GINT_TO_POINTER (fds[0].revents);
}

/**
 * drover_wait_for_fd: (skip)
 * @fd: a file descriptor, which must stay open during the wait
 * @condition: any of %G_IO_IN, %G_IO_OUT and %G_IO_PRI
 * @timeout: in microseconds; 0 does not wait, and a negative value means no timeout
 * @cancellable: (nullable): cancels the wait; %NULL for the running task's cancellable
 * @error: %G_IO_ERROR_TIMED_OUT, %G_IO_ERROR_CANCELLED, or the reason why the kernel cannot poll @fd
 *
 * Waits until @fd is ready, like poll(). It parks a virtual thread and blocks any other. Any thread may call it, and
 * several may wait for the same @fd. Make @fd non-blocking: readiness does not guarantee that a call will not block.
 *
 * Returns: the ready conditions, which may include %G_IO_ERR, %G_IO_HUP or %G_IO_NVAL; 0 on failure
 *
 * Since: 0.1
 */
GIOCondition
drover_wait_for_fd (int fd, GIOCondition condition, gint64 timeout, GCancellable *cancellable, GError **error)
{
  PollRequest request = { .target = { fd, (short) (condition & (G_IO_IN | G_IO_OUT | G_IO_PRI)) } };
  g_autoptr (GError) local_error = NULL;
  const DroverThreadOps *ops;
  GIOCondition ready = 0;

  g_return_val_if_fail (fd >= 0, 0);

  drover_wait_begin (&request.wait, timeout, cancellable);
  request.wait.reason = "a file descriptor";
  ops = drover_thread_get_ops (request.wait.thread);
  if (ops == NULL || ops->park_on_fd == NULL)
    ready = GPOINTER_TO_INT (drover_run_blocking (block_in_poll, &request, &local_error));
  else
    while (ready == 0 && drover_wait_check (&request.wait, &local_error)
           && ops->park_on_fd (request.wait.thread, fd, request.target.events, request.wait.deadline, &ready,
                               &local_error))
      continue;
  drover_wait_end (&request.wait);

  /* The timeout may have expired before the first poll, so poll once without waiting. */
  if (g_error_matches (local_error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT) && poll_once (&request.target, 1, 0, NULL))
    ready = request.target.revents;
  if (ready == 0)
    g_propagate_error (error, g_steal_pointer (&local_error));
  return ready;
}
