#pragma once

#include "platform-private.h"

#include <drover/base/drover-histogram.h>

/* Records durations from many threads. Zero-initialize it: the first sample allocates the shards. The current CPU
 * selects the shard, so that workers seldom share a cache line. Counters only increase, and are read relaxed. */
typedef struct
{
  struct _DroverHistogramShard *_Atomic shards; /* published with release, read with acquire */
} DroverHistogramRecorder;

void drover_histogram_recorder_add (DroverHistogramRecorder *self, gint64 nanoseconds);
void drover_histogram_recorder_read (DroverHistogramRecorder *self, DroverHistogram *histogram);
void drover_histogram_recorder_clear (DroverHistogramRecorder *self);
