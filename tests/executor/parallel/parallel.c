/* Parallel invoke, for and reduce, on every built-in factory. */

#include "pool-fixture.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

constexpr int POOL_SIZE = 3;

static DroverExecutor *pool;

static PoolFixture
open_pool (const char *factory, int size, int queue_size)
{
  PoolFixture fixture = fixture_new (factory, -1, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build ("parallel", "factory", factory, NULL);

  if (g_str_equal (factory, "virtual"))
    g_object_set (profile, "max-queue-size", size, NULL);
  else
    g_object_set (profile, "pool-size", size, "max-pool-size", size, "max-queue-size", queue_size, NULL);

  g_object_unref (fixture.pool);
  pool = fixture.pool = drover_executor_manager_create_pool_from_profile (fixture.manager, "parallel", profile, &error);
  g_assert_no_error (error);
  g_assert_cmpstr (drover_executor_get_factory_name (pool), ==, factory);
  return fixture;
}

#define wait_until(condition)                                                                                          \
  for (gint64 deadline = g_get_monotonic_time () + TEST_TIMEOUT; !(condition);                                         \
       drover_thread_park (g_get_monotonic_time () + 50))                                                              \
  g_assert_cmpint (g_get_monotonic_time (), <, deadline)

static DroverExecutorCounters
get_counters (void)
{
  DroverExecutorCounters counters;

  drover_executor_get_counters (pool, &counters);
  return counters;
}

static guint64
count_unfinished_tasks (void)
{
  DroverExecutorCounters counters = get_counters ();

  return counters.active + counters.queued;
}

static void
wait_until_pool_is_idle (void)
{
  wait_until (count_unfinished_tasks () == 0);
}

/* Replaces the `guint` at @data with the Fibonacci number of that index. */
static void
compute_fibonacci (gpointer data)
{
  guint *value = data;

  if (*value < 2)
    return;

  guint left = *value - 1, right = *value - 2;

  drover_parallel_invoke (pool, compute_fibonacci, &left, compute_fibonacci, &right);
  *value = left + right;
}

static gpointer
assert_fibonacci (gpointer data, GError **error)
{
  guint value = 22;

  compute_fibonacci (&value);
  g_assert_cmpuint (value, ==, 17711);
  return NULL;
}

static void
test_invoke (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);

  for (guint i = 0; i < get_test_size (5, 200); i++)
    {
      DroverFuture *future = fixture_submit (&fixture, assert_fibonacci, NULL);

      assert_fibonacci (NULL, NULL);
      join_future (future);
    }
}

static void
increment_count (gpointer count)
{
  atomic_fetch_add ((_Atomic guint *) count, 1);
}

typedef struct
{
  guint remaining_depth;
  _Atomic guint leaf_count;
} Chain;

static void
descend_chain (gpointer data)
{
  Chain *chain = data;

  if (chain->remaining_depth-- > 0)
    drover_parallel_invoke (pool, descend_chain, chain, increment_count, &chain->leaf_count);
}

static void
test_deep_nesting (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  Chain chain = { 5000 };

  descend_chain (&chain);
  g_assert_cmpuint (chain.leaf_count, ==, 5000);
}

/* A barrier that is reached from the leaves of a tree of forks. */
typedef struct
{
  guint party_count;
  _Atomic guint arrived_count;
} Barrier;

static void
await_barrier (gpointer data)
{
  Barrier *barrier = data;

  increment_count (&barrier->arrived_count);
  wait_until (barrier->arrived_count >= barrier->party_count);
}

static void
await_barrier_twice (gpointer barrier)
{
  drover_parallel_invoke (pool, await_barrier, barrier, await_barrier, barrier);
}

static void
await_barrier_for_range (gsize begin, gsize end, gpointer barrier)
{
  g_assert_cmpuint (end - begin, ==, 1);
  await_barrier (barrier);
}

