/* A link waits for its source, runs its function, and then waits for the future that the function returned.
 *
 *   waiting -> [pending, on a pool] -> running -> [waiting, for the returned future] -> done
 *   waiting -> cancelling -> done, with the outcome of the source, if the function does not run
 *
 * Only the thread that its dependency notifies moves a link out of FUTURE_WAITING. A canceller only sets
 * FUTURE_INTERRUPTED and withdraws the dependency, so a link does not end before the source that it cancelled. It does
 * both under the link's lock. The notified thread takes that lock only if it sees the flag, and afterwards no canceller
 * accesses the dependency. tests/executor/models/continuation.pml checks this.
 *
 * Besides its creator's, a link has one reference, which its dependency, its main context or its pool holds. It has its
 * hold from the start until it is published. */

#include "link-private.h"

#include "executor/pool/hold-private.h"

typedef struct
{
  DroverDerivedFuture derived;
  DroverDependency dependency; /* on `derived.source`, and then on the returned future, which it references */
  DroverHold hold;
  DroverLinkKind kind; /* constant */
  bool runs_on_pool;   /* constant */
  bool has_run;        /* written under the future's lock */
} Link;

static Link *
get_link (DroverDependency *dependency)
{
  return (Link *) dependency->dependent;
}

static void
publish_link (Link *self, DroverFutureState outcome, DroverWorklist *worklist)
{
  drover_future_publish_deferred (&self->derived.future, outcome, worklist);
  if (self->hold.set != NULL)
    drover_hold_release (&self->hold);
}

static void
publish_outcome_of (Link *self, DroverFuture *other, DroverWorklist *worklist)
{
  publish_link (self, drover_derived_future_adopt (&self->derived, other), worklist);
}

/* The outcome is in the link's own fields. */
static void
publish_own_outcome (Link *self, DroverFutureState outcome, DroverWorklist *worklist)
{
  g_clear_pointer (&self->derived.source, drover_future_unref);
  publish_link (self, outcome, worklist);
}

/* Moves the link from FUTURE_WAITING to @phase. If it has been cancelled, it moves to FUTURE_CANCELLING instead, and
 * this returns FALSE. A LINK_FINALLY is never cancelled, and a LINK_UNWRAP passes its cancellation on. */
static gboolean
stop_waiting (Link *self, guint phase)
{
  DroverFuture *future = &self->derived.future;

  if (G_LIKELY (drover_future_try_transition (future, FUTURE_WAITING, phase)))
    return TRUE;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&future->lock);
  gboolean keeps_flag = self->kind == LINK_UNWRAP && phase == DROVER_FUTURE_STATE_RUNNING;
  gboolean continues = self->kind == LINK_FINALLY || keeps_flag;

  guint flags_to_clear = FUTURE_PHASE_MASK | (keeps_flag ? 0 : FUTURE_INTERRUPTED);
  guint state = atomic_load (&future->state);

  while (!atomic_compare_exchange_weak (&future->state, &state,
                                        (state & ~flags_to_clear) | (continues ? phase : FUTURE_CANCELLING)))
    ;
  return continues;
}

static void
on_returned_future_done (DroverDependency *dependency, DroverWorklist *worklist)
{
  Link *self = get_link (dependency);
  g_autoptr (DroverFuture) future = &self->derived.future;
  g_autoptr (DroverFuture) returned = dependency->source;

  if (!stop_waiting (self, FUTURE_CANCELLING))
    publish_own_outcome (self, DROVER_FUTURE_STATE_CANCELLED, worklist);
  else if (self->kind == LINK_FINALLY && drover_future_get_phase (returned) != DROVER_FUTURE_STATE_FAILED)
    publish_outcome_of (self, self->derived.source, worklist);
  else
    publish_outcome_of (self, returned, worklist);
}

/* The link is running. Takes ownership of @returned. */
static void
wait_for_returned_future (Link *self, DroverFuture *returned, DroverWorklist *worklist)
{
  DroverFuture *future = drover_future_ref (&self->derived.future);

  /* If this is the last reference to a promise other than its dependents', dropping it fails the promise. */
  g_autoptr (DroverFuture) returned_reference = drover_future_ref (returned);

  /* A loop of steps that return the next one would otherwise keep every source alive. */
  if (self->kind != LINK_FINALLY)
    g_clear_pointer (&self->derived.source, drover_future_unref);

  g_mutex_lock (&future->lock);
  self->has_run = true;
  self->dependency = (DroverDependency){
    .source = returned, .dependent = future, .notify = on_returned_future_done, .is_needed = true
  };

  guint state = atomic_fetch_add (&future->state, FUTURE_WAITING - DROVER_FUTURE_STATE_RUNNING);

  drover_dependency_attach (&self->dependency, worklist);
  if (state & FUTURE_INTERRUPTED)
    drover_dependency_withdraw (&self->dependency, WITHDRAW_CANCEL_OR_DETACH, worklist);
  g_mutex_unlock (&future->lock);
}

