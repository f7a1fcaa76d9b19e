#pragma once

#include <drover/config/drover-option.h>
#include <drover/message/drover-exchange.h>

G_BEGIN_DECLS

/**
 * DroverLanguageUse:
 * @DROVER_LANGUAGE_USE_VALUE: a value of any type, for example to set a header
 * @DROVER_LANGUAGE_USE_SCALAR: a value that will be converted to text or a number
 * @DROVER_LANGUAGE_USE_CONDITION: a predicate; the value is true unless it is %NULL, empty or false
 * @DROVER_LANGUAGE_USE_PARTS: a list, whose items are the parts of a split
 *
 * The kind of result that a step expects from an expression.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_LANGUAGE_USE_VALUE,
  DROVER_LANGUAGE_USE_SCALAR,
  DROVER_LANGUAGE_USE_CONDITION,
  DROVER_LANGUAGE_USE_PARTS,
} DroverLanguageUse;

#define DROVER_TYPE_LANGUAGE (drover_language_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverLanguage, drover_language, DROVER, LANGUAGE, GObject)

/**
 * DroverLanguageClass:
 * @parent_class: the parent class
 * @options: the plugin's own options; their offsets refer to the instance struct
 * @compile: compiles the source text of the expression. Called after the options are set.
 * @evaluate: evaluates the expression on the input, which is the body or the value named by the option `source`. May be
 *   called from any thread, and concurrently. Returning %NULL without setting an error gives a null result.
 *
 * The virtual functions of a language plugin.
 *
 * Since: 0.1
 */
struct _DroverLanguageClass
{
  GObjectClass parent_class;

  const DroverOption *options;

  gboolean (*compile) (DroverLanguage *self, const char *text, GError **error);
  DroverValue *(*evaluate) (DroverLanguage *self, DroverExchange *exchange, DroverValue *input, DroverLanguageUse use,
                            GError **error);

  /*< private >*/
  gpointer padding[8];
};

G_END_DECLS
