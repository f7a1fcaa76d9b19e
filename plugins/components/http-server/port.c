/* The HTTP ports of a context, each served by one thread from the executor manager.
 *
 * A port has one reference from the server's list, one from each consumer and one from its thread. That thread ends by
 * itself once the last reply is written, and a shutdown waits for it as for any task. */

#include "server-private.h"

static void service_init (DroverServiceInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverHttpServer, drover_http_server, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init))

#define WRITE_LOCK(server) g_autoptr (GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new (&(server)->lock)

static void
port_clear (gpointer data)
{
  Port *self = data;

  g_clear_pointer (&self->listener, http_listener_unref);
  g_clear_object (&self->pool);
  g_object_unref (self->server);
  g_ptr_array_unref (self->consumers);
  g_ptr_array_unref (self->consumers_to_wake);
  g_strfreev (self->files_pattern.segments);
  g_free (self->files_directory);
  g_free (self->signature);
  g_free (self->host);
}

static void
port_unref (Port *self)
{
  g_atomic_rc_box_release_full (self, port_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Port, port_unref)

static void
finish_listener_task (gpointer data)
{
  g_autoptr (Port) self = data;

  drover_executor_shutdown (self->pool);
}

static void
run_listener_task (gpointer self)
{
  http_listener_run (((Port *) self)->listener);
  finish_listener_task (self);
}

static char *
build_signature (const PortOptions *options)
{
  const HttpLimits *limits = &options->limits;
  g_autoptr (GVariant) fields = g_variant_ref_sink (g_variant_new (
      "(bmsmsmsxxxxxms)", options->is_secure, options->certificate_file, options->key_file, options->key_store,
      limits->max_body_size, limits->max_header_size, limits->max_connections, limits->idle_timeout,
      limits->read_timeout, options->serves_files ? options->files_directory : NULL));

  return g_variant_print (fields, FALSE);
}

static Port *
port_open (DroverHttpServer *server, Consumer *consumer, GError **error)
{
  const PortOptions *options = &consumer->port_options;
  g_autoptr (Port) self = g_atomic_rc_box_new0 (Port);
  g_autofree char *certificate = NULL;
  g_autofree char *key = NULL;

  *self = (Port){ g_object_ref (server),
                  .host = g_strdup (options->host),
                  .number = options->number,
                  .signature = build_signature (options),
                  .files_directory = options->serves_files ? g_strdup (options->files_directory) : NULL,
                  .is_secure = options->is_secure,
                  .outlives_routes = consumer->dialect == DIALECT_PLATFORM,
                  .consumers = g_ptr_array_new (),
                  .consumers_to_wake = g_ptr_array_new_with_free_func (g_object_unref) };

  if ((options->serves_files && !pattern_init (&self->files_pattern, options->files_path, TRUE, error))
      || (options->is_secure && !tls_keys_load (options, &certificate, &key, error)))
    return NULL;

  HttpListenerSettings settings = { options->host, options->number, certificate, key, options->limits };

  if ((self->listener = http_listener_new (&settings, &consumer_handler, self, error)) == NULL)
    return NULL;

  g_autofree char *name = g_strdup_printf ("http:%u", http_listener_get_port (self->listener));

  self->pool = drover_executor_manager_create_single_thread_pool (
      drover_endpoint_get_executor_manager (&consumer->parent_instance), name, error);
  return self->pool != NULL ? g_steal_pointer (&self) : NULL;
}

static gboolean
port_start_thread (Port *self, GError **error)
{
  if (!drover_executor_enqueue (self->pool, run_listener_task, g_atomic_rc_box_acquire (self), finish_listener_task,
                                error))
    {
      finish_listener_task (self);
      return FALSE;
    }

  drover_log (DROVER_LOG_LEVEL_INFO, LOGGER, "Listening for %s on %s, port %u", self->is_secure ? "HTTPS" : "HTTP",
              self->host, http_listener_get_port (self->listener));
  return TRUE;
}

static void
port_close (Port *self)
{
  http_listener_release_port (self->listener);
  g_ptr_array_remove (self->server->ports, self);
}

/* Returns the open port with the host and number of @options, or NULL. Closes that port instead if it is draining, or
 * if it has no consumers and a different @signature. */
static Port *
find_port (DroverHttpServer *server, const PortOptions *options, const char *signature)
{
  for (guint i = 0; i < server->ports->len; i++)
    {
      Port *port = server->ports->pdata[i];

      if (port->number != options->number || !g_str_equal (port->host, options->host))
        continue;
      if (!port->is_draining && (port->consumers->len > 0 || g_str_equal (port->signature, signature)))
        return port;

      port_close (port);
      break;
    }

  return NULL;
}

/* Adds @consumer to its port, which is opened if necessary. The consumer does not accept requests yet. */
Port *
port_add_consumer (Consumer *consumer, GError **error)
{
  DroverHttpServer *server = DROVER_HTTP_SERVER (drover_endpoint_get_shared (&consumer->parent_instance));
  g_autofree char *signature = build_signature (&consumer->port_options);
  Port *self = find_port (server, &consumer->port_options, signature);

  if (self != NULL && !g_str_equal (self->signature, signature))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                   "another route uses port %u with different limits, timeouts, TLS keys or static files; the routes "
                   "of one port must agree on these options",
                   http_listener_get_port (self->listener));
      return NULL;
    }

  if (self == NULL)
    {
      g_autoptr (Port) opened = port_open (server, consumer, error);

      if (opened == NULL || !port_start_thread (opened, error))
        return NULL;
      g_ptr_array_add (server->ports, self = g_steal_pointer (&opened));
    }

  WRITE_LOCK (server);

  g_ptr_array_add (self->consumers, consumer);
  return consumer->port = g_atomic_rc_box_acquire (self);
}

