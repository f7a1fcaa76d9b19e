/* The layouts of DroverValue and DroverMap, and the reference counting that the parts of a message share. */

#pragma once

#include "base/allocator-private.h"

#include <drover/message/drover-exchange.h>
#include <internal/atomic.h>

/* The charset of a byte value that is text in a charset other than UTF-8. */
typedef struct
{
  DroverValue *_Atomic decoded; /* set once */
  char charset[];
} DroverEncoding;

typedef struct
{
  GBytes *_Atomic bytes; /* set once, when the file is read; nul-terminated */
  guint64 size;          /* of the file, when the value was created */
  gboolean has_version;  /* a read fails unless the file still has `size`, `inode` and `modified_ns` */
  guint64 inode;
  gint64 modified_ns;
} DroverFileContent;

struct _DroverValue
{
  _Atomic int ref_count; /* or DROVER_IMMORTAL */
  DroverValueType type : 8;
  guint tag : 8;
  guint was_text : 1;    /* for bytes: they were converted from text, so they are UTF-8 */
  guint list_depth : 10; /* for a list: 1 + that of its deepest item; it saturates */
  gsize length;
  union
  {
    gint64 number;
    DroverHeaderKind header_kind; /* for text that is a header's name */
    DroverFileContent *file;      /* for a file */
    DroverEncoding *encoding;     /* for bytes; may be NULL */
    GPtrArray *items;
    GError *error;
    struct _DroverExchange *message;
  };
  char text[]; /* nul-terminated; for a file, its path */
};

/* The reference count of a value that is never freed. It is never written, so threads do not contend for it. */
#define DROVER_IMMORTAL (-1)

DroverValue *drover_value_allocate (DroverValueType type, gsize length);
DroverValue *drover_value_intern (const char *text);

/* value-file.c */
GBytes *drover_value_load_file (DroverValue *self, GError **error);
void drover_file_content_free (DroverFileContent *self);

/* value-charset.c */
DroverValue *drover_value_decode (DroverValue *self, GError **error);
void drover_encoding_free (DroverEncoding *self);

static inline gboolean
drover_value_is_encoded (DroverValue *self)
{
  return self != NULL && self->type == DROVER_VALUE_TYPE_BYTES && self->encoding != NULL;
}

/* Returns the decoded text of @self, borrowed from it; or @self if it is not encoded or cannot be decoded. */
static inline DroverValue *
drover_value_get_decoded (DroverValue *self)
{
  DroverValue *decoded = drover_value_is_encoded (self) ? drover_value_decode (self, NULL) : NULL;

  return decoded != NULL ? decoded : self;
}

/* drover_value_read_text (), with an inline fast path for values that need no reading or decoding. */
static inline const char *
drover_value_read_text_inline (DroverValue *self, gsize *length, GError **error)
{
  if (G_UNLIKELY (self == NULL || self->type == DROVER_VALUE_TYPE_FILE || drover_value_is_encoded (self)))
    return drover_value_read_text (self, length, error);

  *length = self->length;
  return self->text;
}

static inline DroverHeaderKind
drover_name_get_header_kind (DroverValue *name)
{
  return name->type == DROVER_VALUE_TYPE_TEXT ? name->header_kind : DROVER_HEADER_KIND_ORDINARY;
}

/* Returns the interned, immortal value of a string literal. */
#define DROVER_NAME(literal)                                                                                           \
  __extension__ ({                                                                                                     \
    static DroverValue *_Atomic cached;                                                                                \
    if (G_UNLIKELY (load_acquire (&cached) == NULL))                                                                   \
      store_release (&cached, drover_value_intern (literal));                                                          \
    load_acquire (&cached);                                                                                            \
  })

/* Names and values in insertion order, shared between exchanges until one changes it. NULL is the empty map. */
typedef struct _DroverMap
{
  _Atomic int ref_count;
  guint length;
  guint capacity : 31;
  bool has_large_entry : 1;  /* it has, or has had, a value that drover_map_get_size () must measure */
  guint32 borrowed_mask;     /* bit i is set if `parent` owns the references in entries[i] */
  struct _DroverMap *parent; /* a reference, or NULL; see header-map.c */
  struct
  {
    DroverValue *name;
    DroverValue *value;
  } entries[];
} DroverMap;

DroverMap *drover_map_ref (DroverMap *self);
void drover_map_unref (DroverMap *self);
DroverValue *drover_map_get (DroverMap *self, const char *name, gsize length, gboolean ignore_case);
void drover_map_set (DroverMap **location, DroverValue *name, DroverValue *value, gboolean ignore_case);
void drover_map_prefetch (DroverMap *self);
char **drover_map_list_names (DroverMap *self);

/* Returns whether that was the last reference. A sole owner skips the atomic read-modify-write, since no other thread
 * can change the count. */
static inline gboolean
drover_drop_reference (_Atomic int *ref_count)
{
  return load_acquire (ref_count) == 1 || atomic_fetch_sub_explicit (ref_count, 1, memory_order_acq_rel) == 1;
}

static inline void
drover_add_reference (_Atomic int *ref_count)
{
  add_relaxed (ref_count, 1);
}
