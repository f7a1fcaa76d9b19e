/* A streaming scanner that finds literals, regexes and XML tags in a value or a file. */

#include "scanner-private.h"

#include "message/value-limits-private.h"

#include <drover/base/drover-error.h>
#include <drover/executor/drover-blocking.h>
#include <drover/message/drover-value-unstable.h>
#include <errno.h>
#include <string.h>

constexpr gsize MIN_READ_BYTES = 64 * 1024;

/* Sets @error from errno, and returns FALSE. */
static gboolean
set_read_error (DroverScanner *self, GError **error)
{
  int saved_errno = errno;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "cannot read %s: %s", self->value->text,
               g_strerror (saved_errno));
  return FALSE;
}

/* @self must be zeroed. A NULL @value is scanned as empty text. */
gboolean
drover_scanner_open (DroverScanner *self, DroverValue *value, GError **error)
{
  if (drover_value_is_encoded (value) && (value = drover_value_decode (value, error)) == NULL)
    return FALSE;

  self->value = value != NULL ? drover_value_ref (value) : drover_value_new_text ("", 0);
  if (self->value->type != DROVER_VALUE_TYPE_FILE)
    return TRUE;

  self->buffer = g_string_new (NULL);
  self->stream = fopen (self->value->text, "rbe");
  return self->stream != NULL || set_read_error (self, error);
}

void
drover_scanner_clear (DroverScanner *self)
{
  drover_value_unref (self->value);
  g_clear_pointer (&self->stream, fclose);
  if (self->buffer != NULL)
    g_string_free (self->buffer, TRUE);
}

/* Sets @error, and returns NULL. */
static gpointer
fail_token_size (DroverScanner *self, GError **error)
{
  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
               "%s has no delimiter within %zu bytes (drover.main.max-token-size)", self->value->text,
               load_relaxed (&drover_max_token_size));
  return NULL;
}

/* Discards the consumed bytes and reads more. The buffer doubles, up to the token limit, so that rescanning a long part
 * takes linear time in total. Returns NULL with @error set on failure. */
static gpointer
refill_buffer (gpointer data, GError **error)
{
  DroverScanner *self = data;
  gsize unconsumed_length = g_string_erase (self->buffer, 0, self->position)->len;
  gsize max_length = MAX (load_relaxed (&drover_max_token_size), unconsumed_length);
  gsize read_size = MAX (MIN_READ_BYTES, MIN (unconsumed_length, max_length - unconsumed_length));

  self->position = 0;
  g_string_set_size (self->buffer, unconsumed_length + read_size);

  gsize bytes_read = fread (self->buffer->str + unconsumed_length, 1, read_size, self->stream);
  gboolean succeeded = ferror (self->stream)
                           ? set_read_error (self, error)
                           : drover_value_check_file_version (self->value, fileno (self->stream), error);

  g_string_truncate (self->buffer, unconsumed_length + bytes_read);
  if (bytes_read < read_size)
    g_clear_pointer (&self->stream, fclose);
  return succeeded ? self : NULL;
}

/* Searches the unconsumed bytes from @start_offset to @available, and sets @found if there is a match. Until end of
 * file, a match that reaches the end of the buffer is ignored, because more input could extend it. */
static gboolean
search_regex (DroverScanner *self, GRegex *regex, gsize start_offset, gsize available, DroverSpan *found,
              GError **error)
{
  GRegexMatchFlags flags = G_REGEX_MATCH_NOTEMPTY | (self->stream != NULL ? G_REGEX_MATCH_PARTIAL_HARD : 0);
  g_autoptr (GMatchInfo) info = NULL;
  GError *local_error = NULL;
  int start, end;

  if (g_regex_match_full (regex, drover_scanner_peek (self) + start_offset, MIN (available - start_offset, G_MAXINT), 0,
                          flags, &info, &local_error)
      && g_match_info_fetch_pos (info, 0, &start, &end))
    *found = (DroverSpan){ start_offset + start, start_offset + end };

  if (local_error != NULL)
    g_propagate_error (error, local_error);
  return local_error == NULL;
}

/* Finds the first @pattern at or after @start_offset. Returns FALSE on an error; finding no match is not an error. */
gboolean
drover_scanner_find (DroverScanner *self, const DroverScanPattern *pattern, gsize start_offset, DroverSpan *found,
                     GError **error)
{
  for (;;)
    {
      const char *bytes = drover_scanner_peek (self);
      gsize available = (self->buffer != NULL ? self->buffer->len : self->value->length) - self->position;
      const char *literal_match =
          pattern->regex == NULL && !pattern->is_tag
              ? memmem (bytes + start_offset, available - start_offset, pattern->text, pattern->length)
              : NULL;

      *found = literal_match != NULL ? (DroverSpan){ literal_match - bytes, literal_match - bytes + pattern->length }
                                     : (DroverSpan){ available, available };
      if (pattern->regex != NULL && !search_regex (self, pattern->regex, start_offset, available, found, error))
        return FALSE;
      if (pattern->is_tag && !drover_find_xml_tag (bytes, start_offset, available, pattern, found)
          && self->stream == NULL)
        {
          g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                               "XML input ends inside a tag, a comment or CDATA");
          return FALSE;
        }
      if (G_UNLIKELY (found->start > load_relaxed (&drover_max_token_size)) && self->buffer != NULL)
        return fail_token_size (self, error) != NULL;
      if (found->start < found->end || self->stream == NULL)
        return TRUE;
      if (drover_run_blocking (refill_buffer, self, error) == NULL)
        return FALSE;
    }
}

/* Returns the text before the next @delimiter, and consumes both. Returns NULL at the end, or with @error set. As in
 * Java's Scanner, a leading or trailing delimiter does not produce an empty part. */
DroverValue *
drover_scanner_read_delimited (DroverScanner *self, const DroverScanPattern *delimiter, GError **error)
{
  gboolean is_first = self->position == 0;
  DroverSpan found;

  if (!drover_scanner_find (self, delimiter, 0, &found, error) || found.end == 0)
    return NULL;

  const char *part = drover_scanner_peek (self);

  self->position += found.end;
  return is_first && found.start == 0 ? drover_scanner_read_delimited (self, delimiter, error)
                                      : drover_value_new_text (part, found.start);
}
