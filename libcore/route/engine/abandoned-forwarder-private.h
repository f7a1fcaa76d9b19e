/* Forwards abandoned messages to `drover.shutdown.abandoned-to`. Each engine has one, used in the main context. */

#pragma once

#include "engine-private.h"

DroverAbandonedForwarder *drover_abandoned_forwarder_new (DroverEngine *engine);
void drover_abandoned_forwarder_dispose (DroverAbandonedForwarder *self);
void drover_abandoned_forwarder_free (DroverAbandonedForwarder *self);
void drover_abandoned_forwarder_set_uri (DroverAbandonedForwarder *self, DroverNode *uri);
gboolean drover_abandoned_forwarder_check (DroverAbandonedForwarder *self, GError **errors);
gboolean drover_abandoned_forwarder_start (DroverAbandonedForwarder *self, GError **error);
void drover_abandoned_forwarder_stop (DroverAbandonedForwarder *self);
gboolean drover_abandoned_forwarder_forward (DroverAbandonedForwarder *self, DroverShutdown *shutdown,
                                             DroverAbandonedWork *work, DroverExchange *exchange);
