#pragma once

#include "idempotent-repository.h"

typedef struct FileScanner FileScanner;

FileScanner *file_scanner_new (const FileOptions *options, FileRecordTable *records, IdempotentRepository *idempotent,
                               RateLimitedLog *log, GError **error);
void file_scanner_free (FileScanner *self);
GPtrArray *file_scanner_scan (FileScanner *self);
