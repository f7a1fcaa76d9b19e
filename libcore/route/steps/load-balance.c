/* The loadBalance step, with Camel's round-robin, random, sticky, weighted, failover and topic load balancers. */

#include "config/text-private.h"
#include "route/compiler/step-support-private.h"
#include "route/error/error-handler-private.h"
#include "route/error/exception-matcher-private.h"
#include "step-registry-private.h"

#include <internal/backoff.h>

/* A failover with no limit on its attempts waits after each round in which every branch has failed. */
constexpr GTimeSpan MIN_ROUND_DELAY = G_TIME_SPAN_MILLISECOND;
constexpr GTimeSpan MAX_ROUND_DELAY = G_TIME_SPAN_SECOND;

/* The kinds from FAILOVER on may run more than one branch, and so need a frame. */
typedef enum
{
  ROUND_ROBIN,
  RANDOM,
  STICKY,
  WEIGHTED,
  FAILOVER,
  TOPIC,
  N_KINDS,
} BalancerKind;

typedef struct
{
  DroverStep step;
  DroverNode *definitions[N_KINDS];
  BalancerKind kind;
  GPtrArray *branches;
  _Atomic guint64 counter; /* relaxed: the round-robin counter or, for a sticky failover, the last successful branch */

  DroverNode *key_definition;
  DroverExpression *key;
  char *ratio;
  char *ratio_delimiter;
  gint64 *weights;
  gint64 total_weight;
  gboolean is_round_robin;
  gboolean is_sticky;
  gboolean inherits_handler;
  gint64 max_failover_attempts;
  DroverExceptionMatcher matcher;
} LoadBalancer;

/* The frame data of one message in a failover or topic load balancer. */
typedef struct
{
  DroverMessage message;
  guint branch;
  gint64 attempt_count; /* the failovers so far */
} FailoverState;

#define OPTION(names, TYPE, ...) DROVER_OPTION (names, TYPE, LoadBalancer, __VA_ARGS__)

static const DroverOption options[] = {
  OPTION ("roundRobinLoadBalancer roundRobin", NODE, definitions[ROUND_ROBIN], NULL, "Selects the steps in rotation"),
  OPTION ("randomLoadBalancer random", NODE, definitions[RANDOM], NULL, "Selects a step at random"),
  OPTION ("stickyLoadBalancer sticky", NODE, definitions[STICKY], NULL,
          "Selects the same step for equal values of correlationExpression"),
  OPTION ("weightedLoadBalancer weighted", NODE, definitions[WEIGHTED], NULL,
          "Selects by a distributionRatio such as 3,1: at random, or in rotation with roundRobin"),
  OPTION ("failoverLoadBalancer failover", NODE, definitions[FAILOVER], NULL,
          "Tries the next step if one fails; options: exception, roundRobin, sticky, maximumFailoverAttempts, "
          "inheritErrorHandler"),
  OPTION ("topicLoadBalancer topic", NODE, definitions[TOPIC], NULL, "Runs every step"),
  OPTION ("inheritErrorHandler", BOOLEAN, inherits_handler, "true",
          "Whether the error handler handles a step's failure before a failover"),
  { NULL },
};

static const DroverOption kind_options[N_KINDS][7] = {
  [STICKY] = { OPTION ("correlationExpression", NODE, key_definition, .required = TRUE) },
  [WEIGHTED] = { OPTION ("distributionRatio", TEXT, ratio, .required = TRUE),
                 OPTION ("distributionRatioDelimiter", TEXT, ratio_delimiter, ","),
                 OPTION ("roundRobin", BOOLEAN, is_round_robin, "false") },
  [FAILOVER] = { OPTION ("exception", NODE, matcher.types), OPTION ("roundRobin", BOOLEAN, is_round_robin, "false"),
                 OPTION ("sticky", BOOLEAN, is_sticky, "false"),
                 OPTION ("maximumFailoverAttempts", INTEGER, max_failover_attempts, "-1"),
                 OPTION ("inheritErrorHandler", BOOLEAN, inherits_handler, "true") },
};

static gboolean
read_weights (LoadBalancer *self, GError **errors)
{
  g_auto (GStrv) parts = g_strsplit (self->ratio, *self->ratio_delimiter != '\0' ? self->ratio_delimiter : ",", -1);
  gboolean valid = g_strv_length (parts) == self->branches->len;

  self->weights = g_new0 (gint64, self->branches->len);
  for (guint i = 0; valid && parts[i] != NULL; i++)
    {
      valid = drover_parse_integer (g_strstrip (parts[i]), 0, G_MAXUINT16, &self->weights[i], NULL);
      self->total_weight += self->weights[i];
    }

  return (valid && self->total_weight > 0 && self->total_weight <= G_MAXINT)
         || drover_node_fail (self->definitions[WEIGHTED], errors,
                              "loadBalance: distributionRatio \"%s\" must have one weight from 0 to %d for each of the "
                              "%u steps, not all 0",
                              self->ratio, G_MAXUINT16, self->branches->len);
}

