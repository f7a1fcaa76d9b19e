/* The base class of components: creates an endpoint from a URI, sets its options and calls its virtual functions. */

#include "endpoint-private.h"

#include "config/option-private.h"
#include "config/uri-private.h"
#include "endpoint-health-private.h"
#include "route/engine/engine-components-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/consumer-bytes-private.h"
#include "route/runtime/route-private.h"
#include "route/store/restore-queue-private.h"

#include <drover/drover-unstable.h>
#include <drover/executor/drover-blocking.h>
#include <drover/executor/drover-thread.h>

/**
 * DroverEndpoint:
 *
 * The base class of a component plugin. Each `from` (a consumer) and each `to` (a producer) gets its own instance,
 * whose options are set before `prepare` is called.
 *
 * A route *pulls* messages from its consumer, and only while it is below its `maxInFlight`. A consumer therefore needs
 * no thread, queue or back-pressure of its own: it implements `fetch`, and calls drover_endpoint_wake() when more
 * messages are available.
 *
 * Since: 0.1
 */
typedef struct
{
  DroverRoute *route;     /* the owner; borrowed */
  GObject *shared_object; /* the instance of the class's `shared_type`, or NULL */
  char *uri;              /* with secrets masked */
  char *exclusive_name;   /* see drover_endpoint_set_exclusive_name () */
  gboolean is_synchronous;
  gint64 max_in_flight;
  gint64 max_in_flight_bytes;
  int pattern; /* see drover_endpoint_get_pattern () */
} DroverEndpointPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (DroverEndpoint, drover_endpoint, G_TYPE_OBJECT)

#define PRIVATE(self) ((DroverEndpointPrivate *) drover_endpoint_get_instance_private (self))
#define OPTION_GROUPS(self)                                                                                            \
  ((DroverOptionGroup[]){                                                                                              \
      { DROVER_ENDPOINT_GET_CLASS (self)->options, self }, { drover_endpoint_options, PRIVATE (self) }, { NULL } })

const DroverOption drover_endpoint_options[] = {
  DROVER_OPTION (
      "synchronous", BOOLEAN, DroverEndpointPrivate, is_synchronous, "false",
      "Whether a consumer waits until each message is routed, even across pools, before it fetches the next"),
  DROVER_OPTION ("maxInFlight", COUNT, DroverEndpointPrivate, max_in_flight, NULL,
                 "The maximum number of a consumer's messages in flight; by default drover.main.max-in-flight"),
  DROVER_OPTION ("maxInFlightBytes", INTEGER, DroverEndpointPrivate, max_in_flight_bytes, NULL,
                 "The bytes in flight at which a consumer pauses; by default drover.main.max-in-flight-bytes"),
  DROVER_OPTION ("exchangePattern", CHOICE, DroverEndpointPrivate, pattern, NULL, "Whether its messages expect a reply",
                 "InOnly InOut"),
  DROVER_OPTIONS_IGNORED ("lazyStartProducer autowiredEnabled"),
  DROVER_OPTIONS_ONLY ("bridgeErrorHandler", "false"),
  { NULL },
};

static void
drover_endpoint_finalize (GObject *object)
{
  DroverEndpoint *self = DROVER_ENDPOINT (object);

  drover_route_set_health_error (NULL, self, NULL);
  drover_options_clear (DROVER_ENDPOINT_GET_CLASS (self)->options, self);
  g_clear_object (&PRIVATE (self)->shared_object);
  g_free (PRIVATE (self)->uri);
  g_free (PRIVATE (self)->exclusive_name);

  G_OBJECT_CLASS (drover_endpoint_parent_class)->finalize (object);
}

static void
drover_endpoint_class_init (DroverEndpointClass *klass)
{
  static const DroverOption no_options[] = { { NULL } };

  klass->options = no_options;
  G_OBJECT_CLASS (klass)->finalize = drover_endpoint_finalize;
}

static void
drover_endpoint_init (DroverEndpoint *self)
{
}

gboolean
drover_endpoint_set_option (DroverEndpoint *self, const char *scheme, const char *name, DroverNode *key,
                            DroverNode *value, GError **errors)
{
  return drover_options_set (OPTION_GROUPS (self), scheme, name, key, value, errors);
}

