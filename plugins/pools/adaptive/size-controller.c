/* Chooses a pool's number of threads by hill climbing on throughput.
 *
 * The controller measures the throughput at its base size, and then probes another size. It keeps a larger size that
 * is faster, or a smaller one that is no slower, and continues in that direction. A failed coarse step is retried as a
 * fine one. When both directions have failed it holds the size, with fine probes at growing intervals, until the
 * workload changes. Steps are multiplicative, so that their effect exceeds the noise at every size.
 *
 * Two other signals cover what throughput cannot show:
 *  - The ratio of blocked time to CPU time gives a ceiling, above which threads would only wait for a CPU. Without it
 *    a pool would grow to take CPU time from other processes.
 *  - If no task finishes there is nothing to measure, and the running tasks may be waiting for queued ones. The pool
 *    then grows without a probe.
 *
 * Only intervals in which tasks were queued are measured: otherwise throughput is the submitters' rate. */

#include "size-controller.h"

#include <math.h>

/* A measurement needs MIN_WINDOW_US and MIN_WINDOW_TASKS or, for long tasks, LONG_WINDOW_US and MIN_LONG_WINDOW_TASKS.
 * Threads that started together also finish together, so if any interval had no finished task, it also needs one task
 * for each thread. */
constexpr gint64 MIN_WINDOW_US = 50'000;
constexpr guint MIN_WINDOW_TASKS = 48;
constexpr gint64 LONG_WINDOW_US = 200'000;
constexpr guint MIN_LONG_WINDOW_TASKS = 8;

/* The factors by which a probe changes the size. */
constexpr double COARSE_GROWTH = 4;
constexpr double FINE_GROWTH = 1.5;
constexpr double COARSE_SHRINKAGE = 0.25;
constexpr double FINE_SHRINKAGE = 0.7;

/* The ratios to the base throughput at which a larger or a smaller size is kept. */
constexpr double MIN_GROWTH_RATIO = 1.05;
constexpr double MIN_SHRINKAGE_RATIO = 0.98;

/* The workload has changed if, in CHANGED_WINDOWS consecutive windows, the throughput or the ceiling differs from the
 * base by its factor. */
constexpr double THROUGHPUT_CHANGE_FACTOR = 1.25;
constexpr double CEILING_CHANGE_FACTOR = 2;
constexpr guint CHANGED_WINDOWS = 2;

/* In a large pool, a fall in throughput by this factor suggests contention, so the search tries fewer threads first. */
constexpr double COLLAPSE_FACTOR = 3;

/* The size drops to the ceiling, without a probe, if it exceeds that of two consecutive windows by this factor. */
constexpr double MAX_CEILING_EXCESS = 1.5;

constexpr gint64 MIN_HOLD_US = 200'000;
constexpr gint64 MAX_HOLD_US = 3'200'000;
constexpr gint64 MIN_STALL_TIMEOUT_US = 30'000;
constexpr gint64 MAX_STALL_TIMEOUT_US = 1'000'000;

/* A stall while the process keeps the CPUs busy is probably long computations. It adds only one thread, after this time
 * for each existing one. */
constexpr gint64 BUSY_STALL_TIMEOUT_PER_THREAD_US = 250'000;

typedef enum
{
  PHASE_MEASURE, /* the base throughput is unknown */
  PHASE_PROBE,
  PHASE_HOLD,
} Phase;

typedef enum
{
  DIRECTION_UP,
  DIRECTION_DOWN,
} Direction;

/* The sums over some intervals between samples. */
typedef struct
{
  gint64 duration, thread_time, cpu_time, run_queue_time, process_cpu_time;
  guint64 finished_count;
  gboolean has_gap; /* no task finished in one of them */
} Window;

typedef struct
{
  guint size;
  guint ceiling;
  double throughput;
  double blocked_fraction;
} Measurement;

struct _SizeController
{
  guint cpu_count, min_size, max_size;
  guint size;
  PoolSample previous_sample;

  Window window;
  gint64 unsettled_count; /* the tasks that must finish after a change of size before `window` begins */
  Measurement base, latest;

  Phase phase;
  Direction direction;   /* of the current or last probe */
  gboolean is_coarse;    /* likewise */
  guint direction_count; /* the directions that the search has yet to exhaust, including `direction` */
  gint64 hold_time, hold_timeout;
  guint changed_count;

  Window stall; /* since a task last finished */
  gint64 stall_timeout;
};

SizeController *
size_controller_new (guint cpu_count)
{
  SizeController *self = g_new0 (SizeController, 1);

  self->cpu_count = self->size = cpu_count;
  self->min_size = 1;
  self->max_size = self->latest.ceiling = G_MAXINT;
  self->stall_timeout = MIN_STALL_TIMEOUT_US;
  return self;
}

void
size_controller_free (SizeController *self)
{
  g_free (self);
}

guint
size_controller_get_size (const SizeController *self)
{
  return self->size;
}

static guint
clamp_size (const SizeController *self, double size)
{
  return (guint) CLAMP (size, self->min_size, self->max_size);
}