/* With no queue, the helper of one round may still occupy the only slot when the next round begins. */
static void
test_branches_wait_for_each_other (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, 1, 0);

  for (guint i = 0; i < get_test_size (20, 500); i++)
    {
      await_barrier_twice (&(Barrier){ 2 });
      g_usleep (g_test_rand_int_range (0, 100));
      g_assert_true (drover_parallel_for (pool, 0, 2, await_barrier_for_range, &(Barrier){ 2 }, NULL, NULL));
    }
  g_assert_cmpuint (get_counters ().rejected, ==, 0);
}

static void
test_every_thread_is_recruited (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);

  for (guint i = 0; i < get_test_size (3, 100); i++)
    {
      Barrier barrier = { POOL_SIZE + 1 };

      drover_parallel_invoke (pool, await_barrier_twice, &barrier, await_barrier_twice, &barrier);
    }
}

static void
fork_after_helpers_leave (gpointer right_count)
{
  wait_until (*(_Atomic guint *) right_count == 1);
  wait_until_pool_is_idle ();
  await_barrier_twice (&(Barrier){ 2 });
}

static void
test_idle_helpers_leave_and_return (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  _Atomic guint right_count = 0;

  drover_parallel_invoke (pool, fork_after_helpers_leave, &right_count, increment_count, &right_count);
}

static void
fork_after_barrier (gpointer barrier)
{
  await_barrier (barrier);
  drover_sleep (g_test_rand_int_range (0, 500), NULL, NULL);
  await_barrier_twice (&(Barrier){ 2 });
}

/* The pool's only thread runs the right branch, so only the joining caller can take that branch's fork. */
static void
test_joiner_helps (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, 1, 100);

  for (guint i = 0; i < get_test_size (10, 200); i++)
    {
      Barrier barrier = { 2 };

      drover_parallel_invoke (pool, await_barrier, &barrier, fork_after_barrier, &barrier);
    }
}

/* An associative, non-commutative operation that owns memory: the concatenation of lists of indexes. */
static void
append_indexes (gsize begin, gsize end, gpointer accumulator, gpointer is_nested)
{
  GArray **indexes = accumulator;

  g_assert_cmpuint (begin, <, end);
  if (*indexes == NULL)
    *indexes = g_array_new (FALSE, FALSE, sizeof (gsize));
  for (gsize i = begin; i < end; i++)
    g_array_append_val (*indexes, i);

  /* Uneven, blocking chunks cause thefts even on one CPU. */
  if (begin % 8 == 0)
    drover_sleep (100, NULL, NULL);
  if (is_nested)
    compute_fibonacci (&(guint){ begin % 12 });
}

static void
concatenate_indexes (gpointer left, gpointer right, gpointer data)
{
  g_autoptr (GArray) right_indexes = *(GArray **) right;

  g_array_append_vals (*(GArray **) left, right_indexes->data, right_indexes->len);
}

static void
assert_reduction_is_ordered (gsize begin, gsize length, gboolean is_nested)
{
  g_autoptr (GArray) indexes = NULL;

  g_assert_true (drover_parallel_reduce (pool, begin, begin + length, &indexes, NULL, sizeof (GArray *), append_indexes,
                                         concatenate_indexes, GINT_TO_POINTER (is_nested), NULL, NULL));
  g_assert_cmpuint (indexes != NULL ? indexes->len : 0, ==, length);
  for (gsize i = 0; i < length; i++)
    g_assert_cmpuint (g_array_index (indexes, gsize, i), ==, begin + i);
}

static void
multiply_range (gsize begin, gsize end, gpointer product, gpointer barrier)
{
  await_barrier (barrier);
  for (gsize i = begin; i < end; i++)
    *(guint64 *) product *= i;
}

static void
multiply_products (gpointer left, gpointer right, gpointer data)
{
  *(guint64 *) left *= *(guint64 *) right;
}

