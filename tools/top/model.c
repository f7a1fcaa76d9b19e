/* Computes rates and latencies from the differences between consecutive snapshots. */

#include "model.h"

#include <drover/drover.h>

static void
trend_free (gpointer data)
{
  g_variant_unref (((Trend *) data)->values);
  g_free (data);
}

/* Returns the increase of the counter @name. If it decreased, the object was replaced by one with the same id, whose
 * counter started at 0. */
static double
get_counter_delta (GVariant *current, GVariant *before, const char *name)
{
  gint64 count = values_get_number (current, name);
  gint64 old_count = values_get_number (before, name);

  return (double) (count >= old_count ? count - old_count : count);
}

static DroverHistogram
read_latency (GVariant *values)
{
  g_autoptr (GVariant) array = g_variant_lookup_value (values, "LatencyBuckets", G_VARIANT_TYPE ("at"));
  DroverHistogram latency = { 0 };
  gsize length = 0;
  const guint64 *buckets = array != NULL ? g_variant_get_fixed_array (array, &length, sizeof *buckets) : NULL;

  for (gsize i = 0; i < MIN (length, DROVER_HISTOGRAM_BUCKETS); i++)
    latency.count += latency.buckets[i] = buckets[i];

  g_variant_lookup (values, "MeanLatency", "d", &latency.sum);
  latency.sum *= (double) latency.count;
  return latency;
}

static void
update_latency (Trend *trend, GVariant *before)
{
  DroverHistogram latency = read_latency (trend->values);
  DroverHistogram previous = read_latency (before);

  for (gsize i = 0; i < DROVER_HISTOGRAM_BUCKETS; i++)
    if (latency.buckets[i] < previous.buckets[i])
      previous = (DroverHistogram){ 0 };
  for (gsize i = 0; i < DROVER_HISTOGRAM_BUCKETS; i++)
    latency.buckets[i] -= previous.buckets[i];
  latency.count -= previous.count;

  if (latency.count > 0 && latency.sum > previous.sum)
    {
      trend->mean_latency = (latency.sum - previous.sum) / (double) latency.count;
      trend->p99_latency = drover_histogram_get_quantile (&latency, 0.99);
    }
}

/* @previous is NULL for a new object. @error_counter names the property that `error_rate` is computed from. */
static Trend *
trend_new (GVariant *values, const Trend *previous, const char *error_counter, double seconds)
{
  Trend *trend = previous != NULL ? g_memdup2 (previous, sizeof *previous) : g_new0 (Trend, 1);

  trend->values = g_variant_ref (values);
  for (gsize i = 0; previous == NULL && i < HISTORY_LENGTH; i++)
    trend->history[i] = -1;
  if (previous == NULL)
    return trend;

  trend->rate = (get_counter_delta (values, previous->values, "Completed")
                 + get_counter_delta (values, previous->values, "Failed"))
                / seconds;
  trend->error_rate = get_counter_delta (values, previous->values, error_counter) / seconds;
  memmove (trend->history, trend->history + 1, (HISTORY_LENGTH - 1) * sizeof (double));
  trend->history[HISTORY_LENGTH - 1] = trend->rate;
  update_latency (trend, previous->values);
  return trend;
}

static void
update_trends (GPtrArray **trends, GPtrArray *objects, const char *error_counter, double seconds)
{
  g_autoptr (GPtrArray) before = *trends;
  g_autoptr (GHashTable) by_id = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; before != NULL && i < before->len; i++)
    g_hash_table_insert (by_id, (char *) values_get_text (((Trend *) before->pdata[i])->values, "Id"),
                         before->pdata[i]);

  *trends = g_ptr_array_new_with_free_func (trend_free);
  for (guint i = 0; i < objects->len; i++)
    g_ptr_array_add (*trends, trend_new (objects->pdata[i],
                                         g_hash_table_lookup (by_id, values_get_text (objects->pdata[i], "Id")),
                                         error_counter, seconds));
}

/* Takes ownership of @snapshot. The interval is measured by the instance's Uptime, so that a late reply does not
 * distort the rates. */
void
model_update (Model *self, Snapshot *snapshot)
{
  g_autoptr (Snapshot) before = self->snapshot;
  g_autoptr (GVariant) pending_counts = snapshot_list_pending (snapshot, &self->pending);
  double interval_ms = before != NULL ? get_counter_delta (snapshot->context, before->context, "Uptime") : 0;

  self->snapshot = snapshot;
  self->sample_count++;
  update_trends (&self->pools, snapshot->pools, "Rejected", MAX (interval_ms, 1) / 1000);
  update_trends (&self->routes, snapshot->routes, "Failed", MAX (interval_ms, 1) / 1000);
  self->max_pending = model_is_stopping (self) ? MAX (self->max_pending, self->pending) : self->pending;
}

void
model_clear (Model *self)
{
  g_clear_pointer (&self->snapshot, snapshot_free);
  g_clear_pointer (&self->pools, g_ptr_array_unref);
  g_clear_pointer (&self->routes, g_ptr_array_unref);
  g_clear_pointer (&self->exchanges, g_ptr_array_unref);
}

gboolean
model_is_stopping (const Model *self)
{
  return values_get_number (self->snapshot->context, "StopElapsed") >= 0;
}
