/* Tests the extension points: a manager subclass, a custom factory and runner, and a plugin's DroverThreadOps. */

#include "../../tools/conformance/pool/pool-support.h"

/* A runner with no thread, whose tasks the test runs explicitly. Its limit is two tasks. */

G_DECLARE_FINAL_TYPE (ManualRunner, manual_runner, MANUAL, RUNNER, DroverRunner)

struct _ManualRunner
{
  DroverRunner parent_instance;
  GQueue tasks;
  int stop_count;
};

G_DEFINE_FINAL_TYPE (ManualRunner, manual_runner, DROVER_TYPE_RUNNER)

static void
configure_runner (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  drover_runner_set_limit (runner, 2, drover_thread_pool_profile_get_keep_alive_microseconds (profile));
}

static void
push_task (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  g_assert_cmpuint (sequence + 1, ==, drover_runner_get_issued (runner));
  g_queue_push_tail (&MANUAL_RUNNER (runner)->tasks, drover_task_copy (task));
}

static gboolean
take_back (DroverRunner *runner, DroverTask *task)
{
  DroverTask *copy = g_queue_pop_head (&MANUAL_RUNNER (runner)->tasks);

  if (copy == NULL)
    return FALSE;

  *task = *copy;
  drover_task_free (copy);
  return TRUE;
}

static void
stop_runner (DroverRunner *runner)
{
  MANUAL_RUNNER (runner)->stop_count++;
}

static void
manual_runner_class_init (ManualRunnerClass *klass)
{
  klass->parent_class.configure = configure_runner;
  klass->parent_class.push = push_task;
  klass->parent_class.take_back = take_back;
  klass->parent_class.stop = stop_runner;
}

static void
manual_runner_init (ManualRunner *self)
{
}

static void
run_next_task (DroverRunner *runner)
{
  DroverTask task;

  g_assert_true (take_back (runner, &task));
  drover_runner_run (runner, &task);
}

/* Its factory, which declines daemon=false, and fails without setting an error for a pool-size of 13. */

G_DECLARE_FINAL_TYPE (ManualFactory, manual_factory, MANUAL, FACTORY, GObject)

struct _ManualFactory
{
  GObject parent_instance;
};

static DroverRunner *last_runner;

static gboolean
declines (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  return !drover_thread_pool_profile_get_daemon (profile);
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  last_runner =
      drover_thread_pool_profile_get_pool_size (profile) != 13 ? g_object_new (manual_runner_get_type (), NULL) : NULL;
  return last_runner;
}

static void
init_factory_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->declines = declines;
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (ManualFactory, manual_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_factory_interface))

static void
manual_factory_class_init (ManualFactoryClass *klass)
{
}

static void
manual_factory_init (ManualFactory *self)
{
}

static DroverExecutorManager *
manual_manager_new (void)
{
  DroverExecutorManager *manager = manager_new (NULL);
  g_autoptr (DroverThreadPoolFactory) factory = g_object_new (manual_factory_get_type (), NULL);

  drover_executor_manager_register_factory (manager, "virtual", factory);
  g_object_set (manager, "virtual-threads", TRUE, NULL);
  return manager;
}

static void
test_factory (void)
{
  DroverExecutorManager *manager = manual_manager_new ();
  g_autoptr (DroverExecutor) accepted = pool_new (manager, "daemon", TRUE);
  g_autoptr (DroverExecutor) declined = pool_new (manager, "daemon", FALSE);
  g_autoptr (DroverThreadPoolProfile) failing_profile = drover_thread_pool_profile_build (NULL, "pool-size", 13, NULL);
  g_autoptr (GError) error = NULL;

  g_assert_cmpstr (drover_executor_get_factory_name (accepted), ==, "virtual");
  g_assert_cmpstr (drover_executor_get_factory_name (declined), ==, "platform");
  g_assert_null (drover_executor_manager_create_pool_from_profile (manager, "test", failing_profile, &error));
  assert_contains (error->message, "ManualFactory");
  drain_and_unref_manager (manager);
}

static void
test_runner (void)
{
  DroverExecutorManager *manager = manual_manager_new ();
  g_autoptr (DroverExecutor) pool =
      pool_new (manager, "keep-alive-time", (gint64) 3, "time-unit", DROVER_TIME_UNIT_MILLISECONDS, "rejected-policy",
                DROVER_REJECTED_POLICY_ABORT);
  gint64 start = g_get_monotonic_time ();
  Probe probe = { 0 };

  execute_probe (pool, &probe);
  execute_probe (pool, &probe);
  g_assert_false (drover_runner_try_suspend (last_runner));
  g_assert_false (drover_executor_execute (pool, probe_run, &probe, NULL, NULL));
  g_assert_cmpint (g_get_monotonic_time () - start, >=, 3 * MILLISECOND);

  run_next_task (last_runner);
  drover_runner_retain (last_runner);
  drover_executor_shutdown (pool);
  g_assert_cmpint (MANUAL_RUNNER (last_runner)->stop_count, ==, 0);
  run_next_task (last_runner);
  g_assert_cmpint (MANUAL_RUNNER (last_runner)->stop_count, ==, 1);
  g_assert_false (drover_executor_is_terminated (pool));
  drover_runner_release (last_runner);
  g_assert_true (drover_executor_is_terminated (pool));
  g_assert_cmpuint (get_pool_counters (pool).completed, ==, 2);
  drain_and_unref_manager (manager);
}

