/* Reports the current step of each exchange in a route. Any thread may call these functions. */

#pragma once

#include <drover/route/drover-in-flight.h>
#include <drover/route/drover-route.h>

void drover_route_list_in_flight (DroverRoute *self, guint max_count, GPtrArray *list);
char **drover_route_describe_in_flight (DroverRoute *self);
DroverInFlight *drover_route_find_slowest (DroverRoute *self, gint64 warn_threshold, guint *slow_count);
