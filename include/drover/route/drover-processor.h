#pragma once

#include <drover/executor/drover-task.h>
#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

/**
 * DroverProcessorFunc:
 * @exchange: the exchange, which the function may modify
 * @data: (closure): the processor's data
 * @error: return location for an error
 *
 * A step implemented by the application. It runs on a pool's threads, possibly concurrently.
 *
 * Returns: whether it succeeded
 *
 * Since: 0.1
 */
typedef gboolean (*DroverProcessorFunc) (DroverExchange *exchange, gpointer data, GError **error);

/**
 * DroverPlacedProcessorFunc:
 * @exchange: (transfer full): a copy of the exchange. When the function returns, the route continues with the copy's
 *   content. The route does not use the copy after that, so the function may keep it.
 * @data: (closure): the processor's data
 * @error: return location for an error
 *
 * A step that language bindings can implement. An exception in the binding's language makes it return %FALSE.
 *
 * Returns: whether it succeeded
 *
 * Since: 0.1
 */
typedef gboolean (*DroverPlacedProcessorFunc) (DroverExchange *exchange, gpointer data, GError **error);

#define DROVER_TYPE_PROCESSOR (drover_processor_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverProcessor, drover_processor, DROVER, PROCESSOR, GObject)

/**
 * DroverProcessorClass:
 * @parent_class: the parent class
 * @process: like a #DroverProcessorFunc; called on the threads of any pool, possibly concurrently
 *
 * The class that a plugin of the kind %DROVER_PLUGIN_KIND_PROCESSOR implements.
 *
 * Since: 0.1
 */
struct _DroverProcessorClass
{
  GObjectClass parent_class;

  gboolean (*process) (DroverProcessor *self, DroverExchange *exchange, GError **error);

  /*< private >*/
  gpointer padding[8];
};

DROVER_AVAILABLE_IN_0_1
DroverProcessor *drover_processor_new (DroverProcessorFunc func, gpointer data, GDestroyNotify destroy);
DROVER_AVAILABLE_IN_0_1
DroverProcessor *drover_processor_new_placed (DroverPlacement placement, DroverPlacedProcessorFunc func, gpointer data,
                                              GDestroyNotify destroy);
DROVER_AVAILABLE_IN_0_1
DroverProcessor *drover_processor_new_bound (DroverPlacedProcessorFunc func, gpointer data, GDestroyNotify destroy);
DROVER_AVAILABLE_IN_0_1
gboolean drover_processor_process (DroverProcessor *self, DroverExchange *exchange, GError **error);

G_END_DECLS
