/* The engine's bookkeeping of routes: generated ids, exclusive consumers and polled queues. */

#pragma once

#include "engine-private.h"

#include <drover/route/drover-route.h>

typedef struct _DroverEngineRoutes DroverEngineRoutes;

DroverEngineRoutes *drover_engine_routes_new (void);
void drover_engine_routes_dispose (DroverEngineRoutes *self);
void drover_engine_routes_free (DroverEngineRoutes *self);

char *drover_engine_generate_id (DroverEngine *self, const char *prefix);
void drover_engine_reset_step_ids (DroverEngine *self);
char *drover_engine_dup_exclusive_consumer_id (DroverEngine *self, const char *source_name);
DroverRoute *drover_engine_dup_route (DroverEngine *self, const char *id);
GPtrArray *drover_engine_list_polled_routes (DroverEngine *self);
DroverRoute *drover_engine_intern_polled_route_locked (DroverEngine *self, const char *queue_name, DroverRoute *route);

gboolean drover_route_check (DroverRoute *self, GError **errors);
gboolean drover_engine_check (DroverEngine *self, GError **errors);
gboolean drover_engine_add_routes (DroverEngine *self, GPtrArray *routes, GError **errors);
gboolean drover_engine_check_replacement (DroverEngine *self, GPtrArray *old_routes, GPtrArray *new_routes,
                                          GError **errors);
gboolean drover_engine_replace_routes (DroverEngine *self, GPtrArray *old_routes, GPtrArray *new_routes,
                                       GError **errors);
void drover_engine_unregister_route (DroverEngine *self, DroverService *service);