static void
test_reduce (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  guint64 product;

  for (gsize length = 0; length < 4; length++)
    assert_reduction_is_ordered (G_MAXSIZE - length, length, FALSE);
  for (guint i = 0; i < get_test_size (30, 600); i++)
    assert_reduction_is_ordered (g_test_rand_int (), g_test_rand_int_range (0, 1 << i % 14), i % 2);

  g_assert_true (drover_parallel_reduce (pool, 1, 21, &product, &(guint64){ 1 }, sizeof product, multiply_range,
                                         multiply_products, &(Barrier){ 3 }, NULL, NULL));
  g_assert_cmpuint (product, ==, 2432902008176640000);
}

constexpr gsize SIDE_LENGTH = 96;

typedef struct
{
  guint visit_counts[SIDE_LENGTH][SIDE_LENGTH];
} Grid;

static void
visit_cells (gsize begin, gsize end, gpointer row)
{
  for (gsize i = begin; i < end; i++)
    ((guint *) row)[i]++;
}

static void
visit_rows (gsize begin, gsize end, gpointer grid)
{
  for (gsize i = begin; i < end; i++)
    g_assert_true (
        drover_parallel_for (pool, 0, SIDE_LENGTH, visit_cells, ((Grid *) grid)->visit_counts[i], NULL, NULL));
}

static gpointer
assert_each_cell_is_visited_once (gpointer data, GError **error)
{
  g_autofree Grid *grid = g_new0 (Grid, 1);

  g_assert_true (drover_parallel_for (pool, 0, SIDE_LENGTH, visit_rows, grid, NULL, NULL));
  g_assert_true (drover_parallel_for (pool, 5, 2, visit_rows, grid, NULL, NULL));
  for (gsize i = 0; i < SIDE_LENGTH * SIDE_LENGTH; i++)
    g_assert_cmpuint (grid->visit_counts[i / SIDE_LENGTH][i % SIDE_LENGTH], ==, 1);
  return NULL;
}

static void
test_nested_for (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);

  for (guint i = 0; i < get_test_size (10, 500); i++)
    {
      DroverFuture *future = fixture_submit (&fixture, assert_each_cell_is_visited_once, NULL);

      assert_each_cell_is_visited_once (NULL, NULL);
      join_future (future);
    }
}

static void
assert_concurrency_is_bounded (gsize begin, gsize end, gpointer data)
{
  _Atomic guint *running_count = data;

  g_assert_cmpuint (atomic_fetch_add (running_count, 1), <=, POOL_SIZE);
  drover_sleep ((gint64) (end - begin) * 1000, NULL, NULL);
  atomic_fetch_sub (running_count, 1);
}

static void
test_bound (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  _Atomic guint running_count = 0;

  g_assert_true (drover_parallel_for (pool, 0, 64, assert_concurrency_is_bounded, &running_count, NULL, NULL));
}

static void
test_full_or_shut_down_pool (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, 1, 0);
  Barrier barrier = { 2 };

  g_assert_true (drover_executor_execute (pool, await_barrier, &barrier, NULL, NULL));
  wait_until (barrier.arrived_count == 1);
  for (guint i = 0; i < 2; i++)
    {
      assert_fibonacci (NULL, NULL);
      assert_each_cell_is_visited_once (NULL, NULL);
      assert_reduction_is_ordered (0, 100, TRUE);
      g_assert_cmpuint (count_unfinished_tasks (), ==, 1 - i);
      g_assert_cmpuint (get_counters ().rejected, ==, 0);

      await_barrier (&barrier);
      drover_executor_shutdown (pool);
      g_assert_true (drover_executor_await_termination (pool, TEST_TIMEOUT, NULL, NULL));
    }
}

typedef struct
{
  gsize initial_size;
  gboolean has_changed;
} HeapWatch;

static void
check_heap_size (gsize begin, gsize end, gpointer data)
{
  HeapWatch *watch = data;

  watch->has_changed |= mallinfo2 ().uordblks != watch->initial_size;
}

static void
check_heap_size_in_loop (gpointer watch)
{
  drover_parallel_for (pool, 0, 1000, check_heap_size, watch, NULL, NULL);
}

