/* echo-load PORT CONNECTIONS [REQUESTS]: the client for the echo workloads. It connects to the loopback interface only.
 * It opens every connection, and then keeps one request in flight on each. A request is one line. */

#include "echo.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <sys/epoll.h>
#include <unistd.h>

constexpr int REPLY_TIMEOUT_MS = 30'000;

typedef struct
{
  int fd;
  int reply_count;
} Connection;

static void
check_call (gboolean ok, const char *operation)
{
  if (!ok)
    g_error ("Could not %s: %s", operation, g_strerror (errno));
}

static void
build_message (const Connection *connection, char *message)
{
  for (int i = 0; i < ECHO_MESSAGE_SIZE - 1; i++)
    message[i] = (char) ('@' + ((connection->fd + connection->reply_count + i) & 31));
  message[ECHO_MESSAGE_SIZE - 1] = '\n';
}

static void
send_request (const Connection *connection)
{
  char request[ECHO_MESSAGE_SIZE];

  build_message (connection, request);
  check_call (send (connection->fd, request, sizeof request, 0) == sizeof request, "send");
}

static void
receive_reply (Connection *connection)
{
  char expected[ECHO_MESSAGE_SIZE];
  char reply[ECHO_MESSAGE_SIZE];

  build_message (connection, expected);
  check_call (recv (connection->fd, reply, sizeof reply, MSG_WAITALL) == sizeof reply, "receive");
  if (memcmp (reply, expected, sizeof reply) != 0)
    g_error ("A reply differs from its request");
  connection->reply_count++;
}

static void
open_connection (Connection *connection, guint16 port, int epoll_fd)
{
  struct sockaddr_in address = { .sin_family = AF_INET,
                                 .sin_port = htons (port),
                                 .sin_addr.s_addr = htonl (INADDR_LOOPBACK) };
  struct epoll_event event = { .events = EPOLLIN, .data.ptr = connection };
  struct linger reset = { .l_onoff = 1 }; /* leaves no port in TIME_WAIT for the next round */

  connection->fd = socket (AF_INET, SOCK_STREAM, 0);
  check_call (connection->fd >= 0, "create a socket");
  check_call (setsockopt (connection->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0, "set SO_LINGER");
  check_call (connect (connection->fd, (struct sockaddr *) &address, sizeof address) == 0, "connect");
  check_call (epoll_ctl (epoll_fd, EPOLL_CTL_ADD, connection->fd, &event) == 0, "add a socket to epoll");
}

int
main (int argc, char **argv)
{
  g_autofree Connection *connections = NULL;
  int epoll_fd = epoll_create1 (0);
  guint64 port;
  guint64 count;
  guint64 requests = ECHO_REQUESTS;

  if (argc < 3 || !g_ascii_string_to_unsigned (argv[1], 10, 1, G_MAXUINT16, &port, NULL)
      || !g_ascii_string_to_unsigned (argv[2], 10, 1, G_MAXUINT16, &count, NULL)
      || (argc > 3 && !g_ascii_string_to_unsigned (argv[3], 10, 1, G_MAXINT, &requests, NULL)))
    {
      g_printerr ("Usage: echo-load PORT CONNECTIONS [REQUESTS]\n");
      return EXIT_FAILURE;
    }

  connections = g_new0 (Connection, count);
  for (guint64 i = 0; i < count; i++)
    open_connection (&connections[i], (guint16) port, epoll_fd);
  for (guint64 i = 0; i < count; i++)
    send_request (&connections[i]);

  for (guint64 unfinished = count; unfinished > 0;)
    {
      struct epoll_event events[256];
      int event_count = epoll_wait (epoll_fd, events, G_N_ELEMENTS (events), REPLY_TIMEOUT_MS);

      check_call (event_count > 0, "receive a reply before the timeout");
      for (int i = 0; i < event_count; i++)
        {
          Connection *connection = events[i].data.ptr;

          receive_reply (connection);
          if (connection->reply_count < (int) requests)
            send_request (connection);
          else
            unfinished--;
        }
    }

  return EXIT_SUCCESS;
}
