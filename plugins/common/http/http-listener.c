/* The event loop that drives libmicrohttpd. Other threads call that library only to create responses.
 *
 * This is not an IoLoop, for two reasons. Between iterations it waits REPLY_BATCH_TIMEOUT for replies alone, ignoring
 * the sockets, whereas an IoLoop waits for all its events and in whole milliseconds. And its owner supplies the task
 * that it runs in: one for each port, or one outside the context's pools for the metrics plugin.
 *
 * A drain closes the port, and then lets each connection send one more request, whose reply closes the connection. An
 * idle connection is closed after DRAIN_IDLE_TIMEOUT. So a request that is in transit gets a reply, and a client that
 * keeps sending cannot prolong the drain. */

#include "http-listener-private.h"

#include "../io/listening-socket.h"

#include <errno.h>
#include <internal/wakeup.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr guint MAX_ACCEPTS_PER_ITERATION = 64;
constexpr gint64 ACCEPT_RETRY_DELAY = 100 * G_TIME_SPAN_MILLISECOND;

/* Suspending a connection costs two system calls, so the thread first waits this many microseconds for all the replies
 * to an iteration's requests. */
constexpr gint64 REPLY_BATCH_TIMEOUT = 200;

/* How long a drain waits for TCP handshakes in progress, for a request to begin, and for a transfer to progress. */
constexpr gint64 DRAIN_HANDSHAKE_TIMEOUT = G_TIME_SPAN_MILLISECOND;
constexpr gint64 DRAIN_IDLE_TIMEOUT = 250 * G_TIME_SPAN_MILLISECOND;
constexpr guint DRAIN_STALL_TIMEOUT_SECONDS = 5;

static gint64
get_limit_or_default (gint64 value, gint64 default_value)
{
  return value > 0 ? value : default_value;
}

static HttpLimits
resolve_limits (const HttpLimits *configured)
{
  gint64 timeout = HTTP_DEFAULT_TIMEOUT_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
  HttpLimits limits = { get_limit_or_default (configured->max_body_size, HTTP_DEFAULT_MAX_BODY_SIZE),
                        get_limit_or_default (configured->max_header_size, HTTP_DEFAULT_MAX_HEADER_SIZE),
                        get_limit_or_default (configured->max_connections, HTTP_DEFAULT_MAX_CONNECTIONS),
                        get_limit_or_default (configured->idle_timeout, timeout),
                        get_limit_or_default (configured->read_timeout, timeout) };
  struct rlimit descriptors;

  /* Reserve an eighth of the descriptors for the rest of the process. */
  if (getrlimit (RLIMIT_NOFILE, &descriptors) == 0)
    limits.max_connections = MIN ((rlim_t) limits.max_connections, descriptors.rlim_cur - descriptors.rlim_cur / 8);
  return limits;
}

/* Replaces libmicrohttpd's unescaping: the code that parses the target does that. */
static size_t
skip_unescaping (gpointer data, struct MHD_Connection *connection, char *text)
{
  return strlen (text);
}

static struct MHD_Daemon *
start_daemon (HttpListener *self, const HttpListenerSettings *settings)
{
  struct MHD_OptionItem tls_items[] = {
    { MHD_OPTION_HTTPS_MEM_CERT, 0, (gpointer) settings->certificate },
    { MHD_OPTION_HTTPS_MEM_KEY, 0, (gpointer) settings->key },
    { MHD_OPTION_HTTPS_PRIORITIES, 0, (gpointer) "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2" },
    { MHD_OPTION_END },
  };

  /* Camel's servers send no Date either. */
  guint flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_SUPPRESS_DATE_NO_CLOCK
                | (self->is_secure ? MHD_USE_TLS : 0);
  guint stall_seconds = MIN (self->limits.idle_timeout / G_USEC_PER_SEC + 1, G_MAXINT / 1000);

  /* clang-format off */
  return MHD_start_daemon (flags, 0, NULL, NULL, http_call_advance, self,
                           MHD_OPTION_URI_LOG_CALLBACK, http_call_new, self,
                           MHD_OPTION_NOTIFY_COMPLETED, http_call_end, self,
                           MHD_OPTION_NOTIFY_CONNECTION, http_peer_notify, self,
                           MHD_OPTION_UNESCAPE_CALLBACK, skip_unescaping, NULL,
                           MHD_OPTION_CONNECTION_LIMIT, (guint) G_MAXINT,
                           MHD_OPTION_CONNECTION_MEMORY_LIMIT, http_listener_get_connection_memory (self),
                           MHD_OPTION_CONNECTION_TIMEOUT, stall_seconds,
                           MHD_OPTION_STRICT_FOR_CLIENT, 1,
                           MHD_OPTION_ARRAY, self->is_secure ? tls_items : &tls_items[G_N_ELEMENTS (tls_items) - 1],
                           MHD_OPTION_END);
  /* clang-format on */
}

