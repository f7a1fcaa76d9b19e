/* The error handler: redelivers a failed step, and then runs an onException or the dead letter channel.
 *
 * An exception is handled once, by the error handler of the route whose step raised it. The outcome is then marked
 * `is_exhausted`, and enclosing steps and calling routes only propagate it. */

#include "error-handler-private.h"

#include "exception-policy-private.h"
#include "route/compiler/step-support-private.h"
#include "route/endpoint/send-processor-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"

#include <drover/base/drover-log.h>

/* Redelivery with no limit and no delay would busy-loop, so later attempts have a minimum delay. */
constexpr guint MAX_IMMEDIATE_REDELIVERIES = 100;
constexpr GTimeSpan MIN_ENDLESS_REDELIVERY_DELAY = 10 * G_TIME_SPAN_MILLISECOND;

/* The state of a step that may be redelivered. */
typedef struct
{
  DroverMessage message;  /* as it was before the first attempt */
  DroverEndpoint *target; /* likewise, the exchange's `execution.target` */
  guint redelivery_count; /* redeliveries so far */

  /* During a delay that a shutdown may end: the last attempt's outcome and policy, for handle_exhausted (). */
  DroverOutcome *delayed_outcome;
  DroverExceptionPolicy *delayed_policy;
} RedeliveryState;

/* Returns whether @self has failed because of a forced shutdown, or during one. No error handler may clear that. */
gboolean
drover_exchange_has_shutdown_failure (DroverExchange *self)
{
  return self->outcome.error != NULL
         && (g_error_matches (self->outcome.error, DROVER_ERROR, DROVER_ERROR_ABANDONED)
             || atomic_load (&self->execution.route->engine->is_context_forced) || drover_exchange_is_abandoned (self));
}

gboolean
drover_exchange_can_recover (DroverExchange *self)
{
  return self->outcome.error != NULL && !drover_exchange_has_shutdown_failure (self);
}

/* Returns the onException whose type is the nearest superclass of the error, or the errorHandler if none matches. On a
 * tie, the route's own onException takes precedence over one that is defined for the whole file. */
static DroverExceptionPolicy *
select_policy (DroverRoute *route, DroverExchange *exchange)
{
  DroverExceptionPolicy *selected = NULL;
  int min_distance = 0;

  for (guint i = 0; i < route->error_handling.exception_policies->len; i++)
    {
      DroverExceptionPolicy *policy = route->error_handling.exception_policies->pdata[i];
      int distance = drover_exception_matcher_get_distance (&policy->matcher, exchange);

      if (distance >= 0
          && (selected == NULL || distance < min_distance
              || (distance == min_distance && selected->is_file_scoped && !policy->is_file_scoped)))
        {
          selected = policy;
          min_distance = distance;
        }
    }

  return selected != NULL ? selected : route->error_handling.default_policy;
}

/* Calls `processors[@processor_index]` of @policy or, if that is not set, of the route's errorHandler. */
static void
call_processor (DroverExceptionPolicy *policy, int processor_index, DroverExchange *exchange)
{
  DroverProcessor *processor = policy->processors[processor_index];

  if (processor == NULL)
    processor = policy->step.route->error_handling.default_policy->processors[processor_index];
  if (processor != NULL)
    drover_exchange_call_processor (exchange, processor);
}

static void
set_redelivery_headers (DroverExchange *exchange, DroverExceptionPolicy *policy, guint redelivery_count)
{
  gint64 max_redeliveries = policy->redelivery.max_redeliveries;

  drover_exchange_put_header (exchange, DROVER_NAME ("CamelRedelivered"),
                              drover_value_new_boolean (redelivery_count > 0));
  drover_exchange_put_header (exchange, DROVER_NAME ("CamelRedeliveryCounter"),
                              drover_value_new_integer (redelivery_count));
  if (max_redeliveries > 0)
    drover_exchange_put_header (exchange, DROVER_NAME ("CamelRedeliveryMaxCounter"),
                                drover_value_new_integer (max_redeliveries));
}

