/* Stores the messages that would otherwise be lost: those that a shutdown abandons and no source delivers again, and
 * those whose failure reaches no sender.
 *
 * Each write has a reference to its message's unit of work until it is committed. So a source is never acknowledged,
 * and a restored message never leaves the store, before everything that remains of it is durable. */

#include "message-saver-private.h"

#include "base/log-private.h"
#include "part-failures-private.h"
#include "restorer-private.h"
#include "resume-position-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/confirmation-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/suspension-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "store-worker-private.h"

constexpr int MAX_LOGGED_BODY_BYTES = 200;

/* Added to the size of a body for the rest of its message. */
constexpr gsize MESSAGE_OVERHEAD_BYTES = 512;

typedef struct
{
  DroverStoreWrite base;
  DroverEngine *engine;
  DroverUnitOfWork *unit_of_work; /* an active reference if there is a `failure`, else a deferred one; or NULL */
  GError *failure;                /* for the source, if the message cannot be stored */
  DroverAbandonedWork *work;      /* or NULL */
  DroverFuture *promise;          /* or NULL */
} Write;

static char *
describe_message (DroverExchange *message, const char *id, gboolean includes_body)
{
  GString *description = g_string_new (NULL);
  DroverValue *file = drover_exchange_get_header (message, "CamelFileName");
  DroverValue *body = message->message.body;

  g_string_printf (description, "exchange %s", id);
  if (file != NULL)
    g_string_append_printf (description, ", file %s", file->text);
  if (includes_body && body != NULL && body->type != DROVER_VALUE_TYPE_FILE)
    g_string_append_printf (description, ", body: %.*s%s", MAX_LOGGED_BODY_BYTES, body->text,
                            body->length > MAX_LOGGED_BODY_BYTES ? "…" : "");
  return g_string_free (description, FALSE);
}

/* The log is the only record of a message that no source has, so it gets the body. */
static void
log_write_failure (Write *self, const GError *error)
{
  DroverStoredMessage *message = self->base.message;
  g_autoptr (DroverExchange) exchange = drover_stored_message_to_exchange (message, NULL);
  const char *id = drover_stored_message_get_field (message, DROVER_STORED_FIELD_EXCHANGE_ID);
  gboolean is_lost = self->unit_of_work != NULL && !drover_unit_of_work_is_redeliverable (self->unit_of_work);
  g_autofree char *description = exchange != NULL ? describe_message (exchange, id, is_lost) : g_strdup (id);

  drover_log_internal (
      DROVER_LOG_LEVEL_ERROR, "%s in %s, and not stored (%s): %s", self->work != NULL ? "Abandoned" : "Failed",
      drover_stored_message_get_field (message, DROVER_STORED_FIELD_ROUTE_ID), error->message, description);
}

/* Frees @self. If its message has gone nowhere, the restored message that it came from stays in the store. */
static void
end_write (Write *self, gboolean is_saved)
{
  if (self->base.replaced_id != 0 && !is_saved)
    drover_store_worker_release (self->engine->store_worker, &self->base.replaced_id, 1);
  if (self->unit_of_work != NULL && !is_saved)
    drover_unit_of_work_mark_unsaved (self->unit_of_work);

  if (self->failure != NULL)
    drover_unit_of_work_release (self->unit_of_work, is_saved ? NULL : self->failure);
  else if (self->unit_of_work != NULL)
    drover_unit_of_work_unref_deferred (self->unit_of_work, NULL);

  drover_stored_message_unref (self->base.message);
  g_clear_error (&self->failure);
  g_clear_pointer (&self->work, drover_abandoned_work_unref);
  g_clear_pointer (&self->promise, drover_future_unref);
  g_object_unref (self->engine);
  g_free (self);
}

static void
finish_write (DroverStoreWrite *base, const GError *error)
{
  Write *self = (Write *) base;
  const char *route_id = drover_stored_message_get_field (base->message, DROVER_STORED_FIELD_ROUTE_ID);
  const char *id = drover_stored_message_get_field (base->message, DROVER_STORED_FIELD_EXCHANGE_ID);

  if (error != NULL)
    log_write_failure (self, error);
  else if (self->work != NULL)
    drover_abandoned_work_mark_stored (self->work);
  else
    drover_log (DROVER_LOG_LEVEL_INFO, route_id, "Stored the failed exchange %s; see \"drover store list\"", id);

  if (self->promise != NULL)
    drover_promise_resolve_or_reject (self->promise, error);
  end_write (self, error == NULL);
}

