#pragma once

#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

/**
 * DroverAggregateFunc:
 * @old_exchange: (nullable): the result of the previous call, or %NULL for the first message
 * @new_exchange: the next message, which may have failed
 * @data: (closure): the data passed to drover_aggregation_strategy_new()
 *
 * Merges two messages, usually by modifying one of them. To fail, return an exchange that has an error. It runs on a
 * pool thread and must not block. The calls for one result are serialized.
 *
 * Returns: (transfer full): the merged message
 *
 * Since: 0.1
 */
typedef DroverExchange *(*DroverAggregateFunc) (DroverExchange *old_exchange, DroverExchange *new_exchange,
                                                gpointer data);

#define DROVER_TYPE_AGGREGATION_STRATEGY (drover_aggregation_strategy_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverAggregationStrategy, drover_aggregation_strategy, DROVER, AGGREGATION_STRATEGY, GObject)

/**
 * DroverAggregationStrategyClass:
 * @parent_class: the parent class
 * @aggregate: merges two messages
 *
 * The class from which a strategy in Python, Vala or C derives.
 *
 * Since: 0.2
 */
struct _DroverAggregationStrategyClass
{
  GObjectClass parent_class;

  DroverExchange *(*aggregate) (DroverAggregationStrategy *self, DroverExchange *old_exchange,
                                DroverExchange *new_exchange, GError **error);

  /*< private >*/
  gpointer padding[8];
};

DROVER_AVAILABLE_IN_0_1
DroverAggregationStrategy *drover_aggregation_strategy_new (DroverAggregateFunc func, gpointer data,
                                                            GDestroyNotify destroy);

G_END_DECLS
