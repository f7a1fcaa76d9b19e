/* The interface of a store plugin. */

#include <drover/store/drover-store.h>

/**
 * DroverStore:
 *
 * Keeps messages, and a table of text values, across restarts. A message leaves the store only when it is removed.
 *
 * All functions are thread-safe, and several processes may use one store. Each call is one transaction, which is
 * durable when the call returns. Calls block on the disk, so pass batches. The last reference closes the store, which
 * ends its claims.
 *
 * Since: 0.2
 */
G_DEFINE_INTERFACE (DroverStore, drover_store, G_TYPE_OBJECT)

static void
drover_store_default_init (DroverStoreInterface *iface)
{
}

/**
 * drover_store_open:
 * @self: a new instance of a store plugin
 * @directory: (type filename): an existing directory, in which the plugin NAME keeps the file `store.NAME`
 * @scope: the application that uses it
 * @max_size: the number of bytes beyond which it accepts no message
 * @error: return location for an error
 *
 * Opens the store, and creates it if there is none. A store that is damaged or too new is left unchanged.
 *
 * Returns: whether it is open
 *
 * Since: 0.2
 */
gboolean
drover_store_open (DroverStore *self, const char *directory, DroverStoreScope *scope, guint64 max_size, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), FALSE);
  g_return_val_if_fail (directory != NULL, FALSE);
  g_return_val_if_fail (scope != NULL, FALSE);

  return DROVER_STORE_GET_IFACE (self)->open (self, directory, scope, max_size, error);
}

/**
 * drover_store_add:
 * @self: a store
 * @messages: (array length=n_messages) (nullable): the messages to add
 * @n_messages: the length of @messages
 * @error: %G_IO_ERROR_NO_SPACE if the store or its disk is full
 *
 * Adds all of @messages in order and sets their ids, or adds none. A message in %DROVER_STORED_STATE_CLAIMED is claimed
 * by @self. For a value that cannot be stored, see drover_stored_message_encode().
 *
 * Returns: whether they were added
 *
 * Since: 0.2
 */
gboolean
drover_store_add (DroverStore *self, DroverStoredMessage **messages, gsize n_messages, GError **error)
{
  return drover_store_replace (self, NULL, 0, messages, n_messages, error);
}

/**
 * drover_store_remove:
 * @self: a store
 * @ids: (array length=n_ids) (nullable): the ids of messages
 * @n_ids: the length of @ids
 * @error: %G_IO_ERROR_BUSY if another open store has claimed one of the messages
 *
 * Removes all of the messages, or none. An unknown id is ignored.
 *
 * Returns: whether they were removed
 *
 * Since: 0.2
 */
gboolean
drover_store_remove (DroverStore *self, const gint64 *ids, gsize n_ids, GError **error)
{
  return drover_store_replace (self, ids, n_ids, NULL, 0, error);
}

/**
 * drover_store_replace:
 * @self: a store
 * @ids: (array length=n_ids) (nullable): the ids of messages
 * @n_ids: the length of @ids
 * @messages: (array length=n_messages) (nullable): the messages to add
 * @n_messages: the length of @messages
 * @error: return location for an error
 *
 * Combines drover_store_remove() and drover_store_add() in one transaction.
 *
 * Returns: whether it was committed
 *
 * Since: 0.2
 */
gboolean
drover_store_replace (DroverStore *self, const gint64 *ids, gsize n_ids, DroverStoredMessage **messages,
                      gsize n_messages, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), FALSE);
  g_return_val_if_fail (ids != NULL || n_ids == 0, FALSE);
  g_return_val_if_fail (messages != NULL || n_messages == 0, FALSE);

  if (n_ids == 0 && n_messages == 0)
    return TRUE;

  return DROVER_STORE_GET_IFACE (self)->replace (self, ids, n_ids, messages, n_messages, error);
}

/**
 * drover_store_claim:
 * @self: a store
 * @after_id: 0, or the last id of the previous batch
 * @max_count: the most messages to return
 * @max_bytes: the size of content after which no further message is added to the batch, or 0 to omit the content
 * @error: return location for an error
 *
 * Claims the next restorable messages in the store's scope. They stay in the store, but no other call claims them until
 * they are released, @self is closed, or its process dies.
 *
 * Returns: (transfer container) (element-type DroverStoredMessage): the messages in the order of their ids, which is
 *   empty if there are no more; or %NULL on error
 *
 * Since: 0.2
 */
GPtrArray *
drover_store_claim (DroverStore *self, gint64 after_id, guint max_count, gsize max_bytes, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), NULL);
  g_return_val_if_fail (max_count > 0, NULL);

  return DROVER_STORE_GET_IFACE (self)->claim (self, after_id, max_count, max_bytes, error);
}

