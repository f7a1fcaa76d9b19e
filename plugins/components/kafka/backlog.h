#pragma once

#include "record.h"

constexpr guint KAFKA_BATCH_LENGTH = 512;

typedef struct
{
  GList link;
  guint length;
  guint read_index;
  gsize bytes;
  KafkaRecord records[KAFKA_BATCH_LENGTH];
} KafkaBatch;

/* A member's prefetched records, in order. They are added in batches, to reduce contention on the member's lock. */
typedef struct
{
  GQueue batches;
  gsize bytes;
} KafkaBacklog;

KafkaBatch *kafka_batch_new (void);
void kafka_backlog_push (KafkaBacklog *self, KafkaBatch *batch);
gboolean kafka_backlog_pop (KafkaBacklog *self, KafkaRecord *record);
gboolean kafka_backlog_has_capacity (KafkaBacklog *self, DroverKafkaEndpoint *options);
void kafka_backlog_drop_inactive (KafkaBacklog *self);
void kafka_backlog_clear (KafkaBacklog *self);
