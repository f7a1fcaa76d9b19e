/* The limit on the bytes that a route has in flight.
 *
 * Messages accumulate only where they wait, so a message is measured when it is admitted, suspended, queued or passed
 * to a pool. Its *charge* is the largest size measured so far, and is part of a route's total for as long as the
 * message counts towards `max_in_flight`:
 * - a unit of work is charged to its source's `charged_bytes`, whichever copy was measured;
 * - a root that came from another route is also charged to its owner's `charged_bytes`;
 * - an asynchronous copy is also charged to its owner's `copy_bytes`.
 *
 * A charge only grows, until it is closed. Both changes are atomic and apply their difference to the total, so the
 * total returns to 0, and a route with nothing in flight admits a message of any size. The thread that closes a charge
 * then calls drover_route_unlock (), which resumes the consumer. All accesses are relaxed.
 *
 * Messages below `min_charged_bytes` are not charged, and so write no shared memory. */

#include "consumer-bytes-private.h"

#include "message/value-limits-private.h"
#include "route-private.h"
#include "unit-of-work-private.h"

constexpr guint32 CHARGE_CLOSED = G_MAXUINT32;

/* The messages that are too small to be charged add up to at most the limit divided by this. */
constexpr gint64 UNCHARGED_DIVISOR = 16;

/* Call it before the route starts, and after setting `max_in_flight`. */
void
drover_route_set_byte_limit (DroverRoute *self, gint64 max_bytes)
{
  self->consumer_settings.max_in_flight_bytes = max_bytes;
  self->consumer_settings.min_charged_bytes =
      MAX (max_bytes / UNCHARGED_DIVISOR / MAX (self->consumer_settings.max_in_flight, 1), 1);
}

/* Returns the bytes that @charge contributes to its total. */
gint64
drover_byte_charge_get (DroverByteCharge *charge)
{
  guint32 units = load_relaxed (charge);

  return units != CHARGE_CLOSED ? (gint64) (units * DROVER_CHARGE_UNIT) : 0;
}

static void
raise_charge (DroverByteCharge *charge, _Atomic gint64 *total, gsize size)
{
  guint32 units = MIN ((size + DROVER_CHARGE_UNIT - 1) / DROVER_CHARGE_UNIT, CHARGE_CLOSED - 1);

  for (guint32 old_units = load_relaxed (charge); old_units < units;)
    if (atomic_compare_exchange_weak_explicit (charge, &old_units, units, memory_order_relaxed, memory_order_relaxed))
      {
        add_relaxed (total, (gint64) ((units - old_units) * DROVER_CHARGE_UNIT));
        return;
      }
}

/* Removes @charge from @total for good. A charge of 0 need not be closed if no thread can raise it any more. */
void
drover_byte_charge_close (DroverByteCharge *charge, _Atomic gint64 *total)
{
  guint32 units = atomic_exchange_explicit (charge, CHARGE_CLOSED, memory_order_relaxed);

  if (units != CHARGE_CLOSED && units > 0)
    subtract_relaxed (total, (gint64) (units * DROVER_CHARGE_UNIT));
}

static _Atomic gint64 *
get_root_total (DroverExchange *root)
{
  DroverConsumer *consumer = &root->root_state.owner->consumer;

  return root->root_state.is_async_copy ? &consumer->copy_bytes : &consumer->charged_bytes;
}

void
drover_root_close_byte_charge (DroverExchange *root)
{
  drover_byte_charge_close (&root->root_state.byte_charge, get_root_total (root));
}

/* Measures @self, raises its charges, and returns its size. No other thread may be running it. It takes no lock. */
gsize
drover_exchange_charge_bytes (DroverExchange *self)
{
  gsize message_size = drover_message_get_size (&self->message);

  if (G_LIKELY (message_size < DROVER_CHARGE_UNIT && self->original == NULL) || self->root == NULL)
    return message_size;

  DroverExchange *root = self->root;
  DroverRoute *source = drover_unit_of_work_get_source (self->completion.unit_of_work);
  DroverByteCharge *source_charge = drover_unit_of_work_get_byte_charge (self->completion.unit_of_work);
  gsize size = message_size;

  if (self->original != NULL && self->original->message.body != self->message.body)
    size += drover_message_get_size (&self->original->message);

  if (source_charge != NULL && size >= source->consumer_settings.min_charged_bytes)
    raise_charge (source_charge, &source->consumer.charged_bytes, size);
  if (root->root_state.is_internal && size >= root->root_state.owner->consumer_settings.min_charged_bytes)
    raise_charge (&root->root_state.byte_charge, get_root_total (root), size);
  return message_size;
}

/* Returns whether the other asynchronous copies of the route leave no capacity for @copy, which has not started. */
gboolean
drover_route_is_copy_over_byte_limit (DroverRoute *self, DroverExchange *copy)
{
  if (G_LIKELY (load_relaxed (&copy->root_state.byte_charge) == 0))
    return FALSE;

  return load_relaxed (&self->consumer.copy_bytes) - drover_byte_charge_get (&copy->root_state.byte_charge)
         >= self->consumer_settings.max_in_flight_bytes;
}
