/* AmqpSubscription: the receiver link of a consumer, from the consumer's start until its last message is settled.
 *
 * The broker may send `window` messages ahead of the route. The window starts small, and doubles when the route has
 * consumed a whole window and finds the queue empty. A slow route thus leaves messages to competing consumers, and a
 * fast one never waits.
 *
 * A failed delivery stays in `delayed` until its back-off ends, while other messages continue. With MAX_DELAYED of them
 * the link gets no more credit, so a route in which everything fails does not take the broker's whole queue.
 *
 * When the consumer closes, the link's credit is drained before the prefetched messages are released. Otherwise the
 * broker would redeliver them to this link at once.
 *
 * A topic retains nothing for a closed link. The link therefore outlives its consumer while a second consumer has the
 * same `identity`, as during a reload, and whichever starts next takes it over. */

#include "amqp-private.h"

constexpr gint64 DRAIN_TIMEOUT = G_TIME_SPAN_SECOND;
constexpr guint MAX_DELAYED = 1000;

/* The connection's lock guards all mutable fields. */
struct _AmqpSubscription
{
  AmqpLink link;
  char *identity;
  char *selector;
  gboolean is_shared;
  gboolean is_no_local;
  guint max_window;
  gsize max_message_size;

  DroverEndpoint *consumer; /* NULL after the consumer has stopped */
  DroverIntake consumer_state;
  guint epoch; /* incremented whenever the link is lost */
  GQueue prefetched;
  gsize prefetched_bytes;
  guint in_flight_count; /* deliveries that the route has popped and that are not yet in `delayed` or `to_settle` */
  GQueue delayed;        /* sorted by `settle_time` */
  GQueue to_settle;
  guint window;
  guint pops_since_growth;     /* deliveries popped since `window` last doubled */
  guint pops_since_processing; /* deliveries popped since process_subscription () last ran */
  gboolean needs_wakeup;       /* the route found no message, and needs drover_endpoint_wake () */
  gboolean has_drained;
  gint64 closed_at;
};

static gsize
get_delivery_size (AmqpDelivery *delivery)
{
  return delivery->content != NULL ? delivery->content->len : 0;
}

static void
free_delivery (AmqpDelivery *self)
{
  g_clear_pointer (&self->content, g_byte_array_unref);
  g_free (self);
}

static void
settle_deliveries (AmqpSubscription *self, GQueue *queue)
{
  for (GList *node; (node = g_queue_pop_head_link (queue)) != NULL;)
    {
      AmqpDelivery *delivery = node->data;

      if (delivery->epoch == self->epoch)
        {
          pn_disposition_set_failed (pn_delivery_local (delivery->proton_delivery), delivery->outcome == PN_MODIFIED);
          pn_delivery_update (delivery->proton_delivery, delivery->outcome);
          pn_delivery_settle (delivery->proton_delivery);
        }

      free_delivery (delivery);
    }
}

/* Settles the failed deliveries whose back-off ends at or before @time. */
static void
settle_delayed (AmqpSubscription *self, gint64 time)
{
  AmqpDelivery *first;

  while ((first = g_queue_peek_head (&self->delayed)) != NULL && first->settle_time <= time)
    g_queue_push_tail_link (&self->to_settle, g_queue_pop_head_link (&self->delayed));
  settle_deliveries (self, &self->to_settle);
  if (first != NULL)
    io_handler_schedule_by (&self->link.connection->handler, first->settle_time);
}

static void
release_prefetched (AmqpSubscription *self)
{
  settle_deliveries (self, &self->prefetched);
  self->prefetched_bytes = 0;
}

static void
receive_deliveries (AmqpSubscription *self)
{
  pn_delivery_t *proton_delivery;
  GByteArray *content;

  while (self->prefetched_bytes < AMQP_MAX_BUFFERED_BYTES
         && (proton_delivery = amqp_link_receive (&self->link, self->max_message_size, &content)) != NULL)
    {
      AmqpDelivery *delivery = g_new (AmqpDelivery, 1);

      *delivery = (AmqpDelivery){ { delivery }, self, proton_delivery, self->epoch, PN_RELEASED, .content = content };
      g_queue_push_tail_link (&self->prefetched, &delivery->node);
      self->prefetched_bytes += get_delivery_size (delivery);
    }

  if (self->needs_wakeup && self->prefetched.length > 0 && self->consumer_state != DROVER_INTAKE_CLOSED)
    {
      self->needs_wakeup = FALSE;
      drover_endpoint_wake (self->consumer);
    }
}

