#pragma once

#include "config/option-private.h"
#include "config/settings-private.h"
#include "language/tokenize/part-iterator-private.h"

#include <drover/language/drover-expression.h>
#include <drover/plugin/drover-plugin-loader.h>

/* The result of evaluating an expression. `value` is often borrowed from the exchange or the expression, which avoids
 * the two atomic operations of a ref and an unref. */
typedef struct
{
  DroverValue *value; /* NULL is the null value */
  gboolean is_owned;  /* whether this struct holds a reference to `value` */
} DroverOperand;

static inline void
drover_operand_clear (DroverOperand *self)
{
  if (self->is_owned)
    drover_value_unref (self->value);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DroverOperand, drover_operand_clear)

/* Acquires a reference if the value is borrowed, and returns the value. */
static inline DroverValue *
drover_operand_ensure_owned (DroverOperand *self)
{
  if (!self->is_owned)
    *self = (DroverOperand) { drover_value_ref (self->value), TRUE };
  return self->value;
}

/* Takes ownership of @value. Always returns TRUE, so that an evaluator can return the call's result. */
static inline gboolean
drover_operand_take_value (DroverOperand *self, DroverValue *value)
{
  *self = (DroverOperand) { value, TRUE };
  return TRUE;
}

/* Evaluates the node @self into @result, which the caller has zeroed. Returns FALSE with @error set on failure. */
typedef gboolean (*DroverEvaluateFunc) (DroverExpression *self, DroverExchange *exchange, DroverOperand *result,
                                        GError **error);

/* A node of a compiled expression tree. Only text from a route is compiled, never text from a message. Each evaluator
 * documents its use of `value`, `operands`, `immediates` and `data`. */
struct _DroverExpression
{
  DroverEvaluateFunc evaluate;
  /* Optional: evaluates the node as a predicate. */
  gboolean (*test) (DroverExpression *self, DroverExchange *exchange, gboolean *is_true, GError **error);
  /* Optional: creates an iterator for `split`. The iterator must not refer to @exchange. */
  DroverPartIterator *(*create_iterator) (DroverExpression *self, DroverExchange *exchange, GError **error);
  DroverValue *value;
  GPtrArray *operands; /* child nodes; NULL if there are none */
  GRegex *regex;       /* JIT-compiled; a long subject can overflow the JIT stack */
  /* The fallback after such an overflow. It is slower: each match validates the rest of the subject as UTF-8. */
  GRegex *interpreted_regex;
  gint64 immediates[2]; /* integer arguments that are fixed at compile time */
  gpointer data;
  GDestroyNotify free_data;
};

DroverExpression *drover_expression_new (DroverEvaluateFunc evaluate, DroverValue *value);
gboolean drover_expression_set_regex (DroverExpression *self, const char *source, gboolean is_anchored, GError **error);
void drover_expression_add_operand (DroverExpression *self, DroverExpression *operand);
gboolean drover_expression_test (DroverExpression *self, DroverExchange *exchange, gboolean *is_true, GError **error);
gboolean drover_evaluate_constant (DroverExpression *self, DroverExchange *exchange, DroverOperand *result,
                                   GError **error);
gboolean drover_evaluate_concatenation (DroverExpression *self, DroverExchange *exchange, DroverOperand *result,
                                        GError **error);
gpointer drover_simple_fail (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Evaluates @expression into @self. About half of all operands are constants, so those skip the indirect call. */
static inline gboolean
drover_operand_evaluate (DroverOperand *self, DroverExpression *expression, DroverExchange *exchange, GError **error)
{
  if (expression->evaluate != drover_evaluate_constant)
    return expression->evaluate (expression, exchange, self, error);

  self->value = expression->value;
  return TRUE;
}

/* The parsers of the built-in languages. Each takes ownership of a DroverExpression that is passed to it. */
const char *drover_simple_find_function_end (const char *cursor);
DroverExpression *drover_simple_new_constant (const char *text);
const char *drover_simple_find_top_level (const char *text, const char *token);
GStrv drover_simple_split_arguments (const char *text);
DroverExpression *drover_simple_compile_argument (const char *text, GError **error);
DroverExpression *drover_simple_compile_function (const char *text, GError **error);
DroverExpression *drover_simple_compile_source (const char *source, GError **error);
DroverExpression *drover_simple_compile_date (const char *text, gboolean has_zone, GError **error);
DroverExpression *drover_simple_compile_predicate (const char *text, GError **error);
DroverExpression *drover_simple_compile_conditional (const char *condition, const char *true_text,
                                                     const char *false_text, GError **error);
DroverExpression *drover_simple_compile_conversion (DroverExpression *operand, const char *type, GError **error);
gboolean drover_simple_is_boolean_type (const char *type);
gboolean drover_simple_has_type (DroverValue *value, const char *type);
DroverExpression *drover_simple_compile_call (const char *name, char **arguments, GError **error);
DroverExpression *drover_simple_compile_methods (DroverExpression *receiver, const char *text, GError **error);
void drover_simple_append_function_names (GPtrArray *names);
DroverExpression *drover_tokenize_compile (DroverNode *node, GError **errors);

/* The resources available to expressions that this thread compiles while a context loads its routes. */
typedef struct
{
  DroverPluginLoader *loader;
  DroverSettings *settings;
  /* Digest of every setting and resource file that is read. A reload compares it to detect a changed route. */
  GChecksum *input_checksum;
  void (*record_file) (const char *path, gpointer data); /* called before each resource file is read */
  gpointer data;                                         /* passed to `record_file` */
} DroverLanguageScope;

/* NULL unless this thread is compiling a route. */
extern thread_local const DroverLanguageScope *drover_language_scope;

/* Adds @text, which may be NULL, to the scope's `input_checksum`. Returns @text. */
static inline const char *
drover_language_record_input (const char *text)
{
  if (drover_language_scope != NULL && text != NULL)
    g_checksum_update (drover_language_scope->input_checksum, (const guchar *) text, (gssize) strlen (text) + 1);
  return text;
}

/* The options that select the language of a step's expression. Exactly one must be set. */
typedef struct
{
  DroverNode *simple;
  DroverNode *constant;
  DroverNode *header;
  DroverNode *property;
  DroverNode *variable;
  DroverNode *tokenize;
  DroverNode *xpath;
  DroverNode *jsonpath;
  DroverNode *language;
  DroverNode *expression;
} DroverLanguageOptions;

extern const DroverOption drover_language_options[];
extern const DroverOption drover_expression_options[];
extern const DroverOption drover_tokenize_options[];

DroverExpression *drover_language_compile (DroverLanguageOptions *options, DroverNode *location, gboolean is_predicate,
                                           GError **errors);
DroverExpression *drover_language_compile_node (DroverNode *node, gboolean is_predicate, GError **errors);
gboolean drover_language_read_options (const DroverOptionGroup *groups, const char *name, DroverNode *node,
                                       GError **errors);
DroverExpression *drover_language_compile_plugin (const char *name, DroverNode *node, GError **errors);
