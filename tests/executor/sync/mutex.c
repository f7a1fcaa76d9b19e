/* Tests DroverMutex and DroverCondition. */

#include "pool-fixture.h"

#include <stdatomic.h>

constexpr int THREAD_COUNT = 8;

typedef struct
{
  DroverMutex mutex;
  DroverCondition condition;
  _Atomic guint32 seed;
  guint count;
  guint waiting_count;
  gboolean is_held;
  gboolean is_done;
} SharedState;

/* Mixes locks with and without a timeout, and sometimes parks with the mutex. Returns how often it locked the mutex. */
static gpointer
contend_for_mutex (gpointer data, GError **error)
{
  SharedState *shared = data;
  g_autoptr (GRand) random = g_rand_new_with_seed (atomic_fetch_add (&shared->seed, 1));
  guint lock_count = 0;

  for (guint i = get_test_size (1000, 50000); i > 0; i--)
    {
      if (g_rand_boolean (random))
        drover_mutex_lock (&shared->mutex);
      else if (!drover_mutex_lock_full (&shared->mutex, g_rand_int_range (random, 0, 50), NULL, NULL))
        continue;

      g_assert_false (shared->is_held);
      shared->is_held = TRUE;
      if (g_rand_int_range (random, 0, 16) == 0)
        drover_sleep (1, NULL, NULL);
      shared->count++;
      shared->is_held = FALSE;
      drover_mutex_unlock (&shared->mutex);
      lock_count++;
    }
  return GUINT_TO_POINTER (lock_count);
}

static void
test_mutual_exclusion (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new (factory, -1, "carriers", 3, NULL);
  SharedState shared = { .seed = g_test_rand_int () };
  DroverFuture *futures[THREAD_COUNT];
  guint lock_count;

  for (int i = 0; i < THREAD_COUNT; i++)
    futures[i] = fixture_submit (&fixture, contend_for_mutex, &shared);
  lock_count = GPOINTER_TO_UINT (contend_for_mutex (&shared, NULL));
  for (int i = 0; i < THREAD_COUNT; i++)
    lock_count += GPOINTER_TO_UINT (join_future (futures[i]));
  g_assert_cmpuint (shared.count, ==, lock_count);
}

static gpointer
lock_with_timeout (gpointer data, GError **error)
{
  drover_mutex_lock_full (data, 1000, NULL, error);
  return NULL;
}

static gpointer
lock_and_set_done (gpointer data, GError **error)
{
  SharedState *shared = data;

  if (drover_mutex_lock_full (&shared->mutex, -1, NULL, error))
    {
      shared->is_done = TRUE;
      drover_mutex_unlock (&shared->mutex);
    }
  return NULL;
}

static void
test_timeout_and_cancel (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  SharedState shared = { 0 };
  DroverFuture *cancelled;
  DroverFuture *uncancelled;

  drover_mutex_lock (&shared.mutex);
  cancelled = fixture_submit (&fixture, lock_and_set_done, &shared);
  uncancelled = fixture_submit (&fixture, lock_and_set_done, &shared);
  assert_future_fails (fixture_submit (&fixture, lock_with_timeout, &shared.mutex), G_IO_ERROR_TIMED_OUT);
  drover_future_cancel (cancelled);
  assert_future_fails (cancelled, G_IO_ERROR_CANCELLED);

  drover_mutex_unlock (&shared.mutex);
  join_future (uncancelled);
  g_assert_true (shared.is_done);
}

/* Parks only while it holds the mutex, so on one carrier no other thread ever finds the mutex unlocked. */
static gpointer
relock_until_done (gpointer data, GError **error)
{
  SharedState *shared = data;

  for (;;)
    {
      g_autoptr (DroverMutexLocker) locker = drover_mutex_locker_new (&shared->mutex);

      if (shared->is_done || !drover_sleep (10, NULL, error))
        return NULL;
    }
}

static void
test_no_starvation (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  SharedState shared = { 0 };
  DroverFuture *relocking = fixture_submit (&fixture, relock_until_done, &shared);

  join_future (fixture_submit (&fixture, lock_and_set_done, &shared));
  join_future (relocking);
}

static gpointer
unref_shared_state (gpointer data, GError **error)
{
  SharedState *shared = data;
  gboolean is_last;

  drover_mutex_lock (&shared->mutex);
  is_last = --shared->count == 0;
  drover_mutex_unlock (&shared->mutex);
  if (is_last)
    g_free (shared);
  return GINT_TO_POINTER (is_last);
}

