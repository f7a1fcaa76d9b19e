#pragma once

#include "client.h"
#include "partition.h"

/* A record that has been fetched. */
typedef struct
{
  KafkaPartition *partition;
  gint64 offset;
  gint64 timestamp;
  DroverValue *key;
  DroverValue *body;
  rd_kafka_headers_t *headers;
  gboolean has_malformed_headers;
} KafkaRecord;

gsize kafka_record_init (KafkaRecord *self, DroverKafkaEndpoint *options, KafkaPartition *partition,
                         rd_kafka_message_t *message);
void kafka_record_clear (KafkaRecord *self);
DroverExchange *kafka_record_to_exchange (KafkaRecord *self, DroverKafkaEndpoint *options);

/* The fields that all records of one send share. It borrows `topic` and `key` from the exchange or the endpoint. */
typedef struct
{
  const char *topic;
  gint64 partition;
  gint64 timestamp;
  const guint8 *key;
  gsize key_length;
  rd_kafka_headers_t *headers; /* owned; may be NULL */
} KafkaEnvelope;

gboolean kafka_envelope_fill (KafkaEnvelope *self, DroverKafkaEndpoint *options, DroverExchange *exchange,
                              GError **error);
void kafka_envelope_clear (KafkaEnvelope *self);
gboolean kafka_envelope_send (KafkaEnvelope *self, KafkaClient *client, DroverValue *body, gpointer delivery,
                              gsize *byte_count, GError **error);

gboolean kafka_validate_topic (const char *topic, GError **error);
GError *kafka_send_error_new (rd_kafka_resp_err_t code, const char *topic);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (KafkaEnvelope, kafka_envelope_clear)

#define KAFKA_OVERRIDE_TOPIC "CamelKafkaOverrideTopic"
