/* Decodes an AMQP message and converts it to an exchange. */

#include "amqp-message.h"

#include <proton/error.h>

constexpr int MAX_PROPERTIES = 1000;
constexpr gsize MAX_SCRATCH_BYTES = 256 * 1024;

static GPrivate scratch = G_PRIVATE_INIT ((GDestroyNotify) pn_message_free);

/* Returns this thread's reusable empty message; allocating one costs more than using it. Call amqp_scratch_release ()
 * before anything that can park a virtual thread. */
pn_message_t *
amqp_scratch_acquire (void)
{
  pn_message_t *message = g_private_get (&scratch);

  if (message == NULL)
    g_private_set (&scratch, message = pn_message ());
  return message;
}

/* pn_message_clear () keeps the message's buffers, so a message that has grown large is freed instead. */
void
amqp_scratch_release (pn_message_t *message, gsize size_used)
{
  if (size_used > MAX_SCRATCH_BYTES)
    g_private_replace (&scratch, NULL);
  else
    pn_message_clear (message);
}

/* @content is NULL for a message that exceeded @max_message_size. */
gboolean
amqp_message_decode (pn_message_t *message, GByteArray *content, gsize max_message_size, GError **error)
{
  if (content == NULL)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "the message exceeds maxMessageSize (%zu bytes)",
                   max_message_size);
      return FALSE;
    }

  if (content->len == 0)
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "the message is empty");
      return FALSE;
    }

  pn_bytes_t encoded = pn_bytes (content->len, (const char *) content->data);
  g_autoptr (GBytes) joined = NULL;

  if (!amqp_message_validate (encoded, &joined, error))
    return FALSE;

  int status = pn_message_decode (message, encoded.start, encoded.size);

  if (status != 0)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "the message is malformed (%s)", pn_code (status));
  else if (joined != NULL)
    {
      pn_data_clear (pn_message_body (message));
      pn_data_put_binary (pn_message_body (message),
                          pn_bytes (g_bytes_get_size (joined), g_bytes_get_data (joined, NULL)));
    }

  return status == 0;
}

static DroverValue *
create_text_value (pn_bytes_t text)
{
  return drover_value_new_text (text.size > 0 ? text.start : "", text.size);
}

/* Formats @number with the fewest digits that round-trip, and with a decimal point, as Java does. */
static DroverValue *
create_float_value (double number, gboolean is_single)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  char format[sizeof "%.17g"];

  for (int digits = is_single ? 6 : 15; digits <= 17; digits++)
    {
      g_snprintf (format, sizeof format, "%%.%dg", digits);

      double parsed = g_ascii_strtod (g_ascii_formatd (text, sizeof text, format, number), NULL);

      if ((is_single ? (float) parsed : parsed) == number)
        break;
    }

  if (strpbrk (text, ".en") == NULL)
    g_strlcat (text, ".0", sizeof text);
  return drover_value_new_text (text, -1);
}

/* Returns FALSE for an AMQP type that DroverValue cannot represent. */
static gboolean
convert_atom (pn_data_t *data, DroverValue **value)
{
  pn_atom_t atom = pn_data_get_atom (data);
  g_autoptr (GBytes) bytes = NULL;
  g_autofree char *id = NULL;

  switch (atom.type)
    {
    case PN_STRING:
    case PN_SYMBOL:
      *value = create_text_value (atom.u.as_bytes);
      return TRUE;
    case PN_BINARY:
      bytes = g_bytes_new_static (atom.u.as_bytes.start, atom.u.as_bytes.size);
      *value = drover_value_new_bytes (bytes);
      return TRUE;
    case PN_BOOL:
      *value = drover_value_new_boolean (atom.u.as_bool);
      return TRUE;
    case PN_BYTE:
    case PN_SHORT:
    case PN_INT:
    case PN_LONG:
    case PN_TIMESTAMP:
      *value = drover_value_new_integer (atom.type == PN_BYTE    ? atom.u.as_byte
                                         : atom.type == PN_SHORT ? atom.u.as_short
                                         : atom.type == PN_INT   ? atom.u.as_int
                                                                 : atom.u.as_long);
      return TRUE;
    case PN_UBYTE:
    case PN_USHORT:
    case PN_UINT:
      *value = drover_value_new_integer (atom.type == PN_UBYTE    ? atom.u.as_ubyte
                                         : atom.type == PN_USHORT ? atom.u.as_ushort
                                                                  : atom.u.as_uint);
      return TRUE;
    case PN_ULONG:
    case PN_UUID:
      id = amqp_id_to_text (atom);
      *value = drover_value_new_text (strrchr (id, ':') + 1, -1);
      return TRUE;
    case PN_FLOAT:
    case PN_DOUBLE:
      *value = create_float_value (atom.type == PN_FLOAT ? atom.u.as_float : atom.u.as_double, atom.type == PN_FLOAT);
      return TRUE;
    default:
      *value = NULL;
      return atom.type == PN_NULL;
    }
}

/* Tags @value with its AMQP type, unless an untagged value would be sent as that type anyway. */
static gboolean
convert_property (pn_data_t *data, DroverValue **value)
{
  pn_atom_t atom = pn_data_get_atom (data);
  g_autoptr (DroverValue) untagged = NULL;
  g_autoptr (GBytes) bytes = NULL;
  char character[6];

  switch (atom.type)
    {
    case PN_NULL:
    case PN_BOOL:
    case PN_INT:
    case PN_STRING:
      return convert_atom (data, value);
    case PN_CHAR:
      untagged = drover_value_new_text (character, g_unichar_to_utf8 (atom.u.as_char, character));
      break;
    case PN_DECIMAL32:
    case PN_DECIMAL64:
    case PN_DECIMAL128:
      bytes = g_bytes_new_static (&atom.u, amqp_decimal_get_size (atom.type));
      untagged = drover_value_new_bytes (bytes);
      break;
    default:
      if (!convert_atom (data, &untagged))
        return FALSE;
    }

  *value = drover_value_new_tagged (untagged, atom.type);
  return TRUE;
}

