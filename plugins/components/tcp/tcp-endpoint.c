/* The netty endpoint: lines of text over TCP, with the name and options of Camel's Netty component. */

#include "tcp-private.h"

#include "../../common/invalid-error.h"

#define DROVER_TYPE_TCP_LOOP (drover_tcp_loop_get_type ())
G_DECLARE_FINAL_TYPE (DroverTcpLoop, drover_tcp_loop, DROVER, TCP_LOOP, GObject)

#define DROVER_TYPE_TCP_ENDPOINT (drover_tcp_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverTcpEndpoint, drover_tcp_endpoint, DROVER, TCP_ENDPOINT, DroverEndpoint)

constexpr gint64 MAX_LINE_LENGTH_LIMIT = 256 * 1024 * 1024;

/* The IoLoop of a context, as a service. Stopping it closes the remaining connections. */
struct _DroverTcpLoop
{
  GObject parent_instance;
  IoLoop *loop;
};

static gboolean
open_loop (DroverService *service, GError **error)
{
  io_loop_set_closing (DROVER_TCP_LOOP (service)->loop, FALSE);
  return TRUE;
}

static gboolean
close_loop (DroverService *service, GError **error)
{
  io_loop_set_closing (DROVER_TCP_LOOP (service)->loop, TRUE);
  return TRUE;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->start = open_loop;
  iface->stop = close_loop;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverTcpLoop, drover_tcp_loop, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init))

static void
drover_tcp_loop_finalize (GObject *object)
{
  io_loop_unref (DROVER_TCP_LOOP (object)->loop);
  G_OBJECT_CLASS (drover_tcp_loop_parent_class)->finalize (object);
}

static void
drover_tcp_loop_class_init (DroverTcpLoopClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_tcp_loop_finalize;
}

static void
drover_tcp_loop_init (DroverTcpLoop *self)
{
  self->loop = io_loop_new ("tcp");
}

struct _DroverTcpEndpoint
{
  DroverEndpoint parent_instance;
  char *address_text;
  char *host;
  gint64 port;
  gboolean is_textline;
  char *encoding;
  gint64 max_threads;
  int protocol;
  TcpSettings settings;

  GNetworkAddress *address;
  TcpClient *client;
  TcpPort *listening_port;
  GMutex lock;
  TcpServer *server; /* lock, since a consumer task that outlives a forced shutdown may still fetch */
};

G_DEFINE_FINAL_TYPE (DroverTcpEndpoint, drover_tcp_endpoint, DROVER_TYPE_ENDPOINT)

#define OPTION(names, TYPE, field, ...) DROVER_OPTION (names, TYPE, DroverTcpEndpoint, field, __VA_ARGS__)

static const DroverOption options[] = {
  OPTION ("address", TEXT, address_text, NULL, "tcp://HOST:PORT"),
  OPTION ("protocol", CHOICE, protocol, NULL, "The protocol, with host and port instead of address", "tcp"),
  OPTION ("host", TEXT, host, NULL, "The host to connect to or to listen on"),
  OPTION ("port", COUNT, port, NULL, "The port to connect to or to listen on"),
  OPTION ("textline", BOOLEAN, is_textline, "false", "Must be true: a message is a line of text"),
  OPTION ("sync", BOOLEAN, settings.expects_replies, "true", "Whether each line gets a reply"),
  OPTION ("delimiter", CHOICE, settings.ends_with_nul, "LINE", "The line delimiter", "LINE NULL"),
  OPTION ("autoAppendDelimiter", BOOLEAN, settings.appends_delimiter, "true",
          "Whether the delimiter is appended to a body that lacks it"),
  OPTION ("decoderMaxLineLength", COUNT, settings.max_line_length, "1024", "The maximum bytes in a received line"),
  OPTION ("encoding", TEXT, encoding, "UTF-8", "The character set of the lines"),
  OPTION ("disconnect", BOOLEAN, settings.disconnects, "false", "Whether a connection is closed after one message"),
  OPTION ("idleTimeout", DURATION, settings.idle_timeout, "5m",
          "The time after which an idle connection is closed; 0 for never"),
  OPTION ("keepAlive", BOOLEAN, settings.keeps_alive, "true", "Whether SO_KEEPALIVE is set, to probe idle connections"),
  OPTION ("tcpNoDelay", BOOLEAN, settings.has_no_delay, "true",
          "Whether TCP_NODELAY is set, to send short lines at once"),

  OPTION ("maximumPoolSize", COUNT, max_threads, NULL,
          "The maximum number of threads that run a consumer's route; by default twice the CPUs plus one"),
  OPTION ("maxConnections", COUNT, settings.max_connections, "10000",
          "The maximum number of a consumer's connections; further ones are closed at once"),
  OPTION ("lineTimeout", DURATION, settings.line_timeout, "30s",
          "The timeout for a client to finish a line, or to read more of its replies; 0 for none"),
  OPTION ("disconnectOnNoReply", BOOLEAN, settings.disconnects_without_reply, "true",
          "Whether the connection is closed if the route ends without a body"),
  OPTION ("backlog", COUNT, settings.backlog, "4096", "How many connections may wait to be accepted"),
  OPTION ("reuseAddress", BOOLEAN, settings.reuses_address, "true",
          "Whether SO_REUSEADDR is set, to listen again right after a shutdown"),

  OPTION ("connectTimeout", DURATION, settings.connect_timeout, "10s", "A producer's timeout for connecting"),
  OPTION ("requestTimeout", DURATION, settings.request_timeout, "60s",
          "The timeout for a send and its reply; 0 for none"),
  OPTION ("producerPoolEnabled", BOOLEAN, settings.is_pooled, "true", "Whether a producer reuses connections"),
  OPTION ("producerPoolMaxTotal producerPoolMaxActive", INTEGER, settings.max_pooled, "-1",
          "The maximum number of a producer's connections, beyond which a send waits; -1 for no limit"),
  OPTION ("producerPoolMaxIdle", COUNT, settings.max_idle, "100", "The maximum number of idle connections to keep"),

  DROVER_OPTIONS_ONLY ("ssl clientMode transferExchange broadcast reuseChannel bridgeErrorHandler needClientAuth "
                       "allowSerializedHeaders useByteBuf",
                       "false"),
  DROVER_OPTIONS_ONLY ("producerPoolBlockWhenExhausted", "true"),
  DROVER_OPTIONS_IGNORED ("allowDefaultCodec bossCount workerCount nativeTransport usingExecutorService "
                          "lazyChannelCreation receiveBufferSize receiveBufferSizePredictor sendBufferSize "
                          "producerPoolMinIdle producerPoolMinEvictableIdle shutdownTimeout noReplyLogLevel "
                          "serverExceptionCaughtLogLevel serverClosedChannelExceptionCaughtLogLevel"),
  { NULL },
};

