/* The platform-http, jetty and netty-http endpoints: options, URI parsing and the plugin descriptor. */

#include "server-private.h"

#include "../../common/invalid-error.h"

#define OPTION(names, TYPE, field, ...) DROVER_OPTION (names, TYPE, Consumer, field, __VA_ARGS__)
#define PORT_OPTION(names, TYPE, field, ...) OPTION (names, TYPE, port_options.field, __VA_ARGS__)

#define SHARED_OPTIONS                                                                                                 \
  OPTION ("httpMethodRestrict", TEXT, methods_text, NULL, "The methods that it accepts, comma-separated"),             \
      OPTION ("matchOnUriPrefix", BOOLEAN, matches_prefix, "false",                                                    \
              "Whether it also matches the paths below its own"),                                                      \
      OPTION ("muteException", BOOLEAN, mutes_errors, "true", "Whether an error reply omits the exception's message"), \
      OPTION ("traceEnabled", BOOLEAN, routes_trace, "false", "Whether it accepts the method TRACE"),                  \
      OPTION ("requestTimeout continuationTimeout", DURATION, request_timeout, NULL,                                   \
              "How long a client waits for the route before it gets 504; by default there is no limit"),               \
      OPTION ("concurrentConsumers", COUNT, concurrency, "20",                                                         \
              "The maximum number of requests that run steps at once; a suspended request does not count"),            \
      OPTION ("maxQueued", COUNT, max_queued, NULL,                                                                    \
              "How many requests may wait beyond maxInFlight before the next gets 503; by default maxInFlight"),       \
      PORT_OPTION ("maxBodySize maxRequestSize chunkedMaxContentLength", COUNT, limits.max_body_size,                  \
                   G_STRINGIFY (HTTP_DEFAULT_MAX_BODY_SIZE), "The maximum bytes in a body; a larger one gets 413"),    \
      PORT_OPTION ("maxHeaderSize requestHeaderSize", COUNT, limits.max_header_size,                                   \
                   G_STRINGIFY (HTTP_DEFAULT_MAX_HEADER_SIZE),                                                         \
                   "The maximum bytes in the request line and headers; a larger request gets 431"),                    \
      PORT_OPTION ("maxConnections", COUNT, limits.max_connections, G_STRINGIFY (HTTP_DEFAULT_MAX_CONNECTIONS),        \
                   "The maximum number of connections to the port; further ones are rejected"),                        \
      PORT_OPTION ("idleTimeout", DURATION, limits.idle_timeout, G_STRINGIFY (HTTP_DEFAULT_TIMEOUT_MILLISECONDS),      \
                   "The timeout for receiving the headers of a connection's next request"),                            \
      PORT_OPTION ("readTimeout", DURATION, limits.read_timeout, G_STRINGIFY (HTTP_DEFAULT_TIMEOUT_MILLISECONDS),      \
                   "The timeout for receiving the body, after the headers"),                                           \
      PORT_OPTION ("sslCertificate", TEXT, certificate_file, NULL, "A PEM file with the certificate and its chain"),   \
      PORT_OPTION ("sslKey", TEXT, key_file, NULL,                                                                     \
                   "A PEM file with the private key, unless that is in sslCertificate"),                               \
      PORT_OPTION ("keyStore keyStoreResource keyStoreFile", TEXT, key_store, NULL,                                    \
                   "A PKCS #12 file, instead of sslCertificate and sslKey"),                                           \
      PORT_OPTION ("keyStorePassword passphrase sslPassword sslKeyPassword", TEXT, password, NULL,                     \
                   "The password of keyStore, or of the private key")

static const DroverOption platform_options[] = {
  OPTION ("path", TEXT, address, NULL, "The path, in which {name} matches one segment and a final * any remainder",
          .required = TRUE),
  OPTION ("consumes", TEXT, consumes, NULL, "The media types that it accepts; any other gets 415"),
  OPTION ("produces", TEXT, produces, NULL, "The media types of its replies; a client that accepts none gets 406"),
  PORT_OPTION ("host", TEXT, host, "0.0.0.0",
               "The address to listen on. Each of these options is also camel.server.NAME"),
  PORT_OPTION ("port", COUNT, number, "8080", "The port; 0 for any free port"),
  OPTION ("contextPath", TEXT, context_path, "/", "The prefix of each route's path; camel.server.path"),
  OPTION ("enabled", BOOLEAN, is_enabled, "true",
          "Whether the server is enabled; if not, a platform-http route is an error"),
  PORT_OPTION ("staticEnabled", BOOLEAN, serves_files, "false",
               "Whether pages, scripts, styles, images and fonts are served where no route matches"),
  PORT_OPTION ("staticSourceDir", TEXT, files_directory, ".", "The directory of the static files"),
  PORT_OPTION ("staticContextPath", TEXT, files_path, "/", "The path under which the static files are served"),
  OPTION ("useGlobalSslContextParameters", BOOLEAN, uses_global_keys, NULL,
          "Whether it uses TLS; by default, it does if there is a certificate"),
  OPTION ("sslEnabled", BOOLEAN, has_global_keys, NULL, "If false, it does not use TLS; camel.ssl.enabled"),
  SHARED_OPTIONS,
  DROVER_OPTIONS_IGNORED ("useStreaming useBodyHandler populateBodyWithForm serverRequestValidation fileUploadEnabled "
                          "fileUploadDirectory keyStoreType"),
  DROVER_OPTIONS_ONLY ("useCookieHandler returnHttpRequestHeaders handleWriteResponseError bridgeErrorHandler "
                       "authenticationEnabled mcpEnabled",
                       "false"),
  { NULL },
};

