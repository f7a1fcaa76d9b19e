/* KafkaProducer: sends records, and reports each result to the sending exchange or to its source.
 *
 * Sending threads use a KafkaClient only under the lock, and only while `client` points to it. Once it is retired, its
 * thread waits for the remaining delivery reports and destroys it. A send thus never uses a closing client.
 *
 * While `load` exceeds bufferMemorySize, a sending exchange is suspended in `waiters`, and the thread that reduces
 * `load` retries it. Both check under the lock, so no exchange stays suspended while there is capacity. */

#include "producer.h"

#include "client.h"
#include "delivery.h"
#include "record.h"

constexpr gint64 PURGE_TIMEOUT = 250 * G_TIME_SPAN_MILLISECOND;

struct _KafkaProducer
{
  KafkaSettings *settings;
  GMutex lock;
  gboolean is_open;      /* lock: the context is started */
  KafkaClient *client;   /* lock */
  gsize load;            /* lock: the estimated bytes of the unconfirmed sends */
  GQueue waiters;        /* lock: suspensions */
  GHashTable *endpoints; /* lock: the set of endpoints, with no references */
  char *health_error;    /* lock */
};

/* Takes ownership of @settings. */
KafkaProducer *
kafka_producer_new (KafkaSettings *settings)
{
  KafkaProducer *self = g_atomic_rc_box_new0 (KafkaProducer);

  self->settings = settings;
  self->endpoints = g_hash_table_new (NULL, NULL);
  g_mutex_init (&self->lock);
  return self;
}

static void
clear_producer (gpointer data)
{
  KafkaProducer *self = data;

  kafka_settings_free (self->settings);
  g_queue_clear_full (&self->waiters, (GDestroyNotify) drover_suspension_unref);
  g_hash_table_unref (self->endpoints);
  g_free (self->health_error);
  g_mutex_clear (&self->lock);
}

void
kafka_producer_unref (KafkaProducer *self)
{
  g_atomic_rc_box_release_full (self, clear_producer);
}

void
kafka_producer_add_endpoint (KafkaProducer *self, DroverEndpoint *endpoint)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_hash_table_add (self->endpoints, endpoint);
  kafka_set_endpoint_health_error (endpoint, self->health_error);
}

/* Returns whether other endpoints still use @self. */
gboolean
kafka_producer_remove_endpoint (KafkaProducer *self, DroverEndpoint *endpoint)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_hash_table_remove (self->endpoints, endpoint);
  return g_hash_table_size (self->endpoints) > 0;
}

static void
set_health_error_locked (KafkaProducer *self, const char *health_error)
{
  GHashTableIter iterator;
  gpointer endpoint;

  if (g_strcmp0 (health_error, self->health_error) == 0)
    return;

  g_free (self->health_error);
  self->health_error = g_strdup (health_error);
  g_hash_table_iter_init (&iterator, self->endpoints);
  while (g_hash_table_iter_next (&iterator, &endpoint, NULL))
    kafka_set_endpoint_health_error (endpoint, health_error);
}

static void
retire_client_locked (KafkaProducer *self)
{
  g_clear_pointer (&self->client, kafka_client_interrupt);
  set_health_error_locked (self, NULL);
}

void
kafka_producer_set_open (KafkaProducer *self, gboolean is_open)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_open = is_open;
  if (!is_open)
    retire_client_locked (self);
}

/* Subtracts @completed_bytes from `load`, and retries all waiting exchanges in arrival order. */
static void
reduce_load (KafkaProducer *self, gsize completed_bytes)
{
  g_mutex_lock (&self->lock);

  GQueue waiters = self->waiters;

  self->load -= completed_bytes;
  g_queue_init (&self->waiters);
  g_mutex_unlock (&self->lock);

  while (waiters.length > 0)
    {
      g_autoptr (DroverSuspension) suspension = g_queue_pop_head (&waiters);
      DroverExchange *exchange = drover_suspension_claim (suspension);

      if (exchange != NULL)
        drover_exchange_retry (exchange);
    }
}

static void
handle_delivery_reports (KafkaProducer *self, KafkaClient *client, gint64 deadline)
{
  g_autoptr (rd_kafka_event_t) event = kafka_client_poll (client, deadline);
  const rd_kafka_message_t *report;
  gsize completed_bytes = 0;

  while (rd_kafka_event_type (event) == RD_KAFKA_EVENT_DR && (report = rd_kafka_event_message_next (event)) != NULL)
    {
      kafka_delivery_handle_report (report->_private, report);
      completed_bytes += kafka_delivery_unref (report->_private);
    }

  if (completed_bytes > 0)
    reduce_load (self, completed_bytes);
}

static gboolean
is_client_terminated (KafkaClient *client)
{
  return kafka_client_is_cancelled (client) || rd_kafka_fatal_error (client->handle, NULL, 0) != 0;
}

/* Returns whether @client is still in use. After a fatal error it is retired, and the next send creates a new one. */
static gboolean
check_client (KafkaProducer *self, KafkaClient *client)
{
  g_autofree char *health_error = kafka_client_dup_health_error (client);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->client == client && is_client_terminated (client))
    retire_client_locked (self);
  else if (self->client == client)
    set_health_error_locked (self, health_error);
  return self->client == client;
}

