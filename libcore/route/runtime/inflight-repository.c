/* Tracks the exchanges in flight in a route, and records their outcomes.
 *
 * An admitted exchange is in `roots` until it ends or a forced shutdown abandons it. The thread that removes it records
 * its outcome under the route's lock, so accepted = completed + failed + abandoned + in flight always holds. */

#include "inflight-repository-private.h"

#include "confirmation-private.h"
#include "consumer-bytes-private.h"
#include "executor/manager/manager-monitor-private.h"
#include "route-private.h"
#include "route/engine/engine-state-private.h"
#include "route/store/message-saver-private.h"
#include "route/store/restore-queue-private.h"
#include "suspension-private.h"
#include "unit-of-work-private.h"

#include <drover/base/drover-log.h>

static void
add_load (DroverRoute *self, int delta)
{
  add_single_writer (&self->inflight.load, delta);
}

static void
add_breadcrumb_header (DroverExchange *exchange)
{
  g_autofree char *id =
      drover_exchange_get_header (exchange, "breadcrumbId") == NULL ? drover_exchange_dup_id (exchange) : NULL;

  if (id != NULL)
    drover_exchange_put_header (exchange, DROVER_NAME ("breadcrumbId"), drover_value_new_text (id, -1));
}

/*
 * Makes @exchange a root at the route's first step. An external message counts towards `max_in_flight` until it is
 * acknowledged, which bounds the work queued downstream. One from another route or from a step counts only until it has
 * been routed, since routes may form a cycle.
 *
 * Takes ownership of @acknowledged. The caller must provide the reference to @self that `root_state.owner` holds.
 */
void
drover_route_admit_locked (DroverRoute *self, DroverExchange *exchange, gpointer ack_handle, DroverFuture *acknowledged)
{
  exchange->root_state.is_internal = exchange->completion.unit_of_work != NULL || exchange->root_state.is_async_copy
                                     || exchange->root_state.stored_id != 0;
  if (exchange->completion.unit_of_work == NULL)
    {
      exchange->completion.unit_of_work =
          drover_unit_of_work_new (self, ack_handle, acknowledged, !exchange->root_state.is_internal);
      exchange->root_state.created_unit_of_work = TRUE;
      self->inflight.unacknowledged_count++;
    }

  if (G_UNLIKELY (load_relaxed (&self->engine->settings.uses_breadcrumb)))
    add_breadcrumb_header (exchange);
  if (G_UNLIKELY (load_relaxed (&self->engine->settings.keeps_original_messages)) && exchange->original == NULL)
    exchange->original = drover_exchange_copy (exchange);

  exchange->root = exchange;
  exchange->root_state.owner = self;
  exchange->execution.shares_frames = !drover_unit_of_work_is_redeliverable (exchange->completion.unit_of_work);
  drover_exchange_set_route (exchange, self, load_relaxed (&self->abandonment.epoch));
  drover_exchange_set_next_step (exchange, self->pipeline.first);
  if (G_UNLIKELY (exchange->root_state.stored_id != 0))
    drover_exchange_admit_restored (exchange);
  exchange->completion.on_end = drover_route_end_root;
  exchange->root_state.start_time = get_coarse_time ();
  store_relaxed (&exchange->execution.step_time, exchange->root_state.start_time);
  exchange->root_state.timing_start = exchange->root_state.is_async_copy ? 0 : drover_route_begin_timing (self);
  exchange->root_state.link.data = exchange;

  if (G_UNLIKELY (!self->monitoring.is_stall_check_scheduled))
    {
      self->monitoring.is_stall_check_scheduled = TRUE;
      drover_executor_manager_notify_monitor (self->engine->manager);
    }

  g_queue_push_tail_link (&self->inflight.roots, &exchange->root_state.link);
  self->inflight.statistics.accepted++;
  add_load (self, 1);
}

