/* Converts a request to an exchange, and an exchange to a reply. */

#include "server-private.h"

#define FORM_TYPE "application/x-www-form-urlencoded"

constexpr guint MAX_PARAMETERS = 256;
constexpr guint MAX_FORM_BYTES = 64 << 10;

/* Message headers are added from four sources, in order: path parameters, HTTP headers, the query and the form. A name
 * that is repeated within one source makes a list. A name from an earlier source is not overwritten, so that a query
 * parameter cannot spoof a header that a proxy has set. */
typedef struct
{
  DroverExchange *exchange;
  guint n_earlier; /* the number of headers from earlier sources */
} HeaderBuilder;

static void
begin_source (HeaderBuilder *builder)
{
  const char *name;
  DroverHeaderKind kind;

  while (drover_exchange_get_header_at (builder->exchange, builder->n_earlier, &name, &kind) != NULL)
    builder->n_earlier++;
}

static void
add_message_header (HeaderBuilder *builder, const char *name, const char *text, gsize length, DroverHeaderKind kind)
{
  DroverValue *existing = drover_exchange_get_header (builder->exchange, name);
  const char *other_name;
  DroverHeaderKind other_kind;

  for (guint i = 0; existing != NULL && i < builder->n_earlier; i++)
    if (drover_exchange_get_header_at (builder->exchange, i, &other_name, &other_kind) == existing)
      return;

  if (header_is_internal (name))
    return;

  DroverValue *value = drover_value_new_text (text, (gssize) length);

  drover_exchange_set_header_of_kind (builder->exchange, name,
                                      existing != NULL ? http_header_append_value (existing, value) : value, kind);
}

static void
add_parameter (HeaderBuilder *builder, const char *name, const char *text, gsize length)
{
  gboolean is_secret = drover_name_is_secret (name, strlen (name));

  add_message_header (builder, name, text, length,
                      is_secret ? DROVER_HEADER_KIND_CREDENTIAL : DROVER_HEADER_KIND_PARAMETER);
}

static enum MHD_Result
add_http_header (gpointer builder, enum MHD_ValueKind kind, const char *name, size_t name_length, const char *text,
                 size_t length)
{
  while (length > 0 && g_ascii_isspace (text[length - 1]))
    length--;
  add_message_header (builder, name, text, length, http_header_classify (name));
  return MHD_YES;
}

static void
add_converted_parameter (HeaderBuilder *builder, const char *name, const char *text, gsize length, const char *charset)
{
  gsize decoded_length;
  g_autofree char *decoded_name = g_convert (name, -1, "UTF-8", charset, NULL, NULL, NULL);
  g_autofree char *decoded = g_convert (text, length, "UTF-8", charset, NULL, &decoded_length, NULL);

  if (decoded_name != NULL && *decoded_name != '\0' && decoded != NULL)
    add_parameter (builder, decoded_name, decoded, decoded_length);
  else
    add_parameter (builder, name, text, length);
}

/* Adds the URL-encoded parameters. Returns FALSE if there are more than MAX_PARAMETERS. @charset is NULL for UTF-8. */
static gboolean
add_parameters (HeaderBuilder *builder, const char *encoded, gsize length, const char *charset)
{
  g_autofree char *text = g_strdelimit (g_strndup (encoded, length), "+", ' ');
  char *save_pointer = NULL;
  guint count = 0;

  begin_source (builder);
  for (char *name = strtok_r (text, "&", &save_pointer); name != NULL; name = strtok_r (NULL, "&", &save_pointer))
    {
      char *value = strchrnul (name, '=');

      if (++count > MAX_PARAMETERS)
        return FALSE;
      if (*value == '=')
        *value++ = '\0';

      gsize value_length = MHD_http_unescape (value);

      if (MHD_http_unescape (name) == 0)
        continue;

      if (charset != NULL)
        add_converted_parameter (builder, name, value, value_length, charset);
      else
        add_parameter (builder, name, value, value_length);
    }

  return TRUE;
}

static void
add_path_parameters (HeaderBuilder *builder, const Pattern *pattern, HttpRequest *request)
{
  g_auto (Path) path;

  path.text = NULL;
  for (guint i = 0; i < pattern->n_segments; i++)
    if (*pattern->segments[i] == '{' && (path.text != NULL || path_init (&path, request) == 0))
      {
        g_autofree char *name = g_strndup (pattern->segments[i] + 1, strlen (pattern->segments[i]) - 2);

        add_parameter (builder, name, path.segments[i], strlen (path.segments[i]));
      }
}

static void
set_text_header (DroverExchange *exchange, const char *name, const char *text, gssize length)
{
  if (text != NULL)
    drover_exchange_set_header (exchange, name, drover_value_new_text (text, length));
}

