/* The content of a stored message, and its encoding, which docs/store.md specifies.
 *
 * Encoded content is a sequence of items. An item is a type character, a 32-bit big-endian length, and a payload of
 * that length, which for some types is again a sequence of items. A type character never changes its meaning. */

#pragma once

#include "message/message-private.h"

typedef enum : guint8
{
  /* The parts of a message. */
  DROVER_ITEM_BODY = 'B',      /* a value */
  DROVER_ITEM_HEADER = 'H',    /* a text name, a value and, unless the header is ordinary, a text kind */
  DROVER_ITEM_PROPERTY = 'P',  /* a text name and a value */
  DROVER_ITEM_VARIABLE = 'V',  /* a text name and a value */
  DROVER_ITEM_ATTRIBUTE = 'A', /* a text name and a value */
  DROVER_ITEM_IN_OUT = 'R',    /* empty */

  /* Values. */
  DROVER_ITEM_TEXT = 't',
  DROVER_ITEM_BYTES = 'b',
  DROVER_ITEM_UTF8_BYTES = 'u',    /* bytes that were converted from text */
  DROVER_ITEM_ENCODED_BYTES = 'c', /* a text charset, and bytes */
  DROVER_ITEM_INTEGER = 'i',       /* decimal digits */
  DROVER_ITEM_BOOLEAN = 'y',       /* "true" or "false" */
  DROVER_ITEM_LIST = 'l',          /* values */
  DROVER_ITEM_ERROR = 'e',         /* a text domain, an integer code and a text message */
  DROVER_ITEM_MESSAGE = 'm',       /* the parts of a message */
  DROVER_ITEM_TAGGED = 'g',        /* an integer tag, and a text, bytes or integer value */
} DroverItemType;

constexpr gsize DROVER_ITEM_HEADER_SIZE = 5;

/* How deeply lists and messages may nest. It bounds the recursion of the reader and the writer. */
constexpr guint DROVER_CONTENT_MAX_DEPTH = 256;

typedef struct
{
  DroverMessage message;
  DroverMap *attributes;
  gboolean expects_reply;
} DroverStoredContent;

/* content-writer.c */
const char *drover_header_kind_get_stored_name (DroverHeaderKind kind);
GBytes *drover_stored_content_encode (const DroverStoredContent *self, char **omissions);

/* content-reader.c */
gboolean drover_stored_content_decode (DroverStoredContent *self, GBytes *bytes, GError **error);
void drover_stored_content_clear (DroverStoredContent *self);
DroverExchange *drover_stored_content_to_exchange (const DroverStoredContent *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (DroverStoredContent, drover_stored_content_clear)
