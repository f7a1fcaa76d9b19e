/* Test cases for delayed and periodic tasks. They check only lower bounds on times, so a slow machine cannot fail
 * them. */

#include "conformance.h"

#define GET_SCHEDULED_EXECUTOR(fixture) DROVER_SCHEDULED_EXECUTOR ((fixture)->pool)

static void
assert_due (gpointer due)
{
  g_assert_cmpint (g_get_monotonic_time (), >=, *(gint64 *) due);
}

static void
test_never_early (Fixture *fixture)
{
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);

  create_fixed_size_pool (fixture, 2);

  /* The timer thread sleeps until this deadline, and must wake for the earlier timers below. */
  g_autoptr (DroverFuture) distant = schedule_probe (fixture->pool, G_MAXINT64, &fixture->probe);

  for (int i = 0; i < 500; i++)
    {
      gint64 delay = g_test_rand_int_range (-10, 20 * MILLISECOND);
      gint64 due = g_get_monotonic_time () + delay;

      g_ptr_array_add (futures, drover_scheduled_executor_schedule (GET_SCHEDULED_EXECUTOR (fixture), delay, assert_due,
                                                                    g_memdup2 (&due, sizeof due), g_free, NULL));
    }

  g_assert_true (drover_future_wait_all ((DroverFuture **) futures->pdata, futures->len, TEST_TIMEOUT, NULL, NULL));
  g_assert_true (drover_future_cancel (distant));
}

static void
test_cancel (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) future = schedule_probe (fixture->pool, G_TIME_SPAN_DAY, &fixture->probe);

  g_assert_cmpuint (get_pool_counters (fixture->pool).scheduled, ==, 1);
  g_assert_true (drover_future_cancel (future));
  g_assert_cmpint (fixture->probe.destroy_count, ==, 1);
  g_assert_cmpuint (get_pool_counters (fixture->pool).scheduled, ==, 0);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 0);
}

typedef struct
{
  DroverRepeat repeat;
  gint64 earliest_start;
  _Atomic int active_count;
  Probe probe;
} PeriodicTask;

constexpr gint64 PERIOD = MILLISECOND;

/* Every third run overruns its period. */
static void
run_periodic_task (gpointer data)
{
  PeriodicTask *self = data;

  g_assert_cmpint (self->active_count++, ==, 0);
  g_assert_cmpint (g_get_monotonic_time (), >=, self->earliest_start);
  if (self->probe.run_count++ % 3 == 0)
    drover_sleep (3 * PERIOD, NULL, NULL);

  self->earliest_start =
      (self->repeat == DROVER_REPEAT_FIXED_RATE ? self->earliest_start : g_get_monotonic_time ()) + PERIOD;
  self->active_count--;
}

static void
destroy_periodic_task (gpointer data)
{
  PeriodicTask *self = data;

  g_assert_cmpint (self->active_count, ==, 0);
  self->probe.destroy_count++;
}

static void
test_periodic (Fixture *fixture)
{
  PeriodicTask rate = { DROVER_REPEAT_FIXED_RATE, g_get_monotonic_time () + PERIOD };
  PeriodicTask delay = { DROVER_REPEAT_FIXED_DELAY, rate.earliest_start };

  create_fixed_size_pool (fixture, 4);

  DroverFuture *futures[] = {
    drover_scheduled_executor_schedule_at_fixed_rate (GET_SCHEDULED_EXECUTOR (fixture), PERIOD, PERIOD,
                                                      run_periodic_task, &rate, destroy_periodic_task, NULL),
    drover_scheduled_executor_schedule_with_fixed_delay (GET_SCHEDULED_EXECUTOR (fixture), PERIOD, PERIOD,
                                                         run_periodic_task, &delay, destroy_periodic_task, NULL),
  };

  wait_until (rate.probe.run_count > 10 && delay.probe.run_count > 10);
  for (int i = 0; i < 2; i++)
    {
      g_autoptr (GError) error = NULL;

      drover_future_cancel (futures[i]);
      drover_future_wait (futures[i], TEST_TIMEOUT, NULL, &error);
      g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
      drover_future_unref (futures[i]);
    }

  g_assert_cmpint (rate.probe.destroy_count, ==, 1);
  g_assert_cmpint (delay.probe.destroy_count, ==, 1);
}

static void
test_cancel_while_running (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) future = drover_scheduled_executor_schedule_at_fixed_rate (
      GET_SCHEDULED_EXECUTOR (fixture), 0, 1, probe_run, &fixture->blocker, probe_destroy, NULL);

  wait_until (fixture->blocker.run_count == 1);
  g_assert_false (drover_future_cancel (future));
  g_assert_cmpint (fixture->blocker.destroy_count, ==, 0);
  release_blocking_tasks (fixture);
  wait_until (drover_future_get_state (future) == DROVER_FUTURE_STATE_CANCELLED);
  g_assert_cmpint (fixture->blocker.run_count, ==, 1);
  g_assert_cmpint (fixture->blocker.destroy_count, ==, 1);
}

static void
destroy_on_platform_thread (gpointer probe)
{
  g_assert_false (drover_thread_is_virtual ());
  probe_destroy (probe);
}

