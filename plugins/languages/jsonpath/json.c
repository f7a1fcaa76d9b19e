/* Looks up, compares and serializes JSON values. */

#include "json.h"

#include <string.h>

/* Returns NULL if there is no such member, or if @self is not an object. */
const Json *
json_find_member (const Json *self, const char *name, gsize length)
{
  for (guint32 i = 0; self->kind == JSON_OBJECT && i < self->length; i++)
    if (self->items[i].name_length == length && memcmp (self->items[i].name, name, length) == 0)
      return &self->items[i];

  return NULL;
}

static gboolean
has_equal_item (const Json *self, guint32 index, const Json *item)
{
  const Json *candidate = &self->items[index];

  if (self->kind == JSON_OBJECT
      && (candidate->name_length != item->name_length
          || memcmp (candidate->name, item->name, candidate->name_length) != 0))
    candidate = json_find_member (self, item->name, item->name_length);
  return candidate != NULL && json_equal (candidate, item);
}

gboolean
json_equal (const Json *left, const Json *right)
{
  if (!isnan (json_get_number (left)))
    return json_get_number (left) == json_get_number (right);
  if (left->kind != right->kind || left->length != right->length)
    return FALSE;
  if (left->kind == JSON_TEXT)
    return memcmp (left->text, right->text, left->length) == 0;

  for (guint32 i = 0; i < json_count_items (left); i++)
    if (!has_equal_item (left, i, &right->items[i]))
      return FALSE;

  return left->kind != JSON_BOOLEAN || left->integer == right->integer;
}

static void
write_string (const char *content, gsize length, GString *text)
{
  static const char escape_letters['\\' + 1] = {
    ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't',
  };

  const guchar *cursor = (const guchar *) content;
  const guchar *end = cursor + length;

  g_string_append_c (text, '"');
  for (const guchar *run_start = cursor;; run_start = ++cursor)
    {
      while (cursor < end && *cursor >= ' ' && *cursor != '"' && *cursor != '\\')
        cursor++;
      g_string_append_len (text, (const char *) run_start, cursor - run_start);
      if (cursor == end)
        break;

      if (escape_letters[*cursor] != '\0')
        {
          const char escape[] = { '\\', escape_letters[*cursor] };

          g_string_append_len (text, escape, sizeof escape);
        }
      else
        g_string_append_printf (text, "\\u%04X", *cursor);
    }
  g_string_append_c (text, '"');
}

/* Uses the fewest digits that round-trip: always using 17 would write 8.95 as 8.9499999999999993. */
static void
write_real (double number, GString *text)
{
  static const char *const formats[] = { "%.15g", "%.16g", "%.17g" };
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  for (gsize i = 0; i < G_N_ELEMENTS (formats); i++)
    if (g_ascii_strtod (g_ascii_formatd (digits, sizeof digits, formats[i], number), NULL) == number)
      break;

  g_string_append (text, digits);
  if (strpbrk (digits, ".e") == NULL)
    g_string_append (text, ".0");
}

static void
write_items (const Json *self, GString *text)
{
  for (const Json *item = self->items; item < self->items + self->length; item++)
    {
      if (item > self->items)
        g_string_append_c (text, ',');
      if (self->kind == JSON_OBJECT)
        {
          write_string (item->name, item->name_length, text);
          g_string_append_c (text, ':');
        }
      json_write (item, text);
    }
}

/* Appends @self to @text as compact JSON. */
void
json_write (const Json *self, GString *text)
{
  g_autoptr (DroverValue) digits = NULL;

  switch (self->kind)
    {
    case JSON_NULL:
      g_string_append (text, "null");
      break;
    case JSON_BOOLEAN:
      g_string_append (text, self->integer ? "true" : "false");
      break;
    case JSON_INTEGER:
      g_string_append (text, drover_value_get_text (digits = drover_value_new_integer (self->integer)));
      break;
    case JSON_REAL:
      write_real (self->real, text);
      break;
    case JSON_TEXT:
      write_string (self->text, self->length, text);
      break;
    default:
      g_string_append_c (text, self->kind == JSON_ARRAY ? '[' : '{');
      write_items (self, text);
      g_string_append_c (text, self->kind == JSON_ARRAY ? ']' : '}');
    }
}
