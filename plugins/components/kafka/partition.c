/* KafkaPartition: tracks which records must be retried, and the offset up to which a partition may be committed.
 *
 * Each record below `next_offset` has either succeeded, or is in `unacknowledged`, or is in `failed`. The safe offset
 * is the lowest offset in those two, or else `next_offset`. Memory use is therefore proportional to the records that
 * have not succeeded, however many later records have.
 *
 * A failed record is not kept in memory. A *replay* fetches it again, and skips the records that are not in `failed`
 * until it reaches `next_offset`, so no other record is repeated. */

#include "partition.h"

static int
compare_offsets (gconstpointer left, gconstpointer right, gpointer data)
{
  gint64 difference = ((const KafkaAckHandle *) left)->offset - ((const KafkaAckHandle *) right)->offset;

  return (difference > 0) - (difference < 0);
}

KafkaPartition *
kafka_partition_new (KafkaMember *member, const char *topic, int id, gint64 start_offset)
{
  KafkaPartition self = {
    member,
    g_strdup (topic),
    id,
    .is_assigned = TRUE,
    .next_offset = start_offset,
    .start_offset = start_offset,
    .committed_offset = -1,
    .failed = g_tree_new_full (compare_offsets, NULL, g_free, NULL),
    .replay_offset = -1,
  };

  return g_memdup2 (&self, sizeof self);
}

static void
free_if_unused (KafkaPartition *self)
{
  if (self->is_assigned || self->ack_handle_count > 0)
    return;

  g_clear_pointer (&self->template_exchange, drover_exchange_unref);
  g_tree_unref (self->failed);
  g_free (self->topic);
  g_free (self->failure);
  g_free (self);
}

/* Frees @self now, or when its last KafkaAckHandle is released. */
void
kafka_partition_unassign (KafkaPartition *self)
{
  self->is_assigned = FALSE;
  self->state = KAFKA_PARTITION_REVOKING;
  free_if_unused (self);
}

guint
kafka_partition_hash (gconstpointer self)
{
  return g_str_hash (((const KafkaPartition *) self)->topic) + (guint) ((const KafkaPartition *) self)->id;
}

gboolean
kafka_partition_equal (gconstpointer left, gconstpointer right)
{
  return ((const KafkaPartition *) left)->id == ((const KafkaPartition *) right)->id
         && g_str_equal (((const KafkaPartition *) left)->topic, ((const KafkaPartition *) right)->topic);
}

static KafkaAckHandle *
get_first_failed (KafkaPartition *self)
{
  GTreeNode *node = g_tree_node_first (self->failed);

  return node != NULL ? g_tree_node_key (node) : NULL;
}

/* Returns whether it cleared `failure`. */
static gboolean
clear_failure_if_recovered (KafkaPartition *self)
{
  if (self->failure == NULL || self->retry_count > 0 || g_tree_nnodes (self->failed) > 0)
    return FALSE;

  g_clear_pointer (&self->failure, g_free);
  return TRUE;
}

/* Forgets the failed records below @offset, which the topic no longer has. */
static void
forget_deleted_records (KafkaPartition *self, gint64 offset)
{
  for (KafkaAckHandle *first; (first = get_first_failed (self)) != NULL && first->offset < offset;)
    {
      drover_log (DROVER_LOG_LEVEL_ERROR, KAFKA_LOGGER,
                  "Cannot retry offset %" G_GINT64_FORMAT " of partition %d of %s: the broker has deleted that record",
                  first->offset, self->id, self->topic);
      g_tree_remove (self->failed, first);
    }

  clear_failure_if_recovered (self);
}

/* Returns NULL unless the record at @offset waits for its retry. */
static KafkaAckHandle *
dispatch_retry (KafkaPartition *self, gint64 offset)
{
  KafkaAckHandle *ack_handle = get_first_failed (self);
  GList *previous = self->unacknowledged.tail;

  if (ack_handle == NULL || ack_handle->offset != offset)
    return NULL;

  while (previous != NULL && ((KafkaAckHandle *) previous->data)->offset > offset)
    previous = previous->prev;

  g_tree_steal (self->failed, ack_handle);
  ack_handle->link = (GList){ ack_handle };
  g_queue_insert_after_link (&self->unacknowledged, previous, &ack_handle->link);
  self->ack_handle_count++;
  self->retry_count++;
  return ack_handle;
}