/* Like drover_endpoint_set_option (), but passes an undeclared scalar option to the class's `set_other_option`. */
static gboolean
set_uri_option (DroverEndpoint *self, const char *scheme, DroverNode *key, DroverNode *value, GError **errors)
{
  DroverEndpointClass *klass = DROVER_ENDPOINT_GET_CLASS (self);
  GError *error = NULL;

  if (klass->set_other_option == NULL || value->values != NULL
      || drover_options_find (klass->options, key->text) != NULL
      || drover_options_find (drover_endpoint_options, key->text) != NULL)
    return drover_endpoint_set_option (self, scheme, key->text, key, value, errors);

  return drover_ensure_error (klass->set_other_option (self, key->text, value->text != NULL ? value->text : "", &error),
                              &error, scheme)
         || drover_node_add_error (key, errors, error);
}

static gboolean
set_options_from_map (DroverEndpoint *self, const char *scheme, DroverNode *map, GError **errors)
{
  gboolean valid = TRUE;

  if (map != NULL && map->kind != DROVER_NODE_KIND_MAP && map->kind != DROVER_NODE_KIND_EMPTY)
    return drover_node_fail (map, errors, "%s: parameters must be a map of options", scheme);

  for (guint i = 0; map != NULL && i < drover_node_get_length (map); i++)
    valid &= set_uri_option (self, scheme, drover_node_get_key (map, i), drover_node_get_value (map, i), errors);

  return valid;
}

/* Sets the options and `uri`. In ascending precedence: the component's defaults, the URI, then @parameters. */
static gboolean
configure_endpoint (DroverEndpoint *self, const char *scheme, const char *path, GPtrArray *query, DroverNode *uri,
                    DroverNode *parameters, GError **errors)
{
  const DroverOption *options = DROVER_ENDPOINT_GET_CLASS (self)->options;
  g_autoptr (DroverNode) uri_options = drover_node_new_at (uri, DROVER_NODE_KIND_MAP, NULL);

  if (*path != '\0' && options->names != NULL)
    drover_node_append (uri_options, drover_node_new_at (uri, DROVER_NODE_KIND_TEXT, options->names),
                        drover_node_new_at (uri, DROVER_NODE_KIND_TEXT, path));
  for (guint i = 0; i < query->len; i += 2)
    drover_node_append (uri_options, drover_node_new_at (uri, DROVER_NODE_KIND_TEXT, query->pdata[i]),
                        drover_node_new_at (uri, DROVER_NODE_KIND_TEXT, query->pdata[i + 1]));

  drover_options_init (OPTION_GROUPS (self));

  gboolean valid = set_options_from_map (
      self, scheme, drover_engine_get_component_defaults_locked (PRIVATE (self)->route->engine, scheme), errors);

  valid &= set_options_from_map (self, scheme, uri_options, errors);
  valid &= set_options_from_map (self, scheme, parameters, errors);
  if (!valid || !drover_options_check_required (OPTION_GROUPS (self), scheme, uri, errors))
    return FALSE;

  const char *name = options->names != NULL && options->type == DROVER_OPTION_TYPE_TEXT
                         ? G_STRUCT_MEMBER (char *, self, options->offset)
                         : NULL;
  g_autofree char *full_uri = g_strconcat (scheme, "://", name != NULL ? name : path, strchrnul (uri->text, '?'), NULL);

  PRIVATE (self)->uri = drover_uri_mask (full_uri);
  return TRUE;
}

/* Derives the consumer settings of @route from @self, its source. */
static void
configure_route_consumer (DroverEndpoint *self, DroverRoute *route)
{
  DroverEndpointPrivate *priv = PRIVATE (self);

  route->label = priv->uri;
  route->consumer_settings.forbids_caller_runs =
      (DROVER_ENDPOINT_GET_CLASS (self)->flags & DROVER_ENDPOINT_FLAGS_NO_CALLER_RUNS) != 0;
  route->consumer_settings.is_synchronous = priv->is_synchronous;
  route->consumer_settings.is_server =
      DROVER_ENDPOINT_GET_CLASS (self)->reply != NULL && DROVER_ENDPOINT_GET_CLASS (self)->acknowledge == NULL;
  route->consumer_settings.expects_reply = priv->pattern >= 0 ? priv->pattern : route->consumer_settings.is_server;
  route->consumer_settings.max_in_flight =
      priv->max_in_flight > 0 ? priv->max_in_flight : drover_engine_get_max_in_flight (route->engine);

  /* `max_in_flight` must not limit the concurrency, except for a server, where that is only an upper bound. */
  if (!route->consumer_settings.is_server)
    route->consumer_settings.max_in_flight =
        MAX (route->consumer_settings.max_in_flight, route->consumer_settings.concurrency);
  drover_route_set_byte_limit (route, drover_endpoint_get_max_in_flight_bytes (self));
}

