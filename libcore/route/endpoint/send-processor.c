/* Sends an exchange to an endpoint, applying the exchange pattern and the variableSend and variableReceive options. */

#include "send-processor-private.h"

#include "endpoint-private.h"
#include "route/engine/engine-components-private.h"
#include "route/runtime/route-private.h"

typedef struct
{
  DroverStep step;
  DroverNode *uri;
  DroverNode *parameters;
  DroverSendOptions send_options;
  DroverEndpoint *endpoint;
} SendStep;

typedef struct
{
  DroverStep step;
  const DroverSendOptions *options;
  DroverEndpoint *endpoint; /* borrowed; NULL to send to the exchange's `target` */
} DeliveryStep;

/* The message as it was before a send with variableSend or variableReceive. */
typedef struct
{
  const DroverSendOptions *options;
  DroverMessage message;
} SavedRequest;

static DroverProgress
restore_pattern (DroverExchange *exchange, DroverStepFrame *frame)
{
  drover_exchange_set_expects_reply (exchange, frame->number != 0);
  return DROVER_PROGRESS_DONE;
}

static DroverProgress
store_reply (DroverExchange *exchange, DroverStepFrame *frame)
{
  g_autofree SavedRequest *request = frame->data;
  const char *variable = request->options->variable_to_receive;

  if (variable != NULL && exchange->outcome.error == NULL)
    drover_exchange_set_variable (exchange, variable, drover_value_ref (exchange->message.body));
  if (variable != NULL)
    drover_exchange_restore_message (exchange,
                                     &(DroverMessage){ request->message.body, request->message.headers,
                                                       exchange->message.properties, exchange->message.variables });
  drover_message_clear (&request->message);
  return DROVER_PROGRESS_DONE;
}

/* Returns FALSE, with an error set on @exchange, if its frames are nested too deeply. */
static gboolean
apply_variable_options (const DroverSendOptions *options, DroverExchange *exchange)
{
  DroverStepFrame *frame = drover_exchange_push_frame_of_kind (exchange, DROVER_FRAME_STATEFUL, store_reply, NULL);

  if (frame == NULL)
    return FALSE;

  SavedRequest *request = frame->data = g_new (SavedRequest, 1);

  request->options = options;
  drover_exchange_save_message (exchange, &request->message);
  if (options->variable_to_send != NULL)
    drover_exchange_set_body (exchange, drover_exchange_dup_variable (exchange, options->variable_to_send));
  return TRUE;
}

static DroverProgress
send_to_endpoint (DroverEndpoint *endpoint, const DroverSendOptions *options, DroverExchange *exchange)
{
  if (G_UNLIKELY (options->variable_to_send != NULL || options->variable_to_receive != NULL)
      && !apply_variable_options (options, exchange))
    return DROVER_PROGRESS_DONE;

  if (options->pattern >= 0 && options->pattern != exchange->expects_reply)
    {
      DroverStepFrame *frame = drover_exchange_push_frame (exchange, restore_pattern, NULL);

      if (frame == NULL)
        return DROVER_PROGRESS_DONE;
      frame->number = exchange->expects_reply;
      drover_exchange_set_expects_reply (exchange, options->pattern);
    }

  drover_exchange_record_send (exchange, endpoint);
  return drover_endpoint_send (endpoint, exchange);
}

/* Sends @self to its `execution.target`. */
DroverProgress
drover_exchange_send_to_target (DroverExchange *self, const DroverSendOptions *options)
{
  /* Another thread may resume the exchange, and drop its references to these, before the send returns. */
  g_autoptr (DroverRoute) route = g_object_ref (self->execution.route);
  g_autoptr (DroverEndpoint) endpoint = g_object_ref (self->execution.target);

  return send_to_endpoint (endpoint, options, self);
}

static gboolean
compile_send (DroverStep *step, GError **errors)
{
  SendStep *self = (SendStep *) step;

  self->endpoint = drover_endpoint_new (step->route, self->uri, self->parameters, FALSE, errors);
  step->is_non_blocking =
      self->endpoint != NULL && DROVER_ENDPOINT_GET_CLASS (self->endpoint)->flags & DROVER_ENDPOINT_FLAGS_NON_BLOCKING;
  if (self->endpoint != NULL && self->send_options.pattern < 0)
    self->send_options.pattern = drover_endpoint_get_pattern (self->endpoint);
  if (self->endpoint != NULL && self->parameters == NULL && step->route->location != NULL)
    drover_engine_declare_uri (step->route->engine, self->uri->text);
  return self->endpoint != NULL;
}

static DroverProgress
run_send (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  return send_to_endpoint (((SendStep *) step)->endpoint, &((SendStep *) step)->send_options, exchange);
}

static void
clear_send (DroverStep *step)
{
  g_clear_object (&((SendStep *) step)->endpoint);
}

static const DroverOption send_step_options[] = { DROVER_SEND_URI_OPTIONS (SendStep, "The endpoint"), { NULL } };

const DroverStepClass drover_send_step = {
  .name = "to",
  .summary = "Sends the message to an endpoint",
  .options = send_step_options,
  .size = sizeof (SendStep),
  .compile = compile_send,
  .run = run_send,
  .clear = clear_send,
};

/* Returns a step of @route that sends to @uri. The caller compiles it. */
DroverStep *
drover_send_step_new (DroverRoute *route, DroverNode *uri)
{
  return drover_step_new (route, &drover_send_step, uri, uri);
}

/* Returns the endpoint of @step, or NULL if it is of another class or has not been compiled. */
DroverEndpoint *
drover_step_get_send_endpoint (DroverStep *step)
{
  return step->klass == &drover_send_step ? ((SendStep *) step)->endpoint : NULL;
}

static DroverProgress
run_delivery (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  DeliveryStep *self = (DeliveryStep *) step;

  return self->endpoint != NULL ? send_to_endpoint (self->endpoint, self->options, exchange)
                                : drover_exchange_send_to_target (exchange, self->options);
}

/* Returns a helper step of @owner that sends an exchange to its `execution.target`. It borrows @options. */
DroverStep *
drover_delivery_step_new (DroverStep *owner, const DroverSendOptions *options)
{
  static const DroverStepClass klass = { .name = "to", .size = sizeof (DeliveryStep), .run = run_delivery };
  DroverStep *step = drover_step_new_helper (owner, &klass);

  ((DeliveryStep *) step)->options = options;
  return step;
}

/* Makes a delivery step send every exchange to @endpoint, which it borrows, unless that is NULL. */
void
drover_delivery_step_set_endpoint (DroverStep *step, DroverEndpoint *endpoint)
{
  ((DeliveryStep *) step)->endpoint = endpoint;
}