/* Returns NULL if the record at @offset has succeeded or is in flight, and so must be skipped. */
KafkaAckHandle *
kafka_partition_dispatch_record (KafkaPartition *self, gint64 offset)
{
  if (G_UNLIKELY (self->replay_offset >= 0))
    {
      /* librdkafka has applied autoOffsetReset to a truncated log, whose offsets now denote other records. */
      gboolean was_reset = offset < self->replay_offset;

      forget_deleted_records (self, was_reset ? G_MAXINT64 : offset);
      if (was_reset || offset + 1 >= self->next_offset)
        self->replay_offset = -1;
      if (!was_reset && offset < self->next_offset)
        return dispatch_retry (self, offset);
    }
  else if (G_UNLIKELY (offset + 1 == self->next_offset) && self->next_offset != self->start_offset)
    {
      /* librdkafka pauses and resumes around a rebalance, which can duplicate the record that was being consumed.
       * A first record with that offset is no duplicate: the committed offset was past the end of a truncated log. */
      return NULL;
    }

  KafkaAckHandle *ack_handle = g_new (KafkaAckHandle, 1);

  *ack_handle = (KafkaAckHandle){ { ack_handle }, self, offset };
  g_queue_push_tail_link (&self->unacknowledged, &ack_handle->link);
  self->ack_handle_count++;
  self->next_offset = offset + 1;
  return ack_handle;
}

/* Returns the offset of the next record that must be dispatched. */
gint64
kafka_partition_get_resume_offset (KafkaPartition *self)
{
  KafkaAckHandle *first_failed = get_first_failed (self);

  return first_failed != NULL ? first_failed->offset : self->next_offset;
}

/* Activates @self. The caller has made librdkafka fetch from the resume offset. */
void
kafka_partition_begin_replay (KafkaPartition *self)
{
  self->replay_offset = kafka_partition_get_resume_offset (self);
  self->state = KAFKA_PARTITION_ACTIVE;
}

/* Returns a negative value while the offset is unknown. */
gint64
kafka_partition_get_safe_offset (KafkaPartition *self)
{
  KafkaAckHandle *first = g_queue_peek_head (&self->unacknowledged);
  gint64 resume_offset = kafka_partition_get_resume_offset (self);

  return first != NULL ? MIN (first->offset, resume_offset) : resume_offset;
}

static void
unlink_ack_handle (KafkaAckHandle *self)
{
  g_queue_unlink (&self->partition->unacknowledged, &self->link);
  self->link.data = NULL;
  self->partition->retry_count -= self->failure_count > 0;
}

/* Schedules the record for a retry. Returns whether that has stopped an active partition; the caller must then set its
 * `retry_time`. */
gboolean
kafka_ack_handle_fail (KafkaAckHandle *self, const GError *error)
{
  KafkaPartition *partition = self->partition;

  if (self->link.data == NULL)
    return FALSE;

  KafkaAckHandle *retry = g_new (KafkaAckHandle, 1);

  unlink_ack_handle (self);
  *retry = (KafkaAckHandle){ .partition = partition, .offset = self->offset, .failure_count = self->failure_count + 1 };
  g_tree_replace (partition->failed, retry, NULL);

  gboolean was_active = partition->state == KAFKA_PARTITION_ACTIVE;

  if (was_active || partition->failure == NULL)
    {
      g_free (partition->failure);
      partition->failure = g_strdup_printf ("partition %d of %s is paused at offset %" G_GINT64_FORMAT ": %s",
                                            partition->id, partition->topic, self->offset, error->message);
    }
  if (was_active)
    partition->state = KAFKA_PARTITION_FAILED;
  return was_active;
}

/* Frees @self, and its partition if that is unassigned and unused. Returns whether the member's thread must be woken,
 * because the last retry has succeeded or a revoked partition has drained. */
gboolean
kafka_ack_handle_release (KafkaAckHandle *self)
{
  KafkaPartition *partition = self->partition;

  if (self->link.data != NULL)
    unlink_ack_handle (self);
  g_free (self);

  gboolean has_recovered = clear_failure_if_recovered (partition);
  gboolean has_drained = --partition->ack_handle_count == 0 && partition->state == KAFKA_PARTITION_REVOKING;

  free_if_unused (partition);
  return has_recovered || has_drained;
}
