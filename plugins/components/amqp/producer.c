/* The producer side of an endpoint: one-way sends, requests and replies. Encoding runs on the route's threads. */

#include "amqp-endpoint.h"

#define CORRELATION_PREFIX "Camel-"

static const char *
get_text_header (DroverExchange *exchange, const char *name)
{
  DroverValue *value = drover_exchange_get_header (exchange, name);
  const char *text = value != NULL ? drover_value_get_text (value) : NULL;

  return text != NULL && *text != '\0' && g_utf8_validate (text, -1, NULL) ? text : NULL;
}

static gint64
get_integer_header (DroverExchange *exchange, const char *name, gint64 default_value)
{
  DroverValue *value = drover_exchange_get_header (exchange, name);
  gint64 number;

  return value != NULL && drover_value_get_integer (value, &number) ? number : default_value;
}

static void
apply_qos_headers (AmqpEnvelope *envelope, DroverExchange *exchange)
{
  const char *mode = get_text_header (exchange, "JMSDeliveryMode");
  gint64 priority = get_integer_header (exchange, "JMSPriority", envelope->priority);
  gint64 expiration = get_integer_header (exchange, "JMSExpiration", 0);

  envelope->priority = CLAMP (priority, 0, AMQP_MAX_PRIORITY);
  if (mode != NULL)
    envelope->is_persistent = !g_str_equal (mode, "1") && !g_str_equal (mode, "NON_PERSISTENT");
  if (expiration > 0)
    envelope->time_to_live = MAX (expiration - g_get_real_time () / G_TIME_SPAN_MILLISECOND, 1);
}

/* Generates an ID into @message_id, a buffer of AMQP_MESSAGE_ID_SIZE bytes that the result points to. */
static AmqpEnvelope
build_envelope (DroverAmqpEndpoint *self, DroverExchange *exchange, AmqpDestination to, char *message_id)
{
  const char *type = get_text_header (exchange, "CamelJmsMessageType");
  AmqpEnvelope envelope = {
    .to = to,
    .message_id = message_id,
    .correlation_id = get_text_header (exchange, "JMSCorrelationID"),
    .is_persistent = self->is_persistent,
    .priority = self->priority,
    .time_to_live = self->time_to_live / G_TIME_SPAN_MILLISECOND,
    .delivery_delay = self->delivery_delay / G_TIME_SPAN_MILLISECOND,
    .body_type = g_strcmp0 (type, "Text") == 0    ? AMQP_BODY_TEXT
                 : g_strcmp0 (type, "Bytes") == 0 ? AMQP_BODY_BYTES
                                                  : self->body_type,
    .is_key_passthrough = self->key_format,
  };

  g_snprintf (message_id, AMQP_MESSAGE_ID_SIZE, "ID:%s:%" G_GUINT64_FORMAT, self->connection->uuid,
              amqp_connection_allocate_sequence (self->connection));
  if (self->preserves_qos)
    apply_qos_headers (&envelope, exchange);
  return envelope;
}

static GBytes *
encode_exchange (DroverAmqpEndpoint *self, DroverExchange *exchange, AmqpEnvelope *envelope, GError **error)
{
  if (!self->allows_null_body && drover_exchange_get_body (exchange) == NULL)
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                           "cannot send a null body because allowNullBody=false");
      return NULL;
    }

  if (self->disables_time_to_live)
    envelope->time_to_live = 0;
  if (self->reply_to_override != NULL && !self->disables_reply_to)
    envelope->reply_to = amqp_destination_parse (self->reply_to_override, AMQP_QUEUE);
  return amqp_message_write (exchange, envelope, error);
}

/* Takes ownership of @send's fields. */
static void
enqueue_send (AmqpConnection *connection, AmqpDestination to, AmqpSend *send)
{
  GError *error = NULL;

  g_mutex_lock (&connection->lock);
  amqp_sender_add_locked (connection, to, send, &error);
  g_mutex_unlock (&connection->lock);

  if (error != NULL)
    amqp_send_complete (send, error);
}

/* Queues @content and lets @exchange continue; it stays in flight until the broker confirms the send. Returns
 * FALSE, without taking ownership of @content, if @exchange must wait for the confirmation. */
static gboolean
try_send_without_waiting (DroverAmqpEndpoint *self, AmqpDestination to, GBytes *content, DroverExchange *exchange)
{
  AmqpConnection *connection = self->connection;

  if (!drover_exchange_allows_async_confirmation (exchange))
    return FALSE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&connection->lock);
  AmqpLink *sender = amqp_sender_find_ready_locked (connection, to);

  if (sender != NULL)
    amqp_sender_push_locked (sender, &(AmqpSend){ content, drover_exchange_defer_confirmation (exchange),
                                                  .timeout = self->broker.send_timeout });
  return sender != NULL;
}

static DroverSuspension *
suspend_exchange (DroverAmqpEndpoint *self, DroverExchange *exchange, gint64 timeout, const char *waiting_for)
{
  g_autofree char *text = g_strconcat (waiting_for, drover_endpoint_get_uri (DROVER_ENDPOINT (self)), NULL);

  return drover_exchange_suspend (exchange, timeout > 0 ? timeout : -1, text);
}

