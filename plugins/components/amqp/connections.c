/* DroverAmqpConnections: the service that owns a context's AMQP connections and their shared I/O loop. */

#include "amqp-private.h"

struct _DroverAmqpConnections
{
  GObject parent_instance;
  IoLoop *loop;
  GMutex lock;        /* acquired before a connection's lock */
  GHashTable *by_key; /* lock: the connections that at least one endpoint uses */
};

/* Producers connect at startup, so that the readiness check reports an unreachable broker before the first send. */
static gboolean
start_service (DroverService *service, GError **error)
{
  DroverAmqpConnections *self = DROVER_AMQP_CONNECTIONS (service);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GHashTableIter iterator;
  AmqpConnection *connection;

  io_loop_set_closing (self->loop, FALSE);
  g_hash_table_iter_init (&iterator, self->by_key);
  while (g_hash_table_iter_next (&iterator, NULL, (gpointer *) &connection))
    {
      g_autoptr (GMutexLocker) connection_locker = g_mutex_locker_new (&connection->lock);

      if (g_hash_table_size (connection->producers) > 0 && !amqp_connection_register_locked (connection, error))
        {
          io_loop_set_closing (self->loop, TRUE);
          return FALSE;
        }
    }

  return TRUE;
}

static gboolean
stop_service (DroverService *service, GError **error)
{
  io_loop_set_closing (DROVER_AMQP_CONNECTIONS (service)->loop, TRUE);
  return TRUE;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->start = start_service;
  iface->stop = stop_service;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverAmqpConnections, drover_amqp_connections, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init))

/* Returns the connection for @endpoint, valid until amqp_connections_release (). Does not open a socket. */
AmqpConnection *
amqp_connections_acquire (DroverEndpoint *endpoint, gboolean produces, const AmqpBroker *broker, GPtrArray *addresses)
{
  DroverAmqpConnections *self = DROVER_AMQP_CONNECTIONS (drover_endpoint_get_shared (endpoint));
  g_autofree char *key = amqp_broker_dup_key (broker, addresses);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  AmqpConnection *connection = g_hash_table_lookup (self->by_key, key);

  if (connection == NULL)
    {
      connection = amqp_connection_new (self->loop, drover_endpoint_get_executor_manager (endpoint), broker, addresses);
      g_hash_table_insert (self->by_key, connection->key, connection);
    }

  g_autoptr (GMutexLocker) connection_locker = g_mutex_locker_new (&connection->lock);

  connection->endpoint_count++;
  if (produces)
    {
      g_hash_table_add (connection->producers, endpoint);
      drover_endpoint_set_health_error (endpoint, connection->health_error);
    }

  return connection;
}

void
amqp_connections_release (DroverEndpoint *endpoint, AmqpConnection *connection)
{
  DroverAmqpConnections *self = DROVER_AMQP_CONNECTIONS (drover_endpoint_get_shared (endpoint));
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_mutex_lock (&connection->lock);
  g_hash_table_remove (connection->producers, endpoint);

  gboolean was_last = --connection->endpoint_count == 0;

  if (was_last)
    amqp_connection_schedule_locked (connection);
  g_mutex_unlock (&connection->lock);

  if (was_last)
    g_hash_table_remove (self->by_key, connection->key);
}

static void
drover_amqp_connections_finalize (GObject *object)
{
  DroverAmqpConnections *self = DROVER_AMQP_CONNECTIONS (object);

  g_hash_table_unref (self->by_key);
  io_loop_unref (self->loop);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_amqp_connections_parent_class)->finalize (object);
}

static void
drover_amqp_connections_class_init (DroverAmqpConnectionsClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_amqp_connections_finalize;
}

static void
drover_amqp_connections_init (DroverAmqpConnections *self)
{
  self->loop = io_loop_new ("amqp");
  self->by_key = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, io_handler_unref);
  g_mutex_init (&self->lock);
}
