/* Keeps a body consistent with the charset in its Content-Type. */

#include "http-message.h"

#include <string.h>

#define CHARSET_PARAMETER "charset="

constexpr gsize MAX_CHARSET_LENGTH = 40;

/* Returns the start of the charset name in the Content-Type @type, and sets @length; or returns NULL. */
const char *
http_type_find_charset (const char *type, gsize *length)
{
  const char *name = type != NULL ? strcasestr (type, CHARSET_PARAMETER) : NULL;

  if (name == NULL)
    return NULL;

  name += strlen (CHARSET_PARAMETER);
  name += *name == '"';
  for (*length = 0;
       g_ascii_isalnum (name[*length]) || (name[*length] != '\0' && strchr ("-_.:", name[*length]) != NULL);)
    ++*length;
  return *length > 0 && *length <= MAX_CHARSET_LENGTH ? name : NULL;
}

/* Like http_type_find_charset (), but returns NULL for a charset that needs no conversion to UTF-8. */
static const char *
find_non_utf8_charset (const char *type, gsize *length)
{
  static const char *const utf8_compatible[] = { "utf-8", "utf8", "us-ascii", "ascii" };
  const char *name = http_type_find_charset (type, length);

  for (gsize i = 0; name != NULL && i < G_N_ELEMENTS (utf8_compatible); i++)
    if (*length == strlen (utf8_compatible[i]) && g_ascii_strncasecmp (name, utf8_compatible[i], *length) == 0)
      return NULL;

  return name;
}

/* Returns NULL unless @type names a charset that is neither UTF-8 nor ASCII. */
char *
http_type_dup_non_utf8_charset (const char *type)
{
  gsize length;
  const char *name = find_non_utf8_charset (type, &length);

  return name != NULL ? g_strndup (name, length) : NULL;
}

/* Returns @content as a message body. @type is NULL if there is no Content-Type, or if @content is still compressed. */
DroverValue *
http_body_decode (const GByteArray *content, const char *type)
{
  g_autoptr (GBytes) bytes = g_bytes_new_static (content->data, content->len);
  g_autofree char *charset = http_type_dup_non_utf8_charset (type);

  return charset != NULL ? drover_value_new_encoded (bytes, charset) : drover_value_new_bytes (bytes);
}

/* Returns the body to send with the Content-Type @type: bytes unchanged, and text in the charset that @type names. Text
 * that this charset cannot represent stays UTF-8, and @corrected_type is set to a Content-Type that says so. */
DroverValue *
http_body_encode (DroverValue *body, const char *type, char **corrected_type)
{
  gsize name_length, length;
  const char *name = find_non_utf8_charset (type, &name_length);

  if (name == NULL || g_strcmp0 (drover_value_get_charset (body), "UTF-8") != 0)
    return drover_value_ref (body);

  const char *text = drover_value_read_text (body, &length, NULL);
  g_autofree char *charset = g_strndup (name, name_length);
  gsize encoded_length;
  char *encoded = g_convert (text, length, charset, "UTF-8", NULL, &encoded_length, NULL);

  if (encoded != NULL)
    {
      g_autoptr (GBytes) bytes = g_bytes_new_take (encoded, encoded_length);

      return drover_value_new_bytes (bytes);
    }

  /* Text that is not valid UTF-8 was built from undecoded bytes, so the route's own Content-Type is kept. */
  if (g_utf8_validate_len (text, length, NULL))
    *corrected_type =
        g_strdelimit (g_strdup_printf ("%.*sutf-8%s", (int) (name - type), type, name + name_length), "\r\n", ' ');
  return drover_value_ref (body);
}
