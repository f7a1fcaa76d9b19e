/* A producer is a TcpClient. It assigns each Call, which is one message, to a Channel, which is one connection.
 *
 * A channel's lock guards the channel and all use of its socket. The client's lock guards only the client's queues and
 * counts, and is taken after a channel's. */

#pragma once

#include "tcp-private.h"

struct _TcpClient
{
  IoLoop *loop;
  DroverExecutorManager *manager;
  GNetworkAddress *address;
  TcpSettings settings;
  char *uri;

  GMutex lock;
  GQueue idle;    /* channels, the most recently used first */
  GQueue waiting; /* the suspensions of calls, while producerPoolMaxTotal channels are busy */
  guint n_channels;
  gboolean is_closed;
};

typedef struct
{
  DroverSuspension *suspension; /* NULL for no call */
  GByteArray *request;          /* NULL once a channel has taken it */
  gint64 timeout;
  gint64 deadline;
  gboolean should_close;
} Call;

typedef struct
{
  IoHandler handler;
  TcpClient *client;
  GList node;           /* the client's lock */
  gboolean is_idle;     /* the client's lock */
  gboolean is_reserved; /* a sender has taken it; set under the client's lock, and cleared under the channel's */

  GMutex lock;
  TcpStream stream;
  Call call;
  GError *write_error; /* of a write on a sender's thread */
  gboolean is_connected;
  gint64 state_start_time; /* when it began to connect, became idle or was half-closed */
  gboolean is_closing;     /* it is half-closed or closed */
} Channel;

static inline gint64
get_deadline (gint64 timeout, gint64 now)
{
  return timeout > 0 ? now + timeout : G_MAXINT64;
}

/* client.c */
void tcp_client_unref (TcpClient *self);
void tcp_call_end (Call *call, DroverValue *reply, GError *error);

/* channel.c */
gboolean tcp_channel_open_locked (TcpClient *client, Call *call, GError **error);
void tcp_channel_set_idle_locked (Channel *self, gboolean is_idle);
gboolean tcp_channel_reuse_locked (Channel *self, Call *call, gint64 now);
