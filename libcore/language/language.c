/* Selects the language of a step's expression and compiles it. Accepts the compact and the canonical notation. */

#include "expression-private.h"

#include "config/resource-private.h"
#include "config/text-private.h"

thread_local const DroverLanguageScope *drover_language_scope;

typedef struct
{
  char *text;
  gboolean trim;
  char *result_type;
} ExpressionDefinition;

const DroverOption drover_language_options[] = {
  DROVER_OPTION ("simple", NODE, DroverLanguageOptions, simple, NULL, "An expression in the simple language"),
  DROVER_OPTION ("constant", NODE, DroverLanguageOptions, constant, NULL, "Literal text"),
  DROVER_OPTION ("header", NODE, DroverLanguageOptions, header, NULL, "The value of the header with this name"),
  DROVER_OPTION ("exchangeProperty property", NODE, DroverLanguageOptions, property, NULL,
                 "The value of the exchange property with this name"),
  DROVER_OPTION ("variable", NODE, DroverLanguageOptions, variable, NULL, "The value of the variable with this name"),
  DROVER_OPTION ("tokenize", NODE, DroverLanguageOptions, tokenize, NULL, "The body, split into parts at a token"),
  DROVER_OPTION ("xpath", NODE, DroverLanguageOptions, xpath, NULL, "An XPath 1.0 expression on the body"),
  DROVER_OPTION ("jsonpath", NODE, DroverLanguageOptions, jsonpath, NULL, "A JSONPath expression on the body"),
  DROVER_OPTION ("language", NODE, DroverLanguageOptions, language, NULL,
                 "An expression in the built-in or plugin language named by the nested option \"language\""),
  DROVER_OPTION ("expression", NODE, DroverLanguageOptions, expression, NULL, "A map with one of the options above"),
  { NULL },
};

const DroverOption drover_expression_options[] = {
  DROVER_OPTION ("expression", TEXT, ExpressionDefinition, text, "", "The source text of the expression"),
  DROVER_OPTION ("trim", BOOLEAN, ExpressionDefinition, trim, "true",
                 "Whether leading and trailing whitespace is removed from it"),
  DROVER_OPTION ("resultType", TEXT, ExpressionDefinition, result_type, NULL,
                 "The type that the result is converted to: String, int, long, boolean or byte[]"),
  DROVER_OPTIONS_IGNORED ("id"),
  DROVER_OPTIONS_ONLY ("pretty nested trimResult", "false"),
  { NULL },
};

/* Reads @node into @groups. A text node is shorthand for a map that sets only the first option of the first group. */
gboolean
drover_language_read_options (const DroverOptionGroup *groups, const char *name, DroverNode *node, GError **errors)
{
  if (node->text == NULL)
    return drover_options_read (groups, name, node, errors);

  drover_options_init (groups);
  return drover_options_set (groups, name, groups->table->names, node, node, errors);
}

static DroverExpression *
compile_definition (const char *name, const ExpressionDefinition *definition, gboolean is_predicate, GError **error)
{
  if (g_str_equal (name, "constant"))
    return drover_simple_new_constant (definition->text);

  if (!g_str_equal (name, "simple"))
    {
      g_autofree char *source = g_strconcat (name, ":", definition->text, NULL);

      return *definition->text != '\0'
                 ? drover_simple_compile_source (source, error)
                 : drover_simple_fail (error, "%s needs a name, but the expression is empty", name);
    }

  return is_predicate || drover_simple_is_boolean_type (definition->result_type)
             ? drover_simple_compile_predicate (definition->text, error)
             : drover_expression_new_simple (definition->text, error);
}

/* If the expression is resource:file:PATH or resource:classpath:PATH, replaces it with the content of that file. */
static gboolean
read_resource (DroverNode *location, ExpressionDefinition *definition, GError **error)
{
  if (!g_str_has_prefix (definition->text, "resource:"))
    return TRUE;

  g_autofree char *path = drover_resource_resolve_path (location, definition->text + strlen ("resource:"));

  if (drover_language_scope != NULL)
    drover_language_scope->record_file (path, drover_language_scope->data);

  g_autoptr (GBytes) content = drover_resource_read (path, error);

  if (content == NULL)
    {
      g_prefix_error (error, "%s: ", path);
      return FALSE;
    }

  gsize length = g_bytes_get_size (content);

  g_free (definition->text);
  definition->text = g_strndup (length > 0 ? g_bytes_get_data (content, NULL) : "", length);
  return drover_language_record_input (definition->text) != NULL;
}

