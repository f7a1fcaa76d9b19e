/* Parses the text inside ${…}: accessors, function calls, method chains and the ternary operator. */

#include "accessors-private.h"

#include <drover/base/drover-error.h>
#include <stdlib.h>
#include <string.h>

/* Looks up a key that operands[0] computes. `data` is the evaluator of the keyed accessor, such as get_header (). */
static gboolean
evaluate_computed_lookup (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  g_autoptr (DroverValue) name = NULL;
  DroverEvaluateFunc lookup_func = self->data;

  return drover_expression_evaluate (self->operands->pdata[0], exchange, &name, error)
         && (name == NULL || lookup_func (&(DroverExpression){ .value = name }, exchange, result, error));
}

static DroverExpression *
compile_lookup (DroverEvaluateFunc lookup_func, const char *name, GError **error)
{
  g_autoptr (DroverExpression) key = drover_simple_compile_argument (name, error);

  if (key == NULL)
    return NULL;
  if (key->evaluate == drover_evaluate_constant && key->value != NULL)
    return drover_expression_new (lookup_func, drover_value_ref (key->value));

  DroverExpression *self = drover_expression_new (evaluate_computed_lookup, NULL);

  self->data = lookup_func;
  drover_expression_add_operand (self, g_steal_pointer (&key));
  return self;
}

/* Returns the end of the key at @cursor. A key may contain dots, so it ends only at an index, `?.`, a method call or
 * a final `.length`. */
static const char *
find_key_end (const char *cursor)
{
  for (; *cursor != '\0' && *cursor != '[' && !g_str_has_prefix (cursor, "?."); cursor++)
    {
      const char *function_end = drover_simple_find_function_end (cursor);

      if (function_end != NULL && function_end > cursor)
        cursor = function_end - 1;
      else if (*cursor == '.' && (cursor[1 + strcspn (cursor + 1, ".([$")] == '(' || g_str_equal (cursor, ".length")))
        break;
    }

  return cursor;
}

/* Evaluates a key such as a.b. operands[0] looks up "a.b". If that is null and operands[1], the lookup of "a", is not,
 * operands[2] invokes the method b on "a". If b did not compile, there is no operands[2] and `value` is the error. */
static gboolean
evaluate_dotted_lookup (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  DroverExpression **operands = (DroverExpression **) self->operands->pdata;
  g_auto (DroverOperand) receiver = { NULL };

  if (!operands[0]->evaluate (operands[0], exchange, result, error))
    return FALSE;
  if (result->value != NULL || !operands[1]->evaluate (operands[1], exchange, &receiver, NULL)
      || receiver.value == NULL)
    return TRUE;
  if (self->value == NULL)
    return operands[2]->evaluate (operands[2], exchange, result, error);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, self->value->text);
  return FALSE;
}

/* Whether a.b is one key, or the method b of the key a, depends on the message, so both are compiled. */
static DroverExpression *
compile_dotted_lookup (DroverEvaluateFunc lookup_func, const char *name, GError **error)
{
  const char *dot = strchr (name, '.');

  if (dot == NULL || dot == name || strchr (name, '{') != NULL)
    return compile_lookup (lookup_func, name, error);

  g_autoptr (GError) local_error = NULL;
  DroverExpression *receiver = drover_expression_new (lookup_func, drover_value_new_text (name, dot - name));
  DroverExpression *methods = drover_simple_compile_methods (drover_expression_ref (receiver), dot, &local_error);
  DroverExpression *self = drover_expression_new (
      evaluate_dotted_lookup, local_error != NULL ? drover_value_new_text (local_error->message, -1) : NULL);

  drover_expression_add_operand (self, drover_expression_new (lookup_func, drover_value_new_text (name, -1)));
  drover_expression_add_operand (self, receiver);
  if (methods != NULL)
    drover_expression_add_operand (self, methods);
  return self;
}

/* Compiles a key and any methods after it. @text starts at the dot, colon or bracket before the key. */
static DroverExpression *
compile_keyed_accessor (DroverEvaluateFunc lookup_func, const char *text, GError **error)
{
  const char *end = *text == '[' ? drover_simple_find_top_level (text + 1, "]") : find_key_end (text + 1);

  if (end == NULL || end == text + 1)
    return drover_simple_fail (error, "expected a name at \"%.40s\", as in header.NAME or header[NAME]", text);

  g_autofree char *name = g_strndup (text + 1, end - text - 1);

  return drover_simple_compile_methods (
      (*text == '[' ? compile_lookup : compile_dotted_lookup) (lookup_func, name, error), end + (*text == '['), error);
}

/* Compiles a language's `source` option: "body" (or NULL), "header:NAME", "property:NAME" or "variable:NAME". A name
 * with no prefix is a variable. */
DroverExpression *
drover_simple_compile_source (const char *source, GError **error)
{
  if (source == NULL || g_str_equal (source, "body"))
    return drover_simple_compile_function ("body", error);

  for (const DroverAccessor *accessor = drover_simple_keyed_accessors; accessor->name != NULL; accessor++)
    if (g_str_has_prefix (source, accessor->name) && source[strlen (accessor->name)] == ':')
      return compile_lookup (accessor->evaluate, source + strlen (accessor->name) + 1, error);

  g_autofree char *variable = g_strconcat ("variable:", source, NULL);

  return drover_simple_compile_source (variable, error);
}

