/* doTry with its clauses, and the steps that raise an exception: throwException and validate. */

#include "config/text-private.h"
#include "message/exception-private.h"
#include "route/compiler/step-support-private.h"
#include "route/error/error-handler-private.h"
#include "route/error/exception-matcher-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  DroverExceptionMatcher matcher;
  DroverStep *body;
} Clause;

typedef struct
{
  DroverStep step;
  DroverNode *nested_steps;
  DroverNode *catch_definitions;
  DroverNode *finally_definition;
  DroverStep *body;
  GPtrArray *catches;
  Clause *finally;
} Try;

static const DroverOption catch_options[] = { DROVER_EXCEPTION_MATCHER_OPTIONS (Clause), { NULL } };

static gboolean
compile_clause (DroverStep *step, GError **errors)
{
  Clause *self = (Clause *) step;
  gboolean valid = drover_exception_matcher_compile (&self->matcher, errors);

  return drover_block_compile_unguarded (step->route, step->block, &self->body, NULL, errors) && valid;
}

static void
clear_clause (DroverStep *step)
{
  drover_exception_matcher_clear (&((Clause *) step)->matcher);
}

static const DroverStepClass catch_clause = {
  "doCatch", NULL, catch_options, sizeof (Clause), DROVER_STEP_BLOCK, .compile = compile_clause, .clear = clear_clause,
};

static const DroverStepClass finally_clause = {
  "doFinally", NULL, NULL, sizeof (Clause), DROVER_STEP_BLOCK, .compile = compile_clause,
};

static const DroverOption try_options[] = {
  DROVER_OPTION ("steps", NODE, Try, nested_steps, NULL, "The steps to try; the list may also contain the clauses"),
  DROVER_OPTION ("doCatch", NODE, Try, catch_definitions, NULL,
                 "A list of clauses, each with exception, onWhen and steps"),
  DROVER_OPTION ("doFinally", NODE, Try, finally_definition, NULL, "The steps that run last, after success or failure"),
  { NULL },
};

static gboolean
add_clause (Try *self, const DroverStepClass *klass, DroverNode *definition, GError **errors)
{
  DroverStep *clause = drover_step_new (self->step.route, klass, definition, definition);

  if (klass == &catch_clause)
    g_ptr_array_add (self->catches, clause);
  else if (self->finally == NULL)
    self->finally = (Clause *) clause;
  else
    return drover_node_fail (definition, errors, "doTry allows only one doFinally");

  return drover_step_compile (clause, errors);
}

static gboolean
compile_try (DroverStep *step, GError **errors)
{
  Try *self = (Try *) step;
  gboolean is_list = self->nested_steps != NULL && self->nested_steps->kind == DROVER_NODE_KIND_LIST;
  g_autoptr (DroverNode) steps = drover_node_new_at (step->location, DROVER_NODE_KIND_LIST, NULL);
  DroverNode *catches = self->catch_definitions;
  gboolean valid = TRUE;

  step->is_guarded = FALSE;
  self->catches = g_ptr_array_new ();
  for (guint i = 0; is_list && i < self->nested_steps->values->len; i++)
    {
      DroverNode *item = drover_node_get_value (self->nested_steps, i);
      const DroverStepClass *klass = drover_node_lookup (item, "doCatch") != NULL ? &catch_clause : &finally_clause;
      DroverNode *clause = drover_node_lookup (item, klass->name);

      if (clause != NULL && item->keys->len == 1)
        valid &= add_clause (self, klass, clause, errors);
      else
        drover_node_append (steps, NULL, drover_node_ref (item));
    }

  if (catches != NULL && catches->kind != DROVER_NODE_KIND_LIST)
    valid &= add_clause (self, &catch_clause, catches, errors);
  for (guint i = 0; catches != NULL && catches->kind == DROVER_NODE_KIND_LIST && i < catches->values->len; i++)
    valid &= add_clause (self, &catch_clause, drover_node_get_value (catches, i), errors);
  if (self->finally_definition != NULL)
    valid &= add_clause (self, &finally_clause, self->finally_definition, errors);
  if (self->catches->len == 0 && self->finally == NULL)
    valid = drover_node_fail (step->location, errors, "doTry requires a doCatch or a doFinally");

  return drover_block_compile_unguarded (step->route, (DroverBlock){ is_list ? steps : self->nested_steps },
                                         &self->body, NULL, errors)
         && valid;
}