/* Whether the port stays open without routes. That of platform-http does, unless a reload has opened a replacement. */
static gboolean
should_stay_open (Port *self)
{
  for (guint i = 0; i < self->server->ports->len; i++)
    {
      Port *other = self->server->ports->pdata[i];

      if (other != self && other->outlives_routes)
        return FALSE;
    }

  return self->outlives_routes;
}

void
port_remove_consumer (Port *self, Consumer *consumer)
{
  g_rw_lock_writer_lock (&self->server->lock);
  g_ptr_array_remove (self->consumers, consumer);
  consumer->port = NULL;
  g_rw_lock_writer_unlock (&self->server->lock);

  if (self->consumers->len == 0 && !should_stay_open (self))
    port_close (self);
  port_unref (self);
}

static gboolean
is_shutdown_deferred (Consumer *consumer, DroverController *controller)
{
  g_autoptr (DroverService) route =
      drover_controller_lookup (controller, drover_endpoint_get_route_id (&consumer->parent_instance), NULL);

  return route != NULL && drover_shutdown_aware_should_defer (DROVER_SHUTDOWN_AWARE (route));
}

/* Called when the route of @stopping begins to shut down. Drains the port, unless it must stay open. */
void
port_drain_if_unused (Port *self, Consumer *stopping)
{
  g_autoptr (DroverController) controller = drover_endpoint_dup_controller (&stopping->parent_instance);
  gboolean is_context_shutdown = controller != NULL && drover_controller_is_stopping (controller);

  if (!is_context_shutdown && should_stay_open (self))
    return;

  for (guint i = 0; i < self->consumers->len; i++)
    {
      Consumer *other = self->consumers->pdata[i];

      if (other != stopping
          && (is_context_shutdown ? other->intake == DROVER_INTAKE_OPEN && is_shutdown_deferred (other, controller)
                                  : other->intake != DROVER_INTAKE_DRAINING))
        return;
    }

  WRITE_LOCK (self->server);

  self->is_draining = TRUE;
  http_listener_drain (self->listener);
}

static gboolean
stop_server (DroverService *service, GError **error)
{
  DroverHttpServer *self = DROVER_HTTP_SERVER (service);

  while (self->ports->len > 0)
    port_close (self->ports->pdata[0]);
  return TRUE;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->stop = stop_server;
}

static void
drover_http_server_finalize (GObject *object)
{
  g_ptr_array_unref (DROVER_HTTP_SERVER (object)->ports);
  g_rw_lock_clear (&DROVER_HTTP_SERVER (object)->lock);

  G_OBJECT_CLASS (drover_http_server_parent_class)->finalize (object);
}

static void
drover_http_server_class_init (DroverHttpServerClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_http_server_finalize;
}

static void
drover_http_server_init (DroverHttpServer *self)
{
  g_rw_lock_init (&self->lock);
  self->ports = g_ptr_array_new_with_free_func ((GDestroyNotify) port_unref);
}
