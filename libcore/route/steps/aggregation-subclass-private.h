/* Calls a subclass of DroverAggregationStrategy. */

#pragma once

#include <drover/route/drover-aggregation-strategy.h>

DroverExchange *drover_aggregate_with_subclass (DroverExchange *old_exchange, DroverExchange *new_exchange,
                                                gpointer strategy);
