/* Sends exchanges from application code, like Camel's ProducerTemplate. Each engine has one. */

#pragma once

#include "engine-private.h"

#include <drover/route/drover-route.h>

DroverProducerTemplate *drover_producer_template_new (DroverEngine *engine);
void drover_producer_template_dispose (DroverProducerTemplate *self);
void drover_producer_template_free (DroverProducerTemplate *self);
gboolean drover_producer_template_start (DroverProducerTemplate *self, GError **error);
gboolean drover_producer_template_stop (DroverProducerTemplate *self, GError **error);

DroverRoute *drover_producer_template_get_route (DroverProducerTemplate *self);
DroverRoute *drover_producer_template_compile_target (DroverProducerTemplate *self, DroverNode *uri, GError **errors);
DroverFuture *drover_producer_template_send (DroverProducerTemplate *self, const char *uri, DroverExchange *exchange,
                                             gboolean is_internal, gboolean awaits_acknowledgement, GError **error);
