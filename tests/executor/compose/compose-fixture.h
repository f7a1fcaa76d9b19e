/* What the tests of continuations, combinators and task groups share. */

#pragma once

#include "pool-fixture.h"

#include <stdatomic.h>

/* A task that runs until `release` is resolved. If it is cancelled, it resolves `interrupted`, and still waits. */
typedef struct
{
  DroverFuture *started, *interrupted, *release;
  _Atomic gboolean has_returned;
} Blocker;

static inline Blocker
blocker_new (void)
{
  return (Blocker) { drover_future_new_promise (), drover_future_new_promise (), drover_future_new_promise () };
}

static inline void
blocker_clear (Blocker *self)
{
  drover_future_unref (self->started);
  drover_future_unref (self->interrupted);
  drover_future_unref (self->release);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Blocker, blocker_clear)

static inline void
wait_for_future (DroverFuture *future)
{
  join_future (drover_future_ref (future));
}

static inline gpointer
run_blocker (gpointer data, GError **error)
{
  Blocker *self = data;
  g_autoptr (GCancellable) never_cancelled = g_cancellable_new ();

  drover_future_resolve (self->started, NULL, NULL);
  if (!drover_future_wait (self->release, TEST_TIMEOUT, NULL, error))
    {
      drover_future_resolve (self->interrupted, NULL, NULL);
      g_assert_true (drover_future_wait (self->release, TEST_TIMEOUT, never_cancelled, NULL));
    }

  self->has_returned = TRUE;
  return NULL;
}

static inline DroverFuture *
start_blocker (Blocker *self, DroverExecutor *pool)
{
  DroverFuture *future = drover_executor_submit (pool, run_blocker, self, NULL, NULL);

  wait_for_future (self->started);
  return future;
}

static inline void
release_blocker (Blocker *self)
{
  drover_future_resolve (self->release, NULL, NULL);
}

static inline gpointer
fail_task (gpointer data, GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_FOUND, "missing");
  return NULL;
}

static inline void
reject_promise (DroverFuture *promise, GIOErrorEnum code)
{
  g_autoptr (GError) error = g_error_new_literal (G_IO_ERROR, code, "rejected");

  drover_future_reject (promise, error);
}

static inline void
increment_counter (gpointer counter)
{
  atomic_fetch_add ((_Atomic int *) counter, 1);
}

static inline DroverFuture *
count_step (DroverFuture *source, gpointer counter, GError **error)
{
  increment_counter (counter);
  return NULL;
}

static inline gpointer
add_one (gpointer result, gpointer data, GError **error)
{
  return GSIZE_TO_POINTER (GPOINTER_TO_SIZE (result) + 1);
}

/* Replaces the last future of a chain with @next. */
static inline void
extend_chain (DroverFuture **last, DroverFuture *next)
{
  drover_future_unref (*last);
  *last = next;
}

#define assert_state(future, state) g_assert_cmpint (drover_future_get_state (future), ==, DROVER_FUTURE_STATE_##state)

/* The pool has one thread, and the Abort policy. */
static inline DroverExecutor *
create_small_pool (DroverExecutorManager *manager, int max_queue_size)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverThreadPoolProfile) profile =
      g_object_new (DROVER_TYPE_THREAD_POOL_PROFILE, "pool-size", 1, "max-pool-size", 1, "max-queue-size",
                    max_queue_size, "rejected-policy", DROVER_REJECTED_POLICY_ABORT, NULL);
  DroverExecutor *pool = drover_executor_manager_create_pool_from_profile (manager, "small", profile, &error);

  g_assert_no_error (error);
  return pool;
}

/* Its pool has at least four threads, on a machine of any size. */
static inline PoolFixture
create_fixture (gconstpointer factory)
{
  PoolFixture fixture = fixture_new (factory, -1, NULL);
  g_autoptr (DroverThreadPoolProfile) changes =
      g_object_new (DROVER_TYPE_THREAD_POOL_PROFILE, "pool-size", 4, "max-pool-size", 4, NULL);

  g_assert_true (drover_executor_configure (fixture.pool, changes, NULL));
  return fixture;
}

/* The argument of @test is the name of the factory. */
static inline void
add_test_for_each_factory (const char *name, GTestDataFunc test)
{
  static const char *const factories[] = { "platform", "fixed", "work-stealing", "virtual" };

  for (gsize i = 0; i < G_N_ELEMENTS (factories); i++)
    {
      g_autofree char *path = g_strconcat ("/", factories[i], "/", name, NULL);

      g_test_add_data_func (path, factories[i], test);
    }
}
