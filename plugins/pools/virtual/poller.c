/* A carrier's epoll instance and wake-up descriptor.
 *
 * A descriptor is armed, with EPOLLONESHOT, exactly while it has watches. After its last watch fires it stays
 * registered but disarmed, so the next wait costs one system call, and its owner may close it without notifying the
 * poller. */

#include "poller.h"

#include <errno.h>
#include <internal/wakeup.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

constexpr int MAX_EVENTS_PER_DISPATCH = 128;
constexpr GIOCondition ALWAYS_REPORTED_EVENTS = G_IO_ERR | G_IO_HUP;

static_assert ((int) EPOLLIN == G_IO_IN && (int) EPOLLOUT == G_IO_OUT && (int) EPOLLPRI == G_IO_PRI
               && (int) EPOLLERR == G_IO_ERR && (int) EPOLLHUP == G_IO_HUP);

gboolean
poller_init (Poller *self, void (*notify) (gpointer owner), GError **error)
{
  *self = (Poller){ .wakeup_fd = wakeup_open (), .notify = notify };
  self->epoll_fd = self->wakeup_fd >= 0 ? epoll_create1 (EPOLL_CLOEXEC) : -1;
  if (self->epoll_fd < 0)
    {
      int saved_errno = errno;

      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno),
                   "cannot open the eventfd and epoll descriptors of a carrier: %s", g_strerror (saved_errno));
      if (self->wakeup_fd >= 0)
        close (self->wakeup_fd);
      return FALSE;
    }

  self->watches = g_ptr_array_new ();
  return TRUE;
}

void
poller_clear (Poller *self)
{
  close (self->wakeup_fd);
  close (self->epoll_fd);
  g_ptr_array_unref (self->watches);
}

static Watch **
get_watches (Poller *self, int fd)
{
  return (Watch **) &self->watches->pdata[fd];
}

static gboolean
arm_descriptor (Poller *self, int fd, const Watch *watches)
{
  struct epoll_event event = { .events = EPOLLONESHOT, .data.fd = fd };

  for (; watches != NULL; watches = watches->next)
    event.events |= watches->events;
  return epoll_ctl (self->epoll_fd, EPOLL_CTL_MOD, fd, &event) == 0
         || (errno == ENOENT && epoll_ctl (self->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0);
}

gboolean
poller_add (Poller *self, Watch *watch, GError **error)
{
  gboolean is_known = (guint) watch->fd < self->watches->len;

  watch->next = is_known ? *get_watches (self, watch->fd) : NULL;
  if (!arm_descriptor (self, watch->fd, watch))
    {
      int saved_errno = errno;

      if (saved_errno == EPERM)
        watch->ready = watch->events;
      else if (saved_errno == EBADF)
        watch->ready = G_IO_NVAL;
      else
        g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "cannot add descriptor %d to epoll: %s",
                     watch->fd, g_strerror (saved_errno));
      return watch->ready != 0;
    }

  if (!is_known)
    g_ptr_array_set_size (self->watches, watch->fd + 1);
  *get_watches (self, watch->fd) = watch;
  self->watch_count++;
  return TRUE;
}

void
poller_remove (Poller *self, Watch *watch)
{
  Watch **first = get_watches (self, watch->fd);
  Watch **link = first;

  while (*link != watch)
    link = &(*link)->next;
  *link = watch->next;
  self->watch_count--;

  if (*first != NULL)
    arm_descriptor (self, watch->fd, *first);
  else
    epoll_ctl (self->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}

static void
notify_watches (Poller *self, int fd, GIOCondition events)
{
  Watch **first = get_watches (self, fd);

  for (Watch **link = first; *link != NULL;)
    {
      Watch *watch = *link;

      watch->ready = events & (watch->events | ALWAYS_REPORTED_EVENTS);
      if (watch->ready == 0)
        {
          link = &watch->next;
          continue;
        }
      *link = watch->next;
      self->watch_count--;
      self->notify (watch->owner);
    }

  if (*first != NULL)
    arm_descriptor (self, fd, *first);
}

void
poller_dispatch (Poller *self)
{
  struct epoll_event events[MAX_EVENTS_PER_DISPATCH];
  int count = epoll_wait (self->epoll_fd, events, MAX_EVENTS_PER_DISPATCH, 0);

  for (int i = 0; i < count; i++)
    notify_watches (self, events[i].data.fd, events[i].events);
}

/* Unlike epoll_wait(), ppoll() can sleep for less than a millisecond. */
gboolean
poller_sleep (Poller *self, gint64 timeout)
{
  struct pollfd fds[] = { { self->wakeup_fd, POLLIN }, { self->epoll_fd, POLLIN } };
  struct timespec time = { timeout / G_USEC_PER_SEC, timeout % G_USEC_PER_SEC * 1000 };

  ppoll (fds, self->watch_count > 0 ? 2 : 1, timeout >= 0 ? &time : NULL, NULL);
  if (fds[0].revents == 0)
    return FALSE;

  wakeup_acknowledge (self->wakeup_fd);
  return TRUE;
}

void
poller_wake (Poller *self)
{
  wakeup_signal (self->wakeup_fd);
}
