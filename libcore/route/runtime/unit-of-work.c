/* The unit of work of a message, which decides when its source is acknowledged.
 *
 * A message and all its copies share one reference-counted unit of work. It is *completed* exactly once: when the last
 * reference is released, or immediately when one is released as abandoned. An abandoned step that finishes later thus
 * finds it completed and acknowledges nothing, while its reference keeps the memory, the route and the endpoint alive.
 *
 * A reference is *active* or *deferred*. A deferred one, such as an aggregate's, only delays the completion. Once no
 * active reference remains, the message is *uncounted*: it neither counts towards its source's `max_in_flight` nor
 * delays a shutdown. */

#include "unit-of-work-private.h"

#include "confirmation-private.h"
#include "consumer-bytes-private.h"
#include "route-private.h"
#include "route/compiler/step-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/engine/engine-state-private.h"
#include "route/store/message-saver-private.h"
#include "route/store/part-failures-private.h"
#include "route/store/store-worker-private.h"

enum
{
  STATE_COMPLETED = 1 << 0,
  STATE_UNCOUNTED = 1 << 1,
  STATE_RESTORED = 1 << 2,       /* the store has the message `stored_id` until the last reference is released */
  STATE_UNSAVED = 1 << 3,        /* a copy could not be stored, so the restored messages must stay in the store */
  STATE_PART_SUCCEEDED = 1 << 4, /* this and the next are for route/store/part-failures.c */
  STATE_PART_FAILED = 1 << 5,
};

struct _DroverUnitOfWork
{
  _Atomic int active_count;
  _Atomic int ref_count; /* one for each deferred reference, and one for all the active references together */
  _Atomic guint8 state;
  _Atomic bool is_redeliverable; /* the source redelivers the message if it is not acknowledged */
  _Atomic bool is_awaited;       /* the sender or source of each of its messages receives its error */
  bool counts_toward_limit;      /* it counts towards the `max_in_flight` of `source` until it is uncounted */
  DroverByteCharge byte_charge;  /* likewise towards its byte limit */
  GSList *_Atomic dependents;    /* deferred references that share its outcome; only prepended to while it lives */
  GError *_Atomic error;         /* the first error with which a reference was released */
  DroverRoute *source;
  gpointer ack_handle;
  DroverFuture *promise;
  gint64 stored_id;
};

static_assert (sizeof (DroverUnitOfWork) <= CACHE_LINE_SIZE, "each message allocates one");

/* Takes ownership of @promise. Borrows @source until drover_unit_of_work_retain_source (). */
DroverUnitOfWork *
drover_unit_of_work_new (DroverRoute *source, gpointer ack_handle, DroverFuture *promise, gboolean counts_toward_limit)
{
  DroverUnitOfWork *self = drover_block_alloc (sizeof (DroverUnitOfWork));

  *self = (DroverUnitOfWork){ .active_count = 1,
                              .counts_toward_limit = counts_toward_limit,
                              .ref_count = 1,
                              .is_redeliverable = ack_handle != NULL && !source->consumer_settings.is_non_redelivering,
                              .is_awaited = promise != NULL,
                              .source = source,
                              .ack_handle = ack_handle,
                              .promise = promise };
  return self;
}

/* The owner of the first reference calls this before it releases that reference. */
void
drover_unit_of_work_retain_source (DroverUnitOfWork *self)
{
  g_object_ref (self->source);
}

/* A fast path for releasing the first reference: frees @self and returns TRUE if there is no other reference and
 * nothing to acknowledge or resolve. The caller must then update the route's counts itself. */
gboolean
drover_unit_of_work_free_if_unshared (DroverUnitOfWork *self)
{
  if (self->ack_handle != NULL || self->promise != NULL || atomic_load (&self->active_count) > 1
      || atomic_load (&self->ref_count) > 1 || atomic_load (&self->state) != 0
      || load_relaxed (&self->dependents) != NULL || load_relaxed (&self->error) != NULL
      || load_relaxed (&self->byte_charge) != 0)
    return FALSE;

  drover_block_free (self, sizeof *self);
  return TRUE;
}

