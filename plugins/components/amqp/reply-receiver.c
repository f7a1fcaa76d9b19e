/* The receiver link for replies, and the suspended exchanges that wait for them.
 *
 * Each request destination has its own temporary queue, because a request that passes through several routes keeps its
 * correlation ID. On a shared named queue, a selector matches only the replies for this connection. */

#include "amqp-private.h"

constexpr int LINK_CREDIT = 1000;
constexpr gint64 IDLE_TIMEOUT = 60 * G_TIME_SPAN_SECOND;
constexpr gint64 EVICTION_INTERVAL = G_TIME_SPAN_SECOND;

/* The connection's lock guards all fields. */
typedef struct
{
  AmqpLink link;
  char *selector;
  gboolean is_single_request; /* `selector` matches exactly one correlation ID */
  gboolean is_key_passthrough;
  gsize max_message_size;
  char *dynamic_address;        /* the address that the broker gave a temporary queue; NULL unless attached */
  GQueue address_waiters;       /* the suspensions that wait for `dynamic_address` */
  GHashTable *pending_requests; /* correlation ID → suspension */
  gint64 last_busy_time;
  gint64 next_eviction_time;
} ReplyReceiver;

static const char *
get_address (AmqpLink *link)
{
  return link->address != NULL ? link->address : ((ReplyReceiver *) link)->dynamic_address;
}

static void
configure_link (AmqpLink *link, pn_link_t *proton_link)
{
  amqp_link_add_filter (proton_link, ((ReplyReceiver *) link)->selector, FALSE);
}

static gboolean
on_attached (AmqpLink *link, GError **error)
{
  if (!amqp_link_check_filter (link, error))
    return FALSE;

  ((ReplyReceiver *) link)->dynamic_address =
      g_strdup (pn_terminus_get_address (pn_link_remote_source (link->proton_link)));
  return TRUE;
}

/* Takes ownership of @suspension. */
static void
retry_step (AmqpConnection *connection, DroverSuspension *suspension)
{
  DroverExchange *exchange = drover_suspension_claim (suspension);

  if (exchange != NULL)
    amqp_connection_defer_continuation (connection, drover_exchange_retry, exchange);
  amqp_connection_defer_unref (connection, suspension);
}

/* The reply replaces the body and all headers, as in Camel. */
static void
resume_with_reply (ReplyReceiver *self, DroverExchange *exchange, pn_message_t *reply)
{
  g_auto (GStrv) names = drover_exchange_list_headers (exchange);
  GError *error = NULL;

  for (char **name = names; *name != NULL; name++)
    drover_exchange_set_header (exchange, *name, NULL);

  if (!amqp_message_read (reply, get_address (&self->link), self->is_key_passthrough, exchange, &error))
    {
      g_prefix_error (&error, "cannot read the reply: ");
      drover_exchange_take_error (exchange, error);
    }

  amqp_connection_defer_continuation (self->link.connection, drover_exchange_resume, exchange);
}

/* Returns the AMQP outcome with which to settle the delivery. */
static guint64
handle_reply (ReplyReceiver *self, GByteArray *content)
{
  pn_message_t *reply = amqp_scratch_acquire ();
  g_autoptr (GError) error = NULL;
  gboolean is_decoded = amqp_message_decode (reply, content, self->max_message_size, &error);
  g_autofree char *id = is_decoded ? amqp_id_to_text (pn_message_get_correlation_id (reply)) : NULL;
  g_autofree char *key = NULL;
  DroverSuspension *suspension = NULL;
  DroverExchange *exchange = NULL;

  if (id != NULL
      && g_hash_table_steal_extended (self->pending_requests, id, (gpointer *) &key, (gpointer *) &suspension))
    {
      exchange = drover_suspension_claim (suspension);
      amqp_connection_defer_unref (self->link.connection, suspension);
    }

  if (exchange != NULL)
    resume_with_reply (self, exchange, reply);
  else
    drover_log (DROVER_LOG_LEVEL_WARN, "amqp", "Dropped a reply on %s: %s", get_address (&self->link),
                is_decoded ? "no pending request matches its JMSCorrelationID" : error->message);

  amqp_scratch_release (reply, content != NULL ? content->len : 0);
  return is_decoded ? PN_ACCEPTED : PN_REJECTED;
}

