/* The lifecycle of an application's own services, pools and shutdown strategies. */

#include "route-fixture.h"

G_DECLARE_FINAL_TYPE (Spy, spy, TEST, SPY, GObject)

struct _Spy
{
  GObject parent_instance;
  const char *name;
  GString *events;
  guint pending;
  gboolean is_deferred;
  gboolean should_fail_start;
};

static const char *
get_name (DroverService *service)
{
  return TEST_SPY (service)->name;
}

static gboolean
record_event (gpointer spy, const char *event)
{
  g_assert_true (g_main_context_is_owner (NULL) || g_str_equal (event, "start"));
  g_string_append_printf (TEST_SPY (spy)->events, "%s:%s ", event, TEST_SPY (spy)->name);
  return TRUE;
}

static gboolean
start_service (DroverService *service, GError **error)
{
  return !TEST_SPY (service)->should_fail_start && record_event (service, "start");
}

static void
suspend_service (DroverService *service)
{
  record_event (service, "suspend");
}

static gboolean
stop_service (DroverService *service, GError **error)
{
  return record_event (service, "stop");
}

static guint
get_pending (DroverShutdownAware *aware)
{
  return TEST_SPY (aware)->pending;
}

static gboolean
should_defer (DroverShutdownAware *aware)
{
  return TEST_SPY (aware)->is_deferred;
}

static void
prepare_shutdown (DroverShutdownAware *aware, DroverShutdown *shutdown)
{
  record_event (aware, drover_shutdown_is_forced (shutdown) ? "forced" : "prepare");
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->get_name = get_name;
  iface->start = start_service;
  iface->suspend = suspend_service;
  iface->stop = stop_service;
}

static void
aware_init (DroverShutdownAwareInterface *iface)
{
  iface->get_pending = get_pending;
  iface->should_defer = should_defer;
  iface->prepare = prepare_shutdown;
}

/* As a strategy, a spy only calls drover_shutdown_conclude (). */
static void
shut_down (DroverShutdownStrategy *strategy, DroverShutdown *shutdown)
{
  record_event (strategy, "strategy");
  drover_shutdown_conclude (shutdown);
}

static void
strategy_init (DroverShutdownStrategyInterface *iface)
{
  iface->shut_down = shut_down;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (Spy, spy, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                                   G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, aware_init)
                                       G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_STRATEGY, strategy_init))

static void
spy_class_init (SpyClass *klass)
{
}

static void
spy_init (Spy *self)
{
}

/* Returns the spy, which the context owns, or NULL if the controller rejects it. */
static Spy *
add_spy (RouteFixture *fixture, GString *events, const char *name, int order, gboolean auto_startup)
{
  g_autoptr (Spy) spy = g_object_new (spy_get_type (), NULL);

  spy->name = name;
  spy->events = events;
  return drover_controller_add (drover_context_get_controller (fixture->context), DROVER_SERVICE (spy), order,
                                auto_startup, NULL)
             ? spy
             : NULL;
}

static void
test_order (void)
{
  g_autoptr (GString) events = g_string_new (NULL);
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  add_spy (fixture, events, "c", -1, TRUE);
  add_spy (fixture, events, "e", 2000, TRUE);
  add_spy (fixture, events, "b", 7, TRUE);
  add_spy (fixture, events, "d", -1, TRUE);
  add_spy (fixture, events, "idle", 1, FALSE);
  add_spy (fixture, events, "a", 0, TRUE);
  g_assert_null (add_spy (fixture, events, "same order", 7, TRUE));
  g_assert_null (add_spy (fixture, events, "a", -1, TRUE));
  fixture_start (fixture, "");
  fixture_stop (fixture);
  g_assert_cmpstr (events->str, ==,
                   "start:a start:b start:c start:d start:e prepare:e prepare:d prepare:c prepare:b prepare:a "
                   "suspend:e suspend:d suspend:c suspend:b suspend:a stop:e stop:d stop:c stop:b stop:a ");
}

