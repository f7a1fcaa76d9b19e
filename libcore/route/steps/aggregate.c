/* The aggregate step: its options, its completion conditions, and its flush at shutdown. */

#include "aggregate-private.h"

#include "message/exception-private.h"
#include "route/compiler/step-support-private.h"
#include "route/runtime/route-private.h"
#include "step-registry-private.h"

#define OPTION(names, TYPE, ...) DROVER_OPTION (names, TYPE, Aggregate, __VA_ARGS__)

static const DroverOption options[] = {
  OPTION ("correlationExpression", NODE, definitions[AGGREGATE_KEY], NULL, "The key that selects a message's group",
          .required = TRUE),
  DROVER_STRATEGY_OPTIONS (Aggregate, strategy_name, "The strategy that merges a group's messages"),
  OPTION ("groupExchanges", BOOLEAN, groups_exchanges, "false",
          "Whether the messages are collected in a list if no strategy is set"),
  OPTION ("completionSize", COUNT, size, NULL, "The number of messages that completes a group"),
  OPTION ("completionSizeExpression", NODE, definitions[AGGREGATE_SIZE], NULL,
          "An expression that gives completionSize"),
  OPTION ("completionTimeout", DURATION, timeout, NULL, "The period of inactivity that completes a group"),
  OPTION ("completionTimeoutExpression", NODE, definitions[AGGREGATE_TIMEOUT], NULL,
          "An expression that gives completionTimeout, in milliseconds"),
  OPTION ("completionInterval", DURATION, interval, NULL, "The interval at which all groups are completed"),
  OPTION ("completionPredicate", NODE, definitions[AGGREGATE_PREDICATE], NULL, "A predicate that completes a group"),
  OPTION ("completionFromBatchConsumer", BOOLEAN, completes_from_batch, "false",
          "Whether the end of the consumer's batch completes all groups"),
  OPTION ("completionOnNewCorrelationGroup", BOOLEAN, completes_on_new_key, "false",
          "Whether a new correlation key completes all other groups"),
  OPTION ("eagerCheckCompletion", BOOLEAN, checks_eagerly, "false",
          "Whether completion is evaluated on the incoming message instead of the merged one"),
  OPTION ("ignoreInvalidCorrelationKeys", BOOLEAN, ignores_invalid_keys, "false",
          "Whether a message with an empty key continues unmerged instead of failing"),
  OPTION ("closeCorrelationKeyOnCompletion", INTEGER, max_closed_keys, NULL,
          "The number of completed keys for which further messages are rejected; 0 for all"),
  OPTION ("discardOnCompletionTimeout", BOOLEAN, discards_on_timeout, "false",
          "Whether a group that times out is discarded"),
  OPTION ("discardOnAggregationFailure", BOOLEAN, discards_on_failure, "false",
          "Whether a group is discarded if its strategy fails"),
  OPTION ("forceCompletionOnStop", BOOLEAN, completes_on_stop[0], "false",
          "Whether a shutdown completes the open groups instead of storing their messages"),
  OPTION ("completeAllOnStop", BOOLEAN, completes_on_stop[1], "false", "The same as forceCompletionOnStop"),
  OPTION ("parallelProcessing", BOOLEAN, parallel, "false", "Whether completed groups are routed on a pool"),
  DROVER_OPTION ("executorService executorServiceRef", NODE, DroverStep, pool.reference, NULL,
                 "A registered pool, or a profile; it implies parallelProcessing"),
  DROVER_OPTIONS_IGNORED (
      "completionTimeoutCheckerInterval timeoutCheckerExecutorService timeoutCheckerExecutorServiceRef "
      "optimisticLocking optimisticLockingSyncRetry optimisticLockRetryPolicy"),
  { NULL },
};

