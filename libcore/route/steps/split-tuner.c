/* The split tuner's policy. Passing a branch to another CPU moves a dozen cache lines, which can take longer than the
 * branch itself. That cost depends on the machine and its load, so a long split measures both modes: it times a sample
 * of branches in parallel, and then runs them serially for as long as that is faster. The first sample has no start
 * time, and serves as a warm-up.
 *
 * A serial trial that loses costs one check interval, and doubles the size of the next parallel sample. One that wins
 * still ends periodically, which keeps `parallel_cost_ns` current and lets other tasks use the thread. */

#include "split-tuner-private.h"

gboolean
drover_split_tuner_choose_serial (DroverSplitTuner *self, guint64 merged_count, gint64 now_ns)
{
  gboolean was_serial = drover_split_tuner_is_serial (self);
  gint64 cost_ns = (now_ns - self->sample_start_ns) / (gint64) MAX (merged_count - self->sample_start_count, 1);
  gint64 cost_limit_ns = was_serial ? self->parallel_cost_ns : DROVER_SPLIT_TUNER_SLOW_BRANCH_NS;
  gboolean favors_serial = self->sample_start_ns != 0 && cost_ns < cost_limit_ns;
  gboolean is_serial = favors_serial && self->serial_check_count < DROVER_SPLIT_TUNER_MAX_SERIAL_CHECKS;

  if (!was_serial)
    self->parallel_cost_ns = cost_ns;
  else if (!is_serial)
    self->backoff_exponent =
        favors_serial ? 0 : MIN (self->backoff_exponent + 1, DROVER_SPLIT_TUNER_MAX_BACKOFF_EXPONENT);

  self->serial_check_count = is_serial ? self->serial_check_count + 1 : 0;
  self->sample_start_ns = now_ns;
  self->sample_start_count = merged_count;
  return is_serial;
}
