/* The throttle step, which limits the messages per period or the concurrent messages. Waiting occupies no thread. */

#include "message/exception-private.h"
#include "route/compiler/step-support-private.h"
#include "route/runtime/consumer-private.h"
#include "route/runtime/suspension-private.h"
#include "step-registry-private.h"

constexpr guint MIN_EVICTION_THRESHOLD = 64;

typedef struct
{
  DroverStep step;
  gboolean is_concurrent;
  gboolean is_asynchronous;
  gboolean rejects;
  gint64 period;
  DroverNode *key_definition;
  DroverNode *nested_steps;
  DroverExpression *key;

  GMutex lock;
  GHashTable *buckets;      /* lock: by correlation key */
  guint eviction_threshold; /* lock: the number of buckets at which the idle ones are evicted */
} Throttle;

/* The state of one correlation key. The throttle's lock guards all of it. */
typedef struct
{
  Throttle *throttle;
  gint64 max_requests;
  GArray *admission_times; /* TotalRequests: the ascending admission times of recent and waiting messages */
  guint first_index;       /* TotalRequests: the index of the first entry of `admission_times` that has not expired */
  guint permit_count;      /* ConcurrentRequests: the permits held by messages that have not completed */
  GQueue waiters;          /* ConcurrentRequests: the suspensions of messages that wait for a permit */
} ThrottleBucket;

static const DroverOption options[] = {
  DROVER_OPTION ("mode", CHOICE, Throttle, is_concurrent, "TotalRequests",
                 "Whether the expression limits the messages per period or the concurrent messages",
                 "TotalRequests ConcurrentRequests"),
  DROVER_OPTION ("timePeriodMillis", DURATION, Throttle, period, "1s", "The period for the mode TotalRequests"),
  DROVER_OPTION ("correlationExpression", NODE, Throttle, key_definition, NULL,
                 "A key; the limit applies to each key separately"),
  DROVER_OPTION ("asyncDelayed", BOOLEAN, Throttle, is_asynchronous, "false",
                 "Whether the consumer fetches its next message while one waits"),
  DROVER_OPTION ("rejectExecution", BOOLEAN, Throttle, rejects, "false", "Whether a message fails instead of waiting"),
  DROVER_OPTION ("executorService executorServiceRef", NODE, DroverStep, pool.reference, NULL,
                 "With asyncDelayed, the pool or profile on which a message continues after waiting"),
  DROVER_OPTION ("steps", NODE, Throttle, nested_steps, NULL, "Nested steps, which run before the following steps"),
  DROVER_OPTIONS_IGNORED ("callerRunsWhenRejected"),
  { NULL },
};

static void
free_bucket (gpointer data)
{
  ThrottleBucket *bucket = data;

  g_array_unref (bucket->admission_times);
  g_free (bucket);
}

static gboolean
compile (DroverStep *step, GError **errors)
{
  Throttle *self = (Throttle *) step;
  gboolean valid = drover_compile_optional_expression (self->key_definition, FALSE, &self->key, errors);

  g_mutex_init (&self->lock);
  self->buckets = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_bucket);
  if (step->pool.reference != NULL && self->is_asynchronous)
    step->pool.name = "Throttle";
  return drover_block_compile (step->route, (DroverBlock){ self->nested_steps }, step->next, &step->next, NULL, errors)
         && valid;
}

/* Expires the entries of `admission_times` that are at least one period old, and returns the number that remain. */
static guint
expire_admissions (ThrottleBucket *bucket, gint64 now)
{
  while (bucket->first_index < bucket->admission_times->len
         && g_array_index (bucket->admission_times, gint64, bucket->first_index) + bucket->throttle->period <= now)
    bucket->first_index++;

  if (bucket->first_index > bucket->admission_times->len / 2)
    {
      g_array_remove_range (bucket->admission_times, 0, bucket->first_index);
      bucket->first_index = 0;
    }

  return bucket->admission_times->len - bucket->first_index;
}

static gboolean
is_bucket_idle (gpointer key, gpointer value, gpointer now)
{
  return ((ThrottleBucket *) value)->permit_count == 0 && expire_admissions (value, *(gint64 *) now) == 0;
}

static ThrottleBucket *
ensure_bucket (Throttle *self, const char *key, gint64 now)
{
  ThrottleBucket *bucket = g_hash_table_lookup (self->buckets, key);

  if (bucket != NULL)
    return bucket;

  if (g_hash_table_size (self->buckets) >= self->eviction_threshold)
    {
      g_hash_table_foreach_remove (self->buckets, is_bucket_idle, &now);
      self->eviction_threshold = MIN_EVICTION_THRESHOLD + 2 * g_hash_table_size (self->buckets);
    }

  bucket = g_new (ThrottleBucket, 1);
  *bucket = (ThrottleBucket){ self, .admission_times = g_array_new (FALSE, FALSE, sizeof (gint64)) };
  g_hash_table_insert (self->buckets, g_strdup (key), bucket);
  return bucket;
}

/* Reserves the earliest time at which no period exceeds the limit, and returns the delay until then. With
 * rejectExecution, a time after @now is not reserved. */
static gint64
reserve_admission (ThrottleBucket *bucket, gint64 now)
{
  guint recent_count = expire_admissions (bucket, now);
  gint64 *end = &g_array_index (bucket->admission_times, gint64, bucket->admission_times->len);
  gint64 time = recent_count >= bucket->max_requests ? end[-bucket->max_requests] + bucket->throttle->period : now;

  time = recent_count > 0 ? MAX (time, end[-1]) : time;
  if (time == now || !bucket->throttle->rejects)
    g_array_append_val (bucket->admission_times, time);
  return time - now;
}

static void release_permit (DroverExchange *exchange, gpointer data, DroverRunQueue *run_queue);