static void
untrack_locked (DroverRoute *self, DroverExchange *root, guint64 *outcome_counter)
{
  g_queue_unlink (&self->inflight.roots, &root->root_state.link);
  (*outcome_counter)++;
  if (G_UNLIKELY (load_relaxed (&root->root_state.byte_charge) != 0
                  || outcome_counter == &self->inflight.statistics.abandoned))
    drover_root_close_byte_charge (root);
  add_load (self, -root->root_state.is_internal);
}

void
drover_route_count_acknowledgement (DroverRoute *self, gboolean counts_toward_limit)
{
  drover_route_lock (self);
  self->inflight.unacknowledged_count--;
  add_load (self, -counts_toward_limit);
  drover_route_unlock (self);
}

void
drover_exchange_log_failure (DroverExchange *self, DroverRoute *route)
{
  g_autofree char *id = drover_exchange_dup_id (self);
  DroverValue *file = drover_exchange_get_header (self, "CamelFileName");

  drover_log (DROVER_LOG_LEVEL_ERROR, route->id, "Failed delivery of exchange %s%s%s at %s: %s", id,
              file != NULL ? ", file " : "", file != NULL ? file->text : "",
              self->outcome.failed_at != NULL ? self->outcome.failed_at : route->id, self->outcome.error->message);
}

static void
report_abandoned_locked (DroverRoute *self, DroverExchange *root, DroverShutdown *shutdown)
{
  untrack_locked (self, root, &self->inflight.statistics.abandoned);
  atomic_store (&root->root_state.is_abandoned, TRUE);
  drover_shutdown_abandon (shutdown, drover_exchange_describe_interrupted (root));
}

/* Notifies everything that waits for the abandoned @root, and interrupts it. Releases @unit_of_work. */
static void
abandon_root (DroverExchange *root, DroverUnitOfWork *unit_of_work)
{
  const GError *error = drover_get_abandoned_error ();

  if (root->completion.requester != NULL)
    drover_suspension_end (root->completion.requester, g_error_copy (error));
  if (root->completion.on_routed != NULL)
    root->completion.on_routed (root, error);
  drover_unit_of_work_release (unit_of_work, error);

  /* Release the permit now: a step that never returns must not keep it when the route starts again. */
  store_relaxed (&root->root_state.has_ended, TRUE);
  drover_route_release_permit (root);
  drover_exchange_interrupt (root);
}

/* Records the outcome of @root. Returns FALSE, having released its unit of work, if a forced shutdown has abandoned it
 * or caused its failure. */
static gboolean
record_outcome (DroverRoute *self, DroverExchange *root)
{
  g_autoptr (DroverShutdown) forced_shutdown =
      G_UNLIKELY (root->outcome.error != NULL) && drover_exchange_has_shutdown_failure (root)
          ? drover_engine_dup_forced_shutdown (self->engine)
          : NULL;

  drover_route_lock (self);

  gboolean was_abandoned = load_relaxed (&root->root_state.is_abandoned);

  if (!was_abandoned && forced_shutdown != NULL)
    report_abandoned_locked (self, root, forced_shutdown);
  else if (!was_abandoned)
    {
      drover_route_end_timing (self, root->root_state.timing_start);
      untrack_locked (self, root,
                      root->outcome.error == NULL ? &self->inflight.statistics.completed
                                                  : &self->inflight.statistics.failed);
    }

  /* Fast path: most messages have no copy and need no acknowledgement. */
  if (root->root_state.created_unit_of_work && root->outcome.error == NULL && root->completion.on_routed == NULL
      && drover_unit_of_work_free_if_unshared (root->completion.unit_of_work))
    {
      root->completion.unit_of_work = NULL;
      self->inflight.unacknowledged_count--;
      add_load (self, -!root->root_state.is_internal);
    }
  drover_route_unlock (self);

  if (root->root_state.created_unit_of_work && root->completion.unit_of_work != NULL)
    drover_unit_of_work_retain_source (root->completion.unit_of_work);

  if (!was_abandoned && forced_shutdown != NULL)
    abandon_root (root, g_steal_pointer (&root->completion.unit_of_work));
  else if (was_abandoned && root->completion.unit_of_work != NULL)
    drover_unit_of_work_release (g_steal_pointer (&root->completion.unit_of_work), drover_get_abandoned_error ());
  return !was_abandoned && forced_shutdown == NULL;
}

