/* Dispatches a member's records from the backlog to the route, and records their outcomes.
 *
 * Only one record at a time is `current`, from its fetch until it has been routed, so each step sees a partition's
 * records in order. It may be acknowledged much later. */

#include "member.h"

#include <internal/backoff.h>

constexpr gint64 RETRY_ISOLATION_TIMEOUT = G_TIME_SPAN_SECOND;
constexpr guint MAX_BACKOFF_EXPONENT = 20;

/* A replay seeks past a longer run of skipped records, instead of fetching it. */
constexpr gint64 MAX_SKIPPED_RECORDS = 10'000;

/* Returns NULL if @record must not be routed now. A record of an inactive partition is fetched again later. */
static DroverExchange *
dispatch_record (KafkaMember *self, KafkaRecord *record)
{
  KafkaPartition *partition = record->partition;

  if (partition == NULL || partition->state != KAFKA_PARTITION_ACTIVE)
    return NULL;

  KafkaAckHandle *ack_handle = kafka_partition_dispatch_record (partition, record->offset);

  if (G_UNLIKELY (ack_handle == NULL))
    {
      if (kafka_partition_get_resume_offset (partition) - record->offset > MAX_SKIPPED_RECORDS)
        {
          partition->state = KAFKA_PARTITION_FAILED;
          kafka_client_interrupt (self->client);
        }
      return NULL;
    }

  /* Route the first retry after a pause alone: if it fails again asynchronously, the records after it would probably
   * fail too, or overtake it. The timeout is needed because its acknowledgement may depend on those records, as in an
   * aggregate. */
  if (G_UNLIKELY (ack_handle->failure_count > 0) && partition->retry_time != 0)
    {
      partition->retry_time = 0;
      self->retried = ack_handle;
      self->retry_isolation_deadline = g_get_monotonic_time () + RETRY_ISOLATION_TIMEOUT;
      kafka_client_interrupt (self->client);
    }

  store_relaxed (&self->current, ack_handle);
  return kafka_record_to_exchange (record, self->endpoint);
}

DroverExchange *
kafka_member_fetch (KafkaMember *self, gpointer *ack_handle)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  DroverExchange *exchange = NULL;
  KafkaRecord record;

  while (load_relaxed (&self->current) == NULL && self->retried == NULL && self->client != NULL
         && kafka_backlog_pop (&self->backlog, &record))
    {
      exchange = dispatch_record (self, &record);
      kafka_record_clear (&record);
    }

  if (self->awaits_capacity && self->client != NULL && kafka_backlog_has_capacity (&self->backlog, self->endpoint))
    {
      self->awaits_capacity = FALSE;
      kafka_client_interrupt (self->client);
    }

  if (exchange != NULL)
    *ack_handle = load_relaxed (&self->current);
  else
    self->route_needs_wakeup = TRUE;
  return exchange;
}

void
kafka_member_wake_route_locked (KafkaMember *self)
{
  if (!self->route_needs_wakeup || load_relaxed (&self->current) != NULL || self->retried != NULL
      || self->client == NULL || self->backlog.batches.length == 0)
    return;

  self->route_needs_wakeup = FALSE;
  drover_endpoint_wake (DROVER_ENDPOINT (self->endpoint));
}

static void
handle_record_failure (KafkaMember *self, KafkaAckHandle *ack_handle, const GError *error)
{
  KafkaPartition *partition = ack_handle->partition;

  if (!kafka_ack_handle_fail (ack_handle, error))
    return;

  gint64 delay =
      backoff_get_delay (CLAMP (self->endpoint->failure_backoff, G_TIME_SPAN_MILLISECOND, G_TIME_SPAN_DAY),
                         self->endpoint->failure_backoff_max, MIN (ack_handle->failure_count, MAX_BACKOFF_EXPONENT));

  partition->retry_time = g_get_monotonic_time () + delay;
  if (self->client == NULL || g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED))
    return;

  drover_log (DROVER_LOG_LEVEL_WARN, KAFKA_LOGGER, "%s; trying again in %" G_GINT64_FORMAT " ms", partition->failure,
              delay / 1000);
  kafka_client_interrupt (self->client);
}

/* @ack_handle may already have been freed, in which case it is not `current`. */
void
kafka_member_mark_routed (KafkaMember *self, KafkaAckHandle *ack_handle, const GError *error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (load_relaxed (&self->current) != ack_handle)
    return;

  /* Record the failure now: the acknowledgement may come later, and the next record must not overtake this one. */
  if (G_UNLIKELY (error != NULL))
    handle_record_failure (self, ack_handle, error);
  store_relaxed (&self->current, NULL);
  kafka_member_wake_route_locked (self);
}

void
kafka_member_acknowledge (KafkaMember *self, KafkaAckHandle *ack_handle, const GError *error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (G_UNLIKELY (error != NULL))
    handle_record_failure (self, ack_handle, error);
  if (G_UNLIKELY (load_relaxed (&self->current) == ack_handle))
    store_relaxed (&self->current, NULL);
  if (G_UNLIKELY (self->retried == ack_handle))
    self->retried = NULL;
  if (G_UNLIKELY (kafka_ack_handle_release (ack_handle)) && self->client != NULL)
    kafka_client_interrupt (self->client);
  kafka_member_wake_route_locked (self);
}
