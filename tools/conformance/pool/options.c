/* Test cases for task options: keys, deadlines and submit modes; and for a rejection handler. */

#include "conformance.h"

constexpr int KEY_COUNT = 4;

typedef struct
{
  _Atomic int running_count;
  int last_index; /* not atomic: tasks with equal keys are ordered */
  int run_count;
} KeyState;

typedef struct
{
  KeyState *state;
  int index;
} KeyedTask;

static DroverTaskOptions *
create_keyed_options (const char *key)
{
  DroverTaskOptions *options = drover_task_options_new ();

  drover_task_options_set_key (options, key);
  return options;
}

static DroverFuture *
submit_probe_with_options (Fixture *fixture, const DroverTaskOptions *options, Probe *probe, GError **error)
{
  return drover_executor_submit_with_options (fixture->pool, options, probe_call, probe, probe_destroy, NULL, error);
}

static void
run_keyed_task (gpointer data)
{
  KeyedTask *task = data;

  g_assert_cmpint (task->state->running_count++, ==, 0);
  g_assert_cmpint (task->index, >, task->state->last_index);
  if (task->index % 16 == 0)
    drover_sleep (1, NULL, NULL);
  task->state->last_index = task->index;
  task->state->run_count++;
  task->state->running_count--;
}

static gpointer
call_keyed_task (gpointer data, GError **error)
{
  run_keyed_task (data);
  return NULL;
}

/* Random keys, ways of submitting and cancellations, on a pool that is often full. */
static void
test_key_order (Fixture *fixture)
{
  constexpr int TASK_COUNT = 600;
  g_autofree KeyedTask *tasks = g_new (KeyedTask, TASK_COUNT);
  KeyState states[KEY_COUNT] = { 0 };
  int expected_counts[KEY_COUNT] = { 0 };
  int cancelled_count = 0;

  fixture->pool =
      pool_new (fixture->manager, "pool-size", 3, "max-pool-size", 3, "max-queue-size", 8, KEEP_ALIVE_MILLISECONDS (5));
  for (int i = 0; i < TASK_COUNT; i++)
    {
      int key_index = g_test_rand_int_range (0, KEY_COUNT);
      int method = g_test_rand_int_range (0, 8);
      g_autofree char *key = g_strdup_printf ("key-%d", key_index);
      g_autoptr (DroverTaskOptions) options = create_keyed_options (key);

      tasks[i] = (KeyedTask){ &states[key_index], i + 1 };
      expected_counts[key_index]++;
      if (method == 0)
        g_assert_true (
            drover_executor_enqueue_with_options (fixture->pool, options, run_keyed_task, &tasks[i], NULL, NULL));
      else if (method < 4)
        g_assert_true (
            drover_executor_execute_with_options (fixture->pool, options, run_keyed_task, &tasks[i], NULL, NULL));
      else
        {
          g_autoptr (DroverFuture) future = drover_executor_submit_with_options (
              fixture->pool, options, call_keyed_task, &tasks[i], NULL, NULL, NULL);
          gboolean is_cancelled = method < 6 && drover_future_cancel (future);

          expected_counts[key_index] -= is_cancelled;
          cancelled_count += is_cancelled;
        }
    }

  shut_down_and_wait (fixture->pool);
  for (int i = 0; i < KEY_COUNT; i++)
    g_assert_cmpint (states[i].run_count, ==, expected_counts[i]);
  g_assert_cmpuint (get_pool_counters (fixture->pool).cancelled, ==, cancelled_count);
  g_assert_cmpuint (get_pool_counters (fixture->pool).completed, ==, TASK_COUNT - cancelled_count);
}

static void
test_key_waiters (Fixture *fixture)
{
  g_autoptr (DroverTaskOptions) options = create_keyed_options ("account");
  int capacity = fixture->factory->capabilities & CAPABILITY_QUEUES ? 5 : 3;
  g_autoptr (GError) error = NULL;

  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 2, "max-queue-size", 3,
                            "rejected-policy", DROVER_REJECTED_POLICY_ABORT, KEEP_ALIVE_MILLISECONDS (5));
  for (int i = 0; i < capacity - 1; i++)
    drover_future_unref (submit_probe_with_options (fixture, options, &fixture->blocker, NULL));
  wait_until (fixture->blocker.run_count == 1);

  /* The waiters occupy no thread, but they do count against the bound. */
  submit_and_wait (fixture->pool, probe_call, &fixture->probe);
  drover_future_unref (submit_probe_with_options (fixture, options, &fixture->blocker, NULL));
  g_assert_null (submit_probe_with_options (fixture, NULL, &fixture->probe, &error));
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_REJECTED);
  wait_until (get_pool_counters (fixture->pool).queued == (guint) capacity - 1);

  g_autoptr (GPtrArray) abandoned = drover_executor_shutdown_now (fixture->pool);

  g_assert_cmpuint (abandoned->len, ==, capacity - 1);
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->blocker.run_count, ==, 1);
}

