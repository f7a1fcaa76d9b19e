/* Compiles a route's errorHandler and onExceptions into exception policies. error-handler.c applies them. */

#include "exception-policy-private.h"

#include "config/text-private.h"
#include "route/compiler/step-support-private.h"
#include "route/endpoint/send-processor-private.h"
#include "route/runtime/route-private.h"

#define HANDLER_KINDS "DefaultErrorHandler DeadLetterChannel NoErrorHandler"
#define OPTION(names, TYPE, ...) DROVER_OPTION (names, TYPE, DroverExceptionPolicy, __VA_ARGS__)
#define SHARED_OPTIONS                                                                                                 \
  OPTION ("redeliveryPolicy", NODE, redelivery_definition, NULL,                                                       \
          "How a failed step is redelivered before this applies"),                                                     \
      OPTION ("useOriginalMessage", BOOLEAN, uses_original_message, "false",                                           \
              "Whether the handler receives the original body and headers of the message"),                            \
      OPTION ("useOriginalBody", BOOLEAN, uses_original_body, "false",                                                 \
              "Whether the handler receives the original body, with the current headers"),                             \
      OPTION ("onRedeliveryRef", NODE, processor_names[DROVER_POLICY_ON_REDELIVERY], NULL,                             \
              "A registered processor to call before each redelivery"),                                                \
      OPTION ("onExceptionOccurredRef", NODE, processor_names[DROVER_POLICY_ON_OCCURRED], NULL,                        \
              "A registered processor to call after each failed attempt")

/* The values of `kind`, in the order of HANDLER_KINDS. */
enum
{
  HANDLER_DEFAULT,
  HANDLER_DEAD_LETTER_CHANNEL,
  HANDLER_NONE,
};

static const DroverOption on_exception_options[] = {
  DROVER_EXCEPTION_MATCHER_OPTIONS (DroverExceptionPolicy),
  OPTION ("handled", NODE, condition_definitions[DROVER_POLICY_HANDLED], NULL,
          "A predicate: if true, the error is cleared and the message completes after these steps"),
  OPTION ("continued", NODE, condition_definitions[DROVER_POLICY_CONTINUED], NULL,
          "A predicate: if true, the error is cleared and routing continues after the failed step"),
  OPTION ("retryWhile", NODE, condition_definitions[DROVER_POLICY_RETRY_WHILE], NULL,
          "A predicate: the step is redelivered while it is true"),
  SHARED_OPTIONS,
  OPTION ("steps", NODE, steps_definition, NULL, "The steps to run when redelivery is exhausted"),
  { NULL },
};

static const DroverOption error_handler_options[] = {
  OPTION ("type", CHOICE, kind, NULL, "The kind of handler; alternatively, nest the options under that name",
          HANDLER_KINDS),
  OPTION ("deadLetterUri", NODE, dead_letter_uri, NULL,
          "The endpoint that receives a failed message, which then counts as completed"),
  OPTION ("deadLetterHandleNewException", BOOLEAN, handles_new_failure, "false",
          "Whether the message counts as completed even if the send to deadLetterUri fails"),
  SHARED_OPTIONS,
  OPTION ("onPrepareFailureRef", NODE, processor_names[DROVER_POLICY_ON_PREPARE_FAILURE], NULL,
          "A registered processor to call before the message goes to deadLetterUri or to the steps of an onException"),
  DROVER_OPTIONS_IGNORED ("executorServiceRef level logName"),
  { NULL },
};

static void
request_original_messages (DroverExceptionPolicy *self)
{
  if (self->uses_original_message || self->uses_original_body)
    drover_engine_keep_original_messages (self->step.route->engine);
}

static gboolean
compile_on_exception (DroverStep *step, GError **errors)
{
  DroverExceptionPolicy *self = (DroverExceptionPolicy *) step;
  DroverExceptionPolicy *handler = step->route->error_handling.default_policy;
  gboolean valid = drover_exception_matcher_compile (&self->matcher, errors);

  for (gsize i = 0; i < G_N_ELEMENTS (self->conditions); i++)
    valid &= drover_compile_optional_expression (self->condition_definitions[i], TRUE, &self->conditions[i], errors);
  if (self->conditions[DROVER_POLICY_HANDLED] != NULL && self->conditions[DROVER_POLICY_CONTINUED] != NULL)
    valid = drover_node_fail (step->location, errors, "onException: handled and continued are mutually exclusive");

  valid &=
      drover_block_compile_unguarded (step->route, (DroverBlock){ self->steps_definition }, &self->body, NULL, errors);

  /* As in Camel, a clause with steps inherits the errorHandler's redeliveryPolicy only if it has one of its own too. */
  gboolean inherits_redelivery = handler != NULL && (self->body == NULL || self->redelivery_definition != NULL);

  valid &=
      drover_redelivery_policy_read (&self->redelivery, inherits_redelivery ? handler->redelivery_definition : NULL,
                                     self->redelivery_definition, errors);
  self->is_file_scoped = step->route->pipeline.nesting_depth == 0;
  request_original_messages (self);
  g_ptr_array_add (step->route->error_handling.exception_policies, self);
  return valid;
}

