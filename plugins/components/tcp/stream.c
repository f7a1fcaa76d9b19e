/* Frames a socket's bytes as lines of text: buffering, delimiters and character encoding. */

#include "tcp-private.h"

#include <gio/gnetworking.h>

#define CLOSE_HEADER "CamelNettyCloseChannelWhenComplete"
#define DELIMITER(settings) ((settings)->ends_with_nul ? '\0' : '\n')

gboolean
tcp_configure_socket (GSocket *socket, const TcpSettings *settings, GError **error)
{
  g_socket_set_keepalive (socket, settings->keeps_alive);
  return g_socket_set_option (socket, IPPROTO_TCP, TCP_NODELAY, settings->has_no_delay, error);
}

/* Whether to close the connection after @exchange: by its CLOSE_HEADER header or property, else by `disconnect`. */
gboolean
tcp_should_close (const TcpSettings *settings, DroverExchange *exchange)
{
  DroverValue *value = drover_exchange_get_header (exchange, CLOSE_HEADER);

  if (value == NULL)
    value = drover_exchange_get_property (exchange, CLOSE_HEADER);

  const char *text = value != NULL ? drover_value_get_text (value) : NULL;

  return text != NULL ? g_ascii_strcasecmp (text, "true") == 0 : settings->disconnects;
}

GByteArray *
tcp_encode (const TcpSettings *settings, DroverValue *body, GError **error)
{
  const guint8 delimiter = DELIMITER (settings);
  g_autofree char *converted = NULL;
  gsize length;
  const guint8 *text = drover_value_read (body, &length, error);

  if (text != NULL && length > G_MAXINT32 / 4)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_MESSAGE_TOO_LARGE,
                   "line of %zu bytes is too large: it must be smaller than 512 MiB", length);
      return NULL;
    }

  if (text != NULL && settings->encoding != NULL)
    text = (guint8 *) (converted =
                           g_convert ((const char *) text, length, settings->encoding, "UTF-8", NULL, &length, error));
  if (text == NULL)
    return NULL;

  GByteArray *line = g_byte_array_append (g_byte_array_sized_new (length + 1), text, length);

  if (settings->appends_delimiter && (length == 0 || text[length - 1] != delimiter))
    g_byte_array_append (line, &delimiter, 1);
  return line;
}

gboolean
tcp_has_several_lines (const TcpSettings *settings, GByteArray *encoded)
{
  return encoded->len > 1 && memchr (encoded->data, DELIMITER (settings), encoded->len - 1) != NULL;
}

static void
buffer_clear (TcpBuffer *self)
{
  g_clear_pointer (&self->bytes, g_byte_array_unref);
  self->start = 0;
}

static void
buffer_append (TcpBuffer *self, const guint8 *bytes, gsize length)
{
  if (self->bytes == NULL)
    self->bytes = g_byte_array_sized_new (length);

  /* Compact only when the consumed part is as long as the remainder, so that each byte is moved about once. */
  if (self->start > 0 && self->start >= tcp_buffer_get_length (self))
    {
      g_byte_array_remove_range (self->bytes, 0, self->start);
      self->start = 0;
    }

  g_byte_array_append (self->bytes, bytes, length);
}

static void
buffer_skip (TcpBuffer *self, gsize length)
{
  self->start += length;
  if (tcp_buffer_get_length (self) == 0)
    buffer_clear (self);
}

static const char *
buffer_peek (TcpBuffer *self)
{
  return (const char *) self->bytes->data + self->start;
}

/* Reads once, and returns as io_receive () does. */
gssize
tcp_stream_read (TcpStream *self, GSocket *socket, gsize max_bytes, GError **error)
{
  char chunk[TCP_READ_SIZE];
  gssize count = io_receive (socket, chunk, MIN (max_bytes, sizeof chunk), error);

  if (count > 0)
    buffer_append (&self->input, (const guint8 *) chunk, count);
  return count;
}

/* Returns the length of the searched input, without a trailing carriage return. */
static gsize
get_line_length (TcpStream *self)
{
  return self->searched
         - (!self->settings->ends_with_nul && self->searched > 0
            && buffer_peek (&self->input)[self->searched - 1] == '\r');
}

TcpLineState
tcp_stream_find_line (TcpStream *self)
{
  gsize length = tcp_buffer_get_length (&self->input);

  if (length == 0)
    return TCP_LINE_INCOMPLETE;

  const char *text = buffer_peek (&self->input);
  const char *end = memchr (text + self->searched, DELIMITER (self->settings), length - self->searched);

  self->searched = end != NULL ? (gsize) (end - text) : length;
  return get_line_length (self) > (gsize) self->settings->max_line_length ? TCP_LINE_TOO_LONG
         : end != NULL                                                    ? TCP_LINE_COMPLETE
                                                                          : TCP_LINE_INCOMPLETE;
}

/* Removes and decodes the first line. Call it only after tcp_stream_find_line () has returned TCP_LINE_COMPLETE. */
DroverValue *
tcp_stream_take_line (TcpStream *self, GError **error)
{
  const char *text = buffer_peek (&self->input);
  gsize length = get_line_length (self);
  g_autofree char *converted = NULL;

  if (self->settings->encoding != NULL)
    text = converted = g_convert (text, length, "UTF-8", self->settings->encoding, NULL, &length, error);

  DroverValue *line = text != NULL ? drover_value_new_text (text, length) : NULL;

  buffer_skip (&self->input, self->searched + 1);
  self->searched = 0;
  return line;
}

void
tcp_stream_drop_input (TcpStream *self)
{
  buffer_clear (&self->input);
  self->searched = 0;
}

/* Takes @bytes, for tcp_stream_flush () to send. */
void
tcp_stream_append (TcpStream *self, GByteArray *bytes)
{
  if (self->output.bytes == NULL && bytes->len > 0)
    self->output.bytes = g_steal_pointer (&bytes);
  else if (bytes->len > 0)
    buffer_append (&self->output, bytes->data, bytes->len);
  g_clear_pointer (&bytes, g_byte_array_unref);
}

/* Returns as io_send () does. After a failure nothing is left to send. */
gssize
tcp_stream_flush (TcpStream *self, GSocket *socket, GError **error)
{
  gsize length = tcp_buffer_get_length (&self->output);
  gssize count = length > 0 ? io_send (socket, buffer_peek (&self->output), length, error) : 0;

  buffer_skip (&self->output, count >= 0 ? (gsize) count : length);
  return count;
}

void
tcp_stream_drop_output (TcpStream *self)
{
  buffer_clear (&self->output);
}

void
tcp_stream_clear (TcpStream *self)
{
  tcp_stream_drop_input (self);
  tcp_stream_drop_output (self);
}
