/* The consumer side of an endpoint. Messages are decoded here, on the route's threads and not on the I/O thread. */

#include "amqp-endpoint.h"

#include <internal/backoff.h>

#define LOCK_ENDPOINT(endpoint)                                                                                        \
  DroverAmqpEndpoint *self = DROVER_AMQP_ENDPOINT (endpoint);                                                          \
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock)

/* Has one reference for the `reply` vfunc and one for `acknowledge`: a shutdown may call them in either order. */
typedef struct
{
  AmqpDelivery *delivery;
  guint failure_count; /* of the earlier deliveries, as the broker counts them */
  AmqpDestinationKind reply_kind;
  char *reply_address; /* NULL if no reply is expected */
  char *correlation_id;
} AckHandle;

static const char *
get_subscription_name (DroverAmqpEndpoint *self)
{
  const char *name = self->durable_name != NULL ? self->durable_name : self->subscription_name;

  return self->is_durable || self->is_shared ? name : NULL;
}

void
amqp_consumer_prepare (DroverAmqpEndpoint *self)
{
  DroverEndpoint *endpoint = DROVER_ENDPOINT (self);

  drover_endpoint_set_concurrency (endpoint, self->concurrent_consumers);
  if (!self->is_asynchronous)
    drover_endpoint_set_synchronous (endpoint, TRUE);
  if (self->destination.kind != AMQP_TOPIC)
    return;

  if (!self->is_durable)
    drover_endpoint_set_redelivers (endpoint, FALSE);

  const char *name = get_subscription_name (self);

  self->identity = g_strdup_printf ("%d%d%d\n%s\n%s\n%s\n%s", self->is_durable, self->is_shared, self->is_no_local,
                                    drover_endpoint_get_route_id (endpoint), self->destination.name,
                                    name != NULL ? name : "", self->selector != NULL ? self->selector : "");
  amqp_subscription_adjust_consumer_count (self->connection, self->identity, 1);
}

void
amqp_consumer_clear (DroverAmqpEndpoint *self)
{
  amqp_consumer_stop (DROVER_ENDPOINT (self));
  if (self->identity != NULL)
    amqp_subscription_adjust_consumer_count (self->connection, self->identity, -1);
  g_free (self->identity);
}

gboolean
amqp_consumer_start (DroverEndpoint *endpoint, GError **error)
{
  LOCK_ENDPOINT (endpoint);
  AmqpSubscriptionOptions options = {
    .source = self->destination,
    .selector = self->selector != NULL && *self->selector != '\0' ? self->selector : NULL,
    .identity = self->identity,
    .name = get_subscription_name (self),
    .is_durable = self->is_durable,
    .is_shared = self->is_shared,
    .is_no_local = self->is_no_local,
    .min_window = self->concurrent_consumers,
    .max_window = MAX (self->broker.prefetch, 1),
    .max_message_size = self->max_message_size,
  };

  self->subscription = amqp_subscription_open (self->connection, endpoint, &options, error);
  return self->subscription != NULL;
}

void
amqp_consumer_set_state (DroverEndpoint *endpoint, DroverIntake consumer_state)
{
  LOCK_ENDPOINT (endpoint);

  if (self->subscription != NULL)
    amqp_subscription_set_consumer_state (self->subscription, consumer_state);
}

guint
amqp_consumer_get_pending (DroverEndpoint *endpoint)
{
  LOCK_ENDPOINT (endpoint);

  return self->subscription != NULL ? amqp_subscription_get_prefetched_count (self->subscription) : 0;
}

void
amqp_consumer_stop (DroverEndpoint *endpoint)
{
  LOCK_ENDPOINT (endpoint);

  g_clear_pointer (&self->subscription, amqp_subscription_close);
}

static AmqpDelivery *
pop_delivery (DroverEndpoint *endpoint)
{
  LOCK_ENDPOINT (endpoint);

  return self->subscription != NULL ? amqp_subscription_pop_delivery (self->subscription) : NULL;
}

static void
clear_ack_handle (gpointer data)
{
  AckHandle *ack_handle = data;

  g_free (ack_handle->reply_address);
  g_free (ack_handle->correlation_id);
}

