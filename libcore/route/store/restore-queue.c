/* Feeds stored messages to a route through its consumer, so that its concurrency and in-flight limit apply to them.
 *
 * The route has claimed the messages in `buffer`, in the worker's current read and in `ids` from `next_index` on, in
 * that order. `is_restoring` is set exactly while there are any, and the source is not fetched from meanwhile, so no
 * new message overtakes them. Only `buffer` has message contents, and it is refilled when it is half empty. */

#include "restore-queue-private.h"

#include "base/log-private.h"
#include "message-saver-private.h"
#include "restorer-private.h"
#include "resume-position-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "store-worker-private.h"

/* The limits of one read. */
constexpr guint MAX_READ_COUNT = 2048;
constexpr gsize MAX_READ_BYTES = 4 << 20;

struct _DroverRestoreQueue
{
  DroverStep resume_step;

  GMutex lock;
  GArray *ids;              /* lock */
  guint next_index;         /* lock */
  GQueue buffer;            /* lock: exchanges */
  gsize buffered_bytes;     /* lock */
  gboolean is_reading;      /* lock: the worker has a read, which holds a reference to the route */
  guint generation;         /* lock: incremented when the messages are released, which makes a read obsolete */
  DroverShutdown *shutdown; /* lock: the route's, while it drains */
};

void
drover_restore_queue_free (DroverRestoreQueue *self)
{
  g_queue_clear_full (&self->buffer, (GDestroyNotify) drover_exchange_unref);
  g_clear_object (&self->shutdown);
  g_array_unref (self->ids);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static gsize
get_body_size (DroverExchange *exchange)
{
  return exchange->message.body != NULL ? exchange->message.body->length : 0;
}

/* Reads the claimed message @id, and sets *@message. If it is damaged, keeps it for an operator and returns NULL. */
DroverExchange *
drover_store_read_exchange (DroverStore *store, gint64 id, DroverStoredMessage **message)
{
  g_autoptr (GError) error = NULL;

  *message = drover_store_read (store, id, &error);

  DroverExchange *exchange = *message != NULL ? drover_stored_message_to_exchange (*message, &error) : NULL;

  if (exchange != NULL)
    exchange->root_state.stored_id = id;
  else if (error != NULL)
    {
      g_autofree char *cause = g_strconcat (DROVER_KEPT_PREFIX, error->message, NULL);

      drover_log_internal (DROVER_LOG_LEVEL_ERROR, "Cannot restore message %" G_GINT64_FORMAT ": %s", id,
                           error->message);
      drover_store_release (store, &id, 1, DROVER_STORED_STATE_KEPT, cause, NULL);
    }

  return exchange;
}

static DroverExchange *
read_exchange (DroverStore *store, gint64 id)
{
  g_autoptr (DroverStoredMessage) message = NULL;
  DroverExchange *exchange = drover_store_read_exchange (store, id, &message);

  if (exchange != NULL && drover_stored_message_get_kind (message) != DROVER_STORED_KIND_QUEUED)
    exchange->root_state.position =
        drover_value_ref (drover_stored_message_get_attribute (message, DROVER_ATTRIBUTE_POSITION));
  return exchange;
}

/* The DroverStoreReadFunc that refills the buffer of the route @data. */
static void
fill_buffer (gpointer data, DroverStore *store)
{
  g_autoptr (DroverRoute) route = data;
  DroverRestoreQueue *self = route->restore_queue;
  gsize read_bytes = 0;

  g_mutex_lock (&self->lock);
  for (guint count = 0; count < MAX_READ_COUNT && read_bytes < MAX_READ_BYTES && self->next_index < self->ids->len;
       count++)
    {
      gint64 id = g_array_index (self->ids, gint64, self->next_index);
      guint generation = self->generation;

      g_mutex_unlock (&self->lock);

      g_autoptr (DroverExchange) exchange = read_exchange (store, id);

      g_mutex_lock (&self->lock);
      if (generation != self->generation)
        continue;

      self->next_index++;
      if (exchange == NULL)
        continue;

      read_bytes += get_body_size (exchange);
      self->buffered_bytes += get_body_size (exchange);
      g_queue_push_tail (&self->buffer, g_steal_pointer (&exchange));
    }

  self->is_reading = FALSE;
  g_mutex_unlock (&self->lock);
  drover_route_wake (route);
}

/* Starts a read if one is due, and updates `is_restoring`. */
static void
update_locked (DroverRestoreQueue *self, DroverRoute *route)
{
  gboolean has_unread = self->next_index < self->ids->len;

  if (has_unread && !self->is_reading && self->shutdown == NULL && self->buffer.length <= MAX_READ_COUNT / 2
      && self->buffered_bytes <= MAX_READ_BYTES / 2)
    {
      self->is_reading = TRUE;
      drover_store_worker_read (route->engine->store_worker, fill_buffer, g_object_ref (route));
    }

  if (!has_unread)
    {
      g_array_set_size (self->ids, 0);
      self->next_index = 0;
    }
  store_release (&route->is_restoring, has_unread || self->buffer.length > 0);
}

/* Appends the claimed messages @ids to those that @self fetches before any from its source. */
void
drover_route_add_restored (DroverRoute *self, GArray *ids)
{
  if (ids->len == 0)
    return;

  if (self->restore_queue == NULL)
    {
      self->restore_queue = g_new0 (DroverRestoreQueue, 1);
      self->restore_queue->ids = g_array_new (FALSE, FALSE, sizeof (gint64));
      g_mutex_init (&self->restore_queue->lock);
      drover_resume_step_init (&self->restore_queue->resume_step, self);
    }

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->restore_queue->lock);

  g_array_append_vals (self->restore_queue->ids, ids->data, ids->len);
  update_locked (self->restore_queue, self);
}

