/* The `sqlite` store: implements each operation of DroverStore as one transaction.
 *
 * A message is claimed while its `owner` is the token of a live store (owner-lock.c). Every transaction that changes a
 * message takes the write lock first, and then checks that no other live store owns it. */

#include "database.h"
#include "owner-lock.h"

#include <drover/drover.h>
#include <zlib.h>

#define SQLITE_TYPE_STORE (sqlite_store_get_type ())
G_DECLARE_FINAL_TYPE (SqliteStore, sqlite_store, SQLITE, STORE, GObject)

struct _SqliteStore
{
  GObject parent_instance;
  DroverStoreScope *scope;
  gint64 max_size;

  GMutex lock; /* guards the fields below, and is held for a whole transaction */
  Database *database;
  OwnerLock *owner_lock;
  GHashTable *scope_cache; /* an application → whether `scope` includes it */
  gint64 tested_owner;     /* the token that this transaction tested last, or 0 */
  gboolean is_tested_owner_alive;
  GQueue read_ahead; /* messages that this store has claimed, so only its own writes can make them obsolete */
  gint64 last_read_id;
  guint sequential_read_count; /* the consecutive reads that have each asked for the id after `last_read_id` */
};

static void sqlite_store_iface_init (DroverStoreInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (SqliteStore, sqlite_store, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_STORE, sqlite_store_iface_init))

#define IN_SCOPE "application IN (SELECT id FROM applications WHERE is_in_scope (paths))"

/* The text fields are in the order of DroverStoredField. */
#define MESSAGE_COLUMNS                                                                                                \
  "messages.id, kind, is_kept, is_alive (owner), time, route_id, step_id, endpoint_uri, group_key, cause, "            \
  "exchange_id, (SELECT paths FROM applications WHERE applications.id = application)"
#define SELECT_WITH_CONTENT "SELECT " MESSAGE_COLUMNS ", crc32, data FROM messages LEFT JOIN contents USING (id) "

/* The condition under which a message can be claimed. ?1 is the id after which to look. */
#define IS_CLAIMABLE "id > ?1 AND NOT is_kept AND NOT is_alive (owner) AND " IN_SCOPE

constexpr guint MAX_READ_AHEAD_COUNT = 255;
constexpr gsize MAX_READ_AHEAD_BYTES = 1 << 20;

enum
{
  COLUMN_ID,
  COLUMN_KIND,
  COLUMN_IS_KEPT,
  COLUMN_IS_CLAIMED,
  COLUMN_TIME,
  COLUMN_FIRST_FIELD,
  COLUMN_CRC32 = COLUMN_FIRST_FIELD + DROVER_STORED_FIELD_APPLICATION + 1,
  COLUMN_DATA,
};

static const char *const kind_names[] = {
  [DROVER_STORED_KIND_QUEUED] = "queued",
  [DROVER_STORED_KIND_GROUP] = "group",
  [DROVER_STORED_KIND_INTERRUPTED] = "interrupted",
  [DROVER_STORED_KIND_FAILED] = "failed",
};

/* The SQL function is_in_scope (paths). */
static void
test_scope (sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
  SqliteStore *self = sqlite3_user_data (context);
  const char *application = (const char *) sqlite3_value_text (arguments[0]);
  gpointer is_included = NULL;

  if (application != NULL && !g_hash_table_lookup_extended (self->scope_cache, application, NULL, &is_included))
    {
      is_included = drover_store_scope_includes (self->scope, application) ? self : NULL;
      g_hash_table_insert (self->scope_cache, g_strdup (application), is_included);
    }

  sqlite3_result_int (context, is_included != NULL);
}

/* The SQL function is_alive (owner). */
static void
test_owner (sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
  SqliteStore *self = sqlite3_user_data (context);
  gint64 owner = sqlite3_value_int64 (arguments[0]);

  if (owner != 0 && owner != self->tested_owner)
    {
      self->tested_owner = owner;
      self->is_tested_owner_alive = owner_lock_is_alive (self->owner_lock, owner);
    }

  sqlite3_result_int (context, owner != 0 && self->is_tested_owner_alive);
}