static const DroverOption jetty_options[] = {
  OPTION ("httpUri", TEXT, address, NULL, "The address to listen on, such as http://0.0.0.0:8080/path",
          .required = TRUE),
  OPTION ("optionsEnabled", BOOLEAN, routes_options, "false", "Whether the route gets the method OPTIONS"),
  SHARED_OPTIONS,
  DROVER_OPTIONS_IGNORED ("async useContinuation chunked disableStreamCache eagerCheckContentAvailable enableJmx "
                          "logException minThreads maxThreads requestBufferSize responseBufferSize sendDateHeader "
                          "sendServerVersion"),
  DROVER_OPTIONS_ONLY ("sessionSupport enableCORS enableMultipartFilter transferException bridgeErrorHandler", "false"),
  DROVER_OPTIONS_ONLY ("mapHttpMessageBody mapHttpMessageHeaders mapHttpMessageFormUrlEncodedBody", "true"),
  { NULL },
};

static const DroverOption netty_options[] = {
  OPTION ("httpUri", TEXT, address, NULL, "The address to listen on, such as http://0.0.0.0:8080/path",
          .required = TRUE),
  PORT_OPTION ("ssl", BOOLEAN, is_secure, "false", "Whether it uses TLS, which https:// also enables"),
  SHARED_OPTIONS,
  DROVER_OPTIONS_IGNORED (
      "backlog bossCount workerCount usingExecutorService maximumPoolSize nativeTransport keepAlive bridgeEndpoint "
      "reuseAddress tcpNoDelay receiveBufferSize sendBufferSize maxChunkSize maxInitialLineLength "
      "disableStreamCache send503whenSuspended logWarnOnBadRequest keyStoreFormat"),
  DROVER_OPTIONS_ONLY ("compression disconnect needClientAuth urlDecodeHeaders transferException bridgeErrorHandler",
                       "false"),
  DROVER_OPTIONS_ONLY ("mapHeaders sync", "true"),
  { NULL },
};

typedef struct
{
  DroverEndpointClass parent_class;
  Dialect dialect;
} ConsumerClass;

static gpointer parent_class;

static gboolean
parse_platform_address (Consumer *self, GError **error)
{
  PortOptions *port = &self->port_options;
  gboolean has_keys = port->certificate_file != NULL || port->key_store != NULL;

  port->is_secure = self->has_global_keys && (self->uses_global_keys >= 0 ? self->uses_global_keys : has_keys);
  self->path = g_build_path ("/", "/", self->context_path, self->address, NULL);
  return self->is_enabled || set_invalid_error (error, "the HTTP server is disabled: camel.server.enabled is false");
}

static gboolean
parse_url (Consumer *self, GError **error)
{
  PortOptions *port = &self->port_options;
  g_autofree char *url = g_strconcat (strstr (self->address, "://") == NULL ? "http://" : "", self->address, NULL);
  g_autofree char *scheme = NULL;
  int number;

  if (!g_uri_split (url, G_URI_FLAGS_ENCODED_PATH, &scheme, NULL, &port->host, &number, &self->path, NULL, NULL, NULL)
      || port->host == NULL || *port->host == '\0'
      || (g_strcmp0 (scheme, "http") != 0 && g_strcmp0 (scheme, "https") != 0))
    return set_invalid_error (error, "httpUri must have the form http://0.0.0.0:8080/path");

  port->is_secure |= g_str_equal (scheme, "https");
  port->number = number >= 0 ? number : port->is_secure ? 443 : 80;
  return port->is_secure || (port->certificate_file == NULL && port->key_store == NULL)
         || set_invalid_error (error, "sslCertificate or keyStore is set, but httpUri does not begin with https://");
}

static gboolean
parse_methods (Consumer *self, GError **error)
{
  if (self->methods_text == NULL)
    return TRUE;

  g_autofree char *upper = g_ascii_strup (self->methods_text, -1);

  self->methods = g_strsplit (upper, ",", -1);
  for (char **method = self->methods; *method != NULL; method++)
    if (!http_is_token (g_strstrip (*method)))
      return set_invalid_error (error, "httpMethodRestrict \"%s\" must be comma-separated methods, such as GET,POST",
                                self->methods_text);

  return *self->methods != NULL
         || set_invalid_error (error, "httpMethodRestrict is empty: it must name at least one method");
}

