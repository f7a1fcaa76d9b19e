/* Sends exchanges to endpoints: for the `to` step and the other sending steps, dead letters, and sends from code. */

#pragma once

#include "route/compiler/step-private.h"

/* How a step sends, and what it does with the reply. */
typedef struct
{
  int pattern; /* TRUE for InOut, FALSE for InOnly, or -1 to keep the exchange's */
  char *variable_to_send;
  char *variable_to_receive;
} DroverSendOptions;

/* Option table entries for an @Owner that has a field `send_options`; the last also needs `uri` and `parameters`. */
#define DROVER_VARIABLE_SEND_OPTION(Owner)                                                                             \
  DROVER_OPTION ("variableSend", TEXT, Owner, send_options.variable_to_send, NULL, "A variable to send as the body")
#define DROVER_VARIABLE_RECEIVE_OPTION(Owner)                                                                          \
  DROVER_OPTION ("variableReceive", TEXT, Owner, send_options.variable_to_receive, NULL,                               \
                 "A variable that receives the reply, which then leaves the message unchanged")
#define DROVER_SEND_URI_OPTIONS(Owner, uri_summary)                                                                    \
  DROVER_OPTION ("uri", NODE, Owner, uri, NULL, uri_summary, .required = TRUE),                                        \
      DROVER_OPTION ("parameters", NODE, Owner, parameters, NULL, "The endpoint's options, as a map"),                 \
      DROVER_VARIABLE_SEND_OPTION (Owner), DROVER_VARIABLE_RECEIVE_OPTION (Owner),                                     \
      DROVER_OPTION ("pattern", CHOICE, Owner, send_options.pattern, NULL, "Whether this send expects a reply",        \
                     "InOnly InOut")

/* The step that sends to a fixed URI. Route files call it `to`. */
extern const DroverStepClass drover_send_step;

DroverStep *drover_send_step_new (DroverRoute *route, DroverNode *uri);
DroverEndpoint *drover_step_get_send_endpoint (DroverStep *step);

DroverProgress drover_exchange_send_to_target (DroverExchange *self, const DroverSendOptions *options);
DroverStep *drover_delivery_step_new (DroverStep *owner, const DroverSendOptions *options);
void drover_delivery_step_set_endpoint (DroverStep *step, DroverEndpoint *endpoint);
