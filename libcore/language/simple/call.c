/* Compiles and evaluates calls of built-in functions and Java-style methods. The callees are in call-*.c. */

#include "call-private.h"

#include "base/ascii-private.h"
#include "message/value-limits-private.h"

#include <drover/base/drover-error.h>
#include <string.h>

constexpr guint MAX_CHAINED_METHODS = 64;

/* Returns the first occurrence of @token in @text that is outside quotes, brackets and ${…}, or NULL. */
const char *
drover_simple_find_top_level (const char *text, const char *token)
{
  int depth = 0;

  for (const char *cursor = text; *cursor != '\0'; cursor++)
    {
      const char *function_end = drover_simple_find_function_end (cursor);
      gboolean is_word_start = cursor == text || strchr ("([, ", cursor[-1]) != NULL;
      const char *quote_end =
          is_word_start && (*cursor == '\'' || *cursor == '"') ? strchr (cursor + 1, *cursor) : NULL;

      if (depth == 0 && g_str_has_prefix (cursor, token))
        return cursor;

      if (function_end != NULL && function_end > cursor)
        cursor = function_end - 1;
      else if (quote_end != NULL)
        cursor = quote_end;
      else
        depth = MAX (0, depth + (*cursor == '(' || *cursor == '[') - (*cursor == ')' || *cursor == ']'));
    }

  return NULL;
}

/* Splits @text at its top-level commas, and strips whitespace from each argument. */
GStrv
drover_simple_split_arguments (const char *text)
{
  g_autoptr (GStrvBuilder) arguments = g_strv_builder_new ();

  for (const char *cursor = *text != '\0' ? text : NULL; cursor != NULL;)
    {
      const char *comma = drover_simple_find_top_level (cursor, ",");
      g_autofree char *argument = comma != NULL ? g_strndup (cursor, comma - cursor) : g_strdup (cursor);

      g_strv_builder_add (arguments, g_strstrip (argument));
      cursor = comma != NULL ? comma + 1 : NULL;
    }

  return g_strv_builder_end (arguments);
}

/* Compiles an argument: a boolean literal, or a template that is optionally quoted. */
DroverExpression *
drover_simple_compile_argument (const char *text, GError **error)
{
  gsize length = strlen (text);
  gboolean is_quoted = length >= 2 && (*text == '\'' || *text == '"') && text[length - 1] == *text;
  g_autoptr (GString) unquoted = g_string_new_len (text + is_quoted, length - is_quoted - is_quoted);

  if (g_str_equal (text, "true") || g_str_equal (text, "false"))
    return drover_expression_new (drover_evaluate_constant, drover_value_new_boolean (*text == 't'));

  g_string_replace (unquoted, "&empty;", "", 0);
  g_string_replace (unquoted, "&quot;", "\"", 0);
  g_string_replace (unquoted, "&apos;", "'", 0);
  return drover_expression_new_simple (unquoted->str, error);
}

/* Reads the argument at @index as a 32-bit integer, or sets call->error. */
gboolean
drover_call_get_integer (DroverCall *call, guint index, gint64 *number)
{
  return (drover_value_get_integer (call->arguments[index].value, number) && *number >= G_MININT && *number <= G_MAXINT)
         || drover_simple_fail (call->error, "argument \"%.40s\" is not a 32-bit integer", call->arguments[index].text)
                != NULL;
}

DroverValue *
drover_call_create_list (GPtrArray *items)
{
  return drover_value_new_list ((DroverValue **) items->pdata, items->len);
}

/* Evaluates @operand into @argument. Unless @as_bytes is set, invalid UTF-8 is replaced with U+FFFD. */
static gboolean
evaluate_argument (DroverExpression *operand, DroverExchange *exchange, gboolean as_bytes, DroverArgument *argument,
                   GError **error)
{
  if (!drover_expression_evaluate (operand, exchange, &argument->value, error))
    return FALSE;

  argument->text = as_bytes ? (const char *) drover_value_read (argument->value, &argument->length, error)
                            : drover_value_read_text (argument->value, &argument->length, error);
  if (argument->text == NULL || as_bytes || drover_is_utf8 (argument->text, argument->length))
    return argument->text != NULL;

  g_autofree char *valid_text = g_utf8_make_valid (argument->text, argument->length);
  DroverValue *value = drover_value_new_text (valid_text, -1);

  drover_value_unref (argument->value);
  *argument = (DroverArgument){ value, value->text, value->length };
  return TRUE;
}

