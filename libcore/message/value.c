/* Creates, reads and frees values. Each is one allocation that includes its text. */

#include "value-private.h"

#include <drover/message/drover-exchange.h>
#include <string.h>

constexpr guint SATURATED_LIST_DEPTH = 1023;

/**
 * DroverValue:
 *
 * A message's body, header or property. It is immutable, so exchanges and threads can share it. %NULL represents no
 * value, and is accepted by the functions that read one.
 *
 * Since: 0.1
 */
G_DEFINE_BOXED_TYPE (DroverValue, drover_value, drover_value_ref, drover_value_unref)

/* Returns a value whose @length bytes of `text` are uninitialized, for the caller to fill. */
DroverValue *
drover_value_allocate (DroverValueType type, gsize length)
{
  DroverValue *self = drover_block_alloc (sizeof (DroverValue) + length + 1);

  *self = (DroverValue){ 1, type, .length = length };
  self->text[length] = '\0';
  return self;
}

static DroverValue *
create_value (DroverValueType type, const char *text, gsize length)
{
  DroverValue *self = drover_value_allocate (type, length);

  if (length > 0)
    memcpy (self->text, text, length);
  return self;
}

static DroverValue *
make_immortal (DroverValue *self)
{
  store_relaxed (&self->ref_count, DROVER_IMMORTAL);
  return self;
}

/* Returns the unique value for @text. It is never freed, so @text must not come from a message. */
DroverValue *
drover_value_intern (const char *text)
{
  static GMutex lock;
  static GHashTable *values;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (values == NULL)
    values = g_hash_table_new (g_str_hash, g_str_equal);

  DroverValue *self = g_hash_table_lookup (values, text);

  if (self == NULL)
    {
      self = make_immortal (create_value (DROVER_VALUE_TYPE_TEXT, text, strlen (text)));
      g_hash_table_insert (values, self->text, self);
    }

  return self;
}

/**
 * drover_value_new_text:
 * @text: the text
 * @length: the length of @text in bytes, or -1 if it is nul-terminated
 *
 * Returns: (transfer full): the value
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_text (const char *text, gssize length)
{
  g_return_val_if_fail (text != NULL, NULL);

  return create_value (DROVER_VALUE_TYPE_TEXT, text, length < 0 ? strlen (text) : (gsize) length);
}

/**
 * drover_value_new_bytes:
 * @bytes: the bytes
 *
 * Returns: (transfer full): the value
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_bytes (GBytes *bytes)
{
  g_return_val_if_fail (bytes != NULL, NULL);

  return create_value (DROVER_VALUE_TYPE_BYTES, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
}

static DroverValue *
create_integer (gint64 number)
{
  char digits[sizeof "-9223372036854775808"];
  char *first_digit = digits + sizeof digits;
  guint64 magnitude = number < 0 ? -(guint64) number : (guint64) number;

  /* printf () would take longer than most whole steps. */
  do
    *--first_digit = (char) ('0' + magnitude % 10);
  while ((magnitude /= 10) > 0);
  if (number < 0)
    *--first_digit = '-';

  DroverValue *self = create_value (DROVER_VALUE_TYPE_INTEGER, first_digit, digits + sizeof digits - first_digit);

  self->number = number;
  return self;
}

/**
 * drover_value_new_integer:
 * @number: the number
 *
 * Returns: (transfer full): the value
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_integer (gint64 number)
{
  static DroverValue *small_integers[256]; /* indexes, counts and partition numbers, which are created very often */

  if ((guint64) number >= G_N_ELEMENTS (small_integers))
    return create_integer (number);

  if (g_once_init_enter (&small_integers[number]))
    g_once_init_leave (&small_integers[number], make_immortal (create_integer (number)));

  return small_integers[number];
}

