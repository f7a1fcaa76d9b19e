/* ${date:COMMAND:PATTERN} and ${date-with-timezone:COMMAND:ZONE:PATTERN}. Translates Java date patterns to GLib's. */

#include "language/expression-private.h"

#include "config/text-private.h"

#include <stdckdint.h>
#include <string.h>

/* GLib has no conversion specifier for milliseconds, nor for a zone offset that is "Z" in UTC. These control bytes mark
 * those fields in the format, and are replaced after formatting. */
#define MILLISECONDS_MARKER "\001\001\001"
#define ZONE_MARKER "\002"

static const struct
{
  const char *java;
  const char *glib;
} conversions[] = {
  { "yyyy", "%Y" },
  { "yy", "%y" },
  { "y", "%Y" },
  { "MMMM", "%B" },
  { "MMM", "%b" },
  { "MM", "%m" },
  { "M", "%-m" },
  { "dd", "%d" },
  { "d", "%-d" },
  { "HH", "%H" },
  { "H", "%-H" },
  { "hh", "%I" },
  { "h", "%-I" },
  { "mm", "%M" },
  { "m", "%-M" },
  { "ss", "%S" },
  { "s", "%-S" },
  { "SSS", MILLISECONDS_MARKER },
  { "a", "%p" },
  { "EEEE", "%A" },
  { "EEE", "%a" },
  { "E", "%a" },
  { "zzz", "%Z" },
  { "z", "%Z" },
  { "Z", "%z" },
  { "DDD", "%j" },
  { "D", "%-j" },
  { "YYYY", "%G" },
  { "ww", "%V" },
  { "u", "%u" },
  { "EE", "%a" },
  { "XXX", ZONE_MARKER "%:z" },
  { "XX", ZONE_MARKER "%z" },
  { "X", ZONE_MARKER "%:::z" },
};

/* Caches the formatted text of the most recent second, because many messages arrive in each second. */
typedef struct
{
  GTimeZone *zone;
  GMutex lock;
  gint64 second; /* lock: Unix time of `text` */
  GString *text; /* lock: still contains MILLISECONDS_MARKER; NULL until first use */
} DateCache;

static void
date_cache_free (gpointer data)
{
  DateCache *self = data;

  g_time_zone_unref (self->zone);
  g_mutex_clear (&self->lock);
  if (self->text != NULL)
    g_string_free (self->text, TRUE);
  g_free (self);
}

/* Formats @second into self->text. Returns FALSE if it is out of range. The caller holds self->lock. */
static gboolean
update_cache_locked (DateCache *self, gint64 second, const char *format)
{
  static const char *const utc_offsets[] = { ZONE_MARKER "+00:00", ZONE_MARKER "+0000", ZONE_MARKER "+00" };
  g_autoptr (GDateTime) utc_time = g_date_time_new_from_unix_utc (second);
  g_autoptr (GDateTime) time = utc_time != NULL ? g_date_time_to_timezone (utc_time, self->zone) : NULL;
  g_autofree char *formatted = time != NULL ? g_date_time_format (time, format) : NULL;

  if (formatted == NULL)
    return FALSE;

  self->second = second;
  self->text = self->text != NULL ? g_string_assign (self->text, formatted) : g_string_new (formatted);
  for (gsize i = 0; i < G_N_ELEMENTS (utc_offsets) && g_date_time_get_utc_offset (time) == 0; i++)
    g_string_replace (self->text, utc_offsets[i], "Z", 0);
  g_string_replace (self->text, ZONE_MARKER, "", 0);
  return TRUE;
}

/* operands[0] gives a Unix time and immediates[0] an offset to it, both in milliseconds. `value` is the GLib format,
 * and `data` is the DateCache. */
static gboolean
format_date (DroverExpression *self, DroverExchange *exchange, DroverOperand *result, GError **error)
{
  DateCache *cache = self->data;
  g_autoptr (DroverValue) timestamp = NULL;
  gint64 milliseconds;

  if (!drover_expression_evaluate (self->operands->pdata[0], exchange, &timestamp, error))
    return FALSE;
  if (!drover_value_get_integer (timestamp, &milliseconds)
      || ckd_add (&milliseconds, milliseconds, self->immediates[0]))
    return drover_simple_fail (error, "date: \"%.40s\" is not a valid Unix time in milliseconds",
                               timestamp != NULL ? timestamp->text : "null")
           != NULL;

  int fraction = (int) (milliseconds % 1000 + 1000) % 1000;
  gint64 second = milliseconds / 1000 - (milliseconds % 1000 < 0);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&cache->lock);

  if ((cache->text == NULL || cache->second != second) && !update_cache_locked (cache, second, self->value->text))
    return drover_simple_fail (error, "date: Unix time %" G_GINT64_FORMAT " ms is out of range", milliseconds) != NULL;

  DroverValue *value = drover_value_new_text (cache->text->str, cache->text->len);
  const char digits[] = { '0' + fraction / 100, '0' + fraction / 10 % 10, '0' + fraction % 10 };

  for (char *cursor = value->text; (cursor = strstr (cursor, MILLISECONDS_MARKER)) != NULL;)
    cursor = mempcpy (cursor, digits, sizeof digits);
  return drover_operand_take_value (result, value);
}

