#pragma once

#include "backlog.h"
#include "client.h"

/*
 * One member of a consumer group. Its thread runs the group protocol (member-group.c) and fills the backlog
 * (member-fetch.c), from which the route's threads pop records (member-records.c). A member lives as long as its
 * endpoint, and has a new KafkaSession for each start of the route.
 *
 * Lock order: `session_lock`, `lock`, and then the consumer's, librdkafka's or the route's.
 */
struct _KafkaMember
{
  DroverKafkaEndpoint *endpoint;
  guint index;
  GMutex
      session_lock; /* held for a whole session, so that the next starts only after this one has committed and left */

  GMutex lock;
  guint generation;                /* lock: incremented at each start and each stop */
  KafkaClient *client;             /* lock: NULL unless records may be dispatched and the route woken */
  GHashTable *partitions;          /* lock; only the member's thread adds and removes */
  KafkaBacklog backlog;            /* lock */
  KafkaAckHandle *_Atomic current; /* relaxed, written under the lock: the record that is being routed */
  KafkaAckHandle
      *retried; /* lock: a retried record; others wait until it is acknowledged, or until `retry_isolation_deadline` */
  gint64 retry_isolation_deadline;
  gboolean route_needs_wakeup; /* lock: a fetch returned nothing, so the route must be woken */
  gboolean awaits_capacity;    /* lock: the member's thread found the backlog full, so it must be woken */
};

/* The state of the member's thread, from one start of the route to its stop. */
typedef struct
{
  KafkaMember *member;
  guint generation; /* the session ends when this differs from the member's */
  KafkaClient *client;
  rd_kafka_queue_t *records;
  rd_kafka_queue_t *paused_queue; /* never read: receives the records of paused partitions */
  gboolean has_joined;
  char *fetch_error; /* cleared by the next record or assignment */
  gint64 commit_time;
  gint64 topic_lookup_time; /* when to look up missing topics again; 0 if none is missing */
  gint64 topic_lookup_delay;
} KafkaSession;

/* member.c */
void kafka_member_init (KafkaMember *self, DroverKafkaEndpoint *endpoint, guint index);
void kafka_member_clear (KafkaMember *self);
gboolean kafka_member_start (KafkaMember *self, const KafkaSettings *settings, GError **error);
void kafka_member_stop (KafkaMember *self);
gboolean kafka_session_is_stopped (KafkaSession *self);

/* member-group.c */
void kafka_session_handle_rebalance (KafkaSession *self, rd_kafka_event_t *event);
void kafka_session_commit_async (KafkaSession *self);
void kafka_session_handle_commit_result (KafkaSession *self, rd_kafka_event_t *event);
void kafka_session_leave_group (KafkaSession *self);

/* member-fetch.c */
void kafka_session_fetch_records (KafkaSession *self);
void kafka_session_take_fetch_error (KafkaSession *self, char *text);
KafkaPartition *kafka_session_find_partition (KafkaSession *self, const char *topic, int id);
void kafka_session_forward_partition (KafkaSession *self, KafkaPartition *partition, rd_kafka_queue_t *queue);
gint64 kafka_session_retry_partitions_locked (KafkaSession *session);

/* member-records.c */
DroverExchange *kafka_member_fetch (KafkaMember *self, gpointer *ack_handle);
void kafka_member_wake_route_locked (KafkaMember *self);
void kafka_member_mark_routed (KafkaMember *self, KafkaAckHandle *ack_handle, const GError *error);
void kafka_member_acknowledge (KafkaMember *self, KafkaAckHandle *ack_handle, const GError *error);
