#pragma once

/* Conversion between exchanges and AMQP messages. The layout follows the AMQP JMS Mapping; the headers are Camel's. */

#include "../../common/header-filter.h"

#include <proton/message.h>

/* The values are those of the annotations x-opt-jms-dest and x-opt-jms-reply-to. */
typedef enum
{
  AMQP_QUEUE,
  AMQP_TOPIC,
  AMQP_TEMPORARY_QUEUE,
  AMQP_TEMPORARY_TOPIC,
} AmqpDestinationKind;

typedef struct
{
  AmqpDestinationKind kind;
  const char *name; /* NULL for none */
} AmqpDestination;

typedef enum
{
  AMQP_BODY_AUTO = -1,
  AMQP_BODY_TEXT,
  AMQP_BODY_BYTES,
} AmqpBodyType;

/* The fields of an outgoing message that do not come from the exchange's body and headers. */
typedef struct
{
  AmqpDestination to;
  AmqpDestination reply_to;
  const char *message_id;
  const char *correlation_id;
  gboolean is_persistent;
  guint8 priority;
  gint64 time_to_live;   /* milliseconds; ignored unless positive */
  gint64 delivery_delay; /* milliseconds; ignored unless positive */
  AmqpBodyType body_type;
  gboolean is_key_passthrough; /* jmsKeyFormatStrategy=passthrough: dots and hyphens in header names are not encoded */
} AmqpEnvelope;

#define AMQP_ANNOTATION_DESTINATION "x-opt-jms-dest"
#define AMQP_ANNOTATION_REPLY_TO "x-opt-jms-reply-to"
constexpr int AMQP_NON_PERSISTENT = 1;
constexpr int AMQP_PERSISTENT = 2;
constexpr int AMQP_MAX_PRIORITY = 9;

static inline pn_bytes_t
amqp_bytes (const char *text)
{
  return pn_bytes (strlen (text), text);
}

static inline gboolean
amqp_bytes_equal (pn_bytes_t bytes, const char *text)
{
  return bytes.size == strlen (text) && memcmp (bytes.start, text, bytes.size) == 0;
}

/* message-names.c */
AmqpDestination amqp_destination_parse (const char *text, AmqpDestinationKind kind);
const char *amqp_destination_kind_get_capability (AmqpDestinationKind kind);
char *amqp_id_to_text (pn_msgid_t id);
gboolean amqp_uuid_parse (const char *text, pn_uuid_t *uuid);
void amqp_id_set (pn_message_t *message, int (*set) (pn_message_t *, pn_msgid_t), const char *text);
void amqp_key_encode (GString *key);
void amqp_key_decode (GString *key);
gboolean amqp_data_find (pn_data_t *map, const char *symbol);

/* message-validate.c */
gboolean amqp_message_validate (pn_bytes_t encoded, GBytes **joined_data, GError **error);

/* message-read.c */
pn_message_t *amqp_scratch_acquire (void);
void amqp_scratch_release (pn_message_t *message, gsize size_used);
gboolean amqp_message_decode (pn_message_t *message, GByteArray *content, gsize max_message_size, GError **error);
gboolean amqp_message_read (pn_message_t *message, const char *source, gboolean is_key_passthrough,
                            DroverExchange *exchange, GError **error);
AmqpDestination amqp_message_get_reply_to (pn_message_t *message);

/* message-write.c */
GBytes *amqp_message_write (DroverExchange *exchange, const AmqpEnvelope *envelope, GError **error);

/* A DroverValue stores an AMQP decimal as the raw bytes of its pn_atom_t. */
static inline gsize
amqp_decimal_get_size (pn_type_t type)
{
  return type == PN_DECIMAL32   ? sizeof (pn_decimal32_t)
         : type == PN_DECIMAL64 ? sizeof (pn_decimal64_t)
                                : sizeof (pn_decimal128_t);
}
