/* Writes Prometheus's text exposition format. */

#include "exposition.h"

#include <math.h>

/* 2^53: a double represents every integer up to this exactly. */
constexpr double MAX_EXACT_INTEGER = 9007199254740992.0;

void
exposition_append_text (GString *text, const char *value)
{
  while (*value != '\0')
    {
      gunichar character = g_utf8_get_char_validated (value, -1);
      gboolean is_plain = g_unichar_validate (character) && (!g_unichar_iscntrl (character) || character == '\n');
      gssize length = is_plain ? g_utf8_next_char (value) - value : 1;

      if (is_plain)
        g_string_append_len (text, value, length);
      else
        g_string_append_printf (text, "\\x%02x", (guchar) *value);
      value += length;
    }
}

static void
append_escaped (GString *text, const char *value)
{
  g_autoptr (GString) plain = g_string_new (NULL);

  exposition_append_text (plain, value);
  for (const char *cursor = plain->str; *cursor != '\0'; cursor++)
    {
      if (strchr ("\\\"\n", *cursor) != NULL)
        g_string_append_c (text, '\\');
      g_string_append_c (text, *cursor == '\n' ? 'n' : *cursor);
    }
}

char *
exposition_format_labels (const char *name, ...)
{
  GString *text = g_string_new (NULL);
  va_list arguments;

  va_start (arguments, name);
  for (; name != NULL; name = va_arg (arguments, const char *))
    {
      g_string_append_printf (text, "%s%s=\"", text->len > 0 ? "," : "", name);
      append_escaped (text, va_arg (arguments, const char *));
      g_string_append_c (text, '"');
    }
  va_end (arguments);

  return g_string_free (text, FALSE);
}

void
exposition_begin_family (Exposition *self, const char *name, const char *type, const char *help)
{
  self->family = name;
  g_string_append_printf (self->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static const char *
format_number (char buffer[G_ASCII_DTOSTR_BUF_SIZE], double value)
{
  if (isinf (value))
    return "+Inf";
  if (value > MAX_EXACT_INTEGER || value != (double) (gint64) value)
    return g_ascii_formatd (buffer, G_ASCII_DTOSTR_BUF_SIZE, "%.15g", value);

  g_snprintf (buffer, G_ASCII_DTOSTR_BUF_SIZE, "%" G_GINT64_FORMAT, (gint64) value);
  return buffer;
}

static void
add_sample (Exposition *self, const char *suffix, const char *labels, const char *more_labels, double value)
{
  gboolean has_labels = *labels != '\0' || *more_labels != '\0';
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];
  const char *parts[] = {
    self->family,
    suffix,
    has_labels ? "{" : "",
    labels,
    *labels != '\0' && *more_labels != '\0' ? "," : "",
    more_labels,
    has_labels ? "} " : " ",
    format_number (buffer, value),
    "\n",
  };

  for (gsize i = 0; i < G_N_ELEMENTS (parts); i++)
    g_string_append (self->text, parts[i]);
}

void
exposition_add (Exposition *self, const char *labels, const char *more_labels, double value)
{
  add_sample (self, "", labels, more_labels, value);
}

static const char *
get_bound_label (guint bucket)
{
  static char *labels[DROVER_HISTOGRAM_BUCKETS];
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];

  if (g_once_init_enter (&labels[bucket]))
    g_once_init_leave (&labels[bucket], exposition_format_labels (
                                            "le", format_number (buffer, drover_histogram_get_bound (bucket)), NULL));

  return labels[bucket];
}

void
exposition_add_histogram (Exposition *self, const char *labels, const DroverHistogram *histogram)
{
  guint64 count = 0;

  for (guint bucket = 0; bucket < DROVER_HISTOGRAM_BUCKETS; bucket++)
    {
      count += histogram->buckets[bucket];
      add_sample (self, "_bucket", labels, get_bound_label (bucket), (double) count);
    }

  add_sample (self, "_sum", labels, "", histogram->sum);
  add_sample (self, "_count", labels, "", (double) count);
}
