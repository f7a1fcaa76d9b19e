/* A JSON document as an immutable tree. */

#pragma once

#include <drover/drover.h>
#include <math.h>

G_BEGIN_DECLS

typedef enum
{
  JSON_NULL,
  JSON_BOOLEAN,
  JSON_INTEGER,
  JSON_REAL,
  JSON_TEXT,
  JSON_ARRAY,
  JSON_OBJECT,
} JsonKind;

/* A value. It owns no memory, so it can be copied. Its strings are UTF-8, and are not nul-terminated. */
typedef struct _Json Json;
struct _Json
{
  JsonKind kind;
  guint32 length; /* of `text` or of `items` */
  union
  {
    gint64 integer; /* also the value of a boolean */
    double real;
    const char *text;
    const Json *items;
  };
  const char *name; /* for a member of an object; unique within that object */
  guint32 name_length;
};

typedef struct _JsonDocument JsonDocument;

/* json-reader.cpp */
JsonDocument *json_document_read (const char *text, gsize length, GError **error);
const Json *json_document_get_root (JsonDocument *self);
void json_document_free (JsonDocument *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (JsonDocument, json_document_free)

/* json.c */
const Json *json_find_member (const Json *self, const char *name, gsize length);
gboolean json_equal (const Json *left, const Json *right);
void json_write (const Json *self, GString *text);

static inline guint32
json_count_items (const Json *self)
{
  return self->kind == JSON_ARRAY || self->kind == JSON_OBJECT ? self->length : 0;
}

/*
 * Returns NAN unless @self is a number. On x86-64 and AArch64 a long double represents every 64-bit integer exactly, so
 * large consecutive identifiers do not compare as equal.
 */
static inline long double
json_get_number (const Json *self)
{
  return self->kind == JSON_INTEGER ? (long double) self->integer : self->kind == JSON_REAL ? self->real : NAN;
}

G_END_DECLS