static void
acquire_permit (ThrottleBucket *bucket, DroverExchange *exchange)
{
  bucket->permit_count++;
  g_object_ref (bucket->throttle->step.route);
  drover_exchange_add_completion (exchange, release_permit, bucket);
}

/* Resumes waiting messages while permits are available, and releases the throttle's lock. */
static void
admit_and_unlock (ThrottleBucket *bucket)
{
  GQueue ended = G_QUEUE_INIT;
  GQueue admitted = G_QUEUE_INIT;

  while (bucket->permit_count < bucket->max_requests && bucket->waiters.length > 0)
    {
      g_queue_push_tail_link (&ended, g_queue_pop_head_link (&bucket->waiters));

      DroverExchange *exchange = drover_suspension_claim (g_queue_peek_tail (&ended));

      if (exchange != NULL)
        {
          acquire_permit (bucket, exchange);
          g_queue_push_tail (&admitted, exchange);
        }
    }
  g_mutex_unlock (&bucket->throttle->lock);

  g_queue_clear_full (&admitted, (GDestroyNotify) drover_exchange_resume);
  g_queue_clear_full (&ended, (GDestroyNotify) drover_suspension_unref);
}

static void
release_permit (DroverExchange *exchange, gpointer data, DroverRunQueue *run_queue)
{
  ThrottleBucket *bucket = data;
  g_autoptr (DroverRoute) route = bucket->throttle->step.route; /* the reference from acquire_permit () */

  g_mutex_lock (&bucket->throttle->lock);
  bucket->permit_count--;
  admit_and_unlock (bucket);
}

/* A message that re-enters the step, or a branch of it, reuses its permit; otherwise it could wait for itself. */
static gboolean
holds_permit (ThrottleBucket *bucket, DroverExchange *exchange)
{
  for (; exchange != NULL; exchange = exchange->parent)
    if (drover_exchange_has_completion (exchange, bucket))
      return TRUE;

  return FALSE;
}

static DroverProgress
suspend_exchange (Throttle *self, DroverExchange *exchange, gint64 delay, const char *key, gint64 max_requests)
{
  if (self->step.pool.name != NULL)
    drover_exchange_retain_pool (exchange, drover_step_get_pool (&self->step));
  if (self->is_asynchronous)
    drover_route_release_permit (exchange->root);

  DroverSuspension *suspension = drover_exchange_suspend (exchange, self->is_concurrent ? -1 : delay, NULL);
  g_autoptr (DroverSuspension) route_keepalive = self->is_concurrent ? drover_suspension_ref (suspension) : suspension;

  if (self->is_concurrent)
    {
      g_mutex_lock (&self->lock);

      ThrottleBucket *bucket = ensure_bucket (self, key, 0);

      bucket->max_requests = max_requests;
      drover_suspension_set_resource (suspension, bucket, max_requests);
      g_queue_push_tail (&bucket->waiters, suspension);
      admit_and_unlock (bucket);
    }

  return DROVER_PROGRESS_SUSPENDED;
}

static DroverProgress
run (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue)
{
  Throttle *self = (Throttle *) step;
  g_autofree char *key = self->key != NULL ? drover_exchange_evaluate_text (exchange, self->key) : g_strdup ("");
  g_autoptr (DroverValue) limit = NULL;
  gint64 max_requests = 0;
  gint64 delay = 0;

  if (key == NULL || !drover_step_evaluate (step, exchange, &limit))
    return DROVER_PROGRESS_DONE;

  g_mutex_lock (&self->lock);

  gint64 now = g_get_monotonic_time ();
  ThrottleBucket *bucket = ensure_bucket (self, key, now);

  /* If the expression gives no value, the previous limit applies. */
  if (limit == NULL)
    max_requests = bucket->max_requests;
  else if (drover_value_get_integer (limit, &max_requests) && max_requests > 0)
    bucket->max_requests = max_requests;

  /* For ConcurrentRequests `delay` is only a flag: nonzero if the message must wait for a permit. */
  if (max_requests > 0 && !self->is_concurrent)
    delay = reserve_admission (bucket, now);
  else if (max_requests > 0 && !holds_permit (bucket, exchange)
           && !(delay = bucket->permit_count >= max_requests || bucket->waiters.length > 0))
    acquire_permit (bucket, exchange);
  g_mutex_unlock (&self->lock);

  if (max_requests <= 0)
    {
      g_autofree char *message =
          g_strdup_printf ("throttle: the limit must be an integer greater than 0, but is \"%s\"",
                           limit != NULL ? drover_value_get_text (limit) : "null");

      drover_exchange_fail (exchange, message);
    }
  else if (delay > 0 && self->rejects)
    {
      g_autofree char *message =
          g_strdup_printf ("throttle: limit of %" G_GINT64_FORMAT " reached (rejectExecution=true)", max_requests);

      drover_exchange_take_error (
          exchange, drover_exception_new ("org.apache.camel.processor.ThrottlerRejectedExecutionException", message));
    }
  else if (delay > 0)
    return suspend_exchange (self, exchange, delay, key, max_requests);
  return DROVER_PROGRESS_DONE;
}

static void
clear (DroverStep *step)
{
  Throttle *self = (Throttle *) step;

  if (self->buckets != NULL)
    g_mutex_clear (&self->lock);
  g_clear_pointer (&self->buckets, g_hash_table_unref);
  g_clear_pointer (&self->key, drover_expression_unref);
}

const DroverStepClass drover_throttle_step = {
  "throttle",
  "Limits the number of messages per period, or of concurrent messages",
  options,
  sizeof (Throttle),
  DROVER_STEP_EXPRESSION,
  .compile = compile,
  .run = run,
  .clear = clear,
};