/* Returns the length of the part of the request's path that the segments of @pattern match. */
static gsize
get_matched_path_length (const Pattern *pattern, HttpRequest *request)
{
  gsize length = 0;

  for (guint i = 0; i < pattern->n_segments; i++)
    {
      length += strspn (request->target + length, "/");
      length += strcspn (request->target + length, "/?");
    }

  return length;
}

static void
set_request_headers (Consumer *consumer, HttpRequest *request, gboolean is_secure, DroverExchange *exchange)
{
  static const char *const address_names[] = { "CamelVertxPlatformHttpRemoteAddress", NULL, "CamelNettyRemoteAddress" };
  gboolean is_platform = consumer->dialect == DIALECT_PLATFORM;
  const char *host = MHD_lookup_connection_value (request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
  g_autofree char *url = g_strconcat (is_secure ? "https://" : "http://",
                                      host != NULL ? host : consumer->port_options.host, request->target, NULL);
  gsize prefix_length = is_platform ? 0 : get_matched_path_length (&consumer->pattern, request);
  gsize query_length = is_platform ? 0 : strlen (request->target) - request->path_length;

  set_text_header (exchange, "CamelHttpMethod", request->method, -1);
  set_text_header (exchange, "CamelHttpPath", request->target + prefix_length,
                   (gssize) (request->path_length - prefix_length));
  set_text_header (exchange, "CamelHttpUrl", url, (gssize) (strlen (url) - query_length));
  set_text_header (exchange, "CamelHttpUri", request->target, (gssize) (strlen (request->target) - query_length));
  if (consumer->dialect == DIALECT_NETTY)
    {
      g_autofree char *unescaped = g_strndup (request->target, request->path_length);

      set_text_header (exchange, "CamelHttpUri", unescaped, (gssize) MHD_http_unescape (unescaped));
    }
  set_text_header (exchange, "CamelHttpQuery", request->query, -1);
  if (consumer->dialect == DIALECT_JETTY)
    set_text_header (exchange, "CamelServletContextPath", consumer->path, -1);
  else
    {
      set_text_header (exchange, "CamelHttpRawQuery", request->query, -1);
      /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): address_names has one entry per dialect */
      set_text_header (exchange, address_names[consumer->dialect], request->remote_address, -1);
    }
}

/* Returns FALSE if the body is a form with more than MAX_PARAMETERS fields. */
static gboolean
add_body (HeaderBuilder *builder, HttpRequest *request, gboolean is_compressed)
{
  const char *type = MHD_lookup_connection_value (request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_TYPE);
  gsize length;
  const char *charset = http_type_find_charset (type, &length);

  drover_exchange_set_body (builder->exchange, http_body_decode (request->body, is_compressed ? NULL : type));
  if (charset != NULL)
    set_text_header (builder->exchange, "CamelHttpCharacterEncoding", charset, (gssize) length);

  if (type == NULL || g_ascii_strncasecmp (type, FORM_TYPE, strlen (FORM_TYPE)) != 0
      || request->body->len > MAX_FORM_BYTES)
    return TRUE;

  g_autofree char *form_charset = http_type_dup_non_utf8_charset (type);

  return add_parameters (builder, (const char *) request->body->data, request->body->len, form_charset);
}

/* Returns NULL if it has rejected the request, with a reply. */
DroverExchange *
translate_request (PendingRequest *pending, gboolean is_secure)
{
  HttpRequest *request = pending->request;
  g_autoptr (DroverExchange) exchange = drover_exchange_new ();
  HeaderBuilder builder = { exchange };

  add_path_parameters (&builder, &pending->consumer->pattern, request);
  begin_source (&builder);
  MHD_get_connection_values_n (request->connection, MHD_HEADER_KIND, add_http_header, &builder);
  pending->is_encoded = drover_exchange_get_header (exchange, MHD_HTTP_HEADER_CONTENT_ENCODING) != NULL;

  if ((request->query != NULL && !add_parameters (&builder, request->query, strlen (request->query), NULL))
      || (request->body != NULL && !add_body (&builder, request, pending->is_encoded)))
    {
      http_request_reply_status (request, MHD_HTTP_BAD_REQUEST, NULL, NULL);
      return NULL;
    }

  set_request_headers (pending->consumer, request, is_secure, exchange);
  return g_steal_pointer (&exchange);
}

typedef struct
{
  PendingRequest *pending;
  struct MHD_Response *response;
  const char *corrected_type; /* replaces the Content-Type; or NULL */
  gsize header_size;
  gboolean has_content_type;
} Reply;

