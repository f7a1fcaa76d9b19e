/* The TCP consumer: its listening socket, and the queue of peers that have a line for the route. */

#include "tcp-private.h"

#include <drover/drover-unstable.h>

constexpr gint64 MAX_ACCEPTS_PER_STEP = 64;
constexpr gint64 ACCEPT_RETRY_DELAY = 100 * G_TIME_SPAN_MILLISECOND;
constexpr gint64 MIN_WARNING_INTERVAL = G_TIME_SPAN_SECOND;

#define LOCK(self) g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&(self)->lock)

/* Only for the I/O thread. Clients can cause these at any rate, so all but one per interval go to DEBUG. */
void
tcp_server_warn (TcpServer *self, const char *format, ...)
{
  gint64 now = g_get_monotonic_time ();
  gboolean is_warning = now >= self->next_warning_time;
  va_list arguments;

  va_start (arguments, format);

  g_autofree char *text = g_strdup_vprintf (format, arguments);

  va_end (arguments);
  drover_log_text (is_warning ? DROVER_LOG_LEVEL_WARN : DROVER_LOG_LEVEL_DEBUG, self->route_id, text, -1);
  if (is_warning)
    self->next_warning_time = now + MIN_WARNING_INTERVAL;
}

static void
wake_consumer_locked (TcpServer *self)
{
  if (self->consumer != NULL)
    drover_endpoint_wake (self->consumer);
}

static void
add_peer (TcpServer *self, GSocket *socket)
{
  LOCK (self);

  if (g_hash_table_size (self->peers) >= self->settings.max_connections)
    {
      tcp_server_warn (self, "Refused a connection: maxConnections (%" G_GINT64_FORMAT ") is reached",
                       self->settings.max_connections);
      return;
    }

  /* This fails only if the client has already disconnected. */
  TcpPeer *peer = tcp_peer_new (self, socket, NULL);

  if (peer != NULL)
    {
      g_hash_table_add (self->peers, peer);
      self->n_unfinished++;
    }
}

/* Accepts under the lock, so that it cannot take a client from the replacement route. Returns NULL with @error unset
 * once the server has stopped or handed its socket over. */
static GSocket *
accept_connection (TcpServer *self, GError **error)
{
  LOCK (self);

  return self->consumer != NULL && !self->is_handed_over ? g_socket_accept (self->handler.socket, NULL, error) : NULL;
}

/* Returns FALSE if accepting failed, as it does when the system is out of descriptors. */
static gboolean
accept_connections (TcpServer *self, gint64 max_count)
{
  for (gint64 i = 0; i < max_count; i++)
    {
      g_autoptr (GError) error = NULL;
      g_autoptr (GSocket) socket = accept_connection (self, &error);

      if (socket == NULL && (error == NULL || g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK)))
        break;

      if (socket == NULL)
        {
          tcp_server_warn (self, "%s", error->message);
          return FALSE;
        }

      add_peer (self, socket);
    }

  return TRUE;
}

static void
step_server (IoHandler *handler, GIOCondition ready, IoPhase phase)
{
  TcpServer *self = (TcpServer *) handler;
  gboolean is_closing = phase != IO_RUNNING || load_relaxed (&self->closing_since) != 0;

  /* Before closing, accept the whole backlog: those clients are connected already, and may have sent a line. */
  gboolean can_accept = accept_connections (self, is_closing ? self->settings.backlog + 1 : MAX_ACCEPTS_PER_STEP);

  if (is_closing)
    {
      LOCK (self);

      self->listening = NULL;
      io_handler_detach (handler);
      wake_consumer_locked (self);
      return;
    }

  io_handler_watch_socket (handler, can_accept ? G_IO_IN : 0);
  if (!can_accept)
    io_handler_schedule_by (handler, g_get_monotonic_time () + ACCEPT_RETRY_DELAY);
}

static void
server_clear (gpointer data)
{
  TcpServer *self = data;

  g_object_unref (self->manager);
  g_hash_table_unref (self->peers);
  g_queue_clear_full (&self->unrouted, (GDestroyNotify) drover_exchange_unref);
  g_free (self->route_id);
  g_mutex_clear (&self->lock);
  g_mutex_clear (&self->inline_lock);
}

TcpServer *
tcp_server_open (IoLoop *loop, DroverEndpoint *consumer, TcpPort *port, GNetworkAddress *address,
                 const TcpSettings *settings, GError **error)
{
  GSocket *socket = tcp_port_listen (port, address, settings, error);

  if (socket == NULL)
    return NULL;

  TcpServer *self = g_atomic_rc_box_new0 (TcpServer);

  io_handler_init (&self->handler, loop, step_server, server_clear);
  self->handler.socket = self->listening = socket;
  self->settings = *settings;
  self->manager = g_object_ref (drover_endpoint_get_executor_manager (consumer));
  self->route_id = g_strdup (drover_endpoint_get_route_id (consumer));
  self->port = port;
  self->consumer = consumer;
  self->peers = g_hash_table_new_full (NULL, NULL, io_handler_unref, NULL);
  g_mutex_init (&self->lock);
  g_mutex_init (&self->inline_lock);
  if (!io_handler_attach (&self->handler, self->manager, error))
    g_clear_pointer (&self, io_handler_unref);
  return self;
}