static void
test_failed_start (void)
{
  g_autoptr (GString) events = g_string_new (NULL);
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GError) error = NULL;

  add_spy (fixture, events, "a", -1, TRUE);
  add_spy (fixture, events, "b", -1, TRUE)->should_fail_start = TRUE;
  add_spy (fixture, events, "c", -1, TRUE);
  g_assert_false (drover_context_start (fixture->context, &error));
  assert_contains (error->message, "b did not start");
  g_assert_cmpstr (events->str, ==, "start:a prepare:a suspend:a stop:a ");
  g_assert_false (drover_context_is_ready (fixture->context));
}

static void
test_deferred_service (void)
{
  g_autoptr (GString) events = g_string_new (NULL);
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  Spy *busy = add_spy (fixture, events, "busy", -1, TRUE);

  add_spy (fixture, events, "deferred", -1, TRUE)->is_deferred = TRUE;
  busy->pending = 1;
  fixture_start (fixture, "");
  fixture_begin_shutdown (fixture);
  while (g_main_context_iteration (NULL, FALSE))
    continue;
  g_assert_cmpstr (events->str, ==, "start:busy start:deferred prepare:deferred prepare:busy suspend:busy ");

  g_string_truncate (events, 0);
  busy->pending = 0;
  drover_shutdown_aware_notify_drained (DROVER_SHUTDOWN_AWARE (busy));
  fixture_stop (fixture);
  g_assert_cmpstr (events->str, ==, "suspend:deferred stop:deferred stop:busy ");
}

static void
test_forced_counts_unreported_work (void)
{
  g_autoptr (GString) events = g_string_new (NULL);
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  DroverTally statistics;

  add_spy (fixture, events, "busy", -1, TRUE)->pending = 7;
  fixture_start (fixture, "");
  drover_context_force_stop (fixture->context);
  fixture_stop_abandoning (fixture, 1);
  g_assert_cmpstr (events->str, ==, "start:busy prepare:busy suspend:busy forced:busy stop:busy ");
  g_assert_cmpstr (
      drover_shutdown_report_get_row (drover_context_get_shutdown_report (fixture->context), 1, NULL, &statistics), ==,
      "busy");
  g_assert_cmpuint (statistics.abandoned, ==, 7);
}

static void
test_custom_strategy (void)
{
  g_autoptr (GString) events = g_string_new (NULL);
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);

  drover_context_set_shutdown_strategy (fixture->context,
                                        DROVER_SHUTDOWN_STRATEGY (add_spy (fixture, events, "custom", -1, TRUE)));
  fixture_start (fixture, "- from: {uri: 'seda:work', steps: [{delay: {constant: 5}}, {process: record}]}");
  fixture_send (fixture, "seda:work", "drained");
  fixture_stop (fixture);
  g_assert_cmpstr (events->str, ==, "start:custom strategy:custom prepare:custom suspend:custom stop:custom ");
  fixture_assert_recorded (fixture, "drained");
}

static void
test_work_counter (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (DroverWorkCounter) counter = drover_work_counter_new ("requests");

  g_assert_null (drover_work_counter_begin (counter, "too early", NULL, NULL));
  drover_context_add_service (fixture->context, DROVER_SERVICE (counter), NULL);
  fixture_start (fixture, "");

  g_autoptr (DroverWork) first = drover_work_counter_begin (counter, "first", NULL, NULL);

  fixture_begin_shutdown (fixture);
  g_assert_null (drover_work_counter_begin (counter, "outside", NULL, NULL));

  g_autoptr (DroverWork) child = drover_work_counter_begin (counter, "child", first, NULL);

  g_assert_true (drover_work_end (first, FALSE));
  drover_context_force_stop (fixture->context);
  fixture_stop_abandoning (fixture, 1);
  g_assert_true (g_cancellable_is_cancelled (drover_work_get_cancellable (child)));
  g_assert_false (drover_work_end (child, TRUE));
  g_assert_cmpuint (count_log_lines ("Abandoned in requests: child"), ==, 1);

  DroverTally statistics = fixture_get_statistics (fixture, "requests");

  g_assert_true (statistics.accepted == 2 && statistics.completed == 0 && statistics.failed == 1
                 && statistics.abandoned == 1);
}

/* A chain of 100 tasks, each of which submits the next to the other pool. */
typedef struct
{
  RouteFixture *fixture;
  DroverExecutor *pools[2];
  _Atomic int run_count;
} TaskChain;

