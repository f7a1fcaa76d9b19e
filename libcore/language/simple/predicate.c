/* Parses predicates: comparisons joined by && and ||. As in Camel, the two have equal precedence and are
 * left-associative. Also implements the conditional behind iif(), not() and the ternary operator. */

#include "comparison-private.h"

#include <drover/base/drover-error.h>
#include <math.h>
#include <string.h>

static const struct
{
  const char *name;
  Operator operation;
  gboolean is_negated;
} operators[] = {
  { "==", EQUAL },
  { "!=", EQUAL, TRUE },
  { "=~", EQUAL_IGNORE_CASE },
  { "!=~", EQUAL_IGNORE_CASE, TRUE },
  { ">", GREATER },
  { ">=", GREATER_OR_EQUAL },
  { "<", LESS },
  { "<=", LESS_OR_EQUAL },
  { "contains", CONTAINS },
  { "!contains", CONTAINS, TRUE },
  { "not contains", CONTAINS, TRUE },
  { "~~", CONTAINS_IGNORE_CASE },
  { "!~~", CONTAINS_IGNORE_CASE, TRUE },
  { "startsWith", STARTS_WITH },
  { "starts with", STARTS_WITH },
  { "!startsWith", STARTS_WITH, TRUE },
  { "endsWith", ENDS_WITH },
  { "ends with", ENDS_WITH },
  { "!endsWith", ENDS_WITH, TRUE },
  { "regex", MATCHES },
  { "!regex", MATCHES, TRUE },
  { "not regex", MATCHES, TRUE },
  { "in", IS_IN },
  { "!in", IS_IN, TRUE },
  { "not in", IS_IN, TRUE },
  { "range", IN_RANGE },
  { "!range", IN_RANGE, TRUE },
  { "not range", IN_RANGE, TRUE },
  { "is", HAS_TYPE },
  { "!is", HAS_TYPE, TRUE },
  { "not is", HAS_TYPE, TRUE },
};

/* Evaluates `operands` from left to right, with short-circuiting. value->text[i - 1] is the operator before
 * operands[i]: '&' or '|'. */
static gboolean
test_logical_chain (DroverExpression *self, DroverExchange *exchange, gboolean *is_true, GError **error)
{
  for (guint i = 0; i < self->operands->len; i++)
    if ((i == 0 || *is_true == (self->value->text[i - 1] == '&'))
        && !drover_expression_test (self->operands->pdata[i], exchange, is_true, error))
      return FALSE;

  return TRUE;
}

static gboolean
evaluate_predicate (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  gboolean is_true;

  return self->test (self, exchange, &is_true, error)
         && drover_operand_take_value (result, drover_value_new_boolean (is_true));
}

static void
skip_whitespace (const char **cursor)
{
  while (g_ascii_isspace (**cursor))
    ++*cursor;
}

/* Parses an unquoted literal: null, a boolean or a number. */
static DroverExpression *
parse_literal (const char *word, GError **error)
{
  g_autoptr (DroverValue) value = drover_value_new_text (word, -1);
  double decimal;
  gint64 integer;

  if (g_str_equal (word, "null"))
    return drover_expression_new (drover_evaluate_constant, NULL);
  if (g_str_equal (word, "true") || g_str_equal (word, "false"))
    return drover_expression_new (drover_evaluate_constant, drover_value_new_boolean (*word == 't'));
  if (drover_value_get_integer (value, &integer))
    return drover_expression_new (drover_evaluate_constant, drover_value_new_integer (integer));
  if (drover_simple_parse_decimal (value->text, value->length, &decimal))
    return drover_expression_new (drover_evaluate_constant, g_steal_pointer (&value));

  if (*word == '\0')
    return drover_simple_fail (error, "expected an operand at the end of the predicate");
  return drover_simple_fail (error, "invalid operand \"%s\": enclose text in 'quotes' and a function in ${…}", word);
}

/* Skips any ${…}, which may contain quotes. Returns NULL if the literal is unterminated. */
static const char *
find_closing_quote (const char *opening)
{
  const char *cursor = opening + 1;

  while (*cursor != '\0' && *cursor != *opening)
    {
      const char *end = drover_simple_find_function_end (cursor);

      cursor = end != NULL && end > cursor ? end : cursor + 1;
    }

  return *cursor != '\0' ? cursor : NULL;
}

static DroverExpression *
parse_operand (const char **cursor, GError **error)
{
  skip_whitespace (cursor);

  const char *start = *cursor;
  gboolean is_quoted = *start == '\'' || *start == '"';
  const char *end = is_quoted ? find_closing_quote (start) : drover_simple_find_function_end (start);
  gboolean is_bare_literal = !is_quoted && end == NULL;

  if (is_quoted && end == NULL)
    return drover_simple_fail (error, "string literal has no closing quote: %.40s", start);

  if (end == NULL || end == start)
    end = start + strcspn (start, " \t\r\n");

  g_autofree char *text = g_strndup (start + is_quoted, end - start - is_quoted);

  *cursor = end + is_quoted;
  return is_bare_literal ? parse_literal (text, error) : drover_expression_new_simple (text, error);
}

