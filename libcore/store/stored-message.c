/* A message as a store holds it: the fields that describe it, and its content, which is decoded on first use. */

#include "content-private.h"

#include "message/exchange-private.h"

#include <drover/base/drover-error.h>
#include <drover/store/drover-stored-message.h>
#include <string.h>

constexpr guint FIELD_COUNT = DROVER_STORED_FIELD_APPLICATION + 1;

struct _DroverStoredMessage
{
  DroverStoredKind kind;
  DroverStoredState state;
  gint64 id;
  gint64 time;
  char *fields[FIELD_COUNT];
  char *omissions;

  /* At most one of these two holds the content. */
  GBytes *encoded;
  DroverStoredContent content;
  gboolean has_content;
};

/**
 * DroverStoredMessage:
 *
 * A message that is in a #DroverStore or about to be added to one. Its content is the body, headers, properties,
 * variables and pattern of an exchange, and the attributes that say how to restore it.
 *
 * Reference counting is thread-safe. Only one thread at a time may call the other functions.
 *
 * Since: 0.2
 */
G_DEFINE_BOXED_TYPE (DroverStoredMessage, drover_stored_message, drover_stored_message_ref, drover_stored_message_unref)

static DroverStoredMessage *
create_message (DroverStoredKind kind)
{
  DroverStoredMessage *self = g_atomic_rc_box_new0 (DroverStoredMessage);

  self->kind = kind;
  self->state = kind == DROVER_STORED_KIND_FAILED ? DROVER_STORED_STATE_KEPT : DROVER_STORED_STATE_RESTORABLE;
  return self;
}

static void
clear_message (gpointer data)
{
  DroverStoredMessage *self = data;

  for (guint i = 0; i < FIELD_COUNT; i++)
    g_free (self->fields[i]);
  g_free (self->omissions);
  g_bytes_unref (self->encoded);
  drover_stored_content_clear (&self->content);
}

static gboolean
ensure_decoded (DroverStoredMessage *self, GError **error)
{
  if (self->has_content)
    return TRUE;

  if (self->encoded == NULL)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                   "the content of stored message %" G_GINT64_FORMAT " is damaged or missing", self->id);
      return FALSE;
    }

  self->has_content = drover_stored_content_decode (&self->content, self->encoded, error);
  if (self->has_content)
    g_clear_pointer (&self->encoded, g_bytes_unref);
  return self->has_content;
}

/**
 * drover_stored_message_new:
 * @kind: why it is stored
 * @exchange: an exchange that no other thread is running
 *
 * Creates a message with the content and id of @exchange, and the current time. It is kept if @kind is
 * %DROVER_STORED_KIND_FAILED, and otherwise restorable.
 *
 * Returns: (transfer full): the message
 *
 * Since: 0.2
 */
DroverStoredMessage *
drover_stored_message_new (DroverStoredKind kind, DroverExchange *exchange)
{
  g_return_val_if_fail (kind <= DROVER_STORED_KIND_FAILED, NULL);
  g_return_val_if_fail (exchange != NULL, NULL);

  DroverStoredMessage *self = create_message (kind);

  self->time = g_get_real_time ();
  self->fields[DROVER_STORED_FIELD_EXCHANGE_ID] = drover_exchange_dup_id (exchange);
  drover_exchange_save_message (exchange, &self->content.message);
  self->content.expects_reply = exchange->expects_reply;
  self->has_content = TRUE;
  return self;
}

/**
 * drover_stored_message_new_encoded:
 * @kind: why it was stored
 * @content: (nullable): a result of drover_stored_message_encode(), or %NULL if it was not read or is damaged
 *
 * Creates a message that a store has read.
 *
 * Returns: (transfer full): the message
 *
 * Since: 0.2
 */
DroverStoredMessage *
drover_stored_message_new_encoded (DroverStoredKind kind, GBytes *content)
{
  g_return_val_if_fail (kind <= DROVER_STORED_KIND_FAILED, NULL);

  DroverStoredMessage *self = create_message (kind);

  self->encoded = content != NULL ? g_bytes_ref (content) : NULL;
  return self;
}

/**
 * drover_stored_message_ref:
 * @self: a stored message
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.2
 */
DroverStoredMessage *
drover_stored_message_ref (DroverStoredMessage *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_atomic_rc_box_acquire (self);
}

/**
 * drover_stored_message_unref:
 * @self: (transfer full): a stored message
 *
 * Since: 0.2
 */
void
drover_stored_message_unref (DroverStoredMessage *self)
{
  g_return_if_fail (self != NULL);

  g_atomic_rc_box_release_full (self, clear_message);
}

/**
 * drover_stored_message_get_kind:
 * @self: a stored message
 *
 * Returns: why it was stored
 *
 * Since: 0.2
 */
DroverStoredKind
drover_stored_message_get_kind (DroverStoredMessage *self)
{
  g_return_val_if_fail (self != NULL, DROVER_STORED_KIND_FAILED);

  return self->kind;
}

/**
 * drover_stored_message_get_id:
 * @self: a stored message
 *
 * Returns: its id in the store, or 0 if it has not been added. Ids ascend in the order of adding, and are never reused.
 *
 * Since: 0.2
 */
gint64
drover_stored_message_get_id (DroverStoredMessage *self)
{
  g_return_val_if_fail (self != NULL, 0);

  return self->id;
}

/**
 * drover_stored_message_set_id:
 * @self: a stored message
 * @id: the id that a store has assigned
 *
 * Since: 0.2
 */
