#pragma once

#include <drover/drover.h>
#include <librdkafka/rdkafka.h>

#define KAFKA_LOGGER "kafka"

G_DEFINE_AUTOPTR_CLEANUP_FUNC (rd_kafka_event_t, rd_kafka_event_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (rd_kafka_error_t, rd_kafka_error_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (rd_kafka_queue_t, rd_kafka_queue_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (rd_kafka_conf_t, rd_kafka_conf_destroy)

typedef rd_kafka_topic_partition_list_t KafkaPartitionList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC (KafkaPartitionList, rd_kafka_topic_partition_list_destroy)

typedef struct _KafkaConsumer KafkaConsumer;
typedef struct _KafkaProducer KafkaProducer;

/* The values of the CHOICE options. Each enum is in the order of the choices in kafka-options.c. */
typedef enum
{
  KAFKA_RESET_LATEST,
  KAFKA_RESET_EARLIEST,
  KAFKA_RESET_NONE,
} KafkaOffsetReset;

typedef enum
{
  KAFKA_SEEK_BEGINNING,
  KAFKA_SEEK_END,
} KafkaSeek;

typedef enum
{
  KAFKA_FORMAT_TEXT,
  KAFKA_FORMAT_BYTES, /* every later choice also means bytes */
} KafkaFormat;

typedef enum
{
  KAFKA_PROTOCOL_PLAINTEXT,
  KAFKA_PROTOCOL_SSL,
  KAFKA_PROTOCOL_SASL_PLAINTEXT,
  KAFKA_PROTOCOL_SASL_SSL,
} KafkaProtocol;

typedef enum
{
  KAFKA_AUTH_PLAIN, /* the first three are also the choices of saslMechanism */
  KAFKA_AUTH_SCRAM_SHA_256,
  KAFKA_AUTH_SCRAM_SHA_512,
  KAFKA_AUTH_SSL,
  KAFKA_AUTH_NONE,
} KafkaAuth;

typedef enum
{
  KAFKA_STORE_JKS,
  KAFKA_STORE_PKCS12,
  KAFKA_STORE_PEM,
} KafkaStoreType;

#define DROVER_TYPE_KAFKA_ENDPOINT (drover_kafka_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverKafkaEndpoint, drover_kafka_endpoint, DROVER, KAFKA_ENDPOINT, DroverEndpoint)

/* Immutable after `prepare`. Durations are in microseconds. */
struct _DroverKafkaEndpoint
{
  DroverEndpoint parent_instance;

  char *topic;
  char *brokers;
  char *client_id;
  DroverNode *additional_properties;
  gint64 metadata_max_age;
  gint64 reconnect_backoff;
  gint64 reconnect_backoff_max;
  gint64 retry_backoff;
  gint64 connection_max_idle;
  gint64 send_buffer;
  gint64 receive_buffer;
  int ignored_choice; /* never read: the target of options whose choices are all equivalent */

  gboolean topic_is_pattern;
  char *group_id;
  char *group_instance_id;
  gint64 consumers_count;
  int offset_reset;
  int seek_to;
  gboolean auto_commit;
  gboolean manual_commit;
  gint64 commit_interval;
  gint64 commit_timeout;
  gint64 drain_timeout;
  gint64 failure_backoff;
  gint64 failure_backoff_max;
  gint64 session_timeout;
  gint64 heartbeat_interval;
  gint64 max_poll_interval;
  gint64 consumer_request_timeout;
  char *assignors;
  int isolation_level;
  gboolean check_crcs;
  gint64 fetch_min_bytes;
  gint64 fetch_max_bytes;
  gint64 partition_fetch_bytes;
  gint64 fetch_wait;
  gint64 max_prefetch_records;
  gint64 max_prefetch_bytes;
  gint64 max_headers;
  int key_format;
  int value_format;

  char *key;
  gint64 partition;
  gboolean ignores_keys;
  gboolean use_iterator;
  gboolean synchronous;
  gboolean record_metadata;
  gboolean idempotence;
  int acks;
  gint64 retries;
  int compression;
  gint64 linger;
  gint64 batch_size;
  gint64 buffer_size;
  gint64 max_block;
  gint64 max_request_size;
  gint64 max_requests_in_flight;
  gint64 request_timeout;
  gint64 delivery_timeout;

  int protocol;
  int auth_type;
  int mechanism;
  char *jaas;
  char *user;
  char *password;
  char *truststore;
  char *truststore_password;
  int truststore_type;
  char *keystore;
  char *keystore_password;
  int keystore_type;
  char *key_password;
  char *endpoint_algorithm;

  KafkaConsumer *consumer; /* an endpoint has either `consumer` or `producer` */
  KafkaProducer *producer;
};

extern const DroverOption kafka_options[];
