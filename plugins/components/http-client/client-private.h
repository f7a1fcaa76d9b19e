#pragma once

#include "../../common/http/http-message.h"
#include "../../common/io/io-loop.h"

#include <curl/curl.h>

#define DROVER_TYPE_HTTP_CLIENT (drover_http_client_get_type ())
G_DECLARE_FINAL_TYPE (DroverHttpClient, drover_http_client, DROVER, HTTP_CLIENT, GObject)

#define DROVER_TYPE_HTTP_ENDPOINT (drover_http_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverHttpEndpoint, drover_http_endpoint, DROVER, HTTP_ENDPOINT, DroverEndpoint)

/* Immutable after `prepare`. */
struct _DroverHttpEndpoint
{
  DroverEndpoint parent_instance;
  char *address;
  char *method;
  char *ok_statuses_text;
  char *user_agent;
  char *host_header;
  int auth_method;
  char *user;
  char *password;
  char *token;
  char *proxy_host;
  gint64 proxy_port;
  char *proxy_user;
  char *proxy_password;
  char *non_proxy_hosts;
  char *ca_file;
  char *certificate_file;
  char *key_file;
  char *key_password;
  gboolean is_bridge;
  gboolean fails_on_status;
  gboolean follows_redirects;
  gboolean gets_with_body;
  gboolean deletes_with_body;
  gboolean ignores_body;
  gboolean copies_headers;
  gboolean skips_control_headers;
  gboolean skips_request_headers;
  gboolean skips_response_headers;
  gboolean preserves_host;
  gboolean closes_connections;
  gboolean skips_compression;
  gint64 connect_timeout;
  gint64 response_timeout;
  gint64 queue_timeout;
  gint64 max_connections_per_origin;
  gint64 max_total_connections;
  gint64 max_response_size;

  guint64 serial; /* identifies the endpoint; unlike its memory address, it is never reused */
  char *url;      /* without its query */
  GString *query;
  GArray *ok_statuses; /* of guint64: inclusive ranges, as pairs of first and last */
};

/* A libcurl easy handle, which is reused from one transfer to the next. */
typedef struct
{
  CURL *easy;
  guint64 serial; /* of the endpoint whose options it has */
  char error_buffer[CURL_ERROR_SIZE];
} Handle;

typedef struct _Origin Origin;

/* One request and its response. Once it is submitted, only the thread that holds `multi_lock` uses it. */
typedef struct
{
  GList link; /* in the session's `incoming` queue, then its origin's `waiting`, then the manager's `running` */
  DroverHttpEndpoint *endpoint;
  DroverSuspension *suspension;
  char *method;
  char *url;
  struct curl_slist *headers;
  struct curl_slist **last_header;
  gboolean has_content_type;
  DroverValue *body; /* NULL if it sends none; already loaded into memory */

  Origin *origin;
  gint64 queue_deadline; /* when connectionRequestTimeout expires */
  Handle *handle;
  gboolean is_sent; /* the request was sent, and no response has begun */
  gboolean has_connected;
  gboolean is_too_large;
  gboolean has_complete_head; /* any further field is a trailer */
  guint n_lines;
  GString *head; /* the status line and each header, with a nul after each */
  GByteArray *content;
} Transfer;

typedef struct
{
  IoHandler *handler; /* watches libcurl's sockets */
  CURLM *multi;
  gint64 curl_deadline; /* when libcurl's timer expires */
  gint64 max_connections;
  GHashTable *origins;
  GQueue running;
  GPtrArray *idle_handles;
} TransferManager;

/* transfer-manager.c */
Transfer *transfer_pop (GQueue *queue);
gboolean transfer_manager_init (TransferManager *self, IoHandler *handler);
void transfer_manager_add (TransferManager *self, Transfer *transfer, gint64 now);
gint64 transfer_manager_advance (TransferManager *self, gint64 now);
void transfer_manager_handle_events (TransferManager *self, const IoEvent *events, guint n_events);
void transfer_manager_clear (TransferManager *self);

/* request.c */
char *url_escape (const char *text, gboolean is_query);
Transfer *transfer_new (DroverHttpEndpoint *endpoint, DroverExchange *exchange, GError **error);
void transfer_free (Transfer *self);

/* transfer.c */
void transfer_configure (Transfer *self);
void transfer_complete (Transfer *self, CURLcode result);
void transfer_fail (Transfer *self, const char *exception, const char *cause);

/* client.c */
void drover_http_client_submit (DroverHttpClient *self, Transfer *transfer);

static inline GError *
exception_new (const char *type, int code, char *message)
{
  g_autofree char *text = message;

  return g_error_new_literal (g_quark_from_static_string (type), code, text);
}
