/*
 * The preMove option. While a file is in flight, it is in a subdirectory and its consumer has an flock () on it. An
 * unlocked file there is an orphan of a killed process, and is moved back to the endpoint's directory.
 */

#include "pre-move.h"

#include <sys/file.h>

/* Locks the file and moves it to the preMove directory. Returns TRUE on success, or if preMove is not set. */
gboolean
pre_move_acquire (FileRecord *record, const FileOptions *options, RateLimitedLog *log)
{
  if (options->consumer.pre_move == NULL)
    return TRUE;

  g_autofree char *path = file_record_build_current_path (record, options);
  g_autofree char *directory = g_build_filename (options->absolute_directory, options->consumer.pre_move, NULL);
  g_autofree char *target = g_build_filename (directory, record->name, NULL);

  int fd = open (path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

  record->is_pre_moved = fd >= 0 && flock (fd, LOCK_SH | LOCK_NB) == 0 && g_mkdir_with_parents (directory, 0777) == 0
                         && file_rename_no_replace (path, target);
  if (record->is_pre_moved)
    {
      record->pre_move_lock = file_lock_take (fd);
      return TRUE;
    }

  /* These three mean that another consumer acquired the file first, or has a file of the same name in flight. */
  if (errno != ENOENT && errno != EEXIST && errno != EWOULDBLOCK)
    {
      rate_limited_log_warn (log, g_strerror (errno), "Cannot move %s to %s (preMove)", record->name,
                             options->consumer.pre_move);
      file_record_schedule_retry (record, options);
    }
  if (fd >= 0)
    close (fd);
  return FALSE;
}

/* Unlocks the file, after moving it back unless @is_removed. If that move fails, the next poll recovers the file. */
void
pre_move_release (FileRecord *record, const FileOptions *options, gboolean is_removed)
{
  if (!record->is_pre_moved)
    return;

  g_autofree char *path = file_record_build_current_path (record, options);
  g_autofree char *original_path = file_record_build_original_path (record, options);

  if (!is_removed)
    (void) file_rename_no_replace (path, original_path);
  file_lock_clear (&record->pre_move_lock);
  record->is_pre_moved = FALSE;
}

/*
 * Opens and exclusively locks @path. Returns the descriptor, or -1 if the file cannot be opened or another consumer has
 * it locked. If flock () fails for another reason, the file is assumed to have no owner, and is returned unlocked.
 */
static int
open_and_lock (const char *path, int access_mode)
{
  int fd = open (path, access_mode | O_NONBLOCK | O_CLOEXEC);

  if (fd < 0 || flock (fd, LOCK_EX | LOCK_NB) == 0)
    return fd;

  /* NFS grants LOCK_EX only on a descriptor that is open for writing. */
  gboolean needs_write_access = errno == EBADF && access_mode == O_RDONLY && access (path, W_OK) == 0;

  if (!needs_write_access && errno != EWOULDBLOCK)
    return fd;

  close (fd);
  return needs_write_access ? open_and_lock (path, O_RDWR) : -1;
}

void
pre_move_recover_orphans (const FileOptions *options, const char *route_id)
{
  if (options->consumer.pre_move == NULL)
    return;

  g_autofree char *directory = g_build_filename (options->absolute_directory, options->consumer.pre_move, NULL);
  g_autoptr (GDir) entries = g_dir_open (directory, 0, NULL);
  const char *name;

  while (entries != NULL && (name = g_dir_read_name (entries)) != NULL)
    {
      g_autofree char *path = g_build_filename (directory, name, NULL);
      g_autofree char *original_path = g_build_filename (options->absolute_directory, name, NULL);
      int fd = g_file_test (path, G_FILE_TEST_IS_REGULAR) ? open_and_lock (path, O_RDONLY) : -1;

      if (fd < 0)
        continue;

      if (file_rename_no_replace (path, original_path))
        drover_log (DROVER_LOG_LEVEL_INFO, route_id,
                    "%s was left in the preMove directory %s, and will be consumed again", name,
                    options->consumer.pre_move);
      close (fd);
    }
}
