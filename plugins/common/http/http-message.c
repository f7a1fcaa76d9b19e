/* Which HTTP headers are sent in which direction, and validation of tokens and paths. */

#include "http-message.h"

#include <stdlib.h>
#include <string.h>

typedef struct
{
  const char *name;
  HttpDirection directions; /* the HTTP messages into which it is copied from an exchange */
  DroverHeaderKind kind;    /* its kind when a client sends it */
} KnownHeader;

/* Sorted, for bsearch (). A header with no direction is hop-by-hop, or describes the framing of one body. */
static const KnownHeader known_headers[] = {
  { "accept", HTTP_REQUEST },
  { "accept-charset", HTTP_REQUEST },
  { "accept-encoding", 0 },
  { "accept-language", HTTP_REQUEST },
  { "authorization", HTTP_REQUEST, DROVER_HEADER_KIND_CREDENTIAL },
  { "cache-control", HTTP_REQUEST | HTTP_REPLY, DROVER_HEADER_KIND_PARAMETER },
  { "connection", 0 },
  { "content-length", 0 },
  { "content-type", HTTP_REQUEST | HTTP_REPLY },
  { "cookie", HTTP_REQUEST, DROVER_HEADER_KIND_CREDENTIAL },
  { "date", 0 },
  { "expect", 0 },
  { "forwarded", HTTP_REQUEST },
  { "from", HTTP_REQUEST },
  { "host", 0 },
  { "http2-settings", 0 },
  { "if-match", HTTP_REQUEST },
  { "if-modified-since", HTTP_REQUEST },
  { "if-none-match", HTTP_REQUEST },
  { "if-range", HTTP_REQUEST },
  { "if-unmodified-since", HTTP_REQUEST },
  { "keep-alive", 0 },
  { "max-forwards", HTTP_REQUEST },
  { "origin", HTTP_REQUEST },
  { "pragma", 0 },
  { "proxy-authenticate", 0 },
  { "proxy-authorization", 0, DROVER_HEADER_KIND_CREDENTIAL },
  { "proxy-connection", 0 },
  { "range", HTTP_REQUEST },
  { "referer", HTTP_REQUEST },
  { "server", HTTP_REPLY },
  { "set-cookie", HTTP_REPLY },
  { "te", 0 },
  { "trailer", 0 },
  { "transfer-encoding", 0 },
  { "upgrade", 0 },
  { "user-agent", HTTP_REQUEST },
  { "via", 0 },
  { "warning", 0 },
  { "x-forwarded-for", HTTP_REQUEST },
  { "x-forwarded-host", HTTP_REQUEST },
  { "x-forwarded-port", HTTP_REQUEST },
  { "x-forwarded-proto", HTTP_REQUEST },
  { "x-real-ip", HTTP_REQUEST },
};

static int
compare_known_header (const void *name, const void *entry)
{
  return g_ascii_strcasecmp (name, ((const KnownHeader *) entry)->name);
}

static const KnownHeader *
find_known_header (const char *name)
{
  return bsearch (name, known_headers, G_N_ELEMENTS (known_headers), sizeof *known_headers, compare_known_header);
}

/* Whether @text can be a method or a header's name. */
gboolean
http_is_token (const char *text)
{
  const char *cursor = text;

  while (g_ascii_isalnum (*cursor) || (*cursor != '\0' && strchr ("-!#$%&'*+.^_`|~", *cursor) != NULL))
    cursor++;
  return *cursor == '\0' && cursor > text;
}

/* Whether any server could decode the escaped @path to one with a "." or ".." segment, or with a nul byte. */
gboolean
http_path_has_traversal (const char *path, gsize length)
{
  guint n_dots = 0;
  gboolean has_other_character = FALSE;

  for (gsize i = 0; i <= length; i++)
    {
      int character = i < length ? path[i] : '/';

      if (character == '%' && i + 2 < length && g_ascii_isxdigit (path[i + 1]) && g_ascii_isxdigit (path[i + 2]))
        {
          character = g_ascii_xdigit_value (path[i + 1]) << 4 | g_ascii_xdigit_value (path[i + 2]);
          i += 2;
        }

      gboolean ends_segment = character == '/' || character == '\\' || character == ';';

      if (character == '\0' || (ends_segment && !has_other_character && (n_dots == 1 || n_dots == 2)))
        return TRUE;
      n_dots = ends_segment ? 0 : n_dots + (character == '.');
      has_other_character = !ends_segment && (has_other_character || character != '.');
    }

  return FALSE;
}

/* Returns the kind of a header that a client has sent. */
DroverHeaderKind
http_header_classify (const char *name)
{
  const KnownHeader *entry = find_known_header (name);

  if (entry != NULL)
    return entry->kind;
  return drover_name_is_secret (name, strlen (name)) ? DROVER_HEADER_KIND_CREDENTIAL : DROVER_HEADER_KIND_ORDINARY;
}

/* Returns a list of the items of @previous followed by @value, for a header that is repeated. Takes @value. */
DroverValue *
http_header_append_value (DroverValue *previous, DroverValue *value)
{
  g_autoptr (DroverValue) last = value;
  gsize count = drover_value_get_n_items (previous);
  g_autofree DroverValue **items = g_new (DroverValue *, count + 1);

  for (gsize i = 0; i < count; i++)
    items[i] = drover_value_get_item (previous, i);
  items[count] = last;
  return drover_value_new_list (items, count + 1);
}

static void
emit_header (const char *name, DroverValue *value, HttpHeaderFunc func, gpointer data)
{
  gsize length = 0;
  const char *text = (const char *) drover_value_read (value, &length, NULL);
  g_autofree char *sanitized = NULL;

  for (gsize i = 0; text != NULL && i < length; i++)
    if (g_ascii_iscntrl (text[i]) && text[i] != '\t')
      {
        sanitized = sanitized != NULL ? sanitized : g_memdup2 (text, length + 1);
        sanitized[i] = ' ';
      }

  if (text != NULL)
    func (name, sanitized != NULL ? sanitized : text, data);
}

/* Calls @func for each header line of a request or reply. Line breaks and other control characters become spaces. */
void
http_headers_foreach (DroverExchange *exchange, HttpDirection direction, HttpHeaderFunc func, gpointer data)
{
  for (HeaderIterator header = { exchange }; header_iterator_next (&header);)
    {
      if (header.kind == DROVER_HEADER_KIND_PARAMETER
          || (header.kind == DROVER_HEADER_KIND_SENT_SECRET && direction == HTTP_REPLY))
        continue;

      const KnownHeader *entry = find_known_header (header.name);

      if (entry != NULL ? (entry->directions & direction) != 0 : http_is_token (header.name))
        for (gsize i = 0; i < drover_value_get_n_items (header.value); i++)
          emit_header (header.name, drover_value_get_item (header.value, i), func, data);
    }
}
