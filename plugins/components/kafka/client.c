/* KafkaClient: creates a librdkafka handle, runs its event thread, tracks its connections, and destroys it. */

#include "client.h"

#include "../../common/invalid-error.h"

#include <pthread.h>
#include <syslog.h>

/* librdkafka has no event for an established connection, so a disconnected client polls more often. */
constexpr gint64 CONNECTED_POLL_INTERVAL = G_TIME_SPAN_SECOND;
constexpr gint64 DISCONNECTED_POLL_INTERVAL = 50 * G_TIME_SPAN_MILLISECOND;
constexpr int MIN_VERSION_WITH_SCRAM_FIX = 0x02060100;
constexpr gint64 DESTROY_TIMEOUT = 250 * G_TIME_SPAN_MILLISECOND;

static void
on_log (const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
  /* FAIL duplicates an error event. CONFWARN reports a consumer's setting on a producer or the reverse, as expected. */
  gboolean is_warning = level <= LOG_WARNING && !g_str_equal (facility, "FAIL") && !g_str_equal (facility, "CONFWARN");

  drover_log_text (is_warning ? DROVER_LOG_LEVEL_WARN : DROVER_LOG_LEVEL_DEBUG, KAFKA_LOGGER, text, -1);
}

/* Called on the librdkafka thread of one broker connection, so `was_up` is per connection. A @port of 0 is one of
 * librdkafka's internal or logical brokers, which is not counted. */
static rd_kafka_resp_err_t
on_connection_change (rd_kafka_t *handle, int32_t broker, const char *protocol, const char *host, int port,
                      const char *state, void *data)
{
  static thread_local gboolean was_up;
  gboolean is_up = g_str_equal (state, "UP") || g_str_equal (state, "UPDATE");

  if (port != 0)
    {
      atomic_fetch_add (&((KafkaClient *) data)->connection_count, is_up - was_up);
      was_up = is_up;
    }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
on_new (rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *data, char *reason, size_t size)
{
  kafka_fetch_limiter_intercept (&((KafkaClient *) data)->fetch_limiter, handle);
  return rd_kafka_interceptor_add_on_broker_state_change (handle, "drover", on_connection_change, data);
}

static gpointer
destroy_client (gpointer data)
{
  KafkaClient *self = data;

  g_hash_table_unref (self->topics);
  g_clear_pointer (&self->events, rd_kafka_queue_destroy);
  if (self->handle != NULL)
    rd_kafka_destroy_flags (self->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  g_free (self->brokers);
  g_free (self->user);
  g_free (self->password);
  g_free (self->last_error);
  g_free (self);
  return NULL;
}

/* rd_kafka_destroy () joins threads that may be blocked in a DNS lookup or on an unreachable broker. Shutdown must not
 * wait for them, so it runs on a thread that belongs to no pool and is detached after DESTROY_TIMEOUT. */
static void
destroy_client_with_timeout (KafkaClient *self)
{
  pthread_t thread;
  gint64 deadline = g_get_real_time () + DESTROY_TIMEOUT;

  if (pthread_create (&thread, NULL, destroy_client, self) != 0)
    destroy_client (self);
  else if (pthread_timedjoin_np (thread, NULL, &(struct timespec){ deadline / 1000000, deadline % 1000000 * 1000 })
           != 0)
    pthread_detach (thread);
}

/* The client starts connecting at once. The caller must pass it to kafka_client_start (), which also frees it. */
KafkaClient *
kafka_client_new (const KafkaSettings *settings, const char *instance_id, GError **error)
{
  rd_kafka_conf_t *conf = kafka_settings_build (settings, error);
  char reason[512];

  if (conf == NULL)
    return NULL;

  KafkaClient *self = g_new0 (KafkaClient, 1);
  const char *mechanism = kafka_settings_get (settings, "sasl.mechanisms");

  self->topics = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) rd_kafka_topic_destroy);
  self->brokers = g_strdup (kafka_settings_get (settings, "bootstrap.servers"));
  self->user = g_strdup (kafka_settings_get (settings, "sasl.username"));
  self->password = g_strdup (kafka_settings_get (settings, "sasl.password"));
  self->has_scram_bug =
      mechanism != NULL && g_str_has_prefix (mechanism, "SCRAM") && rd_kafka_version () < MIN_VERSION_WITH_SCRAM_FIX;
  if (instance_id != NULL)
    rd_kafka_conf_set (conf, "group.instance.id", instance_id, NULL, 0);
  rd_kafka_conf_set_log_cb (conf, on_log);
  rd_kafka_conf_set_events (conf, RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_REBALANCE);
  rd_kafka_conf_interceptor_add_on_new (conf, "drover", on_new, self);

  self->handle = rd_kafka_new (settings->role, conf, reason, sizeof reason);
  if (self->handle == NULL)
    {
      set_invalid_error (error, "cannot create a Kafka client for %s: %s", self->brokers, reason);
      rd_kafka_conf_destroy (conf);
      return destroy_client (self);
    }

  if (settings->role == RD_KAFKA_CONSUMER)
    rd_kafka_poll_set_consumer (self->handle);
  self->events =
      (settings->role == RD_KAFKA_CONSUMER ? rd_kafka_queue_get_consumer : rd_kafka_queue_get_main) (self->handle);
  return self;
}

