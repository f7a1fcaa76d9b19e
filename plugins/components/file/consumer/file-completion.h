#pragma once

#include "file-record-table.h"

typedef struct FileCompletion FileCompletion;

FileCompletion *file_completion_new (DroverEndpoint *endpoint, const FileOptions *options, GError **error);
void file_completion_free (FileCompletion *self);
gboolean file_completion_reads_message (FileCompletion *self);
gboolean file_completion_move_or_delete (FileCompletion *self, const FileRecord *record, DroverExchange *exchange,
                                         DroverExchange *routed, gboolean is_delivered);
void file_completion_delete_done_file (FileCompletion *self, const FileRecord *record, const char *path,
                                       FileRecordTable *records);
