/* Defines the metrics. A scrape takes one snapshot of each pool and route, and then writes them family by family. */

#include "scrape.h"

#include "exposition.h"

#include <math.h>

typedef struct
{
  char *labels;
  char *info;
  DroverExecutorCounters counters;
  guint64 core_size, max_size, max_queue_size;
  DroverHistogram queue_waits, run_times;
} PoolSnapshot;

typedef struct
{
  char *labels;
  char *info;
  guint64 status[DROVER_STATUS_STOPPING + 1];
  guint64 is_unhealthy, accepted, completed, failed, abandoned, in_flight, queued;
  DroverHistogram latency;
} RouteSnapshot;

/* One sample of each pool or route. A metric with no name belongs to the family of the one before it. */
typedef struct
{
  const char *name;
  const char *type;
  const char *help;
  /* In the snapshot: of a DroverHistogram for a histogram, of the labels for INFO, and otherwise of a guint64, in which
   * G_MAXUINT64 means infinity. */
  gsize offset;
  const char *labels;
} Metric;

#define INFO "info"
#define POOL_OFFSET(field) offsetof (PoolSnapshot, field)
#define ROUTE_OFFSET(field) offsetof (RouteSnapshot, field)

static const Metric pool_metrics[] = {
  { "drover_pool_info", INFO, "Each pool's factory and rejection policy.", POOL_OFFSET (info) },
  { "drover_pool_threads", "gauge", "The pool's threads.", POOL_OFFSET (counters.threads) },
  { "drover_pool_largest_threads", "gauge", "The largest number of threads that the pool has had.",
    POOL_OFFSET (counters.largest_size) },
  { "drover_pool_core_threads", "gauge", "The pool's poolSize.", POOL_OFFSET (core_size) },
  { "drover_pool_max_threads", "gauge", "The pool's maxPoolSize.", POOL_OFFSET (max_size) },
  { "drover_pool_running_tasks", "gauge", "Tasks that are running.", POOL_OFFSET (counters.active) },
  { "drover_pool_queued_tasks", "gauge", "Tasks that wait for a thread.", POOL_OFFSET (counters.queued) },
  { "drover_pool_max_queued_tasks", "gauge", "The pool's maxQueueSize.", POOL_OFFSET (max_queue_size) },
  { "drover_pool_scheduled_tasks", "gauge", "Timers that are not yet due.", POOL_OFFSET (counters.scheduled) },
  { "drover_pool_tasks_total", "counter", "Tasks that have ended, by outcome.", POOL_OFFSET (counters.completed),
    "outcome=\"completed\"" },
  { .offset = POOL_OFFSET (counters.failed), "outcome=\"failed\"" },
  { .offset = POOL_OFFSET (counters.cancelled), "outcome=\"cancelled\"" },
  { .offset = POOL_OFFSET (counters.abandoned), "outcome=\"abandoned\"" },
  { "drover_pool_rejected_tasks_total", "counter", "Rejected tasks, including those that the caller ran.",
    POOL_OFFSET (counters.rejected) },
  { "drover_pool_queue_wait_seconds", "histogram", "How long tasks were queued.", POOL_OFFSET (queue_waits) },
  { "drover_pool_run_time_seconds", "histogram", "How long tasks ran.", POOL_OFFSET (run_times) },
};

