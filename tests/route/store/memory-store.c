/* The `memory` store, for tests: it has the semantics of the `sqlite` store for one application, without its I/O.
 *
 * All instances share one table of messages, which is emptied when a new state directory is opened. A write waits while
 * that directory has a file named "block-writes". */

#include <drover/drover.h>

#define MEMORY_TYPE_STORE (memory_store_get_type ())
G_DECLARE_FINAL_TYPE (MemoryStore, memory_store, MEMORY, STORE, GObject)

struct _MemoryStore
{
  GObject parent_instance;
  char *block_path;
};

typedef struct
{
  DroverStoredMessage *message; /* its state is restorable or kept */
  MemoryStore *owner;           /* the instance that has claimed it, or NULL */
} Row;

static GMutex lock;
static GArray *rows; /* lock: of Row, at the index id - 1; `message` is NULL once it is removed */

static void memory_store_iface_init (DroverStoreInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (MemoryStore, memory_store, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_STORE, memory_store_iface_init))

static void
clear_row (gpointer data)
{
  Row *row = data;

  g_clear_pointer (&row->message, drover_stored_message_unref);
  row->owner = NULL;
}

/* The content passes through its encoded form, as in any store. */
static DroverStoredMessage *
copy_message (DroverStoredMessage *message)
{
  g_autoptr (GBytes) content = drover_stored_message_encode (message);
  DroverStoredMessage *copy = drover_stored_message_new_encoded (drover_stored_message_get_kind (message), content);

  drover_stored_message_set_id (copy, drover_stored_message_get_id (message));
  drover_stored_message_set_time (copy, drover_stored_message_get_time (message));
  drover_stored_message_set_state (copy, drover_stored_message_get_state (message));
  for (int field = 0; field < DROVER_STORED_FIELD_APPLICATION; field++)
    drover_stored_message_set_field (copy, field, drover_stored_message_get_field (message, field));
  return copy;
}

static DroverStoredState
get_row_state (Row *row)
{
  return row->owner != NULL ? DROVER_STORED_STATE_CLAIMED : drover_stored_message_get_state (row->message);
}

static DroverStoredMessage *
read_row (Row *row)
{
  DroverStoredMessage *message = copy_message (row->message);

  drover_stored_message_set_state (message, get_row_state (row));
  return message;
}

/* Returns NULL if the message @id has been removed. */
static Row *
lookup_row (gint64 id)
{
  g_assert_cmpint (id, >, 0);
  g_assert_cmpint (id, <=, rows->len);

  Row *row = &g_array_index (rows, Row, id - 1);

  return row->message != NULL ? row : NULL;
}

static gboolean
memory_store_open (DroverStore *store, const char *directory, DroverStoreScope *scope, guint64 max_size, GError **error)
{
  g_autofree char *path = g_build_filename (directory, "store.memory", NULL);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  MEMORY_STORE (store)->block_path = g_build_filename (directory, "block-writes", NULL);
  if (g_file_test (path, G_FILE_TEST_EXISTS))
    return TRUE;

  g_array_set_size (rows, 0);
  return g_file_set_contents_full (path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, error);
}

static gboolean
memory_store_replace (DroverStore *store, const gint64 *ids, gsize n_ids, DroverStoredMessage **messages,
                      gsize n_messages, GError **error)
{
  while (g_file_test (MEMORY_STORE (store)->block_path, G_FILE_TEST_EXISTS))
    g_usleep (1000);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  for (gsize i = 0; i < n_ids; i++)
    {
      Row *row = lookup_row (ids[i]);

      g_assert_true (row != NULL && row->owner == MEMORY_STORE (store));
      clear_row (row);
    }

  for (gsize i = 0; i < n_messages; i++)
    {
      drover_stored_message_set_id (messages[i], rows->len + 1);

      Row row = { copy_message (messages[i]) };

      g_array_append_val (rows, row);
    }

  return TRUE;
}