/* Returns GLib's specifier for a run of @length Java pattern letters, or NULL if there is none. */
static const char *
find_specifier (const char *letters, gsize length)
{
  for (gsize i = 0; i < G_N_ELEMENTS (conversions); i++)
    if (strlen (conversions[i].java) == length && strncmp (conversions[i].java, letters, length) == 0)
      return conversions[i].glib;

  return NULL;
}

static DroverValue *
convert_pattern (const char *pattern, GError **error)
{
  g_autoptr (GString) format = g_string_new (NULL);
  gboolean is_quoted = FALSE;

  if (!g_utf8_validate (pattern, -1, NULL))
    return drover_simple_fail (error, "date pattern is not valid UTF-8");

  for (const char *cursor = pattern; *cursor != '\0'; cursor++)
    {
      gsize length = strspn (cursor, (char[]){ *cursor, '\0' });

      if (*cursor == '\'' && length == 1)
        is_quoted = !is_quoted;
      else if (*cursor == '\'')
        g_string_append_c (format, *cursor++);
      else if (is_quoted || !g_ascii_isalpha (*cursor))
        g_string_append_len (format, *cursor == '%' ? "%%" : cursor, *cursor == '%' ? 2 : 1);
      else if (find_specifier (cursor, length) == NULL)
        return drover_simple_fail (
            error, "\"%.*s\" is not supported in date pattern \"%s\"; enclose literal letters in 'quotes'",
            (int) length, cursor, pattern);
      else
        {
          g_string_append (format, find_specifier (cursor, length));
          cursor += length - 1;
        }
    }

  return drover_value_new_text (format->str, format->len);
}

/* Removes trailing offsets, such as the -24h of now-24h, from @command. Returns their sum in milliseconds. */
static gint64
extract_offsets (char *command)
{
  gint64 sum = 0;
  gint64 offset;

  for (char *cursor = command + strlen (command); cursor-- > command;)
    if (*cursor == '+' || *cursor == '-')
      {
        if (!g_ascii_isdigit (cursor[1]) || !drover_parse_duration (cursor + 1, &offset, NULL))
          break;
        sum += (*cursor == '-' ? -offset : offset) / 1000;
        *cursor = '\0';
      }

  return sum;
}

/* @text is COMMAND[:PATTERN], or COMMAND:ZONE[:PATTERN] if @has_zone is set. */
DroverExpression *
drover_simple_compile_date (const char *text, gboolean has_zone, GError **error)
{
  g_auto (GStrv) fields = g_strsplit (text, ":", 2 + has_zone);
  guint count = g_strv_length (fields);

  if (count < 1u + has_zone)
    return drover_simple_fail (
        error,
        "invalid date arguments \"%s\"; expected date:COMMAND:PATTERN or date-with-timezone:COMMAND:ZONE:PATTERN",
        text);

  g_autoptr (DroverExpression) self = drover_expression_new (
      format_date, convert_pattern (count > 1u + has_zone ? fields[count - 1] : "EEE MMM dd HH:mm:ss zzz yyyy", error));

  if (self->value == NULL)
    return NULL;

  self->immediates[0] = extract_offsets (fields[0]);

  GTimeZone *zone = has_zone ? g_time_zone_new_identifier (fields[1]) : g_time_zone_new_local ();

  if (zone == NULL)
    return drover_simple_fail (error, "unknown time zone \"%s\"", fields[1]);
  self->data = g_memdup2 (&(DateCache){ zone }, sizeof (DateCache));
  self->free_data = date_cache_free;
  g_mutex_init (&((DateCache *) self->data)->lock);

  const char *function = g_str_equal (fields[0], "now")    ? "date:millis"
                         : g_str_equal (fields[0], "file") ? "file:modified"
                                                           : fields[0];

  if (function == fields[0] && strchr (function, '.') == NULL)
    return drover_simple_fail (
        error, "date:%s is not supported; expected now, file, header.NAME, variable.NAME or exchangeProperty.NAME",
        function);

  DroverExpression *time = drover_simple_compile_function (function, error);

  if (time == NULL)
    return NULL;
  drover_expression_add_operand (self, time);
  return g_steal_pointer (&self);
}
