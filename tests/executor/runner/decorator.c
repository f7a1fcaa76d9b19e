/* Factories that wrap others, their thread hooks, and their options in a profile. */

#include "pool-support.h"

static _Atomic int push_count, start_count, stop_count;
static _Atomic guint used_index_mask;
static thread_local gboolean has_started;

G_DECLARE_FINAL_TYPE (CountingRunner, counting_runner, COUNTING, RUNNER, DroverRunnerDecorator)

struct _CountingRunner
{
  DroverRunnerDecorator parent_instance;
};

G_DEFINE_FINAL_TYPE (CountingRunner, counting_runner, DROVER_TYPE_RUNNER_DECORATOR)

static void
count_push (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  push_count++;
  DROVER_RUNNER_CLASS (counting_runner_parent_class)->push (runner, task, sequence);
}

static void
counting_runner_class_init (CountingRunnerClass *klass)
{
  DROVER_RUNNER_CLASS (klass)->push = count_push;
}

static void
counting_runner_init (CountingRunner *self)
{
}

G_DECLARE_FINAL_TYPE (CountingFactory, counting_factory, COUNTING, FACTORY, GObject)

struct _CountingFactory
{
  GObject parent_instance;
  char *delegate_name;
};

static char *
dup_delegate_name (DroverThreadPoolFactory *factory)
{
  return g_strdup (COUNTING_FACTORY (factory)->delegate_name);
}

static DroverRunner *
decorate_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, DroverRunner *delegate,
                 GError **error)
{
  return g_object_new (counting_runner_get_type (), "delegate", delegate, NULL);
}

static void
on_thread_start (DroverThreadPoolFactory *factory, DroverRunner *runner, guint index)
{
  has_started = TRUE;
  used_index_mask |= 1U << index;
  start_count++;
}

static void
on_thread_stop (DroverThreadPoolFactory *factory, DroverRunner *runner, guint index)
{
  g_assert_true (has_started);
  stop_count++;
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->dup_delegate_name = dup_delegate_name;
  iface->decorate_runner = decorate_runner;
  iface->on_thread_start = on_thread_start;
  iface->on_thread_stop = on_thread_stop;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (CountingFactory, counting_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
get_property (GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  g_value_set_string (value, COUNTING_FACTORY (object)->delegate_name);
}

static void
set_property (GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  g_free (COUNTING_FACTORY (object)->delegate_name);
  COUNTING_FACTORY (object)->delegate_name = g_value_dup_string (value);
}

static void
finalize_factory (GObject *object)
{
  g_free (COUNTING_FACTORY (object)->delegate_name);
  G_OBJECT_CLASS (counting_factory_parent_class)->finalize (object);
}

static void
counting_factory_class_init (CountingFactoryClass *klass)
{
  G_OBJECT_CLASS (klass)->get_property = get_property;
  G_OBJECT_CLASS (klass)->set_property = set_property;
  G_OBJECT_CLASS (klass)->finalize = finalize_factory;
  g_object_class_install_property (G_OBJECT_CLASS (klass), 1,
                                   g_param_spec_string ("delegate", NULL, NULL, NULL, G_PARAM_READWRITE));
}

static void
counting_factory_init (CountingFactory *self)
{
}

static DroverExecutorManager *
create_manager (const char *delegate_name)
{
  DroverExecutorManager *manager = manager_new ("counting");
  g_autoptr (DroverThreadPoolFactory) factory =
      g_object_new (counting_factory_get_type (), "delegate", delegate_name, NULL);

  drover_executor_manager_register_factory (manager, "counting", factory);
  push_count = start_count = stop_count = 0;
  used_index_mask = 0;
  return manager;
}

static gpointer
submit_nested_task (gpointer pool, GError **error)
{
  Probe probe = { 0 };

  submit_and_wait (pool, probe_call, &probe);
  return NULL;
}

static void
test_sees_every_push (gconstpointer delegate_name)
{
  DroverExecutorManager *manager = create_manager (delegate_name);
  g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 2);

  submit_and_wait (pool, submit_nested_task, pool);
  shut_down_and_wait (pool);
  g_assert_cmpint (push_count, ==, 2);
  g_assert_cmpstr (drover_executor_get_factory_name (pool), ==, "counting");
  drain_and_unref_manager (manager);
}

static void
assert_thread_started (gpointer data)
{
  g_assert_true (has_started);
}

static void
test_thread_hooks (void)
{
  DroverExecutorManager *manager = create_manager ("pinned");
  g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 3);
  Probe probe = { 0 };

  /* The timer thread is not a worker. */
  g_autoptr (DroverFuture) timer = schedule_probe (pool, MILLISECOND, &probe);

  execute_task (pool, assert_thread_started, NULL);
  await_future (timer);
  wait_until (start_count >= 3);
  shut_down_and_wait (pool);

  g_assert_false (has_started);
  g_assert_cmpint (start_count, ==, 3);
  g_assert_cmpint (stop_count, ==, 3);
  g_assert_cmpuint (used_index_mask, ==, 0b111);
  drain_and_unref_manager (manager);
}

static DroverExecutor *
create_pool_with_option (DroverExecutorManager *manager, const char *key, const char *value, GError **error)
{
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (NULL, "pool-size", 3, NULL);

  drover_thread_pool_profile_set_plugin_option (profile, "counting", key, value);
  return drover_executor_manager_create_pool_from_profile (manager, "test", profile, error);
}

static void
test_profile_options (void)
{
  static const char *const invalid_options[][3] = {
    { "delegat", "fixed", "did you mean \"delegate\"" },
    { "delegate", "fixd", "did you mean \"fixed\"" },
    { "delegate", "counting", "its own delegate" },
  };
  DroverExecutorManager *manager = create_manager ("platform");
  g_autoptr (DroverExecutor) fixed_pool = create_pool_with_option (manager, "delegate", "fixed", NULL);
  g_autoptr (DroverExecutor) platform_pool = pool_new (manager, "pool-size", 3);

  g_assert_cmpuint (get_pool_counters (fixed_pool).threads, ==, 3);
  g_assert_cmpuint (get_pool_counters (platform_pool).threads, ==, 0);
  configure_pool (fixed_pool, "pool-size", 4);
  g_assert_cmpuint (get_pool_counters (fixed_pool).threads, ==, 4);

  for (gsize i = 0; i < G_N_ELEMENTS (invalid_options); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (create_pool_with_option (manager, invalid_options[i][0], invalid_options[i][1], &error));
      assert_contains (error->message, invalid_options[i][2]);
    }

  drain_and_unref_manager (manager);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_data_func ("/decorator/sees-every-push/platform", "platform", test_sees_every_push);
  g_test_add_data_func ("/decorator/sees-every-push/work-stealing", "work-stealing", test_sees_every_push);
  g_test_add_func ("/decorator/thread-hooks", test_thread_hooks);
  g_test_add_func ("/decorator/profile-options", test_profile_options);
  return g_test_run ();
}
