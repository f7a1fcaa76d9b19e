/* A compiled onException or errorHandler: what to do when a step fails. */

#pragma once

#include "error-handler-private.h"
#include "exception-matcher-private.h"
#include "redelivery-policy-private.h"
#include "route/compiler/step-private.h"

#include <drover/route/drover-processor.h>

/* Indexes of `conditions`. */
enum
{
  DROVER_POLICY_HANDLED,
  DROVER_POLICY_CONTINUED,
  DROVER_POLICY_RETRY_WHILE,
  DROVER_POLICY_CONDITION_COUNT,
};

/* Indexes of `processors`. */
enum
{
  DROVER_POLICY_ON_REDELIVERY,
  DROVER_POLICY_ON_OCCURRED,
  DROVER_POLICY_ON_PREPARE_FAILURE,
  DROVER_POLICY_PROCESSOR_COUNT,
};

struct _DroverExceptionPolicy
{
  DroverStep step;
  DroverExceptionMatcher matcher;
  DroverNode *redelivery_definition;
  DroverNode *condition_definitions[DROVER_POLICY_CONDITION_COUNT];
  DroverNode *processor_names[DROVER_POLICY_PROCESSOR_COUNT];
  DroverNode *steps_definition;
  gboolean uses_original_message;
  gboolean uses_original_body;

  /* Only for an errorHandler. */
  int kind;
  DroverNode *dead_letter_uri;
  gboolean handles_new_failure;

  DroverRedeliveryPolicy redelivery;
  DroverExpression *conditions[DROVER_POLICY_CONDITION_COUNT];
  DroverProcessor *processors[DROVER_POLICY_PROCESSOR_COUNT];
  DroverStep *body;        /* the steps of an onException, or the send to `dead_letter_uri` */
  gboolean is_file_scoped; /* it is defined for all routes of a file */
};

extern const DroverStepClass drover_error_handler_step, drover_on_exception_step;

gboolean drover_route_set_error_handler (DroverRoute *self, DroverNode *definition, GError **errors);
void drover_route_apply_error_handler (DroverRoute *self);
