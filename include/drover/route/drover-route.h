#pragma once

#include <drover/base/drover-histogram.h>
#include <drover/lifecycle/drover-shutdown-report.h>

G_BEGIN_DECLS

#define DROVER_TYPE_ROUTE (drover_route_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverRoute, drover_route, DROVER, ROUTE, GObject)

DROVER_AVAILABLE_IN_0_2
const char *drover_route_get_id (DroverRoute *self);
DROVER_AVAILABLE_IN_0_2
const char *drover_route_get_source (DroverRoute *self);
DROVER_AVAILABLE_IN_0_2
char *drover_route_dup_health_error (DroverRoute *self);
DROVER_AVAILABLE_IN_0_2
void drover_route_get_statistics (DroverRoute *self, DroverTally *statistics);
DROVER_AVAILABLE_IN_0_2
guint64 drover_route_get_in_flight (DroverRoute *self);
DROVER_AVAILABLE_IN_0_2
guint64 drover_route_get_queued (DroverRoute *self);
DROVER_AVAILABLE_IN_0_1
void drover_route_get_latency (DroverRoute *self, DroverHistogram *latency);

G_END_DECLS
