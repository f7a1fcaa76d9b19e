/* DroverKafkaProducers: the service that owns a context's shared producers, and stops them with the context. Its lock
 * is acquired before any producer's. */

#include "producer.h"

struct _DroverKafkaProducers
{
  GObject parent_instance;
  GMutex lock;
  GHashTable *by_digest; /* lock */
  gboolean is_started;   /* lock */
};

static void service_init (DroverServiceInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverKafkaProducers, drover_kafka_producers, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init))

/* Returns the producer for @endpoint, valid until kafka_producers_release (). */
KafkaProducer *
kafka_producers_acquire (DroverKafkaProducers *self, DroverKafkaEndpoint *endpoint, GError **error)
{
  g_autoptr (KafkaSettings) settings = kafka_settings_new (endpoint, RD_KAFKA_PRODUCER, error);

  if (settings == NULL)
    return NULL;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  g_autofree char *digest = kafka_settings_dup_digest (settings);
  KafkaProducer *producer = g_hash_table_lookup (self->by_digest, digest);

  if (producer == NULL)
    {
      producer = kafka_producer_new (g_steal_pointer (&settings));
      kafka_producer_set_open (producer, self->is_started);
      g_hash_table_insert (self->by_digest, g_steal_pointer (&digest), producer);
    }

  kafka_producer_add_endpoint (producer, DROVER_ENDPOINT (endpoint));
  return producer;
}

static gboolean
is_same_producer (gpointer digest, gpointer producer, gpointer expected)
{
  return producer == expected;
}

void
kafka_producers_release (DroverKafkaProducers *self, DroverKafkaEndpoint *endpoint)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (kafka_producer_remove_endpoint (endpoint->producer, DROVER_ENDPOINT (endpoint)))
    return;

  kafka_producer_set_open (endpoint->producer, FALSE);
  g_hash_table_foreach_remove (self->by_digest, is_same_producer, endpoint->producer);
}

static gboolean
set_started (DroverKafkaProducers *self, gboolean is_started, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GHashTableIter iterator;
  gpointer producer;

  self->is_started = is_started;
  g_hash_table_iter_init (&iterator, self->by_digest);
  while (g_hash_table_iter_next (&iterator, NULL, &producer))
    {
      kafka_producer_set_open (producer, is_started);
      if (is_started && !kafka_producer_connect (producer, error))
        return FALSE;
    }

  return TRUE;
}

static gboolean
start_service (DroverService *service, GError **error)
{
  if (set_started (DROVER_KAFKA_PRODUCERS (service), TRUE, error))
    return TRUE;

  set_started (DROVER_KAFKA_PRODUCERS (service), FALSE, NULL);
  return FALSE;
}

static gboolean
stop_service (DroverService *service, GError **error)
{
  return set_started (DROVER_KAFKA_PRODUCERS (service), FALSE, error);
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->start = start_service;
  iface->stop = stop_service;
}

static void
drover_kafka_producers_finalize (GObject *object)
{
  DroverKafkaProducers *self = DROVER_KAFKA_PRODUCERS (object);

  g_hash_table_unref (self->by_digest);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_kafka_producers_parent_class)->finalize (object);
}

static void
drover_kafka_producers_class_init (DroverKafkaProducersClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_kafka_producers_finalize;
}

static void
drover_kafka_producers_init (DroverKafkaProducers *self)
{
  g_mutex_init (&self->lock);
  self->by_digest = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) kafka_producer_unref);
}
