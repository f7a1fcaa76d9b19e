/* A handler's socket: asynchronous connect, non-blocking receive and send, and close. */

#include "io-loop.h"

static void
on_connected (GObject *client, GAsyncResult *result, gpointer data)
{
  GCancellable *attempt = g_object_get_data (client, "attempt");
  IoHandler *self = data;
  g_autoptr (GError) error = NULL;
  g_autoptr (GSocketConnection) connection = g_socket_client_connect_finish (G_SOCKET_CLIENT (client), result, &error);

  io_loop_add_pending_connects (self->loop, -1);
  if (self->connect_cancellable == attempt)
    {
      g_clear_object (&self->connect_cancellable);
      self->connect_error = g_steal_pointer (&error);
      self->connection = g_steal_pointer (&connection);
      self->socket = self->connection != NULL ? g_object_ref (g_socket_connection_get_socket (self->connection)) : NULL;
      io_handler_schedule (self);
    }

  io_handler_unref (self);
}

/* Connects directly, ignoring the desktop's proxy settings. A later step finds `socket` or `connect_error` set. */
void
io_handler_connect (IoHandler *self, GSocketConnectable *address)
{
  g_autoptr (GSocketClient) client = g_object_new (G_TYPE_SOCKET_CLIENT, "enable-proxy", FALSE, NULL);

  self->connect_cancellable = g_cancellable_new ();
  io_loop_add_pending_connects (self->loop, 1);
  g_object_set_data_full (G_OBJECT (client), "attempt", g_object_ref (self->connect_cancellable), g_object_unref);
  g_socket_client_connect_async (client, address, self->connect_cancellable, on_connected, io_handler_ref (self));
}

/* Closes the socket, or cancels the connect that is in progress. */
void
io_handler_close_socket (IoHandler *self)
{
  g_autoptr (GCancellable) attempt = g_steal_pointer (&self->connect_cancellable);

  g_cancellable_cancel (attempt);
  io_handler_watch_socket (self, 0);
  if (self->socket != NULL)
    g_socket_close (self->socket, NULL);
  g_clear_object (&self->socket);
  g_clear_object (&self->connection);
  g_clear_error (&self->connect_error);
}

/* Returns 0 if @socket_error is G_IO_ERROR_WOULD_BLOCK, and otherwise propagates it and returns -1. Takes it. */
static gssize
ignore_would_block (GError *socket_error, GError **error)
{
  if (!g_error_matches (socket_error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK))
    {
      g_propagate_error (error, socket_error);
      return -1;
    }

  g_error_free (socket_error);
  return 0;
}

/* Returns the number of bytes read, or 0 if the read would block. Returns -1 on error, and, with @error unset, at the
 * end of the stream. */
gssize
io_receive (GSocket *socket, char *buffer, gsize size, GError **error)
{
  GError *socket_error = NULL;
  gssize count = g_socket_receive_with_blocking (socket, buffer, size, FALSE, NULL, &socket_error);

  return count > 0 ? count : count == 0 ? -1 : ignore_would_block (socket_error, error);
}

/* Returns the number of bytes written, 0 if the write would block, or -1 on error. */
gssize
io_send (GSocket *socket, const char *buffer, gsize size, GError **error)
{
  GError *socket_error = NULL;
  gssize count = g_socket_send_with_blocking (socket, buffer, size, FALSE, NULL, &socket_error);

  return count >= 0 ? count : ignore_would_block (socket_error, error);
}
