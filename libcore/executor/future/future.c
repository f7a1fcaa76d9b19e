/* Futures and promises: reference counting, state transitions and cancellation.
 *
 *   scheduled <-> pending -> running -> completed or failed; if periodic, scheduled again or cancelled
 *   waiting -> pending, for a continuation or a group's task
 *   scheduled, waiting or pending -> cancelling -> cancelled
 *
 * Each transition is one compare-and-swap, so exactly one thread becomes the owner of the task. Only that thread calls
 * the function, destroys the data, and publishes the outcome. A cancelled future stays in its pool's queue, and the
 * worker that dequeues it discards it. */

#include "base/allocator-private.h"
#include "dependency-private.h"
#include "slab-private.h"

/* The bits that fit in a future's `generation`. */
constexpr guint GENERATION_MASK = 0x3ff;

G_DEFINE_BOXED_TYPE (DroverFuture, drover_future, drover_future_ref, drover_future_unref)

DroverFuture *
drover_future_allocate (void)
{
  DroverFuture *self = drover_block_alloc (sizeof *self);

  self->slab_slot = 0;
  return self;
}

DroverFuture *
drover_future_init (DroverFuture *self, DroverFutureOwner *owner, DroverPlacement placement, gpointer func,
                    gpointer data, GDestroyNotify destroy)
{
  *self = (DroverFuture){
    .ref_count = 2,
    .slab_slot = self->slab_slot,
    .generation = drover_fork_generation & GENERATION_MASK,
    .placement = placement,
    .owner = owner,
    .func = func,
    .data = data,
    .destroy = destroy,
  };

  if (placement == DROVER_PLACEMENT_MAIN_CONTEXT)
    {
      self->extra = g_new0 (DroverFutureExtra, 1);
      self->extra->context = g_main_context_ref_thread_default ();
      drover_thread_bind_context (self->extra->context);
    }

  return self;
}

/**
 * drover_future_ref:
 * @self: a future
 *
 * Adds a reference. Like every function of a future, it may be called from any thread.
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverFuture *
drover_future_ref (DroverFuture *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  add_relaxed (&self->ref_count, 1);
  return self;
}

static void
finalize_derived (DroverDerivedFuture *self)
{
  if (self->ops->finalize != NULL)
    self->ops->finalize (&self->future);
  if (self->source != NULL)
    drover_future_unref (self->source);
}

/**
 * drover_future_unref:
 * @self: (transfer full): a future
 *
 * Drops a reference. That does not cancel the task, and a future may outlive its pool. Dropping the last
 * reference to a pending promise fails it, so that its continuations end.
 *
 * Since: 0.1
 */
void
drover_future_unref (DroverFuture *self)
{
  g_return_if_fail (self != NULL);

  if (load_acquire (&self->ref_count) > 1)
    {
      tsan_release (&self->ref_count);
      if (G_UNLIKELY (self->kind == FUTURE_KIND_PROMISE)
              ? drover_promise_try_unref (self)
              : atomic_fetch_sub_explicit (&self->ref_count, 1, memory_order_acq_rel) > 1)
        return;
    }

  tsan_acquire (&self->ref_count);
  if (self->kind == FUTURE_KIND_DERIVED)
    finalize_derived ((DroverDerivedFuture *) self);
  if (self->free_result != NULL && self->result != NULL)
    self->free_result (self->result);
  if (self->error != NULL)
    g_error_free (self->error);
  if (self->extra != NULL)
    {
      g_clear_pointer (&self->extra->context, g_main_context_unref);
      drover_task_options_free (self->extra->options);
      g_free (self->extra);
    }

  /* On Linux, `lock` is a futex and needs no g_mutex_clear (). */
  if (self->slab_slot != 0)
    drover_slab_free_future (self);
  else
    drover_block_free (self, self->kind == FUTURE_KIND_DERIVED ? ((DroverDerivedFuture *) self)->size : sizeof *self);
}

/**
 * drover_future_get_state:
 * @self: a future
 *
 * Returns: its current state
 *
 * Since: 0.1
 */
DroverFutureState
drover_future_get_state (DroverFuture *self)
{
  g_return_val_if_fail (self != NULL, DROVER_FUTURE_STATE_PENDING);

  guint phase = drover_future_get_phase (self);

  if (drover_phase_is_final (phase))
    tsan_acquire (self);
  return phase >= FUTURE_SCHEDULED ? DROVER_FUTURE_STATE_PENDING : phase;
}

/**
 * drover_future_get_result:
 * @self: a future
 *
 * Returns: (nullable) (transfer none): what the task returned; %NULL unless it has completed. The future frees it only
 *   if a `free_result` function was given.
 *
 * Since: 0.1
 */