static gboolean
compile_regex_operand (DroverExpression *self, DroverExpression *pattern, GError **error)
{
  if (pattern->evaluate != drover_evaluate_constant || pattern->value == NULL)
    return drover_simple_fail (error, "regex: the pattern must be a literal; it cannot come from a message") != NULL;

  return drover_expression_set_regex (self, pattern->value->text, TRUE, error);
}

/* Returns an index into `operators` and advances *@cursor, or returns -1 with @error set. */
static int
parse_operator (const char **cursor, GError **error)
{
  const char *names[G_N_ELEMENTS (operators) + 1] = { NULL };

  for (gsize i = 0; i < G_N_ELEMENTS (operators); i++)
    {
      gsize length = strlen (names[i] = operators[i].name);

      if (strncmp (*cursor, names[i], length) == 0 && strchr (" \t\r\n'\"$0123456789", (*cursor)[length]) != NULL)
        {
          *cursor += length;
          return (int) i;
        }
    }

  g_autofree char *word = g_strndup (*cursor, strcspn (*cursor, " \t\r\n"));
  g_autofree char *message = drover_describe_unknown ("operator", word, names);

  drover_simple_fail (error, "%s", message);
  return -1;
}

/* Returns the length of the && or || (or Camel 2's "and" or "or") at @cursor, or 0 if there is none. */
static gsize
get_logical_operator_length (const char *cursor)
{
  static const char *const tokens[] = { "&&", "||", "and ", "or " };

  for (gsize i = 0; i < G_N_ELEMENTS (tokens); i++)
    if (g_str_has_prefix (cursor, tokens[i]))
      return strlen (tokens[i]);

  return 0;
}

/* Parses `operand operator operand`, or a single operand. */
static DroverExpression *
parse_comparison (const char **cursor, GError **error)
{
  DroverExpression *left = parse_operand (cursor, error);

  skip_whitespace (cursor);
  if (left == NULL || **cursor == '\0' || get_logical_operator_length (*cursor) > 0)
    return left;

  g_autoptr (DroverExpression) self = drover_expression_new (evaluate_predicate, NULL);
  int index = parse_operator (cursor, error);
  DroverExpression *right = index >= 0 ? parse_operand (cursor, error) : NULL;

  drover_expression_add_operand (self, left);
  if (right == NULL)
    return NULL;

  drover_expression_add_operand (self, right);
  self->test = drover_test_comparison;
  self->immediates[0] = operators[index].operation;
  self->immediates[1] = operators[index].is_negated;
  skip_whitespace (cursor);
  return self->immediates[0] != MATCHES || compile_regex_operand (self, right, error) ? g_steal_pointer (&self) : NULL;
}

DroverExpression *
drover_simple_compile_predicate (const char *text, GError **error)
{
  g_autoptr (DroverExpression) chain = drover_expression_new (evaluate_predicate, NULL);
  g_autoptr (GString) logical_operators = g_string_new (NULL);

  for (const char *cursor = text;; cursor += get_logical_operator_length (cursor))
    {
      DroverExpression *comparison = parse_comparison (&cursor, error);

      if (comparison == NULL)
        return NULL;

      drover_expression_add_operand (chain, comparison);
      if (*cursor == '\0')
        break;
      if (get_logical_operator_length (cursor) == 0)
        return drover_simple_fail (error, "expected && or || before \"%s\"", cursor);
      g_string_append_c (logical_operators, *cursor == '&' || *cursor == 'a' ? '&' : '|');
    }

  chain->test = test_logical_chain;
  chain->value = drover_value_new_text (logical_operators->str, logical_operators->len);
  return drover_expression_ref (logical_operators->len == 0 ? chain->operands->pdata[0] : chain);
}

/* `operands` are the condition, the result if it is true, and the result if it is false. */
static gboolean
evaluate_conditional (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  gboolean is_true;

  if (!drover_expression_test (self->operands->pdata[0], exchange, &is_true, error))
    return FALSE;

  DroverExpression *branch = self->operands->pdata[is_true ? 1 : 2];

  return branch->evaluate (branch, exchange, result, error);
}

DroverExpression *
drover_simple_compile_conditional (const char *condition, const char *true_text, const char *false_text, GError **error)
{
  g_autoptr (DroverExpression) self = drover_expression_new (evaluate_conditional, NULL);
  const char *texts[] = { condition, true_text, false_text };

  for (gsize i = 0; i < G_N_ELEMENTS (texts); i++)
    {
      DroverExpression *operand =
          i == 0 ? drover_simple_compile_predicate (texts[i], error) : drover_simple_compile_argument (texts[i], error);

      if (operand == NULL)
        return NULL;
      drover_expression_add_operand (self, operand);
    }

  return g_steal_pointer (&self);
}
