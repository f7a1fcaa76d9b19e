/* An epoll descriptor that is readable whenever a GMainContext has a source to dispatch. It contains the descriptors
 * that the main context would poll, and a timerfd for its timeout. Both are updated after each iteration. */

#include "main-context-poller-private.h"

#include <errno.h>
#include <gio/gio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct _DroverMainContextPoller
{
  GMainContext *main_context;
  int epoll_fd;
  int timer_fd;
  GArray *poll_fds; /* GPollFD: those that `epoll_fd` contains */
};

static void
set_timeout (DroverMainContextPoller *self, int timeout_ms)
{
  struct itimerspec timeout = { 0 };

  /* A value of zero disarms the timer, so add a nanosecond. Setting it also discards its past expirations. */
  if (timeout_ms >= 0)
    timeout.it_value = (struct timespec){ timeout_ms / 1000, timeout_ms % 1000 * 1'000'000L + 1 };
  timerfd_settime (self->timer_fd, 0, &timeout, NULL);
}

static gboolean
add_descriptor (DroverMainContextPoller *self, int fd, guint events)
{
  /* On Linux, GIOCondition has the values of the EPOLL flags. */
  return epoll_ctl (self->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = events }) == 0;
}

static void
update_descriptors (DroverMainContextPoller *self)
{
  GArray *poll_fds = self->poll_fds;
  int max_priority, timeout_ms;
  guint capacity;

  /* Register all of them again: an unchanged number may belong to a descriptor that was closed and opened since. */
  for (guint i = 0; i < poll_fds->len; i++)
    epoll_ctl (self->epoll_fd, EPOLL_CTL_DEL, g_array_index (poll_fds, GPollFD, i).fd, NULL);

  g_main_context_prepare (self->main_context, &max_priority);
  do
    {
      capacity = poll_fds->len;
      g_array_set_size (poll_fds, g_main_context_query (self->main_context, max_priority, &timeout_ms,
                                                        (GPollFD *) poll_fds->data, (int) capacity));
    }
  while (poll_fds->len > capacity);

  /* epoll rejects a regular file, which poll () reports as always ready. */
  for (guint i = 0; i < poll_fds->len; i++)
    if (!add_descriptor (self, g_array_index (poll_fds, GPollFD, i).fd, g_array_index (poll_fds, GPollFD, i).events)
        && errno != EEXIST)
      timeout_ms = 0;

  set_timeout (self, timeout_ms);
}

DroverMainContextPoller *
drover_main_context_poller_new (GMainContext *main_context, GError **error)
{
  if (!g_main_context_acquire (main_context))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_BUSY, "another thread owns the context's main context");
      return NULL;
    }

  DroverMainContextPoller *self = g_new (DroverMainContextPoller, 1);

  *self = (DroverMainContextPoller){ g_main_context_ref (main_context), -1, -1,
                                     g_array_new (FALSE, FALSE, sizeof (GPollFD)) };
  if ((self->epoll_fd = epoll_create1 (EPOLL_CLOEXEC)) < 0
      || (self->timer_fd = timerfd_create (CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0
      || !add_descriptor (self, self->timer_fd, EPOLLIN))
    {
      int error_number = errno;

      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (error_number),
                   "cannot create the context's descriptor: %s", g_strerror (error_number));
      drover_main_context_poller_free (self);
      return NULL;
    }

  /* The first dispatch registers the descriptors, including those of sources that the caller has yet to attach. */
  set_timeout (self, 0);
  return self;
}

void
drover_main_context_poller_free (DroverMainContextPoller *self)
{
  if (self->timer_fd >= 0)
    close (self->timer_fd);
  if (self->epoll_fd >= 0)
    close (self->epoll_fd);
  if (g_main_context_is_owner (self->main_context))
    g_main_context_release (self->main_context);
  g_main_context_unref (self->main_context);
  g_array_unref (self->poll_fds);
  g_free (self);
}

int
drover_main_context_poller_get_fd (DroverMainContextPoller *self)
{
  return self->epoll_fd;
}

void
drover_main_context_poller_dispatch (DroverMainContextPoller *self)
{
  g_main_context_iteration (self->main_context, FALSE);
  update_descriptors (self);
}
