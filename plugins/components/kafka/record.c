/* Converts fetched records to exchanges, and exchanges to records to send. */

#include "record.h"

#include "../../common/header-filter.h"
#include "../../common/invalid-error.h"
#include "settings.h"

#define KEY_HEADER "CamelKafkaKey"

constexpr int MAX_TOPIC_LENGTH = 249;

/* The approximate bytes that librdkafka allocates for a record, in addition to its content. */
constexpr gsize RECORD_OVERHEAD = 256;

/* Headers that start with `kafka.` controlled older versions of Camel, so they too are filtered in both directions. */
static gboolean
is_legacy_internal_header (const char *name)
{
  return g_ascii_strncasecmp (name, "kafka.", strlen ("kafka.")) == 0;
}

static DroverValue *
create_value (int format, const char *data, gsize length)
{
  if (format == KAFKA_FORMAT_TEXT)
    return drover_value_new_text (data, (gssize) length);

  g_autoptr (GBytes) bytes = g_bytes_new_static (data, length);

  return drover_value_new_bytes (bytes);
}

static gsize
get_headers_size (rd_kafka_headers_t *headers)
{
  gsize byte_count = 0;
  const char *name;
  const void *data;
  size_t length;

  for (gsize i = 0; headers != NULL && rd_kafka_header_get_all (headers, i, &name, &data, &length) == 0; i++)
    byte_count += strlen (name) + length;
  return byte_count;
}

/* Returns the approximate number of bytes that @self retains. */
gsize
kafka_record_init (KafkaRecord *self, DroverKafkaEndpoint *options, KafkaPartition *partition,
                   rd_kafka_message_t *message)
{
  *self = (KafkaRecord){ partition, message->offset, rd_kafka_message_timestamp (message, NULL) };
  if (message->key != NULL)
    self->key = create_value (options->key_format, message->key, message->key_len);
  if (message->payload != NULL)
    self->body = create_value (options->value_format, message->payload, message->len);

  rd_kafka_resp_err_t code = rd_kafka_message_detach_headers (message, &self->headers);

  self->has_malformed_headers = code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR__NOENT;
  return message->key_len + message->len + get_headers_size (self->headers);
}

void
kafka_record_clear (KafkaRecord *self)
{
  self->partition = NULL;
  g_clear_pointer (&self->key, drover_value_unref);
  g_clear_pointer (&self->body, drover_value_unref);
  g_clear_pointer (&self->headers, rd_kafka_headers_destroy);
}

/* Copies of an exchange share its headers, so each record copies a template that has the headers of its partition. */
static DroverExchange *
get_template (KafkaPartition *partition, gint64 timestamp)
{
  if (G_UNLIKELY (partition->template_exchange == NULL))
    {
      partition->template_exchange = drover_exchange_new ();
      drover_exchange_set_header (partition->template_exchange, "CamelKafkaPartition",
                                  drover_value_new_integer (partition->id));
      drover_exchange_set_header (partition->template_exchange, "CamelKafkaTopic",
                                  drover_value_new_text (partition->topic, -1));
    }
  else if (partition->template_timestamp == timestamp)
    return partition->template_exchange;

  DroverValue *value = drover_value_new_integer (timestamp);

  drover_exchange_set_header (partition->template_exchange, "CamelKafkaTimestamp", drover_value_ref (value));
  drover_exchange_set_header (partition->template_exchange, "CamelMessageTimestamp", value);
  partition->template_timestamp = timestamp;
  return partition->template_exchange;
}