/* The `on_end` callback of a root: records its outcome, replies, and releases its permit and unit of work. */
void
drover_route_end_root (DroverExchange *root, DroverRunQueue *run_queue)
{
  DroverRoute *self = root->root_state.owner;

  if (drover_root_may_await_confirmations (root) && drover_root_await_confirmations (root))
    return;

  if (!record_outcome (self, root))
    {
      drover_exchange_unref (root);
      return;
    }

  /* A requester receives the error with the result, and is then responsible for handling it. */
  gboolean has_replied = drover_exchange_reply (root);

  if (root->outcome.error != NULL && !has_replied && !root->outcome.is_log_suppressed
      && (self->source != NULL || root->root_state.stored_id != 0))
    drover_exchange_log_failure (root, self);

  gboolean is_failure_handled = has_replied || (root->outcome.error != NULL && drover_exchange_save_failure (root));

  /* Most exchanges end in the consumer task that fetched them, which needs no atomic read-modify-write. */
  gboolean is_in_consumer_task = root->root_state.consumer_queue == run_queue
                                 && load_relaxed (&root->root_state.permit) == DROVER_PERMIT_HELD_BY_TASK;

  store_relaxed (&root->root_state.has_ended, TRUE);
  if (is_in_consumer_task)
    store_relaxed (&root->root_state.permit, DROVER_PERMIT_RELEASED);
  else
    drover_route_release_permit (root);
  if (!root->root_state.is_async_copy && !root->root_state.has_awaited_confirmations)
    drover_engine_count_message (self->engine);
  if (root->completion.on_routed != NULL)
    root->completion.on_routed (root, root->outcome.error);
  if (root->completion.unit_of_work != NULL)
    drover_unit_of_work_release (g_steal_pointer (&root->completion.unit_of_work),
                                 is_failure_handled || root->root_state.isolates_failure ? NULL : root->outcome.error);
  if (is_in_consumer_task && load_acquire (&root->ref_count) == 2)
    store_relaxed (&root->ref_count, 1);
  else
    drover_exchange_unref (root);
}

/* Closes the consumer, and abandons every exchange in the route. */
void
drover_route_abandon_all (DroverRoute *self, DroverShutdown *shutdown)
{
  g_autoptr (GPtrArray) roots = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_exchange_unref);
  g_autoptr (GPtrArray) units_of_work = g_ptr_array_new ();
  DroverExchange *root;

  drover_route_lock (self);
  g_set_object (&self->abandonment.shutdown, shutdown);
  drover_consumer_close_locked (&self->consumer);

  while ((root = g_queue_peek_head (&self->inflight.roots)) != NULL)
    {
      report_abandoned_locked (self, root, shutdown);
      g_ptr_array_add (roots, drover_exchange_ref (root));
      g_ptr_array_add (units_of_work, drover_exchange_ref_unit_of_work (root));
    }

  self->inflight.statistics.abandoned += self->inflight.call_count;
  self->inflight.call_count = 0;
  atomic_fetch_add (&self->abandonment.epoch, 1);
  drover_route_unlock (self);

  for (guint i = 0; i < roots->len; i++)
    abandon_root (roots->pdata[i], units_of_work->pdata[i]);
}

/* Undoes drover_route_abandon_all (), so that exchanges admitted from now on are not abandoned. */
void
drover_route_clear_forced_shutdown (DroverRoute *self)
{
  g_mutex_lock (&self->lock);
  g_clear_object (&self->abandonment.shutdown);
  g_mutex_unlock (&self->lock);
}

/* Counts a message that was abandoned in a queue, before the route could fetch it. */
void
drover_route_count_abandoned_in_queue (DroverRoute *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->inflight.statistics.accepted++;
  self->inflight.statistics.abandoned++;
}

