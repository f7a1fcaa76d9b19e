/* Helpers for steps that use expressions and processors. */

#pragma once

#include "language/expression-private.h"
#include "step-private.h"

#include <drover/route/drover-processor.h>

gboolean drover_compile_optional_expression (DroverNode *definition, gboolean is_predicate,
                                             DroverExpression **expression, GError **errors);
gboolean drover_step_find_processor (DroverStep *self, DroverNode *reference, DroverProcessor **processor,
                                     GError **errors);
void drover_exchange_call_processor (DroverExchange *self, DroverProcessor *processor);
char *drover_exchange_evaluate_text (DroverExchange *self, DroverExpression *expression);
gboolean drover_exchange_evaluate_integer (DroverExchange *self, DroverExpression *expression, gint64 *number);
gboolean drover_exchange_test_predicate (DroverExchange *self, DroverExpression *condition);

/* Evaluates the step's expression. Returns FALSE with an error set on @exchange. */
static inline gboolean
drover_step_evaluate (DroverStep *self, DroverExchange *exchange, DroverValue **result)
{
  return drover_expression_evaluate (self->expression, exchange, result, drover_exchange_get_error_location (exchange));
}
