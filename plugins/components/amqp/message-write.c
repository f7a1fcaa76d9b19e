/* Converts an exchange to an AMQP message and encodes it. */

#include "amqp-message.h"

#include <proton/error.h>

constexpr gsize INITIAL_HEADER_CAPACITY = 320;

/* The values of the annotation x-opt-jms-msg-type. */
enum
{
  JMS_MESSAGE = 0,
  JMS_BYTES_MESSAGE = 3,
  JMS_TEXT_MESSAGE = 5,
};

/* Unlike g_utf8_validate_len (), accepts NUL characters. */
static gboolean
is_utf8 (pn_bytes_t text)
{
  const char *end = text.start + text.size;

  for (const char *position = text.start; !g_utf8_validate_len (position, end - position, &position); position++)
    if (*position != '\0')
      return FALSE;

  return TRUE;
}

static gboolean
is_binary (DroverValue *value)
{
  return drover_value_get_value_type (value) == DROVER_VALUE_TYPE_BYTES
         || drover_value_get_value_type (value) == DROVER_VALUE_TYPE_FILE;
}

/* Returns the JMS message type, or -1. Text that is not UTF-8 is sent as bytes, unless @type is AMQP_BODY_TEXT. */
static int
write_body (pn_message_t *message, DroverValue *body, pn_bytes_t content, AmqpBodyType type, GError **error)
{
  if (body == NULL)
    return type == AMQP_BODY_TEXT ? JMS_TEXT_MESSAGE : type == AMQP_BODY_BYTES ? JMS_BYTES_MESSAGE : JMS_MESSAGE;

  if ((type == AMQP_BODY_TEXT || (type == AMQP_BODY_AUTO && !is_binary (body))) && is_utf8 (content))
    {
      pn_data_put_string (pn_message_body (message), content);
      return JMS_TEXT_MESSAGE;
    }

  if (type == AMQP_BODY_TEXT)
    {
      g_set_error_literal (error, G_CONVERT_ERROR, G_CONVERT_ERROR_ILLEGAL_SEQUENCE,
                           "the message type is Text (jmsMessageType), but the body is not valid UTF-8");
      return -1;
    }

  pn_message_set_inferred (message, true);
  pn_message_set_content_type (message, "application/octet-stream");
  pn_data_put_binary (pn_message_body (message), content);
  return JMS_BYTES_MESSAGE;
}

static void
write_annotations (pn_data_t *map, const AmqpEnvelope *envelope, int jms_type, gint64 now)
{
  pn_data_put_map (map);
  pn_data_enter (map);
  pn_data_put_symbol (map, amqp_bytes (AMQP_ANNOTATION_DESTINATION));
  pn_data_put_byte (map, envelope->to.kind);
  pn_data_put_symbol (map, amqp_bytes ("x-opt-jms-msg-type"));
  pn_data_put_byte (map, jms_type);

  if (envelope->reply_to.name != NULL)
    {
      pn_data_put_symbol (map, amqp_bytes (AMQP_ANNOTATION_REPLY_TO));
      pn_data_put_byte (map, envelope->reply_to.kind);
    }

  if (envelope->delivery_delay > 0)
    {
      pn_data_put_symbol (map, amqp_bytes ("x-opt-delivery-time"));
      pn_data_put_long (map, now + envelope->delivery_delay);
    }

  pn_data_exit (map);
}

