/* The event loop of the TCP, AMQP and HTTP client components: an epoll set, timers, and a queue of scheduled handlers.
 *
 * GIO needs a GMainContext to resolve and connect, so the thread waits in one. That context polls only the epoll
 * descriptor, because the cost of its iteration grows with its descriptors and most connections are idle. A dedicated
 * loop, whose one handler opens its own sockets, has no GMainContext and waits in epoll_wait ().
 *
 * The loop has one reference to each attached handler, and a second while it is scheduled. The loop's task runs from
 * the first attach until no handler and no pending connect remains. A shutdown drains the pools last, so it waits for
 * connections to close gracefully. A forced shutdown cancels the task, which steps every handler with IO_ABORTED.
 * No handler is stepped under the loop's lock. */

#include "io-loop.h"

#include <errno.h>
#include <internal/atomic.h>
#include <internal/wakeup.h>
#include <sys/epoll.h>
#include <unistd.h>

constexpr int MAX_EVENTS_PER_ITERATION = 256;

/* The epoll data of `wakeup_fd`. It equals neither a handler's address nor a descriptor. */
constexpr guint64 WAKEUP_EVENT_DATA = G_MAXUINT64;

static_assert (+G_IO_IN == +EPOLLIN && +G_IO_OUT == +EPOLLOUT);
static_assert (+G_IO_ERR == +EPOLLERR && +G_IO_HUP == +EPOLLHUP);

/* The state of the loop's thread, from the start of its task to its end. A field that names no lock is either constant
 * or used only by that thread. */
typedef struct
{
  GSource source; /* never dispatched: it only gives `epoll` and `timeout_ms` to the GMainContext */
  IoLoop *loop;
  DroverExecutor *pool;
  GPollFD epoll;
  int wakeup_fd;
  int timeout_ms;
  GSequence *timers; /* of handlers, by `timer_deadline` */
  GPtrArray *batch;  /* the handlers that this iteration steps */
  guint n_pending_connects;
  gboolean is_waiting; /* the loop's lock: scheduling a handler must signal `wakeup_fd` */
  gboolean is_aborted; /* the loop's lock */

  /* Only in a dedicated loop. */
  IoHandler *sole_handler; /* the loop's lock */
  guint n_events;
  IoEvent events[MAX_EVENTS_PER_ITERATION];
} LoopThread;

struct _IoLoop
{
  const char *name;
  GMainContext *context; /* NULL if dedicated. Created once, since GLib aborts if it gets no descriptor for one. */
  GMutex lock;
  GHashTable *handlers; /* lock: the attached handlers */
  GPtrArray *scheduled; /* lock */
  gboolean is_closing;  /* lock */
  LoopThread *thread;   /* lock; constant while there are handlers or pending connects */
};

static IoLoop *
create_loop (const char *name, GMainContext *context)
{
  IoLoop *self = g_atomic_rc_box_new0 (IoLoop);

  *self = (IoLoop){ name, context, .handlers = g_hash_table_new (NULL, NULL), .scheduled = g_ptr_array_new () };
  g_mutex_init (&self->lock);
  return self;
}

/* Creates a loop for any number of handlers, each with at most one `socket`. @name, a static string, names its pool. */
IoLoop *
io_loop_new (const char *name)
{
  return create_loop (name, g_main_context_new ());
}

/* Creates a loop for one handler that drives a library such as libcurl. The handler has no `socket`: it passes the
 * library's descriptors to io_handler_watch_descriptor (). */
IoLoop *
io_loop_new_dedicated (const char *name)
{
  return create_loop (name, NULL);
}

static gboolean
is_dedicated (IoLoop *self)
{
  return self->context == NULL;
}

static void
io_loop_clear (gpointer data)
{
  IoLoop *self = data;

  g_clear_pointer (&self->context, g_main_context_unref);
  g_hash_table_unref (self->handlers);
  g_ptr_array_unref (self->scheduled);
  g_mutex_clear (&self->lock);
}

void
io_loop_unref (IoLoop *self)
{
  g_atomic_rc_box_release_full (self, io_loop_clear);
}

void
io_handler_init (IoHandler *self, IoLoop *loop, IoStepFunc step, GDestroyNotify clear)
{
  *self = (IoHandler){ step, clear, g_atomic_rc_box_acquire (loop) };
}

