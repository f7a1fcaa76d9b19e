#pragma once

#include <drover/drover.h>
#include <microhttpd.h>

/* An HTTP server on one port and one thread, with limits and timeouts. It does not depend on routes. */
typedef struct _HttpListener HttpListener;

/* Times are in microseconds. */
typedef struct
{
  gint64 max_body_size;
  gint64 max_header_size; /* the request line and all the headers */
  gint64 max_connections;
  gint64 idle_timeout; /* for the next request's headers to arrive, and for a client that does not read its reply */
  gint64 read_timeout; /* from the end of the headers to the end of the body */
} HttpLimits;

#define HTTP_DEFAULT_MAX_BODY_SIZE 10485760
#define HTTP_DEFAULT_MAX_HEADER_SIZE 16384
#define HTTP_DEFAULT_MAX_CONNECTIONS 10000
#define HTTP_DEFAULT_TIMEOUT_MILLISECONDS 60000

typedef struct
{
  const char *host;
  guint16 port;            /* 0 for any free port */
  const char *certificate; /* PEM; NULL for plain HTTP */
  const char *key;         /* PEM */
  HttpLimits limits;       /* a limit that is not positive takes its default */
} HttpListenerSettings;

/* Only the handler's callbacks may read these fields. `data` is for the handler's own use. */
typedef struct
{
  struct MHD_Connection *connection;
  const char *method;
  const char *target; /* the path and query as they were sent, from the first slash on */
  gsize path_length;
  const char *query;          /* NULL if there is none */
  const char *remote_address; /* ADDRESS:PORT */
  GByteArray *body;           /* NULL if there is none */
  gpointer data;
} HttpRequest;

/* These are called on the listener's thread, and must not block. Only `handle` is required. */
typedef struct
{
  /* The headers have arrived. If this replies, the body is discarded and no other callback gets the request. */
  void (*begin) (HttpRequest *request, gpointer data);
  /* The body has arrived. This either replies, or takes a reference in order to reply later. */
  void (*handle) (HttpRequest *request, gpointer data);
  /* Called instead of `handle` if the body did not arrive or was rejected. */
  void (*drop) (HttpRequest *request, gpointer data);
  /* All the input of this iteration of the event loop has been handled. */
  void (*end_iteration) (gpointer data);
  /* Called once during a drain, when no further request can begin. */
  void (*drained) (gpointer data);
} HttpHandler;

/* Any thread may call these. Call http_listener_run () once: it returns when drained or cancelled. */
HttpListener *http_listener_new (const HttpListenerSettings *settings, const HttpHandler *handler, gpointer data,
                                 GError **error);
void http_listener_unref (HttpListener *self);
guint16 http_listener_get_port (HttpListener *self);
void http_listener_run (HttpListener *self);
void http_listener_drain (HttpListener *self);
void http_listener_release_port (HttpListener *self);

/* Any thread may call these. Replies to a request after the first are ignored. */
HttpRequest *http_request_ref (HttpRequest *self);
void http_request_unref (HttpRequest *self);
gboolean http_request_can_fit_headers (HttpRequest *self, gsize size);
void http_request_reply (HttpRequest *request, guint status, struct MHD_Response *response);
void http_request_reply_text (HttpRequest *self, guint status, const char *content_type, const char *text);
void http_request_reply_status (HttpRequest *self, guint status, const char *header, const char *value);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (HttpListener, http_listener_unref)
