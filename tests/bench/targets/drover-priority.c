/* The benchmark target for the `priority` factory, through the public API. */

#include "priority.h"

#include <drover/drover.h>

static DroverExecutorManager *manager;
static DroverExecutor *pool;
static DroverTaskFunc pool_task;
static DroverTaskOptions *options;

void
priority_pool_open (int workers, void (*task) (gpointer data))
{
  g_autoptr (GError) error = NULL;
  g_autoptr (DroverThreadPoolProfile) profile = drover_thread_pool_profile_build (
      "bench", "factory", "priority", "pool-size", workers, "max-pool-size", workers, "max-queue-size", -1, NULL);

  pool_task = task;
  pool = drover_executor_manager_create_pool_from_profile (manager, "bench", profile, &error);
  bench_check (pool != NULL, &error);
}

void
priority_pool_submit (int priority, gpointer data)
{
  GError *error = NULL;

  drover_task_options_set_priority (options, priority);
  if (!drover_executor_execute_with_options (pool, options, pool_task, data, NULL, &error))
    bench_check (FALSE, &error);
}

void
priority_pool_close (void)
{
  g_autoptr (GError) error = NULL;

  drover_executor_shutdown (pool);
  bench_check (drover_executor_await_termination (pool, -1, NULL, &error), &error);
  g_clear_object (&pool);
}

int
main (void)
{
  g_autoptr (DroverPluginLoader) loader = drover_plugin_loader_new ();

  manager = drover_executor_manager_new (loader);
  options = drover_task_options_new ();
  return bench_serve ("Drover " DROVER_VERSION, priority_workloads, NULL);
}
