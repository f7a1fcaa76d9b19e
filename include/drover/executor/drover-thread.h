#pragma once

#include <drover/base/drover-platform.h>

G_BEGIN_DECLS

DROVER_AVAILABLE_IN_0_1
const char *drover_thread_get_name (void);
DROVER_AVAILABLE_IN_0_1
void drover_thread_set_label (const char *label);
DROVER_AVAILABLE_IN_0_1
const char *drover_thread_get_label (void);
DROVER_AVAILABLE_IN_0_1
gboolean drover_thread_is_cancelled (void);
DROVER_AVAILABLE_IN_0_1
GCancellable *drover_thread_get_cancellable (void);
DROVER_AVAILABLE_IN_0_1
gboolean drover_thread_is_virtual (void);
DROVER_AVAILABLE_IN_0_1
gboolean drover_sleep (gint64 microseconds, GCancellable *cancellable, GError **error);

#ifndef __GI_SCANNER__

/*
 * For interpreters, which handle signals only when they poll for them. A submission or a send that waits for capacity
 * has no cancellable, so it polls this function instead. See drover_thread_set_interrupt_check().
 */
typedef gboolean (*DroverInterruptCheck) (void);

DROVER_AVAILABLE_IN_0_1
DroverInterruptCheck drover_thread_set_interrupt_check (DroverInterruptCheck check);

/*
 * For plugins that supply threads of their own, such as fibers.
 *
 * A DroverThread holds the library's state for one thread: its name and label, its running task and that task's
 * cancellable. The library keeps nothing else in thread-local storage. A kernel thread gets a record on first use. A
 * plugin creates one for each of its threads, and calls drover_thread_set_current() on every context switch.
 *
 * Every wait in the library is a loop around drover_thread_park(), ended by drover_thread_unpark(), and no lock is held
 * across a park. So if a plugin implements those two, every wait releases the kernel thread.
 */
typedef struct _DroverThread DroverThread;

/* The memory for a DroverThread, with reserved space. It can be embedded in a larger structure or a stack. */
typedef struct
{
  gpointer opaque[24];
} DroverThreadStorage;

typedef struct
{
  /* Suspends the current thread until it has a permit or `deadline` passes, and consumes the permit. The deadline is on
   * the clock of g_get_monotonic_time(), or negative for none. It may return spuriously. */
  void (*park) (DroverThread *thread, gint64 deadline);

  /* Gives the thread a permit; permits do not accumulate. Called from any thread, with locks held, so it must not block
   * or switch. The record is alive throughout, though the thread may not be parked. */
  void (*unpark) (DroverThread *thread);

  /* Calls `func` on a kernel thread's own stack, and parks until it has returned, regardless of cancellation. */
  void (*call_on_platform_thread) (DroverThread *thread, void (*func) (gpointer data), gpointer data);

  /* Optional. Like park, but also returns once `fd` is ready, which it reports in `ready`. */
  gboolean (*park_on_fd) (DroverThread *thread, int fd, GIOCondition condition, gint64 deadline, GIOCondition *ready,
                          GError **error);

  gpointer padding[8];
} DroverThreadOps;

DROVER_AVAILABLE_IN_0_1
DroverThread *drover_thread_init (DroverThreadStorage *storage, const DroverThreadOps *ops);
DROVER_AVAILABLE_IN_0_1
void drover_thread_clear (DroverThread *self);
DROVER_AVAILABLE_IN_0_1
DroverThread *drover_thread_get_current (void);
DROVER_AVAILABLE_IN_0_1
void drover_thread_set_current (DroverThread *self);
DROVER_AVAILABLE_IN_0_1
void drover_thread_park (gint64 deadline);
DROVER_AVAILABLE_IN_0_1
void drover_thread_unpark (DroverThread *self);

#endif

G_END_DECLS