/* Invokes the callee. After a regex error, such as a JIT stack overflow, retries with `interpreted_regex`. */
static DroverValue *
invoke_callee (DroverExpression *self, DroverCall *call)
{
  const DroverCallee *callee = self->data;
  DroverValue *value = callee->invoke (call);

  if (*call->error == NULL || (*call->error)->domain != G_REGEX_ERROR)
    return value;

  drover_value_unref (value);
  g_clear_error (call->error);
  call->regex = self->interpreted_regex;
  return callee->invoke (call);
}

/* `data` is the DroverCallee, and `operands` are the receiver, if any, and the arguments. */
static gboolean
evaluate_call (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  const DroverCallee *callee = self->data;
  guint count = self->operands != NULL ? self->operands->len : 0;
  g_autofree DroverArgument *arguments = g_new0 (DroverArgument, count + 1);
  GError *local_error = NULL;
  guint evaluated_count = 0;

  while (evaluated_count < count
         && evaluate_argument (self->operands->pdata[evaluated_count], exchange,
                               (callee->flags & DROVER_CALL_BYTES) != 0, &arguments[evaluated_count], &local_error))
    evaluated_count++;

  if (evaluated_count == count
      && (arguments[0].value != NULL || callee->flags & (DROVER_CALL_NULLABLE_RECEIVER | DROVER_CALL_NO_RECEIVER)))
    drover_operand_take_value (
        result, invoke_callee (self, &(DroverCall){ arguments, count, callee->variant, self->regex, &local_error }));

  /* A callee that fails may still return a partial result. */
  if (local_error != NULL || !drover_value_check_limits (result->value, "the result", &local_error))
    g_clear_pointer (&result->value, drover_value_unref);

  for (guint i = 0; i < count; i++)
    drover_value_unref (arguments[i].value);
  if (local_error != NULL)
    g_propagate_prefixed_error (error, local_error, "%s: ", callee->name);
  return local_error == NULL;
}

static const DroverCallee *const callee_tables[] = { drover_text_callees, drover_replace_callees, drover_list_callees };

static const DroverCallee *
find_callee (const char *name, DroverCallFlags form)
{
  for (gsize i = 0; i < G_N_ELEMENTS (callee_tables); i++)
    for (const DroverCallee *callee = callee_tables[i]; callee->name != NULL; callee++)
      if (callee->flags & form && g_str_equal (callee->name, name))
        return callee;

  return NULL;
}

static void
append_callee_names (GPtrArray *names, DroverCallFlags form)
{
  for (gsize i = 0; i < G_N_ELEMENTS (callee_tables); i++)
    for (const DroverCallee *callee = callee_tables[i]; callee->name != NULL; callee++)
      if (callee->flags & form)
        g_ptr_array_add (names, g_strdup (callee->name));
}

/* Appends a newly allocated copy of each function's name to @names. */
void
drover_simple_append_function_names (GPtrArray *names)
{
  append_callee_names (names, DROVER_CALL_FUNCTION);
}

/* Compiles operands[1] as a regex. Every argument after the receiver, a replacement too, must be a constant. */
static gboolean
compile_regex (DroverExpression *self, gboolean is_anchored, GError **error)
{
  for (guint i = 1; i < self->operands->len; i++)
    {
      DroverExpression *operand = self->operands->pdata[i];

      if (operand->evaluate != drover_evaluate_constant || operand->value == NULL)
        return drover_simple_fail (error, "%s: argument %u must be a literal; it cannot come from a message",
                                   ((const DroverCallee *) self->data)->name, i)
               != NULL;
    }

  return drover_expression_set_regex (self, ((DroverExpression *) self->operands->pdata[1])->value->text, is_anchored,
                                      error);
}

/* Takes ownership of @receiver, which may be NULL. */
static DroverExpression *
compile_invocation (const DroverCallee *callee, DroverExpression *receiver, char **arguments, guint count,
                    GError **error)
{
  g_autoptr (DroverExpression) self = drover_expression_new (evaluate_call, NULL);

  self->data = (gpointer) callee;
  if (receiver != NULL)
    drover_expression_add_operand (self, receiver);
  if (count < callee->min_arguments || count > callee->max_arguments)
    return drover_simple_fail (error, "%s has too %s arguments: expected %s %u, got %u", callee->name,
                               count < callee->min_arguments ? "few" : "many",
                               count < callee->min_arguments ? "at least" : "at most",
                               CLAMP (count, callee->min_arguments, callee->max_arguments), count);

  for (guint i = 0; i < count; i++)
    {
      DroverExpression *argument = drover_simple_compile_argument (arguments[i], error);

      if (argument == NULL)
        return NULL;
      drover_expression_add_operand (self, argument);
    }

  if (callee->flags & DROVER_CALL_REGEX
      && !compile_regex (self, (callee->flags & DROVER_CALL_ANCHORED_REGEX) != 0, error))
    return NULL;
  return g_steal_pointer (&self);
}

