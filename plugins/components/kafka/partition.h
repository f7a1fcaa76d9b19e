#pragma once

#include "kafka-endpoint.h"

typedef struct _KafkaMember KafkaMember;

typedef enum
{
  KAFKA_PARTITION_ACTIVE,
  KAFKA_PARTITION_FAILED, /* it must be paused or rewound, and the member's thread has not done that yet */
  KAFKA_PARTITION_PAUSED, /* until `retry_time` */
  KAFKA_PARTITION_REVOKING,
} KafkaPartitionState;

/* A partition that is assigned to a member. The member's lock guards all fields. */
typedef struct
{
  KafkaMember *member;
  char *topic;
  int id;
  DroverExchange *template_exchange; /* has the headers that consecutive records share */
  gint64 template_timestamp;
  KafkaPartitionState state;
  gboolean is_assigned;
  guint ack_handle_count; /* the dispatched handles, including those that have failed and are not released yet */

  GQueue unacknowledged; /* the KafkaAckHandle objects that have not failed, in offset order */
  gint64 next_offset;    /* the offset after the highest dispatched record; negative while unknown */
  gint64 start_offset;
  gint64 committed_offset;

  GTree *failed;        /* a KafkaAckHandle for each record that waits for its retry, by offset */
  guint retry_count;    /* the handles in `unacknowledged` that are retries */
  gint64 replay_offset; /* during a replay, the offset at which it began; otherwise negative */
  char *failure;        /* the description of a failure; set while any record waits for a retry or is being retried */
  gint64 retry_time;
} KafkaPartition;

/* Identifies a dispatched record until it is acknowledged. */
typedef struct
{
  GList link; /* in `unacknowledged`; `data` is NULL once the record has failed */
  KafkaPartition *partition;
  gint64 offset;
  guint failure_count; /* of the earlier attempts */
} KafkaAckHandle;

KafkaPartition *kafka_partition_new (KafkaMember *member, const char *topic, int id, gint64 start_offset);
void kafka_partition_unassign (KafkaPartition *self);
guint kafka_partition_hash (gconstpointer self);
gboolean kafka_partition_equal (gconstpointer left, gconstpointer right);
KafkaAckHandle *kafka_partition_dispatch_record (KafkaPartition *self, gint64 offset);
gint64 kafka_partition_get_resume_offset (KafkaPartition *self);
void kafka_partition_begin_replay (KafkaPartition *self);
gint64 kafka_partition_get_safe_offset (KafkaPartition *self);

gboolean kafka_ack_handle_fail (KafkaAckHandle *self, const GError *error);
gboolean kafka_ack_handle_release (KafkaAckHandle *self);
