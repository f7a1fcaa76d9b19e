/* Parses Java properties files encoded in UTF-8. As in Camel, trailing whitespace in a value is dropped. */

#include "properties-private.h"

#include <string.h>

#define WHITESPACE " \t\f"
#define NO_BREAK_SPACE "\u00a0"

typedef struct
{
  DroverNode *location;
  const char *cursor;
  const char *line_start;
  guint line;
} Reader;

static gboolean
is_at_line_end (Reader *reader)
{
  return *reader->cursor == '\0' || *reader->cursor == '\n' || *reader->cursor == '\r';
}

static void
advance_line (Reader *reader)
{
  reader->cursor += strcspn (reader->cursor, "\r\n");
  if (*reader->cursor != '\0')
    reader->cursor += reader->cursor[0] == '\r' && reader->cursor[1] == '\n' ? 2 : 1;
  reader->line_start = reader->cursor;
  reader->line++;
}

/* Skips a backslash at the end of a line, and the next line's indentation. Returns FALSE if there is none. */
static gboolean
skip_continuation (Reader *reader)
{
  if (reader->cursor[0] != '\\' || strchr ("\r\n", reader->cursor[1]) == NULL)
    return FALSE;

  advance_line (reader);
  reader->cursor += strspn (reader->cursor, WHITESPACE);
  return TRUE;
}

/* Returns the byte length of the whitespace character at @cursor, or 0. A no-break space counts: pasted text often has
 * them, and they would invisibly change a key or a value. */
static gsize
get_whitespace_length (const char *cursor)
{
  return strncmp (cursor, NO_BREAK_SPACE, 2) == 0 ? 2 : *cursor != '\0' && strchr (WHITESPACE, *cursor) != NULL;
}

static void
skip_whitespace (Reader *reader)
{
  while (get_whitespace_length (reader->cursor) > 0 || skip_continuation (reader))
    reader->cursor += get_whitespace_length (reader->cursor);
}

/* Returns a node whose location is the current position. */
static DroverNode *
create_location (Reader *reader)
{
  return drover_node_new (DROVER_NODE_KIND_TEXT, "", reader->location, reader->line,
                          g_utf8_pointer_to_offset (reader->line_start, reader->cursor) + 1);
}

static gboolean
read_utf16_unit (Reader *reader, gunichar2 *unit)
{
  if (strncmp (reader->cursor, "\\u", 2) != 0)
    return FALSE;

  *unit = 0;
  for (int i = 2; i < 6; i++)
    {
      if (!g_ascii_isxdigit (reader->cursor[i]))
        return FALSE;
      *unit = *unit * 16 + g_ascii_xdigit_value (reader->cursor[i]);
    }

  reader->cursor += 6;
  return TRUE;
}

static gboolean
read_escape (Reader *reader, GString *text)
{
  static const char letters[] = "tnrf";
  const char *letter = strchr (letters, reader->cursor[1]);
  gunichar2 units[2] = { 0 };

  if (reader->cursor[1] != 'u')
    {
      g_string_append_c (text, letter != NULL ? "\t\n\r\f"[letter - letters] : reader->cursor[1]);
      reader->cursor += 2;
      return TRUE;
    }

  if (!read_utf16_unit (reader, &units[0]) || ((units[0] & 0xfc00) == 0xd800 && !read_utf16_unit (reader, &units[1])))
    return FALSE;

  g_autofree char *character = g_utf16_to_utf8 (units, 2, NULL, NULL, NULL);

  if (character != NULL)
    g_string_append (text, character);
  return character != NULL;
}

static DroverNode *
read_text (Reader *reader, gboolean is_key, GError **error)
{
  g_autoptr (DroverNode) node = create_location (reader);
  g_autoptr (GString) text = g_string_new (NULL);
  gsize trimmed_length = 0;

  while (!is_at_line_end (reader))
    {
      gsize whitespace_length = get_whitespace_length (reader->cursor);

      if (is_key && (whitespace_length > 0 || *reader->cursor == '=' || *reader->cursor == ':'))
        break;
      if (skip_continuation (reader))
        continue;

      if (*reader->cursor != '\\')
        {
          g_string_append_len (text, reader->cursor, MAX (whitespace_length, 1));
          reader->cursor += MAX (whitespace_length, 1);
        }
      else if (!read_escape (reader, text))
        {
          g_autoptr (DroverNode) error_location = create_location (reader);

          drover_node_fail (
              error_location, error,
              "\\u needs four hexadecimal digits that encode a character; write \\\\ for a literal backslash");
          return NULL;
        }

      trimmed_length = whitespace_length > 0 ? trimmed_length : text->len;
    }

  return drover_node_new_at (node, DROVER_NODE_KIND_TEXT, g_string_truncate (text, trimmed_length)->str);
}

/* Returns a map node, or NULL on error. */
DroverNode *
drover_properties_read (GBytes *content, DroverNode *location, GError **error)
{
  gsize size;
  const char *bytes = g_bytes_get_data (content, &size);
  g_autofree char *text = g_strndup (size > 0 ? bytes : "", size);
  const char *start = g_str_has_prefix (text, "\xef\xbb\xbf") ? text + 3 : text;
  Reader reader = { location, start, start, 1 };
  g_autoptr (DroverNode) map = drover_node_new_at (location, DROVER_NODE_KIND_MAP, NULL);
  const char *valid_end;

  if (!g_utf8_validate_len (text, size, &valid_end))
    {
      while (reader.cursor + strcspn (reader.cursor, "\r\n") < valid_end)
        advance_line (&reader);
      reader.cursor = valid_end;

      g_autoptr (DroverNode) error_location = create_location (&reader);

      drover_node_fail (error_location, error, "invalid UTF-8; save the file as UTF-8");
      return NULL;
    }

  for (; *reader.cursor != '\0'; advance_line (&reader))
    {
      skip_whitespace (&reader);
      if (is_at_line_end (&reader) || *reader.cursor == '#' || *reader.cursor == '!')
        continue;

      g_autoptr (DroverNode) key = read_text (&reader, TRUE, error);

      if (key == NULL)
        return NULL;

      skip_whitespace (&reader);
      reader.cursor += *reader.cursor == '=' || *reader.cursor == ':';
      skip_whitespace (&reader);

      DroverNode *value = read_text (&reader, FALSE, error);

      if (value == NULL)
        return NULL;
      drover_node_append (map, g_steal_pointer (&key), value);
    }

  return g_steal_pointer (&map);
}
