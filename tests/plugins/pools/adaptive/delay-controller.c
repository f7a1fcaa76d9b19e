/* Tests the delay controller against a model of a queue, on a simulated clock. */

#include "../../../../plugins/pools/adaptive/delay-controller.h"

#include "test-support.h"

constexpr gint64 INTERVAL_US = 10'000;
constexpr gint64 STARTS_PER_INTERVAL = 100;

typedef struct
{
  DelayController *controller;
  PoolSample sample;
  gint64 limit;
} Simulation;

/* Returns how many tasks were rejected. A full queue accepts one task for each that starts. */
static gint64
simulate (Simulation *self, gint64 arrivals_per_interval, gint64 duration)
{
  gint64 rejected_count = 0;

  for (gint64 time = 0; time < duration; time += INTERVAL_US)
    {
      gint64 length = (gint64) pool_sample_get_queue_length (&self->sample);
      gint64 accepted_count = arrivals_per_interval;

      if (self->limit >= 0)
        accepted_count = CLAMP (self->limit + STARTS_PER_INTERVAL - length, 0, arrivals_per_interval);
      rejected_count += arrivals_per_interval - accepted_count;
      self->sample.time += INTERVAL_US;
      self->sample.submitted_count += accepted_count;
      self->sample.started_count += MIN (length + accepted_count, STARTS_PER_INTERVAL);
      self->limit = delay_controller_update (self->controller, &self->sample);
    }

  return rejected_count;
}

static void
test_overload (void)
{
  for (gint64 target = 5000; target <= 5 * G_TIME_SPAN_SECOND; target *= 10)
    {
      g_autoptr (DelayController) controller = delay_controller_new (target);
      Simulation simulation = { controller, .limit = -1 };

      simulate (&simulation, 2 * STARTS_PER_INTERVAL, G_TIME_SPAN_SECOND + 6 * target);

      double delay = (double) pool_sample_get_queue_length (&simulation.sample) * INTERVAL_US / STARTS_PER_INTERVAL;

      g_assert_cmpfloat_with_epsilon (delay / (double) target, 1, 0.05);
      g_assert_cmpint (simulate (&simulation, 2 * STARTS_PER_INTERVAL, 100 * INTERVAL_US), ==,
                       100 * STARTS_PER_INTERVAL);

      simulate (&simulation, STARTS_PER_INTERVAL / 2, G_TIME_SPAN_SECOND + 2 * target);
      g_assert_cmpint (simulation.limit, ==, -1);
    }
}

/* Each burst takes 100 ms to start, so the delay exceeds the target of 20 ms for less than the grace period. */
static void
test_bursts (void)
{
  g_autoptr (DelayController) controller = delay_controller_new (20'000);
  Simulation simulation = { controller, .limit = -1 };

  for (int i = 0; i < 10; i++)
    {
      g_assert_cmpint (simulate (&simulation, 10 * STARTS_PER_INTERVAL, INTERVAL_US), ==, 0);
      g_assert_cmpint (simulate (&simulation, 1, 20 * INTERVAL_US), ==, 0);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/delay-controller/holds-the-target-under-overload-and-then-recovers", test_overload);
  g_test_add_func ("/delay-controller/accepts-short-bursts", test_bursts);
  return g_test_run ();
}
