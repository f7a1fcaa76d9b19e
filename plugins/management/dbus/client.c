/* Serves each connection on a thread of its own, with blocking calls. GDBus's asynchronous handshake would also block a
 * thread, but one from GIO's small shared pool, which the program needs. shutdown () on the socket interrupts them. */

#include "client.h"

constexpr guint MAX_CLIENTS = 64;
constexpr gint64 BUS_CONNECT_TIMEOUT = 10 * G_TIME_SPAN_SECOND;

/* When the session closes, a client is disconnected once it has been stalled (its socket is not writable, or its
 * handshake is incomplete) at MAX_STALLED_CHECKS consecutive checks, and in any case after CLOSE_TIMEOUT. */
constexpr gint64 STALL_CHECK_INTERVAL = 5 * G_TIME_SPAN_MILLISECOND;
constexpr guint MAX_STALLED_CHECKS = 2;
constexpr gint64 CLOSE_TIMEOUT = G_TIME_SPAN_SECOND;

static void
on_closed (Client *self)
{
  self->is_closed = TRUE;
}

static gboolean
perform_handshake (Client *self, GError **error)
{
  gboolean is_peer = self->bus_name == NULL;
  g_autofree char *guid = is_peer ? g_dbus_generate_guid () : NULL;
  GDBusConnectionFlags flags =
      is_peer ? G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_SERVER | G_DBUS_CONNECTION_FLAGS_DELAY_MESSAGE_PROCESSING
              : G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT | G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION;

  instances_register_errors ();
  self->connection =
      g_dbus_connection_new_sync (G_IO_STREAM (self->stream), guid, flags, NULL, self->session->closing, error);
  if (self->connection == NULL)
    return FALSE;

  g_signal_connect_swapped (self->connection, "closed", G_CALLBACK (on_closed), self);
  flow_control_install (self);
  objects_register (self);
  if (!is_peer)
    return bus_request_name (self, error);

  self->bus_stub_id = bus_register_stub (self->connection);
  g_dbus_connection_start_message_processing (self->connection);
  return TRUE;
}

/* Used instead of g_cancellable_source_new (), whose source leaks if it is freed while another thread is cancelling. */
static void
wake_main_context (GCancellable *closing, gpointer main_context)
{
  g_main_context_wakeup (main_context);
}

static void
dispatch_calls (Client *self, GMainContext *main_context)
{
  gulong handler = g_cancellable_connect (self->session->closing, G_CALLBACK (wake_main_context), main_context, NULL);

  /* Back-pressure: dispatch more calls only after everything that was sent has been written to the socket. */
  while (!self->is_closed && !g_cancellable_is_cancelled (self->session->closing))
    {
      g_main_context_iteration (main_context, TRUE);
      flow_control_flush (self);
    }

  g_cancellable_disconnect (self->session->closing, handler);

  LifecycleInfo lifecycle = session_get_lifecycle (self->session);

  if (lifecycle.state == STATE_STOPPED)
    g_dbus_connection_emit_signal (
        self->connection, NULL, CONTEXT_PATH, CONTEXT_INTERFACE, "Stopped",
        g_variant_new ("(bux)", lifecycle.forced, lifecycle.abandoned, lifecycle.stop_duration / 1000), NULL);
  else if (self->bus_name != NULL && !g_cancellable_is_cancelled (self->session->closing))
    drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN, "Lost the bus connection, and with it the name %s",
                self->bus_name);
  flow_control_flush (self);
}

/* Closes the connection and drains @main_context: a pending source references the connection, which references
 * @main_context, so it would leak both. GDBus may still be reading calls, and adds a source for each one until the
 * target object is unregistered. */
static void
close_connection (Client *self, GMainContext *main_context)
{
  flow_control_disconnect (G_IO_STREAM (self->stream));
  while (!self->is_closed)
    g_main_context_iteration (main_context, TRUE);

  objects_unregister (self);
  g_dbus_connection_unregister_object (self->connection, self->bus_stub_id);
  watch_remove_all (self);
  g_clear_object (&self->connection);
  while (g_main_context_iteration (main_context, FALSE))
    continue;
}

