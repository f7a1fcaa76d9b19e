/* The split tuner's choice between serial and parallel mode, on a simulated clock. */

#include "route/steps/split-tuner-private.h"

constexpr gint64 CHECK_INTERVAL_NS = DROVER_SPLIT_TUNER_CHECK_INTERVAL * 1000;
constexpr gint64 LOW_COST_NS = 200;
constexpr gint64 HIGH_COST_NS = 500;

/* A split with unlimited parts, whose branches take a fixed time in each mode. */
typedef struct
{
  gint64 serial_cost_ns;
  gint64 parallel_cost_ns;
  gint64 now_ns;
  guint64 merged_count;
  DroverSplitTuner tuner;
} Simulation;

static void
run_check (Simulation *self)
{
  g_assert_true (drover_split_tuner_is_check_due (&self->tuner, self->merged_count));

  gboolean is_serial = drover_split_tuner_choose_serial (&self->tuner, self->merged_count, self->now_ns);

  g_assert_cmpint (drover_split_tuner_is_serial (&self->tuner), ==, is_serial);
}

/* Merges branches in parallel mode up to the next check, runs that, and returns the number of branches. */
static guint64
run_parallel_sample (Simulation *self)
{
  guint64 start_count = self->merged_count;

  g_assert_false (drover_split_tuner_is_serial (&self->tuner));
  while (!drover_split_tuner_is_check_due (&self->tuner, self->merged_count))
    {
      self->merged_count++;
      self->now_ns += self->parallel_cost_ns;
    }

  run_check (self);
  return self->merged_count - start_count;
}

static void
run_serial_interval (Simulation *self)
{
  g_assert_true (drover_split_tuner_is_serial (&self->tuner));
  self->merged_count += CHECK_INTERVAL_NS / self->serial_cost_ns;
  self->now_ns += CHECK_INTERVAL_NS;
  run_check (self);
}

/* Runs until the tuner leaves serial mode, and returns the number of check intervals. */
static guint
run_serial_trial (Simulation *self)
{
  guint interval_count = 0;

  do
    {
      run_serial_interval (self);
      interval_count++;
      g_assert_cmpuint (interval_count, <=, DROVER_SPLIT_TUNER_MAX_SERIAL_CHECKS);
    }
  while (drover_split_tuner_is_serial (&self->tuner));

  return interval_count;
}

/* Returns a simulation that has run the warm-up sample and one measured parallel sample. */
static Simulation
start_simulation (gint64 serial_cost_ns, gint64 parallel_cost_ns)
{
  Simulation simulation = { serial_cost_ns, parallel_cost_ns };

  g_assert_cmpuint (run_parallel_sample (&simulation), ==, DROVER_SPLIT_TUNER_SAMPLE_SIZE);
  g_assert_cmpuint (run_parallel_sample (&simulation), ==, DROVER_SPLIT_TUNER_SAMPLE_SIZE);
  return simulation;
}

static void
test_serial_wins (void)
{
  Simulation simulation = start_simulation (LOW_COST_NS, HIGH_COST_NS);

  for (int i = 0; i < 5; i++)
    {
      g_assert_cmpuint (run_serial_trial (&simulation), ==, DROVER_SPLIT_TUNER_MAX_SERIAL_CHECKS);
      g_assert_cmpuint (run_parallel_sample (&simulation), ==, DROVER_SPLIT_TUNER_SAMPLE_SIZE);
    }
}

static void
test_parallel_wins (void)
{
  Simulation faster = start_simulation (HIGH_COST_NS, LOW_COST_NS);
  Simulation equal = start_simulation (LOW_COST_NS, LOW_COST_NS);

  g_assert_cmpuint (run_serial_trial (&faster), ==, 1);
  g_assert_cmpuint (run_serial_trial (&equal), ==, 1);
}

static void
test_slow_branches_stay_parallel (void)
{
  Simulation simulation = start_simulation (LOW_COST_NS, DROVER_SPLIT_TUNER_SLOW_BRANCH_NS);

  /* run_parallel_sample () asserts that the previous check selected parallel mode. */
  for (int i = 0; i < 100; i++)
    g_assert_cmpuint (run_parallel_sample (&simulation), ==, DROVER_SPLIT_TUNER_SAMPLE_SIZE);

  simulation.parallel_cost_ns = DROVER_SPLIT_TUNER_SLOW_BRANCH_NS - 1;
  run_parallel_sample (&simulation);
  g_assert_true (drover_split_tuner_is_serial (&simulation.tuner));
}

static void
test_blocked_branch_ends_serial_mode (void)
{
  Simulation simulation = start_simulation (LOW_COST_NS, HIGH_COST_NS);

  run_serial_interval (&simulation);

  /* No branch is merged in the next interval. */
  simulation.serial_cost_ns = G_MAXINT64;
  g_assert_cmpuint (run_serial_trial (&simulation), ==, 1);
}

static void
test_backoff_after_loss (void)
{
  Simulation simulation = start_simulation (HIGH_COST_NS, LOW_COST_NS);

  for (guint loss_count = 1; loss_count <= DROVER_SPLIT_TUNER_MAX_BACKOFF_EXPONENT + 2; loss_count++)
    {
      guint exponent = MIN (loss_count, DROVER_SPLIT_TUNER_MAX_BACKOFF_EXPONENT);

      g_assert_cmpuint (run_serial_trial (&simulation), ==, 1);
      g_assert_cmpuint (run_parallel_sample (&simulation), ==, DROVER_SPLIT_TUNER_SAMPLE_SIZE << exponent);
    }

  /* A trial that wins resets the sample size. */
  simulation.serial_cost_ns = LOW_COST_NS / 2;
  g_assert_cmpuint (run_serial_trial (&simulation), ==, DROVER_SPLIT_TUNER_MAX_SERIAL_CHECKS);
  g_assert_cmpuint (run_parallel_sample (&simulation), ==, DROVER_SPLIT_TUNER_SAMPLE_SIZE);
}

static void
test_parallel_cost_is_measured_again (void)
{
  Simulation simulation = start_simulation (LOW_COST_NS, HIGH_COST_NS);

  /* Parallel mode becomes the faster one during a serial trial. The tuner detects that in the next sample. */
  simulation.parallel_cost_ns = LOW_COST_NS / 2;
  g_assert_cmpuint (run_serial_trial (&simulation), ==, DROVER_SPLIT_TUNER_MAX_SERIAL_CHECKS);
  run_parallel_sample (&simulation);
  g_assert_cmpuint (run_serial_trial (&simulation), ==, 1);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/split-tuner/serial-wins", test_serial_wins);
  g_test_add_func ("/split-tuner/parallel-wins", test_parallel_wins);
  g_test_add_func ("/split-tuner/slow-branches-stay-parallel", test_slow_branches_stay_parallel);
  g_test_add_func ("/split-tuner/blocked-branch-ends-serial-mode", test_blocked_branch_ends_serial_mode);
  g_test_add_func ("/split-tuner/backoff-after-loss", test_backoff_after_loss);
  g_test_add_func ("/split-tuner/parallel-cost-is-measured-again", test_parallel_cost_is_measured_again);
  return g_test_run ();
}
