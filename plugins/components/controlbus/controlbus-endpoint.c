/* The controlbus component: lets a route start, stop, suspend and resume routes. */

#include <drover/drover.h>

#define DROVER_TYPE_CONTROLBUS_ENDPOINT (drover_controlbus_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverControlbusEndpoint, drover_controlbus_endpoint, DROVER, CONTROLBUS_ENDPOINT, DroverEndpoint)

struct _DroverControlbusEndpoint
{
  DroverEndpoint parent_instance;
  int command;
  char *route_id;
  int action;
  gboolean asynchronous;
  gint64 timeout;
  gint64 restart_delay;
};

G_DEFINE_FINAL_TYPE (DroverControlbusEndpoint, drover_controlbus_endpoint, DROVER_TYPE_ENDPOINT)

/* The choices of the action option. The first four have the values of the corresponding DroverAction. */
enum
{
  ACTION_START,
  ACTION_SUSPEND,
  ACTION_RESUME,
  ACTION_STOP,
  ACTION_FAIL,
  ACTION_RESTART,
  ACTION_STATUS,
};

static const DroverOption options[] = {
  DROVER_OPTION ("command", CHOICE, DroverControlbusEndpoint, command, NULL, "The kind of object to control", "route"),
  DROVER_OPTION ("routeId", TEXT, DroverControlbusEndpoint, route_id, NULL,
                 "The id of a route, the name of a service, or current", .required = TRUE),
  DROVER_OPTION ("action", CHOICE, DroverControlbusEndpoint, action, NULL,
                 "The action; status sets the body to Started, Suspended, Stopping or Stopped",
                 "start suspend resume stop fail restart status"),
  DROVER_OPTION ("async", BOOLEAN, DroverControlbusEndpoint, asynchronous, "false",
                 "Whether the message continues without waiting for the action. It always does if the route's shutdown "
                 "would wait for it."),
  DROVER_OPTION ("timeout", DURATION, DroverControlbusEndpoint, timeout, NULL,
                 "The timeout for stop and suspend; by default that of the shutdown strategy"),
  DROVER_OPTION ("restartDelay", DURATION, DroverControlbusEndpoint, restart_delay, "1s",
                 "The delay between the stop and the start of a restart"),
  DROVER_OPTIONS_IGNORED ("loggingLevel"),
  { NULL },
};

/*
 * An action in progress. It has copies of the options, since it may outlive the route that sent it. Once it has been
 * submitted to the controller, only the context's GMainContext accesses it.
 */
typedef struct
{
  DroverController *controller;
  char *route_id;
  gint64 restart_delay;         /* negative unless a start is still to follow */
  DroverSuspension *suspension; /* NULL with async=true */
  GPtrArray *blocked_routes;    /* the routes whose shutdown would wait for the suspended exchange */
  GSource *restart_timer;       /* during the restart delay */
  gulong stopping_handler_id;   /* during the restart delay */
} ControlRequest;

static void on_action_finished (GObject *controller, GAsyncResult *result, gpointer data);

/* Resumes the exchange, if it is still waiting, and frees @request. Takes ownership of @error. */
static void
complete_request (ControlRequest *request, GError *error)
{
  for (guint i = 0; i < request->blocked_routes->len; i++)
    g_signal_handlers_disconnect_by_data (request->blocked_routes->pdata[i], request->suspension);

  if (request->suspension != NULL && !drover_suspension_has_ended (request->suspension))
    drover_suspension_end (request->suspension, g_steal_pointer (&error));
  else if (error != NULL)
    drover_log (DROVER_LOG_LEVEL_WARN, "controlbus", "%s: %s", request->route_id, error->message);

  g_clear_error (&error);
  g_clear_pointer (&request->suspension, drover_suspension_unref);
  g_ptr_array_unref (request->blocked_routes);
  g_object_unref (request->controller);
  g_free (request->route_id);
  g_free (request);
}

static void
clear_restart_timer (ControlRequest *request)
{
  g_clear_signal_handler (&request->stopping_handler_id, request->controller);
  g_source_destroy (request->restart_timer);
  g_clear_pointer (&request->restart_timer, g_source_unref);
}

static gboolean
on_restart_delay_elapsed (gpointer data)
{
  ControlRequest *request = data;

  clear_restart_timer (request);
  drover_controller_perform_async (request->controller, request->route_id, DROVER_ACTION_START, -1, NULL, NULL,
                                   on_action_finished, request);
  return G_SOURCE_REMOVE;
}

static void
on_stopping (DroverController *controller, DroverShutdown *shutdown, gpointer request)
{
  if (!drover_shutdown_is_whole (shutdown))
    return;

  clear_restart_timer (request);
  complete_request (request, NULL);
}

