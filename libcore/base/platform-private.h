/* Operating-system and CPU primitives: fork detection, futexes, huge pages, CPU counts and spinning. */

#pragma once

#include <drover/base/drover-error.h>
#include <internal/atomic.h>
#include <internal/clock.h>

/* Incremented in the child after fork (), where threads and locks created before the fork are unusable. */
extern guint drover_fork_generation G_GNUC_INTERNAL;

/* Also changes in the child after fork (), and differs between sibling processes. */
extern guint64 drover_fork_id G_GNUC_INTERNAL;

/* Installs the fork handler on the first call. Returns the current generation, for a new object to store. */
guint drover_watch_forks (void);

/* Fails if the process has forked since an object stored @generation. */
static inline gboolean
drover_check_fork_generation (guint generation, GError **error)
{
  if (G_LIKELY (generation == drover_fork_generation))
    return TRUE;

  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                       "pools created before a fork have no threads in the child process; create a new manager or "
                       "context in the child");
  return FALSE;
}

/* Blocks while *@word equals @expected, until the monotonic @deadline (negative for none). May wake spuriously. */
void drover_futex_wait (_Atomic guint32 *word, guint32 expected, gint64 deadline);
void drover_futex_wake (_Atomic guint32 *word);

/* Returns the number of CPUs in the process's affinity mask at the first call. A cheap hint: it ignores quotas. */
guint drover_get_cached_cpu_count (void);

constexpr int HUGE_PAGE_BYTES = 2 << 20;

/* Maps HUGE_PAGE_BYTES of zeroed memory, backed by one transparent huge page if the kernel has one. */
gpointer drover_map_huge_page (void);
void drover_unmap_huge_page (gpointer page);

/* Like g_aligned_alloc (), but requests huge pages. For megabytes that are about to be written, which would otherwise
 * take a page fault for each small page. */
gpointer drover_allocate_large (gsize size);

char *drover_dup_kernel_thread_name (void);

/* Returns the CPU quota of the cgroups listed in @cgroup_file, or G_MAXUINT if there is none. @cgroup_root is the
 * mount point of the cgroup file system. */
guint drover_read_cpu_quota (const char *cgroup_file, const char *cgroup_root);

/* Adaptive spinning before a thread blocks; owned by one thread. Spinning helps only if the other thread is running and
 * about to respond, so each spin that times out doubles the number of spins skipped, and a success resets it. */
typedef struct
{
  gint64 deadline_ns;      /* 0 until the first iteration of a spin */
  guint16 skips_remaining; /* the spins still to skip */
  guint16 next_skip_count; /* the spins to skip after the next timeout */
} DroverSpin;

/* Starts a spin. Returns FALSE if the caller should block without spinning. */
gboolean drover_spin_begin (DroverSpin *self);

/* Pauses the CPU for one iteration. Returns FALSE, and records a failure, once the spin has timed out. */
gboolean drover_spin_continue (DroverSpin *self);

static inline void
drover_spin_record_success (DroverSpin *self)
{
  self->next_skip_count = 0;
}

/* Spins for @nanoseconds without accessing shared cache lines. Used to back off under contention. */
void drover_busy_wait (gint64 nanoseconds);