static gboolean
parallel_calls_change_heap_size (void)
{
  HeapWatch watch = { mallinfo2 ().uordblks };

  drover_parallel_invoke (pool, check_heap_size_in_loop, &watch, check_heap_size_in_loop, &watch);
  return watch.has_changed;
}

/* The pool's only thread is blocked, and the first call has queued a helper behind it. */
static void
test_no_allocation (void)
{
  g_auto (PoolFixture) fixture = open_pool ("fixed", 1, 100);
  Barrier barrier = { 2 };

  g_assert_true (drover_executor_execute (pool, await_barrier, &barrier, NULL, NULL));
  wait_until (barrier.arrived_count == 1);
  assert_fibonacci (NULL, NULL);

  /* The heap is the whole process's, so a thread that is still starting or exiting can disturb an attempt. */
  wait_until (!parallel_calls_change_heap_size ());
  await_barrier (&barrier);
}

static void
sleep_in_range (gsize begin, gsize end, gpointer data)
{
  drover_sleep ((gint64) (end - begin) * 200, NULL, NULL);
}

static gpointer
run_loops_until_cancelled (gpointer cancellable)
{
  while (drover_parallel_for (pool, 0, 16, sleep_in_range, NULL, cancellable, NULL))
    ;
  return NULL;
}

static void
test_endless_loops_do_not_hold_the_pool (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, g_str_equal (factory, "virtual") ? POOL_SIZE : 1, 100);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  GThread *thread = g_thread_new ("loops", run_loops_until_cancelled, cancellable);

  wait_until (get_counters ().active > 0);
  join_future (fixture_submit (&fixture, return_data, NULL));
  drover_executor_shutdown (pool);
  g_assert_true (drover_executor_await_termination (pool, TEST_TIMEOUT, NULL, NULL));
  g_cancellable_cancel (cancellable);
  g_thread_join (thread);
}

static void
append_and_cancel (gsize begin, gsize end, gpointer accumulator, gpointer barrier)
{
  append_indexes (begin, end, accumulator, NULL);
  await_barrier (barrier);
  g_cancellable_cancel (g_object_get_data (G_OBJECT (pool), "cancellable"));
}