DroverRoute *
drover_unit_of_work_get_source (DroverUnitOfWork *self)
{
  return self->source;
}

gboolean
drover_unit_of_work_is_redeliverable (DroverUnitOfWork *self)
{
  return atomic_load (&self->is_redeliverable);
}

/* Returns whether an error with which a reference is released reaches a sender, or makes a source deliver again. */
gboolean
drover_unit_of_work_reports_failure (DroverUnitOfWork *self)
{
  return atomic_load (&self->is_redeliverable) || atomic_load (&self->is_awaited);
}

/* For a referenced unit of work, this means that it has been abandoned. */
gboolean
drover_unit_of_work_is_completed (DroverUnitOfWork *self)
{
  return (atomic_load (&self->state) & STATE_COMPLETED) != 0;
}

static void
add_state (DroverUnitOfWork *self, guint state)
{
  if ((atomic_load (&self->state) & state) != state)
    atomic_fetch_or (&self->state, state);
}

void
drover_unit_of_work_mark_unsaved (DroverUnitOfWork *self)
{
  add_state (self, STATE_UNSAVED);
}

void
drover_unit_of_work_mark_part_succeeded (DroverUnitOfWork *self)
{
  add_state (self, STATE_PART_SUCCEEDED);
}

void
drover_unit_of_work_mark_part_failed (DroverUnitOfWork *self)
{
  add_state (self, STATE_PART_FAILED);
}

/* Records that the running @self has passed its message on, so its own success says nothing about the message's. */
void
drover_exchange_mark_forwarded (DroverExchange *self)
{
  if (G_LIKELY (!load_relaxed (&self->completion.unit_of_work->is_redeliverable)))
    return;

  for (; self != NULL && !load_relaxed (&self->execution.has_forwarded); self = self->parent)
    store_relaxed (&self->execution.has_forwarded, TRUE);
}

/* Makes the new @self remove the claimed message @id from the store when its last reference is released. */
void
drover_unit_of_work_set_stored_id (DroverUnitOfWork *self, gint64 id)
{
  self->stored_id = id;
  add_state (self, STATE_RESTORED);
}

/* Returns a unit of work for the restored @exchange, which @source does not admit and so does not count. */
DroverUnitOfWork *
drover_unit_of_work_new_restored (DroverRoute *source, DroverExchange *exchange)
{
  DroverUnitOfWork *self = drover_unit_of_work_new (g_object_ref (source), NULL, NULL, FALSE);

  store_relaxed (&self->state, STATE_UNCOUNTED);
  drover_unit_of_work_set_stored_id (self, exchange->root_state.stored_id);
  return self;
}

/* If @self is a restored message of which the caller has the only reference, returns its id in the store, which the
 * caller must then remove or release. Otherwise returns 0. */
gint64
drover_unit_of_work_steal_stored_id (DroverUnitOfWork *self)
{
  if (atomic_load (&self->active_count) > 1 || atomic_load (&self->ref_count) > 1 || atomic_load (&self->error) != NULL
      || atomic_load (&self->state) & STATE_UNSAVED)
    return 0;

  return atomic_fetch_and (&self->state, (guint8) ~STATE_RESTORED) & STATE_RESTORED ? self->stored_id : 0;
}

/* Returns NULL if @self does not count towards the limits of its source. */
DroverByteCharge *
drover_unit_of_work_get_byte_charge (DroverUnitOfWork *self)
{
  return self->counts_toward_limit ? &self->byte_charge : NULL;
}

/* Returns the error of abandoned messages. It is a singleton, which callers compare by address. */
const GError *
drover_get_abandoned_error (void)
{
  static GError *error;

  if (g_once_init_enter (&error))
    g_once_init_leave (
        &error, g_error_new_literal (DROVER_ERROR, DROVER_ERROR_ABANDONED, "the message was abandoned by a shutdown"));

  return error;
}

