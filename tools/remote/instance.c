/* Discovers running instances by their sockets, connects to them, and calls their D-Bus methods. */

#include "instance.h"

#include "text.h"
#include "values.h"

#include <drover/drover.h>
#include <stdio.h>
#include <unistd.h>

constexpr int CONNECT_TIMEOUT_MS = 5000;
constexpr guint STOPPED_SIGNAL_TIMEOUT_MS = 500;

static int
compare_pids (gconstpointer left, gconstpointer right)
{
  return (int) (*(Instance *const *) left)->pid - (int) (*(Instance *const *) right)->pid;
}

static void
add_instances_in_directory (GPtrArray *instances, const char *path)
{
  g_autoptr (GDir) directory = instances_check_directory (path, NULL) ? g_dir_open (path, 0, NULL) : NULL;
  const char *name;

  while (directory != NULL && (name = g_dir_read_name (directory)) != NULL)
    if (instances_parse_pid (name) != 0)
      {
        Instance *instance = g_new (Instance, 1);

        *instance = (Instance){ g_build_filename (path, name, NULL), instances_parse_pid (name) };
        g_ptr_array_add (instances, instance);
      }
}

/* Returns an unconnected Instance for each socket, sorted by PID. Some of their processes may be dead. */
GPtrArray *
instances_list (void)
{
  g_auto (GStrv) directories = instances_list_directories ();
  GPtrArray *instances = g_ptr_array_new_with_free_func ((GDestroyNotify) instance_free);

  for (char **directory = directories; *directory != NULL; directory++)
    add_instances_in_directory (instances, *directory);

  g_ptr_array_sort (instances, compare_pids);
  return instances;
}

void
instance_free (Instance *self)
{
  if (self->connection != NULL)
    {
      g_dbus_connection_signal_unsubscribe (self->connection, self->subscription);
      g_dbus_connection_close_sync (self->connection, NULL, NULL);
    }

  g_clear_object (&self->connection);
  g_clear_pointer (&self->context, g_variant_unref);
  g_clear_pointer (&self->shutdown_result, g_variant_unref);
  g_free (self->socket);
  g_free (self);
}

static gboolean
cancel_on_timeout (gpointer cancellable)
{
  g_cancellable_cancel (cancellable);
  return G_SOURCE_CONTINUE;
}

static void
on_result (GObject *source, GAsyncResult *result, gpointer result_pointer)
{
  *(GAsyncResult **) result_pointer = g_object_ref (result);
}

static void
on_stopped (GDBusConnection *connection, const char *sender, const char *path, const char *interface,
            const char *signal, GVariant *arguments, gpointer data)
{
  Instance *self = data;

  if (self->shutdown_result == NULL)
    self->shutdown_result = g_variant_ref (arguments);
}

/* Needs a timeout: the kernel accepts connections for a suspended process, which never completes the handshake. */
static GDBusConnection *
open_connection (const char *socket, GError **error)
{
  g_autofree char *escaped = g_dbus_address_escape_value (socket);
  g_autofree char *address = g_strconcat ("unix:path=", escaped, NULL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GAsyncResult) result = NULL;
  guint timer = g_timeout_add (CONNECT_TIMEOUT_MS, cancel_on_timeout, cancellable);

  instances_register_errors ();
  g_dbus_connection_new_for_address (address, G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT, NULL, cancellable,
                                     on_result, &result);
  while (result == NULL)
    g_main_context_iteration (NULL, TRUE);
  g_source_remove (timer);

  return g_dbus_connection_new_for_address_finish (result, error);
}

/* Connects and fetches self->context. For a dead process, removes its socket and sets DROVER_ERROR_NOT_FOUND. */
gboolean
instance_connect (Instance *self, GError **error)
{
  g_autoptr (GError) cause = NULL;
  g_autoptr (GVariant) reply = NULL;

  self->connection = open_connection (self->socket, &cause);
  if (self->connection != NULL)
    {
      self->subscription =
          g_dbus_connection_signal_subscribe (self->connection, NULL, CONTEXT_INTERFACE, "Stopped", CONTEXT_PATH, NULL,
                                              G_DBUS_SIGNAL_FLAGS_NONE, on_stopped, self, NULL);
      reply = g_dbus_connection_call_sync (self->connection, NULL, CONTEXT_PATH, PROPERTIES_INTERFACE, "GetAll",
                                           g_variant_new ("(s)", CONTEXT_INTERFACE), G_VARIANT_TYPE ("(a{sv})"),
                                           G_DBUS_CALL_FLAGS_NONE, CONNECT_TIMEOUT_MS, NULL, &cause);
    }

  if (g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED))
    instances_remove_stale_socket (self->socket);

  if (reply != NULL)
    self->context = g_variant_get_child_value (reply, 0);
  else if (g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED) || access (self->socket, F_OK) != 0)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "process %u has exited", self->pid);
  else
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_FAILED, "process %u is not responding: %s", self->pid,
                 g_error_matches (cause, G_IO_ERROR, G_IO_ERROR_CANCELLED)
                     ? "the handshake timed out; it may be suspended"
                     : cause->message);
  return reply != NULL;
}

