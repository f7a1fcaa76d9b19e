/* The engine as a service. It owns the parts that routes share, and represents sends from code in a shutdown. */

#include "abandoned-forwarder-private.h"
#include "base/log-private.h"
#include "engine-components-private.h"
#include "engine-routes-private.h"
#include "engine-state-private.h"
#include "lifecycle/controller-private.h"
#include "lifecycle/shutdown/shutdown-control-private.h"
#include "producer-template-private.h"
#include "route/runtime/inflight-repository-private.h"
#include "route/store/message-saver-private.h"
#include "route/store/part-failures-private.h"
#include "route/store/restorer-private.h"
#include "route/store/store-worker-private.h"

constexpr gint64 DEFAULT_MAX_IN_FLIGHT = 1000;
constexpr gint64 DEFAULT_MAX_IN_FLIGHT_BYTES = 256 << 20;

static void service_init (DroverServiceInterface *iface);
static void shutdown_aware_init (DroverShutdownAwareInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverEngine, drover_engine, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                                   G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, shutdown_aware_init))

/* Returns the route that tracks sends from code, or NULL once the engine is disposed. */
static gpointer
get_send_route (gpointer self)
{
  return drover_producer_template_get_route (DROVER_ENGINE (self)->producer_template);
}

static const char *
get_name (DroverService *service)
{
  return drover_service_get_name (get_send_route (service));
}

static gboolean
start_engine (DroverService *service, GError **error)
{
  DroverEngine *self = DROVER_ENGINE (service);
  g_autoptr (GPtrArray) shared_services = drover_engine_list_shared_objects (self, DROVER_TYPE_SERVICE);

  g_rec_mutex_lock (&self->lock);
  drover_consumer_pool_invalidate_locked (&self->consumer_pool);
  atomic_store (&self->is_context_forced, FALSE);
  g_rec_mutex_unlock (&self->lock);

  for (guint i = 0; i < shared_services->len; i++)
    if (!drover_service_start (shared_services->pdata[i], error))
      return FALSE;

  if (!drover_abandoned_forwarder_start (self->abandoned_forwarder, error)
      || !drover_producer_template_start (self->producer_template, error))
    return FALSE;

  drover_restorer_start (self->restorer);
  return TRUE;
}

static gboolean
stop_engine (DroverService *service, GError **error)
{
  DroverEngine *self = DROVER_ENGINE (service);
  g_autoptr (GPtrArray) shared_services = drover_engine_list_shared_objects (self, DROVER_TYPE_SERVICE);

  /* Stopping the route of the sends then makes the shutdown wait for the store. */
  drover_restorer_stop (self->restorer);

  gboolean stopped = drover_producer_template_stop (self->producer_template, error);

  for (guint i = 0; i < shared_services->len; i++)
    stopped &= drover_service_stop (shared_services->pdata[i], stopped ? error : NULL);

  return stopped;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->get_name = get_name;
  iface->start = start_engine;
  iface->stop = stop_engine;
}

static void
prepare_shutdown (DroverShutdownAware *aware, DroverShutdown *shutdown)
{
  g_autoptr (GPtrArray) shared_objects =
      drover_engine_list_shared_objects (DROVER_ENGINE (aware), DROVER_TYPE_SHUTDOWN_AWARE);

  drover_service_suspend (get_send_route (aware));
  drover_shutdown_aware_prepare (get_send_route (aware), shutdown);
  for (guint i = 0; i < shared_objects->len; i++)
    drover_shutdown_aware_prepare (shared_objects->pdata[i], shutdown);
}

static guint
get_pending (DroverShutdownAware *aware)
{
  return drover_shutdown_aware_get_pending (get_send_route (aware));
}

static gboolean
is_drained (DroverShutdownAware *aware)
{
  return drover_shutdown_aware_is_drained (get_send_route (aware));
}

static char **
describe_pending (DroverShutdownAware *aware)
{
  return drover_shutdown_aware_describe_pending (get_send_route (aware));
}

static void
get_statistics (DroverShutdownAware *aware, DroverTally *statistics)
{
  drover_shutdown_aware_get_tally (get_send_route (aware), statistics);
}

static void
shutdown_aware_init (DroverShutdownAwareInterface *iface)
{
  iface->get_pending = get_pending;
  iface->is_drained = is_drained;
  iface->prepare = prepare_shutdown;
  iface->describe_pending = describe_pending;
  iface->get_tally = get_statistics;
}

/* The engine and its internal routes refer to each other, so its owner must call g_object_run_dispose (). */
static void
drover_engine_dispose (GObject *object)
{
  DroverEngine *self = DROVER_ENGINE (object);
  DROVER_ENGINE_LOCK (self);

  drover_producer_template_dispose (self->producer_template);
  g_clear_object (&self->forced_shutdown);
  drover_engine_routes_dispose (self->routes);
  drover_abandoned_forwarder_dispose (self->abandoned_forwarder);

  G_OBJECT_CLASS (drover_engine_parent_class)->dispose (object);
}

