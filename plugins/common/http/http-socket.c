/* Socket operations that bypass libmicrohttpd. The listener owns the listening socket, so that it can reject a
 * connection quickly and close the port without dropping a client. */

#include "http-listener-private.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <netinet/tcp.h>

constexpr guint TCP_FLAGS_OFFSET = 13;

/* Makes the listening @socket drop SYN packets. The kernel resets a connection that it completes between the last
 * accept () and the close, although the client may have sent a request by then. So handshakes are stopped first: a new
 * client retransmits its SYN, finds the port closed, and is refused. */
void
http_socket_block_new_connections (int socket)
{
  struct sock_filter program[] = {
    BPF_STMT (BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_OFFSET),
    BPF_JUMP (BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
    BPF_STMT (BPF_RET | BPF_K, 0),
    BPF_STMT (BPF_RET | BPF_K, G_MAXUINT32),
  };

  setsockopt (socket, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){ G_N_ELEMENTS (program), program },
              sizeof (struct sock_fprog));
}

void
http_socket_format_address (const struct sockaddr *address, char *text, gsize size)
{
  const struct sockaddr_in *ipv4 = (gconstpointer) address;
  const struct sockaddr_in6 *ipv6 = (gconstpointer) address;
  char host[INET6_ADDRSTRLEN] = "";

  inet_ntop (address->sa_family, address->sa_family == AF_INET ? (gconstpointer) &ipv4->sin_addr : &ipv6->sin6_addr,
             host, sizeof host);
  g_snprintf (text, size, "%s:%u", host, g_ntohs (ipv4->sin_port));
}

/* Writes a final reply with @status to a connection without TLS, where libmicrohttpd cannot reply. */
void
http_socket_send_status (int socket, guint status)
{
  g_autofree char *reply = g_strdup_printf ("HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", status,
                                            MHD_get_reason_phrase_for (status));

  send (socket, reply, strlen (reply), MSG_NOSIGNAL);
}
