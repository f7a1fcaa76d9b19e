/* The http and https endpoints: options, URI parsing and the plugin descriptor. */

#include "client-private.h"

#include "../../common/invalid-error.h"

#include <internal/atomic.h>

G_DEFINE_FINAL_TYPE (DroverHttpEndpoint, drover_http_endpoint, DROVER_TYPE_ENDPOINT)

#define OPTION(names, TYPE, field, ...) DROVER_OPTION (names, TYPE, DroverHttpEndpoint, field, __VA_ARGS__)

static const DroverOption options[] = {
  OPTION ("httpUri", TEXT, address, NULL, "The URL to call. Options that are not listed here form its query",
          .required = TRUE),
  OPTION ("httpMethod", TEXT, method, NULL,
          "The method. By default CamelHttpMethod; else POST if there is a body and no query; else GET"),
  OPTION ("bridgeEndpoint", BOOLEAN, is_bridge, "false",
          "Whether it forwards a client's request, ignoring CamelHttpUri"),
  OPTION ("throwExceptionOnFailure", BOOLEAN, fails_on_status, "true",
          "Whether a status outside okStatusCodeRange fails the exchange"),
  OPTION ("okStatusCodeRange", TEXT, ok_statuses_text, "200-299", "The success statuses, such as 200-204,404"),
  OPTION ("followRedirects", BOOLEAN, follows_redirects, "false", "Whether it follows up to 50 redirects"),
  OPTION ("getWithBody", BOOLEAN, gets_with_body, "false", "Whether a GET sends the body"),
  OPTION ("deleteWithBody", BOOLEAN, deletes_with_body, "false", "Whether a DELETE sends the body"),
  OPTION ("ignoreResponseBody", BOOLEAN, ignores_body, "false", "Whether the response's body is discarded"),
  OPTION ("copyHeaders", BOOLEAN, copies_headers, "true",
          "Whether the message keeps its own headers in addition to the response's"),
  OPTION ("skipControlHeaders", BOOLEAN, skips_control_headers, "false",
          "Whether CamelHttpUri, CamelHttpPath, CamelHttpQuery and CamelHttpMethod are ignored"),
  OPTION ("skipRequestHeaders", BOOLEAN, skips_request_headers, "false",
          "Whether Content-Type is the only message header that is sent"),
  OPTION ("skipResponseHeaders", BOOLEAN, skips_response_headers, "false",
          "Whether Content-Type is the only response header that is kept"),
  OPTION ("preserveHostHeader", BOOLEAN, preserves_host, "false", "Whether the message's Host header is sent"),
  OPTION ("customHostHeader", TEXT, host_header, NULL, "The Host header to send"),
  OPTION ("userAgent", TEXT, user_agent, "Drover/" DROVER_VERSION, "The User-Agent header, unless the message has one"),
  OPTION ("connectionClose", BOOLEAN, closes_connections, "false", "Whether each request uses a new connection"),
  OPTION ("contentCompressionDisabled", BOOLEAN, skips_compression, "false",
          "Whether it neither requests compressed responses nor decompresses them"),
  OPTION ("connectTimeout httpClient.connectTimeout", DURATION, connect_timeout, "3m", "The timeout for connecting"),
  OPTION ("responseTimeout soTimeout socketTimeout httpClient.responseTimeout httpClient.socketTimeout", DURATION,
          response_timeout, "3m", "The timeout for a request and its whole response; 0 for none"),
  OPTION ("connectionRequestTimeout httpClient.connectionRequestTimeout", DURATION, queue_timeout, "3m",
          "The timeout for waiting for a free connection; 0 for none"),
  OPTION ("connectionsPerRoute", COUNT, max_connections_per_origin, "20",
          "The maximum number of connections to one host and port"),
  OPTION ("maxTotalConnections", COUNT, max_total_connections, "200",
          "The maximum number of connections in total; the largest value among a context's endpoints applies"),
  OPTION ("maxResponseSize", COUNT, max_response_size, "104857600",
          "The maximum size of a response body in bytes, after decompression"),
  OPTION ("authMethod", CHOICE, auth_method, "Basic", "The authentication scheme", "Basic Digest Bearer"),
  OPTION ("authUsername", TEXT, user, NULL, "The user name"),
  OPTION ("authPassword", TEXT, password, NULL, "The password for authUsername"),
  OPTION ("authBearerToken", TEXT, token, NULL, "A bearer token, instead of authUsername"),
  OPTION ("proxyHost proxyAuthHost", TEXT, proxy_host, NULL,
          "The host of a proxy; proxy environment variables are ignored"),
  OPTION ("proxyPort proxyAuthPort", COUNT, proxy_port, NULL, "The port of the proxy"),
  OPTION ("proxyAuthUsername", TEXT, proxy_user, NULL, "The user name for the proxy"),
  OPTION ("proxyAuthPassword", TEXT, proxy_password, NULL, "The password for proxyAuthUsername"),
  OPTION ("nonProxyHosts", TEXT, non_proxy_hosts, NULL, "Comma-separated hosts and domains that bypass the proxy"),
  OPTION ("sslCaCertificate", TEXT, ca_file, NULL,
          "A PEM file with the certificates to trust, instead of the system's"),
  OPTION ("sslCertificate", TEXT, certificate_file, NULL, "A PEM file with the client certificate"),
  OPTION ("sslKey", TEXT, key_file, NULL, "A PEM file with the private key, unless that is in sslCertificate"),
  OPTION ("sslKeyPassword", TEXT, key_password, NULL, "The password of the private key"),
  DROVER_OPTIONS_IGNORED (
      "disableStreamCache responsePayloadStreamingThreshold authenticationPreemptive authCachingDisabled "
      "automaticRetriesDisabled connectionStateDisabled cookieManagementDisabled clearExpiredCookies "
      "contentTypeCharsetEnabled hostnameVerificationPolicy chunked"),
  { NULL },
};

