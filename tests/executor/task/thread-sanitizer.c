/* A program that is built with ThreadSanitizer, on a library that is not: it must report only real races. */

#include <drover/drover.h>
#include <stdatomic.h>

constexpr int TASK_COUNT = 20;

typedef struct
{
  DroverMutex lock;
  DroverChannel *channel;
  int locked_total; /* under `lock` */
  int keyed_total;  /* written only by tasks with one key */
} State;

static State state;
static int racy_value;
static _Atomic gboolean has_task_written;

static gpointer
double_value (gpointer value, GError **error)
{
  drover_sleep (10, NULL, NULL);
  *(int *) value *= 2;
  drover_mutex_lock (&state.lock);
  state.locked_total++;
  drover_mutex_unlock (&state.lock);
  return NULL;
}

static void
send_value (gpointer value)
{
  state.keyed_total += ++*(int *) value;
  drover_channel_send (state.channel, value, -1, NULL, NULL);
}

static DroverExecutor *
create_pool (DroverExecutorManager *manager, const char *factory)
{
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (NULL, "factory", factory, NULL);

  return drover_executor_manager_create_pool_from_profile (manager, "test", profile, NULL);
}

static void
run_correct_program (const char *factory)
{
  g_autoptr (DroverExecutorManager) manager = drover_executor_manager_new (NULL);
  g_autoptr (DroverExecutor) pool = create_pool (manager, factory);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  DroverFuture *futures[TASK_COUNT];
  int values[TASK_COUNT];

  state.channel = drover_channel_new (1, NULL);
  drover_task_options_set_key (options, "total");
  for (int i = 0; i < TASK_COUNT; i++)
    {
      values[i] = 1;
      futures[i] = drover_executor_submit (pool, double_value, &values[i], NULL, NULL);
    }
  for (int i = 0; i < TASK_COUNT; i++)
    {
      drover_future_wait (futures[i], -1, NULL, NULL);
      drover_future_unref (futures[i]);
      values[i]++;
      drover_executor_execute_with_options (pool, options, send_value, &values[i], NULL, NULL);
    }
  for (int i = 0; i < TASK_COUNT; i++)
    g_assert_cmpint (*(int *) drover_channel_receive (state.channel, -1, NULL, NULL), ==, 4);

  drover_executor_manager_drain (manager, -1, NULL, NULL);
  g_assert_cmpint (state.locked_total, ==, TASK_COUNT);
  g_assert_cmpint (state.keyed_total, ==, 4 * TASK_COUNT);
  drover_channel_unref (state.channel);
}

static void
test_correct_program (gconstpointer factory)
{
  if (g_test_subprocess ())
    {
      run_correct_program (factory);
      return;
    }

  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();
  g_test_trap_assert_stderr_unmatched ("*ThreadSanitizer*");
}

static void
write_racy_value (gpointer data)
{
  racy_value++;
  atomic_store_explicit (&has_task_written, TRUE, memory_order_relaxed);
}

static void
test_real_race (void)
{
  if (g_test_subprocess ())
    {
      g_autoptr (DroverExecutorManager) manager = drover_executor_manager_new (NULL);
      g_autoptr (DroverExecutor) pool = create_pool (manager, "platform");

      drover_executor_execute (pool, write_racy_value, NULL, NULL, NULL);
      while (!atomic_load_explicit (&has_task_written, memory_order_relaxed))
        g_thread_yield ();
      racy_value++;
      drover_executor_manager_drain (manager, -1, NULL, NULL);
      g_assert_cmpint (racy_value, ==, 2);
      return;
    }

  g_test_trap_subprocess (NULL, 0, 0);
  g_test_trap_assert_stderr ("*ThreadSanitizer: data race*write_racy_value*");
}

int
main (int argc, char **argv)
{
  static const char *const factories[] = { "platform", "fixed", "work-stealing", "virtual" };

  g_setenv ("G_SLICE", "always-malloc", TRUE);
  g_setenv ("TSAN_OPTIONS", "suppressions=" SUPPRESSION_FILE, TRUE);
  g_test_init (&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (factories); i++)
    {
      g_autofree char *path = g_strconcat ("/thread-sanitizer/reports-no-correct-program/", factories[i], NULL);

      g_test_add_data_func (path, factories[i], test_correct_program);
    }
  g_test_add_func ("/thread-sanitizer/finds-a-real-race", test_real_race);
  return g_test_run ();
}
