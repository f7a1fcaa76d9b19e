/* Latency histograms: the bucket bounds, the sharded recorder, and quantile estimation. */

#include "histogram-private.h"

#include <math.h>
#include <sched.h>

constexpr guint MAX_SHARDS = 16;
constexpr double NANOSECONDS_PER_SECOND = 1e9;
constexpr guint LAST_BUCKET = DROVER_HISTOGRAM_BUCKETS - 1;

#define DECADE(start) (gint64) (start), (gint64) (2.5 * (start)), (gint64) (5 * (start))

static const gint64 upper_bounds_ns[DROVER_HISTOGRAM_BUCKETS] = {
  DECADE (1e3), DECADE (1e4), DECADE (1e5),  DECADE (1e6),  DECADE (1e7),
  DECADE (1e8), DECADE (1e9), DECADE (1e10), (gint64) 1e11, G_MAXINT64,
};

/* The sum is a double because 64-bit nanoseconds wrap at 584 years, which 1,000 queued tasks reach in seven months. */
typedef struct _DroverHistogramShard
{
  _Atomic double sum_seconds;
  _Atomic guint64 buckets[DROVER_HISTOGRAM_BUCKETS];
  CACHE_LINE_PADDING;
} Shard;

G_DEFINE_BOXED_TYPE (DroverHistogram, drover_histogram, drover_histogram_copy, drover_histogram_free)

/**
 * drover_histogram_copy:
 * @self: a histogram
 *
 * Returns: (transfer full): a copy on the heap
 *
 * Since: 0.2
 */
DroverHistogram *
drover_histogram_copy (const DroverHistogram *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return g_memdup2 (self, sizeof *self);
}

/**
 * drover_histogram_free:
 * @self: (transfer full): a copy from drover_histogram_copy()
 *
 * Frees the copy.
 *
 * Since: 0.2
 */
void
drover_histogram_free (DroverHistogram *self)
{
  g_free (self);
}

/* Returns a power of two. */
static guint
get_shard_count (void)
{
  return MIN (1U << g_bit_storage (drover_get_cached_cpu_count () - 1), MAX_SHARDS);
}

static Shard *
create_shards (DroverHistogramRecorder *self)
{
  Shard *created = g_new0 (Shard, get_shard_count ());
  Shard *existing = NULL;

  if (atomic_compare_exchange_strong (&self->shards, &existing, created))
    return created;

  g_free (created);
  return existing;
}

void
drover_histogram_recorder_add (DroverHistogramRecorder *self, gint64 nanoseconds)
{
  Shard *shards = load_acquire (&self->shards);
  Shard *shard = (G_LIKELY (shards != NULL) ? shards : create_shards (self))
                 + ((guint) sched_getcpu () & (get_shard_count () - 1));
  double duration = (double) MAX (nanoseconds, 0) / NANOSECONDS_PER_SECOND;
  double sum_seconds = load_relaxed (&shard->sum_seconds);
  guint bucket = 0;

  while (nanoseconds > upper_bounds_ns[bucket])
    bucket++;

  add_relaxed (&shard->buckets[bucket], 1);
  while (!atomic_compare_exchange_weak (&shard->sum_seconds, &sum_seconds, sum_seconds + duration))
    ;
}

void
drover_histogram_recorder_read (DroverHistogramRecorder *self, DroverHistogram *histogram)
{
  Shard *shards = load_acquire (&self->shards);

  *histogram = (DroverHistogram){ 0 };
  for (guint i = 0; shards != NULL && i < get_shard_count (); i++)
    {
      histogram->sum += load_relaxed (&shards[i].sum_seconds);
      for (guint bucket = 0; bucket <= LAST_BUCKET; bucket++)
        histogram->buckets[bucket] += load_relaxed (&shards[i].buckets[bucket]);
    }

  for (guint bucket = 0; bucket <= LAST_BUCKET; bucket++)
    histogram->count += histogram->buckets[bucket];
}

void
drover_histogram_recorder_clear (DroverHistogramRecorder *self)
{
  g_free (atomic_exchange (&self->shards, NULL));
}

/**
 * drover_histogram_get_bound:
 * @bucket: an index below %DROVER_HISTOGRAM_BUCKETS
 *
 * Thread-safe.
 *
 * Returns: the inclusive upper bound of @bucket in seconds, or infinity for the last bucket
 *
 * Since: 0.1
 */
double
drover_histogram_get_bound (guint bucket)
{
  g_return_val_if_fail (bucket <= LAST_BUCKET, 0);

  return bucket < LAST_BUCKET ? (double) upper_bounds_ns[bucket] / NANOSECONDS_PER_SECOND : INFINITY;
}

/**
 * drover_histogram_get_quantile:
 * @self: a histogram, or the difference of two snapshots of one
 * @quantile: from 0 to 1
 *
 * Estimates a quantile as Prometheus does: it interpolates linearly within a bucket, and never returns more than the
 * last finite bound. May be called from any thread.
 *
 * Returns: the duration in seconds at @quantile, or 0 if the histogram is empty
 *
 * Since: 0.1
 */
double
drover_histogram_get_quantile (const DroverHistogram *self, double quantile)
{
  g_return_val_if_fail (self != NULL, 0);
  g_return_val_if_fail (quantile >= 0, 0);
  g_return_val_if_fail (quantile <= 1, 0);

  double rank = quantile * (double) self->count;
  double lower_bound = 0;

  for (guint bucket = 0; self->count > 0 && bucket < LAST_BUCKET; bucket++)
    {
      double bucket_count = (double) self->buckets[bucket];
      double upper_bound = drover_histogram_get_bound (bucket);

      if (bucket_count > 0 && rank <= bucket_count)
        return lower_bound + (upper_bound - lower_bound) * rank / bucket_count;
      rank -= bucket_count;
      lower_bound = upper_bound;
    }

  return lower_bound;
}
