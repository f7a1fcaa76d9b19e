/* The descriptors that a sleeping carrier polls: those that its fibers wait for, and a wake-up descriptor. Only
 * poller_wake() may be called by other threads. */

#pragma once

#include <glib.h>

typedef struct _Watch Watch;

struct _Watch
{
  int fd;
  GIOCondition events;
  GIOCondition ready; /* set to the ready events when the watch fires, which also removes it */
  gpointer owner;
  Watch *next;
};

typedef struct
{
  int wakeup_fd;
  int epoll_fd;
  GPtrArray *watches; /* indexed by descriptor: a linked list of Watch */
  guint watch_count;
  void (*notify) (gpointer owner);
} Poller;

gboolean poller_init (Poller *self, void (*notify) (gpointer owner), GError **error);
void poller_clear (Poller *self);

/* For a descriptor that epoll does not support (a regular file) or that is invalid, sets `watch->ready` immediately,
 * without adding @watch or calling `notify`. */
gboolean poller_add (Poller *self, Watch *watch, GError **error);
void poller_remove (Poller *self, Watch *watch);

/* Removes the watches that are ready and calls `notify` for each. It does not block. */
void poller_dispatch (Poller *self);

/* Sleeps until a descriptor is ready, poller_wake() is called, or @timeout microseconds pass (negative for no limit).
 * Returns whether poller_wake() was called. */
gboolean poller_sleep (Poller *self, gint64 timeout);
void poller_wake (Poller *self);
