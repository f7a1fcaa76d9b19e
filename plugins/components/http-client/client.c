/* The HTTP connections of a context. They share one IoLoop, whose thread runs from the first request until shutdown.
 *
 * The thread that holds `multi_lock` drives libcurl. That is usually the I/O thread. While it is idle, a sender takes
 * the lock and starts its own request, which saves a thread switch. Otherwise the sender queues the request in
 * `incoming`. Lock order: `multi_lock`, the client's lock, the loop's lock. */

#include "client-private.h"

/* The I/O handler. A session lasts from a first request until the client is stopped or its task is cancelled. */
typedef struct
{
  IoHandler handler;
  DroverHttpClient *client;
  GQueue incoming;  /* the client's lock */
  gboolean is_idle; /* the client's lock: the I/O thread will not check `incoming` unless the handler is scheduled */

  GMutex multi_lock;
  gint64 next_step_deadline; /* multi_lock: the handler's timer expires no later than this */
  TransferManager transfers; /* multi_lock */
} Session;

struct _DroverHttpClient
{
  GObject parent_instance;
  GMutex lock;
  Session *session; /* lock; any other session ends at its next step */
};

static void service_init (DroverServiceInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverHttpClient, drover_http_client, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init))

/* Moves `incoming` to the transfer manager. Returns FALSE if the session must end; no sender can then reach it. */
static gboolean
take_incoming (Session *self, gboolean is_aborted, gint64 now)
{
  g_mutex_lock (&self->client->lock);

  GQueue incoming = self->incoming;

  g_queue_init (&self->incoming);
  self->is_idle = TRUE;
  if (is_aborted && self->client->session == self)
    self->client->session = NULL;

  gboolean is_current = self->client->session == self;

  g_mutex_unlock (&self->client->lock);

  for (Transfer *transfer; (transfer = transfer_pop (&incoming)) != NULL;)
    transfer_manager_add (&self->transfers, transfer, now);
  return is_current;
}

static void
step_session (IoHandler *handler, GIOCondition ready, IoPhase phase)
{
  Session *self = (Session *) handler;
  guint n_events;
  const IoEvent *events = io_handler_get_events (handler, &n_events);

  g_mutex_lock (&self->client->lock);
  self->is_idle = FALSE;
  g_mutex_unlock (&self->client->lock);

  g_mutex_lock (&self->multi_lock);
  transfer_manager_handle_events (&self->transfers, events, n_events);

  gint64 now = g_get_monotonic_time ();

  if (!take_incoming (self, phase == IO_ABORTED, now))
    {
      g_mutex_unlock (&self->multi_lock);
      transfer_manager_clear (&self->transfers);
      io_handler_detach (handler);
      return;
    }

  gint64 deadline = transfer_manager_advance (&self->transfers, now);
  gboolean is_active = n_events > 0 || now < self->next_step_deadline || deadline <= now;

  /* While requests keep coming, step at least once a second. The timeout of a request that a sender starts inline is
   * then seldom earlier than the timer, so the sender need not wake this thread. */
  self->next_step_deadline = is_active ? MIN (deadline, now + G_TIME_SPAN_SECOND) : deadline;
  io_handler_schedule_by (handler, self->next_step_deadline);
  g_mutex_unlock (&self->multi_lock);
}

static void
session_clear (gpointer data)
{
  Session *self = data;

  g_object_unref (self->client);
  g_mutex_clear (&self->multi_lock);
}

/* Returns a session that its loop owns. Each has its own loop, since the previous session may still be ending. */
static Session *
start_session (DroverHttpClient *client, DroverExecutorManager *manager, GError **error)
{
  Session *self = g_atomic_rc_box_new0 (Session);
  IoLoop *loop = io_loop_new_dedicated ("http-client");
  gboolean is_started = FALSE;

  io_handler_init (&self->handler, loop, step_session, session_clear);
  io_loop_unref (loop);
  self->client = g_object_ref (client);
  self->next_step_deadline = G_MAXINT64;
  g_mutex_init (&self->multi_lock);

  if (transfer_manager_init (&self->transfers, &self->handler))
    is_started = io_handler_attach (&self->handler, manager, error);
  else
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_TOO_MANY_OPEN_FILES,
                         "cannot start the HTTP client: curl_multi_init failed, for lack of descriptors or memory");

  if (!is_started)
    transfer_manager_clear (&self->transfers);
  io_handler_unref (self);
  return is_started ? self : NULL;
}

/* Starts @transfer on the calling thread. Releases `multi_lock`, which the caller holds. */
static void
start_inline_and_unlock (Session *self, Transfer *transfer)
{
  gint64 now = g_get_monotonic_time ();

  transfer_manager_add (&self->transfers, transfer, now);
  if (transfer_manager_advance (&self->transfers, now) < self->next_step_deadline)
    io_handler_schedule (&self->handler);
  g_mutex_unlock (&self->multi_lock);
}

/* Takes @transfer, whose exchange is suspended. Any thread may call it. */
void
drover_http_client_submit (DroverHttpClient *self, Transfer *transfer)
{
  GError *error = NULL;

  g_mutex_lock (&self->lock);
  if (self->session == NULL)
    self->session =
        start_session (self, drover_endpoint_get_executor_manager (&transfer->endpoint->parent_instance), &error);

  Session *session = self->session;

  if (session == NULL)
    {
      g_mutex_unlock (&self->lock);
      drover_suspension_end (transfer->suspension, error);
      transfer_free (transfer);
      return;
    }

  /* A virtual thread's stack is too small for a TLS handshake. Only trylock is allowed here, by the lock order. */
  if (session->is_idle && !drover_thread_is_virtual () && g_mutex_trylock (&session->multi_lock))
    {
      g_mutex_unlock (&self->lock);
      start_inline_and_unlock (session, transfer);
      return;
    }

  g_queue_push_tail_link (&session->incoming, &transfer->link);
  if (session->is_idle)
    {
      session->is_idle = FALSE;
      io_handler_schedule (&session->handler);
    }
  g_mutex_unlock (&self->lock);
}

static gboolean
stop_client (DroverService *service, GError **error)
{
  DroverHttpClient *self = DROVER_HTTP_CLIENT (service);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->session != NULL)
    io_handler_schedule (&g_steal_pointer (&self->session)->handler);
  return TRUE;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->stop = stop_client;
}

static void
drover_http_client_finalize (GObject *object)
{
  g_mutex_clear (&DROVER_HTTP_CLIENT (object)->lock);

  G_OBJECT_CLASS (drover_http_client_parent_class)->finalize (object);
}

static void
drover_http_client_class_init (DroverHttpClientClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_http_client_finalize;
}

static void
drover_http_client_init (DroverHttpClient *self)
{
  g_mutex_init (&self->lock);
}