static void
test_cancellable (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GArray) indexes = NULL;
  g_autoptr (GError) error = NULL;

  g_object_set_data (G_OBJECT (pool), "cancellable", cancellable);
  g_assert_false (drover_parallel_reduce (pool, 0, G_MAXSIZE, &indexes, NULL, sizeof (GArray *), append_and_cancel,
                                          concatenate_indexes, &(Barrier){ POOL_SIZE + 1 }, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_cmpuint (indexes->len, >=, POOL_SIZE + 1);

  /* visit_cells () would dereference NULL. */
  g_assert_false (drover_parallel_for (pool, 0, 10, visit_cells, NULL, cancellable, NULL));
}

static void
sleep_until_cancelled (gsize begin, gsize end, gpointer started_count)
{
  GCancellable *cancellable = begin % 2 == 0 ? drover_thread_get_cancellable () : NULL;

  increment_count (started_count);
  g_assert_false (drover_sleep (TEST_TIMEOUT, cancellable, NULL));
  g_assert_true (drover_thread_is_cancelled ());
}

static gpointer
run_sleeping_loop (gpointer started_count, GError **error)
{
  drover_parallel_for (pool, 0, POOL_SIZE, sleep_until_cancelled, started_count, NULL, error);
  return NULL;
}

static void
test_cancellation_reaches_stolen_work (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  _Atomic guint started_count = 0;
  DroverFuture *future = fixture_submit (&fixture, run_sleeping_loop, &started_count);

  wait_until (started_count == POOL_SIZE);
  drover_future_cancel (future);
  assert_future_fails (future, G_IO_ERROR_CANCELLED);

  wait_until_pool_is_idle ();
  g_assert_true (drover_parallel_for (pool, 0, 2, await_barrier_for_range, &(Barrier){ 2 }, NULL, NULL));
}

static void
force_shutdown_or_sleep (gsize begin, gsize end, gpointer started_count)
{
  if (begin > 0)
    sleep_until_cancelled (begin, end, started_count);
  else
    {
      wait_until (*(_Atomic guint *) started_count == 1);
      g_ptr_array_unref (drover_executor_shutdown_now (pool));
    }
}

static void
test_forced_shutdown (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  g_autoptr (GError) error = NULL;
  _Atomic guint started_count = 0;

  drover_parallel_for (pool, 0, 2, force_shutdown_or_sleep, &started_count, NULL, &error);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_true (drover_executor_await_termination (pool, TEST_TIMEOUT, NULL, NULL));
}

/* The pool's only thread is blocked, so the loop's helper is still queued when the loop returns. */
static void
test_queued_helper_is_not_abandoned (gconstpointer factory)
{
  if (g_str_equal (factory, "virtual"))
    {
      g_test_skip ("a virtual pool starts each task that it accepts");
      return;
    }

  g_auto (PoolFixture) fixture = open_pool (factory, 1, 100);
  Barrier barrier = { 2 };

  g_assert_true (drover_executor_execute (pool, await_barrier, &barrier, NULL, NULL));
  wait_until (barrier.arrived_count == 1);
  assert_fibonacci (NULL, NULL);
  g_assert_cmpuint (count_unfinished_tasks (), ==, 2);

  g_autoptr (GPtrArray) abandoned_tasks = drover_executor_shutdown_now (pool);

  g_assert_cmpuint (abandoned_tasks->len, ==, 0);
  g_assert_cmpuint (get_counters ().abandoned, ==, 0);
  await_barrier (&barrier);
  g_assert_true (drover_executor_await_termination (pool, TEST_TIMEOUT, NULL, NULL));
}

typedef struct
{
  DroverTaskLocal *local;
  const char *expected_text;
  Barrier barrier;
} LocalCheck;

static void
assert_local (gpointer data)
{
  LocalCheck *check = data;

  await_barrier (&check->barrier);
  g_assert_cmpstr (drover_task_local_get_string (check->local), ==, check->expected_text);
}

static void
change_local_and_fork (gpointer data)
{
  LocalCheck inner_check = { ((LocalCheck *) data)->local, "inner", { 2 } };

  assert_local (data);
  drover_task_local_set_string (inner_check.local, "inner");
  drover_parallel_invoke (pool, assert_local, &inner_check, assert_local, &inner_check);
  drover_task_local_unset (inner_check.local);
}

static void
test_task_locals (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  g_autoptr (DroverTaskLocal) local = drover_task_local_new ("trace");
  LocalCheck check = { local, "outer", { 2 } }, unset_check = { local, NULL, { 2 } };

  drover_task_local_set_string (local, "outer");
  drover_parallel_invoke (pool, change_local_and_fork, &check, assert_local, &check);
  drover_parallel_invoke (pool, assert_local, &unset_check, assert_local, &unset_check);
}

static void
await_barrier_on_kernel_thread (gpointer barrier)
{
  g_assert_false (drover_thread_is_virtual ());
  await_barrier (barrier);
}

static void
assert_current_thread (gsize begin, gsize end, gpointer thread)
{
  g_assert_true (g_thread_self () == thread);
  g_usleep (2000);
}

static GVariant *
format_range (gsize begin, gsize end, gpointer barrier)
{
  GString *text = g_string_new (NULL);

  await_barrier_on_kernel_thread (barrier);
  for (gsize i = begin; i < end; i++)
    g_string_append_printf (text, "%zu", i);
  return g_variant_new_take_string (g_string_free (text, FALSE));
}

static GVariant *
concatenate_strings (GVariant *left, GVariant *right, gpointer must_fail)
{
  g_assert_false (drover_thread_is_virtual ());
  return must_fail
             ? NULL
             : g_variant_new_printf ("%s%s", g_variant_get_string (left, NULL), g_variant_get_string (right, NULL));
}

static void
test_placement (gconstpointer factory)
{
  g_auto (PoolFixture) fixture = open_pool (factory, POOL_SIZE, 100);
  Barrier barrier = { 2 };

  drover_parallel_invoke_full (pool, await_barrier_on_kernel_thread, &barrier, await_barrier_on_kernel_thread, &barrier,
                               DROVER_PLACEMENT_PLATFORM_THREAD);
  g_assert_true (drover_parallel_for_full (pool, DROVER_PLACEMENT_MAIN_CONTEXT, 0, 8, assert_current_thread,
                                           g_thread_self (), NULL, NULL));

  for (guint i = 0; i < 4; i++)
    {
      gboolean is_parallel = i % 2 == 0, must_fail = i >= 2;
      g_autoptr (GError) error = NULL;
      g_autoptr (GVariant) result = drover_parallel_reduce_variants (
          pool, is_parallel ? DROVER_PLACEMENT_PLATFORM_THREAD : DROVER_PLACEMENT_MAIN_CONTEXT, 0, 12,
          g_variant_new_string (">"), format_range, &(Barrier){ is_parallel ? 2 : 1 }, concatenate_strings,
          GINT_TO_POINTER (must_fail), NULL, &error);

      if (must_fail)
        g_assert_error (error, DROVER_ERROR, DROVER_ERROR_FAILED);
      else
        g_assert_cmpstr (g_variant_get_string (result, NULL), ==, ">01234567891011");
    }
}

static void
deny_membarrier (gpointer data)
{
  struct sock_filter filter[] = {
    BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, nr)),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = { G_N_ELEMENTS (filter), filter };

  if (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    _exit (EXIT_FAILURE);
}

static void
test_without_membarrier (void)
{
  const char *arguments[] = { "/proc/self/exe", "-p", "/work-stealing", NULL };
  g_autoptr (GError) error = NULL;
  int wait_status;

  g_spawn_sync (NULL, (char **) arguments, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, deny_membarrier, NULL, NULL, NULL,
                &wait_status, &error);
  g_assert_no_error (error);
  g_assert_cmpint (wait_status, ==, 0);
}

int
main (int argc, char **argv)
{
  static const char *const factories[] = { "platform", "fixed", "work-stealing", "virtual" };
  static const struct
  {
    const char *name;
    GTestDataFunc func;
  } tests[] = {
    { "invoke", test_invoke },
    { "deep-nesting", test_deep_nesting },
    { "branches-wait-for-each-other", test_branches_wait_for_each_other },
    { "every-thread-is-recruited", test_every_thread_is_recruited },
    { "idle-helpers-leave-and-return", test_idle_helpers_leave_and_return },
    { "joiner-helps", test_joiner_helps },
    { "reduce", test_reduce },
    { "nested-for", test_nested_for },
    { "bound", test_bound },
    { "full-or-shut-down-pool", test_full_or_shut_down_pool },
    { "endless-loops-do-not-hold-the-pool", test_endless_loops_do_not_hold_the_pool },
    { "cancellable", test_cancellable },
    { "cancellation-reaches-stolen-work", test_cancellation_reaches_stolen_work },
    { "forced-shutdown", test_forced_shutdown },
    { "queued-helper-is-not-abandoned", test_queued_helper_is_not_abandoned },
    { "task-locals", test_task_locals },
    { "placement", test_placement },
  };

  g_test_init (&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (factories); i++)
    for (gsize j = 0; j < G_N_ELEMENTS (tests); j++)
      {
        g_autofree char *path = g_strconcat ("/", factories[i], "/", tests[j].name, NULL);

        g_test_add_data_func (path, factories[i], tests[j].func);
      }
  g_test_add_func ("/no-allocation", test_no_allocation);
  g_test_add_func ("/without-membarrier", test_without_membarrier);

  return g_test_run ();
}
