/* Prometheus's text format, version 0.0.4. */

#pragma once

#include <drover/drover.h>

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A page that is being written. The samples of one metric family must be consecutive. */
typedef struct
{
  GString *text;
  const char *family;
} Exposition;

/* Appends @value, escaping control characters other than newline, and invalid UTF-8, as \x1b. A terminal then cannot
 * interpret them, and names that differ only in them stay distinct. */
void exposition_append_text (GString *text, const char *value);

/* Formats a NULL-terminated list of names and values as name="value",… without the enclosing braces. */
char *exposition_format_labels (const char *name, ...) G_GNUC_NULL_TERMINATED;

void exposition_begin_family (Exposition *self, const char *name, const char *type, const char *help);

/* Either set of labels may be empty. */
void exposition_add (Exposition *self, const char *labels, const char *more_labels, double value);
void exposition_add_histogram (Exposition *self, const char *labels, const DroverHistogram *histogram);