/**
 * drover_exchange_ref_unit_of_work: (skip)
 * @self: an exchange that the calling thread's step is running
 *
 * Adds a reference to the unit of work of @self, which delays the acknowledgement of the message's source.
 *
 * Returns: (transfer full): the unit of work, to pass to drover_unit_of_work_release()
 *
 * Since: 0.2
 */
DroverUnitOfWork *
drover_exchange_ref_unit_of_work (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (self->completion.unit_of_work != NULL, NULL);

  drover_add_reference (&self->completion.unit_of_work->active_count);
  return self->completion.unit_of_work;
}

static gboolean
handles_errors (DroverStep *step)
{
  return step != NULL
         && (step->route->error_handling.default_policy != NULL
             || (step->klass->flags & DROVER_STEP_HANDLES_ERRORS) != 0);
}

/**
 * drover_exchange_allows_async_confirmation: (skip)
 * @self: an exchange that the calling thread's step is running
 *
 * Checks whether a producer may let @self continue before its send is confirmed, keeping a reference from
 * drover_exchange_ref_unit_of_work() until then. That is allowed if a failure's only effect would be that the source
 * redelivers the message: no step, error handler or requester would have observed it.
 *
 * Returns: whether the send may be confirmed asynchronously
 *
 * Since: 0.2
 */
gboolean
drover_exchange_allows_async_confirmation (DroverExchange *self)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (self->completion.unit_of_work != NULL, FALSE);

  if (!atomic_load (&self->completion.unit_of_work->is_redeliverable) || self->root->completion.requester != NULL
      || self->root->root_state.isolates_failure || drover_branch_must_await_confirmation (self))
    return FALSE;

  for (DroverExchange *ancestor = self; ancestor != NULL; ancestor = ancestor->parent)
    {
      if (ancestor->execution.route->error_handling.default_policy != NULL)
        return FALSE;

      for (guint i = 0; i < ancestor->execution.frame_count; i++)
        if (handles_errors (ancestor->execution.frames[i].caller))
          return FALSE;
    }

  /* The producer is about to keep the message. */
  drover_exchange_charge_bytes (self);
  return TRUE;
}

/* Acknowledges the source, or rejects the message if @error is set. Only the first call does, and returns TRUE. */
static gboolean
complete_unit_of_work (DroverUnitOfWork *self, const GError *error)
{
  guint state = atomic_fetch_or (&self->state, STATE_COMPLETED | STATE_UNCOUNTED);

  if (state & STATE_COMPLETED)
    return FALSE;

  /* After an abandonment, a step may still be running and raise the charge. */
  if (G_UNLIKELY (error != NULL))
    drover_byte_charge_close (&self->byte_charge, &self->source->consumer.charged_bytes);
  if (self->ack_handle != NULL)
    drover_endpoint_acknowledge (self->source->source, self->ack_handle, error);
  if (self->promise != NULL)
    drover_promise_resolve_or_reject (self->promise, error);
  if (!(state & STATE_UNCOUNTED))
    drover_route_count_acknowledgement (self->source, self->counts_toward_limit);
  return TRUE;
}

/* Completes @self and its dependents as abandoned. It does not recurse: a chain of aggregates has no length limit. */
static void
abandon_unit_of_work (DroverUnitOfWork *self)
{
  GQueue remaining = G_QUEUE_INIT;

  for (; self != NULL; self = g_queue_pop_head (&remaining))
    if (complete_unit_of_work (self, drover_get_abandoned_error ()))
      for (GSList *link = atomic_load (&self->dependents); link != NULL; link = link->next)
        g_queue_push_tail (&remaining, link->data);
}

static void
record_error (DroverUnitOfWork *self, const GError *error)
{
  if (error == drover_get_abandoned_error ())
    {
      abandon_unit_of_work (self);
      return;
    }

  GError *copy = g_error_copy (error);
  GError *expected = NULL;

  if (!atomic_compare_exchange_strong (&self->error, &expected, copy))
    g_error_free (copy);
}

