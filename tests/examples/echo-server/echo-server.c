/* Tests the graceful and the forced shutdown of examples/echo-server, which runs as a subprocess. */

#include "test-support.h"

#include <signal.h>
#include <sys/resource.h>

#define SOCKET_TIMEOUT_SECONDS 120

typedef struct
{
  GSubprocess *process;
  GDataInputStream *output;
  GSocketAddress *address;
} Server;

static Server
server_new (void)
{
  g_autoptr (GError) error = NULL;
  Server self = { g_subprocess_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE, &error, ECHO_SERVER, "0", NULL) };

  g_assert_no_error (error);
  self.output = g_data_input_stream_new (g_subprocess_get_stdout_pipe (self.process));
  while (self.address == NULL)
    {
      g_autofree char *line = g_data_input_stream_read_line (self.output, NULL, NULL, NULL);

      g_assert_nonnull (line);
      if (g_str_has_prefix (line, "Listening on 127.0.0.1:"))
        self.address = g_inet_socket_address_new_from_string ("127.0.0.1", strtoul (strchr (line, ':') + 1, NULL, 10));
    }
  return self;
}

static void
server_clear (Server *self)
{
  g_object_unref (self->address);
  g_object_unref (self->output);
  g_object_unref (self->process);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Server, server_clear)

static int
wait_for_exit (Server *self)
{
  g_assert_true (g_subprocess_wait (self->process, NULL, NULL));
  g_assert_true (g_subprocess_get_if_exited (self->process));
  return g_subprocess_get_exit_status (self->process);
}

static GSocket *
try_connect (Server *self)
{
  g_autoptr (GSocket) socket = g_socket_new (G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, NULL);

  g_socket_set_timeout (socket, SOCKET_TIMEOUT_SECONDS);
  return g_socket_connect (socket, self->address, NULL, NULL) ? g_steal_pointer (&socket) : NULL;
}

static void
send_byte (GSocket *client, char byte)
{
  g_assert_cmpint (g_socket_send (client, &byte, 1, NULL, NULL), ==, 1);
}

static void
assert_receives_byte (GSocket *client, char expected)
{
  char byte;

  g_assert_cmpint (g_socket_receive (client, &byte, 1, NULL, NULL), ==, 1);
  g_assert_cmpuint ((guchar) byte, ==, (guchar) expected);
}

static void
assert_end_of_stream (GSocket *client)
{
  g_assert_cmpint (g_socket_receive (client, &(char){ 0 }, 1, NULL, NULL), ==, 0);
}

static void
stop_and_wait_until_refused (Server *self)
{
  g_subprocess_send_signal (self->process, SIGTERM);
  for (GSocket *probe; (probe = try_connect (self)) != NULL; g_usleep (20 * G_TIME_SPAN_MILLISECOND))
    g_object_unref (probe);
}

static void
test_shutdown_drains_connections (void)
{
  g_auto (Server) server = server_new ();
  g_autoptr (GPtrArray) clients = g_ptr_array_new_with_free_func (g_object_unref);
#ifdef __SANITIZE_THREAD__
  guint client_count = 100;
#else
  guint client_count = get_test_size (200, 10000);
#endif

  for (guint i = 0; i < client_count; i++)
    g_ptr_array_add (clients, try_connect (&server));
  for (guint i = 0; i < client_count; i++)
    send_byte (clients->pdata[i], (char) i);

  stop_and_wait_until_refused (&server);
  for (guint i = 0; i < client_count; i++)
    assert_receives_byte (clients->pdata[i], (char) i);
  for (guint i = 0; i < client_count; i++)
    assert_end_of_stream (clients->pdata[i]);
  g_assert_cmpint (wait_for_exit (&server), ==, 0);
}

/* Sends without reading until the socket buffers are full and the server blocks in a send. Returns the byte count. */
static gsize
fill_socket_buffers (GSocket *client)
{
  static const char buffer[65536];
  gsize total = 0;

  while (g_socket_condition_timed_wait (client, G_IO_OUT, 100 * G_TIME_SPAN_MILLISECOND, NULL, NULL))
    {
      gssize sent = g_socket_send_with_blocking (client, buffer, sizeof buffer, FALSE, NULL, NULL);

      total += MAX (sent, 0);
    }
  return total;
}

static void
test_shutdown_waits_for_slow_reader (void)
{
  g_auto (Server) server = server_new ();
  g_autoptr (GSocket) client = try_connect (&server);
  gsize remaining_bytes = fill_socket_buffers (client);
  char buffer[65536];
  gssize length;

  g_socket_shutdown (client, FALSE, TRUE, NULL);
  stop_and_wait_until_refused (&server);
  while ((length = g_socket_receive (client, buffer, sizeof buffer, NULL, NULL)) > 0)
    remaining_bytes -= length;
  g_assert_cmpuint (remaining_bytes, ==, 0);
  g_assert_cmpint (wait_for_exit (&server), ==, 0);
}

static void
test_second_signal_forces_shutdown (void)
{
  g_auto (Server) server = server_new ();
  g_autoptr (GSocket) client = try_connect (&server);

  /* The client never reads, so the graceful shutdown cannot complete. */
  while (fill_socket_buffers (client) > 0)
    continue;
  stop_and_wait_until_refused (&server);
  g_subprocess_send_signal (server.process, SIGTERM);
  g_assert_cmpint (wait_for_exit (&server), ==, 3);
}

int
main (int argc, char **argv)
{
  struct rlimit limit;

  getrlimit (RLIMIT_NOFILE, &limit);
  setrlimit (RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });

  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/echo-server/shutdown-drains-connections", test_shutdown_drains_connections);
  g_test_add_func ("/echo-server/shutdown-waits-for-slow-reader", test_shutdown_waits_for_slow_reader);
  g_test_add_func ("/echo-server/second-signal-forces-shutdown", test_second_signal_forces_shutdown);
  return g_test_run ();
}
