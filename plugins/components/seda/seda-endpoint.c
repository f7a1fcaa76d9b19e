/* The seda component: a bounded in-memory queue between routes. This file has the endpoint, which sends and fetches. */

#include "seda-private.h"

#define DROVER_TYPE_SEDA_ENDPOINT (drover_seda_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverSedaEndpoint, drover_seda_endpoint, DROVER, SEDA_ENDPOINT, DroverEndpoint)

struct _DroverSedaEndpoint
{
  DroverEndpoint parent_instance;
  char *name;
  gint64 size;
  gint64 concurrent_consumers;
  gboolean block_when_full;
  gboolean fail_if_no_consumers;
  gboolean discard_when_full;
  gboolean discard_if_no_consumers;
  gboolean multiple_consumers;
  gint64 offer_timeout;
  int wait_for_task;
  gint64 timeout;
  SedaQueue *named_queue; /* the queue called `name`, to which it sends */
  SedaQueue *queue;       /* the queue that it consumes: the same, or with multipleConsumers a subscriber's own */
  gboolean is_subscribed;
};

G_DEFINE_FINAL_TYPE (DroverSedaEndpoint, drover_seda_endpoint, DROVER_TYPE_ENDPOINT)

/* The choices of waitForTaskToComplete. */
enum
{
  WAIT_NEVER,
  WAIT_IF_REPLY_EXPECTED,
  WAIT_ALWAYS,
};

static const DroverOption options[] = {
  DROVER_OPTION ("name", TEXT, DroverSedaEndpoint, name, NULL, "The name of the queue", .required = TRUE),
  DROVER_OPTION ("size queueSize", COUNT, DroverSedaEndpoint, size, NULL,
                 "The maximum number of messages in the queue; 1000 unless one of its endpoints sets it"),
  DROVER_OPTION ("concurrentConsumers", COUNT, DroverSedaEndpoint, concurrent_consumers, "1",
                 "The number of messages that the route processes concurrently"),
  DROVER_OPTION ("blockWhenFull defaultBlockWhenFull", BOOLEAN, DroverSedaEndpoint, block_when_full, "true",
                 "Whether a send to a full queue waits, without blocking a thread, instead of failing"),
  DROVER_OPTION ("offerTimeout defaultOfferTimeout", DURATION, DroverSedaEndpoint, offer_timeout, "0",
                 "The timeout for a send to a full queue; 0 for no timeout"),
  DROVER_OPTION ("failIfNoConsumers", BOOLEAN, DroverSedaEndpoint, fail_if_no_consumers, "false",
                 "Whether a send fails when no route consumes the queue"),
  DROVER_OPTION ("discardWhenFull", BOOLEAN, DroverSedaEndpoint, discard_when_full, "false",
                 "Whether a message for a full queue is discarded and treated as delivered"),
  DROVER_OPTION ("discardIfNoConsumers", BOOLEAN, DroverSedaEndpoint, discard_if_no_consumers, "false",
                 "Whether a message is discarded when no route consumes the queue"),
  DROVER_OPTION ("multipleConsumers", BOOLEAN, DroverSedaEndpoint, multiple_consumers, "false",
                 "Whether several routes may consume the queue, each receiving every message"),
  DROVER_OPTION ("waitForTaskToComplete", CHOICE, DroverSedaEndpoint, wait_for_task, "IfReplyExpected",
                 "Whether a send waits for the reply", "Never IfReplyExpected Always"),
  DROVER_OPTION ("timeout", DURATION, DroverSedaEndpoint, timeout, "30s",
                 "The timeout for the reply; 0 for no timeout"),
  DROVER_OPTIONS_IGNORED (
      "pollTimeout defaultPollTimeout limitConcurrentConsumers browseLimit bridgeErrorHandler virtualThreadPerTask"),
  DROVER_OPTIONS_ONLY ("purgeWhenStopping", "false"),
  { NULL },
};

#define QUEUE(endpoint) (DROVER_SEDA_ENDPOINT (endpoint)->queue)

/* Endpoints that a reload is replacing are ignored, so a reload can change the size. */
static gboolean
has_conflicting_size_locked (DroverSedaEndpoint *self)
{
  for (GSList *link = self->named_queue->sized_endpoints; link != NULL; link = link->next)
    if (!drover_endpoint_is_being_replaced (link->data))
      return ((DroverSedaEndpoint *) link->data)->size != self->size;

  return FALSE;
}

