/* Prints stored messages, as text that is safe for a terminal or as JSON. */

#include "../remote/text.h"
#include "../remote/values.h"
#include "store.h"

#include <errno.h>
#include <unistd.h>

static const char *const field_names[] = {
  [DROVER_STORED_FIELD_ROUTE_ID] = "Route",        [DROVER_STORED_FIELD_STEP_ID] = "Step",
  [DROVER_STORED_FIELD_ENDPOINT_URI] = "Endpoint", [DROVER_STORED_FIELD_GROUP_KEY] = "GroupKey",
  [DROVER_STORED_FIELD_CAUSE] = "Cause",           [DROVER_STORED_FIELD_EXCHANGE_ID] = "ExchangeId",
  [DROVER_STORED_FIELD_APPLICATION] = "Files",
};

static GVariant *
new_text_variant (const char *text)
{
  return g_variant_new_take_string (g_utf8_make_valid (text, -1));
}

static const char *
get_nick (GType type, guint value)
{
  g_autoptr (GEnumClass) values = g_type_class_ref (type);

  return g_enum_get_value (values, (int) value)->value_nick;
}

/* Returns the fields of @message as an a{sv}. */
GVariant *
describe_stored_message (DroverLazyStore *store, DroverStoredMessage *message)
{
  GVariantBuilder fields = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE_VARDICT);
  g_autoptr (GDateTime) time =
      g_date_time_new_from_unix_utc (drover_stored_message_get_time (message) / G_USEC_PER_SEC);

  g_variant_builder_add (&fields, "{sv}", "Id", g_variant_new_int64 (drover_stored_message_get_id (message)));
  g_variant_builder_add (
      &fields, "{sv}", "Kind",
      new_text_variant (get_nick (DROVER_TYPE_STORED_KIND, drover_stored_message_get_kind (message))));
  g_variant_builder_add (
      &fields, "{sv}", "State",
      new_text_variant (get_nick (DROVER_TYPE_STORED_STATE, drover_stored_message_get_state (message))));
  if (time != NULL)
    g_variant_builder_add (&fields, "{sv}", "Time", g_variant_new_take_string (g_date_time_format_iso8601 (time)));
  for (guint i = 0; i < G_N_ELEMENTS (field_names); i++)
    if (drover_stored_message_get_field (message, i) != NULL)
      g_variant_builder_add (&fields, "{sv}", field_names[i],
                             new_text_variant (drover_stored_message_get_field (message, i)));
  g_variant_builder_add (&fields, "{sv}", "Directory", new_text_variant (drover_lazy_store_get_directory (store)));

  GVariant *description = g_variant_ref_sink (g_variant_builder_end (&fields));

  /* Serializing replaces some fifty allocations with one. */
  g_variant_get_data (description);
  return description;
}

void
print_stored_messages (GPtrArray *descriptions, gboolean shows_files, gboolean as_json)
{
  const Column columns[] = {
    { "ID", "Id", COLUMN_NUMBER },
    { "KIND", "Kind" },
    { "STATE", "State" },
    { "TIME", "Time" },
    { "ROUTE", "Route" },
    { "STEP", "Step" },
    { "CAUSE", "Cause" },
    { shows_files ? "FILES" : NULL, "Files" },
    { NULL },
  };

  print_table (columns, descriptions, as_json);
}

static const char *
get_type_name (DroverValue *value)
{
  return get_nick (DROVER_TYPE_VALUE_TYPE, drover_value_get_value_type (value));
}

static GVariant *
describe_content (DroverValue *value, const char **key)
{
  DroverValueType type = drover_value_get_value_type (value);
  gsize length;
  gint64 number;
  const char *data = (const char *) drover_value_read (value, &length, NULL);

  *key = "value";
  if (type == DROVER_VALUE_TYPE_INTEGER && drover_value_get_integer (value, &number))
    return g_variant_new_int64 (number);
  if (type == DROVER_VALUE_TYPE_BOOLEAN)
    return g_variant_new_boolean (g_str_equal (data, "true"));
  if (g_utf8_validate_len (data, length, NULL))
    return g_variant_new_string (data);

  *key = "base64";
  return g_variant_new_take_string (g_base64_encode ((const guchar *) data, length));
}

/* Returns {"type": …} with one of "items", "value", and "base64" for what is not UTF-8 text. The reader of stored
 * content bounds the depth of lists. */
static GVariant *
describe_value (DroverValue *value)
{
  GVariantBuilder description = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE_VARDICT);
  const char *key;

  g_variant_builder_add (&description, "{sv}", "type", g_variant_new_string (get_type_name (value)));
  if (drover_value_get_value_type (value) == DROVER_VALUE_TYPE_LIST)
    {
      GVariantBuilder items = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("aa{sv}"));

      for (gsize i = 0; i < drover_value_get_n_items (value); i++)
        g_variant_builder_add_value (&items, describe_value (drover_value_get_item (value, i)));
      g_variant_builder_add (&description, "{sv}", "items", g_variant_builder_end (&items));
    }
  else
    {
      GVariant *content = describe_content (value, &key);

      g_variant_builder_add (&description, "{sv}", key, content);
    }

  return g_variant_builder_end (&description);
}

