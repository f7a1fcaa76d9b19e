/* The direct component: a synchronous call into another route, on the caller's thread. */

#include <drover/drover.h>
#include <internal/atomic.h>

/* The consumer of one direct: name, shared by all the endpoints that use the name. */
typedef struct
{
  GMutex lock;
  DroverEndpoint *consumer; /* lock: from when it opens until it stops or its successor opens */
  GQueue waiting_callers;   /* lock: the suspensions of the callers that found no open consumer */
  guint generation;         /* lock: incremented whenever the waiting callers are retried */
  char *name;
  guint ref_count; /* registry lock. An unused slot is freed, since dynamic endpoints can create any number of names. */
} DirectConsumerSlot;

#define DROVER_TYPE_DIRECT_REGISTRY (drover_direct_registry_get_type ())
G_DECLARE_FINAL_TYPE (DroverDirectRegistry, drover_direct_registry, DROVER, DIRECT_REGISTRY, GObject)

/* The consumer slots of a context. */
struct _DroverDirectRegistry
{
  GObject parent_instance;
  GMutex lock;
  GHashTable *slots;                 /* lock: name → DirectConsumerSlot */
  _Atomic gboolean is_shutting_down; /* no route will start any more, so callers do not wait for one */
};

#define DROVER_TYPE_DIRECT_ENDPOINT (drover_direct_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverDirectEndpoint, drover_direct_endpoint, DROVER, DIRECT_ENDPOINT, DroverEndpoint)

struct _DroverDirectEndpoint
{
  DroverEndpoint parent_instance;
  char *name;
  gboolean block;
  gboolean fail_if_no_consumers;
  gint64 timeout;
  DirectConsumerSlot *slot;
};

static const DroverOption options[] = {
  DROVER_OPTION ("name", TEXT, DroverDirectEndpoint, name, NULL, "The name of the endpoint", .required = TRUE),
  DROVER_OPTION ("block", BOOLEAN, DroverDirectEndpoint, block, "true",
                 "Whether a send waits for the consuming route to start or resume"),
  DROVER_OPTION ("timeout", DURATION, DroverDirectEndpoint, timeout, "30s", "The timeout for that wait"),
  DROVER_OPTION ("failIfNoConsumers", BOOLEAN, DroverDirectEndpoint, fail_if_no_consumers, "true",
                 "With block=false, whether a send that finds no consumer fails instead of being skipped"),
  DROVER_OPTIONS_IGNORED ("bridgeErrorHandler"),
  { NULL },
};

static void
consumer_slot_free (DirectConsumerSlot *slot)
{
  g_queue_clear_full (&slot->waiting_callers, (GDestroyNotify) drover_suspension_unref);
  g_mutex_clear (&slot->lock);
  g_free (slot->name);
  g_free (slot);
}

static void
release_slot (DroverDirectRegistry *self, DirectConsumerSlot *slot)
{
  g_mutex_lock (&self->lock);

  gboolean is_last = --slot->ref_count == 0 && g_hash_table_remove (self->slots, slot->name);

  g_mutex_unlock (&self->lock);
  if (is_last)
    consumer_slot_free (slot);
}

static void
retry_caller (DroverSuspension *suspension)
{
  DroverExchange *exchange = drover_suspension_claim (suspension);

  if (exchange != NULL)
    drover_exchange_retry (exchange);
  drover_suspension_unref (suspension);
}

/* Makes each waiting caller repeat its send. */
static void
retry_waiting_callers (DirectConsumerSlot *slot)
{
  g_mutex_lock (&slot->lock);

  GQueue waiting_callers = slot->waiting_callers;

  g_queue_init (&slot->waiting_callers);
  slot->generation++;
  g_mutex_unlock (&slot->lock);

  g_queue_clear_full (&waiting_callers, (GDestroyNotify) retry_caller);
}

static gboolean
drover_direct_registry_start (DroverService *service, GError **error)
{
  atomic_store (&DROVER_DIRECT_REGISTRY (service)->is_shutting_down, FALSE);
  return TRUE;
}

static void
drover_direct_registry_prepare_shutdown (DroverShutdownAware *aware, DroverShutdown *shutdown)
{
  DroverDirectRegistry *self = DROVER_DIRECT_REGISTRY (aware);

  atomic_store (&self->is_shutting_down, TRUE);
  g_mutex_lock (&self->lock);
  g_autoptr (GList) slots = g_hash_table_get_values (self->slots);

  for (GList *link = slots; link != NULL; link = link->next)
    ((DirectConsumerSlot *) link->data)->ref_count++;
  g_mutex_unlock (&self->lock);

  for (GList *link = slots; link != NULL; link = link->next)
    {
      retry_waiting_callers (link->data);
      release_slot (self, link->data);
    }
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->start = drover_direct_registry_start;
}

static void
shutdown_aware_init (DroverShutdownAwareInterface *iface)
{
  iface->prepare = drover_direct_registry_prepare_shutdown;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverDirectRegistry, drover_direct_registry, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                                   G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, shutdown_aware_init))

static void
drover_direct_registry_finalize (GObject *object)
{
  g_hash_table_unref (DROVER_DIRECT_REGISTRY (object)->slots);
  g_mutex_clear (&DROVER_DIRECT_REGISTRY (object)->lock);

  G_OBJECT_CLASS (drover_direct_registry_parent_class)->finalize (object);
}

static void
drover_direct_registry_class_init (DroverDirectRegistryClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_direct_registry_finalize;
}

