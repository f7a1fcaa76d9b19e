/* Fast paths for ASCII text. They scan in vectorizable blocks, whereas GLib's UTF-8 functions test each byte. */

#pragma once

#include <glib.h>
#include <string.h>

constexpr gsize DROVER_ASCII_BLOCK_SIZE = 16;

/* Returns the length of the longest prefix of @text whose bytes are all in the range @min_char to '~'. */
static inline gsize
drover_span_ascii (const char *text, gsize length, char min_char)
{
  gsize offset = 0;

  for (; length - offset >= DROVER_ASCII_BLOCK_SIZE; offset += DROVER_ASCII_BLOCK_SIZE)
    {
      guint8 max_delta = 0;

      for (gsize i = 0; i < DROVER_ASCII_BLOCK_SIZE; i++)
        max_delta = MAX (max_delta, (guint8) (text[offset + i] - min_char));
      if (max_delta > '~' - min_char)
        break;
    }

  while (offset < length && (guint8) (text[offset] - min_char) <= '~' - min_char)
    offset++;
  return offset;
}

/* Equivalent to g_utf8_validate_len (): a NUL byte is invalid. */
static inline gboolean
drover_is_utf8 (const char *text, gsize length)
{
  gsize ascii_length = drover_span_ascii (text, length, '\1');

  return ascii_length == length || g_utf8_validate_len (text + ascii_length, length - ascii_length, NULL);
}

/* Writes @number to @digits as eight hexadecimal digits, without a terminator, using SWAR arithmetic. @digit_ten is
 * 'a' or 'A', and selects the letter case. */
static inline void
drover_write_hex (char *digits, guint32 number, char digit_ten)
{
  const guint64 ones = 0x0101010101010101;
  guint64 nibbles = ((guint64) number << 16 | number) & 0x0000ffff0000ffff;

  nibbles = (nibbles << 8 | nibbles) & 0x00ff00ff00ff00ff;
  nibbles = (nibbles << 4 | nibbles) & 0xf * ones;

  guint64 letter_mask = (nibbles + 6 * ones) >> 4 & ones;
  guint64 text = GUINT64_TO_BE (nibbles + '0' * ones + letter_mask * (digit_ten - '0' - 10));

  memcpy (digits, &text, sizeof text);
}
