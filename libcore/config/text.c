/* Matches option names in any spelling, and parses option values: booleans, numbers, durations and choices. */

#include "text-private.h"

#include <drover/base/drover-error.h>
#include <string.h>

/* 1,000 years, so that adding a duration to any clock value cannot overflow. */
constexpr gint64 MAX_DURATION_US = 1000 * 366 * G_TIME_SPAN_DAY;

static gboolean
is_separator (char character)
{
  return character == '-' || character == '_' || character == '.';
}

/* Returns the rest of @name after @prefix, or NULL unless @prefix matches up to a word boundary. Letter case and
 * separators are ignored, so poolSize, pool-size and POOL_SIZE are equal. A space terminates @prefix. */
const char *
drover_name_skip_prefix (const char *name, const char *prefix)
{
  for (; *prefix != '\0' && *prefix != ' '; prefix++)
    {
      if (is_separator (*prefix))
        continue;
      while (is_separator (*name))
        name++;
      if (g_ascii_tolower (*name) != g_ascii_tolower (*prefix))
        return NULL;
      name++;
    }

  if (is_separator (*name))
    return name + 1;

  return *name == '\0' || *name == '[' ? name : NULL;
}

gboolean
drover_name_equal (const char *left, const char *right)
{
  const char *rest = drover_name_skip_prefix (left, right);

  return rest != NULL && *rest == '\0';
}

/* Returns the index of @name in the space-separated @names, or -1. */
int
drover_name_find (const char *name, const char *names)
{
  for (int index = 0; names != NULL; index++)
    {
      if (drover_name_equal (name, names))
        return index;

      names = strchr (names, ' ');
      names = names != NULL ? names + 1 : NULL;
    }

  return -1;
}

/* Returns a copy of @text without surrounding whitespace and one pair of quotes. */
static char *
strip_quotes (const char *text)
{
  char *stripped = g_strstrip (g_strdup (text));
  gsize length = strlen (stripped);

  if (length >= 2 && (stripped[0] == '"' || stripped[0] == '\'') && stripped[length - 1] == stripped[0])
    {
      stripped[0] = stripped[length - 1] = ' ';
      g_strstrip (stripped);
    }

  return stripped;
}

static gboolean
fail_invalid_value (GError **error, const char *text, const char *expected)
{
  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "\"%s\" is not %s", text, expected);
  return FALSE;
}

gboolean
drover_parse_boolean (const char *text, gboolean *value, GError **error)
{
  g_autofree char *stripped = strip_quotes (text);
  int index = drover_name_find (stripped, "false true no yes off on");

  if (index < 0)
    return fail_invalid_value (error, text, "true or false");

  *value = index % 2;
  return TRUE;
}

gboolean
drover_parse_integer (const char *text, gint64 minimum, gint64 maximum, gint64 *value, GError **error)
{
  g_autofree char *stripped = strip_quotes (text);
  g_autoptr (GError) cause = NULL;

  if (g_ascii_string_to_signed (stripped, 10, minimum, maximum, value, &cause))
    return TRUE;

  if (cause->code != G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS)
    return fail_invalid_value (error, text, "an integer");

  g_autofree char *range = g_strdup_printf ("between %" G_GINT64_FORMAT " and %" G_GINT64_FORMAT, minimum, maximum);

  return fail_invalid_value (error, text, range);
}

/* Returns whether @text can only be a duration with units, and not a plain number. */
gboolean
drover_has_duration_unit (const char *text)
{
  return strpbrk (text, G_CSET_a_2_z G_CSET_A_2_Z) != NULL;
}

/* Parses 500 (milliseconds), 5s or 1m30s. Units must be in decreasing order. */
gboolean
drover_parse_duration (const char *text, gint64 *microseconds, GError **error)
{
  static const struct
  {
    const char *names;
    gint64 microseconds;
  } units[] = {
    { "d day days", G_TIME_SPAN_DAY },
    { "h hour hours", G_TIME_SPAN_HOUR },
    { "m min minute minutes", G_TIME_SPAN_MINUTE },
    { "s sec second seconds", G_TIME_SPAN_SECOND },
    { "ms millis", G_TIME_SPAN_MILLISECOND },
  };
  static const char expected[] = "a duration, such as 500 (milliseconds), 5s or 1m30s";
  g_autofree char *stripped = strip_quotes (text);
  gint64 total = 0;
  gsize unit = 0;

  if (g_ascii_string_to_signed (stripped, 10, -MAX_DURATION_US / 1000, MAX_DURATION_US / 1000, &total, NULL))
    {
      *microseconds = total * 1000;
      return TRUE;
    }

  char *cursor = stripped;

  do
    {
      if (!g_ascii_isdigit (*cursor))
        return fail_invalid_value (error, text, expected);

      guint64 count = g_ascii_strtoull (cursor, &cursor, 10);

      cursor += strspn (cursor, " ");

      gsize length = strspn (cursor, G_CSET_a_2_z G_CSET_A_2_Z);
      g_autofree char *name = g_strndup (cursor, length);

      while (unit < G_N_ELEMENTS (units) && drover_name_find (name, units[unit].names) < 0)
        unit++;
      if (unit == G_N_ELEMENTS (units) || count > (guint64) ((MAX_DURATION_US - total) / units[unit].microseconds))
        return fail_invalid_value (error, text, expected);

      total += (gint64) count * units[unit++].microseconds;
      cursor += length + strspn (cursor + length, " ");
    }
  while (*cursor != '\0');

  *microseconds = total;
  return TRUE;
}

