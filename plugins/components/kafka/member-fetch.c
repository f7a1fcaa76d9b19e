/* Moves records from librdkafka to the backlog, and pauses and rewinds failed partitions. Runs on the member's thread.
 *
 * librdkafka stops fetching at KAFKA_MAX_QUEUED_RECORDS or KAFKA_MAX_QUEUED_KIB, and its queue is drained only while
 * the backlog has capacity. A slow route therefore uses bounded memory, and does not stop this thread from polling. */

#include "member.h"

constexpr int SEEK_TIMEOUT_MS = 1000;

/* The state of one pass over librdkafka's queue. */
typedef struct
{
  KafkaSession *session;
  KafkaBatch *batch;
  KafkaPartition *partition; /* cached lookup for the previous record */
  rd_kafka_topic_t *topic;
  gsize count;
  gsize bytes;          /* as librdkafka counts them */
  gsize retained_bytes; /* including headers and overhead */
  gboolean has_woken_fetchers;
} FetchState;

static void
publish_batch (FetchState *fetch)
{
  KafkaMember *member = fetch->session->member;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&member->lock);

  kafka_backlog_push (&member->backlog, g_steal_pointer (&fetch->batch));
  kafka_member_wake_route_locked (member);
}

/* Takes ownership of @text, the reason why no records arrive, and logs it unless it is unchanged. */
void
kafka_session_take_fetch_error (KafkaSession *self, char *text)
{
  if (g_strcmp0 (text, self->fetch_error) != 0)
    drover_log (DROVER_LOG_LEVEL_WARN, KAFKA_LOGGER, "%s", text);
  g_free (self->fetch_error);
  self->fetch_error = text;
}

static void
on_message (rd_kafka_message_t *message, void *data)
{
  FetchState *fetch = data;
  gsize bytes = message->len + message->key_len;

  if (G_UNLIKELY (message->err != RD_KAFKA_RESP_ERR_NO_ERROR))
    {
      kafka_session_take_fetch_error (
          fetch->session, g_strdup_printf ("cannot fetch partition %d of %s: %s", message->partition,
                                           message->rkt != NULL ? rd_kafka_topic_name (message->rkt) : "a topic",
                                           rd_kafka_message_errstr (message)));
      return;
    }

  /* If librdkafka's queue was full, start the next fetch while these records are converted. */
  fetch->bytes += bytes;
  if (!fetch->has_woken_fetchers
      && (++fetch->count >= KAFKA_MAX_QUEUED_RECORDS || fetch->bytes >= (gsize) KAFKA_MAX_QUEUED_KIB * 1000))
    {
      kafka_client_wake_fetchers (fetch->session->client);
      fetch->has_woken_fetchers = TRUE;
    }

  if (fetch->partition == NULL || fetch->topic != message->rkt || fetch->partition->id != message->partition)
    {
      fetch->topic = message->rkt;
      fetch->partition =
          kafka_session_find_partition (fetch->session, rd_kafka_topic_name (message->rkt), message->partition);
      g_clear_pointer (&fetch->session->fetch_error, g_free);
    }
  if (fetch->partition == NULL)
    return;

  if (fetch->batch == NULL)
    fetch->batch = kafka_batch_new ();

  gsize retained_bytes = kafka_record_init (&fetch->batch->records[fetch->batch->length++],
                                            fetch->session->member->endpoint, fetch->partition, message);

  fetch->batch->bytes += retained_bytes;
  fetch->retained_bytes += retained_bytes + sizeof (KafkaRecord);
  if (fetch->batch->length == KAFKA_BATCH_LENGTH)
    publish_batch (fetch);
}

void
kafka_session_fetch_records (KafkaSession *self)
{
  KafkaMember *member = self->member;
  FetchState fetch = { self };

  g_mutex_lock (&member->lock);

  gboolean has_capacity = kafka_backlog_has_capacity (&member->backlog, member->endpoint);

  member->awaits_capacity = !has_capacity;
  g_mutex_unlock (&member->lock);

  if (has_capacity)
    rd_kafka_consume_callback_queue (self->records, 0, on_message, &fetch);
  if (fetch.batch != NULL)
    publish_batch (&fetch);
  if (fetch.retained_bytes > 0)
    kafka_fetch_limiter_update (&self->client->fetch_limiter, fetch.retained_bytes);
}

/* Only this thread modifies `partitions`, so it can read the table without the lock. */
KafkaPartition *
kafka_session_find_partition (KafkaSession *self, const char *topic, int id)
{
  return g_hash_table_lookup (self->member->partitions, &(KafkaPartition){ .topic = (char *) topic, .id = id });
}

/* Forwards the fetched records of @partition to @queue. */
void
kafka_session_forward_partition (KafkaSession *self, KafkaPartition *partition, rd_kafka_queue_t *queue)
{
  g_autoptr (rd_kafka_queue_t) partition_queue =
      rd_kafka_queue_get_partition (self->client->handle, partition->topic, partition->id);

  if (partition_queue != NULL)
    rd_kafka_queue_forward (partition_queue, queue);
}

/* Seeks to the resume offset. librdkafka discards the records of @partition that it has already fetched. */
static gboolean
rewind_partition (KafkaSession *self, KafkaPartition *partition)
{
  kafka_backlog_drop_inactive (&self->member->backlog);
  kafka_session_forward_partition (self, partition, self->records);
  return rd_kafka_seek (kafka_client_get_topic (self->client, partition->topic), partition->id,
                        kafka_partition_get_resume_offset (partition), SEEK_TIMEOUT_MS)
         == RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* Resumes @partition if its `retry_time` has passed, and otherwise pauses it. To pause, its records are forwarded to a
 * queue that is never read, and so fills up: librdkafka's own pause and resume hang if a rebalance starts meanwhile. */
static void
pause_or_resume_partition (KafkaSession *self, KafkaPartition *partition, gint64 now)
{
  if (now >= partition->retry_time && rewind_partition (self, partition))
    kafka_partition_begin_replay (partition);
  else if (now >= partition->retry_time || partition->state == KAFKA_PARTITION_FAILED)
    {
      kafka_session_forward_partition (self, partition, self->paused_queue);
      partition->state = KAFKA_PARTITION_PAUSED;
      partition->retry_time = now >= partition->retry_time ? now + G_TIME_SPAN_SECOND : partition->retry_time;
    }
}

/* Call with the member's lock held. Returns the time at which to call it again. */
gint64
kafka_session_retry_partitions_locked (KafkaSession *session)
{
  KafkaMember *self = session->member;
  gint64 now = g_get_monotonic_time ();
  GHashTableIter iterator;
  KafkaPartition *partition;

  if (now >= self->retry_isolation_deadline)
    self->retried = NULL;
  kafka_member_wake_route_locked (self);

  gint64 next_time = self->retried != NULL ? self->retry_isolation_deadline : G_MAXINT64;

  g_hash_table_iter_init (&iterator, self->partitions);
  while (g_hash_table_iter_next (&iterator, (gpointer *) &partition, NULL))
    {
      if (partition->state == KAFKA_PARTITION_FAILED || partition->state == KAFKA_PARTITION_PAUSED)
        pause_or_resume_partition (session, partition, now);
      if (partition->state == KAFKA_PARTITION_PAUSED)
        next_time = MIN (next_time, partition->retry_time);
    }

  return next_time;
}
