/* Tests how exchanges move between pools, suspend, and behave under overload. */

#include "route-fixture.h"

#include <stdatomic.h>

#define RECORD_THREAD_NAME "{setBody: {simple: '${threadName}'}}, {process: record}"

static const char *const factories[] = { "platform", "fixed", "work-stealing", "virtual" };

static guint
count_records_containing (RouteFixture *fixture, const char *substring)
{
  guint count = 0;

  for (guint i = 0; i < fixture_get_record_count (fixture); i++)
    count += strstr (fixture->recorded->pdata[i], substring) != NULL;
  return count;
}

static void
test_thread_names (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new ("camel.main.name=shop", "camel.main.thread-name-pattern=#camelId#/#longName#", NULL);

  fixture_start (fixture, "- from: {uri: 'timer:t?delay=0&repeatCount=1', steps: [" RECORD_THREAD_NAME
                          ", {threads: {threadName: Prices}}, " RECORD_THREAD_NAME
                          ", {delay: {constant: 1}}, " RECORD_THREAD_NAME "]}");
  wait_until (fixture_get_record_count (fixture) == 3);
  fixture_assert_recorded (fixture, "shop/timer://t?delay=0&repeatCount=1 shop/Prices shop/Prices");
}

static void
test_pool_by_name (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new ("camel.threadpool.config[both].factory=fixed", "camel.threadpool.config[profile].factory=fixed",
                   "camel.main.thread-name-pattern=#name#", NULL);
  DroverExecutorManager *manager = drover_context_get_executor_manager (fixture->context);
  g_autoptr (DroverExecutor) registered = drover_executor_manager_create_pool (manager, "Registered", NULL, NULL);
  g_autoptr (GError) error = NULL;

  drover_context_register (fixture->context, "both", G_OBJECT (registered));
  fixture_start (fixture,
                 "- from: {uri: 'direct:in', steps: [{threads: {executorService: '#both'}}, " RECORD_THREAD_NAME
                 ", {multicast: {executorService: profile, steps: [{to: 'direct:name'}]}}]}\n"
                 "- from: {uri: 'direct:name', steps: [" RECORD_THREAD_NAME "]}\n");
  fixture_send (fixture, "direct:in", "");
  fixture_assert_recorded (fixture, "Registered Multicast");

  g_autoptr (GPtrArray) pools = drover_executor_manager_list_pools (manager);

  g_assert_cmpstr (drover_executor_get_factory_name (pools->pdata[pools->len - 1]), ==, "fixed");
  g_assert_false (drover_context_load_text (fixture->context, "more.yaml",
                                            "- from: {uri: 'direct:x', steps: [{threads: {executorService: profil}}]}",
                                            &error));
  assert_contains (error->message,
                   "more.yaml:1:63: unknown thread pool or profile \"profil\"; did you mean \"profile\"?");
}

static void
test_rejection_policies (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (
      fixture,
      "- from: {uri: 'direct:abort', steps: [{threads: {poolSize: 1, maxPoolSize: 1, maxQueueSize: 0, rejectedPolicy: "
      "Abort}}, {process: await_latch}]}\n"
      "- from: {uri: 'seda:caller', steps: [{threads: {poolSize: 1, maxPoolSize: 1, maxQueueSize: "
      "0}}, " RECORD_THREAD_NAME ", {process: await_latch}]}\n"
      "- route: {id: block, from: {uri: 'seda:block', steps: [{threads: {poolSize: 1, maxPoolSize: 1, maxQueueSize: 2, "
      "rejectedPolicy: Block}}, {process: await_latch}]}}\n");
  fixture_post (fixture, "direct:abort", "");
  wait_for_entered (fixture, 1);
  g_free (fixture_send_failing (fixture, "direct:abort", ""));

  fixture_send (fixture, "seda:caller", "");
  fixture_send (fixture, "seda:caller", "");
  wait_for_entered (fixture, 3);
  g_assert_cmpuint (count_records_containing (fixture, "seda://caller"), ==, 1);

  for (int i = 0; i < 20; i++)
    fixture_send (fixture, "seda:block", "");
  wait_for_entered (fixture, 4);
  g_assert_cmpuint (fixture_get_statistics (fixture, "block").accepted, <=, 4);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_statistics (fixture, "block").completed, ==, 20);
}

