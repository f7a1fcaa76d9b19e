/* The Linux implementation of platform-private.h. */

#include "platform-private.h"

#include <drover/base/drover-platform.h>
#include <errno.h>
#include <linux/futex.h>
#include <linux/time_types.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Longer than the time that the other thread needs to wake from a futex wait. */
constexpr gint64 SPIN_TIMEOUT_NS = 30000;
constexpr int MAX_SPIN_SKIPS = 128;
constexpr int MAX_CPUS = 8192;

guint drover_fork_generation;
guint64 drover_fork_id;

static void
handle_fork_in_child (void)
{
  drover_fork_generation++;
  drover_fork_id = (drover_fork_id + getpid ()) * G_GUINT64_CONSTANT (0x9e3779b97f4a7c15);
}

static void
register_fork_handler (void)
{
  pthread_atfork (NULL, NULL, handle_fork_in_child);
}

guint
drover_watch_forks (void)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;

  pthread_once (&once, register_fork_handler);
  return drover_fork_generation;
}

void
drover_futex_wait (_Atomic guint32 *word, guint32 expected, gint64 deadline)
{
  /* Not struct timespec, whose tv_sec can be wider than this system call expects on a 32-bit machine. */
  struct __kernel_old_timespec timeout = { deadline / G_USEC_PER_SEC, deadline % G_USEC_PER_SEC * 1000 };

  syscall (SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline < 0 ? NULL : &timeout, NULL,
           FUTEX_BITSET_MATCH_ANY);
}

void
drover_futex_wake (_Atomic guint32 *word)
{
  syscall (SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

gpointer
drover_map_huge_page (void)
{
  gpointer page = mmap (NULL, HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (page == MAP_FAILED)
    g_error ("cannot map %d bytes of memory: %s", HUGE_PAGE_BYTES, g_strerror (errno));

  madvise (page, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
  return page;
}

gpointer
drover_allocate_large (gsize size)
{
  gpointer block = g_aligned_alloc (1, size, HUGE_PAGE_BYTES);

  madvise (block, size - size % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
  return block;
}

void
drover_unmap_huge_page (gpointer page)
{
  munmap (page, HUGE_PAGE_BYTES);
}

char *
drover_dup_kernel_thread_name (void)
{
  char name[16] = "";

  prctl (PR_GET_NAME, name);
  return g_utf8_make_valid (name, -1);
}

/* Reads up to two integers from the file @name in @directory. A missing or non-numeric value ("max") is read as 0. */
static void
read_integers (const char *directory, const char *name, gint64 *first, gint64 *second)
{
  g_autofree char *path = g_build_filename (directory, name, NULL);
  g_autofree char *text = NULL;
  char *end = NULL;

  *first = g_file_get_contents (path, &text, NULL, NULL) ? g_ascii_strtoll (text, &end, 10) : 0;
  if (second != NULL)
    *second = end != NULL ? g_ascii_strtoll (end, NULL, 10) : 0;
}

static guint
read_cgroup_quota (const char *directory, gboolean is_cgroup_v2)
{
  gint64 quota, period;

  if (is_cgroup_v2)
    read_integers (directory, "cpu.max", &quota, &period);
  else
    {
      read_integers (directory, "cpu.cfs_quota_us", &quota, NULL);
      read_integers (directory, "cpu.cfs_period_us", &period, NULL);
    }

  return quota > 0 && period > 0 ? MIN ((quota - 1) / period + 1, MAX_CPUS) : G_MAXUINT;
}

guint
drover_read_cpu_quota (const char *cgroup_file, const char *cgroup_root)
{
  g_autofree char *text = NULL;
  guint min_quota = G_MAXUINT;

  if (!g_file_get_contents (cgroup_file, &text, NULL, NULL))
    return min_quota;

  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

  for (char **line = lines; *line != NULL; line++)
    {
      g_auto (GStrv) fields = g_strsplit (*line, ":", 3); /* hierarchy:controllers:path */

      if (g_strv_length (fields) != 3)
        continue;

      g_auto (GStrv) controllers = g_strsplit (fields[1], ",", -1);
      gboolean is_cgroup_v2 = controllers[0] == NULL;

      if (!is_cgroup_v2 && !g_strv_contains ((const char *const *) controllers, "cpu"))
        continue;

      /* The quota of every ancestor cgroup applies too. */
      for (char *end = strchr (fields[2], '\0'); end != NULL; end = strrchr (fields[2], '/'))
        {
          *end = '\0';

          g_autofree char *directory = g_build_filename (cgroup_root, fields[1], fields[2], NULL);
          guint quota = read_cgroup_quota (directory, is_cgroup_v2);

          min_quota = MIN (min_quota, quota);
        }
    }

  return min_quota;
}

static guint
count_allowed_cpus (void)
{
  cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];

  return sched_getaffinity (getpid (), sizeof allowed, allowed) == 0 ? CPU_COUNT_S (sizeof allowed, allowed) : 1;
}

/**
 * drover_get_cpu_count:
 *
 * Counts the CPUs that the process may currently use, given its affinity mask and its cgroup quotas. Thread-safe.
 *
 * Returns: at least 1
 *
 * Since: 0.1
 */
guint
drover_get_cpu_count (void)
{
  guint allowed = count_allowed_cpus ();
  guint quota = drover_read_cpu_quota ("/proc/self/cgroup", "/sys/fs/cgroup");

  return MIN (allowed, quota);
}

guint
drover_get_cached_cpu_count (void)
{
  static _Atomic guint count;

  if (load_relaxed (&count) == 0)
    store_relaxed (&count, count_allowed_cpus ());

  return load_relaxed (&count);
}

static inline void
pause_cpu (void)
{
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause ();
#endif
}

gboolean
drover_spin_begin (DroverSpin *self)
{
  if (self->skips_remaining > 0)
    {
      self->skips_remaining--;
      return FALSE;
    }

  self->deadline_ns = 0;
  return drover_get_cached_cpu_count () > 1;
}

gboolean
drover_spin_continue (DroverSpin *self)
{
  gint64 now = read_clock_ns (CLOCK_MONOTONIC);

  if (self->deadline_ns == 0)
    self->deadline_ns = now + SPIN_TIMEOUT_NS;

  if (now < self->deadline_ns)
    {
      pause_cpu ();
      return TRUE;
    }

  self->skips_remaining = self->next_skip_count;
  self->next_skip_count = MIN (self->next_skip_count * 2 + 1, MAX_SPIN_SKIPS);
  return FALSE;
}

void
drover_busy_wait (gint64 nanoseconds)
{
  gint64 deadline_ns = read_clock_ns (CLOCK_MONOTONIC) + nanoseconds;

  do
    pause_cpu ();
  while (read_clock_ns (CLOCK_MONOTONIC) < deadline_ns);
}