static const Metric route_metrics[] = {
  { "drover_route_info", INFO, "Each route's source, with secrets masked.", ROUTE_OFFSET (info) },
  { "drover_route_status", "gauge", "1 for the status that the route has.",
    ROUTE_OFFSET (status[DROVER_STATUS_STARTED]), "status=\"started\"" },
  { .offset = ROUTE_OFFSET (status[DROVER_STATUS_SUSPENDED]), "status=\"suspended\"" },
  { .offset = ROUTE_OFFSET (status[DROVER_STATUS_STOPPING]), "status=\"stopping\"" },
  { .offset = ROUTE_OFFSET (status[DROVER_STATUS_STOPPED]), "status=\"stopped\"" },
  { "drover_route_trouble", "gauge", "1 if the route has failed, or an endpoint is unhealthy.",
    ROUTE_OFFSET (is_unhealthy) },
  { "drover_route_accepted_exchanges_total", "counter", "Exchanges that have entered the route.",
    ROUTE_OFFSET (accepted) },
  { "drover_route_exchanges_total", "counter", "Exchanges that have ended, by outcome.", ROUTE_OFFSET (completed),
    "outcome=\"completed\"" },
  { .offset = ROUTE_OFFSET (failed), "outcome=\"failed\"" },
  { .offset = ROUTE_OFFSET (abandoned), "outcome=\"abandoned\"" },
  { "drover_route_in_flight_exchanges", "gauge", "Exchanges that are in the route.", ROUTE_OFFSET (in_flight) },
  { "drover_route_queued_messages", "gauge", "Messages that wait for the route in a seda queue.",
    ROUTE_OFFSET (queued) },
  { "drover_route_latency_seconds", "histogram", "How long exchanges were in the route.", ROUTE_OFFSET (latency) },
};

/* Frees a PoolSnapshot or a RouteSnapshot, which have the same first two fields. */
static void
free_snapshot (gpointer snapshot)
{
  static_assert (POOL_OFFSET (labels) == ROUTE_OFFSET (labels) && POOL_OFFSET (info) == ROUTE_OFFSET (info));

  g_free (G_STRUCT_MEMBER (char *, snapshot, POOL_OFFSET (labels)));
  g_free (G_STRUCT_MEMBER (char *, snapshot, POOL_OFFSET (info)));
  g_free (snapshot);
}

static PoolSnapshot *
read_pool (DroverExecutor *executor)
{
  g_autoptr (DroverThreadPoolProfile) profile = drover_executor_dup_profile (executor);
  g_autoptr (GEnumClass) policies = g_type_class_ref (DROVER_TYPE_REJECTED_POLICY);
  GEnumValue *policy = g_enum_get_value (policies, (int) drover_thread_pool_profile_get_rejected_policy (profile));
  int queue = drover_thread_pool_profile_get_max_queue_size (profile);
  PoolSnapshot *pool = g_new (PoolSnapshot, 1);

  pool->labels = exposition_format_labels ("pool", drover_executor_get_id (executor), NULL);
  pool->info = exposition_format_labels ("factory", drover_executor_get_factory_name (executor), "policy",
                                         policy->value_nick, NULL);
  pool->core_size = drover_thread_pool_profile_get_pool_size (profile);
  pool->max_size = drover_thread_pool_profile_get_max_pool_size (profile);
  pool->max_queue_size = queue >= 0 ? (guint64) queue : G_MAXUINT64;
  drover_executor_get_counters (executor, &pool->counters);
  drover_executor_get_times (executor, &pool->queue_waits, &pool->run_times);
  return pool;
}

static RouteSnapshot *
read_route (DroverService *service)
{
  RouteSnapshot *route = g_new0 (RouteSnapshot, 1);
  g_autofree char *source = NULL;
  g_autofree char *health_error = NULL;

  /* Read the outcomes before `accepted`, so that their sum never exceeds it. */
  g_object_get (service, "completed", &route->completed, "failed", &route->failed, "abandoned", &route->abandoned,
                "in-flight", &route->in_flight, "accepted", &route->accepted, "queued", &route->queued, "source",
                &source, "trouble", &health_error, NULL);
  route->labels = exposition_format_labels ("route", drover_service_get_name (service), NULL);
  route->info = exposition_format_labels ("source", source, NULL);
  route->status[drover_service_get_status (service)] = 1;
  route->is_unhealthy = health_error != NULL;
  drover_route_get_latency (DROVER_ROUTE (service), &route->latency);
  return route;
}