gpointer
io_handler_ref (gpointer self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
io_handler_clear (gpointer data)
{
  IoHandler *self = data;

  self->clear (self);
  g_clear_object (&self->socket);
  g_clear_error (&self->connect_error);
  io_loop_unref (self->loop);
}

void
io_handler_unref (gpointer self)
{
  g_atomic_rc_box_release_full (self, io_handler_clear);
}

static void
schedule_locked (IoHandler *self)
{
  if (self->is_scheduled || !load_relaxed (&self->is_attached))
    return;

  LoopThread *thread = self->loop->thread;

  self->is_scheduled = TRUE;
  g_ptr_array_add (self->loop->scheduled, io_handler_ref (self));
  if (thread->is_waiting)
    {
      thread->is_waiting = FALSE;
      wakeup_signal (thread->wakeup_fd);
    }
}

static void
schedule_all_locked (IoLoop *self)
{
  GHashTableIter iterator;
  gpointer handler;

  g_hash_table_iter_init (&iterator, self->handlers);
  while (g_hash_table_iter_next (&iterator, &handler, NULL))
    schedule_locked (handler);
}

/* Has the handler stepped in the loop's next iteration. Does nothing unless it is attached. */
void
io_handler_schedule (IoHandler *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->loop->lock);

  schedule_locked (self);
}

void
io_loop_set_closing (IoLoop *self, gboolean is_closing)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_closing = is_closing;
  schedule_all_locked (self);
}

/* Returns the handler whose timer expires first, or NULL. */
static IoHandler *
peek_first_timer (LoopThread *thread)
{
  return g_sequence_is_empty (thread->timers) ? NULL : g_sequence_get (g_sequence_get_begin_iter (thread->timers));
}

static void
record_event_locked (LoopThread *thread, const struct epoll_event *event)
{
  if (event->data.u64 == WAKEUP_EVENT_DATA)
    return;

  if (!is_dedicated (thread->loop))
    {
      IoHandler *handler = event->data.ptr;

      /* A failed socket reports its error to whichever read or write the handler is waiting to do. */
      handler->ready = event->events & (EPOLLERR | EPOLLHUP) ? handler->watched : (GIOCondition) event->events;
      schedule_locked (handler);
    }
  else if (thread->sole_handler != NULL)
    {
      thread->events[thread->n_events++] = (IoEvent){ event->data.fd, (GIOCondition) event->events };
      schedule_locked (thread->sole_handler);
    }
}

/* Waits for up to `timeout_ms`, then fills `batch` with the handlers that are ready, timed out or scheduled. */
static IoPhase
collect_batch (LoopThread *thread)
{
  IoLoop *self = thread->loop;
  struct epoll_event events[MAX_EVENTS_PER_ITERATION];

  if (!is_dedicated (self))
    g_main_context_iteration (self->context, TRUE);

  int n_events =
      epoll_wait (thread->epoll.fd, events, G_N_ELEMENTS (events), is_dedicated (self) ? thread->timeout_ms : 0);
  gint64 now = g_get_monotonic_time ();
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  thread->is_waiting = FALSE;
  thread->n_events = 0;
  for (int i = 0; i < n_events; i++)
    record_event_locked (thread, &events[i]);

  for (IoHandler *handler; (handler = peek_first_timer (thread)) != NULL && handler->timer_deadline <= now;)
    {
      g_clear_pointer (&handler->timer, g_sequence_remove);
      schedule_locked (handler);
    }

  GPtrArray *batch = self->scheduled;

  self->scheduled = thread->batch;
  thread->batch = batch;
  for (guint i = 0; i < batch->len; i++)
    ((IoHandler *) batch->pdata[i])->is_scheduled = FALSE;
  return thread->is_aborted ? IO_ABORTED : self->is_closing ? IO_CLOSING : IO_RUNNING;
}

static void
step_batch (LoopThread *thread, IoPhase phase)
{
  for (guint i = 0; i < thread->batch->len; i++)
    {
      IoHandler *handler = thread->batch->pdata[i];
      GIOCondition ready = handler->ready;

      handler->ready = 0;
      if (atomic_load (&handler->is_attached))
        handler->step (handler, ready, phase);
      io_handler_unref (handler);
    }
  g_ptr_array_set_size (thread->batch, 0);
}

