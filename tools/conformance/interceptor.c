/* The conformance test cases for a task interceptor: a pool that lists it behaves like any other. */

#include "suite.h"

static const char *interceptor_name;

static gpointer
fail_task (gpointer data, GError **error)
{
  g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_FAILED, "a deliberate failure");
  return NULL;
}

static void
run_tasks (const char *factory_name)
{
  constexpr int TASK_COUNT = 200;
  DroverExecutorManager *manager = manager_new (factory_name);
  g_autoptr (DroverExecutor) pool =
      pool_new (manager, "interceptors", interceptor_name, "max-queue-size", 1, KEEP_ALIVE_MILLISECONDS (1));
  g_autoptr (DroverFuture) failed = submit_task (pool, fail_task, NULL);
  g_autoptr (GError) error = NULL;
  Probe probe = { 0 };

  drover_future_wait (failed, TEST_TIMEOUT, NULL, &error);
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_FAILED);
  for (int i = 0; i < TASK_COUNT; i++)
    execute_probe (pool, &probe);
  shut_down_and_wait (pool);
  g_assert_cmpint (probe.run_count, ==, TASK_COUNT);

  drover_executor_execute (pool, probe_run, &probe, NULL, &error);
  assert_failure (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN);
  drain_and_unref_manager (manager);
}

static void
test_kernel_threads (void)
{
  run_tasks ("platform");
}

static void
test_virtual_threads (void)
{
  run_tasks ("virtual");
}

void
interceptor_add_tests (const char *name)
{
  interceptor_name = name;
  add_test_case (name, "tasks/complete-fail-and-are-rejected-on-kernel-threads", test_kernel_threads);
  add_test_case (name, "tasks/complete-fail-and-are-rejected-on-virtual-threads", test_virtual_threads);
}