static void
add_reply_header (const char *name, const char *value, gpointer data)
{
  Reply *reply = data;

  /* The request's Content-Encoding is still among the headers, and does not describe the reply. */
  if (reply->pending->is_encoded && g_ascii_strcasecmp (name, MHD_HTTP_HEADER_CONTENT_ENCODING) == 0)
    return;

  if (reply->corrected_type != NULL && g_ascii_strcasecmp (name, MHD_HTTP_HEADER_CONTENT_TYPE) == 0)
    value = reply->corrected_type;

  reply->header_size += strlen (name) + strlen (": \r\n") + strlen (value);
  if (MHD_add_response_header (reply->response, name, value) == MHD_YES)
    reply->has_content_type |= g_ascii_strcasecmp (name, MHD_HTTP_HEADER_CONTENT_TYPE) == 0;
}

/* Returns the default Content-Type. Without one, a browser would guess, and might run a client's text as HTML. */
static const char *
get_default_content_type (Consumer *consumer, DroverValue *body)
{
  DroverValueType type = drover_value_get_value_type (body);

  if (consumer->produces != NULL && strpbrk (consumer->produces, ",*") == NULL)
    return consumer->produces;
  return type == DROVER_VALUE_TYPE_BYTES || type == DROVER_VALUE_TYPE_FILE ? "application/octet-stream"
                                                                           : "text/plain; charset=utf-8";
}

static gboolean
send_reply (PendingRequest *pending, DroverExchange *exchange, GError **error)
{
  DroverValue *route_body = drover_exchange_get_body (exchange);
  DroverValue *type_header = drover_exchange_get_header (exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
  const char *default_type = route_body != NULL ? get_default_content_type (pending->consumer, route_body) : "";
  g_autofree char *corrected_type = NULL;
  g_autoptr (DroverValue) body = http_body_encode (
      route_body, type_header != NULL ? drover_value_get_text (type_header) : default_type, &corrected_type);
  DroverValue *status_header = drover_exchange_get_header (exchange, "CamelHttpResponseCode");
  gsize length = 0;
  const guint8 *content = body != NULL ? drover_value_read (body, &length, error) : (const guint8 *) "";
  gint64 status = length > 0 || pending->consumer->dialect != DIALECT_PLATFORM ? MHD_HTTP_OK : MHD_HTTP_NO_CONTENT;

  if (content == NULL)
    return FALSE;
  if (status_header != NULL && (!drover_value_get_integer (status_header, &status) || status < 200 || status > 599))
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                           "CamelHttpResponseCode must be an integer from 200 to 599");
      return FALSE;
    }

  Reply reply = { pending,
                  MHD_create_response_from_buffer_with_free_callback_cls (
                      length, (gpointer) content, body != NULL ? (GDestroyNotify) drover_value_unref : NULL,
                      body != NULL ? drover_value_ref (body) : NULL),
                  corrected_type };

  http_headers_foreach (exchange, HTTP_REPLY, add_reply_header, &reply);
  if (!reply.has_content_type && length > 0)
    add_reply_header (MHD_HTTP_HEADER_CONTENT_TYPE, default_type, &reply);

  if (!http_request_can_fit_headers (pending->request, reply.header_size))
    {
      MHD_destroy_response (reply.response);
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                   "the reply's headers (%zu bytes) need a larger maxHeaderSize", reply.header_size);
      return FALSE;
    }

  http_request_reply (pending->request, status, reply.response);
  return TRUE;
}

static gboolean
is_overload (const GError *error)
{
  return g_error_matches (error, DROVER_ERROR, DROVER_ERROR_REJECTED)
         || g_error_matches (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN)
         || g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED)
         || g_str_has_suffix (g_quark_to_string (error->domain), "RejectedExecutionException");
}

void
translate_reply (PendingRequest *pending, DroverExchange *exchange, const GError *error)
{
  g_autoptr (GError) reply_error = NULL;

  if (error == NULL && send_reply (pending, exchange, &reply_error))
    return;

  if (reply_error != NULL)
    drover_log (DROVER_LOG_LEVEL_ERROR, drover_endpoint_get_route_id (&pending->consumer->parent_instance),
                "Cannot reply: %s", reply_error->message);

  if (error != NULL && is_overload (error))
    http_request_reply_status (pending->request, MHD_HTTP_SERVICE_UNAVAILABLE, MHD_HTTP_HEADER_RETRY_AFTER, "1");
  else if (error != NULL && !pending->consumer->mutes_errors)
    http_request_reply_text (pending->request, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL, error->message);
  else
    http_request_reply_status (pending->request, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL, NULL);
}
