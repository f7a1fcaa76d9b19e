/* Runs Proton's engine, including SASL and TLS, on a connection's socket. Only the I/O thread calls this file. */

#include "amqp-private.h"

#include <gio/gnetworking.h>
#include <proton/sasl.h>

constexpr guint32 MAX_FRAME_BYTES = 16 * 1024;
constexpr guint MAX_READS_PER_ITERATION = 8;

GError *
amqp_error_new (pn_condition_t *condition, const char *default_message)
{
  const char *name = pn_condition_get_name (condition);
  const char *description = pn_condition_get_description (condition);

  if (name == NULL)
    return g_error_new_literal (G_IO_ERROR, G_IO_ERROR_FAILED, default_message);

  return g_error_new (G_IO_ERROR, G_IO_ERROR_FAILED, "%.500s (%.100s)",
                      description != NULL ? description : default_message, name);
}

static gboolean
start_tls (AmqpConnection *self, const char *host, GError **error)
{
  pn_ssl_domain_t *domain = amqp_broker_create_tls_domain (&self->broker, error);
  pn_ssl_t *tls = domain != NULL ? pn_ssl (self->driver.transport) : NULL;
  gboolean is_started =
      tls != NULL && pn_ssl_init (tls, domain, NULL) == 0 && pn_ssl_set_peer_hostname (tls, host) == 0;

  if (domain != NULL && !is_started)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "Qpid Proton cannot start a TLS session with %s", host);
  g_clear_pointer (&domain, pn_ssl_domain_free);
  return is_started;
}

gboolean
amqp_transport_open (AmqpConnection *self, GNetworkAddress *address, GError **error)
{
  const AmqpBroker *broker = &self->broker;
  const char *host = g_network_address_get_hostname (address);

  if (pn_connection_driver_init (&self->driver, NULL, NULL) != 0)
    g_error ("Qpid Proton cannot allocate a connection driver");

  pn_connection_t *connection = self->driver.connection;
  pn_transport_t *transport = self->driver.transport;

  pn_connection_set_container (connection, broker->client_id != NULL ? broker->client_id : self->uuid);
  pn_connection_set_hostname (connection, broker->virtual_host != NULL ? broker->virtual_host : host);
  if (broker->client_id != NULL)
    pn_data_put_symbol (pn_connection_desired_capabilities (connection), amqp_bytes ("sole-connection-for-container"));

  /* With a user name, never fall back to ANONYMOUS. */
  pn_sasl_allowed_mechs (pn_sasl (transport), broker->user != NULL        ? "PLAIN"
                                              : broker->key_store != NULL ? "EXTERNAL ANONYMOUS"
                                                                          : "ANONYMOUS");
  pn_sasl_set_allow_insecure_mechs (pn_sasl (transport), true);
  if (broker->user != NULL)
    {
      pn_connection_set_user (connection, broker->user);
      pn_connection_set_password (connection, broker->password != NULL ? broker->password : "");
    }

  pn_transport_set_max_frame (transport, MAX_FRAME_BYTES);
  pn_transport_set_idle_timeout (transport, CLAMP (broker->idle_timeout / G_TIME_SPAN_MILLISECOND, 0, G_MAXINT));
  pn_connection_open (connection);
  return g_socket_set_option (self->handler.socket, IPPROTO_TCP, TCP_NODELAY, TRUE, error)
         && (g_str_equal (g_network_address_get_scheme (address), "amqp") || start_tls (self, host, error));
}

void
amqp_transport_close (AmqpConnection *self)
{
  if (self->driver.transport != NULL)
    pn_connection_driver_destroy (&self->driver);
  self->driver = (pn_connection_driver_t){ NULL };
  for (gsize i = 0; i < G_N_ELEMENTS (self->prefixes); i++)
    g_clear_pointer (&self->prefixes[i], g_free);
}

/* Takes ownership of @error, which is NULL at the end of the stream. */
static void
abort_transport (AmqpConnection *self, GError *error)
{
  if (error != NULL)
    pn_connection_driver_errorf (&self->driver, "socket", "%s", error->message);
  pn_connection_driver_close (&self->driver);
  g_clear_error (&error);
}

