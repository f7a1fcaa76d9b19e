/* Builds a request from an exchange. Everything that it needs is copied before the exchange is suspended. */

#include "client-private.h"

#define ILLEGAL_ARGUMENT_EXCEPTION "java.lang.IllegalArgumentException"

/* Percent-encodes the characters that are not allowed in a path or a query. Existing escapes are kept. */
char *
url_escape (const char *text, gboolean is_query)
{
  return g_uri_escape_string (
      text, is_query ? G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "%?[]" : G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "%", FALSE);
}

static const char *
get_control_header (DroverHttpEndpoint *endpoint, DroverExchange *exchange, const char *name)
{
  DroverValue *value = endpoint->skips_control_headers ? NULL : drover_exchange_get_header (exchange, name);

  return value != NULL ? drover_value_get_text (value) : NULL;
}

static void
append_escaped (GString *url, const char *text, gboolean is_query)
{
  g_autofree char *escaped = url_escape (text, is_query);

  g_string_append (url, escaped);
}

static char *
build_url (DroverHttpEndpoint *endpoint, DroverExchange *exchange, GError **error)
{
  const char *uri_header = endpoint->is_bridge ? NULL : get_control_header (endpoint, exchange, "CamelHttpUri");
  const char *path = get_control_header (endpoint, exchange, "CamelHttpPath");
  const char *query = get_control_header (endpoint, exchange, "CamelHttpRawQuery");
  char *message = NULL;

  if (uri_header != NULL && !g_str_has_prefix (uri_header, "http://") && !g_str_has_prefix (uri_header, "https://"))
    message = g_strdup ("CamelHttpUri is not an absolute http or https URL. To forward a client's request, set "
                        "bridgeEndpoint=true; otherwise remove the headers CamelHttp*");
  else if (path != NULL && http_path_has_traversal (path, strlen (path)))
    message = g_strdup ("CamelHttpPath must not contain a . or .. segment, or a nul byte");
  if (message != NULL)
    {
      g_propagate_error (error, exception_new (ILLEGAL_ARGUMENT_EXCEPTION, 0, message));
      return NULL;
    }

  GString *url = uri_header != NULL ? g_string_new_len (uri_header, (gssize) strcspn (uri_header, "?"))
                                    : g_string_new (endpoint->url);

  if (path != NULL && *path != '\0')
    {
      if (url->str[url->len - 1] != '/')
        g_string_append_c (url, '/');
      append_escaped (url, path + (*path == '/'), FALSE);
    }

  query = query != NULL ? query : get_control_header (endpoint, exchange, "CamelHttpQuery");
  if (query == NULL)
    query =
        uri_header != NULL && strchr (uri_header, '?') != NULL ? strchr (uri_header, '?') + 1 : endpoint->query->str;
  if (*query != '\0')
    append_escaped (g_string_append_c (url, '?'), query, TRUE);
  return g_string_free (url, FALSE);
}

static gboolean
sends_body (DroverHttpEndpoint *endpoint, const char *method)
{
  if (g_str_equal (method, "GET"))
    return endpoint->gets_with_body;
  if (g_str_equal (method, "DELETE"))
    return endpoint->deletes_with_body;
  return !g_strv_contains ((const char *const[]){ "HEAD", "OPTIONS", "TRACE", NULL }, method);
}

static void
add_header_line (Transfer *self, const char *name, const char *separator, const char *value)
{
  g_autofree char *line = g_strconcat (name, separator, value, NULL);

  /* curl_slist_append () on the whole list would walk it for each header. */
  struct curl_slist *link = curl_slist_append (NULL, line);

  *self->last_header = link;
  self->last_header = &link->next;
}

static void
add_header (const char *name, const char *value, gpointer data)
{
  Transfer *self = data;
  gboolean is_content_type = g_ascii_strcasecmp (name, "Content-Type") == 0;
  gboolean is_empty = value[strspn (value, " \t")] == '\0';

  self->has_content_type |= is_content_type;
  if (is_content_type || !self->endpoint->skips_request_headers)
    add_header_line (self, name, is_empty ? ";" : ": ",
                     is_empty ? "" : value); /* libcurl's way to write an empty one */
}

