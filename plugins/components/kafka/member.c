/* KafkaMember: starts and stops a member's thread, and runs its event loop. */

#include "member.h"

#include "consumer.h"

constexpr int TOPIC_LOOKUP_TIMEOUT_MS = 500;
constexpr gint64 INITIAL_TOPIC_LOOKUP_DELAY = 100 * G_TIME_SPAN_MILLISECOND;
constexpr gint64 MAX_TOPIC_LOOKUP_DELAY = 10 * G_TIME_SPAN_SECOND;

void
kafka_member_init (KafkaMember *self, DroverKafkaEndpoint *endpoint, guint index)
{
  *self = (KafkaMember){ endpoint, index };
  g_mutex_init (&self->session_lock);
  g_mutex_init (&self->lock);
  self->partitions = g_hash_table_new_full (kafka_partition_hash, kafka_partition_equal,
                                            (GDestroyNotify) kafka_partition_unassign, NULL);
}

void
kafka_member_clear (KafkaMember *self)
{
  g_hash_table_unref (self->partitions);
  g_mutex_clear (&self->lock);
  g_mutex_clear (&self->session_lock);
}

gboolean
kafka_session_is_stopped (KafkaSession *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->member->lock);

  return self->member->generation != self->generation || kafka_client_is_cancelled (self->client);
}

/* Called by librdkafka when the `records` queue becomes non-empty. */
static void
on_records (rd_kafka_t *handle, void *client)
{
  kafka_client_interrupt (client);
}

static void
enable_dispatch (KafkaSession *session)
{
  KafkaMember *self = session->member;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->client = self->generation == session->generation ? session->client : NULL;
  self->route_needs_wakeup = TRUE;
}

static char *
dup_health_error_locked (KafkaSession *session)
{
  KafkaMember *self = session->member;
  char *health_error = kafka_client_dup_health_error (session->client);
  GHashTableIter iterator;
  KafkaPartition *partition;

  g_hash_table_iter_init (&iterator, self->partitions);
  while (health_error == NULL && g_hash_table_iter_next (&iterator, (gpointer *) &partition, NULL))
    health_error = g_strdup (partition->failure);

  if (health_error == NULL)
    health_error = g_strdup (session->fetch_error != NULL ? session->fetch_error
                             : session->has_joined        ? NULL
                                                          : KAFKA_NOT_JOINED_MESSAGE);
  return health_error;
}

static gboolean
has_topic (const struct rd_kafka_metadata *cluster, const char *name)
{
  for (int i = 0; i < cluster->topic_cnt; i++)
    if (g_str_equal (cluster->topics[i].topic, name))
      return cluster->topics[i].err == RD_KAFKA_RESP_ERR_NO_ERROR;

  return FALSE;
}

/* librdkafka takes minutes to notice a topic that was created after it subscribed, unless all topics are listed. */
static void
look_up_topics (KafkaSession *session)
{
  const KafkaPartitionList *topics = kafka_consumer_get_topics (session->member->endpoint->consumer);
  const struct rd_kafka_metadata *cluster = NULL;
  gboolean has_all_topics =
      rd_kafka_metadata (session->client->handle, TRUE, NULL, &cluster, TOPIC_LOOKUP_TIMEOUT_MS) == 0;

  for (int i = 0; cluster != NULL && i < topics->cnt; i++)
    if (!has_topic (cluster, topics->elems[i].topic))
      {
        kafka_client_request_metadata (session->client,
                                       kafka_client_get_topic (session->client, topics->elems[i].topic));
        has_all_topics = FALSE;
      }
  g_clear_pointer (&cluster, rd_kafka_metadata_destroy);

  session->topic_lookup_delay =
      MIN (session->topic_lookup_delay + session->topic_lookup_delay / 2, MAX_TOPIC_LOOKUP_DELAY);
  session->topic_lookup_time = has_all_topics ? 0 : g_get_monotonic_time () + session->topic_lookup_delay;
}

