/* Connects to a session or system bus, authorizes its callers, and emulates a bus on the private socket. */

#include "client.h"

#define BUS "org.freedesktop.DBus"
#define BUS_PATH "/org/freedesktop/DBus"
#define NAME_PREFIX "org.drover."

constexpr int BUS_CALL_TIMEOUT_MS = 5000;
constexpr guint REQUEST_NAME_REPLY_PRIMARY_OWNER = 1;
constexpr gsize MAX_BUS_NAME_LENGTH = 255;

/* Opens a private stream to the bus, which can be shut down without affecting the program's shared connection. */
GSocketConnection *
bus_open (GBusType type, GError **error)
{
  g_autofree char *address = g_dbus_address_get_for_bus_sync (type, NULL, error);

  return address != NULL ? (GSocketConnection *) g_dbus_address_get_stream_sync (address, NULL, NULL, error) : NULL;
}

/* Escapes @context_name as in an object path, except that a bus name may contain hyphens and must not start with a
 * digit. */
char *
bus_build_name (const char *context_name)
{
  g_autofree char *escaped = g_dbus_escape_object_path (context_name);
  GString *name = g_string_new (NAME_PREFIX);

  if (g_ascii_isdigit (*escaped))
    g_string_append_c (name, '_');
  g_string_append (name, escaped);
  g_string_replace (name, "_2d", "-", 0);
  g_string_truncate (name, MAX_BUS_NAME_LENGTH);
  return g_string_free (name, FALSE);
}

static gboolean
call_bus (Client *client, const char *method, GVariant *arguments, guint *result, GError **error)
{
  g_autoptr (GVariant) reply =
      g_dbus_connection_call_sync (client->connection, BUS, BUS_PATH, BUS, method, arguments, G_VARIANT_TYPE ("(u)"),
                                   G_DBUS_CALL_FLAGS_NONE, BUS_CALL_TIMEOUT_MS, client->session->closing, error);

  if (reply != NULL)
    g_variant_get (reply, "(u)", result);
  return reply != NULL;
}

/* Requests client->bus_name. During a rolling restart the old process still owns it, so the request is queued. */
gboolean
bus_request_name (Client *client, GError **error)
{
  guint result;

  if (!call_bus (client, "RequestName", g_variant_new ("(su)", client->bus_name, 0), &result, error))
    return FALSE;

  if (result == REQUEST_NAME_REPLY_PRIMARY_OWNER)
    drover_log (DROVER_LOG_LEVEL_INFO, G_LOG_DOMAIN, "Connected to the bus as %s", client->bus_name);
  else
    drover_log (DROVER_LOG_LEVEL_WARN, G_LOG_DOMAIN,
                "Connected to the bus as %s; waiting for another process to release %s",
                g_dbus_connection_get_unique_name (client->connection), client->bus_name);
  return TRUE;
}

/* Authorizes only this process's user and root, whatever the bus policy allows. The last authorized @sender can be
 * cached because a bus never reuses a unique name. Peers on the private socket were checked by the listener. */
gboolean
bus_authorize_sender (Client *client, const char *sender)
{
  guint uid;

  if (client->bus_name == NULL || (sender != NULL && g_strcmp0 (sender, client->authorized_sender) == 0))
    return TRUE;
  if (sender == NULL || !call_bus (client, "GetConnectionUnixUser", g_variant_new ("(s)", sender), &uid, NULL)
      || (uid != geteuid () && uid != 0))
    return FALSE;

  g_free (client->authorized_sender);
  client->authorized_sender = g_strdup (sender);
  return TRUE;
}

static void
on_bus_call (GDBusConnection *connection, const char *sender, const char *path, const char *interface,
             const char *method, GVariant *arguments, GDBusMethodInvocation *invocation, gpointer data)
{
  g_dbus_method_invocation_return_value (invocation,
                                         g_str_equal (method, "Hello") ? g_variant_new ("(s)", ":1.1") : NULL);
}

/* busctl and gdbus assume that any address is a bus and call Hello first. Returns the id of a stub that replies. */
guint
bus_register_stub (GDBusConnection *connection)
{
  static const GDBusInterfaceVTable vtable = { on_bus_call };
  g_autoptr (GDBusNodeInfo) info =
      g_dbus_node_info_new_for_xml ("<node><interface name='" BUS "'>"
                                    "<method name='Hello'><arg type='s' direction='out'/></method>"
                                    "<method name='AddMatch'><arg type='s'/></method>"
                                    "<method name='RemoveMatch'><arg type='s'/></method>"
                                    "</interface></node>",
                                    NULL);

  return g_dbus_connection_register_object (connection, BUS_PATH, info->interfaces[0], &vtable, NULL, NULL, NULL);
}