/* Tops up the link's credit while the consumer is open. Otherwise drains it, and then releases prefetched messages. */
static void
update_credit (AmqpSubscription *self, gboolean must_detach)
{
  pn_link_t *proton_link = self->link.proton_link;
  int missing_credit = (int) self->window - (int) self->prefetched.length - pn_link_credit (proton_link);

  if (self->consumer_state != DROVER_INTAKE_OPEN && !self->has_drained && pn_link_credit (proton_link) > 0)
    pn_link_drain (proton_link, 0);
  self->has_drained |= self->consumer_state != DROVER_INTAKE_OPEN;

  if (self->consumer_state == DROVER_INTAKE_OPEN && !pn_link_draining (proton_link) && missing_credit > 0
      && 2 * missing_credit >= (int) self->window && self->delayed.length < MAX_DELAYED)
    {
      pn_link_flow (proton_link, missing_credit);
      self->has_drained = FALSE;
    }

  while (self->consumer_state == DROVER_INTAKE_CLOSED && self->prefetched.length > 0
         && (must_detach || !pn_link_draining (proton_link) || self->prefetched_bytes >= AMQP_MAX_BUFFERED_BYTES))
    {
      release_prefetched (self);
      receive_deliveries (self);
    }
}

static guint
get_consumer_count (AmqpConnection *connection, const char *identity)
{
  return identity != NULL ? GPOINTER_TO_UINT (g_hash_table_lookup (connection->consumer_counts, identity)) : 0;
}

static gboolean
process_subscription (AmqpLink *link, gint64 now, IoPhase phase)
{
  AmqpSubscription *self = (AmqpSubscription *) link;
  gint64 drain_deadline = self->closed_at + DRAIN_TIMEOUT;
  gboolean is_unused =
      self->consumer == NULL
      && (phase != IO_RUNNING
          || (self->in_flight_count == 0 && get_consumer_count (link->connection, self->identity) < 2));
  gboolean must_detach = phase == IO_ABORTED || (is_unused && now >= drain_deadline);

  self->pops_since_processing = 0;
  settle_delayed (self, self->consumer_state == DROVER_INTAKE_CLOSED || must_detach ? G_MAXINT64 : now);
  if (!link->is_attached)
    return !is_unused && !must_detach;

  receive_deliveries (self);
  update_credit (self, must_detach);
  if (is_unused)
    io_handler_schedule_by (&link->connection->handler, drain_deadline);
  return !must_detach && (!is_unused || pn_link_draining (link->proton_link));
}

static void
configure_link (AmqpLink *link, pn_link_t *proton_link)
{
  AmqpSubscription *self = (AmqpSubscription *) link;
  pn_data_t *capabilities = pn_terminus_capabilities (pn_link_source (proton_link));

  amqp_link_add_filter (proton_link, self->selector, self->is_no_local);
  if (self->is_shared)
    pn_data_put_symbol (capabilities, amqp_bytes ("shared"));
  if (self->is_shared && link->connection->broker.client_id == NULL)
    pn_data_put_symbol (capabilities, amqp_bytes ("global"));
}

static gboolean
on_attached (AmqpLink *link, GError **error)
{
  AmqpSubscription *self = (AmqpSubscription *) link;

  if (!amqp_link_check_filter (link, error))
    return FALSE;

  if (self->consumer != NULL)
    drover_endpoint_set_health_error (self->consumer, NULL);
  return TRUE;
}

/* The broker redelivers every unsettled message. */
static void
on_lost (AmqpLink *link, AmqpLossKind loss, const GError *error)
{
  AmqpSubscription *self = (AmqpSubscription *) link;

  self->epoch++;
  self->has_drained = FALSE;
  release_prefetched (self);
  settle_delayed (self, G_MAXINT64);
  if (self->consumer != NULL)
    drover_endpoint_set_health_error (self->consumer, error);

  /* Wake a shutdown that is waiting for the prefetched messages, which have just been discarded. */
  if (self->consumer_state == DROVER_INTAKE_DRAINING)
    drover_endpoint_wake (self->consumer);
}

static void
clear_subscription (AmqpLink *link)
{
  g_free (((AmqpSubscription *) link)->identity);
  g_free (((AmqpSubscription *) link)->selector);
}

static const AmqpLinkClass subscription_class = { .configure = configure_link,
                                                  .on_attached = on_attached,
                                                  .process = process_subscription,
                                                  .on_lost = on_lost,
                                                  .clear = clear_subscription };

void
amqp_subscription_adjust_consumer_count (AmqpConnection *connection, const char *identity, int delta)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&connection->lock);
  guint count = get_consumer_count (connection, identity) + delta;

  if (count > 0)
    g_hash_table_insert (connection->consumer_counts, g_strdup (identity), GUINT_TO_POINTER (count));
  else
    g_hash_table_remove (connection->consumer_counts, identity);
  amqp_connection_schedule_locked (connection);
}

/* Returns a new reference to the subscription that a stopped consumer with this @identity has left open, or NULL. */
static AmqpSubscription *
find_orphaned_locked (AmqpConnection *connection, const char *identity)
{
  for (GList *node = connection->links.head; node != NULL && identity != NULL; node = node->next)
    {
      AmqpSubscription *candidate = node->data;

      if (((AmqpLink *) node->data)->klass == &subscription_class && candidate->consumer == NULL
          && g_strcmp0 (candidate->identity, identity) == 0)
        return g_atomic_rc_box_acquire (candidate);
    }

  return NULL;
}

