/* One client's connection to a consumer.
 *
 * The route has at most one of its lines at a time, so lines are routed and replies are sent in order. The I/O thread
 * reads. The thread that ends an exchange writes the reply, and schedules the I/O thread only if work remains.
 *
 * States: reading → reading only what has already arrived → finished (no more lines) → half-closed → closed. */

#include "tcp-private.h"

#define ERROR_REPLY "Internal error"

constexpr gsize MAX_BUFFERED_BYTES = 64 * 1024; /* in each direction, beyond one line */
constexpr gint64 SHUTDOWN_WRITE_TIMEOUT = 5 * G_TIME_SPAN_SECOND;
constexpr gssize UNLIMITED = G_MAXSSIZE;

struct _TcpPeer
{
  IoHandler handler;
  TcpServer *server;
  DroverValue *local_address;
  DroverValue *remote_address;
  GList node; /* the server's lock */

  GMutex lock; /* guards the fields below, and all use of the socket */
  TcpStream stream;
  gssize read_budget;       /* how many more bytes may be read, or UNLIMITED */
  gboolean is_busy;         /* the route has a line, or the peer is in the server's `ready` queue */
  gboolean is_finished;     /* it has no more lines, and the server has been told */
  gboolean is_write_closed; /* nothing more can be sent */
  gboolean is_read_closed;  /* nothing more can be read */
  gboolean is_paused;       /* the I/O thread has stopped reading */
  gint64 last_activity;
  gint64 last_progress; /* when a line was begun or taken, or a reply begun or partly sent */
  gint64 half_close_time;
};

static void
stop_reading_locked (TcpPeer *self)
{
  self->read_budget = 0;
  tcp_stream_drop_input (&self->stream);
}

/* A write error only discards the output: the lines of a client that has disconnected are still routed. */
static void
flush_locked (TcpPeer *self, gint64 now)
{
  gssize count = self->is_write_closed ? -1 : tcp_stream_flush (&self->stream, self->handler.socket, NULL);

  self->is_write_closed = count < 0;
  if (count > 0)
    self->last_activity = self->last_progress = now;
  else if (count < 0)
    tcp_stream_drop_output (&self->stream);
}

static void
read_locked (TcpPeer *self, gint64 now)
{
  gboolean was_empty = tcp_buffer_get_length (&self->stream.input) == 0;
  gssize count = tcp_stream_read (&self->stream, self->handler.socket, self->read_budget, NULL);

  if (count > 0 && was_empty)
    self->last_progress = now;
  if (count > 0)
    self->last_activity = now;

  self->is_read_closed = count < 0;
  if (count < 0)
    self->read_budget = 0;
  else if (self->read_budget != UNLIMITED)
    self->read_budget -= count;
}

/* Removes the first line, which must be complete. */
static DroverExchange *
take_line_locked (TcpPeer *self)
{
  DroverExchange *exchange = drover_exchange_new ();
  GError *error = NULL;

  drover_exchange_set_body (exchange, tcp_stream_take_line (&self->stream, &error));
  drover_exchange_set_header (exchange, "CamelNettyLocalAddress", drover_value_ref (self->local_address));
  drover_exchange_set_header (exchange, "CamelNettyRemoteAddress", drover_value_ref (self->remote_address));
  if (error != NULL)
    drover_exchange_take_error (exchange, error);
  return exchange;
}

/* Stops reading, and passes each complete line that has arrived to the server, which reports it when it stops. That
 * includes the lines in the kernel's buffer: the client cannot tell them from those that were routed. */
static void
collect_unrouted_locked (TcpPeer *self)
{
  if (self->read_budget == UNLIMITED)
    self->read_budget = MAX (g_socket_get_available_bytes (self->handler.socket), 0);

  for (gssize previous_budget = -1; self->read_budget > 0 && self->read_budget != previous_budget;)
    {
      previous_budget = self->read_budget;
      read_locked (self, g_get_monotonic_time ());
    }

  while (tcp_stream_find_line (&self->stream) == TCP_LINE_COMPLETE)
    tcp_server_add_unrouted (self->server, take_line_locked (self));
  stop_reading_locked (self);
}

