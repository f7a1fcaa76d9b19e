/* A member's group protocol: partition assignment, offset commits and revocation. Runs on the member's thread, and
 * every wait has a timeout. */

#include "consumer.h"
#include "member.h"

constexpr int POLL_INTERVAL_MS = 20;
constexpr int LOOKUP_TIMEOUT_MS = 500;

/* Replaces commitTimeoutMs in a forced shutdown, and when the route stops while no broker is connected. */
constexpr gint64 SHORT_TIMEOUT = 250 * G_TIME_SPAN_MILLISECOND;

typedef struct
{
  KafkaSession *session;
  gint64 start_time;
} BrokerWait;

static gboolean
has_time_left (BrokerWait *wait)
{
  KafkaSession *session = wait->session;
  gboolean uses_short_timeout = kafka_client_is_cancelled (session->client)
                                || (!kafka_client_is_connected (session->client) && kafka_session_is_stopped (session));

  return g_get_monotonic_time () - wait->start_time
         < (uses_short_timeout ? SHORT_TIMEOUT : session->member->endpoint->commit_timeout);
}

static gboolean
is_cooperative (KafkaSession *self)
{
  return g_strcmp0 (rd_kafka_rebalance_protocol (self->client->handle), "COOPERATIVE") == 0;
}

static void
log_partitions (KafkaSession *self, const char *action, KafkaPartitionList *list)
{
  g_autoptr (GString) names = g_string_new (NULL);

  for (int i = 0; i < list->cnt; i++)
    g_string_append_printf (names, "%s%s-%d", i > 0 ? ", " : "", list->elems[i].topic, list->elems[i].partition);
  drover_log (DROVER_LOG_LEVEL_INFO, KAFKA_LOGGER, "%s %s", action, list->cnt > 0 ? names->str : "no partitions");
}

/* Committing. */

/* Returns NULL if no offset has changed, or if commits are disabled. */
static KafkaPartitionList *
list_uncommitted (KafkaMember *member)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&member->lock);
  g_autoptr (KafkaPartitionList) list = rd_kafka_topic_partition_list_new (0);
  GHashTableIter iterator;
  KafkaPartition *partition;

  g_hash_table_iter_init (&iterator, member->partitions);
  while (g_hash_table_iter_next (&iterator, (gpointer *) &partition, NULL))
    {
      gint64 offset = kafka_partition_get_safe_offset (partition);

      if (offset >= 0 && offset != partition->committed_offset)
        rd_kafka_topic_partition_list_add (list, partition->topic, partition->id)->offset = offset;
    }

  return list->cnt > 0 && (member->endpoint->auto_commit || member->endpoint->manual_commit) ? g_steal_pointer (&list)
                                                                                             : NULL;
}

/* Asynchronous: the result arrives as an event. A failed commit is not retried, because the next one includes it. */
void
kafka_session_commit_async (KafkaSession *self)
{
  g_autoptr (KafkaPartitionList) list = list_uncommitted (self->member);

  if (list != NULL && kafka_client_is_connected (self->client))
    rd_kafka_commit_queue (self->client->handle, list, self->client->events, NULL, NULL);
}

void
kafka_session_handle_commit_result (KafkaSession *self, rd_kafka_event_t *event)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->member->lock);
  KafkaPartitionList *list = rd_kafka_event_topic_partition_list (event);

  for (int i = 0; list != NULL && i < list->cnt && rd_kafka_event_error (event) == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
    {
      KafkaPartition *partition = kafka_session_find_partition (self, list->elems[i].topic, list->elems[i].partition);

      if (partition != NULL && list->elems[i].err == RD_KAFKA_RESP_ERR_NO_ERROR)
        partition->committed_offset = list->elems[i].offset;
    }
}

static void
commit_and_wait (KafkaSession *self)
{
  g_autoptr (KafkaPartitionList) list = list_uncommitted (self->member);
  g_autoptr (rd_kafka_queue_t) response_queue = rd_kafka_queue_new (self->client->handle);
  g_autoptr (rd_kafka_event_t) response = NULL;
  BrokerWait wait = { self, g_get_monotonic_time () };

  if (list == NULL)
    return;

  rd_kafka_commit_queue (self->client->handle, list, response_queue, NULL, NULL);
  while ((response = rd_kafka_queue_poll (response_queue, POLL_INTERVAL_MS)) == NULL && has_time_left (&wait))
    continue;

  if (response != NULL && rd_kafka_event_error (response) == RD_KAFKA_RESP_ERR_NO_ERROR)
    kafka_session_handle_commit_result (self, response);
  else
    drover_log (DROVER_LOG_LEVEL_WARN, KAFKA_LOGGER,
                "The final offset commit failed, so records will be redelivered: %s",
                response != NULL ? rd_kafka_event_error_string (response) : "timed out waiting for the broker");
}