static GNetworkAddress *
parse_address (DroverTcpEndpoint *self)
{
  const char *text = self->address_text;

  if (text == NULL)
    return self->host != NULL && self->port > 0 && self->port <= G_MAXUINT16
               ? G_NETWORK_ADDRESS (g_network_address_new (self->host, self->port))
               : NULL;

  if (!g_str_has_prefix (text, "tcp:"))
    return NULL;

  text += strlen ("tcp:");

  g_autofree char *normalized = g_strconcat ("tcp://", text + strspn (text, "/"), NULL);
  g_autoptr (GUri) uri = g_uri_parse (normalized, G_URI_FLAGS_NONE, NULL);

  return uri != NULL && *g_uri_get_host (uri) != '\0' && g_uri_get_port (uri) > 0 && g_uri_get_userinfo (uri) == NULL
             ? G_NETWORK_ADDRESS (g_network_address_new (g_uri_get_host (uri), g_uri_get_port (uri)))
             : NULL;
}

/* Lines are split at a delimiter byte before they are decoded, so @encoding must encode delimiters as ASCII does. */
static gboolean
is_ascii_compatible (const char *encoding)
{
  gsize length = 0;
  g_autofree char *converted = g_convert ("\r\n", 2, encoding, "UTF-8", NULL, &length, NULL);

  return converted != NULL && length == 2 && g_str_equal (converted, "\r\n");
}

static gboolean
validate_options (DroverTcpEndpoint *self, GError **error)
{
  if (self->address == NULL)
    return set_invalid_error (error, "the address must be tcp://HOST:PORT");
  if (!self->is_textline)
    return set_invalid_error (error, "textline=true is required: lines of text are the only supported codec");
  if (!is_ascii_compatible (self->encoding))
    return set_invalid_error (error, "encoding \"%s\" is not a known character set that extends ASCII", self->encoding);
  if (self->settings.max_line_length > MAX_LINE_LENGTH_LIMIT)
    return set_invalid_error (error, "decoderMaxLineLength must be at most 256 MiB, not %" G_GINT64_FORMAT,
                              self->settings.max_line_length);
  if (self->max_threads == 0 || self->settings.max_connections == 0)
    return set_invalid_error (error, "%s must be at least 1, not 0",
                              self->max_threads == 0 ? "maximumPoolSize" : "maxConnections");
  return TRUE;
}

static IoLoop *
get_loop (DroverEndpoint *endpoint)
{
  return DROVER_TCP_LOOP (drover_endpoint_get_shared (endpoint))->loop;
}

