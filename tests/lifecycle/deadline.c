/* The deadline of a shutdown holds, whatever its strategy, its services and its main context do. */

#include "route-fixture.h"

#include <glib-unix.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHORT_TIMEOUT "camel.main.shutdown-timeout=50", "drover.shutdown.time-unit=milliseconds"
#define LONG_TIMEOUT "camel.main.shutdown-timeout=100000"
#define QUEUE_ROUTE "- route: {id: work, from: {uri: 'seda:work', steps: [{process: await_latch}]}}\n"

/* A strategy that never concludes, and a service that only counts its pending work. Both call `block`, if it is set:
 * in `shut_down` and in `stop`. */
G_DECLARE_FINAL_TYPE (TestStub, test_stub, TEST, STUB, GObject)

struct _TestStub
{
  GObject parent_instance;
  void (*block) (TestStub *self);
  DroverShutdown *shutdown;
  guint pending_count;
  guint query_count;
};

static gboolean
stop_stub (DroverService *service, GError **error)
{
  if (TEST_STUB (service)->block != NULL)
    TEST_STUB (service)->block (TEST_STUB (service));
  return TRUE;
}

static void
shut_down (DroverShutdownStrategy *strategy, DroverShutdown *shutdown)
{
  stop_stub (DROVER_SERVICE (strategy), NULL);
}

static guint
get_pending (DroverShutdownAware *aware)
{
  TEST_STUB (aware)->query_count++;
  return TEST_STUB (aware)->pending_count;
}

static void
prepare (DroverShutdownAware *aware, DroverShutdown *shutdown)
{
  TEST_STUB (aware)->shutdown = shutdown;
}

static void
strategy_init (DroverShutdownStrategyInterface *iface)
{
  iface->shut_down = shut_down;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->stop = stop_stub;
}

static void
aware_init (DroverShutdownAwareInterface *iface)
{
  iface->get_pending = get_pending;
  iface->prepare = prepare;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (TestStub, test_stub, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_STRATEGY, strategy_init)
                                   G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                                       G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, aware_init))

static void
test_stub_class_init (TestStubClass *klass)
{
}

static void
test_stub_init (TestStub *self)
{
}

static TestStub *
add_stub_service (RouteFixture *fixture)
{
  TestStub *service = g_object_new (test_stub_get_type (), NULL);

  g_assert_true (drover_context_add_service (fixture->context, DROVER_SERVICE (service), NULL));
  return service;
}

static TestStub *
set_stub_strategy (RouteFixture *fixture)
{
  TestStub *strategy = g_object_new (test_stub_get_type (), NULL);

  drover_context_set_shutdown_strategy (fixture->context, DROVER_SHUTDOWN_STRATEGY (strategy));
  return strategy;
}

static void
start_with_queued_messages (RouteFixture *fixture, guint count)
{
  fixture_start (fixture, QUEUE_ROUTE);
  for (guint i = 0; i < count; i++)
    fixture_send (fixture, "seda:work", "message");
  wait_for_entered (fixture, 1);
}

static void
test_strategy_never_concludes (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new ("camel.main.shutdown-timeout=50", NULL);
  g_autoptr (TestStub) strategy = set_stub_strategy (fixture);

  /* One option precedes the strategy, and one follows it. */
  g_assert_true (drover_context_set_option (fixture->context, "drover.shutdown.time-unit", "milliseconds", NULL));
  start_with_queued_messages (fixture, 3);
  fixture_stop_abandoning (fixture, 3);
}

static void
block_until_stopped (TestStub *self)
{
  while (count_log_lines ("Stopped in") == 0)
    g_usleep (1000);
}

static void
test_strategy_blocks (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, "drover.shutdown.await-termination=900", NULL);
  g_autoptr (TestStub) strategy = set_stub_strategy (fixture);

  strategy->block = block_until_stopped;
  start_with_queued_messages (fixture, 3);
  g_assert_false (drover_context_stop (fixture->context, NULL));
  g_assert_cmpuint (fixture_get_statistics (fixture, "work").abandoned, ==, 3);
  g_assert_cmpuint (count_log_lines ("has not returned: "), ==, 1);
}

static void
block_until_cancelled (TestStub *self)
{
  g_assert_false (drover_sleep (G_TIME_SPAN_HOUR, drover_shutdown_get_cancellable (self->shutdown), NULL));
}

static void
test_blocked_stop_is_cancelled (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, NULL);
  g_autoptr (TestStub) service = add_stub_service (fixture);

  service->block = block_until_cancelled;
  fixture_start (fixture, "");
  drover_context_stop (fixture->context, NULL);
  g_assert_cmpint (drover_service_get_status (DROVER_SERVICE (service)), ==, DROVER_STATUS_STOPPED);
  g_assert_cmpuint (count_log_lines ("has not returned"), ==, 0);
}