static void
set_size (SizeController *self, guint size)
{
  if (size != self->size)
    self->unsettled_count = MAX (size, self->size);
  self->size = size;
  self->window = (Window){ 0 };
}

static void
restart_at_size (SizeController *self, double size)
{
  set_size (self, clamp_size (self, size));
  self->phase = PHASE_MEASURE;
}

void
size_controller_set_bounds (SizeController *self, guint min_size, guint max_size)
{
  self->min_size = min_size;
  self->max_size = max_size;
  restart_at_size (self, self->size);
}

static void
add_interval (Window *window, const PoolSample *start, const PoolSample *end)
{
  window->duration += end->time - start->time;
  window->thread_time += end->thread_time - start->thread_time;
  window->cpu_time += end->cpu_time - start->cpu_time;
  window->run_queue_time += end->run_queue_time - start->run_queue_time;
  window->process_cpu_time += end->process_cpu_time - start->process_cpu_time;
  window->finished_count += end->finished_count - start->finished_count;
  window->has_gap |= end->finished_count == start->finished_count;
}

static gboolean
is_window_complete (const SizeController *self)
{
  guint min_task_count = self->window.duration >= LONG_WINDOW_US ? MIN_LONG_WINDOW_TASKS : MIN_WINDOW_TASKS;

  return self->window.duration >= MIN_WINDOW_US
         && self->window.finished_count >= MAX (min_task_count, self->window.has_gap ? self->size : 0);
}

/* `cpu_count * (1 + blocked_time / cpu_time)` threads fill the CPUs if tasks block at regular intervals. The ceiling
 * doubles the second term, because they do not, and rounds up all but a negligible fraction. */
static Measurement
measure_window (const SizeController *self)
{
  const Window *window = &self->window;

  /* Reports may cover time before the window, and a thread that stays blocked makes none. */
  double thread_time = (double) MAX (window->duration * self->size, window->thread_time);
  double blocked_time = MAX (thread_time - (double) (window->cpu_time + window->run_queue_time), 0);
  double ceiling = self->cpu_count * (1 + 2 * blocked_time / (double) MAX (window->cpu_time, 1));

  return (Measurement){
    .size = self->size,
    .ceiling = clamp_size (self, ceil (ceiling - 0.2)),
    .throughput = (double) window->finished_count * G_USEC_PER_SEC / (double) window->duration,
    .blocked_fraction = blocked_time / thread_time,
  };
}

/* Returns the base size if there is none to probe. */
static guint
get_probe_size (const SizeController *self)
{
  guint size = self->base.size;

  if (self->direction == DIRECTION_DOWN)
    return clamp_size (self, floor (size * (self->is_coarse ? COARSE_SHRINKAGE : FINE_SHRINKAGE)));

  double larger_size = ceil (size * (self->is_coarse ? COARSE_GROWTH : FINE_GROWTH));

  return clamp_size (self, MIN (larger_size, MAX (self->base.ceiling, size)));
}

/* Selects the step that follows a failed one. Too many threads cost less than too few, so only growth begins coarse. */
static void
advance_search (SizeController *self)
{
  if (self->is_coarse)
    self->is_coarse = FALSE;
  else
    {
      self->direction = self->direction == DIRECTION_UP ? DIRECTION_DOWN : DIRECTION_UP;
      self->direction_count--;
      self->is_coarse = self->direction == DIRECTION_UP;
    }
}

/* Starts the search's next probe that is of neither the base size nor @failed_size, or else holds the base size. */
static void
continue_search (SizeController *self, guint failed_size)
{
  for (; self->direction_count > 0; advance_search (self))
    {
      guint size = get_probe_size (self);

      if (size != self->base.size && size != failed_size)
        {
          self->phase = PHASE_PROBE;
          set_size (self, size);
          return;
        }
    }

  self->phase = PHASE_HOLD;
  self->hold_time = 0;
  self->changed_count = 0;
  set_size (self, self->base.size);
}

static void
begin_search (SizeController *self, Direction direction, gboolean is_coarse)
{
  self->direction = direction;
  self->direction_count = 2;
  self->is_coarse = is_coarse;
  self->hold_timeout = is_coarse ? MIN_HOLD_US : MIN (2 * self->hold_timeout, MAX_HOLD_US);
  continue_search (self, 0);
}

static const char *
finish_probe (SizeController *self)
{
  double ratio = self->latest.throughput / self->base.throughput;
  gboolean is_up = self->direction == DIRECTION_UP;

  if (ratio < (is_up ? MIN_GROWTH_RATIO : MIN_SHRINKAGE_RATIO))
    {
      advance_search (self);
      continue_search (self, self->size);
      return is_up ? "more threads were no faster" : "fewer threads were slower";
    }

  /* After growth, a coarse step is worthwhile only if the threads added most of their share of throughput. Noise alone
   * can accept a fine shrinkage, and a coarse one from a small size would then leave CPUs idle. */
  self->is_coarse = is_up ? ratio - 1 >= 0.6 * ((double) self->size / self->base.size - 1)
                          : self->is_coarse || self->size * COARSE_SHRINKAGE >= 2 * self->cpu_count;
  self->base = self->latest;
  self->hold_timeout = MIN_HOLD_US;
  continue_search (self, 0);
  return is_up ? "more threads were faster" : "fewer threads were no slower";
}