static gpointer
run_client_thread (gpointer data)
{
  Client *self = data;
  Session *session = self->session;
  g_autoptr (GMainContext) main_context = g_main_context_new ();
  g_autoptr (GSocketConnection) stream = self->stream;
  GError *error = NULL;

  g_main_context_push_thread_default (main_context);

  gboolean is_connected = perform_handshake (self, &error);

  g_mutex_lock (&session->lock);
  self->is_connected = is_connected;
  self->handshake_error = error;
  g_cond_broadcast (&session->changed);
  g_mutex_unlock (&session->lock);

  if (is_connected)
    dispatch_calls (self, main_context);
  if (self->connection != NULL)
    close_connection (self, main_context);
  g_main_context_pop_thread_default (main_context);

  g_mutex_lock (&session->lock);
  self->stream = NULL;
  g_cond_broadcast (&session->changed);
  g_mutex_unlock (&session->lock);
  return NULL;
}

static void
client_free (Client *self)
{
  g_clear_pointer (&self->thread, g_thread_join);
  g_clear_object (&self->stream);
  g_clear_error (&self->handshake_error);
  g_free (self->authorized_sender);
  g_free (self->bus_name);
  g_free (self);
}

static void
reap_clients_locked (Session *session)
{
  for (guint i = session->clients->len; i-- > 0;)
    if (((Client *) session->clients->pdata[i])->stream == NULL)
      client_free (g_ptr_array_steal_index_fast (session->clients, i));
}

/* Adds a client and starts its thread. Takes ownership of @stream and @bus_name. */
static Client *
start_client_locked (Session *session, GSocketConnection *stream, char *bus_name, GError **error)
{
  Client *self = g_new (Client, 1);

  *self = (Client){ session, bus_name, .stream = stream };
  self->thread = g_thread_try_new ("dbus-client", run_client_thread, self, error);
  if (self->thread != NULL)
    g_ptr_array_add (session->clients, self);
  else
    g_clear_pointer (&self, client_free);

  return self;
}

/* Takes ownership of @descriptor. The caller has verified that its peer runs as this process's user. */
void
client_accept (Session *session, int descriptor)
{
  g_autoptr (GSocket) socket = g_socket_new_from_fd (descriptor, NULL);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&session->lock);

  reap_clients_locked (session);
  if (socket != NULL && session->clients->len < MAX_CLIENTS)
    start_client_locked (session, g_socket_connection_factory_create_connection (socket), NULL, NULL);
}

/* Connects to a bus and waits for the handshake. Call it before starting the listener, whose thread frees finished
 * clients and could free this one. */
gboolean
client_connect_to_bus (Session *session, GBusType type, GError **error)
{
  g_autofree char *name = session_dup_name (session);
  GSocketConnection *stream = bus_open (type, error);
  gint64 deadline = g_get_monotonic_time () + BUS_CONNECT_TIMEOUT;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&session->lock);
  Client *self = stream != NULL ? start_client_locked (session, stream, bus_build_name (name), error) : NULL;

  if (self == NULL)
    return FALSE;

  while (!self->is_connected && self->handshake_error == NULL)
    if (!g_cond_wait_until (&session->changed, &session->lock, deadline))
      {
        g_set_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "the handshake timed out after %d s",
                     (int) (BUS_CONNECT_TIMEOUT / G_USEC_PER_SEC));
        return FALSE;
      }

  if (!self->is_connected)
    g_propagate_error (error, g_steal_pointer (&self->handshake_error));
  return self->is_connected;
}

/* Joins every client thread, after session->closing has been cancelled. A client that reads its socket receives the
 * Stopped signal; a stalled one is disconnected. */
void
client_close_all (Session *session)
{
  gint64 now = g_get_monotonic_time ();
  gint64 deadline = now + CLOSE_TIMEOUT;
  gint64 next_check = now + STALL_CHECK_INTERVAL;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&session->lock);

  for (reap_clients_locked (session); session->clients->len > 0; reap_clients_locked (session))
    {
      if (g_cond_wait_until (&session->changed, &session->lock, next_check))
        continue;

      now = g_get_monotonic_time ();
      next_check = now + STALL_CHECK_INTERVAL;
      for (guint i = 0; i < session->clients->len; i++)
        {
          Client *client = session->clients->pdata[i];

          if (client->stream == NULL)
            continue;

          gboolean is_writable =
              g_socket_condition_check (g_socket_connection_get_socket (client->stream), G_IO_OUT) != 0;

          client->stalled_check_count = is_writable && client->is_connected ? 0 : client->stalled_check_count + 1;
          if (client->stalled_check_count >= MAX_STALLED_CHECKS || now >= deadline)
            flow_control_disconnect (G_IO_STREAM (client->stream));
        }
    }
}
