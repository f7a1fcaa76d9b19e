/*
 * Tests the file component on a file system that lacks every optional feature. The functions here interpose on the C
 * library's, and fail as their manual pages say that they do on NFS, FAT or FUSE.
 */

#include "route-fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#define INTERPOSED __attribute__ ((visibility ("default")))
#define CONSUMER_URI "file:{{directory}}/in?initialDelay=0&delay=1"

static int
fail_with_errno (int error_number)
{
  errno = error_number;
  return -1;
}

INTERPOSED int
flock (int fd, int operation)
{
  gboolean needs_write_access = operation & LOCK_EX && (fcntl (fd, F_GETFL) & O_ACCMODE) == O_RDONLY;

  return needs_write_access ? fail_with_errno (EBADF) : (int) syscall (SYS_flock, fd, operation);
}

/* Without /proc/self/fd, the producer cannot use O_TMPFILE. */
INTERPOSED int
access (const char *name, int type)
{
  return g_str_equal (name, "/proc/self/fd") ? fail_with_errno (ENOENT) : faccessat (AT_FDCWD, name, type, 0);
}

INTERPOSED int
link (const char *from, const char *to)
{
  return fail_with_errno (EPERM);
}

INTERPOSED int
renameat2 (int oldfd, const char *old, int newfd, const char *new, unsigned int flags)
{
  return fail_with_errno (EINVAL);
}

INTERPOSED int
rename (const char *old, const char *new)
{
  return strstr (new, "/other-disk/") != NULL ? fail_with_errno (EXDEV) : renameat (AT_FDCWD, old, AT_FDCWD, new);
}

INTERPOSED ssize_t
sendfile (int out_fd, int in_fd, off_t *offset, size_t count)
{
  return fail_with_errno (EINVAL);
}

static void
test_copies_and_moves (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GString) content = g_string_new (NULL);

  for (int i = 0; i < 100000; i++)
    g_string_append_printf (content, "%d ", i);
  fixture_write_file (fixture, "in/a", content->str);
  fixture_start (fixture, "- route: {id: copy, from: {uri: '" CONSUMER_URI "&move={{directory}}/other-disk', "
                          "steps: [{to: 'file:{{directory}}/out'}]}}");
  wait_until (!fixture_has_file (fixture, "in/a") || fixture_get_statistics (fixture, "copy").failed > 0);

  g_autofree char *copied = fixture_read_file (fixture, "out/a");
  g_autofree char *moved = fixture_read_file (fixture, "other-disk/a");

  g_assert_cmpstr (copied, ==, content->str);
  g_assert_cmpstr (moved, ==, content->str);
}

static void
test_writes_without_replacing (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:Ignore', steps: [{to: 'file:{{directory}}/out?fileName=a&fileExist=Ignore'}]}\n"
                 "- from: {uri: 'direct:Fail', steps: [{to: 'file:{{directory}}/out?fileName=a&fileExist=Fail'}]}\n");
  fixture_send (fixture, "direct:Fail", "first");
  fixture_send (fixture, "direct:Ignore", "second");

  g_autofree char *message = fixture_send_failing (fixture, "direct:Fail", "third");
  g_autofree char *content = fixture_read_file (fixture, "out/a");

  assert_contains (message, "File exists");
  g_assert_cmpstr (content, ==, "first");
}

static void
test_pre_moved_file_stays_locked (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_write_file (fixture, "in/working/orphan", "left by a process that was killed");
  fixture_start (fixture,
                 "- from: {uri: '" CONSUMER_URI "&preMove=working&readLock=none', steps: [{process: await_latch}]}\n"
                 "- from: {uri: '" CONSUMER_URI "&preMove=working&sendEmptyMessageWhenIdle=true&include=none', "
                 "steps: [{log: polled}]}\n");
  wait_for_entered (fixture, 1);

  guint poll_count = count_log_lines ("polled");

  wait_until (count_log_lines ("polled") > poll_count + 1);
  g_assert_true (fixture_has_file (fixture, "in/working/orphan"));
  fixture_open_latch (fixture);
  fixture_stop (fixture);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/file-systems/copies-and-moves", test_copies_and_moves);
  g_test_add_func ("/file-systems/writes-without-replacing", test_writes_without_replacing);
  g_test_add_func ("/file-systems/pre-moved-file-stays-locked", test_pre_moved_file_stays_locked);
  return g_test_run ();
}
