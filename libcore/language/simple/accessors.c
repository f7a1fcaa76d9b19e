/* The simple functions that read from the exchange or the environment: body, headers, exception, IDs and so on. */

#include "accessors-private.h"

#include "base/ascii-private.h"
#include "base/platform-private.h"
#include "message/exception-private.h"
#include "message/exchange-private.h"

#include <drover/executor/drover-thread.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Begins the definition of a DroverEvaluateFunc. */
#define DEFINE_ACCESSOR(name)                                                                                          \
  static gboolean name (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)

static gboolean
set_text_result (DroverOperand *result, const char *text)
{
  return drover_operand_take_value (result, text != NULL ? drover_value_new_text (text, -1) : NULL);
}

DEFINE_ACCESSOR (get_body)
{
  result->value = exchange->message.body;
  return TRUE;
}

DEFINE_ACCESSOR (get_mandatory_body)
{
  result->value = exchange->message.body;
  return result->value != NULL || drover_simple_fail (error, "mandatoryBody: the message has no body") != NULL;
}

DEFINE_ACCESSOR (get_variable)
{
  return drover_operand_take_value (result, drover_exchange_dup_variable (exchange, self->value->text));
}

DEFINE_ACCESSOR (get_property)
{
  result->value = drover_map_get (exchange->message.properties, self->value->text, self->value->length, FALSE);
  return TRUE;
}

/* As in Camel, a missing header falls back to the exchange property of the same name. */
DEFINE_ACCESSOR (get_header)
{
  result->value = drover_map_get (exchange->message.headers, self->value->text, self->value->length, TRUE);
  return result->value != NULL || get_property (self, exchange, result, error);
}

static gboolean
set_map_result (DroverOperand *result, DroverMap *map)
{
  g_autoptr (GString) text = g_string_new ("{");

  for (guint i = 0; map != NULL && i < map->length; i++)
    g_string_append_printf (text, "%s%s=%s", i > 0 ? ", " : "", map->entries[i].name->text,
                            map->entries[i].value->text);

  return set_text_result (result, g_string_append_c (text, '}')->str);
}

DEFINE_ACCESSOR (get_headers) { return set_map_result (result, exchange->message.headers); }

DEFINE_ACCESSOR (get_exchange_pattern)
{
  return set_text_result (result, exchange->expects_reply ? "InOut" : "InOnly");
}
DEFINE_ACCESSOR (get_variables) { return set_map_result (result, exchange->message.variables); }

DEFINE_ACCESSOR (count_headers)
{
  return drover_operand_take_value (
      result, drover_value_new_integer (exchange->message.headers != NULL ? exchange->message.headers->length : 0));
}

DEFINE_ACCESSOR (get_exception)
{
  const GError *exception = drover_exchange_get_exception (exchange);

  return exception == NULL || drover_operand_take_value (result, drover_value_new_error (exception));
}

DEFINE_ACCESSOR (get_exception_message)
{
  const GError *exception = drover_exchange_get_exception (exchange);

  return exception == NULL || set_text_result (result, exception->message);
}

static const GError *
get_http_failure (DroverExchange *exchange)
{
  const GError *exception = drover_exchange_get_exception (exchange);

  return exception != NULL
                 && drover_exception_get_distance (exception, "org.apache.camel.http.base.HttpOperationFailedException")
                        == 0
             ? exception
             : NULL;
}

DEFINE_ACCESSOR (get_exception_status)
{
  const GError *failure = get_http_failure (exchange);

  return failure == NULL || drover_operand_take_value (result, drover_value_new_integer (failure->code));
}

DEFINE_ACCESSOR (get_exception_body)
{
  DroverValue *body =
      get_http_failure (exchange) != NULL ? drover_exchange_get_property (exchange, "CamelHttpFailureBody") : NULL;

  return body == NULL || drover_operand_take_value (result, drover_value_ref (body));
}

/* If immediates[0] is set, the package prefix is omitted. */
DEFINE_ACCESSOR (get_exception_type)
{
  const GError *exception = drover_exchange_get_exception (exchange);
  const char *name = exception != NULL ? drover_exception_get_type_name (exception) : NULL;
  const char *dot = name != NULL && self->immediates[0] ? strrchr (name, '.') : NULL;

  return set_text_result (result, dot != NULL ? dot + 1 : name);
}