gpointer
drover_future_get_result (DroverFuture *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  if (drover_future_get_phase (self) != DROVER_FUTURE_STATE_COMPLETED)
    return NULL;

  tsan_acquire (self);
  return self->result;
}

gboolean
drover_future_check_generation (DroverFuture *self, GError **error)
{
  return drover_check_fork_generation ((drover_fork_generation & ~GENERATION_MASK) | self->generation, error);
}

gboolean
drover_future_try_transition (DroverFuture *self, guint from, guint to)
{
  guint state = from;

  while (!atomic_compare_exchange_weak (&self->state, &state, state - from + to))
    if ((state & (FUTURE_PHASE_MASK | FUTURE_INTERRUPTED)) != from)
      return FALSE;

  return TRUE;
}

void
drover_future_publish_deferred (DroverFuture *self, DroverFutureState outcome, DroverWorklist *worklist)
{
  tsan_release (self);

  guint state = atomic_exchange (&self->state, outcome);

  if (state & FUTURE_HAS_LISTENERS)
    drover_future_notify_listeners (self, worklist);
  if (state & FUTURE_HAS_FIRST)
    drover_worklist_push (worklist, load_relaxed (&self->first_dependency));
}

void
drover_future_publish (DroverFuture *self, DroverFutureState outcome)
{
  DroverWorklist worklist = {};

  drover_future_finish (self, outcome, &worklist);
  if (worklist.ready != NULL || worklist.cancellations != NULL)
    drover_worklist_run (&worklist);
}

gpointer
drover_future_call_continuation (DroverFuture *self)
{
  DroverFuture *source = ((DroverDerivedFuture *) self)->source;

  return ((gpointer (*) (gpointer, gpointer, GError **)) self->func) (self->takes_result ? source->result : source,
                                                                      self->data, &self->error);
}

void
drover_future_expire_timeout (gpointer data)
{
}

void
drover_future_destroy_data (DroverFuture *self)
{
  gpointer data = g_steal_pointer (&self->data);

  if (self->destroy != NULL && self->placement != DROVER_PLACEMENT_ANYWHERE && drover_thread_is_virtual ())
    drover_thread_call_on_platform_thread (drover_current_thread, self->destroy, data);
  else if (self->destroy != NULL)
    self->destroy (data);
}

void
drover_future_finish_cancellation (DroverFuture *self)
{
  drover_future_destroy_data (self);
  drover_future_publish (self, DROVER_FUTURE_STATE_CANCELLED);
}

static void
set_scope (gpointer future, DroverTaskScope *scope)
{
  DroverFuture *self = future;

  g_mutex_lock (&self->lock);
  self->scope = scope;
  g_mutex_unlock (&self->lock);
}

static gboolean
is_interrupted (gpointer future)
{
  return (atomic_load (&((DroverFuture *) future)->state) & FUTURE_INTERRUPTED) != 0;
}

const DroverTaskScopeHooks drover_future_scope_hooks = { .set_scope = set_scope, .is_interrupted = is_interrupted };

static void
interrupt_running_task (DroverFuture *self)
{
  g_autoptr (GCancellable) cancellable = NULL;

  g_mutex_lock (&self->lock);
  if (self->scope != NULL)
    cancellable = drover_task_scope_interrupt (self->scope);
  g_mutex_unlock (&self->lock);

  g_cancellable_cancel (cancellable);
}

static void
release_slot (DroverFuture *self)
{
  g_mutex_lock (&self->lock);
  if (load_relaxed (&self->slot_state) == FUTURE_SLOT_HELD)
    self->owner->release_slot_and_unlock (self);
  else
    g_mutex_unlock (&self->lock);
}

guint
drover_future_begin_cancel (DroverFuture *self)
{
  guint state = atomic_load (&self->state);
  guint phase, next_state;

  do
    {
      phase = state & FUTURE_PHASE_MASK;
      if (phase == FUTURE_CANCELLING || drover_phase_is_final (phase))
        break;
      next_state =
          phase == DROVER_FUTURE_STATE_RUNNING ? state | FUTURE_INTERRUPTED : state - phase + FUTURE_CANCELLING;
    }
  while (!atomic_compare_exchange_weak (&self->state, &state, next_state));

  return phase;
}