static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverTcpEndpoint *self = DROVER_TCP_ENDPOINT (endpoint);

  self->address = parse_address (self);
  if (!validate_options (self, error))
    return FALSE;

  if (g_ascii_strcasecmp (self->encoding, "UTF-8") != 0)
    self->settings.encoding = g_intern_string (self->encoding);
  if (!consumes)
    {
      self->client = tcp_client_new (get_loop (endpoint), endpoint, self->address, &self->settings);
      return TRUE;
    }

  g_autofree char *name = g_strdup_printf ("tcp://%s:%u", g_network_address_get_hostname (self->address),
                                           g_network_address_get_port (self->address));

  /* A client that gets no reply cannot know that a line has failed. */
  if (!self->settings.expects_replies)
    drover_endpoint_set_redelivers (endpoint, FALSE);

  drover_endpoint_set_exclusive_name (endpoint, name);
  self->listening_port = tcp_port_add_consumer (endpoint, name);
  drover_endpoint_set_concurrency (endpoint,
                                   self->max_threads > 0 ? self->max_threads : 2 * drover_get_cpu_count () + 1);
  return TRUE;
}

static DroverProgress
send_line (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  return tcp_client_send (DROVER_TCP_ENDPOINT (endpoint)->client, exchange);
}

#define LOCK(endpoint)                                                                                                 \
  DroverTcpEndpoint *self = DROVER_TCP_ENDPOINT (endpoint);                                                            \
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock)

static gboolean
start_consumer (DroverEndpoint *endpoint, GError **error)
{
  LOCK (endpoint);

  self->server =
      tcp_server_open (get_loop (endpoint), endpoint, self->listening_port, self->address, &self->settings, error);
  return self->server != NULL;
}

/* Suspending needs no action: a suspended route fetches nothing, so its clients' lines stay buffered. */
static void
set_intake (DroverEndpoint *endpoint, DroverIntake intake)
{
  LOCK (endpoint);

  if (intake == DROVER_INTAKE_DRAINING && self->server != NULL)
    tcp_server_finish (self->server);
}

static TcpPeer *
pop_ready_peer (DroverEndpoint *endpoint)
{
  LOCK (endpoint);

  return self->server != NULL ? tcp_server_pop_ready (self->server) : NULL;
}

static DroverExchange *
fetch_line (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  for (TcpPeer *peer; (peer = pop_ready_peer (endpoint)) != NULL;)
    {
      DroverExchange *exchange = tcp_peer_fetch (peer);

      if (exchange != NULL)
        {
          *ack_handle = peer;
          return exchange;
        }

      tcp_peer_reply (peer, NULL, NULL);
    }

  return NULL;
}

static void
send_reply (DroverEndpoint *endpoint, gpointer ack_handle, DroverExchange *exchange, const GError *error)
{
  tcp_peer_reply (ack_handle, exchange, error);
}

static guint
get_pending (DroverEndpoint *endpoint)
{
  LOCK (endpoint);

  return self->server != NULL ? tcp_server_count_pending (self->server) : 0;
}

static TcpServer *
steal_server (DroverEndpoint *endpoint)
{
  LOCK (endpoint);

  return g_steal_pointer (&self->server);
}

/* Must not hold the lock: tcp_server_stop () waits for the I/O thread to leave the route, which may yet call fetch. */
static void
stop_consumer (DroverEndpoint *endpoint)
{
  TcpServer *server = steal_server (endpoint);

  g_clear_pointer (&server, tcp_server_stop);
}

static void
drover_tcp_endpoint_finalize (GObject *object)
{
  DroverTcpEndpoint *self = DROVER_TCP_ENDPOINT (object);

  g_clear_pointer (&self->client, tcp_client_close);
  g_clear_pointer (&self->listening_port, tcp_port_remove_consumer);
  g_clear_object (&self->address);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_tcp_endpoint_parent_class)->finalize (object);
}

static void
drover_tcp_endpoint_class_init (DroverTcpEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_tcp_endpoint_finalize;
  endpoint_class->options = options;
  endpoint_class->shared_type = DROVER_TYPE_TCP_LOOP;
  endpoint_class->prepare = prepare;
  endpoint_class->send = send_line;
  endpoint_class->start = start_consumer;
  endpoint_class->set_intake = set_intake;
  endpoint_class->fetch = fetch_line;
  endpoint_class->reply = send_reply;
  endpoint_class->get_pending = get_pending;
  endpoint_class->stop = stop_consumer;
}

static void
drover_tcp_endpoint_init (DroverTcpEndpoint *self)
{
  g_mutex_init (&self->lock);
}

static const DroverPluginName others[] = {
  { "netty4", "The same as netty, as Camel 2 named it", drover_tcp_endpoint_get_type },
  { NULL },
};

DROVER_DEFINE_PLUGIN (COMPONENT, "netty", "Lines of text over TCP", drover_tcp_endpoint_get_type, .others = others)
