/* A stress test: random trees of tasks on several pools, which use every kind of wait and are shut down at a random
 * time. A lost task or wake-up causes a hang or a wrong count. */

#include "pool-fixture.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

constexpr int POOL_COUNT = 3;

typedef struct
{
  DroverExecutor *pools[POOL_COUNT];
  DroverMutex mutex;
  guint guarded_count; /* guarded by `mutex` */
  _Atomic guint32 seed;
  _Atomic int remaining_task_count;
  _Atomic guint lock_count;
  _Atomic guint submitted_count;
  _Atomic guint destroyed_count;
} Scenario;

static gpointer run_random_steps (gpointer data, GError **error);

static void
count_destroyed (gpointer data)
{
  atomic_fetch_add (&((Scenario *) data)->destroyed_count, 1);
}

static DroverFuture *
submit_random_task (Scenario *scenario, GRand *random)
{
  if (atomic_fetch_add (&scenario->remaining_task_count, -1) <= 0)
    return NULL;

  atomic_fetch_add (&scenario->submitted_count, 1);
  return drover_executor_submit (scenario->pools[g_rand_int_range (random, 0, POOL_COUNT)], run_random_steps, scenario,
                                 count_destroyed, NULL);
}

static gpointer
signal_descriptor (gpointer fd, GError **error)
{
  g_assert_no_errno (eventfd_write (GPOINTER_TO_INT (fd), 1));
  return NULL;
}

static void
wait_for_descriptor (void)
{
  int fd = eventfd (0, EFD_NONBLOCK);

  g_assert_cmpint (drover_wait_for_fd (fd, G_IO_IN, 20, NULL, NULL), ==, 0);
  drover_run_blocking (signal_descriptor, GINT_TO_POINTER (fd), NULL);
  g_assert_true (drover_wait_for_fd (fd, G_IO_IN, -1, NULL, NULL) == G_IO_IN || drover_thread_is_cancelled ());
  close (fd);
}

static void
hold_mutex (Scenario *scenario, gint64 microseconds)
{
  if (drover_mutex_lock_full (&scenario->mutex, -1, NULL, NULL))
    {
      guint before = scenario->guarded_count;

      drover_sleep (microseconds, NULL, NULL);
      scenario->guarded_count = before + 1;
      drover_mutex_unlock (&scenario->mutex);
      atomic_fetch_add (&scenario->lock_count, 1);
    }
}

static gpointer
run_random_steps (gpointer data, GError **error)
{
  Scenario *scenario = data;
  g_autoptr (GRand) random = g_rand_new_with_seed (atomic_fetch_add (&scenario->seed, 1));

  for (int steps = g_rand_int_range (random, 0, 8); steps > 0; steps--)
    {
      int choice = g_rand_int_range (random, 0, 1000);
      g_autoptr (DroverFuture) child = choice < 600 ? submit_random_task (scenario, random) : NULL;

      if (child != NULL && choice < 50)
        drover_future_cancel (child);
      else if (child != NULL && choice < 300)
        drover_future_wait (child, choice < 100 ? choice : -1, NULL, NULL);
      else if (choice >= 998)
        g_usleep (12 * G_TIME_SPAN_MILLISECOND); /* pins its carrier long enough to start a spare carrier */
      else if (choice >= 950)
        wait_for_descriptor ();
      else if (choice >= 900)
        hold_mutex (scenario, choice % 2);
      else if (choice >= 700)
        drover_sleep (choice - 700, NULL, NULL);
    }
  return NULL;
}

static void
run_scenario (guint32 seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  Scenario scenario = { .seed = seed, .remaining_task_count = g_rand_int_range (random, 1, 250) };
  PoolFixture fixture = fixture_new ("virtual", -1, "carriers", g_rand_int_range (random, 1, 5), "spare-carriers",
                                     g_rand_boolean (random) ? 0 : 64, "blocking-threads",
                                     g_rand_int_range (random, 1, 4), "keep-alive", 1, "hold-warning", 0, NULL);

  for (int i = 0; i < POOL_COUNT; i++)
    scenario.pools[i] = drover_executor_manager_create_pool (fixture.manager, "stress", NULL, NULL);
  for (int roots = g_rand_int_range (random, 1, 10); roots > 0; roots--)
    {
      g_autoptr (DroverFuture) root = submit_random_task (&scenario, random);

      if (root != NULL)
        drover_future_wait (root, g_rand_int_range (random, 0, 300), NULL, NULL);
    }

  if (g_rand_boolean (random))
    drover_executor_manager_abandon (fixture.manager);
  fixture_clear (&fixture);
  for (int i = 0; i < POOL_COUNT; i++)
    g_object_unref (scenario.pools[i]);

  g_assert_cmpuint (scenario.destroyed_count, ==, scenario.submitted_count);
  g_assert_cmpuint (scenario.guarded_count, ==, scenario.lock_count);
}

static void
test_random_scenarios (void)
{
  for (guint i = get_test_size (100, 5000); i > 0; i--)
    run_scenario (g_test_rand_int ());
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/stress/every-task-ends-however-it-waits-and-is-stopped", test_random_scenarios);
  return g_test_run ();
}
