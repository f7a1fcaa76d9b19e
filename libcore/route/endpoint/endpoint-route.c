/* The DroverEndpoint functions through which a component reads or changes the route that owns its endpoint. */

#include "endpoint-health-private.h"
#include "endpoint-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"

#include <drover/drover-unstable.h>

/**
 * drover_endpoint_get_pool:
 * @self: an endpoint, while it is handling a message
 *
 * Gets the pool on which the context runs its routes, so that a component can submit background work to it. It may be
 * called from any thread.
 *
 * Returns: (transfer none): the consumer pool
 *
 * Since: 0.1
 */
DroverExecutor *
drover_endpoint_get_pool (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), NULL);

  return DROVER_EXECUTOR (drover_engine_get_pool (drover_endpoint_get_route (self)->engine));
}

/**
 * drover_endpoint_get_executor_manager:
 * @self: an endpoint
 *
 * Gets the manager from which a component should create its own pools and threads, so that they are named and take
 * part in the shutdown. It may be called from any thread.
 *
 * Returns: (transfer none): the executor manager of the endpoint's context
 *
 * Since: 0.1
 */
DroverExecutorManager *
drover_endpoint_get_executor_manager (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), NULL);

  return drover_endpoint_get_route (self)->engine->manager;
}

/**
 * drover_endpoint_dup_controller:
 * @self: an endpoint
 *
 * Gets the controller that starts and stops the routes of the endpoint's context. It may be called from any thread.
 *
 * Returns: (transfer full) (nullable): the controller, or %NULL if it has been disposed
 *
 * Since: 0.1
 */
DroverController *
drover_endpoint_dup_controller (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), NULL);

  return g_weak_ref_get (&drover_endpoint_get_route (self)->engine->controller);
}

/**
 * drover_endpoint_set_concurrency:
 * @self: a consumer, in its `prepare`
 * @concurrency: the maximum number of messages that its route processes concurrently; at least 1, which is the default
 *
 * Sets the number of consumer tasks, like Camel's `concurrentConsumers`.
 *
 * Since: 0.1
 */
void
drover_endpoint_set_concurrency (DroverEndpoint *self, guint concurrency)
{
  g_return_if_fail (DROVER_IS_ENDPOINT (self));
  g_return_if_fail (concurrency > 0);

  drover_endpoint_get_route (self)->consumer_settings.concurrency = concurrency;
}

/**
 * drover_endpoint_is_being_replaced:
 * @self: an endpoint
 *
 * Checks whether a reload is replacing or removing the endpoint. The old endpoints still exist while a reload prepares
 * the new ones, so a component should ignore them when it checks new endpoints for conflicting options. It may be
 * called from any thread.
 *
 * Returns: whether a reload is recompiling the endpoint's route, or has replaced or removed it
 *
 * Since: 0.2
 */
gboolean
drover_endpoint_is_being_replaced (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), FALSE);

  return atomic_load (&drover_endpoint_get_route (self)->lifecycle.is_being_replaced);
}

/**
 * drover_endpoint_set_health_error:
 * @self: a consumer or a producer
 * @error: (nullable): why the endpoint cannot work, such as an unreachable broker; %NULL once it has recovered
 *
 * Sets or clears the endpoint's health error. While an endpoint of a started route has one,
 * drover_context_check_ready() fails with its message. The message is copied, and is not logged.
 *
 * It may be called from any thread, also while the component holds its own lock.
 *
 * Since: 0.2
 */
void
drover_endpoint_set_health_error (DroverEndpoint *self, const GError *error)
{
  g_return_if_fail (DROVER_IS_ENDPOINT (self));

  drover_route_set_health_error (drover_endpoint_get_route (self), self, error);
}

/**
 * drover_endpoint_set_redelivers:
 * @self: a consumer, in its `prepare`
 * @redelivers: whether the source redelivers unacknowledged messages after it has stopped; by default %TRUE
 *
 * For a consumer whose `fetch` sets acknowledgement handles. If @redelivers is %FALSE, a message that a shutdown
 * abandons is stored or forwarded to `drover.shutdown.abandoned-to`, like one that has no source.
 *
 * Since: 0.2
 */