static void
test_timer_never_runs_rejected (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- route: {id: timer, from: {uri: 'timer:t?delay=-1&repeatCount=200', steps: [{threads: {poolSize: "
                 "1, maxPoolSize: 1, maxQueueSize: 1}}, {process: await_latch}, " RECORD_THREAD_NAME "]}}");
  wait_until (fixture_get_statistics (fixture, "timer").accepted >= 3);
  fixture_open_latch (fixture);
  wait_until (fixture_get_record_count (fixture) == 200);
  g_assert_cmpuint (count_records_containing (fixture, " - Threads"), ==, 200);
}

static void
test_nested_parallel (void)
{
  for (gsize i = 0; i < 2 * G_N_ELEMENTS (factories); i++)
    {
      g_autoptr (RouteFixture) fixture = fixture_new (NULL);
      g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (
          NULL, "factory", factories[i / 2], "pool-size", 1, "max-pool-size", 1, "max-queue-size", 1, "rejected-policy",
          i % 2 ? DROVER_REJECTED_POLICY_BLOCK : DROVER_REJECTED_POLICY_CALLER_RUNS, NULL);
      g_autoptr (DroverExecutor) pool = drover_executor_manager_create_pool_from_profile (
          drover_context_get_executor_manager (fixture->context), "tiny", profile, NULL);

      drover_context_register (fixture->context, "tiny", G_OBJECT (pool));
      fixture_start (fixture,
                     "- from: {uri: 'direct:a', steps: [{multicast: {executorService: tiny, steps: [{to: 'direct:b'}, "
                     "{to: 'direct:b'}, {to: 'direct:b'}]}}]}\n"
                     "- from: {uri: 'direct:b', steps: [{multicast: {executorService: tiny, steps: [{to: 'direct:c'}, "
                     "{to: 'direct:c'}, {to: 'direct:c'}]}}]}\n"
                     "- from: {uri: 'direct:c', steps: [{multicast: {executorService: tiny, steps: [{process: "
                     "record}, {process: record}]}}]}\n");
      for (int j = 0; j < 10; j++)
        fixture_post (fixture, "direct:a", "");
      fixture_stop (fixture);
      g_assert_cmpuint (fixture_get_record_count (fixture), ==, 180);
    }
}

static void
test_multicast_result (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:last', steps: [{multicast: {parallelProcessing: true, steps: [{to: "
                 "'direct:slow'}, {setBody: {simple: '${body}-last'}}]}}, {process: record}]}\n"
                 "- from: {uri: 'direct:slow', steps: [{delay: {constant: 5}}, {setBody: {constant: slow}}]}\n"
                 "- from: {uri: 'direct:on', steps: [{multicast: {steps: [{process: fail}, {process: record}]}}, "
                 "{process: record}]}\n"
                 "- from: {uri: 'direct:off', steps: [{multicast: {stopOnException: true, steps: [{process: fail}, "
                 "{process: record}]}}]}\n");
  fixture_send (fixture, "direct:last", "a");
  g_free (fixture_send_failing (fixture, "direct:on", "b"));
  g_free (fixture_send_failing (fixture, "direct:off", "c"));
  fixture_assert_recorded (fixture, "a-last b");
}

static void
test_suspension_uses_no_thread (void)
{
  guint count = get_test_size (5000, 100000);
  g_autofree char *limit_option = g_strdup_printf ("drover.main.max-in-flight=%u", count);
  g_autoptr (RouteFixture) fixture =
      fixture_new (limit_option, "camel.main.shutdown-suppress-logging-on-timeout=true", NULL);
  guint initial_thread_count = count_threads ();

  fixture_start (fixture, "- route: {id: timer, from: {uri: 'timer:t?delay=-1', steps: [{delay: {constant: 1h}}]}}");
  wait_until (fixture_get_statistics (fixture, "timer").accepted == count);
  g_assert_cmpuint (count_threads (), <=, initial_thread_count + 30); /* the maximum size of the consumer pool */
  drover_log_set_level (DROVER_LOG_LEVEL_WARN);
  drover_context_force_stop (fixture->context);
  fixture_stop_abandoning (fixture, count);
}

static void
test_long_chain (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new ("camel.threads.virtual.enabled=true", "drover.threadpool.virtual.stack-size=131072", NULL);

  fixture_start (fixture,
                 "- from: {uri: 'direct:deep', steps: [{setBody: {simple: '${body}++'}}, {filter: {simple: '${body} < "
                 "20000', steps: [{multicast: {steps: [{to: 'direct:deep'}]}}]}}]}\n"
                 "- from: {uri: 'direct:in', steps: [{to: 'direct:deep'}, {process: record}]}\n"
                 "- from: {uri: 'direct:endless', steps: [{to: 'direct:endless'}]}\n");
  fixture_send (fixture, "direct:in", "0");
  fixture_assert_recorded (fixture, "20000");

  g_autofree char *error_message = fixture_send_failing (fixture, "direct:endless", "");

  assert_contains (error_message, "route call depth exceeds the limit of 100000");
}

typedef struct
{
  _Atomic int running_count;
  _Atomic int max_running_count;
} ConcurrencyCounter;

static gboolean
measure_concurrency (DroverExchange *exchange, gpointer data, GError **error)
{
  ConcurrencyCounter *counter = data;
  int running_count = atomic_fetch_add (&counter->running_count, 1) + 1;

  g_assert_true (drover_thread_is_virtual ());
  if (running_count > atomic_load (&counter->max_running_count))
    atomic_store (&counter->max_running_count, running_count);
  drover_sleep (500, NULL, NULL);
  atomic_fetch_sub (&counter->running_count, 1);
  return TRUE;
}

static void
test_limit_under_virtual_threads (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.threads.virtual.enabled=true", NULL);
  ConcurrencyCounter counter = { 0 };

  fixture_add_processor (fixture, "measure", measure_concurrency, &counter);
  fixture_start (fixture,
                 "- from: {uri: 'seda:in', steps: [{threads: {poolSize: 2, maxPoolSize: 2}}, {process: measure}, "
                 "{process: record}]}");
  for (int i = 0; i < 200; i++)
    fixture_post (fixture, "seda:in", "");
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 200);
  g_assert_cmpint (atomic_load (&counter.max_running_count), <=, 2);
}

static void
test_synchronous_delay_parks (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new ("camel.threads.virtual.enabled=true", "camel.main.shutdown-suppress-logging-on-timeout=true", NULL);
  guint initial_thread_count = count_threads ();

  fixture_start (fixture,
                 "- from: {uri: 'seda:in?concurrentConsumers=400', steps: [{process: record}, {delay: {constant: 1h, "
                 "asyncDelayed: false}}]}");
  for (int i = 0; i < 400; i++)
    fixture_post (fixture, "seda:in", "");
  wait_until (fixture_get_record_count (fixture) == 400);
  g_assert_cmpuint (count_threads (), <, initial_thread_count + 100 + drover_get_cpu_count ());
  drover_context_force_stop (fixture->context);
  fixture_stop_abandoning (fixture, 400);
}

static void
test_synchronous_consumer (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  fixture_start (fixture,
                 "- from: {uri: 'seda:in?synchronous=true', steps: [{threads: {poolSize: 4}}, {delay: {simple: "
                 "'${body}'}}, {process: record}]}");
  fixture_send (fixture, "seda:in", "30");
  fixture_send (fixture, "seda:in", "10");
  fixture_send (fixture, "seda:in", "0");
  fixture_stop (fixture);
  fixture_assert_recorded (fixture, "30 10 0");
}

static void
test_message_is_not_evaluated (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("secret=hidden", NULL);

  fixture_start (
      fixture,
      "- from: {uri: 'direct:in', steps: [{setBody: {simple: '<${body}>'}}, {log: '${body}'}, {process: record}]}");
  fixture_send (fixture, "direct:in", "${env.HOME}{{secret}}%n\n\033[2J\xff");
  fixture_assert_recorded (fixture, "<${env.HOME}{{secret}}%n\n\033[2J\xff>");
  g_assert_cmpuint (count_log_lines ("<${env.HOME}{{secret}}%n\\n\\u001b[2J\xef\xbf\xbd>"), ==, 1);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/engine/threads-are-named-for-their-source-or-pool", test_thread_names);
  g_test_add_func ("/engine/pool-name-resolves-to-registered-pool-before-profile", test_pool_by_name);
  g_test_add_func ("/engine/full-pool-applies-its-rejection-policy", test_rejection_policies);
  g_test_add_func ("/engine/timer-pauses-and-never-runs-a-rejected-task", test_timer_never_runs_rejected);
  g_test_add_func ("/engine/nested-parallel-steps-finish-on-one-thread", test_nested_parallel);
  g_test_add_func ("/engine/multicast-returns-the-last-result-or-a-failure", test_multicast_result);
  g_test_add_func ("/engine/suspended-exchanges-use-no-thread", test_suspension_uses_no_thread);
  g_test_add_func ("/engine/long-chains-do-not-grow-the-stack", test_long_chain);
  g_test_add_func ("/engine/threads-step-keeps-its-limit-under-virtual-threads", test_limit_under_virtual_threads);
  g_test_add_func ("/engine/synchronous-delay-parks-a-virtual-thread", test_synchronous_delay_parks);
  g_test_add_func ("/engine/synchronous-consumer-keeps-order-across-pools", test_synchronous_consumer);
  g_test_add_func ("/engine/message-text-is-never-evaluated", test_message_is_not_evaluated);
  return g_test_run ();
}
