/* The state of the aggregate step, shared by aggregate.c and aggregate-group.c. */

#pragma once

#include "aggregation-strategy-private.h"
#include "route/compiler/step-private.h"
#include "route/runtime/async-copy-private.h"

/* Indices into `definitions` and `expressions`. */
enum
{
  AGGREGATE_KEY,
  AGGREGATE_PREDICATE,
  AGGREGATE_SIZE,
  AGGREGATE_TIMEOUT,
  AGGREGATE_N_EXPRESSIONS,
};

typedef struct
{
  DroverStep step;
  DroverNode *definitions[AGGREGATE_N_EXPRESSIONS];
  DroverNode *strategy_name;
  gint64 size;
  gint64 timeout;
  gint64 interval;
  gint64 max_closed_keys; /* closeCorrelationKeyOnCompletion: 0 for no limit, G_MININT64 if it is not set */
  gboolean parallel;
  gboolean groups_exchanges;
  gboolean completes_from_batch;
  gboolean completes_on_new_key;
  gboolean checks_eagerly;
  gboolean ignores_invalid_keys;
  gboolean discards_on_timeout;
  gboolean discards_on_failure;
  gboolean completes_on_stop[2]; /* forceCompletionOnStop and completeAllOnStop, which are equivalent */

  DroverExpression *expressions[AGGREGATE_N_EXPRESSIONS];
  DroverAggregationStrategy *strategy;
  DroverStep *body;
  gint64 interval_start; /* the monotonic time from which completion intervals are counted */
  DroverAsyncCopyCounter copies;

  GMutex lock;                  /* acquired before the route's lock */
  GHashTable *groups;           /* lock: the open groups, by correlation key */
  GQueue group_order;           /* lock: the same groups, oldest first */
  GHashTable *closed_keys;      /* lock: the set of closed correlation keys, which it owns */
  GQueue closed_key_order;      /* lock: the same keys, oldest first */
  gint64 inflight_result_count; /* lock: results of completed groups that are still being routed */
  GQueue throttled;             /* lock: the suspensions of messages that wait for results to complete */
  gint64 batch_count;           /* lock: the messages received from the consumer's current batch */
} Aggregate;

typedef struct _AggregateGroup AggregateGroup;

/* Work that is collected under the lock, and that drover_aggregate_run_deferred () runs after unlocking. */
typedef struct
{
  GQueue results;           /* exchanges that the route has admitted, to be launched */
  GQueue groups;            /* ended groups, to be released */
  DroverShutdown *shutdown; /* borrowed: the one that abandons the members of `groups`, or NULL */
} AggregateDeferredActions;

/* Defined in aggregate-group.c. The caller must hold `lock`. */
gboolean drover_aggregate_is_over_limit (Aggregate *self);
AggregateGroup *drover_aggregate_add_exchange (Aggregate *self, const char *key, DroverExchange *exchange, gint64 *size,
                                               DroverExchange **merged);
void drover_aggregate_set_deadline (AggregateGroup *group, gint64 deadline);
void drover_aggregate_restore_deadline (Aggregate *self, const char *key, gint64 deadline);
void drover_aggregate_complete_group (AggregateGroup *group, const char *cause, AggregateDeferredActions *deferred);
void drover_aggregate_discard_group (AggregateGroup *group, AggregateDeferredActions *deferred);
void drover_aggregate_abandon_groups (Aggregate *self, DroverShutdown *shutdown, AggregateDeferredActions *deferred);
void drover_aggregate_compact_group (AggregateGroup *group);

/* The caller must not hold `lock`. */
DroverProgress drover_aggregate_throttle_exchange (Aggregate *self, DroverExchange *exchange);
DroverProgress drover_aggregate_run_deferred (Aggregate *self, AggregateDeferredActions *deferred,
                                              DroverExchange *parent, DroverRunQueue *run_queue);