/* Passes the outcome of the unreferenced @self to its dependents, and adds those that it had the last reference to to
 * @unreferenced. */
static void
release_dependents (DroverUnitOfWork *self, GQueue *unreferenced)
{
  GError *error = load_relaxed (&self->error);

  for (GSList *link = load_relaxed (&self->dependents); link != NULL; link = g_slist_delete_link (link, link))
    {
      DroverUnitOfWork *dependent = link->data;

      add_state (dependent, load_relaxed (&self->state) & STATE_UNSAVED);
      if (error != NULL)
        record_error (dependent, error);
      if (drover_drop_reference (&dependent->ref_count))
        g_queue_push_tail (unreferenced, dependent);
    }
}

static void
complete_and_free (DroverUnitOfWork *self)
{
  GError *error = load_relaxed (&self->error);
  guint state = load_relaxed (&self->state);
  DroverEngine *engine = self->source->engine;

  /* Both precede the completion, which lets the source deliver again and a shutdown finish. */
  if (G_UNLIKELY (state & STATE_PART_FAILED))
    drover_part_failures_end_attempt (engine->part_failures, self, error != NULL && state & STATE_PART_SUCCEEDED);
  if (G_UNLIKELY (state & STATE_RESTORED) && (error != NULL || state & STATE_UNSAVED))
    drover_store_worker_release (engine->store_worker, &self->stored_id, 1);
  else if (G_UNLIKELY (state & STATE_RESTORED))
    drover_store_worker_remove (engine->store_worker, self->stored_id);

  complete_unit_of_work (self, error);
  g_clear_pointer (&self->promise, drover_future_unref);
  g_clear_error (&error);
  g_object_unref (self->source);
  drover_block_free (self, sizeof *self);
}

static void
release_chain (DroverUnitOfWork *self)
{
  GQueue unreferenced = G_QUEUE_INIT;
  DroverUnitOfWork *dependent;

  release_dependents (self, &unreferenced);
  while ((dependent = g_queue_pop_head (&unreferenced)) != NULL)
    {
      release_dependents (dependent, &unreferenced);
      complete_and_free (dependent);
    }
}

/* Like drover_unit_of_work_release (), for a deferred reference. */
void
drover_unit_of_work_unref_deferred (DroverUnitOfWork *self, const GError *error)
{
  if (error != NULL)
    record_error (self, error);
  if (!drover_drop_reference (&self->ref_count))
    return;

  if (load_relaxed (&self->dependents) != NULL)
    release_chain (self);
  complete_and_free (self);
}

/**
 * drover_unit_of_work_release: (skip)
 * @self: (transfer full): a reference from drover_exchange_ref_unit_of_work()
 * @error: (transfer none) (nullable): the error with which the work failed, or %NULL
 *
 * Releases the reference. Releasing the last one calls the `acknowledge` method of the source endpoint on the calling
 * thread, with the first @error of any reference; the source does not acknowledge a message that has an error. Any
 * thread may call it, with no lock held.
 *
 * Since: 0.2
 */
void
drover_unit_of_work_release (DroverUnitOfWork *self, const GError *error)
{
  g_return_if_fail (self != NULL);

  if (error != NULL)
    record_error (self, error);
  if (!drover_drop_reference (&self->active_count))
    return;

  if (G_UNLIKELY (load_relaxed (&self->byte_charge) != 0))
    drover_byte_charge_close (&self->byte_charge, &self->source->consumer.charged_bytes);

  /* Update the route's counts last, so that its shutdown waits if this thread completes the unit of work after all. */
  gboolean becomes_uncounted =
      atomic_load (&self->ref_count) > 1 && !(atomic_fetch_or (&self->state, STATE_UNCOUNTED) & STATE_UNCOUNTED);
  g_autoptr (DroverRoute) source = becomes_uncounted ? g_object_ref (self->source) : NULL;
  gboolean counts_toward_limit = self->counts_toward_limit;

  drover_unit_of_work_unref_deferred (self, NULL);
  if (source != NULL)
    drover_route_count_acknowledgement (source, counts_toward_limit);
}