static void
block_forever (TestStub *self)
{
  for (;;)
    pause ();
}

static void
print_stopped (DroverContext *context, DroverShutdownReport *report)
{
  g_printerr ("stopped, forced=%d\n", drover_shutdown_report_was_forced (report));
}

static void
test_blocked_stop_ends_process (void)
{
  if (!g_test_subprocess ())
    {
      g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
      g_test_trap_assert_failed ();
      g_test_trap_assert_stderr ("*stopped, forced=1\n");
      return;
    }

  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, "drover.shutdown.await-termination=10", NULL);
  g_autoptr (TestStub) service = add_stub_service (fixture);

  service->block = block_forever;
  g_signal_connect (fixture->context, "stopped", G_CALLBACK (print_stopped), NULL);
  drover_context_handle_signals (fixture->context);
  kill (getpid (), SIGTERM);
  drover_context_run (fixture->context, NULL);
}

static void
test_signal_without_main_loop (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, NULL);

  fixture_start (fixture, "- from: {uri: 'direct:slow', steps: [{delay: {constant: 1h}}]}");
  drover_context_handle_signals (fixture->context);

  g_autoptr (DroverFuture) sent = fixture_send_async (fixture, "direct:slow", "message", DROVER_UNTIL_ROUTED);

  kill (getpid (), SIGTERM);
  g_assert_false (drover_future_wait (sent, -1, NULL, NULL));
  g_assert_false (drover_context_is_ready (fixture->context));
  g_assert_false (drover_context_stop (fixture->context, NULL));
}

static gboolean
ignore_signal (gpointer data)
{
  return G_SOURCE_CONTINUE;
}

static void
test_repeated_signal (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);
  gint64 start_time = g_get_monotonic_time ();

  /* A signal may still be pending when the context restores the default action, so keep another handler. */
  g_unix_signal_add (SIGTERM, ignore_signal, NULL);
  start_with_queued_messages (fixture, 1);
  drover_context_handle_signals (fixture->context);
  wait_until (kill (getpid (), SIGTERM) == 0 && fixture->abandoned->len > 0);
  g_assert_cmpint (g_get_monotonic_time () - start_time, >=, 500 * G_TIME_SPAN_MILLISECOND);
  fixture_stop_abandoning (fixture, 1);
}

static void
test_unnotified_drain (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);
  g_autoptr (TestStub) service = add_stub_service (fixture);

  service->pending_count = 1;
  fixture_start (fixture, "");
  fixture_begin_shutdown (fixture);
  wait_until (service->query_count >= 2);
  service->pending_count = 0;
  fixture_stop (fixture);
}

static void
test_pending_count_is_reported (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (SHORT_TIMEOUT, NULL);
  g_autoptr (TestStub) service = add_stub_service (fixture);
  g_autoptr (GError) error = NULL;

  service->pending_count = 9;
  fixture_start (fixture, "");
  g_assert_false (drover_context_stop (fixture->context, &error));
  g_assert_cmpstr (error->message, ==, "the shutdown was forced, and abandoned 9 work items");
  g_assert_cmpuint (count_log_lines ("by force, with 9 abandoned"), ==, 1);
  g_assert_cmpuint (count_log_lines ("TestStub: 0 completed, 0 failed, 9 abandoned"), ==, 1);
}

static void
abandon_stored_work (DroverContext *context, DroverShutdown *shutdown)
{
  DroverAbandonedWork *work = drover_abandoned_work_new ("TestStub", "secret", NULL, FALSE);

  drover_abandoned_work_set_count (work, 4);
  drover_abandoned_work_mark_stored (work);
  drover_shutdown_abandon (shutdown, work);
}

static void
test_stored_work_is_clean (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (TestStub) service = add_stub_service (fixture);

  g_signal_connect (fixture->context, "stopping", G_CALLBACK (abandon_stored_work), NULL);
  fixture_start (fixture, "");
  g_assert_true (drover_context_stop (fixture->context, NULL));
  g_assert_cmpuint (drover_shutdown_report_get_stored_count (drover_context_get_shutdown_report (fixture->context)), ==,
                    4);
  g_assert_cmpuint (count_log_lines ("0 failed, 4 abandoned (all stored)"), ==, 1);
  g_assert_cmpuint (count_log_lines ("secret"), ==, 0);
}

static void
do_nothing (gpointer data)
{
}