/* Queues the peer for the route if it has a complete line and is not busy, and returns whether it did. */
static gboolean
offer_line_locked (TcpPeer *self, gboolean should_wake)
{
  if (self->is_busy || tcp_buffer_get_length (&self->stream.output) > MAX_BUFFERED_BYTES
      || tcp_stream_find_line (&self->stream) != TCP_LINE_COMPLETE)
    return FALSE;

  return self->is_busy = tcp_server_push_ready (self->server, &self->node, should_wake);
}

/* When the route shuts down, only the input that has already arrived is read and replied to. A client that expects no
 * replies cannot tell which lines those were, so its socket is half-closed and read for a little longer. */
static void
limit_reading_at_shutdown_locked (TcpPeer *self, gint64 closing_since, gint64 now)
{
  gssize available = MAX (g_socket_get_available_bytes (self->handler.socket), 0);
  gint64 deadline = MIN (closing_since + TCP_CLOSE_TIMEOUT,
                         available > 0 ? G_MAXINT64 : self->last_activity + TCP_CLOSE_IDLE_TIMEOUT);

  if (!self->server->settings.expects_replies && now < deadline)
    {
      g_socket_shutdown (self->handler.socket, FALSE, TRUE, NULL);
      io_handler_schedule_by (&self->handler, MIN (deadline, now + TCP_CLOSE_IDLE_TIMEOUT));
    }
  else
    self->read_budget = available;
}

/* Enforces decoderMaxLineLength, lineTimeout and idleTimeout. Time spent waiting for the route does not count. */
static void
enforce_limits_locked (TcpPeer *self, gboolean is_closing, gint64 now)
{
  const TcpSettings *settings = &self->server->settings;
  const char *address = drover_value_get_text (self->remote_address);
  gboolean has_output = tcp_buffer_get_length (&self->stream.output) > 0;
  gboolean has_input = tcp_buffer_get_length (&self->stream.input) > 0;
  gint64 timeout = has_output || has_input ? settings->line_timeout : settings->idle_timeout;

  if (has_output && is_closing && (timeout <= 0 || timeout > SHUTDOWN_WRITE_TIMEOUT))
    timeout = SHUTDOWN_WRITE_TIMEOUT;

  gint64 deadline = (has_output || has_input ? self->last_progress : self->last_activity) + timeout;

  if (!self->is_busy && tcp_stream_find_line (&self->stream) == TCP_LINE_TOO_LONG)
    {
      tcp_server_warn (self->server, "Closing %s: a line is longer than decoderMaxLineLength (%" G_GINT64_FORMAT ")",
                       address, settings->max_line_length);
      stop_reading_locked (self);
    }

  /* A reply that is written completely does not schedule the I/O thread, so set the timer for the idle timeout now. */
  if (self->is_busy && !has_output && settings->idle_timeout > 0)
    io_handler_schedule_by (&self->handler, now + settings->idle_timeout);
  if (timeout <= 0 || (self->is_busy && !has_output))
    return;

  if (now < deadline)
    {
      io_handler_schedule_by (&self->handler, deadline);
      return;
    }

  if (has_output || has_input)
    tcp_server_warn (self->server, "Closing %s: it has not %s within %" G_GINT64_FORMAT " ms (%s)", address,
                     has_output ? "read its replies" : "finished its line", timeout / G_TIME_SPAN_MILLISECOND,
                     timeout == settings->line_timeout ? "lineTimeout" : "the limit during a shutdown");
  if (is_closing)
    collect_unrouted_locked (self);
  self->is_write_closed = TRUE;
  stop_reading_locked (self);
  tcp_stream_drop_output (&self->stream);
}