/* Compiles the function call name(arguments). Returns NULL without setting @error if @name is unknown. */
DroverExpression *
drover_simple_compile_call (const char *name, char **arguments, GError **error)
{
  const DroverCallee *callee = find_callee (name, DROVER_CALL_FUNCTION);
  guint count = g_strv_length (arguments);

  if (callee == NULL)
    return NULL;
  if (callee->flags & DROVER_CALL_NO_RECEIVER)
    return compile_invocation (callee, NULL, arguments, count, error);

  gboolean is_receiver_last = (callee->flags & DROVER_CALL_RECEIVER_LAST) != 0;
  gboolean has_explicit_receiver = count > (is_receiver_last ? callee->max_arguments : callee->min_arguments);
  DroverExpression *receiver = drover_simple_compile_argument (
      has_explicit_receiver ? arguments[is_receiver_last ? count - 1 : 0] : "${body}", error);

  return receiver != NULL
             ? compile_invocation (callee, receiver, arguments + (has_explicit_receiver && !is_receiver_last),
                                   count - has_explicit_receiver, error)
             : NULL;
}

/* Also resolves JavaBeans property names: `empty` finds isEmpty, and `x` finds getX. */
static const DroverCallee *
find_method (const char *name)
{
  static const char *const prefixes[] = { "is", "get" };
  const DroverCallee *callee = find_callee (name, DROVER_CALL_METHOD);

  for (gsize i = 0; callee == NULL && *name != '\0' && i < G_N_ELEMENTS (prefixes); i++)
    {
      g_autofree char *getter = g_strdup_printf ("%s%c%s", prefixes[i], g_ascii_toupper (*name), name + 1);

      callee = find_callee (getter, DROVER_CALL_METHOD);
    }

  return callee;
}

/* Parses one .name(…), .name or [index] at *@cursor and advances past it. Takes ownership of @receiver. */
static DroverExpression *
compile_method (DroverExpression *receiver, const char **cursor, GError **error)
{
  g_autoptr (DroverExpression) owned_receiver = receiver;
  const char *start = *cursor + (**cursor == '?');
  const char *opening = *start == '.' ? start + 1 + strcspn (start + 1, ".?([") : start;
  gboolean has_arguments = *start == '[' || *opening == '(';
  const char *closing = has_arguments ? drover_simple_find_top_level (opening + 1, *start == '[' ? "]" : ")") : opening;

  if (closing == NULL || (*start != '.' && *start != '['))
    return drover_simple_fail (error, "expected a method call or an index at \"%s\"", *cursor);

  g_autofree char *name = *start == '[' ? g_strdup ("get") : g_strndup (start + 1, opening - start - 1);
  g_autofree char *argument_text = has_arguments ? g_strndup (opening + 1, closing - opening - 1) : g_strdup ("");
  g_auto (GStrv) arguments = drover_simple_split_arguments (argument_text);
  const DroverCallee *callee = find_method (name);

  *cursor = closing + has_arguments;
  if (*start == '[' && !g_ascii_isdigit (*argument_text) && *argument_text != '$'
      && !g_str_has_prefix (argument_text, "last"))
    return drover_simple_fail (error, "index [%s] reads a Java map, which is not supported; use jsonpath for JSON",
                               argument_text);
  if (callee != NULL)
    return compile_invocation (callee, g_steal_pointer (&owned_receiver), arguments, g_strv_length (arguments), error);

  g_autoptr (GPtrArray) known_names = g_ptr_array_new_null_terminated (0, g_free, TRUE);

  append_callee_names (known_names, DROVER_CALL_METHOD);

  g_autofree char *message = drover_describe_unknown ("method", name, (const char *const *) known_names->pdata);

  return drover_simple_fail (error, "%s", message);
}

/* Compiles the method chain in @text, applied to @receiver. Takes ownership of @receiver. If that is NULL, @error is
 * already set and NULL is returned. */
DroverExpression *
drover_simple_compile_methods (DroverExpression *receiver, const char *text, GError **error)
{
  for (guint count = 0; receiver != NULL && *text != '\0'; count++)
    {
      if (count == MAX_CHAINED_METHODS)
        {
          drover_expression_unref (receiver);
          return drover_simple_fail (error, "more than %u method calls are chained", MAX_CHAINED_METHODS);
        }
      receiver = compile_method (receiver, &text, error);
    }

  return receiver;
}