static void
drover_direct_registry_init (DroverDirectRegistry *self)
{
  g_mutex_init (&self->lock);
  self->slots = g_hash_table_new (g_str_hash, g_str_equal);
}

G_DEFINE_FINAL_TYPE (DroverDirectEndpoint, drover_direct_endpoint, DROVER_TYPE_ENDPOINT)

static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverDirectEndpoint *self = DROVER_DIRECT_ENDPOINT (endpoint);
  DroverDirectRegistry *registry = DROVER_DIRECT_REGISTRY (drover_endpoint_get_shared (endpoint));
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&registry->lock);

  self->slot = g_hash_table_lookup (registry->slots, self->name);
  if (self->slot == NULL)
    {
      self->slot = g_new0 (DirectConsumerSlot, 1);
      g_mutex_init (&self->slot->lock);
      self->slot->name = g_strdup (self->name);
      g_hash_table_insert (registry->slots, self->slot->name, self->slot);
    }

  self->slot->ref_count++;
  if (consumes)
    drover_endpoint_set_exclusive_name (endpoint, self->name);
  return TRUE;
}

/*
 * @generation is the slot's generation when the call failed. If it has changed since, the caller retries at once, so no
 * wake-up is lost. This also removes callers that have timed out from the head of the queue.
 */
static DroverProgress
wait_for_consumer (DroverDirectEndpoint *self, DroverExchange *exchange, guint generation)
{
  DirectConsumerSlot *slot = self->slot;
  g_autofree char *description =
      g_strconcat ("a route that consumes ", drover_endpoint_get_uri (DROVER_ENDPOINT (self)), NULL);
  DroverSuspension *suspension = drover_exchange_suspend (exchange, MAX (self->timeout, 0), description);
  GQueue to_retry = G_QUEUE_INIT;

  g_mutex_lock (&slot->lock);
  while (slot->waiting_callers.length > 0 && drover_suspension_has_ended (g_queue_peek_head (&slot->waiting_callers)))
    g_queue_push_tail (&to_retry, g_queue_pop_head (&slot->waiting_callers));
  g_queue_push_tail (slot->generation == generation ? &slot->waiting_callers : &to_retry, suspension);
  g_mutex_unlock (&slot->lock);

  g_queue_clear_full (&to_retry, (GDestroyNotify) retry_caller);
  return DROVER_PROGRESS_SUSPENDED;
}

static DroverProgress
send_message (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  DroverDirectEndpoint *self = DROVER_DIRECT_ENDPOINT (endpoint);
  DirectConsumerSlot *slot = self->slot;

  g_mutex_lock (&slot->lock);

  gboolean called = slot->consumer != NULL && drover_endpoint_call (slot->consumer, exchange);
  guint generation = slot->generation;

  g_mutex_unlock (&slot->lock);

  if (G_LIKELY (called))
    return DROVER_PROGRESS_DONE;

  if (self->block && !atomic_load (&DROVER_DIRECT_REGISTRY (drover_endpoint_get_shared (endpoint))->is_shutting_down))
    return wait_for_consumer (self, exchange, generation);

  if (self->block || self->fail_if_no_consumers)
    drover_exchange_take_error (exchange,
                                g_error_new (DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "no running route consumes %s",
                                             drover_endpoint_get_uri (endpoint)));
  return DROVER_PROGRESS_DONE;
}

static void
replace_consumer (DroverEndpoint *endpoint, DroverEndpoint *expected, DroverEndpoint *consumer)
{
  DirectConsumerSlot *slot = DROVER_DIRECT_ENDPOINT (endpoint)->slot;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&slot->lock);

  if (expected == NULL || slot->consumer == expected)
    slot->consumer = consumer;
}

/* The consumer is registered only when it opens. Until then, callers reach the route that it replaces, or wait. */
static gboolean
start (DroverEndpoint *endpoint, GError **error)
{
  return TRUE;
}

static void
set_intake (DroverEndpoint *endpoint, DroverIntake consumer_state)
{
  if (consumer_state != DROVER_INTAKE_OPEN)
    return;

  replace_consumer (endpoint, NULL, endpoint);
  retry_waiting_callers (DROVER_DIRECT_ENDPOINT (endpoint)->slot);
}

static void
stop (DroverEndpoint *endpoint)
{
  replace_consumer (endpoint, endpoint, NULL);
}

static void
drover_direct_endpoint_finalize (GObject *object)
{
  DirectConsumerSlot *slot = DROVER_DIRECT_ENDPOINT (object)->slot;

  if (slot != NULL)
    release_slot (DROVER_DIRECT_REGISTRY (drover_endpoint_get_shared (DROVER_ENDPOINT (object))), slot);

  G_OBJECT_CLASS (drover_direct_endpoint_parent_class)->finalize (object);
}

static void
drover_direct_endpoint_class_init (DroverDirectEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_direct_endpoint_finalize;
  endpoint_class->options = options;
  endpoint_class->shared_type = DROVER_TYPE_DIRECT_REGISTRY;
  endpoint_class->flags =
      DROVER_ENDPOINT_FLAGS_IN_MEMORY | DROVER_ENDPOINT_FLAGS_SUPPORTS_HANDOVER | DROVER_ENDPOINT_FLAGS_NON_BLOCKING;
  endpoint_class->prepare = prepare;
  endpoint_class->send = send_message;
  endpoint_class->start = start;
  endpoint_class->set_intake = set_intake;
  endpoint_class->stop = stop;
}

static void
drover_direct_endpoint_init (DroverDirectEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "direct", "Calls another route, on the same thread", drover_direct_endpoint_get_type)
