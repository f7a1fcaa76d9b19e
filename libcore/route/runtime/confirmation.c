/* Defers the outcome of a root until the sends that it did not wait for have been confirmed.
 *
 * Such a root releases its permit and sends its reply when it has been routed, but stays in flight. The thread that
 * reports the last confirmation ends it, with the first error if there was one. It is therefore counted and logged
 * once, and a forced shutdown lists and abandons it like any other exchange.
 *
 * All sends of a root share one DroverConfirmation. It has one reference for each unconfirmed send, and one for the
 * root until that has been routed.
 *
 * A late failure cannot be attributed to a branch of a split, so each redelivery would repeat the other branches'
 * sends. After a partial failure the route's branches therefore wait for their confirmations for some minutes,
 * in which route/store/part-failures.c can count the failing part and store it. Nor is it known which step
 * made the send, so a root is never stored for a late failure: its route begins to wait in the same way. */

#include "confirmation-private.h"

#include "route/engine/engine-state-private.h"
#include "unit-of-work-private.h"

struct _DroverConfirmation
{
  _Atomic bool has_success;     /* relaxed: a send has been confirmed */
  _Atomic bool has_branch_send; /* relaxed: a branch has made one of the sends */
  _Atomic int ref_count;
  GError *_Atomic error;          /* the first failure */
  DroverUnitOfWork *unit_of_work; /* a reference, which delays the acknowledgement even if the root ends first */
  DroverExchange *waiting_root;   /* set before the root drops its reference; NULL if the root does not wait */
};

/* The last reference ends the root, if that is waiting. */
static void
drover_confirmation_unref (DroverConfirmation *self)
{
  if (!drover_drop_reference (&self->ref_count))
    return;

  GError *first_error = load_relaxed (&self->error);
  DroverUnitOfWork *unit_of_work = self->unit_of_work;
  DroverExchange *root = self->waiting_root;

  if (first_error != NULL && root != NULL && load_relaxed (&self->has_success))
    drover_route_await_part_confirmations (root->root_state.owner);
  if (load_relaxed (&self->has_success)
      && (load_relaxed (&self->has_branch_send)
          || (first_error == NULL && root != NULL && root->root_state.is_internal)))
    drover_unit_of_work_mark_part_succeeded (unit_of_work);
  drover_block_free (self, sizeof *self);

  /* A root that did not wait has already failed or been abandoned, which has decided the outcome. */
  if (root == NULL)
    g_clear_error (&first_error);
  else if (first_error != NULL)
    drover_exchange_take_error (root, first_error);

  drover_unit_of_work_release (unit_of_work, NULL);
  if (root != NULL)
    drover_route_end_root (root, NULL);
}

/* The branches of a parallel step may call this concurrently. */
static DroverConfirmation *
ensure_confirmation (DroverExchange *root)
{
  DroverConfirmation *existing = load_acquire (&root->root_state.confirmation);

  if (existing != NULL)
    return existing;

  DroverConfirmation *self = drover_block_alloc (sizeof *self);

  *self = (DroverConfirmation){ .ref_count = 1, .unit_of_work = drover_exchange_ref_unit_of_work (root) };
  if (atomic_compare_exchange_strong (&root->root_state.confirmation, &existing, self))
    return self;

  drover_confirmation_unref (self);
  return existing;
}

/**
 * drover_exchange_defer_confirmation: (skip)
 * @self: an exchange for which drover_exchange_allows_async_confirmation() has returned %TRUE, or the one that is
 *   passed to the `reply` method of an endpoint that has an `acknowledge` method
 *
 * Lets @self continue past a send that is not confirmed yet. Until it is, the message stays in flight and its source is
 * not acknowledged. Call it on the thread that is running @self.
 *
 * Returns: (transfer full): a handle to pass to drover_confirmation_complete()
 *
 * Since: 0.2
 */
DroverConfirmation *
drover_exchange_defer_confirmation (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (self->root != NULL, NULL);

  DroverConfirmation *confirmation = ensure_confirmation (self->root);

  /* A part has succeeded only once its send is confirmed. */
  drover_exchange_mark_forwarded (self);
  if (self->parent != NULL)
    store_relaxed (&confirmation->has_branch_send, true);
  drover_add_reference (&confirmation->ref_count);
  return confirmation;
}

/**
 * drover_confirmation_complete: (skip)
 * @self: (transfer full): a handle from drover_exchange_defer_confirmation()
 * @error: (transfer none) (nullable): the error with which the send failed, or %NULL
 *
 * Reports the result of a send. With an @error, the message is logged and counted as failed, and its source is not
 * acknowledged. Any thread may call it, with no lock held: it may call the `acknowledge` method of the source endpoint.
 *
 * Since: 0.2
 */
void
drover_confirmation_complete (DroverConfirmation *self, const GError *error)
{
  g_return_if_fail (self != NULL);

  if (G_UNLIKELY (error != NULL))
    {
      GError *copy = g_error_copy (error);
      GError *expected = NULL;

      if (!atomic_compare_exchange_strong (&self->error, &expected, copy))
        g_error_free (copy);
    }
  else
    store_relaxed (&self->has_success, true);

  drover_confirmation_unref (self);
}

/* Calls the `on_routed` callback of @root, so that neither its end nor a forced shutdown calls it again. Returns FALSE
 * if a forced shutdown has abandoned @root. */
static gboolean
notify_routed (DroverExchange *root)
{
  DroverRoute *route = root->root_state.owner;

  if (root->completion.on_routed == NULL)
    return TRUE;

  drover_route_lock (route);

  auto on_routed = load_relaxed (&root->root_state.is_abandoned) ? NULL : g_steal_pointer (&root->completion.on_routed);

  g_mutex_unlock (&route->lock);
  if (on_routed != NULL)
    on_routed (root, NULL);
  return on_routed != NULL;
}

/* Called when @root has been routed. If it returns TRUE, it has taken the reference of the run, and
 * drover_route_end_root () is called again when the sends have been confirmed. Otherwise the caller must end @root. */
gboolean
drover_root_await_confirmations (DroverExchange *root)
{
  gboolean is_waiting = root->outcome.error == NULL && notify_routed (root);
  DroverConfirmation *self = load_relaxed (&root->root_state.confirmation);

  if (self == NULL)
    return FALSE;

  store_relaxed (&root->root_state.confirmation, NULL);
  if (is_waiting)
    {
      self->waiting_root = root;
      root->root_state.has_awaited_confirmations = TRUE;
      store_relaxed (&root->root_state.has_ended, TRUE);
      drover_route_release_permit (root);
      if (!root->root_state.is_async_copy)
        drover_engine_count_message (root->root_state.owner->engine);
    }

  drover_confirmation_unref (self);
  return is_waiting;
}
