/* DroverLanguage, the base class of language plugins, and the expression node that delegates to an instance of it. */

#include "expression-private.h"
#include "message/value-limits-private.h"

#include <drover/base/drover-error.h>
#include <drover/language/drover-language.h>

/**
 * DroverLanguage:
 *
 * The base class of language plugins. Each expression has its own instance. Drover handles the options `expression`,
 * `source` and `resultType` on behalf of the plugin.
 *
 * Since: 0.1
 */
G_DEFINE_ABSTRACT_TYPE (DroverLanguage, drover_language, G_TYPE_OBJECT)

static void
drover_language_finalize (GObject *object)
{
  drover_options_clear (DROVER_LANGUAGE_GET_CLASS (object)->options, object);

  G_OBJECT_CLASS (drover_language_parent_class)->finalize (object);
}

static void
drover_language_class_init (DroverLanguageClass *klass)
{
  static const DroverOption no_options[] = { { NULL } };

  klass->options = no_options;
  G_OBJECT_CLASS (klass)->finalize = drover_language_finalize;
}

static void
drover_language_init (DroverLanguage *self)
{
}

typedef struct
{
  char *text;
  char *source;
  char *header;
  char *result_type;
} ExpressionDefinition;

static const DroverOption options[] = {
  DROVER_OPTION ("expression", TEXT, ExpressionDefinition, text, .required = TRUE),
  DROVER_OPTION ("source", TEXT, ExpressionDefinition, source),
  DROVER_OPTION ("headerName", TEXT, ExpressionDefinition, header),
  DROVER_OPTION ("resultType", TEXT, ExpressionDefinition, result_type),
  DROVER_OPTIONS_IGNORED ("id trim"),
  { NULL },
};

/* `data` is the DroverLanguage, and operands[0] gives its input. */
static gboolean
invoke_language (DroverExpression *self, DroverExchange *exchange, DroverLanguageUse use, DroverValue **result,
                 GError **error)
{
  g_autoptr (DroverValue) input = NULL;
  GError *local_error = NULL;

  if (!drover_expression_evaluate (self->operands->pdata[0], exchange, &input, error))
    return FALSE;

  *result = DROVER_LANGUAGE_GET_CLASS (self->data)->evaluate (self->data, exchange, input, use, &local_error);
  if (local_error == NULL && !drover_value_check_limits (*result, "the result of the expression", &local_error))
    g_clear_pointer (result, drover_value_unref);
  if (local_error != NULL)
    g_propagate_error (error, local_error);
  return local_error == NULL;
}

/* immediates[0] is the DroverLanguageUse. */
static gboolean
evaluate_value (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  result->is_owned = TRUE;
  return invoke_language (self, exchange, self->immediates[0], &result->value, error);
}

static gboolean
test_predicate (DroverExpression *self, DroverExchange *exchange, gboolean *is_true, GError **error)
{
  g_autoptr (DroverValue) value = NULL;

  return invoke_language (self, exchange, DROVER_LANGUAGE_USE_CONDITION, &value, error)
         && drover_expression_test (&(DroverExpression){ drover_evaluate_constant, .value = value }, exchange, is_true,
                                    error);
}

static DroverPartIterator *
create_iterator (DroverExpression *self, DroverExchange *exchange, GError **error)
{
  g_autoptr (DroverValue) value = NULL;

  return invoke_language (self, exchange, DROVER_LANGUAGE_USE_PARTS, &value, error)
             ? drover_part_iterator_new_list (value)
             : NULL;
}

static DroverExpression *
compile_definition (DroverLanguage *language, const char *name, ExpressionDefinition *definition, GError **error)
{
  g_autofree char *header = definition->header != NULL ? g_strconcat ("header:", definition->header, NULL) : NULL;
  gboolean compiled = DROVER_LANGUAGE_GET_CLASS (language)->compile (language, g_strstrip (definition->text), error);
  DroverExpression *source = drover_ensure_error (compiled, error, name)
                                 ? drover_simple_compile_source (header != NULL ? header : definition->source, error)
                                 : NULL;

  if (source == NULL)
    return NULL;

  DroverExpression *self = drover_expression_new (evaluate_value, NULL);

  self->test = test_predicate;
  self->create_iterator = create_iterator;
  self->data = g_object_ref (language);
  self->free_data = g_object_unref;
  drover_expression_add_operand (self, source);

  DroverExpression *converted = drover_simple_compile_conversion (self, definition->result_type, error);

  if (converted != NULL && converted != self)
    self->immediates[0] = DROVER_LANGUAGE_USE_SCALAR;
  return converted;
}

/* Instantiates the language plugin @name and compiles the expression in @node with it. */
DroverExpression *
drover_language_compile_plugin (const char *name, DroverNode *node, GError **errors)
{
  g_autoptr (DroverLanguage) language = NULL;
  DroverExpression *self = NULL;
  ExpressionDefinition definition = { NULL };
  GError *error = NULL;

  if (drover_language_scope == NULL)
    drover_simple_fail (&error, "language %s can be used only in a route", name);
  else
    language = (DroverLanguage *) drover_plugin_loader_create (
        drover_language_scope->loader, DROVER_PLUGIN_KIND_LANGUAGE, name, DROVER_TYPE_LANGUAGE, &error);

  if (language != NULL
      && drover_language_read_options (
          (DroverOptionGroup[]){
              { options, &definition }, { DROVER_LANGUAGE_GET_CLASS (language)->options, language }, { NULL } },
          name, node, errors))
    self = compile_definition (language, name, &definition, &error);

  if (error != NULL)
    drover_node_add_error (node, errors, error);
  drover_options_clear (options, &definition);
  return self;
}