static gboolean
attach_to_queue (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverSedaEndpoint *self = DROVER_SEDA_ENDPOINT (endpoint);
  SedaQueue *queue = self->named_queue = self->queue =
      seda_registry_acquire_queue (DROVER_SEDA_REGISTRY (drover_endpoint_get_shared (endpoint)), self->name,
                                   drover_endpoint_get_uri (endpoint), self->multiple_consumers);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queue->lock);

  if (self->size == 0 || self->concurrent_consumers == 0)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "%s must be at least 1, but is 0 for %s",
                 self->size == 0 ? "size" : "concurrentConsumers", queue->uri);
  else if (self->size > 0 && has_conflicting_size_locked (self))
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                 "size=%" G_GINT64_FORMAT " conflicts with another endpoint: %s has the size %u elsewhere", self->size,
                 queue->uri, queue->size);
  else
    {
      queue->sized_endpoints = self->size > 0 ? g_slist_prepend (queue->sized_endpoints, self) : queue->sized_endpoints;
      queue->size = self->size > 0 ? self->size : queue->size;
      if (consumes || queue->max_bytes == 0)
        queue->max_bytes = drover_endpoint_get_max_in_flight_bytes (endpoint);
      return TRUE;
    }

  return FALSE;
}

static void
set_subscribed (DroverSedaEndpoint *self, gboolean is_subscribed)
{
  if (self->queue != self->named_queue && self->is_subscribed != is_subscribed)
    seda_topic_set_subscribed (self->named_queue, self->queue, is_subscribed);
  self->is_subscribed = is_subscribed;
}

/*
 * With multipleConsumers, each consumer has a queue of its own, subscribed from its loading until its removal so that
 * it misses no message. A consumer that is added to a running context subscribes only when it starts, since its load
 * may still fail and leave messages that no route fetches.
 */
static gboolean
prepare (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverSedaEndpoint *self = DROVER_SEDA_ENDPOINT (endpoint);

  if (!attach_to_queue (endpoint, consumes, error))
    return FALSE;

  if (consumes)
    drover_endpoint_set_concurrency (endpoint, self->concurrent_consumers);
  if (consumes && !self->multiple_consumers)
    drover_endpoint_set_exclusive_name (endpoint, self->name);
  if (!consumes || !self->multiple_consumers)
    return TRUE;

  g_autofree char *name = g_strconcat (self->name, "?", drover_endpoint_get_route_id (endpoint), NULL);

  self->queue = seda_registry_acquire_queue (self->named_queue->registry, name, self->named_queue->uri, TRUE);

  g_autoptr (GPtrArray) subscribers = seda_topic_dup_subscribers (self->named_queue);

  set_subscribed (self,
                  drover_service_get_status (DROVER_SERVICE (self->named_queue->registry)) == DROVER_STATUS_STOPPED
                      || (subscribers != NULL && g_ptr_array_find (subscribers, self->queue, NULL)));

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->queue->lock);

  self->queue->size = self->size > 0 ? self->size : self->queue->size;
  self->queue->max_bytes = drover_endpoint_get_max_in_flight_bytes (endpoint);
  return TRUE;
}

static gboolean
has_consumer (SedaQueue *queue)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queue->lock);

  return queue->consumer != NULL;
}

static DroverProgress
suspend_sender (DroverSedaEndpoint *self, SedaQueue *queue, GPtrArray *subscribers, DroverExchange *exchange,
                gboolean expects_reply)
{
  gint64 timeout = expects_reply ? self->timeout : self->offer_timeout;
  g_autofree char *description =
      timeout > 0 ? g_strconcat (expects_reply ? "the reply from " : "free capacity in ", queue->uri, NULL) : NULL;

  if (expects_reply)
    seda_topic_publish (subscribers, queue, exchange);

  DroverScheduledExecutor *pool = DROVER_SCHEDULED_EXECUTOR (drover_endpoint_get_pool (DROVER_ENDPOINT (self)));
  DroverSuspension *suspension = drover_exchange_suspend (exchange, timeout > 0 ? timeout : -1, description);

  seda_queue_add_sender (queue, suspension, expects_reply, pool, subscribers);
  return DROVER_PROGRESS_SUSPENDED;
}