static gboolean
compile (DroverStep *step, GError **errors)
{
  Aggregate *self = (Aggregate *) step;
  gboolean has_timeout = self->timeout > 0 || self->definitions[AGGREGATE_TIMEOUT] != NULL;
  gboolean valid = TRUE;

  g_mutex_init (&self->lock);
  self->groups = g_hash_table_new (g_str_hash, g_str_equal);
  self->closed_keys = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->interval_start = g_get_monotonic_time ();
  step->pool.name = self->parallel || step->pool.reference != NULL ? "Aggregator" : NULL;
  g_ptr_array_add (step->route->pipeline.stateful_steps, step);

  for (int i = 0; i < AGGREGATE_N_EXPRESSIONS; i++)
    valid &= drover_compile_optional_expression (self->definitions[i], i == AGGREGATE_PREDICATE, &self->expressions[i],
                                                 errors);

  if (self->strategy_name == NULL && !self->groups_exchanges)
    valid = drover_node_fail (step->location, errors, "aggregate requires the option \"aggregationStrategy\"");
  if (has_timeout && self->interval > 0)
    valid = drover_node_fail (step->location, errors,
                              "aggregate: completionTimeout and completionInterval are mutually exclusive");
  if (!has_timeout && self->interval <= 0 && self->size <= 0 && self->definitions[AGGREGATE_SIZE] == NULL
      && self->definitions[AGGREGATE_PREDICATE] == NULL && !self->completes_from_batch && !self->completes_on_new_key)
    valid =
        drover_node_fail (step->location, errors, "aggregate requires a completion condition, such as completionSize");

  return drover_block_compile (step->route, step->block, NULL, &self->body, NULL, errors) && valid;
}

static gboolean
check (DroverStep *step, GError **errors)
{
  Aggregate *self = (Aggregate *) step;

  return drover_aggregation_strategy_resolve (step->route->engine, self->strategy_name,
                                              "GroupedExchangeAggregationStrategy", &self->strategy, errors);
}

/* Returns the value of @expression for @message if that is a positive integer, and otherwise @default_value. */
static gint64
evaluate_positive_integer (DroverExpression *expression, DroverExchange *message, gint64 default_value)
{
  g_autoptr (DroverValue) value = NULL;
  gint64 number;

  return expression != NULL && drover_expression_evaluate (expression, message, &value, NULL)
                 && drover_value_get_integer (value, &number) && number > 0
             ? MIN (number, G_MAXINT)
             : default_value;
}

/* Returns the value of CamelAggregatedCompletedBy if the predicate or @size completes the group, and otherwise NULL. */
static const char *
get_completion_cause (Aggregate *self, DroverExchange *exchange, DroverExchange *merged, gint64 size)
{
  DroverExchange *message = self->checks_eagerly ? exchange : merged;
  DroverExpression *predicate = self->expressions[AGGREGATE_PREDICATE];
  gint64 completion_size = evaluate_positive_integer (self->expressions[AGGREGATE_SIZE], message, self->size);
  gboolean matches = FALSE;

  if (predicate != NULL
      && drover_expression_test (predicate, message, &matches, drover_exchange_get_error_location (exchange))
      && matches)
    return "predicate";

  return completion_size > 0 && size >= completion_size ? "size" : NULL;
}

static void
complete_all_groups (Aggregate *self, const char *cause, AggregateDeferredActions *deferred)
{
  while (self->group_order.length > 0)
    drover_aggregate_complete_group (g_queue_peek_head (&self->group_order), cause, deferred);
}

/* Counts @exchange towards the consumer's batch, and returns whether it is the last message of that. */
static gboolean
count_batch_message (Aggregate *self, DroverExchange *exchange)
{
  DroverValue *batch_size = drover_exchange_get_property (exchange, "CamelBatchSize");
  gint64 size;

  if (!self->completes_from_batch || !drover_value_get_integer (batch_size, &size) || ++self->batch_count < size)
    return FALSE;

  self->batch_count = 0;
  return TRUE;
}

