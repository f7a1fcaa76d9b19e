/* Serves Prometheus metrics, and the liveness and readiness checks.
 *
 * Its thread belongs to a separate executor manager, so the context's shutdown neither waits for it nor ends it. It
 * uses neither the context's main context nor its pools, so it replies however busy those are. */

#include "../../common/http/http-listener.h"
#include "exposition.h"
#include "scrape.h"

#define DEFAULT_HOST "127.0.0.1"
#define PLAIN_TEXT "text/plain; charset=utf-8"

/* The clients are a few programs with small requests. Each client that does not read keeps a page in memory. */
constexpr gint64 MAX_CONNECTIONS = 256;
constexpr gint64 MAX_BODY_BYTES = 1024;
constexpr gint64 CLIENT_TIMEOUT = 10 * G_TIME_SPAN_SECOND;

G_DECLARE_FINAL_TYPE (DroverMetrics, drover_metrics, DROVER, METRICS, GObject)

/* The listener's thread reads only `context`, which is set before it starts and cleared after it has ended. */
struct _DroverMetrics
{
  GObject parent_instance;
  char *host;
  int port;
  gboolean histograms;

  DroverContext *context;
  DroverExecutorManager *manager;
  DroverExecutor *pool;
  gboolean is_timing;
};

enum
{
  PROP_PORT = 1,
  PROP_HOST,
  PROP_HISTOGRAMS,
  N_PROPS,
};

static gboolean
has_path (HttpRequest *request, const char *path)
{
  return request->path_length == strlen (path) && g_str_has_prefix (request->target, path);
}

static void
reply_readiness (HttpRequest *request, DroverContext *context)
{
  g_autoptr (GError) error = NULL;

  if (drover_context_check_ready (context, &error))
    {
      http_request_reply_text (request, MHD_HTTP_OK, PLAIN_TEXT, "ready\n");
      return;
    }

  g_autoptr (GString) text = g_string_new (NULL);

  exposition_append_text (text, error->message);
  g_string_append_c (text, '\n');
  http_request_reply_text (request, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT, text->str);
}

static void
handle_request (HttpRequest *request, gpointer data)
{
  DroverMetrics *self = data;

  if (!g_str_equal (request->method, MHD_HTTP_METHOD_GET) && !g_str_equal (request->method, MHD_HTTP_METHOD_HEAD))
    http_request_reply_status (request, MHD_HTTP_METHOD_NOT_ALLOWED, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
  else if (has_path (request, "/health/live"))
    http_request_reply_text (request, MHD_HTTP_OK, PLAIN_TEXT, "live\n");
  else if (has_path (request, "/health/ready"))
    reply_readiness (request, self->context);
  else if (has_path (request, "/metrics"))
    {
      g_autofree char *page = scrape_context (self->context);

      http_request_reply_text (request, MHD_HTTP_OK, EXPOSITION_CONTENT_TYPE, page);
    }
  else
    http_request_reply_text (request, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
                             "Not found. The paths are /metrics, /health/live and /health/ready\n");
}

static void
stop_metrics (DroverManagement *management)
{
  DroverMetrics *self = DROVER_METRICS (management);

  /* Cancelling its task makes the listener close every connection at once. */
  if (self->pool != NULL)
    {
      g_ptr_array_unref (drover_executor_shutdown_now (self->pool));
      drover_executor_manager_await_termination (self->manager, self->pool, -1, NULL, NULL);
    }

  if (self->is_timing)
    drover_executor_manager_end_timing (drover_context_get_executor_manager (self->context));

  self->is_timing = FALSE;
  self->context = NULL;
  g_clear_object (&self->pool);
  g_clear_object (&self->manager);
}

static gboolean
start_metrics (DroverManagement *management, DroverContext *context, GError **error)
{
  static const HttpHandler handler = { .handle = handle_request };
  DroverMetrics *self = DROVER_METRICS (management);

  if (self->port < 0)
    return TRUE;

  HttpListenerSettings settings = { self->host, (guint16) self->port,
                                    .limits = { MAX_BODY_BYTES, 0, MAX_CONNECTIONS, CLIENT_TIMEOUT, CLIENT_TIMEOUT } };
  g_autoptr (HttpListener) listener = http_listener_new (&settings, &handler, self, error);

  if (listener == NULL)
    return FALSE;

  guint16 port = http_listener_get_port (listener);

  self->context = context;
  self->manager = drover_executor_manager_new (drover_context_get_plugin_loader (context));
  self->pool = drover_executor_manager_create_single_thread_pool (self->manager, "metrics", error);
  if (self->pool == NULL
      || !drover_executor_execute (self->pool, (DroverTaskFunc) http_listener_run, g_steal_pointer (&listener),
                                   (GDestroyNotify) http_listener_unref, error))
    {
      stop_metrics (management);
      return FALSE;
    }

  self->is_timing = self->histograms;
  if (self->is_timing)
    drover_executor_manager_begin_timing (drover_context_get_executor_manager (context));

  gboolean needs_brackets = strchr (self->host, ':') != NULL && *self->host != '[';

  drover_log (DROVER_LOG_LEVEL_INFO, "metrics", "Metrics and checks are at http://%s%s%s:%u/metrics",
              needs_brackets ? "[" : "", self->host, needs_brackets ? "]" : "", port);
  return TRUE;
}

static void
management_init (DroverManagementInterface *iface)
{
  iface->start = start_metrics;
  iface->stop = stop_metrics;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverMetrics, drover_metrics, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_MANAGEMENT, management_init))

static void
drover_metrics_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  DroverMetrics *self = DROVER_METRICS (object);

  if (id == PROP_PORT)
    g_value_set_int (value, self->port);
  else if (id == PROP_HOST)
    g_value_set_string (value, self->host);
  else
    g_value_set_boolean (value, self->histograms);
}

static void
drover_metrics_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  DroverMetrics *self = DROVER_METRICS (object);

  if (id == PROP_PORT)
    self->port = g_value_get_int (value);
  else if (id == PROP_HOST)
    {
      g_free (self->host);
      self->host = g_value_dup_string (value);
    }
  else
    self->histograms = g_value_get_boolean (value);
}

static void
drover_metrics_finalize (GObject *object)
{
  g_free (DROVER_METRICS (object)->host);

  G_OBJECT_CLASS (drover_metrics_parent_class)->finalize (object);
}

static void
drover_metrics_class_init (DroverMetricsClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS;
  GParamSpec *properties[N_PROPS] = {
    [PROP_PORT] = g_param_spec_int ("port", NULL, "The port to listen on: 0 for any free port, and -1 to disable it",
                                    -1, G_MAXUINT16, -1, flags),
    [PROP_HOST] = g_param_spec_string ("host", NULL,
                                       "The address to listen on; 0.0.0.0 allows remote clients, as a container needs",
                                       DEFAULT_HOST, flags),
    [PROP_HISTOGRAMS] = g_param_spec_boolean ("histograms", NULL, "Whether tasks and exchanges are timed", TRUE, flags),
  };

  object_class->get_property = drover_metrics_get_property;
  object_class->set_property = drover_metrics_set_property;
  object_class->finalize = drover_metrics_finalize;
  for (guint id = PROP_PORT; id < N_PROPS; id++)
    g_object_class_install_property (object_class, id, properties[id]);
}

static void
drover_metrics_init (DroverMetrics *self)
{
}

DROVER_DEFINE_PLUGIN (MANAGEMENT, "metrics", "Serves Prometheus metrics, and liveness and readiness checks",
                      drover_metrics_get_type)
