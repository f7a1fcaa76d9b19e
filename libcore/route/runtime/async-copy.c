/* Admits and launches asynchronous copies. Each is a root of the route whose step created it, so a shutdown waits for
 * it, lists it and counts it like any other exchange. */

#include "async-copy-private.h"

#include "consumer-bytes-private.h"
#include "route-private.h"
#include "route/compiler/step-private.h"
#include "route/engine/engine-state-private.h"
#include "suspension-private.h"

/* Makes @copy a root of @self that begins at the step @first. The caller must then run it. */
void
drover_route_admit_async_copy (DroverRoute *self, DroverExchange *copy, DroverStep *first)
{
  drover_route_lock (self);
  copy->root_state.is_async_copy = TRUE;
  drover_route_admit_locked (g_object_ref (self), copy, NULL, NULL);
  drover_exchange_set_next_step (copy, first);
  copy->root_state.first_step = first;
  drover_exchange_charge_bytes (copy);

  g_autoptr (DroverShutdown) forced_shutdown =
      self->abandonment.shutdown != NULL ? g_object_ref (self->abandonment.shutdown) : NULL;

  drover_route_unlock (self);

  if (forced_shutdown != NULL)
    drover_route_abandon_all (self, forced_shutdown);
}

static void
end_copy (DroverExchange *copy, DroverRunQueue *run_queue)
{
  add_relaxed (&((DroverAsyncCopyCounter *) copy->completion.data)->ended, 1);
  g_clear_pointer (&copy->completion.blocked_parent, drover_suspension_end_and_unref);
  drover_route_end_root (copy, run_queue);
}

static void
unblock_parent_and_run (gpointer data)
{
  DroverExchange *copy = data;

  g_clear_pointer (&copy->completion.blocked_parent, drover_suspension_end_and_unref);
  drover_exchange_continue (copy);
}

/* Counts one launch, and returns whether more than @max_running copies are then running. */
static gboolean
count_launch (DroverAsyncCopyCounter *self, gint64 max_running)
{
  guint launched = add_relaxed (&self->launched, 1) + 1;

  if ((int) (launched - load_relaxed (&self->cached_ended)) <= max_running)
    return FALSE;

  guint ended = load_relaxed (&self->ended);

  store_relaxed (&self->cached_ended, ended);
  return (int) (launched - ended) > max_running;
}

/*
 * Runs the admitted @copy on the pool of @self or, if there is none or it does not accept the copy, through @run_queue.
 * If @run_queue is NULL, the copy is resumed on a pool instead, and the calling thread runs nothing.
 *
 * @parent is the exchange that the step is running, or NULL. If it is given, the step must return this function's
 * result: @parent is suspended while the pool is full, or the running copies reach max-in-flight or its bytes.
 */
DroverProgress
drover_step_launch_async_copy (DroverStep *self, DroverAsyncCopyCounter *copies, DroverExchange *copy,
                               DroverExchange *parent, DroverRunQueue *run_queue)
{
  gboolean is_at_limit = count_launch (copies, drover_engine_get_max_in_flight (self->route->engine))
                         || drover_route_is_copy_over_byte_limit (copy->root_state.owner, copy);
  DroverOffer offer = DROVER_OFFER_RUN_HERE;

  drover_exchange_set_end_callback (copy, end_copy, copies);
  copy->root_state.is_detached = TRUE;
  if (parent != NULL && is_at_limit)
    copy->completion.blocked_parent = drover_exchange_suspend (parent, -1, NULL);

  DroverExchange *running_parent = is_at_limit ? NULL : parent;

  if ((copy->execution.pool = drover_step_get_pool (self)) != NULL)
    offer = drover_exchange_offer (copy, drover_exchange_continue,
                                   running_parent != NULL && drover_exchange_forbids_caller_runs (running_parent));

  if (offer == DROVER_OFFER_MUST_WAIT && running_parent != NULL)
    copy->completion.blocked_parent = drover_exchange_suspend (g_steal_pointer (&running_parent), -1, NULL);
  if (offer == DROVER_OFFER_QUEUED
      || (offer == DROVER_OFFER_MUST_WAIT
          && drover_exchange_enqueue (copy, is_at_limit ? drover_exchange_continue : unblock_parent_and_run)))
    return running_parent != NULL ? DROVER_PROGRESS_DONE : DROVER_PROGRESS_SUSPENDED;

  if (offer == DROVER_OFFER_REFUSED && running_parent != NULL)
    {
      drover_exchange_adopt_failure (running_parent, copy);
      copy->root_state.is_detached = FALSE;
    }

  if (run_queue == NULL)
    drover_exchange_resume (copy);
  else
    drover_run_queue_push (run_queue, copy);
  if (running_parent != NULL)
    drover_run_queue_push (run_queue, running_parent);
  return DROVER_PROGRESS_SUSPENDED;
}