/* Creates, configures and prepares an endpoint of @route, or returns NULL. Call it with the engine's lock held. */
DroverEndpoint *
drover_endpoint_new (DroverRoute *route, DroverNode *uri, DroverNode *parameters, gboolean is_consumer, GError **errors)
{
  g_autoptr (GPtrArray) query = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *text = g_strstrip (g_strdup (uri->text != NULL ? uri->text : ""));
  g_autofree char *scheme = NULL;
  g_autofree char *path = NULL;
  g_autoptr (DroverEndpoint) self = NULL;
  GError *error = NULL;

  if (drover_uri_split (text, &scheme, &path, query, &error))
    self = drover_engine_create_endpoint (route->engine, scheme, &error);
  if (self == NULL)
    {
      drover_node_add_error (uri, errors, error);
      return NULL;
    }

  DroverEndpointClass *klass = DROVER_ENDPOINT_GET_CLASS (self);

  PRIVATE (self)->route = route;
  PRIVATE (self)->shared_object = drover_engine_dup_shared_object (route->engine, klass->shared_type);

  if (is_consumer ? klass->start == NULL : klass->send == NULL)
    drover_node_fail (uri, errors,
                      is_consumer ? "the component %s has no consumer, so it cannot be used in \"from\""
                                  : "the component %s has no producer, so messages cannot be sent to it",
                      scheme);
  else if (!configure_endpoint (self, scheme, path, query, uri, parameters, errors))
    return NULL;
  else if (klass->prepare != NULL && !drover_ensure_error (klass->prepare (self, is_consumer, &error), &error, scheme))
    drover_node_add_error (uri, errors, error);
  else
    {
      if (is_consumer)
        configure_route_consumer (self, route);
      return g_steal_pointer (&self);
    }

  return NULL;
}

/* Returns the exchangePattern option: TRUE for InOut, FALSE for InOnly, or -1 if it is not set. */
int
drover_endpoint_get_pattern (DroverEndpoint *self)
{
  return PRIVATE (self)->pattern;
}

const char *
drover_endpoint_get_exclusive_name (DroverEndpoint *self)
{
  return PRIVATE (self)->exclusive_name;
}

/* The arguments and results of a virtual function that may run on another thread, through drover_run_blocking (). */
typedef struct
{
  DroverEndpoint *self;
  DroverExchange *exchange;
  gpointer ack_handle;
  const GError *error;
  DroverProgress progress;
} EndpointCall;

static gpointer
call_send (gpointer data, GError **error)
{
  EndpointCall *call = data;

  call->progress = DROVER_ENDPOINT_GET_CLASS (call->self)->send (call->self, call->exchange);
  return NULL;
}

static gpointer
call_fetch (gpointer data, GError **error)
{
  EndpointCall *call = data;

  call->exchange = DROVER_ENDPOINT_GET_CLASS (call->self)->fetch (call->self, &call->ack_handle);
  return NULL;
}

static gpointer
call_acknowledge (gpointer data, GError **error)
{
  EndpointCall *call = data;

  DROVER_ENDPOINT_GET_CLASS (call->self)->acknowledge (call->self, call->ack_handle, call->error);
  return NULL;
}

static inline void
invoke_call (DroverCallFunc func, EndpointCall *call)
{
  if (DROVER_ENDPOINT_GET_CLASS (call->self)->flags & DROVER_ENDPOINT_FLAGS_BLOCKING)
    drover_run_blocking (func, call, NULL);
  else
    func (call, NULL);
}

DroverProgress
drover_endpoint_send (DroverEndpoint *self, DroverExchange *exchange)
{
  EndpointCall call = { self, exchange };

  invoke_call (call_send, &call);
  return call.progress;
}