static gboolean
compile (DroverStep *step, GError **errors)
{
  static const DroverOption id_options[] = { DROVER_OPTIONS_IGNORED ("id"), { NULL } };
  LoadBalancer *self = (LoadBalancer *) step;
  gboolean inherits = self->inherits_handler;
  guint kind_count = 0;
  DroverStep *unused;

  self->branches = g_ptr_array_new ();
  for (BalancerKind kind = 0; kind < N_KINDS; kind++)
    if (self->definitions[kind] != NULL)
      {
        self->kind = kind;
        kind_count++;
      }
  if (kind_count != 1)
    return drover_node_fail (
        step->location, errors,
        "loadBalance requires exactly one load balancer, such as roundRobinLoadBalancer, but has %u", kind_count);

  gboolean valid =
      drover_options_read ((DroverOptionGroup[]){ { kind_options[self->kind], self }, { id_options }, { NULL } },
                           "load balancer", self->definitions[self->kind], errors)
      && drover_compile_optional_expression (self->key_definition, FALSE, &self->key, errors)
      && drover_exception_matcher_compile (&self->matcher, errors);

  if (self->kind == FAILOVER && !(inherits && self->inherits_handler))
    valid &= drover_block_compile_unguarded (step->route, step->block, &unused, self->branches, errors);
  else
    valid &= drover_block_compile (step->route, step->block, self->kind >= FAILOVER ? NULL : step->next, &unused,
                                   self->branches, errors);

  if (valid && self->branches->len == 0)
    return drover_node_fail (step->location, errors, "loadBalance has no steps");
  return valid && (self->kind != WEIGHTED || read_weights (self, errors));
}

static guint64
advance_counter (LoadBalancer *self)
{
  return add_relaxed (&self->counter, 1);
}

/* Interleaved weighted round-robin: round N has one slot for each branch whose weight is greater than N. */
static guint
select_weighted_branch (LoadBalancer *self)
{
  gint64 slot = self->is_round_robin ? (gint64) (advance_counter (self) % self->total_weight)
                                     : g_random_int_range (0, (gint32) self->total_weight);

  for (gint64 round = 0;; round++)
    for (guint i = 0; i < self->branches->len; i++)
      if (self->weights[i] > round && slot-- == 0)
        return i;
}

static gboolean
should_try_next_branch (LoadBalancer *self, DroverExchange *exchange, FailoverState *state)
{
  gboolean has_next = state->branch + 1 < self->branches->len;

  if (self->kind == TOPIC)
    return exchange->outcome.error == NULL && has_next;
  if (exchange->outcome.error == NULL && self->is_sticky)
    store_relaxed (&self->counter, state->branch);

  return drover_exchange_can_recover (exchange) && drover_exception_matcher_get_distance (&self->matcher, exchange) >= 0
         && (state->attempt_count++ < self->max_failover_attempts || self->max_failover_attempts < 0)
         && (has_next || self->is_round_robin);
}

static DroverProgress
delay_next_round (LoadBalancer *self, DroverExchange *exchange, FailoverState *state)
{
  if (self->kind != FAILOVER || self->max_failover_attempts >= 0 || state->attempt_count % self->branches->len != 0)
    return DROVER_PROGRESS_DONE;

  gint64 delay = backoff_get_delay (MIN_ROUND_DELAY, MAX_ROUND_DELAY, state->attempt_count / self->branches->len - 1);

  drover_suspension_unref (drover_exchange_suspend (exchange, backoff_add_jitter (delay), NULL));
  return DROVER_PROGRESS_SUSPENDED;
}

static DroverProgress
leave_branch (DroverExchange *exchange, DroverStepFrame *frame)
{
  LoadBalancer *self = (LoadBalancer *) frame->caller;
  FailoverState *state = frame->data;
  gboolean should_continue = should_try_next_branch (self, exchange, state);

  if (should_continue || (self->kind == TOPIC && exchange->outcome.error == NULL))
    {
      drover_outcome_free (drover_exchange_take_outcome (exchange));
      drover_exchange_restore_message (exchange, &state->message);
      drover_exchange_set_next_step (exchange, frame->resume);
    }

  if (should_continue)
    {
      state->branch = (state->branch + 1) % self->branches->len;
      if (self->is_round_robin && !self->is_sticky)
        store_relaxed (&self->counter, state->branch + 1);
      drover_exchange_repeat_frame (exchange, self->branches->pdata[state->branch]);
      return delay_next_round (self, exchange, state);
    }

  drover_message_clear (&state->message);
  g_free (state);
  return DROVER_PROGRESS_DONE;
}

static guint64
select_branch (LoadBalancer *self, DroverExchange *exchange)
{
  g_autofree char *key = self->kind == STICKY ? drover_exchange_evaluate_text (exchange, self->key) : NULL;

  if (key != NULL)
    return g_str_hash (key);
  if (self->kind == WEIGHTED)
    return select_weighted_branch (self);
  if (self->kind == RANDOM)
    return g_random_int ();
  if (self->is_sticky)
    return load_relaxed (&self->counter);

  return self->kind == ROUND_ROBIN || self->is_round_robin ? advance_counter (self) : 0;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  LoadBalancer *self = (LoadBalancer *) step;
  guint branch = select_branch (self, exchange) % self->branches->len;
  DroverStepFrame *frame;

  if (self->kind < FAILOVER)
    drover_exchange_set_next_step (exchange, self->branches->pdata[branch]);
  else if ((frame = drover_exchange_push_frame (exchange, leave_branch, self->branches->pdata[branch])) != NULL)
    {
      FailoverState *state = frame->data = g_new0 (FailoverState, 1);

      state->branch = branch;
      drover_exchange_save_message (exchange, &state->message);
    }

  return DROVER_PROGRESS_DONE;
}

static void
clear (DroverStep *step)
{
  LoadBalancer *self = (LoadBalancer *) step;

  drover_options_clear (kind_options[self->kind], self);
  g_clear_pointer (&self->branches, g_ptr_array_unref);
  g_clear_pointer (&self->key, drover_expression_unref);
  g_free (self->weights);
}

const DroverStepClass drover_load_balance_step = {
  "loadBalance",
  "Distributes messages among its steps",
  options,
  sizeof (LoadBalancer),
  DROVER_STEP_BLOCK | DROVER_STEP_INSTANT | DROVER_STEP_HANDLES_ERRORS,
  .compile = compile,
  .run = run,
  .clear = clear,
};