static void
abort_handlers (GCancellable *cancellable, gpointer data)
{
  LoopThread *thread = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&thread->loop->lock);

  thread->is_aborted = TRUE;
  schedule_all_locked (thread->loop);
}

/* Returns the milliseconds until the first timer expires, rounded up, or -1 if there is no timer. */
static int
get_timer_timeout_ms (LoopThread *thread)
{
  IoHandler *first = peek_first_timer (thread);

  if (first == NULL)
    return -1;

  gint64 now = g_get_monotonic_time ();

  return first->timer_deadline <= now ? 0 : (int) MIN ((first->timer_deadline - now + 999) / 1000, G_MAXINT);
}

/* Sets `timeout_ms` for the next iteration, or returns FALSE if the thread has no more work. It then releases the
 * GMainContext under the lock, which is also held to start the next thread. */
static gboolean
prepare_iteration (LoopThread *thread)
{
  IoLoop *self = thread->loop;
  int timeout_ms = get_timer_timeout_ms (thread);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (g_hash_table_size (self->handlers) > 0 || self->scheduled->len > 0 || thread->n_pending_connects > 0)
    {
      thread->timeout_ms = self->scheduled->len > 0 ? 0 : timeout_ms;
      thread->is_waiting = thread->timeout_ms != 0;
      return TRUE;
    }

  g_source_destroy (&thread->source);
  if (!is_dedicated (self))
    g_main_context_pop_thread_default (self->context);
  self->thread = NULL;
  return FALSE;
}

static void
loop_thread_free (LoopThread *thread)
{
  IoLoop *loop = thread->loop;

  if (thread->pool != NULL)
    drover_executor_shutdown (thread->pool);
  g_clear_object (&thread->pool);
  if (thread->wakeup_fd >= 0)
    close (thread->wakeup_fd);
  if (thread->epoll.fd >= 0)
    close (thread->epoll.fd);
  g_sequence_free (thread->timers);
  g_ptr_array_unref (thread->batch);
  g_source_destroy (&thread->source);
  g_source_unref (&thread->source);
  io_loop_unref (loop);
}

static void
run_loop (LoopThread *thread)
{
  if (!is_dedicated (thread->loop))
    g_main_context_push_thread_default (thread->loop->context);
  while (prepare_iteration (thread))
    step_batch (thread, collect_batch (thread));
}

static void
run_task (gpointer data)
{
  GCancellable *cancellable = drover_thread_get_cancellable ();
  gulong handler_id = g_cancellable_connect (cancellable, G_CALLBACK (abort_handlers), data, NULL);

  run_loop (data);
  g_cancellable_disconnect (cancellable, handler_id);
  loop_thread_free (data);
}

/* Runs instead of run_task () if a forced shutdown removes the task from its queue. */
static void
run_aborted_task (gpointer data)
{
  abort_handlers (NULL, data);
  run_loop (data);
  loop_thread_free (data);
}

static gboolean
prepare_source (GSource *source, int *timeout_ms)
{
  *timeout_ms = ((LoopThread *) source)->timeout_ms;
  return FALSE;
}

static gboolean
open_descriptors (LoopThread *thread, GError **error)
{
  /* Edge-triggered: epoll reports each signal once, so `wakeup_fd` is never read. */
  struct epoll_event wakeup_event = { EPOLLIN | EPOLLET, { .u64 = WAKEUP_EVENT_DATA } };

  thread->wakeup_fd = -1;
  thread->epoll = (GPollFD){ epoll_create1 (EPOLL_CLOEXEC), G_IO_IN };
  if (thread->epoll.fd >= 0 && (thread->wakeup_fd = wakeup_open ()) >= 0
      && epoll_ctl (thread->epoll.fd, EPOLL_CTL_ADD, thread->wakeup_fd, &wakeup_event) == 0)
    return TRUE;

  int saved_errno = errno;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "cannot create the %s event loop: %s",
               thread->loop->name, g_strerror (saved_errno));
  return FALSE;
}

