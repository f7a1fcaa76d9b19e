#pragma once

#include <glib.h>

#define LOCK_FILE_SUFFIX ".camelLock"

gboolean is_marker_file_name (const char *pattern, const char *name);

gboolean done_file_is_valid_pattern (const char *pattern);
gboolean done_file_is_shared (const char *pattern);
char *done_file_build_path (const char *pattern, const char *path);

int lock_file_acquire (const char *path, int *error_number);
void lock_file_delete (const char *path);
