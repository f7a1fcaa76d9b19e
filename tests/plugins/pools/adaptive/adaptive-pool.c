/* Tests pools of the `adaptive` factory, with real threads. */

#include "../../../../tools/conformance/pool/pool-support.h"

typedef struct
{
  DroverExecutorManager *manager;
  DroverExecutor *pool;
  Latch release_latch;
  Probe blocker;
} Fixture;

static _Atomic int logged_stall_count, logged_recovery_count;

static GLogWriterOutput
count_logged_decisions (GLogLevelFlags level, const GLogField *fields, gsize field_count, gpointer data)
{
  if (!(level & G_LOG_LEVEL_DEBUG))
    return g_log_writer_default (level, fields, field_count, data);

  for (gsize i = 0; i < field_count; i++)
    if (g_str_equal (fields[i].key, "MESSAGE"))
      {
        logged_stall_count += g_strstr_len (fields[i].value, fields[i].length, "none finishes") != NULL;
        logged_recovery_count += g_strstr_len (fields[i].value, fields[i].length, "below target-queue-delay") != NULL;
      }

  return G_LOG_WRITER_HANDLED;
}

static void
set_up_fixture (Fixture *fixture, gconstpointer data)
{
  fixture->manager = manager_new ("adaptive");
  fixture->release_latch = latch_new (1);
  fixture->blocker.release_latch = &fixture->release_latch;
}

static void
tear_down_fixture (Fixture *fixture, gconstpointer data)
{
  latch_count_down (&fixture->release_latch);
  g_object_unref (fixture->pool);
  drain_and_unref_manager (fixture->manager);
  latch_clear (&fixture->release_latch);
}

static gboolean
try_execute_blocker (Fixture *fixture)
{
  return drover_executor_execute (fixture->pool, probe_run, &fixture->blocker, NULL, NULL);
}

static void
test_default_sizes (Fixture *fixture, gconstpointer data)
{
  fixture->pool = pool_new (fixture->manager, "max-queue-size", 10);

  g_autoptr (DroverThreadPoolProfile) profile = drover_executor_dup_profile (fixture->pool);

  g_assert_cmpint (drover_thread_pool_profile_get_pool_size (profile), ==, 1);
  g_assert_cmpint (drover_thread_pool_profile_get_max_pool_size (profile), ==, 512);
}

static void
test_growth (Fixture *fixture, gconstpointer data)
{
  int max_size = (int) drover_get_cpu_count () + 7;

  logged_stall_count = 0;
  fixture->pool = pool_new (fixture->manager, "max-pool-size", max_size);
  for (int i = 0; i < max_size + 20; i++)
    execute_probe (fixture->pool, &fixture->blocker);
  wait_until (fixture->blocker.run_count == max_size && logged_stall_count > 0);

  configure_pool (fixture->pool, "max-pool-size", max_size + 3);
  wait_until (fixture->blocker.run_count == max_size + 3);
  latch_count_down (&fixture->release_latch);
  shut_down_and_wait (fixture->pool);
  g_assert_cmpuint (get_pool_counters (fixture->pool).largest_size, ==, max_size + 3);
}

static void
test_hand_off (Fixture *fixture, gconstpointer data)
{
  fixture->pool = pool_new (fixture->manager, "max-pool-size", 12, "max-queue-size", 0, "rejected-policy",
                            DROVER_REJECTED_POLICY_ABORT);
  for (int i = 0; i < 12; i++)
    g_assert_true (try_execute_blocker (fixture));
  g_assert_false (try_execute_blocker (fixture));
  wait_until (fixture->blocker.run_count == 12);
}

static long
count_switches_of_other_threads (void)
{
  struct rusage process, thread;

  getrusage (RUSAGE_SELF, &process);
  getrusage (RUSAGE_THREAD, &thread);
  return process.ru_nvcsw - thread.ru_nvcsw;
}

/* Returns whether no other thread woke during several of the monitor's intervals. */
static gboolean
stays_asleep (void)
{
  long switch_count = count_switches_of_other_threads ();

  g_usleep (50 * MILLISECOND);
  return count_switches_of_other_threads () == switch_count;
}

static void
test_idle (Fixture *fixture, gconstpointer data)
{
  Probe probe = { 0 };

  fixture->pool = pool_new (fixture->manager, "max-queue-size", -1);

  guint initial_thread_count = count_threads ();

  for (int i = 0; i < 1000; i++)
    execute_probe (fixture->pool, &probe);
  wait_until (probe.run_count == 1000);
  wait_until (stays_asleep ());

  /* The monitor exits with the workers, and returns when tasks are queued again. */
  configure_pool (fixture->pool, "keep-alive-time", (gint64) 0);
  wait_until (get_pool_counters (fixture->pool).threads == 0 && count_threads () <= initial_thread_count);
  for (guint i = 0; i <= 2 * drover_get_cpu_count (); i++)
    execute_probe (fixture->pool, &fixture->blocker);
  wait_until (fixture->blocker.run_count == 2 * (int) drover_get_cpu_count () + 1);
}

static void
test_queue_delay (Fixture *fixture, gconstpointer data)
{
  g_object_set (drover_executor_manager_get_factory (fixture->manager, "adaptive", NULL), "target-queue-delay", 5,
                NULL);
  fixture->pool = pool_new (fixture->manager, "max-pool-size", 1, "max-queue-size", -1, "rejected-policy",
                            DROVER_REJECTED_POLICY_ABORT);
  wait_until (!try_execute_blocker (fixture));
  g_assert_cmpuint (get_pool_counters (fixture->pool).rejected, ==, 1);

  configure_pool (fixture->pool, "rejected-policy", DROVER_REJECTED_POLICY_CALLER_RUNS);

  Probe probe = { 0 };

  execute_probe (fixture->pool, &probe);
  g_assert_true (probe.thread == drover_thread_get_current ());

  /* Once the queue has drained, the limit ends. */
  latch_count_down (&fixture->release_latch);
  wait_until (logged_recovery_count == 1 && stays_asleep ());
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_log_set_writer_func (count_logged_decisions, NULL, NULL);
  drover_log_set_level (DROVER_LOG_LEVEL_DEBUG);

#define ADD_TEST(name, func) g_test_add ("/adaptive-pool/" name, Fixture, NULL, set_up_fixture, func, tear_down_fixture)
  ADD_TEST ("has-its-own-default-sizes", test_default_sizes);
  ADD_TEST ("blocked-tasks-grow-it-to-max-pool-size", test_growth);
  ADD_TEST ("a-direct-hand-off-has-a-thread-for-each-task", test_hand_off);
  ADD_TEST ("an-idle-pool-sleeps-and-then-exits", test_idle);
  ADD_TEST ("a-lasting-queue-delay-applies-the-policy", test_queue_delay);
  return g_test_run ();
}
