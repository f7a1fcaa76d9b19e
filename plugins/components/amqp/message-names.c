/* The JMS text forms of destinations, message IDs and property names. */

#include "amqp-message.h"

constexpr gsize UUID_SIZE = 16;

/* Parses `[KIND:]NAME`, as in `topic:news` or `queue://orders`. @kind is the default. The name points into @text. */
AmqpDestination
amqp_destination_parse (const char *text, AmqpDestinationKind kind)
{
  static const char *const prefixes[] = { "queue:", "topic:", "temp-queue:", "temp-topic:" };

  for (gsize i = 0; text != NULL && i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (text, prefixes[i]))
      {
        const char *name = text + strlen (prefixes[i]);

        return (AmqpDestination){ i, name + (g_str_has_prefix (name, "//") ? 2 : 0) };
      }

  return (AmqpDestination){ kind, text };
}

const char *
amqp_destination_kind_get_capability (AmqpDestinationKind kind)
{
  return (const char *[]){ "queue", "topic", "temporary-queue", "temporary-topic" }[kind];
}

static char *
format_hexadecimal (const char *prefix, const char *bytes, gsize size, gboolean is_uuid)
{
  GString *text = g_string_new (prefix);

  for (gsize i = 0; i < size; i++)
    if (is_uuid)
      g_string_append_printf (text, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", (guchar) bytes[i]);
    else
      g_string_append_printf (text, "%02X", (guchar) bytes[i]);
  return g_string_free (text, FALSE);
}

/* The text of a non-string ID includes its AMQP type, so that a reply can restore the original value. */
char *
amqp_id_to_text (pn_msgid_t id)
{
  switch (id.type)
    {
    case PN_STRING:
      return g_strndup (id.u.as_bytes.size > 0 ? id.u.as_bytes.start : "", id.u.as_bytes.size);
    case PN_ULONG:
      return g_strdup_printf ("ID:AMQP_ULONG:%" G_GUINT64_FORMAT, (guint64) id.u.as_ulong);
    case PN_UUID:
      return format_hexadecimal ("ID:AMQP_UUID:", id.u.as_uuid.bytes, UUID_SIZE, TRUE);
    case PN_BINARY:
      return format_hexadecimal ("ID:AMQP_BINARY:", id.u.as_bytes.start, id.u.as_bytes.size, FALSE);
    default:
      return NULL;
    }
}

static const char *
skip_prefix (const char *text, const char *prefix)
{
  return g_str_has_prefix (text, prefix) ? text + strlen (prefix) : NULL;
}

static gboolean
parse_hexadecimal (const char *text, GString *bytes)
{
  for (; *(text += *text == '-') != '\0'; text += 2)
    if (g_ascii_isxdigit (text[0]) && g_ascii_isxdigit (text[1]))
      g_string_append_c (bytes, g_ascii_xdigit_value (text[0]) << 4 | g_ascii_xdigit_value (text[1]));
    else
      return FALSE;

  return TRUE;
}

gboolean
amqp_uuid_parse (const char *text, pn_uuid_t *uuid)
{
  g_autoptr (GString) bytes = g_string_new (NULL);

  if (!parse_hexadecimal (text, bytes) || bytes->len != UUID_SIZE)
    return FALSE;

  memcpy (uuid->bytes, bytes->str, UUID_SIZE);
  return TRUE;
}

/* The inverse of amqp_id_to_text (). */
void
amqp_id_set (pn_message_t *message, int (*set_id) (pn_message_t *, pn_msgid_t), const char *text)
{
  pn_msgid_t id = { PN_STRING, { .as_bytes = amqp_bytes (text) } };
  const char *typed_id = skip_prefix (text, "ID:AMQP_");
  g_autoptr (GString) bytes = typed_id != NULL ? g_string_new (NULL) : NULL;
  const char *value_text;
  guint64 number;

  if (typed_id == NULL)
    id.type = PN_STRING;
  else if ((value_text = skip_prefix (typed_id, "ULONG:")) != NULL
           && g_ascii_string_to_unsigned (value_text, 10, 0, G_MAXUINT64, &number, NULL))
    id = (pn_msgid_t){ PN_ULONG, { .as_ulong = number } };
  else if ((value_text = skip_prefix (typed_id, "BINARY:")) != NULL && parse_hexadecimal (value_text, bytes))
    id = (pn_msgid_t){ PN_BINARY, { .as_bytes = pn_bytes (bytes->len, bytes->str) } };
  else if ((value_text = skip_prefix (typed_id, "UUID:")) != NULL && amqp_uuid_parse (value_text, &id.u.as_uuid))
    id.type = PN_UUID;

  set_id (message, id);
}

/* Unlike g_string_replace (), runs in linear time for any number of matches. */
static void
replace_all (GString *text, const char *pattern, const char *replacement)
{
  if (strstr (text->str, pattern) == NULL)
    return;

  g_auto (GStrv) parts = g_strsplit (text->str, pattern, -1);
  g_autofree char *joined = g_strjoinv (replacement, parts);

  g_string_assign (text, joined);
}

/* A JMS property name must be a Java identifier. */
void
amqp_key_encode (GString *key)
{
  replace_all (key, ".", "_DOT_");
  replace_all (key, "-", "_HYPHEN_");
}

void
amqp_key_decode (GString *key)
{
  replace_all (key, "_DOT_", ".");
  replace_all (key, "_HYPHEN_", "-");
}

/* Returns whether @map has the key @symbol. If so, leaves the cursor at its value. */
gboolean
amqp_data_find (pn_data_t *map, const char *symbol)
{
  pn_data_rewind (map);
  if (!pn_data_next (map) || pn_data_type (map) != PN_MAP || !pn_data_enter (map))
    return FALSE;

  while (pn_data_next (map))
    {
      gboolean is_found = pn_data_type (map) == PN_SYMBOL && amqp_bytes_equal (pn_data_get_symbol (map), symbol);

      if (pn_data_next (map) && is_found)
        return TRUE;
    }

  return FALSE;
}
