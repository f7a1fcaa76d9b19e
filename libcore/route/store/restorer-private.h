/* Gives the messages in an engine's store to the routes that they belong to. It is used in the main context. */

#pragma once

#include "route/engine/engine-private.h"

#include <drover/route/drover-route.h>

DroverRestorer *drover_restorer_new (DroverEngine *engine);
void drover_restorer_free (DroverRestorer *self);
void drover_restorer_start (DroverRestorer *self);
void drover_restorer_stop (DroverRestorer *self);
void drover_restorer_start_route (DroverRestorer *self, DroverRoute *route);
void drover_restorer_scan_if_requested (DroverRestorer *self);

/* Notes that the store may have restorable messages that no route has claimed. Any thread may call it. */
void drover_restorer_request_scan (DroverRestorer *self);

char *drover_route_dup_queue_uri (DroverRoute *self);
