/* recipientList, enrich and routingSlip: the steps that send to the endpoints named by an expression. */

#include "multicast-processor-private.h"
#include "route/endpoint/dynamic-endpoint-private.h"
#include "route/endpoint/send-processor-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverMulticastProcessor base;
  DroverDynamicEndpoint dynamic_endpoint;
  DroverSendOptions send_options;
  gboolean aggregates_on_exception;
  DroverStep *delivery;
} Recipients;

typedef struct
{
  DroverMulticastTask base;
  GPtrArray *targets;
} RecipientsTask;

static const DroverOption recipient_list_options[] = {
  DROVER_OPTION ("delimiter", TEXT, Recipients, dynamic_endpoint.delimiter, ",", "The separator between the URIs"),
  DROVER_MULTICAST_OPTIONS,
  DROVER_DYNAMIC_ENDPOINT_OPTIONS (Recipients),
  { NULL },
};

static gboolean
compile_recipients (DroverStep *step, GError **errors)
{
  Recipients *self = (Recipients *) step;
  gboolean valid =
      drover_multicast_processor_compile (&self->base, "RecipientList", "UseLatestAggregationStrategy", errors);

  self->send_options.pattern = step->klass == &drover_enrich_step ? TRUE : -1;
  self->delivery = drover_delivery_step_new (step, &self->send_options);
  return drover_dynamic_endpoint_compile (&self->dynamic_endpoint, step, NULL, errors) && valid;
}

static DroverExchange *
create_branch (DroverMulticastTask *task, GError **error)
{
  GPtrArray *targets = ((RecipientsTask *) task)->targets;
  DroverExchange *branch = drover_exchange_new_branch (task->parent, ((Recipients *) task->step)->delivery);

  drover_exchange_take_target (branch, g_object_ref (targets->pdata[task->started_count]));
  task->has_more = task->started_count + 1 < targets->len;
  if (task->step->step.klass == &drover_recipient_list_step)
    drover_exchange_init_property (branch, DROVER_NAME ("CamelRecipientListEndpoint"),
                                   drover_value_new_text (drover_endpoint_get_uri (branch->execution.target), -1));
  return branch;
}

static void
clear_task (DroverMulticastTask *task)
{
  g_ptr_array_unref (((RecipientsTask *) task)->targets);
}

static DroverProgress
run_recipients (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  Recipients *self = (Recipients *) step;
  g_autoptr (GPtrArray) targets = drover_dynamic_endpoint_resolve_all (&self->dynamic_endpoint, exchange);

  if (targets == NULL || targets->len == 0)
    return DROVER_PROGRESS_DONE;

  RecipientsTask *task = g_new (RecipientsTask, 1);

  *task = (RecipientsTask){ { &self->base, exchange, create_branch, clear_task }, g_steal_pointer (&targets) };
  if (step->klass == &drover_enrich_step)
    task->base.aggregation.result = drover_exchange_copy (exchange);
  return drover_multicast_task_run (&task->base, run_queue);
}

static void
clear (DroverStep *step)
{
  drover_dynamic_endpoint_clear (&((Recipients *) step)->dynamic_endpoint);
  drover_multicast_processor_clear (step);
}

const DroverStepClass drover_recipient_list_step = {
  "recipientList",
  "Sends a copy to each endpoint that an expression names, and waits for all of them",
  recipient_list_options,
  sizeof (Recipients),
  DROVER_STEP_EXPRESSION | DROVER_STEP_NO_REDELIVERY,
  .compile = compile_recipients,
  .check = drover_multicast_processor_check,
  .run = run_recipients,
  .clear = clear,
};

static const DroverOption enrich_options[] = {
  DROVER_STRATEGY_OPTIONS (DroverMulticastProcessor, strategy_name,
                           "The strategy that merges the reply; by default the reply replaces the message"),
  DROVER_OPTION ("aggregateOnException", BOOLEAN, Recipients, aggregates_on_exception, "false",
                 "Whether the strategy is also called for a failed reply"),
  DROVER_OPTION ("shareUnitOfWork", BOOLEAN, DroverMulticastProcessor, shares_unit_of_work, "false",
                 "Whether a failure, even a handled one, propagates to the parent message"),
  DROVER_VARIABLE_SEND_OPTION (Recipients),
  DROVER_VARIABLE_RECEIVE_OPTION (Recipients),
  DROVER_DYNAMIC_ENDPOINT_OPTIONS (Recipients),
  { NULL },
};

static gboolean
compile_enrich (DroverStep *step, GError **errors)
{
  Recipients *self = (Recipients *) step;

  self->base.stop_on_exception = !self->aggregates_on_exception;
  return compile_recipients (step, errors);
}

const DroverStepClass drover_enrich_step = {
  "enrich",
  "Sends a request to an endpoint, and merges the reply into the message",
  enrich_options,
  sizeof (Recipients),
  DROVER_STEP_EXPRESSION | DROVER_STEP_NO_REDELIVERY,
  .compile = compile_enrich,
  .check = drover_multicast_processor_check,
  .run = run_recipients,
  .clear = clear,
};

static const DroverOption routing_slip_options[] = {
  DROVER_OPTION ("uriDelimiter", TEXT, Recipients, dynamic_endpoint.delimiter, ",", "The separator between the URIs"),
  DROVER_DYNAMIC_ENDPOINT_OPTIONS (Recipients),
  { NULL },
};

static DroverProgress
send_to_next_endpoint (DroverExchange *exchange, DroverStepFrame *frame)
{
  GPtrArray *targets = frame->data;
  gboolean should_continue =
      frame->number < targets->len && exchange->outcome.error == NULL && exchange->outcome.halt == DROVER_HALT_NONE;

  if (!should_continue)
    {
      g_ptr_array_unref (targets);
      return DROVER_PROGRESS_DONE;
    }

  drover_exchange_set_target (exchange, targets->pdata[frame->number]);
  drover_exchange_put_property (exchange, DROVER_NAME ("CamelSlipEndpoint"),
                                drover_value_new_text (drover_endpoint_get_uri (exchange->execution.target), -1));
  drover_exchange_repeat_frame (exchange, ((Recipients *) frame->caller)->delivery)->number++;
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
run_routing_slip (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  g_autoptr (GPtrArray) targets =
      drover_dynamic_endpoint_resolve_all (&((Recipients *) step)->dynamic_endpoint, exchange);
  DroverStepFrame *frame = targets != NULL ? drover_exchange_push_frame (exchange, send_to_next_endpoint, NULL) : NULL;

  if (frame != NULL)
    frame->data = g_steal_pointer (&targets);
  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_routing_slip_step = {
  "routingSlip",
  "Sends the message through each endpoint that an expression names, in order",
  routing_slip_options,
  sizeof (Recipients),
  DROVER_STEP_EXPRESSION | DROVER_STEP_NO_REDELIVERY,
  .compile = compile_recipients,
  .run = run_routing_slip,
  .clear = clear,
};
