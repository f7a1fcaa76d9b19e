/* The errors that make a route fail the readiness check. */

#pragma once

#include <drover/route/drover-endpoint.h>
#include <drover/route/drover-route.h>

/* A NULL @error clears the health error of @endpoint; @self may then be NULL too. */
void drover_route_set_health_error (DroverRoute *self, DroverEndpoint *endpoint, const GError *error);