DEFINE_ACCESSOR (get_current_time)
{
  return drover_operand_take_value (result, drover_value_new_integer (g_get_real_time () / 1000));
}

DEFINE_ACCESSOR (get_exchange_id)
{
  DroverValue *id = drover_value_allocate (DROVER_VALUE_TYPE_TEXT, DROVER_ID_LENGTH);

  drover_exchange_write_id (exchange, id->text);
  return drover_operand_take_value (result, id);
}

DEFINE_ACCESSOR (get_route_id) { return set_text_result (result, drover_exchange_get_route_id (exchange)); }

DEFINE_ACCESSOR (get_from_route_id)
{
  return set_text_result (
      result, exchange->root != NULL ? drover_route_get_id_or_null (exchange->root->root_state.owner) : NULL);
}

DEFINE_ACCESSOR (get_context_name)
{
  DroverRoute *route = exchange->execution.route;
  g_autofree char *name = route != NULL ? drover_routing_hooks->dup_context_name (route) : NULL;

  return set_text_result (result, name);
}

DEFINE_ACCESSOR (get_thread_name) { return set_text_result (result, drover_thread_get_name ()); }

DEFINE_ACCESSOR (get_host_name) { return set_text_result (result, g_get_host_name ()); }

/* Returns four random words, or NULL with errno set. Routes use UUIDs as security tokens, so the words come from the
 * kernel: g_uuid_string_random () is predictable. */
static const guint32 *
get_random_words (void)
{
  static thread_local struct
  {
    guint32 words[64]; /* 256 bytes, the maximum for getentropy () */
    guint remaining_count;
    guint generation; /* detects fork (): a child must not reuse its parent's words */
  } entropy_cache;

  if (entropy_cache.remaining_count == 0 || entropy_cache.generation != drover_fork_generation)
    {
      if (getentropy (entropy_cache.words, sizeof entropy_cache.words) != 0)
        return NULL;
      entropy_cache.remaining_count = G_N_ELEMENTS (entropy_cache.words);
      entropy_cache.generation = drover_watch_forks ();
    }

  return &entropy_cache.words[entropy_cache.remaining_count -= 4];
}

DEFINE_ACCESSOR (get_uuid)
{
  const guint32 *words = get_random_words ();

  if (words == NULL)
    return drover_simple_fail (error, "uuid: getentropy() failed: %s", g_strerror (errno)) != NULL;

  DroverValue *uuid = drover_value_allocate (DROVER_VALUE_TYPE_TEXT, strlen ("xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx"));
  char *text = uuid->text;

  /* Each call writes eight digits. The next call, or a hyphen, overwrites those that are not needed. */
  drover_write_hex (text, words[0], 'a');
  drover_write_hex (text + 9, words[1], 'a');
  drover_write_hex (text + 14, 0x40000000 | (words[1] & 0xfff) << 16, 'a');
  drover_write_hex (text + 19, 0x80000000 | (words[2] & 0x3fffffff), 'a');
  drover_write_hex (text + 24, words[2] << 16, 'a');
  drover_write_hex (text + 28, words[3], 'a');
  text[8] = text[13] = text[18] = text[23] = '-';
  return drover_operand_take_value (result, uuid);
}

/* The part of a file name to return: 0 (all of it) or one of the first four, optionally ORed with WITHOUT_DIRECTORY. */
enum
{
  WITHOUT_EXTENSIONS = 1,
  WITHOUT_LAST_EXTENSION,
  EXTENSIONS,
  LAST_EXTENSION,
  WITHOUT_DIRECTORY = 8,
};