static DroverExpression *
compile_built_in (const char *name, DroverNode *node, gboolean is_predicate, GError **errors)
{
  ExpressionDefinition definition = { NULL };
  const DroverOptionGroup groups[] = { { drover_expression_options, &definition }, { NULL } };
  DroverExpression *expression = NULL;
  GError *error = NULL;

  if (drover_language_read_options (groups, name, node, errors))
    {
      if (definition.trim)
        g_strstrip (definition.text);
      if (read_resource (node, &definition, &error))
        expression = drover_simple_compile_conversion (compile_definition (name, &definition, is_predicate, &error),
                                                       is_predicate ? NULL : definition.result_type, &error);
      if (expression == NULL)
        drover_node_add_error (node, errors, error);
    }

  drover_options_clear (drover_expression_options, &definition);
  return expression;
}

static DroverExpression *
compile_by_language_name (const char *name, DroverNode *node, gboolean is_predicate, GError **errors)
{
  static const char *const built_in_names[] = { "simple", "constant", "header", "exchangeProperty", "variable", NULL };

  if (g_strv_contains (built_in_names, name))
    return compile_built_in (name, node, is_predicate, errors);

  return g_str_equal (name, "tokenize") ? drover_tokenize_compile (node, errors)
                                        : drover_language_compile_plugin (name, node, errors);
}

/* Compiles {language: NAME, expression: …}. All keys but "language" are passed on as the options of NAME. */
static DroverExpression *
compile_language_map (DroverNode *node, gboolean is_predicate, GError **errors)
{
  DroverNode *name = drover_node_lookup (node, "language");
  g_autoptr (DroverNode) language_options = drover_node_new_at (node, DROVER_NODE_KIND_MAP, NULL);

  if (name == NULL || name->text == NULL)
    {
      drover_node_fail (node, errors, "language requires the options \"language\" and \"expression\"");
      return NULL;
    }

  for (guint i = 0; i < drover_node_get_length (node); i++)
    if (!drover_name_equal (drover_node_get_key (node, i)->text, "language"))
      drover_node_append (language_options, drover_node_ref (drover_node_get_key (node, i)),
                          drover_node_ref (drover_node_get_value (node, i)));

  return compile_by_language_name (name->text, language_options, is_predicate, errors);
}

/* Compiles the one option that is set in @options. If there is not exactly one, reports an error at @location. */
DroverExpression *
drover_language_compile (DroverLanguageOptions *options, DroverNode *location, gboolean is_predicate, GError **errors)
{
  const DroverOption *selected = NULL;
  guint count = 0;

  for (const DroverOption *option = drover_language_options; option->names != NULL; option++)
    if (G_STRUCT_MEMBER (DroverNode *, options, option->offset) != NULL && count++ == 0)
      selected = option;

  if (count != 1 || selected == NULL)
    {
      drover_node_fail (location, errors,
                        "expected exactly one expression, such as \"simple\" or \"constant\", but found %u", count);
      return NULL;
    }

  if (options->language != NULL)
    return compile_language_map (options->language, is_predicate, errors);

  if (options->expression == NULL)
    {
      g_autofree char *name = g_strndup (selected->names, strcspn (selected->names, " "));

      return compile_by_language_name (name, G_STRUCT_MEMBER (DroverNode *, options, selected->offset), is_predicate,
                                       errors);
    }

  DroverLanguageOptions nested_options = { NULL };
  const DroverOptionGroup groups[] = { { drover_language_options, &nested_options }, { NULL } };
  DroverExpression *expression = NULL;

  if (drover_options_read (groups, "expression", options->expression, errors))
    expression = drover_language_compile (&nested_options, options->expression, is_predicate, errors);

  drover_options_clear (drover_language_options, &nested_options);
  return expression;
}

/**
 * drover_expression_new_condition:
 * @text: a predicate in the `simple` language, such as `${body} == 'a'`
 * @error: return location for a syntax error
 *
 * Compiles a predicate. May be called from any thread.
 *
 * Returns: (transfer full): an expression that evaluates to a boolean, or %NULL with @error set
 *
 * Since: 0.1
 */
DroverExpression *
drover_expression_new_condition (const char *text, GError **error)
{
  g_return_val_if_fail (text != NULL, NULL);

  return drover_simple_compile_conversion (drover_simple_compile_predicate (text, error), "Boolean", error);
}

/* Compiles the value of an option: either a map that selects a language, or text in the simple language. */
DroverExpression *
drover_language_compile_node (DroverNode *node, gboolean is_predicate, GError **errors)
{
  DroverLanguageOptions options = { NULL };

  *(node->text != NULL ? &options.simple : &options.expression) = node;
  return drover_language_compile (&options, node, is_predicate, errors);
}
