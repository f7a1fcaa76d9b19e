/* KafkaDelivery: collects the delivery reports of one send, and then resumes its exchange or confirms the send. */

#include "delivery.h"

#include "record.h"

/* @exchange continues at once, but stays in flight until the delivery completes. */
KafkaDelivery *
kafka_delivery_new_async (DroverExchange *exchange)
{
  return g_memdup2 (&(KafkaDelivery){ .ref_count = 1, .confirmation = drover_exchange_defer_confirmation (exchange) },
                    sizeof (KafkaDelivery));
}

/* Suspends @exchange until the delivery completes. */
KafkaDelivery *
kafka_delivery_new_awaited (DroverExchange *exchange, gboolean records_metadata)
{
  KafkaDelivery self = {
    .ref_count = 1,
    .suspension = drover_exchange_suspend (exchange, -1, NULL),
    .record_locations = records_metadata ? g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref) : NULL,
  };

  return g_memdup2 (&self, sizeof self);
}

/* Takes ownership of @error. Only the first error is kept. */
void
kafka_delivery_fail (KafkaDelivery *self, GError *error)
{
  GError *expected = NULL;

  if (!atomic_compare_exchange_strong (&self->error, &expected, error))
    g_error_free (error);
}

/*
 * When a batch succeeds, librdkafka also reports the earlier batches as persisted, with no offset. That is wrong for a
 * producer's first batch on a partition: a broker that rejected it, not being the leader yet, still accepts the second.
 */
static gboolean
is_unverified (const rd_kafka_message_t *report)
{
  return report->offset < 0 && rd_kafka_message_status (report) == RD_KAFKA_MSG_STATUS_PERSISTED;
}

void
kafka_delivery_handle_report (KafkaDelivery *self, const rd_kafka_message_t *report)
{
  if (G_UNLIKELY (report->err != RD_KAFKA_RESP_ERR_NO_ERROR))
    kafka_delivery_fail (self, kafka_send_error_new (report->err, rd_kafka_topic_name (report->rkt)));
  else if (G_UNLIKELY (is_unverified (report)))
    kafka_delivery_fail (self,
                         kafka_send_error_new (RD_KAFKA_RESP_ERR__INCONSISTENT, rd_kafka_topic_name (report->rkt)));
  else if (self->record_locations != NULL)
    {
      g_autofree char *location = g_strdup_printf ("%s-%d@%" G_GINT64_FORMAT, rd_kafka_topic_name (report->rkt),
                                                   report->partition, (gint64) report->offset);

      g_ptr_array_add (self->record_locations, drover_value_new_text (location, -1));
    }
}

/* Takes ownership of @error, unless the suspension has already ended. */
static void
resume_exchange (KafkaDelivery *self, GError **error)
{
  g_autoptr (DroverSuspension) suspension = self->suspension;
  g_autoptr (GPtrArray) record_locations = self->record_locations;
  DroverExchange *exchange = drover_suspension_claim (suspension);

  if (exchange == NULL)
    return;

  if (*error != NULL)
    drover_exchange_take_error (exchange, g_steal_pointer (error));
  else if (record_locations != NULL)
    drover_exchange_set_header (
        exchange, "CamelKafkaRecordMeta",
        drover_value_new_list ((DroverValue **) record_locations->pdata, record_locations->len));
  drover_exchange_resume (exchange);
}

/* Call with no lock held. The last reference completes the send, frees @self and returns its `byte_count`. The others
 * return 0. */
gsize
kafka_delivery_unref (KafkaDelivery *self)
{
  if (atomic_fetch_sub (&self->ref_count, 1) != 1)
    return 0;

  g_autoptr (GError) error = load_relaxed (&self->error);
  gsize byte_count = self->byte_count;

  if (self->confirmation != NULL)
    drover_confirmation_complete (self->confirmation, error);
  else
    resume_exchange (self, &error);
  g_free (self);
  return byte_count;
}