/* Counts a message that was abandoned in an open group. If it @was_counted as completed, that stays, since a counter
 * must never decrease; only a shutdown's report subtracts it. */
void
drover_route_count_abandoned_member (DroverRoute *self, gboolean was_counted)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->inflight.statistics.accepted++;
  self->inflight.statistics.abandoned++;
  self->abandonment.recounted_count += was_counted;
}

static DroverProgress
leave_called_route (DroverExchange *exchange, DroverStepFrame *frame)
{
  g_autoptr (DroverRoute) self = exchange->execution.route;

  drover_route_lock (self);

  gboolean was_abandoned = load_relaxed (&self->abandonment.epoch) != exchange->execution.epoch;

  if (!was_abandoned)
    {
      drover_route_end_timing (self, frame->timing_start);
      self->inflight.call_count--;
      (*(exchange->outcome.error == NULL                   ? &self->inflight.statistics.completed
         : drover_exchange_has_shutdown_failure (exchange) ? &self->inflight.statistics.abandoned
                                                           : &self->inflight.statistics.failed))++;
    }
  drover_route_unlock (self);

  if (was_abandoned)
    {
      /* This may be the route's last reference, so wait for any listing that is reading one of its steps. */
      g_mutex_lock (&exchange->root_state.lock);
      g_mutex_unlock (&exchange->root_state.lock);
      drover_exchange_take_error (exchange, g_error_copy (drover_get_abandoned_error ()));
    }

  drover_exchange_set_route (exchange, frame->data, frame->number);
  return DROVER_PROGRESS_DONE;
}

/* Continues @exchange, which belongs to another route, at the first step of @self. Returns FALSE if @self is closed. */
gboolean
drover_route_call (DroverRoute *self, DroverExchange *exchange)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  DroverIntake consumer_state = drover_route_get_consumer_state (self);

  /* While the route is finishing, admit an exchange that it already waits for; otherwise it could never drain. */
  if (consumer_state != DROVER_INTAKE_OPEN
      && (consumer_state == DROVER_INTAKE_CLOSED || !drover_exchange_blocks_route_shutdown (exchange, self->id)))
    return FALSE;

  DroverStepFrame *frame =
      drover_exchange_push_frame_of_kind (exchange, DROVER_FRAME_CALL, leave_called_route, self->pipeline.first);

  if (frame != NULL)
    {
      frame->data = exchange->execution.route;
      frame->number = exchange->execution.epoch;
      frame->timing_start = drover_route_begin_timing (self);
      drover_exchange_set_route (exchange, g_object_ref (self), load_relaxed (&self->abandonment.epoch));
      self->inflight.call_count++;
      self->inflight.statistics.accepted++;
    }

  return TRUE;
}

/**
 * drover_exchange_blocks_route_shutdown:
 * @self: an exchange that a step is running
 * @route_id: a route's id
 *
 * Returns: whether a shutdown of that route would wait for @self. If so, @self must not wait for that shutdown.
 *
 * Since: 0.2
 */
gboolean
drover_exchange_blocks_route_shutdown (DroverExchange *self, const char *route_id)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (self->root != NULL, FALSE);
  g_return_val_if_fail (route_id != NULL, FALSE);

  if (g_str_equal (drover_unit_of_work_get_source (self->completion.unit_of_work)->id, route_id))
    return TRUE;

  for (DroverExchange *ancestor = self; ancestor != NULL; ancestor = ancestor->parent)
    {
      if (g_str_equal (ancestor->execution.route->id, route_id))
        return TRUE;

      for (guint i = 0; i < ancestor->execution.frame_count; i++)
        if (ancestor->execution.frames[i].leave == leave_called_route
            && g_str_equal (DROVER_ROUTE (ancestor->execution.frames[i].data)->id, route_id))
          return TRUE;
    }

  return self->root->completion.requester != NULL
         && g_str_equal (drover_suspension_get_root (self->root->completion.requester)->root_state.owner->id, route_id);
}
