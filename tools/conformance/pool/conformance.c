/* Registers and runs the conformance test cases for a pool factory, and sets up their fixture. */

#include "conformance.h"

#include "failure-report.h"

typedef struct
{
  const Factory *factory;
  const TestCase *test_case;
} TestInstance;

/* Owns the data of the registered tests, because GLib does not free the data of tests that it skips. */
static GSList *test_instances;

void
create_fixed_size_pool (Fixture *fixture, int thread_count)
{
  fixture->pool =
      pool_new (fixture->manager, "pool-size", thread_count, "max-pool-size", thread_count, "max-queue-size", -1);
}

void
start_blocking_tasks (Fixture *fixture, int thread_count)
{
  int expected_run_count = fixture->blocker.run_count + thread_count;

  for (int i = 0; i < thread_count; i++)
    execute_probe (fixture->pool, &fixture->blocker);
  wait_until (fixture->blocker.run_count == expected_run_count);
}

int
create_full_pool (Fixture *fixture, DroverRejectedPolicy policy)
{
  int capacity = fixture->factory->capabilities & CAPABILITY_QUEUES ? 5 : 3;

  fixture->pool = pool_new (fixture->manager, "pool-size", 2, "max-pool-size", 2, "max-queue-size", 3,
                            "rejected-policy", policy, KEEP_ALIVE_MILLISECONDS (5));
  start_blocking_tasks (fixture, 2);
  for (int i = 2; i < capacity; i++)
    execute_probe (fixture->pool, &fixture->blocker);

  return capacity;
}

void
release_blocking_tasks (Fixture *fixture)
{
  latch_count_down (&fixture->release_latch);
}

static void
run_test_instance (gconstpointer data)
{
  const TestInstance *instance = data;
  Fixture fixture = { instance->factory, manager_new (instance->factory->name), .release_latch = latch_new (1) };

  fixture.blocker.release_latch = &fixture.release_latch;
  failure_report_set_subject (instance->test_case->name, fixture.manager);
  instance->test_case->run (&fixture);

  release_blocking_tasks (&fixture);
  begin_wait ("the pool and its runner to be freed");
  g_clear_object (&fixture.pool);
  drain_and_unref_manager (fixture.manager);
  failure_report_set_subject (NULL, NULL);
  end_wait ();
  latch_clear (&fixture.release_latch);
}

void
conformance_add_tests (const Factory *factory)
{
  static const struct
  {
    const char *name;
    const TestCase *test_cases;
  } groups[] = {
    { "tasks", task_test_cases },     { "policies", policy_test_cases },       { "sizes", size_test_cases },
    { "futures", future_test_cases }, { "timers", timer_test_cases },          { "shutdown", shutdown_test_cases },
    { "faults", fault_test_cases },   { "stress", stress_test_cases },         { "options", option_test_cases },
    { "locals", local_test_cases },   { "accounting", accounting_test_cases },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (groups); i++)
    for (const TestCase *test_case = groups[i].test_cases; test_case->name != NULL; test_case++)
      if ((factory->capabilities & test_case->required_capabilities) == test_case->required_capabilities
          && !(factory->capabilities & test_case->excluded_capabilities))
        {
          g_autofree char *path = g_strdup_printf ("/%s/%s/%s", factory->name, groups[i].name, test_case->name);

          test_instances = g_slist_prepend (test_instances,
                                            g_memdup2 (&(TestInstance){ factory, test_case }, sizeof (TestInstance)));
          g_test_add_data_func (path, test_instances->data, run_test_instance);
        }
}
