/* Limits the length of a FIFO queue while its delay stays above a target.
 *
 * Tasks need no timestamps. The delay exceeds the target if a task that had been submitted one target ago has not
 * started. By Little's law, the queue that has the target delay is as long as the number of tasks that start in that
 * time. */

#include "delay-controller.h"

#include <math.h>

/* Checkpoints are at least `target_delay / CHECKPOINTS_PER_TARGET` apart, so the oldest is older than the target. */
constexpr guint CHECKPOINTS_PER_TARGET = 16;
constexpr guint MAX_CHECKPOINTS = CHECKPOINTS_PER_TARGET + 2;

/* The time constant of the moving average of the start rate. */
constexpr double RATE_SMOOTHING_US = 50'000;

struct _DelayController
{
  gint64 target_delay;
  PoolSample checkpoints[MAX_CHECKPOINTS]; /* a ring of earlier samples */
  guint64 checkpoint_count;
  gint64 previous_time;
  double starts_per_target;
  gboolean is_limiting;
  gint64 confirmed_time; /* when a sample last agreed with `is_limiting` */
};

DelayController *
delay_controller_new (gint64 target_delay)
{
  DelayController *self = g_new0 (DelayController, 1);

  self->target_delay = target_delay;
  return self;
}

void
delay_controller_free (DelayController *self)
{
  g_free (self);
}

/* Returns the checkpoint that has @newer_count newer ones, or NULL. */
static const PoolSample *
get_checkpoint (const DelayController *self, guint newer_count)
{
  if (newer_count >= MIN (self->checkpoint_count, MAX_CHECKPOINTS))
    return NULL;
  return &self->checkpoints[(self->checkpoint_count - 1 - newer_count) % MAX_CHECKPOINTS];
}

/* Returns the newest checkpoint that is not after @time, or NULL. */
static const PoolSample *
find_checkpoint (const DelayController *self, gint64 time)
{
  const PoolSample *checkpoint;

  for (guint i = 0; (checkpoint = get_checkpoint (self, i)) != NULL && checkpoint->time > time; i++)
    ;
  return checkpoint;
}

static void
update_start_rate (DelayController *self, const PoolSample *checkpoint, const PoolSample *sample)
{
  double start_count = (double) (sample->started_count - checkpoint->started_count) * (double) self->target_delay
                       / (double) (sample->time - checkpoint->time);
  double weight = MIN ((double) (sample->time - self->previous_time) / RATE_SMOOTHING_US, 1);

  self->starts_per_target += weight * (start_count - self->starts_per_target);
}

gint64
delay_controller_update (DelayController *self, const PoolSample *sample)
{
  const PoolSample *checkpoint = find_checkpoint (self, sample->time - self->target_delay);
  const PoolSample *newest = get_checkpoint (self, 0);
  gboolean is_above_target = checkpoint != NULL && sample->started_count < checkpoint->submitted_count;

  if (checkpoint != NULL)
    update_start_rate (self, checkpoint, sample);
  if (newest == NULL || sample->time - newest->time >= self->target_delay / CHECKPOINTS_PER_TARGET)
    self->checkpoints[self->checkpoint_count++ % MAX_CHECKPOINTS] = *sample;
  self->previous_time = sample->time;

  gint64 limit = MAX (llround (self->starts_per_target), 1);
  gboolean needs_limit =
      is_above_target || (self->is_limiting && 2 * (gint64) pool_sample_get_queue_length (sample) >= limit);

  if (needs_limit == self->is_limiting || sample->time - self->confirmed_time >= DELAY_CONTROLLER_GRACE_US)
    {
      self->is_limiting = needs_limit;
      self->confirmed_time = sample->time;
    }

  return self->is_limiting ? limit : -1;
}
