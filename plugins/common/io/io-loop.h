#pragma once

#include <drover/drover.h>

/* An event loop: one thread for all the sockets of a component. The thread comes from the executor manager, and exists
 * only while handlers are attached. */
typedef struct _IoLoop IoLoop;
typedef struct _IoHandler IoHandler;

typedef enum
{
  IO_RUNNING,
  IO_CLOSING, /* the context has stopped: close gracefully, then detach */
  IO_ABORTED, /* the shutdown was forced: detach before the step function returns */
} IoPhase;

/* Advances the handler's state machine. It is not told why it was called, so it must check all of its state. @ready is
 * what the handler's socket is known to be ready for. */
typedef void (*IoStepFunc) (IoHandler *handler, GIOCondition ready, IoPhase phase);

/* A state machine that only the loop's thread steps. It is the first member of a g_atomic_rc_box. */
struct _IoHandler
{
  IoStepFunc step;
  GDestroyNotify clear;
  IoLoop *loop;
  _Atomic gboolean is_attached; /* written under the loop's lock */
  gboolean is_scheduled;        /* the loop's lock */

  /* Only the loop's thread uses these. */
  GSocket *socket;
  GCancellable *connect_cancellable; /* set while io_handler_connect () is in progress */
  GError *connect_error;             /* why io_handler_connect () failed; the step function takes it */
  GSocketConnection *connection;
  GIOCondition watched;
  GIOCondition ready;
  gint64 timer_deadline;
  GSequenceIter *timer;
};

/* A descriptor given to io_handler_watch_descriptor (), and what it is ready for. */
typedef struct
{
  int fd;
  GIOCondition ready;
} IoEvent;

/* Any thread may call these, with any lock held. */
IoLoop *io_loop_new (const char *name);
IoLoop *io_loop_new_dedicated (const char *name);
void io_loop_unref (IoLoop *self);
void io_loop_set_closing (IoLoop *self, gboolean is_closing);
void io_handler_init (IoHandler *self, IoLoop *loop, IoStepFunc step, GDestroyNotify clear);
gpointer io_handler_ref (gpointer self);
void io_handler_unref (gpointer self);
gboolean io_handler_attach (IoHandler *self, DroverExecutorManager *manager, GError **error);
void io_handler_schedule (IoHandler *self);
void io_handler_watch_descriptor (IoHandler *self, int fd, GIOCondition old_events, GIOCondition events);

/* Only the handler's own step function may call these. */
void io_handler_watch_socket (IoHandler *self, GIOCondition events);
void io_handler_schedule_by (IoHandler *self, gint64 deadline);
const IoEvent *io_handler_get_events (IoHandler *self, guint *n_events);
void io_handler_detach (IoHandler *self);
void io_loop_add_pending_connects (IoLoop *self, int delta);

/* io-socket.c. Only the handler's own step function may call the first two. */
void io_handler_connect (IoHandler *self, GSocketConnectable *address);
void io_handler_close_socket (IoHandler *self);
gssize io_receive (GSocket *socket, char *buffer, gsize size, GError **error);
gssize io_send (GSocket *socket, const char *buffer, gsize size, GError **error);
