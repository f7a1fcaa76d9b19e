#include "lifecycle-private.h"
#include "work-counter-private.h"

#include <drover/lifecycle/drover-socket-drain.h>

/* How long a shutdown continues to accept connections if the listen backlog never empties. */
constexpr GTimeSpan MAX_BACKLOG_TIME = 100 * G_TIME_SPAN_MILLISECOND;

/**
 * DroverSocketDrain:
 *
 * A service that drains a #GSocketService. Each connection is work in flight until its last reference is dropped, or
 * until drover_work_end() is called on its drover_socket_drain_get_work(). A shutdown accepts the connections in the
 * listen backlog, closes the listening sockets so that new ones are refused, and waits for the open connections. To
 * restart the service after that, add its addresses to the listener again.
 *
 * Since: 0.1
 */
struct _DroverSocketDrain
{
  DroverWorkCounter parent_instance;
  GSocketService *listener;
  /* During a shutdown, the first of these to run closes the listener: [0] when idle, [1] on timeout. */
  GSource *close_sources[2];
};

static DroverServiceInterface *parent_service_iface;
static DroverShutdownAwareInterface *parent_aware_iface;

static void service_init (DroverServiceInterface *iface);
static void aware_init (DroverShutdownAwareInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverSocketDrain, drover_socket_drain, DROVER_TYPE_WORK_COUNTER,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                                   G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, aware_init))

static GQuark work_quark;

static gboolean
on_incoming (GSocketService *listener, GSocketConnection *connection, GObject *source, gpointer data)
{
  DroverSocketDrain *self = data;
  g_autoptr (GSocketAddress) address = g_socket_connection_get_remote_address (connection, NULL);
  g_autofree char *peer = address != NULL ? g_socket_connectable_to_string (G_SOCKET_CONNECTABLE (address)) : NULL;
  g_autofree char *description = g_strconcat ("a connection from ", peer != NULL ? peer : "a disconnected peer", NULL);
  DroverWork *work = drover_work_counter_admit (DROVER_WORK_COUNTER (self), description, TRUE, NULL);

  if (work != NULL)
    g_object_set_qdata_full (G_OBJECT (connection), work_quark, work, (GDestroyNotify) drover_work_unref);

  return work == NULL;
}

static void
clear_close_sources (DroverSocketDrain *self)
{
  for (gsize i = 0; i < G_N_ELEMENTS (self->close_sources); i++)
    g_clear_pointer (&self->close_sources[i], drover_ready_source_free);
}

static gboolean
close_listener (gpointer data)
{
  DroverSocketDrain *self = data;

  clear_close_sources (self);
  g_socket_service_stop (self->listener);
  g_socket_listener_close (G_SOCKET_LISTENER (self->listener));
  drover_shutdown_aware_notify_drained (DROVER_SHUTDOWN_AWARE (self));
  return G_SOURCE_REMOVE;
}

static gboolean
start_service (DroverService *service, GError **error)
{
  g_socket_service_start (DROVER_SOCKET_DRAIN (service)->listener);
  return parent_service_iface->start (service, error);
}

static void
suspend_service (DroverService *service)
{
  DroverSocketDrain *self = DROVER_SOCKET_DRAIN (service);

  parent_service_iface->suspend (service);
  if (drover_service_get_status (service) != DROVER_STATUS_STOPPING)
    {
      g_socket_service_stop (self->listener);
      return;
    }

  /* The listener's source stays ready until the backlog is empty, so a low-priority source runs only then. */
  for (gsize i = 0; i < G_N_ELEMENTS (self->close_sources); i++)
    self->close_sources[i] = drover_ready_source_new (g_main_context_get_thread_default (), close_listener, self, NULL);
  g_source_set_priority (self->close_sources[0], G_PRIORITY_LOW);
  g_source_set_ready_time (self->close_sources[0], 0);
  g_source_set_ready_time (self->close_sources[1], g_get_monotonic_time () + MAX_BACKLOG_TIME);
}

static gboolean
stop_service (DroverService *service, GError **error)
{
  close_listener (DROVER_SOCKET_DRAIN (service));
  return parent_service_iface->stop (service, error);
}

static void
service_init (DroverServiceInterface *iface)
{
  parent_service_iface = g_type_interface_peek_parent (iface);
  iface->start = iface->resume = start_service;
  iface->suspend = suspend_service;
  iface->stop = stop_service;
}

static gboolean
is_drained (DroverShutdownAware *aware)
{
  return DROVER_SOCKET_DRAIN (aware)->close_sources[0] == NULL && parent_aware_iface->get_pending (aware) == 0;
}

static void
aware_init (DroverShutdownAwareInterface *iface)
{
  parent_aware_iface = g_type_interface_peek_parent (iface);
  iface->is_drained = is_drained;
}

static void
drover_socket_drain_finalize (GObject *object)
{
  DroverSocketDrain *self = DROVER_SOCKET_DRAIN (object);

  clear_close_sources (self);
  g_clear_object (&self->listener);

  G_OBJECT_CLASS (drover_socket_drain_parent_class)->finalize (object);
}

static void
drover_socket_drain_class_init (DroverSocketDrainClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_socket_drain_finalize;
  work_quark = g_quark_from_static_string ("drover-socket-drain-work");
}

static void
drover_socket_drain_init (DroverSocketDrain *self)
{
}

/**
 * drover_socket_drain_new:
 * @name: its name in the log and the report
 * @listener: a socket service that runs in the context's main context. Connect to its #GSocketService::incoming after
 *   this call, so that each connection is counted before your handler runs.
 *
 * Returns: (transfer full): a service; @listener accepts connections only while that is started
 *
 * Since: 0.1
 */
DroverSocketDrain *
drover_socket_drain_new (const char *name, GSocketService *listener)
{
  g_return_val_if_fail (G_IS_SOCKET_SERVICE (listener), NULL);

  DroverSocketDrain *self = g_object_new (DROVER_TYPE_SOCKET_DRAIN, "name", name, NULL);

  self->listener = g_object_ref (listener);
  g_socket_service_stop (listener);
  g_signal_connect_object (listener, "incoming", G_CALLBACK (on_incoming), self, G_CONNECT_DEFAULT);
  return self;
}

/**
 * drover_socket_drain_get_work:
 * @connection: a connection accepted by the listener of a #DroverSocketDrain
 *
 * May be called from any thread.
 *
 * Returns: (transfer none) (nullable): its work item, whose cancellable is cancelled by a forced shutdown
 *
 * Since: 0.1
 */
DroverWork *
drover_socket_drain_get_work (GSocketConnection *connection)
{
  g_return_val_if_fail (G_IS_SOCKET_CONNECTION (connection), NULL);

  return g_object_get_qdata (G_OBJECT (connection), work_quark);
}