static void
set_field (Write *self, DroverStoredField field, const char *text)
{
  drover_stored_message_set_field (self->base.message, field, text);
}

static Write *
create_write (DroverEngine *engine, DroverStoredKind kind, DroverExchange *message, const char *cause)
{
  Write *self = g_new (Write, 1);
  DroverValue *body = message->message.body;

  *self = (Write){ { .message = drover_stored_message_new (kind, message),
                     .size = MESSAGE_OVERHEAD_BYTES + (body != NULL ? body->length : 0),
                     .finish = finish_write },
                   g_object_ref (engine) };
  set_field (self, DROVER_STORED_FIELD_CAUSE, cause);
  return self;
}

/* Takes ownership of @position. @route is the one that has admitted the message. */
static void
set_position (Write *self, DroverRoute *route, DroverValue *position)
{
  set_field (self, DROVER_STORED_FIELD_ROUTE_ID, drover_position_get_route_id (position));
  set_field (self, DROVER_STORED_FIELD_STEP_ID, drover_position_get_step_id (position));
  if (route->source != NULL)
    set_field (self, DROVER_STORED_FIELD_ENDPOINT_URI, route->label);
  drover_stored_message_set_attribute (self->base.message, DROVER_ATTRIBUTE_POSITION, position);
}

/* Takes ownership of @position, which is that of @root. */
static void
set_root_position (Write *self, DroverExchange *root, DroverValue *position)
{
  DroverRoute *route = root->root_state.owner;

  if (route->source == NULL && g_str_equal (drover_position_get_route_id (position), route->id)
      && root->root_state.first_step != NULL)
    drover_stored_message_set_attribute (self->base.message, DROVER_ATTRIBUTE_SEND_URI,
                                         drover_value_new_text (root->root_state.first_step->location->text, -1));
  set_position (self, route, position);
}

static void
keep_for_operator (Write *self, const char *cause)
{
  drover_stored_message_set_state (self->base.message, DROVER_STORED_STATE_KEPT);
  set_field (self, DROVER_STORED_FIELD_CAUSE, cause);
}

static void
discard_write (gpointer write)
{
  if (write != NULL)
    end_write (write, FALSE);
}

/* Returns the report's entry, whose payload is @snapshot and owns @write, which may be NULL. Takes both. */
static DroverAbandonedWork *
create_work (DroverExchange *snapshot, const char *owner, DroverUnitOfWork *unit_of_work, Write *write,
             gboolean is_redeliverable)
{
  g_autofree char *id = drover_exchange_dup_id (snapshot);
  g_autofree char *description = describe_message (snapshot, id, !is_redeliverable && write == NULL);
  g_auto (GValue) payload = G_VALUE_INIT;

  if (write != NULL)
    {
      write->base.replaced_id = drover_unit_of_work_steal_stored_id (unit_of_work);
      write->unit_of_work = drover_unit_of_work_ref_deferred (unit_of_work);
      drover_exchange_set_routed_callback (snapshot, NULL, write, discard_write);
    }

  g_value_take_boxed (g_value_init (&payload, DROVER_TYPE_EXCHANGE), snapshot);
  return drover_abandoned_work_new (owner, description, &payload, is_redeliverable);
}

static DroverEngine *
get_engine (DroverExchange *exchange)
{
  return drover_unit_of_work_get_source (exchange->completion.unit_of_work)->engine;
}

/* Returns whether the abandoned @self will be sent again: by its source, or by the exchange that waits for its result,
 * which is interrupted in that send and stored itself. */
static gboolean
will_be_repeated (DroverExchange *self)
{
  DroverSuspension *requester = self->completion.requester;

  if (drover_unit_of_work_is_redeliverable (self->completion.unit_of_work))
    return TRUE;

  return requester != NULL && drover_engine_has_store (get_engine (self))
         && (!drover_suspension_has_ended (requester)
             || atomic_load (&drover_suspension_get_root (requester)->root_state.is_abandoned))
         && atomic_load (&get_engine (self)->is_context_forced);
}

