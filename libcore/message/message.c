/* Accessors for the body, headers and properties of an exchange. */

#include "exchange-private.h"

#include <string.h>

/**
 * drover_exchange_get_body:
 * @self: an exchange
 *
 * Returns: (transfer none) (nullable): its body
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_get_body (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->message.body;
}

/**
 * drover_exchange_set_body:
 * @self: an exchange
 * @value: (transfer full) (nullable): the new body
 *
 * Since: 0.1
 */
void
drover_exchange_set_body (DroverExchange *self, DroverValue *value)
{
  g_return_if_fail (self != NULL);

  g_autoptr (DroverValue) replaced = self->message.body;

  drover_exchange_lock_message (self);
  self->message.body = value;
  drover_exchange_unlock_message (self);
}

void
drover_exchange_put_header (DroverExchange *self, DroverValue *name, DroverValue *value)
{
  drover_exchange_lock_message (self);
  drover_map_set (&self->message.headers, name, value, TRUE);
  drover_exchange_unlock_message (self);
}

void
drover_exchange_put_property (DroverExchange *self, DroverValue *name, DroverValue *value)
{
  drover_exchange_lock_message (self);
  drover_map_set (&self->message.properties, name, value, FALSE);
  drover_exchange_unlock_message (self);
}

/* Stores a reference to @map in *@location, and returns the replaced map for the caller to unref. If they are the same,
 * returns NULL without writing the reference count, which other threads may share. */
static DroverMap *
swap_map (DroverMap **location, DroverMap *map)
{
  DroverMap *replaced = *location;

  if (replaced == map)
    return NULL;

  *location = drover_map_ref (map);
  return replaced;
}

/* Replaces the message of @self with new references to the fields of @message, which may be those of @self. */
void
drover_exchange_restore_message (DroverExchange *self, const DroverMessage *message)
{
  drover_exchange_lock_message (self);

  DroverMessage replaced = { self->message.body, swap_map (&self->message.headers, message->headers),
                             swap_map (&self->message.properties, message->properties),
                             swap_map (&self->message.variables, message->variables) };

  self->message.body = drover_value_ref (message->body);
  drover_exchange_unlock_message (self);
  drover_message_clear (&replaced);
}

/* Copies the message and the outcome of @source, which has ended, to @self. */
void
drover_exchange_adopt_result (DroverExchange *self, DroverExchange *source)
{
  drover_exchange_restore_message (self, &source->message);
  drover_exchange_adopt_failure (self, source);
  if (source->outcome.halt != DROVER_HALT_NONE)
    drover_exchange_halt (self, source->outcome.halt);
}

/**
 * drover_exchange_get_header:
 * @self: an exchange
 * @name: a header's name, which is case-insensitive
 *
 * Returns: (transfer none) (nullable): its value
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_get_header (DroverExchange *self, const char *name)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (name != NULL, NULL);

  return drover_map_get (self->message.headers, name, strlen (name), TRUE);
}

/**
 * drover_exchange_set_header:
 * @self: an exchange
 * @name: a header's name
 * @value: (transfer full) (nullable): its value, or %NULL to remove it
 *
 * Since: 0.1
 */
void
drover_exchange_set_header (DroverExchange *self, const char *name, DroverValue *value)
{
  drover_exchange_set_header_of_kind (self, name, value, DROVER_HEADER_KIND_ORDINARY);
}

/**
 * drover_exchange_set_header_of_kind:
 * @self: an exchange
 * @name: a header's name
 * @value: (transfer full) (nullable): its value, or %NULL to remove it
 * @kind: where components may send the header
 *
 * Since: 0.1
 */
void
drover_exchange_set_header_of_kind (DroverExchange *self, const char *name, DroverValue *value, DroverHeaderKind kind)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (name != NULL);

  g_autoptr (DroverValue) key = drover_value_new_text (name, -1);

  key->header_kind = kind;
  drover_exchange_put_header (self, key, value);
}

/**
 * drover_exchange_get_header_at: (skip)
 * @self: an exchange
 * @index: the header's index in insertion order, from 0
 * @name: (out) (transfer none): the header's name
 * @kind: (out): its kind
 *
 * Returns: (transfer none) (nullable): its value, or %NULL if @index is out of range
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_get_header_at (DroverExchange *self, guint index, const char **name, DroverHeaderKind *kind)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (name != NULL, NULL);
  g_return_val_if_fail (kind != NULL, NULL);

  if (self->message.headers == NULL || index >= self->message.headers->length)
    return NULL;

  *name = self->message.headers->entries[index].name->text;
  *kind = drover_name_get_header_kind (self->message.headers->entries[index].name);
  return self->message.headers->entries[index].value;
}

/**
 * drover_exchange_list_headers:
 * @self: an exchange
 *
 * Returns: (transfer full): the headers' names, in the order in which they were set
 *
 * Since: 0.1
 */
char **
drover_exchange_list_headers (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return drover_map_list_names (self->message.headers);
}

/**
 * drover_exchange_get_property:
 * @self: an exchange
 * @name: a property's name
 *
 * Returns: (transfer none) (nullable): its value
 *
 * Since: 0.1
 */
DroverValue *
drover_exchange_get_property (DroverExchange *self, const char *name)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (name != NULL, NULL);

  return drover_map_get (self->message.properties, name, strlen (name), FALSE);
}

/**
 * drover_exchange_set_property:
 * @self: an exchange
 * @name: a property's name
 * @value: (transfer full) (nullable): its value, or %NULL to remove it
 *
 * Since: 0.1
 */
void
drover_exchange_set_property (DroverExchange *self, const char *name, DroverValue *value)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (name != NULL);

  g_autoptr (DroverValue) key = drover_value_new_text (name, -1);

  drover_exchange_put_property (self, key, value);
}

/**
 * drover_exchange_list_properties:
 * @self: an exchange
 *
 * Returns: (transfer full): the properties' names, in the order in which they were set
 *
 * Since: 0.1
 */
char **
drover_exchange_list_properties (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return drover_map_list_names (self->message.properties);
}

/**
 * drover_exchange_take_body:
 * @self: an exchange
 * @value: (transfer full) (nullable): the new value
 *
 * The same as drover_exchange_set_body(), with the name that GLib gives a setter that takes ownership.
 *
 * Since: 0.2
 */
void
drover_exchange_take_body (DroverExchange *self, DroverValue *value)
{
  drover_exchange_set_body (self, value);
}

/**
 * drover_exchange_take_header:
 * @self: an exchange
 * @name: a header's name
 * @value: (transfer full) (nullable): the new value
 *
 * The same as drover_exchange_set_header(), with the name that GLib gives a setter that takes ownership.
 *
 * Since: 0.2
 */
void
drover_exchange_take_header (DroverExchange *self, const char *name, DroverValue *value)
{
  drover_exchange_set_header (self, name, value);
}

/**
 * drover_exchange_take_property:
 * @self: an exchange
 * @name: a property's name
 * @value: (transfer full) (nullable): the new value
 *
 * The same as drover_exchange_set_property(), with the name that GLib gives a setter that takes ownership.
 *
 * Since: 0.2
 */
void
drover_exchange_take_property (DroverExchange *self, const char *name, DroverValue *value)
{
  drover_exchange_set_property (self, name, value);
}