/* The function has run, or a pool has cancelled or abandoned it, and its data is destroyed. */
static void
finish_link (DroverFuture *future, DroverFutureState outcome, DroverWorklist *worklist)
{
  Link *self = (Link *) future;
  DroverFuture *source = self->derived.source;
  g_autoptr (DroverFuture) returned = future->takes_result ? NULL : g_steal_pointer (&future->result);
  gboolean is_source_result = future->result != NULL && future->result == source->result;

  if (outcome != DROVER_FUTURE_STATE_COMPLETED)
    {
      if (is_source_result)
        future->result = NULL;
      publish_own_outcome (self, outcome, worklist);
    }
  else if (returned == future)
    {
      future->error =
          g_error_new_literal (DROVER_ERROR, DROVER_ERROR_INVALID, "a continuation returned its own future");
      publish_own_outcome (self, DROVER_FUTURE_STATE_FAILED, worklist);
    }
  else if (returned != NULL && self->kind != LINK_FINALLY && drover_future_is_published (returned))
    publish_outcome_of (self, returned, worklist);
  else if (returned != NULL)
    wait_for_returned_future (self, g_steal_pointer (&returned), worklist);
  else if (self->kind == LINK_FINALLY || is_source_result)
    publish_outcome_of (self, source, worklist);
  else
    publish_own_outcome (self, outcome, worklist);
}

static void
run_function (Link *self, DroverWorklist *worklist)
{
  DroverFuture *future = &self->derived.future;
  const DroverTaskOptions *options = drover_future_get_options (future);
  DroverHold *outer_hold = drover_hold_enter (&self->hold);
  DroverTaskLocals *outer_locals = drover_task_locals_enter (options != NULL ? options->locals : NULL);
  gpointer result = self->kind == LINK_UNWRAP ? g_steal_pointer (&self->derived.source->result)
                                              : drover_future_call_continuation (future);

  if (future->destroy != NULL)
    future->destroy (future->data);
  drover_task_locals_leave (outer_locals);
  drover_hold_leave (outer_hold);

  future->result = result;
  finish_link (future, future->error != NULL ? DROVER_FUTURE_STATE_FAILED : DROVER_FUTURE_STATE_COMPLETED, worklist);
}

/* Gives the reference of a pending link to its pool. */
static void
queue_function (Link *self, DroverWorklist *worklist)
{
  DroverFuture *future = &self->derived.future;
  g_autoptr (GError) error = NULL;

  if (G_LIKELY (drover_executor_admit_timer (drover_future_get_executor (future), future, &error)))
    return;

  if (drover_future_try_transition (future, DROVER_FUTURE_STATE_PENDING, FUTURE_CANCELLING))
    {
      drover_future_destroy_data (future);
      future->error = g_steal_pointer (&error);
      publish_own_outcome (self, DROVER_FUTURE_STATE_FAILED, worklist);
    }
  drover_future_unref (future);
}

/* Fails if the link has been cancelled. Once it is pending, a canceller or a worker may release its hold at any moment,
 * so a second pending count keeps the pool from terminating until the submission has returned. */
static gboolean
try_queue_function (Link *self, DroverWorklist *worklist)
{
  DroverExecutor *pool = drover_future_get_executor (&self->derived.future);

  drover_holds_add_pending (pool);

  gboolean is_pending = stop_waiting (self, DROVER_FUTURE_STATE_PENDING);

  if (is_pending)
    queue_function (self, worklist);
  drover_holds_remove_pending (pool);
  return is_pending;
}

static gboolean
is_triggered (Link *self)
{
  DroverFutureState outcome = drover_future_get_state (self->derived.source);

  return self->kind == LINK_FINALLY || (self->kind == LINK_CATCH && outcome == DROVER_FUTURE_STATE_FAILED)
         || ((self->kind == LINK_THEN || self->kind == LINK_UNWRAP) && outcome == DROVER_FUTURE_STATE_COMPLETED);
}

static void
on_source_done (DroverDependency *dependency, DroverWorklist *worklist)
{
  Link *self = get_link (dependency);
  DroverFuture *future = &self->derived.future;
  gboolean must_run = is_triggered (self);
  gboolean must_queue = must_run && self->runs_on_pool;

  if (must_queue && try_queue_function (self, worklist))
    return;

  gboolean is_cancelled =
      must_queue || !stop_waiting (self, must_run ? DROVER_FUTURE_STATE_RUNNING : FUTURE_CANCELLING);

  if (is_cancelled || !must_run)
    {
      drover_future_destroy_data (future);
      if (is_cancelled)
        publish_own_outcome (self, DROVER_FUTURE_STATE_CANCELLED, worklist);
      else
        publish_outcome_of (self, self->derived.source, worklist);
    }
  else
    run_function (self, worklist);

  drover_future_unref (future);
}

static gboolean
dispatch_link (gpointer dependency)
{
  DroverWorklist worklist = {};

  tsan_acquire (dependency);
  on_source_done (dependency, &worklist);
  drover_worklist_run (&worklist);
  return G_SOURCE_REMOVE;
}