static DroverProgress
fail_exchange (DroverExchange *exchange, GError *error)
{
  drover_exchange_take_error (exchange, error);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
send_one_way (DroverAmqpEndpoint *self, DroverExchange *exchange, AmqpEnvelope *envelope)
{
  const char *reply_to = get_text_header (exchange, "JMSReplyTo");
  GError *error = NULL;

  if (!self->disables_reply_to && (self->preserves_qos || self->has_explicit_qos))
    envelope->reply_to = amqp_destination_parse (reply_to != NULL ? reply_to : self->reply_to, AMQP_QUEUE);

  GBytes *content = encode_exchange (self, exchange, envelope, &error);

  if (content == NULL)
    return fail_exchange (exchange, error);

  /* The header applies to one send only, as in Camel. */
  drover_exchange_set_header (exchange, "CamelJmsDestinationName", NULL);
  if (self->includes_sent_message_id)
    drover_exchange_set_header (exchange, "JMSMessageID", drover_value_new_text (envelope->message_id, -1));
  if (try_send_without_waiting (self, envelope->to, content, exchange))
    return DROVER_PROGRESS_DONE;

  enqueue_send (self->connection, envelope->to,
                &(AmqpSend){ content, .suspension = suspend_exchange (self, exchange, self->broker.send_timeout,
                                                                      "a confirmation from ") });
  return DROVER_PROGRESS_SUSPENDED;
}

static DroverProgress
send_request (DroverAmqpEndpoint *self, DroverExchange *exchange, AmqpEnvelope *envelope)
{
  AmqpConnection *connection = self->connection;
  gint64 timeout_ms = get_integer_header (exchange, "CamelJmsRequestTimeout", self->request_timeout / 1000);
  gint64 timeout = CLAMP (timeout_ms, 0, G_MAXINT) * G_TIME_SPAN_MILLISECOND;
  g_autofree char *id = self->correlates_by_message_id ? g_strdup (envelope->message_id)
                        : envelope->correlation_id != NULL
                            ? g_strdup (envelope->correlation_id)
                            : g_strconcat (CORRELATION_PREFIX, envelope->message_id, NULL);
  AmqpRequest request = { envelope->to,
                          amqp_destination_parse (self->reply_to, AMQP_QUEUE),
                          self->reply_to_type == AMQP_REPLY_TO_EXCLUSIVE,
                          self->key_format,
                          self->max_message_size,
                          id };
  g_autofree char *temporary_address =
      self->reply_to == NULL ? amqp_reply_receiver_dup_address (connection, &request) : NULL;
  GError *error = NULL;

  if (self->reply_to == NULL && temporary_address == NULL)
    {
      amqp_reply_receiver_await_address (connection, &request,
                                         suspend_exchange (self, exchange, timeout, "a temporary reply queue for "));
      return DROVER_PROGRESS_SUSPENDED;
    }

  envelope->reply_to =
      temporary_address != NULL ? (AmqpDestination){ AMQP_TEMPORARY_QUEUE, temporary_address } : request.reply_to;
  envelope->correlation_id = self->correlates_by_message_id ? NULL : id;
  if (envelope->time_to_live <= 0)
    envelope->time_to_live = timeout / G_TIME_SPAN_MILLISECOND;

  GBytes *content = encode_exchange (self, exchange, envelope, &error);

  if (content == NULL)
    return fail_exchange (exchange, error);

  AmqpSend send = { content, .suspension = suspend_exchange (self, exchange, timeout, "a reply from "),
                    .is_request = TRUE };

  if (amqp_reply_receiver_add_request (connection, &request, temporary_address, send.suspension, &error))
    enqueue_send (connection, envelope->to, &send);
  else
    amqp_send_complete (&send, error);
  return DROVER_PROGRESS_SUSPENDED;
}

DroverProgress
amqp_producer_send (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  DroverAmqpEndpoint *self = DROVER_AMQP_ENDPOINT (endpoint);
  g_autofree char *destination_override = g_strdup (get_text_header (exchange, "CamelJmsDestinationName"));
  char message_id[AMQP_MESSAGE_ID_SIZE];
  AmqpEnvelope envelope = build_envelope (self, exchange,
                                          destination_override != NULL
                                              ? amqp_destination_parse (destination_override, self->destination.kind)
                                              : self->destination,
                                          message_id);

  return drover_exchange_expects_reply (exchange) && !self->disables_reply_to
             ? send_request (self, exchange, &envelope)
             : send_one_way (self, exchange, &envelope);
}

/* The request is settled only after the broker has confirmed the reply. */
void
amqp_producer_send_reply (DroverAmqpEndpoint *self, DroverExchange *exchange, AmqpDestination destination,
                          const char *correlation_id)
{
  char message_id[AMQP_MESSAGE_ID_SIZE];
  AmqpEnvelope envelope = build_envelope (self, exchange, destination, message_id);
  GError *error = NULL;

  envelope.correlation_id = correlation_id;
  envelope.is_persistent = self->is_reply_persistent;

  AmqpSend send = { encode_exchange (self, exchange, &envelope, &error), drover_exchange_defer_confirmation (exchange),
                    .is_reply = TRUE, .timeout = self->broker.send_timeout };

  if (send.content != NULL)
    {
      enqueue_send (self->connection, destination, &send);
      return;
    }

  g_prefix_error (&error, "cannot send the reply: ");
  amqp_send_complete (&send, error);
}