static gboolean
sqlite_store_open (DroverStore *store, const char *directory, DroverStoreScope *scope, guint64 max_size, GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);

  g_return_val_if_fail (self->scope == NULL, FALSE);

  g_autofree char *current_directory = g_path_is_absolute (directory) ? g_strdup ("") : g_get_current_dir ();
  g_autofree char *path = g_build_filename (current_directory, directory, "store.sqlite", NULL);
  g_autofree char *lock_path = g_build_filename (current_directory, directory, "store.lock", NULL);

  self->scope = drover_store_scope_ref (scope);
  self->max_size = (gint64) MIN (max_size, G_MAXINT64);
  self->database = database_open (path, error);
  if (self->database == NULL)
    return FALSE;

  database_add_predicate (self->database, "is_in_scope", test_scope, self);
  database_add_predicate (self->database, "is_alive", test_owner, self);
  if (database_ensure_schema (self->database, error))
    self->owner_lock = owner_lock_new (lock_path, error);
  return self->owner_lock != NULL;
}

/* Begins an operation that reads with one statement. end_operation () ends it. */
static Database *
begin_read (SqliteStore *self)
{
  g_mutex_lock (&self->lock);
  self->tested_owner = 0;
  return self->database;
}

static void
clear_read_ahead (SqliteStore *self)
{
  g_queue_clear_full (&self->read_ahead, (GDestroyNotify) drover_stored_message_unref);
}

static Database *
begin_write (SqliteStore *self)
{
  database_execute (begin_read (self), "BEGIN IMMEDIATE");
  clear_read_ahead (self);
  return self->database;
}

static gboolean
end_operation (SqliteStore *self, GError **error)
{
  gboolean succeeded = database_finish (self->database, error);

  g_mutex_unlock (&self->lock);
  return succeeded;
}

/* Returns the id of the scope's own application. */
static gint64
ensure_application (SqliteStore *self)
{
  Database *database = self->database;
  const char *paths = drover_store_scope_get_application (self->scope);

  database_step (database,
                 database_query (database, "INSERT OR IGNORE INTO applications (paths) VALUES (?)", "t", paths));
  return database_get_integer (database,
                               database_query (database, "SELECT id FROM applications WHERE paths = ?", "t", paths));
}

static gint64
compute_checksum (GBytes *content)
{
  return (gint64) crc32_z (0, g_bytes_get_data (content, NULL), g_bytes_get_size (content));
}

/* Returns NULL if the content is missing or does not match its checksum. */
static GBytes *
read_content (sqlite3_stmt *row)
{
  if (sqlite3_column_type (row, COLUMN_DATA) != SQLITE_BLOB)
    return NULL;

  const void *data = sqlite3_column_blob (row, COLUMN_DATA);
  g_autoptr (GBytes) content = g_bytes_new (data, sqlite3_column_bytes (row, COLUMN_DATA));

  return compute_checksum (content) == sqlite3_column_int64 (row, COLUMN_CRC32) ? g_steal_pointer (&content) : NULL;
}

/* A row of an unknown kind is damaged, and becomes a failed message with no content. */
static DroverStoredMessage *
read_message (sqlite3_stmt *row)
{
  const char *kind_name = (const char *) sqlite3_column_text (row, COLUMN_KIND);
  guint kind = 0;

  while (kind < G_N_ELEMENTS (kind_names) && g_strcmp0 (kind_name, kind_names[kind]) != 0)
    kind++;

  gboolean is_known = kind < G_N_ELEMENTS (kind_names);
  g_autoptr (GBytes) content = is_known && sqlite3_column_count (row) > COLUMN_DATA ? read_content (row) : NULL;
  DroverStoredMessage *message =
      drover_stored_message_new_encoded (is_known ? kind : DROVER_STORED_KIND_FAILED, content);

  drover_stored_message_set_id (message, sqlite3_column_int64 (row, COLUMN_ID));
  drover_stored_message_set_time (message, sqlite3_column_int64 (row, COLUMN_TIME));
  drover_stored_message_set_state (message, sqlite3_column_int (row, COLUMN_IS_CLAIMED) ? DROVER_STORED_STATE_CLAIMED
                                            : sqlite3_column_int (row, COLUMN_IS_KEPT)
                                                ? DROVER_STORED_STATE_KEPT
                                                : DROVER_STORED_STATE_RESTORABLE);
  for (int field = 0; field <= DROVER_STORED_FIELD_APPLICATION; field++)
    drover_stored_message_set_field (message, field,
                                     (const char *) sqlite3_column_text (row, COLUMN_FIRST_FIELD + field));
  return message;
}

