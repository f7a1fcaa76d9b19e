/* Evaluates the binary operators of a predicate. */

#include "comparison-private.h"

#include "base/ascii-private.h"

#include <math.h>
#include <string.h>

/* An evaluated operand and its text. If `value` is NULL, `text` is empty. */
typedef struct
{
  DroverValue *value;
  const char *text;
  gsize length;
} Comparand;

/* Parses a decimal number with no exponent. @text is NUL-terminated at @length. */
gboolean
drover_simple_parse_decimal (const char *text, gsize length, double *number)
{
  char *end;

  if (length == 0 || strspn (text, "+-.0123456789") != length)
    return FALSE;

  *number = g_ascii_strtod (text, &end);
  return *end == '\0';
}

/* Returns the order of two operands: numeric if both parse as numbers, even if they are text, otherwise bytewise. */
static int
compare_operands (const Comparand *left, const Comparand *right)
{
  gint64 integers[2];
  double decimals[2];

  if (drover_value_get_integer (right->value, &integers[1]) && drover_value_get_integer (left->value, &integers[0]))
    return (integers[0] > integers[1]) - (integers[0] < integers[1]);

  /* Above 2^53, different digit strings (usually identifiers) can round to the same double. If they do, fall through
   * and compare the text. */
  if (drover_simple_parse_decimal (right->text, right->length, &decimals[1])
      && drover_simple_parse_decimal (left->text, left->length, &decimals[0])
      && (decimals[0] != decimals[1] || fabs (decimals[0]) < 0x1p53))
    return (decimals[0] > decimals[1]) - (decimals[0] < decimals[1]);

  if (left->value->type == DROVER_VALUE_TYPE_BOOLEAN || right->value->type == DROVER_VALUE_TYPE_BOOLEAN)
    return g_ascii_strcasecmp (left->text, right->text);

  int order = memcmp (left->text, right->text, MIN (left->length, right->length));

  return order != 0 ? order : (left->length > right->length) - (left->length < right->length);
}

static int
compare_with_text (const Comparand *left, const char *text)
{
  g_autoptr (DroverValue) value = drover_value_new_text (text, -1);

  return compare_operands (left, &(Comparand){ value, value->text, value->length });
}

static gboolean
apply_ignoring_case (Operator operation, const Comparand *left, const Comparand *right)
{
  g_autofree char *valid_left = g_utf8_make_valid (left->text, left->length);
  g_autofree char *valid_right = g_utf8_make_valid (right->text, right->length);
  g_autofree char *folded_left = g_utf8_casefold (valid_left, -1);
  g_autofree char *folded_right = g_utf8_casefold (valid_right, -1);

  return operation == EQUAL_IGNORE_CASE ? g_str_equal (folded_left, folded_right)
                                        : strstr (folded_left, folded_right) != NULL;
}

static gboolean
has_item (DroverValue *list, const Comparand *item)
{
  for (gsize i = 0; i < drover_value_get_n_items (list); i++)
    if (compare_with_text (item, drover_value_get_item (list, i)->text) == 0)
      return TRUE;

  return FALSE;
}

/* The operators `in` (a list, or comma-separated text) and `range` (MIN..MAX, inclusive). */
static gboolean
test_membership (Operator operation, const Comparand *left, const Comparand *right)
{
  if (operation == IS_IN && right->value->type == DROVER_VALUE_TYPE_LIST)
    return has_item (right->value, left);

  g_auto (GStrv) items = g_strsplit (right->text, operation == IS_IN ? "," : "..", -1);
  double number;

  if (operation == IN_RANGE)
    return g_strv_length (items) == 2 && drover_simple_parse_decimal (left->text, left->length, &number)
           && compare_with_text (left, items[0]) >= 0 && compare_with_text (left, items[1]) <= 0;

  for (char **item = items; *item != NULL; item++)
    if (compare_with_text (left, *item) == 0)
      return TRUE;

  return FALSE;
}

/* After an error from `regex`, such as a JIT stack overflow, retries with `interpreted_regex`. */
static gboolean
matches_regex (DroverExpression *self, const Comparand *comparand, GError **error)
{
  g_autofree char *valid_text = drover_is_utf8 (comparand->text, comparand->length)
                                    ? NULL
                                    : g_utf8_make_valid (comparand->text, comparand->length);
  const char *text = valid_text != NULL ? valid_text : comparand->text;
  g_autoptr (GError) jit_error = NULL;

  return g_regex_match_full (self->regex, text, -1, 0, G_REGEX_MATCH_DEFAULT, NULL, &jit_error)
         || (jit_error != NULL
             && g_regex_match_full (self->interpreted_regex, text, -1, 0, G_REGEX_MATCH_DEFAULT, NULL, error));
}

static gboolean
apply_operator (DroverExpression *self, const Comparand *left, const Comparand *right, GError **error)
{
  Operator operation = self->immediates[0];

  if (left->value == NULL || right->value == NULL)
    return left->value == right->value && operation != GREATER && operation != LESS;

  switch (operation)
    {
    case EQUAL:
      return compare_operands (left, right) == 0;
    case GREATER:
      return compare_operands (left, right) > 0;
    case GREATER_OR_EQUAL:
      return compare_operands (left, right) >= 0;
    case LESS:
      return compare_operands (left, right) < 0;
    case LESS_OR_EQUAL:
      return compare_operands (left, right) <= 0;
    case HAS_TYPE:
      return drover_simple_has_type (left->value, right->text);
    case CONTAINS:
      return left->value->type == DROVER_VALUE_TYPE_LIST
                 ? has_item (left->value, right)
                 : memmem (left->text, left->length, right->text, right->length) != NULL;
    case STARTS_WITH:
    case ENDS_WITH:
      return left->length >= right->length
             && memcmp (left->text + (operation == ENDS_WITH ? left->length - right->length : 0), right->text,
                        right->length)
                    == 0;
    case MATCHES:
      return matches_regex (self, left, error);
    case IS_IN:
    case IN_RANGE:
      return test_membership (operation, left, right);
    default:
      return apply_ignoring_case (operation, left, right);
    }
}

/* @comparand borrows its value from @holder, which the caller clears. */
static gboolean
evaluate_comparand (DroverExpression *operand, DroverExchange *exchange, DroverOperand *holder, Comparand *comparand,
                    GError **error)
{
  if (!drover_operand_evaluate (holder, operand, exchange, error))
    return FALSE;

  comparand->value = holder->value;
  comparand->text = drover_value_read_text_inline (holder->value, &comparand->length, error);
  return comparand->text != NULL;
}

gboolean
drover_test_comparison (DroverExpression *self, DroverExchange *exchange, gboolean *is_true, GError **error)
{
  g_auto (DroverOperand) left_holder = { NULL };
  g_auto (DroverOperand) right_holder = { NULL };
  GError *local_error = NULL;
  Comparand left, right;

  if (!evaluate_comparand (self->operands->pdata[0], exchange, &left_holder, &left, error)
      || !evaluate_comparand (self->operands->pdata[1], exchange, &right_holder, &right, error))
    return FALSE;

  *is_true = apply_operator (self, &left, &right, &local_error) != self->immediates[1];
  if (local_error != NULL)
    g_propagate_error (error, local_error);
  return local_error == NULL;
}
