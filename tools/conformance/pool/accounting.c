/* Test cases for how a pool accounts for its tasks: slots, counters and dumps. */

#include "conformance.h"

constexpr int STEP_COUNT = 50000;

static void
test_cancelled_task_frees_slot (Fixture *fixture)
{
  constexpr int TASK_COUNT = 100;
  int capacity = create_full_pool (fixture, DROVER_REJECTED_POLICY_ABORT);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();

  /* A factory with no queue starts each task at once, so there only a key keeps one waiting. */
  if (!(fixture->factory->capabilities & CAPABILITY_QUEUES))
    {
      drover_task_options_set_key (options, "key");
      configure_pool (fixture->pool, "max-queue-size", 4);
      g_assert_true (
          drover_executor_execute_with_options (fixture->pool, options, probe_run, &fixture->blocker, NULL, NULL));
      capacity++;
    }
  configure_pool (fixture->pool, "max-queue-size", fixture->factory->capabilities & CAPABILITY_QUEUES ? 4 : 5);

  for (int i = 0; i <= TASK_COUNT; i++)
    {
      g_autoptr (DroverFuture) future =
          drover_executor_try_submit (fixture->pool, options, probe_call, &fixture->probe, NULL, NULL, NULL);

      g_assert_nonnull (future);
      g_assert_null (
          drover_executor_try_submit (fixture->pool, options, probe_call, &fixture->probe, NULL, NULL, NULL));
      g_assert_cmpuint (get_pool_counters (fixture->pool).cancelled, ==, i);
      if (i < TASK_COUNT)
        g_assert_true (drover_future_cancel (future));
    }

  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 1);
  g_assert_cmpuint (get_pool_counters (fixture->pool).cancelled, ==, TASK_COUNT);
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, capacity + 1);
}

static void
resubmit_step (gpointer data)
{
  Fixture *fixture = data;

  if (++fixture->probe.run_count < STEP_COUNT)
    execute_task (fixture->pool, resubmit_step, fixture);
}

static void
test_resubmission_is_not_recursive (Fixture *fixture)
{
  create_full_pool (fixture, DROVER_REJECTED_POLICY_CALLER_RUNS);
  execute_task (fixture->pool, resubmit_step, fixture);
  release_blocking_tasks (fixture);
  wait_until (fixture->probe.run_count == STEP_COUNT);
  shut_down_and_wait (fixture->pool);
}

static gpointer
fail_task (gpointer data, GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_FAILED, "expected failure");
  return NULL;
}

static void
test_completed_never_decreases (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);
  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
  for (int i = 0; i < 2000; i++)
    {
      g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, 1);

      g_autoptr (DroverFuture) future = submit_task (fixture->pool, fail_task, NULL);

      if (i % 2 == 0)
        drover_future_cancel (future);
    }
}

static void
sleep_until_cancelled (gpointer probe)
{
  probe_run (probe);
  drover_sleep (-1, NULL, NULL);
}

static gpointer
fail_when_cancelled (gpointer probe, GError **error)
{
  probe_run (probe);
  drover_sleep (-1, NULL, error);
  return NULL;
}

static void
test_interrupted_task_is_abandoned (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);
  execute_task (fixture->pool, sleep_until_cancelled, &fixture->probe);
  drover_future_unref (submit_task (fixture->pool, fail_when_cancelled, &fixture->probe));
  wait_until (fixture->probe.run_count == 2);
  g_ptr_array_unref (drover_executor_shutdown_now (fixture->pool));
  shut_down_and_wait (fixture->pool);

  g_assert_cmpuint (get_pool_counters (fixture->pool).abandoned, ==, 2);
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, 0);
  g_assert_cmpuint (get_pool_counters (fixture->pool).failed, ==, 0);
}

static void
lock_mutex (gpointer mutex)
{
  drover_mutex_lock (mutex);
  drover_mutex_unlock (mutex);
}

/* Calls no wait of the library, so a virtual thread stays on its carrier. */
static void
poll_for_release (gpointer data)
{
  Probe *probe = data;

  drover_thread_set_label ("polling");
  wait_until (probe->destroy_count > 0);
}

/* Returns whether the pool has a task called @name whose wait reason starts with @reason, or is NULL like @reason. */
static gboolean
has_task (DroverExecutor *pool, const char *name, const char *reason)
{
  g_autoptr (GPtrArray) tasks = drover_executor_list_tasks (pool);

  g_assert_cmpuint (tasks->len, <=, 2);
  for (guint i = 0; i < tasks->len; i++)
    {
      const char *actual_reason = drover_task_info_get_wait_reason (tasks->pdata[i]);

      if (g_strcmp0 (drover_task_info_get_name (tasks->pdata[i]), name) == 0)
        return reason == NULL || actual_reason == NULL ? reason == actual_reason
                                                       : g_str_has_prefix (actual_reason, reason);
    }

  return FALSE;
}

static void
test_dump (Fixture *fixture)
{
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  DroverMutex mutex = { 0 };

  create_fixed_size_pool (fixture, 2);
  drover_mutex_lock (&mutex);
  drover_task_options_set_name (options, "transfer");
  g_assert_true (drover_executor_execute_with_options (fixture->pool, options, lock_mutex, &mutex, NULL, NULL));
  execute_task (fixture->pool, poll_for_release, &fixture->probe);
  wait_until (has_task (fixture->pool, "transfer", "a mutex at 0x") && has_task (fixture->pool, "polling", NULL));

  probe_destroy (&fixture->probe);
  drover_mutex_unlock (&mutex);
  wait_until (get_pool_counters (fixture->pool).completed == 2);

  g_autoptr (GPtrArray) tasks = drover_executor_list_tasks (fixture->pool);

  g_assert_cmpuint (tasks->len, ==, 0);
}

const TestCase accounting_test_cases[] = {
  { "a-cancelled-task-frees-its-slot", test_cancelled_task_frees_slot },
  { "resubmitting-to-a-full-pool-does-not-overflow-the-stack", test_resubmission_is_not_recursive },
  { "completed-never-decreases", test_completed_never_decreases },
  { "an-interrupted-task-is-abandoned", test_interrupted_task_is_abandoned },
  { "a-dump-lists-running-and-parked-tasks", test_dump },
  { NULL },
};
