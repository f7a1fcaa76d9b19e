/* Opens the listening sockets of the HTTP listener and the TCP consumer. */

#include "listening-socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

/* Returns the socket, or -1 with errno set. */
static int
bind_and_listen (const struct addrinfo *address, guint16 *port, gboolean reuses_address, int backlog)
{
  int fd = socket (address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  struct sockaddr_in6 bound = { 0 }; /* the port has the same offset in sockaddr_in */

  if (fd < 0)
    return -1;

  if (setsockopt (fd, SOL_SOCKET, SO_REUSEADDR, &(int){ reuses_address }, sizeof (int)) == 0
      && bind (fd, address->ai_addr, address->ai_addrlen) == 0 && listen (fd, backlog) == 0
      && getsockname (fd, (struct sockaddr *) &bound, &(socklen_t){ sizeof bound }) == 0)
    {
      *port = g_ntohs (bound.sin6_port);
      return fd;
    }

  int saved_errno = errno;

  close (fd);
  errno = saved_errno;
  return -1;
}

static const struct addrinfo *
choose_address (const struct addrinfo *addresses)
{
  for (const struct addrinfo *address = addresses; address != NULL; address = address->ai_next)
    if (address->ai_family == AF_INET)
      return address;

  return addresses;
}

int
listening_socket_open (const char *host, guint16 *port, gboolean reuses_address, int backlog, GError **error)
{
  g_autofree char *service = g_strdup_printf ("%u", *port);
  struct addrinfo *addresses = NULL;
  int result = getaddrinfo (host, service, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses);

  if (result != 0)
    {
      g_set_error (error, G_RESOLVER_ERROR, G_RESOLVER_ERROR_NOT_FOUND, "cannot listen on %s, port %s: %s", host,
                   service, gai_strerror (result));
      return -1;
    }

  int fd = bind_and_listen (choose_address (addresses), port, reuses_address, backlog);

  if (fd < 0)
    {
      int saved_errno = errno;

      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "cannot listen on %s, port %s: %s", host,
                   service, g_strerror (saved_errno));
    }

  freeaddrinfo (addresses);
  return fd;
}