/**
 * drover_value_new_boolean:
 * @value: %TRUE or %FALSE
 *
 * Returns: (transfer full): the value
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_boolean (gboolean value)
{
  static DroverValue *instances[2];
  DroverValue **instance = &instances[value != FALSE];

  if (g_once_init_enter (instance))
    g_once_init_leave (
        instance, make_immortal (create_value (DROVER_VALUE_TYPE_BOOLEAN, value ? "true" : "false", value ? 4 : 5)));

  return *instance;
}

/**
 * drover_value_new_list:
 * @items: (array length=n_items): the values, none of them %NULL
 * @n_items: the length of @items
 *
 * Returns: (transfer full): the value
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_list (DroverValue **items, gsize n_items)
{
  GPtrArray *item_array = g_ptr_array_new_full (n_items, (GDestroyNotify) drover_value_unref);
  g_autoptr (GString) text = g_string_new ("[");
  guint item_depth = 0;

  for (gsize i = 0; i < n_items; i++)
    {
      DroverValue *decoded = drover_value_get_decoded (items[i]);

      item_depth = MAX (item_depth, (guint) items[i]->list_depth);
      g_ptr_array_add (item_array, drover_value_ref (items[i]));
      g_string_append (text, i > 0 ? ", " : "");
      g_string_append_len (text, decoded->text, decoded->length);
    }
  g_string_append_c (text, ']');

  DroverValue *self = create_value (DROVER_VALUE_TYPE_LIST, text->str, text->len);

  self->items = item_array;
  self->list_depth = MIN (item_depth + 1, SATURATED_LIST_DEPTH);
  return self;
}

/**
 * drover_value_new_tagged:
 * @value: a text, bytes or integer value
 * @tag: a nonzero tag
 *
 * Lets a component record the protocol type with which it received a value, so that it can send it with the same type.
 * Steps ignore the tag, and the values that they compute have none. Another component may have set the tag, so a reader
 * must check that it is valid for the value.
 *
 * Returns: (transfer full): a copy of @value with @tag
 *
 * Since: 0.1
 */
DroverValue *
drover_value_new_tagged (DroverValue *value, guint8 tag)
{
  g_return_val_if_fail (value != NULL, NULL);
  g_return_val_if_fail (value->type <= DROVER_VALUE_TYPE_INTEGER, NULL);

  DroverValue *self = create_value (value->type, value->text, value->length);

  self->tag = tag;
  if (value->type == DROVER_VALUE_TYPE_INTEGER)
    self->number = value->number;
  return self;
}

/**
 * drover_value_get_tag:
 * @self: a value
 *
 * Returns: the tag passed to drover_value_new_tagged(), or 0
 *
 * Since: 0.1
 */
guint8
drover_value_get_tag (DroverValue *self)
{
  g_return_val_if_fail (self != NULL, 0);

  return self->tag;
}

static gboolean
is_ref_counted (DroverValue *self)
{
  return self != NULL && load_relaxed (&self->ref_count) != DROVER_IMMORTAL;
}

/**
 * drover_value_ref:
 * @self: (nullable): a value
 *
 * Returns: (transfer full) (nullable): @self
 *
 * Since: 0.1
 */
DroverValue *
drover_value_ref (DroverValue *self)
{
  if (is_ref_counted (self))
    drover_add_reference (&self->ref_count);
  return self;
}

/* Frees a list or a message. One that it contains is only queued, so the stack does not grow with their nesting. */
G_GNUC_NO_INLINE static void
free_container (DroverValue *self)
{
  static thread_local GQueue *active_queue;
  GQueue queue = G_QUEUE_INIT;

  if (active_queue != NULL)
    {
      g_queue_push_head (active_queue, self);
      return;
    }

  for (active_queue = &queue; self != NULL; self = g_queue_pop_head (&queue))
    {
      if (self->type == DROVER_VALUE_TYPE_LIST)
        g_ptr_array_unref (self->items);
      else
        drover_exchange_unref (self->message);
      drover_block_free (self, sizeof (DroverValue) + self->length + 1);
    }
  active_queue = NULL;
}

/**
 * drover_value_unref:
 * @self: (transfer full) (nullable): a value
 *
 * Since: 0.1
 */
void
drover_value_unref (DroverValue *self)
{
  if (!is_ref_counted (self) || !drover_drop_reference (&self->ref_count))
    return;

  if (G_UNLIKELY (self->type == DROVER_VALUE_TYPE_LIST || self->type == DROVER_VALUE_TYPE_MESSAGE))
    {
      free_container (self);
      return;
    }

  if (self->type == DROVER_VALUE_TYPE_FILE)
    drover_file_content_free (self->file);
  else if (drover_value_is_encoded (self))
    drover_encoding_free (self->encoding);
  else if (self->type == DROVER_VALUE_TYPE_ERROR)
    g_error_free (self->error);
  drover_block_free (self, sizeof (DroverValue) + self->length + 1);
}

