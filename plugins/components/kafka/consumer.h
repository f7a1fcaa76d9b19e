#pragma once

#include "kafka-endpoint.h"

#define KAFKA_NOT_JOINED_MESSAGE "the consumer has not joined its group yet"

/* Called by the endpoint. */
KafkaConsumer *kafka_consumer_new (DroverKafkaEndpoint *endpoint, GError **error);
void kafka_consumer_free (KafkaConsumer *self);
gboolean kafka_consumer_start (KafkaConsumer *self, GError **error);
void kafka_consumer_stop (KafkaConsumer *self);
DroverExchange *kafka_consumer_fetch (KafkaConsumer *self, gpointer *ack_handle);
void kafka_consumer_mark_routed (KafkaConsumer *self, gpointer ack_handle, const GError *error);

/* Called by the members. */
const KafkaPartitionList *kafka_consumer_get_topics (KafkaConsumer *self);
gint64 kafka_consumer_choose_start_offset (KafkaConsumer *self, const char *topic, int partition);
void kafka_consumer_take_health_error (KafkaConsumer *self, guint index, char *health_error);
