/* The conformance test cases for a shutdown strategy. */

#include "suite.h"

static const char *strategy_name;

typedef struct
{
  DroverContext *context;
  DroverWorkCounter *counter;
  DroverWork *work;
} StrategyFixture;

static void
strategy_fixture_clear (StrategyFixture *self)
{
  g_clear_pointer (&self->work, drover_work_unref);
  g_object_unref (self->counter);
  g_object_unref (self->context);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StrategyFixture, strategy_fixture_clear)

/* Starts a context with one unit of work in flight. */
static StrategyFixture
start_context (void)
{
  StrategyFixture self = { drover_context_new (), drover_work_counter_new ("work") };

  assert_succeeds (drover_context_set_option (self.context, "drover.shutdown.strategy", strategy_name, &error));
  assert_succeeds (drover_context_add_service (self.context, DROVER_SERVICE (self.counter), &error));
  assert_succeeds (drover_context_start (self.context, &error));
  assert_succeeds (self.work = drover_work_counter_begin (self.counter, "in-flight work", NULL, &error));
  return self;
}

static DroverStatus
get_status (StrategyFixture *self)
{
  return drover_service_get_status (DROVER_SERVICE (self->counter));
}

static void
test_idle (void)
{
  g_auto (StrategyFixture) fixture = start_context ();

  drover_work_end (fixture.work, TRUE);
  assert_succeeds (drover_context_stop (fixture.context, &error));
  g_assert_cmpint (get_status (&fixture), ==, DROVER_STATUS_STOPPED);
}

static void
test_drains (void)
{
  g_auto (StrategyFixture) fixture = start_context ();
  GAsyncResult *result = NULL;

  drover_context_stop_async (fixture.context, NULL, store_result, &result);
  while (result == NULL && get_status (&fixture) == DROVER_STATUS_STARTED)
    g_main_context_iteration (NULL, TRUE);
  while (g_main_context_iteration (NULL, FALSE))
    ;

  g_assert_null (drover_work_counter_begin (fixture.counter, "work after shutdown", NULL, NULL));
  g_assert_true (drover_work_end (fixture.work, TRUE));
  assert_succeeds (drover_context_stop_finish (fixture.context, await_result (&result), &error));
  g_object_unref (result);
}

static void
test_forced (void)
{
  g_auto (StrategyFixture) fixture = start_context ();
  g_autoptr (GError) error = NULL;

  drover_context_force_stop (fixture.context);
  drover_context_stop (fixture.context, &error);
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  g_assert_cmpuint (drover_shutdown_report_get_abandoned (drover_context_get_shutdown_report (fixture.context))->len,
                    ==, 1);
}

static void
test_service_timeout (void)
{
  g_auto (StrategyFixture) fixture = start_context ();
  g_autoptr (GError) error = NULL;

  drover_controller_perform (drover_context_get_controller (fixture.context), "work", DROVER_ACTION_STOP, MILLISECOND,
                             NULL, NULL, &error);
  g_assert_error (error, DROVER_ERROR, DROVER_ERROR_ABANDONED);
  g_assert_true (drover_context_is_ready (fixture.context));
  drover_context_force_stop (fixture.context);
}

void
strategy_add_tests (const char *name)
{
  strategy_name = name;
  add_test_case (name, "stop/an-idle-context-stops-cleanly", test_idle);
  add_test_case (name, "stop/the-intake-closes-and-work-in-flight-finishes", test_drains);
  add_test_case (name, "stop/a-forced-shutdown-completes-and-reports-abandoned-work", test_forced);
  add_test_case (name, "stop/one-service-stops-within-its-own-timeout", test_service_timeout);
}
