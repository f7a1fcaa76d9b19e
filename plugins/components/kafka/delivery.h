#pragma once

#include "kafka-endpoint.h"

#include <internal/atomic.h>

/* The records of one send, until each is confirmed or has failed. */
typedef struct
{
  _Atomic int ref_count; /* one for each record that has no delivery report yet, and one for the sending thread */
  GError *_Atomic error; /* the first failure */
  gsize byte_count;      /* estimated memory use; written only by the sending thread, before it drops its reference */

  DroverConfirmation *confirmation; /* if the exchange has continued */
  DroverSuspension *suspension;     /* if the exchange waits */
  GPtrArray *record_locations;      /* client thread only: each record's topic-partition@offset, for recordMetadata */
} KafkaDelivery;

KafkaDelivery *kafka_delivery_new_async (DroverExchange *exchange);
KafkaDelivery *kafka_delivery_new_awaited (DroverExchange *exchange, gboolean records_metadata);
void kafka_delivery_fail (KafkaDelivery *self, GError *error);
void kafka_delivery_handle_report (KafkaDelivery *self, const rd_kafka_message_t *report);
gsize kafka_delivery_unref (KafkaDelivery *self);