static void
on_action_finished (GObject *controller, GAsyncResult *result, gpointer data)
{
  ControlRequest *request = data;
  g_autoptr (GError) error = NULL;

  drover_controller_perform_finish (DROVER_CONTROLLER (controller), result, &error);
  if (request->restart_delay < 0 || drover_controller_is_stopping (request->controller))
    {
      complete_request (request, g_steal_pointer (&error));
      return;
    }

  request->restart_timer = g_timeout_source_new (MIN (request->restart_delay / 1000, G_MAXINT));
  request->restart_delay = -1;
  request->stopping_handler_id = g_signal_connect (controller, "stopping", G_CALLBACK (on_stopping), request);
  g_source_set_callback (request->restart_timer, on_restart_delay_elapsed, request, NULL);
  g_source_attach (request->restart_timer, g_main_context_get_thread_default ());
}

static void
resume_unless_started (DroverService *route, DroverStatus status, gpointer suspension)
{
  if (status != DROVER_STATUS_STARTED)
    drover_suspension_end (suspension, NULL);
}

/*
 * Suspends @exchange until @request completes, or until a route whose shutdown would wait for @exchange starts to stop.
 * The latter avoids a deadlock when a route stops itself or its source, or when two routes stop each other.
 */
static void
suspend_exchange (ControlRequest *request, DroverExchange *exchange)
{
  g_autoptr (GPtrArray) routes = drover_controller_list (request->controller);

  for (guint i = 0; i < routes->len; i++)
    if (drover_exchange_blocks_route_shutdown (exchange, drover_service_get_name (routes->pdata[i])))
      g_ptr_array_add (request->blocked_routes, g_object_ref (routes->pdata[i]));

  request->suspension = drover_exchange_suspend (exchange, -1, NULL);
  for (guint i = 0; i < request->blocked_routes->len; i++)
    {
      g_signal_connect (request->blocked_routes->pdata[i], "status-changed", G_CALLBACK (resume_unless_started),
                        request->suspension);
      resume_unless_started (NULL, drover_service_get_status (request->blocked_routes->pdata[i]), request->suspension);
    }
}

static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverControlbusEndpoint *self = DROVER_CONTROLBUS_ENDPOINT (endpoint);

  if (self->command < 0 || self->action < 0)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                 "controlbus has no %s; the syntax is controlbus:route?routeId=ID&action=ACTION",
                 self->command < 0 ? "command" : "action");
  return self->command >= 0 && self->action >= 0;
}

static DroverProgress
send_message (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  static const char *const status_names[] = { "Stopped", "Started", "Suspended", "Stopping" };
  DroverControlbusEndpoint *self = DROVER_CONTROLBUS_ENDPOINT (endpoint);
  const char *route_id =
      g_str_equal (self->route_id, "current") ? drover_exchange_get_route_id (exchange) : self->route_id;
  g_autoptr (DroverController) controller = drover_endpoint_dup_controller (endpoint);
  GError *error = NULL;
  g_autoptr (DroverService) route = controller != NULL ? drover_controller_lookup (controller, route_id, &error) : NULL;

  if (route == NULL)
    drover_exchange_take_error (
        exchange, error != NULL ? error
                                : g_error_new (DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                                               "controlbus cannot control %s: there is no context", route_id));
  else if (self->action == ACTION_STATUS)
    drover_exchange_set_body (exchange, drover_value_new_text (status_names[drover_service_get_status (route)], -1));
  if (route == NULL || self->action == ACTION_STATUS)
    return DROVER_PROGRESS_DONE;

  g_autofree char *cause = self->action == ACTION_FAIL ? g_strdup_printf ("the route %s marked it as failed",
                                                                          drover_exchange_get_route_id (exchange))
                                                       : NULL;
  gboolean is_synchronous = !self->asynchronous;
  DroverAction action = MIN (self->action, DROVER_ACTION_STOP); /* fail and restart begin with a stop */
  ControlRequest *request = g_new0 (ControlRequest, 1);

  request->controller = g_object_ref (controller);
  request->route_id = g_strdup (route_id);
  request->restart_delay = self->action == ACTION_RESTART ? MAX (self->restart_delay, 0) : -1;
  request->blocked_routes = g_ptr_array_new_with_free_func (g_object_unref);
  if (is_synchronous)
    suspend_exchange (request, exchange);

  drover_controller_perform_async (controller, request->route_id, action, self->timeout, cause, NULL,
                                   on_action_finished, request);
  return is_synchronous ? DROVER_PROGRESS_SUSPENDED : DROVER_PROGRESS_DONE;
}

static void
drover_controlbus_endpoint_class_init (DroverControlbusEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  endpoint_class->options = options;
  endpoint_class->flags = DROVER_ENDPOINT_FLAGS_IN_MEMORY;
  endpoint_class->prepare = prepare;
  endpoint_class->send = send_message;
}

static void
drover_controlbus_endpoint_init (DroverControlbusEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "controlbus", "Starts, stops, suspends and resumes routes",
                      drover_controlbus_endpoint_get_type)
