/* Tests the size controller against a model of a pool, on a simulated clock. */

#include "../../../../plugins/pools/adaptive/size-controller.h"

#include "test-support.h"

#include <math.h>

constexpr gint64 SECOND = G_TIME_SPAN_SECOND;
constexpr guint MAX_SIZE = 512;

/* Each interval's throughput is off by up to this fraction, and each slower drift by up to a third of it. */
constexpr double NOISE = 0.12;

/* The microseconds that each task computes, blocks, and computes with a global lock held. */
typedef struct
{
  const char *name;
  double cpu_time, blocked_time, locked_time;
  double contention_cost; /* by how much each other thread lengthens `locked_time`, as a fraction */
} Workload;

static const Workload workloads[] = {
  { "computing", 500 },  { "blocking", 10, 5000 },          { "slow-blocking", 100, 100'000 },
  { "mixed", 200, 800 }, { "lock-bound", 60, 0, 20, 0.02 }, { "lock-only", 0, 0, 50, 0.05 },
};

static const Workload *const computing = &workloads[0], *const blocking = &workloads[1];
static const guint cpu_counts[] = { 2, 3, 4, 8, 16, 32, 64 };

typedef struct
{
  SizeController *controller;
  GRand *random;
  guint cpu_count;
  guint competitor_count; /* the computing threads of other processes */
  guint min_size, max_size;
  gboolean has_queued_tasks;
  PoolSample sample;
  double finished_count, drift;
  guint largest_size, decision_count;
} Simulation;

static Simulation
create_simulation (guint cpu_count, guint32 seed)
{
  Simulation self = { size_controller_new (cpu_count), g_rand_new_with_seed (seed), cpu_count, 0, 1, MAX_SIZE, TRUE };

  size_controller_set_bounds (self.controller, self.min_size, self.max_size);
  return self;
}

static void
clear_simulation (Simulation *self)
{
  size_controller_free (self->controller);
  g_rand_free (self->random);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Simulation, clear_simulation)

static double
get_locked_time (const Workload *workload, guint size)
{
  return workload->locked_time * (1 + workload->contention_cost * (size - 1));
}

/* Returns tasks per microsecond: a smooth minimum of what the threads, the CPUs and the lock allow. Each thread beyond
 * the CPUs costs a little, for context switches. */
static double
get_throughput (const Simulation *self, const Workload *workload, guint size)
{
  double locked_time = get_locked_time (workload, size);
  double cpu_time = workload->cpu_time + locked_time;
  double cpu_share = self->cpu_count * (double) size / (size + self->competitor_count);
  double thread_interval = (cpu_time + workload->blocked_time) / size;
  double resource_interval = MAX (cpu_time / cpu_share, locked_time);
  double interval = workload->blocked_time > 0 ? pow (pow (thread_interval, 6) + pow (resource_interval, 6), 1.0 / 6)
                                               : MAX (thread_interval, resource_interval);

  return 1 / interval / (1 + 0.001 * MAX (size - 1 - workload->blocked_time / interval - self->cpu_count, 0));
}

static void
advance_sample (Simulation *self, const Workload *workload, gint64 interval)
{
  guint size = size_controller_get_size (self->controller);
  double noise = 1 + g_rand_double_range (self->random, -NOISE, NOISE) + self->drift;
  double task_count = get_throughput (self, workload, size) * (double) interval * noise;
  double cpu_time = task_count * (workload->cpu_time + get_locked_time (workload, size));
  double unblocked_time = MAX (size * (double) interval - task_count * workload->blocked_time, cpu_time);

  self->drift = 0.9 * self->drift + 0.1 * g_rand_double_range (self->random, -NOISE, NOISE) / 3;
  self->finished_count += task_count;
  self->sample.time += interval;
  self->sample.finished_count = (guint64) self->finished_count;
  self->sample.started_count = MAX (self->sample.started_count, self->sample.finished_count + size);
  self->sample.submitted_count = self->sample.started_count + (self->has_queued_tasks ? 1000 : 0);
  self->sample.cpu_time += (gint64) cpu_time;
  self->sample.process_cpu_time += (gint64) cpu_time;

  /* Threads that wait for the lock are blocked. */
  if (workload->locked_time == 0)
    self->sample.run_queue_time += (gint64) (unblocked_time - cpu_time);
}

/* Returns the mean throughput during @duration, without the noise, as a fraction of that of the best fixed size. */
static double
simulate (Simulation *self, const Workload *workload, gint64 duration)
{
  double best_throughput = 0, task_count = 0;
  gint64 start_time = self->sample.time;

  for (guint size = self->min_size; size <= self->max_size; size++)
    best_throughput = MAX (best_throughput, get_throughput (self, workload, size));

  while (self->sample.time < start_time + duration)
    {
      gint64 interval = SIZE_CONTROLLER_INTERVAL_US + g_rand_int_range (self->random, 0, 1000);
      guint size = size_controller_get_size (self->controller);
      SizeDecision decision;

      g_assert_cmpuint (size, >=, self->min_size);
      g_assert_cmpuint (size, <=, self->max_size);
      self->largest_size = MAX (self->largest_size, size);
      task_count += get_throughput (self, workload, size) * (double) interval;
      advance_sample (self, workload, interval);
      if (size_controller_update (self->controller, &self->sample, &decision))
        {
          self->decision_count++;
          g_assert_cmpuint (decision.previous_size, ==, size);
          size = decision.size;
        }
      g_assert_cmpuint (size_controller_get_size (self->controller), ==, size);
    }

  return task_count / (double) (self->sample.time - start_time) / best_throughput;
}

/* Runs @previous, if there is one, and then @workload. The throughput from two seconds after that change, including the
 * cost of probes, must be 90% of the best. */
static void
assert_converges (const Workload *previous, const Workload *workload)
{
  guint seed_count = get_test_size (3, 40);

  for (gsize i = 0; i < G_N_ELEMENTS (cpu_counts); i++)
    {
      double total_efficiency = 0;

      for (guint32 seed = 0; seed < seed_count; seed++)
        {
          g_auto (Simulation) simulation = create_simulation (cpu_counts[i], seed);

          if (previous != NULL)
            simulate (&simulation, previous, 3 * SECOND + g_rand_int_range (simulation.random, 0, 4 * SECOND));
          simulate (&simulation, workload, 2 * SECOND);

          double efficiency = simulate (&simulation, workload, 4 * SECOND);

          total_efficiency += efficiency;
          if (efficiency < 0.8)
            g_test_fail_printf ("%s after %s, %u CPUs, seed %u: %.0f%% of the best throughput", workload->name,
                                previous != NULL ? previous->name : "the start", cpu_counts[i], seed, 100 * efficiency);
        }

      if (total_efficiency / seed_count < 0.9)
        g_test_fail_printf ("%s after %s, %u CPUs: on average %.0f%% of the best throughput", workload->name,
                            previous != NULL ? previous->name : "the start", cpu_counts[i],
                            100 * total_efficiency / seed_count);
    }
}

static void
test_convergence (gconstpointer workload)
{
  assert_converges (NULL, workload);
}

static void
test_workload_change (gconstpointer workload)
{
  for (gsize i = 0; i < G_N_ELEMENTS (workloads); i++)
    if (&workloads[i] != workload)
      assert_converges (&workloads[i], workload);
}

static void
test_bounds (void)
{
  g_auto (Simulation) simulation = create_simulation (8, 1);

  simulation.min_size = 11;
  simulation.max_size = 37;
  size_controller_set_bounds (simulation.controller, 11, 37);
  for (gsize i = 0; i < G_N_ELEMENTS (workloads); i++)
    simulate (&simulation, &workloads[i], 3 * SECOND);
  g_assert_cmpuint (simulation.largest_size, ==, 37);
}

static void
test_competing_processes (void)
{
  g_auto (Simulation) simulation = create_simulation (4, 1);

  simulation.competitor_count = 40;
  simulate (&simulation, computing, 60 * SECOND);
  g_assert_cmpuint (simulation.largest_size, ==, 4);
}

static void
test_empty_queue (void)
{
  g_auto (Simulation) simulation = create_simulation (4, 1);

  simulation.has_queued_tasks = FALSE;
  simulate (&simulation, blocking, 10 * SECOND);
  g_assert_cmpuint (simulation.decision_count, ==, 0);
}

/* Returns the size of a pool on 4 CPUs after 3 seconds in which no task finishes. */
static guint
simulate_stall (guint busy_cpu_count)
{
  g_autoptr (SizeController) controller = size_controller_new (4);
  PoolSample sample = { .submitted_count = 1000 };
  SizeDecision decision;

  size_controller_set_bounds (controller, 1, MAX_SIZE);
  for (; sample.time < 3 * SECOND; sample.time += SIZE_CONTROLLER_INTERVAL_US)
    {
      sample.started_count = size_controller_get_size (controller);
      sample.process_cpu_time = sample.time * busy_cpu_count;
      size_controller_update (controller, &sample, &decision);
    }

  return size_controller_get_size (controller);
}

static void
test_stall (void)
{
  g_assert_cmpuint (simulate_stall (0), ==, MAX_SIZE);
  g_assert_cmpuint (simulate_stall (4), ==, 6);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (workloads); i++)
    {
      g_autofree char *start_path = g_strconcat ("/size-controller/converges-on/", workloads[i].name, NULL);
      g_autofree char *change_path = g_strconcat ("/size-controller/follows-a-change-to/", workloads[i].name, NULL);

      g_test_add_data_func (start_path, &workloads[i], test_convergence);
      g_test_add_data_func (change_path, &workloads[i], test_workload_change);
    }
  g_test_add_func ("/size-controller/stays-within-its-bounds", test_bounds);
  g_test_add_func ("/size-controller/does-not-grow-to-take-cpu-time-from-other-processes", test_competing_processes);
  g_test_add_func ("/size-controller/decides-nothing-while-the-queue-is-empty", test_empty_queue);
  g_test_add_func ("/size-controller/a-stall-grows-the-pool-slowly-if-it-is-computing", test_stall);
  return g_test_run ();
}
