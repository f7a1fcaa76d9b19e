/* The multicast step: each of its steps is a branch that gets a copy of the message. */

#include "multicast-processor-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverMulticastProcessor base;
  GPtrArray *branches;
} Multicast;

static const DroverOption options[] = { DROVER_MULTICAST_OPTIONS, { NULL } };

static gboolean
compile (DroverStep *step, GError **errors)
{
  Multicast *self = (Multicast *) step;
  gboolean valid =
      drover_multicast_processor_compile (&self->base, "Multicast", "UseLatestAggregationStrategy", errors);
  DroverStep *unused;

  self->branches = g_ptr_array_new ();
  valid &= drover_block_compile (step->route, step->block, NULL, &unused, self->branches, errors);
  if (self->base.parallel)
    self->base.window_size = MAX (self->branches->len, 1);
  return valid;
}

static DroverExchange *
create_branch (DroverMulticastTask *task, GError **error)
{
  GPtrArray *branches = ((Multicast *) task->step)->branches;

  if (branches->len == 0)
    return NULL;

  DroverExchange *branch = drover_exchange_new_branch (task->parent, branches->pdata[task->started_count]);

  task->has_more = task->started_count + 1 < branches->len;
  drover_exchange_init_property (branch, DROVER_NAME ("CamelMulticastIndex"),
                                 drover_value_new_integer (task->started_count));
  drover_exchange_init_property (branch, DROVER_NAME ("CamelMulticastComplete"),
                                 drover_value_new_boolean (!task->has_more));
  return branch;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  DroverMulticastTask *task = g_new (DroverMulticastTask, 1);

  *task = (DroverMulticastTask){ (DroverMulticastProcessor *) step, exchange, create_branch };
  return drover_multicast_task_run (task, run_queue);
}

static void
clear (DroverStep *step)
{
  g_clear_pointer (&((Multicast *) step)->branches, g_ptr_array_unref);
  drover_multicast_processor_clear (step);
}

const DroverStepClass drover_multicast_step = {
  "multicast",
  "Runs each of its steps on a copy of the message, and waits for all of them",
  options,
  sizeof (Multicast),
  DROVER_STEP_BLOCK,
  .compile = compile,
  .check = drover_multicast_processor_check,
  .run = run,
  .clear = clear,
};