static void
test_late_timer (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);
  g_autoptr (DroverScheduledExecutor) pool = drover_executor_manager_create_scheduled_pool (
      drover_context_get_executor_manager (fixture->context), "timers", NULL, NULL);
  g_autoptr (DroverFuture) early =
      drover_scheduled_executor_schedule (pool, 150 * G_TIME_SPAN_MILLISECOND, do_nothing, NULL, NULL, NULL);
  g_autoptr (DroverFuture) late =
      drover_scheduled_executor_schedule (pool, 9 * G_TIME_SPAN_DAY, do_nothing, NULL, NULL, NULL);

  fixture_stop_abandoning (fixture, 1);
  g_assert_false (drover_shutdown_report_was_forced (drover_context_get_shutdown_report (fixture->context)));
  g_assert_cmpint (drover_future_get_state (early), ==, DROVER_FUTURE_STATE_COMPLETED);
  g_assert_cmpint (drover_future_get_state (late), ==, DROVER_FUTURE_STATE_CANCELLED);
}

static void
test_redelivery_delay_ends (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);

  fixture_start (fixture, "- errorHandler: {deadLetterChannel: {deadLetterUri: 'direct:dead', redeliveryPolicy: {\n"
                          "    maximumRedeliveries: 3, redeliveryDelay: 1h, allowRedeliveryWhileStopping: false}}}\n"
                          "- from: {uri: 'direct:dead', steps: [{process: record}]}\n"
                          "- from: {uri: 'direct:in', steps: [{process: fail}]}\n");
  for (int i = 0; i < 40; i++)
    fixture_post (fixture, "direct:in", "order");
  fixture_stop (fixture);
  g_assert_cmpuint (fixture_get_record_count (fixture), ==, 40);
}

static void
test_forked_child (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);
  g_autoptr (DroverExecutor) pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (fixture->context), "idle", NULL, NULL);
  g_autoptr (GError) error = NULL;
  pid_t child = fork ();
  int status;

  if (child == 0)
    {
      drover_context_stop (fixture->context, &error);
      g_object_unref (fixture->context);
      _exit (!g_error_matches (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN));
    }

  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_cmpint (status, ==, 0);
}

static void
test_forked_child_receives_signals (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);
  int status;

  drover_context_handle_signals (fixture->context);

  pid_t child = fork ();

  if (child == 0)
    {
      raise (SIGTERM);
      _exit (0);
    }

  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_true (WIFSIGNALED (status));
  g_assert_cmpint (WTERMSIG (status), ==, SIGTERM);
}

typedef struct
{
  DroverContext *context;
  DroverFuture *future;
  _Atomic gboolean is_stopped;
} CallbackStop;

static void
stop_from_callback (GObject *source, GAsyncResult *result, gpointer data)
{
  CallbackStop *stop = data;

  g_assert_true (drover_context_stop (stop->context, NULL));
  atomic_store (&stop->is_stopped, TRUE);
  g_main_context_wakeup (NULL);
}

static gpointer
run_callback_thread (gpointer data)
{
  CallbackStop *stop = data;
  g_autoptr (GMainContext) main_context = g_main_context_new ();

  g_main_context_push_thread_default (main_context);
  drover_future_wait_async (stop->future, -1, NULL, stop_from_callback, stop);
  while (!atomic_load (&stop->is_stopped))
    g_main_context_iteration (main_context, TRUE);
  g_main_context_pop_thread_default (main_context);
  return NULL;
}

static gpointer
return_null (gpointer data, GError **error)
{
  return NULL;
}

static void
test_stop_from_callback (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);

  fixture_start (fixture, QUEUE_ROUTE);

  g_autoptr (DroverExecutor) pool =
      drover_executor_manager_create_pool (drover_context_get_executor_manager (fixture->context), "work", NULL, NULL);
  g_autoptr (DroverFuture) future = drover_executor_submit (pool, return_null, NULL, NULL, NULL);
  CallbackStop stop = { fixture->context, future };

  /* This thread runs the shutdown, so the callback's thread only waits for it. */
  g_assert_true (g_main_context_acquire (NULL));

  GThread *thread = g_thread_new ("callback", run_callback_thread, &stop);

  wait_until (atomic_load (&stop.is_stopped));
  g_thread_join (thread);
  g_main_context_release (NULL);
}

static void
store_error (GObject *context, GAsyncResult *result, gpointer error)
{
  drover_context_stop_finish (DROVER_CONTEXT (context), result, error);
}

