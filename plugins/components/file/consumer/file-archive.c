/*
 * Moves consumed files (move, moveFailed) without overwriting one that this process has archived. Moving a file sets
 * its change time, so those are recognized by that time, and need no table that would grow.
 */

#include "file-archive.h"

#include "../file-operations.h"

#include <internal/clock.h>

/* Makes the choice of a name and the move to it one step, where the file system cannot. */
static GMutex lock;

static gint64 run_start_ns; /* lock: on the clock of file times; 0 until the first consumer is created */

void
file_archive_begin_run (void)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (run_start_ns == 0)
    run_start_ns = read_clock_ns (CLOCK_REALTIME_COARSE);
}

static gboolean
is_from_this_run_locked (const char *path)
{
  struct stat status;

  return lstat (path, &status) == 0 && !S_ISDIR (status.st_mode)
         && status.st_ctim.tv_sec * G_GINT64_CONSTANT (1'000'000'000) + status.st_ctim.tv_nsec >= run_start_ns;
}

/* Returns @target with the current time inserted before its extension. */
static char *
build_unique_path (const char *target)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_utc ();
  g_autofree char *timestamp = g_date_time_format (now, "%Y%m%dT%H%M%S%f");
  const char *name = strrchr (target, '/') + 1;
  const char *dot = strrchr (name, '.');
  const char *extension = dot != NULL && dot > name ? dot : strchr (name, '\0');

  return g_strdup_printf ("%.*s-%s%s", (int) (extension - target), target, timestamp, extension);
}

/* Moves @path to the absolute @target or, if this run has put a file there, to a unique name beside it. */
gboolean
file_archive (const char *path, const char *target, GError **error)
{
  if (file_rename_exclusive (path, target))
    return TRUE;

  g_autofree char *directory = g_path_get_dirname (target);

  if (g_mkdir_with_parents (directory, 0777) != 0)
    return file_set_error_from_errno (error, "create the directory", directory);
  if (file_rename_exclusive (path, target))
    return TRUE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  g_autofree char *unique_path = g_strdup (target);

  while (is_from_this_run_locked (unique_path))
    {
      g_free (unique_path);
      unique_path = build_unique_path (target);
    }

  return file_move (path, unique_path, error);
}
