/* Parallel loops and reductions.
 *
 * The owner of a range claims chunks from its low end, and a thief takes the upper half of what is unclaimed, which
 * becomes a range of its own. Both do that under the range's lock. Each theft therefore lies just above the next one,
 * and joining them from the latest to the earliest combines the results in the order of their indexes.
 *
 * A chunk cannot be stolen or cancelled once it is claimed. So the first is one index, and the size grows only while
 * chunks take less than a tick of the coarse clock. A chunk is also at most half of what is unclaimed. */

#include "team-private.h"

constexpr gsize GRAIN_GROWTH_FACTOR = 8;

/* The last chunks are not halved once they are at most this many indexes, and this fraction of their range. */
constexpr gsize MAX_TAIL_LENGTH = 16;
constexpr gsize TAIL_DIVISOR = 16;

/* Constant, but for `is_cancelled`. */
typedef struct
{
  DroverExecutor *executor;
  DroverRangeFunc func; /* NULL in a reduction */
  DroverFoldFunc fold;
  DroverCombineFunc combine;
  gpointer data;
  gconstpointer identity; /* NULL for zeroes */
  gsize accumulator_size;
  GCancellable *cancellable;
  _Atomic gboolean is_cancelled; /* relaxed; the joins order it before the caller's last load */
} Loop;

typedef struct
{
  DroverWorkSource source;
  Loop *loop; /* constant */

  SpinLock lock;
  _Atomic gsize next, end; /* the unclaimed indexes; relaxed, and written under `lock` */
  gsize chunk_length;      /* of the owner's latest chunk; under `lock` */
  guint theft_count;       /* under `lock` */
} Range;

typedef struct
{
  DroverTheft theft;
  Loop *loop;
  gsize begin, end;
  alignas (max_align_t) char accumulator[];
} RangeTheft;

static void run_range (Loop *loop, gsize begin, gsize end, gpointer accumulator);

static void
initialize_accumulator (Loop *loop, gpointer accumulator)
{
  if (loop->identity != NULL)
    memcpy (accumulator, loop->identity, loop->accumulator_size);
  else
    memset (accumulator, 0, loop->accumulator_size);
}

static gboolean
has_unclaimed_indexes (DroverWorkSource *source)
{
  Range *self = (Range *) source;

  return load_relaxed (&self->next) < load_relaxed (&self->end);
}

static DroverTheft *
steal_upper_half (DroverWorkSource *source)
{
  Range *self = (Range *) source;

  spin_lock (&self->lock, drover_spin_wait);

  /* On average, half of the owner's chunk is still to run. */
  gsize end = load_relaxed (&self->end);
  gsize unclaimed_count = end - load_relaxed (&self->next);
  gsize length = MIN (unclaimed_count - unclaimed_count / 2 + self->chunk_length / 4, unclaimed_count);

  store_relaxed (&self->end, end - length);
  if (length > 0)
    self->theft_count++;
  spin_unlock (&self->lock);

  if (length == 0)
    return NULL;

  RangeTheft *theft = g_malloc0 (sizeof (RangeTheft) + self->loop->accumulator_size);

  theft->theft.func = self->loop->func != NULL ? (gpointer) self->loop->func : (gpointer) self->loop->fold;
  theft->loop = self->loop;
  theft->begin = end - length;
  theft->end = end;
  return &theft->theft;
}

static void
run_stolen_range (DroverTheft *theft)
{
  RangeTheft *self = (RangeTheft *) theft;

  initialize_accumulator (self->loop, self->accumulator);
  run_range (self->loop, self->begin, self->end, self->accumulator);
}

static const DroverWorkSourceClass range_class = { has_unclaimed_indexes, steal_upper_half, run_stolen_range, NULL };

static inline gboolean
is_cancelled (GCancellable *cancellable)
{
  return (cancellable != NULL && g_cancellable_is_cancelled (cancellable)) || drover_thread_is_cancelled ();
}

static gboolean
set_cancelled_error (GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "the parallel loop was cancelled");
  return FALSE;
}

gboolean
drover_loop_check_cancelled (GCancellable *cancellable, GError **error)
{
  return !is_cancelled (cancellable) || set_cancelled_error (error);
}

/* Returns FALSE if the loop is cancelled. That is checked after the chunk, which may have returned early for it. */
static inline gboolean
run_chunk (Loop *loop, gsize begin, gsize end, gpointer accumulator)
{
  if (loop->func != NULL)
    loop->func (begin, end, loop->data);
  else
    loop->fold (begin, end, accumulator, loop->data);

  if (G_UNLIKELY (is_cancelled (loop->cancellable)))
    store_relaxed (&loop->is_cancelled, TRUE);
  return !load_relaxed (&loop->is_cancelled);
}

/* Claims up to @grain indexes from `next`, and returns their number. */
static inline gsize
claim_chunk (Range *self, gsize grain, gsize tail_length)
{
  spin_lock (&self->lock, drover_spin_wait);

  gsize next = load_relaxed (&self->next);
  gsize unclaimed_count = load_relaxed (&self->end) - next;
  gsize length = MIN (grain, unclaimed_count <= tail_length ? unclaimed_count : unclaimed_count - unclaimed_count / 2);

  store_relaxed (&self->next, next + length);
  self->chunk_length = length;
  spin_unlock (&self->lock);
  return length;
}

