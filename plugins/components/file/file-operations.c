/* File system operations for the consumer and the producer, with fallbacks for file systems that lack a feature. */

#include "file-operations.h"

#include <stdio.h>

/* Sets @error to "cannot OPERATION PATH: REASON", and returns FALSE. */
gboolean
file_set_error_from_errno (GError **error, const char *operation, const char *path)
{
  int saved_errno = errno;

  g_set_error (error, G_IO_ERROR, g_io_error_from_errno (saved_errno), "cannot %s %s: %s", operation, path,
               g_strerror (saved_errno));
  return FALSE;
}

/* Whether @path, which may be NULL, is @directory or starts with "@directory/". */
gboolean
file_path_has_prefix (const char *path, const char *directory)
{
  gsize length = strlen (directory);

  return path != NULL && strncmp (path, directory, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

/* Closes a file that was written. Sets errno on failure. Linux has closed the descriptor in any case. */
gboolean
file_close (int fd)
{
  return close (fd) == 0 || errno == EINTR;
}

/* Calls fsync () on a file or directory. Sets errno on failure. */
gboolean
file_sync_path (const char *path)
{
  int fd = open (path, O_RDONLY | O_CLOEXEC);
  gboolean synced = fd >= 0 && fsync (fd) == 0;
  int sync_errno = synced ? 0 : errno;

  if (fd >= 0)
    close (fd);
  errno = sync_errno;
  return synced;
}

/* Like file_sync_path (), but succeeds if the file system or the permissions do not allow syncing the directory. */
gboolean
file_sync_directory (const char *path)
{
  return file_sync_path (path) || errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP || errno == EACCES
         || errno == EROFS;
}

/* Renames atomically, unless @new_path exists. Sets errno on failure: to EINVAL on most network file systems. */
gboolean
file_rename_exclusive (const char *old_path, const char *new_path)
{
  return renameat2 (AT_FDCWD, old_path, AT_FDCWD, new_path, RENAME_NOREPLACE) == 0;
}

/* Sets errno on failure: to EEXIST if @new_path exists. */
gboolean
file_rename_no_replace (const char *old_path, const char *new_path)
{
  if (file_rename_exclusive (old_path, new_path))
    return TRUE;

  /* Network file systems reject RENAME_NOREPLACE with EINVAL. */
  if (errno != EINVAL)
    return FALSE;
  if (access (new_path, F_OK) != 0)
    return rename (old_path, new_path) == 0;

  errno = EEXIST;
  return FALSE;
}

/* Syncs the copy before it deletes the original. g_file_move () does not, so a power failure could lose both. */
static gboolean
move_by_copying (const char *path, const char *target, const char *target_directory, GError **error)
{
  g_autoptr (GFile) source_file = g_file_new_for_path (path);
  g_autoptr (GFile) target_file = g_file_new_for_path (target);

  if (!g_file_copy (source_file, target_file, G_FILE_COPY_OVERWRITE | G_FILE_COPY_ALL_METADATA, NULL, NULL, NULL,
                    error))
    return FALSE;
  if (!file_sync_path (target) || !file_sync_directory (target_directory))
    return file_set_error_from_errno (error, "sync", target);

  return unlink (path) == 0 || file_set_error_from_errno (error, "delete", path);
}

/* Moves @path to @target, also across file systems. Creates missing directories, and replaces an existing file. */
gboolean
file_move (const char *path, const char *target, GError **error)
{
  if (rename (path, target) == 0)
    return TRUE;

  g_autofree char *target_directory = g_path_get_dirname (target);

  if (g_mkdir_with_parents (target_directory, 0777) != 0)
    return file_set_error_from_errno (error, "create the directory", target_directory);

  return rename (path, target) == 0
         || (errno == EXDEV ? move_by_copying (path, target, target_directory, error)
                            : file_set_error_from_errno (error, "move the file to", target));
}
