/* Escapes, measures and formats text, and prints tables and JSON. */

#include "text.h"

#include "values.h"

#include <json-glib/json-glib.h>
#include <stdio.h>

/* FALSE for control characters, line and paragraph separators, and bidirectional formatting marks. */
static gboolean
is_safe_to_print (gunichar character)
{
  GUnicodeType type = g_unichar_type (character);

  return g_unichar_isprint (character) && type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

/* Escapes the characters that a terminal would interpret, in the syntax of the shell's $'…' quoting. */
char *
escape_for_terminal (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  GString *printable = g_string_new (NULL);

  for (const char *cursor = valid; *cursor != '\0'; cursor = g_utf8_next_char (cursor))
    {
      gunichar character = g_utf8_get_char (cursor);

      if (is_safe_to_print (character))
        g_string_append_unichar (printable, character);
      else if (character == '\n')
        g_string_append (printable, "\\n");
      else
        g_string_append_printf (printable,
                                character < 0x80      ? "\\x%02x"
                                : character <= 0xffff ? "\\u%04x"
                                                      : "\\U%08x",
                                character);
    }

  return g_string_free (printable, FALSE);
}

int
measure_character (gunichar character)
{
  return g_unichar_iszerowidth (character) ? 0 : 1 + g_unichar_iswide (character);
}

/* Returns the width of printable @text in terminal cells. */
int
measure_text (const char *text)
{
  int width = 0;

  for (; *text != '\0'; text = g_utf8_next_char (text))
    width += measure_character (g_utf8_get_char (text));

  return width;
}

char *
format_seconds (double seconds)
{
  gint64 whole_seconds = (gint64) seconds;

  if (seconds > 0 && seconds < 0.0009995)
    return g_strdup_printf (seconds < 1e-5 ? "%.1fus" : "%.0fus", seconds * 1e6);
  if (seconds < 0.9995)
    return g_strdup_printf ("%.3gms", seconds * 1e3);
  if (seconds < 60)
    return g_strdup_printf ("%.1fs", seconds);
  if (seconds < 3600)
    return g_strdup_printf ("%dm%02ds", (int) (whole_seconds / 60), (int) (whole_seconds % 60));
  if (seconds < 86400)
    return g_strdup_printf ("%dh%02dm", (int) (whole_seconds / 3600), (int) (whole_seconds / 60 % 60));

  return g_strdup_printf ("%" G_GINT64_FORMAT "d%02dh", whole_seconds / 86400, (int) (whole_seconds / 3600 % 24));
}

/* Returns a floating copy of @values with keys in the style of Camel's files: PoolSize becomes poolSize. */
static GVariant *
rename_for_json (GVariant *values)
{
  GVariantBuilder renamed = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE_VARDICT);
  GVariantIter iterator;
  char *name;
  GVariant *value;

  g_variant_iter_init (&iterator, values);
  while (g_variant_iter_loop (&iterator, "{sv}", &name, &value))
    {
      *name = g_ascii_tolower (*name);
      g_variant_builder_add (&renamed, "{sv}", name, value);
    }

  return g_variant_builder_end (&renamed);
}

/* Prints @value as one line of JSON. It is an a{sv}, or an aa{sv} whose keys rename_for_json () has already converted.
 * Consumes a floating reference. */
void
print_json (GVariant *value)
{
  g_autoptr (GVariant) owned_value = g_variant_ref_sink (value);
  g_autoptr (GVariant) renamed = g_variant_ref_sink (
      g_variant_is_of_type (owned_value, G_VARIANT_TYPE_VARDICT) ? rename_for_json (owned_value) : owned_value);
  g_autofree char *json = json_gvariant_serialize_data (renamed, NULL);

  /* JSON allows some characters in strings that a terminal would interpret, so escape those too. */
  for (const char *cursor = json; *cursor != '\0'; cursor = g_utf8_next_char (cursor))
    if (g_utf8_get_char (cursor) <= 0xffff && !is_safe_to_print (g_utf8_get_char (cursor)))
      printf ("\\u%04x", g_utf8_get_char (cursor));
    else
      fwrite (cursor, 1, g_utf8_next_char (cursor) - cursor, stdout);
  putchar ('\n');
}

static char *
format_cell (const Column *column, GVariant *values)
{
  g_autofree char *text = values_format (values, column->property);

  if (column->format == COLUMN_MILLISECONDS && !g_str_equal (text, "-"))
    return format_seconds ((double) values_get_number (values, column->property) / 1000);

  return escape_for_terminal (text);
}

static void
print_cells (const Column *columns, guint column_count, GPtrArray *cells)
{
  g_autofree int *widths = g_new0 (int, column_count);
  g_autoptr (GString) line = g_string_new (NULL);

  for (guint i = 0; i < cells->len; i++)
    widths[i % column_count] = MAX (widths[i % column_count], measure_text (cells->pdata[i]));

  for (guint i = 0; i < cells->len; i++)
    {
      int padding = widths[i % column_count] - measure_text (cells->pdata[i]);
      int left_padding = columns[i % column_count].format == COLUMN_TEXT ? 0 : padding;

      g_string_append_printf (line, "%*s%s%*s", left_padding, "", (char *) cells->pdata[i], padding - left_padding + 2,
                              "");
      if (i % column_count == column_count - 1)
        {
          puts (g_strchomp (line->str));
          g_string_truncate (line, 0);
        }
    }
}

/* Prints one row for each a{sv} in @objects. With @as_json it prints every property, not only @columns. */
void
print_table (const Column *columns, GPtrArray *objects, gboolean as_json)
{
  g_autoptr (GPtrArray) cells = g_ptr_array_new_with_free_func (g_free);

  if (as_json)
    {
      GVariantBuilder list = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("aa{sv}"));

      for (guint i = 0; i < objects->len; i++)
        g_variant_builder_add_value (&list, rename_for_json (objects->pdata[i]));
      print_json (g_variant_builder_end (&list));
      return;
    }

  for (const Column *column = columns; column->title != NULL; column++)
    g_ptr_array_add (cells, g_strdup (column->title));

  guint column_count = cells->len;

  for (guint i = 0; i < objects->len; i++)
    for (guint j = 0; j < column_count; j++)
      g_ptr_array_add (cells, format_cell (&columns[j], objects->pdata[i]));
  print_cells (columns, column_count, cells);
}
