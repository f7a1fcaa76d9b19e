/* Selects the errors that an onException, a doCatch or a failover applies to. */

#pragma once

#include "config/option-private.h"

#include <drover/language/drover-expression.h>

typedef struct
{
  DroverNode *types; /* one Java class name or a list; NULL matches every error */
  DroverNode *condition_definition;
  DroverExpression *condition;
} DroverExceptionMatcher;

/* Option table entries for an @Owner that has a field `matcher`. */
#define DROVER_EXCEPTION_MATCHER_OPTIONS(Owner)                                                                        \
  DROVER_OPTION ("exception", NODE, Owner, matcher.types, NULL,                                                        \
                 "The Java class names of the errors that it applies to"),                                             \
      DROVER_OPTION ("onWhen", NODE, Owner, matcher.condition_definition, NULL, "A condition that must also be true")

gboolean drover_exception_matcher_compile (DroverExceptionMatcher *self, GError **errors);
int drover_exception_matcher_get_distance (DroverExceptionMatcher *self, DroverExchange *exchange);
void drover_exception_matcher_clear (DroverExceptionMatcher *self);