static void
drover_engine_finalize (GObject *object)
{
  DroverEngine *self = DROVER_ENGINE (object);

  drover_producer_template_free (self->producer_template);
  drover_engine_routes_free (self->routes);
  drover_registry_free (self->registry);
  drover_engine_components_free (self->components);
  drover_shared_variables_free (self->shared_variables);
  drover_abandoned_forwarder_free (self->abandoned_forwarder);
  drover_restorer_free (self->restorer);
  drover_part_failures_free (self->part_failures);
  drover_store_worker_free (self->store_worker);
  drover_engine_set_store (self, NULL);
  drover_consumer_pool_clear (&self->consumer_pool);
  g_object_unref (self->manager);
  g_object_unref (self->loader);
  g_weak_ref_clear (&self->controller);
  g_rec_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_engine_parent_class)->finalize (object);
}

static void
drover_engine_class_init (DroverEngineClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = drover_engine_dispose;
  G_OBJECT_CLASS (klass)->finalize = drover_engine_finalize;
}

static void
drover_engine_init (DroverEngine *self)
{
  g_rec_mutex_init (&self->lock);
  atomic_init (&self->settings.max_in_flight, DEFAULT_MAX_IN_FLIGHT);
  atomic_init (&self->settings.max_in_flight_bytes, DEFAULT_MAX_IN_FLIGHT_BYTES);
  drover_consumer_pool_init (&self->consumer_pool);
}

/* The engine takes a new reference to @component_table, or creates an empty one if that is NULL. */
DroverEngine *
drover_engine_new (DroverExecutorManager *manager, DroverPluginLoader *loader, DroverComponentTable *component_table)
{
  DroverEngine *self = g_object_new (drover_engine_get_type (), NULL);

  self->manager = g_object_ref (manager);
  self->loader = g_object_ref (loader);
  self->registry = drover_registry_new (&self->lock);
  self->components = drover_engine_components_new (component_table);
  self->routes = drover_engine_routes_new ();
  self->producer_template = drover_producer_template_new (self);
  self->abandoned_forwarder = drover_abandoned_forwarder_new (self);
  self->store_worker = drover_store_worker_new (self);
  self->restorer = drover_restorer_new (self);
  self->part_failures = drover_part_failures_new ();
  self->shared_variables = drover_shared_variables_new ();
  g_signal_connect_object (get_send_route (self), "drained", G_CALLBACK (drover_shutdown_aware_notify_drained), self,
                           G_CONNECT_SWAPPED);
  return self;
}

/* A message abandoned in a queue was never admitted, so count it for the queue's consumer, the route @route_id. */
static void
count_abandoned_in_queue (DroverEngine *self, const char *route_id)
{
  g_autoptr (DroverRoute) consumer = drover_engine_dup_route (self, route_id);
  DroverRoute *route = consumer != NULL ? consumer : get_send_route (self);

  if (route != NULL)
    drover_route_count_abandoned_in_queue (route);
}

static gboolean
on_abandoned (DroverShutdown *shutdown, DroverAbandonedWork *work, gpointer data)
{
  DroverEngine *self = data;
  const GValue *payload = drover_abandoned_work_get_payload (work);
  DroverExchange *exchange =
      payload != NULL && G_VALUE_HOLDS (payload, DROVER_TYPE_EXCHANGE) ? g_value_get_boxed (payload) : NULL;

  if (exchange == NULL)
    return FALSE;

  if (exchange->was_queued)
    count_abandoned_in_queue (self, drover_abandoned_work_get_owner (work));
  return drover_abandoned_forwarder_forward (self->abandoned_forwarder, shutdown, work, exchange)
         || drover_engine_save_abandoned (self, shutdown, work);
}

static void
on_shutdown_finished (DroverShutdown *shutdown, gpointer data)
{
  DroverEngine *self = data;

  if (drover_shutdown_is_forced (shutdown) && !drover_shutdown_is_suspension (shutdown))
    drover_consumer_pool_retain_replaced (&self->consumer_pool);
  if (drover_shutdown_is_whole (shutdown))
    drover_abandoned_forwarder_stop (self->abandoned_forwarder);
}

static void
on_stopping (DroverEngine *self, DroverShutdown *shutdown)
{
  g_signal_connect_object (shutdown, "abandoned", G_CALLBACK (on_abandoned), self, G_CONNECT_AFTER);
  g_signal_connect_object (shutdown, "finished", G_CALLBACK (on_shutdown_finished), self, G_CONNECT_DEFAULT);
}

static void
on_controller_disposed (gpointer engine, GObject *controller)
{
  g_object_run_dispose (engine);
}