void
drover_stored_message_set_id (DroverStoredMessage *self, gint64 id)
{
  g_return_if_fail (self != NULL);

  self->id = id;
}

/**
 * drover_stored_message_get_state:
 * @self: a stored message
 *
 * Returns: its state when it was read, or the state with which it will be added
 *
 * Since: 0.2
 */
DroverStoredState
drover_stored_message_get_state (DroverStoredMessage *self)
{
  g_return_val_if_fail (self != NULL, DROVER_STORED_STATE_KEPT);

  return self->state;
}

/**
 * drover_stored_message_set_state:
 * @self: a stored message
 * @state: the state with which it is added
 *
 * Since: 0.2
 */
void
drover_stored_message_set_state (DroverStoredMessage *self, DroverStoredState state)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (state <= DROVER_STORED_STATE_CLAIMED);

  self->state = state;
}

/**
 * drover_stored_message_get_time:
 * @self: a stored message
 *
 * Returns: when it was stored, as for g_get_real_time()
 *
 * Since: 0.2
 */
gint64
drover_stored_message_get_time (DroverStoredMessage *self)
{
  g_return_val_if_fail (self != NULL, 0);

  return self->time;
}

/**
 * drover_stored_message_set_time:
 * @self: a stored message
 * @time: microseconds since 1970, as for g_get_real_time()
 *
 * Since: 0.2
 */
void
drover_stored_message_set_time (DroverStoredMessage *self, gint64 time)
{
  g_return_if_fail (self != NULL);

  self->time = time;
}

/**
 * drover_stored_message_get_field:
 * @self: a stored message
 * @field: a field
 *
 * Returns: (nullable): its text, or %NULL if it is unset
 *
 * Since: 0.2
 */
const char *
drover_stored_message_get_field (DroverStoredMessage *self, DroverStoredField field)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (field < FIELD_COUNT, NULL);

  return self->fields[field];
}

/**
 * drover_stored_message_set_field:
 * @self: a stored message
 * @field: a field
 * @text: (nullable): its text
 *
 * Since: 0.2
 */
void
drover_stored_message_set_field (DroverStoredMessage *self, DroverStoredField field, const char *text)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (field < FIELD_COUNT);

  char *copy = g_strdup (text);

  g_free (self->fields[field]);
  self->fields[field] = copy;
}

/**
 * drover_stored_message_get_attribute:
 * @self: a stored message
 * @name: an attribute's name
 *
 * Returns: (transfer none) (nullable): its value, or %NULL if it is unset or the content cannot be decoded
 *
 * Since: 0.2
 */
DroverValue *
drover_stored_message_get_attribute (DroverStoredMessage *self, const char *name)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (name != NULL, NULL);

  return ensure_decoded (self, NULL) ? drover_map_get (self->content.attributes, name, strlen (name), FALSE) : NULL;
}

/**
 * drover_stored_message_set_attribute:
 * @self: a stored message
 * @name: an attribute's name
 * @value: (transfer full) (nullable): its value, or %NULL to remove it
 *
 * Sets a value that is stored with the message, but is not part of its exchange. It has no effect if the content cannot
 * be decoded.
 *
 * Since: 0.2
 */
void
drover_stored_message_set_attribute (DroverStoredMessage *self, const char *name, DroverValue *value)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (name != NULL);

  g_autoptr (DroverValue) key = drover_value_new_text (name, -1);

  if (ensure_decoded (self, NULL))
    drover_map_set (&self->content.attributes, key, value, FALSE);
  else
    drover_value_unref (value);
}

/**
 * drover_stored_message_to_exchange:
 * @self: a stored message
 * @error: set if the content is damaged, or has a type that only a later release knows
 *
 * Creates an exchange with the content of @self and a new id. A value that was a file is now the bytes of that file.
 *
 * Returns: (transfer full): the exchange, or %NULL on error
 *
 * Since: 0.2
 */
DroverExchange *
drover_stored_message_to_exchange (DroverStoredMessage *self, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);

  return ensure_decoded (self, error) ? drover_stored_content_to_exchange (&self->content) : NULL;
}

/**
 * drover_stored_message_encode:
 * @self: a stored message
 *
 * Encodes the content for a store, and reads the files that it refers to. If a value has to be omitted, the message
 * becomes %DROVER_STORED_STATE_KEPT and its cause says why, so a store reads those after this call.
 *
 * Returns: (transfer full) (nullable): the content, or %NULL if @self has none
 *
 * Since: 0.2
 */
GBytes *
drover_stored_message_encode (DroverStoredMessage *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  if (!self->has_content)
    return self->encoded != NULL ? g_bytes_ref (self->encoded) : NULL;

  g_autofree char *omissions = NULL;
  GBytes *bytes = drover_stored_content_encode (&self->content, &omissions);

  if (omissions != NULL && self->omissions == NULL)
    {
      g_autofree char *cause = self->fields[DROVER_STORED_FIELD_CAUSE];

      self->fields[DROVER_STORED_FIELD_CAUSE] = g_strjoin ("; ", omissions, cause, NULL);
      self->omissions = g_steal_pointer (&omissions);
    }
  if (self->omissions != NULL)
    self->state = DROVER_STORED_STATE_KEPT;

  return bytes;
}

/**
 * drover_stored_message_get_omissions:
 * @self: a stored message
 *
 * Returns: (nullable): which values drover_stored_message_encode() omitted and why, or %NULL if it omitted none
 *
 * Since: 0.2
 */
const char *
drover_stored_message_get_omissions (DroverStoredMessage *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->omissions;
}