/**
 * drover_store_release:
 * @self: a store
 * @ids: (array length=n_ids) (nullable): the ids of messages
 * @n_ids: the length of @ids
 * @state: %DROVER_STORED_STATE_RESTORABLE or %DROVER_STORED_STATE_KEPT
 * @cause: (nullable): their new cause, or %NULL to leave it unchanged
 * @error: %G_IO_ERROR_BUSY if another open store has claimed one of the messages
 *
 * Sets the state of all of the messages or none, and ends any claim that @self has on them. An unknown id is ignored. A
 * message outside the store's scope moves into it, unless the scope has no paths.
 *
 * Returns: whether their state was set
 *
 * Since: 0.2
 */
gboolean
drover_store_release (DroverStore *self, const gint64 *ids, gsize n_ids, DroverStoredState state, const char *cause,
                      GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), FALSE);
  g_return_val_if_fail (ids != NULL || n_ids == 0, FALSE);
  g_return_val_if_fail (state <= DROVER_STORED_STATE_KEPT, FALSE);

  return n_ids == 0 || DROVER_STORE_GET_IFACE (self)->release (self, ids, n_ids, state, cause, error);
}

/**
 * drover_store_list:
 * @self: a store
 * @after_id: 0, or the last id of the previous batch
 * @max_count: the most messages to return
 * @error: return location for an error
 *
 * Lists messages of every state and application, without their content.
 *
 * Returns: (transfer container) (element-type DroverStoredMessage): the messages in the order of their ids, which is
 *   empty if there are no more; or %NULL on error
 *
 * Since: 0.2
 */
GPtrArray *
drover_store_list (DroverStore *self, gint64 after_id, guint max_count, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), NULL);
  g_return_val_if_fail (max_count > 0, NULL);

  return DROVER_STORE_GET_IFACE (self)->list (self, after_id, max_count, error);
}

/**
 * drover_store_read:
 * @self: a store
 * @id: a message's id
 * @error: %DROVER_ERROR_NOT_FOUND if there is no such message
 *
 * Reads a message with its content, without claiming it.
 *
 * Returns: (transfer full): the message, or %NULL on error
 *
 * Since: 0.2
 */
DroverStoredMessage *
drover_store_read (DroverStore *self, gint64 id, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), NULL);

  return DROVER_STORE_GET_IFACE (self)->read (self, id, error);
}

/**
 * drover_store_count:
 * @self: a store
 * @counts: (out caller-allocates): the numbers of messages
 * @error: return location for an error
 *
 * Returns: whether they were counted
 *
 * Since: 0.2
 */
gboolean
drover_store_count (DroverStore *self, DroverStoreCounts *counts, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), FALSE);
  g_return_val_if_fail (counts != NULL, FALSE);

  *counts = (DroverStoreCounts){};
  return DROVER_STORE_GET_IFACE (self)->count (self, counts, error);
}

/**
 * drover_store_lookup_value:
 * @self: a store
 * @key: a key in the store's scope
 * @value: (out) (transfer full) (nullable): its value, or %NULL if it has none
 * @error: return location for an error
 *
 * Returns: whether the store could be read
 *
 * Since: 0.2
 */
gboolean
drover_store_lookup_value (DroverStore *self, const char *key, char **value, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), FALSE);
  g_return_val_if_fail (key != NULL, FALSE);
  g_return_val_if_fail (value != NULL, FALSE);

  *value = NULL;
  return DROVER_STORE_GET_IFACE (self)->update_value (self, key, NULL, FALSE, value, error);
}

/**
 * drover_store_ensure_value:
 * @self: a store
 * @key: a key in the store's scope
 * @initial_value: the value to set if @key has none
 * @error: return location for an error
 *
 * Concurrent callers all get the same value.
 *
 * Returns: (transfer full): the value of @key, or %NULL on error
 *
 * Since: 0.2
 */
char *
drover_store_ensure_value (DroverStore *self, const char *key, const char *initial_value, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), NULL);
  g_return_val_if_fail (key != NULL, NULL);
  g_return_val_if_fail (initial_value != NULL, NULL);

  char *value = NULL;

  return DROVER_STORE_GET_IFACE (self)->update_value (self, key, initial_value, FALSE, &value, error) ? value : NULL;
}

/**
 * drover_store_set_value:
 * @self: a store
 * @key: a key in the store's scope
 * @value: (nullable): its value, or %NULL to remove it
 * @error: return location for an error
 *
 * Returns: whether it was set
 *
 * Since: 0.2
 */
gboolean
drover_store_set_value (DroverStore *self, const char *key, const char *value, GError **error)
{
  g_return_val_if_fail (DROVER_IS_STORE (self), FALSE);
  g_return_val_if_fail (key != NULL, FALSE);

  g_autofree char *result = NULL;

  return DROVER_STORE_GET_IFACE (self)->update_value (self, key, value, TRUE, &result, error);
}
