/* The HTTP consumer: passes each request to its route, and the result back to the client.
 *
 * A PendingRequest is created when the headers have arrived, and from then on a shutdown waits for it. It is owned by
 * the port's thread until the body has arrived, then by its consumer's queue, and then by an exchange, as its ack
 * handle. The owner replies and frees it. A consumer is woken only while its `port` is set, which is cleared under the
 * server's lock before `stop` returns. */

#include "server-private.h"

#define READ_LOCK(server) g_autoptr (GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new (&(server)->lock)

static DroverHttpServer *
get_server (Consumer *self)
{
  return DROVER_HTTP_SERVER (drover_endpoint_get_shared (&self->parent_instance));
}

static void
pending_request_free (PendingRequest *pending)
{
  if (pending->timer != NULL)
    drover_future_cancel (pending->timer);
  g_clear_pointer (&pending->timer, drover_future_unref);
  g_clear_pointer (&pending->exchange, drover_exchange_unref);
  http_request_unref (pending->request);
  g_object_unref (pending->consumer);
  g_free (pending);
}

/* Frees a request that its route will never fetch. The server's lock must be held. */
static void
discard_request (PendingRequest *pending)
{
  Consumer *self = pending->consumer;

  if (atomic_fetch_sub (&self->n_pending, 1) == 1 && self->port != NULL && self->intake == DROVER_INTAKE_DRAINING)
    drover_endpoint_wake (&self->parent_instance);
  pending_request_free (pending);
}

static void
reply_unavailable (HttpRequest *request)
{
  http_request_reply_status (request, MHD_HTTP_SERVICE_UNAVAILABLE, MHD_HTTP_HEADER_RETRY_AFTER, "1");
}

/* Only complete requests count, so that slow uploads cannot use up the capacity. */
static gboolean
has_capacity (Consumer *self)
{
  gint64 max_in_flight = drover_endpoint_get_max_in_flight (&self->parent_instance);

  return atomic_load (&self->n_unreplied) < max_in_flight + (self->max_queued >= 0 ? self->max_queued : max_in_flight);
}

/* A finishing consumer accepts requests only while its port drains, which limits each connection to one more. */
static gboolean
is_accepting (Consumer *self)
{
  return self->intake == DROVER_INTAKE_OPEN || (self->intake == DROVER_INTAKE_DRAINING && self->port->is_draining);
}

static void
on_begin (HttpRequest *request, gpointer data)
{
  Port *port = data;
  READ_LOCK (port->server);
  Consumer *self = routing_choose_consumer (port, request);

  if (self != NULL && (!is_accepting (self) || !has_capacity (self)))
    reply_unavailable (request);
  else if (self != NULL)
    {
      PendingRequest *pending = request->data = g_new (PendingRequest, 1);

      *pending = (PendingRequest){ { pending }, g_object_ref (self), http_request_ref (request) };
      atomic_fetch_add (&self->n_pending, 1);
    }
}

static void
on_drop (HttpRequest *request, gpointer data)
{
  READ_LOCK (((Port *) data)->server);

  discard_request (request->data);
}

static void
on_request_timeout (gpointer request)
{
  http_request_reply_status (request, MHD_HTTP_GATEWAY_TIMEOUT, NULL, NULL);
}

static void
on_request (HttpRequest *request, gpointer data)
{
  Port *port = data;
  PendingRequest *pending = request->data;
  Consumer *self = pending->consumer;
  DroverEndpoint *endpoint = &self->parent_instance;

  pending->exchange = translate_request (pending, port->is_secure);

  READ_LOCK (port->server);

  if (pending->exchange == NULL || self->port != port || self->intake == DROVER_INTAKE_CLOSED || !has_capacity (self))
    {
      reply_unavailable (request);
      discard_request (pending);
      return;
    }

  atomic_fetch_add (&self->n_unreplied, 1);
  if (self->request_timeout > 0)
    pending->timer = drover_scheduled_executor_schedule (
        DROVER_SCHEDULED_EXECUTOR (drover_endpoint_get_pool (endpoint)), self->request_timeout, on_request_timeout,
        http_request_ref (request), (GDestroyNotify) http_request_unref, NULL);

  g_mutex_lock (&self->lock);
  g_queue_push_tail_link (&self->queue, &pending->link);
  g_mutex_unlock (&self->lock);

  /* A non-blocking route runs inline. Any other is woken once, for all the requests of this iteration. */
  if (drover_endpoint_is_non_blocking (endpoint, request->body != NULL ? request->body->len : 0))
    drover_endpoint_wake_inline (endpoint);
  else if (!g_ptr_array_find (port->consumers_to_wake, self, NULL))
    g_ptr_array_add (port->consumers_to_wake, g_object_ref (self));
}