static gboolean
drop_if_ended (gpointer id, gpointer suspension, gpointer connection)
{
  gboolean has_ended = drover_suspension_has_ended (suspension);

  if (has_ended)
    amqp_connection_defer_unref (connection, suspension);
  return has_ended;
}

static void
evict_ended (ReplyReceiver *self)
{
  g_hash_table_foreach_remove (self->pending_requests, drop_if_ended, self->link.connection);
  for (GList *node = self->address_waiters.head, *next; node != NULL; node = next)
    {
      next = node->next;
      if (drop_if_ended (NULL, node->data, self->link.connection))
        g_queue_delete_link (&self->address_waiters, node);
    }
}

static gboolean
process_reply_receiver (AmqpLink *link, gint64 now, IoPhase phase)
{
  ReplyReceiver *self = (ReplyReceiver *) link;
  pn_delivery_t *delivery;
  GByteArray *content;

  while (link->is_attached && self->address_waiters.length > 0)
    retry_step (link->connection, g_queue_pop_head (&self->address_waiters));

  while (link->is_attached && (delivery = amqp_link_receive (link, self->max_message_size, &content)) != NULL)
    {
      pn_delivery_update (delivery, handle_reply (self, content));
      pn_delivery_settle (delivery);
      g_clear_pointer (&content, g_byte_array_unref);
    }

  if (link->is_attached && pn_link_credit (link->proton_link) <= LINK_CREDIT / 2)
    pn_link_flow (link->proton_link, LINK_CREDIT - pn_link_credit (link->proton_link));

  if (now >= self->next_eviction_time)
    {
      evict_ended (self);
      self->next_eviction_time = now + EVICTION_INTERVAL;
    }

  gboolean is_busy = g_hash_table_size (self->pending_requests) > 0 || self->address_waiters.length > 0;

  if (!is_busy && (self->is_single_request || !link->is_attached || now - self->last_busy_time >= IDLE_TIMEOUT))
    return FALSE;

  io_handler_schedule_by (&link->connection->handler,
                          is_busy ? self->next_eviction_time : self->last_busy_time + IDLE_TIMEOUT);
  return phase == IO_RUNNING;
}

static void
on_lost (AmqpLink *link, AmqpLossKind loss, const GError *error)
{
  ReplyReceiver *self = (ReplyReceiver *) link;
  GHashTableIter iterator;
  gpointer suspension;

  g_clear_pointer (&self->dynamic_address, g_free);
  while (loss != AMQP_LOSS_TRANSIENT && (suspension = g_queue_pop_head (&self->address_waiters)) != NULL)
    amqp_connection_defer_completion (link->connection, suspension, NULL, error);

  /* A named queue retains the replies until the link is attached again. */
  if (loss == AMQP_LOSS_TRANSIENT && link->address != NULL)
    return;

  g_hash_table_iter_init (&iterator, self->pending_requests);
  while (g_hash_table_iter_next (&iterator, NULL, &suspension))
    amqp_connection_defer_completion (link->connection, suspension, NULL, error);
  g_hash_table_remove_all (self->pending_requests);
}

static void
clear_reply_receiver (AmqpLink *link)
{
  g_free (((ReplyReceiver *) link)->selector);
  g_clear_pointer (&((ReplyReceiver *) link)->pending_requests, g_hash_table_unref);
}

static const AmqpLinkClass reply_receiver_class = { .configure = configure_link,
                                                    .on_attached = on_attached,
                                                    .process = process_reply_receiver,
                                                    .on_lost = on_lost,
                                                    .clear = clear_reply_receiver };

static char *
build_selector (const char *uuid, const char *correlation_id, gboolean is_single_request)
{
  if (!is_single_request)
    return g_strconcat ("JMSCorrelationID LIKE '%", uuid, "%'", NULL);

  g_auto (GStrv) parts = g_strsplit (correlation_id, "'", -1);
  g_autofree char *quoted = g_strjoinv ("''", parts);

  return g_strconcat ("JMSCorrelationID = '", quoted, "'", NULL);
}

