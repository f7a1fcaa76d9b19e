/* The DroverEndpoint functions through which a component uses the store of its context. */

#include <drover/route/drover-endpoint-store.h>

#include "message-saver-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/runtime/route-private.h"

/**
 * drover_endpoint_dup_store:
 * @self: an endpoint, from its `start` on
 *
 * Gets the store of the endpoint's context, for state that must outlive the process; see drover_store_ensure_value().
 * It may be called from any thread.
 *
 * Returns: (transfer full) (nullable): the store, or %NULL if the context has none
 *
 * Since: 0.2
 */
DroverStore *
drover_endpoint_dup_store (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), NULL);

  return drover_engine_dup_store (drover_endpoint_get_route (self)->engine);
}

/**
 * drover_endpoint_store_message:
 * @self: a consumer
 * @exchange: a message that the consumer will not deliver again, which is copied
 * @cause: the error with which it failed
 *
 * Stores @exchange as a failed message. A replay routes it from the first step of the consumer's route. It never
 * blocks, and may be called from any thread, also while the component holds its own lock.
 *
 * Acknowledge the message to its source only once the future has succeeded.
 *
 * Returns: (transfer full) (nullable): a future that completes when the message is durable or the write has failed; or
 *   %NULL if the context has no store
 *
 * Since: 0.2
 */
DroverFuture *
drover_endpoint_store_message (DroverEndpoint *self, DroverExchange *exchange, const GError *cause)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), NULL);
  g_return_val_if_fail (exchange != NULL, NULL);
  g_return_val_if_fail (cause != NULL, NULL);

  return drover_route_save_rejected (drover_endpoint_get_route (self), exchange, cause);
}