static DroverProgress
leave_finally (DroverExchange *exchange, DroverStepFrame *frame)
{
  drover_exchange_restore_outcome (exchange, frame->data);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
leave_catch (DroverExchange *exchange, DroverStepFrame *frame)
{
  Clause *finally = ((Try *) frame->caller)->finally;

  if (finally == NULL || exchange->outcome.halt == DROVER_HALT_STOPPED
      || drover_exchange_has_shutdown_failure (exchange))
    return DROVER_PROGRESS_DONE;

  frame = drover_exchange_repeat_frame (exchange, finally->body);
  frame->leave = leave_finally;
  frame->data = drover_exchange_take_outcome (exchange);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
leave_try (DroverExchange *exchange, DroverStepFrame *frame)
{
  GPtrArray *catches = ((Try *) frame->caller)->catches;

  for (guint i = 0; i < catches->len && drover_exchange_can_recover (exchange); i++)
    {
      Clause *clause = catches->pdata[i];

      if (!clause->step.disabled && drover_exception_matcher_get_distance (&clause->matcher, exchange) >= 0)
        {
          drover_outcome_free (drover_exchange_take_outcome (exchange));
          drover_exchange_repeat_frame (exchange, clause->body)->leave = leave_catch;
          return DROVER_PROGRESS_DONE;
        }
    }

  return leave_catch (exchange, frame);
}

static DroverProgress
run_try (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  drover_exchange_push_frame (exchange, leave_try, ((Try *) step)->body);
  return DROVER_PROGRESS_DONE;
}

static void
clear_try (DroverStep *step)
{
  g_clear_pointer (&((Try *) step)->catches, g_ptr_array_unref);
}

const DroverStepClass drover_do_try_step = {
  "doTry",
  "Runs its steps, and handles their exceptions instead of the error handler",
  try_options,
  sizeof (Try),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY | DROVER_STEP_HANDLES_ERRORS | DROVER_STEP_REENTRANT,
  .compile = compile_try,
  .run = run_try,
  .clear = clear_try,
};

typedef struct
{
  DroverStep step;
  char *type;
  char *message;
} Throw;

static const DroverOption throw_options[] = {
  DROVER_OPTION ("exceptionType", TEXT, Throw, type, NULL, "The error's type, such as java.lang.IllegalStateException",
                 .required = TRUE),
  DROVER_OPTION ("message", TEXT, Throw, message, "", "The error's message, which may contain ${…}"),
  { NULL },
};

static gboolean
compile_throw (DroverStep *step, GError **errors)
{
  GError *error = NULL;

  step->expression = drover_expression_new_simple (((Throw *) step)->message, &error);
  return step->expression != NULL || drover_node_add_error (step->location, errors, error);
}

static DroverProgress
run_throw (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  g_autofree char *message = drover_exchange_evaluate_text (exchange, step->expression);

  if (message != NULL)
    drover_exchange_take_error (exchange, drover_exception_new (((Throw *) step)->type, message));
  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_throw_exception_step = {
  "throwException",    "Fails the message",      throw_options,    sizeof (Throw),
  DROVER_STEP_INSTANT, .compile = compile_throw, .run = run_throw,
};

static DroverProgress
run_validate (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  gboolean matches;

  if (drover_expression_test (step->expression, exchange, &matches, drover_exchange_get_error_location (exchange))
      && !matches)
    drover_exchange_take_error (
        exchange,
        drover_exception_new ("org.apache.camel.support.processor.PredicateValidationException", "Validation failed"));
  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_validate_step = {
  "validate",          "Fails the message unless a predicate matches", NULL,
  sizeof (DroverStep), DROVER_STEP_PREDICATE | DROVER_STEP_INSTANT,    .run = run_validate,
};
