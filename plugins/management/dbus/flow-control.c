/* Bounds the messages queued on a connection in both directions, since GDBus queues without limit. The filters run on
 * GDBus's worker thread. */

#include "client.h"

#define MARKER "Marker"

constexpr int MAX_PENDING_CALLS = 1000;

/* Shuts the socket down, which interrupts every blocking call on @stream. Thread-safe. */
void
flow_control_disconnect (GIOStream *stream)
{
  g_socket_shutdown (g_socket_connection_get_socket (G_SOCKET_CONNECTION (stream)), TRUE, TRUE, NULL);
}

/* Disconnects a peer that has more than MAX_PENDING_CALLS calls without a reply, since they would exhaust memory. */
static GDBusMessage *
limit_pending_calls (GDBusConnection *connection, GDBusMessage *message, gboolean incoming, gpointer data)
{
  int *pending_count = data;

  if (!incoming)
    *pending_count -= g_dbus_message_get_reply_serial (message) != 0 && *pending_count > 0;
  else if (g_dbus_message_get_message_type (message) == G_DBUS_MESSAGE_TYPE_METHOD_CALL
           && !(g_dbus_message_get_flags (message) & G_DBUS_MESSAGE_FLAGS_NO_REPLY_EXPECTED)
           && ++*pending_count > MAX_PENDING_CALLS)
    {
      flow_control_disconnect (g_dbus_connection_get_stream (connection));
      g_clear_object (&message);
    }

  return message;
}

static GDBusMessage *
intercept_marker (GDBusConnection *connection, GDBusMessage *message, gboolean incoming, gpointer markers)
{
  if (incoming || g_strcmp0 (g_dbus_message_get_member (message), MARKER) != 0)
    return message;

  g_object_unref (message);
  g_async_queue_push (markers, markers);
  return NULL;
}

/* The connection owns @data. The filter's own GDestroyNotify is not used: GDBus would schedule it in a main context
 * that is no longer iterated. */
static void
add_filter (Client *client, const char *key, GDBusMessageFilterFunction filter, gpointer data, GDestroyNotify destroy)
{
  g_object_set_data_full (G_OBJECT (client->connection), key, data, destroy);
  g_dbus_connection_add_filter (client->connection, filter, data, NULL);
}

/* Only peers get the call limit, since a bus enforces its own. */
void
flow_control_install (Client *client)
{
  client->markers = g_async_queue_new ();
  add_filter (client, "markers", intercept_marker, client->markers, (GDestroyNotify) g_async_queue_unref);
  if (client->bus_name == NULL)
    add_filter (client, "pending-calls", limit_pending_calls, g_new0 (int, 1), g_free);
}

/* Blocks until every message sent so far has been written or has failed. GDBus filters an outgoing message only after
 * writing the previous ones, so this emits a marker signal and waits for intercept_marker () to drop it.
 * g_dbus_connection_flush_sync () is not used because it can block forever after a failed write. */
void
flow_control_flush (Client *client)
{
  if (g_dbus_connection_emit_signal (client->connection, NULL, CONTEXT_PATH, CONTEXT_INTERFACE, MARKER, NULL, NULL))
    g_async_queue_pop (client->markers);
}
