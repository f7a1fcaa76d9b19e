/* DroverRoute as a service: starting, suspending and stopping it, and its part in a shutdown. */

#include "route-private.h"

#include "base/log-private.h"
#include "executor/manager/executor-manager-private.h"
#include "inflight-listing-private.h"
#include "route/compiler/step-private.h"
#include "route/engine/engine-state-private.h"
#include "route/store/restore-queue-private.h"
#include "route/store/restorer-private.h"
#include "route/store/store-worker-private.h"

#include <drover/route/drover-unit-of-work.h>

static void service_init (DroverServiceInterface *iface);
static void shutdown_aware_init (DroverShutdownAwareInterface *iface);
static void flushable_init (DroverFlushableInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverRoute, drover_route, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                                   G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, shutdown_aware_init)
                                       G_IMPLEMENT_INTERFACE (DROVER_TYPE_FLUSHABLE, flushable_init))

#define SOURCE_CLASS(self) DROVER_ENDPOINT_GET_CLASS ((self)->source)

static gboolean
is_in_memory (DroverRoute *self)
{
  return self->source != NULL && (SOURCE_CLASS (self)->flags & DROVER_ENDPOINT_FLAGS_IN_MEMORY) != 0;
}

/* Applies @action to the stateful steps, and returns whether one had aggregates that it applies to. Stops at the first
 * such step, unless @action is DROVER_FLUSH_ABANDON, the only action that uses @shutdown. */
static gboolean
flush_steps (DroverRoute *self, DroverShutdown *shutdown, DroverFlushAction action)
{
  GPtrArray *steps = self->pipeline.stateful_steps;
  gboolean found = FALSE;

  for (guint i = 0; i < steps->len && (!found || action == DROVER_FLUSH_ABANDON); i++)
    {
      DroverStep *step = steps->pdata[i];

      found |= step->klass->flush (step, shutdown, action);
    }

  return found;
}

static const char *
get_name (DroverService *service)
{
  return DROVER_ROUTE (service)->id;
}

static gboolean
resume_route (DroverService *service, GError **error)
{
  drover_route_set_consumer_state (DROVER_ROUTE (service), DROVER_INTAKE_OPEN);
  return TRUE;
}

static gboolean
start_route (DroverService *service, GError **error)
{
  DroverRoute *self = DROVER_ROUTE (service);

  self->lifecycle.in_context_shutdown = FALSE;
  atomic_store (&self->lifecycle.is_stopping, FALSE);
  if (self->source != NULL
      && !drover_engine_resize_consumer_pool (self->engine, self->consumer_settings.concurrency, error))
    return FALSE;

  for (guint i = 0; i < self->pipeline.steps->len; i++)
    if (!drover_step_start_pool (self->pipeline.steps->pdata[i], error))
      return FALSE;

  if (self->source != NULL
      && !drover_ensure_error (SOURCE_CLASS (self)->start (self->source, error), error, self->label))
    return FALSE;

  drover_route_clear_forced_shutdown (self);
  if (self->source != NULL)
    drover_log_internal (DROVER_LOG_LEVEL_INFO, "Started %s (%s)", self->id, self->label);
  if (self->source != NULL && !self->lifecycle.starts_closed)
    drover_restorer_start_route (self->engine->restorer, self);
  return self->lifecycle.starts_closed || resume_route (service, error);
}

/* Starts the route but leaves its consumer closed, for the caller to open with drover_route_set_consumer_state (). */
gboolean
drover_route_start_closed (DroverRoute *self, GError **error)
{
  self->lifecycle.starts_closed = TRUE;

  gboolean is_started = drover_service_start (DROVER_SERVICE (self), error);

  self->lifecycle.starts_closed = FALSE;
  return is_started;
}

void
drover_route_set_being_replaced (DroverRoute *self, gboolean is_being_replaced)
{
  atomic_store (&self->lifecycle.is_being_replaced, is_being_replaced);
}