/* Whether @name is a Camel option that is not implemented. Sent as a query parameter, it would have no effect and might
 * leak a secret. */
static gboolean
is_unsupported_option (const char *name)
{
  static const char *const prefixes[] = {
    "oauth2",
    "httpClient",
    "httpConnection",
    "httpContext",
    "httpBinding",
    "httpActivity",
    "logHttpActivity",
    "multipartUpload",
    "cookieHandler",
    "cookieStore",
    "clientBuilder",
    "useSystemProperties",
    "clientConnectionManager",
    "proxyAuth",
    "authDomain",
    "authHost",
    "sslContextParameters",
    "x509HostnameVerifier",
    "headerFilterStrategy",
    "transferException",
  };

  for (gsize i = 0; i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (name, prefixes[i]))
      return TRUE;

  return FALSE;
}

static gboolean
set_other_option (DroverEndpoint *endpoint, const char *name, const char *value, GError **error)
{
  GString *query = DROVER_HTTP_ENDPOINT (endpoint)->query;

  if (is_unsupported_option (name))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "the http option \"%s\" is not supported%s", name,
                   g_str_has_prefix (name, "ssl") ? "; use sslCaCertificate, sslCertificate and sslKey" : "");
      return FALSE;
    }

  if (query->len > 0)
    g_string_append_c (query, '&');
  g_string_append_c (g_string_append_uri_escaped (query, name, "$:@/", FALSE), '=');
  g_string_append_uri_escaped (query, value, ",:@/", FALSE);
  return TRUE;
}

static gboolean
parse_ok_statuses (DroverHttpEndpoint *self)
{
  g_auto (GStrv) ranges = g_strsplit (self->ok_statuses_text, ",", -1);

  for (char **range = ranges; *range != NULL; range++)
    {
      g_auto (GStrv) bounds = g_strsplit (*range, "-", 2);
      guint64 pair[2];

      if (bounds[0] == NULL || !g_ascii_string_to_unsigned (g_strstrip (bounds[0]), 10, 0, 999, &pair[0], NULL)
          || !g_ascii_string_to_unsigned (g_strstrip (bounds[bounds[1] != NULL]), 10, pair[0], 999, &pair[1], NULL))
        return FALSE;
      g_array_append_vals (self->ok_statuses, pair, G_N_ELEMENTS (pair));
    }

  return *ranges != NULL;
}

