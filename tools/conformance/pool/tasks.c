/* Test cases for running tasks: order, thread names, counters and thread affinity. */

#include "conformance.h"

static void
test_runs_once (Fixture *fixture)
{
  int count = get_test_size (5000, 1000000);
  g_autofree Probe *probes = g_new0 (Probe, count);

  create_fixed_size_pool (fixture, 3);
  for (int i = 0; i < count; i++)
    execute_probe (fixture->pool, &probes[i]);
  shut_down_and_wait (fixture->pool);

  for (int i = 0; i < count; i++)
    {
      g_assert_cmpint (probes[i].run_count, ==, 1);
      g_assert_cmpint (probes[i].destroy_count, ==, 1);
      g_assert_true (probes[i].thread != drover_thread_get_current ());
    }

  DroverExecutorCounters counters = get_pool_counters (fixture->pool);

  g_assert_cmpuint (counters.completed, ==, count);
  g_assert_cmpuint (counters.threads + counters.active + counters.queued + counters.rejected, ==, 0);
}

typedef struct
{
  int *next_index;
  int index;
  DroverExecutor *pool;
} OrderedTask;

static void
assert_run_order (gpointer data)
{
  OrderedTask *task = data;

  g_assert_cmpint ((*task->next_index)++, ==, task->index);
}

static gpointer
submit_ordered_tasks (gpointer data, GError **error)
{
  for (OrderedTask *task = data; task->pool != NULL; task++)
    execute_task (task->pool, assert_run_order, task);
  return NULL;
}

static void
test_single_thread_keeps_order (Fixture *fixture)
{
  constexpr int COUNT = 3000;
  g_autofree OrderedTask *tasks = g_new0 (OrderedTask, COUNT + 1);
  int next_index = 0;

  create_fixed_size_pool (fixture, 1);
  for (int i = 0; i < COUNT; i++)
    tasks[i] = (OrderedTask){ &next_index, i, fixture->pool };

  submit_ordered_tasks (tasks, NULL);
  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
  g_assert_cmpint (next_index, ==, COUNT);

  next_index = 0;
  submit_and_wait (fixture->pool, submit_ordered_tasks, tasks);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (next_index, ==, COUNT);
}

static void
test_fifo_order (Fixture *fixture)
{
  OrderedTask tasks[101] = { 0 };
  int next_index = 0;

  create_fixed_size_pool (fixture, 3);
  start_blocking_tasks (fixture, 2);
  for (int i = 0; i < 100; i++)
    tasks[i] = (OrderedTask){ &next_index, i, fixture->pool };

  submit_ordered_tasks (tasks, NULL);
  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
  g_assert_cmpint (next_index, ==, 100);
}

static void
test_mutual_waiters_all_start (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 8);
  for (guint round = 0; round < get_test_size (30, 2000); round++)
    {
      g_auto (Latch) all_started = latch_new (8);
      Probe barrier = { &all_started, &all_started };

      /* A random number of short tasks first, so that over the rounds the workers are in every possible state. */
      for (guint i = g_test_rand_int_range (0, 3000); i > 0; i--)
        execute_task (fixture->pool, probe_run, &fixture->probe);
      for (int i = 0; i < 8; i++)
        execute_probe (fixture->pool, &barrier);
      wait_until (barrier.destroy_count == 8);
    }
}

typedef struct
{
  DroverExecutor *pool;
  Probe *awaited;
} Chain;

/* Resubmits itself until the `awaited` probe has run twice. */
static void
resubmit_self (gpointer data)
{
  Chain *chain = data;

  if (chain->awaited->run_count < 2)
    drover_executor_execute (chain->pool, resubmit_self, chain, NULL, NULL);
}

static gpointer
start_chain (gpointer data, GError **error)
{
  Chain *chain = data;

  execute_probe (chain->pool, chain->awaited);
  execute_task (chain->pool, resubmit_self, chain);
  return NULL;
}

static void
test_no_starvation (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);
  start_blocking_tasks (fixture, 1);

  Chain chain = { fixture->pool, &fixture->probe };

  submit_and_wait (fixture->pool, start_chain, &chain);
  execute_probe (fixture->pool, &fixture->probe);
  wait_until (fixture->probe.run_count == 2);
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
}

static gpointer
dup_names (gpointer data, GError **error)
{
  g_autofree char *before = g_strdup (drover_thread_get_name ());

  g_assert_null (drover_thread_get_label ());
  drover_thread_set_label ("seda://orders?size=5");
  return g_strconcat (before, "|", drover_thread_get_name (), NULL);
}

static void
test_names (Fixture *fixture)
{
  g_object_set (fixture->manager, "context-name", "shop", NULL);
  create_fixed_size_pool (fixture, 2);

  for (int i = 0; i < 10; i++)
    {
      g_autofree char *names = submit_and_wait (fixture->pool, dup_names, NULL);

      if (!g_regex_match_simple (
              "^Camel \\(shop\\) thread #(\\d+) - test\\|Camel \\(shop\\) thread #\\1 - seda://orders$", names, 0, 0))
        g_error ("unexpected thread names before and after drover_thread_set_label (): %s", names);
    }
}

static gpointer
is_drain_refused (gpointer manager, GError **error)
{
  g_autoptr (GError) drain_error = NULL;

  drover_executor_manager_drain (manager, 0, NULL, &drain_error);
  return GINT_TO_POINTER (g_error_matches (drain_error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK));
}