/* Half-closes the socket and discards its input. Returns whether the socket may be closed. */
static gboolean
close_gracefully_locked (TcpPeer *self, gint64 now)
{
  char discarded[TCP_READ_SIZE];

  if (self->is_write_closed || self->is_read_closed)
    return TRUE;

  if (self->half_close_time == 0)
    g_socket_shutdown (self->handler.socket, FALSE, TRUE, NULL);
  self->half_close_time = self->half_close_time != 0 ? self->half_close_time : now;

  gssize count = io_receive (self->handler.socket, discarded, sizeof discarded, NULL);

  self->last_activity = count > 0 ? now : self->last_activity;

  gint64 deadline = MIN (self->half_close_time + TCP_CLOSE_TIMEOUT, self->last_activity + TCP_CLOSE_IDLE_TIMEOUT);

  io_handler_watch_socket (&self->handler, G_IO_IN);
  io_handler_schedule_by (&self->handler, deadline);
  return count < 0 || now >= deadline;
}

/* Stops reading from a connection that the route has chosen to close. */
static void
drop_unrouted_locked (TcpPeer *self)
{
  if (tcp_stream_find_line (&self->stream) == TCP_LINE_COMPLETE)
    drover_log (DROVER_LOG_LEVEL_WARN, self->server->route_id, "Closing %s discards %zu bytes of unrouted lines",
                drover_value_get_text (self->remote_address), tcp_buffer_get_length (&self->stream.input));
  stop_reading_locked (self);
}

/* Moves to the next state if possible, and updates the watched events. Returns whether the socket may be closed. */
static gboolean
update_state_locked (TcpPeer *self, gint64 now)
{
  gboolean has_line = tcp_stream_find_line (&self->stream) != TCP_LINE_INCOMPLETE;
  gboolean has_output = tcp_buffer_get_length (&self->stream.output) > 0;

  if (!self->is_finished && self->read_budget == 0 && !self->is_busy && !has_line)
    {
      self->is_finished = TRUE;
      tcp_stream_drop_input (&self->stream);
      tcp_server_record_peer_finished (self->server);
    }

  if (self->is_finished && !has_output)
    return close_gracefully_locked (self, now);

  self->is_paused =
      self->read_budget == 0 || (has_line && tcp_buffer_get_length (&self->stream.input) > MAX_BUFFERED_BYTES);
  io_handler_watch_socket (&self->handler, (self->is_paused ? 0 : G_IO_IN) | (has_output ? G_IO_OUT : 0));
  return FALSE;
}

static void
step_peer (IoHandler *handler, GIOCondition ready, IoPhase phase)
{
  TcpPeer *self = (TcpPeer *) handler;
  gint64 closing_since = load_relaxed (&self->server->closing_since);
  gint64 now = g_get_monotonic_time ();

  g_mutex_lock (&self->lock);
  if (phase == IO_ABORTED || atomic_load (&self->server->has_stopped))
    collect_unrouted_locked (self);
  if (ready & G_IO_IN && self->read_budget > 0)
    read_locked (self, now);
  if (closing_since != 0 && self->read_budget == UNLIMITED)
    limit_reading_at_shutdown_locked (self, closing_since, now);
  flush_locked (self, now);

  gboolean has_offered = offer_line_locked (self, FALSE);

  enforce_limits_locked (self, closing_since != 0, now);
  if (update_state_locked (self, now) || phase == IO_ABORTED)
    {
      self->is_write_closed = TRUE;
      io_handler_detach (handler);
      tcp_server_remove_peer (self->server, self);
    }
  g_mutex_unlock (&self->lock);

  if (has_offered)
    tcp_server_wake_inline (self->server);
}

/* Returns an exchange for the next line, or NULL if that has been discarded. tcp_peer_reply () must follow. */
DroverExchange *
tcp_peer_fetch (TcpPeer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return tcp_stream_find_line (&self->stream) == TCP_LINE_COMPLETE ? take_line_locked (self) : NULL;
}

void
tcp_peer_collect_unrouted (TcpPeer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  collect_unrouted_locked (self);
}

