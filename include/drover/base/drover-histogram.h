#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DROVER_HISTOGRAM_BUCKETS:
 *
 * The number of buckets in a #DroverHistogram.
 *
 * Since: 0.1
 */
#define DROVER_HISTOGRAM_BUCKETS 26

/**
 * DroverHistogram:
 * @count: the number of samples, which is the sum of @buckets
 * @sum: the total of all samples, in seconds
 * @buckets: for each bucket, the number of samples above the previous bucket's bound and at most its own; see
 *   drover_histogram_get_bound()
 *
 * A distribution of durations, in buckets from one microsecond to 100 seconds.
 *
 * Since: 0.1
 */
typedef struct
{
  guint64 count;
  double sum;
  guint64 buckets[DROVER_HISTOGRAM_BUCKETS];

  /*< private >*/
  gpointer padding[4];
} DroverHistogram;

#define DROVER_TYPE_HISTOGRAM (drover_histogram_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_histogram_get_type (void);
DROVER_AVAILABLE_IN_0_2
DroverHistogram *drover_histogram_copy (const DroverHistogram *self);
DROVER_AVAILABLE_IN_0_2
void drover_histogram_free (DroverHistogram *self);

DROVER_AVAILABLE_IN_0_1
double drover_histogram_get_bound (guint bucket);
DROVER_AVAILABLE_IN_0_1
double drover_histogram_get_quantile (const DroverHistogram *self, double quantile);

G_END_DECLS
