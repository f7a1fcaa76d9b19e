/* The warnings for a pool that stays full, and for an exchange that stays at one step. */

#include "route-fixture.h"

/* The value of drover.main.warn-after in these tests. */
constexpr gint64 WARN_THRESHOLD = 20 * G_TIME_SPAN_MILLISECOND;

/* Returns whether the main context has no ready source and no timer. */
static gboolean
is_main_context_idle (void)
{
  GPollFD descriptor;
  int priority, timeout;

  g_assert_true (g_main_context_acquire (NULL));
  g_main_context_prepare (NULL, &priority);
  g_main_context_query (g_main_context_default (), priority, &timeout, &descriptor, 1);
  g_main_context_release (NULL);
  return timeout == -1;
}

static void
test_slow_exchange (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.warn-after=20ms", NULL);

  fixture_start (fixture,
                 "- route: {id: front, from: {uri: \"seda:in?concurrentConsumers=3\", steps: [to: direct:back]}}\n"
                 "- route: {id: back, from: {uri: direct:back, steps: [process: {id: wait, ref: await_latch}]}}\n");
  wait_until (is_main_context_idle ());

  gint64 start_time = g_get_monotonic_time ();

  for (int i = 0; i < 3; i++)
    fixture_send (fixture, "seda:in", "");
  wait_until (count_log_lines (", from front, has been at the step wait of back for ") >= 4
              && count_log_lines ("; 2 more ") > 0);

  /* The warnings come after 1, 2, 4 and 8 times the threshold, minus one tick of the coarse clock. */
  g_assert_cmpint (g_get_monotonic_time () - start_time, >=, 7 * WARN_THRESHOLD);

  fixture_open_latch (fixture);
  wait_until (is_main_context_idle ());
  fixture_stop (fixture);
}

static gpointer
wait_for_latch (gpointer fixture, GError **error)
{
  drover_future_wait (((RouteFixture *) fixture)->latch, -1, NULL, error);
  return NULL;
}

static void
test_full_pool (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new ("drover.main.warn-after=20ms", "camel.threadpool.pool-size=1", "camel.threadpool.max-pool-size=1",
                   "camel.threadpool.max-queue-size=1", "camel.threadpool.rejected-policy=Abort", NULL);
  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool (
      drover_context_get_executor_manager (fixture->context), "resize", NULL, NULL);
  DroverFuture *future;

  wait_until (is_main_context_idle ());

  gint64 start_time = g_get_monotonic_time ();

  while ((future = drover_executor_submit (pool, wait_for_latch, fixture, NULL, NULL)) != NULL)
    drover_future_unref (future);
  wait_until (count_log_lines ("WARN Drover - The pool \"resize\" has been full for ") >= 3
              && count_log_lines ("1 running, 1 queued, 1 rejected") > 0);
  g_assert_cmpint (g_get_monotonic_time () - start_time, >=, 4 * WARN_THRESHOLD);

  fixture_open_latch (fixture);
  wait_until (is_main_context_idle ());
}

static void
test_backlog_of_a_step (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.warn-after=20ms", NULL);

  fixture_start (fixture,
                 "- from: {uri: \"timer:t?delay=-1&repeatCount=5\", steps: [threads: {poolSize: 1, maxPoolSize: 1, "
                 "maxQueueSize: 1, threadName: Narrow}, process: await_latch]}");
  wait_until (count_log_lines ("The pool \"Narrow\" has been full") > 0);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
}

static void
test_no_warning (gconstpointer option)
{
  g_autoptr (RouteFixture) fixture = fixture_new (option, NULL);

  fixture_start (fixture, "- from: {uri: direct:in, steps: [delay: {constant: 30}]}");
  fixture_send (fixture, "direct:in", "");
  wait_until (is_main_context_idle ());
  g_assert_cmpuint (count_log_lines ("has been"), ==, 0);
  fixture_stop (fixture);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/stall-monitor/slow-exchange", test_slow_exchange);
  g_test_add_func ("/stall-monitor/full-pool", test_full_pool);
  g_test_add_func ("/stall-monitor/backlog-of-a-step", test_backlog_of_a_step);
  g_test_add_data_func ("/stall-monitor/below-threshold", "drover.main.warn-after=300ms", test_no_warning);
  g_test_add_data_func ("/stall-monitor/disabled", "drover.main.warn-after=0", test_no_warning);
  return g_test_run ();
}
