/* http-load PORT PATH COUNT: sends COUNT requests for PATH over 64 loopback connections. Each expects "Hello x". */

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

constexpr int CONNECTIONS = 64;

#define EXPECTED_BODY "Hello x"

typedef struct
{
  int socket;
  gsize length;
  char reply[1024];
} Connection;

static void
check_call (gboolean ok, const char *message)
{
  if (!ok)
    g_error ("%s: %s", message, g_strerror (errno));
}

/* Reads more of the reply. Returns whether it is complete, in either Content-Length or chunked framing. */
static gboolean
receive_reply (Connection *connection)
{
  gssize count = recv (connection->socket, connection->reply + connection->length,
                       sizeof connection->reply - connection->length - 1, 0);

  check_call (count > 0, "recv failed, the server closed the connection, or the reply exceeds the buffer");
  connection->reply[connection->length += count] = '\0';
  if (connection->length >= strlen ("HTTP/1.1 200") && !g_str_has_prefix (connection->reply, "HTTP/1.1 200"))
    g_error ("expected status 200, but the reply is: %s", connection->reply);

  return g_str_has_suffix (connection->reply, "\r\n\r\n" EXPECTED_BODY)
         || g_str_has_suffix (connection->reply, EXPECTED_BODY "\r\n0\r\n\r\n");
}

static void
send_request (Connection *connection, const char *request)
{
  connection->length = 0;
  check_call (send (connection->socket, request, strlen (request), 0) == (gssize) strlen (request), "send");
}

int
main (int argc, char **argv)
{
  static Connection connections[CONNECTIONS];

  g_return_val_if_fail (argc == 4, 2);

  struct sockaddr_in address = { AF_INET, htons (g_ascii_strtoull (argv[1], NULL, 10)), { htonl (INADDR_LOOPBACK) } };
  g_autofree char *request = g_strdup_printf ("GET %s HTTP/1.1\r\nHost: 127.0.0.1:%s\r\n\r\n", argv[2], argv[1]);
  guint64 count = g_ascii_strtoull (argv[3], NULL, 10);
  guint64 request_count = 0;
  int epoll_fd = epoll_create1 (0);

  for (Connection *connection = connections; request_count < MIN (count, CONNECTIONS); connection++, request_count++)
    {
      check_call ((connection->socket = socket (AF_INET, SOCK_STREAM, 0)) >= 0, "socket");
      check_call (connect (connection->socket, (struct sockaddr *) &address, sizeof address) == 0, "connect");
      check_call (
          epoll_ctl (epoll_fd, EPOLL_CTL_ADD, connection->socket, &(struct epoll_event){ EPOLLIN, { connection } })
              == 0,
          "epoll");
      send_request (connection, request);
    }

  for (guint64 reply_count = 0; reply_count < count;)
    {
      struct epoll_event events[CONNECTIONS];
      int n_events = epoll_wait (epoll_fd, events, CONNECTIONS, -1);

      for (int i = 0; i < n_events; i++)
        if (receive_reply (events[i].data.ptr))
          {
            reply_count++;
            if (request_count++ < count)
              send_request (events[i].data.ptr, request);
          }
    }

  return 0;
}
