/* Configures libcurl for a transfer, and converts the response or failure to Camel's headers and exceptions. */

#include "client-private.h"

#include <drover/drover-unstable.h>

constexpr long MAX_REDIRECTS = 50;
constexpr long STATUS_SEE_OTHER = 303;
constexpr guint MAX_HEADERS = 256;
constexpr gsize MAX_HEAD_BYTES = 128 << 10;
constexpr gsize INITIAL_HEAD_BYTES = 255;

/* On 303, libcurl drops the body but keeps a custom method, so a PUT would empty the redirect's target. */
static void
handle_status (Transfer *self)
{
  long status = 0;

  curl_easy_getinfo (self->handle->easy, CURLINFO_RESPONSE_CODE, &status);
  if (status == STATUS_SEE_OTHER)
    curl_easy_setopt (self->handle->easy, CURLOPT_CUSTOMREQUEST, NULL);
}

static size_t
on_header_line (char *line, size_t item_size, size_t length, gpointer data)
{
  Transfer *self = data;
  gsize trimmed_length = length;

  /* A new status line discards the headers of a preceding redirect or authentication challenge. */
  if (length > strlen ("HTTP/") && memcmp (line, "HTTP/", strlen ("HTTP/")) == 0)
    {
      g_string_truncate (self->head, 0);
      self->n_lines = 0;
      self->is_sent = self->has_complete_head = FALSE;
      handle_status (self);
    }

  while (trimmed_length > 0 && g_ascii_isspace (line[trimmed_length - 1]))
    trimmed_length--;

  gsize indent = 0;

  while (indent < trimmed_length && g_ascii_isspace (line[indent]))
    indent++;

  self->has_complete_head |= trimmed_length == 0;
  if (!self->has_complete_head)
    {
      /* An indented line continues the previous field. */
      if (indent > 0 && self->head->len > 0)
        self->head->str[self->head->len - 1] = ' ';
      g_string_append_c (g_string_append_len (self->head, line + indent, (gssize) (trimmed_length - indent)), '\0');
    }
  self->is_too_large = self->head->len > MAX_HEAD_BYTES || self->n_lines++ > MAX_HEADERS;
  return self->is_too_large ? 0 : length;
}

static size_t
on_body_data (char *content, size_t item_size, size_t length, gpointer data)
{
  Transfer *self = data;

  if (self->endpoint->ignores_body)
    return length;

  self->content = self->content != NULL ? self->content : g_byte_array_sized_new (length);
  self->is_too_large = self->content->len + length > (gsize) self->endpoint->max_response_size;
  if (!self->is_too_large)
    g_byte_array_append (self->content, (const guint8 *) content, length);
  return self->is_too_large ? 0 : length;
}

/* When a reused connection closes without a response, libcurl resends the request, although the server may have
 * processed it. Allow that only for idempotent methods. */
static int
on_before_request (gpointer data, char *address, char *local_address, int port, int local_port)
{
  static const char *const idempotent_methods[] = { "GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE", NULL };
  Transfer *self = data;

  if (self->is_sent && !g_strv_contains (idempotent_methods, self->method))
    return CURL_PREREQFUNC_ABORT;

  self->is_sent = self->has_connected = TRUE;
  return CURL_PREREQFUNC_OK;
}

static long
convert_to_milliseconds (gint64 timeout)
{
  return CLAMP (timeout / 1000, 0, G_MAXINT);
}