static void
test_drain_from_own_task (Fixture *fixture)
{
  g_autoptr (DroverExecutorManager) other = manager_new (NULL);

  create_fixed_size_pool (fixture, 2);
  g_assert_null (submit_and_wait (fixture->pool, is_drain_refused, other));
  g_assert_nonnull (submit_and_wait (fixture->pool, is_drain_refused, fixture->manager));
  g_assert_null (is_drain_refused (fixture->manager, NULL));
}

static void
test_counters (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);
  start_blocking_tasks (fixture, 2);
  for (int i = 0; i < 5; i++)
    execute_probe (fixture->pool, &fixture->probe);

  DroverExecutorCounters counters = get_pool_counters (fixture->pool);

  g_assert_cmpuint (counters.threads, ==, 2);
  g_assert_cmpuint (counters.active, ==, 2);
  g_assert_cmpuint (counters.queued, ==, 5);
  g_assert_cmpuint (counters.completed, ==, 0);

  /* Queue wait is measured with a coarse clock, whose resolution is 10 ms or better. */
  drover_sleep (30 * MILLISECOND, NULL, NULL);
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);

  counters = get_pool_counters (fixture->pool);
  g_assert_cmpuint (counters.completed, ==, 7);
  g_assert_cmpuint (counters.largest_size, ==, 2);
  g_assert_cmpuint (counters.longest_wait, >=, 10 * MILLISECOND);
  g_assert_cmpuint (counters.longest_wait, <, TEST_TIMEOUT);
}

static gpointer
is_virtual (gpointer data, GError **error)
{
  return GINT_TO_POINTER (drover_thread_is_virtual ());
}

static void
test_platform_placement (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) future =
      drover_executor_submit_full (fixture->pool, DROVER_PLACEMENT_PLATFORM_THREAD, is_virtual, NULL, NULL, NULL, NULL);

  g_assert_null (await_future (future));
}

static DroverFuture *
submit_to_main_context (Fixture *fixture)
{
  return drover_executor_submit_full (fixture->pool, DROVER_PLACEMENT_MAIN_CONTEXT, probe_call, &fixture->probe,
                                      probe_destroy, NULL, NULL);
}

/* Runs on a dedicated thread, because a thread stays bound to its main context. */
static gpointer
use_own_context (gpointer data)
{
  Fixture *fixture = data;
  g_autoptr (GMainContext) context = g_main_context_new ();

  g_main_context_push_thread_default (context);

  /* Submit more tasks than the pool's capacity: waiting for capacity must dispatch the context too. */
  for (int i = 0; i < 20; i++)
    drover_future_unref (submit_to_main_context (fixture));
  drover_executor_shutdown (fixture->pool);
  g_assert_true (drover_executor_await_termination (fixture->pool, TEST_TIMEOUT, NULL, NULL));
  g_assert_true (fixture->probe.thread == drover_thread_get_current ());

  g_main_context_pop_thread_default (context);
  return NULL;
}

static void
test_main_context_placement (Fixture *fixture)
{
  for (DroverRejectedPolicy policy = DROVER_REJECTED_POLICY_CALLER_RUNS; policy <= DROVER_REJECTED_POLICY_BLOCK;
       policy += DROVER_REJECTED_POLICY_BLOCK)
    {
      fixture->probe.run_count = fixture->probe.destroy_count = 0;
      fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 2, "max-queue-size", 2,
                                "rejected-policy", policy);
      g_thread_join (g_thread_new ("bound", use_own_context, fixture));
      g_assert_cmpint (fixture->probe.run_count, ==, 20);
      g_assert_cmpint (fixture->probe.destroy_count, ==, 20);
      g_clear_object (&fixture->pool);
    }
}

static gpointer
submit_to_uniterated_context (gpointer data)
{
  g_autoptr (GMainContext) context = g_main_context_new ();

  g_main_context_push_thread_default (context);

  DroverFuture *future = submit_to_main_context (data);

  g_main_context_pop_thread_default (context);
  return future;
}

static void
test_uniterated_context (Fixture *fixture)
{
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) future = g_thread_join (g_thread_new ("bound", submit_to_uniterated_context, fixture));

  wait_until (drover_future_get_state (future) == DROVER_FUTURE_STATE_RUNNING);
  g_ptr_array_unref (drover_executor_shutdown_now (fixture->pool));
  shut_down_and_wait (fixture->pool);

  g_assert_false (drover_future_wait (future, 0, NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_cmpint (fixture->probe.run_count, ==, 0);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1);
}

const TestCase task_test_cases[] = {
  { "each-runs-once-and-is-destroyed-once", test_runs_once },
  { "a-single-thread-keeps-order", test_single_thread_keeps_order },
  { "queued-tasks-start-in-fifo-order", test_fifo_order, CAPABILITY_ORDERED },
  { "tasks-that-wait-for-each-other-all-start", test_mutual_waiters_all_start },
  { "a-task-that-resubmits-itself-starves-no-others", test_no_starvation },
  { "threads-are-named-and-labelled", test_names },
  { "a-task-cannot-drain-its-own-manager", test_drain_from_own_task },
  { "counters-are-exact-in-a-steady-state", test_counters, CAPABILITY_QUEUES },
  { "a-task-can-avoid-virtual-stacks", test_platform_placement },
  { "a-task-can-be-bound-to-a-main-context", test_main_context_placement },
  { "a-main-context-that-is-not-iterated-cannot-block-a-forced-shutdown", test_uniterated_context },
  { NULL },
};
