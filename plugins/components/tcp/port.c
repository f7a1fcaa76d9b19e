/* The address on which a consumer listens. No two routes may claim one port, so it has two consumers only during a
 * reload. The listening socket is then handed over from the old consumer to the new one, and meanwhile clients wait in
 * its backlog. */

#include "tcp-private.h"

#include "../../common/io/listening-socket.h"

#include <fcntl.h>
#include <unistd.h>

struct _TcpPort
{
  GMutex lock;              /* taken last */
  guint n_consumers;        /* lock */
  GSocket *handover_socket; /* lock */
};

static void
port_free (gpointer data)
{
  g_mutex_clear (&((TcpPort *) data)->lock);
  g_free (data);
}

/* Registers @consumer with the port called @name, which lives as long as the context. The lookup needs no lock, since
 * endpoints are prepared one at a time. */
TcpPort *
tcp_port_add_consumer (DroverEndpoint *consumer, const char *name)
{
  GObject *shared = drover_endpoint_get_shared (consumer);
  TcpPort *self = g_object_get_data (shared, name);

  if (self == NULL)
    {
      self = g_new0 (TcpPort, 1);
      g_mutex_init (&self->lock);
      g_object_set_data_full (shared, name, self, port_free);
    }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->n_consumers++;
  return self;
}

void
tcp_port_remove_consumer (TcpPort *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (--self->n_consumers < 2)
    g_clear_object (&self->handover_socket);
}

/* Saves @listening for the port's other consumer, and returns whether there is one to take it over. The descriptor is
 * duplicated, since one epoll set may watch the socket for both consumers. */
gboolean
tcp_port_hand_over (TcpPort *self, GSocket *listening)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* Not F_DUPFD_CLOEXEC: ThreadSanitizer would confuse its result with the last descriptor that had that number. */
  int copy = self->n_consumers > 1 && self->handover_socket == NULL ? dup (g_socket_get_fd (listening)) : -1;

  if (copy >= 0)
    {
      fcntl (copy, F_SETFD, FD_CLOEXEC);
      self->handover_socket = g_socket_new_from_fd (copy, NULL);
    }

  return self->handover_socket != NULL;
}

/* Returns the socket that was handed over, with the backlog of @settings, or else opens a new one. */
GSocket *
tcp_port_listen (TcpPort *self, GNetworkAddress *address, const TcpSettings *settings, GError **error)
{
  g_mutex_lock (&self->lock);

  g_autoptr (GSocket) socket = g_steal_pointer (&self->handover_socket);

  g_mutex_unlock (&self->lock);
  if (socket == NULL)
    {
      guint16 port = g_network_address_get_port (address);
      int fd = listening_socket_open (g_network_address_get_hostname (address), &port, settings->reuses_address,
                                      (int) settings->backlog, error);

      if (fd < 0 || (socket = g_socket_new_from_fd (fd, error)) == NULL)
        return NULL;
    }

  g_socket_set_blocking (socket, FALSE);
  g_socket_set_listen_backlog (socket, settings->backlog);
  return g_socket_listen (socket, error) ? g_steal_pointer (&socket) : NULL;
}
