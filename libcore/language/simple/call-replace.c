/* The built-ins replace, replaceAll and replaceFirst. Matches are often only a few bytes apart, where the overhead of
 * calling memmem () and memcpy () would dominate, so short searches and copies are inlined. */

#include "call-private.h"

#include "message/value-limits-private.h"

#include <string.h>

/* The length up to which a copy is inlined. It also bounds the number of inlined search steps. */
constexpr gsize MAX_INLINE_BYTES = 16;

/* A growable buffer for the result. */
typedef struct
{
  char *bytes;
  gsize length;
  gsize capacity;
  gboolean is_too_large; /* bytes were dropped, because they exceeded the limit on a value */
} OutputBuffer;

/* A short copy is two fixed-size moves that may overlap, or three single bytes. */
static inline void
append_bytes (OutputBuffer *self, const char *bytes, gsize length)
{
  if (G_UNLIKELY (self->length + length >= self->capacity))
    {
      if ((self->is_too_large |= !drover_is_value_size_allowed (self->length + length)))
        return;
      self->bytes = g_realloc (self->bytes, self->capacity = (self->length + length) * 3 / 2 + MAX_INLINE_BYTES);
    }

  char *destination = self->bytes + self->length;

  if (length > MAX_INLINE_BYTES)
    memcpy (destination, bytes, length);
  else if (length >= 8)
    memcpy (destination, bytes, 8), memcpy (destination + length - 8, bytes + length - 8, 8);
  else if (length >= 4)
    memcpy (destination, bytes, 4), memcpy (destination + length - 4, bytes + length - 4, 4);
  else if (length > 0)
    destination[0] = bytes[0], destination[length / 2] = bytes[length / 2], destination[length - 1] = bytes[length - 1];
  self->length += length;
}

/* Returns the content of @self followed by the receiver from @tail_offset on. Frees the storage of @self. */
static DroverValue *
finish_result (OutputBuffer self, DroverCall *call, gsize tail_offset)
{
  g_autofree char *bytes = self.bytes;

  if (self.is_too_large)
    {
      g_clear_error (call->error);
      drover_fail_value_size ("the result", call->error);
      return NULL;
    }

  DroverValue *value = drover_value_allocate (DROVER_VALUE_TYPE_TEXT, self.length + LENGTH (0) - tail_offset);

  if (bytes != NULL)
    memcpy (value->text, bytes, self.length);
  memcpy (value->text + self.length, TEXT (0) + tail_offset, LENGTH (0) - tail_offset);
  return value;
}

static inline guint64
read_word (const char *bytes)
{
  guint64 word;

  memcpy (&word, bytes, sizeof word);
  return GUINT64_FROM_LE (word);
}

/* A literal to search for. */
typedef struct
{
  const char *text;
  gsize length;
  guint64 prefix;      /* the first 8 bytes of `text` at most, as a little-endian word */
  guint64 prefix_mask; /* selects the bytes of `prefix` that are in use */
} LiteralPattern;

/* Returns the first match between @cursor and @end, or NULL. Scans a few words inline for the pattern's first byte
 * (SWAR zero-byte detection), then falls back to memmem (). */
static inline const char *
find_literal (const LiteralPattern *pattern, const char *cursor, const char *end)
{
  const guint64 ones = 0x0101010101010101;

  for (guint step = 0; step < MAX_INLINE_BYTES / 4 && end - cursor >= 16; step++)
    {
      guint64 difference = read_word (cursor) ^ (guint8) pattern->prefix * ones;
      guint64 candidates = (difference - ones) & ~difference & 0x80 * ones;

      cursor += candidates != 0 ? __builtin_ctzll (candidates) / 8 : 7;
      if ((read_word (cursor) & pattern->prefix_mask) == pattern->prefix
          && (pattern->length <= 8 || strncmp (cursor, pattern->text, pattern->length) == 0))
        return cursor;
      cursor++;
    }

  return memmem (cursor, end - cursor, pattern->text, pattern->length);
}

static DroverValue *
replace_literal (DroverCall *call)
{
  const DroverArgument replacement = call->arguments[2];
  const char *tail = TEXT (0);
  const char *end = tail + LENGTH (0);
  LiteralPattern pattern = { TEXT (1), LENGTH (1) };
  OutputBuffer result = { NULL };

  for (gsize i = 0; i < MIN (pattern.length, 8); i++)
    {
      pattern.prefix |= (guint64) (guint8) pattern.text[i] << 8 * i;
      pattern.prefix_mask |= (guint64) 0xff << 8 * i;
    }

  for (const char *found; pattern.length > 0 && (found = find_literal (&pattern, tail, end)) != NULL;
       tail = found + pattern.length)
    {
      append_bytes (&result, tail, found - tail);
      append_bytes (&result, replacement.text, replacement.length);
    }

  return finish_result (result, call, tail - TEXT (0));
}

/* Appends the replacement argument, in Java's syntax: $1 is a capture group, and a backslash escapes a character. */
static void
append_replacement (OutputBuffer *result, DroverCall *call, const GMatchInfo *match)
{
  int start, end;

  for (const char *cursor = TEXT (2); *cursor != '\0'; cursor++)
    if (*cursor != '$' || !g_ascii_isdigit (cursor[1]))
      append_bytes (result, *cursor == '\\' && cursor[1] != '\0' ? ++cursor : cursor, 1);
    else if (g_match_info_fetch_pos (match, *++cursor - '0', &start, &end) && start >= 0 && end > start)
      append_bytes (result, TEXT (0) + start, end - start);
}

/* replaceAll, or replaceFirst if `variant` is set. */
static DroverValue *
replace_matches (DroverCall *call)
{
  g_autoptr (GMatchInfo) match = NULL;
  OutputBuffer result = { NULL };
  int tail = 0, start, end;

  for (gboolean found =
           g_regex_match_full (call->regex, TEXT (0), LENGTH (0), 0, G_REGEX_MATCH_DEFAULT, &match, call->error);
       found && g_match_info_fetch_pos (match, 0, &start, &end);
       found = !call->variant && g_match_info_next (match, call->error))
    {
      append_bytes (&result, TEXT (0) + tail, MAX (start - tail, 0));
      append_replacement (&result, call, match);
      tail = end;
    }

  return finish_result (result, call, tail);
}

const DroverCallee drover_replace_callees[] = {
  { "replace", replace_literal, DROVER_CALL_FUNCTION | DROVER_CALL_METHOD | DROVER_CALL_RECEIVER_LAST, 2, 2 },
  { "replaceAll", replace_matches, DROVER_CALL_METHOD | DROVER_CALL_REGEX, 2, 2 },
  { "replaceFirst", replace_matches, DROVER_CALL_METHOD | DROVER_CALL_REGEX, 2, 2, TRUE },
  { NULL },
};