void
amqp_transport_read (AmqpConnection *self)
{
  for (guint i = 0; i < MAX_READS_PER_ITERATION && self->driver.transport != NULL; i++)
    {
      pn_rwbytes_t buffer = pn_connection_driver_read_buffer (&self->driver);
      GError *error = NULL;
      gssize count = buffer.size > 0 ? io_receive (self->handler.socket, buffer.start, buffer.size, &error) : 0;

      if (count < 0)
        abort_transport (self, error);
      else if (count > 0)
        pn_connection_driver_read_done (&self->driver, count);
      if (count <= 0 || (gsize) count < buffer.size)
        return;
    }
}

void
amqp_transport_write (AmqpConnection *self)
{
  gint64 next_tick = pn_transport_tick (self->driver.transport, g_get_monotonic_time () / G_TIME_SPAN_MILLISECOND);
  pn_bytes_t pending = pn_connection_driver_write_buffer (&self->driver);
  gssize count = 1;

  while (pending.size > 0 && count > 0)
    {
      GError *error = NULL;

      if ((count = io_send (self->handler.socket, pending.start, pending.size, &error)) < 0)
        abort_transport (self, error);
      else if (count > 0)
        pn_connection_driver_write_done (&self->driver, count);
      pending = pn_connection_driver_write_buffer (&self->driver);
    }

  io_handler_watch_socket (&self->handler, (pn_connection_driver_read_closed (&self->driver) ? 0 : G_IO_IN)
                                               | (pending.size > 0 ? G_IO_OUT : 0));
  if (next_tick != 0)
    io_handler_schedule_by (&self->handler, next_tick * G_TIME_SPAN_MILLISECOND);
  if (pn_connection_driver_has_event (&self->driver))
    io_handler_schedule (&self->handler);
}

static char *
dup_property (pn_data_t *properties, const char *name)
{
  pn_bytes_t value = amqp_data_find (properties, name) ? pn_data_get_bytes (properties) : pn_bytes (0, NULL);

  return value.size > 0 ? g_strndup (value.start, value.size) : NULL;
}

static void
handle_remote_open (AmqpConnection *self)
{
  pn_data_t *properties = pn_connection_remote_properties (self->driver.connection);

  /* A broker that refuses the connection sends an open frame with this property, then a close frame with the reason. */
  if (self->opened_at != 0 || amqp_data_find (properties, "amqp:connection-establishment-failed"))
    return;

  self->opened_at = g_get_monotonic_time ();
  self->prefixes[AMQP_QUEUE] = dup_property (properties, "queue-prefix");
  self->prefixes[AMQP_TOPIC] =
      self->broker.uses_topic_prefix ? g_strdup ("topic://") : dup_property (properties, "topic-prefix");
}

static void
handle_link_event (pn_event_t *event, AmqpLink *link)
{
  switch (pn_event_type (event))
    {
    case PN_LINK_REMOTE_OPEN:
      amqp_link_handle_attach_locked (link);
      break;
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
      amqp_link_handle_detach_locked (link, pn_link_remote_condition (pn_event_link (event)));
      break;
    case PN_SESSION_REMOTE_CLOSE:
      amqp_link_handle_detach_locked (link, pn_session_remote_condition (pn_event_session (event)));
      break;
    case PN_DELIVERY:
      if (link->klass->on_delivery_updated != NULL)
        link->klass->on_delivery_updated (link, pn_event_delivery (event));
      break;
    default:
      break;
    }
}

/* Returns FALSE once the connection has ended. */
gboolean
amqp_transport_handle_events_locked (AmqpConnection *self, GError **error)
{
  pn_event_t *event;

  while ((event = pn_connection_driver_next_event (&self->driver)) != NULL)
    {
      pn_event_type_t type = pn_event_type (event);
      pn_session_t *session = pn_event_session (event);
      AmqpLink *link = session != NULL ? pn_session_get_context (session) : NULL;

      if (link != NULL)
        handle_link_event (event, link);

      if (type == PN_SESSION_REMOTE_CLOSE)
        pn_session_free (session);
      else if (type == PN_CONNECTION_REMOTE_OPEN)
        handle_remote_open (self);
      else if (type == PN_CONNECTION_REMOTE_CLOSE || type == PN_TRANSPORT_ERROR || type == PN_TRANSPORT_CLOSED)
        {
          g_propagate_error (error, amqp_error_new (type == PN_CONNECTION_REMOTE_CLOSE
                                                        ? pn_connection_remote_condition (self->driver.connection)
                                                        : pn_transport_condition (self->driver.transport),
                                                    "the broker closed the connection"));
          return FALSE;
        }
    }

  return TRUE;
}
