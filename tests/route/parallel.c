/* Steps that run branches or async copies: on small pools, under overload, and during shutdown. */

#include "route-fixture.h"

#include <stdatomic.h>

static const char *const factories[] = { "platform", "fixed", "work-stealing", "virtual" };

static RouteFixture *
create_fixture_with_pool (const char *factory, const char *policy, int max_queue_size)
{
  g_autofree char *factory_option = g_strconcat ("drover.threadpool.config[p].factory=", factory, NULL);
  g_autofree char *policy_option = g_strconcat ("camel.threadpool.config[p].rejected-policy=", policy, NULL);
  g_autofree char *queue_option = g_strdup_printf ("camel.threadpool.config[p].max-queue-size=%d", max_queue_size);
  RouteFixture *fixture =
      fixture_new (factory_option, policy_option, queue_option, "camel.threadpool.config[p].pool-size=1",
                   "camel.threadpool.config[p].max-pool-size=1", NULL);
  g_autoptr (DroverExecutor) pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (fixture->context), "One", "p", NULL);

  drover_context_register (fixture->context, "one", G_OBJECT (pool));
  return fixture;
}

static void
test_nested_on_one_thread (void)
{
  static const char *const policies[] = { "CallerRuns", "Block" };

  for (gsize i = 0; i < G_N_ELEMENTS (factories) * G_N_ELEMENTS (policies) * 2; i++)
    {
      g_autoptr (RouteFixture) fixture =
          create_fixture_with_pool (factories[i / 4], policies[i % 2], (int) (i / 2 % 2));

      fixture_start (fixture,
                     "- from: {uri: 'direct:in', steps: [{split: {constant: 'a,b,c', executorService: one, steps: ["
                     "    {multicast: {executorService: one, steps: [{to: 'direct:list'}, {to: 'direct:list'}]}}]}}]}\n"
                     "- from: {uri: 'direct:list', steps: [{wireTap: {uri: 'direct:end', executorService: one}},"
                     "    {recipientList: {constant: 'direct:end,direct:end', executorService: one}}]}\n"
                     "- from: {uri: 'direct:end', steps: [{process: record}]}\n");
      fixture_send (fixture, "direct:in", "");
      fixture_stop (fixture);
      g_assert_cmpuint (fixture_get_record_count (fixture), ==, 3 * 2 * 3);
    }
}

static void
test_rejected_branch_fails_parent (void)
{
  g_autoptr (RouteFixture) fixture = create_fixture_with_pool ("platform", "Abort", 1);

  fixture_start (fixture,
                 "- from: {uri: 'direct:in', steps: [{split: {constant: 'a,b,c,d', executorService: one, steps: ["
                 "{process: await_latch}]}}]}");

  g_autoptr (DroverFuture) sent = fixture_send_async (fixture, "direct:in", "", DROVER_UNTIL_RELEASED);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) pools =
      drover_executor_manager_list_pools (drover_context_get_executor_manager (fixture->context));
  DroverExecutorCounters counters;

  wait_until ((drover_executor_get_counters (pools->pdata[0], &counters), counters.rejected > 0));
  fixture_open_latch (fixture);
  g_assert_false (drover_future_wait (sent, -1, NULL, &error));
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_REJECTED);
}

typedef struct
{
  _Atomic int entered_count;
  _Atomic int exited_count;
  _Atomic int max_concurrency;
} ConcurrencyCounter;

static gboolean
record_entry (DroverExchange *exchange, gpointer data, GError **error)
{
  ConcurrencyCounter *counter = data;
  int entered_count = atomic_fetch_add (&counter->entered_count, 1) + 1;
  int concurrency = entered_count - atomic_load (&counter->exited_count);
  int max_concurrency;

  while (concurrency > (max_concurrency = atomic_load (&counter->max_concurrency)))
    atomic_compare_exchange_strong (&counter->max_concurrency, &max_concurrency, concurrency);
  return TRUE;
}

static gboolean
record_exit (DroverExchange *exchange, gpointer data, GError **error)
{
  atomic_fetch_add (&((ConcurrencyCounter *) data)->exited_count, 1);
  return TRUE;
}