static gboolean
differs_by_factor (double first, double second, double factor)
{
  return first >= second * factor || second >= first * factor;
}

static const char *
monitor_held_size (SizeController *self, gint64 duration)
{
  if (differs_by_factor (self->latest.throughput, self->base.throughput, THROUGHPUT_CHANGE_FACTOR)
      || differs_by_factor (self->latest.ceiling, self->base.ceiling, CEILING_CHANGE_FACTOR))
    self->changed_count++;
  else
    {
      self->changed_count = 0;
      self->base.throughput = (2 * self->base.throughput + self->latest.throughput) / 3;
    }

  self->hold_time += duration;
  if (self->changed_count >= CHANGED_WINDOWS)
    {
      gboolean has_collapsed = self->latest.throughput * COLLAPSE_FACTOR < self->base.throughput;

      self->base = self->latest;
      begin_search (self, has_collapsed && self->size > COARSE_GROWTH * self->cpu_count ? DIRECTION_DOWN : DIRECTION_UP,
                    TRUE);
      return "the workload changed";
    }

  if (self->hold_time < self->hold_timeout || self->changed_count > 0)
    return NULL;

  self->base.ceiling = self->latest.ceiling;
  begin_search (self, DIRECTION_UP, FALSE);
  return "periodic probe";
}

/* Returns the reason for the decision, or NULL if there is none. */
static const char *
finish_window (SizeController *self)
{
  guint previous_ceiling = self->latest.ceiling;
  gint64 duration = self->window.duration;

  self->latest = measure_window (self);
  self->window = (Window){ 0 };

  /* A gap as long as one task is normal. */
  double finish_interval = G_USEC_PER_SEC / self->latest.throughput;

  self->stall_timeout = (gint64) CLAMP (2 * self->size * finish_interval, MIN_STALL_TIMEOUT_US,
                                        MAX (MAX_STALL_TIMEOUT_US, 4 * finish_interval));

  guint ceiling = MAX (previous_ceiling, self->latest.ceiling);

  if (self->size > MAX_CEILING_EXCESS * ceiling)
    {
      restart_at_size (self, ceiling);
      return "threads are waiting for a CPU";
    }

  if (self->phase == PHASE_PROBE)
    return finish_probe (self);
  if (self->phase == PHASE_HOLD)
    return monitor_held_size (self, duration);

  self->base = self->latest;
  begin_search (self, DIRECTION_UP, TRUE);
  return "starting a search";
}

static const char *
check_stall (SizeController *self)
{
  gboolean is_busy = self->stall.process_cpu_time >= self->stall.duration * MIN (self->size, self->cpu_count) / 4;

  if (self->size == self->max_size
      || self->stall.duration < (is_busy ? self->size * BUSY_STALL_TIMEOUT_PER_THREAD_US : self->stall_timeout))
    return NULL;

  restart_at_size (self, is_busy ? self->size + 1 : self->size * COARSE_GROWTH);
  self->latest = (Measurement){ .ceiling = G_MAXINT, .blocked_fraction = is_busy ? 0 : 1 };
  self->stall = (Window){ 0 };
  self->stall_timeout = MAX (self->stall_timeout, MIN (2 * self->stall_timeout, MAX_STALL_TIMEOUT_US));
  return "tasks are queued and none finishes";
}

/* Threads start one after another, which takes long on a busy machine. */
static gboolean
is_starting_threads (const SizeController *self, const PoolSample *start, const PoolSample *end)
{
  guint64 running_count = end->started_count - end->finished_count;

  return running_count < self->size && running_count > start->started_count - start->finished_count;
}

static const char *
record_interval (SizeController *self, const PoolSample *start, const PoolSample *end)
{
  gboolean is_saturated = pool_sample_get_queue_length (start) > 0 && pool_sample_get_queue_length (end) > 0;
  gint64 finished_count = (gint64) (end->finished_count - start->finished_count);

  if (is_saturated && finished_count == 0)
    add_interval (&self->stall, start, end);
  else
    self->stall = (Window){ 0 };

  if (self->unsettled_count > 0)
    self->unsettled_count = MAX (self->unsettled_count - finished_count, is_starting_threads (self, start, end));
  else if (is_saturated)
    add_interval (&self->window, start, end);

  if (!is_saturated)
    return NULL;
  if (finished_count == 0)
    return check_stall (self);
  return is_window_complete (self) ? finish_window (self) : NULL;
}

gboolean
size_controller_update (SizeController *self, const PoolSample *sample, SizeDecision *decision)
{
  guint previous_size = self->size;
  const char *reason = record_interval (self, &self->previous_sample, sample);

  self->previous_sample = *sample;
  *decision =
      (SizeDecision){ previous_size, self->size, reason, self->latest.throughput, self->latest.blocked_fraction };
  return reason != NULL;
}
