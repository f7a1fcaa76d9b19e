#pragma once

#include "settings.h"

/* The producers of a context. Endpoints with equal settings share one, including its connections and batches. */
#define DROVER_TYPE_KAFKA_PRODUCERS (drover_kafka_producers_get_type ())
G_DECLARE_FINAL_TYPE (DroverKafkaProducers, drover_kafka_producers, DROVER, KAFKA_PRODUCERS, GObject)

KafkaProducer *kafka_producers_acquire (DroverKafkaProducers *self, DroverKafkaEndpoint *endpoint, GError **error);
void kafka_producers_release (DroverKafkaProducers *self, DroverKafkaEndpoint *endpoint);

/* producer.c */
KafkaProducer *kafka_producer_new (KafkaSettings *settings);
void kafka_producer_unref (KafkaProducer *self);
void kafka_producer_add_endpoint (KafkaProducer *self, DroverEndpoint *endpoint);
gboolean kafka_producer_remove_endpoint (KafkaProducer *self, DroverEndpoint *endpoint);
void kafka_producer_set_open (KafkaProducer *self, gboolean is_open);
gboolean kafka_producer_connect (KafkaProducer *self, GError **error);
DroverProgress kafka_producer_send (KafkaProducer *self, DroverKafkaEndpoint *endpoint, DroverExchange *exchange);