/* Adds a deferred reference. The caller must have an active one. */
DroverUnitOfWork *
drover_unit_of_work_ref_deferred (DroverUnitOfWork *self)
{
  drover_add_reference (&self->ref_count);
  return self;
}

static void
add_dependent (DroverUnitOfWork *self, DroverUnitOfWork *deferred)
{
  GSList *link = g_slist_prepend (NULL, deferred);

  link->next = atomic_load (&self->dependents);
  while (!atomic_compare_exchange_weak (&self->dependents, &link->next, link))
    ;

  /* A shutdown that abandoned @self earlier may have missed @deferred. */
  if (drover_unit_of_work_is_completed (self))
    abandon_unit_of_work (deferred);
}

/* Returns whether anything depends on when or how @self completes. */
static gboolean
is_observed (DroverUnitOfWork *self)
{
  return self->ack_handle != NULL || self->promise != NULL || atomic_load (&self->state) & STATE_RESTORED
         || atomic_load (&self->dependents) != NULL;
}

/* Takes the references in @deferred. They are released with the outcome of @self, a new unit of work. Those that
 * nothing observes are released now, or an aggregate that feeds itself would keep every message. */
void
drover_unit_of_work_adopt_deferred (DroverUnitOfWork *self, GPtrArray *deferred)
{
  gboolean is_redeliverable = TRUE;
  gboolean is_awaited = TRUE;

  for (guint i = deferred->len; i-- > 0;)
    {
      is_redeliverable &= drover_unit_of_work_is_redeliverable (deferred->pdata[i]);
      is_awaited &= drover_unit_of_work_reports_failure (deferred->pdata[i]);
      if (is_observed (deferred->pdata[i]))
        add_dependent (self, deferred->pdata[i]);
      else
        drover_unit_of_work_unref_deferred (deferred->pdata[i], NULL);
    }

  atomic_store (&self->is_redeliverable, is_redeliverable);
  atomic_store (&self->is_awaited, is_awaited);
}

/* Acknowledges @ack_handle, which belongs to the endpoint of @source, when @self completes. */
void
drover_unit_of_work_adopt_ack_handle (DroverUnitOfWork *self, DroverRoute *source, gpointer ack_handle)
{
  DroverUnitOfWork *deferred = drover_unit_of_work_new (source, ack_handle, NULL, FALSE);

  drover_unit_of_work_retain_source (deferred);
  store_relaxed (&deferred->active_count, 0);
  store_relaxed (&deferred->state, STATE_UNCOUNTED);
  add_dependent (self, deferred);
}

/* Returns a copy with its own reference to the unit of work of @self, for a step to launch. */
DroverExchange *
drover_exchange_copy_with_unit_of_work (DroverExchange *self)
{
  DroverExchange *copy = drover_exchange_copy (self);

  copy->completion.unit_of_work = drover_exchange_ref_unit_of_work (self);
  return copy;
}

/* Reports @copy, which no route has admitted or will fetch, to @shutdown under the name @owner. @queue_uri is that of
 * its queue, or NULL. Takes ownership of @copy. The caller must hold no lock. */
void
drover_exchange_abandon_queued (DroverExchange *copy, const char *owner, const char *queue_uri,
                                DroverShutdown *shutdown)
{
  g_return_if_fail (copy != NULL);
  g_return_if_fail (copy->completion.unit_of_work != NULL);
  g_return_if_fail (copy->root_state.owner == NULL);

  drover_shutdown_abandon (shutdown,
                           drover_exchange_describe_waiting (copy, &(DroverWaitLocation){ owner, queue_uri }));
  drover_unit_of_work_release (g_steal_pointer (&copy->completion.unit_of_work), drover_get_abandoned_error ());
  if (copy->completion.requester != NULL)
    drover_suspension_end (copy->completion.requester, g_error_copy (drover_get_abandoned_error ()));
  drover_exchange_unref (copy);
}
