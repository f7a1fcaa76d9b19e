/* The split step: each part of the message is a branch. */

#include "language/tokenize/part-iterator-private.h"
#include "message/value-limits-private.h"
#include "multicast-processor-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverMulticastProcessor base;
  char *delimiter;
  gint64 group_size;
  DroverStep *body;
} Split;

typedef struct
{
  DroverMulticastTask base;
  DroverPartIterator *source; /* NULL once it has ended */
  GQueue pending_parts;       /* parts without a branch yet; streaming reads one ahead, to recognize the last */
  DroverValue *size;          /* CamelSplitSize; NULL until `source` has ended */
  gboolean is_exhausted;      /* `source` ended within a group */
} SplitTask;

static const DroverOption options[] = {
  DROVER_OPTION ("delimiter", TEXT, Split, delimiter, ",",
                 "The delimiter at which text is split; false to not split it"),
  DROVER_OPTION ("group", COUNT, Split, group_size, "0",
                 "If greater than 0, parts are grouped into lists of this size"),
  DROVER_MULTICAST_OPTIONS,
  { NULL },
};

static gboolean
compile (DroverStep *step, GError **errors)
{
  Split *self = (Split *) step;
  gboolean valid = drover_multicast_processor_compile (&self->base, "Split", "UseOriginalAggregationStrategy", errors);

  return drover_block_compile (step->route, step->block, NULL, &self->body, NULL, errors) && valid;
}

static gsize
get_part_size (DroverValue *part)
{
  return (part != NULL ? part->length : 0) + DROVER_VALUE_OVERHEAD;
}

static gboolean
read_part (SplitTask *self, DroverValue **part, GError **error)
{
  gint64 group_size = ((Split *) self->base.step)->group_size;

  if (G_LIKELY (group_size == 0))
    return drover_part_iterator_next (self->source, part, error);

  g_autoptr (GPtrArray) items = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);
  gsize size = 0;

  while (!self->is_exhausted && items->len < group_size)
    if (drover_part_iterator_next (self->source, part, error))
      {
        g_ptr_array_add (items, *part);
        size += get_part_size (*part);
        self->is_exhausted = !drover_check_value_size (size, "split: a group", error);
      }
    else
      self->is_exhausted = TRUE;

  *part = items->len > 0 && *error == NULL ? drover_value_new_list ((DroverValue **) items->pdata, items->len) : NULL;
  return *part != NULL;
}

static gboolean
read_ahead (SplitTask *self, GError **error)
{
  DroverValue *part;
  gsize size = 0;

  while (self->source != NULL && (self->pending_parts.length < 2 || !self->base.step->streaming))
    if (read_part (self, &part, error))
      {
        g_queue_push_tail (&self->pending_parts, part);
        if (!self->base.step->streaming
            && !drover_check_value_size (size += get_part_size (part), "split: without streaming=true, the parts",
                                         error))
          return FALSE;
      }
    else
      {
        g_clear_pointer (&self->source, drover_part_iterator_free);
        self->size = drover_value_new_integer (self->base.started_count + self->pending_parts.length);
      }

  return *error == NULL && self->pending_parts.length > 0;
}

static DroverExchange *
create_branch (DroverMulticastTask *task, GError **error)
{
  SplitTask *self = (SplitTask *) task;

  if (!read_ahead (self, error))
    return NULL;

  DroverExchange *branch = drover_exchange_new_branch (task->parent, ((Split *) task->step)->body);
  DroverValue *part = g_queue_pop_head (&self->pending_parts);

  drover_exchange_init_body (branch, part);
  if (part != NULL && part->type == DROVER_VALUE_TYPE_MESSAGE)
    drover_exchange_restore_message (branch,
                                     &(DroverMessage){ part->message->message.body, part->message->message.headers,
                                                       branch->message.properties, branch->message.variables });

  task->has_more = self->pending_parts.length > 0;
  drover_exchange_init_property (branch, DROVER_NAME ("CamelSplitIndex"),
                                 drover_value_new_integer (task->started_count));
  drover_exchange_init_property (branch, DROVER_NAME ("CamelSplitSize"), drover_value_ref (self->size));
  drover_exchange_init_property (branch, DROVER_NAME ("CamelSplitComplete"),
                                 drover_value_new_boolean (!task->has_more));
  return branch;
}

static void
clear_task (DroverMulticastTask *task)
{
  SplitTask *self = (SplitTask *) task;

  g_clear_pointer (&self->source, drover_part_iterator_free);
  g_queue_clear_full (&self->pending_parts, (GDestroyNotify) drover_value_unref);
  drover_value_unref (self->size);
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  DroverPartIterator *source = drover_part_iterator_new_for_expression (
      step->expression, exchange, ((Split *) step)->delimiter, drover_exchange_get_error_location (exchange));

  if (source == NULL)
    return DROVER_PROGRESS_DONE;

  SplitTask *task = g_new (SplitTask, 1);

  *task = (SplitTask){ { (DroverMulticastProcessor *) step, exchange, create_branch, clear_task }, source };
  return drover_multicast_task_run (&task->base, run_queue);
}

const DroverStepClass drover_split_step = {
  "split",
  "Runs its steps for each part of the message, and waits for all parts",
  options,
  sizeof (Split),
  DROVER_STEP_EXPRESSION | DROVER_STEP_BLOCK,
  .compile = compile,
  .check = drover_multicast_processor_check,
  .run = run,
  .clear = drover_multicast_processor_clear,
};
