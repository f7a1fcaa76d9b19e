/* Resolves endpoint URIs that depend on the message, for toD, wireTap, recipientList, pollEnrich and similar steps. */

#pragma once

#include "route/compiler/step-private.h"

/* Embedded in a step. Its options or its `compile` set the first four fields, and optionally `create`. */
typedef struct
{
  gboolean ignores_invalid;
  char *allowed_schemes;
  gint64 cache_size;
  char *delimiter; /* separates a list of URIs; NULL if the expression names one endpoint */

  DroverStep *step;
  /* Creates the object to cache for a URI; by default a producer endpoint. Called with the engine's lock held. */
  GObject *(*create) (DroverStep *step, DroverNode *uri, DroverNode *parameters, GError **error);
  GPtrArray *templates;    /* of UriTemplate: one for each URI in the route's text */
  GPtrArray *placeholders; /* of DroverExpression: one for each placeholder in `templates`, in order */
  GMutex lock;
  GHashTable *cache; /* lock: a key from expand_template () → the result of `create` */
} DroverDynamicEndpoint;

/* Option table entries for an @Owner that has a field `dynamic_endpoint`. */
#define DROVER_DYNAMIC_ENDPOINT_OPTIONS(Owner)                                                                         \
  DROVER_OPTION ("ignoreInvalidEndpoint ignoreInvalidEndpoints", BOOLEAN, Owner, dynamic_endpoint.ignores_invalid,     \
                 "false", "Whether an endpoint that is invalid or not allowed is skipped"),                            \
      DROVER_OPTION ("allowedSchemes", TEXT, Owner, dynamic_endpoint.allowed_schemes, NULL,                            \
                     "The comma-separated schemes that a URI from a message may have"),                                \
      DROVER_OPTION ("cacheSize", INTEGER, Owner, dynamic_endpoint.cache_size, "1000",                                 \
                     "The maximum number of endpoints that are cached for reuse"),                                     \
      DROVER_OPTIONS_IGNORED ("allowOptimisedComponents autoStartComponents")

gboolean drover_dynamic_endpoint_compile (DroverDynamicEndpoint *self, DroverStep *step, DroverNode *parameters,
                                          GError **errors);
gpointer drover_dynamic_endpoint_get_constant_target (DroverDynamicEndpoint *self);
GPtrArray *drover_dynamic_endpoint_resolve_all (DroverDynamicEndpoint *self, DroverExchange *exchange);
gpointer drover_dynamic_endpoint_resolve_first (DroverDynamicEndpoint *self, DroverExchange *exchange);
void drover_dynamic_endpoint_clear (DroverDynamicEndpoint *self);