static void
set_not_found_error (GPtrArray *connected, const char *name, GError **error)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new_null_terminated (1, NULL, TRUE);

  for (guint i = 0; i < connected->len; i++)
    g_ptr_array_add (names, (char *) values_get_text (((Instance *) connected->pdata[i])->context, "Name"));

  g_autofree char *message = connected->len > 0
                                 ? drover_describe_unknown ("instance", name, (const char *const *) names->pdata)
                                 : g_strdup ("no instance of this user is running");

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_FAILED, message);
}

/* Returns the connected instance whose PID, or else whose context name, is @name. If @name is NULL, returns the only
 * running instance. Fails unless there is exactly one match. */
Instance *
instances_find (const char *name, GError **error)
{
  g_autoptr (GPtrArray) instances = instances_list ();
  g_autoptr (GPtrArray) connected = g_ptr_array_new ();
  g_autoptr (GString) matches = g_string_new (NULL);
  g_autoptr (GError) connect_error = NULL;
  guint64 pid = 0;
  gboolean by_pid = FALSE;
  guint match_index = 0, count = 0;

  if (name != NULL && g_ascii_string_to_unsigned (name, 10, 1, G_MAXINT, &pid, NULL))
    for (guint i = 0; i < instances->len; i++)
      by_pid |= ((Instance *) instances->pdata[i])->pid == pid;

  for (guint i = 0; i < instances->len; i++)
    {
      Instance *instance = instances->pdata[i];
      g_autoptr (GError) cause = NULL;

      if (by_pid && instance->pid != pid)
        continue;
      if (!instance_connect (instance, &cause) && connect_error == NULL
          && (by_pid || cause->code != DROVER_ERROR_NOT_FOUND))
        connect_error = g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, cause->message);
      if (instance->context == NULL)
        continue;

      g_ptr_array_add (connected, instance);
      if (name == NULL || by_pid || g_str_equal (name, values_get_text (instance->context, "Name")))
        {
          g_string_append_printf (matches, "%s%u (%s)", count++ > 0 ? ", " : "", instance->pid,
                                  values_get_text (instance->context, "Name"));
          match_index = i;
        }
    }

  if (count == 1)
    return g_ptr_array_steal_index (instances, match_index);

  if (count > 1)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "several instances match; select one by its %s: %s",
                 by_pid ? "name" : "process id", matches->str);
  else if (connect_error != NULL)
    g_propagate_error (error, g_steal_pointer (&connect_error));
  else
    set_not_found_error (connected, name, error);
  return NULL;
}

/* Calls @method with no timeout, since a route may take minutes to drain. */
GVariant *
instance_call (Instance *self, const char *path, const char *interface, const char *method, GVariant *arguments,
               GError **error)
{
  return g_dbus_connection_call_sync (self->connection, NULL, path, interface, method, arguments, NULL,
                                      G_DBUS_CALL_FLAGS_NONE, G_MAXINT, NULL, error);
}

/* Waits for the Stopped signal and returns its arguments, or NULL after @timeout_ms. */
GVariant *
instance_wait_for_shutdown (Instance *self, guint timeout_ms)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  guint timer = g_timeout_add (timeout_ms, cancel_on_timeout, cancellable);

  while (self->shutdown_result == NULL && !g_cancellable_is_cancelled (cancellable))
    g_main_context_iteration (NULL, TRUE);
  g_source_remove (timer);

  return self->shutdown_result;
}

/* Prints the result of the shutdown of an instance that has disconnected, and returns the exit status for it. It still
 * waits for the Stopped signal, since a write can fail before that last message has been read. */
ExitStatus
instance_report_shutdown (Instance *self, gboolean as_json)
{
  gboolean forced;
  guint abandoned;
  gint64 duration;

  if (instance_wait_for_shutdown (self, STOPPED_SIGNAL_TIMEOUT_MS) == NULL)
    return print_error (EXIT_FAILED, "%s: process %u exited without finishing its shutdown", g_get_prgname (),
                        self->pid);

  g_variant_get (self->shutdown_result, "(bux)", &forced, &abandoned, &duration);

  g_autofree char *time = format_seconds ((double) duration / 1000);
  g_autofree char *count = abandoned > 0 ? g_strdup_printf ("%u", abandoned) : g_strdup ("nothing");

  if (as_json)
    print_json (g_variant_new_parsed ("{'State': <'stopped'>, 'Elapsed': <%x>, 'Forced': <%b>, 'Abandoned': <%u>}",
                                      duration, forced, abandoned));
  else
    printf ("Stopped in %s%s, with %s abandoned\n", time, forced ? ", by force" : "", count);
  return abandoned > 0 ? EXIT_ABANDONED : EXIT_CLEAN;
}

/* Prints @error, which may be local or remote, and returns the exit status for it. */
ExitStatus
print_gerror (GError *error)
{
  g_dbus_error_strip_remote_error (error);

  g_auto (GStrv) lines = g_strsplit (error->message, "\n", -1);

  for (char **line = lines; *line != NULL; line++)
    {
      g_autofree char *printable = escape_for_terminal (*line);

      print_error (EXIT_FAILED, "%s: %s", g_get_prgname (), printable);
    }

  if (g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED))
    return EXIT_ABANDONED;

  return error->domain == G_OPTION_ERROR || g_error_matches (error, DROVER_ERROR, DROVER_ERROR_INVALID)
                 || g_error_matches (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND)
             ? EXIT_BAD_INPUT
             : EXIT_FAILED;
}
