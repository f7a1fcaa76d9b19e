/* Creates the tables of a new store, and validates an existing one. docs/store.md specifies the format. */

#include "database.h"

#define APPLICATION_ID 1146246738 /* "DRVR" */
#define FORMAT_VERSION 1

/* The content is in a table of its own, so that a claim or a count does not read or rewrite it. */
static const char schema[] =
    "CREATE TABLE applications (id INTEGER PRIMARY KEY, paths TEXT NOT NULL UNIQUE);"
    "CREATE TABLE messages ("
    " id INTEGER PRIMARY KEY AUTOINCREMENT, application INTEGER NOT NULL, kind TEXT NOT NULL,"
    " is_kept INTEGER NOT NULL, owner INTEGER NOT NULL, time INTEGER NOT NULL, route_id TEXT,"
    " step_id TEXT, endpoint_uri TEXT, group_key TEXT, cause TEXT, exchange_id TEXT);"
    "CREATE TABLE contents (id INTEGER PRIMARY KEY, crc32 INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE TABLE entries ("
    " key TEXT NOT NULL, application INTEGER NOT NULL, value TEXT NOT NULL,"
    " UNIQUE (key, application));"
    "PRAGMA application_id = " G_STRINGIFY (APPLICATION_ID) ";"
                                                            "PRAGMA user_version = " G_STRINGIFY (FORMAT_VERSION) ";";

static gboolean
is_empty (Database *self)
{
  return database_get_integer (self, database_query (self, "SELECT NOT EXISTS (SELECT * FROM sqlite_schema)", ""));
}

static void
validate_store (Database *self)
{
  gint64 version = database_get_integer (self, database_query (self, "PRAGMA user_version", ""));

  if (database_get_integer (self, database_query (self, "PRAGMA application_id", "")) != APPLICATION_ID || version < 1)
    database_fail (self, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "is damaged, or is a database of another program");
  if (version > FORMAT_VERSION)
    database_fail (self, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED,
                   "is too new: it has format version %" G_GINT64_FORMAT
                   ", and this release supports version %d; use a newer Drover",
                   version, FORMAT_VERSION);

  sqlite3_stmt *check = database_query (self, "PRAGMA quick_check (1)", "");

  if (database_step (self, check) && g_strcmp0 ((const char *) sqlite3_column_text (check, 0), "ok") != 0)
    {
      g_autofree char *problem = g_strdup ((const char *) sqlite3_column_text (check, 0));

      database_fail (self, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "is damaged: %s", g_strdelimit (problem, "\n", ' '));
    }
}

/* Writes only to an empty database. */
gboolean
database_ensure_schema (Database *self, GError **error)
{
  if (is_empty (self))
    {
      /* Another process may have created the tables before this one has the write lock. */
      database_execute (self, "PRAGMA page_size = 8192; BEGIN IMMEDIATE");
      if (is_empty (self))
        database_execute (self, schema);
    }

  validate_store (self);
  if (!database_finish (self, error))
    return FALSE;

  /* A rollback journal writes appended pages once, where a write-ahead log writes them twice, and needs no shared
   * memory. Truncating it is durable with synchronous = FULL. Each spill of the page cache may sync the journal, so a
   * transaction keeps up to 16 MiB of changed pages in memory. */
  database_execute (self, "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                          "PRAGMA temp_store = MEMORY; PRAGMA cache_spill = 2047");
  return database_finish (self, error);
}