/* Fetches, and runs the lookups, commits and retries that are due. Returns the time at which the next one is due. */
static gint64
run_due_tasks (KafkaSession *session)
{
  KafkaMember *self = session->member;

  kafka_session_fetch_records (session);
  if (session->topic_lookup_time != 0 && g_get_monotonic_time () >= session->topic_lookup_time)
    look_up_topics (session);
  if (g_get_monotonic_time () >= session->commit_time)
    {
      kafka_session_commit_async (session);
      session->commit_time = g_get_monotonic_time () + CLAMP (self->endpoint->commit_interval, 1000, G_TIME_SPAN_DAY);
    }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->client == NULL)
    return 0;

  gint64 retry_time = kafka_session_retry_partitions_locked (session);

  /* librdkafka leaves the group if the member does not poll within max.poll.interval.ms. */
  gint64 poll_time =
      g_get_monotonic_time () + MAX (self->endpoint->max_poll_interval, self->endpoint->session_timeout) / 3;

  kafka_consumer_take_health_error (self->endpoint->consumer, self->index, dup_health_error_locked (session));
  return MIN (MIN (retry_time, poll_time),
              MIN (session->commit_time, session->topic_lookup_time != 0 ? session->topic_lookup_time : G_MAXINT64));
}

static void
run_event_loop (KafkaSession *session)
{
  while (!kafka_session_is_stopped (session))
    {
      g_autoptr (rd_kafka_event_t) event = kafka_client_poll (session->client, run_due_tasks (session));

      if (rd_kafka_event_type (event) == RD_KAFKA_EVENT_REBALANCE)
        kafka_session_handle_rebalance (session, event);
      else if (rd_kafka_event_type (event) == RD_KAFKA_EVENT_OFFSET_COMMIT)
        kafka_session_handle_commit_result (session, event);
      else if (event != NULL && rd_kafka_event_error (event) == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
               && !session->member->endpoint->topic_is_pattern)
        {
          session->topic_lookup_delay = INITIAL_TOPIC_LOOKUP_DELAY;
          session->topic_lookup_time = g_get_monotonic_time () + session->topic_lookup_delay;
        }
    }
}

static void
run_session (KafkaClient *client, gpointer data)
{
  KafkaSession *session = data;
  KafkaMember *self = session->member;
  g_autoptr (GMutexLocker) session_locker = g_mutex_locker_new (&self->session_lock);
  g_autoptr (rd_kafka_queue_t) records = rd_kafka_queue_new (client->handle);
  g_autoptr (rd_kafka_queue_t) paused_queue = rd_kafka_queue_new (client->handle);

  session->paused_queue = paused_queue;
  session->client = client;
  session->records = records;
  kafka_fetch_limiter_start (&client->fetch_limiter, client->handle, self->endpoint->max_prefetch_bytes);
  rd_kafka_queue_cb_event_enable (records, on_records, client);
  enable_dispatch (session);

  rd_kafka_resp_err_t code =
      kafka_session_is_stopped (session)
          ? RD_KAFKA_RESP_ERR_NO_ERROR
          : rd_kafka_subscribe (client->handle, kafka_consumer_get_topics (self->endpoint->consumer));

  if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
    kafka_session_take_fetch_error (
        session, g_strdup_printf ("cannot subscribe to %s: %s", self->endpoint->topic, rd_kafka_err2str (code)));
  run_event_loop (session);

  g_mutex_lock (&self->lock);
  g_clear_pointer (&self->client, kafka_client_interrupt);
  g_mutex_unlock (&self->lock);

  rd_kafka_queue_cb_event_enable (records, NULL, NULL);
  kafka_session_leave_group (session);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  kafka_backlog_clear (&self->backlog);
  g_hash_table_remove_all (self->partitions);
}

static void
free_session (gpointer data)
{
  g_object_unref (((KafkaSession *) data)->member->endpoint);
  g_free (((KafkaSession *) data)->fetch_error);
  g_free (data);
}

gboolean
kafka_member_start (KafkaMember *self, const KafkaSettings *settings, GError **error)
{
  DroverKafkaEndpoint *endpoint = self->endpoint;
  g_autofree char *name = g_strdup_printf ("KafkaConsumer[%s]", endpoint->topic);
  g_autofree char *instance_id = endpoint->group_instance_id != NULL && self->index > 0
                                     ? g_strdup_printf ("%s-%u", endpoint->group_instance_id, self->index)
                                     : g_strdup (endpoint->group_instance_id);
  KafkaClient *client = kafka_client_new (settings, instance_id, error);

  if (client == NULL)
    return FALSE;

  KafkaSession *session = g_new0 (KafkaSession, 1);

  g_mutex_lock (&self->lock);
  *session = (KafkaSession){ self, ++self->generation };
  g_mutex_unlock (&self->lock);

  return kafka_client_start (client, g_object_ref (DROVER_ENDPOINT (endpoint)), name, run_session, session,
                             free_session, error);
}

/* The member no longer wakes the route. Its thread still commits and leaves, and a context shutdown waits for that. */
void
kafka_member_stop (KafkaMember *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->generation++;
  g_clear_pointer (&self->client, kafka_client_interrupt);
}
