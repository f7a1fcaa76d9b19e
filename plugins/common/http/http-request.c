/* An HTTP request, from its first line to the end of its reply.
 *
 * An HttpCall has one reference from its connection, which may close first, and one from each holder that may reply.
 * The thread that sets `is_reply_claimed` writes `status` and `response`. That is either the listener's thread, inside
 * the handler, or a thread that then posts the call to it. The listener's thread sets `has_reply` on seeing it. */

#include "http-listener-private.h"

#include <internal/atomic.h>
#include <sys/socket.h>

/* The limit on all the bodies that one port buffers. It is raised to fit MIN_BUFFERED_BODIES of the largest size. */
constexpr gint64 MAX_BUFFERED_BYTES = 256 << 20;
constexpr gint64 MIN_BUFFERED_BODIES = 4;

/* How far past `max_body_size` a rejected body is still read and discarded. */
constexpr gint64 MAX_DISCARDED_BYTES = 64 << 20;

/* The bytes that libmicrohttpd uses for each header or parameter, and for a reply's status line and Content-Length. */
constexpr gsize ENTRY_OVERHEAD = 64;
constexpr gsize REPLY_OVERHEAD = 512;

struct _HttpCall
{
  HttpRequest request;
  HttpListener *listener;
  gsize max_reply_header_size;
  gssize buffered_bytes;
  _Atomic gboolean is_reply_claimed;
  guint status;
  struct MHD_Response *response;

  /* Only the listener's thread uses these. */
  HttpPeer *peer; /* NULL once the connection has finished with this call */
  gint64 received_bytes;
  gboolean has_reply;
  gboolean is_begun; /* the handler expects `handle` or `drop` */
  gboolean is_suspended;
  gboolean is_rejected_early; /* reject_body () has written the reply directly to the socket */
  char text[];
};

/* The call for which this thread is inside http_call_advance (). */
static thread_local HttpCall *current_call;

static void
set_phase (HttpListener *listener, HttpPeer *peer, HttpPhase phase)
{
  g_queue_unlink (&listener->peers[peer->phase], &peer->link);
  g_queue_push_tail_link (&listener->peers[phase], &peer->link);
  peer->phase = phase;
  peer->phase_start_time = listener->now;
}

void
http_peer_notify (gpointer data, struct MHD_Connection *connection, gpointer *context,
                  enum MHD_ConnectionNotificationCode code)
{
  HttpListener *listener = data;
  HttpPeer *self = *context;

