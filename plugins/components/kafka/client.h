#pragma once

#include "fetch-limiter.h"
#include "settings.h"

#include <internal/atomic.h>

/* One librdkafka handle, and the client thread, from the executor manager, that handles its events. */
typedef struct _KafkaClient KafkaClient;
typedef void (*KafkaClientThreadFunc) (KafkaClient *client, gpointer data);

struct _KafkaClient
{
  rd_kafka_t *handle;
  rd_kafka_queue_t *events;
  KafkaFetchLimiter fetch_limiter;

  /*< private >*/
  GHashTable *topics; /* by name */
  char *brokers;
  char *user;
  char *password;
  gboolean has_scram_bug;
  _Atomic int connection_count; /* broker connections that are up */
  char *last_error;             /* client thread only */
  gboolean is_down;             /* client thread only: an error was logged while disconnected */
  gboolean is_abandoned;        /* the pool abandoned the task before it started */
  DroverExecutor *pool;
  KafkaClientThreadFunc thread_func;
  gpointer data;
  GDestroyNotify free_data;
};

KafkaClient *kafka_client_new (const KafkaSettings *settings, const char *instance_id, GError **error);
gboolean kafka_client_start (KafkaClient *self, DroverEndpoint *endpoint, const char *name,
                             KafkaClientThreadFunc thread_func, gpointer data, GDestroyNotify free_data,
                             GError **error);
rd_kafka_event_t *kafka_client_poll (KafkaClient *self, gint64 deadline);
rd_kafka_topic_t *kafka_client_get_topic (KafkaClient *self, const char *name);
void kafka_client_request_metadata (KafkaClient *self, rd_kafka_topic_t *topic);
void kafka_client_interrupt (KafkaClient *self);
void kafka_client_wake_fetchers (KafkaClient *self);
gboolean kafka_client_is_cancelled (KafkaClient *self);
gboolean kafka_client_is_connected (KafkaClient *self);
char *kafka_client_dup_health_error (KafkaClient *self);

void kafka_set_endpoint_health_error (DroverEndpoint *endpoint, const char *health_error);
