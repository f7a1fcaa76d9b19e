/* An echo server with a virtual thread for each connection, written as plain blocking code. See README.md. */

#include <drover/drover.h>
#include <sys/resource.h>

#define DEFAULT_PORT 7777

/* During shutdown, a connection is closed if its client sends nothing for this long. */
#define SHUTDOWN_IDLE_TIMEOUT G_TIME_SPAN_SECOND

/* Cancelled when the shutdown begins. */
static GCancellable *shutdown_cancellable;

/* Parks this thread until `socket` meets `condition`. Returns FALSE if the connection should be closed instead. The
 * first wait is cancelled when the shutdown begins. The second has a NULL cancellable, so a forced shutdown ends it. */
static gboolean
wait_for_socket (GSocket *socket, GIOCondition condition)
{
  int fd = g_socket_get_fd (socket);

  return drover_wait_for_fd (fd, condition, -1, shutdown_cancellable, NULL) != 0
         || drover_wait_for_fd (fd, condition, condition == G_IO_IN ? SHUTDOWN_IDLE_TIMEOUT : -1, NULL, NULL) != 0;
}

/* Receives or sends up to `size` bytes. Returns the byte count, or 0 at end of stream, on an error or on a timeout. */
static gsize
transfer_bytes (GSocket *socket, GIOCondition direction, char *buffer, gsize size)
{
  for (gboolean must_wait = direction == G_IO_IN; !must_wait || wait_for_socket (socket, direction); must_wait = TRUE)
    {
      g_autoptr (GError) error = NULL;
      gssize length = direction == G_IO_IN ? g_socket_receive (socket, buffer, size, NULL, &error)
                                           : g_socket_send (socket, buffer, size, NULL, &error);

      if (!g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK))
        return MAX (length, 0);
    }
  return 0;
}

static void
serve_connection (gpointer connection)
{
  GSocket *socket = g_socket_connection_get_socket (connection);
  char buffer[2048];
  gsize received;

  g_socket_set_blocking (socket, FALSE);
  while ((received = transfer_bytes (socket, G_IO_IN, buffer, sizeof buffer)) > 0)
    for (gsize offset = 0, sent; offset < received; offset += sent)
      if ((sent = transfer_bytes (socket, G_IO_OUT, buffer + offset, received - offset)) == 0)
        return;
}

static gboolean
on_incoming (GSocketService *listener, GSocketConnection *connection, GObject *source, gpointer pool)
{
  g_autoptr (GError) error = NULL;

  if (!drover_executor_execute (pool, serve_connection, g_object_ref (connection), g_object_unref, &error))
    g_printerr ("Rejected a connection: %s\n", error->message);
  return TRUE;
}

static void
print_address (GInetSocketAddress *address)
{
  g_print ("Listening on 127.0.0.1:%u\n", g_inet_socket_address_get_port (address));
}

static gboolean
run_server (guint16 port, const char *const *options, GError **error)
{
  /* RLIMIT_NOFILE limits the connections, and therefore the threads, so the pool can be unbounded. */
  static const char *const defaults[] = { "camel.threads.virtual.enabled=true", "camel.threadpool.max-queue-size=-1",
                                          NULL };
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (GSocketService) listener = g_socket_service_new ();
  g_autoptr (DroverSocketDrain) drain = drover_socket_drain_new ("echo", listener);
  g_autoptr (GSocketAddress) requested_address = g_inet_socket_address_new_from_string ("127.0.0.1", port);
  g_autoptr (GSocketAddress) bound_address = NULL;
  g_autoptr (DroverExecutor) pool = NULL;

  if (!drover_context_load (context, NULL, defaults, error) || !drover_context_load (context, NULL, options, error))
    return FALSE;

  pool = drover_executor_manager_create_pool (drover_context_get_executor_manager (context), "echo", NULL, error);
  g_socket_listener_set_backlog (G_SOCKET_LISTENER (listener), G_MAXINT);
  if (pool == NULL
      || !g_socket_listener_add_address (G_SOCKET_LISTENER (listener), requested_address, G_SOCKET_TYPE_STREAM,
                                         G_SOCKET_PROTOCOL_TCP, NULL, &bound_address, error))
    return FALSE;

  g_signal_connect (listener, "incoming", G_CALLBACK (on_incoming), pool);
  g_signal_connect_swapped (context, "started", G_CALLBACK (print_address), bound_address);
  g_signal_connect_swapped (context, "stopping", G_CALLBACK (g_cancellable_cancel), shutdown_cancellable);
  return drover_context_add_service (context, DROVER_SERVICE (drain), error) && drover_context_run (context, error);
}

static void
raise_descriptor_limit (void)
{
  struct rlimit limit;

  if (getrlimit (RLIMIT_NOFILE, &limit) == 0)
    setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  guint64 port = DEFAULT_PORT;

  if (argc > 1 && !g_ascii_string_to_unsigned (argv[1], 10, 0, G_MAXUINT16, &port, NULL))
    {
      g_printerr ("Usage: echo-server [PORT [KEY=VALUE]...]\n");
      return 2;
    }

  raise_descriptor_limit ();
  shutdown_cancellable = g_cancellable_new ();
  if (run_server ((guint16) port, (const char *const *) argv + MIN (argc, 2), &error))
    return 0;

  g_printerr ("echo-server: %s\n", error->message);
  return g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED) ? 3 : 1;
}