static void
test_cancelled_wait (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (LONG_TIMEOUT, NULL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  start_with_queued_messages (fixture, 2);
  drover_context_stop_async (fixture->context, cancellable, store_error, &error);
  g_cancellable_cancel (cancellable);
  wait_until (error != NULL);
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_false (drover_context_is_ready (fixture->context));
  fixture_open_latch (fixture);
  fixture_stop (fixture);
}

static void
record_stop (DroverRoute *route, DroverStatus status, gpointer order)
{
  if (status == DROVER_STATUS_STOPPED)
    g_string_append (order, drover_route_get_id (route));
}

static void
test_startup_and_shutdown_order_options (void)
{
  g_autoptr (GString) order = g_string_new (NULL);
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (TestStub) service = add_stub_service (fixture);

  g_assert_true (
      drover_context_load_text (fixture->context, "routes.xml",
                                "<camelContext autoStartup='false' shutdownRoutesInReverseOrder='false'>"
                                "<route id='a'><from uri='direct:a'/><log message='a'/></route>"
                                "<route id='b'><from uri='direct:b'/><log message='b'/></route></camelContext>",
                                NULL));
  fixture_start (fixture, "");
  g_assert_cmpint (drover_service_get_status (DROVER_SERVICE (service)), ==, DROVER_STATUS_STARTED);
  for (const char *const *id = (const char *const[]){ "a", "b", NULL }; *id != NULL; id++)
    {
      g_autoptr (DroverService) route =
          drover_controller_lookup (drover_context_get_controller (fixture->context), *id, NULL);

      g_assert_cmpint (drover_service_get_status (route), ==, DROVER_STATUS_STOPPED);
      g_signal_connect (route, "status-changed", G_CALLBACK (record_stop), order);
      fixture_perform (fixture, *id, DROVER_ACTION_START);
    }
  fixture_stop (fixture);
  g_assert_cmpstr (order->str, ==, "ab");
}

static void
test_getters (void)
{
  g_autoptr (RouteFixture) fixture = fixture_new (NULL);
  g_autoptr (GObject) processor = drover_context_lookup (fixture->context, "record");
  DroverTally statistics;

  g_assert_true (DROVER_IS_PROCESSOR (processor));
  g_assert_null (drover_context_lookup (fixture->context, "missing"));
  start_with_queued_messages (fixture, 3);

  g_autoptr (DroverRoute) route =
      DROVER_ROUTE (drover_controller_lookup (drover_context_get_controller (fixture->context), "work", NULL));

  drover_route_get_statistics (route, &statistics);
  g_assert_cmpuint (statistics.accepted, ==, 1);
  g_assert_cmpuint (drover_route_get_in_flight (route), ==, 1);
  g_assert_cmpuint (drover_route_get_queued (route), ==, 2);
  g_assert_nonnull (strstr (drover_route_get_source (route), "work"));
  g_assert_null (drover_route_dup_health_error (route));
  fixture_open_latch (fixture);
}

int
main (int argc, char **argv)
{
  fixture_test_init (&argc, &argv);
  g_test_add_func ("/deadline/forked-child-does-not-wait", test_forked_child);
  g_test_add_func ("/deadline/forces-a-strategy-that-never-concludes", test_strategy_never_concludes);
  g_test_add_func ("/deadline/takes-over-from-a-blocked-strategy", test_strategy_blocks);
  g_test_add_func ("/deadline/cancels-a-blocked-stop", test_blocked_stop_is_cancelled);
  g_test_add_func ("/deadline/ends-the-process-if-a-stop-never-returns", test_blocked_stop_ends_process);
  g_test_add_func ("/deadline/service-need-not-notify", test_unnotified_drain);
  g_test_add_func ("/deadline/reports-a-pending-count", test_pending_count_is_reported);
  g_test_add_func ("/deadline/stored-work-is-clean", test_stored_work_is_clean);
  g_test_add_func ("/deadline/late-timer-is-abandoned-without-force", test_late_timer);
  g_test_add_func ("/deadline/shutdown-ends-redelivery-delays", test_redelivery_delay_ends);
  g_test_add_func ("/deadline/cancellable-ends-only-the-wait", test_cancelled_wait);
  g_test_add_func ("/context/auto-startup-and-shutdown-order-options", test_startup_and_shutdown_order_options);
  g_test_add_func ("/context/registry-and-route-getters", test_getters);
  g_test_add_func ("/context/stop-does-not-wait-for-the-callback-that-requests-it", test_stop_from_callback);
  g_test_add_func ("/signals/end-a-forked-child", test_forked_child_receives_signals);
  g_test_add_func ("/signals/need-no-main-loop", test_signal_without_main_loop);
  g_test_add_func ("/signals/force-only-after-500-ms", test_repeated_signal);
  return g_test_run ();
}