/* Assignment. */

/*
 * Replaces each logical offset in @list with an absolute one. librdkafka would leave "latest" unresolved until a record
 * is consumed, so the partition's next owner would start at a later end and skip the records written meanwhile.
 */
static gboolean
resolve_start_offsets (KafkaSession *self, KafkaPartitionList *list)
{
  static const gint64 reset_offsets[] = { RD_KAFKA_OFFSET_END, RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_INVALID };
  g_autoptr (KafkaPartitionList) committed_offsets = rd_kafka_topic_partition_list_copy (list);
  g_autoptr (KafkaPartitionList) boundaries = rd_kafka_topic_partition_list_new (0);

  if (rd_kafka_committed (self->client->handle, committed_offsets, LOOKUP_TIMEOUT_MS) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return FALSE;

  for (int i = 0; i < list->cnt; i++)
    {
      rd_kafka_topic_partition_t *entry = &list->elems[i];

      if (entry->offset == RD_KAFKA_OFFSET_INVALID && committed_offsets->elems[i].err == RD_KAFKA_RESP_ERR_NO_ERROR)
        entry->offset = committed_offsets->elems[i].offset >= 0 ? committed_offsets->elems[i].offset
                                                                : reset_offsets[self->member->endpoint->offset_reset];

      /* Passed as timestamps, these two values query the end and the start of a partition. */
      if (entry->offset == RD_KAFKA_OFFSET_END || entry->offset == RD_KAFKA_OFFSET_BEGINNING)
        rd_kafka_topic_partition_list_add (boundaries, entry->topic, entry->partition)->offset = entry->offset;
    }

  if (boundaries->cnt > 0 && rd_kafka_offsets_for_times (self->client->handle, boundaries, LOOKUP_TIMEOUT_MS) != 0)
    return FALSE;

  gboolean is_resolved = TRUE;

  for (rd_kafka_topic_partition_t *boundary = boundaries->elems; boundary < boundaries->elems + boundaries->cnt;
       boundary++)
    if (boundary->err == RD_KAFKA_RESP_ERR_NO_ERROR && boundary->offset >= 0)
      rd_kafka_topic_partition_list_set_offset (list, boundary->topic, boundary->partition, boundary->offset);
    else
      is_resolved = FALSE;
  return is_resolved;
}

static void
assign_partitions (KafkaSession *self, KafkaPartitionList *assignment)
{
  KafkaMember *member = self->member;
  g_autoptr (KafkaPartitionList) list = rd_kafka_topic_partition_list_copy (assignment);
  BrokerWait wait = { self, g_get_monotonic_time () };

  for (rd_kafka_topic_partition_t *entry = list->elems; entry < list->elems + list->cnt; entry++)
    entry->offset = kafka_consumer_choose_start_offset (member->endpoint->consumer, entry->topic, entry->partition);
  while (list->cnt > 0 && !kafka_session_is_stopped (self) && !resolve_start_offsets (self, list)
         && has_time_left (&wait))
    drover_sleep (POLL_INTERVAL_MS * G_TIME_SPAN_MILLISECOND, NULL, NULL);

  g_mutex_lock (&member->lock);
  for (rd_kafka_topic_partition_t *entry = list->elems; entry < list->elems + list->cnt; entry++)
    {
      KafkaPartition *partition = kafka_partition_new (member, entry->topic, entry->partition, entry->offset);

      kafka_session_forward_partition (self, partition, self->records);
      g_hash_table_add (member->partitions, partition);
    }
  g_mutex_unlock (&member->lock);

  gboolean is_incremental = is_cooperative (self);
  g_autoptr (rd_kafka_error_t) error = is_incremental ? rd_kafka_incremental_assign (self->client->handle, list) : NULL;
  rd_kafka_resp_err_t code =
      is_incremental ? rd_kafka_error_code (error) : rd_kafka_assign (self->client->handle, list);

  if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
    {
      kafka_session_take_fetch_error (self, g_strdup_printf ("cannot assign the partitions of %s: %s",
                                                             member->endpoint->topic, rd_kafka_err2str (code)));
      return;
    }

  self->has_joined = TRUE;
  g_clear_pointer (&self->fetch_error, g_free);
  kafka_session_commit_async (self);
  kafka_client_wake_fetchers (self->client);
  if (list->cnt > 0 || g_hash_table_size (member->partitions) == 0)
    log_partitions (self, "Took", list);
}

/* Revocation. */

/* Stops dispatching the records of the partitions in @list, and returns how many are in flight. */
static guint
mark_revoking (KafkaSession *self, KafkaPartitionList *list)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->member->lock);
  guint count = 0;

  for (int i = 0; i < list->cnt; i++)
    {
      KafkaPartition *partition = kafka_session_find_partition (self, list->elems[i].topic, list->elems[i].partition);

      if (partition != NULL)
        {
          partition->state = KAFKA_PARTITION_REVOKING;
          count += partition->ack_handle_count;
        }
    }

  return count;
}

