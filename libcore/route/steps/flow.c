/* Simple control-flow steps: pipeline, step, stop and setExchangePattern. */

#include "config/text-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  DroverStep *body;
} NamedStep;

static gboolean
compile_pipeline (DroverStep *step, GError **errors)
{
  return drover_block_compile (step->route, step->block, step->next, &step->next, NULL, errors);
}

const DroverStepClass drover_pipeline_step = {
  "pipeline",
  "Runs its steps in order, for example as one branch of a multicast",
  NULL,
  sizeof (DroverStep),
  DROVER_STEP_BLOCK | DROVER_STEP_INSTANT,
  .compile = compile_pipeline,
  .run = drover_step_skip,
};

static gboolean
compile_step (DroverStep *step, GError **errors)
{
  return drover_block_compile (step->route, step->block, NULL, &((NamedStep *) step)->body, NULL, errors);
}

static DroverProgress
leave_step (DroverExchange *exchange, DroverStepFrame *frame)
{
  drover_exchange_put_property (exchange, DROVER_NAME ("CamelStepId"), frame->data);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
run_step (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  DroverStepFrame *frame = drover_exchange_push_frame (exchange, leave_step, ((NamedStep *) step)->body);

  if (frame != NULL)
    {
      frame->data = drover_value_ref (drover_exchange_get_property (exchange, "CamelStepId"));
      drover_exchange_put_property (exchange, DROVER_NAME ("CamelStepId"), drover_value_new_text (step->id, -1));
    }

  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_step_step = {
  "step",
  "Runs its steps with the property CamelStepId set to its id",
  NULL,
  sizeof (NamedStep),
  DROVER_STEP_REENTRANT | DROVER_STEP_BLOCK | DROVER_STEP_INSTANT,
  .compile = compile_step,
  .run = run_step,
};

static DroverProgress
run_stop (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  drover_exchange_halt (exchange, DROVER_HALT_STOPPED);
  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_stop_step = {
  "stop",
  "Stops routing the message without an error, also in the calling routes",
  NULL,
  sizeof (DroverStep),
  DROVER_STEP_INSTANT,
  .run = run_stop,
};

typedef struct
{
  DroverStep step;
  char *pattern_name;
  int pattern;
} SetPattern;

static const DroverOption pattern_options[] = {
  DROVER_OPTION ("pattern", TEXT, SetPattern, pattern_name, NULL, "InOnly or InOut", .required = TRUE),
  { NULL },
};

static gboolean
compile_pattern (DroverStep *step, GError **errors)
{
  SetPattern *self = (SetPattern *) step;
  GError *error = NULL;

  return drover_parse_choice (self->pattern_name, "InOnly InOut", &self->pattern, &error)
         || drover_node_add_error (step->location, errors, error);
}

static DroverProgress
set_pattern (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  drover_exchange_set_expects_reply (exchange, ((SetPattern *) step)->pattern);
  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_set_exchange_pattern_step = {
  "setExchangePattern", "Sets whether the message expects a reply",
  pattern_options,      sizeof (SetPattern),
  DROVER_STEP_INSTANT,  .compile = compile_pattern,
  .run = set_pattern,
};
