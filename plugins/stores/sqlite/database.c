/* Runs statements on one SQLite connection, and translates its errors. */

#include "database.h"

#include <drover/drover.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

constexpr int BUSY_TIMEOUT_MS = 10'000;

struct _Database
{
  char *path;
  sqlite3 *connection;
  GHashTable *statements; /* the address of a string literal → its sqlite3_stmt */
  GError *error;
};

/* Records an error, unless there is one. The message follows "the store PATH ". */
void
database_fail (Database *self, GQuark domain, int code, const char *format, ...)
{
  va_list arguments;

  if (self->error != NULL)
    return;

  va_start (arguments, format);
  self->error = g_error_new_valist (domain, code, format, arguments);
  va_end (arguments);
  g_prefix_error (&self->error, "the store %s ", self->path);
}

gboolean
database_has_failed (Database *self)
{
  return self->error != NULL;
}

static int
get_system_error (Database *self)
{
  int code = sqlite3_system_errno (self->connection);

  /* A write that fails during COMMIT sets only the errno of the file. */
  if (code == 0 && sqlite3_errcode (self->connection) == SQLITE_IOERR)
    sqlite3_file_control (self->connection, NULL, SQLITE_FCNTL_LAST_ERRNO, &code);
  return code;
}

static void
check_result (Database *self, int result)
{
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
    return;

  int code = result == SQLITE_IOERR || result == SQLITE_CANTOPEN ? get_system_error (self) : 0;
  const char *reason = code != 0 ? g_strerror (code) : sqlite3_errmsg (self->connection);

  if (result == SQLITE_FULL || code == ENOSPC || code == EDQUOT || code == EFBIG)
    database_fail (self, G_IO_ERROR, G_IO_ERROR_NO_SPACE, "is full: %s",
                   g_strerror (result == SQLITE_FULL ? ENOSPC : code));
  else if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
    database_fail (self, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "is damaged: %s", reason);
  else if (result == SQLITE_READONLY || code == EACCES || code == EROFS)
    database_fail (self, G_IO_ERROR, G_IO_ERROR_PERMISSION_DENIED, "is not writable: %s", reason);
  else if (result == SQLITE_BUSY)
    database_fail (self, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "is still locked by another process after %d ms",
                   BUSY_TIMEOUT_MS);
  else
    database_fail (self, G_IO_ERROR, G_IO_ERROR_FAILED, "failed: %s", reason);
}

static void
finalize_statement (gpointer statement)
{
  sqlite3_finalize (statement);
}

/* SQLite would create the file with mode 0644. It gives its journal the mode of the database. O_EXCL ensures that no
 * existing database is opened here: closing it would drop the process's POSIX locks on it. */
static void
ensure_file (Database *self)
{
  int descriptor = open (self->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

  if (descriptor >= 0)
    close (descriptor);
  else if (errno != EEXIST || faccessat (AT_FDCWD, self->path, W_OK, AT_EACCESS) != 0)
    {
      int code = errno;

      database_fail (self, G_IO_ERROR, g_io_error_from_errno (code), "is not writable: %s", g_strerror (code));
    }
}

/* @path is absolute, so that SQLite cannot take it for a URI. */
Database *
database_open (const char *path, GError **error)
{
  Database *self = g_new (Database, 1);

  *self = (Database){ g_strdup (path), .statements = g_hash_table_new_full (NULL, NULL, NULL, finalize_statement) };
  ensure_file (self);
  if (self->error == NULL)
    check_result (self, sqlite3_open_v2 (path, &self->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
  if (self->error == NULL)
    {
      sqlite3_busy_timeout (self->connection, BUSY_TIMEOUT_MS);
      return self;
    }

  g_propagate_error (error, g_steal_pointer (&self->error));
  database_close (self);
  return NULL;
}

void
database_close (Database *self)
{
  g_hash_table_unref (self->statements);
  sqlite3_close (self->connection);
  g_clear_error (&self->error);
  g_free (self->path);
  g_free (self);
}

/* Defines an SQL function of one argument. */
void
database_add_predicate (Database *self, const char *name, void (*function) (sqlite3_context *, int, sqlite3_value **),
                        gpointer data)
{
  check_result (self, sqlite3_create_function (self->connection, name, 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, data,
                                               function, NULL, NULL));
}

static int
bind_bytes (sqlite3_stmt *statement, int index, GBytes *bytes)
{
  gsize size;
  const char *data = g_bytes_get_data (bytes, &size);

  return sqlite3_bind_blob64 (statement, index, size > 0 ? data : "", size, SQLITE_STATIC);
}

/* Returns the statement for the string literal @sql, to pass to database_step (); or NULL after an error. @types has a
 * character for each parameter: 'i' for a gint64, 't' for a string or NULL, and 'b' for a GBytes. None is copied. */
sqlite3_stmt *
database_query (Database *self, const char *sql, const char *types, ...)
{
  sqlite3_stmt *statement = g_hash_table_lookup (self->statements, sql);
  va_list arguments;

  if (statement == NULL && self->error == NULL)
    {
      check_result (self, sqlite3_prepare_v3 (self->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
      g_hash_table_insert (self->statements, (gpointer) sql, statement);
    }
  if (self->error != NULL)
    return NULL;

  sqlite3_reset (statement);
  va_start (arguments, types);
  for (int index = 1; *types != '\0'; types++, index++)
    if (*types == 'i')
      check_result (self, sqlite3_bind_int64 (statement, index, va_arg (arguments, gint64)));
    else if (*types == 't')
      check_result (self, sqlite3_bind_text (statement, index, va_arg (arguments, const char *), -1, SQLITE_STATIC));
    else
      check_result (self, bind_bytes (statement, index, va_arg (arguments, GBytes *)));
  va_end (arguments);
  return statement;
}

/* Returns whether @statement has produced a row. */
gboolean
database_step (Database *self, sqlite3_stmt *statement)
{
  int result = self->error == NULL ? sqlite3_step (statement) : SQLITE_DONE;

  check_result (self, result);
  return result == SQLITE_ROW;
}

/* Returns the first column of the first row, or 0 if there is none. */
gint64
database_get_integer (Database *self, sqlite3_stmt *statement)
{
  gint64 number = database_step (self, statement) ? sqlite3_column_int64 (statement, 0) : 0;

  sqlite3_reset (statement);
  return number;
}

/* Runs any number of statements that have no parameters, to their end. */
void
database_execute (Database *self, const char *sql)
{
  if (self->error == NULL)
    check_result (self, sqlite3_exec (self->connection, sql, NULL, NULL, NULL));
}

gint64
database_get_last_id (Database *self)
{
  return sqlite3_last_insert_rowid (self->connection);
}

/* Commits any open transaction; or, after an error, rolls it back and reports the error. */
gboolean
database_finish (Database *self, GError **error)
{
  GHashTableIter iterator;
  gpointer statement;

  /* A statement that has not reached its end holds a read lock, which blocks other processes' writes. */
  g_hash_table_iter_init (&iterator, self->statements);
  while (g_hash_table_iter_next (&iterator, NULL, &statement))
    if (sqlite3_stmt_busy (statement))
      sqlite3_reset (statement);

  if (!sqlite3_get_autocommit (self->connection))
    database_execute (self, "COMMIT");
  if (self->error == NULL)
    return TRUE;

  if (!sqlite3_get_autocommit (self->connection))
    sqlite3_exec (self->connection, "ROLLBACK", NULL, NULL, NULL);
  g_propagate_error (error, g_steal_pointer (&self->error));
  return FALSE;
}