static gboolean
parse_address (DroverHttpEndpoint *self)
{
  gboolean is_secure = g_str_has_prefix (drover_endpoint_get_uri (&self->parent_instance), "https");
  gboolean has_scheme = g_str_has_prefix (self->address, "http://") || g_str_has_prefix (self->address, "https://");
  g_autofree char *url = g_strconcat (has_scheme ? "" : is_secure ? "https://" : "http://", self->address, NULL);
  const char *authority = strstr (url, "://") + strlen ("://");
  const char *path = strchrnul (authority, '/');
  g_autofree char *origin = g_strndup (url, path - url);
  g_autofree char *escaped = url_escape (path, FALSE);

  self->url = g_strconcat (origin, escaped, NULL);
  return path > authority && strchr (origin, '#') == NULL && g_uri_is_valid (origin, G_URI_FLAGS_NONE, NULL)
         && !http_path_has_traversal (path, strlen (path));
}

static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  static _Atomic guint64 last_serial;
  DroverHttpEndpoint *self = DROVER_HTTP_ENDPOINT (endpoint);
  const char *const header_options[][2] = {
    { "userAgent", self->user_agent },
    { "customHostHeader", self->host_header },
    { "authBearerToken", self->token },
    { "authUsername", self->user },
  };

  self->serial = add_relaxed (&last_serial, 1) + 1;
  if (!parse_address (self))
    return set_invalid_error (error,
                              "httpUri must have the form http://host:8080/path, with no . or .. segment in the path");
  if (!parse_ok_statuses (self))
    return set_invalid_error (error, "okStatusCodeRange \"%s\" must have the form 200-204,404", self->ok_statuses_text);
  if (self->method != NULL && !http_is_token (self->method))
    return set_invalid_error (error, "httpMethod \"%s\" is not a valid HTTP method name", self->method);
  if (self->max_connections_per_origin == 0 || self->max_total_connections == 0)
    return set_invalid_error (error, "%s must be at least 1, not 0",
                              self->max_connections_per_origin == 0 ? "connectionsPerRoute" : "maxTotalConnections");

  for (gsize i = 0; i < G_N_ELEMENTS (header_options); i++)
    if (header_options[i][1] != NULL && strpbrk (header_options[i][1], "\r\n") != NULL)
      return set_invalid_error (error, "%s is sent as a header, and must not contain a line break",
                                header_options[i][0]);

  return TRUE;
}

static DroverProgress
send_request (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  GError *error = NULL;
  Transfer *transfer = transfer_new (DROVER_HTTP_ENDPOINT (endpoint), exchange, &error);

  if (transfer == NULL)
    {
      drover_exchange_take_error (exchange, error);
      return DROVER_PROGRESS_DONE;
    }

  transfer->suspension = drover_exchange_suspend (exchange, -1, NULL);
  drover_http_client_submit (DROVER_HTTP_CLIENT (drover_endpoint_get_shared (endpoint)), transfer);
  return DROVER_PROGRESS_SUSPENDED;
}

static void
drover_http_endpoint_finalize (GObject *object)
{
  DroverHttpEndpoint *self = DROVER_HTTP_ENDPOINT (object);

  g_free (self->url);
  g_string_free (self->query, TRUE);
  g_array_unref (self->ok_statuses);

  G_OBJECT_CLASS (drover_http_endpoint_parent_class)->finalize (object);
}

static void
drover_http_endpoint_class_init (DroverHttpEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_http_endpoint_finalize;
  endpoint_class->options = options;
  endpoint_class->shared_type = DROVER_TYPE_HTTP_CLIENT;
  endpoint_class->flags = DROVER_ENDPOINT_FLAGS_NON_BLOCKING;
  endpoint_class->set_other_option = set_other_option;
  endpoint_class->prepare = prepare;
  endpoint_class->send = send_request;
}

static void
drover_http_endpoint_init (DroverHttpEndpoint *self)
{
  self->query = g_string_new (NULL);
  self->ok_statuses = g_array_new (FALSE, FALSE, sizeof (guint64));
}

static gboolean
initialize_curl (GError **error)
{
  CURLcode result = curl_global_init (CURL_GLOBAL_DEFAULT);

  return result == CURLE_OK || set_invalid_error (error, "%s", curl_easy_strerror (result));
}

static const DroverPluginName others[] = {
  { "https", "Sends an HTTP request over TLS and receives the response", drover_http_endpoint_get_type },
  { "http4", "The older name of http", drover_http_endpoint_get_type },
  { "https4", "The older name of https", drover_http_endpoint_get_type },
  { NULL },
};

DROVER_DEFINE_PLUGIN (COMPONENT, "http", "Sends an HTTP request and receives the response",
                      drover_http_endpoint_get_type, initialize_curl, .others = others)