static void
prepare_reply (DroverAmqpEndpoint *self, pn_message_t *request, DroverExchange *exchange, AckHandle *ack_handle)
{
  AmqpDestination to = self->reply_to != NULL ? amqp_destination_parse (self->reply_to, AMQP_QUEUE)
                                              : amqp_message_get_reply_to (request);

  /* A reply to the route's own destination would be consumed and replied to in an endless loop. */
  if (to.name == NULL || *to.name == '\0'
      || (!self->allows_reply_to_source && to.kind == self->destination.kind
          && g_str_equal (to.name, self->destination.name)))
    return;

  char *id = self->correlates_by_message_id ? NULL : amqp_id_to_text (pn_message_get_correlation_id (request));

  ack_handle->reply_kind = to.kind;
  ack_handle->reply_address = g_strdup (to.name);
  ack_handle->correlation_id = id != NULL ? id : amqp_id_to_text (pn_message_get_id (request));
  drover_exchange_set_expects_reply (exchange, TRUE);
}

static DroverExchange *
decode_delivery (DroverAmqpEndpoint *self, AckHandle *ack_handle, GError **error)
{
  g_autoptr (GByteArray) content = g_steal_pointer (&ack_handle->delivery->content);
  DroverExchange *exchange = drover_exchange_new ();
  pn_message_t *message = amqp_scratch_acquire ();

  if (!amqp_message_decode (message, content, self->max_message_size, error)
      || !amqp_message_read (message, self->destination.name, self->key_format, exchange, error))
    g_clear_pointer (&exchange, drover_exchange_unref);
  else if (!self->disables_reply_to)
    prepare_reply (self, message, exchange, ack_handle);

  ack_handle->failure_count = pn_message_get_delivery_count (message);
  amqp_scratch_release (message, content != NULL ? content->len : 0);
  return exchange;
}

/* An undecodable message is rejected, since a redelivery would fail too. The broker moves it to a dead letter queue. */
DroverExchange *
amqp_consumer_fetch (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  AmqpDelivery *delivery;

  while ((delivery = pop_delivery (endpoint)) != NULL)
    {
      g_autoptr (GError) error = NULL;
      AckHandle handle = { delivery };
      DroverExchange *exchange = decode_delivery (DROVER_AMQP_ENDPOINT (endpoint), &handle, &error);

      if (exchange != NULL)
        {
          *ack_handle = g_atomic_rc_box_acquire (g_atomic_rc_box_dup (sizeof handle, &handle));
          return exchange;
        }

      drover_log (DROVER_LOG_LEVEL_ERROR, drover_endpoint_get_route_id (endpoint), "Rejected a message from %s: %s",
                  drover_endpoint_get_uri (endpoint), error->message);
      amqp_delivery_settle (delivery, PN_REJECTED, 0);
    }

  return NULL;
}

void
amqp_consumer_send_reply (DroverEndpoint *endpoint, gpointer data, DroverExchange *exchange, const GError *error)
{
  AckHandle *ack_handle = data;

  if (ack_handle->reply_address != NULL && exchange != NULL && error == NULL
      && drover_exchange_expects_reply (exchange))
    amqp_producer_send_reply (DROVER_AMQP_ENDPOINT (endpoint), exchange,
                              (AmqpDestination){ ack_handle->reply_kind, ack_handle->reply_address },
                              ack_handle->correlation_id);
  g_atomic_rc_box_release_full (ack_handle, clear_ack_handle);
}

/* A failure increments the delivery count, so the broker's dead letter policy applies. Most brokers redeliver at
 * once by default, so the back-off is applied here, by delaying the settlement. */
void
amqp_consumer_acknowledge (DroverEndpoint *endpoint, gpointer ack_handle, const GError *error)
{
  DroverAmqpEndpoint *self = DROVER_AMQP_ENDPOINT (endpoint);
  AckHandle *handle = ack_handle;

  if (error == NULL)
    amqp_delivery_settle (handle->delivery, PN_ACCEPTED, 0);
  else
    amqp_delivery_settle (
        handle->delivery, PN_MODIFIED,
        MIN (backoff_get_delay (MAX (self->failure_backoff, 0), self->failure_backoff_max, handle->failure_count),
             G_TIME_SPAN_DAY));
  g_atomic_rc_box_release_full (ack_handle, clear_ack_handle);
}