/* The delayed parts occupy no thread, so only the step under test can limit their concurrency. */
static void
test_concurrency_is_bounded (gconstpointer steps)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=20", NULL);
  g_autofree char *routes = g_strdup_printf (
      "- from: {uri: 'direct:in', steps: [{split: {tokenize: ',', streaming: true, %s}}]}\n"
      "- from: {uri: 'direct:slow', steps: [{process: begin}, {delay: {constant: 1}}, {process: end}]}\n",
      (const char *) steps);
  g_autoptr (GString) body = g_string_new (NULL);
  ConcurrencyCounter counter = { 0 };

  for (int i = 0; i < 500; i++)
    g_string_append_printf (body, "%d,", i);
  fixture_add_processor (fixture, "begin", record_entry, &counter);
  fixture_add_processor (fixture, "end", record_exit, &counter);
  fixture_start (fixture, routes);
  fixture_send (fixture, "direct:in", body->str);
  fixture_stop (fixture);
  g_assert_cmpint (counter.exited_count, ==, 500);
  g_assert_cmpint (counter.max_concurrency, <=, 21);
}

static DroverExchange *
concatenate_bodies (DroverExchange *old_exchange, DroverExchange *new_exchange, gpointer data)
{
  g_autofree char *text =
      g_strconcat (old_exchange != NULL ? drover_value_get_text (drover_exchange_get_body (old_exchange)) : "",
                   drover_value_get_text (drover_exchange_get_body (new_exchange)), ",", NULL);

  drover_exchange_set_body (new_exchange, drover_value_new_text (text, -1));
  return drover_exchange_ref (new_exchange);
}

static void
test_merged_in_order (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("drover.main.max-in-flight=50", NULL);
  g_autoptr (DroverAggregationStrategy) strategy = drover_aggregation_strategy_new (concatenate_bodies, NULL, NULL);
  g_autoptr (GString) body = g_string_new (NULL);

  for (int i = 0; i < 600; i++)
    g_string_append_printf (body, "%d,", g_test_rand_int_range (0, 4));
  drover_context_register (fixture->context, "concatenate", G_OBJECT (strategy));
  fixture_start (fixture,
                 "- from: {uri: 'direct:in', steps: [{split: {tokenize: ',', parallelProcessing: true, "
                 "aggregationStrategy: '#concatenate', steps: [{delay: {simple: '${body}'}}]}}, {process: record}]}");
  fixture_send (fixture, "direct:in", body->str);
  fixture_assert_recorded (fixture, body->str);
}

constexpr int PART_COUNT = 20000;
constexpr int BLOCKING_PART_INTERVAL = 997; /* one part in this many blocks until the next part has started */

typedef struct
{
  _Atomic int run_counts[PART_COUNT + 1];
  gint64 merged_count;
  gint64 next_index;
} PartStatistics;

static gint64
get_split_index (DroverExchange *part)
{
  gint64 index;

  g_assert_true (drover_value_get_integer (drover_exchange_get_property (part, "CamelSplitIndex"), &index));
  return index;
}

static gboolean
run_part (DroverExchange *exchange, gpointer data, GError **error)
{
  PartStatistics *statistics = data;
  gint64 index = get_split_index (exchange);

  g_assert_nonnull (strstr (drover_thread_get_name (), "Split"));
  g_assert_cmpint (atomic_fetch_add (&statistics->run_counts[index], 1), ==, 0);
  while (index % BLOCKING_PART_INTERVAL == 0 && atomic_load (&statistics->run_counts[index + 1]) == 0)
    if (!drover_sleep (100, drover_exchange_get_cancellable (exchange), error))
      return FALSE;
  return TRUE;
}

/* A forced shutdown skips the parts that have not started, so the indices may have gaps. */
static DroverExchange *
count_in_order (DroverExchange *old_exchange, DroverExchange *new_exchange, gpointer data)
{
  PartStatistics *statistics = data;

  g_assert_cmpint (get_split_index (new_exchange), >=, statistics->next_index);
  statistics->next_index = get_split_index (new_exchange) + 1;
  statistics->merged_count++;
  return drover_exchange_ref (new_exchange);
}