/* Under a sanitizer, this detects an unlock that accesses the mutex after the next owner has freed it. */
static void
test_last_owner_may_free (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new (factory, -1, NULL);

  for (guint i = get_test_size (300, 20000); i > 0; i--)
    {
      SharedState *shared = g_new0 (SharedState, 1);
      DroverFuture *first;
      DroverFuture *second;

      shared->count = 2;
      drover_mutex_lock (&shared->mutex);
      first = fixture_submit (&fixture, unref_shared_state, shared);
      second = fixture_submit (&fixture, unref_shared_state, shared);
      fixture_wait_until_idle (&fixture);
      drover_mutex_unlock (&shared->mutex);
      g_assert_cmpint (GPOINTER_TO_INT (join_future (first)) + GPOINTER_TO_INT (join_future (second)), ==, 1);
    }
}

/* A barrier: the last thread to arrive wakes the others. */
static gpointer
wait_at_barrier (gpointer data, GError **error)
{
  SharedState *shared = data;
  g_autoptr (DroverMutexLocker) locker = drover_mutex_locker_new (&shared->mutex);

  if (++shared->waiting_count == THREAD_COUNT)
    drover_condition_broadcast (&shared->condition);
  while (shared->waiting_count < THREAD_COUNT
         && drover_condition_wait (&shared->condition, &shared->mutex, -1, NULL, error))
    continue;
  return NULL;
}

static void
test_broadcast (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  SharedState shared = { 0 };
  DroverFuture *futures[THREAD_COUNT];

  for (int i = 0; i < THREAD_COUNT; i++)
    futures[i] = fixture_submit (&fixture, wait_at_barrier, &shared);
  for (int i = 0; i < THREAD_COUNT; i++)
    join_future (futures[i]);
  g_assert_cmpuint (shared.waiting_count, ==, THREAD_COUNT);
}

static gpointer
increment_alternately (gpointer data, GError **error)
{
  SharedState *shared = data;
  g_autoptr (DroverMutexLocker) locker = drover_mutex_locker_new (&shared->mutex);
  guint parity = shared->waiting_count++;

  for (guint i = 0; i < get_test_size (2000, 100000); i++)
    {
      while (shared->count % 2 != parity)
        g_assert_true (drover_condition_wait (&shared->condition, &shared->mutex, -1, NULL, NULL));
      shared->count++;
      drover_condition_signal (&shared->condition);
    }
  return NULL;
}

static void
test_no_signal_is_lost (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  SharedState shared = { 0 };
  DroverFuture *other = fixture_submit (&fixture, increment_alternately, &shared);

  increment_alternately (&shared, NULL);
  join_future (other);
  g_assert_cmpuint (shared.count, ==, 2 * get_test_size (2000, 100000));
}

static gpointer
wait_without_signal (gpointer data, GError **error)
{
  SharedState shared = { 0 };
  g_autoptr (DroverMutexLocker) locker = drover_mutex_locker_new (&shared.mutex);

  g_assert_false (drover_condition_wait (&shared.condition, &shared.mutex, data != NULL ? -1 : 1000, data, error));
  g_assert_false (drover_mutex_lock_full (&shared.mutex, 0, NULL, NULL));
  return NULL;
}

static void
test_failed_wait_holds_mutex (gconstpointer factory)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_auto (PoolFixture) fixture = fixture_new_single_carrier (factory);
  DroverFuture *cancelled = fixture_submit (&fixture, wait_without_signal, cancellable);

  assert_future_fails (fixture_submit (&fixture, wait_without_signal, NULL), G_IO_ERROR_TIMED_OUT);
  g_cancellable_cancel (cancellable);
  assert_future_fails (cancelled, G_IO_ERROR_CANCELLED);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_test_for_both_thread_kinds ("mutex/provides-mutual-exclusion", test_mutual_exclusion);
  add_test_for_both_thread_kinds ("mutex/times-out-and-is-cancelled", test_timeout_and_cancel);
  add_test_for_both_thread_kinds ("mutex/starves-no-waiter", test_no_starvation);
  add_test_for_both_thread_kinds ("mutex/last-owner-may-free-it", test_last_owner_may_free);
  add_test_for_both_thread_kinds ("condition/broadcast-wakes-all", test_broadcast);
  add_test_for_both_thread_kinds ("condition/no-signal-is-lost", test_no_signal_is_lost);
  add_test_for_both_thread_kinds ("condition/failed-wait-holds-the-mutex", test_failed_wait_holds_mutex);
  return g_test_run ();
}