static void
finish_client (KafkaClient *self)
{
  g_autoptr (DroverExecutor) pool = g_steal_pointer (&self->pool);

  self->free_data (self->data);
  destroy_client_with_timeout (self);
  if (pool != NULL)
    drover_executor_shutdown (pool);
}

static void
on_cancelled (GCancellable *cancellable, gpointer self)
{
  kafka_client_interrupt (self);
}

static void
run_client_task (gpointer data)
{
  KafkaClient *self = data;
  GCancellable *cancellable = drover_thread_get_cancellable ();
  gulong handler = cancellable != NULL ? g_cancellable_connect (cancellable, G_CALLBACK (on_cancelled), self, NULL) : 0;

  self->thread_func (self, self->data);
  g_cancellable_disconnect (cancellable, handler);
  finish_client (self);
}

static void
run_abandoned_client_task (gpointer data)
{
  KafkaClient *self = data;

  self->is_abandoned = TRUE;
  self->thread_func (self, self->data);
  finish_client (self);
}

/* Client thread only. Returns whether a forced shutdown has cancelled the client's task. */
gboolean
kafka_client_is_cancelled (KafkaClient *self)
{
  return self->is_abandoned || drover_thread_is_cancelled ();
}

/*
 * Calls @thread_func on a dedicated thread, which a graceful shutdown waits for and a forced one cancels. If the pool
 * abandons the task, @thread_func is still called, and kafka_client_is_cancelled () returns TRUE. @self and @data are
 * freed when @thread_func returns, or at once if this function fails.
 */
gboolean
kafka_client_start (KafkaClient *self, DroverEndpoint *endpoint, const char *name, KafkaClientThreadFunc thread_func,
                    gpointer data, GDestroyNotify free_data, GError **error)
{
  /* Always a platform thread: librdkafka's blocking calls would pin a virtual thread's carrier. */
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (
      NULL, "factory", "platform", "pool-size", 1, "max-pool-size", 1, "max-queue-size", -1, NULL);

  self->thread_func = thread_func;
  self->data = data;
  self->free_data = free_data;
  self->pool = drover_executor_manager_create_pool_from_profile (drover_endpoint_get_executor_manager (endpoint), name,
                                                                 profile, error);

  g_autoptr (DroverExecutor) pool = self->pool != NULL ? g_object_ref (self->pool) : NULL;

  if (pool != NULL && drover_executor_enqueue (pool, run_client_task, self, run_abandoned_client_task, error))
    return TRUE;

  finish_client (self);
  return FALSE;
}

gboolean
kafka_client_is_connected (KafkaClient *self)
{
  return atomic_load (&self->connection_count) > 0;
}

