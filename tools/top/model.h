/* The state that drover top displays: the latest snapshot, and rates derived from the previous ones. */

#pragma once

#include "../remote/values.h"

constexpr int HISTORY_LENGTH = 24;

/* The recent statistics of one pool or route. */
typedef struct
{
  GVariant *values;
  double rate;                    /* completed and failed, per second */
  double error_rate;              /* a pool's rejections or a route's failures, per second */
  double history[HISTORY_LENGTH]; /* of `rate`, newest last; -1 where there is no sample */
  double mean_latency,
      p99_latency; /* in seconds, over the last interval in which an exchange finished; 0 if none has */
} Trend;

typedef struct
{
  Snapshot *snapshot; /* NULL until the first reply */
  GPtrArray *pools;   /* of Trend */
  GPtrArray *routes;  /* of Trend */
  GPtrArray *exchanges;
  guint sample_count;
  guint64 pending;
  guint64 max_pending; /* since the shutdown began */
  gboolean is_unresponsive;
} Model;

void model_update (Model *self, Snapshot *snapshot);
void model_clear (Model *self);
gboolean model_is_stopping (const Model *self);
