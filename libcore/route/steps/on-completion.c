/* onCompletion: steps that run after a message has been routed. For each onCompletion, link_route () prepends a helper
 * step to the route, which registers it on the exchange. */

#include "message/exception-private.h"
#include "route/compiler/step-support-private.h"
#include "route/runtime/async-copy-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  gboolean is_before_consumer;
  gboolean on_complete_only;
  gboolean on_failure_only;
  gboolean parallel;
  gboolean uses_original;
  DroverNode *condition_definition;
  DroverNode *nested_steps;
  DroverExpression *condition;
  DroverStep *body;
  gboolean is_global; /* defined at the top level of a file, for all of its routes */
  DroverAsyncCopyCounter copies;
} OnCompletion;

static const DroverOption options[] = {
  DROVER_OPTION ("mode", CHOICE, OnCompletion, is_before_consumer, "AfterConsumer",
                 "Whether it runs on a copy after the consumer's reply, or on the message before the reply",
                 "AfterConsumer BeforeConsumer"),
  DROVER_OPTION ("onCompleteOnly", BOOLEAN, OnCompletion, on_complete_only, "false",
                 "Whether it runs only for successful messages"),
  DROVER_OPTION ("onFailureOnly", BOOLEAN, OnCompletion, on_failure_only, "false",
                 "Whether it runs only for failed messages"),
  DROVER_OPTION ("onWhen", NODE, OnCompletion, condition_definition, NULL, "A predicate that must match"),
  DROVER_OPTION ("parallelProcessing", BOOLEAN, OnCompletion, parallel, "false", "Whether it runs on a pool"),
  DROVER_OPTION ("executorService executorServiceRef", NODE, DroverStep, pool.reference, NULL,
                 "A registered pool, or a profile; it implies parallelProcessing"),
  DROVER_OPTION ("useOriginalMessage useOriginalBody", BOOLEAN, OnCompletion, uses_original, "false",
                 "Whether it gets the body and headers that the message arrived with"),
  DROVER_OPTION ("steps", NODE, OnCompletion, nested_steps, NULL, "The steps to run"),
  { NULL },
};

static gboolean
compile (DroverStep *step, GError **errors)
{
  OnCompletion *self = (OnCompletion *) step;
  gboolean valid = drover_compile_optional_expression (self->condition_definition, TRUE, &self->condition, errors);

  if (self->on_complete_only && self->on_failure_only)
    valid = drover_node_fail (step->location, errors,
                              "onCompletion: onCompleteOnly and onFailureOnly are mutually exclusive");
  if (self->uses_original)
    drover_engine_keep_original_messages (step->route->engine);

  self->parallel |= step->pool.reference != NULL;
  step->pool.name = self->parallel ? "OnCompletion" : NULL;
  self->is_global = step->route->pipeline.nesting_depth == 0;
  return drover_block_compile_unguarded (step->route, (DroverBlock){ self->nested_steps }, &self->body, NULL, errors)
         && valid;
}

static void
clear (DroverStep *step)
{
  g_clear_pointer (&((OnCompletion *) step)->condition, drover_expression_unref);
}

static gboolean
should_run (OnCompletion *self, DroverExchange *exchange)
{
  return !(exchange->outcome.error != NULL ? self->on_complete_only : self->on_failure_only)
         && !drover_exchange_has_shutdown_failure (exchange)
         && (self->condition == NULL || drover_exchange_test_predicate (exchange, self->condition));
}

static void
prepare_message (OnCompletion *self, DroverExchange *message, DroverExchange *original)
{
  if (self->uses_original && original != NULL)
    drover_exchange_restore_message (message,
                                     &(DroverMessage){ original->message.body, original->message.headers,
                                                       message->message.properties, message->message.variables });
  drover_exchange_put_property (message, DROVER_NAME ("CamelOnCompletion"), drover_value_new_boolean (TRUE));
}