gboolean
drover_future_end_cancel (DroverFuture *self, guint previous_phase)
{
  if (previous_phase == FUTURE_CANCELLING || drover_phase_is_final (previous_phase))
    return FALSE;

  if (previous_phase == DROVER_FUTURE_STATE_RUNNING)
    {
      interrupt_running_task (self);
      return FALSE;
    }

  /* Keep a reference, the timer queue's or a new one, because the destroy notify may drop the caller's. */
  if (previous_phase == FUTURE_SCHEDULED)
    self->owner->remove_timer (self);
  else
    drover_future_ref (self);

  if (previous_phase == DROVER_FUTURE_STATE_PENDING)
    release_slot (self);

  drover_future_finish_cancellation (self);
  drover_future_unref (self);
  return TRUE;
}

/**
 * drover_future_cancel:
 * @self: a future
 *
 * Cancels the task. If it is not running, it never will, and its destroy notify is called before this returns. If it is
 * running, its cancellable (drover_thread_get_cancellable()) is cancelled and its waits fail, but the future still gets
 * the task's own result. A periodic task does not run again.
 *
 * Cancelling a continuation or a combinator cancels what it waits for, unless another continuation or wait still needs
 * that. It is done, and its destroy notify is called, only after what it cancelled has ended. The function of
 * drover_future_finally() still runs.
 *
 * Returns: %TRUE if this call prevented the task from starting
 *
 * Since: 0.1
 */
gboolean
drover_future_cancel (DroverFuture *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  if (!drover_future_check_generation (self, NULL))
    return FALSE;
  if (self->kind != FUTURE_KIND_DERIVED)
    return drover_future_end_cancel (self, drover_future_begin_cancel (self));

  g_autoptr (DroverFuture) self_reference = drover_future_ref (self);
  DroverWorklist worklist = {};
  gboolean is_prevented = ((DroverDerivedFuture *) self)->ops->cancel (self, &worklist);

  drover_worklist_run (&worklist);
  return is_prevented;
}

/**
 * drover_future_new_promise: (constructor)
 *
 * Creates a future that has no task. The program completes it with drover_future_resolve(), drover_future_reject() or
 * drover_future_cancel(); only the first such call has an effect.
 *
 * Returns: (transfer full): a pending future
 *
 * Since: 0.1
 */
DroverFuture *
drover_future_new_promise (void)
{
  drover_watch_forks ();

  DroverFuture *self =
      drover_future_init (drover_future_allocate (), NULL, DROVER_PLACEMENT_ANYWHERE, NULL, NULL, NULL);

  store_relaxed (&self->ref_count, 1);
  self->kind = FUTURE_KIND_PROMISE;
  return self;
}

/**
 * drover_future_resolve: (skip)
 * @self: a future from drover_future_new_promise()
 * @result: (nullable): its result
 * @free_result: (nullable): frees @result when the future is freed, or immediately if the future is already done
 *
 * Completes a promise. The caller holds a reference throughout.
 *
 * Returns: whether this call completed it
 *
 * Since: 0.1
 */
gboolean
drover_future_resolve (DroverFuture *self, gpointer result, GDestroyNotify free_result)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (self->kind == FUTURE_KIND_PROMISE, FALSE);

  if (!drover_future_try_transition (self, DROVER_FUTURE_STATE_PENDING, DROVER_FUTURE_STATE_RUNNING))
    {
      if (free_result != NULL && result != NULL)
        free_result (result);
      return FALSE;
    }

  self->result = result;
  self->free_result = free_result;
  drover_future_publish (self, DROVER_FUTURE_STATE_COMPLETED);
  return TRUE;
}

/**
 * drover_future_reject:
 * @self: a future from drover_future_new_promise()
 * @error: the cause of the failure; it is copied
 *
 * Fails a promise. The caller holds a reference throughout.
 *
 * Returns: whether this call set its outcome
 *
 * Since: 0.1
 */
gboolean
drover_future_reject (DroverFuture *self, const GError *error)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (self->kind == FUTURE_KIND_PROMISE, FALSE);
  g_return_val_if_fail (error != NULL, FALSE);

  if (!drover_future_try_transition (self, DROVER_FUTURE_STATE_PENDING, DROVER_FUTURE_STATE_RUNNING))
    return FALSE;

  self->error = g_error_copy (error);
  drover_future_publish (self, DROVER_FUTURE_STATE_FAILED);
  return TRUE;
}

/**
 * drover_future_fail:
 * @self: a future from drover_future_new_promise()
 * @message: the error message
 *
 * Rejects a promise with %DROVER_ERROR_FAILED.
 *
 * Returns: whether this call set its outcome
 *
 * Since: 0.1
 */
gboolean
drover_future_fail (DroverFuture *self, const char *message)
{
  g_autoptr (GError) error = g_error_new_literal (DROVER_ERROR, DROVER_ERROR_FAILED, message);

  return drover_future_reject (self, error);
}
