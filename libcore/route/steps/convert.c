/* The type conversion steps: convertBodyTo, convertHeaderTo and convertVariableTo. */

#include "config/text-private.h"
#include "message/exception-private.h"
#include "step-registry-private.h"

#include <string.h>

typedef struct
{
  DroverStep step;
  char *type_name;
  char *charset;
  gboolean is_mandatory;
  char *name;
  char *new_name;
  DroverValueType type;
} Convert;

#define SHARED_OPTIONS                                                                                                 \
  DROVER_OPTION ("type", TEXT, Convert, type_name, NULL, "String, byte[], int, long or boolean", .required = TRUE),    \
      DROVER_OPTION ("charset", TEXT, Convert, charset, NULL, "The encoding of the bytes, if not UTF-8"),              \
      DROVER_OPTION ("mandatory", BOOLEAN, Convert, is_mandatory, "true",                                              \
                     "Whether a value that cannot be converted fails the message")

static const DroverOption body_options[] = { SHARED_OPTIONS, { NULL } };

static const DroverOption named_options[] = {
  SHARED_OPTIONS,
  DROVER_OPTION ("name", TEXT, Convert, name, NULL, "The name of the header or variable", .required = TRUE),
  DROVER_OPTION ("toName", TEXT, Convert, new_name, NULL,
                 "The name under which the result is stored; by default the same name"),
  { NULL },
};

static gboolean
compile (DroverStep *step, GError **errors)
{
  static const struct
  {
    const char *name;
    DroverValueType type;
  } types[] = {
    { "String", DROVER_VALUE_TYPE_TEXT },
    { "byte[]", DROVER_VALUE_TYPE_BYTES },
    { "[B", DROVER_VALUE_TYPE_BYTES },
    { "java.io.InputStream", DROVER_VALUE_TYPE_BYTES },
    { "org.w3c.dom.Document", DROVER_VALUE_TYPE_BYTES },
    { "int", DROVER_VALUE_TYPE_INTEGER },
    { "Integer", DROVER_VALUE_TYPE_INTEGER },
    { "long", DROVER_VALUE_TYPE_INTEGER },
    { "boolean", DROVER_VALUE_TYPE_BOOLEAN },
  };
  Convert *self = (Convert *) step;
  const char *name = self->type_name + (g_str_has_prefix (self->type_name, "java.lang.") ? strlen ("java.lang.") : 0);
  GError *error = NULL;
  g_autoptr (GCharsetConverter) converter =
      self->charset != NULL ? g_charset_converter_new ("UTF-8", self->charset, &error) : NULL;

  if (error != NULL)
    return drover_node_add_error (step->location, errors, error);

  for (gsize i = 0; i < G_N_ELEMENTS (types); i++)
    if (g_ascii_strcasecmp (name, types[i].name) == 0)
      {
        self->type = types[i].type;
        return TRUE;
      }

  return drover_node_fail (step->location, errors,
                           "%s: unsupported type %s; expected String, byte[], int, long or boolean", step->klass->name,
                           self->type_name);
}

static DroverValue *
transcode_value (Convert *self, DroverValue *value, const char *text, gsize length, GError **error)
{
  gboolean is_bytes = value->type == DROVER_VALUE_TYPE_BYTES || value->type == DROVER_VALUE_TYPE_FILE;
  g_autofree char *transcoded = NULL;

  if (self->charset != NULL && is_bytes != (self->type == DROVER_VALUE_TYPE_BYTES)
      && (text = transcoded = g_convert (text, length, is_bytes ? "UTF-8" : self->charset,
                                         is_bytes ? self->charset : "UTF-8", NULL, &length, error))
             == NULL)
    return NULL;

  DroverValue *result = drover_value_new_text (text, length);

  result->type = self->type;
  result->was_text = !is_bytes && self->charset == NULL;
  return result;
}

/* Returns NULL if @value is NULL or cannot be converted; @exchange may then have an error. */
static DroverValue *
convert_value (Convert *self, DroverExchange *exchange, DroverValue *value)
{
  g_autoptr (GError) error = NULL;
  gboolean boolean;
  gint64 number;
  gsize length;

  if (value == NULL || value->type == self->type)
    return drover_value_ref (value);

  const char *text =
      self->charset != NULL
          ? (const char *) drover_value_read (value, &length, drover_exchange_get_error_location (exchange))
          : drover_value_read_text (value, &length, drover_exchange_get_error_location (exchange));

  if (text == NULL)
    return NULL;
  if (self->type == DROVER_VALUE_TYPE_TEXT || self->type == DROVER_VALUE_TYPE_BYTES)
    return transcode_value (self, value, text, length, drover_exchange_get_error_location (exchange));

  gboolean is_boolean = self->type == DROVER_VALUE_TYPE_BOOLEAN;

  if (is_boolean ? drover_parse_boolean (text, &boolean, &error)
                 : drover_parse_integer (text, G_MININT64, G_MAXINT64, &number, &error))
    return is_boolean ? drover_value_new_boolean (boolean) : drover_value_new_integer (number);

  if (self->is_mandatory)
    drover_exchange_take_error (exchange,
                                drover_exception_new ("org.apache.camel.InvalidPayloadException", error->message));
  return NULL;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  Convert *self = (Convert *) step;
  gboolean is_header = step->klass == &drover_convert_header_to_step;
  g_autoptr (DroverValue) value = self->name == NULL ? drover_value_ref (exchange->message.body)
                                  : is_header ? drover_value_ref (drover_exchange_get_header (exchange, self->name))
                                              : drover_exchange_dup_variable (exchange, self->name);
  DroverValue *result = convert_value (self, exchange, value);

  if (exchange->outcome.error == NULL && self->name == NULL)
    drover_exchange_set_body (exchange, result);
  else if (exchange->outcome.error == NULL)
    (is_header ? drover_exchange_set_header
               : drover_exchange_set_variable) (exchange, self->new_name != NULL ? self->new_name : self->name, result);
  return DROVER_PROGRESS_DONE;
}

const DroverStepClass drover_convert_body_to_step = {
  "convertBodyTo",    "Converts the body to a type; a file body is read into memory",
  body_options,       sizeof (Convert),
  .compile = compile, .run = run,
};

const DroverStepClass drover_convert_header_to_step = {
  "convertHeaderTo", "Converts a header to a type", named_options, sizeof (Convert), .compile = compile, .run = run,
};

const DroverStepClass drover_convert_variable_to_step = {
  "convertVariableTo", "Converts a variable to a type", named_options, sizeof (Convert), .compile = compile, .run = run,
};