/* Returns the message's new id. */
static gint64
insert_message (SqliteStore *self, DroverStoredMessage *message, gint64 application)
{
  Database *database = self->database;
  g_autoptr (GBytes) content = drover_stored_message_encode (message);
  DroverStoredState state = drover_stored_message_get_state (message);

  if (content == NULL)
    {
      database_fail (database, DROVER_ERROR, DROVER_ERROR_INVALID, "cannot add a message that has no content");
      return 0;
    }

  database_step (database,
                 database_query (database, "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                                 "itiiitttttt", application, kind_names[drover_stored_message_get_kind (message)],
                                 (gint64) (state == DROVER_STORED_STATE_KEPT),
                                 state == DROVER_STORED_STATE_CLAIMED ? owner_lock_get_token (self->owner_lock) : 0,
                                 drover_stored_message_get_time (message),
                                 drover_stored_message_get_field (message, DROVER_STORED_FIELD_ROUTE_ID),
                                 drover_stored_message_get_field (message, DROVER_STORED_FIELD_STEP_ID),
                                 drover_stored_message_get_field (message, DROVER_STORED_FIELD_ENDPOINT_URI),
                                 drover_stored_message_get_field (message, DROVER_STORED_FIELD_GROUP_KEY),
                                 drover_stored_message_get_field (message, DROVER_STORED_FIELD_CAUSE),
                                 drover_stored_message_get_field (message, DROVER_STORED_FIELD_EXCHANGE_ID)));

  gint64 id = database_get_last_id (database);

  database_step (database, database_query (database, "INSERT INTO contents VALUES (?, ?, ?)", "iib", id,
                                           compute_checksum (content), content));
  return id;
}

static void
check_not_claimed_by_other (SqliteStore *self, IdRange range)
{
  sqlite3_stmt *query = database_query (
      self->database, "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND owner != ? AND is_alive (owner)", "iii",
      range.first, range.last, owner_lock_get_token (self->owner_lock));
  gint64 id = database_get_integer (self->database, query);

  if (id != 0)
    database_fail (self->database, G_IO_ERROR, G_IO_ERROR_BUSY,
                   "cannot change message %" G_GINT64_FORMAT ": a running instance has claimed it", id);
}

static void
delete_messages (SqliteStore *self, const gint64 *ids, gsize n_ids, gboolean may_defer)
{
  Database *database = self->database;
  g_autoptr (GArray) ranges = merge_id_ranges (ids, n_ids);
  gboolean defers = may_defer && database_can_defer_deletion (database, owner_lock_get_token (self->owner_lock));

  for (guint i = 0; i < ranges->len; i++)
    {
      IdRange range = g_array_index (ranges, IdRange, i);

      check_not_claimed_by_other (self, range);
      database_step (database, database_query (database, "DELETE FROM messages WHERE id BETWEEN ? AND ?", "ii",
                                               range.first, range.last));
      database_delete_contents (database, range, defers);
    }
}

/* Ends an operation that may have ended a restore, or emptied the store. A failure to reclaim space is ignored, because
 * the next such operation tries again. */
static gboolean
end_operation_and_reclaim (SqliteStore *self, GError **error)
{
  gboolean succeeded = database_finish (self->database, error);

  if (succeeded && !database_can_defer_deletion (self->database, owner_lock_get_token (self->owner_lock)))
    database_reclaim_space (self->database);
  end_operation (self, NULL);
  return succeeded;
}

static gboolean
sqlite_store_replace (DroverStore *store, const gint64 *ids, gsize n_ids, DroverStoredMessage **messages,
                      gsize n_messages, GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);

  if (n_messages == 0)
    {
      begin_write (self);
      delete_messages (self, ids, n_ids, TRUE);
      return end_operation_and_reclaim (self, error);
    }

  /* Deferred contents must not count towards the limit. */
  database_delete_deferred_contents (begin_read (self));
  end_operation (self, NULL);

  Database *database = begin_write (self);
  g_autofree gint64 *new_ids = g_new0 (gint64, n_messages);
  gint64 initial_size = database_get_used_size (database);
  gint64 application = ensure_application (self);

  delete_messages (self, ids, n_ids, FALSE);
  for (gsize i = 0; i < n_messages && !database_has_failed (database); i++)
    new_ids[i] = insert_message (self, messages[i], application);

  /* A store that is over its limit still accepts a replacement that does not enlarge it. */
  if (database_get_used_size (database) > MAX (self->max_size, n_ids > 0 ? initial_size : 0))
    database_fail (database, G_IO_ERROR, G_IO_ERROR_NO_SPACE,
                   "is full: it would exceed its limit of %" G_GINT64_FORMAT " bytes (drover.store.max-size)",
                   self->max_size);

  if (!end_operation (self, error))
    return FALSE;

  for (gsize i = 0; i < n_messages; i++)
    drover_stored_message_set_id (messages[i], new_ids[i]);
  return TRUE;
}