static void
run_on_copy (DroverExchange *exchange, gpointer data, DroverRunQueue *run_queue)
{
  OnCompletion *self = data;
  g_autoptr (DroverRoute) route = self->step.route; /* the reference from register_completion () */

  if (!should_run (self, exchange))
    return;

  DroverExchange *copy = drover_exchange_copy_with_unit_of_work (exchange);

  if (exchange->outcome.error != NULL)
    drover_exchange_put_property (copy, DROVER_NAME ("CamelExceptionCaught"),
                                  drover_value_new_error (exchange->outcome.error));
  prepare_message (self, copy, exchange->original);
  copy->expects_reply = FALSE;
  drover_exchange_isolate_failure (copy);
  drover_exchange_set_completing (copy, TRUE);
  drover_route_admit_async_copy (route, copy, self->body);
  drover_step_launch_async_copy (&self->step, &self->copies, copy, NULL, run_queue);
}

static DroverProgress
leave_steps (DroverExchange *exchange, DroverStepFrame *frame)
{
  if (drover_exchange_can_recover (exchange))
    {
      drover_exchange_log_failure (exchange, frame->caller->route);
      drover_outcome_free (drover_exchange_take_outcome (exchange));
    }

  drover_exchange_set_completing (exchange, FALSE);
  drover_exchange_restore_outcome (exchange, frame->data);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
leave_route (DroverExchange *exchange, DroverStepFrame *frame)
{
  OnCompletion *self = frame->data;

  if (!should_run (self, exchange))
    return DROVER_PROGRESS_DONE;

  frame = drover_exchange_repeat_frame (exchange, self->body);
  frame->leave = leave_steps;
  frame->data = drover_exchange_take_outcome (exchange);
  drover_exchange_set_completing (exchange, TRUE);
  prepare_message (self, exchange, exchange->original);
  return DROVER_PROGRESS_DONE;
}

typedef struct
{
  DroverStep step;
  OnCompletion *completion;
} Registration;

static DroverProgress
register_completion (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  OnCompletion *self = ((Registration *) step)->completion;
  DroverStep *remaining_steps = exchange->execution.next;

  if (exchange->execution.is_completing)
    return DROVER_PROGRESS_DONE;

  if (!self->is_before_consumer || self->parallel)
    {
      if (!drover_exchange_has_completion (exchange, self))
        {
          g_object_ref (step->route);
          drover_exchange_add_completion (exchange, run_on_copy, self);
        }
      return DROVER_PROGRESS_DONE;
    }

  drover_exchange_set_next_step (exchange, NULL);

  DroverStepFrame *frame = drover_exchange_push_frame (exchange, leave_route, remaining_steps);

  if (frame != NULL)
    frame->data = self;
  return DROVER_PROGRESS_DONE;
}

static const DroverStepClass registration_step = {
  "onCompletion",
  NULL,
  NULL,
  sizeof (Registration),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY,
  .run = register_completion,
};

/* Prepends a registration step for each onCompletion. A route's own ones replace those defined for all routes. */
static void
link_route (DroverRoute *self)
{
  gboolean has_own = FALSE;

  for (guint i = self->pipeline.steps->len; i-- > 0;)
    {
      OnCompletion *completion = self->pipeline.steps->pdata[i];

      if (completion->step.klass != &drover_on_completion_step || completion->step.disabled
          || (completion->is_global && has_own))
        continue;

      DroverStep *step = drover_step_new_helper (&completion->step, &registration_step);

      has_own |= !completion->is_global;
      ((Registration *) step)->completion = completion;
      step->next = self->pipeline.first;
      self->pipeline.first = step;
    }
}

const DroverStepClass drover_on_completion_step = {
  "onCompletion",
  "Runs its steps after a message has been routed, for one route or for all",
  options,
  sizeof (OnCompletion),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY | DROVER_STEP_TOP_LEVEL,
  .compile = compile,
  .link_route = link_route,
  .run = drover_step_skip,
  .clear = clear,
};
