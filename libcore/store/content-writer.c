/* Encodes the content of a stored message. A value that cannot be encoded is omitted, and the rest is kept. */

#include "content-private.h"

#include "message/exchange-private.h"

#include <string.h>

/* The limit on the text and bytes of one message. SQLite's limit on a row is 1,000,000,000 bytes. */
constexpr gsize MAX_CONTENT_SIZE = 900 << 20;

typedef struct
{
  GString *output;
  GString *omissions;    /* NULL if there are none */
  const char *part;      /* the outermost part that is being written, such as "header" */
  const char *part_name; /* NULL for the body */
} Writer;

static gboolean write_value (Writer *self, DroverValue *value, guint depth);

/* Returns NULL for an ordinary header, and for a number that is no kind. */
const char *
drover_header_kind_get_stored_name (DroverHeaderKind kind)
{
  switch (kind)
    {
    case DROVER_HEADER_KIND_PARAMETER:
      return "parameter";
    case DROVER_HEADER_KIND_CREDENTIAL:
      return "credential";
    case DROVER_HEADER_KIND_SENT_SECRET:
      return "sent-secret";
    case DROVER_HEADER_KIND_ORDINARY:
      break;
    }

  return NULL;
}

/* Returns the offset to pass to end_item (). */
static gsize
begin_item (Writer *self, DroverItemType type)
{
  const char header[DROVER_ITEM_HEADER_SIZE] = { (char) type };

  g_string_append_len (self->output, header, sizeof header);
  return self->output->len;
}

static void
end_item (Writer *self, gsize payload_offset)
{
  guint32 length = GUINT32_TO_BE (self->output->len - payload_offset);

  memcpy (self->output->str + payload_offset - sizeof length, &length, sizeof length);
}

/* Ends the item if @is_complete, and otherwise removes it. Returns @is_complete. */
static gboolean
end_or_discard_item (Writer *self, gsize payload_offset, gboolean is_complete)
{
  if (is_complete)
    end_item (self, payload_offset);
  else
    g_string_truncate (self->output, payload_offset - DROVER_ITEM_HEADER_SIZE);
  return is_complete;
}

/* @length is -1 if @data is nul-terminated. */
static void
write_item (Writer *self, DroverItemType type, const char *data, gssize length)
{
  gsize offset = begin_item (self, type);

  g_string_append_len (self->output, data, length);
  end_item (self, offset);
}

static void
write_integer (Writer *self, int number)
{
  char digits[sizeof "-2147483648"];

  write_item (self, DROVER_ITEM_INTEGER, digits, g_snprintf (digits, sizeof digits, "%d", number));
}

/* Records why a value is omitted, and returns FALSE. */
static gboolean
omit_value (Writer *self, const char *reason)
{
  if (self->omissions == NULL)
    self->omissions = g_string_new (NULL);
  else
    g_string_append (self->omissions, "; ");

  g_string_append_printf (self->omissions, "a value of the %s", self->part);
  if (self->part_name != NULL)
    g_string_append_printf (self->omissions, " \"%s\"", self->part_name);
  g_string_append_printf (self->omissions, " was not stored: %s", reason);
  return FALSE;
}

static gboolean
check_size (Writer *self, guint64 length)
{
  if (self->output->len + length <= MAX_CONTENT_SIZE)
    return TRUE;

  g_autofree char *reason = g_strdup_printf (
      "its %" G_GUINT64_FORMAT " bytes exceed the limit of %zu bytes for one message", length, MAX_CONTENT_SIZE);

  return omit_value (self, reason);
}

static gboolean
write_data (Writer *self, DroverItemType type, const char *data, gsize length)
{
  if (!check_size (self, length))
    return FALSE;

  write_item (self, type, data, length);
  return TRUE;
}

/* Writes the file's content, because the file may be gone when the message is restored. drover_value_read () would
 * cache the content, and so keep every file of a batch in memory. */
static gboolean
write_file (Writer *self, DroverValue *value)
{
  g_autoptr (DroverValue) file =
      atomic_load (&value->file->bytes) != NULL ? drover_value_ref (value) : drover_value_new_file (value->text);
  g_autoptr (GError) error = NULL;
  gsize length;

  if (!check_size (self, file->file->size))
    return FALSE;

  const char *data = (const char *) drover_value_read (file, &length, &error);

  return data != NULL ? write_data (self, DROVER_ITEM_BYTES, data, length) : omit_value (self, error->message);
}

static gboolean
write_bytes (Writer *self, DroverValue *value)
{
  if (value->encoding == NULL)
    return write_data (self, value->was_text ? DROVER_ITEM_UTF8_BYTES : DROVER_ITEM_BYTES, value->text, value->length);

  gsize offset = begin_item (self, DROVER_ITEM_ENCODED_BYTES);

  write_item (self, DROVER_ITEM_TEXT, value->encoding->charset, -1);
  return end_or_discard_item (self, offset, write_data (self, DROVER_ITEM_BYTES, value->text, value->length));
}