static void
add_metrics (Exposition *page, const Metric *metrics, gsize n_metrics, GPtrArray *snapshots)
{
  for (const Metric *metric = metrics; metric < metrics + n_metrics && snapshots->len > 0; metric++)
    {
      gboolean is_info = g_strcmp0 (metric->type, INFO) == 0;
      gboolean is_histogram = g_strcmp0 (metric->type, "histogram") == 0;

      if (metric->name != NULL)
        exposition_begin_family (page, metric->name, is_info ? "gauge" : metric->type, metric->help);

      for (guint i = 0; i < snapshots->len; i++)
        {
          const char *labels = G_STRUCT_MEMBER (char *, snapshots->pdata[i], POOL_OFFSET (labels));
          gpointer field = G_STRUCT_MEMBER_P (snapshots->pdata[i], metric->offset);

          if (is_info)
            exposition_add (page, labels, *(char **) field, 1);
          else if (is_histogram)
            exposition_add_histogram (page, labels, field);
          else
            exposition_add (page, labels, metric->labels != NULL ? metric->labels : "",
                            *(guint64 *) field < G_MAXUINT64 ? (double) *(guint64 *) field : INFINITY);
        }
    }
}

static void
add_gauge (Exposition *page, const char *name, const char *help, const char *labels, double value)
{
  exposition_begin_family (page, name, "gauge", help);
  exposition_add (page, labels, "", value);
}

static void
add_context_metrics (Exposition *page, DroverContext *context)
{
  g_autoptr (GPtrArray) oldest = drover_context_list_in_flight (context, 1);
  g_autofree char *name = NULL;

  g_object_get (drover_context_get_executor_manager (context), "context-name", &name, NULL);

  g_autofree char *info = exposition_format_labels ("context", name, "version", DROVER_VERSION, NULL);

  add_gauge (page, "drover_info", "The context's name, and Drover's version.", info, 1);
  add_gauge (page, "drover_ready", "1 if the readiness check passes.", "", drover_context_check_ready (context, NULL));
  add_gauge (page, "drover_stopping", "1 once a shutdown has begun.", "",
             drover_controller_is_stopping (drover_context_get_controller (context)));
  add_gauge (page, "drover_oldest_exchange_age_seconds", "How long the oldest exchange has been in flight.", "",
             oldest->len > 0 ? (double) ((DroverInFlight *) oldest->pdata[0])->duration / G_USEC_PER_SEC : 0);
}

/* The family is absent while the store cannot be read. */
static void
add_store_metrics (Exposition *page, DroverContext *context)
{
  DroverStoreCounts counts;

  if (!drover_context_count_stored_messages (context, &counts, NULL))
    return;

  add_gauge (page, "drover_stored_messages", "Messages in the store, by state.", "state=\"restorable\"",
             (double) counts.restorable);
  exposition_add (page, "state=\"claimed\"", "", (double) counts.claimed);
  exposition_add (page, "state=\"kept\"", "", (double) counts.kept);
}

char *
scrape_context (DroverContext *context)
{
  g_autoptr (GPtrArray) executors = drover_executor_manager_list_pools (drover_context_get_executor_manager (context));
  g_autoptr (GPtrArray) services = drover_controller_list (drover_context_get_controller (context));
  g_autoptr (GPtrArray) pools = g_ptr_array_new_with_free_func (free_snapshot);
  g_autoptr (GPtrArray) routes = g_ptr_array_new_with_free_func (free_snapshot);
  Exposition page = { g_string_new (NULL) };

  for (guint i = 0; i < executors->len; i++)
    g_ptr_array_add (pools, read_pool (executors->pdata[i]));
  for (guint i = 0; i < services->len; i++)
    if (DROVER_IS_ROUTE (services->pdata[i]))
      g_ptr_array_add (routes, read_route (services->pdata[i]));

  add_context_metrics (&page, context);
  add_store_metrics (&page, context);
  add_metrics (&page, pool_metrics, G_N_ELEMENTS (pool_metrics), pools);
  add_metrics (&page, route_metrics, G_N_ELEMENTS (route_metrics), routes);
  return g_string_free (page.text, FALSE);
}