static void
run_chained_task (gpointer data)
{
  TaskChain *chain = data;

  atomic_fetch_add (&chain->fixture->entered_count, 1);
  if (drover_future_wait (chain->fixture->latch, -1, NULL, NULL) && atomic_fetch_add (&chain->run_count, 1) < 99)
    g_assert_true (drover_executor_execute (chain->pools[atomic_load (&chain->run_count) % 2], run_chained_task, chain,
                                            NULL, NULL));
}

static void
do_nothing (gpointer data)
{
}

static void
test_pools_drain_together (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  DroverExecutorManager *manager = drover_context_get_executor_manager (fixture->context);
  g_autoptr (DroverExecutor) first = drover_executor_manager_create_pool (manager, "first", NULL, NULL);
  g_autoptr (DroverScheduledExecutor) second =
      drover_executor_manager_create_scheduled_pool (manager, "second", NULL, NULL);
  g_autoptr (DroverFuture) periodic =
      drover_scheduled_executor_schedule_at_fixed_rate (second, 0, 1000, do_nothing, NULL, NULL, NULL);
  TaskChain chain = { fixture, { first, DROVER_EXECUTOR (second) } };

  drover_executor_execute (first, run_chained_task, &chain, NULL, NULL);
  drover_context_stop_async (fixture->context, NULL, NULL, NULL);
  wait_until (!drover_executor_execute (first, do_nothing, NULL, NULL, NULL));
  wait_until (drover_future_get_state (periodic) == DROVER_FUTURE_STATE_CANCELLED);
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpint (chain.run_count, ==, 100);
  g_assert_true (drover_executor_is_terminated (first));
}

static void
test_shutdown_cancels_periodic_tasks (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  DroverExecutorManager *manager = drover_context_get_executor_manager (fixture->context);
  g_autoptr (DroverScheduledExecutor) existing_pool =
      drover_executor_manager_create_scheduled_pool (manager, "a", NULL, NULL);
  g_autoptr (DroverFuture) periodic =
      drover_scheduled_executor_schedule_with_fixed_delay (existing_pool, 0, 1000, do_nothing, NULL, NULL, NULL);

  fixture_start (fixture, "- from: {uri: 'seda:work', steps: [{process: await_latch}]}");
  fixture_send (fixture, "seda:work", "a");
  drover_context_stop_async (fixture->context, NULL, NULL, NULL);
  wait_until (drover_future_get_state (periodic) == DROVER_FUTURE_STATE_CANCELLED);

  g_autoptr (DroverScheduledExecutor) new_pool =
      drover_executor_manager_create_scheduled_pool (manager, "b", NULL, NULL);
  g_autoptr (DroverFuture) one_shot =
      drover_scheduled_executor_schedule (existing_pool, 0, do_nothing, NULL, NULL, NULL);

  g_assert_null (drover_scheduled_executor_schedule_at_fixed_rate (existing_pool, 0, 1, do_nothing, NULL, NULL, NULL));
  g_assert_null (drover_scheduled_executor_schedule_at_fixed_rate (new_pool, 0, 1, do_nothing, NULL, NULL, NULL));
  fixture_open_latch (fixture);
  fixture_stop (fixture);
  g_assert_cmpint (drover_future_get_state (one_shot), ==, DROVER_FUTURE_STATE_COMPLETED);
}

static void
test_forced_reports_tasks (void)
{
  g_autoptr (RouteFixture) fixture =
      fixture_new ("camel.main.shutdown-timeout=20", "drover.shutdown.time-unit=milliseconds", NULL);
  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_single_thread_pool (
      drover_context_get_executor_manager (fixture->context), "one", NULL);
  TaskChain chain = { fixture };
  DroverTally statistics;
  gboolean is_pool;

  for (int i = 0; i < 4; i++)
    drover_executor_execute (pool, run_chained_task, &chain, NULL, NULL);
  wait_for_entered (fixture, 1);

  /* Three tasks never start, and the running one is interrupted. */
  fixture_stop_abandoning (fixture, 4);
  g_assert_true (
      drover_task_get_data (g_value_get_boxed (drover_abandoned_work_get_payload (fixture->abandoned->pdata[0])))
      == &chain);
  g_assert_cmpstr (
      drover_shutdown_report_get_row (drover_context_get_shutdown_report (fixture->context), 1, &is_pool, &statistics),
      ==, "one");
  g_assert_true (is_pool && statistics.accepted == 4 && statistics.abandoned == 4);
}

