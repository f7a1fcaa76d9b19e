/* The built-in functions and methods for text. Indexes and lengths are in characters, not bytes. */

#include "call-private.h"

#include <string.h>

constexpr int MAX_PAD_WIDTH = 1 << 20;
constexpr char WHITESPACE[] = " \t\n\v\f\r";

/* Creates a value from @text and frees @text. Returns NULL if @text is NULL. */
static DroverValue *
take_text (char *text)
{
  g_autofree char *owned_text = text;

  return owned_text != NULL ? drover_value_new_text (owned_text, -1) : NULL;
}

/* Converts to upper case if `variant` is set, otherwise to lower case. */
static DroverValue *
change_case (DroverCall *call)
{
  return take_text (call->variant ? g_utf8_strup (TEXT (0), -1) : g_utf8_strdown (TEXT (0), -1));
}

static DroverValue *
capitalize_words (DroverCall *call)
{
  GString *result = g_string_new (NULL);

  for (const char *cursor = TEXT (0); *cursor != '\0'; cursor = g_utf8_next_char (cursor))
    g_string_append_unichar (result, cursor == TEXT (0) || g_ascii_isspace (cursor[-1])
                                         ? g_unichar_toupper (g_utf8_get_char (cursor))
                                         : g_utf8_get_char (cursor));

  return take_text (g_string_free (result, FALSE));
}

static DroverValue *
trim_text (DroverCall *call)
{
  return take_text (g_strstrip (g_strdup (TEXT (0))));
}

/* If `variant` is set, collapses each run of whitespace to one space and trims. Otherwise removes line breaks. */
static DroverValue *
collapse_whitespace (DroverCall *call)
{
  g_auto (GStrv) words = g_strsplit_set (TEXT (0), call->variant ? WHITESPACE : "\r\n", -1);
  GString *result = g_string_new (NULL);

  for (char **word = words; *word != NULL; word++)
    if (**word != '\0')
      {
        if (call->variant && result->len > 0)
          g_string_append_c (result, ' ');
        g_string_append (result, *word);
      }

  return take_text (g_string_free (result, FALSE));
}

static DroverValue *
convert_to_text (DroverCall *call)
{
  return drover_value_new_text (TEXT (0), LENGTH (0));
}

static DroverValue *
count_characters (DroverCall *call)
{
  return drover_value_new_integer (g_utf8_strlen (TEXT (0), -1));
}

/* Java's substring (from, to), or charAt (from) if `variant` is set. */
static DroverValue *
get_substring (DroverCall *call)
{
  gint64 length = g_utf8_strlen (TEXT (0), -1);
  gint64 from, to = length;

  if (!drover_call_get_integer (call, 1, &from) || (call->count > 2 && !drover_call_get_integer (call, 2, &to)))
    return NULL;

  to = call->variant ? from + 1 : to;
  if (from < 0 || from > to || to > length)
    return drover_simple_fail (call->error, "range %d to %d is out of bounds for text of length %d", (int) from,
                               (int) to, (int) length);
  return take_text (g_utf8_substring (TEXT (0), from, to));
}

/* Camel's substring (head, tail) removes that many characters from each end. A single negative argument is `tail`. */
static DroverValue *
remove_ends (DroverCall *call)
{
  gint64 length = g_utf8_strlen (TEXT (0), -1);
  gint64 head, tail = 0;

  if (!drover_call_get_integer (call, 1, &head) || (call->count > 2 && !drover_call_get_integer (call, 2, &tail)))
    return NULL;

  gboolean is_tail = head < 0 && tail == 0;
  gint64 from = is_tail ? 0 : MIN (ABS (head), length);

  return take_text (g_utf8_substring (TEXT (0), from, MAX (from, length - ABS (is_tail ? head : tail))));
}

/* The variants of get_delimited_substring (). */
enum
{
  AFTER = 1,
  BEFORE = 2,
};

static DroverValue *
get_delimited_substring (DroverCall *call)
{
  const char *delimiter = call->variant & AFTER ? strstr (TEXT (0), TEXT (1)) : TEXT (0);

  if (delimiter == NULL)
    return NULL;

  const char *start = call->variant & AFTER ? delimiter + LENGTH (1) : delimiter;
  const char *end = call->variant & BEFORE ? strstr (start, TEXT (call->count - 1)) : TEXT (0) + LENGTH (0);

  return end != NULL ? drover_value_new_text (start, end - start) : NULL;
}