/* immediates[0] selects the part. */
DEFINE_ACCESSOR (get_file_name_part)
{
  const char *name = drover_value_get_text (drover_exchange_get_header (exchange, "CamelFileName"));

  if (name == NULL)
    return TRUE;

  const char *base_name = strrchr (name, '/') != NULL ? strrchr (name, '/') + 1 : name;
  gint64 part = self->immediates[0] & ~WITHOUT_DIRECTORY;
  const char *dot =
      part == WITHOUT_LAST_EXTENSION || part == LAST_EXTENSION ? strrchr (base_name, '.') : strchr (base_name, '.');

  if (part >= EXTENSIONS)
    return set_text_result (result, dot != NULL ? dot + 1 : NULL);

  const char *start = self->immediates[0] & WITHOUT_DIRECTORY ? base_name : name;

  return drover_operand_take_value (result, drover_value_new_text (start, part != 0 && dot != NULL ? dot - start : -1));
}

const DroverAccessor drover_simple_accessors[] = {
  { "body", get_body },
  { "in.body", get_body },
  { "mandatoryBody", get_mandatory_body },
  { "headers.size", count_headers },
  { "headers.size()", count_headers },
  { "variables", get_variables },
  { "exception", get_exception },
  { "exception.stacktrace", get_exception },
  { "exception.stackTrace", get_exception },
  { "exception.message", get_exception_message },
  { "exchangeProperty.CamelExceptionCaught.message", get_exception_message },
  { "property.CamelExceptionCaught.message", get_exception_message },
  { "exception.localizedMessage", get_exception_message },
  { "exception.getMessage()", get_exception_message },
  { "exception.statusCode", get_exception_status },
  { "exception.responseBody", get_exception_body },
  { "exception.class.name", get_exception_type },
  { "exception.class.simpleName", get_exception_type, NULL, TRUE },
  { "exchange.exchangeId", get_exchange_id },
  { "exchange.pattern", get_exchange_pattern },
  { "exchange.fromRouteId", get_from_route_id },
  { "camelContext.name", get_context_name },
  { "hostName", get_host_name },
  { "uuid(random)", get_uuid },
  { "uuid(default)", get_uuid },
  { "uuid(classic)", get_uuid },
  { "empty(String)", drover_evaluate_constant, "" },
  { "date:millis", get_current_time },
  { "messageTimestamp", get_header, "CamelMessageTimestamp" },
  { "headers", get_headers },
  { "in.headers", get_headers },
  { "exchangeId", get_exchange_id },
  { "id", get_exchange_id },
  { "routeId", get_route_id },
  { "fromRouteId", get_from_route_id },
  { "camelId", get_context_name },
  { "threadName", get_thread_name },
  { "hostname", get_host_name },
  { "uuid", get_uuid },
  { "null", drover_evaluate_constant },
  { "file:name", get_header, "CamelFileName" },
  { "file:parent", get_header, "CamelFileParent" },
  { "file:path", get_header, "CamelFilePath" },
  { "file:absolute", get_header, "CamelFileAbsolute" },
  { "file:absolute.path", get_header, "CamelFileAbsolutePath" },
  { "file:length", get_header, "CamelFileLength" },
  { "file:size", get_header, "CamelFileLength" },
  { "file:modified", get_header, "CamelFileLastModified" },
  { "file:name.noext", get_file_name_part, NULL, WITHOUT_EXTENSIONS },
  { "file:name.noext.single", get_file_name_part, NULL, WITHOUT_LAST_EXTENSION },
  { "file:ext", get_file_name_part, NULL, EXTENSIONS },
  { "file:name.ext", get_file_name_part, NULL, EXTENSIONS },
  { "file:name.ext.single", get_file_name_part, NULL, LAST_EXTENSION },
  { "file:onlyname", get_file_name_part, NULL, WITHOUT_DIRECTORY },
  { "file:onlyname.noext", get_file_name_part, NULL, WITHOUT_DIRECTORY | WITHOUT_EXTENSIONS },
  { "file:onlyname.noext.single", get_file_name_part, NULL, WITHOUT_DIRECTORY | WITHOUT_LAST_EXTENSION },
  { NULL },
};

const DroverAccessor drover_simple_keyed_accessors[] = {
  { "header", get_header },     { "headers", get_header },     { "in.header", get_header },
  { "in.headers", get_header }, { "property", get_property },  { "exchangeProperty", get_property },
  { "variable", get_variable }, { "variables", get_variable }, { NULL },
};
