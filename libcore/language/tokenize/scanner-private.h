#pragma once

#include "message/value-private.h"

#include <gio/gio.h>
#include <stdio.h>

/* Searches a value sequentially. For a file, it buffers only the bytes that have been read and not yet consumed. */
typedef struct
{
  DroverValue *value;
  FILE *stream;    /* NULL at end of file, or if `value` is not a file */
  GString *buffer; /* NULL if `value` is not a file */
  gsize position;  /* offset of the first unconsumed byte in `buffer` or `value` */
} DroverScanner;

/* A search pattern: `regex` (compiled with G_REGEX_RAW) if it is set, the XML tags named `text` if `is_tag` is set,
 * and otherwise the literal `text`. */
typedef struct
{
  const char *text;
  gsize length;
  GRegex *regex;
  gboolean is_tag;
} DroverScanPattern;

/* A match, as offsets from the scanner's `position`. If there is no match, both are the end of the input. */
typedef struct
{
  gsize start;
  gsize end;
} DroverSpan;

gboolean drover_scanner_open (DroverScanner *self, DroverValue *value, GError **error);
gboolean drover_scanner_find (DroverScanner *self, const DroverScanPattern *pattern, gsize start_offset,
                              DroverSpan *found, GError **error);
DroverValue *drover_scanner_read_delimited (DroverScanner *self, const DroverScanPattern *delimiter, GError **error);
void drover_scanner_clear (DroverScanner *self);

/* xml-tags.c */
gboolean drover_find_xml_tag (const char *text, gsize start_offset, gsize length, const DroverScanPattern *name,
                              DroverSpan *found);

/* Returns the unconsumed bytes. The pointer is valid until the next search. */
static inline const char *
drover_scanner_peek (DroverScanner *self)
{
  return (self->buffer != NULL ? self->buffer->str : self->value->text) + self->position;
}
