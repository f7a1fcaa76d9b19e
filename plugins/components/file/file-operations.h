#pragma once

#include <errno.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The name prefix of the producer's temporary files. The consumer ignores them, even with includeHiddenFiles. */
#define TEMPORARY_FILE_PREFIX ".drover-"

gboolean file_set_error_from_errno (GError **error, const char *operation, const char *path);
gboolean file_path_has_prefix (const char *path, const char *directory);
[[nodiscard]] gboolean file_close (int fd);
[[nodiscard]] gboolean file_sync_path (const char *path);
[[nodiscard]] gboolean file_sync_directory (const char *path);
[[nodiscard]] gboolean file_rename_exclusive (const char *old_path, const char *new_path);
[[nodiscard]] gboolean file_rename_no_replace (const char *old_path, const char *new_path);
[[nodiscard]] gboolean file_move (const char *path, const char *target, GError **error);