static void
remove_redelivery_headers (DroverExchange *exchange)
{
  drover_exchange_put_header (exchange, DROVER_NAME ("CamelRedelivered"), NULL);
  drover_exchange_put_header (exchange, DROVER_NAME ("CamelRedeliveryCounter"), NULL);
  drover_exchange_put_header (exchange, DROVER_NAME ("CamelRedeliveryMaxCounter"), NULL);
}

/* What happens to a failed exchange when its redeliveries are exhausted. */
typedef enum
{
  DECISION_PROPAGATE,   /* the exchange keeps its error */
  DECISION_HANDLED,     /* the error is cleared, and the exchange ends */
  DECISION_CONTINUED,   /* the error is cleared, and the exchange continues after the failed step */
  DECISION_DEAD_LETTER, /* like DECISION_HANDLED, after a send to deadLetterUri */
} HandlerDecision;

/* Runs after a policy's `body`. The frame's `number` is the HandlerDecision, and its `data` the original outcome. */
static DroverProgress
leave_policy (DroverExchange *exchange, DroverStepFrame *frame)
{
  DroverOutcome *outcome = frame->data;
  DroverRoute *route = frame->caller->route;

  drover_exchange_set_handling_error (exchange, FALSE);
  if (exchange->outcome.error != NULL && frame->number != DECISION_PROPAGATE)
    drover_log (DROVER_LOG_LEVEL_WARN, route->id, "The error handler failed while handling the error at %s: %s",
                outcome->failed_at, outcome->error->message);

  if (frame->number == DECISION_DEAD_LETTER && route->error_handling.default_policy->handles_new_failure
      && drover_exchange_can_recover (exchange))
    {
      drover_exchange_log_failure (exchange, route);
      drover_outcome_free (drover_exchange_take_outcome (exchange));
    }

  if (frame->number == DECISION_PROPAGATE)
    drover_exchange_restore_outcome (exchange, outcome);
  else
    drover_outcome_free (outcome);

  if (frame->number == DECISION_HANDLED || frame->number == DECISION_DEAD_LETTER)
    drover_exchange_halt (exchange, DROVER_HALT_HANDLED);
  drover_exchange_set_exhausted (exchange, exchange->outcome.error != NULL);
  return DROVER_PROGRESS_DONE;
}

static HandlerDecision
evaluate_policy (DroverExceptionPolicy *policy, DroverExchange *exchange)
{
  DroverExceptionPolicy *handler = policy->step.route->error_handling.default_policy;

  if (drover_exchange_test_predicate (exchange, policy->conditions[DROVER_POLICY_CONTINUED]))
    return DECISION_CONTINUED;
  if (handler->body != NULL && (policy == handler || policy->body == NULL))
    return DECISION_DEAD_LETTER;

  return drover_exchange_test_predicate (exchange, policy->conditions[DROVER_POLICY_HANDLED]) ? DECISION_HANDLED
                                                                                              : DECISION_PROPAGATE;
}

static void
restore_original_message (DroverExceptionPolicy *policy, DroverExchange *exchange)
{
  DroverExchange *original = exchange->original;

  if (original != NULL && (policy->uses_original_message || policy->uses_original_body))
    drover_exchange_restore_message (
        exchange,
        &(DroverMessage){ original->message.body,
                          policy->uses_original_message ? original->message.headers : exchange->message.headers,
                          exchange->message.properties, exchange->message.variables });
}