static void
configure_handle (Handle *handle, DroverHttpEndpoint *endpoint)
{
  static const unsigned long auth_methods[] = { CURLAUTH_BASIC, CURLAUTH_DIGEST, CURLAUTH_BEARER };
  CURL *easy = handle->easy;

  handle->serial = endpoint->serial;
  curl_easy_reset (easy);
  curl_easy_setopt (easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt (easy, CURLOPT_ERRORBUFFER, handle->error_buffer);
  curl_easy_setopt (easy, CURLOPT_HEADERFUNCTION, on_header_line);
  curl_easy_setopt (easy, CURLOPT_WRITEFUNCTION, on_body_data);
  curl_easy_setopt (easy, CURLOPT_PREREQFUNCTION, on_before_request);
  curl_easy_setopt (easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt (easy, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1);
  curl_easy_setopt (easy, CURLOPT_FOLLOWLOCATION, (long) endpoint->follows_redirects);
  curl_easy_setopt (easy, CURLOPT_MAXREDIRS, MAX_REDIRECTS);
  curl_easy_setopt (easy, CURLOPT_ACCEPT_ENCODING, endpoint->skips_compression ? NULL : "gzip, deflate");
  curl_easy_setopt (easy, CURLOPT_USERAGENT, endpoint->user_agent);
  curl_easy_setopt (easy, CURLOPT_FORBID_REUSE, (long) endpoint->closes_connections);
  curl_easy_setopt (easy, CURLOPT_CONNECTTIMEOUT_MS, convert_to_milliseconds (endpoint->connect_timeout));
  curl_easy_setopt (easy, CURLOPT_TIMEOUT_MS, convert_to_milliseconds (endpoint->response_timeout));
  curl_easy_setopt (easy, CURLOPT_HTTPAUTH,
                    endpoint->token != NULL ? CURLAUTH_BEARER : auth_methods[endpoint->auth_method]);
  curl_easy_setopt (easy, CURLOPT_USERNAME, endpoint->user);
  curl_easy_setopt (easy, CURLOPT_PASSWORD, endpoint->password);
  curl_easy_setopt (easy, CURLOPT_XOAUTH2_BEARER, endpoint->token);
  curl_easy_setopt (easy, CURLOPT_PROXY, endpoint->proxy_host != NULL ? endpoint->proxy_host : "");
  curl_easy_setopt (easy, CURLOPT_PROXYPORT, (long) MAX (endpoint->proxy_port, 0));
  curl_easy_setopt (easy, CURLOPT_PROXYUSERNAME, endpoint->proxy_user);
  curl_easy_setopt (easy, CURLOPT_PROXYPASSWORD, endpoint->proxy_password);
  curl_easy_setopt (easy, CURLOPT_NOPROXY, endpoint->non_proxy_hosts != NULL ? endpoint->non_proxy_hosts : "");
  curl_easy_setopt (easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt (easy, CURLOPT_SSLVERSION, (long) CURL_SSLVERSION_TLSv1_2);
  curl_easy_setopt (easy, CURLOPT_SSLCERT, endpoint->certificate_file);
  curl_easy_setopt (easy, CURLOPT_SSLKEY, endpoint->key_file);
  curl_easy_setopt (easy, CURLOPT_KEYPASSWD, endpoint->key_password);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  /* Otherwise a timeout or a shutdown blocks the I/O thread until libcurl's resolver thread has returned. */
  curl_easy_setopt (easy, CURLOPT_QUICK_EXIT, 1L);
#endif
  if (endpoint->ca_file != NULL)
    {
      curl_easy_setopt (easy, CURLOPT_CAINFO, endpoint->ca_file);
      curl_easy_setopt (easy, CURLOPT_CAPATH, NULL);
    }
}

/* Sets the options of `handle` for this transfer. */
void
transfer_configure (Transfer *self)
{
  CURL *easy = self->handle->easy;
  const char *default_method = self->body != NULL ? "POST" : "GET";

  if (self->handle->serial != self->endpoint->serial)
    configure_handle (self->handle, self->endpoint);

  self->head = g_string_sized_new (INITIAL_HEAD_BYTES);
  curl_easy_setopt (easy, CURLOPT_PRIVATE, self);
  curl_easy_setopt (easy, CURLOPT_HEADERDATA, self);
  curl_easy_setopt (easy, CURLOPT_WRITEDATA, self);
  curl_easy_setopt (easy, CURLOPT_PREREQDATA, self);
  curl_easy_setopt (easy, CURLOPT_URL, self->url);
  curl_easy_setopt (easy, CURLOPT_HTTPHEADER, self->headers);
  curl_easy_setopt (easy, CURLOPT_POSTFIELDS, NULL);
  curl_easy_setopt (easy, CURLOPT_HTTPGET, 1L);
  curl_easy_setopt (easy, CURLOPT_NOBODY, (long) g_str_equal (self->method, "HEAD"));
  curl_easy_setopt (easy, CURLOPT_CUSTOMREQUEST, g_str_equal (self->method, default_method) ? NULL : self->method);

  /* libcurl sends every body as a POST with a custom method, but only a real POST may become a GET on 301 and 302. */
  curl_easy_setopt (easy, CURLOPT_POSTREDIR,
                    g_str_equal (self->method, "POST") ? 0L : (long) (CURL_REDIR_POST_301 | CURL_REDIR_POST_302));
  if (self->body != NULL)
    {
      gsize length = 0;

      curl_easy_setopt (easy, CURLOPT_POSTFIELDS, drover_value_read (self->body, &length, NULL));
      curl_easy_setopt (easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t) length);
    }
}

/* Fails the exchange with @exception, and frees the transfer. */
void
transfer_fail (Transfer *self, const char *exception, const char *cause)
{
  g_autofree char *url = drover_uri_mask (self->url);

  drover_suspension_end (self->suspension,
                         exception_new (exception, 0, g_strdup_printf ("%s %s: %s", self->method, url, cause)));
  transfer_free (self);
}

static const char *
get_exception_name (Transfer *self, CURLcode result)
{
  switch (result)
    {
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return self->has_connected ? "java.io.IOException" : "java.lang.IllegalArgumentException";
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
      return "java.net.UnknownHostException";
    case CURLE_COULDNT_CONNECT:
      return "org.apache.hc.client5.http.HttpHostConnectException";
    case CURLE_OPERATION_TIMEDOUT:
      return self->has_connected ? "java.net.SocketTimeoutException"
                                 : "org.apache.hc.client5.http.ConnectTimeoutException";
    case CURLE_GOT_NOTHING:
    case CURLE_ABORTED_BY_CALLBACK:
      return "org.apache.hc.core5.http.NoHttpResponseException";
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
      return "java.net.SocketException";
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CONNECT_ERROR:
      return "javax.net.ssl.SSLHandshakeException";
    default:
      return "java.io.IOException";
    }
}

static gboolean
is_ok_status (DroverHttpEndpoint *endpoint, guint64 status)
{
  for (guint i = 0; i < endpoint->ok_statuses->len; i += 2)
    if (status >= g_array_index (endpoint->ok_statuses, guint64, i)
        && status <= g_array_index (endpoint->ok_statuses, guint64, i + 1))
      return TRUE;

  return !endpoint->fails_on_status;
}

typedef struct
{
  const char *name;
  const char *value;
} Field;

/* Splits `head` in place into at most MAX_HEADERS @fields, and returns their number. */
static guint
parse_fields (Transfer *self, Field *fields)
{
  char *end = self->head->str + self->head->len;
  guint count = 0;

  for (char *line = strchr (self->head->str, '\0') + 1, *next; line < end && count < MAX_HEADERS; line = next)
    {
      char *colon = strchr (line, ':');

      next = strchr (line, '\0') + 1;
      if (colon == NULL)
        continue;

      *colon = '\0';
      if (http_is_token (line) && !header_is_internal (line))
        fields[count++] = (Field){ line, colon + 1 + strspn (colon + 1, " \t") };
    }

  return count;
}

static const char *
find_field (const Field *fields, guint count, const char *name)
{
  for (guint i = 0; i < count; i++)
    if (g_ascii_strcasecmp (fields[i].name, name) == 0)
      return fields[i].value;

  return NULL;
}

static void
apply_response_headers (Transfer *self, DroverExchange *exchange, const Field *fields, guint count)
{
  static const char *const body_headers[] = { "Content-Type", "Content-Length", "Content-Encoding", NULL };
  g_auto (GStrv) all_headers = self->endpoint->copies_headers ? NULL : drover_exchange_list_headers (exchange);

  for (const char *const *name = all_headers != NULL ? (const char *const *) all_headers : body_headers; *name != NULL;
       name++)
    if (drover_exchange_get_header (exchange, *name) != NULL)
      drover_exchange_set_header (exchange, *name, NULL);

  for (guint i = 0; i < count; i++)
    if (!self->endpoint->skips_response_headers || g_ascii_strcasecmp (fields[i].name, "Content-Type") == 0)
      {
        DroverValue *value = drover_value_new_text (fields[i].value, -1);
        DroverValue *existing = drover_exchange_get_header (exchange, fields[i].name);

        if (existing != NULL && find_field (fields, i, fields[i].name) != NULL)
          value = http_header_append_value (existing, value);
        drover_exchange_set_header (exchange, fields[i].name, value);
      }

  /* libcurl has decompressed the body, so Content-Length and Content-Encoding no longer apply. */
  if (!self->endpoint->skips_compression && find_field (fields, count, "Content-Encoding") != NULL)
    for (const char *const *name = body_headers + 1; *name != NULL; name++)
      drover_exchange_set_header (exchange, *name, NULL);
}

static DroverValue *
create_body (Transfer *self, const Field *fields, guint count)
{
  gboolean is_compressed = self->endpoint->skips_compression && find_field (fields, count, "Content-Encoding") != NULL;

  return self->content != NULL
             ? http_body_decode (self->content, is_compressed ? NULL : find_field (fields, count, "Content-Type"))
             : NULL;
}

static void
apply_response (Transfer *self, DroverExchange *exchange)
{
  Field fields[MAX_HEADERS];
  guint count = parse_fields (self, fields);
  const char *reason = strchrnul (self->head->str, ' ');
  long status = 0;

  curl_easy_getinfo (self->handle->easy, CURLINFO_RESPONSE_CODE, &status);
  if (is_ok_status (self->endpoint, status))
    {
      apply_response_headers (self, exchange, fields, count);
      drover_exchange_set_body (exchange, create_body (self, fields, count));
    }
  else
    {
      g_autofree char *url = drover_uri_mask (self->url);
      const char *location = status / 100 == 3 ? find_field (fields, count, "Location") : NULL;
      char *message =
          g_strdup_printf ("HTTP operation failed invoking %s with statusCode: %ld%s%s", url, status,
                           location != NULL ? ", redirectLocation: " : "", location != NULL ? location : "");

      drover_exchange_set_property (exchange, "CamelHttpFailureBody", create_body (self, fields, count));
      drover_exchange_take_error (
          exchange, exception_new ("org.apache.camel.http.base.HttpOperationFailedException", (int) status, message));
    }

  drover_exchange_set_header (exchange, "CamelHttpResponseCode", drover_value_new_integer (status));
  drover_exchange_set_header (exchange, "CamelHttpResponseText",
                              drover_value_new_text (reason + strspn (reason, " 0123456789"), -1));
}

static char *
describe_failure (Transfer *self, CURLcode result)
{
  if (self->is_too_large)
    return g_strdup_printf ("the response exceeds maxResponseSize (%" G_GINT64_FORMAT "), %u headers or %zu bytes of "
                            "headers",
                            self->endpoint->max_response_size, MAX_HEADERS, MAX_HEAD_BYTES);
  if (result == CURLE_ABORTED_BY_CALLBACK)
    return g_strdup (curl_easy_strerror (CURLE_GOT_NOTHING));
  return g_strdup (*self->handle->error_buffer != '\0' ? self->handle->error_buffer : curl_easy_strerror (result));
}

/* Resumes the exchange with the response, or fails it, and frees the transfer. */
void
transfer_complete (Transfer *self, CURLcode result)
{
  if (result != CURLE_OK)
    {
      g_autofree char *cause = describe_failure (self, result);

      transfer_fail (self, get_exception_name (self, result), cause);
      return;
    }

  DroverExchange *exchange = drover_suspension_claim (self->suspension);

  if (exchange != NULL)
    {
      apply_response (self, exchange);
      drover_exchange_resume_inline (exchange);
    }
  transfer_free (self);
}