/* Returns whether @name is a standard JMS header, which never becomes an application property. */
static gboolean
write_standard_header (pn_message_t *message, const char *name, DroverValue *value)
{
  static const char *const envelope_headers[] = {
    "CorrelationID", "CorrelationIDAsBytes",
    "DeliveryMode",  "DeliveryTime",
    "Destination",   "Expiration",
    "MessageID",     "Priority",
    "Redelivered",   "ReplyTo",
    "Timestamp",     "XDeliveryCount",
    "XUserID",
  };
  gint64 sequence;

  if (g_ascii_strncasecmp (name, "JMS", 3) != 0)
    return FALSE;

  for (gsize i = 0; i < G_N_ELEMENTS (envelope_headers); i++)
    if (g_ascii_strcasecmp (name + 3, envelope_headers[i]) == 0)
      return TRUE;

  const char *text = drover_value_get_text (value);

  if (text == NULL || !g_utf8_validate (text, -1, NULL))
    return FALSE;

  if (g_ascii_strcasecmp (name, "JMSType") == 0)
    pn_message_set_subject (message, text);
  else if (g_ascii_strcasecmp (name, "JMSXGroupID") == 0)
    pn_message_set_group_id (message, text);
  else if (g_ascii_strcasecmp (name, "JMSXGroupSeq") == 0 && drover_value_get_integer (value, &sequence))
    pn_message_set_group_sequence (message, sequence);
  else
    return FALSE;

  return TRUE;
}

static gboolean
write_integer_as_type (pn_data_t *data, pn_type_t type, gint64 number)
{
  switch (type)
    {
    case PN_BYTE:
      return number == (gint8) number && pn_data_put_byte (data, number) == 0;
    case PN_UBYTE:
      return number == (guint8) number && pn_data_put_ubyte (data, number) == 0;
    case PN_SHORT:
      return number == (gint16) number && pn_data_put_short (data, number) == 0;
    case PN_USHORT:
      return number == (guint16) number && pn_data_put_ushort (data, number) == 0;
    case PN_UINT:
      return number == (guint32) number && pn_data_put_uint (data, number) == 0;
    case PN_LONG:
      return pn_data_put_long (data, number) == 0;
    case PN_TIMESTAMP:
      return pn_data_put_timestamp (data, number) == 0;
    default:
      return FALSE;
    }
}

/* Writes a property as @type, the AMQP type with which it was received. Returns FALSE if @value does not fit @type. */
static gboolean
write_value_as_type (pn_data_t *data, pn_type_t type, DroverValue *value, pn_bytes_t content)
{
  pn_atom_t atom = { type };
  char *end;
  guint64 unsigned_number;
  gint64 number;
  double float_number;

  switch (type)
    {
    case PN_FLOAT:
    case PN_DOUBLE:
      float_number = g_ascii_strtod (content.start, &end);
      return *end == '\0'
             && (type == PN_FLOAT ? pn_data_put_float (data, (float) float_number)
                                  : pn_data_put_double (data, float_number))
                    == 0;
    case PN_ULONG:
      return g_ascii_string_to_unsigned (content.start, 10, 0, G_MAXUINT64, &unsigned_number, NULL)
             && pn_data_put_ulong (data, unsigned_number) == 0;
    case PN_UUID:
      return amqp_uuid_parse (content.start, &atom.u.as_uuid) && pn_data_put_atom (data, atom) == 0;
    case PN_CHAR:
      return is_utf8 (content) && pn_data_put_char (data, g_utf8_get_char (content.start)) == 0;
    case PN_SYMBOL:
      return pn_data_put_symbol (data, content) == 0;
    case PN_BINARY:
      return pn_data_put_binary (data, content) == 0;
    case PN_DECIMAL32:
    case PN_DECIMAL64:
    case PN_DECIMAL128:
      if (content.size != amqp_decimal_get_size (type))
        return FALSE;
      memcpy (&atom.u, content.start, content.size);
      return pn_data_put_atom (data, atom) == 0;
    default:
      return drover_value_get_integer (value, &number) && write_integer_as_type (data, type, number);
    }
}

/* An untagged 32-bit integer is sent as an int, which a JMS client can read as either an int or a long. */
static void
write_property_value (pn_data_t *data, DroverValue *value)
{
  DroverValueType type = drover_value_get_value_type (value);
  pn_bytes_t content;
  gint64 number;

  content.start = (const char *) drover_value_read (value, &content.size, NULL);
  if (drover_value_get_tag (value) != 0 && write_value_as_type (data, drover_value_get_tag (value), value, content))
    return;

  if (type == DROVER_VALUE_TYPE_BOOLEAN)
    pn_data_put_bool (data, *content.start == 't');
  else if (type == DROVER_VALUE_TYPE_INTEGER && drover_value_get_integer (value, &number))
    (void) (number == (gint32) number ? pn_data_put_int (data, number) : pn_data_put_long (data, number));
  else if (is_utf8 (content))
    pn_data_put_string (data, content);
  else
    pn_data_put_binary (data, content);
}

