/* The delay step. */

#include "config/text-private.h"
#include "route/compiler/step-support-private.h"
#include "route/runtime/consumer-private.h"
#include "step-registry-private.h"

#include <drover/executor/drover-thread.h>

typedef struct
{
  DroverStep step;
  gboolean asynchronous;
  DroverNode *nested_steps;
} Delay;

static const DroverOption options[] = {
  DROVER_OPTION ("asyncDelayed", BOOLEAN, Delay, asynchronous, "true",
                 "Whether the message waits without occupying a thread, while its consumer fetches the next"),
  DROVER_OPTION ("executorService executorServiceRef", NODE, DroverStep, pool.reference, NULL,
                 "The pool or profile on which the message continues after the delay"),
  DROVER_OPTION ("steps", NODE, Delay, nested_steps, NULL, "Nested steps, which run before the following steps"),
  DROVER_OPTIONS_IGNORED ("callerRunsWhenRejected"),
  { NULL },
};

static gboolean
parse_delay (DroverValue *value, gint64 *duration, GError **error)
{
  gsize length;
  const char *text = drover_value_read_text (value, &length, error);

  return text != NULL && drover_parse_duration (value != NULL ? text : "0", duration, error);
}

static gboolean
compile (DroverStep *step, GError **errors)
{
  GError *error = NULL;
  gint64 duration;

  if (step->pool.reference != NULL && ((Delay *) step)->asynchronous)
    step->pool.name = "Delay";

  gboolean valid = step->expression->evaluate != drover_evaluate_constant
                   || parse_delay (step->expression->value, &duration, &error)
                   || drover_node_add_error (step->location, errors, error);

  return drover_block_compile (step->route, (DroverBlock){ ((Delay *) step)->nested_steps }, step->next, &step->next,
                               NULL, errors)
         && valid;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  g_autoptr (DroverValue) value = NULL;
  gint64 duration;

  if (!drover_step_evaluate (step, exchange, &value)
      || !parse_delay (value, &duration, drover_exchange_get_error_location (exchange)) || duration <= 0)
    return DROVER_PROGRESS_DONE;

  if (!((Delay *) step)->asynchronous)
    {
      drover_sleep (duration, drover_exchange_get_cancellable (exchange),
                    drover_exchange_get_error_location (exchange));
      return DROVER_PROGRESS_DONE;
    }

  if (step->pool.name != NULL)
    drover_exchange_retain_pool (exchange, drover_step_get_pool (step));
  drover_route_release_permit (exchange->root);
  drover_suspension_unref (drover_exchange_suspend (exchange, duration, NULL));
  return DROVER_PROGRESS_SUSPENDED;
}

const DroverStepClass drover_delay_step = {
  "delay", "Waits for a duration", options, sizeof (Delay), DROVER_STEP_EXPRESSION, .compile = compile, .run = run,
};