static void
drain_partitions (KafkaSession *self, KafkaPartitionList *list)
{
  DroverKafkaEndpoint *options = self->member->endpoint;
  gint64 deadline = g_get_monotonic_time () + MIN (options->drain_timeout, options->max_poll_interval / 2);
  guint in_flight_count;

  /* No other rebalance event arrives until this one is handled, so the polled events can be discarded. */
  while ((in_flight_count = mark_revoking (self, list)) > 0 && !kafka_session_is_stopped (self)
         && g_get_monotonic_time () < deadline)
    rd_kafka_event_destroy (kafka_client_poll (self->client, deadline));

  if (in_flight_count > 0 && !kafka_session_is_stopped (self))
    drover_log (DROVER_LOG_LEVEL_WARN, KAFKA_LOGGER,
                "Rebalance timed out (rebalanceDrainMs) with %u records in flight, which will be redelivered",
                in_flight_count);
}

static void
revoke_partitions (KafkaSession *self, KafkaPartitionList *list)
{
  KafkaMember *member = self->member;
  gboolean is_lost = rd_kafka_assignment_lost (self->client->handle);

  /* A lost partition already has another owner, so the broker would reject the commit. */
  mark_revoking (self, list);
  if (!is_lost)
    {
      drain_partitions (self, list);
      commit_and_wait (self);
    }

  g_mutex_lock (&member->lock);
  kafka_backlog_drop_inactive (&member->backlog);
  for (int i = 0; i < list->cnt; i++)
    {
      KafkaPartition *partition = kafka_session_find_partition (self, list->elems[i].topic, list->elems[i].partition);

      if (partition != NULL)
        g_hash_table_remove (member->partitions, partition);
    }
  g_mutex_unlock (&member->lock);

  if (is_cooperative (self))
    rd_kafka_error_destroy (rd_kafka_incremental_unassign (self->client->handle, list));
  else
    rd_kafka_assign (self->client->handle, NULL);

  if (list->cnt > 0)
    log_partitions (self, is_lost ? "Lost" : "Revoked", list);
}

void
kafka_session_handle_rebalance (KafkaSession *self, rd_kafka_event_t *event)
{
  gboolean is_assignment = rd_kafka_event_error (event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;

  (is_assignment ? assign_partitions : revoke_partitions) (self, rd_kafka_event_topic_partition_list (event));
}

/* Closing revokes and commits the partitions, then leaves the group, which thus need not wait for sessionTimeoutMs. */
void
kafka_session_leave_group (KafkaSession *self)
{
  g_autoptr (rd_kafka_error_t) error = rd_kafka_consumer_close_queue (self->client->handle, self->client->events);
  BrokerWait wait = { self, g_get_monotonic_time () };

  while (error == NULL && !rd_kafka_consumer_closed (self->client->handle) && has_time_left (&wait))
    {
      g_autoptr (rd_kafka_event_t) event = rd_kafka_queue_poll (self->client->events, POLL_INTERVAL_MS);

      if (rd_kafka_event_type (event) == RD_KAFKA_EVENT_REBALANCE)
        kafka_session_handle_rebalance (self, event);
    }
}