static gboolean
compile_error_handler (DroverStep *step, GError **errors)
{
  DroverExceptionPolicy *self = (DroverExceptionPolicy *) step;
  DroverNode *uri = self->dead_letter_uri;

  if (step->route->pipeline.nesting_depth > 0)
    return drover_node_fail (step->location, errors,
                             "errorHandler is not allowed among steps; put it next to the route's \"from\", or at the "
                             "top level of the file");

  if (self->kind < 0)
    self->kind = MAX (drover_name_find (step->location->text != NULL ? step->location->text : "", HANDLER_KINDS),
                      HANDLER_DEFAULT);
  if ((self->kind == HANDLER_DEAD_LETTER_CHANNEL) != (uri != NULL))
    return drover_node_fail (step->location, errors,
                             uri == NULL ? "errorHandler: deadLetterChannel requires deadLetterUri"
                                         : "errorHandler: deadLetterUri is allowed only in a deadLetterChannel");

  request_original_messages (self);
  if (uri != NULL)
    {
      self->body = drover_send_step_new (step->route, uri);
      self->body->is_guarded = FALSE;
      self->body->id = g_strdup (step->id);
    }

  return drover_redelivery_policy_read (&self->redelivery, NULL, self->redelivery_definition, errors)
         && (uri == NULL || drover_step_compile (self->body, errors));
}

static gboolean
check_policy (DroverStep *step, GError **errors)
{
  DroverExceptionPolicy *self = (DroverExceptionPolicy *) step;
  gboolean valid = TRUE;

  for (gsize i = 0; i < G_N_ELEMENTS (self->processors); i++)
    valid &= drover_step_find_processor (step, self->processor_names[i], &self->processors[i], errors);
  return valid;
}

static void
clear_policy (DroverStep *step)
{
  DroverExceptionPolicy *self = (DroverExceptionPolicy *) step;

  drover_exception_matcher_clear (&self->matcher);
  drover_redelivery_policy_clear (&self->redelivery);
  for (gsize i = 0; i < G_N_ELEMENTS (self->conditions); i++)
    g_clear_pointer (&self->conditions[i], drover_expression_unref);
  for (gsize i = 0; i < G_N_ELEMENTS (self->processors); i++)
    g_clear_object (&self->processors[i]);
}

const DroverStepClass drover_on_exception_step = {
  "onException",
  "Handles errors of the given types, in its route or in all routes of the file",
  on_exception_options,
  sizeof (DroverExceptionPolicy),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY | DROVER_STEP_TOP_LEVEL,
  .compile = compile_on_exception,
  .check = check_policy,
  .run = drover_step_skip,
  .clear = clear_policy,
};

const DroverStepClass drover_error_handler_step = {
  "errorHandler",
  "Handles errors that no onException matches",
  error_handler_options,
  sizeof (DroverExceptionPolicy),
  DROVER_STEP_INSTANT | DROVER_STEP_NO_REDELIVERY | DROVER_STEP_TOP_LEVEL,
  .compile = compile_error_handler,
  .check = check_policy,
  .run = drover_step_skip,
  .clear = clear_policy,
};

/* Compiles @definition as the errorHandler of @self. Call it before the route's other steps are compiled. */
gboolean
drover_route_set_error_handler (DroverRoute *self, DroverNode *definition, GError **errors)
{
  DroverNode *location = definition;

  for (guint i = 0; definition->kind == DROVER_NODE_KIND_MAP && i < definition->keys->len; i++)
    if (location == definition && drover_name_find (drover_node_get_key (definition, i)->text, HANDLER_KINDS) >= 0)
      location = drover_node_get_key (definition, i);

  DroverStep *step =
      drover_step_new (self, &drover_error_handler_step, location,
                       location != definition ? drover_node_lookup (definition, location->text) : definition);

  if (!drover_step_compile (step, errors))
    return FALSE;

  self->error_handling.default_policy = step->disabled ? NULL : (DroverExceptionPolicy *) step;
  return TRUE;
}

static gboolean
allows_redelivery (DroverExceptionPolicy *self)
{
  return self->redelivery.max_redeliveries != 0 || self->conditions[DROVER_POLICY_RETRY_WHILE] != NULL;
}

/* Wraps the steps of @self for redelivery, but only if a policy allows it, so that other routes have no overhead. Call
 * it once all steps are compiled. */
void
drover_route_apply_error_handler (DroverRoute *self)
{
  g_autoptr (DroverNode) empty_definition = drover_node_new_at (self->location, DROVER_NODE_KIND_EMPTY, NULL);

  if (self->error_handling.default_policy == NULL && self->error_handling.exception_policies->len > 0)
    drover_route_set_error_handler (self, empty_definition, NULL);
  if (self->error_handling.default_policy == NULL)
    return;

  gboolean needs_redelivery = allows_redelivery (self->error_handling.default_policy);

  for (guint i = 0; i < self->error_handling.exception_policies->len; i++)
    needs_redelivery |= allows_redelivery (self->error_handling.exception_policies->pdata[i]);

  for (guint i = 0; i < self->pipeline.steps->len; i++)
    {
      DroverStep *step = self->pipeline.steps->pdata[i];

      if (self->error_handling.default_policy->kind == HANDLER_NONE)
        step->is_guarded = FALSE;
      else if (needs_redelivery && step->is_guarded && !step->disabled
               && (step->klass->flags & (DROVER_STEP_BLOCK | DROVER_STEP_NO_REDELIVERY)) == 0)
        {
          step->is_guarded = FALSE;
          step->run = drover_step_run_with_redelivery;
        }
    }
}
