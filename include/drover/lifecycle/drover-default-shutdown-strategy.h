#pragma once

#include <drover/lifecycle/drover-shutdown-strategy.h>

G_BEGIN_DECLS

#define DROVER_TYPE_DEFAULT_SHUTDOWN_STRATEGY (drover_default_shutdown_strategy_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverDefaultShutdownStrategy, drover_default_shutdown_strategy, DROVER,
                          DEFAULT_SHUTDOWN_STRATEGY, GObject)

/**
 * DroverDefaultShutdownStrategyClass:
 * @parent_class: the parent class
 * @drain: stops accepting work, drains the services and calls drover_shutdown_conclude(). The timeout is already
 *   running when it is called, so a subclass may do something else first and chain up later.
 *
 * Since: 0.1
 */
struct _DroverDefaultShutdownStrategyClass
{
  GObjectClass parent_class;

  void (*drain) (DroverDefaultShutdownStrategy *self, DroverShutdown *shutdown);

  /*< private >*/
  gpointer padding[8];
};

DROVER_AVAILABLE_IN_0_1
DroverShutdownStrategy *drover_default_shutdown_strategy_new (void);

G_END_DECLS
