/* What a factory, the log and a shutdown's report see of a task's options and task-local values. */

#include "pool-support.h"

static GString *priorities;

static void
push_task (gpointer queue, const DroverTask *task, guint64 sequence)
{
  g_string_append_printf (priorities, "%d", drover_task_options_get_priority (drover_task_get_options (task)));
  g_async_queue_push (queue, drover_task_copy (task));
}

static DroverPop
pop_task (gpointer queue, gpointer worker, DroverTask *task)
{
  g_autofree DroverTask *copy = g_async_queue_try_pop (queue);

  if (copy == NULL)
    return DROVER_POP_EMPTY;

  *task = *copy;
  return DROVER_POP_TAKEN;
}

static gboolean
has_pending (gpointer queue, guint64 submitted_count)
{
  return g_async_queue_length (queue) > 0;
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  static const DroverQueueOps ops = { push_task, pop_task, has_pending, (GDestroyNotify) g_async_queue_unref };

  return drover_thread_runner_new (&ops, g_async_queue_new (), FALSE);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->create_runner = create_runner;
}

G_DECLARE_FINAL_TYPE (RecordingFactory, recording_factory, RECORDING, FACTORY, GObject)

struct _RecordingFactory
{
  GObject parent_instance;
};

G_DEFINE_FINAL_TYPE_WITH_CODE (RecordingFactory, recording_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
recording_factory_class_init (RecordingFactoryClass *klass)
{
}

static void
recording_factory_init (RecordingFactory *self)
{
}

static void
test_priority_reaches_queue (void)
{
  DroverExecutorManager *manager = manager_new ("platform");
  g_autoptr (GObject) factory = g_object_new (recording_factory_get_type (), NULL);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  Probe probe = { 0 };

  priorities = g_string_new (NULL);
  drover_executor_manager_register_factory (manager, "recording", DROVER_THREAD_POOL_FACTORY (factory));

  g_autoptr (DroverExecutor) pool = pool_new (manager, "factory", "recording");

  execute_probe (pool, &probe);
  drover_task_options_set_priority (options, 1);
  drover_executor_execute_with_options (pool, options, probe_run, &probe, NULL, NULL);
  drover_task_options_set_priority (options, 2);
  drover_executor_offer_with_options (pool, options, probe_run, &probe, NULL, NULL);
  drover_task_options_set_priority (options, 3);
  drover_executor_enqueue_with_options (pool, options, probe_run, &probe, NULL, NULL);
  drover_task_options_set_priority (options, 4);
  drover_future_unref (drover_executor_try_submit (pool, options, probe_call, &probe, NULL, NULL, NULL));
  drover_task_options_set_priority (options, 5);
  drover_future_unref (drover_scheduled_executor_schedule_with_options (
      DROVER_SCHEDULED_EXECUTOR (pool), options, DROVER_PLACEMENT_ANYWHERE, 1, DROVER_REPEAT_NEVER, 0, probe_run,
      &probe, NULL, NULL));

  drain_and_unref_manager (manager);
  g_assert_cmpstr (priorities->str, ==, "012345");
  g_string_free (priorities, TRUE);
}

static void
test_log_prefix (void)
{
  if (g_test_subprocess ())
    {
      g_autoptr (DroverTaskLocal) trace = drover_task_local_new ("trace");
      g_autoptr (DroverTaskLocal) attempt = drover_task_local_new ("attempt");
      g_autoptr (DroverTaskLocal) secret = drover_task_local_new (NULL);
      GValue number = G_VALUE_INIT;

      g_value_set_int (g_value_init (&number, G_TYPE_INT), 2);
      drover_task_local_set_string (trace, "a\nb");
      drover_task_local_set_string (secret, "password");
      drover_task_local_set_value (attempt, &number);
      drover_log (DROVER_LOG_LEVEL_INFO, "test", "stored");
      return;
    }

  g_test_trap_subprocess (NULL, 0, 0);
  g_test_trap_assert_passed ();
  g_test_trap_assert_stderr ("*{trace=a\\nb, attempt=2} stored*");
}

static void
sleep_until_cancelled (gpointer probe)
{
  probe_run (probe);
  drover_sleep (-1, NULL, NULL);
}

static void
test_forced_stop_names_tasks (void)
{
  static const char *const settings[] = { "drover.shutdown.timeout=1", "drover.shutdown.await-termination=1s", NULL };
  g_autoptr (DroverContext) context = drover_context_new ();
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_autoptr (GString) descriptions = g_string_new (NULL);
  g_auto (Latch) release_latch = latch_new (1);
  Probe probe = { 0 }, stuck_probe = { .release_latch = &release_latch };

  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL);
  g_assert_true (drover_context_load (context, NULL, settings, NULL));

  g_autoptr (DroverExecutor) pool = pool_new (drover_context_get_executor_manager (context), "pool-size", 2);

  drover_task_options_set_name (options, "sleeper");
  drover_executor_execute_with_options (pool, options, sleep_until_cancelled, &probe, NULL, NULL);
  drover_task_options_set_name (options, "stuck");
  drover_executor_execute_with_options (pool, options, probe_run, &stuck_probe, NULL, NULL);
  wait_until (probe.run_count == 1 && stuck_probe.run_count == 1);
  g_assert_false (drover_context_stop (context, NULL));

  GPtrArray *abandoned = drover_shutdown_report_get_abandoned (drover_context_get_shutdown_report (context));

  g_assert_cmpuint (abandoned->len, ==, 2);
  for (guint i = 0; i < abandoned->len; i++)
    g_string_append (descriptions, drover_abandoned_work_get_description (abandoned->pdata[i]));
  assert_contains (descriptions->str, ": \"sleeper\" in test-task-options+0x");
  assert_contains (descriptions->str, "still running: \"stuck\" in ");
  assert_contains (descriptions->str, ", waiting for ");

  latch_count_down (&release_latch);
  shut_down_and_wait (pool);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/task/a-priority-reaches-the-queue-from-every-submission", test_priority_reaches_queue);
  g_test_add_func ("/task/named-values-are-logged-and-escaped", test_log_prefix);
  g_test_add_func ("/task/a-forced-stop-names-its-tasks", test_forced_stop_names_tasks);
  return g_test_run ();
}