/* Even if the function will not run, because its data must be destroyed in the main context too. */
static void
post_to_context (DroverDependency *dependency, DroverWorklist *worklist)
{
  g_autoptr (GMainContext) context = g_main_context_ref (get_link (dependency)->derived.future.extra->context);
  g_autoptr (GSource) source = g_idle_source_new ();

  g_source_set_priority (source, G_PRIORITY_DEFAULT);
  g_source_set_static_name (source, "[drover] continuation");
  g_source_set_callback (source, dispatch_link, dependency, NULL);
  tsan_release (dependency);
  g_source_attach (source, context);
}

/* Sets FUTURE_INTERRUPTED if the link is waiting and was not interrupted before. */
static gboolean
try_interrupt_waiting (DroverFuture *future)
{
  return drover_future_try_transition (future, FUTURE_WAITING, FUTURE_WAITING | FUTURE_INTERRUPTED);
}

static gboolean
cancel_link (DroverFuture *future, DroverWorklist *worklist)
{
  Link *self = (Link *) future;
  guint previous_phase = FUTURE_CANCELLING;
  gboolean is_prevented = FALSE;

  /* A link returns to FUTURE_WAITING only under the lock. */
  g_mutex_lock (&future->lock);
  if (self->kind == LINK_FINALLY)
    {
      if (!self->has_run && try_interrupt_waiting (future))
        drover_dependency_withdraw (&self->dependency, WITHDRAW_CANCEL_OR_WAIT, worklist);
    }
  else if (try_interrupt_waiting (future))
    {
      is_prevented = !self->has_run && self->kind != LINK_UNWRAP;
      drover_dependency_withdraw (&self->dependency,
                                  self->kind == LINK_SHIELD ? WITHDRAW_DETACH : WITHDRAW_CANCEL_OR_DETACH, worklist);
    }
  else if (drover_future_get_phase (future) != FUTURE_WAITING)
    previous_phase = drover_future_begin_cancel (future);
  g_mutex_unlock (&future->lock);

  return drover_future_end_cancel (future, previous_phase) || is_prevented;
}

static const DroverDerivedFutureOps link_ops = { .cancel = cancel_link, .finish = finish_link };

DroverFuture *
drover_link_new (DroverFuture *source, DroverLinkKind kind, gpointer func, gpointer data, GDestroyNotify destroy)
{
  Link *self = drover_derived_future_new (sizeof *self, &link_ops, source->owner);
  DroverFuture *future = &self->derived.future;

  future->signature = SIGNATURE_CONTINUATION;
  future->func = func;
  future->data = data;
  future->destroy = destroy;
  self->derived.source = drover_future_ref (source);
  self->dependency =
      (DroverDependency){ .source = source, .dependent = future, .notify = on_source_done, .is_needed = true };
  self->hold.set = NULL;
  self->kind = kind;
  self->runs_on_pool = false;
  self->has_run = false;
  return future;
}

static gboolean
acquire_hold (Link *self, DroverExecutor *executor, GError **error)
{
  DroverFuture *future = &self->derived.future;
  DroverFuture *source = self->derived.source;
  const DroverTaskOptions *options = drover_future_get_options (future);
  gboolean is_source_in_flight = source->owner != NULL && !drover_future_is_published (source);

  if (!drover_future_check_generation (source, error))
    return FALSE;

  if (executor != NULL)
    {
      self->runs_on_pool = true;
      future->owner = &executor->future_owner;
      self->dependency.is_successor =
          source->owner == future->owner && self->kind != LINK_CATCH && (options == NULL || options->key == NULL);
      return drover_hold_acquire_queue (&self->hold, executor, future, is_source_in_flight, error);
    }

  /* An inline function whose source is done runs on the caller, with the caller's right to submit. */
  if (future->func != NULL && (is_source_in_flight || self->dependency.notify == post_to_context))
    drover_hold_try_acquire (&self->hold, HOLD_CONTINUATION, future);
  return TRUE;
}

DroverFuture *
drover_link_start (DroverFuture *link, DroverExecutor *executor, const DroverTaskOptions *options)
{
  Link *self = (Link *) link;
  DroverWorklist worklist = {};
  GError *error = NULL;

  if (link->extra != NULL)
    self->dependency.notify = post_to_context;
  if (link->func != NULL)
    drover_future_capture_options (link, options);

  /* A forced shutdown can cancel the link as soon as it has its hold. The lock delays that until it is attached. */
  gboolean needs_lock = link->func != NULL && (executor != NULL || link->owner != NULL);

  if (needs_lock)
    g_mutex_lock (&link->lock);
  if (acquire_hold (self, executor, &error))
    drover_dependency_attach (&self->dependency, &worklist);
  if (needs_lock)
    g_mutex_unlock (&link->lock);

  if (error != NULL)
    {
      drover_future_destroy_data (link);
      link->error = error;
      publish_own_outcome (self, DROVER_FUTURE_STATE_FAILED, &worklist);
      store_relaxed (&link->ref_count, 1);
    }

  if (worklist.ready != NULL)
    drover_worklist_run (&worklist);
  return link;
}
