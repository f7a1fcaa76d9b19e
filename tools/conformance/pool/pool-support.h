/* Helpers for tests of pools. They use only the public API, and their latches and futures park a virtual thread. */

#pragma once

#include "test-support.h"

#include <stdatomic.h>
#include <unistd.h>

/* A wait that takes longer than this fails its test. */
#define TEST_TIMEOUT (60 * G_TIME_SPAN_SECOND)
#define MILLISECOND G_TIME_SPAN_MILLISECOND

/* What the main thread waits for, for the report of a hang; or NULL. Sequentially consistent. It is weak because some
 * tests use this header without pool-support.c. */
__attribute__ ((weak)) const char *_Atomic awaited_condition;

/* @description is static, and completes "waiting for". */
static inline void
begin_wait (const char *description)
{
  if (gettid () == getpid ())
    awaited_condition = description;
}

static inline void
end_wait (void)
{
  begin_wait (NULL);
}

/* Polls @condition until it is true. For state that has no event to wait for, such as a counter or a thread's exit. */
#define wait_until(condition)                                                                                          \
  G_STMT_START                                                                                                         \
  {                                                                                                                    \
    begin_wait (#condition " at " G_STRLOC);                                                                           \
    for (gint64 wait_deadline = g_get_monotonic_time () + TEST_TIMEOUT; !(condition); g_usleep (200))                  \
      if (g_get_monotonic_time () > wait_deadline)                                                                     \
        g_error ("%s: timed out waiting for: %s", G_STRLOC, #condition);                                               \
    end_wait ();                                                                                                       \
  }                                                                                                                    \
  G_STMT_END

/* Asserts the domain and code of @error, and clears it for the next call. */
#define assert_failure(error, domain, code)                                                                            \
  G_STMT_START                                                                                                         \
  {                                                                                                                    \
    g_assert_error (error, domain, code);                                                                              \
    g_clear_error (&(error));                                                                                          \
  }                                                                                                                    \
  G_STMT_END

/* A count-down latch: `open` is resolved when `count` reaches 0. */
typedef struct
{
  _Atomic int count;
  DroverFuture *open;
} Latch;

Latch latch_new (int count);
void latch_clear (Latch *self);
void latch_count_down (gpointer latch);
void latch_await (Latch *self); /* ignores cancellation of the running task */
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Latch, latch_clear)

/* Task data that records how often, and on which thread, its task ran. Each run counts down `started` and then waits
 * for `release_latch`; either may be NULL. */
typedef struct
{
  Latch *started;
  Latch *release_latch;
  _Atomic int run_count, destroy_count;
  DroverThread *_Atomic thread;
} Probe;

void probe_run (gpointer probe);
gpointer probe_call (gpointer probe, GError **error); /* returns the probe */
void probe_destroy (gpointer probe);

/* These fail the test if the operation fails. */
void execute_task (DroverExecutor *pool, DroverTaskFunc func, gpointer data);
void execute_probe (DroverExecutor *pool, Probe *probe);
DroverFuture *submit_task (DroverExecutor *pool, DroverCallFunc func, gpointer data);
DroverFuture *submit_probe (DroverExecutor *pool, Probe *probe);
DroverFuture *schedule_probe (DroverExecutor *pool, gint64 delay, Probe *probe);
gpointer await_future (DroverFuture *future);

/* Submits a task, waits for it, and returns its result. */
gpointer submit_and_wait (DroverExecutor *pool, DroverCallFunc func, gpointer data);

/* Shuts @pool down and waits for its termination. */
void shut_down_and_wait (DroverExecutor *pool);

DroverExecutorCounters get_pool_counters (DroverExecutor *pool);

/* A GAsyncReadyCallback whose data is a `GAsyncResult **`, and a wait for it that iterates the default main context. */
void store_result (GObject *source, GAsyncResult *result, gpointer result_pointer);
GAsyncResult *await_result (GAsyncResult **result_pointer);

/* Creates a manager that uses @factory, and also finds the plugins in TEST_POOL_DIRECTORY. */
DroverExecutorManager *manager_new (const char *factory);

/* Creates a scheduled pool. The variable arguments are the names and values of its profile's properties. */
#define pool_new(manager, ...)                                                                                         \
  pool_new_take_profile ((manager), drover_thread_pool_profile_build (NULL, __VA_ARGS__, NULL))
DroverExecutor *pool_new_take_profile (DroverExecutorManager *manager, DroverThreadPoolProfile *profile);

#define configure_pool(pool, ...)                                                                                      \
  configure_pool_take_changes ((pool), drover_thread_pool_profile_build (NULL, __VA_ARGS__, NULL))
void configure_pool_take_changes (DroverExecutor *pool, DroverThreadPoolProfile *changes);

/* Drains @manager and releases it. */
void drain_and_unref_manager (DroverExecutorManager *manager);