static void
begin_closing_locked (TcpServer *self)
{
  if (load_relaxed (&self->closing_since) != 0)
    return;

  self->is_handed_over = self->listening != NULL && tcp_port_hand_over (self->port, self->listening);
  store_relaxed (&self->closing_since, g_get_monotonic_time ());
}

/* Stops accepting connections, and has each peer close once it has sent its replies. */
void
tcp_server_finish (TcpServer *self)
{
  LOCK (self);
  GHashTableIter iterator;
  gpointer peer;

  begin_closing_locked (self);
  io_handler_schedule (&self->handler);
  g_hash_table_iter_init (&iterator, self->peers);
  while (g_hash_table_iter_next (&iterator, &peer, NULL))
    io_handler_schedule (peer);
}

/* Takes @exchange. */
void
tcp_server_add_unrouted (TcpServer *self, DroverExchange *exchange)
{
  LOCK (self);

  g_queue_push_tail (&self->unrouted, exchange);
}

static GPtrArray *
list_peers (TcpServer *self)
{
  LOCK (self);
  GPtrArray *peers = g_ptr_array_new_with_free_func (io_handler_unref);
  GHashTableIter iterator;
  gpointer peer;

  g_hash_table_iter_init (&iterator, self->peers);
  while (g_hash_table_iter_next (&iterator, &peer, NULL))
    g_ptr_array_add (peers, io_handler_ref (peer));
  return peers;
}

static DroverExchange *
pop_unrouted (TcpServer *self)
{
  LOCK (self);

  return g_queue_pop_head (&self->unrouted);
}

/* Reports each line that has arrived and will not be routed. */
static void
abandon_unrouted (TcpServer *self, DroverEndpoint *consumer)
{
  g_autoptr (GPtrArray) peers = list_peers (self);

  for (guint i = 0; i < peers->len; i++)
    tcp_peer_collect_unrouted (peers->pdata[i]);

  for (DroverExchange *exchange; (exchange = pop_unrouted (self)) != NULL; drover_exchange_unref (exchange))
    drover_endpoint_abandon_message (consumer, exchange);
}

/* Takes @self. Buffered replies are still sent. */
void
tcp_server_stop (TcpServer *self)
{
  DroverEndpoint *consumer = self->consumer;

  atomic_store (&self->has_stopped, TRUE);
  g_mutex_lock (&self->inline_lock);
  g_mutex_lock (&self->lock);
  self->consumer = NULL;
  begin_closing_locked (self);

  /* This releases the port at once, so that the route can be started again. */
  if (self->listening != NULL && !self->is_handed_over)
    g_socket_shutdown (self->listening, TRUE, TRUE, NULL);
  g_mutex_unlock (&self->lock);
  g_mutex_unlock (&self->inline_lock);

  tcp_server_finish (self);
  for (TcpPeer *peer; (peer = tcp_server_pop_ready (self)) != NULL;)
    tcp_peer_reply (peer, NULL, NULL);
  abandon_unrouted (self, consumer);
  io_handler_unref (self);
}

/* Returns the number of queued lines; during a shutdown, the number of sockets that could still produce a line. */
guint
tcp_server_count_pending (TcpServer *self)
{
  LOCK (self);

  return load_relaxed (&self->closing_since) != 0 ? self->n_unfinished + (self->listening != NULL) : self->ready.length;
}

/* Returns a reference to the next peer that has a line, or NULL. tcp_peer_reply () takes the reference. */
TcpPeer *
tcp_server_pop_ready (TcpServer *self)
{
  LOCK (self);
  GList *node = g_queue_pop_head_link (&self->ready);

  return node != NULL ? node->data : NULL;
}

/* Queues a peer for the route, or returns FALSE if that has stopped. Without @should_wake, the caller must then call
 * tcp_server_wake_inline (). */
gboolean
tcp_server_push_ready (TcpServer *self, GList *peer_node, gboolean should_wake)
{
  LOCK (self);

  if (self->consumer == NULL)
    return FALSE;

  io_handler_ref (peer_node->data);
  g_queue_push_tail_link (&self->ready, peer_node);
  if (should_wake)
    wake_consumer_locked (self);
  return TRUE;
}

/* Only for the I/O thread, with no lock held. A non-blocking route runs inside this call. */
void
tcp_server_wake_inline (TcpServer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->inline_lock);

  if (self->consumer != NULL)
    drover_endpoint_wake_inline (self->consumer);
}

void
tcp_server_record_peer_finished (TcpServer *self)
{
  LOCK (self);

  if (--self->n_unfinished == 0 && self->listening == NULL)
    wake_consumer_locked (self);
}

void
tcp_server_remove_peer (TcpServer *self, TcpPeer *peer)
{
  LOCK (self);

  g_hash_table_remove (self->peers, peer);
}