gboolean
drover_parse_choice (const char *text, const char *choices, int *index, GError **error)
{
  g_autofree char *stripped = strip_quotes (text);

  *index = drover_name_find (stripped, choices);
  if (*index >= 0)
    return TRUE;

  g_auto (GStrv) valid_names = g_strsplit (choices, " ", -1);
  g_autofree char *message = drover_describe_unknown ("value", stripped, (const char *const *) valid_names);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, message);
  return FALSE;
}

static gboolean
parse_enum (const char *text, GEnumClass *enumeration, GValue *value, GError **error)
{
  g_autoptr (GString) choices = g_string_new (NULL);
  int index;

  for (guint i = 0; i < enumeration->n_values; i++)
    g_string_append_printf (choices, "%s%s", i > 0 ? " " : "", enumeration->values[i].value_nick);

  if (!drover_parse_choice (text, choices->str, &index, error))
    return FALSE;

  g_value_set_enum (value, enumeration->values[index].value);
  return TRUE;
}

static gboolean
get_integer_range (GParamSpec *property, gint64 *minimum, gint64 *maximum)
{
#define RETURN_RANGE_IF(KIND)                                                                                          \
  if (G_IS_PARAM_SPEC_##KIND (property))                                                                               \
    {                                                                                                                  \
      *minimum = (gint64) G_PARAM_SPEC_##KIND (property)->minimum;                                                     \
      *maximum = (gint64) MIN ((guint64) G_PARAM_SPEC_##KIND (property)->maximum, G_MAXINT64);                         \
      return TRUE;                                                                                                     \
    }
  RETURN_RANGE_IF (INT)
  RETURN_RANGE_IF (UINT)
  RETURN_RANGE_IF (INT64)
  RETURN_RANGE_IF (UINT64)
#undef RETURN_RANGE_IF
  return FALSE;
}

static gboolean
parse_double (const char *text, GParamSpecDouble *property, GValue *value, GError **error)
{
  g_autofree char *stripped = strip_quotes (text);
  g_autofree char *range = g_strdup_printf ("a number between %g and %g", property->minimum, property->maximum);
  char *end;
  double number = g_ascii_strtod (stripped, &end);

  if (end == stripped || *end != '\0' || !(number >= property->minimum && number <= property->maximum))
    return fail_invalid_value (error, text, range);

  g_value_set_double (value, number);
  return TRUE;
}

/**
 * drover_parse_property:
 * @text: a value as written in an option file
 * @property: the property that it is for
 * @value: (out caller-allocates): is initialized to the type of @property, and receives the value
 * @error: return location for a %DROVER_ERROR_INVALID that describes the accepted values
 *
 * Parses a property value with the syntax of option files. Thread-safe.
 *
 * Returns: whether @text is a valid value for @property
 *
 * Since: 0.1
 */
gboolean
drover_parse_property (const char *text, GParamSpec *property, GValue *value, GError **error)
{
  g_auto (GValue) int64_value = G_VALUE_INIT;
  gint64 minimum, maximum, number;
  gboolean boolean_value;

  g_value_init (value, property->value_type);

  if (G_IS_PARAM_SPEC_ENUM (property))
    return parse_enum (text, G_PARAM_SPEC_ENUM (property)->enum_class, value, error);

  if (G_IS_PARAM_SPEC_DOUBLE (property))
    return parse_double (text, G_PARAM_SPEC_DOUBLE (property), value, error);

  if (G_IS_PARAM_SPEC_STRING (property))
    g_value_set_string (value, text);
  else if (G_IS_PARAM_SPEC_BOOLEAN (property))
    {
      if (!drover_parse_boolean (text, &boolean_value, error))
        return FALSE;
      g_value_set_boolean (value, boolean_value);
    }
  else if (get_integer_range (property, &minimum, &maximum))
    {
      g_autofree char *milliseconds = NULL;

      if (property->flags & DROVER_PARAM_MILLISECONDS)
        {
          if (!drover_parse_duration (text, &number, error))
            return FALSE;
          text = milliseconds = g_strdup_printf ("%" G_GINT64_FORMAT, number / 1000);
        }

      if (!drover_parse_integer (text, minimum, maximum, &number, error))
        return FALSE;
      g_value_set_int64 (g_value_init (&int64_value, G_TYPE_INT64), number);
      g_value_transform (&int64_value, value);
    }
  else
    return fail_invalid_value (error, text, "usable here: this property can be set only from code");

  return TRUE;
}

/**
 * drover_parse_regex:
 * @text: a user-supplied regular expression
 * @flags: as for g_regex_new()
 * @error: return location for an error
 *
 * Like g_regex_new(), but first checks that @text is UTF-8, because g_regex_new() can crash otherwise. The strings
 * matched against the result must be UTF-8 too. Thread-safe.
 *
 * Returns: (transfer full): the compiled expression, or %NULL on error
 *
 * Since: 0.1
 */
GRegex *
drover_parse_regex (const char *text, GRegexCompileFlags flags, GError **error)
{
  g_return_val_if_fail (text != NULL, NULL);

  if (g_utf8_validate (text, -1, NULL))
    return g_regex_new (text, flags, G_REGEX_MATCH_DEFAULT, error);

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, "a regular expression must be UTF-8");
  return NULL;
}
