/* The kafka component's endpoint class, which delegates to a KafkaConsumer or a shared KafkaProducer. */

#include "consumer.h"
#include "member.h"
#include "producer.h"
#include "record.h"

G_DEFINE_FINAL_TYPE (DroverKafkaEndpoint, drover_kafka_endpoint, DROVER_TYPE_ENDPOINT)

#define GET_PRODUCERS(endpoint) DROVER_KAFKA_PRODUCERS (drover_endpoint_get_shared (DROVER_ENDPOINT (endpoint)))

static gboolean
prepare_endpoint (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverKafkaEndpoint *self = DROVER_KAFKA_ENDPOINT (endpoint);

  if (!consumes)
    return kafka_validate_topic (self->topic, error)
           && (self->producer = kafka_producers_acquire (GET_PRODUCERS (self), self, error)) != NULL;

  if ((self->consumer = kafka_consumer_new (self, error)) != NULL)
    drover_endpoint_set_concurrency (endpoint, (guint) self->consumers_count);
  return self->consumer != NULL;
}

static DroverProgress
send_exchange (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  DroverKafkaEndpoint *self = DROVER_KAFKA_ENDPOINT (endpoint);

  return kafka_producer_send (self->producer, self, exchange);
}

static gboolean
start_consumer (DroverEndpoint *endpoint, GError **error)
{
  return kafka_consumer_start (DROVER_KAFKA_ENDPOINT (endpoint)->consumer, error);
}

static DroverExchange *
fetch_exchange (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  return kafka_consumer_fetch (DROVER_KAFKA_ENDPOINT (endpoint)->consumer, ack_handle);
}

static void
mark_routed (DroverEndpoint *endpoint, gpointer ack_handle, DroverExchange *exchange, const GError *error)
{
  kafka_consumer_mark_routed (DROVER_KAFKA_ENDPOINT (endpoint)->consumer, ack_handle, error);
}

static void
acknowledge_record (DroverEndpoint *endpoint, gpointer ack_handle, const GError *error)
{
  kafka_member_acknowledge (((KafkaAckHandle *) ack_handle)->partition->member, ack_handle, error);
}

static void
stop_consumer (DroverEndpoint *endpoint)
{
  kafka_consumer_stop (DROVER_KAFKA_ENDPOINT (endpoint)->consumer);
}

static void
drover_kafka_endpoint_finalize (GObject *object)
{
  DroverKafkaEndpoint *self = DROVER_KAFKA_ENDPOINT (object);

  g_clear_pointer (&self->consumer, kafka_consumer_free);
  if (self->producer != NULL)
    kafka_producers_release (GET_PRODUCERS (self), self);

  G_OBJECT_CLASS (drover_kafka_endpoint_parent_class)->finalize (object);
}

static void
drover_kafka_endpoint_class_init (DroverKafkaEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_kafka_endpoint_finalize;
  endpoint_class->options = kafka_options;
  endpoint_class->shared_type = DROVER_TYPE_KAFKA_PRODUCERS;
  endpoint_class->prepare = prepare_endpoint;
  endpoint_class->send = send_exchange;
  endpoint_class->start = start_consumer;
  endpoint_class->fetch = fetch_exchange;
  endpoint_class->reply = mark_routed;
  endpoint_class->acknowledge = acknowledge_record;
  endpoint_class->stop = stop_consumer;
}

static void
drover_kafka_endpoint_init (DroverKafkaEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "kafka", "Reads and writes the topics of Apache Kafka", drover_kafka_endpoint_get_type)