static void
test_timer_waits_for_key (Fixture *fixture)
{
  g_autoptr (DroverTaskOptions) options = create_keyed_options ("account");

  create_fixed_size_pool (fixture, 2);
  drover_future_unref (submit_probe_with_options (fixture, options, &fixture->blocker, NULL));
  wait_until (fixture->blocker.run_count == 1);

  g_autoptr (DroverFuture) timer = drover_scheduled_executor_schedule_with_options (
      DROVER_SCHEDULED_EXECUTOR (fixture->pool), options, DROVER_PLACEMENT_ANYWHERE, 0, DROVER_REPEAT_NEVER, 0,
      probe_run, &fixture->probe, NULL, NULL);

  wait_until (get_pool_counters (fixture->pool).queued == 1);
  g_assert_cmpint (fixture->probe.run_count, ==, 0);
  release_blocking_tasks (fixture);
  await_future (timer);
  g_assert_cmpint (fixture->probe.run_count, ==, 1);
}

static void
test_deadline (Fixture *fixture)
{
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (GError) error = NULL;

  create_fixed_size_pool (fixture, 2);
  drover_task_options_set_deadline (options, g_get_monotonic_time () - 1);
  g_assert_true (
      drover_executor_enqueue_with_options (fixture->pool, options, probe_run, &fixture->probe, probe_destroy, NULL));

  g_autoptr (DroverFuture) expired = submit_probe_with_options (fixture, options, &fixture->probe, NULL);

  drover_task_options_set_deadline (options, g_get_monotonic_time () + TEST_TIMEOUT);
  drover_future_unref (submit_probe_with_options (fixture, options, &fixture->probe, NULL));

  shut_down_and_wait (fixture->pool);
  g_assert_false (drover_future_wait (expired, 0, NULL, &error));
  assert_contains (error->message, "deadline");
  assert_failure (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT);
  g_assert_cmpint (fixture->probe.run_count, ==, 1);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 3);
  g_assert_cmpuint (get_pool_counters (fixture->pool).failed, ==, 2);
}

static void
test_submit_modes (Fixture *fixture)
{
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (GError) error = NULL;

  create_full_pool (fixture, DROVER_REJECTED_POLICY_BLOCK);
  g_assert_null (
      drover_executor_try_submit (fixture->pool, NULL, probe_call, &fixture->probe, probe_destroy, NULL, &error));
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_REJECTED);
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1);

  drover_task_options_set_submit_mode (options, DROVER_SUBMIT_MODE_ENQUEUE);

  g_autoptr (DroverFuture) future = submit_probe_with_options (fixture, options, &fixture->probe, NULL);

  g_assert_cmpint (fixture->probe.run_count, ==, 0);
  release_blocking_tasks (fixture);
  g_assert_true (await_future (future) == &fixture->probe);
}

static DroverRejectedPolicy
run_only_urgent_tasks (DroverExecutor *pool, const DroverTask *task, gpointer probe)
{
  probe_run (probe);
  g_assert_true (drover_task_get_func (task) == (GCallback) probe_run);
  return drover_task_options_get_priority (drover_task_get_options (task)) > 0 ? DROVER_REJECTED_POLICY_CALLER_RUNS
                                                                               : DROVER_REJECTED_POLICY_ABORT;
}

static void
test_rejection_handler (Fixture *fixture)
{
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (GError) error = NULL;
  Probe handler = { 0 };

  create_full_pool (fixture, DROVER_REJECTED_POLICY_BLOCK);
  drover_executor_set_rejection_handler (fixture->pool, run_only_urgent_tasks, &handler, probe_destroy);
  g_assert_false (drover_executor_execute (fixture->pool, probe_run, &fixture->probe, NULL, &error));
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_REJECTED);

  drover_task_options_set_priority (options, 1);
  g_assert_true (drover_executor_execute_with_options (fixture->pool, options, probe_run, &fixture->probe, NULL, NULL));
  g_assert_true (fixture->probe.thread == drover_thread_get_current ());

  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (handler.run_count, ==, 2);
  g_assert_cmpint (handler.destroy_count, ==, 1);
}

const TestCase option_test_cases[] = {
  { "tasks-with-equal-keys-run-in-order", test_key_order },
  { "key-waiters-occupy-slots-and-no-threads", test_key_waiters },
  { "a-timer-waits-for-its-key", test_timer_waits_for_key },
  { "a-task-past-its-deadline-fails", test_deadline },
  { "try-and-enqueue-never-block", test_submit_modes },
  { "a-rejection-handler-chooses-the-policy", test_rejection_handler },
  { NULL },
};