/* No index is unclaimed, so no thief writes `theft_count`. */
static void
join_thefts (Range *self, gpointer accumulator)
{
  Loop *loop = self->loop;

  for (guint i = 0; i < self->theft_count; i++)
    {
      drover_team_lock (&loop->executor->team);

      g_autofree RangeTheft *theft = (RangeTheft *) drover_work_source_pop_theft_locked (&self->source);

      drover_team_unlock (&loop->executor->team);
      drover_theft_join (&theft->theft);
      if (loop->combine != NULL)
        loop->combine (accumulator, theft->accumulator, loop->data);
    }
}

static void
run_range (Loop *loop, gsize begin, gsize end, gpointer accumulator)
{
  if (end - begin == 1)
    {
      run_chunk (loop, begin, end, accumulator);
      return;
    }

  Range range = { .loop = loop, .next = begin + 1, .end = end, .chunk_length = 1 };
  gsize tail_length = MIN ((end - begin) / TAIL_DIVISOR, MAX_TAIL_LENGTH);
  gint64 chunk_start_time = get_coarse_time ();

  drover_work_source_begin (&range.source, &range_class, loop->executor);
  for (gsize length = 1, grain; length > 0; length = claim_chunk (&range, grain, tail_length))
    {
      if (!run_chunk (loop, begin, begin + length, accumulator))
        {
          claim_chunk (&range, G_MAXSIZE, G_MAXSIZE);
          break;
        }

      gint64 now = get_coarse_time ();

      begin += length;
      if (G_LIKELY (now == chunk_start_time))
        grain = MIN (length, G_MAXSIZE / GRAIN_GROWTH_FACTOR) * GRAIN_GROWTH_FACTOR;
      else
        {
          /* The pool may have had no room for a helper until now. */
          drover_work_source_notify (&range.source);
          grain = length - length / 2;
          chunk_start_time = now;
        }
    }

  join_thefts (&range, accumulator);
  drover_work_source_end (&range.source);
}

static gboolean
run_loop (Loop *loop, gsize begin, gsize end, gpointer accumulator, GError **error)
{
  if (!drover_loop_check_cancelled (loop->cancellable, error))
    return FALSE;

  if (begin < end)
    run_range (loop, begin, end, accumulator);
  return !load_relaxed (&loop->is_cancelled) || set_cancelled_error (error);
}

/**
 * drover_parallel_for: (skip)
 * @executor: the pool whose threads may help
 * @begin: the first index
 * @end: the index after the last; the range is empty unless it is greater than @begin
 * @func: called for disjoint subranges that cover the range, on the calling thread and on the pool's
 * @data: for @func
 * @cancellable: (nullable): stops the loop, as the cancellation of the running task also does
 * @error: %G_IO_ERROR_CANCELLED, also if a forced shutdown of the pool cancelled a call of @func
 *
 * Runs a loop in parallel, and returns when every call of @func has returned. The size of the subranges adapts to their
 * running time. Any thread may call it, and calls may nest to any depth. If the pool is full or shut down, the caller
 * runs the whole loop. @func sees the caller's task-local values and the cancellation of the caller's task.
 *
 * Returns: %TRUE if the whole range was processed; %FALSE if cancellation may have skipped part of it
 *
 * Since: 0.2
 */
gboolean
drover_parallel_for (DroverExecutor *executor, gsize begin, gsize end, DroverRangeFunc func, gpointer data,
                     GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (executor), FALSE);
  g_return_val_if_fail (func != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  Loop loop = { .executor = executor, .func = func, .data = data, .cancellable = cancellable };

  return run_loop (&loop, begin, end, NULL, error);
}

/**
 * drover_parallel_reduce: (skip)
 * @executor: the pool whose threads may help
 * @begin: the first index
 * @end: the index after the last; the range is empty unless it is greater than @begin
 * @result: the accumulator that receives the result; its previous value is ignored
 * @identity: (nullable): the bytes with which each accumulator starts, which must not overlap @result; %NULL for zeroes
 * @size: the size of an accumulator, whose alignment must not exceed that of `malloc`
 * @fold: appends a subrange to an accumulator
 * @combine: appends one accumulator to another
 * @data: for @fold and @combine
 * @cancellable: (nullable): as for drover_parallel_for()
 * @error: as for drover_parallel_for()
 *
 * Like drover_parallel_for(), but each thread folds its subranges into an accumulator, and the accumulators are
 * combined in the order of their indexes. The result of an associative operation therefore equals that of a sequential
 * loop. The grouping varies, so a floating-point sum may be rounded differently each time.
 *
 * Every accumulator other than @result is passed to @combine exactly once as its right operand, even if the loop is
 * cancelled. So accumulators may own memory, and the caller frees that of @result in either case.
 *
 * Returns: whether @result covers the whole range
 *
 * Since: 0.2
 */
gboolean
drover_parallel_reduce (DroverExecutor *executor, gsize begin, gsize end, gpointer result, gconstpointer identity,
                        gsize size, DroverFoldFunc fold, DroverCombineFunc combine, gpointer data,
                        GCancellable *cancellable, GError **error)
{
  g_return_val_if_fail (DROVER_IS_EXECUTOR (executor), FALSE);
  g_return_val_if_fail (result != NULL, FALSE);
  g_return_val_if_fail (result != identity, FALSE);
  g_return_val_if_fail (fold != NULL, FALSE);
  g_return_val_if_fail (combine != NULL, FALSE);
  g_return_val_if_fail (cancellable == NULL || G_IS_CANCELLABLE (cancellable), FALSE);

  Loop loop = { executor, NULL, fold, combine, data, identity, size, cancellable };

  initialize_accumulator (&loop, result);
  return run_loop (&loop, begin, end, result, error);
}
