/* A descriptor that any thread can make readable, to interrupt poll () or epoll_wait (). It is an eventfd. */

#pragma once

#include <gio/gio.h>
#include <sys/eventfd.h>

/* Returns the descriptor, which the caller closes, or -1 with errno set. */
[[nodiscard]] static inline int
wakeup_open (void)
{
  return eventfd (0, EFD_CLOEXEC | EFD_NONBLOCK);
}

/* Makes @fd readable. The write fails only if the counter would overflow, and then it is readable already. */
static inline void
wakeup_signal (int fd)
{
  eventfd_write (fd, 1);
}

/* Makes @fd not readable. Call it before looking for the work that the signal announced. */
static inline void
wakeup_acknowledge (int fd)
{
  eventfd_t signal_count;

  eventfd_read (fd, &signal_count);
}

static inline void
wakeup_on_cancelled (GCancellable *cancellable, gpointer fd)
{
  wakeup_signal (GPOINTER_TO_INT (fd));
}

/* Signals @fd when @cancellable is cancelled, and returns the handler id for g_cancellable_disconnect (). It replaces
 * g_cancellable_get_fd (), which aborts when the process has no descriptor left. */
static inline gulong
wakeup_connect_cancellable (int fd, GCancellable *cancellable)
{
  return g_cancellable_connect (cancellable, G_CALLBACK (wakeup_on_cancelled), GINT_TO_POINTER (fd), nullptr);
}
