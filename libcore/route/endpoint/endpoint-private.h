/* How the routing layer creates and calls endpoints. */

#pragma once

#include <drover/config/drover-node.h>
#include <drover/route/drover-endpoint.h>
#include <drover/route/drover-route.h>

/* The options common to all endpoints. */
extern const DroverOption drover_endpoint_options[];

DroverEndpoint *drover_endpoint_new (DroverRoute *route, DroverNode *uri, DroverNode *parameters, gboolean is_consumer,
                                     GError **errors);
gboolean drover_endpoint_set_option (DroverEndpoint *self, const char *scheme, const char *name, DroverNode *key,
                                     DroverNode *value, GError **errors);
DroverRoute *drover_endpoint_get_route (DroverEndpoint *self);
int drover_endpoint_get_pattern (DroverEndpoint *self);

/* Returns "scheme:name" if the consumer has called drover_endpoint_set_exclusive_name (), otherwise NULL. */
const char *drover_endpoint_get_exclusive_name (DroverEndpoint *self);

/* These call the class's `send`, `fetch` and `acknowledge`, through drover_run_blocking () if the class may block. */
DroverProgress drover_endpoint_send (DroverEndpoint *self, DroverExchange *exchange);
DroverExchange *drover_endpoint_fetch (DroverEndpoint *self, gpointer *ack_handle);
void drover_endpoint_acknowledge (DroverEndpoint *self, gpointer ack_handle, const GError *error);
