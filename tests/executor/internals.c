/* Unit tests of parts that are hard to reach through the API, and so are compiled into this program. */

#include "../../libcore/executor/scheduled/timer-heap-private.h"
#include "test-support.h"

#include <ftw.h>
#include <glib/gstdio.h>

static void
test_heap_against_search (void)
{
  enum
  {
    TIMER_COUNT = 600
  };
  g_autofree DroverFuture *futures = g_new0 (DroverFuture, TIMER_COUNT);
  gint64 due_times[TIMER_COUNT] = { 0 }; /* 0 if it is not in the heap */
  DroverTimerHeap heap = { 0 };
  const DroverTimer *first = NULL;

  for (guint step = 0; step < get_test_size (30000, 3000000); step++)
    {
      gboolean is_emptying = step / 3000 % 2 == 1; /* alternates between phases that fill the heap and that empty it */
      int index = first != NULL && is_emptying && g_test_rand_bit () ? first->future - futures
                                                                     : g_test_rand_int_range (0, TIMER_COUNT);
      gint64 earliest = G_MAXINT64;

      if (due_times[index] != 0)
        {
          drover_timer_heap_remove (&heap, &futures[index]);
          due_times[index] = 0;
        }
      else if (!is_emptying)
        {
          due_times[index] = g_test_rand_int_range (1, 2000);
          drover_timer_heap_insert (&heap, due_times[index], &futures[index]);
        }

      for (int i = 0; i < TIMER_COUNT; i++)
        earliest = due_times[i] != 0 ? MIN (earliest, due_times[i]) : earliest;
      first = drover_timer_heap_peek (&heap);
      g_assert_cmpint (first != NULL ? due_times[first->future - futures] : G_MAXINT64, ==, earliest);
    }

  g_free (heap.timers);
}

static char *cgroup_root;

static void
write_file (const char *name, const char *text)
{
  g_autofree char *path = g_build_filename (cgroup_root, name, NULL);
  g_autofree char *directory = g_path_get_dirname (path);

  g_mkdir_with_parents (directory, 0700);
  g_assert_true (g_file_set_contents (path, text, -1, NULL));
}

static int
remove_entry (const char *path, const struct stat *status, int type, struct FTW *position)
{
  return g_remove (path);
}

static guint
read_quota (const char *membership)
{
  g_autofree char *path = g_build_filename (cgroup_root, "membership", NULL);

  write_file ("membership", membership);
  return drover_read_cpu_quota (path, cgroup_root);
}

static void
test_cgroup_quota (void)
{
  cgroup_root = g_dir_make_tmp ("drover-cgroup-XXXXXX", NULL);
  write_file ("free/cpu.max", "max 100000\n");
  write_file ("slice/cpu.max", "250000 100000\n");
  write_file ("slice/service/cpu.max", "800000 100000\n");
  write_file ("slice/small/cpu.max", "1000 100000\n");
  write_file ("cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
  write_file ("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_file ("cpu,cpuacct/free/cpu.cfs_quota_us", "-1\n");

  g_assert_cmpuint (read_quota ("0::/free\n"), ==, G_MAXUINT);
  g_assert_cmpuint (read_quota ("0::/slice/service\n"), ==, 3);
  g_assert_cmpuint (read_quota ("0::/slice/small\n"), ==, 1);
  g_assert_cmpuint (read_quota ("3:cpuset:/slice\n2:cpu,cpuacct:/free\n"), ==, 4);
  g_assert_cmpuint (read_quota ("nonsense"), ==, G_MAXUINT);

  /* A container sees its own group as the root. */
  write_file ("cpu.max", "200000 100000\n");
  g_assert_cmpuint (read_quota ("0::/\n"), ==, 2);

  g_assert_cmpint (nftw (cgroup_root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), ==, 0);
  g_free (cgroup_root);
}

static void
test_promise (void)
{
  g_autoptr (DroverFuture) resolved = drover_future_new_promise ();
  g_autoptr (DroverFuture) rejected = drover_future_new_promise ();
  g_autoptr (GError) cause = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_BUSY, "busy");
  g_autoptr (GError) error = NULL;

  g_assert_true (drover_future_resolve (resolved, g_strdup ("first"), g_free));
  g_assert_false (drover_future_resolve (resolved, g_strdup ("second"), g_free));
  g_assert_false (drover_future_reject (resolved, cause));
  g_assert_cmpstr (drover_future_get_result (resolved), ==, "first");

  g_assert_true (drover_future_reject (rejected, cause));
  g_assert_false (drover_future_wait (rejected, -1, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_BUSY);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/timers/heap-minimum-matches-linear-search", test_heap_against_search);
  g_test_add_func ("/cpus/cgroup-quota-is-parsed", test_cgroup_quota);
  g_test_add_func ("/futures/promise-completes-once", test_promise);
  return g_test_run ();
}
