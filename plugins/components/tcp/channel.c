/* One connection of a producer. It carries one call at a time, because a reply has no correlation id. It is not reused
 * if an unexpected reply could still arrive: after a timeout, or after a request of several lines. */

#include "client-private.h"

static void step_channel (IoHandler *handler, GIOCondition ready, IoPhase phase);

static void
channel_clear (gpointer data)
{
  Channel *self = data;

  tcp_stream_clear (&self->stream);
  g_mutex_clear (&self->lock);
  tcp_client_unref (self->client);
}

static void
assign_call_locked (Channel *self, Call *call)
{
  self->call = *call;
  tcp_stream_append (&self->stream, g_steal_pointer (&self->call.request));
}

gboolean
tcp_channel_open_locked (TcpClient *client, Call *call, GError **error)
{
  Channel *self = g_atomic_rc_box_new0 (Channel);

  io_handler_init (&self->handler, client->loop, step_channel, channel_clear);
  self->client = g_atomic_rc_box_acquire (client);
  self->node.data = self;
  self->stream.settings = &client->settings;
  self->state_start_time = g_get_monotonic_time ();
  g_mutex_init (&self->lock);
  assign_call_locked (self, call);
  call->request = NULL;

  gboolean is_attached = io_handler_attach (&self->handler, client->manager, error);

  client->n_channels += is_attached;
  io_handler_unref (self);
  return is_attached;
}

static void
connect_locked (Channel *self, gint64 now, GError **error)
{
  IoHandler *handler = &self->handler;
  gint64 timeout = self->client->settings.connect_timeout;

  if (handler->connect_error != NULL)
    g_propagate_error (error, g_steal_pointer (&handler->connect_error));
  else if (handler->socket != NULL)
    self->is_connected = tcp_configure_socket (handler->socket, &self->client->settings, error);
  else if (timeout > 0 && now >= self->state_start_time + timeout)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED,
                 "connection to %s:%u timed out after %" G_GINT64_FORMAT " ms (connectTimeout)",
                 g_network_address_get_hostname (self->client->address),
                 g_network_address_get_port (self->client->address), timeout / G_TIME_SPAN_MILLISECOND);
  else if (handler->connect_cancellable == NULL)
    io_handler_connect (handler, G_SOCKET_CONNECTABLE (self->client->address));

  if (timeout > 0 && handler->connect_cancellable != NULL)
    io_handler_schedule_by (handler, self->state_start_time + timeout);
}

/* Writes pending output and reads available input. Returns FALSE if the connection is no longer usable. */
static gboolean
read_and_write_locked (Channel *self, GIOCondition ready, GError **error)
{
  if (tcp_stream_flush (&self->stream, self->handler.socket, error) < 0
      || (ready & G_IO_IN && tcp_stream_read (&self->stream, self->handler.socket, TCP_READ_SIZE, error) < 0))
    return FALSE;

  if (!self->client->settings.expects_replies)
    tcp_stream_drop_input (&self->stream);
  return self->call.suspension != NULL || tcp_buffer_get_length (&self->stream.input) == 0;
}

/* Returns whether the call has ended, and sets its @reply or @error. */
static gboolean
check_call_ended_locked (Channel *self, gboolean is_usable, DroverValue **reply, GError **error)
{
  const TcpSettings *settings = &self->client->settings;
  TcpLineState line = tcp_stream_find_line (&self->stream);

  if (*error != NULL)
    return TRUE;

  if (line == TCP_LINE_COMPLETE)
    *reply = tcp_stream_take_line (&self->stream, error);
  else if (line == TCP_LINE_TOO_LONG)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_MESSAGE_TOO_LARGE,
                 "the reply is longer than decoderMaxLineLength (%" G_GINT64_FORMAT ")", settings->max_line_length);
  else if (!is_usable)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED,
                         settings->expects_replies ? "the connection was closed before a reply arrived"
                                                   : "the connection was closed");
  else
    return !settings->expects_replies && self->is_connected && tcp_buffer_get_length (&self->stream.output) == 0;

  return TRUE;
}

/* Moves the first waiting call to @to_retry, together with the expired calls that precede it. */
static void
dequeue_waiting_locked (TcpClient *self, GQueue *to_retry)
{
  DroverSuspension *next;

  while ((next = g_queue_pop_head (&self->waiting)) != NULL)
    {
      g_queue_push_tail (to_retry, next);
      if (!drover_suspension_has_ended (next))
        break;
    }
}

/* For a channel without a call: keeps it idle if @should_keep, until idleTimeout, and otherwise closes it gracefully.
 * Returns whether the socket may be closed now. */
static gboolean
idle_or_close_locked (Channel *self, gboolean should_keep, gint64 now)
{
  TcpClient *client = self->client;
  gint64 timeout = self->is_closing ? TCP_CLOSE_TIMEOUT : client->settings.idle_timeout;
  gboolean has_time = timeout <= 0 || now < self->state_start_time + timeout;

  if (has_time && (should_keep || self->is_closing))
    {
      if (timeout > 0)
        io_handler_schedule_by (&self->handler, self->state_start_time + timeout);
      return FALSE;
    }

  /* A reply proves that the server has read the request. Without replies, half-close first. */
  if (self->is_closing || client->settings.expects_replies)
    return TRUE;

  g_socket_shutdown (self->handler.socket, FALSE, TRUE, NULL);
  self->is_closing = TRUE;
  self->state_start_time = now;
  io_handler_schedule_by (&self->handler, now + TCP_CLOSE_TIMEOUT);
  return FALSE;
}