static void
add_headers (Transfer *self, DroverExchange *exchange)
{
  DroverHttpEndpoint *endpoint = self->endpoint;
  DroverValue *host = endpoint->preserves_host ? drover_exchange_get_header (exchange, "Host") : NULL;
  const char *host_name = endpoint->host_header != NULL ? endpoint->host_header
                          : host != NULL                ? drover_value_get_text (host)
                                                        : NULL;

  http_headers_foreach (exchange, HTTP_REQUEST, add_header, self);
  if (host_name != NULL && strpbrk (host_name, "\r\n") == NULL)
    add_header_line (self, "Host", ": ", host_name);
  if (endpoint->closes_connections)
    add_header_line (self, "Connection", ": ", "close");

  /* Remove libcurl's defaults: a form Content-Type, and "Expect: 100-continue", which delays a large body. */
  if (self->body != NULL && !self->has_content_type)
    add_header_line (self, "Content-Type", ":", "");
  if (self->body != NULL)
    add_header_line (self, "Expect", ":", "");

  /* Mark the credentials that the route has set for this server, so that they are not copied to the route's reply. */
  for (HeaderIterator header = { exchange }; header_iterator_next (&header);)
    if (header.kind == DROVER_HEADER_KIND_ORDINARY
        && http_header_classify (header.name) == DROVER_HEADER_KIND_CREDENTIAL)
      drover_exchange_set_header_of_kind (exchange, header.name, drover_value_ref (header.value),
                                          DROVER_HEADER_KIND_SENT_SECRET);
}

static DroverValue *
encode_body (DroverExchange *exchange, DroverValue *body)
{
  g_autofree char *corrected_type = NULL;
  DroverValue *encoded = http_body_encode (
      body, drover_value_get_text (drover_exchange_get_header (exchange, "Content-Type")), &corrected_type);

  if (corrected_type != NULL)
    drover_exchange_set_header (exchange, "Content-Type", drover_value_new_text (corrected_type, -1));
  return encoded;
}

Transfer *
transfer_new (DroverHttpEndpoint *endpoint, DroverExchange *exchange, GError **error)
{
  g_autofree char *url = build_url (endpoint, exchange, error);
  DroverValue *body = drover_exchange_get_body (exchange);
  const char *configured_method =
      endpoint->method != NULL ? endpoint->method : get_control_header (endpoint, exchange, "CamelHttpMethod");

  if (url == NULL)
    return NULL;

  g_autofree char *method = g_ascii_strup (configured_method != NULL                   ? configured_method
                                           : body != NULL && strchr (url, '?') == NULL ? "POST"
                                                                                       : "GET",
                                           -1);
  gboolean has_body = sends_body (endpoint, method);

  if (!http_is_token (method))
    {
      g_propagate_error (error, exception_new (ILLEGAL_ARGUMENT_EXCEPTION, 0,
                                               g_strdup ("CamelHttpMethod is not a valid HTTP method name")));
      return NULL;
    }
  if (has_body && body != NULL && drover_value_read (body, &(gsize){ 0 }, error) == NULL)
    return NULL;

  Transfer *self = g_new (Transfer, 1);

  *self = (Transfer){ { self },
                      g_object_ref (endpoint),
                      NULL,
                      g_steal_pointer (&method),
                      g_steal_pointer (&url),
                      .last_header = &self->headers };
  if (has_body)
    self->body = body != NULL ? encode_body (exchange, body) : drover_value_new_text ("", 0);
  add_headers (self, exchange);
  return self;
}

void
transfer_free (Transfer *self)
{
  if (self->head != NULL)
    g_string_free (self->head, TRUE);
  g_clear_pointer (&self->content, g_byte_array_unref);
  g_clear_pointer (&self->body, drover_value_unref);
  curl_slist_free_all (self->headers);
  g_object_unref (self->endpoint);
  drover_suspension_unref (self->suspension);
  g_free (self->method);
  g_free (self->url);
  g_free (self);
}