/* Listens at once. @handler and @data must stay valid until http_listener_run () returns. */
HttpListener *
http_listener_new (const HttpListenerSettings *settings, const HttpHandler *handler, gpointer data, GError **error)
{
  g_autoptr (HttpListener) self = g_atomic_rc_box_new0 (HttpListener);

  *self = (HttpListener){ resolve_limits (&settings->limits),
                          handler,
                          data,
                          settings->certificate != NULL,
                          settings->port,
                          .wakeup_fd = -1,
                          .handshake_epoll_fd = -1,
                          .half_close_epoll_fd = -1,
                          .is_listening = TRUE,
                          .spare_replies = g_ptr_array_new (),
                          .replies = g_ptr_array_new () };
  g_mutex_init (&self->lock);
  if ((self->socket = listening_socket_open (settings->host, &self->port, TRUE, SOMAXCONN, error)) < 0)
    return NULL;

  if ((self->wakeup_fd = wakeup_open ()) >= 0 && (self->half_close_epoll_fd = epoll_create1 (EPOLL_CLOEXEC)) >= 0
      && (!self->is_secure || (self->handshake_epoll_fd = epoll_create1 (EPOLL_CLOEXEC)) >= 0)
      && (self->daemon = start_daemon (self, settings)) != NULL)
    return g_steal_pointer (&self);

  g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "cannot serve on %s, port %u: %s", settings->host, self->port,
               self->is_secure ? "the certificate or its key cannot be used" : "too many open file descriptors");
  return NULL;
}

static void
http_listener_clear (gpointer data)
{
  HttpListener *self = data;

  g_clear_pointer (&self->daemon, MHD_stop_daemon);
  g_clear_pointer (&self->replies, g_ptr_array_unref);
  g_ptr_array_unref (self->spare_replies);
  if (self->socket >= 0)
    close (self->socket);
  if (self->wakeup_fd >= 0)
    close (self->wakeup_fd);
  if (self->handshake_epoll_fd >= 0)
    close (self->handshake_epoll_fd);
  if (self->half_close_epoll_fd >= 0)
    close (self->half_close_epoll_fd);
  g_mutex_clear (&self->lock);
}

void
http_listener_unref (HttpListener *self)
{
  g_atomic_rc_box_release_full (self, http_listener_clear);
}

guint16
http_listener_get_port (HttpListener *self)
{
  return self->port;
}

/* Refuses new connections, and has http_listener_run () return once the others have been served. */
void
http_listener_drain (HttpListener *self)
{
  atomic_store (&self->is_draining, TRUE);
  wakeup_signal (self->wakeup_fd);
}

/* Starts a drain. Another listener can bind the port as soon as this returns. */
void
http_listener_release_port (HttpListener *self)
{
  http_listener_drain (self);
  shutdown (self->socket, SHUT_RDWR);
}

/* Queues @request, which has its reply, for the listener's thread to send. */
void
http_listener_post (HttpListener *self, HttpRequest *request)
{
  g_mutex_lock (&self->lock);
  if (self->replies != NULL)
    g_ptr_array_add (self->replies, http_request_ref (request));

  gboolean needs_wakeup = self->replies != NULL && self->replies->len == self->wakeup_threshold;

  g_mutex_unlock (&self->lock);
  if (needs_wakeup)
    wakeup_signal (self->wakeup_fd);
}