static GPtrArray *
create_message_array (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) drover_stored_message_unref);
}

static GPtrArray *
sqlite_store_claim (DroverStore *store, gint64 after_id, guint max_count, gsize max_bytes, GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);
  Database *database = begin_write (self);
  g_autoptr (GPtrArray) messages = create_message_array ();
  const char *sql = max_bytes > 0 ? SELECT_WITH_CONTENT "WHERE " IS_CLAIMABLE " ORDER BY id LIMIT ?2"
                                  : "SELECT " MESSAGE_COLUMNS " FROM messages WHERE " IS_CLAIMABLE
                                    " ORDER BY id LIMIT ?2";
  sqlite3_stmt *rows = database_query (database, sql, "ii", after_id, (gint64) max_count);
  g_autoptr (GArray) ids = g_array_new (FALSE, FALSE, sizeof (gint64));

  for (gsize size = 0; (max_bytes == 0 || size < max_bytes) && database_step (database, rows);)
    {
      DroverStoredMessage *message = read_message (rows);
      gint64 id = drover_stored_message_get_id (message);

      drover_stored_message_set_state (message, DROVER_STORED_STATE_CLAIMED);
      g_ptr_array_add (messages, message);
      g_array_append_val (ids, id);
      size += max_bytes > 0 ? sqlite3_column_bytes (rows, COLUMN_DATA) : 0;
    }
  sqlite3_reset (rows);

  /* The condition is not evaluated again, because another owner may have died since. */
  g_autoptr (GArray) ranges = merge_id_ranges ((gpointer) ids->data, ids->len);

  for (guint i = 0; i < ranges->len; i++)
    database_step (database,
                   database_query (database, "UPDATE messages SET owner = ? WHERE id BETWEEN ? AND ?", "iii",
                                   owner_lock_get_token (self->owner_lock), g_array_index (ranges, IdRange, i).first,
                                   g_array_index (ranges, IdRange, i).last));

  return end_operation (self, error) ? g_steal_pointer (&messages) : NULL;
}

static gboolean
sqlite_store_release (DroverStore *store, const gint64 *ids, gsize n_ids, DroverStoredState state, const char *cause,
                      GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);
  g_autoptr (GArray) ranges = merge_id_ranges (ids, n_ids);
  Database *database = begin_write (self);
  gint64 application = *drover_store_scope_get_application (self->scope) != '\0' ? ensure_application (self) : 0;

  for (guint i = 0; i < ranges->len; i++)
    {
      IdRange range = g_array_index (ranges, IdRange, i);

      check_not_claimed_by_other (self, range);
      database_step (database,
                     database_query (database,
                                     "UPDATE messages SET owner = 0, is_kept = ?1, cause = coalesce (?2, cause),"
                                     " application = iif (?3 = 0 OR " IN_SCOPE ", application, ?3)"
                                     " WHERE id BETWEEN ?4 AND ?5",
                                     "itiii", (gint64) (state == DROVER_STORED_STATE_KEPT), cause, application,
                                     range.first, range.last));
    }

  return end_operation_and_reclaim (self, error);
}

static GPtrArray *
sqlite_store_list (DroverStore *store, gint64 after_id, guint max_count, GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);
  Database *database = begin_read (self);
  g_autoptr (GPtrArray) messages = create_message_array ();
  sqlite3_stmt *rows =
      database_query (database, "SELECT " MESSAGE_COLUMNS " FROM messages WHERE id > ? ORDER BY id LIMIT ?", "ii",
                      after_id, (gint64) max_count);

  while (database_step (database, rows))
    g_ptr_array_add (messages, read_message (rows));

  return end_operation (self, error) ? g_steal_pointer (&messages) : NULL;
}

static gboolean
is_next_in_read_ahead (SqliteStore *self, gint64 id)
{
  return self->read_ahead.length > 0 && drover_stored_message_get_id (self->read_ahead.head->data) == id;
}

/* Reads the message @id and, in the same transaction, as many of its successors as have been read sequentially. Random
 * access therefore reads nothing extra. */
