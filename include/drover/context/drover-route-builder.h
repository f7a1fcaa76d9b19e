#pragma once

#include <drover/config/drover-node.h>
#include <drover/context/drover-context.h>
#include <drover/route/drover-processor.h>

G_BEGIN_DECLS

#define DROVER_TYPE_ROUTE_BUILDER (drover_route_builder_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverRouteBuilder, drover_route_builder, DROVER, ROUTE_BUILDER, GObject)

DROVER_AVAILABLE_IN_0_1
DroverRouteBuilder *drover_route_builder_new (const char *uri);
DROVER_AVAILABLE_IN_0_1
DroverRouteBuilder *drover_route_builder_step (DroverRouteBuilder *self, const char *name, const char *value);
DROVER_AVAILABLE_IN_0_1
DroverRouteBuilder *drover_route_builder_option (DroverRouteBuilder *self, const char *name, const char *value);
DROVER_AVAILABLE_IN_0_1
DroverRouteBuilder *drover_route_builder_open (DroverRouteBuilder *self, const char *name, const char *value);
DROVER_AVAILABLE_IN_0_1
DroverRouteBuilder *drover_route_builder_close (DroverRouteBuilder *self);
DROVER_AVAILABLE_IN_0_1
DroverRouteBuilder *drover_route_builder_process (DroverRouteBuilder *self, DroverProcessor *processor);
DROVER_AVAILABLE_IN_0_1
DroverNode *drover_route_builder_get_model (DroverRouteBuilder *self);

DROVER_AVAILABLE_IN_0_1
gboolean drover_context_add_route (DroverContext *self, DroverRouteBuilder *route, GError **error);

G_END_DECLS