static void
run_client (KafkaClient *client, gpointer data)
{
  KafkaProducer *self = data;

  while (check_client (self, client) || (rd_kafka_outq_len (client->handle) > 0 && !is_client_terminated (client)))
    handle_delivery_reports (self, client, G_MAXINT64 / 2);

  /* The remaining records can never be confirmed. Purging fails them, so that their sources redeliver them. A forced
   * shutdown waits at most PURGE_TIMEOUT for those reports. */
  for (gint64 deadline = 0; rd_kafka_outq_len (client->handle) > 0;)
    {
      gint64 now = g_get_monotonic_time ();

      if (deadline == 0 && kafka_client_is_cancelled (client))
        deadline = now + PURGE_TIMEOUT;
      else if (deadline != 0 && now >= deadline)
        break;

      rd_kafka_purge (client->handle,
                      RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
      handle_delivery_reports (self, client, now + PURGE_TIMEOUT / 5);
    }
}

static gboolean
open_client_locked (KafkaProducer *self, DroverKafkaEndpoint *endpoint, GError **error)
{
  if (!self->is_open)
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the Kafka producer has stopped");
      return FALSE;
    }

  g_autofree char *name = g_strdup_printf ("KafkaProducer[%s]", kafka_settings_get (self->settings, "client.id"));
  KafkaClient *client = kafka_client_new (self->settings, NULL, error);

  if (client == NULL
      || !kafka_client_start (client, DROVER_ENDPOINT (endpoint), name, run_client, g_atomic_rc_box_acquire (self),
                              (GDestroyNotify) kafka_producer_unref, error))
    return FALSE;

  self->client = client;
  set_health_error_locked (self, "the producer has not connected yet");
  return TRUE;
}

/* Connects early, to detect an unreachable broker and speed up the first send. Otherwise the first send connects. */
gboolean
kafka_producer_connect (KafkaProducer *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GHashTableIter iterator;
  gpointer endpoint;

  g_hash_table_iter_init (&iterator, self->endpoints);
  return self->client != NULL || !g_hash_table_iter_next (&iterator, &endpoint, NULL)
         || open_client_locked (self, endpoint, error);
}

static gboolean
has_capacity (KafkaProducer *self, DroverKafkaEndpoint *endpoint)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->load <= (gsize) endpoint->buffer_size;
}

static DroverProgress
await_capacity (KafkaProducer *self, DroverKafkaEndpoint *endpoint, DroverExchange *exchange)
{
  DroverSuspension *suspension = drover_exchange_suspend (exchange, MAX (endpoint->max_block, 0),
                                                          "space in the Kafka send buffer (bufferMemorySize)");

  g_mutex_lock (&self->lock);
  g_queue_push_tail (&self->waiters, suspension);

  /* Drop the oldest waiter if it has timed out: while the broker is down, nothing else empties the queue. */
  g_autoptr (DroverSuspension) expired_waiter =
      drover_suspension_has_ended (g_queue_peek_head (&self->waiters)) ? g_queue_pop_head (&self->waiters) : NULL;

  g_mutex_unlock (&self->lock);

  if (has_capacity (self, endpoint))
    reduce_load (self, 0);
  return DROVER_PROGRESS_SUSPENDED;
}

static gboolean
queue_records (KafkaProducer *self, DroverKafkaEndpoint *endpoint, DroverExchange *message, KafkaDelivery *delivery,
               GError **error)
{
  DroverValue *body = drover_exchange_get_body (message);
  gsize count = endpoint->use_iterator && body != NULL ? drover_value_get_n_items (body) : 1;
  g_auto (KafkaEnvelope) envelope = { NULL };
  gsize length;

  /* Reads a file body now, so that no file I/O happens under the lock. */
  if (drover_value_read (body, &length, error) == NULL || !kafka_envelope_fill (&envelope, endpoint, message, error))
    return FALSE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gboolean is_queued = self->client != NULL || open_client_locked (self, endpoint, error);

  for (gsize i = 0; i < count && is_queued; i++)
    {
      atomic_fetch_add (&delivery->ref_count, 1);
      is_queued = kafka_envelope_send (&envelope, self->client,
                                       endpoint->use_iterator && body != NULL ? drover_value_get_item (body, i) : body,
                                       delivery, &delivery->byte_count, error);
      if (!is_queued)
        atomic_fetch_sub (&delivery->ref_count, 1);
    }

  self->load += delivery->byte_count;
  return is_queued;
}

DroverProgress
kafka_producer_send (KafkaProducer *self, DroverKafkaEndpoint *endpoint, DroverExchange *exchange)
{
  if (G_UNLIKELY (!has_capacity (self, endpoint)))
    return await_capacity (self, endpoint, exchange);

  gboolean must_wait =
      endpoint->synchronous || endpoint->record_metadata || !drover_exchange_allows_async_confirmation (exchange);
  gboolean overrides_topic = drover_exchange_get_header (exchange, KAFKA_OVERRIDE_TOPIC) != NULL;
  g_autoptr (DroverExchange) copy = must_wait || overrides_topic ? drover_exchange_copy (exchange) : NULL;
  GError *error = NULL;

  /* The header applies to one send only, as in Camel. */
  if (overrides_topic)
    drover_exchange_set_header (exchange, KAFKA_OVERRIDE_TOPIC, NULL);

  KafkaDelivery *delivery = must_wait ? kafka_delivery_new_awaited (exchange, endpoint->record_metadata)
                                      : kafka_delivery_new_async (exchange);

  if (!queue_records (self, endpoint, copy != NULL ? copy : exchange, delivery, &error) && must_wait)
    kafka_delivery_fail (delivery, error);
  else if (error != NULL)
    drover_exchange_take_error (exchange, error);

  gsize completed_bytes = kafka_delivery_unref (delivery);

  if (completed_bytes > 0)
    reduce_load (self, completed_bytes);
  return must_wait ? DROVER_PROGRESS_SUSPENDED : DROVER_PROGRESS_DONE;
}
