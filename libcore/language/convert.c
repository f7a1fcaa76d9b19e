/* Java type names and the conversions to them, for resultType, bodyAs(…) and the `is` operator. */

#include "expression-private.h"

#include "config/text-private.h"

#include <string.h>

constexpr int NO_CONVERSION = -1;

static const struct
{
  const char *names; /* separated by spaces */
  int type;          /* a DroverValueType, or NO_CONVERSION */
} types[] = {
  { "String", DROVER_VALUE_TYPE_TEXT },
  { "int Integer Long Short", DROVER_VALUE_TYPE_INTEGER },
  { "Boolean", DROVER_VALUE_TYPE_BOOLEAN },
  { "byte[]", DROVER_VALUE_TYPE_BYTES },
  { "List ArrayList Collection NodeList", DROVER_VALUE_TYPE_LIST },
  { "Object Node Document Map", NO_CONVERSION },
};

/* Returns the value type for the Java type @name, or NULL if it is unknown. A package prefix is ignored. */
static const int *
find_type (const char *name)
{
  const char *dot = strrchr (name, '.');

  for (gsize i = 0; i < G_N_ELEMENTS (types); i++)
    if (drover_name_find (dot != NULL ? dot + 1 : name, types[i].names) >= 0)
      return &types[i].type;

  return NULL;
}

gboolean
drover_simple_is_boolean_type (const char *type)
{
  const int *value_type = type != NULL ? find_type (type) : NULL;

  return value_type != NULL && *value_type == DROVER_VALUE_TYPE_BOOLEAN;
}

/* The `is` operator. An error value matches by its exception type name, which precedes the colon in its text. */
gboolean
drover_simple_has_type (DroverValue *value, const char *type)
{
  const int *value_type = find_type (type);

  if (value->type == DROVER_VALUE_TYPE_ERROR)
    return g_str_has_prefix (value->text, type) && value->text[strlen (type)] == ':';
  return value_type != NULL && (*value_type == NO_CONVERSION || *value_type == (int) value->type);
}

/* immediates[0] is the target DroverValueType. */
static gboolean
evaluate_conversion (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  DroverExpression *operand = self->operands->pdata[0];
  g_auto (DroverOperand) value = { NULL };
  gboolean is_true;
  gint64 number;
  gsize length;

  if (self->immediates[0] == DROVER_VALUE_TYPE_BOOLEAN)
    return drover_expression_test (operand, exchange, &is_true, error)
           && drover_operand_take_value (result, drover_value_new_boolean (is_true));

  if (!operand->evaluate (operand, exchange, &value, error))
    return FALSE;

  gboolean is_target_bytes = self->immediates[0] == DROVER_VALUE_TYPE_BYTES;

  if (is_target_bytes && value.value != NULL && value.value->type == DROVER_VALUE_TYPE_BYTES)
    return drover_operand_take_value (result, drover_value_ref (value.value));

  const char *text = drover_value_read_text (value.value, &length, error);

  if (text == NULL || value.value == NULL)
    return text != NULL;
  if (self->immediates[0] == DROVER_VALUE_TYPE_INTEGER)
    return drover_parse_integer (text, G_MININT64, G_MAXINT64, &number, error)
           && drover_operand_take_value (result, drover_value_new_integer (number));

  drover_operand_take_value (result, drover_value_allocate (self->immediates[0], length));
  memcpy (result->value->text, text, length);
  result->value->was_text = is_target_bytes && value.value->type != DROVER_VALUE_TYPE_FILE;
  return TRUE;
}

/* Wraps @operand in a conversion to the Java type @type, if @type is not NULL and needs one. Takes ownership of
 * @operand. If that is NULL, @error is already set and NULL is returned. */
DroverExpression *
drover_simple_compile_conversion (DroverExpression *operand, const char *type, GError **error)
{
  g_autoptr (DroverExpression) owned_operand = operand;
  const int *value_type = type != NULL ? find_type (type) : NULL;

  if (owned_operand != NULL && type != NULL && value_type == NULL)
    return drover_simple_fail (error, "type %s is not supported; expected String, int, long, boolean, byte[] or List",
                               type);
  if (owned_operand == NULL || value_type == NULL || *value_type == NO_CONVERSION
      || *value_type == DROVER_VALUE_TYPE_LIST)
    return g_steal_pointer (&owned_operand);

  DroverExpression *self = drover_expression_new (evaluate_conversion, NULL);

  self->immediates[0] = *value_type;
  drover_expression_add_operand (self, g_steal_pointer (&owned_operand));
  return self;
}
