/* The TCP producer: sends each message on an idle connection or a new one, or suspends it until one is free. */

#include "client-private.h"

static void
client_clear (gpointer data)
{
  TcpClient *self = data;

  g_object_unref (self->manager);
  g_object_unref (self->address);
  g_free (self->uri);
  g_mutex_clear (&self->lock);
}

void
tcp_client_unref (TcpClient *self)
{
  g_atomic_rc_box_release_full (self, client_clear);
}

/* Resumes the exchange of @call. Takes @reply and @error. Call it with no lock held. */
void
tcp_call_end (Call *call, DroverValue *reply, GError *error)
{
  DroverExchange *exchange = call->suspension != NULL ? drover_suspension_claim (call->suspension) : NULL;

  if (exchange != NULL && reply != NULL)
    drover_exchange_set_body (exchange, g_steal_pointer (&reply));
  if (exchange != NULL && error != NULL)
    drover_exchange_take_error (exchange, g_steal_pointer (&error));
  if (exchange != NULL)
    drover_exchange_resume (exchange);

  g_clear_pointer (&call->suspension, drover_suspension_unref);
  g_clear_pointer (&call->request, g_byte_array_unref);
  drover_value_unref (reply);
  g_clear_error (&error);
}

/* Returns a reference to an idle channel. Otherwise gives @call to a new channel or to `waiting`, and returns NULL. */
static Channel *
reserve_channel (TcpClient *self, Call *call, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Channel *channel = g_queue_peek_head (&self->idle);

  if (channel != NULL)
    {
      tcp_channel_set_idle_locked (channel, FALSE);
      channel->is_reserved = TRUE;
      return io_handler_ref (channel);
    }

  if (self->settings.max_pooled <= 0 || self->n_channels < self->settings.max_pooled)
    tcp_channel_open_locked (self, call, error);
  else
    {
      g_queue_push_tail (&self->waiting, call->suspension);
      g_byte_array_unref (call->request);
    }

  return NULL;
}

/* Returns TRUE if @call has completed synchronously. Takes its request. Takes its suspension too, unless it sets @error
 * or returns TRUE. */
static gboolean
dispatch_call (TcpClient *self, Call *call, gint64 now, GError **error)
{
  for (Channel *channel; (channel = reserve_channel (self, call, error)) != NULL;)
    {
      g_mutex_lock (&channel->lock);
      channel->is_reserved = FALSE;

      gboolean is_open = !channel->is_closing;
      gboolean is_complete = is_open && tcp_channel_reuse_locked (channel, call, now);

      g_mutex_unlock (&channel->lock);
      io_handler_unref (channel);
      if (is_open)
        return is_complete;
    }

  return FALSE;
}

DroverProgress
tcp_client_send (TcpClient *self, DroverExchange *exchange)
{
  const TcpSettings *settings = &self->settings;
  DroverValue *body = drover_exchange_get_body (exchange);
  DroverValue *timeout_header = drover_exchange_get_header (exchange, "CamelNettyRequestTimeout");
  gint64 timeout = settings->request_timeout, milliseconds;
  gint64 now = g_get_monotonic_time ();
  GError *error = NULL;
  Call call = { .request = body != NULL ? tcp_encode (settings, body, &error) : NULL };

  /* As in Camel, a message without a body is not sent. */
  if (call.request == NULL)
    {
      if (error != NULL)
        drover_exchange_take_error (exchange, error);
      return DROVER_PROGRESS_DONE;
    }

  if (timeout_header != NULL && drover_value_get_integer (timeout_header, &milliseconds))
    timeout = CLAMP (milliseconds, 0, G_MAXINT) * G_TIME_SPAN_MILLISECOND;
  call.timeout = timeout;
  call.deadline = get_deadline (timeout, now);
  call.should_close = !settings->is_pooled || tcp_should_close (settings, exchange)
                      || (settings->expects_replies && tcp_has_several_lines (settings, call.request));
  call.suspension = drover_exchange_suspend (exchange, -1, NULL);

  if (dispatch_call (self, &call, now, &error))
    {
      g_autoptr (DroverSuspension) suspension = call.suspension;

      return drover_suspension_claim (suspension) != NULL ? DROVER_PROGRESS_DONE : DROVER_PROGRESS_SUSPENDED;
    }

  if (error != NULL)
    tcp_call_end (&call, NULL, error);
  return DROVER_PROGRESS_SUSPENDED;
}

/* Does not connect yet. @loop must stay valid for as long as @producer. */
TcpClient *
tcp_client_new (IoLoop *loop, DroverEndpoint *producer, GNetworkAddress *address, const TcpSettings *settings)
{
  TcpClient *self = g_atomic_rc_box_new0 (TcpClient);

  self->loop = loop;
  self->manager = g_object_ref (drover_endpoint_get_executor_manager (producer));
  self->address = g_object_ref (address);
  self->settings = *settings;
  self->uri = g_strdup (drover_endpoint_get_uri (producer));
  g_mutex_init (&self->lock);
  return self;
}

/* Takes @self. */
void
tcp_client_close (TcpClient *self)
{
  g_mutex_lock (&self->lock);
  self->is_closed = TRUE;
  for (GList *node = self->idle.head; node != NULL; node = node->next)
    io_handler_schedule (node->data);
  g_mutex_unlock (&self->lock);
  tcp_client_unref (self);
}
