/* Parses and masks endpoint URIs. GUri is too strict: they contain spaces, ${expressions} and RAW(…) values. */

#include "uri-private.h"

#include <drover/base/drover-error.h>
#include <string.h>

#define MASK "xxxxxx"

/* Returns whether the text from @name to @end starts with the lower-case @word, ignoring case and non-letters. */
static gboolean
starts_with_word (const char *name, const char *end, const char *word)
{
  for (; name < end && *word != '\0'; name++)
    if (g_ascii_isalpha (*name) && (*name | ('a' - 'A')) != *word++)
      return FALSE;

  return *word == '\0';
}

/**
 * drover_name_is_secret:
 * @name: the name of an option or header
 * @length: the length of @name in bytes
 *
 * Checks whether @name contains a word such as "password", "token" or "apikey", ignoring letter case and punctuation.
 * Thread-safe.
 *
 * Returns: whether the value for @name should be masked
 *
 * Since: 0.1
 */
gboolean
drover_name_is_secret (const char *name, gsize length)
{
  static const char *const words[] = { "password",   "passphrase", "passcode",  "secret",
                                       "token",      "accesskey",  "apikey",    "authorization",
                                       "credential", "privatekey", "jaasconfig" };

  for (const char *cursor = name; cursor < name + length; cursor++)
    for (gsize i = 0; i < G_N_ELEMENTS (words); i++)
      if ((*cursor | ('a' - 'A')) == *words[i] && starts_with_word (cursor, name + length, words[i]))
        return TRUE;

  return FALSE;
}

static gboolean
is_raw_value (const char *value)
{
  return strncmp (value, "RAW(", 4) == 0 || strncmp (value, "RAW{", 4) == 0;
}

/* A RAW value may contain "&": it ends at the closing bracket that precedes the next parameter. */
static const char *
find_value_end (const char *value)
{
  if (!is_raw_value (value))
    return strchrnul (value, '&');

  const char *closing = strstr (value, value[3] == '(' ? ")&" : "}&");

  return closing != NULL ? closing + 1 : strchr (value, '\0');
}

static char *
decode_component (const char *start, const char *end)
{
  g_autofree char *text = g_strndup (start, end - start);

  if (is_raw_value (text) && (end[-1] == ')' || end[-1] == '}'))
    return g_strndup (start + 4, end - start - 5);

  /* If a percent sign does not start a valid escape, the text is not unescaped. */
  char *decoded = g_uri_unescape_string (g_strdelimit (text, "+", ' '), NULL);

  return decoded != NULL ? decoded : g_steal_pointer (&text);
}

/* Splits @uri into its parts. Appends each query parameter's name and then its value to @parameters. */
gboolean
drover_uri_split (const char *uri, char **scheme, char **path, GPtrArray *parameters, GError **error)
{
  const char *query = strchrnul (uri, '?');
  gsize scheme_length = strcspn (uri, ":?");
  const char *rest = uri + scheme_length;

  if (scheme_length == 0)
    {
      g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                           "an endpoint URI must begin with a component name, as in \"direct:start\"");
      return FALSE;
    }

  if (*rest == ':')
    rest += g_str_has_prefix (rest, "://") ? 3 : 1;

  *scheme = g_ascii_strdown (uri, scheme_length);
  *path = g_strndup (rest, query - rest);

  for (const char *cursor = query; *cursor != '\0';)
    {
      const char *name = cursor + 1;
      const char *name_end = name + strcspn (name, "=&");
      const char *value = *name_end == '=' ? name_end + 1 : name_end;

      cursor = find_value_end (value);
      if (name_end > name)
        {
          g_ptr_array_add (parameters, g_strstrip (decode_component (name, name_end)));
          g_ptr_array_add (parameters, decode_component (value, cursor));
        }
    }

  return TRUE;
}

/* Returns whether the value is itself a URL with user information, or with a secret name in its query. */
static gboolean
is_url_with_secret (const char *value, const char *end)
{
  g_autofree char *text = decode_component (value, end);
  const char *authority = strstr (text, "://");
  const char *query = authority != NULL ? strchrnul (authority, '?') : NULL;

  return authority != NULL && (strchr (authority, '@') != NULL || drover_name_is_secret (query, strlen (query)));
}

/**
 * drover_uri_mask:
 * @uri: an endpoint URI, or any other name
 *
 * Masks the password in the authority, and the value of each parameter that has a secret name (see
 * drover_name_is_secret()) or is itself a URL that contains a secret. Thread-safe.
 *
 * Returns: (transfer full): a copy of @uri that is safe to log
 *
 * Since: 0.1
 */
char *
drover_uri_mask (const char *uri)
{
  GString *masked = g_string_new (NULL);
  const char *query = strchrnul (uri, '?');
  const char *authority = g_strstr_len (uri, query - uri, "://");
  const char *host = authority != NULL ? g_strrstr_len (authority, query - authority, "@") : NULL;
  const char *password = host != NULL ? memchr (authority + 1, ':', host - authority - 1) : NULL;

  if (password != NULL)
    g_string_append_printf (masked, "%.*s:" MASK "%.*s", (int) (password - uri), uri, (int) (query - host), host);
  else
    g_string_append_len (masked, uri, query - uri);

  for (const char *cursor = query; *cursor != '\0';)
    {
      const char *name_end = cursor + 1 + strcspn (cursor + 1, "=&");
      const char *end = *name_end == '=' ? find_value_end (name_end + 1) : name_end;

      if (end > name_end
          && (drover_name_is_secret (cursor, name_end - cursor) || is_url_with_secret (name_end + 1, end)))
        g_string_append_printf (masked, "%.*s=" MASK, (int) (name_end - cursor), cursor);
      else
        g_string_append_len (masked, cursor, end - cursor);
      cursor = end;
    }

  return g_string_free (masked, FALSE);
}