/* Applies @policy once redelivery is exhausted, after @redelivery_count redeliveries: its `body`, if any, runs next. */
static void
handle_exhausted (DroverExceptionPolicy *policy, DroverExchange *exchange, guint redelivery_count)
{
  DroverStep *failed_step = drover_exchange_get_current_step (exchange);
  const DroverRedeliveryPolicy *redelivery = &policy->redelivery;
  HandlerDecision decision = evaluate_policy (policy, exchange);
  DroverStep *body =
      decision == DECISION_DEAD_LETTER ? failed_step->route->error_handling.default_policy->body : policy->body;
  DroverEndpoint *endpoint = drover_step_get_send_endpoint (failed_step);
  gboolean is_logged = decision == DECISION_PROPAGATE
                           ? redelivery->logs_exhausted && redelivery->exhausted_level != DROVER_LOG_LEVEL_ERROR
                       : decision == DECISION_CONTINUED ? redelivery->logs_continued
                                                        : redelivery->logs_handled;

  if (is_logged)
    drover_log (redelivery->exhausted_level, failed_step->route->id,
                "Failed delivery at %s, exhausted after %u attempts: %s", exchange->outcome.failed_at,
                redelivery_count + 1, exchange->outcome.error->message);
  if (decision == DECISION_PROPAGATE && (is_logged || !redelivery->logs_exhausted))
    drover_exchange_suppress_failure_log (exchange);

  if (decision == DECISION_PROPAGATE)
    set_redelivery_headers (exchange, policy, redelivery_count);
  else
    remove_redelivery_headers (exchange);
  if (body != NULL)
    restore_original_message (policy, exchange);
  if (decision == DECISION_DEAD_LETTER)
    restore_original_message (failed_step->route->error_handling.default_policy, exchange);
  drover_exchange_put_property (exchange, DROVER_NAME ("CamelFailureRouteId"),
                                drover_value_new_text (failed_step->route->id, -1));
  if (endpoint != NULL)
    drover_exchange_put_property (exchange, DROVER_NAME ("CamelFailureEndpoint"),
                                  drover_value_new_text (drover_endpoint_get_uri (endpoint), -1));

  DroverStepFrame *frame = drover_exchange_push_frame (exchange, leave_policy, body);

  drover_exchange_set_exhausted (exchange, TRUE);
  if (frame == NULL)
    return;

  frame->number = decision;
  frame->data = drover_exchange_take_outcome (exchange);
  drover_exchange_set_handling_error (exchange, TRUE);
  if (body != NULL)
    call_processor (policy, DROVER_POLICY_ON_PREPARE_FAILURE, exchange);
}

/* Returns the policy for the error of the current step, after calling its onExceptionOccurredRef; or NULL. */
static DroverExceptionPolicy *
find_policy (DroverExchange *exchange)
{
  DroverRoute *route = drover_exchange_get_current_step (exchange)->route;

  if (exchange->outcome.is_exhausted || !drover_exchange_can_recover (exchange))
    return NULL;

  /* An error raised while another is being handled is not handled, since that could recurse without end. */
  if (route->error_handling.default_policy == NULL || exchange->execution.is_handling_error)
    {
      drover_exchange_set_exhausted (exchange, TRUE);
      return NULL;
    }

  DroverExceptionPolicy *policy = select_policy (route, exchange);

  call_processor (policy, DROVER_POLICY_ON_OCCURRED, exchange);
  return policy;
}

/* Handles the error of a step that is not redelivered. */
void
drover_exchange_handle_error (DroverExchange *self)
{
  DroverExceptionPolicy *policy = find_policy (self);

  if (policy != NULL)
    handle_exhausted (policy, self, 0);
}

static gboolean
should_redeliver (DroverExceptionPolicy *policy, DroverExchange *exchange, guint redelivery_count)
{
  const DroverRedeliveryPolicy *redelivery = &policy->redelivery;

  if (!redelivery->is_allowed_while_stopping && atomic_load (&policy->step.route->lifecycle.is_stopping))
    return FALSE;
  if (policy->conditions[DROVER_POLICY_RETRY_WHILE] == NULL)
    return redelivery->max_redeliveries < 0 || redelivery_count < redelivery->max_redeliveries;

  set_redelivery_headers (exchange, policy, redelivery_count + 1);
  return drover_exchange_test_predicate (exchange, policy->conditions[DROVER_POLICY_RETRY_WHILE]);
}

static DroverProgress leave_attempt (DroverExchange *exchange, DroverStepFrame *frame);

