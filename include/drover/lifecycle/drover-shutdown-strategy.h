#pragma once

#include <drover/lifecycle/drover-shutdown.h>

G_BEGIN_DECLS

#define DROVER_TYPE_SHUTDOWN_STRATEGY (drover_shutdown_strategy_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_INTERFACE (DroverShutdownStrategy, drover_shutdown_strategy, DROVER, SHUTDOWN_STRATEGY, GObject)

/**
 * DroverShutdownStrategyInterface:
 * @parent_iface: the parent interface
 * @shut_down: see drover_shutdown_strategy_shut_down()
 *
 * Since: 0.1
 */
struct _DroverShutdownStrategyInterface
{
  GTypeInterface parent_iface;

  void (*shut_down) (DroverShutdownStrategy *self, DroverShutdown *shutdown);
};

DROVER_AVAILABLE_IN_0_1
void drover_shutdown_strategy_shut_down (DroverShutdownStrategy *self, DroverShutdown *shutdown);

G_END_DECLS