/* Masks the headers that are secrets. */
static DroverValue *
dup_masked_header (DroverExchange *exchange, const char *name)
{
  const char *header_name;
  DroverHeaderKind kind;

  for (guint i = 0; drover_exchange_get_header_at (exchange, i, &header_name, &kind) != NULL; i++)
    if (g_str_equal (header_name, name)
        && (kind == DROVER_HEADER_KIND_CREDENTIAL || kind == DROVER_HEADER_KIND_SENT_SECRET))
      return drover_value_new_text ("xxxxxx", -1);

  return drover_exchange_dup_header (exchange, name);
}

static const struct
{
  const char *json_name;
  const char *label;
  char **(*list_names) (DroverExchange *exchange);
  DroverValue *(*dup_value) (DroverExchange *exchange, const char *name);
} maps[] = {
  { "Headers", "Header", drover_exchange_list_headers, dup_masked_header },
  { "Properties", "Property", drover_exchange_list_properties, drover_exchange_dup_property },
  { "Variables", "Variable", drover_exchange_list_variables, drover_exchange_dup_variable },
};

static const char *
get_pattern (DroverExchange *exchange)
{
  return drover_exchange_expects_reply (exchange) ? "InOut" : "InOnly";
}

static void
print_as_json (GVariant *fields, DroverExchange *exchange)
{
  g_auto (GVariantDict) description = G_VARIANT_DICT_INIT (fields);

  g_variant_dict_insert (&description, "Pattern", "s", get_pattern (exchange));
  for (gsize i = 0; i < G_N_ELEMENTS (maps); i++)
    {
      GVariantBuilder entries = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE_VARDICT);
      g_auto (GStrv) names = maps[i].list_names (exchange);

      for (char **name = names; *name != NULL; name++)
        {
          g_autoptr (DroverValue) value = maps[i].dup_value (exchange, *name);

          if (value != NULL)
            g_variant_builder_add (&entries, "{@sv}", new_text_variant (*name), describe_value (value));
        }
      g_variant_dict_insert_value (&description, maps[i].json_name, g_variant_builder_end (&entries));
    }

  if (drover_exchange_get_body (exchange) != NULL)
    g_variant_dict_insert_value (&description, "Body", describe_value (drover_exchange_get_body (exchange)));
  print_json (g_variant_dict_end (&description));
}

static void
print_line (const char *label, const char *text)
{
  g_autofree char *line = g_strconcat (label, ": ", text, NULL);
  g_autofree char *printable = escape_for_terminal (line);

  puts (printable);
}

/* @name is NULL for the body. Does nothing if @value is NULL. */
static void
print_value (const char *part, const char *name, DroverValue *value)
{
  gsize length;

  if (value == NULL)
    return;

  const char *text = drover_value_read_text (value, &length, NULL);
  g_autofree char *valid_text = text != NULL ? g_utf8_make_valid (text, (gssize) length) : g_strdup ("");
  g_autofree char *label =
      g_strdup_printf ("%s%s%s (%s)", part, name != NULL ? " " : "", name != NULL ? name : "", get_type_name (value));

  print_line (label, valid_text);
}

static void
print_as_text (GVariant *fields, DroverExchange *exchange)
{
  for (gsize i = 0; i < g_variant_n_children (fields); i++)
    {
      g_autofree char *name = NULL;

      g_variant_get_child (fields, i, "{sv}", &name, NULL);

      g_autofree char *text = values_format (fields, name);

      print_line (name, text);
    }

  print_line ("Pattern", get_pattern (exchange));
  for (gsize i = 0; i < G_N_ELEMENTS (maps); i++)
    {
      g_auto (GStrv) names = maps[i].list_names (exchange);

      for (char **name = names; *name != NULL; name++)
        {
          g_autoptr (DroverValue) value = maps[i].dup_value (exchange, *name);

          print_value (maps[i].label, *name, value);
        }
    }
  print_value ("Body", NULL, drover_exchange_get_body (exchange));
}

gboolean
print_stored_message (DroverLazyStore *store, DroverStoredMessage *message, gboolean as_json, GError **error)
{
  g_autoptr (GVariant) fields = describe_stored_message (store, message);
  g_autoptr (DroverExchange) exchange = drover_stored_message_to_exchange (message, error);

  if (exchange != NULL)
    (as_json ? print_as_json : print_as_text) (fields, exchange);
  return exchange != NULL;
}

/* Writes the body's bytes unchanged, except to a terminal. */
gboolean
print_stored_body (DroverStoredMessage *message, GError **error)
{
  g_autoptr (DroverExchange) exchange = drover_stored_message_to_exchange (message, error);
  gsize length;

  if (exchange == NULL)
    return FALSE;

  const guint8 *data = drover_value_read (drover_exchange_get_body (exchange), &length, NULL);

  if (isatty (STDOUT_FILENO))
    print_value ("Body", NULL, drover_exchange_get_body (exchange));
  else if (fwrite (data, 1, length, stdout) < length || fflush (stdout) != 0)
    {
      int code = errno;

      g_set_error (error, G_IO_ERROR, g_io_error_from_errno (code), "cannot write the body: %s", g_strerror (code));
      return FALSE;
    }

  return TRUE;
}
