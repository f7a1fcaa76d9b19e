/* Deletes the contents of removed messages, and returns the space to the file system.
 *
 * Deleting rows copies each of their pages to the journal, whereas clearing a whole table copies none. A restore
 * usually removes every message, oldest first, so it defers the deletion of their contents until it ends.
 *
 * Invariant: a row of `contents` that has no message precedes the oldest message. Ids are never reused, so no message
 * can refer to it, and any process may delete it at any time. */

#include "database.h"

/* Bounds the time and the journal that the deletion needs if a restore ends early. */
constexpr gint64 MAX_DEFERRING_SIZE = 256 << 20;

constexpr gint64 MIN_VACUUM_SIZE = 1 << 20;

static gint64
query_integer (Database *self, const char *sql)
{
  return database_get_integer (self, database_query (self, sql, ""));
}

static gint64
get_free_size (Database *self)
{
  return query_integer (self, "PRAGMA freelist_count") * query_integer (self, "PRAGMA page_size");
}

gint64
database_get_used_size (Database *self)
{
  return query_integer (self, "PRAGMA page_count") * query_integer (self, "PRAGMA page_size") - get_free_size (self);
}

/* Returns 0 if there is no message. */
static gint64
get_oldest_id (Database *self)
{
  return query_integer (self, "SELECT min (id) FROM messages");
}

/* Returns whether @owner is restoring the oldest message of a store that is small enough. */
gboolean
database_can_defer_deletion (Database *self, gint64 owner)
{
  return query_integer (self, "SELECT owner FROM messages ORDER BY id LIMIT 1") == owner
         && database_get_used_size (self) <= MAX_DEFERRING_SIZE;
}

/* Call it in the transaction that has deleted the messages in @range. */
void
database_delete_contents (Database *self, IdRange range, gboolean defers)
{
  gint64 oldest_id = get_oldest_id (self);

  if (oldest_id == 0)
    database_execute (self, "DELETE FROM contents");
  else if (!defers || range.last > oldest_id)
    database_step (
        self, database_query (self, "DELETE FROM contents WHERE id BETWEEN ? AND ?", "ii", range.first, range.last));
}

/* Call it outside a transaction, so that a failure affects nothing else. It writes only if any are deferred. */
void
database_delete_deferred_contents (Database *self)
{
  if (query_integer (self, "SELECT (SELECT min (id) FROM contents) < (SELECT min (id) FROM messages)"))
    database_execute (self, "DELETE FROM contents WHERE id < (SELECT min (id) FROM messages)");
}

/* Call it outside a transaction. The file shrinks once the last message is gone, when no content has to be copied. */
void
database_reclaim_space (Database *self)
{
  database_delete_deferred_contents (self);
  if (get_oldest_id (self) == 0 && get_free_size (self) >= MIN_VACUUM_SIZE)
    database_execute (self, "VACUUM");
}
