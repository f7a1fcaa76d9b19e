/* Makes libmicrohttpd notice every end of stream. Runs on the listener's thread.
 *
 * That library uses edge-triggered epoll, and stops reading after a short read. If the end of stream has arrived
 * together with the last bytes, no further event comes, and the connection would stay open until its timeout. So a
 * second epoll set reports each client that has closed. Once its input has been read, shutting down the socket's read
 * side causes a new event, on which libmicrohttpd reads the end of stream. Replies can still be written. */

#include "http-listener-private.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

constexpr int MAX_EVENTS = 256;

/* If this fails for lack of kernel memory, the connection's timeouts still close it. */
void
http_half_close_watch (HttpListener *listener, HttpPeer *peer)
{
  struct epoll_event event = { EPOLLRDHUP | EPOLLONESHOT, { peer } };

  epoll_ctl (listener->half_close_epoll_fd, EPOLL_CTL_ADD, peer->socket, &event);
}

static void
unlink_peer (HttpListener *listener, HttpPeer *peer)
{
  if (g_steal_pointer (&peer->half_close_link.data) != NULL)
    g_queue_unlink (&listener->half_closed_peers, &peer->half_close_link);
}

/* Call it before the socket is closed: a forked child may have a copy, which would keep it in the epoll set. */
void
http_half_close_unwatch (HttpListener *listener, HttpPeer *peer)
{
  epoll_ctl (listener->half_close_epoll_fd, EPOLL_CTL_DEL, peer->socket, NULL);
  unlink_peer (listener, peer);
}

/* Adds the connections whose clients have closed to `half_closed_peers`. */
void
http_half_close_collect (HttpListener *listener)
{
  struct epoll_event events[MAX_EVENTS];
  int count = epoll_wait (listener->half_close_epoll_fd, events, MAX_EVENTS, 0);

  for (int i = 0; i < count; i++)
    {
      HttpPeer *peer = events[i].data.ptr;

      peer->half_close_link.data = peer;
      g_queue_push_tail_link (&listener->half_closed_peers, &peer->half_close_link);
    }
}

/* Causes a new event on each half-closed connection that has no unread input. */
void
http_half_close_signal_drained (HttpListener *listener)
{
  for (GList *link = listener->half_closed_peers.head, *next; link != NULL; link = next)
    {
      HttpPeer *peer = link->data;
      int unread_bytes = 0;

      next = link->next;
      if (peer->phase == HTTP_WAITING || (ioctl (peer->socket, FIONREAD, &unread_bytes) == 0 && unread_bytes > 0))
        continue;

      shutdown (peer->socket, SHUT_RD);
      unlink_peer (listener, peer);
    }
}
