/* Calls the `aggregate` method of a subclass of DroverAggregationStrategy, which may be in an interpreted language. */

#include "aggregation-subclass-private.h"

#include "executor/thread/kernel-call-private.h"
#include "message/exchange-private.h"

#include <drover/base/drover-error.h>
#include <drover/executor/drover-thread.h>

/**
 * DroverAggregationStrategyClass::aggregate:
 * @self: a strategy
 * @old_exchange: (nullable): a copy of the previous result, or %NULL for the first message
 * @new_exchange: a copy of the next message, which may have failed
 * @error: return location for an error
 *
 * Merges two messages, usually by modifying one of them. It may keep both. It runs on a pool's thread and must not
 * block. The calls for one result are serialized.
 *
 * Returns: (transfer full): the merged message, or %NULL on error
 *
 * Since: 0.2
 */

typedef struct
{
  DroverAggregationStrategy *strategy;
  DroverExchange *old_exchange;
  DroverExchange *new_exchange;
  DroverExchange *result;
  GError *error;
} AggregateCall;

static gpointer
invoke_aggregate (gpointer data)
{
  AggregateCall *call = data;
  DroverAggregationStrategyClass *klass = DROVER_AGGREGATION_STRATEGY_GET_CLASS (call->strategy);

  if (klass->aggregate == NULL)
    g_set_error (&call->error, DROVER_ERROR, DROVER_ERROR_PLUGIN,
                 "aggregation strategy type %s does not implement the aggregate method",
                 G_OBJECT_TYPE_NAME (call->strategy));
  else
    call->result = klass->aggregate (call->strategy, call->old_exchange, call->new_exchange, &call->error);
  return NULL;
}

static DroverExchange *
copy_with_outcome (DroverExchange *exchange)
{
  DroverExchange *copy = drover_exchange_snapshot (exchange);

  drover_exchange_adopt_result (copy, exchange);
  return copy;
}

/* A DroverAggregateFunc. The method sees only copies, so that it may keep them while the route continues. */
DroverExchange *
drover_aggregate_with_subclass (DroverExchange *old_exchange, DroverExchange *new_exchange, gpointer strategy)
{
  g_autoptr (DroverExchange) old_copy = old_exchange != NULL ? copy_with_outcome (old_exchange) : NULL;
  g_autoptr (DroverExchange) new_copy = copy_with_outcome (new_exchange);
  AggregateCall call = { strategy, old_copy, new_copy };

  /* The caller holds the lock of the aggregation, so a virtual thread must not park. */
  if (drover_thread_is_virtual ()
      && drover_is_interpreted_function (DROVER_AGGREGATION_STRATEGY_GET_CLASS (strategy)->aggregate))
    drover_try_call_on_kernel_thread (invoke_aggregate, &call, &call.error);
  else
    invoke_aggregate (&call);

  g_autoptr (DroverExchange) result = call.result;

  if (call.error == NULL)
    return result != NULL ? copy_with_outcome (result) : NULL;

  DroverExchange *failed = drover_exchange_snapshot (old_exchange != NULL ? old_exchange : new_exchange);

  drover_exchange_take_error (failed, call.error);
  return failed;
}