/* Sends the queued replies, and returns whether there were any. @next becomes the queue for later replies. */
static gboolean
deliver_replies (HttpListener *self, GPtrArray *next)
{
  g_mutex_lock (&self->lock);

  GPtrArray *replies = self->spare_replies = self->replies;

  self->replies = next;
  self->wakeup_threshold = 0;
  g_mutex_unlock (&self->lock);

  gboolean has_replies = replies->len > 0;

  for (guint i = 0; i < replies->len; i++)
    {
      http_call_deliver (replies->pdata[i]);
      http_request_unref (replies->pdata[i]);
    }

  g_ptr_array_set_size (replies, 0);
  return has_replies;
}

/* Waits until a descriptor of @watched is ready, @n_replies replies are queued or @timeout microseconds have passed.
 * The first of @watched must be `wakeup_fd`. Then delivers the queued replies, and returns whether there were any. */
static gboolean
wait_and_deliver (HttpListener *self, struct pollfd *watched, guint n_watched, guint n_replies, gint64 timeout)
{
  g_mutex_lock (&self->lock);
  if (self->replies->len >= n_replies)
    timeout = 0;
  self->wakeup_threshold = timeout > 0 ? n_replies : 0;
  g_mutex_unlock (&self->lock);

  struct timespec time = { timeout / G_USEC_PER_SEC, timeout % G_USEC_PER_SEC * 1000 };

  if ((timeout > 0 || n_watched > 1) && ppoll (watched, n_watched, &time, NULL) > 0 && watched->revents != 0)
    wakeup_acknowledge (self->wakeup_fd);

  self->now = g_get_monotonic_time ();
  return deliver_replies (self, self->spare_replies);
}

