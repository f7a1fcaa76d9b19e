/* A daemon with no routes. It reads one line from each connection and replies with its SHA-256 checksum, after a
 * simulated delay, on a bounded pool. After SIGTERM it refuses new connections and finishes the accepted ones. A second
 * signal forces the shutdown, which abandons them.
 *
 *   daemon-example PORT [FILE…] [KEY=VALUE…]      PORT 0 selects a free port
 */

#include <drover/drover.h>
#include <sys/socket.h>

#define MAX_LINE_BYTES 4096
#define CLIENT_TIMEOUT_SECONDS 30
#define SIMULATED_WORK_DURATION (200 * G_TIME_SPAN_MILLISECOND)

static void
handle_request (gpointer connection)
{
  DroverWork *work = drover_socket_drain_get_work (connection);
  GCancellable *cancellable = drover_work_get_cancellable (work);
  char line[MAX_LINE_BYTES];
  gsize length = 0;
  gssize bytes_read = 1;

  g_socket_set_timeout (g_socket_connection_get_socket (connection), CLIENT_TIMEOUT_SECONDS);
  while (bytes_read > 0 && length < sizeof line && (length == 0 || line[length - 1] != '\n'))
    {
      bytes_read = g_input_stream_read (g_io_stream_get_input_stream (connection), line + length, sizeof line - length,
                                        cancellable, NULL);
      length += MAX (bytes_read, 0);
    }

  g_autofree char *checksum = g_compute_checksum_for_data (G_CHECKSUM_SHA256, (const guchar *) line, length);

  drover_work_end (work, bytes_read > 0 && drover_sleep (SIMULATED_WORK_DURATION, cancellable, NULL)
                             && g_output_stream_printf (g_io_stream_get_output_stream (connection), NULL, cancellable,
                                                        NULL, "%s\n", checksum));
}

static gboolean
on_incoming (GSocketService *listener, GSocketConnection *connection, GObject *source, gpointer pool)
{
  g_autoptr (GError) error = NULL;

  if (!drover_executor_execute (pool, handle_request, g_object_ref (connection), g_object_unref, &error))
    {
      g_printerr ("Rejected a connection: %s\n", error->message);
      drover_work_end (drover_socket_drain_get_work (connection), FALSE);
    }

  return TRUE;
}

static gboolean
listen_on_port (GSocketService *listener, const char *port_text, GError **error)
{
  g_autoptr (GSocketAddress) bound_address = NULL;
  guint64 port;

  if (!g_ascii_string_to_unsigned (port_text, 10, 0, G_MAXUINT16, &port, error))
    return FALSE;

  g_autoptr (GSocketAddress) address = g_inet_socket_address_new_from_string ("127.0.0.1", port);

  g_socket_listener_set_backlog (G_SOCKET_LISTENER (listener), SOMAXCONN);
  if (!g_socket_listener_add_address (G_SOCKET_LISTENER (listener), address, G_SOCKET_TYPE_STREAM,
                                      G_SOCKET_PROTOCOL_TCP, NULL, &bound_address, error))
    return FALSE;

  g_print ("Listening on port %u\n", g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (bound_address)));
  return TRUE;
}

/* A file such as daemon.properties, the environment and a KEY=VALUE argument all override the defaults here. */
static gboolean
configure_context (DroverContext *context, char **arguments, GError **error)
{
  /* With the default policy, CallerRuns, a full pool would block the main loop with a request. */
  if (!drover_context_set_default_option (context, "drover.threadpool.config[requests].rejected-policy", "Abort", error)
      || !drover_context_set_default_option (context, "drover.threadpool.config[requests].pool-size", "4", error))
    return FALSE;

  for (; *arguments != NULL && strchr (*arguments, '=') == NULL; arguments++)
    if (!drover_context_load_file (context, *arguments, error))
      return FALSE;

  return drover_context_load (context, NULL, (const char *const *) arguments, error);
}

static gboolean
run_daemon (DroverContext *context, int argc, char **argv, GError **error)
{
  g_autoptr (GSocketService) listener = g_socket_service_new ();
  g_autoptr (DroverSocketDrain) drain = drover_socket_drain_new ("checksums", listener);

  if (!configure_context (context, argv + MIN (argc, 2), error))
    return FALSE;

  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (drover_context_get_executor_manager (context),
                                                                         "requests", "requests", error);

  if (pool == NULL)
    return FALSE;

  g_signal_connect_object (listener, "incoming", G_CALLBACK (on_incoming), pool, G_CONNECT_DEFAULT);
  drover_context_handle_signals (context);
  return listen_on_port (listener, argc > 1 ? argv[1] : "0", error)
         && drover_context_add_service (context, DROVER_SERVICE (drain), error) && drover_context_run (context, error);
}

int
main (int argc, char **argv)
{
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (GError) error = NULL;

  if (run_daemon (context, argc, argv, &error))
    return 0;

  g_printerr ("%s\n", error->message);
  return g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED) ? 3 : 1;
}
