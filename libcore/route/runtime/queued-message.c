/* The compact form in which a message waits in a queue between threads: one cache line, where an exchange has seven. */

#include "queued-message-private.h"

#include "consumer-bytes-private.h"
#include "message/exchange-private.h"
#include "suspension-private.h"
#include "unit-of-work-private.h"

struct _DroverQueuedMessage
{
  DroverMessage message;
  DroverUnitOfWork *unit_of_work;
  DroverSuspension *requester;
  gboolean expects_reply;
  guint32 size; /* in units of DROVER_CHARGE_UNIT, rounded down */
};

/**
 * drover_queued_message_new: (skip)
 * @self: an exchange that the calling thread's step is running
 *
 * Copies the message of @self for another route to fetch. The copy has a reference to the unit of work, so the source
 * is not acknowledged until the copy has been routed too.
 *
 * Returns: (transfer full): the copy, to pass to drover_queued_message_to_exchange() or drover_queued_message_abandon()
 *
 * Since: 0.2
 */
DroverQueuedMessage *
drover_queued_message_new (DroverExchange *self)
{
  DroverQueuedMessage *queued = drover_block_alloc (sizeof *queued);

  drover_exchange_save_message (self, &queued->message);
  queued->unit_of_work = drover_exchange_ref_unit_of_work (self);
  queued->requester = NULL;
  drover_exchange_mark_forwarded (self);
  queued->size = MIN (drover_exchange_charge_bytes (self) / DROVER_CHARGE_UNIT, G_MAXUINT32);
  queued->expects_reply = self->expects_reply;
  return queued;
}

/**
 * drover_queued_message_new_request: (skip)
 * @self: a suspension
 *
 * Like drover_queued_message_new() for the suspended exchange. When the copy has been routed, that exchange receives
 * its result and resumes, unless @self has ended by then. Any thread may call it.
 *
 * Returns: (transfer full) (nullable): the copy, or %NULL if @self has already ended
 *
 * Since: 0.2
 */
DroverQueuedMessage *
drover_queued_message_new_request (DroverSuspension *self)
{
  DroverQueuedMessage *queued = drover_suspension_copy_message (self);

  if (queued != NULL)
    queued->requester = drover_suspension_ref (self);
  return queued;
}

/**
 * drover_queued_message_get_size: (skip)
 * @self: a queued message
 *
 * Returns: the bytes that the message occupies, rounded down to a multiple of 1 KiB. It never changes.
 *
 * Since: 0.2
 */
gsize
drover_queued_message_get_size (DroverQueuedMessage *self)
{
  return self->size * DROVER_CHARGE_UNIT;
}

/**
 * drover_queued_message_prefetch: (skip)
 * @messages: (array length=n_messages) (transfer none): queued messages that the calling thread is about to route
 * @n_messages: the length of @messages
 *
 * Prefetches messages that another thread created into the calling thread's CPU cache, so that the misses overlap.
 *
 * Since: 0.2
 */
void
drover_queued_message_prefetch (DroverQueuedMessage **messages, guint n_messages)
{
  for (guint i = 0; i < n_messages; i++)
    drover_block_prefetch (messages[i], sizeof *messages[i]);

  for (guint i = 0; i < n_messages; i++)
    {
      drover_block_prefetch (messages[i]->message.body, 1);
      drover_block_prefetch (messages[i]->message.headers, 2 * CACHE_LINE_SIZE);
      drover_block_prefetch (messages[i]->message.properties, 2 * CACHE_LINE_SIZE);
    }

  for (guint i = 0; i < n_messages; i++)
    {
      drover_map_prefetch (messages[i]->message.headers);
      drover_map_prefetch (messages[i]->message.properties);
    }
}

/**
 * drover_queued_message_to_exchange: (skip)
 * @self: (transfer full): a queued message
 *
 * Converts @self to an exchange, for an endpoint's `fetch` to return. Freeing that exchange without routing it releases
 * its unit of work as if it had been delivered. Any thread may call it.
 *
 * Returns: (transfer full): the exchange
 *
 * Since: 0.2
 */
DroverExchange *
drover_queued_message_to_exchange (DroverQueuedMessage *self)
{
  DroverExchange *exchange = drover_exchange_new ();

  exchange->message = self->message;
  exchange->completion.unit_of_work = self->unit_of_work;
  exchange->completion.requester = self->requester;
  exchange->expects_reply = self->expects_reply;
  drover_block_free (self, sizeof *self);
  return exchange;
}

/* Undoes drover_queued_message_to_exchange (), and takes ownership of @exchange. */
DroverQueuedMessage *
drover_queued_message_from_exchange (DroverExchange *exchange)
{
  DroverQueuedMessage *self = drover_queued_message_new (exchange);

  self->requester = g_steal_pointer (&exchange->completion.requester);
  drover_exchange_unref (exchange);
  return self;
}

/**
 * drover_queued_message_abandon: (skip)
 * @self: (transfer full): a queued message that no route will fetch
 * @owner: the name under which the shutdown report lists the message
 * @queue_uri: the URI of its queue, without options. If it is stored, the consumer of that queue restores it.
 * @shutdown: the shutdown to report it to
 *
 * Reports @self as abandoned, and fails its unit of work and its requester with %DROVER_ERROR_ABANDONED. Any thread may
 * call it, with no lock held.
 *
 * Since: 0.2
 */
void
drover_queued_message_abandon (DroverQueuedMessage *self, const char *owner, const char *queue_uri,
                               DroverShutdown *shutdown)
{
  drover_exchange_abandon_queued (drover_queued_message_to_exchange (self), owner, queue_uri, shutdown);
}
