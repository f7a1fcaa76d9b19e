#pragma once

#include "file-record.h"

typedef struct FileRecordTable FileRecordTable;

FileRecordTable *file_record_table_new (void);
void file_record_table_free (FileRecordTable *self);
guint file_record_table_get_size (FileRecordTable *self);
gboolean file_record_table_contains (FileRecordTable *self, const char *name);
FileRecord *file_record_table_mark_seen (FileRecordTable *self, const char *name, guint scan_number);
void file_record_table_remove_unseen (FileRecordTable *self, guint scan_number);
void file_record_table_set_state (FileRecordTable *self, FileRecord *record, FileState state);
void file_record_table_remove (FileRecordTable *self, FileRecord *record);