/* indexOf, or lastIndexOf if `variant` is set. */
static DroverValue *
find_substring (DroverCall *call)
{
  const char *match = call->variant ? g_strrstr (TEXT (0), TEXT (1)) : strstr (TEXT (0), TEXT (1));

  return drover_value_new_integer (match != NULL ? g_utf8_pointer_to_offset (TEXT (0), match) : -1);
}

static DroverValue *
matches_regex (DroverCall *call)
{
  return drover_value_new_boolean (
      g_regex_match_full (call->regex, TEXT (0), LENGTH (0), 0, G_REGEX_MATCH_DEFAULT, NULL, call->error));
}

/* The optional third argument is a separator, which is inserted only if neither of the others is null. */
static DroverValue *
concatenate_text (DroverCall *call)
{
  g_autoptr (GString) result = g_string_new_len (TEXT (0), LENGTH (0));

  if (call->count > 2 && call->arguments[0].value != NULL && call->arguments[1].value != NULL)
    g_string_append_len (result, TEXT (2), LENGTH (2));
  g_string_append_len (result, TEXT (1), LENGTH (1));
  return drover_value_new_text (result->str, result->len);
}

/* A negative width pads on the left. */
static DroverValue *
pad_text (DroverCall *call)
{
  const char *padding = call->count > 2 && LENGTH (2) > 0 ? TEXT (2) : " ";
  gint64 width;

  if (!drover_call_get_integer (call, 1, &width))
    return NULL;
  if (ABS (width) > MAX_PAD_WIDTH)
    return drover_simple_fail (call->error, "width %d exceeds the maximum of %d", (int) width, MAX_PAD_WIDTH);

  GString *result = g_string_new (width >= 0 ? TEXT (0) : "");

  for (gint64 length = g_utf8_strlen (TEXT (0), -1); length < ABS (width); length += g_utf8_strlen (padding, -1))
    g_string_append (result, padding);
  return take_text (g_string_free (g_string_append (result, width < 0 ? TEXT (0) : ""), FALSE));
}

/* Removes any enclosing quotes. If `variant` is set, then adds double quotes. */
static DroverValue *
change_quotes (DroverCall *call)
{
  const char *text = TEXT (0);
  gsize length = LENGTH (0);
  gboolean is_quoted = length >= 2 && (*text == '"' || *text == '\'') && text[length - 1] == *text;
  g_autofree char *unquoted = g_strndup (text + is_quoted, length - is_quoted - is_quoted);

  return take_text (call->variant ? g_strconcat ("\"", unquoted, "\"", NULL) : g_steal_pointer (&unquoted));
}

/* startsWith, or endsWith if `variant` is set. */
static DroverValue *
has_affix (DroverCall *call)
{
  return drover_value_new_boolean (call->variant ? g_str_has_suffix (TEXT (0), TEXT (1))
                                                 : g_str_has_prefix (TEXT (0), TEXT (1)));
}

/* Ignores case if `variant` is set. */
static DroverValue *
equals_text (DroverCall *call)
{
  g_autofree char *left = call->variant ? g_utf8_casefold (TEXT (0), -1) : g_strdup (TEXT (0));
  g_autofree char *right = call->variant ? g_utf8_casefold (TEXT (1), -1) : g_strdup (TEXT (1));

  return drover_value_new_boolean (call->arguments[1].value != NULL && g_str_equal (left, right));
}

/* The variants of matches_character_classes (). */
enum
{
  LETTERS = 1,
  DIGITS = 2,
};

static DroverValue *
matches_character_classes (DroverCall *call)
{
  const char *cursor = TEXT (0);

  while ((call->variant & LETTERS && g_unichar_isalpha (g_utf8_get_char (cursor)))
         || (call->variant & DIGITS && g_unichar_isdigit (g_utf8_get_char (cursor))))
    cursor = g_utf8_next_char (cursor);

  return drover_value_new_boolean (*cursor == '\0' && cursor > TEXT (0));
}

