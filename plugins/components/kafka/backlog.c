/* KafkaBacklog: the queue of prefetched records between a member's thread and the route's threads. */

#include "backlog.h"

KafkaBatch *
kafka_batch_new (void)
{
  KafkaBatch *self = g_new (KafkaBatch, 1);

  self->link = (GList){ self };
  self->length = self->read_index = 0;
  self->bytes = 0;
  return self;
}

/* Takes ownership of @batch, which must not be empty. */
void
kafka_backlog_push (KafkaBacklog *self, KafkaBatch *batch)
{
  g_queue_push_tail_link (&self->batches, &batch->link);
  self->bytes += batch->bytes;
}

/* Moves the oldest record into @record, which the caller must clear. Returns FALSE if the backlog is empty. */
gboolean
kafka_backlog_pop (KafkaBacklog *self, KafkaRecord *record)
{
  if (self->batches.length == 0)
    return FALSE;

  KafkaBatch *batch = self->batches.head->data;

  *record = batch->records[batch->read_index++];
  if (batch->read_index < batch->length)
    {
      /* The member's thread wrote the body on another core, so reading it would miss the cache. */
      __builtin_prefetch (batch->records[MIN (batch->read_index + 2, batch->length - 1)].body, 1);
      return TRUE;
    }

  self->bytes -= batch->bytes;
  g_free (g_queue_pop_head_link (&self->batches)->data);
  return TRUE;
}

/* Each batch counts as KAFKA_BATCH_LENGTH records, because it always allocates memory for that many. */
gboolean
kafka_backlog_has_capacity (KafkaBacklog *self, DroverKafkaEndpoint *options)
{
  return self->batches.length == 0
         || ((gint64) self->batches.length * KAFKA_BATCH_LENGTH < options->max_prefetch_records
             && (gint64) self->bytes < options->max_prefetch_bytes);
}

/* Clears the records of partitions that are not active. Their slots stay in the batches, with a NULL `partition`. */
void
kafka_backlog_drop_inactive (KafkaBacklog *self)
{
  for (GList *link = self->batches.head; link != NULL; link = link->next)
    {
      KafkaBatch *batch = link->data;

      for (KafkaRecord *record = batch->records + batch->read_index; record < batch->records + batch->length; record++)
        if (record->partition != NULL && record->partition->state != KAFKA_PARTITION_ACTIVE)
          kafka_record_clear (record);
    }
}

void
kafka_backlog_clear (KafkaBacklog *self)
{
  KafkaRecord record;

  while (kafka_backlog_pop (self, &record))
    kafka_record_clear (&record);
}
