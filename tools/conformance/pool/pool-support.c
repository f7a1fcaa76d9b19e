/* Latches, probes and checked wrappers of the executor API, for tests of pools. */

#include "pool-support.h"

Latch
latch_new (int count)
{
  return (Latch){ count, drover_future_new_promise () };
}

void
latch_clear (Latch *self)
{
  drover_future_unref (self->open);
}

void
latch_count_down (gpointer latch)
{
  Latch *self = latch;

  if (atomic_fetch_sub (&self->count, 1) == 1)
    {
      g_autoptr (DroverFuture) open = drover_future_ref (self->open);

      drover_future_resolve (open, NULL, NULL);
    }
}

void
latch_await (Latch *self)
{
  if (drover_future_get_state (self->open) == DROVER_FUTURE_STATE_COMPLETED)
    return;

  g_autoptr (GCancellable) never_cancelled = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  begin_wait ("tasks to count a latch down");
  drover_future_wait (self->open, TEST_TIMEOUT, never_cancelled, &error);
  end_wait ();
  g_assert_no_error (error);
}

void
probe_run (gpointer probe)
{
  Probe *self = probe;
  Latch *release_latch = self->release_latch;
  Latch *started = self->started;

  self->thread = drover_thread_get_current ();
  self->run_count++;
  if (started != NULL)
    latch_count_down (started);
  if (release_latch != NULL)
    latch_await (release_latch);
}

gpointer
probe_call (gpointer probe, GError **error)
{
  probe_run (probe);
  return probe;
}

void
probe_destroy (gpointer probe)
{
  ((Probe *) probe)->destroy_count++;
}

static void
execute_full (DroverExecutor *pool, DroverTaskFunc func, gpointer data, GDestroyNotify destroy)
{
  g_autoptr (GError) error = NULL;
  gboolean accepted = drover_executor_execute (pool, func, data, destroy, &error);

  g_assert_no_error (error);
  g_assert_true (accepted);
}

void
execute_task (DroverExecutor *pool, DroverTaskFunc func, gpointer data)
{
  execute_full (pool, func, data, NULL);
}

void
execute_probe (DroverExecutor *pool, Probe *probe)
{
  execute_full (pool, probe_run, probe, probe_destroy);
}

static DroverFuture *
check_future (DroverFuture *future, GError **error)
{
  g_assert_no_error (*error);
  g_assert_nonnull (future);
  return future;
}

DroverFuture *
submit_task (DroverExecutor *pool, DroverCallFunc func, gpointer data)
{
  GError *error = NULL;

  return check_future (drover_executor_submit (pool, func, data, NULL, &error), &error);
}

DroverFuture *
submit_probe (DroverExecutor *pool, Probe *probe)
{
  GError *error = NULL;

  return check_future (drover_executor_submit (pool, probe_call, probe, probe_destroy, &error), &error);
}

DroverFuture *
schedule_probe (DroverExecutor *pool, gint64 delay, Probe *probe)
{
  DroverScheduledExecutor *scheduled_executor = DROVER_SCHEDULED_EXECUTOR (pool);
  GError *error = NULL;

  return check_future (
      drover_scheduled_executor_schedule (scheduled_executor, delay, probe_run, probe, probe_destroy, &error), &error);
}

gpointer
await_future (DroverFuture *future)
{
  g_autoptr (GError) error = NULL;

  begin_wait ("a submitted task to complete");

  gboolean completed = drover_future_wait (future, TEST_TIMEOUT, NULL, &error);

  end_wait ();
  g_assert_no_error (error);
  g_assert_true (completed);
  return drover_future_get_result (future);
}

gpointer
submit_and_wait (DroverExecutor *pool, DroverCallFunc func, gpointer data)
{
  g_autoptr (DroverFuture) future = submit_task (pool, func, data);

  return await_future (future);
}

void
shut_down_and_wait (DroverExecutor *pool)
{
  g_autoptr (GError) error = NULL;

  begin_wait ("the pool to run its queued tasks and terminate");
  drover_executor_shutdown (pool);
  drover_executor_await_termination (pool, TEST_TIMEOUT, NULL, &error);
  end_wait ();
  g_assert_no_error (error);
  g_assert_true (drover_executor_is_terminated (pool));
}

DroverExecutorCounters
get_pool_counters (DroverExecutor *pool)
{
  DroverExecutorCounters counters;

  drover_executor_get_counters (pool, &counters);
  return counters;
}

void
store_result (GObject *source, GAsyncResult *result, gpointer result_pointer)
{
  *(GAsyncResult **) result_pointer = g_object_ref (result);
}

GAsyncResult *
await_result (GAsyncResult **result_pointer)
{
  begin_wait ("an asynchronous call to complete");
  while (*result_pointer == NULL)
    g_main_context_iteration (NULL, TRUE);
  end_wait ();

  return *result_pointer;
}

DroverExecutorManager *
manager_new (const char *factory)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();
  DroverExecutorManager *manager = drover_executor_manager_new (loader);

  drover_plugin_loader_set_path (loader, TEST_POOL_DIRECTORY);
  g_object_set (manager, "thread-pool-factory", factory, NULL);

  /* On a busy machine a preempted carrier looks pinned, and the warning would abort the test. */
  if (g_strcmp0 (factory, "virtual") == 0)
    g_object_set (drover_executor_manager_get_factory (manager, factory, NULL), "hold-warning", 0, NULL);
  return manager;
}

DroverExecutor *
pool_new_take_profile (DroverExecutorManager *manager, DroverThreadPoolProfile *profile)
{
  g_autoptr (GError) error = NULL;
  DroverExecutor *pool = drover_executor_manager_make_pool (manager, "test", profile, TRUE, &error);

  g_assert_no_error (error);
  g_object_unref (profile);
  return pool;
}

void
configure_pool_take_changes (DroverExecutor *pool, DroverThreadPoolProfile *changes)
{
  g_autoptr (GError) error = NULL;

  drover_executor_configure (pool, changes, &error);
  g_assert_no_error (error);
  g_object_unref (changes);
}

void
drain_and_unref_manager (DroverExecutorManager *manager)
{
  g_autoptr (GError) error = NULL;

  begin_wait ("every pool to run its queued tasks and terminate");
  drover_executor_manager_drain (manager, TEST_TIMEOUT, NULL, &error);
  end_wait ();
  g_assert_no_error (error);
  g_object_unref (manager);
}
