/* Owns the consumer's FileRecords, by relative path. Thread-safe. Its lock may be taken inside the consumer's. */

#include "file-record-table.h"

struct FileRecordTable
{
  GMutex lock;
  GHashTable *records; /* lock: name → FileRecord */
};

FileRecordTable *
file_record_table_new (void)
{
  FileRecordTable *self = g_new (FileRecordTable, 1);

  g_mutex_init (&self->lock);
  self->records = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);
  return self;
}

void
file_record_table_free (FileRecordTable *self)
{
  g_hash_table_unref (self->records);
  g_mutex_clear (&self->lock);
  g_free (self);
}

guint
file_record_table_get_size (FileRecordTable *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_hash_table_size (self->records);
}

gboolean
file_record_table_contains (FileRecordTable *self, const char *name)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return g_hash_table_contains (self->records, name);
}

/*
 * Records that scan @scan_number saw the file @name, and adds a record for it if there is none. Returns the record if
 * its state is FILE_STATE_AVAILABLE, in which case only the scanning thread accesses it, and otherwise NULL.
 */
FileRecord *
file_record_table_mark_seen (FileRecordTable *self, const char *name, guint scan_number)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  FileRecord *record = g_hash_table_lookup (self->records, name);

  if (record == NULL)
    {
      record = file_record_new (name);
      g_hash_table_insert (self->records, record->name, record);
    }

  record->last_scan = scan_number;
  return record->state == FILE_STATE_AVAILABLE ? record : NULL;
}

static gboolean
is_unseen (gpointer name, gpointer value, gpointer scan_number)
{
  FileRecord *record = value;

  return record->state != FILE_STATE_IN_PROGRESS && record->last_scan != GPOINTER_TO_UINT (scan_number);
}

/* Frees the records of the files that scan @scan_number did not see, except those in progress. */
void
file_record_table_remove_unseen (FileRecordTable *self, guint scan_number)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_hash_table_foreach_remove (self->records, is_unseen, GUINT_TO_POINTER (scan_number));
}

/* Once @state is not FILE_STATE_IN_PROGRESS, a scan may modify or free @record. */
void
file_record_table_set_state (FileRecordTable *self, FileRecord *record, FileState state)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  record->state = state;
}

/* Frees @record. */
void
file_record_table_remove (FileRecordTable *self, FileRecord *record)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_hash_table_remove (self->records, record->name);
}