static const char *
find_setting (const char *key)
{
  DroverSetting *setting =
      drover_language_scope != NULL ? drover_settings_lookup (drover_language_scope->settings, key) : NULL;

  return setting != NULL ? drover_language_record_input (setting->value->text) : NULL;
}

/* properties:KEY[:DEFAULT] resolves like the placeholder {{KEY:DEFAULT}}, but the value is not parsed as simple. */
static DroverExpression *
compile_setting (const char *text, GError **error)
{
  if (drover_language_scope == NULL || strstr (text, "${") != NULL)
    return drover_simple_fail (error, "properties:%.40s requires a literal key, and can be used only in a route", text);

  g_autofree char *placeholder = g_strconcat ("{{", text, "}}", NULL);
  g_autoptr (DroverNode) location = drover_node_new_place ("properties");
  g_autoptr (DroverNode) placeholder_node = drover_node_new_at (location, DROVER_NODE_KIND_TEXT, placeholder);
  g_autoptr (DroverNode) value = drover_placeholders_resolve (drover_language_scope->settings, placeholder_node, error);

  return value != NULL ? drover_simple_new_constant (drover_language_record_input (value->text)) : NULL;
}

/* Reports that @text is not a known function, and suggests the closest name. Returns NULL. */
static DroverExpression *
report_unknown_function (const char *text, GError **error)
{
  g_autoptr (GPtrArray) known_names = g_ptr_array_new_null_terminated (0, g_free, TRUE);
  g_autofree char *name = g_strndup (text, strcspn (text, "("));

  for (const DroverAccessor *accessor = drover_simple_accessors; accessor->name != NULL; accessor++)
    g_ptr_array_add (known_names, g_strdup (accessor->name));
  for (const DroverAccessor *accessor = drover_simple_keyed_accessors; accessor->name != NULL; accessor++)
    g_ptr_array_add (known_names,
                     g_strconcat (accessor->name, strchr (name, '.') != NULL ? strrchr (name, '.') : ".NAME", NULL));
  drover_simple_append_function_names (known_names);

  g_autofree char *message = drover_describe_unknown (
      "simple function", g_strv_contains ((const char *const *) known_names->pdata, name) ? text : name,
      (const char *const *) known_names->pdata);

  return drover_simple_fail (error, "%s", message);
}

/* Compiles xpath(PATH) or xpath(header:NAME,PATH), and likewise jsonpath. */
static DroverExpression *
compile_path_function (const char *language, char **arguments, guint count, GError **error)
{
  static const char *const keys[] = { "source", "expression" };
  g_autoptr (DroverNode) location = drover_node_new_place (language);
  g_autoptr (DroverNode) options = drover_node_new_at (location, DROVER_NODE_KIND_MAP, NULL);

  if (count == 0 || count > 2 || (count == 2 && strchr (arguments[0], ':') == NULL))
    return drover_simple_fail (
        error, "invalid arguments to %s: expected (PATH) or (SOURCE,PATH), with a source such as header:NAME",
        language);

  for (guint i = 0; i < count; i++)
    drover_node_append (options, drover_node_new_at (location, DROVER_NODE_KIND_TEXT, keys[i + 2 - count]),
                        drover_node_new_at (location, DROVER_NODE_KIND_TEXT, arguments[i]));
  return drover_language_compile_plugin (language, options, error);
}

/* Compiles name(arguments): a special form or a DroverCallee. @text is the entire function, for diagnostics. */
static DroverExpression *
compile_call (const char *name, char **arguments, const char *text, GError **error)
{
  guint count = g_strv_length (arguments);
  gboolean is_mandatory = g_str_equal (name, "mandatoryBodyAs");

  if ((is_mandatory || g_str_equal (name, "bodyAs")) && count == 1)
    return drover_simple_compile_conversion (
        drover_simple_compile_function (is_mandatory ? "mandatoryBody" : "body", error), arguments[0], error);
  if (g_str_equal (name, "convertTo") && count == 2)
    return drover_simple_compile_conversion (drover_simple_compile_argument (arguments[0], error), arguments[1], error);
  if (g_str_equal (name, "xpath") || g_str_equal (name, "jsonpath"))
    return compile_path_function (name, arguments, count, error);
  if (g_str_equal (name, "iif") && count == 3)
    return drover_simple_compile_conditional (arguments[0], arguments[1], arguments[2], error);
  if (g_str_equal (name, "not") && count == 1)
    return drover_simple_compile_conditional (arguments[0], "false", "true", error);
  if (g_str_equal (name, "val") && count == 1)
    return drover_simple_compile_argument (arguments[0], error);

  for (const DroverAccessor *accessor = drover_simple_keyed_accessors; accessor->name != NULL && count == 2; accessor++)
    if (g_str_has_prefix (name, accessor->name) && g_str_equal (name + strlen (accessor->name), "As"))
      return drover_simple_compile_conversion (compile_lookup (accessor->evaluate, arguments[0], error), arguments[1],
                                               error);

  g_autoptr (GError) local_error = NULL;
  DroverExpression *self = drover_simple_compile_call (name, arguments, &local_error);

  if (local_error != NULL)
    return drover_simple_fail (error, "%s", local_error->message);
  return self != NULL ? self : report_unknown_function (text, error);
}

