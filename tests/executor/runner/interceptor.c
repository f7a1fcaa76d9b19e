/* The calls that task interceptors receive, however a task comes to run. */

#include "pool-support.h"

static GMutex events_lock;
static GString *events; /* under `events_lock` */

G_DECLARE_FINAL_TYPE (Recorder, recorder, TEST, RECORDER, GObject)

struct _Recorder
{
  GObject parent_instance;
  const char *name;
};

static void
record_event (const char *subject, const char *event, const char *detail)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&events_lock);

  g_string_append_printf (events, "%s%s%s ", subject, event, detail != NULL ? detail : "");
}

static void
assert_and_clear_events (const char *expected)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&events_lock);

  g_assert_cmpstr (events->str, ==, expected);
  g_string_truncate (events, 0);
}

static gpointer
record_before (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task)
{
  record_event (TEST_RECORDER (self)->name, "<", drover_task_options_get_name (drover_task_get_options (task)));
  return self;
}

static void
record_after (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task, gpointer state,
              const GError *failure)
{
  g_assert_true (state == self);
  record_event (TEST_RECORDER (self)->name, ">", failure != NULL ? failure->message : NULL);
}

static void
record_rejected (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task, gboolean runs_on_caller)
{
  record_event (TEST_RECORDER (self)->name, "!", runs_on_caller ? "caller" : "refused");
}

static void
init_interface (DroverTaskInterceptorInterface *iface)
{
  iface->before = record_before;
  iface->after = record_after;
  iface->rejected = record_rejected;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (Recorder, recorder, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_TASK_INTERCEPTOR, init_interface))

static void
recorder_class_init (RecorderClass *klass)
{
}

static void
recorder_init (Recorder *self)
{
}

static DroverExecutorManager *
create_manager (const char *factory)
{
  static const char *const names[] = { "a", "b" };
  DroverExecutorManager *manager = manager_new (factory);

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    {
      g_autoptr (Recorder) recorder = g_object_new (recorder_get_type (), NULL);

      recorder->name = names[i];
      drover_executor_manager_register_interceptor (manager, names[i], DROVER_TASK_INTERCEPTOR (recorder));
    }

  return manager;
}

static void
run_task (gpointer data)
{
  record_event ("task", "", NULL);
}

static gpointer
fail_task (gpointer data, GError **error)
{
  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_FAILED, "broken");
  return NULL;
}

static gpointer
submit_nested_task (gpointer pool, GError **error)
{
  Probe probe = { 0 };

  g_assert_true (submit_and_wait (pool, probe_call, &probe) == &probe);
  return NULL;
}

static void
test_every_kind_of_task (gconstpointer factory)
{
  DroverExecutorManager *manager = create_manager (factory);
  g_autoptr (DroverExecutor) pool = pool_new (manager, "interceptors", "a, b", "pool-size", 2);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  Probe probe = { 0 };

  execute_task (pool, run_task, NULL);
  wait_until (get_pool_counters (pool).completed == 1);
  assert_and_clear_events ("a< b< task b> a> ");

  drover_task_options_set_name (options, "named");
  g_assert_true (drover_executor_execute_with_options (pool, options, run_task, NULL, NULL, NULL));
  wait_until (get_pool_counters (pool).completed == 2);
  assert_and_clear_events ("a<named b<named task b> a> ");

  g_autoptr (DroverFuture) failed =
      drover_executor_submit_with_options (pool, options, fail_task, NULL, NULL, NULL, NULL);

  g_assert_false (drover_future_wait (failed, TEST_TIMEOUT, NULL, NULL));
  assert_and_clear_events ("a<named b<named b>broken a>broken ");

  submit_and_wait (pool, submit_nested_task, pool);
  assert_and_clear_events ("a< b< a< b< b> a> b> a> ");

  g_autoptr (DroverFuture) timer = schedule_probe (pool, MILLISECOND, &probe);

  await_future (timer);
  assert_and_clear_events ("a< b< b> a> ");
  drain_and_unref_manager (manager);
}

static void
test_rejection (void)
{
  DroverExecutorManager *manager = create_manager (NULL);
  g_autoptr (DroverExecutor) pool =
      pool_new (manager, "interceptors", "a", "pool-size", 1, "max-pool-size", 1, "max-queue-size", 0);
  g_auto (Latch) release_latch = latch_new (1);
  Probe blocker = { .release_latch = &release_latch };

  execute_probe (pool, &blocker);
  wait_until (blocker.run_count == 1);
  execute_task (pool, run_task, NULL);
  assert_and_clear_events ("a< a!caller a< task a> ");

  configure_pool (pool, "rejected-policy", DROVER_REJECTED_POLICY_ABORT);
  g_assert_false (drover_executor_execute (pool, run_task, NULL, NULL, NULL));
  latch_count_down (&release_latch);
  shut_down_and_wait (pool);
  g_assert_null (drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (pool), 0, run_task, NULL, NULL, NULL));
  assert_and_clear_events ("a!refused a> a!refused ");
  drain_and_unref_manager (manager);
}

static void
test_profile_selects (void)
{
  DroverExecutorManager *manager = create_manager (NULL);
  g_autoptr (DroverThreadPoolProfile) misspelt =
      drover_thread_pool_profile_build (NULL, "interceptors", "a,tracng", NULL);
  g_autoptr (GError) error = NULL;
  Probe probe = { 0 };

  g_object_set (drover_executor_manager_get_default_profile (manager), "interceptors", "b,tracing", NULL);

  g_autoptr (DroverExecutor) inheriting_pool = pool_new (manager, "pool-size", 1);
  g_autoptr (DroverExecutor) plain_pool = pool_new (manager, "interceptors", "");

  submit_and_wait (inheriting_pool, probe_call, &probe);
  submit_and_wait (plain_pool, probe_call, &probe);
  assert_and_clear_events ("b< b> ");

  g_assert_null (drover_executor_manager_create_pool_from_profile (manager, "test", misspelt, &error));
  assert_contains (error->message, "did you mean \"tracing\"");
  drain_and_unref_manager (manager);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  events = g_string_new (NULL);
  g_test_add_data_func ("/interceptor/every-kind-of-task/platform", "platform", test_every_kind_of_task);
  g_test_add_data_func ("/interceptor/every-kind-of-task/work-stealing", "work-stealing", test_every_kind_of_task);
  g_test_add_data_func ("/interceptor/every-kind-of-task/virtual", "virtual", test_every_kind_of_task);
  g_test_add_func ("/interceptor/rejection", test_rejection);
  g_test_add_func ("/interceptor/profile-selects", test_profile_selects);
  return g_test_run ();
}