/* The details of a failure go to the log; the client gets only ERROR_REPLY. */
static GByteArray *
encode_reply (TcpServer *server, DroverExchange *exchange, gboolean has_failed)
{
  DroverValue *body = drover_exchange_get_body (exchange);
  g_autoptr (GError) error = NULL;
  GByteArray *reply = !has_failed && body != NULL ? tcp_encode (&server->settings, body, &error) : NULL;

  if (error != NULL)
    drover_log (DROVER_LOG_LEVEL_ERROR, server->route_id, "Cannot reply: %s", error->message);
  if (!has_failed && error == NULL)
    return reply;

  g_autoptr (DroverValue) error_reply = drover_value_new_text (ERROR_REPLY, -1);
  TcpSettings delimited = server->settings;

  delimited.appends_delimiter = TRUE;
  return tcp_encode (&delimited, error_reply, NULL);
}

/* Takes the reference from tcp_server_pop_ready (). If @exchange is NULL, sends no reply and routes no further line. */
void
tcp_peer_reply (TcpPeer *self, DroverExchange *exchange, const GError *error)
{
  const TcpSettings *settings = &self->server->settings;
  gboolean should_reply = exchange != NULL && settings->expects_replies;
  GByteArray *reply = should_reply ? encode_reply (self->server, exchange, error != NULL) : NULL;
  gboolean should_close =
      should_reply && (reply != NULL ? tcp_should_close (settings, exchange) : settings->disconnects_without_reply);
  gint64 now = g_get_monotonic_time ();

  g_mutex_lock (&self->lock);
  if (tcp_buffer_get_length (&self->stream.output) == 0)
    self->last_progress = now;
  self->last_activity = now;
  self->is_busy = FALSE;
  if (reply != NULL)
    tcp_stream_append (&self->stream, reply);
  if (exchange == NULL && (error != NULL || atomic_load (&self->server->has_stopped)))
    collect_unrouted_locked (self);
  else if (exchange == NULL || should_close)
    drop_unrouted_locked (self);

  /* While more lines are queued, do not flush: the replies to pipelined lines are written together. */
  gboolean has_offered = offer_line_locked (self, TRUE);

  if (!has_offered)
    flush_locked (self, now);

  gsize unread = tcp_buffer_get_length (&self->stream.input);

  if (tcp_buffer_get_length (&self->stream.output) > 0
      || (has_offered ? self->is_paused && self->read_budget > 0 && unread < MAX_BUFFERED_BYTES / 2
                      : self->is_paused || self->read_budget != UNLIMITED || unread > 0))
    io_handler_schedule (&self->handler);
  g_mutex_unlock (&self->lock);
  io_handler_unref (self);
}

static void
peer_clear (gpointer data)
{
  TcpPeer *self = data;

  tcp_stream_clear (&self->stream);
  drover_value_unref (self->local_address);
  drover_value_unref (self->remote_address);
  io_handler_unref (self->server);
  g_mutex_clear (&self->lock);
}

/* Formats @address as Java's InetSocketAddress does. */
static DroverValue *
format_address (GSocketAddress *address)
{
  g_autofree char *plain = g_socket_connectable_to_string (G_SOCKET_CONNECTABLE (address));
  g_autofree char *text = g_strconcat ("/", plain, NULL);

  return drover_value_new_text (text, -1);
}

TcpPeer *
tcp_peer_new (TcpServer *server, GSocket *socket, GError **error)
{
  g_autoptr (GSocketAddress) local = g_socket_get_local_address (socket, error);
  g_autoptr (GSocketAddress) remote = local != NULL ? g_socket_get_remote_address (socket, error) : NULL;

  if (remote == NULL || !tcp_configure_socket (socket, &server->settings, error))
    return NULL;

  TcpPeer *self = g_atomic_rc_box_new0 (TcpPeer);

  io_handler_init (&self->handler, server->handler.loop, step_peer, peer_clear);
  self->handler.socket = g_object_ref (socket);
  self->server = io_handler_ref (server);
  self->local_address = format_address (local);
  self->remote_address = format_address (remote);
  self->node.data = self;
  self->stream.settings = &server->settings;
  self->read_budget = UNLIMITED;
  self->last_activity = g_get_monotonic_time ();
  g_mutex_init (&self->lock);
  if (!io_handler_attach (&self->handler, server->manager, error))
    g_clear_pointer (&self, io_handler_unref);
  return self;
}
