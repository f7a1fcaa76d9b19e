/* The stored messages that a route fetches before any from its source. */

#pragma once

#include "route/engine/engine-private.h"

#include <drover/route/drover-route.h>
#include <drover/store/drover-stored-message.h>

typedef struct _DroverRestoreQueue DroverRestoreQueue;

/* Call these in the main context. */
void drover_route_add_restored (DroverRoute *self, GArray *ids);
void drover_route_pause_restoring (DroverRoute *self, DroverShutdown *shutdown);
void drover_route_cancel_restoring (DroverRoute *self);

gboolean drover_route_fetch_restored (DroverRoute *self, DroverExchange **exchange);
void drover_exchange_admit_restored (DroverExchange *self);
void drover_restore_queue_free (DroverRestoreQueue *self);

DroverExchange *drover_store_read_exchange (DroverStore *store, gint64 id, DroverStoredMessage **message);
