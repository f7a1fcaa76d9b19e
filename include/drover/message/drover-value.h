#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverValueType:
 * @DROVER_VALUE_TYPE_TEXT: text
 * @DROVER_VALUE_TYPE_BYTES: any bytes
 * @DROVER_VALUE_TYPE_INTEGER: a 64-bit signed integer
 * @DROVER_VALUE_TYPE_BOOLEAN: true or false
 * @DROVER_VALUE_TYPE_FILE: a file's content, which is read on demand
 * @DROVER_VALUE_TYPE_LIST: values in order; as text, `[a, b]`
 * @DROVER_VALUE_TYPE_ERROR: an error that a route has caught; as text, its type and message
 * @DROVER_VALUE_TYPE_MESSAGE: a message in an aggregated group, which `split` restores; as text, its body
 *
 * The type of the content of a #DroverValue.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_VALUE_TYPE_TEXT,
  DROVER_VALUE_TYPE_BYTES,
  DROVER_VALUE_TYPE_INTEGER,
  DROVER_VALUE_TYPE_BOOLEAN,
  DROVER_VALUE_TYPE_FILE,
  DROVER_VALUE_TYPE_LIST,
  DROVER_VALUE_TYPE_ERROR,
  DROVER_VALUE_TYPE_MESSAGE,
} DroverValueType;

typedef struct _DroverValue DroverValue;

#define DROVER_TYPE_VALUE (drover_value_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_value_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_text (const char *text, gssize length);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_bytes (GBytes *bytes);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_encoded (GBytes *bytes, const char *charset);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_integer (gint64 number);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_boolean (gboolean value);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_file (const char *path);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_list (DroverValue **items, gsize n_items);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_new_tagged (DroverValue *value, guint8 tag);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_ref (DroverValue *self);
DROVER_AVAILABLE_IN_0_1
void drover_value_unref (DroverValue *self);
DROVER_AVAILABLE_IN_0_1
DroverValueType drover_value_get_value_type (DroverValue *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_value_get_text (DroverValue *self);
DROVER_AVAILABLE_IN_0_1
const guint8 *drover_value_read (DroverValue *self, gsize *length, GError **error);
DROVER_AVAILABLE_IN_0_1
const char *drover_value_read_text (DroverValue *self, gsize *length, GError **error);
DROVER_AVAILABLE_IN_0_1
const char *drover_value_get_charset (DroverValue *self);
DROVER_AVAILABLE_IN_0_1
guint8 drover_value_get_tag (DroverValue *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_value_get_integer (DroverValue *self, gint64 *number);
DROVER_AVAILABLE_IN_0_1
gsize drover_value_get_n_items (DroverValue *self);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_get_item (DroverValue *self, gsize index);
DROVER_AVAILABLE_IN_0_1
DroverValue *drover_value_dup_item (DroverValue *self, gsize index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverValue, drover_value_unref)

G_END_DECLS