void
tcp_channel_set_idle_locked (Channel *self, gboolean is_idle)
{
  if (is_idle && !self->is_idle)
    g_queue_push_head_link (&self->client->idle, &self->node);
  else if (!is_idle && self->is_idle)
    g_queue_unlink (&self->client->idle, &self->node);
  self->is_idle = is_idle;
}

static void
step_channel (IoHandler *handler, GIOCondition ready, IoPhase phase)
{
  Channel *self = (Channel *) handler;
  TcpClient *client = self->client;
  gint64 now = g_get_monotonic_time ();
  GQueue to_retry = G_QUEUE_INIT;
  Call ended = { NULL };
  DroverValue *reply = NULL;

  g_mutex_lock (&self->lock);

  GError *error = g_steal_pointer (&self->write_error);

  if (!self->is_connected)
    connect_locked (self, now, &error);

  gboolean is_usable = error == NULL && (!self->is_connected || read_and_write_locked (self, ready, &error));

  g_mutex_lock (&client->lock);

  gboolean should_keep = phase == IO_RUNNING && !client->is_closed;

  if (self->call.suspension != NULL && error == NULL && (phase != IO_RUNNING || now >= self->call.deadline))
    error = phase != IO_RUNNING
                ? g_error_new_literal (DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the request was aborted by a shutdown")
                : g_error_new (G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
                               "the request timed out after %" G_GINT64_FORMAT " ms (requestTimeout)",
                               self->call.timeout / G_TIME_SPAN_MILLISECOND);

  if (self->call.suspension != NULL && check_call_ended_locked (self, is_usable, &reply, &error))
    {
      ended = self->call;
      self->call.suspension = NULL;
      self->state_start_time = now;
      should_keep &= !ended.should_close && client->idle.length < client->settings.max_idle;
      is_usable &= error == NULL && tcp_buffer_get_length (&self->stream.input) == 0
                   && tcp_buffer_get_length (&self->stream.output) == 0;
    }

  gboolean is_busy = self->call.suspension != NULL;
  gboolean should_detach =
      !is_busy && (!is_usable || phase == IO_ABORTED || idle_or_close_locked (self, should_keep, now));

  tcp_channel_set_idle_locked (self, !is_busy && !should_detach && !self->is_closing && !self->is_reserved);
  if (should_detach || ended.suspension != NULL)
    dequeue_waiting_locked (client, &to_retry);
  client->n_channels -= should_detach;
  g_mutex_unlock (&client->lock);

  if (should_detach)
    io_handler_detach (handler);
  else if (self->is_connected)
    io_handler_watch_socket (handler, G_IO_IN | (tcp_buffer_get_length (&self->stream.output) > 0 ? G_IO_OUT : 0));

  /* A sender that reuses an idle channel does not schedule it, so the timer must expire before that call's deadline. */
  if (!should_detach && (is_busy || client->settings.request_timeout > 0))
    io_handler_schedule_by (handler, is_busy ? self->call.deadline : now + client->settings.request_timeout);
  self->is_closing |= should_detach;
  g_mutex_unlock (&self->lock);

  if (error != NULL)
    g_prefix_error (&error, "%s: ", client->uri);
  tcp_call_end (&ended, reply, error);

  for (DroverSuspension *next; (next = g_queue_pop_head (&to_retry)) != NULL; drover_suspension_unref (next))
    {
      DroverExchange *exchange = drover_suspension_claim (next);

      if (exchange != NULL)
        drover_exchange_retry (exchange);
    }
}

/* Makes the channel idle again, unless a call is waiting: then it returns FALSE, and the I/O thread must retry that. */
static gboolean
return_to_pool_locked (Channel *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->client->lock);

  tcp_channel_set_idle_locked (self, self->client->waiting.length == 0);
  return self->is_idle;
}

/* Writes @call on this thread. Returns whether it is complete: no reply is expected, and all of it was written. */
gboolean
tcp_channel_reuse_locked (Channel *self, Call *call, gint64 now)
{
  const TcpSettings *settings = &self->client->settings;

  assign_call_locked (self, call);

  gboolean is_sent = tcp_stream_flush (&self->stream, self->handler.socket, &self->write_error) >= 0
                     && tcp_buffer_get_length (&self->stream.output) == 0;

  if (is_sent && !settings->expects_replies && !call->should_close && return_to_pool_locked (self))
    {
      self->call.suspension = NULL;
      self->state_start_time = now;
      return TRUE;
    }

  if (!is_sent || !settings->expects_replies || call->deadline != get_deadline (settings->request_timeout, now))
    io_handler_schedule (&self->handler);
  return FALSE;
}
