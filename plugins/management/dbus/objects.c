/* Exports the object tree on a connection, as GDBus subtrees. They are resolved on each call, so individual objects are
 * never registered and cannot become stale. */

#include "client.h"
#include "node.h"

static const char *const subtree_paths[N_SUBTREES + 1] = { ROOT_PATH, POOLS_PATH, FACTORIES_PATH, ROUTES_PATH };

static const char manager_xml[] =
    "<node><interface name='" MANAGER_INTERFACE "'>"
    "<method name='GetManagedObjects'><arg name='objects' type='a{oa{sa{sv}}}' direction='out'/></method>"
    "<signal name='InterfacesAdded'><arg name='object' type='o'/><arg name='interfaces' type='a{sa{sv}}'/></signal>"
    "<signal name='InterfacesRemoved'><arg name='object' type='o'/><arg name='interfaces' type='as'/></signal>"
    "</interface></node>";

static GVariant *
get_property_reply (Node *node, const char *name, GError **error)
{
  Attribute *attribute = node_find_attribute (node, name, error);

  if (attribute != NULL && attribute->needs_main_context)
    nodes_read (&node, 1);
  else if (attribute != NULL)
    attribute->value = attribute_read (attribute, node);

  if (attribute != NULL && attribute->value == NULL)
    g_set_error (error, G_DBUS_ERROR, G_DBUS_ERROR_TIMED_OUT,
                 "cannot read property %s: the program is not running its main context", name);
  return attribute != NULL && attribute->value != NULL ? g_variant_new ("(v)", attribute->value) : NULL;
}

static void
handle_properties_call (Node *node, const char *method, GVariant *arguments, GDBusMethodInvocation *invocation)
{
  g_autoptr (GVariant) value = NULL;
  g_autofree char *name = NULL;
  GVariant *reply = NULL;
  GError *error = NULL;

  if (g_str_equal (method, "GetAll"))
    {
      nodes_read (&node, 1);
      reply = g_variant_new ("(@a{sv})", node_get_values (node));
    }
  else if (g_str_equal (method, "Get"))
    {
      g_variant_get (arguments, "(ss)", NULL, &name);
      reply = get_property_reply (node, name, &error);
    }
  else
    {
      g_variant_get (arguments, "(ssv)", NULL, &name, &value);

      g_autoptr (GVariant) changes = g_variant_ref_sink (g_variant_new_parsed ("{%s: %v}", name, value));

      node_configure (node, changes, &error);
    }

  if (error != NULL)
    g_dbus_method_invocation_take_error (invocation, error);
  else
    g_dbus_method_invocation_return_value (invocation, reply);
}

static void
on_call (GDBusConnection *connection, const char *sender, const char *path, const char *interface, const char *method,
         GVariant *arguments, GDBusMethodInvocation *invocation, gpointer data)
{
  Client *client = data;

  if (client->is_closed || g_cancellable_is_cancelled (client->session->closing))
    g_dbus_method_invocation_return_error_literal (invocation, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                                                   "the context has stopped");
  else if (!bus_authorize_sender (client, sender))
    g_dbus_method_invocation_return_error_literal (invocation, G_DBUS_ERROR, G_DBUS_ERROR_ACCESS_DENIED,
                                                   "access denied: only this process's user and root may manage it");
  else if (g_str_equal (interface, MANAGER_INTERFACE))
    g_dbus_method_invocation_return_value (invocation, g_variant_new ("(@a{oa{sa{sv}}})", watch_add (client, sender)));
  else
    {
      g_autoptr (Node) node = tree_find_node (client->session, path);

      if (node == NULL)
        g_dbus_method_invocation_return_error (invocation, G_DBUS_ERROR, G_DBUS_ERROR_UNKNOWN_OBJECT,
                                               "object %s no longer exists", path);
      else if (g_str_equal (interface, PROPERTIES_INTERFACE))
        handle_properties_call (node, method, arguments, invocation);
      else
        node_call (node, method, arguments, invocation);
    }
}

/* Hides the names of pools and routes from unauthorized senders. */
static gboolean
is_hidden (Client *client, const char *sender, const char *path)
{
  gboolean is_public = g_strv_contains ((const char *[]){ ROOT_PATH, CONTEXT_PATH, NULL }, path);

  return client->is_closed || (!is_public && !bus_authorize_sender (client, sender));
}

static char **
on_enumerate (GDBusConnection *connection, const char *sender, const char *path, gpointer data)
{
  Client *client = data;
  g_autoptr (GPtrArray) nodes = tree_list_nodes (client->session, is_hidden (client, sender, path) ? "" : path);
  GPtrArray *names = g_ptr_array_new_null_terminated (1, NULL, TRUE);

  for (const NodeKind *kind = tree_kinds; kind->path != NULL && g_str_equal (path, ROOT_PATH); kind++)
    g_ptr_array_add (names, g_path_get_basename (kind->path));
  for (guint i = 0; i < nodes->len; i++)
    g_ptr_array_add (names, g_path_get_basename (((Node *) nodes->pdata[i])->path));

  return (char **) g_ptr_array_free (names, FALSE);
}

/* @object_path is the subtree's root when GDBus introspects, but the object's full path before a method call. */
static GDBusInterfaceInfo **
on_introspect (GDBusConnection *connection, const char *sender, const char *object_path, const char *name,
               gpointer data)
{
  Client *client = data;
  g_autofree char *path =
      g_build_path ("/", object_path, g_strv_contains (subtree_paths, object_path) ? name : NULL, NULL);
  g_autoptr (Node) node = !is_hidden (client, sender, path) ? tree_find_node (client->session, path) : NULL;
  g_autoptr (GDBusNodeInfo) manager =
      g_str_equal (path, ROOT_PATH) ? g_dbus_node_info_new_for_xml (manager_xml, NULL) : NULL;

  if (node == NULL && manager == NULL)
    return NULL;

  GDBusInterfaceInfo **interfaces = g_new0 (GDBusInterfaceInfo *, 2);

  interfaces[0] = node != NULL ? node_introspect (node) : g_dbus_interface_info_ref (manager->interfaces[0]);
  return interfaces;
}

static const GDBusInterfaceVTable *
on_dispatch (GDBusConnection *connection, const char *sender, const char *subtree_path, const char *interface,
             const char *name, gpointer *call_data, gpointer client)
{
  /* Without get_property and set_property, GDBus passes Properties calls to on_call () too. */
  static const GDBusInterfaceVTable vtable = { on_call };

  *call_data = client;
  return &vtable;
}

void
objects_register (Client *client)
{
  static const GDBusSubtreeVTable vtable = { on_enumerate, on_introspect, on_dispatch };

  for (gsize i = 0; i < N_SUBTREES; i++)
    client->subtree_ids[i] =
        g_dbus_connection_register_subtree (client->connection, subtree_paths[i], &vtable,
                                            G_DBUS_SUBTREE_FLAGS_DISPATCH_TO_UNENUMERATED_NODES, client, NULL, NULL);
}

void
objects_unregister (Client *client)
{
  for (gsize i = 0; i < N_SUBTREES; i++)
    g_dbus_connection_unregister_subtree (client->connection, client->subtree_ids[i]);
}
