#pragma once

#include "../../common/io/io-loop.h"

#include <internal/atomic.h>

constexpr gsize TCP_READ_SIZE = 16 * 1024;

/* Closing a socket with unread input resets the connection, and the peer may then lose data that was sent to it. So a
 * socket is half-closed first, and read until the peer closes too, sends nothing for TCP_CLOSE_IDLE_TIMEOUT, or
 * TCP_CLOSE_TIMEOUT expires. */
constexpr gint64 TCP_CLOSE_IDLE_TIMEOUT = 100 * G_TIME_SPAN_MILLISECOND;
constexpr gint64 TCP_CLOSE_TIMEOUT = G_TIME_SPAN_SECOND;

/* An endpoint's options. Its connections may outlive it, so they use a copy. */
typedef struct
{
  gboolean expects_replies;
  gboolean disconnects;
  gboolean keeps_alive;
  gboolean has_no_delay;
  gboolean ends_with_nul;
  gboolean appends_delimiter;
  gint64 max_line_length;
  gint64 idle_timeout;
  const char *encoding; /* interned; NULL for UTF-8 */

  gboolean reuses_address;
  gboolean disconnects_without_reply;
  gint64 backlog;
  gint64 max_connections;
  gint64 line_timeout;

  gint64 connect_timeout;
  gint64 request_timeout;
  gboolean is_pooled;
  gint64 max_pooled;
  gint64 max_idle;
} TcpSettings;

/* stream.c: the buffered input and output of one socket. Its owner's lock guards it. */
typedef struct
{
  GByteArray *bytes; /* NULL while the buffer is empty */
  gsize start;
} TcpBuffer;

typedef struct
{
  const TcpSettings *settings;
  TcpBuffer input;
  gsize searched; /* how many bytes of the input are known to have no delimiter */
  TcpBuffer output;
} TcpStream;

typedef enum
{
  TCP_LINE_INCOMPLETE,
  TCP_LINE_COMPLETE,
  TCP_LINE_TOO_LONG,
} TcpLineState;

static inline gsize
tcp_buffer_get_length (const TcpBuffer *self)
{
  return self->bytes != NULL ? self->bytes->len - self->start : 0;
}

gboolean tcp_configure_socket (GSocket *socket, const TcpSettings *settings, GError **error);
gboolean tcp_should_close (const TcpSettings *settings, DroverExchange *exchange);
GByteArray *tcp_encode (const TcpSettings *settings, DroverValue *body, GError **error);
gboolean tcp_has_several_lines (const TcpSettings *settings, GByteArray *encoded);
gssize tcp_stream_read (TcpStream *self, GSocket *socket, gsize max_bytes, GError **error);
TcpLineState tcp_stream_find_line (TcpStream *self);
DroverValue *tcp_stream_take_line (TcpStream *self, GError **error);
void tcp_stream_drop_input (TcpStream *self);
void tcp_stream_append (TcpStream *self, GByteArray *bytes);
gssize tcp_stream_flush (TcpStream *self, GSocket *socket, GError **error);
void tcp_stream_drop_output (TcpStream *self);
void tcp_stream_clear (TcpStream *self);

/* port.c */
typedef struct _TcpPort TcpPort;

TcpPort *tcp_port_add_consumer (DroverEndpoint *consumer, const char *name);
void tcp_port_remove_consumer (TcpPort *self);
gboolean tcp_port_hand_over (TcpPort *self, GSocket *listening);
GSocket *tcp_port_listen (TcpPort *self, GNetworkAddress *address, const TcpSettings *settings, GError **error);

/* server.c */
typedef struct _TcpPeer TcpPeer;

typedef struct
{
  IoHandler handler; /* of the listening socket */
  TcpSettings settings;
  DroverExecutorManager *manager;
  char *route_id;
  TcpPort *port;                /* valid until the server has stopped */
  _Atomic gint64 closing_since; /* relaxed: when the route began to shut down, or 0 */
  _Atomic gboolean has_stopped;
  gint64 next_warning_time; /* only the I/O thread */

  /* Held while the route runs on the I/O thread, so that tcp_server_stop () can wait for that. Taken first. */
  GMutex inline_lock;

  GMutex lock;              /* taken after a peer's */
  DroverEndpoint *consumer; /* read under either lock, written under both; NULL once the server has stopped */
  GSocket *listening;       /* lock; NULL once it is closed */
  gboolean is_handed_over;  /* lock: the replacement route takes over the listening socket */
  GHashTable *peers;        /* lock */
  guint n_unfinished;       /* lock: the peers that may still give the route a line */
  GQueue ready;             /* lock: the peers that have a line, each with a reference */
  GQueue unrouted;          /* lock: an exchange for each line that a shutdown has kept from the route */
} TcpServer;

TcpServer *tcp_server_open (IoLoop *loop, DroverEndpoint *consumer, TcpPort *port, GNetworkAddress *address,
                            const TcpSettings *settings, GError **error);
void tcp_server_finish (TcpServer *self);
void tcp_server_stop (TcpServer *self);
guint tcp_server_count_pending (TcpServer *self);
TcpPeer *tcp_server_pop_ready (TcpServer *self);
gboolean tcp_server_push_ready (TcpServer *self, GList *peer_node, gboolean should_wake);
void tcp_server_wake_inline (TcpServer *self);
void tcp_server_record_peer_finished (TcpServer *self);
void tcp_server_add_unrouted (TcpServer *self, DroverExchange *exchange);
void tcp_server_remove_peer (TcpServer *self, TcpPeer *peer);
void tcp_server_warn (TcpServer *self, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* peer.c */
TcpPeer *tcp_peer_new (TcpServer *server, GSocket *socket, GError **error);
DroverExchange *tcp_peer_fetch (TcpPeer *self);
void tcp_peer_collect_unrouted (TcpPeer *self);
void tcp_peer_reply (TcpPeer *self, DroverExchange *exchange, const GError *error);

/* client.c */
typedef struct _TcpClient TcpClient;

TcpClient *tcp_client_new (IoLoop *loop, DroverEndpoint *producer, GNetworkAddress *address,
                           const TcpSettings *settings);
DroverProgress tcp_client_send (TcpClient *self, DroverExchange *exchange);
void tcp_client_close (TcpClient *self);