static gboolean
store_connection (GSocketService *listener, GSocketConnection *connection, GObject *source, gpointer connections)
{
  g_ptr_array_add (connections, g_object_ref (connection));
  return TRUE;
}

static void
test_socket_drain (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GSocketService) listener = g_socket_service_new ();
  g_autoptr (DroverSocketDrain) drain = drover_socket_drain_new ("server", listener);
  g_autoptr (GSocketAddress) any_port = g_inet_socket_address_new_from_string ("127.0.0.1", 0);
  g_autoptr (GSocketAddress) address = NULL;
  g_autoptr (GPtrArray) accepted = g_ptr_array_new_with_free_func (g_object_unref);
  g_autoptr (GPtrArray) clients = g_ptr_array_new_with_free_func (g_object_unref);

  g_assert_true (g_socket_listener_add_address (G_SOCKET_LISTENER (listener), any_port, G_SOCKET_TYPE_STREAM,
                                                G_SOCKET_PROTOCOL_TCP, NULL, &address, NULL));
  g_signal_connect (listener, "incoming", G_CALLBACK (store_connection), accepted);
  drover_context_add_service (fixture->context, DROVER_SERVICE (drain), NULL);
  fixture_start (fixture, "");

  /* The main context has not been iterated, so these connections are in the listen backlog when the shutdown begins. */
  for (int i = 0; i < 6; i++)
    g_ptr_array_add (clients, g_socket_new (G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, NULL));
  for (int i = 0; i < 5; i++)
    g_assert_true (g_socket_connect (clients->pdata[i], address, NULL, NULL));

  fixture_begin_shutdown (fixture);
  wait_until (!g_socket_service_is_active (listener));
  g_assert_cmpuint (accepted->len, ==, 5);
  g_assert_false (g_socket_connect (clients->pdata[5], address, NULL, NULL));
  g_assert_cmpint (fixture_get_status (fixture, "server"), ==, DROVER_STATUS_STOPPING);

  g_ptr_array_set_size (accepted, 0);
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_statistics (fixture, "server").completed, ==, 5);
}

static void
increment_run_count (gpointer count)
{
  atomic_fetch_add ((_Atomic int *) count, 1);
}

static void
test_last_reference_drains (void)
{
  guint iteration_count = get_test_size (100, 1000);
  guint thread_count = count_threads ();
  _Atomic int run_count = 0;

  for (guint i = 1; i <= iteration_count; i++)
    {
      DroverContext *context = drover_context_new ();
      g_autoptr (DroverScheduledExecutor) pool = drover_executor_manager_create_scheduled_pool (
          drover_context_get_executor_manager (context), "pool", NULL, NULL);

      drover_future_unref (drover_scheduled_executor_schedule (pool, 100, increment_run_count, &run_count, NULL, NULL));
      g_object_unref (context);
      g_assert_cmpint (run_count, ==, i);
    }

  wait_until (count_threads () <= thread_count);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/services/start-in-order-and-stop-in-reverse", test_order);
  g_test_add_func ("/services/failed-start-stops-what-had-started", test_failed_start);
  g_test_add_func ("/services/deferred-service-is-suspended-last", test_deferred_service);
  g_test_add_func ("/services/forced-shutdown-counts-unreported-work", test_forced_counts_unreported_work);
  g_test_add_func ("/services/minimal-strategy-loses-no-work", test_custom_strategy);
  g_test_add_func ("/services/work-counter-records-each-outcome-once", test_work_counter);
  g_test_add_func ("/services/pools-drain-together", test_pools_drain_together);
  g_test_add_func ("/services/shutdown-cancels-periodic-tasks", test_shutdown_cancels_periodic_tasks);
  g_test_add_func ("/services/forced-shutdown-reports-queued-tasks", test_forced_reports_tasks);
  g_test_add_func ("/services/socket-drain-empties-the-backlog", test_socket_drain);
  g_test_add_func ("/services/last-reference-drains-and-leaks-no-thread", test_last_reference_drains);
  return g_test_run ();
}