static void
fill_read_ahead (SqliteStore *self, gint64 id)
{
  sqlite3_stmt *rows = database_query (
      self->database, SELECT_WITH_CONTENT "WHERE id BETWEEN ?1 AND ?1 + ?2 AND (id = ?1 OR owner = ?3) ORDER BY id",
      "iii", id, (gint64) self->sequential_read_count, owner_lock_get_token (self->owner_lock));

  clear_read_ahead (self);
  for (gsize size = 0; size < MAX_READ_AHEAD_BYTES && database_step (self->database, rows);)
    {
      g_queue_push_tail (&self->read_ahead, read_message (rows));
      size += sqlite3_column_bytes (rows, COLUMN_DATA);
    }
}

static DroverStoredMessage *
sqlite_store_read (DroverStore *store, gint64 id, GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);
  Database *database = begin_read (self);
  gboolean is_sequential = id > self->last_read_id && id - 1 == self->last_read_id;

  self->sequential_read_count = is_sequential ? MIN (self->sequential_read_count + 1, MAX_READ_AHEAD_COUNT) : 0;
  self->last_read_id = id;
  if (!is_next_in_read_ahead (self, id))
    fill_read_ahead (self, id);

  g_autoptr (DroverStoredMessage) message =
      is_next_in_read_ahead (self, id) ? g_queue_pop_head (&self->read_ahead) : NULL;

  if (message == NULL)
    database_fail (database, DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "has no message %" G_GINT64_FORMAT, id);
  return end_operation (self, error) ? g_steal_pointer (&message) : NULL;
}

static gboolean
sqlite_store_count (DroverStore *store, DroverStoreCounts *counts, GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);
  Database *database = begin_read (self);
  sqlite3_stmt *rows = database_query (database, "SELECT " IN_SCOPE ", is_alive (owner), is_kept FROM messages", "");

  while (database_step (database, rows))
    if (!sqlite3_column_int (rows, 0))
      counts->out_of_scope++;
    else if (sqlite3_column_int (rows, 1))
      counts->claimed++;
    else if (sqlite3_column_int (rows, 2))
      counts->kept++;
    else
      counts->restorable++;

  return end_operation (self, error);
}

/* If several applications in the scope have @key, the oldest entry wins. */
static gboolean
sqlite_store_update_value (DroverStore *store, const char *key, const char *value, gboolean overwrite, char **result,
                           GError **error)
{
  SqliteStore *self = SQLITE_STORE (store);
  Database *database = value != NULL || overwrite ? begin_write (self) : begin_read (self);

  if (overwrite)
    database_step (database, database_query (database, "DELETE FROM entries WHERE key = ? AND " IN_SCOPE, "t", key));

  sqlite3_stmt *row =
      database_query (database, "SELECT value FROM entries WHERE key = ? AND " IN_SCOPE " ORDER BY rowid", "t", key);
  g_autofree char *current =
      database_step (database, row) ? g_strdup ((const char *) sqlite3_column_text (row, 0)) : NULL;

  if (current == NULL && value != NULL)
    {
      current = g_strdup (value);
      database_step (database, database_query (database, "INSERT INTO entries VALUES (?, ?, ?)", "tit", key,
                                               ensure_application (self), value));
    }

  if (!end_operation (self, error))
    return FALSE;

  *result = g_steal_pointer (&current);
  return TRUE;
}

static void
sqlite_store_iface_init (DroverStoreInterface *iface)
{
  iface->open = sqlite_store_open;
  iface->replace = sqlite_store_replace;
  iface->claim = sqlite_store_claim;
  iface->release = sqlite_store_release;
  iface->list = sqlite_store_list;
  iface->read = sqlite_store_read;
  iface->count = sqlite_store_count;
  iface->update_value = sqlite_store_update_value;
}

static void
sqlite_store_finalize (GObject *object)
{
  SqliteStore *self = SQLITE_STORE (object);

  clear_read_ahead (self);
  g_clear_pointer (&self->database, database_close);
  g_clear_pointer (&self->owner_lock, owner_lock_free);
  g_clear_pointer (&self->scope, drover_store_scope_unref);
  g_hash_table_unref (self->scope_cache);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (sqlite_store_parent_class)->finalize (object);
}

static void
sqlite_store_class_init (SqliteStoreClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = sqlite_store_finalize;
}

static void
sqlite_store_init (SqliteStore *self)
{
  g_mutex_init (&self->lock);
  self->scope_cache = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
}

DROVER_DEFINE_PLUGIN (STORE, "sqlite", "Keeps messages across restarts in an SQLite database", sqlite_store_get_type)