/* Claims the port, path, methods and media types, so that a second route with the same ones fails to load. */
static void
claim_address (Consumer *self)
{
  g_autoptr (GString) name = g_string_new (NULL);

  if (self->dialect != DIALECT_PLATFORM)
    g_string_printf (name, "%s:%" G_GINT64_FORMAT, self->port_options.host, self->port_options.number);
  for (char **segment = self->pattern.segments; *segment != NULL; segment++)
    g_string_append_printf (name, "/%s", **segment == '{' ? "{}" : *segment);
  g_string_append (name, self->pattern.is_prefix ? "/*" : self->pattern.n_segments == 0 ? "/" : "");
  for (char **method = self->methods; method != NULL && *method != NULL; method++)
    g_string_append_printf (name, " %s", *method);
  if (self->consumes != NULL)
    g_string_append_printf (name, " %s", self->consumes);

  drover_endpoint_set_exclusive_name (&self->parent_instance, name->str);
}

/* Returns the name of a limit that is 0, or NULL. */
static const char *
find_zero_limit (Consumer *self)
{
  const HttpLimits *limits = &self->port_options.limits;

  if (self->concurrency == 0)
    return "concurrentConsumers";
  if (limits->max_body_size == 0)
    return "maxBodySize";
  if (limits->max_header_size == 0)
    return "maxHeaderSize";
  return limits->max_connections == 0 ? "maxConnections" : NULL;
}

static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  Consumer *self = (Consumer *) endpoint;
  PortOptions *port = &self->port_options;

  self->dialect = ((ConsumerClass *) G_OBJECT_GET_CLASS (self))->dialect;
  self->routes_options |= self->dialect != DIALECT_JETTY;
  if (!(self->dialect == DIALECT_PLATFORM ? parse_platform_address : parse_url) (self, error)
      || !parse_methods (self, error) || !pattern_init (&self->pattern, self->path, self->matches_prefix, error))
    return FALSE;

  if (port->number > G_MAXUINT16)
    return set_invalid_error (error, "port must be at most 65535, not %" G_GINT64_FORMAT, port->number);
  if (port->is_secure && (port->certificate_file == NULL) == (port->key_store == NULL))
    return set_invalid_error (error, "TLS needs exactly one of sslCertificate and keyStore");

  const char *zero_limit = find_zero_limit (self);

  if (zero_limit != NULL)
    return set_invalid_error (error, "%s must be at least 1, not 0", zero_limit);

  claim_address (self);
  drover_endpoint_set_concurrency (endpoint, self->concurrency);
  return TRUE;
}

static void
finalize (GObject *object)
{
  Consumer *self = (Consumer *) object;

  g_clear_pointer (&self->port_options.host, g_free);
  g_free (self->path);
  g_strfreev (self->pattern.segments);
  g_strfreev (self->methods);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (parent_class)->finalize (object);
}

static void
class_init (gpointer klass, gpointer dialect)
{
  static const DroverOption *const tables[] = { platform_options, jetty_options, netty_options };
  ConsumerClass *self = klass;

  parent_class = g_type_class_peek_parent (klass);
  self->dialect = GPOINTER_TO_UINT (dialect);
  self->parent_class.options = tables[self->dialect];
  self->parent_class.prepare = prepare;
  G_OBJECT_CLASS (klass)->finalize = finalize;
  consumer_class_init (klass);
}

static void
instance_init (GTypeInstance *self, gpointer klass)
{
  g_mutex_init (&((Consumer *) self)->lock);
}

/* Needs no guard against a second call: the plugin loader gets each type once. */
static GType
register_type (const char *name, Dialect dialect)
{
  const GTypeInfo info = { sizeof (ConsumerClass), .class_init = class_init, .class_data = GUINT_TO_POINTER (dialect),
                           .instance_size = sizeof (Consumer), .instance_init = instance_init };

  return g_type_register_static (DROVER_TYPE_ENDPOINT, name, &info, G_TYPE_FLAG_FINAL);
}

static GType
get_platform_type (void)
{
  return register_type ("DroverPlatformHttpEndpoint", DIALECT_PLATFORM);
}

static GType
get_jetty_type (void)
{
  return register_type ("DroverJettyEndpoint", DIALECT_JETTY);
}

static GType
get_netty_type (void)
{
  return register_type ("DroverNettyHttpEndpoint", DIALECT_NETTY);
}

static const DroverPluginName others[] = {
  { "jetty", "Serves HTTP requests on the address in its URI", get_jetty_type },
  { "netty-http", "Serves HTTP requests on the address in its URI", get_netty_type },
  { NULL },
};

DROVER_DEFINE_PLUGIN (COMPONENT, "platform-http", "Serves HTTP requests on camel.server.port", get_platform_type,
                      .others = others)