/* Finds or creates the receiver for @request. The I/O thread removes a new one unless it is given a suspension. */
static ReplyReceiver *
ensure_receiver_locked (AmqpConnection *connection, const AmqpRequest *request, GError **error)
{
  gboolean is_temporary = request->reply_to.name == NULL;
  gboolean needs_selector = !is_temporary && !request->is_exclusive;
  gboolean is_single_request = needs_selector && strstr (request->correlation_id, connection->uuid) == NULL;
  g_autofree char *selector =
      needs_selector ? build_selector (connection->uuid, request->correlation_id, is_single_request) : NULL;
  g_autofree char *key = is_temporary ? g_strconcat ("replies from ", request->request_to.name, NULL)
                                      : g_strconcat ("replies on ", request->reply_to.name, "\n", selector, NULL);
  ReplyReceiver *self = g_hash_table_lookup (connection->shared_links, key);

  if (self == NULL)
    {
      self = amqp_link_init_shared_locked (g_atomic_rc_box_new0 (ReplyReceiver), &reply_receiver_class, connection,
                                           is_temporary ? (AmqpDestination){ AMQP_TEMPORARY_QUEUE } : request->reply_to,
                                           key, error);
      if (self == NULL)
        return NULL;

      self->selector = g_steal_pointer (&selector);
      self->is_single_request = is_single_request;
      self->is_key_passthrough = request->is_key_passthrough;
      self->pending_requests = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
    }

  self->max_message_size = MAX (self->max_message_size, request->max_message_size);
  self->last_busy_time = g_get_monotonic_time ();
  return self;
}

/* Returns the address of the temporary queue for @request, or NULL if the broker has not created it yet. */
char *
amqp_reply_receiver_dup_address (AmqpConnection *connection, const AmqpRequest *request)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&connection->lock);
  ReplyReceiver *self = ensure_receiver_locked (connection, request, NULL);

  return self != NULL ? g_strdup (self->dynamic_address) : NULL;
}

/* Takes ownership of @suspension, and retries its step when the temporary queue exists. */
void
amqp_reply_receiver_await_address (AmqpConnection *connection, const AmqpRequest *request, DroverSuspension *suspension)
{
  GError *error = NULL;

  g_mutex_lock (&connection->lock);

  ReplyReceiver *self = ensure_receiver_locked (connection, request, &error);

  if (self != NULL)
    {
      g_queue_push_tail (&self->address_waiters, suspension);
      amqp_connection_schedule_locked (connection);
    }
  g_mutex_unlock (&connection->lock);

  if (self == NULL)
    amqp_send_complete (&(AmqpSend){ .suspension = suspension }, error);
}

/* Registers @suspension for the reply. @temporary_address is the request's temporary reply queue, or NULL. */
gboolean
amqp_reply_receiver_add_request (AmqpConnection *connection, const AmqpRequest *request, const char *temporary_address,
                                 DroverSuspension *suspension, GError **error)
{
  g_autoptr (DroverSuspension) replaced = NULL; /* declared first, so that it is freed after the unlock */
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&connection->lock);
  ReplyReceiver *self = ensure_receiver_locked (connection, request, error);

  if (self == NULL)
    return FALSE;

  DroverSuspension *existing = g_hash_table_lookup (self->pending_requests, request->correlation_id);

  if (temporary_address != NULL && g_strcmp0 (temporary_address, self->dynamic_address) != 0)
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_CONNECTION_CLOSED, "the temporary reply queue %s has been lost",
                 temporary_address);
  else if (existing != NULL && !drover_suspension_has_ended (existing))
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                 "another request with JMSCorrelationID \"%.200s\" is still waiting for its reply",
                 request->correlation_id);
  else
    {
      replaced = existing;
      g_hash_table_insert (self->pending_requests, g_strdup (request->correlation_id),
                           drover_suspension_ref (suspension));
      return TRUE;
    }

  return FALSE;
}