/* Returns the report's entry for @root. Any thread may call it, even while a step is running @root. */
DroverAbandonedWork *
drover_exchange_describe_interrupted (DroverExchange *root)
{
  DroverRoute *route = root->root_state.owner;
  gboolean is_repeated = will_be_repeated (root);

  if (is_repeated || !drover_engine_has_store (route->engine))
    return create_work (drover_exchange_snapshot (root), route->id, NULL, NULL, is_repeated);

  DroverExchange *snapshot;
  DroverValue *position = drover_exchange_capture_position (root, &snapshot);
  Write *write = create_write (route->engine, DROVER_STORED_KIND_INTERRUPTED, snapshot, "a shutdown interrupted it");

  if (!drover_position_is_exact (position))
    keep_for_operator (write, DROVER_KEPT_PREFIX "a shutdown interrupted it in a step that had done part of its work");
  set_root_position (write, root, position);
  return create_work (snapshot, route->id, root->completion.unit_of_work, write, FALSE);
}

static Write *
create_member_write (DroverExchange *member, const DroverWaitLocation *location)
{
  DroverRoute *route = location->step->route;
  Write *write = create_write (route->engine, DROVER_STORED_KIND_GROUP, member, "its group was open at a shutdown");

  set_position (write, route, drover_position_new_at_step (location->step));
  set_field (write, DROVER_STORED_FIELD_GROUP_KEY, location->group_key);
  if (location->remaining_time >= 0)
    drover_stored_message_set_attribute (write->base.message, DROVER_ATTRIBUTE_REMAINING,
                                         drover_value_new_integer (location->remaining_time));
  return write;
}

static Write *
create_queued_write (DroverEngine *engine, DroverExchange *message, const DroverWaitLocation *location)
{
  Write *write = create_write (engine, DROVER_STORED_KIND_QUEUED, message, "it was queued at a shutdown");

  set_field (write, DROVER_STORED_FIELD_ROUTE_ID, location->owner);
  set_field (write, DROVER_STORED_FIELD_ENDPOINT_URI, location->queue_uri);
  if (location->queue_uri == NULL)
    keep_for_operator (write, DROVER_KEPT_PREFIX "a shutdown interrupted the exchange that had polled it");
  return write;
}

/* Returns the report's entry for @self, which has a unit of work and which no route has admitted. */
DroverAbandonedWork *
drover_exchange_describe_waiting (DroverExchange *self, const DroverWaitLocation *location)
{
  DroverExchange *snapshot = drover_exchange_snapshot (self);
  gboolean is_repeated = will_be_repeated (self);
  Write *write = is_repeated || !drover_engine_has_store (get_engine (self)) ? NULL
                 : location->step != NULL ? create_member_write (snapshot, location)
                                          : create_queued_write (get_engine (self), snapshot, location);

  snapshot->was_queued = location->step == NULL;
  return create_work (snapshot, location->owner, self->completion.unit_of_work, write, is_repeated);
}

static Write *
steal_write (DroverAbandonedWork *work)
{
  DroverExchange *snapshot = g_value_get_boxed (drover_abandoned_work_get_payload (work));

  return snapshot->completion.free_data == discard_write ? g_steal_pointer (&snapshot->completion.data) : NULL;
}

/* Begins to store the exchange of @work, and returns whether it did. @shutdown waits for the write. Call it in the main
 * context. */
gboolean
drover_engine_save_abandoned (DroverEngine *self, DroverShutdown *shutdown, DroverAbandonedWork *work)
{
  Write *write = steal_write (work);

  if (write == NULL)
    return FALSE;

  write->work = drover_abandoned_work_ref (work);
  drover_restorer_request_scan (self->restorer);
  drover_store_worker_write (self->store_worker, &write->base);
  drover_store_worker_delay_shutdown (self->store_worker, shutdown);
  return TRUE;
}

/* Records that the exchange of @work has been delivered elsewhere, and need not be stored. */
void
drover_engine_discard_abandoned (DroverEngine *self, DroverShutdown *shutdown, DroverAbandonedWork *work)
{
  Write *write = steal_write (work);

  if (write == NULL)
    return;

  if (write->base.replaced_id != 0)
    drover_store_worker_remove (self->store_worker, write->base.replaced_id);
  end_write (write, TRUE);
  drover_store_worker_delay_shutdown (self->store_worker, shutdown);
}