static void
aggregate_exchange (Aggregate *self, const char *key, DroverExchange *exchange, AggregateDeferredActions *deferred)
{
  DroverExchange *merged;
  gint64 size;

  if (self->completes_on_new_key && !g_hash_table_contains (self->groups, key))
    complete_all_groups (self, "force", deferred);

  AggregateGroup *group = drover_aggregate_add_exchange (self, key, exchange, &size, &merged);

  if (exchange->outcome.error != NULL)
    {
      if (size == 0 || self->discards_on_failure)
        drover_aggregate_discard_group (group, deferred);
      if (self->discards_on_failure)
        g_clear_error (drover_exchange_get_error_location (exchange));
      return;
    }

  const char *cause = get_completion_cause (self, exchange, merged, size);
  gint64 timeout = evaluate_positive_integer (self->expressions[AGGREGATE_TIMEOUT], exchange, 0) * 1000;
  gint64 now = timeout > 0 || self->timeout > 0 || self->interval > 0 ? g_get_monotonic_time () : 0;

  if (count_batch_message (self, exchange))
    complete_all_groups (self, "consumer", deferred);
  else if (cause != NULL)
    drover_aggregate_complete_group (group, cause, deferred);
  else if (timeout > 0 || self->timeout > 0)
    drover_aggregate_set_deadline (group, now + (timeout > 0 ? timeout : self->timeout));
  else if (self->interval > 0 && size == 1)
    drover_aggregate_set_deadline (group, now + self->interval - (now - self->interval_start) % self->interval);
  drover_aggregate_compact_group (group);
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  Aggregate *self = (Aggregate *) step;
  g_autofree char *key = drover_exchange_evaluate_text (exchange, self->expressions[AGGREGATE_KEY]);
  AggregateDeferredActions deferred = { G_QUEUE_INIT, G_QUEUE_INIT };

  if (key != NULL && *key == '\0' && !self->ignores_invalid_keys)
    drover_exchange_take_error (
        exchange, drover_exception_new ("org.apache.camel.CamelExchangeException", "Invalid correlation key"));
  if (key == NULL || *key == '\0')
    return DROVER_PROGRESS_DONE;

  /* A forced shutdown marks the exchange as abandoned before it takes the lock to discard the groups, so no message is
   * added after that. */
  g_mutex_lock (&self->lock);
  if (g_hash_table_contains (self->closed_keys, key))
    {
      g_autofree char *message = g_strdup_printf ("The correlation key [%s] has been closed", key);

      drover_exchange_take_error (
          exchange,
          drover_exception_new ("org.apache.camel.processor.aggregate.ClosedCorrelationKeyException", message));
    }
  else if (!drover_exchange_is_abandoned (exchange))
    aggregate_exchange (self, key, exchange, &deferred);

  /* An async copy is not throttled: it may be a result that re-enters this step, and would wait for itself. */
  gboolean must_throttle = deferred.results.length == 0 && drover_aggregate_is_over_limit (self)
                           && !exchange->root->root_state.is_async_copy;

  g_mutex_unlock (&self->lock);

  DroverProgress progress = drover_aggregate_run_deferred (self, &deferred, exchange, run_queue);

  return must_throttle ? drover_aggregate_throttle_exchange (self, exchange) : progress;
}

static void
restore_member (DroverStep *step, DroverExchange *member, const char *key, gint64 remaining_time)
{
  Aggregate *self = (Aggregate *) step;
  AggregateDeferredActions deferred = { G_QUEUE_INIT, G_QUEUE_INIT };

  g_mutex_lock (&self->lock);
  aggregate_exchange (self, key, member, &deferred);
  if (remaining_time >= 0)
    drover_aggregate_restore_deadline (self, key, g_get_monotonic_time () + remaining_time);
  g_mutex_unlock (&self->lock);

  drover_aggregate_run_deferred (self, &deferred, NULL, NULL);
}

static gboolean
flush_groups (DroverStep *step, DroverShutdown *shutdown, DroverFlushAction action)
{
  Aggregate *self = (Aggregate *) step;
  AggregateDeferredActions deferred = { G_QUEUE_INIT, G_QUEUE_INIT };

  g_mutex_lock (&self->lock);

  gboolean has_groups =
      self->group_order.length > 0
      && (action != DROVER_FLUSH_COMPLETE || self->completes_on_stop[0] || self->completes_on_stop[1]);

  if (has_groups && action == DROVER_FLUSH_COMPLETE)
    complete_all_groups (self, "force", &deferred);
  else if (has_groups && action == DROVER_FLUSH_ABANDON)
    drover_aggregate_abandon_groups (self, shutdown, &deferred);
  g_mutex_unlock (&self->lock);

  drover_aggregate_run_deferred (self, &deferred, NULL, NULL);
  return has_groups;
}

static void
clear (DroverStep *step)
{
  Aggregate *self = (Aggregate *) step;

  if (self->groups == NULL)
    return;

  for (int i = 0; i < AGGREGATE_N_EXPRESSIONS; i++)
    g_clear_pointer (&self->expressions[i], drover_expression_unref);
  g_clear_object (&self->strategy);
  g_hash_table_unref (self->groups);
  g_hash_table_unref (self->closed_keys);
  g_queue_clear (&self->closed_key_order);
  g_mutex_clear (&self->lock);
}

const DroverStepClass drover_aggregate_step = {
  "aggregate",
  "Collects messages in groups, and runs its steps for each completed group",
  options,
  sizeof (Aggregate),
  DROVER_STEP_BLOCK,
  .compile = compile,
  .check = check,
  .run = run,
  .flush = flush_groups,
  .restore = restore_member,
  .clear = clear,
};