static void
wake_consumers (Port *port, GPtrArray *consumers)
{
  READ_LOCK (port->server);

  for (guint i = 0; i < consumers->len; i++)
    if (((Consumer *) consumers->pdata[i])->port == port)
      drover_endpoint_wake (consumers->pdata[i]);
}

static void
on_end_of_iteration (gpointer data)
{
  Port *port = data;

  if (port->consumers_to_wake->len == 0)
    return;

  wake_consumers (port, port->consumers_to_wake);
  g_ptr_array_set_size (port->consumers_to_wake, 0);
}

static void
on_drained (gpointer data)
{
  Port *port = data;

  atomic_store (&port->is_drained, TRUE);
  wake_consumers (port, port->consumers);
}

const HttpHandler consumer_handler = { on_begin, on_request, on_drop, on_end_of_iteration, on_drained };

static gboolean
start_consumer (DroverEndpoint *endpoint, GError **error)
{
  return port_add_consumer ((Consumer *) endpoint, error) != NULL;
}

static PendingRequest *
pop_request (Consumer *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GList *link = g_queue_pop_head_link (&self->queue);

  return link != NULL ? link->data : NULL;
}

static void
set_intake (DroverEndpoint *endpoint, DroverIntake intake)
{
  Consumer *self = (Consumer *) endpoint;

  if (intake == DROVER_INTAKE_DRAINING)
    port_drain_if_unused (self->port, self);

  g_autoptr (GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new (&get_server (self)->lock);

  self->intake = intake;
  for (PendingRequest *pending; intake == DROVER_INTAKE_CLOSED && (pending = pop_request (self)) != NULL;)
    {
      atomic_fetch_sub (&self->n_unreplied, 1);
      reply_unavailable (pending->request);
      discard_request (pending);
    }
}

static DroverExchange *
fetch_request (DroverEndpoint *endpoint, gpointer *ack_handle)
{
  Consumer *self = (Consumer *) endpoint;
  PendingRequest *pending = *ack_handle = pop_request (self);

  if (pending == NULL)
    return NULL;

  atomic_fetch_sub (&self->n_pending, 1);
  return g_steal_pointer (&pending->exchange);
}

static void
reply_to_request (DroverEndpoint *endpoint, gpointer pending, DroverExchange *exchange, const GError *error)
{
  /* Release the capacity first: the client may send its next request as soon as it has the reply. */
  atomic_fetch_sub (&((Consumer *) endpoint)->n_unreplied, 1);
  translate_reply (pending, exchange, error);
  pending_request_free (pending);
}

static guint
get_pending (DroverEndpoint *endpoint)
{
  Consumer *self = (Consumer *) endpoint;

  /* Read in this order: `is_drained` is set only after the last increment of `n_pending`. */
  gboolean expects_more = self->port != NULL && self->port->is_draining && !atomic_load (&self->port->is_drained);
  guint n_pending = atomic_load (&self->n_pending);

  return MAX (n_pending, (guint) expects_more);
}

static void
stop_consumer (DroverEndpoint *endpoint)
{
  port_remove_consumer (((Consumer *) endpoint)->port, (Consumer *) endpoint);
}

void
consumer_class_init (DroverEndpointClass *klass)
{
  klass->shared_type = DROVER_TYPE_HTTP_SERVER;
  klass->flags = DROVER_ENDPOINT_FLAGS_SUPPORTS_HANDOVER;
  klass->start = start_consumer;
  klass->set_intake = set_intake;
  klass->fetch = fetch_request;
  klass->reply = reply_to_request;
  klass->get_pending = get_pending;
  klass->stop = stop_consumer;
}