/* Leaves the remaining messages in the store, because @shutdown has begun to drain @self. */
void
drover_route_pause_restoring (DroverRoute *self, DroverShutdown *shutdown)
{
  if (self->restore_queue == NULL)
    return;

  g_mutex_lock (&self->restore_queue->lock);
  if (self->restore_queue->shutdown == NULL)
    self->restore_queue->shutdown = g_object_ref (shutdown);
  g_mutex_unlock (&self->restore_queue->lock);
  drover_route_wake (self);
}

/* Releases the messages that @self has not fetched, for its next start or for another process. */
void
drover_route_cancel_restoring (DroverRoute *self)
{
  DroverRestoreQueue *queue = self->restore_queue;

  if (queue == NULL)
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queue->lock);

  while (queue->buffer.length > 0)
    {
      g_autoptr (DroverExchange) exchange = g_queue_pop_head (&queue->buffer);

      g_array_append_val (queue->ids, exchange->root_state.stored_id);
    }

  if (queue->next_index < queue->ids->len)
    {
      drover_store_worker_release (self->engine->store_worker, &g_array_index (queue->ids, gint64, queue->next_index),
                                   queue->ids->len - queue->next_index);
      drover_restorer_request_scan (self->engine->restorer);
    }

  queue->next_index = queue->ids->len;
  queue->buffered_bytes = 0;
  queue->generation++;
  g_clear_object (&queue->shutdown);
  update_locked (queue, self);
}

/* Stores the queued messages of @route behind the older ones that are still stored, which they must not overtake.
 * Returns the first that cannot wait because it has a requester, or NULL. */
static DroverExchange *
store_queued_messages (DroverRoute *route, DroverShutdown *shutdown)
{
  g_autofree char *queue_uri = drover_route_dup_queue_uri (route);
  DroverExchange *exchange;

  while ((exchange = DROVER_ENDPOINT_GET_CLASS (route->source)->fetch (route->source, &(gpointer){ NULL })) != NULL
         && exchange->completion.requester == NULL)
    drover_exchange_abandon_queued (exchange, route->id, queue_uri, shutdown);

  return exchange;
}

/* Called instead of the source's `fetch` while `is_restoring` is set. Returns FALSE if the caller must fetch from the
 * source after all. Otherwise it sets *@exchange, to NULL if the route is woken later. It never blocks. */
gboolean
drover_route_fetch_restored (DroverRoute *self, DroverExchange **exchange)
{
  DroverRestoreQueue *queue = self->restore_queue;

  g_mutex_lock (&queue->lock);

  g_autoptr (DroverShutdown) shutdown = queue->shutdown != NULL ? g_object_ref (queue->shutdown) : NULL;

  *exchange = shutdown == NULL ? g_queue_pop_head (&queue->buffer) : NULL;
  queue->buffered_bytes -= *exchange != NULL ? get_body_size (*exchange) : 0;
  update_locked (queue, self);

  gboolean is_restoring = load_relaxed (&self->is_restoring);

  g_mutex_unlock (&queue->lock);

  /* A step that polls a queue takes over the unit of work, which no route creates. */
  if (*exchange != NULL && self->polled.wake != NULL)
    drover_exchange_set_unit_of_work (*exchange, drover_unit_of_work_new_restored (self, *exchange));
  if (shutdown == NULL || !is_restoring)
    return *exchange != NULL || is_restoring;

  DroverEndpointClass *source_class = DROVER_ENDPOINT_GET_CLASS (self->source);

  if (!(source_class->flags & DROVER_ENDPOINT_FLAGS_IN_MEMORY) || source_class->fetch == NULL)
    return FALSE;

  *exchange = store_queued_messages (self, shutdown);
  return TRUE;
}

/* Makes the restored @self, which a route is admitting, continue where it was. */
void
drover_exchange_admit_restored (DroverExchange *self)
{
  drover_unit_of_work_set_stored_id (self->completion.unit_of_work, self->root_state.stored_id);
  if (self->root_state.position != NULL)
    drover_exchange_set_next_step (self, &self->root_state.owner->restore_queue->resume_step);
}