static void
read_headers (DroverKafkaEndpoint *options, DroverExchange *exchange, rd_kafka_headers_t *headers)
{
  gsize count = rd_kafka_header_cnt (headers);
  const char *name;
  const void *data;
  size_t length;

  if (count > (gsize) options->max_headers)
    {
      drover_exchange_take_error (
          exchange, g_error_new (DROVER_ERROR, DROVER_ERROR_INVALID,
                                 "the record has %zu headers, which exceeds maxHeaders (%" G_GINT64_FORMAT ")", count,
                                 options->max_headers));
      return;
    }

  for (gsize i = 0; rd_kafka_header_get_all (headers, i, &name, &data, &length) == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
    if (data != NULL && !is_legacy_internal_header (name))
      header_receive (exchange, name,
                      create_value (g_utf8_validate_len (data, length, NULL) ? KAFKA_FORMAT_TEXT : KAFKA_FORMAT_BYTES,
                                    data, length));
}

/* Call with the member's lock held. Moves the key and the body out of @self. */
DroverExchange *
kafka_record_to_exchange (KafkaRecord *self, DroverKafkaEndpoint *options)
{
  DroverExchange *exchange = drover_exchange_copy (get_template (self->partition, self->timestamp));

  drover_exchange_set_header (exchange, "CamelKafkaOffset", drover_value_new_integer (self->offset));
  drover_exchange_set_body (exchange, g_steal_pointer (&self->body));
  if (self->key != NULL)
    drover_exchange_set_header (exchange, KEY_HEADER, g_steal_pointer (&self->key));
  if (self->headers != NULL)
    read_headers (options, exchange, self->headers);
  if (G_UNLIKELY (self->has_malformed_headers))
    drover_exchange_fail (exchange, "the record's headers are malformed");
  return exchange;
}

gboolean
kafka_validate_topic (const char *topic, GError **error)
{
  gsize length = strspn (topic, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");

  return (length > 0 && length <= MAX_TOPIC_LENGTH && topic[length] == '\0')
         || set_invalid_error (error,
                               "\"%.*s\" is not a valid topic name; expected 1 to %d letters, digits, dots, - and _",
                               MAX_TOPIC_LENGTH, topic, MAX_TOPIC_LENGTH);
}

static gboolean
read_integer_header (DroverExchange *exchange, const char *name, gint64 max_value, gint64 *number, GError **error)
{
  DroverValue *value = drover_exchange_get_header (exchange, name);

  return value == NULL || (drover_value_get_integer (value, number) && *number >= 0 && *number <= max_value)
         || set_invalid_error (error, "the header %s must be a number from 0 to %" G_GINT64_FORMAT, name, max_value);
}

static gboolean
add_header (KafkaEnvelope *self, const char *name, DroverValue *value, GError **error)
{
  gsize length;
  const guint8 *data = drover_value_read (value, &length, error);
  gint64 number;

  if (data == NULL)
    return FALSE;

  /* Eight bytes, big-endian, as Camel serializes a Long. */
  if (drover_value_get_value_type (value) == DROVER_VALUE_TYPE_INTEGER && drover_value_get_integer (value, &number))
    {
      number = GINT64_TO_BE (number);
      data = (const guint8 *) &number;
      length = sizeof number;
    }

  if (self->headers == NULL)
    self->headers = rd_kafka_headers_new (4);
  rd_kafka_header_add (self->headers, name, -1, data, (gssize) length);
  return TRUE;
}

gboolean
kafka_envelope_fill (KafkaEnvelope *self, DroverKafkaEndpoint *options, DroverExchange *exchange, GError **error)
{
  DroverValue *topic = drover_exchange_get_header (exchange, KAFKA_OVERRIDE_TOPIC);
  DroverValue *key = drover_exchange_get_header (exchange, KEY_HEADER);

  *self = (KafkaEnvelope){ topic != NULL ? drover_value_get_text (topic) : options->topic, options->partition };
  if ((topic != NULL && !kafka_validate_topic (self->topic, error))
      || (self->partition < 0
          && !read_integer_header (exchange, "CamelKafkaPartitionKey", G_MAXINT, &self->partition, error))
      || !read_integer_header (exchange, "CamelKafkaOverrideTimestamp", G_MAXINT64, &self->timestamp, error))
    return FALSE;

  if (options->key != NULL)
    {
      self->key = (const guint8 *) options->key;
      self->key_length = strlen (options->key);
    }
  else if (key != NULL && (self->key = drover_value_read (key, &self->key_length, error)) == NULL)
    return FALSE;

  for (HeaderIterator header = { exchange }; header_iterator_next (&header);)
    if (!is_legacy_internal_header (header.name) && !add_header (self, header.name, header.value, error))
      return FALSE;

  return TRUE;
}

void
kafka_envelope_clear (KafkaEnvelope *self)
{
  g_clear_pointer (&self->headers, rd_kafka_headers_destroy);
}

/* Queues one record, whose delivery report will carry @delivery, and adds its estimated size to @byte_count. A NULL
 * @body is sent as a tombstone. */
gboolean
kafka_envelope_send (KafkaEnvelope *self, KafkaClient *client, DroverValue *body, gpointer delivery, gsize *byte_count,
                     GError **error)
{
  gsize length = 0;
  const guint8 *data = NULL;

  if (body != NULL && (data = drover_value_read (body, &length, error)) == NULL)
    return FALSE;

  /* librdkafka takes ownership of `headers` only on success. */
  rd_kafka_headers_t *headers = self->headers != NULL ? rd_kafka_headers_copy (self->headers) : NULL;
  rd_kafka_resp_err_t code =
      rd_kafka_producev (client->handle, RD_KAFKA_V_RKT (kafka_client_get_topic (client, self->topic)),
                         RD_KAFKA_V_PARTITION ((int32_t) self->partition), RD_KAFKA_V_MSGFLAGS (RD_KAFKA_MSG_F_COPY),
                         RD_KAFKA_V_VALUE ((void *) data, length), RD_KAFKA_V_KEY (self->key, self->key_length),
                         RD_KAFKA_V_TIMESTAMP (self->timestamp), RD_KAFKA_V_HEADERS (headers),
                         RD_KAFKA_V_OPAQUE (delivery), RD_KAFKA_V_END);

  if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
    {
      g_clear_pointer (&headers, rd_kafka_headers_destroy);
      g_propagate_error (error, kafka_send_error_new (code, self->topic));
      return FALSE;
    }

  *byte_count += RECORD_OVERHEAD + length + self->key_length + get_headers_size (self->headers);
  return TRUE;
}

/* The error's domain is the exception class that the Java client would throw, so that routes can catch it by name. */
GError *
kafka_send_error_new (rd_kafka_resp_err_t code, const char *topic)
{
  if (code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)
    return g_error_new (DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                        "the producer stopped before it could send to the topic %s", topic);

  const char *type = code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT ? "org.apache.kafka.common.errors.TimeoutException"
                     : code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE
                         ? "org.apache.kafka.common.errors.RecordTooLargeException"
                     : code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
                         ? "org.apache.kafka.common.errors.TopicAuthorizationException"
                         : "org.apache.kafka.common.KafkaException";

  return g_error_new (g_quark_from_static_string (type), 0, "cannot send to the topic %s: %s", topic,
                      code == RD_KAFKA_RESP_ERR__INCONSISTENT
                          ? "the broker returned no offset, so the record may not have been written"
                          : rd_kafka_err2str (code));
}
