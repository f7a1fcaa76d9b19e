#pragma once

#include "language/expression-private.h"

typedef enum
{
  EQUAL,
  EQUAL_IGNORE_CASE,
  GREATER,
  GREATER_OR_EQUAL,
  LESS,
  LESS_OR_EQUAL,
  CONTAINS,
  CONTAINS_IGNORE_CASE,
  STARTS_WITH,
  ENDS_WITH,
  MATCHES,
  IS_IN,
  IN_RANGE,
  HAS_TYPE,
} Operator;

/* Compares operands[0] with operands[1] by the Operator in immediates[0]. immediates[1] negates the result. */
gboolean drover_test_comparison (DroverExpression *self, DroverExchange *exchange, gboolean *is_true, GError **error);
gboolean drover_simple_parse_decimal (const char *text, gsize length, double *number);
