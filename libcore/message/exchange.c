/* Creates, copies and frees exchanges, and generates their ids. */

#include "exchange-private.h"

#include "base/ascii-private.h"
#include "base/platform-private.h"

#include <string.h>

/**
 * DroverExchange:
 *
 * A message being routed: a body, headers and properties. Header names are case-insensitive. Copies are cheap, because
 * all three are copy-on-write.
 *
 * An exchange is not thread-safe. It belongs to the step that is running it or, before it is sent and after it has been
 * routed, to its creator.
 *
 * Since: 0.1
 */
G_DEFINE_BOXED_TYPE (DroverExchange, drover_exchange, drover_exchange_ref, drover_exchange_unref)

const DroverRoutingHooks *drover_routing_hooks;

/**
 * drover_exchange_new:
 *
 * Returns: (transfer full): an empty exchange
 *
 * Since: 0.1
 */
DroverExchange *
drover_exchange_new (void)
{
  static const DroverExchange initial_state = { .ref_count = 1 };
  DroverExchange *self = memcpy (drover_block_alloc (sizeof initial_state), &initial_state, sizeof initial_state);

  g_mutex_init (&self->root_state.lock);
  return self;
}

/**
 * drover_exchange_copy:
 * @self: an exchange
 *
 * Returns: (transfer full): a new exchange with the same message, independent of @self and of its source
 *
 * Since: 0.1
 */
DroverExchange *
drover_exchange_copy (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  DroverExchange *copy = drover_exchange_new ();

  drover_exchange_save_message (self, &copy->message);
  copy->expects_reply = self->expects_reply;
  return copy;
}

/* Returns the sequence number from which the id of @self is formatted, and assigns it on the first call. */
guint64
drover_exchange_get_number (DroverExchange *self)
{
  static _Atomic guint64 last_id;
  guint64 id = load_relaxed (&self->id);

  if (id == 0)
    atomic_compare_exchange_strong_explicit (&self->id, &id, add_relaxed (&last_id, 1) + 1, memory_order_relaxed,
                                             memory_order_relaxed);

  return load_relaxed (&self->id);
}

/* Returns a copy with the same id. Any thread may call it, even while a step is running @self. */
DroverExchange *
drover_exchange_snapshot (DroverExchange *self)
{
  drover_exchange_lock (self);

  DroverExchange *snapshot = drover_exchange_copy (self);

  drover_exchange_unlock (self);
  drover_exchange_set_number (snapshot, drover_exchange_get_number (self));
  return snapshot;
}

/**
 * drover_exchange_ref:
 * @self: an exchange
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverExchange *
drover_exchange_ref (DroverExchange *self)
{
  drover_add_reference (&self->ref_count);
  return self;
}

/**
 * drover_exchange_unref:
 * @self: (transfer full): an exchange
 *
 * Since: 0.1
 */
void
drover_exchange_unref (DroverExchange *self)
{
  if (!drover_drop_reference (&self->ref_count))
    return;

  if (self->completion.unit_of_work != NULL)
    drover_routing_hooks->release_unit_of_work (self->completion.unit_of_work, NULL);
  if (self->completion.free_data != NULL)
    self->completion.free_data (self->completion.data);
  drover_message_clear (&self->message);
  if (self->completion.requester != NULL)
    drover_routing_hooks->unref_suspension (self->completion.requester);
  g_clear_pointer (&self->original, drover_exchange_unref);
  g_clear_object (&self->execution.target);
  g_clear_pointer (&self->outcome.error, g_error_free);
  g_clear_pointer (&self->execution.frames, g_free);
  g_clear_pointer (&self->outcome.failed_at, g_free);
  g_clear_pointer (&self->root_state.position, drover_value_unref);
  g_clear_object (&self->root_state.cancellable);
  g_clear_object (&self->execution.retained_pool);
  g_clear_object (&self->root_state.owner);
  g_mutex_clear (&self->root_state.lock);
  drover_block_free (self, sizeof *self);
}

/* Writes the DROVER_ID_LENGTH characters of the id to @id, without a terminating nul. */
void
drover_exchange_write_id (DroverExchange *self, char *id)
{
  static gsize has_seed;
  static guint64 seed;
  guint64 number = drover_exchange_get_number (self) - 1;

  if (g_once_init_enter (&has_seed))
    {
      drover_watch_forks ();
      seed = (guint64) g_random_int () << 32 | g_random_int ();
      g_once_init_leave (&has_seed, TRUE);
    }

  drover_write_hex (id, (seed + drover_fork_id) >> 32, 'A');
  drover_write_hex (id + 8, seed + drover_fork_id, 'A');
  id[15] = '-';
  drover_write_hex (id + 16, number >> 32, 'A');
  drover_write_hex (id + 24, number, 'A');
}

/**
 * drover_exchange_dup_id:
 * @self: an exchange
 *
 * Returns: (transfer full): an id that is unique, also across processes
 *
 * Since: 0.1
 */
char *
drover_exchange_dup_id (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  char *id = g_malloc0 (DROVER_ID_LENGTH + 1);

  drover_exchange_write_id (self, id);
  return id;
}

/**
 * drover_exchange_expects_reply:
 * @self: an exchange
 *
 * Returns: whether its pattern is InOut
 *
 * Since: 0.1
 */
gboolean
drover_exchange_expects_reply (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return self->expects_reply;
}

/**
 * drover_exchange_set_expects_reply:
 * @self: an exchange
 * @expects_reply: %TRUE for the pattern InOut, with which a send to `seda` waits for the result
 *
 * Since: 0.1
 */
void
drover_exchange_set_expects_reply (DroverExchange *self, gboolean expects_reply)
{
  g_return_if_fail (self != NULL);

  drover_exchange_lock (self);
  self->expects_reply = expects_reply;
  drover_exchange_unlock (self);
}

/**
 * drover_exchange_get_error:
 * @self: an exchange
 *
 * Returns: (transfer none) (nullable): its error, or %NULL if it has not failed
 *
 * Since: 0.1
 */
const GError *
drover_exchange_get_error (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->outcome.error;
}

/**
 * drover_exchange_take_error:
 * @self: an exchange
 * @error: (transfer full): the error
 *
 * Fails the exchange, so that it runs no further step. If it already has an error, @error is discarded.
 *
 * Since: 0.1
 */
void
drover_exchange_take_error (DroverExchange *self, GError *error)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (error != NULL);

  if (self->outcome.error == NULL)
    self->outcome.error = error;
  else
    g_error_free (error);
}

/**
 * drover_exchange_fail:
 * @self: an exchange
 * @message: the error message
 *
 * Fails the exchange with %DROVER_ERROR_FAILED.
 *
 * Since: 0.1
 */
void
drover_exchange_fail (DroverExchange *self, const char *message)
{
  drover_exchange_take_error (self, g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, message));
}

/**
 * drover_exchange_get_route_id:
 * @self: an exchange
 *
 * Returns: (nullable): the id of the route that is running it
 *
 * Since: 0.1
 */
const char *
drover_exchange_get_route_id (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return drover_route_get_id_or_null (self->execution.route);
}
