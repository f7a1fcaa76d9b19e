#pragma once

#include "file-record.h"
#include "rate-limited-log.h"

typedef struct FileSorter FileSorter;

FileSorter *file_sorter_new (const FileOptions *options, RateLimitedLog *log, GError **error);
void file_sorter_free (FileSorter *self);
void file_sorter_sort (FileSorter *self, GPtrArray *batch);