static gpointer
cancel_timer (gpointer future, GError **error)
{
  return GINT_TO_POINTER (drover_future_cancel (future));
}

static void
test_destroy_keeps_placement (Fixture *fixture)
{
  create_fixed_size_pool (fixture, 2);

  g_autoptr (DroverFuture) running = drover_scheduled_executor_schedule_full (
      GET_SCHEDULED_EXECUTOR (fixture), DROVER_PLACEMENT_PLATFORM_THREAD, 0, DROVER_REPEAT_FIXED_RATE, 1, probe_run,
      &fixture->blocker, destroy_on_platform_thread, NULL);
  g_autoptr (DroverFuture) waiting = drover_scheduled_executor_schedule_full (
      GET_SCHEDULED_EXECUTOR (fixture), DROVER_PLACEMENT_PLATFORM_THREAD, G_TIME_SPAN_DAY, DROVER_REPEAT_NEVER, 0,
      probe_run, &fixture->blocker, destroy_on_platform_thread, NULL);

  wait_until (fixture->blocker.run_count == 1);
  g_assert_null (submit_and_wait (fixture->pool, cancel_timer, running));
  g_assert_nonnull (submit_and_wait (fixture->pool, cancel_timer, waiting));
  release_blocking_tasks (fixture);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->blocker.destroy_count, ==, 2);
}

static void
test_full_pool (Fixture *fixture)
{
  create_full_pool (fixture, DROVER_REJECTED_POLICY_CALLER_RUNS);

  g_autoptr (DroverFuture) future = schedule_probe (fixture->pool, 0, &fixture->probe);

  wait_until (get_pool_counters (fixture->pool).scheduled == 0);
  g_assert_cmpint (fixture->probe.run_count, ==, 0);
  release_blocking_tasks (fixture);
  await_future (future);
}

static void
test_shutdown (Fixture *fixture)
{
  Probe periodic = { 0 };

  create_fixed_size_pool (fixture, 2);
  drover_future_unref (schedule_probe (fixture->pool, 10 * MILLISECOND, &fixture->probe));
  drover_future_unref (drover_scheduled_executor_schedule_at_fixed_rate (
      GET_SCHEDULED_EXECUTOR (fixture), G_TIME_SPAN_DAY, 1, probe_run, &periodic, probe_destroy, NULL));
  drover_future_unref (drover_scheduled_executor_schedule_at_fixed_rate (GET_SCHEDULED_EXECUTOR (fixture), 0, 1,
                                                                         probe_run, &periodic, probe_destroy, NULL));
  shut_down_and_wait (fixture->pool);
  g_assert_cmpint (fixture->probe.run_count, ==, 1);
  g_assert_cmpint (periodic.destroy_count, ==, 2);
}

/* Enough timers that their futures come from slabs. Some fire, most are cancelled, and the rest outlive the pool. */
static void
test_many_timers (Fixture *fixture)
{
  guint count = get_test_size (50000, 1000000);
  g_autoptr (GPtrArray) futures = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_future_unref);
  int scheduled = 0, due = 0;

  create_fixed_size_pool (fixture, 2);
  for (int round = 0; round < 3; round++)
    {
      for (; futures->len < count; scheduled++)
        {
          gboolean is_due = scheduled % 100 == 0;
          DroverFuture *future =
              schedule_probe (fixture->pool, is_due ? 0 : G_TIME_SPAN_DAY + scheduled % 977, &fixture->probe);

          due += is_due;
          if (is_due)
            drover_future_unref (future);
          else
            g_ptr_array_add (futures, future);
        }

      while (futures->len > count / 3)
        {
          guint index = g_test_rand_int_range (0, futures->len);

          g_assert_true (drover_future_cancel (futures->pdata[index]));
          g_ptr_array_remove_index_fast (futures, index);
        }
    }

  wait_until (fixture->probe.run_count == due);

  GPtrArray *abandoned = drover_executor_shutdown_now (fixture->pool);

  g_assert_cmpuint (abandoned->len, ==, futures->len);
  g_ptr_array_unref (abandoned);
  shut_down_and_wait (fixture->pool);
  g_clear_object (&fixture->pool);

  g_assert_cmpint (fixture->probe.destroy_count, ==, scheduled);
  for (guint i = 0; i < futures->len; i++)
    g_assert_cmpint (drover_future_get_state (futures->pdata[i]), ==, DROVER_FUTURE_STATE_CANCELLED);
}

const TestCase timer_test_cases[] = {
  { "many-timers-are-scheduled-and-cancelled", test_many_timers },
  { "a-timer-is-never-early", test_never_early },
  { "cancelling-destroys-the-task-immediately", test_cancel },
  { "periodic-runs-respect-the-period-and-never-overlap", test_periodic },
  { "a-periodic-task-cancelled-in-a-run-ends-after-it", test_cancel_while_running },
  { "a-platform-thread-timer-is-destroyed-on-a-platform-thread", test_destroy_keeps_placement },
  { "a-due-timer-waits-for-capacity", test_full_pool },
  { "shutdown-runs-delayed-tasks-and-ends-periodic-ones", test_shutdown },
  { NULL },
};