/* Makes @controller the owner: it has a reference to the engine, and disposing it disposes the engine. */
void
drover_engine_attach (DroverEngine *self, DroverController *controller)
{
  g_weak_ref_set (&self->controller, controller);
  g_object_weak_ref (G_OBJECT (controller), on_controller_disposed, self);
  g_signal_connect_swapped (controller, "removed", G_CALLBACK (drover_engine_unregister_route), self);
  g_signal_connect_data (controller, "stopping", G_CALLBACK (on_stopping), self, NULL,
                         G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  drover_controller_register (controller, DROVER_SERVICE (self), DROVER_ORDER_HIDDEN, TRUE, NULL);
}

DroverRegistry *
drover_engine_get_registry (DroverEngine *self)
{
  return self->registry;
}

DroverProducerTemplate *
drover_engine_get_producer_template (DroverEngine *self)
{
  return self->producer_template;
}

DroverAbandonedForwarder *
drover_engine_get_abandoned_forwarder (DroverEngine *self)
{
  return self->abandoned_forwarder;
}

void
drover_engine_begin_update (DroverEngine *self)
{
  g_rec_mutex_lock (&self->lock);
}

void
drover_engine_end_update (DroverEngine *self)
{
  g_rec_mutex_unlock (&self->lock);
}

void
drover_engine_set_max_in_flight (DroverEngine *self, gint64 max_in_flight)
{
  /* The lock keeps the value constant while a route is compiled. */
  DROVER_ENGINE_LOCK (self);

  store_relaxed (&self->settings.max_in_flight, max_in_flight);
}

void
drover_engine_set_max_in_flight_bytes (DroverEngine *self, gint64 max_bytes)
{
  DROVER_ENGINE_LOCK (self);

  store_relaxed (&self->settings.max_in_flight_bytes, max_bytes);
}

void
drover_engine_set_use_breadcrumb (DroverEngine *self, gboolean uses_breadcrumb)
{
  atomic_store (&self->settings.uses_breadcrumb, uses_breadcrumb);
}

void
drover_engine_set_defers_shutdown (DroverEngine *self, gboolean defers_shutdown)
{
  self->settings.defers_shutdown = defers_shutdown;
}

void
drover_engine_set_completes_all_tasks (DroverEngine *self, gboolean completes_all_tasks)
{
  self->settings.completes_all_tasks = completes_all_tasks;
}

void
drover_engine_keep_original_messages (DroverEngine *self)
{
  atomic_store (&self->settings.keeps_original_messages, TRUE);
}

/* Sets the open @store, or NULL for none. The engine must be stopped. */
void
drover_engine_set_store (DroverEngine *self, DroverStore *store)
{
  DROVER_ENGINE_LOCK (self);
  DroverStore *replaced = atomic_exchange (&self->store, store != NULL ? g_object_ref (store) : NULL);

  g_clear_object (&replaced);
}

/* Returns the store, or NULL. Any thread may call it. */
DroverStore *
drover_engine_dup_store (DroverEngine *self)
{
  DROVER_ENGINE_LOCK (self);

  return drover_engine_has_store (self) ? g_object_ref (load_relaxed (&self->store)) : NULL;
}

/* Gives the running routes the messages that have become restorable, as by a replay. Call it in the main context. */
void
drover_engine_restore_messages (DroverEngine *self)
{
  drover_restorer_request_scan (self->restorer);
  drover_restorer_scan_if_requested (self->restorer);
}

/* Stops the context once @max_messages more have been routed; 0 for no limit. */
void
drover_engine_set_message_limit (DroverEngine *self, gint64 max_messages)
{
  store_relaxed (&self->message_limit, max_messages);
  store_relaxed (&self->remaining_messages, max_messages);
}

void
drover_engine_stop_at_message_limit (DroverEngine *self)
{
  g_autoptr (DroverController) controller = g_weak_ref_get (&self->controller);

  drover_log_internal (DROVER_LOG_LEVEL_INFO,
                       "Message limit %" G_GINT64_FORMAT
                       " reached (--max-messages, camel.main.duration-max-messages); shutting down",
                       load_relaxed (&self->message_limit));
  if (controller != NULL)
    drover_controller_request_async (controller, NULL, NULL, DROVER_ACTION_STOP, -1, NULL, NULL, NULL, NULL);
}

/* Call it before @shutdown abandons anything, since that fails exchanges of routes that it has not reached yet. */
void
drover_engine_record_forced_shutdown (DroverEngine *self, DroverShutdown *shutdown)
{
  DROVER_ENGINE_LOCK (self);

  g_set_object (&self->forced_shutdown, shutdown);
  if (drover_shutdown_is_whole (shutdown))
    atomic_store (&self->is_context_forced, TRUE);
}

DroverShutdown *
drover_engine_dup_forced_shutdown (DroverEngine *self)
{
  DROVER_ENGINE_LOCK (self);

  return self->forced_shutdown != NULL ? g_object_ref (self->forced_shutdown) : NULL;
}
