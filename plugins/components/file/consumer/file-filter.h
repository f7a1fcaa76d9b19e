#pragma once

#include "file-record.h"
#include "rate-limited-log.h"

typedef struct FileFilter FileFilter;

FileFilter *file_filter_new (const FileOptions *options, RateLimitedLog *log, GError **error);
void file_filter_free (FileFilter *self);
gboolean file_filter_accepts_name (FileFilter *self, const char *name, const char *relative_path);
gboolean file_filter_accepts_directory (FileFilter *self, const char *name, const char *relative_path);
gboolean file_filter_accepts_file (FileFilter *self, const FileRecord *record);
