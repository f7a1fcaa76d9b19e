#pragma once

#include "../../common/http/http-listener.h"
#include "../../common/http/http-message.h"

#include <internal/atomic.h>

#define LOGGER "http"

typedef struct _Port Port;

/* Camel's three servers differ in a few headers and statuses. */
typedef enum
{
  DIALECT_PLATFORM,
  DIALECT_JETTY,
  DIALECT_NETTY,
} Dialect;

/* The options on which all the routes of one port must agree. */
typedef struct
{
  char *host;
  gint64 number;
  gboolean is_secure;
  char *certificate_file;
  char *key_file;
  char *key_store;
  char *password;
  HttpLimits limits;
  gboolean serves_files;
  char *files_directory;
  char *files_path;
} PortOptions;

/* A route's path, split at its slashes. */
typedef struct
{
  char **segments; /* each a literal or a {name} */
  guint n_segments;
  gboolean is_prefix;
} Pattern;

#define DROVER_TYPE_HTTP_SERVER (drover_http_server_get_type ())
G_DECLARE_FINAL_TYPE (DroverHttpServer, drover_http_server, DROVER, HTTP_SERVER, GObject)

/* The ports of a context. Lock order: the server's, a consumer's, its route's. */
struct _DroverHttpServer
{
  GObject parent_instance;
  GRWLock lock;     /* the main context writes; a port's thread reads, and holds it while it wakes a consumer */
  GPtrArray *ports; /* used only in the main context */
};

typedef struct
{
  DroverEndpoint parent_instance;
  char *address;
  char *context_path;
  char *methods_text;
  char *consumes;
  char *produces;
  gboolean is_enabled;
  gboolean uses_global_keys;
  gboolean has_global_keys;
  gboolean matches_prefix;
  gboolean mutes_errors;
  gboolean routes_trace;
  gboolean routes_options;
  gint64 request_timeout;
  gint64 concurrency;
  gint64 max_queued;
  PortOptions port_options;

  Dialect dialect;
  char *path;
  Pattern pattern;
  char **methods; /* NULL for all */

  Port *port;              /* the server's lock; set while the consumer is started */
  DroverIntake intake;     /* the server's lock */
  _Atomic int n_pending;   /* its PendingRequests that the route has not fetched */
  _Atomic int n_unreplied; /* those that are in `queue` or in the route */

  GMutex lock;
  GQueue queue; /* lock: the PendingRequests whose bodies are complete */
} Consumer;

/* A request that a consumer has accepted and not yet replied to. */
typedef struct
{
  GList link;
  Consumer *consumer;
  HttpRequest *request;
  DroverExchange *exchange; /* until it is fetched */
  DroverFuture *timer;
  gboolean is_encoded; /* its body has a Content-Encoding */
} PendingRequest;

struct _Port
{
  DroverHttpServer *server;
  HttpListener *listener;
  DroverExecutor *pool;
  char *host;
  gint64 number;         /* as configured, so it may be 0 */
  char *signature;       /* the PortOptions as text, for comparison */
  char *files_directory; /* NULL if it serves none */
  Pattern files_pattern;
  gboolean is_secure;
  gboolean outlives_routes;

  GPtrArray *consumers;         /* the server's lock: unowned, oldest first */
  gboolean is_draining;         /* the server's lock */
  _Atomic gboolean is_drained;  /* no further request can begin */
  GPtrArray *consumers_to_wake; /* only the port's thread: woken at the end of the iteration */
};

/* consumer.c */
void consumer_class_init (DroverEndpointClass *klass);
extern const HttpHandler consumer_handler;

/* port.c. Call these in the main context. */
Port *port_add_consumer (Consumer *consumer, GError **error);
void port_remove_consumer (Port *self, Consumer *consumer);
void port_drain_if_unused (Port *self, Consumer *stopping);

/* routing.c */
constexpr guint MAX_SEGMENTS = 128;

/* A request's path, split and unescaped. */
typedef struct
{
  char *text;
  guint n_segments;
  const char *segments[MAX_SEGMENTS];
} Path;

gboolean pattern_init (Pattern *self, const char *text, gboolean is_prefix, GError **error);
gboolean pattern_matches (const Pattern *self, const Path *path);
guint path_init (Path *self, HttpRequest *request);
void path_clear (Path *self);
Consumer *routing_choose_consumer (Port *port, HttpRequest *request);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Path, path_clear)

/* translation.c */
DroverExchange *translate_request (PendingRequest *pending, gboolean is_secure);
void translate_reply (PendingRequest *pending, DroverExchange *exchange, const GError *error);

/* tls-keys.c */
gboolean tls_keys_load (const PortOptions *options, char **certificate, char **key, GError **error);

/* static-files.c */
gboolean static_files_serve (Port *port, HttpRequest *request, const Path *path);
