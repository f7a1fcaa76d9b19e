/* Finds tags by name without parsing the XML, so that each part is a byte-exact copy of its input. */

#include "scanner-private.h"

#include <string.h>

static gboolean
has_prefix (const char *cursor, const char *end, const char *text)
{
  return (gsize) (end - cursor) >= strlen (text) && memcmp (cursor, text, strlen (text)) == 0;
}

/* Returns the position after the next @terminator, or NULL if there is none before @end. */
static const char *
skip_past (const char *cursor, const char *end, const char *terminator)
{
  cursor = memmem (cursor, end - cursor, terminator, strlen (terminator));
  return cursor != NULL ? cursor + strlen (terminator) : NULL;
}

/* Returns the position after the '>' that closes the tag, ignoring quoted values, or NULL if @end comes first. */
static const char *
skip_attributes (const char *cursor, const char *end)
{
  for (; cursor < end; cursor++)
    if (*cursor == '>')
      return cursor + 1;
    else if ((*cursor == '"' || *cursor == '\'') && (cursor = memchr (cursor + 1, *cursor, end - cursor - 1)) == NULL)
      break;

  return NULL;
}

/* Whether the tag name from @start to @end is @name, with or without a namespace prefix. */
static gboolean
has_name (const char *start, const char *end, const DroverScanPattern *name)
{
  gsize length = end - start;

  return length >= name->length && (length == name->length || start[length - name->length - 1] == ':')
         && memcmp (end - name->length, name->text, name->length) == 0;
}

/* Sets @found to the first start, end or empty-element tag of @name at or after @start_offset, outside comments and
 * CDATA. If there is none, @found is unchanged. Returns FALSE if @text ends inside such a tag, a comment or CDATA. */
gboolean
drover_find_xml_tag (const char *text, gsize start_offset, gsize length, const DroverScanPattern *name,
                     DroverSpan *found)
{
  const char *cursor = text + start_offset;
  const char *end = text + length;

  while (cursor != NULL && (cursor = memchr (cursor, '<', end - cursor)) != NULL)
    {
      const char *tag = cursor++;

      if (has_prefix (cursor, end, "!--"))
        cursor = skip_past (cursor + strlen ("!--"), end, "-->");
      else if (has_prefix (cursor, end, "![CDATA["))
        cursor = skip_past (cursor, end, "]]>");
      else
        {
          const char *start = cursor += cursor < end && *cursor == '/';

          while (cursor < end && (guchar) *cursor > ' ' && *cursor != '/' && *cursor != '>' && *cursor != '<')
            cursor++;
          if (has_name (start, cursor, name) && (cursor = skip_attributes (cursor, end)) != NULL)
            {
              *found = (DroverSpan){ tag - text, cursor - text };
              break;
            }
        }

      if (cursor == NULL)
        return FALSE;
    }

  return TRUE;
}
