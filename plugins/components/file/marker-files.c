/*
 * The two kinds of marker file that can accompany a data file: the done file (doneFileName), which marks it as
 * complete, and the lock file (readLock=markerFile or fileLock), which excludes other consumers.
 */

#include "marker-files.h"

#include "file-operations.h"

#include <sys/file.h>

#define NAME_FUNCTION "${file:name}"
#define STEM_FUNCTION "${file:name.noext}"

/* Returns the text after the function in @pattern, or NULL if it has no function. */
static const char *
find_suffix (const char *pattern)
{
  const char *function = strstr (pattern, "${");

  return function != NULL ? strchr (function, '}') + 1 : NULL;
}

/* A valid doneFileName is a constant file name, or one function with a constant prefix, suffix or both. */
gboolean
done_file_is_valid_pattern (const char *pattern)
{
  const char *function = strstr (pattern, "${");

  if (*pattern == '\0' || strchr (pattern, '/') != NULL)
    return FALSE;

  return function == NULL
         || ((g_str_has_prefix (function, NAME_FUNCTION) || g_str_has_prefix (function, STEM_FUNCTION))
             && strstr (function + 1, "${") == NULL && (function > pattern || *find_suffix (pattern) != '\0'));
}

/* Whether @pattern, which may be NULL, names one done file for all the files of a directory. */
gboolean
done_file_is_shared (const char *pattern)
{
  return pattern != NULL && find_suffix (pattern) == NULL;
}

/* Returns the path of the done file for the data file at the absolute @path, or NULL if @pattern is NULL. */
char *
done_file_build_path (const char *pattern, const char *path)
{
  if (pattern == NULL)
    return NULL;

  const char *name = strrchr (path, '/') + 1;
  const char *function = strstr (pattern, "${");

  if (function == NULL)
    return g_strdup_printf ("%.*s%s", (int) (name - path), path, pattern);

  const char *dot = g_str_has_prefix (function, STEM_FUNCTION) ? strrchr (name, '.') : NULL;

  return g_strdup_printf ("%.*s%.*s%.*s%s", (int) (name - path), path, (int) (function - pattern), pattern,
                          (int) (dot != NULL ? (gsize) (dot - name) : strlen (name)), name, find_suffix (pattern));
}

/* Whether @name is that of a lock file, or matches the doneFileName @pattern, which may be NULL. */
gboolean
is_marker_file_name (const char *pattern, const char *name)
{
  if (g_str_has_suffix (name, LOCK_FILE_SUFFIX))
    return TRUE;
  if (pattern == NULL || find_suffix (pattern) == NULL)
    return pattern != NULL && g_str_equal (name, pattern);

  return strncmp (name, pattern, strstr (pattern, "${") - pattern) == 0
         && g_str_has_suffix (name, find_suffix (pattern));
}

/*
 * Creates and locks the lock file for the data file at @path, and returns its descriptor, or -1. @error_number receives
 * the errno of a failure, or 0 on success and if another consumer has the file.
 *
 * Only the flock () excludes others, not the existence of the file, so one that a killed process left blocks nothing.
 */
int
lock_file_acquire (const char *path, int *error_number)
{
  g_autofree char *lock_path = g_strconcat (path, LOCK_FILE_SUFFIX, NULL);
  int fd = open (lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  gboolean is_locked = fd >= 0 && flock (fd, LOCK_EX | LOCK_NB) == 0;
  struct stat status;

  *error_number = !is_locked && errno != EWOULDBLOCK ? errno : 0;

  /* If st_nlink is 0, the previous owner deleted the lock file after our open (), so our lock excludes nobody. */
  if (is_locked && fstat (fd, &status) == 0 && status.st_nlink > 0)
    return fd;

  if (fd >= 0)
    close (fd);
  return -1;
}

/* Deletes the lock file for the data file at @path. The caller must still hold its lock. */
void
lock_file_delete (const char *path)
{
  g_autofree char *lock_path = g_strconcat (path, LOCK_FILE_SUFFIX, NULL);

  unlink (lock_path);
}
