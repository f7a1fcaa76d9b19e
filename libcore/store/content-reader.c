/* Decodes the content of a stored message. The input may be damaged or from a later release, and is fully validated. */

#include "content-private.h"

#include "message/exception-private.h"
#include "message/exchange-private.h"
#include "message/value-message-private.h"

#include <drover/base/drover-error.h>
#include <string.h>

/* An item whose payload has not been consumed yet from `data` onwards. */
typedef struct
{
  DroverItemType type;
  const char *data;
  gsize length;
} Item;

static DroverValue *read_value (Item *parent, guint depth, GError **error);

static gboolean
fail_malformed (const Item *item, GError **error)
{
  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
               "the stored content is damaged: an item of type 0x%02x is malformed", item->type);
  return FALSE;
}

static gboolean
fail_unknown_type (const Item *item, GError **error)
{
  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
               "the stored content has an item of the unknown type 0x%02x; a newer Drover may have written it",
               item->type);
  return FALSE;
}

/* Consumes the next item of the payload of @parent. */
static gboolean
read_item (Item *parent, Item *item, GError **error)
{
  guint32 length;

  *item = (Item){ .data = "" };
  if (parent->length < DROVER_ITEM_HEADER_SIZE)
    return fail_malformed (parent, error);

  memcpy (&length, parent->data + 1, sizeof length);
  length = GUINT32_FROM_BE (length);
  if (length > parent->length - DROVER_ITEM_HEADER_SIZE)
    return fail_malformed (parent, error);

  *item = (Item){ (guint8) parent->data[0], parent->data + DROVER_ITEM_HEADER_SIZE, length };
  parent->data += DROVER_ITEM_HEADER_SIZE + length;
  parent->length -= DROVER_ITEM_HEADER_SIZE + length;
  return TRUE;
}

static gboolean
expect_item (Item *parent, DroverItemType type, Item *item, GError **error)
{
  return read_item (parent, item, error) && (item->type == type || fail_malformed (parent, error));
}

static gboolean
expect_end (const Item *item, GError **error)
{
  return item->length == 0 || fail_malformed (item, error);
}

static gboolean
has_payload (const Item *item, const char *text)
{
  return item->length == strlen (text) && memcmp (item->data, text, item->length) == 0;
}

static gboolean
parse_integer (const Item *item, gint64 min, gint64 max, gint64 *number, GError **error)
{
  char digits[sizeof "-9223372036854775808"] = "";

  if (item->length < sizeof digits)
    memcpy (digits, item->data, item->length);

  return (strlen (digits) == item->length && g_ascii_string_to_signed (digits, 10, min, max, number, NULL))
         || fail_malformed (item, error);
}

static gboolean
expect_integer (Item *parent, gint64 min, gint64 max, gint64 *number, GError **error)
{
  Item item;

  return expect_item (parent, DROVER_ITEM_INTEGER, &item, error) && parse_integer (&item, min, max, number, error);
}

static DroverValue *
decode_bytes (const Item *item)
{
  DroverValue *value = drover_value_allocate (DROVER_VALUE_TYPE_BYTES, item->length);

  memcpy (value->text, item->data, item->length);
  value->was_text = item->type == DROVER_ITEM_UTF8_BYTES;
  return value;
}

static DroverValue *
decode_encoded_bytes (Item *item, GError **error)
{
  Item charset, data;

  if (!expect_item (item, DROVER_ITEM_TEXT, &charset, error) || !expect_item (item, DROVER_ITEM_BYTES, &data, error)
      || !expect_end (item, error))
    return NULL;

  g_autofree char *charset_name = g_strndup (charset.data, charset.length);
  g_autoptr (GBytes) bytes = g_bytes_new_static (data.data, data.length);

  return drover_value_new_encoded (bytes, charset_name);
}

static DroverValue *
decode_error (Item *item, GError **error)
{
  Item domain, message;
  gint64 code = 0;

  if (!expect_item (item, DROVER_ITEM_TEXT, &domain, error) || !expect_integer (item, G_MININT, G_MAXINT, &code, error)
      || !expect_item (item, DROVER_ITEM_TEXT, &message, error) || !expect_end (item, error))
    return NULL;

  g_autofree char *domain_name = g_strndup (domain.data, domain.length);
  g_autofree char *text = g_strndup (message.data, message.length);
  g_autoptr (GError) decoded = g_error_new_literal (g_quark_from_string (domain_name), (int) code, text);

  return drover_value_new_error (decoded);
}

static DroverValue *
decode_list (Item *item, guint depth, GError **error)
{
  g_autoptr (GPtrArray) values = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);

  while (item->length > 0)
    {
      DroverValue *value = read_value (item, depth, error);

      if (value == NULL)
        return NULL;
      g_ptr_array_add (values, value);
    }

  return drover_value_new_list ((DroverValue **) values->pdata, values->len);
}

static gboolean
read_header_kind (Item *header, DroverHeaderKind *kind, GError **error)
{
  const char *name;
  Item item;

  if (!expect_item (header, DROVER_ITEM_TEXT, &item, error))
    return FALSE;

  for (*kind = DROVER_HEADER_KIND_ORDINARY + 1; (name = drover_header_kind_get_stored_name (*kind)) != NULL; ++*kind)
    if (has_payload (&item, name))
      return TRUE;

  return fail_malformed (header, error);
}

