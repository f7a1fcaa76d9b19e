/* Compiles the top-level items of a route file. */

#pragma once

#include "route/engine/engine-private.h"

#include <drover/config/drover-option.h>

/* The options of a `route` item. Written by route-reader.c. */
typedef struct
{
  gboolean auto_startup;
  gint64 startup_order;
  int defers_shutdown;     /* shutdownRoute: a boolean, or -1 for the engine's default */
  int completes_all_tasks; /* shutdownRunningTask: likewise */
} DroverRouteSettings;

extern const DroverOption drover_route_options[];

gboolean drover_routes_read (DroverEngine *engine, DroverNode *list, const char *id, gboolean is_from_file,
                             GPtrArray *routes, GError **errors);