static DroverFuture *
start_large_split (RouteFixture *fixture, PartStatistics *statistics, const char *step)
{
  g_autoptr (DroverAggregationStrategy) strategy = drover_aggregation_strategy_new (count_in_order, statistics, NULL);
  g_autofree char *body = g_strnfill (2 * PART_COUNT - 1, ',');
  g_autofree char *routes = g_strdup_printf ("- from: {uri: 'direct:in', steps: [{split: {tokenize: ',', "
                                             "parallelProcessing: true, aggregationStrategy: count, steps: [%s]}}]}",
                                             step);

  for (gsize i = 0; i < PART_COUNT; i++)
    body[2 * i] = 'p';
  drover_context_register (fixture->context, "count", G_OBJECT (strategy));
  fixture_add_processor (fixture, "part", run_part, statistics);
  fixture_start (fixture, routes);
  return fixture_send_async (fixture, "direct:in", body, DROVER_UNTIL_RELEASED);
}

/* These parts are fast enough for serial mode. A part that blocks on the next one must end that mode, or it
 * deadlocks. */
static void
test_blocked_part_ends_serial_mode (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (factories); i++)
    {
      g_autofree char *option = g_strconcat ("drover.threadpool.factory=", factories[i], NULL);
      g_autofree PartStatistics *statistics = g_new0 (PartStatistics, 1);
      g_autoptr (RouteFixture) fixture =
          fixture_new (option, "camel.threadpool.pool-size=4", "camel.threadpool.max-queue-size=-1", NULL);
      g_autoptr (DroverFuture) sent = start_large_split (fixture, statistics, "{process: part}");

      g_assert_true (drover_future_wait (sent, -1, NULL, NULL));
      g_assert_cmpint (statistics->merged_count, ==, PART_COUNT);
      fixture_stop (fixture);
    }
}

static void
test_forced_shutdown_during_large_split (void)
{
  for (guint iteration = 0; iteration < get_test_size (3, 50); iteration++)
    {
      g_autofree PartStatistics *statistics = g_new0 (PartStatistics, 1);
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autofree char *step = g_strdup_printf (
          "{filter: {simple: '${exchangeProperty.CamelSplitIndex} == %d', steps: [{process: await_latch}]}}",
          g_test_rand_int_range (PART_COUNT / 8, PART_COUNT));
      g_autoptr (DroverFuture) sent = start_large_split (fixture, statistics, step);
      g_autoptr (GError) error = NULL;

      wait_for_entered (fixture, 1);
      fixture_begin_shutdown (fixture);
      drover_context_force_stop (fixture->context);
      wait_until (drover_context_get_shutdown_report (fixture->context) != NULL);
      g_assert_false (drover_future_wait (sent, -1, NULL, &error));
      g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
      g_assert_cmpuint (fixture->abandoned->len, ==, 1);
    }
}

/* Work that outlives the routing of its message delays the acknowledgement. A shutdown waits for it, or abandons it. */
static void
test_async_work_delays_acknowledgement (gconstpointer step)
{
  for (int is_forced = 0; is_forced <= 1; is_forced++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autofree char *routes =
          g_strdup_printf ("- route: {id: main, from: {uri: 'seda:in', steps: [%s, {process: record}]}}\n"
                           "- from: {uri: 'direct:slow', steps: [{process: await_latch}]}\n",
                           (const char *) step);
      g_autoptr (GError) error = NULL;

      fixture_start (fixture, routes);

      g_autoptr (DroverFuture) acknowledged = fixture_send_async (fixture, "seda:in", "m", DROVER_UNTIL_RELEASED);

      wait_for_entered (fixture, 1);
      wait_until (fixture_get_statistics (fixture, "main").completed == 1);
      fixture_begin_shutdown (fixture);
      g_assert_cmpint (drover_future_get_state (acknowledged), <, DROVER_FUTURE_STATE_COMPLETED);

      if (is_forced)
        drover_context_force_stop (fixture->context);
      else
        fixture_open_latch (fixture);
      wait_until (drover_context_get_shutdown_report (fixture->context) != NULL);
      drover_future_wait (acknowledged, -1, NULL, &error);
      g_assert_cmpint (g_error_matches (error, DROVER_ERROR, DROVER_ERROR_ABANDONED), ==, is_forced);
      g_assert_cmpuint (fixture->abandoned->len, ==, is_forced);
    }
}