DroverExchange *
drover_endpoint_fetch (DroverEndpoint *self, gpointer *ack_handle)
{
  DroverRoute *route = PRIVATE (self)->route;
  EndpointCall call = { self };

  if (G_LIKELY (!load_acquire (&route->is_restoring) || !drover_route_fetch_restored (route, &call.exchange))
      && DROVER_ENDPOINT_GET_CLASS (self)->fetch != NULL)
    invoke_call (call_fetch, &call);
  *ack_handle = call.ack_handle;
  return call.exchange;
}

void
drover_endpoint_acknowledge (DroverEndpoint *self, gpointer ack_handle, const GError *error)
{
  DroverRoute *route = PRIVATE (self)->route;

  invoke_call (call_acknowledge, &(EndpointCall){ self, .ack_handle = ack_handle, .error = error });
  if (route->polled.on_acknowledged != NULL)
    route->polled.on_acknowledged (route);
}

/**
 * drover_endpoint_get_max_in_flight_bytes: (skip)
 * @self: an endpoint, from its `prepare` on
 *
 * Gets the byte limit of back-pressure, for example to bound a buffer. It may be called from any thread.
 *
 * Returns: the endpoint's `maxInFlightBytes`, or else `drover.main.max-in-flight-bytes`
 *
 * Since: 0.2
 */
gint64
drover_endpoint_get_max_in_flight_bytes (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), 0);

  DroverEndpointPrivate *priv = PRIVATE (self);

  return priv->max_in_flight_bytes > 0 ? priv->max_in_flight_bytes
                                       : drover_engine_get_max_in_flight_bytes (priv->route->engine);
}

/**
 * drover_endpoint_get_uri:
 * @self: an endpoint
 *
 * Gets the URI for use in logs and error messages. From `prepare` on, it may be called from any thread.
 *
 * Returns: (transfer none): the endpoint's URI, with secrets masked
 *
 * Since: 0.1
 */
const char *
drover_endpoint_get_uri (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), NULL);

  return PRIVATE (self)->uri;
}

/**
 * drover_endpoint_get_route_id:
 * @self: an endpoint
 *
 * Gets the id of the route that owns the endpoint. It may be called from any thread.
 *
 * Returns: (transfer none): the route id
 *
 * Since: 0.1
 */
const char *
drover_endpoint_get_route_id (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), NULL);

  return PRIVATE (self)->route->id;
}

/**
 * drover_endpoint_get_shared:
 * @self: an endpoint
 *
 * Gets the state that all endpoints of the component share in one context. It may be called from any thread.
 *
 * Returns: (transfer none) (nullable): the instance of the class's `shared_type`, or %NULL if the class has none
 *
 * Since: 0.1
 */
GObject *
drover_endpoint_get_shared (DroverEndpoint *self)
{
  return PRIVATE (self)->shared_object;
}

/**
 * drover_endpoint_set_exclusive_name:
 * @self: a consumer, in its `prepare`
 * @name: the name of the source, such as a queue name
 *
 * Makes @self the exclusive consumer of @name: another route that sets @name in the same component fails to load.
 * Call it at most once.
 *
 * Since: 0.2
 */
void
drover_endpoint_set_exclusive_name (DroverEndpoint *self, const char *name)
{
  g_return_if_fail (DROVER_IS_ENDPOINT (self));
  g_return_if_fail (PRIVATE (self)->exclusive_name == NULL);

  const char *uri = PRIVATE (self)->uri;

  PRIVATE (self)->exclusive_name = g_strdup_printf ("%.*s:%s", (int) strcspn (uri, ":"), uri, name);
}

/**
 * drover_endpoint_set_synchronous:
 * @self: a consumer, in its `prepare`
 * @is_synchronous: whether each message keeps its consumer permit until it is completely routed, even across pools and
 *   delays, so that only then is the next one fetched
 *
 * Overrides the `synchronous` option.
 *
 * Since: 0.2
 */
void
drover_endpoint_set_synchronous (DroverEndpoint *self, gboolean is_synchronous)
{
  g_return_if_fail (DROVER_IS_ENDPOINT (self));

  PRIVATE (self)->is_synchronous = is_synchronous;
}

DroverRoute *
drover_endpoint_get_route (DroverEndpoint *self)
{
  return PRIVATE (self)->route;
}