static gboolean
read_body (pn_message_t *message, DroverExchange *exchange, GError **error)
{
  pn_data_t *body = pn_message_body (message);
  const char *content_type = pn_message_get_content_type (message);
  DroverValue *value = NULL;

  pn_data_rewind (body);
  if (g_strcmp0 (content_type, "application/x-java-serialized-object") == 0
      || (pn_data_next (body) && !convert_atom (body, &value)))
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                           "map, stream and object messages are not supported; expected a text or bytes message");
      return FALSE;
    }

  drover_exchange_set_body (exchange, value);
  return TRUE;
}

static gboolean
read_properties (pn_data_t *map, gboolean is_key_passthrough, DroverExchange *exchange, GError **error)
{
  pn_data_rewind (map);
  if (!pn_data_next (map) || pn_data_get_map (map) == 0)
    return TRUE;

  if (pn_data_get_map (map) / 2 > MAX_PROPERTIES)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_MESSAGE_TOO_LARGE, "the message has more than %d properties",
                   MAX_PROPERTIES);
      return FALSE;
    }

  g_autoptr (GString) key = g_string_new (NULL);
  DroverValue *value;

  for (pn_data_enter (map); pn_data_next (map);)
    {
      pn_bytes_t encoded_key = pn_data_get_bytes (map);

      g_string_append_len (g_string_truncate (key, 0), encoded_key.start, encoded_key.size);
      if (!is_key_passthrough)
        amqp_key_decode (key);
      if (pn_data_next (map) && *key->str != '\0' && convert_property (map, &value))
        header_receive (exchange, key->str, value);
    }

  return TRUE;
}

/* A NULL @text removes the header, so that an application property cannot spoof it. */
static void
set_text_header (DroverExchange *exchange, const char *name, const char *text)
{
  drover_exchange_set_header (exchange, name, text != NULL ? drover_value_new_text (text, -1) : NULL);
}

static void
set_integer_header (DroverExchange *exchange, const char *name, gint64 number)
{
  drover_exchange_set_header (exchange, name, drover_value_new_integer (number));
}

/* @source is the name of the destination from which @message was received. */
gboolean
amqp_message_read (pn_message_t *message, const char *source, gboolean is_key_passthrough, DroverExchange *exchange,
                   GError **error)
{
  if (!read_body (message, exchange, error)
      || !read_properties (pn_message_properties (message), is_key_passthrough, exchange, error))
    return FALSE;

  g_autofree char *id = amqp_id_to_text (pn_message_get_id (message));
  g_autofree char *correlation_id = amqp_id_to_text (pn_message_get_correlation_id (message));
  const char *address = pn_message_get_address (message);
  pn_bytes_t user = pn_message_get_user_id (message);
  gint64 earlier_deliveries = pn_message_get_delivery_count (message);

  set_integer_header (exchange, "CamelMessageTimestamp", pn_message_get_creation_time (message));
  set_text_header (exchange, "JMSCorrelationID", correlation_id);
  set_integer_header (exchange, "JMSDeliveryMode",
                      pn_message_is_durable (message) ? AMQP_PERSISTENT : AMQP_NON_PERSISTENT);
  set_text_header (exchange, "JMSDestination", address != NULL ? address : source);
  set_integer_header (exchange, "JMSExpiration", pn_message_get_expiry_time (message));
  set_text_header (exchange, "JMSMessageID", id);
  set_integer_header (exchange, "JMSPriority", MIN (pn_message_get_priority (message), AMQP_MAX_PRIORITY));
  drover_exchange_set_header (exchange, "JMSRedelivered", drover_value_new_boolean (earlier_deliveries > 0));
  set_text_header (exchange, "JMSReplyTo", pn_message_get_reply_to (message));
  set_integer_header (exchange, "JMSTimestamp", pn_message_get_creation_time (message));
  set_text_header (exchange, "JMSType", pn_message_get_subject (message));
  set_integer_header (exchange, "JMSXDeliveryCount", earlier_deliveries + 1);
  set_text_header (exchange, "JMSXGroupID", pn_message_get_group_id (message));
  drover_exchange_set_header (exchange, "JMSXUserID", user.size > 0 ? create_text_value (user) : NULL);
  if (pn_message_get_group_sequence (message) != 0)
    set_integer_header (exchange, "JMSXGroupSeq", (gint32) pn_message_get_group_sequence (message));
  return TRUE;
}

/* @message owns the name in the result. */
AmqpDestination
amqp_message_get_reply_to (pn_message_t *message)
{
  AmqpDestination reply_to = { AMQP_QUEUE, pn_message_get_reply_to (message) };
  pn_data_t *annotations = reply_to.name != NULL ? pn_message_annotations (message) : NULL;

  if (annotations != NULL && amqp_data_find (annotations, AMQP_ANNOTATION_REPLY_TO))
    reply_to.kind = CLAMP (pn_data_get_byte (annotations), AMQP_QUEUE, AMQP_TEMPORARY_TOPIC);
  return reply_to;
}