static void
test_wire_tap_failure_is_isolated (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture, "- from: {uri: 'direct:in', steps: [{wireTap: 'direct:broken'}]}\n"
                          "- from: {uri: 'direct:broken', steps: [{process: fail}]}\n");

  g_autoptr (DroverFuture) acknowledged = fixture_send_async (fixture, "direct:in", "m", DROVER_UNTIL_RELEASED);

  g_assert_true (drover_future_wait (acknowledged, -1, NULL, NULL));
  g_assert_cmpuint (count_log_lines ("Failed delivery"), ==, 1);
}

static void
test_unmerged_failure_is_logged (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:in', steps: [{multicast: {aggregationStrategy: StringAggregationStrategy, "
                 "steps: [{process: record}, {process: fail}]}}]}");
  fixture_send (fixture, "direct:in", "m");
  fixture_stop (fixture);
  g_assert_cmpuint (count_log_lines ("Failed delivery"), ==, 1);
}

static void
test_on_prepare (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:in', steps: [\n"
                 "    {split: {simple: '${body}', onPrepare: record, steps: [{setBody: {constant: changed}}]}},\n"
                 "    {wireTap: {uri: 'mock:tap', onPrepare: record}},\n"
                 "    {multicast: {onPrepare: fail, steps: [{process: record}]}}]}\n");
  g_free (fixture_send_failing (fixture, "direct:in", "a,b"));
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "a b a,b");
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/parallel/nested-steps-finish-on-one-thread", test_nested_on_one_thread);
  g_test_add_func ("/parallel/rejected-branch-fails-parent", test_rejected_branch_fails_parent);
  g_test_add_data_func ("/parallel/bounded/split", "parallelProcessing: true, steps: [{to: 'direct:slow'}]",
                        test_concurrency_is_bounded);
  g_test_add_data_func ("/parallel/bounded/wire-tap", "steps: [{wireTap: 'direct:slow'}]", test_concurrency_is_bounded);
  g_test_add_data_func ("/parallel/bounded/aggregate",
                        "steps: [{aggregate: {correlationExpression: {constant: k}, groupExchanges: true, "
                        "completionSize: 1, steps: [{to: 'direct:slow'}]}}]",
                        test_concurrency_is_bounded);
  g_test_add_func ("/parallel/results-are-merged-in-order", test_merged_in_order);
  g_test_add_func ("/parallel/blocked-part-ends-serial-mode", test_blocked_part_ends_serial_mode);
  g_test_add_func ("/parallel/forced-shutdown-abandons-large-split", test_forced_shutdown_during_large_split);
  g_test_add_data_func ("/parallel/delays-acknowledgement/wire-tap", "{wireTap: 'direct:slow'}",
                        test_async_work_delays_acknowledgement);
  g_test_add_data_func ("/parallel/delays-acknowledgement/timed-out-branch",
                        "{multicast: {parallelProcessing: true, timeout: 300, steps: [{to: 'direct:slow'}]}}",
                        test_async_work_delays_acknowledgement);
  g_test_add_data_func ("/parallel/delays-acknowledgement/completion",
                        "{onCompletion: {parallelProcessing: true, steps: [{to: 'direct:slow'}]}}",
                        test_async_work_delays_acknowledgement);
  g_test_add_data_func ("/parallel/delays-acknowledgement/aggregate",
                        "{aggregate: {correlationExpression: {constant: k}, groupExchanges: true, completionSize: 1, "
                        "parallelProcessing: true, steps: [{to: 'direct:slow'}]}}",
                        test_async_work_delays_acknowledgement);
  g_test_add_func ("/parallel/wire-tap-failure-is-isolated", test_wire_tap_failure_is_isolated);
  g_test_add_func ("/parallel/unmerged-failure-is-logged", test_unmerged_failure_is_logged);
  g_test_add_func ("/parallel/on-prepare-runs-first-and-can-fail", test_on_prepare);
  return g_test_run ();
}
