#pragma once

#include "http-listener.h"

#include <internal/atomic.h>
#include <netinet/in.h>

typedef enum
{
  HTTP_IDLE,    /* until a request's headers are complete */
  HTTP_READING, /* the request's body */
  HTTP_WAITING, /* for the handler's reply */
  HTTP_WRITING,
  HTTP_CLOSING,
  HTTP_N_PHASES,
} HttpPhase;

typedef enum
{
  HTTP_HANDSHAKE_DONE, /* or the connection has no TLS */
  HTTP_HANDSHAKE_ACTIVE,
  HTTP_HANDSHAKE_SUSPENDED,
} HttpHandshakeState;

typedef struct _HttpCall HttpCall;

/* A client's connection. Only the listener's thread uses it. */
typedef struct
{
  GList link; /* in the listener's list for `phase`, which is sorted by `phase_start_time` */
  HttpPhase phase;
  gint64 phase_start_time;
  struct MHD_Connection *connection;
  int socket;
  HttpCall *call;
  HttpHandshakeState handshake;
  GList handshake_link;
  GList half_close_link; /* `data` is set while it is in the listener's `half_closed_peers` */
  char remote_address[INET6_ADDRSTRLEN + sizeof ":65535"];
} HttpPeer;

struct _HttpListener
{
  HttpLimits limits;
  const HttpHandler *handler;
  gpointer data;
  gboolean is_secure;
  guint16 port;
  int socket;
  int wakeup_fd;
  _Atomic gboolean is_draining;
  _Atomic gssize buffered_bytes; /* relaxed: the total size of the bodies of requests that are not yet freed */

  /* Only the listener's thread uses these. */
  struct MHD_Daemon *daemon;
  GQueue peers[HTTP_N_PHASES];
  guint n_peers;
  GQueue active_handshakes;
  int handshake_epoll_fd;  /* watches the sockets of suspended handshakes */
  int half_close_epoll_fd; /* watches every socket for its end of stream */
  GQueue half_closed_peers;
  guint n_deferred; /* the requests of this iteration to which the handler has not replied yet */
  gint64 now;
  gint64 drain_start_time;    /* 0 until this thread has seen `is_draining` */
  gint64 accept_paused_until; /* set when accept4 () runs out of descriptors or memory */
  gboolean is_listening;
  gboolean is_drained;      /* no further request can begin */
  gboolean is_closed;       /* no request reaches the handler any more */
  GPtrArray *spare_replies; /* swapped with `replies` at each delivery */

  GMutex lock;
  GPtrArray *replies;     /* lock: the calls to which other threads have replied; NULL once delivery has ended */
  guint wakeup_threshold; /* lock: the length of `replies` at which to signal `wakeup_fd`; 0 if the thread is awake */
};

/* Returns the size of a connection's buffer, which must hold the headers of both the request and the reply. */
static inline gsize
http_listener_get_connection_memory (HttpListener *self)
{
  return 2 * MAX (self->limits.max_header_size, HTTP_DEFAULT_MAX_HEADER_SIZE);
}

/* http-listener.c */
void http_listener_post (HttpListener *self, HttpRequest *request);

/* http-tls-handshake.c */
void http_handshake_begin (HttpListener *listener, HttpPeer *peer);
void http_handshake_end (HttpListener *listener, HttpPeer *peer);
void http_handshake_suspend_idle (HttpListener *listener);
void http_handshake_resume_ready (HttpListener *listener);

/* http-half-close.c */
void http_half_close_watch (HttpListener *listener, HttpPeer *peer);
void http_half_close_unwatch (HttpListener *listener, HttpPeer *peer);
void http_half_close_collect (HttpListener *listener);
void http_half_close_signal_drained (HttpListener *listener);

/* http-socket.c */
void http_socket_block_new_connections (int socket);
void http_socket_format_address (const struct sockaddr *address, char *text, gsize size);
void http_socket_send_status (int socket, guint status);

/* http-request.c: libmicrohttpd's callbacks, and the operations of the event loop on connections. */
void http_peer_notify (gpointer data, struct MHD_Connection *connection, gpointer *context,
                       enum MHD_ConnectionNotificationCode code);
gpointer http_call_new (gpointer data, const char *target, struct MHD_Connection *connection);
enum MHD_Result http_call_advance (gpointer listener, struct MHD_Connection *connection, const char *path,
                                   const char *method, const char *version, const char *data, size_t *length,
                                   gpointer *call);
void http_call_end (gpointer listener, struct MHD_Connection *connection, gpointer *call,
                    enum MHD_RequestTerminationCode code);
void http_call_deliver (HttpCall *self);
void http_peer_close (HttpListener *listener, HttpPeer *self);
void http_peer_reply_unavailable (HttpListener *listener, HttpPeer *self);