/*
 * Returns the subscriber that most exceeds its bound, or the first if none is full. The sender waits only for that
 * queue, so choosing the fullest keeps every queue within its size plus one message for each sender.
 */
static SedaQueue *
find_fullest_queue (GPtrArray *subscribers)
{
  SedaQueue *fullest = subscribers->pdata[0];
  guint max_excess = 0;

  for (guint i = 0; i < subscribers->len; i++)
    {
      guint excess = seda_queue_get_excess (subscribers->pdata[i]) + seda_queue_is_full (subscribers->pdata[i]);

      if (excess > max_excess)
        {
          fullest = subscribers->pdata[i];
          max_excess = excess;
        }
    }

  return fullest;
}

static DroverProgress
send_message (DroverEndpoint *endpoint, DroverExchange *exchange)
{
  DroverSedaEndpoint *self = DROVER_SEDA_ENDPOINT (endpoint);
  gboolean expects_reply =
      self->wait_for_task == WAIT_ALWAYS
      || (self->wait_for_task == WAIT_IF_REPLY_EXPECTED && drover_exchange_expects_reply (exchange));
  g_autoptr (GPtrArray) subscribers = seda_topic_dup_subscribers (self->named_queue);
  gboolean lacks_consumer = (self->fail_if_no_consumers || self->discard_if_no_consumers) && subscribers == NULL
                            && !has_consumer (self->named_queue);

  /* A route that consumes the name without multipleConsumers gets a copy too. */
  if (subscribers != NULL && has_consumer (self->named_queue))
    {
      g_autoptr (GPtrArray) topic_subscribers = subscribers;

      subscribers = g_ptr_array_copy (topic_subscribers, NULL, NULL);
      g_ptr_array_add (subscribers, self->named_queue);
    }

  SedaQueue *queue = subscribers != NULL ? find_fullest_queue (subscribers) : self->named_queue;

  if (lacks_consumer && self->fail_if_no_consumers)
    drover_exchange_take_error (
        exchange, g_error_new (DROVER_ERROR, DROVER_ERROR_NOT_FOUND, "no running route consumes %s", queue->uri));
  else if (!lacks_consumer && !expects_reply
           && seda_queue_offer (queue, exchange, self->block_when_full && !self->discard_when_full))
    seda_topic_publish (subscribers, queue, exchange);
  else if (lacks_consumer || (self->discard_when_full && !expects_reply))
    drover_log (DROVER_LOG_LEVEL_DEBUG, drover_endpoint_get_route_id (endpoint), "Discarded a message for %s (%s=true)",
                queue->uri, lacks_consumer ? "discardIfNoConsumers" : "discardWhenFull");
  else if (self->block_when_full || (expects_reply && seda_queue_get_excess (queue) == 0))
    return suspend_sender (self, queue, subscribers, exchange, expects_reply);
  else
    drover_exchange_take_error (exchange, g_error_new (DROVER_ERROR, DROVER_ERROR_REJECTED, "%s is full", queue->uri));

  return DROVER_PROGRESS_DONE;
}

typedef enum
{
  CONSUMER_ATTACH_IF_NONE,
  CONSUMER_TAKE_OVER, /* the current consumer, if any, becomes the predecessor */
  CONSUMER_DETACH,
} ConsumerChange;

static void
change_consumer (DroverEndpoint *endpoint, ConsumerChange change)
{
  SedaQueue *queue = QUEUE (endpoint);
  g_autoptr (GMutexLocker) registry_locker = g_mutex_locker_new (&queue->registry->lock);
  g_autoptr (GMutexLocker) queue_locker = g_mutex_locker_new (&queue->lock);
  g_autoptr (GMutexLocker) wake_locker = g_mutex_locker_new (&queue->wake_lock);

  if (change == CONSUMER_DETACH)
    {
      queue->predecessor = queue->predecessor != endpoint ? queue->predecessor : NULL;
      queue->consumer = queue->consumer != endpoint ? queue->consumer : NULL;
    }
  else if (queue->consumer == NULL || (change == CONSUMER_TAKE_OVER && queue->consumer != endpoint))
    {
      queue->predecessor = queue->consumer != NULL ? queue->consumer : queue->predecessor;
      queue->consumer = endpoint;
      g_free (queue->route_id);
      queue->route_id = g_strdup (drover_endpoint_get_route_id (endpoint));
    }

  atomic_store (&queue->active_consumer, queue->predecessor == NULL ? queue->consumer : NULL);
  if (change == CONSUMER_DETACH && queue->consumer != NULL)
    drover_endpoint_wake (queue->consumer);
}