/* A mock virtual thread. Parking it runs the pool's next task on its carrier. */

static DroverThread *carrier;
static int park_count, unpark_count, platform_call_count;

static void
park_thread (DroverThread *thread, gint64 deadline)
{
  park_count++;
  drover_thread_set_current (carrier);
  run_next_task (last_runner);
  drover_thread_set_current (thread);
}

static void
unpark_thread (DroverThread *thread)
{
  unpark_count++;
}

static void
call_on_platform_thread (DroverThread *thread, void (*func) (gpointer), gpointer data)
{
  platform_call_count++;
  drover_thread_set_current (carrier);
  func (data);
  drover_thread_set_current (thread);
}

static void
test_parking (void)
{
  static const DroverThreadOps ops = { park_thread, unpark_thread, call_on_platform_thread };
  DroverExecutorManager *manager = manual_manager_new ();
  g_autoptr (DroverExecutor) pool = pool_new (manager, "rejected-policy", DROVER_REJECTED_POLICY_BLOCK);
  DroverThreadStorage storage;
  DroverThread *fiber = drover_thread_init (&storage, &ops);
  Probe probe = { 0 };

  carrier = drover_thread_get_current ();
  drover_thread_set_current (fiber);
  g_assert_true (drover_thread_is_virtual ());

  /* Waits for a future, for capacity in a full pool, and for termination. */
  submit_and_wait (pool, probe_call, &probe);
  drover_future_unref (
      drover_executor_submit_full (pool, DROVER_PLACEMENT_PLATFORM_THREAD, probe_call, &probe, NULL, NULL, NULL));
  run_next_task (last_runner);
  g_assert_true (platform_call_count == 1 && probe.thread == carrier);
  for (int i = 0; i < 3; i++)
    execute_probe (pool, &probe);
  g_assert_true (park_count == 2 && unpark_count == 2);
  shut_down_and_wait (pool);
  g_assert_true (park_count == 4 && unpark_count == 3);

  drover_thread_set_current (carrier);
  drover_thread_clear (fiber);
  drain_and_unref_manager (manager);
}

/* A manager that allows no pool more than two threads. */

G_DECLARE_FINAL_TYPE (LimitingManager, limiting_manager, LIMITING, MANAGER, DroverExecutorManager)

struct _LimitingManager
{
  DroverExecutorManager parent_instance;
};

G_DEFINE_FINAL_TYPE (LimitingManager, limiting_manager, DROVER_TYPE_EXECUTOR_MANAGER)

static DroverExecutor *
make_pool (DroverExecutorManager *manager, const char *name, DroverThreadPoolProfile *profile, gboolean scheduled,
           GError **error)
{
  g_autoptr (DroverThreadPoolProfile) limited_profile = drover_thread_pool_profile_inherit (profile, NULL);

  g_object_set (limited_profile, "pool-size", 2, "max-pool-size", 2, NULL);
  return DROVER_EXECUTOR_MANAGER_CLASS (limiting_manager_parent_class)
      ->make_pool (manager, name, limited_profile, scheduled, error);
}

static void
limiting_manager_class_init (LimitingManagerClass *klass)
{
  klass->parent_class.make_pool = make_pool;
}

static void
limiting_manager_init (LimitingManager *self)
{
}

static void
test_manager (void)
{
  DroverExecutorManager *manager = g_object_new (limiting_manager_get_type (), NULL);
  g_autoptr (DroverExecutor) pool = drover_executor_manager_create_cached_pool (manager, "test", NULL);
  g_autoptr (DroverThreadPoolProfile) settings = drover_executor_dup_profile (pool);

  g_assert_cmpint (drover_thread_pool_profile_get_max_pool_size (settings), ==, 2);
  drain_and_unref_manager (manager);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/extension/factory-is-used-declines-or-fails", test_factory);
  g_test_add_func ("/extension/runner-sets-its-limit-and-is-stopped-once", test_runner);
  g_test_add_func ("/extension/every-wait-parks-through-the-plugin", test_parking);
  g_test_add_func ("/extension/manager-subclass-overrides-make-pool", test_manager);
  return g_test_run ();
}
