#pragma once

#include "kafka-endpoint.h"

/* The consumer group of an endpoint that has no groupId. Calls must be serialized. */
typedef struct _KafkaDefaultGroup KafkaDefaultGroup;

KafkaDefaultGroup *kafka_default_group_new (DroverKafkaEndpoint *endpoint);
void kafka_default_group_free (KafkaDefaultGroup *self);
const char *kafka_default_group_acquire (KafkaDefaultGroup *self);
void kafka_default_group_release (KafkaDefaultGroup *self);
