#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverInFlight:
 * @exchange_id: the id of the exchange
 * @from_route_id: the id of the route that admitted it
 * @route_id: the id of its current route
 * @node_id: the id of its current step, or `from`
 * @elapsed: the microseconds since it began the latest step that can wait, with the precision of the kernel's tick
 * @duration: the microseconds since it was admitted, with the same precision
 *
 * A snapshot of the position of an in-flight exchange.
 *
 * Since: 0.1
 */
typedef struct
{
  char *exchange_id;
  char *from_route_id;
  char *route_id;
  char *node_id;
  gint64 elapsed;
  gint64 duration;
} DroverInFlight;

#define DROVER_TYPE_IN_FLIGHT (drover_in_flight_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_in_flight_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverInFlight *drover_in_flight_copy (const DroverInFlight *self);
DROVER_AVAILABLE_IN_0_1
void drover_in_flight_free (DroverInFlight *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverInFlight, drover_in_flight_free)

G_END_DECLS