/* Restores the message, and makes the current step run again after the redelivery delay. */
static DroverProgress
schedule_redelivery (DroverExceptionPolicy *policy, DroverExchange *exchange, RedeliveryState *state)
{
  const DroverRedeliveryPolicy *redelivery = &policy->redelivery;
  gint64 delay = drover_redelivery_policy_get_delay (redelivery, ++state->redelivery_count);

  if (delay <= 0 && redelivery->max_redeliveries < 0 && state->redelivery_count > MAX_IMMEDIATE_REDELIVERIES)
    delay = MIN_ENDLESS_REDELIVERY_DELAY;
  if (redelivery->logs_attempts && (state->redelivery_count - 1) % MAX (redelivery->attempt_log_interval, 1) == 0)
    drover_log (redelivery->attempt_level, exchange->execution.route->id, "Failed delivery at %s, on attempt %u: %s",
                exchange->outcome.failed_at, state->redelivery_count, exchange->outcome.error->message);

  if (delay > 0 && !redelivery->is_allowed_while_stopping)
    {
      state->delayed_outcome = drover_exchange_take_outcome (exchange);
      state->delayed_policy = policy;
    }
  else
    drover_outcome_free (drover_exchange_take_outcome (exchange));
  drover_exchange_restore_message (exchange,
                                   &(DroverMessage){ state->message.body, state->message.headers,
                                                     exchange->message.properties, exchange->message.variables });
  drover_exchange_set_target (exchange, state->target);
  set_redelivery_headers (exchange, policy, state->redelivery_count);
  call_processor (policy, DROVER_POLICY_ON_REDELIVERY, exchange);

  drover_exchange_repeat_frame (exchange, drover_exchange_get_current_step (exchange));
  drover_exchange_mark_redelivering (exchange);
  if (delay <= 0)
    return DROVER_PROGRESS_DONE;

  if (redelivery->is_asynchronous)
    drover_route_release_permit (exchange->root);
  if (redelivery->is_allowed_while_stopping)
    drover_suspension_unref (drover_exchange_suspend (exchange, delay, NULL));
  else
    drover_route_delay_redelivery (policy->step.route, exchange, delay);
  return DROVER_PROGRESS_SUSPENDED;
}

static DroverProgress
leave_attempt (DroverExchange *exchange, DroverStepFrame *frame)
{
  RedeliveryState *state = frame->data;

  /* This is still set if the exchange was abandoned or failed during the delay. */
  g_clear_pointer (&state->delayed_outcome, drover_outcome_free);

  DroverExceptionPolicy *policy = g_steal_pointer (&state->delayed_policy);

  if (policy == NULL || !drover_exchange_can_recover (exchange))
    policy = find_policy (exchange);
  if (policy != NULL && should_redeliver (policy, exchange, state->redelivery_count))
    return schedule_redelivery (policy, exchange, state);
  if (policy != NULL)
    handle_exhausted (policy, exchange, state->redelivery_count);

  drover_message_clear (&state->message);
  g_clear_object (&state->target);
  g_free (state);
  return DROVER_PROGRESS_DONE;
}

/* After a delay: if a shutdown forbids the redelivery, restores the last attempt's failure and returns TRUE. */
static gboolean
cancel_redelivery_if_stopping (DroverExchange *exchange, RedeliveryState *state)
{
  if (state->delayed_policy == NULL)
    return FALSE;

  if (!atomic_load (&state->delayed_policy->step.route->lifecycle.is_stopping))
    {
      g_clear_pointer (&state->delayed_outcome, drover_outcome_free);
      state->delayed_policy = NULL;
      return FALSE;
    }

  drover_exchange_restore_outcome (exchange, g_steal_pointer (&state->delayed_outcome));
  state->redelivery_count--;
  return TRUE;
}

/* Replaces the `run` function of each step that may be redelivered; see drover_route_apply_error_handler (). */
DroverProgress
drover_step_run_with_redelivery (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  DroverStepFrame *frame =
      exchange->execution.frame_count > 0 ? &exchange->execution.frames[exchange->execution.frame_count - 1] : NULL;

  if (frame == NULL || frame->leave != leave_attempt || frame->caller != step)
    {
      if ((frame = drover_exchange_push_frame (exchange, leave_attempt, NULL)) == NULL)
        return DROVER_PROGRESS_DONE;

      RedeliveryState *state = frame->data = g_new0 (RedeliveryState, 1);

      drover_exchange_save_message (exchange, &state->message);
      g_set_object (&state->target, exchange->execution.target);
    }
  else if (cancel_redelivery_if_stopping (exchange, frame->data))
    return DROVER_PROGRESS_DONE;

  return step->klass->run (step, exchange, run_queue);
}