/**
 * drover_value_get_value_type:
 * @self: a value
 *
 * Returns: the type of its content
 *
 * Since: 0.1
 */
DroverValueType
drover_value_get_value_type (DroverValue *self)
{
  g_return_val_if_fail (self != NULL, DROVER_VALUE_TYPE_TEXT);

  return self->type;
}

/**
 * drover_value_get_text:
 * @self: (nullable): a value
 *
 * Returns: (nullable): the value as text, up to its first nul. For a file this is its path; see drover_value_read().
 *
 * Since: 0.1
 */
const char *
drover_value_get_text (DroverValue *self)
{
  return self != NULL ? drover_value_get_decoded (self)->text : NULL;
}

/**
 * drover_value_read:
 * @self: (nullable): a value
 * @length: (out): the number of bytes
 * @error: set if a file could not be read
 *
 * Returns the content, which is nul-terminated. A file is read on the first call.
 *
 * Returns: (transfer none) (array length=length): the bytes, or %NULL
 *
 * Since: 0.1
 */
const guint8 *
drover_value_read (DroverValue *self, gsize *length, GError **error)
{
  if (self == NULL || self->type != DROVER_VALUE_TYPE_FILE)
    {
      *length = self != NULL ? self->length : 0;
      return (const guint8 *) (self != NULL ? self->text : "");
    }

  GBytes *content = drover_value_load_file (self, error);

  if (content == NULL)
    return NULL;

  const guint8 *data = g_bytes_get_data (content, length);

  return *length > 0 ? data : (const guint8 *) "";
}

/**
 * drover_value_read_text:
 * @self: (nullable): a value
 * @length: (out): the number of bytes
 * @error: set if the value could not be read or decoded
 *
 * Like drover_value_read(), but decodes a value from drover_value_new_encoded() to UTF-8.
 *
 * Returns: (transfer none) (array length=length) (element-type guint8): the text, or %NULL
 *
 * Since: 0.1
 */
const char *
drover_value_read_text (DroverValue *self, gsize *length, GError **error)
{
  if (G_UNLIKELY (drover_value_is_encoded (self)) && (self = drover_value_decode (self, error)) == NULL)
    {
      *length = 0;
      return NULL;
    }

  return (const char *) drover_value_read (self, length, error);
}

/**
 * drover_value_get_integer:
 * @self: (nullable): a value
 * @number: (out): the number
 *
 * Returns: whether it is an integer, or text that parses as one
 *
 * Since: 0.1
 */
gboolean
drover_value_get_integer (DroverValue *self, gint64 *number)
{
  gsize length;

  if (self != NULL && self->type == DROVER_VALUE_TYPE_INTEGER)
    {
      *number = self->number;
      return TRUE;
    }

  const char *text = drover_value_read_text (self, &length, NULL);

  return text != NULL && (g_ascii_isdigit (*text) || *text == '-') && strlen (text) == length
         && g_ascii_string_to_signed (text, 10, G_MININT64, G_MAXINT64, number, NULL);
}

/**
 * drover_value_get_n_items:
 * @self: (nullable): a value
 *
 * Returns: the length of a list. Any other value counts as a list of itself, and %NULL as an empty one.
 *
 * Since: 0.1
 */
gsize
drover_value_get_n_items (DroverValue *self)
{
  return self != NULL && self->type == DROVER_VALUE_TYPE_LIST ? self->items->len : self != NULL;
}

/**
 * drover_value_get_item:
 * @self: a value
 * @index: less than drover_value_get_n_items()
 *
 * Returns: (transfer none): that item
 *
 * Since: 0.1
 */
DroverValue *
drover_value_get_item (DroverValue *self, gsize index)
{
  g_return_val_if_fail (index < drover_value_get_n_items (self), NULL);

  return self->type == DROVER_VALUE_TYPE_LIST ? self->items->pdata[index] : self;
}