/* Client thread only. Returns the next event, and logs it if it is an error. May return NULL before @deadline. */
rd_kafka_event_t *
kafka_client_poll (KafkaClient *self, gint64 deadline)
{
  gint64 max_wait = kafka_client_is_connected (self) ? CONNECTED_POLL_INTERVAL : DISCONNECTED_POLL_INTERVAL;
  gint64 now = g_get_monotonic_time ();
  rd_kafka_event_t *event =
      rd_kafka_queue_poll (self->events, (int) (CLAMP (deadline - now + 999, 0, max_wait) / 1000));

  if (rd_kafka_event_type (event) == RD_KAFKA_EVENT_ERROR
      && rd_kafka_event_error (event) != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
    {
      /* Older librdkafka repeats its SCRAM nonce, which Kafka 4 reports as a wrong password. */
      gboolean is_scram_bug = self->has_scram_bug && rd_kafka_event_error (event) == RD_KAFKA_RESP_ERR__AUTHENTICATION;

      g_free (self->last_error);
      self->last_error =
          g_strconcat (rd_kafka_event_error_string (event),
                       is_scram_bug ? " (with Kafka 4, SCRAM needs librdkafka 2.6.1 or later)" : "", NULL);
      self->is_down |= !kafka_client_is_connected (self);
      drover_log (DROVER_LOG_LEVEL_WARN, KAFKA_LOGGER, "%s%s", self->last_error,
                  rd_kafka_event_error_is_fatal (event) ? "" : "; trying again, with back-off");
    }
  else if (self->is_down && kafka_client_is_connected (self))
    {
      self->is_down = FALSE;
      g_clear_pointer (&self->last_error, g_free);
      drover_log (DROVER_LOG_LEVEL_INFO, KAFKA_LOGGER, "Connected to %s", self->brokers);
    }

  return event;
}

/* Requests the metadata of @topic, without waiting. A broker with auto.create.topics.enable then creates the topic. */
void
kafka_client_request_metadata (KafkaClient *self, rd_kafka_topic_t *topic)
{
  const struct rd_kafka_metadata *metadata = NULL;

  rd_kafka_metadata (self->handle, FALSE, topic, &metadata, 0);
  g_clear_pointer (&metadata, rd_kafka_metadata_destroy);
}

/* Calls must be serialized. @name must have passed kafka_validate_topic (), so this cannot fail. */
rd_kafka_topic_t *
kafka_client_get_topic (KafkaClient *self, const char *name)
{
  rd_kafka_topic_t *topic = g_hash_table_lookup (self->topics, name);

  if (G_LIKELY (topic != NULL))
    return topic;

  /* librdkafka would request the metadata itself, but up to a second later. */
  topic = rd_kafka_topic_new (self->handle, name, NULL);
  g_hash_table_insert (self->topics, g_strdup (name), topic);
  kafka_client_request_metadata (self, topic);
  return topic;
}

/* Any thread. Makes the current kafka_client_poll () return, or else the next one. */
void
kafka_client_interrupt (KafkaClient *self)
{
  rd_kafka_queue_yield (self->events);
}

/* A broker thread that finds the fetch queue full sleeps for a second, even if the queue is drained meanwhile. Setting
 * the credentials wakes it, so this sets them to their current values. */
void
kafka_client_wake_fetchers (KafkaClient *self)
{
  rd_kafka_error_destroy (rd_kafka_sasl_set_credentials (self->handle, self->user != NULL ? self->user : "",
                                                         self->password != NULL ? self->password : ""));
}

/* Client thread only. Returns NULL if the client is healthy. */
char *
kafka_client_dup_health_error (KafkaClient *self)
{
  char reason[512];

  if (rd_kafka_fatal_error (self->handle, reason, sizeof reason) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return g_strdup (reason);
  if (kafka_client_is_connected (self))
    return NULL;

  return g_strconcat ("no connection to ", self->brokers, self->last_error != NULL ? ": " : NULL, self->last_error,
                      NULL);
}

void
kafka_set_endpoint_health_error (DroverEndpoint *endpoint, const char *health_error)
{
  g_autoptr (GError) error =
      health_error != NULL ? g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, health_error) : NULL;

  drover_endpoint_set_health_error (endpoint, error);
}