static gboolean
start (DroverEndpoint *endpoint, GError **error)
{
  change_consumer (endpoint, CONSUMER_ATTACH_IF_NONE);
  return TRUE;
}

/*
 * A route that is stopped individually finishes the messages that are queued now; later ones stay for its next start.
 * A consumer that a reload has replaced leaves all messages to its successor.
 */
static void
set_intake (DroverEndpoint *endpoint, DroverIntake consumer_state)
{
  SedaQueue *queue = QUEUE (endpoint);

  if (consumer_state == DROVER_INTAKE_OPEN)
    change_consumer (endpoint, CONSUMER_TAKE_OVER);
  if (consumer_state == DROVER_INTAKE_OPEN || drover_endpoint_is_being_replaced (endpoint))
    set_subscribed (DROVER_SEDA_ENDPOINT (endpoint), consumer_state == DROVER_INTAKE_OPEN);

  g_mutex_lock (&queue->lock);
  if (queue->consumer == endpoint)
    {
      seda_queue_flush_prefetch_locked (queue);
      queue->consumer_state = consumer_state;
      queue->remaining_to_finish = consumer_state == DROVER_INTAKE_DRAINING ? queue->length : 0;
    }
  wakeup_coalescer_reset (&queue->coalescer);
  g_mutex_unlock (&queue->lock);

  seda_queue_update_senders (queue);
}

static DroverExchange *
fetch (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  SedaQueue *queue = QUEUE (endpoint);
  DroverQueuedMessage *message = atomic_load (&queue->active_consumer) == endpoint ? seda_queue_pop (queue) : NULL;

  return message != NULL ? drover_queued_message_to_exchange (message) : NULL;
}

static guint
get_pending (DroverEndpoint *endpoint)
{
  SedaQueue *queue = QUEUE (endpoint);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queue->lock);

  return queue->consumer == endpoint ? seda_queue_count_pending_locked (queue) : 0;
}

static void
stop (DroverEndpoint *endpoint)
{
  change_consumer (endpoint, CONSUMER_DETACH);
}

static void
drover_seda_endpoint_finalize (GObject *object)
{
  DroverSedaEndpoint *self = DROVER_SEDA_ENDPOINT (object);
  SedaQueue *queue = self->named_queue;

  if (queue != NULL && self->size > 0)
    {
      g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queue->lock);

      queue->sized_endpoints = g_slist_remove (queue->sized_endpoints, self);
      queue->size = queue->sized_endpoints != NULL ? ((DroverSedaEndpoint *) queue->sized_endpoints->data)->size
                                                   : SEDA_DEFAULT_SIZE;
    }
  set_subscribed (self, FALSE);
  if (self->queue != queue)
    seda_registry_release_queue (self->queue);
  if (queue != NULL)
    seda_registry_release_queue (queue);

  G_OBJECT_CLASS (drover_seda_endpoint_parent_class)->finalize (object);
}

static void
drover_seda_endpoint_class_init (DroverSedaEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_seda_endpoint_finalize;
  endpoint_class->options = options;
  endpoint_class->shared_type = DROVER_TYPE_SEDA_REGISTRY;
  endpoint_class->flags = DROVER_ENDPOINT_FLAGS_IN_MEMORY | DROVER_ENDPOINT_FLAGS_SUPPORTS_HANDOVER;
  endpoint_class->prepare = prepare;
  endpoint_class->send = send_message;
  endpoint_class->start = start;
  endpoint_class->set_intake = set_intake;
  endpoint_class->fetch = fetch;
  endpoint_class->get_pending = get_pending;
  endpoint_class->stop = stop;
}

static void
drover_seda_endpoint_init (DroverSedaEndpoint *self)
{
}

DROVER_DEFINE_PLUGIN (COMPONENT, "seda", "A bounded in-memory queue between routes", drover_seda_endpoint_get_type)