static void
suspend_route (DroverService *service)
{
  DroverRoute *self = DROVER_ROUTE (service);
  gboolean is_stopping = drover_service_get_status (service) == DROVER_STATUS_STOPPING;
  gboolean completes_batch = self->settings.completes_all_tasks >= 0 ? self->settings.completes_all_tasks
                                                                     : self->engine->settings.completes_all_tasks;

  /* Keep an in-memory consumer open during a context shutdown: exchanges in flight may still send to it. */
  if (is_in_memory (self) && self->lifecycle.in_context_shutdown)
    return;

  gboolean finishes_pending =
      is_stopping && (completes_batch || self->consumer_settings.is_server || is_in_memory (self));

  drover_route_set_consumer_state (self, finishes_pending ? DROVER_INTAKE_DRAINING : DROVER_INTAKE_CLOSED);
}

void
drover_route_close_source (DroverRoute *self)
{
  drover_route_set_consumer_state (self, DROVER_INTAKE_CLOSED);
  if (self->source != NULL && SOURCE_CLASS (self)->stop != NULL)
    SOURCE_CLASS (self)->stop (self->source);
}

static gboolean
stop_route (DroverService *service, GError **error)
{
  DroverRoute *self = DROVER_ROUTE (service);
  g_autoptr (DroverShutdown) shutdown = g_steal_pointer (&self->lifecycle.shutdown);

  drover_route_close_source (self);
  drover_route_cancel_restoring (self);
  if (shutdown != NULL)
    {
      flush_steps (self, shutdown, DROVER_FLUSH_ABANDON);
      drover_store_worker_delay_shutdown (self->engine->store_worker, shutdown);
    }
  if (self->source != NULL)
    drover_engine_resize_consumer_pool (self->engine, -(int) self->consumer_settings.concurrency, NULL);

  return TRUE;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->get_name = get_name;
  iface->start = start_route;
  iface->suspend = suspend_route;
  iface->resume = resume_route;
  iface->stop = stop_route;
}

static guint
get_pending (DroverShutdownAware *aware)
{
  DroverRoute *self = DROVER_ROUTE (aware);
  guint source_pending = drover_route_count_source_pending (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* In a context shutdown, a message that has moved to another route is counted only there. */
  if (self->lifecycle.in_context_shutdown)
    return source_pending + self->inflight.roots.length;

  return source_pending + MAX (self->inflight.roots.length, self->inflight.unacknowledged_count)
         + self->inflight.call_count;
}

static gboolean
is_drained (DroverShutdownAware *aware)
{
  return drover_route_check_idle (DROVER_ROUTE (aware));
}

static gboolean
should_defer (DroverShutdownAware *aware)
{
  DroverRoute *self = DROVER_ROUTE (aware);

  return is_in_memory (self)
         || (self->source != NULL
             && (self->settings.defers_shutdown >= 0 ? self->settings.defers_shutdown
                                                     : self->engine->settings.defers_shutdown));
}

static void
prepare_shutdown (DroverShutdownAware *aware, DroverShutdown *shutdown)
{
  DroverRoute *self = DROVER_ROUTE (aware);

  self->lifecycle.in_context_shutdown |= drover_shutdown_is_whole (shutdown);
  atomic_store (&self->lifecycle.is_stopping, TRUE);

  /* If a shutdown of this route alone came first, that one reports the aggregates that are abandoned. */
  if ((self->pipeline.stateful_steps->len > 0 || drover_engine_has_store (self->engine))
      && self->lifecycle.shutdown == NULL)
    g_set_object (&self->lifecycle.shutdown, shutdown);
  drover_route_pause_restoring (self, shutdown);
  if (!drover_shutdown_is_forced (shutdown))
    {
      drover_route_end_redelivery_delays (self);
      return;
    }

  drover_engine_record_forced_shutdown (self->engine, shutdown);
  drover_route_abandon_all (self, shutdown);
  flush_steps (self, shutdown, DROVER_FLUSH_ABANDON);
}

static char **
describe_pending (DroverShutdownAware *aware)
{
  return drover_route_describe_in_flight (DROVER_ROUTE (aware));
}

static void
get_statistics (DroverShutdownAware *aware, DroverTally *statistics)
{
  DroverRoute *self = DROVER_ROUTE (aware);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  *statistics = (DroverTally){ .accepted = self->inflight.statistics.accepted,
                               .completed = self->inflight.statistics.completed,
                               .failed = self->inflight.statistics.failed,
                               .abandoned = self->inflight.statistics.abandoned };
}

static void
shutdown_aware_init (DroverShutdownAwareInterface *iface)
{
  iface->get_pending = get_pending;
  iface->is_drained = is_drained;
  iface->should_defer = should_defer;
  iface->prepare = prepare_shutdown;
  iface->describe_pending = describe_pending;
  iface->get_tally = get_statistics;
}

static gboolean
is_quiescent (DroverFlushable *flushable)
{
  DroverRoute *self = DROVER_ROUTE (flushable);

  return (is_in_memory (self) || atomic_load (&self->consumer.state) != DROVER_INTAKE_OPEN)
         && drover_route_check_idle (self);
}

static gboolean
flush_aggregates (DroverFlushable *flushable, DroverFlushAction action)
{
  DroverRoute *self = DROVER_ROUTE (flushable);

  return (self->lifecycle.shutdown != NULL || action == DROVER_FLUSH_COMPLETE)
         && flush_steps (self, self->lifecycle.shutdown, action);
}

static guint64
get_recounted_count (DroverFlushable *flushable)
{
  DroverRoute *self = DROVER_ROUTE (flushable);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->abandonment.recounted_count;
}

static void
flushable_init (DroverFlushableInterface *iface)
{
  iface->get_recounted_count = get_recounted_count;
  iface->is_quiescent = is_quiescent;
  iface->flush = flush_aggregates;
}

void
drover_route_shut_down_pools (DroverRoute *self)
{
  for (guint i = 0; i < self->pipeline.steps->len; i++)
    drover_step_shut_down_pool (self->pipeline.steps->pdata[i]);
}

static void
drover_route_finalize (GObject *object)
{
  DroverRoute *self = DROVER_ROUTE (object);

  g_ptr_array_unref (self->pipeline.steps);
  g_ptr_array_unref (self->error_handling.exception_policies);
  g_ptr_array_unref (self->pipeline.stateful_steps);
  g_clear_object (&self->lifecycle.shutdown);
  g_clear_pointer (&self->restore_queue, drover_restore_queue_free);
  g_clear_object (&self->source);
  g_clear_object (&self->abandonment.shutdown);
  g_clear_pointer (&self->location, drover_node_unref);
  g_clear_pointer (&self->consumer.capacity_future, drover_future_unref);
  g_object_unref (self->engine);
  drover_histogram_recorder_clear (&self->monitoring.latency);
  g_free (self->id);
  g_mutex_clear (&self->error_handling.delays_lock);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_route_parent_class)->finalize (object);
}

