/* How steps resolve and apply an aggregation strategy. */

#pragma once

#include "route/engine/engine-private.h"

#include <drover/route/drover-aggregation-strategy.h>

/* The intermediate result of a strategy. A zeroed structure is empty. */
typedef struct
{
  DroverExchange *result;
  GPtrArray *items; /* the values that a grouping or string strategy has collected */
} DroverAggregation;

gboolean drover_aggregation_strategy_resolve (DroverEngine *engine, DroverNode *reference, const char *default_name,
                                              DroverAggregationStrategy **strategy, GError **errors);
gboolean drover_aggregation_strategy_keeps_original (DroverAggregationStrategy *self);
gboolean drover_aggregation_strategy_is_builtin (DroverAggregationStrategy *self);
void drover_aggregation_add (DroverAggregation *self, DroverAggregationStrategy *strategy,
                             DroverExchange *new_exchange);
DroverExchange *drover_aggregation_finish (DroverAggregation *self, DroverAggregationStrategy *strategy);
void drover_aggregation_clear (DroverAggregation *self);

#define DROVER_STRATEGY_OPTIONS(Owner, field, summary)                                                                 \
  DROVER_OPTION ("aggregationStrategy strategyRef aggregationStrategyRef", NODE, Owner, field, NULL, summary)
