/* A stress test: random operations on random pools, shut down at a random time. Each task must either run once or be
 * reported as not run, and must be cleaned up once. */

#include "conformance.h"

constexpr int POOL_COUNT = 2;
constexpr int CLIENT_COUNT = 3;
constexpr int RECORD_COUNT = 3000;

typedef struct _Scenario Scenario;

typedef struct
{
  Scenario *scenario;
  guint32 random_value; /* determines every choice for this task */
  _Atomic int run_count;
  _Atomic int cleanup_count; /* calls of its destroy notify, or of either function of an offer */
  _Atomic int skipped_count; /* times that it was rejected, cancelled or abandoned */
} TaskRecord;

struct _Scenario
{
  DroverExecutor *pools[POOL_COUNT];
  TaskRecord records[RECORD_COUNT];
  _Atomic int next_index;
};

static gboolean submit_next_task (Scenario *scenario);

static void
run_task (gpointer data)
{
  TaskRecord *record = data;

  record->run_count++;
  if (record->random_value / 1000 % 3 == 0)
    submit_next_task (record->scenario);
  if (record->random_value / 3000 % 100 == 0)
    drover_sleep (50, NULL, NULL);
}

static gpointer
run_with_result (gpointer record, GError **error)
{
  run_task (record);
  return NULL;
}

static void
clean_up_task (gpointer record)
{
  ((TaskRecord *) record)->cleanup_count++;
}

static void
run_and_clean_up (gpointer record)
{
  run_task (record);
  clean_up_task (record);
}

static void
skip_and_clean_up (gpointer record)
{
  ((TaskRecord *) record)->skipped_count++;
  clean_up_task (record);
}

static void
on_abandoned (DroverExecutorManager *manager, DroverExecutor *pool, DroverTask *task, gpointer data)
{
  ((TaskRecord *) drover_task_get_data (task))->skipped_count++;
}

static void
maybe_cancel_future (DroverFuture *future, TaskRecord *record)
{
  record->skipped_count += future == NULL || (record->random_value / 100 % 3 == 0 && drover_future_cancel (future));
  g_clear_pointer (&future, drover_future_unref);
}

static void
resize_pool (DroverExecutor *pool, guint32 random_value)
{
  g_autoptr (DroverThreadPoolProfile) changes =
      drover_thread_pool_profile_build (NULL, "pool-size", 2 + random_value % 3, "max-pool-size",
                                        4 + random_value / 3 % 3, "max-queue-size", random_value / 9 % 20 - 1, NULL);

  drover_executor_configure (pool, changes, NULL);
}

static gboolean
submit_next_task (Scenario *scenario)
{
  int index = scenario->next_index++;

  if (index >= RECORD_COUNT)
    return FALSE;

  /* Two pools whose tasks block on each other can legitimately deadlock, so a task submits only to the last pool. */
  TaskRecord *record = &scenario->records[index];
  gboolean may_block = drover_thread_get_cancellable () == NULL;
  DroverExecutor *pool = scenario->pools[may_block ? record->random_value / 10 % POOL_COUNT : POOL_COUNT - 1];

  switch (record->random_value % 10)
    {
    case 0:
      if (drover_executor_offer (pool, run_and_clean_up, record, skip_and_clean_up, NULL) != DROVER_OFFER_QUEUED)
        skip_and_clean_up (record);
      break;
    case 1:
      if (!drover_executor_enqueue (scenario->pools[0], run_and_clean_up, record, skip_and_clean_up, NULL))
        skip_and_clean_up (record);
      break;
    case 2:
      maybe_cancel_future (drover_scheduled_executor_schedule (DROVER_SCHEDULED_EXECUTOR (pool),
                                                               record->random_value / 7 % 300, run_task, record,
                                                               clean_up_task, NULL),
                           record);
      break;
    case 3:
    case 4:
      maybe_cancel_future (drover_executor_submit (pool, run_with_result, record, clean_up_task, NULL), record);
      break;
    default:
      record->skipped_count += !drover_executor_execute (pool, run_task, record, clean_up_task, NULL);
    }

  if (record->random_value / 11 % 300 == 0)
    resize_pool (pool, record->random_value / 3300);
  return TRUE;
}

static gpointer
run_client (gpointer scenario)
{
  while (submit_next_task (scenario))
    ;
  return NULL;
}

static DroverExecutor *
create_random_pool (DroverExecutorManager *manager, GRand *random)
{
  static const int queue_sizes[] = { -1, 0, 1, 8, 1000 };
  int size = g_rand_int_range (random, 1, 4);
  int max_size = size + g_rand_int_range (random, 0, 3);
  int queue_size = queue_sizes[g_rand_int_range (random, 0, G_N_ELEMENTS (queue_sizes))];

  return pool_new (manager, "pool-size", size, "max-pool-size", max_size, "max-queue-size", queue_size,
                   "rejected-policy", g_rand_int_range (random, 0, 3), KEEP_ALIVE_MILLISECONDS (0));
}

static void
run_scenario (const char *factory, guint32 seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autofree Scenario *scenario = g_new0 (Scenario, 1);
  DroverExecutorManager *manager = manager_new (factory);
  int shutdown_index = g_rand_int_range (random, 0, RECORD_COUNT);
  GThread *clients[CLIENT_COUNT];

  g_signal_connect (manager, "task-abandoned", G_CALLBACK (on_abandoned), NULL);
  for (int i = 0; i < RECORD_COUNT; i++)
    scenario->records[i] = (TaskRecord){ scenario, g_rand_int (random) };
  for (int i = 0; i < POOL_COUNT; i++)
    scenario->pools[i] = create_random_pool (manager, random);
  for (int i = 0; i < CLIENT_COUNT; i++)
    clients[i] = g_thread_new ("client", run_client, scenario);

  while (scenario->next_index < shutdown_index)
    submit_next_task (scenario);
  if (g_rand_boolean (random))
    drover_executor_manager_drain (manager, 0, NULL, NULL);
  if (g_rand_boolean (random))
    drover_executor_manager_abandon (manager);
  drain_and_unref_manager (manager);
  for (int i = 0; i < CLIENT_COUNT; i++)
    g_thread_join (clients[i]);

  for (TaskRecord *record = scenario->records; record < scenario->records + RECORD_COUNT; record++)
    if (record->run_count + record->skipped_count != 1 || record->cleanup_count != 1)
      g_error ("seed %u: a task of kind %u has run_count %d, skipped_count %d and cleanup_count %d", seed,
               record->random_value % 10, record->run_count, record->skipped_count, record->cleanup_count);

  for (int i = 0; i < POOL_COUNT; i++)
    {
      DroverExecutorCounters counters = get_pool_counters (scenario->pools[i]);

      g_assert_cmpuint (counters.threads + counters.active + counters.queued + counters.scheduled, ==, 0);
      g_object_unref (scenario->pools[i]);
    }
}

static void
test_every_task_is_accounted_for (Fixture *fixture)
{
  for (guint round = 0; round < get_test_size (60, 5000); round++)
    run_scenario (fixture->factory->name, g_test_rand_int ());
}

const TestCase stress_test_cases[] = {
  { "every-task-runs-once-or-is-reported", test_every_task_is_accounted_for },
  { NULL },
};
