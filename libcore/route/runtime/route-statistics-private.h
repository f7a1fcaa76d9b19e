/* The statistics of a route, which are its GObject properties. */

#pragma once

#include "base/histogram-private.h"

#include <drover/route/drover-route.h>

typedef struct
{
  gboolean is_stall_check_scheduled;  /* the route's lock: if not, the next admission notifies the stall monitor */
  const _Atomic int *timing_requests; /* the executor manager's count; latency is recorded while it is positive */
  DroverHistogramRecorder latency;
} DroverRouteMonitoring;

void drover_route_class_install_statistics (GObjectClass *klass);
