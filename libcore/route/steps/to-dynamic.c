/* The steps toD and wireTap, which send to an endpoint whose URI may depend on the message. */

#include "route/compiler/step-support-private.h"
#include "route/endpoint/dynamic-endpoint-private.h"
#include "route/endpoint/send-processor-private.h"
#include "route/runtime/async-copy-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "step-registry-private.h"

typedef struct
{
  DroverStep step;
  DroverNode *uri;
  DroverNode *parameters;
  DroverSendOptions send_options;
  DroverDynamicEndpoint dynamic_endpoint;
  gboolean is_dynamic;
} ToDynamic;

static void
clear_dynamic (DroverStep *step)
{
  drover_dynamic_endpoint_clear (&((ToDynamic *) step)->dynamic_endpoint);
}

static const DroverOption dynamic_options[] = {
  DROVER_SEND_URI_OPTIONS (ToDynamic, "The endpoint, which may contain ${…}"),
  DROVER_DYNAMIC_ENDPOINT_OPTIONS (ToDynamic),
  { NULL },
};

static gboolean
compile_dynamic (DroverStep *step, GError **errors)
{
  ToDynamic *self = (ToDynamic *) step;
  const char *uri = self->uri->text != NULL ? self->uri->text : "";
  GError *error = NULL;

  if (*uri == '\0')
    return drover_node_fail (self->uri, errors, "%s: uri must be an endpoint URI, such as \"direct:${header.name}\"",
                             step->klass->name);

  step->expression = step->klass == &drover_to_dynamic_step || self->is_dynamic
                         ? drover_expression_new_simple (uri, &error)
                         : drover_expression_new (drover_evaluate_constant, drover_value_new_text (uri, -1));
  return step->expression != NULL
             ? drover_dynamic_endpoint_compile (&self->dynamic_endpoint, step, self->parameters, errors)
             : drover_node_add_error (self->uri, errors, error);
}

static DroverProgress
run_dynamic (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  ToDynamic *self = (ToDynamic *) step;

  drover_exchange_set_target (exchange, NULL);
  drover_exchange_take_target (exchange, drover_dynamic_endpoint_resolve_first (&self->dynamic_endpoint, exchange));
  return exchange->execution.target != NULL ? drover_exchange_send_to_target (exchange, &self->send_options)
                                            : DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_to_dynamic_step = {
  "toD",
  "Sends the message to an endpoint whose URI is computed from the message",
  dynamic_options,
  sizeof (ToDynamic),
  .compile = compile_dynamic,
  .run = run_dynamic,
  .clear = clear_dynamic,
};

typedef struct
{
  ToDynamic to;
  DroverStep *delivery;
  DroverEndpoint *fixed_endpoint; /* borrowed from `to`; NULL if the endpoint depends on the message */
  DroverNode *on_prepare_name;
  DroverProcessor *on_prepare;
  DroverAsyncCopyCounter copies;
} WireTap;

static const DroverOption wire_tap_options[] = {
  DROVER_SEND_URI_OPTIONS (ToDynamic, "The endpoint, which may contain ${…}"),
  DROVER_OPTION ("dynamicUri", BOOLEAN, ToDynamic, is_dynamic, "true",
                 "Whether ${…} in the URI is evaluated by this step"),
  DROVER_OPTION ("executorService executorServiceRef", NODE, DroverStep, pool.reference, NULL,
                 "A registered pool, or a profile"),
  DROVER_OPTION ("onPrepare onPrepareRef", NODE, WireTap, on_prepare_name, NULL,
                 "A registered processor that is called on the copy before it is sent"),
  DROVER_DYNAMIC_ENDPOINT_OPTIONS (ToDynamic),
  DROVER_OPTIONS_IGNORED ("copy"),
  { NULL },
};

static gboolean
compile_wire_tap (DroverStep *step, GError **errors)
{
  WireTap *self = (WireTap *) step;

  step->pool.name = "WireTap";
  self->delivery = drover_delivery_step_new (step, &self->to.send_options);
  if (!compile_dynamic (step, errors))
    return FALSE;

  self->fixed_endpoint = drover_dynamic_endpoint_get_constant_target (&self->to.dynamic_endpoint);
  drover_delivery_step_set_endpoint (self->delivery, self->fixed_endpoint);
  return TRUE;
}

static gboolean
check_wire_tap (DroverStep *step, GError **errors)
{
  return drover_step_find_processor (step, ((WireTap *) step)->on_prepare_name, &((WireTap *) step)->on_prepare,
                                     errors);
}

static DroverProgress
run_wire_tap (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  WireTap *self = (WireTap *) step;
  DroverEndpoint *target = NULL;

  if (self->fixed_endpoint == NULL
      && (target = drover_dynamic_endpoint_resolve_first (&self->to.dynamic_endpoint, exchange)) == NULL)
    return DROVER_PROGRESS_DONE;

  DroverExchange *copy = drover_exchange_copy_with_unit_of_work (exchange);

  drover_exchange_take_target (copy, target);
  copy->expects_reply = FALSE;
  drover_exchange_isolate_failure (copy);
  drover_exchange_set_handling_error (copy, exchange->execution.is_handling_error);
  drover_exchange_set_completing (copy, exchange->execution.is_completing);
  if (self->on_prepare != NULL)
    drover_exchange_call_processor (copy, self->on_prepare);
  drover_route_admit_async_copy (step->route, copy, self->delivery);
  return drover_step_launch_async_copy (step, &self->copies, copy, exchange, run_queue);
}

static void
clear_wire_tap (DroverStep *step)
{
  g_clear_object (&((WireTap *) step)->on_prepare);
  clear_dynamic (step);
}

const DroverStepClass drover_wire_tap_step = {
  .name = "wireTap",
  .summary = "Sends a copy to an endpoint on a pool, and continues without waiting",
  .options = wire_tap_options,
  .size = sizeof (WireTap),
  .flags = DROVER_STEP_NO_REDELIVERY | DROVER_STEP_SENDS_COPY,
  .compile = compile_wire_tap,
  .check = check_wire_tap,
  .run = run_wire_tap,
  .clear = clear_wire_tap,
};