static const char *
get_id (DroverRoute *self)
{
  return self->id;
}

static char *
dup_context_name (DroverRoute *self)
{
  char *name = NULL;

  g_object_get (self->engine->manager, "context-name", &name, NULL);
  return name;
}

static DroverSharedVariables *
get_shared_variables (DroverRoute *self)
{
  return self->engine->shared_variables;
}

static void
drover_route_class_init (DroverRouteClass *klass)
{
  static const DroverRoutingHooks hooks = {
    .get_route_id = get_id,
    .dup_context_name = dup_context_name,
    .get_shared_variables = get_shared_variables,
    .release_unit_of_work = drover_unit_of_work_release,
    .unref_suspension = drover_suspension_unref,
  };

  drover_routing_hooks = &hooks;
  G_OBJECT_CLASS (klass)->finalize = drover_route_finalize;
  drover_route_class_install_statistics (G_OBJECT_CLASS (klass));
}

static void
drover_route_init (DroverRoute *self)
{
  g_mutex_init (&self->lock);
  g_mutex_init (&self->error_handling.delays_lock);
  self->pipeline.steps = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_step_free);
  self->error_handling.exception_policies = g_ptr_array_new ();
  self->pipeline.stateful_steps = g_ptr_array_new ();
  self->consumer_settings.concurrency = 1;
  self->pipeline.is_non_blocking = TRUE;
  self->settings.defers_shutdown = self->settings.completes_all_tasks = -1;
}

DroverRoute *
drover_route_new (DroverEngine *engine, const char *id)
{
  DroverRoute *self = g_object_new (drover_route_get_type (), NULL);

  self->engine = g_object_ref (engine);
  self->id = g_strdup (id);
  self->monitoring.timing_requests = drover_executor_manager_get_timing_count (engine->manager);
  return self;
}
