/* Reports a message that a consumer has received, and that its route will never fetch. */

#include "route-private.h"
#include "route/endpoint/endpoint-private.h"

#include <drover/drover-unstable.h>

/**
 * drover_endpoint_abandon_message: (skip)
 * @self: a consumer endpoint, in its `stop` method
 * @exchange: (transfer none): a new exchange that `fetch` has not returned, and that its source cannot deliver again
 *
 * If a forced shutdown is stopping the route of @self, has it abandon @exchange before the route's first step. The
 * message is then counted, reported and stored like those that were in flight. Otherwise it fails.
 * The caller must hold no lock.
 *
 * Since: 0.2
 */
void
drover_endpoint_abandon_message (DroverEndpoint *self, DroverExchange *exchange)
{
  g_return_if_fail (DROVER_IS_ENDPOINT (self));
  g_return_if_fail (exchange != NULL);

  DroverRoute *route = drover_endpoint_get_route (self);
  g_autoptr (DroverShutdown) shutdown = NULL;

  drover_route_lock (route);
  g_set_object (&shutdown, route->abandonment.shutdown);
  drover_route_admit_locked (g_object_ref (route), drover_exchange_ref (exchange), NULL, NULL);
  drover_route_unlock (route);

  if (shutdown != NULL)
    drover_route_abandon_all (route, shutdown);
  else
    drover_exchange_fail (exchange, "the route stopped before it could fetch the message");
  drover_route_end_root (exchange, NULL);
}