static void
write_error (Writer *self, const GError *error)
{
  gsize offset = begin_item (self, DROVER_ITEM_ERROR);

  write_item (self, DROVER_ITEM_TEXT, g_quark_to_string (error->domain), -1);
  write_integer (self, error->code);
  write_item (self, DROVER_ITEM_TEXT, error->message, -1);
  end_item (self, offset);
}

/* @name is NULL for the body. */
static void
write_part (Writer *self, DroverItemType type, const char *part, DroverValue *name, DroverValue *value, guint depth)
{
  gsize offset = begin_item (self, type);
  const char *kind =
      type == DROVER_ITEM_HEADER ? drover_header_kind_get_stored_name (drover_name_get_header_kind (name)) : NULL;

  if (depth == 0)
    {
      self->part = part;
      self->part_name = name != NULL ? name->text : NULL;
    }

  if (name != NULL)
    write_item (self, DROVER_ITEM_TEXT, name->text, name->length);

  gboolean has_value = write_value (self, value, depth);

  if (kind != NULL)
    write_item (self, DROVER_ITEM_TEXT, kind, -1);
  end_or_discard_item (self, offset, has_value);
}

static void
write_map (Writer *self, DroverItemType type, const char *part, DroverMap *map, guint depth)
{
  for (guint i = 0; map != NULL && i < map->length; i++)
    write_part (self, type, part, map->entries[i].name, map->entries[i].value, depth);
}

/* Writes the body last, so that it is the value to be omitted from a message that is too large. */
static void
write_message (Writer *self, const DroverMessage *message, gboolean expects_reply, guint depth)
{
  if (expects_reply)
    write_item (self, DROVER_ITEM_IN_OUT, "", 0);
  write_map (self, DROVER_ITEM_HEADER, "header", message->headers, depth);
  write_map (self, DROVER_ITEM_PROPERTY, "property", message->properties, depth);
  write_map (self, DROVER_ITEM_VARIABLE, "variable", message->variables, depth);
  if (message->body != NULL)
    write_part (self, DROVER_ITEM_BODY, "body", NULL, message->body, depth);
}

static gboolean
write_container (Writer *self, DroverValue *value, guint depth)
{
  if (depth == DROVER_CONTENT_MAX_DEPTH)
    {
      g_autofree char *reason = g_strdup_printf ("it is nested more than %u levels deep", DROVER_CONTENT_MAX_DEPTH);

      return omit_value (self, reason);
    }

  gboolean is_list = value->type == DROVER_VALUE_TYPE_LIST;
  gsize offset = begin_item (self, is_list ? DROVER_ITEM_LIST : DROVER_ITEM_MESSAGE);

  if (is_list)
    for (guint i = 0; i < value->items->len; i++)
      write_value (self, value->items->pdata[i], depth + 1);
  else
    write_message (self, &value->message->message, value->message->expects_reply, depth + 1);

  end_item (self, offset);
  return TRUE;
}

/* The switch has no default, so that the compiler reports a value type that has no encoding. */
static gboolean
write_untagged_value (Writer *self, DroverValue *value, guint depth)
{
  switch ((DroverValueType) value->type)
    {
    case DROVER_VALUE_TYPE_TEXT:
      return write_data (self, DROVER_ITEM_TEXT, value->text, value->length);
    case DROVER_VALUE_TYPE_INTEGER:
      return write_data (self, DROVER_ITEM_INTEGER, value->text, value->length);
    case DROVER_VALUE_TYPE_BOOLEAN:
      return write_data (self, DROVER_ITEM_BOOLEAN, value->text, value->length);
    case DROVER_VALUE_TYPE_BYTES:
      return write_bytes (self, value);
    case DROVER_VALUE_TYPE_FILE:
      return write_file (self, value);
    case DROVER_VALUE_TYPE_LIST:
    case DROVER_VALUE_TYPE_MESSAGE:
      return write_container (self, value, depth);
    case DROVER_VALUE_TYPE_ERROR:
      write_error (self, value->error);
      return TRUE;
    }

  g_assert_not_reached ();
}

/* Returns FALSE, having written nothing, if @value is omitted. */
static gboolean
write_value (Writer *self, DroverValue *value, guint depth)
{
  if (value->tag == 0)
    return write_untagged_value (self, value, depth);

  gsize offset = begin_item (self, DROVER_ITEM_TAGGED);

  write_integer (self, value->tag);
  return end_or_discard_item (self, offset, write_untagged_value (self, value, depth));
}

/* Sets @omissions to a description of the omitted values, or to NULL. Reads the files that the values refer to. */
GBytes *
drover_stored_content_encode (const DroverStoredContent *self, char **omissions)
{
  constexpr gsize TYPICAL_MAPS_SIZE = 512;
  Writer writer = { g_string_sized_new (TYPICAL_MAPS_SIZE
                                        + (self->message.body != NULL ? self->message.body->length : 0)) };

  write_map (&writer, DROVER_ITEM_ATTRIBUTE, "attribute", self->attributes, 0);
  write_message (&writer, &self->message, self->expects_reply, 0);
  *omissions = writer.omissions != NULL ? g_string_free (writer.omissions, FALSE) : NULL;
  return g_string_free_to_bytes (writer.output);
}