static void
accept_connections (HttpListener *self, guint max_count)
{
  for (guint i = 0; i < max_count; i++)
    {
      struct sockaddr_storage address;
      socklen_t length = sizeof address;
      int peer = accept4 (self->socket, (struct sockaddr *) &address, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);

      if (peer < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
        self->accept_paused_until = self->now + ACCEPT_RETRY_DELAY;
      if (peer < 0 && errno != ECONNABORTED)
        return;

      if (peer >= 0 && self->n_peers < self->limits.max_connections)
        MHD_add_connection (self->daemon, peer, (struct sockaddr *) &address, length);
      else if (peer >= 0)
        {
          if (!self->is_secure)
            http_socket_send_status (peer, MHD_HTTP_SERVICE_UNAVAILABLE);
          close (peer);
        }
    }
}

/* Closes the connections that have been in @phase for @timeout, and returns the time at which the next one expires. */
static gint64
close_expired (HttpListener *self, HttpPhase phase, gint64 timeout)
{
  HttpPeer *oldest;

  while ((oldest = g_queue_peek_head (&self->peers[phase])) != NULL && self->now - oldest->phase_start_time >= timeout)
    http_peer_close (self, oldest);

  return oldest != NULL ? oldest->phase_start_time + MIN (timeout, G_TIME_SPAN_DAY) : G_MAXINT64;
}

static void
advance_drain (HttpListener *self)
{
  if (self->drain_start_time == 0)
    {
      self->drain_start_time = self->now;
      http_socket_block_new_connections (self->socket);
    }
  else if (self->is_listening && self->now >= self->drain_start_time + DRAIN_HANDSHAKE_TIMEOUT)
    {
      accept_connections (self, G_MAXUINT);
      shutdown (self->socket, SHUT_RDWR);
      self->is_listening = FALSE;
      for (HttpPhase phase = 0; phase < HTTP_N_PHASES; phase++)
        for (GList *link = self->peers[phase].head; link != NULL; link = link->next)
          MHD_set_connection_option (((HttpPeer *) link->data)->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                     DRAIN_STALL_TIMEOUT_SECONDS);
    }
}

/* Closes expired connections and detects the end of a drain. Returns the microseconds until the next deadline. */
static gint64
process_timeouts (HttpListener *self)
{
  gint64 idle_deadline =
      close_expired (self, HTTP_IDLE, self->drain_start_time != 0 ? DRAIN_IDLE_TIMEOUT : self->limits.idle_timeout);
  gint64 read_deadline = close_expired (self, HTTP_READING, self->limits.read_timeout);
  gint64 deadline = MIN (MIN (idle_deadline, read_deadline), self->now + G_TIME_SPAN_DAY);
  MHD_UNSIGNED_LONG_LONG milliseconds;

  if (!self->is_listening && !self->is_drained && self->peers[HTTP_IDLE].length + self->peers[HTTP_WRITING].length == 0)
    {
      self->is_drained = TRUE;
      if (self->handler->drained != NULL)
        self->handler->drained (self->data);
    }

  if (self->accept_paused_until > self->now)
    deadline = MIN (deadline, self->accept_paused_until);
  if (self->drain_start_time != 0 && self->is_listening)
    deadline = MIN (deadline, self->drain_start_time + DRAIN_HANDSHAKE_TIMEOUT);
  if (MHD_get_timeout (self->daemon, &milliseconds) == MHD_YES)
    deadline = MIN (deadline, self->now + (gint64) milliseconds * G_TIME_SPAN_MILLISECOND);

  /* libmicrohttpd frees a closed connection one iteration after it sees the close, so do not wait. */
  return self->peers[HTTP_CLOSING].length > 0 ? 0 : MAX (deadline - self->now, 0);
}

static void
run_iteration (HttpListener *self)
{
  self->n_deferred = 0;
  MHD_run (self->daemon);
  http_handshake_suspend_idle (self);
  if (self->handler->end_iteration != NULL)
    self->handler->end_iteration (self->data);
}

/* Clients that still wait for a reply get 503, provided that it can be written without blocking. */
static void
close_all_connections (HttpListener *self)
{
  shutdown (self->socket, SHUT_RDWR);
  self->drain_start_time = self->now;
  for (HttpPhase phase = HTTP_IDLE; phase < HTTP_WAITING; phase++)
    close_expired (self, phase, 0);

  g_autoptr (GPtrArray) spare = self->spare_replies;

  deliver_replies (self, NULL);
  while (self->peers[HTTP_WAITING].length > 0)
    http_peer_reply_unavailable (self, g_queue_peek_head (&self->peers[HTTP_WAITING]));

  /* The first iteration resumes the suspended connections, and the second writes to them. */
  self->is_closed = TRUE;
  run_iteration (self);
  run_iteration (self);
  g_clear_pointer (&self->daemon, MHD_stop_daemon);
}

void
http_listener_run (HttpListener *self)
{
  GCancellable *cancellable = drover_thread_get_cancellable ();
  int daemon_epoll_fd = MHD_get_daemon_info (self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
  gulong handler_id = wakeup_connect_cancellable (self->wakeup_fd, cancellable);

  self->now = g_get_monotonic_time ();
  for (gint64 timeout = 0; !g_cancellable_is_cancelled (cancellable) && (!self->is_drained || self->n_peers > 0);
       timeout = process_timeouts (self))
    {
      int port = self->is_listening && self->accept_paused_until <= self->now ? self->socket : -1;
      struct pollfd watched[] = {
        { self->wakeup_fd, POLLIN },           { port, POLLIN },
        { daemon_epoll_fd, POLLIN },           { self->handshake_epoll_fd, POLLIN },
        { self->half_close_epoll_fd, POLLIN },
      };

      /* This wait may consume a wake-up for a drain or a cancellation, and then the next wait must not block. */
      if (self->n_deferred > 0
          && (wait_and_deliver (self, watched, 1, self->n_deferred, REPLY_BATCH_TIMEOUT) || watched->revents != 0))
        timeout = 0;
      wait_and_deliver (self, watched, G_N_ELEMENTS (watched), 1, timeout);

      if (watched[1].revents != 0)
        accept_connections (self, MAX_ACCEPTS_PER_ITERATION);
      if (watched[3].revents != 0)
        http_handshake_resume_ready (self);
      if (atomic_load (&self->is_draining))
        advance_drain (self);
      run_iteration (self);
      if (watched[4].revents != 0)
        http_half_close_collect (self);
      http_half_close_signal_drained (self);
    }

  g_cancellable_disconnect (cancellable, handler_id);
  close_all_connections (self);
}