/* Compiles a ternary such as ${header.n > 5 ? 'many' : 'few'}. @question and @colon point to its operators in @text.
 * The function on the left of each comparison may omit its ${…}, which is added here. */
static DroverExpression *
compile_ternary (const char *text, const char *question, const char *colon, GError **error)
{
  g_autoptr (GString) condition = g_string_new (NULL);
  g_autofree char *true_text = g_strndup (question + strlen (" ? "), colon - question - strlen (" ? "));
  gboolean is_comparison_start = TRUE;

  for (const char *cursor = text, *end; cursor < question && (end = drover_simple_find_top_level (cursor, " ")) != NULL;
       cursor = end + 1)
    {
      gboolean is_bare = is_comparison_start && g_ascii_isalpha (*cursor);

      g_string_append_printf (condition, is_bare ? "${%.*s} " : "%.*s ", (int) (end - cursor), cursor);
      is_comparison_start = g_str_has_prefix (cursor, "&& ") || g_str_has_prefix (cursor, "|| ");
    }

  return drover_simple_compile_conditional (condition->str, true_text, colon + strlen (" : "), error);
}

static DroverExpression *
compile_accessor (const DroverAccessor *accessor)
{
  DroverExpression *self = drover_expression_new (
      accessor->evaluate, accessor->text != NULL ? drover_value_new_text (accessor->text, -1) : NULL);

  self->immediates[0] = accessor->immediate;
  return self;
}

/* If @text starts with @prefix and then one of @separators, returns the text after the separator. Otherwise NULL. */
static const char *
skip_prefix (const char *text, const char *prefix, const char *separators)
{
  if (!g_str_has_prefix (text, prefix))
    return NULL;

  const char *remainder = text + strlen (prefix);

  /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): @text is at least as long as its prefix */
  return *remainder != '\0' && strchr (separators, *remainder) != NULL ? remainder + 1 : NULL;
}

/* Compiles @text, the content of one ${…}. */
DroverExpression *
drover_simple_compile_function (const char *text, GError **error)
{
  const char *question = drover_simple_find_top_level (text, " ? ");
  const char *colon = question != NULL ? drover_simple_find_top_level (question + strlen (" ? "), " : ") : NULL;
  const char *remainder;
  const DroverAccessor *longest_match = NULL;

  if (colon != NULL)
    return compile_ternary (text, question, colon, error);

  for (const DroverAccessor *accessor = drover_simple_accessors; accessor->name != NULL; accessor++)
    if (g_str_equal (text, accessor->name))
      return compile_accessor (accessor);
    else if (skip_prefix (text, accessor->name, ".?[") != NULL
             && (longest_match == NULL || strlen (accessor->name) > strlen (longest_match->name)))
      longest_match = accessor;

  if ((remainder = skip_prefix (text, "date", ":")) != NULL
      || (remainder = skip_prefix (text, "date-with-timezone", ":")) != NULL)
    return drover_simple_compile_date (remainder, text[strlen ("date")] == '-', error);
  if ((remainder = skip_prefix (text, "env", ".:")) != NULL || (remainder = skip_prefix (text, "sysenv", ".:")) != NULL)
    return drover_simple_new_constant (secure_getenv (remainder));
  if ((remainder = skip_prefix (text, "properties", ":")) != NULL)
    return compile_setting (remainder, error);
  if ((remainder = skip_prefix (text, "sys", ".")) != NULL)
    return drover_simple_new_constant (find_setting (remainder));
  if ((remainder = skip_prefix (text, "propertiesExist", ":")) != NULL)
    return drover_simple_compile_argument (
        (find_setting (remainder + (*remainder == '!')) != NULL) != (*remainder == '!') ? "true" : "false", error);

  for (const DroverAccessor *accessor = drover_simple_keyed_accessors; accessor->name != NULL; accessor++)
    if ((remainder = skip_prefix (text, accessor->name, ".:[")) != NULL)
      return compile_keyed_accessor (accessor->evaluate, remainder - 1, error);
  if (longest_match != NULL)
    return drover_simple_compile_methods (compile_accessor (longest_match), text + strlen (longest_match->name), error);

  const char *opening = strchrnul (text, '(');
  const char *closing = *opening == '(' ? drover_simple_find_top_level (opening + 1, ")") : opening;

  if (closing == NULL)
    return drover_simple_fail (error, "\"(\" has no closing \")\" in \"%.40s\"", text);

  g_autofree char *name = g_strndup (text, opening - text);
  g_autofree char *argument_text = closing > opening ? g_strndup (opening + 1, closing - opening - 1) : g_strdup ("");
  g_auto (GStrv) arguments = drover_simple_split_arguments (argument_text);

  return drover_simple_compile_methods (compile_call (name, arguments, text, error), closing + (*closing == ')'),
                                        error);
}
