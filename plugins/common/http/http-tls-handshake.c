/* While a TLS handshake waits for the client, libmicrohttpd 0.9.75 retries it in every iteration, which is a busy loop.
 * So a TLS connection that has not yet sent a request is suspended whenever it has nothing to read. */

#include "http-listener-private.h"

#include <poll.h>
#include <sys/epoll.h>

constexpr int MAX_EVENTS_PER_ITERATION = 64;

void
http_handshake_begin (HttpListener *listener, HttpPeer *peer)
{
  peer->handshake = HTTP_HANDSHAKE_ACTIVE;
  peer->handshake_link.data = peer;
  g_queue_push_tail_link (&listener->active_handshakes, &peer->handshake_link);
}

void
http_handshake_end (HttpListener *listener, HttpPeer *peer)
{
  if (peer->handshake == HTTP_HANDSHAKE_SUSPENDED)
    {
      epoll_ctl (listener->handshake_epoll_fd, EPOLL_CTL_DEL, peer->socket, NULL);
      MHD_resume_connection (peer->connection);
    }
  else if (peer->handshake == HTTP_HANDSHAKE_ACTIVE)
    g_queue_unlink (&listener->active_handshakes, &peer->handshake_link);
  peer->handshake = HTTP_HANDSHAKE_DONE;
}

void
http_handshake_suspend_idle (HttpListener *listener)
{
  for (GList *link = listener->active_handshakes.head, *next; link != NULL; link = next)
    {
      HttpPeer *peer = link->data;
      struct pollfd state = { peer->socket, POLLIN | POLLOUT };

      next = link->next;
      if (poll (&state, 1, 0) == 1 && state.revents == POLLOUT
          && epoll_ctl (listener->handshake_epoll_fd, EPOLL_CTL_ADD, peer->socket,
                        &(struct epoll_event){ EPOLLIN, { peer } })
                 == 0)
        {
          g_queue_unlink (&listener->active_handshakes, link);
          peer->handshake = HTTP_HANDSHAKE_SUSPENDED;
          MHD_suspend_connection (peer->connection);
        }
    }
}

void
http_handshake_resume_ready (HttpListener *listener)
{
  struct epoll_event events[MAX_EVENTS_PER_ITERATION];
  int count = epoll_wait (listener->handshake_epoll_fd, events, G_N_ELEMENTS (events), 0);

  for (int i = 0; i < count; i++)
    {
      http_handshake_end (listener, events[i].data.ptr);
      http_handshake_begin (listener, events[i].data.ptr);
    }
}