/* Lists the messages after @after_id. With an @owner, it lists only the restorable ones, and claims them. */
static GPtrArray *
select_messages (gint64 after_id, guint max_count, MemoryStore *owner)
{
  GPtrArray *messages = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_stored_message_unref);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  for (gint64 id = after_id + 1; id <= rows->len && messages->len < max_count; id++)
    {
      Row *row = lookup_row (id);

      if (row == NULL || (owner != NULL && get_row_state (row) != DROVER_STORED_STATE_RESTORABLE))
        continue;
      if (owner != NULL)
        row->owner = owner;
      g_ptr_array_add (messages, read_row (row));
    }

  return messages;
}

static GPtrArray *
memory_store_claim (DroverStore *store, gint64 after_id, guint max_count, gsize max_bytes, GError **error)
{
  return select_messages (after_id, max_count, MEMORY_STORE (store));
}

static GPtrArray *
memory_store_list (DroverStore *store, gint64 after_id, guint max_count, GError **error)
{
  return select_messages (after_id, max_count, NULL);
}

static gboolean
memory_store_release (DroverStore *store, const gint64 *ids, gsize n_ids, DroverStoredState state, const char *cause,
                      GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  for (gsize i = 0; i < n_ids; i++)
    {
      Row *row = lookup_row (ids[i]);

      if (row == NULL)
        continue;

      row->owner = NULL;
      drover_stored_message_set_state (row->message, state);
      if (cause != NULL)
        drover_stored_message_set_field (row->message, DROVER_STORED_FIELD_CAUSE, cause);
    }

  return TRUE;
}

static DroverStoredMessage *
memory_store_read (DroverStore *store, gint64 id, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  Row *row = lookup_row (id);

  if (row == NULL)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "the store has no message %" G_GINT64_FORMAT, id);
  return row != NULL ? read_row (row) : NULL;
}

static gboolean
memory_store_count (DroverStore *store, DroverStoreCounts *counts, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  *counts = (DroverStoreCounts){ 0 };
  for (gint64 id = 1; id <= rows->len; id++)
    {
      Row *row = lookup_row (id);

      if (row == NULL)
        continue;

      counts->restorable += get_row_state (row) == DROVER_STORED_STATE_RESTORABLE;
      counts->claimed += get_row_state (row) == DROVER_STORED_STATE_CLAIMED;
      counts->kept += get_row_state (row) == DROVER_STORED_STATE_KEPT;
    }

  return TRUE;
}

static gboolean
memory_store_update_value (DroverStore *store, const char *key, const char *value, gboolean overwrite, char **result,
                           GError **error)
{
  g_set_error (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED, "the memory store cannot keep the value of %s", key);
  return FALSE;
}

static void
memory_store_iface_init (DroverStoreInterface *iface)
{
  iface->open = memory_store_open;
  iface->replace = memory_store_replace;
  iface->claim = memory_store_claim;
  iface->release = memory_store_release;
  iface->list = memory_store_list;
  iface->read = memory_store_read;
  iface->count = memory_store_count;
  iface->update_value = memory_store_update_value;
}

static void
memory_store_finalize (GObject *object)
{
  MemoryStore *self = MEMORY_STORE (object);

  g_mutex_lock (&lock);
  for (guint i = 0; i < rows->len; i++)
    if (g_array_index (rows, Row, i).owner == self)
      g_array_index (rows, Row, i).owner = NULL;
  g_mutex_unlock (&lock);
  g_free (self->block_path);

  G_OBJECT_CLASS (memory_store_parent_class)->finalize (object);
}

static void
memory_store_class_init (MemoryStoreClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = memory_store_finalize;
  rows = g_array_new (FALSE, FALSE, sizeof (Row));
  g_array_set_clear_func (rows, clear_row);
}

static void
memory_store_init (MemoryStore *self)
{
}

DROVER_DEFINE_PLUGIN (STORE, "memory", "Keeps messages in the memory of a test", memory_store_get_type)
