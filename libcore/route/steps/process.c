/* process and bean: the steps that call a processor, which is looked up in the registry and then among the plugins. */

#include "route/compiler/step-support-private.h"
#include "route/engine/registry-private.h"
#include "route/runtime/processor-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  DroverNode *reference;
  DroverNode *method;
  DroverProcessor *processor;
} Process;

static const DroverOption process_options[] = {
  DROVER_OPTION ("ref", NODE, Process, reference, NULL, "The name of a registered processor, or of a plugin",
                 .required = TRUE),
  { NULL },
};

static const DroverOption bean_options[] = {
  DROVER_OPTION ("ref", NODE, Process, reference, NULL, "The name of a registered processor, or of a plugin",
                 .required = TRUE),
  DROVER_OPTION ("method", NODE, Process, method, NULL, "If set, the processor is looked up as REF.METHOD"),
  DROVER_OPTIONS_IGNORED ("cache"),
  { NULL },
};

static gboolean
check (DroverStep *step, GError **errors)
{
  Process *self = (Process *) step;

  if (self->method != NULL && self->method->text == NULL)
    return drover_node_fail (self->method, errors, "bean: method must be a string");

  g_autofree char *name = g_strjoin (".", drover_reference_get_name (self->reference),
                                     self->method != NULL ? self->method->text : NULL, NULL);
  g_autoptr (DroverNode) reference = drover_node_new_at (self->reference, DROVER_NODE_KIND_TEXT, name);

  return drover_step_find_processor (step, reference, &self->processor, errors);
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  return drover_processor_run (((Process *) step)->processor, exchange);
}

static void
clear (DroverStep *step)
{
  g_clear_object (&((Process *) step)->processor);
}

const DroverStepClass drover_process_step = {
  .name = "process",
  .summary = "Calls a processor that the program or a plugin supplies",
  .options = process_options,
  .size = sizeof (Process),
  .check = check,
  .run = run,
  .clear = clear,
};

const DroverStepClass drover_bean_step = {
  .name = "bean",
  .summary = "Calls the processor that is registered for a bean, or for one of its methods",
  .options = bean_options,
  .size = sizeof (Process),
  .check = check,
  .run = run,
  .clear = clear,
};