static gboolean
start_thread_locked (IoLoop *self, DroverExecutorManager *manager, GError **error)
{
  static GSourceFuncs funcs = { .prepare = prepare_source };
  LoopThread *thread = (LoopThread *) g_source_new (&funcs, sizeof (LoopThread));

  thread->loop = g_atomic_rc_box_acquire (self);
  thread->timers = g_sequence_new (NULL);
  thread->batch = g_ptr_array_new ();
  if (open_descriptors (thread, error))
    thread->pool = drover_executor_manager_create_single_thread_pool (manager, self->name, error);

  if (thread->pool != NULL && !is_dedicated (self))
    {
      g_source_add_poll (&thread->source, &thread->epoll);
      g_source_attach (&thread->source, self->context);
    }

  if (thread->pool != NULL && drover_executor_enqueue (thread->pool, run_task, thread, run_aborted_task, error))
    self->thread = thread;
  else
    loop_thread_free (thread);
  return self->thread != NULL;
}

/* Attaches the handler unless it is attached already, and schedules it. Starts the loop's thread if there is none. */
gboolean
io_handler_attach (IoHandler *self, DroverExecutorManager *manager, GError **error)
{
  IoLoop *loop = self->loop;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&loop->lock);

  if (loop->thread == NULL && !start_thread_locked (loop, manager, error))
    return FALSE;

  if (g_hash_table_add (loop->handlers, self))
    io_handler_ref (self);
  if (is_dedicated (loop))
    loop->thread->sole_handler = self;
  atomic_store (&self->is_attached, TRUE);
  schedule_locked (self);
  return TRUE;
}

/* The thread keeps running until the callback of each connect has run, even if its handler has detached. */
void
io_loop_add_pending_connects (IoLoop *self, int delta)
{
  self->thread->n_pending_connects += delta;
}

static gboolean
update_epoll (IoLoop *self, int fd, GIOCondition old_events, GIOCondition events, epoll_data_t data)
{
  int operation = old_events == 0 ? EPOLL_CTL_ADD : events == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;

  return epoll_ctl (self->thread->epoll.fd, operation, fd, &(struct epoll_event){ events, data }) == 0;
}

/* Has the handler stepped for as long as its socket is ready for any of @events: G_IO_IN, G_IO_OUT, both or neither. */
void
io_handler_watch_socket (IoHandler *self, GIOCondition events)
{
  if (events == self->watched)
    return;

  if (update_epoll (self->loop, g_socket_get_fd (self->socket), self->watched, events, (epoll_data_t){ .ptr = self }))
    self->watched = events;
  else
    io_handler_schedule_by (self, g_get_monotonic_time () + G_TIME_SPAN_SECOND); /* out of kernel memory: retry later */
}

/* For the handler of a dedicated loop: changes the events for which @fd is watched from @old_events to @events. The
 * caller must ensure that the handler stays attached during the call. */
void
io_handler_watch_descriptor (IoHandler *self, int fd, GIOCondition old_events, GIOCondition events)
{
  if (events != old_events)
    update_epoll (self->loop, fd, old_events, events, (epoll_data_t){ .fd = fd });
}

/* For the handler of a dedicated loop: returns the descriptors that were ready when this iteration began. Another
 * thread may have closed one since. */
const IoEvent *
io_handler_get_events (IoHandler *self, guint *n_events)
{
  *n_events = self->loop->thread->n_events;
  return self->loop->thread->events;
}

static int
compare_timers (gconstpointer a, gconstpointer b, gpointer data)
{
  gint64 difference = ((const IoHandler *) a)->timer_deadline - ((const IoHandler *) b)->timer_deadline;

  return (difference > 0) - (difference < 0);
}

/* Has the handler stepped no later than @deadline. An earlier timer is kept, so extending a deadline costs nothing. */
void
io_handler_schedule_by (IoHandler *self, gint64 deadline)
{
  if (deadline == G_MAXINT64 || (self->timer != NULL && self->timer_deadline <= deadline))
    return;

  g_clear_pointer (&self->timer, g_sequence_remove);
  self->timer_deadline = deadline;
  self->timer = g_sequence_insert_sorted (self->loop->thread->timers, self, compare_timers, NULL);
}

/* Closes the socket and detaches the handler, which stays valid at least until its step function returns. */
void
io_handler_detach (IoHandler *self)
{
  io_handler_close_socket (self);
  g_clear_pointer (&self->timer, g_sequence_remove);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->loop->lock);

  atomic_store (&self->is_attached, FALSE);
  self->loop->thread->sole_handler = NULL;
  if (g_hash_table_remove (self->loop->handlers, self))
    io_handler_unref (self);
}
