/* The expression tree, and the parser of simple templates: literal text with embedded ${functions}. */

#include "expression-private.h"

#include "message/value-limits-private.h"

#include <drover/base/drover-error.h>
#include <stdckdint.h>
#include <string.h>

constexpr guint MAX_STACK_SEGMENTS = 8;
constexpr int MAX_NESTING_DEPTH = 32;

/**
 * DroverExpression:
 *
 * A compiled expression of the `simple` language. It is immutable, so any number of threads may evaluate it at once.
 *
 * Since: 0.1
 */
G_DEFINE_BOXED_TYPE (DroverExpression, drover_expression, drover_expression_ref, drover_expression_unref)

/* Takes ownership of @value, which may be NULL. */
DroverExpression *
drover_expression_new (DroverEvaluateFunc evaluate, DroverValue *value)
{
  DroverExpression *self = g_atomic_rc_box_new0 (DroverExpression);

  self->evaluate = evaluate;
  self->value = value;
  return self;
}

/* Takes ownership of @operand. */
void
drover_expression_add_operand (DroverExpression *self, DroverExpression *operand)
{
  if (self->operands == NULL)
    self->operands = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_expression_unref);
  g_ptr_array_add (self->operands, operand);
}

/**
 * drover_expression_ref:
 * @self: an expression
 *
 * Acquires a reference. May be called from any thread.
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverExpression *
drover_expression_ref (DroverExpression *self)
{
  return g_atomic_rc_box_acquire (self);
}

/* Compiles @source into `regex` and `interpreted_regex`. If @is_anchored, it must match the entire subject. */
gboolean
drover_expression_set_regex (DroverExpression *self, const char *source, gboolean is_anchored, GError **error)
{
  g_autofree char *pattern = is_anchored ? g_strconcat ("\\A(?:", source, ")\\z", NULL) : g_strdup (source);

  return (self->interpreted_regex = drover_parse_regex (pattern, G_REGEX_DEFAULT, error)) != NULL
         && (self->regex = drover_parse_regex (pattern, G_REGEX_OPTIMIZE, error)) != NULL;
}

static void
clear_expression (gpointer data)
{
  DroverExpression *self = data;

  drover_value_unref (self->value);
  g_clear_pointer (&self->operands, g_ptr_array_unref);
  g_clear_pointer (&self->regex, g_regex_unref);
  g_clear_pointer (&self->interpreted_regex, g_regex_unref);
  if (self->free_data != NULL)
    self->free_data (self->data);
}

/**
 * drover_expression_unref:
 * @self: (transfer full): an expression
 *
 * Releases a reference, and frees @self if it was the last. May be called from any thread.
 *
 * Since: 0.1
 */
void
drover_expression_unref (DroverExpression *self)
{
  g_atomic_rc_box_release_full (self, clear_expression);
}

/**
 * drover_expression_evaluate:
 * @self: an expression
 * @exchange: the exchange to read
 * @result: (out) (transfer full) (nullable): return location for the value
 * @error: return location for an error
 *
 * Evaluates @self against @exchange. May be called from any thread, provided that no other thread is using @exchange.
 *
 * Returns: %TRUE on success, or %FALSE with @error set
 *
 * Since: 0.1
 */
gboolean
drover_expression_evaluate (DroverExpression *self, DroverExchange *exchange, DroverValue **result, GError **error)
{
  DroverOperand operand = { NULL };
  gboolean succeeded = self->evaluate (self, exchange, &operand, error);

  *result = drover_operand_ensure_owned (&operand);
  return succeeded;
}

/* Evaluates @self as a predicate. A node with no `test` function is true unless its value is null, empty or "false". */
gboolean
drover_expression_test (DroverExpression *self, DroverExchange *exchange, gboolean *is_true, GError **error)
{
  g_auto (DroverOperand) operand = { NULL };
  gsize length;

  if (self->test != NULL)
    return self->test (self, exchange, is_true, error);

  if (!self->evaluate (self, exchange, &operand, error))
    return FALSE;

  const char *text = drover_value_read_text (operand.value, &length, error);

  *is_true = text != NULL && length > 0 && g_ascii_strcasecmp (text, "false") != 0;
  return text != NULL;
}

gboolean
drover_evaluate_constant (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  result->value = self->value;
  return TRUE;
}