/* Returns whether the error of @root would reach neither a sender nor a source that delivers the message again. */
static gboolean
is_failure_unreported (DroverExchange *root)
{
  if (root->root_state.isolates_failure)
    return root->root_state.is_detached;
  if (drover_unit_of_work_reports_failure (root->completion.unit_of_work))
    return FALSE;

  return root->root_state.is_internal || root->root_state.owner->consumer_settings.is_non_redelivering;
}

/* Suspends the failed @root, which is about to end, while the store is behind. Returns whether it did. */
gboolean
drover_exchange_throttle_failure (DroverExchange *root)
{
  DroverEngine *engine = root->root_state.owner->engine;

  return drover_engine_has_store (engine) && !drover_exchange_has_shutdown_failure (root)
         && is_failure_unreported (root) && drover_store_worker_throttle (engine->store_worker, root);
}

static void
submit_failure (Write *write, DroverExchange *failed)
{
  write->failure = g_error_copy (failed->outcome.error);
  if (failed == failed->root)
    write->base.replaced_id = drover_unit_of_work_steal_stored_id (failed->completion.unit_of_work);
  write->unit_of_work = drover_exchange_ref_unit_of_work (failed);
  drover_store_worker_write (write->engine->store_worker, &write->base);
}

/* Stores @root, which has failed and has no requester, if it would be lost or retried without end. Returns whether it
 * did; the error then reaches the source only if the write fails. */
gboolean
drover_exchange_save_failure (DroverExchange *root)
{
  DroverEngine *engine = root->root_state.owner->engine;

  if (!drover_engine_has_store (engine)
      || !(is_failure_unreported (root)
           || (!root->root_state.isolates_failure && drover_exchange_count_part_failure (root))))
    return FALSE;

  /* The root has continued past the failed send, so a replay from its position would skip that. */
  if (root->root_state.has_awaited_confirmations
      && drover_unit_of_work_is_redeliverable (root->completion.unit_of_work))
    {
      drover_route_await_part_confirmations (root->root_state.owner);
      return FALSE;
    }

  g_autoptr (DroverExchange) snapshot = NULL;
  DroverValue *position = drover_exchange_capture_position (root, &snapshot);
  Write *write = create_write (engine, DROVER_STORED_KIND_FAILED, snapshot, root->outcome.error->message);

  set_root_position (write, root, position);
  submit_failure (write, root);
  return TRUE;
}

/* Stores the failed branch @part and clears its error, if that is its last attempt. Its parent must not need its
 * result. @part has ended, and its parent is still suspended. */
static void
save_failed_part (DroverExchange *part)
{
  DroverEngine *engine = part->execution.route->engine;

  if (!drover_engine_has_store (engine) || part->root_state.position == NULL
      || drover_exchange_has_shutdown_failure (part) || !drover_exchange_count_part_failure (part))
    return;

  Write *write = create_write (engine, DROVER_STORED_KIND_FAILED, part, part->outcome.error->message);

  drover_exchange_log_failure (part, part->execution.route);
  set_position (write, part->execution.route, drover_value_ref (part->root_state.position));
  submit_failure (write, part);
  drover_exchange_clear_failure (part);
}

/* Called when a branch or an internal root has run its last step, to record whether a part of its message succeeded. */
void
drover_exchange_end_part (DroverExchange *self)
{
  DroverUnitOfWork *unit_of_work = self->completion.unit_of_work;

  if (G_LIKELY (!drover_unit_of_work_is_redeliverable (unit_of_work)))
    return;

  if (self->outcome.error != NULL && self->execution.part_kind == DROVER_PART_INDEPENDENT)
    save_failed_part (self);
  else if (self->outcome.error == NULL && drover_exchange_get_current_step (self) != NULL
           && !load_relaxed (&self->execution.has_forwarded) && self->completion.requester == NULL
           && !self->root_state.isolates_failure)
    drover_unit_of_work_mark_part_succeeded (unit_of_work);
}

/* Implements drover_endpoint_store_message (). */
DroverFuture *
drover_route_save_rejected (DroverRoute *self, DroverExchange *exchange, const GError *cause)
{
  if (!drover_engine_has_store (self->engine))
    return NULL;

  Write *write = create_write (self->engine, DROVER_STORED_KIND_FAILED, exchange, cause->message);
  DroverFuture *promise = drover_future_new_promise ();

  write->promise = drover_future_ref (promise);
  set_position (write, self, drover_position_new_at_start (self));
  drover_store_worker_write (self->engine->store_worker, &write->base);
  return promise;
}