  if (code == MHD_CONNECTION_NOTIFY_STARTED)
    {
      self = *context = g_new (HttpPeer, 1);
      *self = (HttpPeer){ { self },
                          HTTP_IDLE,
                          listener->now,
                          connection,
                          MHD_get_connection_info (connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd };
      g_queue_push_tail_link (&listener->peers[HTTP_IDLE], &self->link);
      listener->n_peers++;
      http_half_close_watch (listener, self);
      if (listener->is_secure)
        http_handshake_begin (listener, self);
      http_socket_format_address (MHD_get_connection_info (connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
                                  self->remote_address, sizeof self->remote_address);
      return;
    }

  g_queue_unlink (&listener->peers[self->phase], &self->link);
  http_handshake_end (listener, self);
  http_half_close_unwatch (listener, self);
  listener->n_peers--;
  g_free (self);
}

void
http_peer_close (HttpListener *listener, HttpPeer *self)
{
  if (self->call != NULL && !listener->is_secure)
    http_socket_send_status (self->socket, MHD_HTTP_REQUEST_TIMEOUT);
  shutdown (self->socket, SHUT_RDWR);
  http_handshake_end (listener, self);
  set_phase (listener, self, HTTP_CLOSING);
}

HttpRequest *
http_request_ref (HttpRequest *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
http_call_clear (gpointer data)
{
  HttpCall *self = data;

  if (self->buffered_bytes > 0)
    subtract_relaxed (&self->listener->buffered_bytes, self->buffered_bytes);
  g_clear_pointer (&self->request.body, g_byte_array_unref);
  g_clear_pointer (&self->response, MHD_destroy_response);
  http_listener_unref (self->listener);
}

void
http_request_unref (HttpRequest *self)
{
  g_atomic_rc_box_release_full (self, http_call_clear);
}

/* Whether @size bytes of reply headers fit in the connection's buffer. If not, libmicrohttpd closes without a reply. */
gboolean
http_request_can_fit_headers (HttpRequest *self, gsize size)
{
  return size <= ((HttpCall *) self)->max_reply_header_size;
}

/* Takes @response. */
void
http_request_reply (HttpRequest *request, guint status, struct MHD_Response *response)
{
  HttpCall *self = (HttpCall *) request;

  if (atomic_exchange_explicit (&self->is_reply_claimed, TRUE, memory_order_relaxed))
    {
      MHD_destroy_response (response);
      return;
    }

  self->status = status;
  self->response = response;
  if (current_call == self)
    self->has_reply = TRUE;
  else
    http_listener_post (self->listener, request);
}

static struct MHD_Response *
create_text_response (const char *content_type, const char *text)
{
  struct MHD_Response *response = MHD_create_response_from_buffer (strlen (text), (char *) text, MHD_RESPMEM_MUST_COPY);

  MHD_add_response_header (response, MHD_HTTP_HEADER_CONTENT_TYPE,
                           content_type != NULL ? content_type : "text/plain; charset=utf-8");
  return response;
}

/* @content_type is plain text if NULL. */
void
http_request_reply_text (HttpRequest *self, guint status, const char *content_type, const char *text)
{
  http_request_reply (self, status, create_text_response (content_type, text));
}

/* Replies with the reason phrase of @status as the body, and with @header unless that is NULL. */
void
http_request_reply_status (HttpRequest *self, guint status, const char *header, const char *value)
{
  struct MHD_Response *response = create_text_response (NULL, MHD_get_reason_phrase_for (status));

  if (header != NULL)
    MHD_add_response_header (response, header, value);
  http_request_reply (self, status, response);
}

static enum MHD_Result
send_response (HttpCall *self, guint status, struct MHD_Response *response)
{
  struct MHD_Connection *connection = self->peer->connection;
  gboolean was_suspended = self->is_suspended;

  if (self->listener->drain_start_time != 0)
    MHD_add_response_header (response, MHD_HTTP_HEADER_CONNECTION, "close");
  set_phase (self->listener, self->peer, HTTP_WRITING);
  self->is_suspended = FALSE;

  enum MHD_Result result = MHD_queue_response (connection, status, response);

  MHD_destroy_response (response);
  if (was_suspended)
    MHD_resume_connection (connection);
  return result;
}

/* Sends the reply of a call that http_listener_post () has queued. */
void
http_call_deliver (HttpCall *self)
{
  self->has_reply = TRUE;
  if (self->peer != NULL && self->peer->phase == HTTP_WAITING)
    send_response (self, self->status, g_steal_pointer (&self->response));
}

/* Sends 503 on a connection that waits for a reply which will never be delivered. */
void
http_peer_reply_unavailable (HttpListener *listener, HttpPeer *self)
{
  guint status = MHD_HTTP_SERVICE_UNAVAILABLE;

  send_response (self->call, status, create_text_response (NULL, MHD_get_reason_phrase_for (status)));
}

gpointer
http_call_new (gpointer data, const char *target, struct MHD_Connection *connection)
{
  HttpListener *listener = data;
  HttpPeer *peer = MHD_get_connection_info (connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

  target = target != NULL ? target : "";

  /* Strip the scheme and host from a target in absolute form: routes see only the path and query. */
  const char *authority = *target != '/' ? strstr (target, "://") : NULL;
  const char *path =
      authority != NULL ? authority + strlen ("://") + strcspn (authority + strlen ("://"), "/?") : target;
  gboolean lacks_slash = authority != NULL && *path != '/';
  HttpCall *self = g_atomic_rc_box_alloc0 (sizeof (HttpCall) + lacks_slash + strlen (path) + 1);

  self->text[0] = '/';
  g_stpcpy (self->text + lacks_slash, path);

  const char *question_mark = strchrnul (self->text, '?');

  self->request = (HttpRequest){
    connection,          NULL, self->text, question_mark - self->text, *question_mark == '?' ? question_mark + 1 : NULL,
    peer->remote_address
  };
  self->listener = g_atomic_rc_box_acquire (listener);
  self->peer = peer;
  peer->call = self;
  http_handshake_end (listener, peer);
  if (peer->phase == HTTP_IDLE)
    set_phase (listener, peer, HTTP_IDLE);
  return self;
}

static void
drop_request (HttpCall *self)
{
  if (self->is_begun && self->listener->handler->drop != NULL)
    self->listener->handler->drop (&self->request, self->listener->data);
  self->is_begun = FALSE;
}

void
http_call_end (gpointer listener, struct MHD_Connection *connection, gpointer *call,
               enum MHD_RequestTerminationCode code)
{
  HttpCall *self = g_steal_pointer (call);

  if (self == NULL)
    return;

  gboolean is_reusable = code == MHD_REQUEST_TERMINATED_COMPLETED_OK && self->peer->phase != HTTP_CLOSING;

  drop_request (self);
  set_phase (listener, self->peer, is_reusable ? HTTP_IDLE : HTTP_CLOSING);
  self->peer->call = NULL;
  self->peer = NULL;
  http_request_unref (&self->request);
}

typedef struct
{
  guint n_framing_headers;
  gboolean is_malformed;
  guint64 length;
} FramingInfo;

/* Guards against request smuggling: a proxy might find a different end to a request that has two framing headers or a
 * malformed header. */
static enum MHD_Result
check_framing_header (gpointer data, enum MHD_ValueKind kind, const char *name, size_t name_length, const char *value,
                      size_t length)
{
  FramingInfo *framing = data;

  if (name_length == 0 || strpbrk (name, " \t\r") != NULL || memchr (value, '\r', length) != NULL)
    framing->is_malformed = TRUE;
  else if (name_length == strlen (MHD_HTTP_HEADER_CONTENT_LENGTH)
           && g_ascii_strcasecmp (name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0)
    framing->length = g_ascii_strtoull (value, NULL, 10), framing->n_framing_headers++;
  else if (name_length == strlen (MHD_HTTP_HEADER_TRANSFER_ENCODING)
           && g_ascii_strcasecmp (name, MHD_HTTP_HEADER_TRANSFER_ENCODING) == 0)
    framing->is_malformed |= g_ascii_strcasecmp (value, "chunked") != 0, framing->n_framing_headers++;

  return MHD_YES;
}

/* Returns the status with which to reject the request before its body is read, or 0. */
static guint
check_headers (HttpCall *self)
{
  struct MHD_Connection *connection = self->request.connection;
  const HttpLimits *limits = &self->listener->limits;
  FramingInfo framing = { 0 };
  gsize size = MHD_get_connection_info (connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
  gsize n_entries = MHD_get_connection_values_n (connection, MHD_HEADER_KIND, check_framing_header, &framing)
                    + MHD_get_connection_values_n (connection, MHD_GET_ARGUMENT_KIND | MHD_COOKIE_KIND, NULL, NULL);
  const char *cookies = MHD_lookup_connection_value (connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_COOKIE);
  gsize used = size + (cookies != NULL ? strlen (cookies) : 0) + n_entries * ENTRY_OVERHEAD + REPLY_OVERHEAD;
  gsize memory = http_listener_get_connection_memory (self->listener);

  self->max_reply_header_size = memory - MIN (used, memory);
  if (size > (gsize) limits->max_header_size || self->max_reply_header_size == 0)
    return MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE;
  if (framing.is_malformed || framing.n_framing_headers > 1 || *self->request.target != '/')
    return MHD_HTTP_BAD_REQUEST;
  if (framing.length > (guint64) limits->max_body_size)
    return MHD_HTTP_CONTENT_TOO_LARGE;
  return 0;
}

/* libmicrohttpd cannot reply in the middle of a body, and closes the connection after a reply that precedes the body.
 * A client that is still sending would then see a reset instead of the reply. So on a connection without TLS the reply
 * is written directly to the socket, and the rest of the body is read and discarded. */
static void
reject_body (HttpCall *self, guint status)
{
  http_request_reply_status (&self->request, status, NULL, NULL);
  self->is_rejected_early = !self->listener->is_secure;
  if (self->is_rejected_early)
    {
      http_socket_send_status (self->peer->socket, status);
      shutdown (self->peer->socket, SHUT_WR);
    }
}

static gboolean
sends_body_without_expect (HttpCall *self)
{
  return MHD_lookup_connection_value (self->request.connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_EXPECT) == NULL;
}

static enum MHD_Result
begin_request (HttpCall *self)
{
  HttpListener *listener = self->listener;
  guint status = listener->is_closed ? MHD_HTTP_SERVICE_UNAVAILABLE : check_headers (self);

  if (status == MHD_HTTP_CONTENT_TOO_LARGE && !listener->is_secure && sends_body_without_expect (self))
    reject_body (self, status);
  else if (status != 0)
    return send_response (self, status, create_text_response (NULL, MHD_get_reason_phrase_for (status)));

  set_phase (listener, self->peer, HTTP_READING);
  if (status == 0 && listener->handler->begin != NULL)
    listener->handler->begin (&self->request, listener->data);
  self->is_begun = !self->has_reply;
  return MHD_YES;
}

static enum MHD_Result
receive_body_chunk (HttpCall *self, const char *data, gsize length)
{
  HttpListener *listener = self->listener;
  gint64 limit = listener->limits.max_body_size;

  self->received_bytes += (gint64) length;
  if (self->has_reply)
    return self->received_bytes <= limit + MAX_DISCARDED_BYTES ? MHD_YES : MHD_NO;

  self->buffered_bytes += (gssize) length;
  if (add_relaxed (&listener->buffered_bytes, (gssize) length) + (gssize) length
          <= MAX (MAX_BUFFERED_BYTES, MIN_BUFFERED_BODIES * limit)
      && self->received_bytes <= limit)
    {
      self->request.body = self->request.body != NULL ? self->request.body : g_byte_array_sized_new (length);
      g_byte_array_append (self->request.body, (const guint8 *) data, length);
      return MHD_YES;
    }

  drop_request (self);
  g_clear_pointer (&self->request.body, g_byte_array_unref);
  subtract_relaxed (&listener->buffered_bytes, self->buffered_bytes);
  self->buffered_bytes = 0;
  reject_body (self, self->received_bytes > limit ? MHD_HTTP_CONTENT_TOO_LARGE : MHD_HTTP_SERVICE_UNAVAILABLE);
  return MHD_YES;
}

static enum MHD_Result
complete_request (HttpCall *self)
{
  HttpListener *listener = self->listener;

  if (self->is_rejected_early)
    return MHD_NO;

  if (self->is_begun)
    {
      self->is_begun = FALSE;
      listener->handler->handle (&self->request, listener->data);
      g_clear_pointer (&self->request.body, g_byte_array_unref);
    }

  if (self->has_reply)
    return send_response (self, self->status, g_steal_pointer (&self->response));

  set_phase (listener, self->peer, HTTP_WAITING);
  listener->n_deferred++;
  return MHD_YES;
}

/* libmicrohttpd calls this for the headers, for each body chunk, and in each iteration until there is a reply. */
enum MHD_Result
http_call_advance (gpointer listener, struct MHD_Connection *connection, const char *path, const char *method,
                   const char *version, const char *data, size_t *length, gpointer *call)
{
  HttpCall *self = current_call = *call;
  enum MHD_Result result = MHD_NO;

  self->request.method = method;
  if (self->peer->phase == HTTP_IDLE)
    result = begin_request (self);
  else if (self->peer->phase == HTTP_READING)
    result = *length > 0 ? receive_body_chunk (self, data, *length) : complete_request (self);
  else if (self->peer->phase == HTTP_WAITING)
    {
      MHD_suspend_connection (connection);
      self->is_suspended = TRUE;
      result = MHD_YES;
    }

  *length = 0;
  current_call = NULL;
  return result;
}
