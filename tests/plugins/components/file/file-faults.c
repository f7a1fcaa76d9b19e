/*
 * Fails each write, sync, rename and close of the file component in turn, and checks that no source is acknowledged
 * without its output. The functions here interpose on the C library's. A failed sync or close also discards the file's
 * data, as it may on a real file system.
 */

#include "route-fixture.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#define INTERPOSED __attribute__ ((visibility ("default")))
#define CALL_NEXT(function, ...) ((typeof (function) *) dlsym (RTLD_NEXT, #function)) (__VA_ARGS__)
#define MARKER "/faulty"

static _Atomic int calls_until_fault; /* the call that decrements it to 0 fails */
static _Atomic gboolean is_fuse;      /* syncfs () does nothing */
static _Atomic gboolean is_synced;    /* the output's data has been synced since its last write */

static gboolean
should_fail_path (const char *path)
{
  if (atomic_load (&calls_until_fault) == G_MININT || strstr (path, MARKER) == NULL
      || atomic_fetch_sub (&calls_until_fault, 1) != 1)
    return FALSE;

  errno = EIO;
  return TRUE;
}

static gboolean
is_output (int fd)
{
  char link_path[32], path[PATH_MAX] = "";

  if (atomic_load (&calls_until_fault) == G_MININT || (fcntl (fd, F_GETFL) & O_ACCMODE) != O_WRONLY)
    return FALSE;

  g_snprintf (link_path, sizeof link_path, "/proc/self/fd/%d", fd);
  return readlink (link_path, path, sizeof path - 1) > 0 && strstr (path, MARKER) != NULL;
}

static gboolean
should_fail_write (int fd)
{
  if (!is_output (fd))
    return FALSE;

  atomic_store (&is_synced, FALSE);
  return should_fail_path (MARKER);
}

static gboolean
should_fail_flush (int fd)
{
  if (!is_output (fd) || !should_fail_path (MARKER))
    return FALSE;

  if (!atomic_load (&is_synced))
    g_assert_cmpint (ftruncate (fd, 0), ==, 0);
  errno = EIO;
  return TRUE;
}

INTERPOSED ssize_t
write (int fd, const void *buf, size_t n)
{
  return should_fail_write (fd) ? -1 : CALL_NEXT (write, fd, buf, n);
}

INTERPOSED ssize_t
sendfile (int out_fd, int in_fd, off_t *offset, size_t count)
{
  return should_fail_write (out_fd) ? -1 : CALL_NEXT (sendfile, out_fd, in_fd, offset, count);
}

/* The syncs are only recorded, because real ones would be slow. */
INTERPOSED int
fsync (int fd)
{
  if (should_fail_flush (fd))
    return -1;

  if (is_output (fd))
    atomic_store (&is_synced, TRUE);
  return 0;
}

INTERPOSED int
syncfs (int fd)
{
  return atomic_load (&is_fuse) ? 0 : fsync (fd);
}

INTERPOSED int
close (int fd)
{
  gboolean fails = should_fail_flush (fd);
  int status = CALL_NEXT (close, fd);

  errno = fails ? EIO : errno;
  return fails ? -1 : status;
}

INTERPOSED int
rename (const char *old, const char *new)
{
  return should_fail_path (new) ? -1 : CALL_NEXT (rename, old, new);
}

INTERPOSED int
renameat2 (int oldfd, const char *old, int newfd, const char *new, unsigned int flags)
{
  return should_fail_path (new) ? -1 : CALL_NEXT (renameat2, oldfd, old, newfd, new, flags);
}

INTERPOSED int
linkat (int fromfd, const char *from, int tofd, const char *to, int flags)
{
  return should_fail_path (to) ? -1 : CALL_NEXT (linkat, fromfd, from, tofd, to, flags);
}

INTERPOSED int
fstatfs (int fildes, struct statfs *buf)
{
  int status = CALL_NEXT (fstatfs, fildes, buf);

  if (is_output (fildes))
    buf->f_type = atomic_load (&is_fuse) ? FUSE_SUPER_MAGIC : EXT4_SUPER_MAGIC;
  return status;
}

/* Delivers one file while call number @fault_index fails. Returns whether there were that many calls. */
static gboolean
deliver_with_fault (const char *options, int fault_index)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autofree char *routes = g_strdup_printf (
      "- route: {id: copy, from: {uri: 'file:{{directory}}/in?initialDelay=0&delay=1&move={{directory}}" MARKER
      "-archive', steps: ["
      "{to: 'file:{{directory}}" MARKER "/new?%s'}]}}",
      options);

  fixture_write_file (fixture, "in/a", "content");
  atomic_store (&is_synced, FALSE);
  atomic_store (&calls_until_fault, fault_index);
  fixture_start (fixture, routes);
  wait_until (!fixture_has_file (fixture, "in/a"));

  gboolean has_failed = atomic_exchange (&calls_until_fault, G_MININT) <= 0;
  g_autofree char *output = fixture_read_file (fixture, "faulty/new/a");
  g_autofree char *archived = fixture_read_file (fixture, "faulty-archive/a");

  g_assert_nonnull (output);
  g_assert_true (g_str_has_prefix (output, "content"));
  g_assert_true (atomic_load (&is_synced));
  g_assert_cmpstr (archived, ==, "content");
  fixture_stop (fixture);

  /* Each attempt that was counted as failed was logged once. */
  g_assert_cmpuint (fixture_get_statistics (fixture, "copy").failed, ==, count_log_lines ("Failed delivery"));
  g_assert_cmpuint (count_log_lines ("not acknowledged"), ==, 0);
  return has_failed;
}

static void
test_each_fault (gconstpointer uses_fuse)
{
  static const char *const options[] = { "fileExist=Ignore", "fileExist=Override", "fileExist=Append&appendChars=;" };

  atomic_store (&is_fuse, GPOINTER_TO_INT (uses_fuse));
  for (gsize i = 0; i < G_N_ELEMENTS (options); i++)
    {
      int fault_index = 1;

      while (deliver_with_fault (options[i], fault_index))
        fault_index++;
      g_assert_cmpint (fault_index, >, 4);
    }
}

int
main (int argc, char **argv)
{
  atomic_store (&calls_until_fault, G_MININT);
  fixture_test_init (&argc, &argv);
  g_test_add_data_func ("/file-faults/local", GINT_TO_POINTER (FALSE), test_each_fault);
  g_test_add_data_func ("/file-faults/fuse", GINT_TO_POINTER (TRUE), test_each_fault);
  return g_test_run ();
}