static DroverValue *
compute_hash (DroverCall *call)
{
  static const char *const algorithm_names[] = {
    [G_CHECKSUM_MD5] = "MD5",        [G_CHECKSUM_SHA1] = "SHA-1",     [G_CHECKSUM_SHA256] = "SHA-256",
    [G_CHECKSUM_SHA384] = "SHA-384", [G_CHECKSUM_SHA512] = "SHA-512",
  };

  for (gsize i = 0; i < G_N_ELEMENTS (algorithm_names); i++)
    if (g_ascii_strcasecmp (algorithm_names[i], call->count > 1 ? TEXT (1) : "SHA-256") == 0)
      return take_text (g_compute_checksum_for_string (i, TEXT (0), LENGTH (0)));

  return drover_simple_fail (call->error,
                             "unknown algorithm \"%.40s\"; expected MD5, SHA-1, SHA-256, SHA-384 or SHA-512", TEXT (1));
}

static DroverValue *
encode_base64 (DroverCall *call)
{
  return take_text (g_base64_encode ((const guchar *) TEXT (0), LENGTH (0)));
}

static DroverValue *
decode_base64 (DroverCall *call)
{
  gsize length;
  g_autofree guchar *data = g_base64_decode (TEXT (0), &length);
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, length);

  return drover_value_new_bytes (bytes);
}

#define FUNCTION DROVER_CALL_FUNCTION
#define METHOD DROVER_CALL_METHOD

const DroverCallee drover_text_callees[] = {
  { "uppercase", change_case, FUNCTION, .variant = TRUE },
  { "lowercase", change_case, FUNCTION },
  { "toUpperCase", change_case, METHOD, .variant = TRUE },
  { "toLowerCase", change_case, METHOD },
  { "capitalize", capitalize_words, FUNCTION },
  { "trim", trim_text, FUNCTION | METHOD },
  { "strip", trim_text, METHOD },
  { "normalizeWhitespace", collapse_whitespace, FUNCTION, .variant = TRUE },
  { "bodyOneLine", collapse_whitespace, FUNCTION },
  { "toString", convert_to_text, METHOD | DROVER_CALL_BYTES },
  { "substring", get_substring, METHOD, 1, 2 },
  { "charAt", get_substring, METHOD, 1, 1, TRUE },
  { "length", count_characters, FUNCTION },
  { "substring", remove_ends, FUNCTION | DROVER_CALL_RECEIVER_LAST, 1, 2 },
  { "substringAfter", get_delimited_substring, FUNCTION, 1, 1, AFTER },
  { "substringBefore", get_delimited_substring, FUNCTION, 1, 1, BEFORE },
  { "substringBetween", get_delimited_substring, FUNCTION, 2, 2, AFTER | BEFORE },
  { "indexOf", find_substring, METHOD, 1, 1 },
  { "lastIndexOf", find_substring, METHOD, 1, 1, TRUE },
  { "matches", matches_regex, METHOD | DROVER_CALL_REGEX | DROVER_CALL_ANCHORED_REGEX, 1, 1 },
  { "concat", concatenate_text, FUNCTION | DROVER_CALL_BYTES | DROVER_CALL_NULLABLE_RECEIVER, 1, 2 },
  { "concat", concatenate_text, METHOD | DROVER_CALL_BYTES, 1, 1 },
  { "pad", pad_text, FUNCTION, 1, 2 },
  { "quote", change_quotes, FUNCTION, .variant = TRUE },
  { "unquote", change_quotes, FUNCTION },
  { "startsWith", has_affix, METHOD, 1, 1 },
  { "endsWith", has_affix, METHOD, 1, 1, TRUE },
  { "equals", equals_text, METHOD, 1, 1 },
  { "equalsIgnoreCase", equals_text, METHOD, 1, 1, TRUE },
  { "isAlpha", matches_character_classes, FUNCTION | DROVER_CALL_NULLABLE_RECEIVER, .variant = LETTERS },
  { "isNumeric", matches_character_classes, FUNCTION | DROVER_CALL_NULLABLE_RECEIVER, .variant = DIGITS },
  { "isAlphaNumeric", matches_character_classes, FUNCTION | DROVER_CALL_NULLABLE_RECEIVER,
    .variant = LETTERS | DIGITS },
  { "hash", compute_hash, FUNCTION | DROVER_CALL_BYTES, 0, 1 },
  { "base64Encode", encode_base64, FUNCTION | DROVER_CALL_BYTES },
  { "base64Decode", decode_base64, FUNCTION },
  { NULL },
};