/* If @text is NULL, the constant is null. */
DroverExpression *
drover_simple_new_constant (const char *text)
{
  return drover_expression_new (drover_evaluate_constant, text != NULL ? drover_value_new_text (text, -1) : NULL);
}

/* Sets @error to DROVER_ERROR_INVALID. Always returns NULL, so that a parser can return the call's result. */
gpointer
drover_simple_fail (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (error, g_error_new_valist (DROVER_ERROR, DROVER_ERROR_INVALID, format, arguments));
  va_end (arguments);
  return NULL;
}

/* `operands` are the segments of a template: constants for its literal text, and functions. */
gboolean
drover_evaluate_concatenation (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  struct Segment
  {
    DroverOperand operand;
    const char *bytes;
    gsize length;
  } stack_segments[MAX_STACK_SEGMENTS];
  guint count = self->operands->len;
  g_autofree struct Segment *heap_segments = count > MAX_STACK_SEGMENTS ? g_new (struct Segment, count) : NULL;
  struct Segment *segments = heap_segments != NULL ? heap_segments : stack_segments;
  gboolean succeeded = TRUE;
  gsize total_length = 0;
  guint evaluated_count = 0;

  for (; evaluated_count < count && succeeded; evaluated_count++)
    {
      DroverExpression *operand = self->operands->pdata[evaluated_count];
      struct Segment *segment = &segments[evaluated_count];

      *segment = (struct Segment){ { NULL } };
      if (drover_operand_evaluate (&segment->operand, operand, exchange, error))
        segment->bytes = drover_value_read_text_inline (segment->operand.value, &segment->length, error);
      succeeded = segment->bytes != NULL;
      total_length += segment->length;
    }

  succeeded = succeeded && drover_check_value_size (total_length, "the text of the expression", error);

  char *output =
      succeeded && drover_operand_take_value (result, drover_value_allocate (DROVER_VALUE_TYPE_TEXT, total_length))
          ? result->value->text
          : NULL;

  for (guint i = 0; i < evaluated_count; i++)
    {
      if (output != NULL && segments[i].bytes != NULL)
        output = mempcpy (output, segments[i].bytes, segments[i].length);
      drover_operand_clear (&segments[i].operand);
    }

  return succeeded;
}

/* The postfix operators ++ and --. immediates[0] is 1 or -1. */
static gboolean
evaluate_increment (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  DroverExpression *operand = self->operands->pdata[0];
  g_auto (DroverOperand) value = { NULL };
  gint64 number;

  if (!operand->evaluate (operand, exchange, &value, error))
    return FALSE;

  if (!drover_value_get_integer (value.value, &number) || ckd_add (&number, number, self->immediates[0]))
    return drover_simple_fail (error, "%s: operand \"%.40s\" is not an integer, or the result overflows 64 bits",
                               self->immediates[0] > 0 ? "++" : "--", value.value != NULL ? value.value->text : "null")
           != NULL;

  return drover_operand_take_value (result, drover_value_new_integer (number));
}

/* Returns the end of the function that starts at @cursor, including any ++ or --. Returns NULL if no function starts
 * there, and @cursor if the function has no closing brace. */
const char *
drover_simple_find_function_end (const char *cursor)
{
  if (strncmp (cursor, "${", 2) != 0 && strncmp (cursor, "$simple{", 8) != 0)
    return NULL;

  const char *end = strchr (cursor, '{') + 1;

  for (int depth = 1; depth > 0; end++)
    if (*end == '\0')
      return cursor;
    else if (end[0] == '\\' && end[1] == '}')
      end++;
    else
      depth += (*end == '{') - (*end == '}');

  gboolean has_postfix_operator =
      (strncmp (end, "++", 2) == 0 || strncmp (end, "--", 2) == 0) && (end[2] == '\0' || g_ascii_isspace (end[2]));

  return has_postfix_operator ? end + 2 : end;
}

/* Compiles the function from @start to @end, as delimited by drover_simple_find_function_end (). */
static DroverExpression *
compile_embedded_function (const char *start, const char *end, GError **error)
{
  if (end == start)
    return drover_simple_fail (error, "\"${\" has no closing \"}\" in \"%.40s\"", start);

  const char *content = strchr (start, '{') + 1;
  g_autofree char *text = g_strstrip (g_strndup (content, end - content - (end[-1] == '}' ? 1 : 3)));
  static thread_local int nesting_depth;

  if (nesting_depth == MAX_NESTING_DEPTH)
    return drover_simple_fail (error, "functions are nested more than %d deep", MAX_NESTING_DEPTH);

  nesting_depth++;
  DroverExpression *function = drover_simple_compile_function (text, error);
  nesting_depth--;

  if (function == NULL || end[-1] == '}')
    return function;

  DroverExpression *increment = drover_expression_new (evaluate_increment, NULL);

  increment->immediates[0] = end[-1] == '+' ? 1 : -1;
  drover_expression_add_operand (increment, function);
  return increment;
}

