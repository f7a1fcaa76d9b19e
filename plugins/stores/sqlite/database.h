/* A connection to SQLite, with cached statements and GErrors. Not thread-safe.
 *
 * The first error is sticky: every later statement does nothing and returns no row, until database_finish () reports
 * it. A transaction therefore needs only one check, at its end. */

#pragma once

#include "id-range.h"

#include <gio/gio.h>
#include <sqlite3.h>

typedef struct _Database Database;

Database *database_open (const char *path, GError **error);
void database_close (Database *self);
void database_add_predicate (Database *self, const char *name,
                             void (*function) (sqlite3_context *, int, sqlite3_value **), gpointer data);

sqlite3_stmt *database_query (Database *self, const char *sql, const char *types, ...);
gboolean database_step (Database *self, sqlite3_stmt *statement);
gint64 database_get_integer (Database *self, sqlite3_stmt *statement);
void database_execute (Database *self, const char *sql);
gint64 database_get_last_id (Database *self);

void database_fail (Database *self, GQuark domain, int code, const char *format, ...) G_GNUC_PRINTF (4, 5);
gboolean database_has_failed (Database *self);
gboolean database_finish (Database *self, GError **error);

/* schema.c */
gboolean database_ensure_schema (Database *self, GError **error);

/* space.c */
gint64 database_get_used_size (Database *self);
gboolean database_can_defer_deletion (Database *self, gint64 owner);
void database_delete_contents (Database *self, IdRange range, gboolean defers);
void database_delete_deferred_contents (Database *self);
void database_reclaim_space (Database *self);