static AmqpSubscription *
subscribe_locked (AmqpConnection *connection, const AmqpSubscriptionOptions *options, GError **error)
{
  AmqpSubscription *self = g_atomic_rc_box_new0 (AmqpSubscription);

  amqp_link_init (&self->link, &subscription_class, connection, options->source);
  self->link.is_durable = options->is_durable;
  self->identity = g_strdup (options->identity);
  self->selector = g_strdup (options->selector);
  self->is_shared = options->is_shared;
  self->is_no_local = options->is_no_local;

  /* The broker identifies a shared subscription by the part of the link name before "|". */
  if (options->name != NULL)
    {
      g_autofree char *unique_name = self->link.name;

      self->link.name = g_strconcat (options->name, options->is_shared ? "|" : NULL, unique_name, NULL);
    }

  if (!amqp_link_register_locked (&self->link, error))
    g_clear_pointer (&self, amqp_link_unref);
  return self;
}

AmqpSubscription *
amqp_subscription_open (AmqpConnection *connection, DroverEndpoint *consumer, const AmqpSubscriptionOptions *options,
                        GError **error)
{
  g_autoptr (GError) not_connected_error =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_NOT_CONNECTED, "not connected to the broker yet");
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&connection->lock);
  AmqpSubscription *self = find_orphaned_locked (connection, options->identity);

  if (self == NULL && (self = subscribe_locked (connection, options, error)) == NULL)
    return NULL;

  self->max_window = options->max_window;
  self->max_message_size = options->max_message_size;
  self->window = MIN (options->min_window, options->max_window);
  self->consumer = consumer;
  if (!self->link.is_attached)
    drover_endpoint_set_health_error (consumer, connection->health_error != NULL ? connection->health_error
                                                                                 : not_connected_error);
  return self;
}

#define LOCK_CONNECTION(self) g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&(self)->link.connection->lock)

void
amqp_subscription_set_consumer_state (AmqpSubscription *self, DroverIntake consumer_state)
{
  LOCK_CONNECTION (self);

  self->consumer_state = consumer_state;
  amqp_connection_schedule_locked (self->link.connection);
}

/* Consumes a reference to @self. The link stays attached until every popped delivery is settled. */
void
amqp_subscription_close (AmqpSubscription *self)
{
  g_mutex_lock (&self->link.connection->lock);
  drover_endpoint_set_health_error (g_steal_pointer (&self->consumer), NULL);
  self->consumer_state = DROVER_INTAKE_CLOSED;
  self->closed_at = g_get_monotonic_time ();
  amqp_connection_schedule_locked (self->link.connection);
  g_mutex_unlock (&self->link.connection->lock);
  amqp_link_unref (self);
}

guint
amqp_subscription_get_prefetched_count (AmqpSubscription *self)
{
  LOCK_CONNECTION (self);

  return self->prefetched.length;
}

/* Returns the next delivery, which the caller must settle. If it returns NULL, the next arrival wakes the consumer. */
AmqpDelivery *
amqp_subscription_pop_delivery (AmqpSubscription *self)
{
  LOCK_CONNECTION (self);
  GList *node = self->consumer_state != DROVER_INTAKE_CLOSED ? g_queue_pop_head_link (&self->prefetched) : NULL;

  if (node == NULL)
    {
      self->needs_wakeup = TRUE;
      if (self->pops_since_growth >= self->window && self->window < self->max_window)
        {
          self->window = MIN (2 * self->window, self->max_window);
          self->pops_since_growth = 0;
          amqp_connection_schedule_locked (self->link.connection);
        }

      return NULL;
    }

  if (2 * ++self->pops_since_processing >= self->window || self->prefetched.length == 0
      || self->prefetched_bytes >= AMQP_MAX_BUFFERED_BYTES)
    amqp_connection_schedule_locked (self->link.connection);
  self->prefetched_bytes -= get_delivery_size (node->data);
  self->pops_since_growth++;
  self->in_flight_count++;
  g_atomic_rc_box_acquire (self);
  return node->data;
}

static void
insert_delayed (AmqpSubscription *self, AmqpDelivery *delivery, gint64 delay)
{
  GList *previous = self->delayed.tail;

  delivery->settle_time = g_get_monotonic_time () + delay;
  while (previous != NULL && ((AmqpDelivery *) previous->data)->settle_time > delivery->settle_time)
    previous = previous->prev;
  g_queue_insert_after_link (&self->delayed, previous, &delivery->node);
}

/* Settles @self after @delay microseconds, and takes ownership of it. Any thread may call it, even after the consumer
 * has stopped. */
void
amqp_delivery_settle (AmqpDelivery *self, guint64 outcome, gint64 delay)
{
  AmqpSubscription *subscription = self->subscription;
  AmqpConnection *connection = subscription->link.connection;

  self->outcome = outcome;
  g_mutex_lock (&connection->lock);
  subscription->in_flight_count--;
  if (self->epoch == subscription->epoch && delay > 0)
    insert_delayed (subscription, g_steal_pointer (&self), delay);
  else if (self->epoch == subscription->epoch)
    g_queue_push_tail_link (&subscription->to_settle, &g_steal_pointer (&self)->node);
  amqp_connection_schedule_locked (connection);
  g_mutex_unlock (&connection->lock);

  g_clear_pointer (&self, free_delivery);
  amqp_link_unref (subscription);
}