static gboolean
decode_entry (Item *entry, DroverMap **map, guint depth, GError **error)
{
  gboolean is_header = entry->type == DROVER_ITEM_HEADER;
  Item name_item;

  if (!expect_item (entry, DROVER_ITEM_TEXT, &name_item, error))
    return FALSE;

  g_autoptr (DroverValue) name = drover_value_new_text (name_item.data, name_item.length);
  g_autoptr (DroverValue) value = read_value (entry, depth, error);

  if (value == NULL || (is_header && entry->length > 0 && !read_header_kind (entry, &name->header_kind, error))
      || !expect_end (entry, error))
    return FALSE;

  drover_map_set (map, name, g_steal_pointer (&value), is_header);
  return TRUE;
}

static gboolean
decode_part (Item *part, DroverStoredContent *content, guint depth, GError **error)
{
  switch (part->type)
    {
    case DROVER_ITEM_BODY:
      drover_value_unref (content->message.body);
      content->message.body = read_value (part, depth, error);
      return content->message.body != NULL && expect_end (part, error);
    case DROVER_ITEM_HEADER:
      return decode_entry (part, &content->message.headers, depth, error);
    case DROVER_ITEM_PROPERTY:
      return decode_entry (part, &content->message.properties, depth, error);
    case DROVER_ITEM_VARIABLE:
      return decode_entry (part, &content->message.variables, depth, error);
    case DROVER_ITEM_ATTRIBUTE:
      return decode_entry (part, &content->attributes, depth, error);
    case DROVER_ITEM_IN_OUT:
      content->expects_reply = TRUE;
      return expect_end (part, error);
    default:
      return fail_unknown_type (part, error);
    }
}

static gboolean
decode_parts (Item *item, DroverStoredContent *content, guint depth, GError **error)
{
  Item part;

  while (item->length > 0)
    if (!read_item (item, &part, error) || !decode_part (&part, content, depth, error))
      return FALSE;

  return TRUE;
}

static DroverValue *
decode_message (Item *item, guint depth, GError **error)
{
  g_auto (DroverStoredContent) content = {};

  if (!decode_parts (item, &content, depth, error))
    return NULL;

  return drover_value_new_message (drover_stored_content_to_exchange (&content));
}

static DroverValue *
decode_untagged_value (Item *item, guint depth, GError **error)
{
  gint64 number = 0;

  switch (item->type)
    {
    case DROVER_ITEM_TEXT:
      return drover_value_new_text (item->data, item->length);
    case DROVER_ITEM_BYTES:
    case DROVER_ITEM_UTF8_BYTES:
      return decode_bytes (item);
    case DROVER_ITEM_ENCODED_BYTES:
      return decode_encoded_bytes (item, error);
    case DROVER_ITEM_INTEGER:
      return parse_integer (item, G_MININT64, G_MAXINT64, &number, error) ? drover_value_new_integer (number) : NULL;
    case DROVER_ITEM_BOOLEAN:
      if (has_payload (item, "true") || has_payload (item, "false"))
        return drover_value_new_boolean (has_payload (item, "true"));
      break;
    case DROVER_ITEM_ERROR:
      return decode_error (item, error);
    case DROVER_ITEM_LIST:
    case DROVER_ITEM_MESSAGE:
      if (depth < DROVER_CONTENT_MAX_DEPTH)
        return (item->type == DROVER_ITEM_LIST ? decode_list : decode_message) (item, depth + 1, error);
      break;
    default:
      fail_unknown_type (item, error);
      return NULL;
    }

  fail_malformed (item, error);
  return NULL;
}

static DroverValue *
decode_tagged_value (Item *item, guint depth, GError **error)
{
  gint64 tag = 0;
  Item value_item;

  if (!expect_integer (item, 1, G_MAXUINT8, &tag, error) || !read_item (item, &value_item, error)
      || !expect_end (item, error))
    return NULL;

  if (value_item.type != DROVER_ITEM_TEXT && value_item.type != DROVER_ITEM_BYTES
      && value_item.type != DROVER_ITEM_INTEGER)
    {
      fail_malformed (item, error);
      return NULL;
    }

  g_autoptr (DroverValue) value = decode_untagged_value (&value_item, depth, error);

  return value != NULL ? drover_value_new_tagged (value, tag) : NULL;
}

static DroverValue *
read_value (Item *parent, guint depth, GError **error)
{
  Item item;

  if (!read_item (parent, &item, error))
    return NULL;

  return (item.type == DROVER_ITEM_TAGGED ? decode_tagged_value : decode_untagged_value) (&item, depth, error);
}

/* Fills @self, which must be empty. It stays empty on error. */
gboolean
drover_stored_content_decode (DroverStoredContent *self, GBytes *bytes, GError **error)
{
  Item item = { DROVER_ITEM_MESSAGE, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes) };

  if (decode_parts (&item, self, 0, error))
    return TRUE;

  drover_stored_content_clear (self);
  return FALSE;
}

void
drover_stored_content_clear (DroverStoredContent *self)
{
  drover_message_clear (&self->message);
  drover_map_unref (self->attributes);
  *self = (DroverStoredContent){};
}

DroverExchange *
drover_stored_content_to_exchange (const DroverStoredContent *self)
{
  DroverExchange *exchange = drover_exchange_new ();

  drover_exchange_restore_message (exchange, &self->message);
  exchange->expects_reply = self->expects_reply;
  return exchange;
}
