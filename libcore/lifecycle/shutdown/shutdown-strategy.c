#include "lifecycle/lifecycle-private.h"

#include <drover/lifecycle/drover-shutdown-strategy.h>

/**
 * DroverShutdownStrategy:
 *
 * The policy of a shutdown: when to stop accepting work, and what to wait for. #DroverShutdown implements each phase.
 * The options `drover.shutdown.KEY` and `camel.main.shutdown-KEY` set the strategy's properties.
 *
 * The shutdown enforces the timeout itself. The options of #DroverDefaultShutdownStrategy therefore apply to every
 * strategy, and one that does not derive from it keeps those of the strategy that it replaces.
 *
 * Since: 0.1
 */
G_DEFINE_INTERFACE (DroverShutdownStrategy, drover_shutdown_strategy, G_TYPE_OBJECT)

static void
drover_shutdown_strategy_default_init (DroverShutdownStrategyInterface *iface)
{
}

/**
 * drover_shutdown_strategy_shut_down:
 * @self: a strategy
 * @shutdown: the shutdown to perform
 *
 * Begins @shutdown and returns without waiting. It is called in the context's main context. During the call or later,
 * the strategy calls drover_shutdown_conclude() or drover_shutdown_force(). If it has not by the deadline, the shutdown
 * is forced.
 *
 * Since: 0.1
 */
void
drover_shutdown_strategy_shut_down (DroverShutdownStrategy *self, DroverShutdown *shutdown)
{
  g_return_if_fail (DROVER_IS_SHUTDOWN_STRATEGY (self));
  g_return_if_fail (DROVER_IS_SHUTDOWN (shutdown));

  DROVER_CALLBACK_SCOPE;

  DROVER_SHUTDOWN_STRATEGY_GET_IFACE (self)->shut_down (self, shutdown);
}