static void
write_headers (pn_message_t *message, DroverExchange *exchange, gboolean is_key_passthrough)
{
  g_autoptr (GString) key = NULL;
  pn_data_t *map = pn_message_properties (message);

  for (HeaderIterator header = { exchange }; header_iterator_next (&header);)
    {
      /* A JMS property cannot hold a list or another composite value. */
      if (drover_value_get_value_type (header.value) > DROVER_VALUE_TYPE_BOOLEAN
          || write_standard_header (message, header.name, header.value) || !g_utf8_validate (header.name, -1, NULL))
        continue;

      if (key == NULL)
        {
          key = g_string_new (NULL);
          pn_data_put_map (map);
          pn_data_enter (map);
        }

      g_string_assign (key, header.name);
      if (!is_key_passthrough)
        amqp_key_encode (key);
      pn_data_put_string (map, pn_bytes (key->len, key->str));
      write_property_value (map, header.value);
    }
}

static void
write_envelope (pn_message_t *message, const AmqpEnvelope *envelope, int jms_type)
{
  gint64 now = g_get_real_time () / G_TIME_SPAN_MILLISECOND;

  pn_message_set_durable (message, envelope->is_persistent);
  pn_message_set_priority (message, envelope->priority);
  pn_message_set_address (message, envelope->to.name);
  pn_message_set_reply_to (message, envelope->reply_to.name);
  pn_message_set_creation_time (message, now);
  amqp_id_set (message, pn_message_set_id, envelope->message_id);
  if (envelope->correlation_id != NULL)
    amqp_id_set (message, pn_message_set_correlation_id, envelope->correlation_id);

  if (envelope->time_to_live > 0)
    {
      pn_message_set_ttl (message, envelope->time_to_live <= G_MAXUINT32 ? envelope->time_to_live : 0);
      pn_message_set_expiry_time (message, now + envelope->time_to_live);
    }

  write_annotations (pn_message_annotations (message), envelope, jms_type, now);
}

static GBytes *
encode_message (pn_message_t *message, gsize body_size, GError **error)
{
  for (gsize header_capacity = INITIAL_HEADER_CAPACITY;; header_capacity *= 4)
    {
      gsize size = body_size + header_capacity;
      g_autofree char *encoded = g_malloc (size);
      int status = pn_message_encode (message, encoded, &size);

      if (status == 0)
        return g_bytes_new_take (g_steal_pointer (&encoded), size);

      if (status != PN_OVERFLOW)
        {
          g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "cannot encode the message (%s)", pn_code (status));
          return NULL;
        }
    }
}

GBytes *
amqp_message_write (DroverExchange *exchange, const AmqpEnvelope *envelope, GError **error)
{
  DroverValue *body = drover_exchange_get_body (exchange);
  pn_bytes_t content = { 0 };

  /* Read the body first: reading a file may park a virtual thread, and the scratch message is per carrier thread. */
  content.start = envelope->body_type == AMQP_BODY_TEXT ? drover_value_read_text (body, &content.size, error)
                                                        : (const char *) drover_value_read (body, &content.size, error);
  if (content.start == NULL)
    return NULL;

  if (content.size > G_MAXINT32 / 2)
    {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_MESSAGE_TOO_LARGE,
                   "the body has %zu bytes; it must be smaller than 1 GiB", content.size);
      return NULL;
    }

  pn_message_t *message = amqp_scratch_acquire ();
  int jms_type = write_body (message, body, content, envelope->body_type, error);
  GBytes *encoded = NULL;

  if (jms_type >= 0)
    {
      write_envelope (message, envelope, jms_type);
      write_headers (message, exchange, envelope->is_key_passthrough);
      encoded = encode_message (message, content.size, error);
    }

  amqp_scratch_release (message, encoded != NULL ? g_bytes_get_size (encoded) : G_MAXSIZE);
  return encoded;
}
