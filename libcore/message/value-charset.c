/* Byte values with a declared charset. They are routed unchanged, and decoded once, when first read as text. */

#include "value-private.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/**
 * drover_value_new_encoded:
 * @bytes: encoded text
 * @charset: the charset of @bytes. If iconv does not support it, the bytes are read without conversion.
 *
 * Returns: (transfer full): a value that drover_value_read() returns unchanged, and drover_value_read_text() decodes
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_encoded (GBytes *bytes, const char *charset)
{
  g_return_val_if_fail (bytes != NULL, NULL);
  g_return_val_if_fail (charset != NULL, NULL);

  DroverValue *self = drover_value_new_bytes (bytes);

  self->encoding = g_malloc0 (sizeof (DroverEncoding) + strlen (charset) + 1);
  memcpy (self->encoding->charset, charset, strlen (charset) + 1);
  return self;
}

void
drover_encoding_free (DroverEncoding *self)
{
  drover_value_unref (load_relaxed (&self->decoded));
  g_free (self);
}

/**
 * drover_value_get_charset:
 * @self: (nullable): a value
 *
 * Returns: (nullable): the charset of the result of drover_value_read(): `UTF-8` for text, and %NULL if it is unknown
 *
 * Since: 0.1
 */
const char *
drover_value_get_charset (DroverValue *self)
{
  if (self == NULL || self->type == DROVER_VALUE_TYPE_FILE)
    return NULL;
  if (self->type != DROVER_VALUE_TYPE_BYTES || self->was_text)
    return "UTF-8";
  return self->encoding != NULL ? self->encoding->charset : NULL;
}

static DroverValue *
convert_to_utf8 (DroverValue *self, GError **error)
{
  const char *charset = self->encoding->charset;
  g_autoptr (GError) conversion_error = NULL;
  gsize length;

  /* UTF-16 without a byte order mark is big-endian, but iconv would assume the host's byte order. */
  if (g_ascii_strcasecmp (charset, "UTF-16") == 0 && !g_str_has_prefix (self->text, "\xff\xfe"))
    charset = "UTF-16BE";

  GIConv converter = g_iconv_open ("UTF-8", charset);

  if (GPOINTER_TO_SIZE (converter) == G_MAXSIZE)
    return drover_value_new_text (self->text, self->length);

  g_autofree char *text = g_convert_with_iconv (self->text, self->length, converter, NULL, &length, &conversion_error);

  g_iconv_close (converter);
  if (text == NULL)
    {
      g_set_error (error, conversion_error->domain, conversion_error->code,
                   "the body is not valid in its declared charset %s: %s", self->encoding->charset,
                   conversion_error->message);
      return NULL;
    }

  gsize bom_length = g_str_has_prefix (text, BYTE_ORDER_MARK) ? strlen (BYTE_ORDER_MARK) : 0;

  return drover_value_new_text (text + bom_length, length - bom_length);
}

/* Returns the UTF-8 text of the encoded value @self, borrowed from it; or NULL if the conversion fails. */
DroverValue *
drover_value_decode (DroverValue *self, GError **error)
{
  if (atomic_load (&self->encoding->decoded) == NULL)
    {
      DroverValue *text = convert_to_utf8 (self, error);
      DroverValue *expected = NULL;

      if (!atomic_compare_exchange_strong (&self->encoding->decoded, &expected, text))
        drover_value_unref (text);
    }

  return atomic_load (&self->encoding->decoded);
}
