/* The loop step. Its frame runs the body once per iteration. */

#include "route/compiler/step-support-private.h"
#include "route/runtime/route-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  gboolean copies_message;
  gboolean is_conditional;
  gboolean breaks_on_shutdown;
  DroverNode *on_prepare_name;
  DroverProcessor *on_prepare;
  DroverStep *body;
} Loop;

typedef struct
{
  gint64 index;
  gint64 count;
  DroverMessage initial_message; /* with `copies_message`, the message that each iteration starts from */
} LoopState;

static const DroverOption options[] = {
  DROVER_OPTION ("copy", BOOLEAN, Loop, copies_message, "false",
                 "Whether each iteration starts with the message as it entered the loop"),
  DROVER_OPTION ("doWhile", BOOLEAN, Loop, is_conditional, "false",
                 "Whether the expression is a predicate instead of a count"),
  DROVER_OPTION ("breakOnShutdown", BOOLEAN, Loop, breaks_on_shutdown, "false",
                 "Whether a shutdown ends the loop after the current iteration"),
  DROVER_OPTION ("onPrepare", NODE, Loop, on_prepare_name, NULL,
                 "A registered processor that is called before each iteration"),
  { NULL },
};

static gboolean
expects_predicate (DroverStep *step)
{
  return ((Loop *) step)->is_conditional;
}

static gboolean
compile (DroverStep *step, GError **errors)
{
  step->is_non_blocking = ((Loop *) step)->on_prepare_name == NULL;
  return drover_block_compile (step->route, step->block, NULL, &((Loop *) step)->body, NULL, errors);
}

static gboolean
check (DroverStep *step, GError **errors)
{
  return drover_step_find_processor (step, ((Loop *) step)->on_prepare_name, &((Loop *) step)->on_prepare, errors);
}

static gboolean
should_continue (Loop *self, DroverExchange *exchange, LoopState *state)
{
  gboolean has_next = state->index < state->count;

  if (exchange->outcome.error != NULL || exchange->outcome.halt != DROVER_HALT_NONE
      || (self->breaks_on_shutdown && atomic_load (&self->step.route->lifecycle.is_stopping)))
    return FALSE;

  return (!self->is_conditional
          || drover_expression_test (self->step.expression, exchange, &has_next,
                                     drover_exchange_get_error_location (exchange)))
         && has_next;
}

static DroverProgress
begin_iteration (DroverExchange *exchange, DroverStepFrame *frame)
{
  Loop *self = (Loop *) frame->caller;
  LoopState *state = frame->data;

  if (!should_continue (self, exchange, state))
    {
      drover_message_clear (&state->initial_message);
      g_free (state);
      return DROVER_PROGRESS_DONE;
    }

  if (self->copies_message)
    drover_exchange_restore_message (exchange, &state->initial_message);
  drover_exchange_put_property (exchange, DROVER_NAME ("CamelLoopIndex"), drover_value_new_integer (state->index++));
  drover_exchange_repeat_frame (exchange, self->body);
  if (self->on_prepare != NULL)
    drover_exchange_call_processor (exchange, self->on_prepare);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  Loop *self = (Loop *) step;
  gint64 count = 0;

  if (!self->is_conditional && !drover_exchange_evaluate_integer (exchange, step->expression, &count))
    return DROVER_PROGRESS_DONE;

  DroverStepFrame *frame = drover_exchange_push_frame (exchange, begin_iteration, NULL);

  if (frame == NULL)
    return DROVER_PROGRESS_DONE;

  LoopState *state = frame->data = g_new (LoopState, 1);

  *state = (LoopState){ 0, count };
  if (!self->is_conditional)
    drover_exchange_put_property (exchange, DROVER_NAME ("CamelLoopSize"), drover_value_new_integer (count));
  if (self->copies_message)
    drover_exchange_save_message (exchange, &state->initial_message);
  return DROVER_PROGRESS_DONE;
}

static void
clear (DroverStep *step)
{
  g_clear_object (&((Loop *) step)->on_prepare);
}

const DroverStepClass drover_loop_step = {
  "loop",
  "Runs its steps a number of times, or while a predicate matches",
  options,
  sizeof (Loop),
  DROVER_STEP_EXPRESSION | DROVER_STEP_BLOCK | DROVER_STEP_INSTANT | DROVER_STEP_REPEATS,
  .expects_predicate = expects_predicate,
  .compile = compile,
  .check = check,
  .run = run,
  .clear = clear,
};