void
drover_endpoint_set_redelivers (DroverEndpoint *self, gboolean redelivers)
{
  g_return_if_fail (DROVER_IS_ENDPOINT (self));

  drover_endpoint_get_route (self)->consumer_settings.is_non_redelivering = !redelivers;
}

/**
 * drover_endpoint_get_max_in_flight:
 * @self: a consumer, after its `prepare`
 *
 * Gets the back-pressure limit of the consumer's route, for example to size a prefetch buffer. It may be called from
 * any thread.
 *
 * Returns: the number of messages in flight at which the route stops calling `fetch`
 *
 * Since: 0.1
 */
guint
drover_endpoint_get_max_in_flight (DroverEndpoint *self)
{
  g_return_val_if_fail (DROVER_IS_ENDPOINT (self), 0);

  return drover_endpoint_get_route (self)->consumer_settings.max_in_flight;
}

/**
 * drover_endpoint_is_non_blocking:
 * @self: a consumer that has started
 * @body_size: the size of a message's body, in bytes
 *
 * Checks whether routing such a message is non-blocking, so that an I/O thread may do it inline with
 * drover_endpoint_wake_inline(). It may be called from any thread.
 *
 * Returns: whether @body_size is at most 16 KiB, and no step of the route can wait, repeat or call application code
 *
 * Since: 0.2
 */
gboolean
drover_endpoint_is_non_blocking (DroverEndpoint *self, gsize body_size)
{
  return drover_endpoint_get_route (self)->pipeline.is_non_blocking && body_size <= DROVER_MAX_INLINE_BODY_SIZE;
}

/**
 * drover_endpoint_wake_inline:
 * @self: a consumer
 *
 * Like drover_endpoint_wake(), but runs the route inline, for an I/O thread that has one small message. If the route
 * is non-blocking (see drover_endpoint_is_non_blocking()) and has capacity, the message is fetched and routed on the
 * calling thread before this returns, which saves two thread switches. The caller must therefore hold no lock that
 * `fetch`, `reply` or `acknowledge` takes.
 *
 * Since: 0.2
 */
void
drover_endpoint_wake_inline (DroverEndpoint *self)
{
  drover_route_wake_inline (drover_endpoint_get_route (self));
}

/**
 * drover_endpoint_wake:
 * @self: a consumer
 *
 * Notifies the route that `fetch` may return a message again. It never blocks. Until `stop` returns, it may be called
 * from any thread, also while the component holds its own lock.
 *
 * Since: 0.1
 */
void
drover_endpoint_wake (DroverEndpoint *self)
{
  drover_route_wake (drover_endpoint_get_route (self));
}

/**
 * drover_endpoint_wake_at:
 * @self: a consumer
 * @time: a time on the clock of g_get_monotonic_time(), in microseconds
 *
 * Schedules a drover_endpoint_wake() for @time, and cancels any that was scheduled before. A change of the consumer
 * state (#DroverIntake) cancels it too. It may be called wherever drover_endpoint_wake() may.
 *
 * Since: 0.1
 */
void
drover_endpoint_wake_at (DroverEndpoint *self, gint64 time)
{
  g_return_if_fail (DROVER_IS_ENDPOINT (self));

  drover_route_wake_at (drover_endpoint_get_route (self), time);
}

/**
 * drover_endpoint_call:
 * @self: a consumer that has not stopped
 * @exchange: the exchange that was passed to the caller's `send`
 *
 * Calls the consumer's route as a subroutine, as `direct:` does: @exchange runs the steps of that route next, and then
 * continues in its own. Call it from `send`, which then returns %DROVER_PROGRESS_DONE.
 *
 * Returns: %FALSE if the route does not accept the exchange, because it is stopping, stopped or suspended
 *
 * Since: 0.1
 */
gboolean
drover_endpoint_call (DroverEndpoint *self, DroverExchange *exchange)
{
  return drover_route_call (drover_endpoint_get_route (self), exchange);
}