/* The Elvis operator ?: gives the first operand that is not null, empty, "false" or "0", or else the last operand. */
static gboolean
evaluate_elvis (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  for (guint i = 0; i < self->operands->len; i++)
    {
      DroverExpression *operand = self->operands->pdata[i];

      drover_operand_clear (result);
      *result = (DroverOperand){ NULL };
      if (!operand->evaluate (operand, exchange, result, error))
        return FALSE;

      DroverValue *value = result->value;

      if (value != NULL && value->length > 0 && !g_str_equal (value->text, "false") && !g_str_equal (value->text, "0"))
        break;
    }

  return TRUE;
}

/* Parses any ?: operators that follow @function at *@cursor, as in ${a} ?: ${b} ?: 'c', and advances *@cursor past
 * them. Takes ownership of @function. */
static DroverExpression *
compile_elvis (DroverExpression *function, const char **cursor, GError **error)
{
  g_autoptr (DroverExpression) self = drover_expression_new (evaluate_elvis, NULL);

  drover_expression_add_operand (self, function);
  while (g_str_has_prefix (*cursor, " ?: "))
    {
      const char *start = *cursor + strlen (" ?: ");
      const char *space = drover_simple_find_top_level (start, " ");
      g_autofree char *text = g_strndup (start, space != NULL ? (gsize) (space - start) : strlen (start));
      DroverExpression *alternative = drover_simple_compile_argument (text, error);

      if (alternative == NULL)
        return NULL;
      drover_expression_add_operand (self, alternative);
      *cursor = start + strlen (text);
    }

  if (g_str_has_prefix (*cursor, " ~> ") || g_str_has_prefix (*cursor, " ?~> "))
    return drover_simple_fail (error, "operator ~> is not supported; pass one function as an argument of the other");
  return drover_expression_ref (self->operands->len > 1 ? self : function);
}

static void
flush_literal (DroverExpression *concatenation, GString *literal)
{
  drover_expression_add_operand (
      concatenation,
      drover_expression_new (drover_evaluate_constant, drover_value_new_text (literal->str, literal->len)));
  g_string_truncate (literal, 0);
}

/**
 * drover_expression_new_simple:
 * @text: a template with functions such as `${header.name}`. It must come from a route, never from a message.
 * @error: return location for a syntax error
 *
 * Compiles an expression in the `simple` language. May be called from any thread.
 *
 * Returns: (transfer full): the compiled expression, or %NULL with @error set
 *
 * Since: 0.1
 */
DroverExpression *
drover_expression_new_simple (const char *text, GError **error)
{
  static const char escapes[] = "ntr}";

  g_return_val_if_fail (text != NULL, NULL);

  g_autoptr (DroverExpression) concatenation = drover_expression_new (drover_evaluate_concatenation, NULL);
  g_autoptr (GString) literal = g_string_new (NULL);

  for (const char *cursor = text; *cursor != '\0';)
    {
      const char *end = drover_simple_find_function_end (cursor);
      const char *escape = cursor[0] == '\\' && cursor[1] != '\0' ? strchr (escapes, cursor[1]) : NULL;

      if (end == NULL)
        {
          g_string_append_c (literal, escape != NULL ? "\n\t\r}"[escape - escapes] : *cursor);
          cursor += escape != NULL ? 2 : 1;
          continue;
        }

      DroverExpression *function = compile_embedded_function (cursor, end, error);

      if (function == NULL || (function = compile_elvis (function, &end, error)) == NULL)
        return NULL;
      if (literal->len > 0)
        flush_literal (concatenation, literal);
      drover_expression_add_operand (concatenation, function);
      cursor = end;
    }

  if (literal->len > 0 || concatenation->operands == NULL)
    flush_literal (concatenation, literal);

  /* A template that is a single function is not converted to text: its value keeps its type. */
  return drover_expression_ref (concatenation->operands->len == 1 ? concatenation->operands->pdata[0] : concatenation);
}
