/* Emits the ObjectManager and PropertiesChanged signals. A caller of GetManagedObjects is a watcher until it
 * disconnects. Only while there is a watcher are exchanges timed, and is the tree polled and compared with its previous
 * state. Signals are sent to the watchers only. */

#include "client.h"
#include "node.h"

constexpr gint64 MIN_POLL_INTERVAL_MS = 1000;

/* The poll interval is at least this multiple of the last poll's duration, which bounds CPU use for a large tree. */
constexpr gint64 POLL_INTERVAL_FACTOR = 20;

static DroverExecutorManager *
get_manager (Client *client)
{
  return drover_context_get_executor_manager (client->session->context);
}

static void
emit_to_watchers (Client *client, const char *path, const char *interface, const char *signal, GVariant *arguments)
{
  g_autoptr (GVariant) owned_arguments = g_variant_ref_sink (arguments);
  GHashTableIter iterator;
  gpointer sender;

  g_hash_table_iter_init (&iterator, client->watchers);
  while (g_hash_table_iter_next (&iterator, &sender, NULL))
    g_dbus_connection_emit_signal (client->connection, client->bus_name != NULL ? sender : NULL, path, interface,
                                   signal, owned_arguments, NULL);
}

/* @before and @after are the object's a{sa{sv}}, which has exactly one interface. */
static void
emit_properties_changed (Client *client, const char *path, GVariant *before, GVariant *after)
{
  g_autoptr (GVariant) old_values = NULL;
  g_autoptr (GVariant) values = NULL;
  g_autofree char *interface = NULL;
  g_autoptr (GVariantBuilder) changed = g_variant_builder_new (G_VARIANT_TYPE_VARDICT);
  gboolean has_changed = FALSE;
  GVariantIter iterator;
  const char *name;
  GVariant *value;

  g_variant_get_child (before, 0, "{s@a{sv}}", NULL, &old_values);
  g_variant_get_child (after, 0, "{s@a{sv}}", &interface, &values);
  g_variant_iter_init (&iterator, values);
  while (g_variant_iter_loop (&iterator, "{&sv}", &name, &value))
    {
      g_autoptr (GVariant) old_value = g_variant_lookup_value (old_values, name, NULL);

      if (old_value != NULL && g_variant_equal (old_value, value))
        continue;

      g_variant_builder_add (changed, "{sv}", name, value);
      has_changed = TRUE;
    }

  if (has_changed)
    emit_to_watchers (client, path, PROPERTIES_INTERFACE, "PropertiesChanged",
                      g_variant_new ("(sa{sv}as)", interface, changed, NULL));
}

static void
emit_interfaces_removed (gpointer path, gpointer interfaces, gpointer client)
{
  g_autofree char *interface = NULL;

  g_variant_get_child (interfaces, 0, "{s@a{sv}}", &interface, NULL);
  emit_to_watchers (client, ROOT_PATH, MANAGER_INTERFACE, "InterfacesRemoved",
                    g_variant_new_parsed ("(%o, [%s])", path, interface));
}

static void
emit_differences (Client *client, GVariant *objects)
{
  g_autoptr (GHashTable) old_objects =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_variant_unref);
  GVariantIter iterator;
  char *path;
  GVariant *interfaces;

  g_variant_iter_init (&iterator, client->last_objects);
  while (g_variant_iter_next (&iterator, "{o@a{sa{sv}}}", &path, &interfaces))
    g_hash_table_insert (old_objects, path, interfaces);

  g_variant_iter_init (&iterator, objects);
  while (g_variant_iter_loop (&iterator, "{o@a{sa{sv}}}", &path, &interfaces))
    {
      GVariant *before = g_hash_table_lookup (old_objects, path);

      if (before != NULL && !g_variant_equal (before, interfaces))
        emit_properties_changed (client, path, before, interfaces);
      else if (before == NULL)
        emit_to_watchers (client, ROOT_PATH, MANAGER_INTERFACE, "InterfacesAdded",
                          g_variant_new ("(o@a{sa{sv}})", path, interfaces));
      g_hash_table_remove (old_objects, path);
    }

  g_hash_table_foreach (old_objects, emit_interfaces_removed, client);
}

static void
cancel_poll_timer (Client *client)
{
  if (client->poll_timer != NULL)
    g_source_destroy (client->poll_timer);
  g_clear_pointer (&client->poll_timer, g_source_unref);
}

/* Reads the tree, emits signals for the differences from client->last_objects, and schedules the next poll. */
static gboolean
poll_tree (gpointer data)
{
  Client *client = data;
  gint64 start_time = g_get_monotonic_time ();
  GVariant *objects = tree_read (client->session);

  if (g_hash_table_size (client->watchers) > 0)
    emit_differences (client, objects);
  g_clear_pointer (&client->last_objects, g_variant_unref);
  client->last_objects = objects;

  gint64 duration_ms = (g_get_monotonic_time () - start_time) / 1000;

  cancel_poll_timer (client);
  client->poll_timer = g_timeout_source_new (MAX (MIN_POLL_INTERVAL_MS, duration_ms * POLL_INTERVAL_FACTOR));
  g_source_set_callback (client->poll_timer, poll_tree, client, NULL);
  g_source_attach (client->poll_timer, g_main_context_get_thread_default ());
  return G_SOURCE_REMOVE;
}

static void
on_vanished (GDBusConnection *connection, const char *sender, gpointer data)
{
  Client *client = data;

  g_hash_table_remove (client->watchers, sender);
  if (g_hash_table_size (client->watchers) == 0)
    watch_remove_all (client);
}

static void
unwatch_name (gpointer id)
{
  if (id != NULL)
    g_bus_unwatch_name (GPOINTER_TO_UINT (id));
}

/* Adds @sender as a watcher and returns the current tree, which @client owns. @sender is removed from `watchers` during
 * the poll: its reply has the whole tree, so it needs no signals for these differences. */
GVariant *
watch_add (Client *client, const char *sender)
{
  const char *key = client->bus_name != NULL ? sender : "";
  gpointer id = NULL;
  g_autofree char *old_key = NULL;

  if (client->watchers == NULL)
    {
      client->watchers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, unwatch_name);
      drover_executor_manager_begin_timing (get_manager (client));
    }

  if (!g_hash_table_steal_extended (client->watchers, key, (gpointer *) &old_key, &id) && client->bus_name != NULL)
    id = GUINT_TO_POINTER (g_bus_watch_name_on_connection (client->connection, sender, G_BUS_NAME_WATCHER_FLAGS_NONE,
                                                           NULL, on_vanished, client, NULL));
  poll_tree (client);
  g_hash_table_insert (client->watchers, g_strdup (key), id);
  return client->last_objects;
}

void
watch_remove_all (Client *client)
{
  if (client->watchers == NULL)
    return;

  cancel_poll_timer (client);
  g_clear_pointer (&client->watchers, g_hash_table_unref);
  g_clear_pointer (&client->last_objects, g_variant_unref);
  drover_executor_manager_end_timing (get_manager (client));
}
