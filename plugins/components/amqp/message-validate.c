/* Scans an encoded message before Proton decodes it, to work around two limitations of Proton: its recursion depth is
 * unbounded, and it keeps only the last of several data sections. */

#include "amqp-message.h"

constexpr guint MAX_DEPTH = 32;
constexpr guint MAX_VALUES = 32768;
constexpr gsize DESCRIBED_TYPE_CODE = 0x00;

typedef struct
{
  const guint8 *position;
  const guint8 *end;
  guint value_count;
} Cursor;

static gboolean skip_value (Cursor *self, guint depth);

static gboolean
skip_bytes (Cursor *self, gsize count)
{
  if (count > (gsize) (self->end - self->position))
    return FALSE;

  self->position += count;
  return TRUE;
}

static gboolean
read_number (Cursor *self, guint width, gsize *number)
{
  const guint8 *byte = self->position;

  if (!skip_bytes (self, width))
    return FALSE;

  for (*number = 0; byte < self->position; byte++)
    *number = *number << 8 | *byte;
  return TRUE;
}

/* Reads a format code, after any descriptors. Each descriptor increments @depth. */
static gboolean
read_constructor (Cursor *self, guint *depth, gsize *code)
{
  while (*depth <= MAX_DEPTH && read_number (self, 1, code))
    if (*code != DESCRIBED_TYPE_CODE)
      return TRUE;
    else if (!skip_value (self, ++*depth))
      break;

  return FALSE;
}

/* The high nibble of @code gives the layout: 0x4 to 0x9 have a fixed width; from 0xa there is a size; from 0xc, also a
 * count; from 0xe (arrays), also one constructor for all elements. */
static gboolean
skip_content (Cursor *self, gsize code, guint depth)
{
  guint layout = code >> 4;
  guint width = layout % 2 == 0 ? 1 : 4;
  gboolean is_array = layout >= 0xe;
  gsize size, count;

  if (layout < 0x4 || ++self->value_count > MAX_VALUES)
    return FALSE;
  if (layout < 0xa)
    return skip_bytes (self, (1U << (layout - 0x4)) / 2);
  if (!read_number (self, width, &size))
    return FALSE;
  if (layout < 0xc)
    return skip_bytes (self, size);

  depth++;
  if (!read_number (self, width, &count) || (is_array && !read_constructor (self, &depth, &code)))
    return FALSE;

  while (count > 0 && (is_array ? skip_content (self, code, depth) : skip_value (self, depth)))
    count--;
  return count == 0;
}

static gboolean
skip_value (Cursor *self, guint depth)
{
  gsize code;

  return read_constructor (self, &depth, &code) && skip_content (self, code, depth);
}

/* Returns whether the section from @start to @end is a data section. If so, sets @content to its payload. */
static gboolean
get_data_section (const guint8 *start, const guint8 *end, pn_bytes_t *content)
{
  static const pn_bytes_t descriptors[] = { { 3, "\x00\x53\x75" },
                                            { 10, "\x00\x80\x00\x00\x00\x00\x00\x00\x00\x75" },
                                            { 19, "\x00\xa3\x10"
                                                  "amqp:data:binary" } };

  for (gsize i = 0; i < G_N_ELEMENTS (descriptors); i++)
    if ((gsize) (end - start) > descriptors[i].size && memcmp (start, descriptors[i].start, descriptors[i].size) == 0)
      {
        const guint8 *code = start + descriptors[i].size;
        gsize header_size = *code == 0xa0 ? 2 : *code == 0xb0 ? 5 : 0;

        *content = pn_bytes (end - code - header_size, (const char *) code + header_size);
        return header_size > 0;
      }

  return FALSE;
}

/* Sets @joined_data to the concatenated data sections if there are several, and otherwise to NULL. */
gboolean
amqp_message_validate (pn_bytes_t encoded, GBytes **joined_data, GError **error)
{
  Cursor cursor = { (const guint8 *) encoded.start, (const guint8 *) encoded.start + encoded.size };
  g_autoptr (GByteArray) joined = NULL;
  pn_bytes_t previous = { 0 }, content;

  for (const guint8 *section = cursor.position; section < cursor.end; section = cursor.position)
    {
      if (!skip_value (&cursor, 0))
        {
          g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA,
                       "the message is malformed, is nested more than %u deep or has more than %u values", MAX_DEPTH,
                       MAX_VALUES);
          return FALSE;
        }

      if (!get_data_section (section, cursor.position, &content))
        continue;

      if (previous.start != NULL && joined == NULL)
        joined = g_byte_array_append (g_byte_array_new (), (const guint8 *) previous.start, previous.size);
      if (joined != NULL)
        g_byte_array_append (joined, (const guint8 *) content.start, content.size);
      previous = content;
    }

  *joined_data = joined != NULL ? g_byte_array_free_to_bytes (g_steal_pointer (&joined)) : NULL;
  return TRUE;
}
