/* Attaches, withdraws and notifies the dependencies of a future. See dependency-private.h for the protocol. */

#include "dependency-private.h"

#include "base/allocator-private.h"
#include "future-listener-private.h"

/* Set in a promise's `ref_count` while it has dependencies, so that dropping a reference takes its lock. */
constexpr guint REF_HAS_DEPENDENCIES = 1u << 31;

DroverFuture *
drover_worklist_take_successor (DroverWorklist *self)
{
  DroverDependency *dependency = self->ready;

  if (dependency == NULL || dependency->next != NULL || self->cancellations != NULL || !dependency->is_successor
      || drover_future_get_phase (dependency->source) != DROVER_FUTURE_STATE_COMPLETED
      || !drover_future_try_transition (dependency->dependent, FUTURE_WAITING, DROVER_FUTURE_STATE_PENDING))
    return NULL;

  tsan_acquire (dependency);
  self->ready = NULL;
  return dependency->dependent;
}

void
drover_worklist_run (DroverWorklist *self)
{
  while (self->cancellations != NULL || self->ready != NULL)
    if (self->cancellations != NULL)
      {
        g_autoptr (DroverFuture) future = self->cancellations->data;

        self->cancellations = g_slist_delete_link (self->cancellations, self->cancellations);
        if (future->kind == FUTURE_KIND_DERIVED)
          ((DroverDerivedFuture *) future)->ops->cancel (future, self);
        else
          drover_future_cancel (future);
      }
    else
      {
        DroverDependency *dependency = self->ready;

        self->ready = dependency->next;
        tsan_acquire (dependency);
        dependency->notify (dependency, self);
      }
}

static void
set_dependency_count_locked (DroverFuture *promise, guint count)
{
  if (count == 0)
    atomic_fetch_and (&promise->ref_count, ~REF_HAS_DEPENDENCIES);
  else if (promise->dependency_count == 0)
    atomic_fetch_or (&promise->ref_count, REF_HAS_DEPENDENCIES);
  promise->dependency_count = count;
}

/* Sets @flags in the source's state. If the source is done, it adds @self to @worklist and returns FALSE. */
static gboolean
try_set_flags (DroverDependency *self, guint flags, DroverWorklist *worklist)
{
  if (!drover_phase_is_final (atomic_fetch_or (&self->source->state, flags) & FUTURE_PHASE_MASK))
    return TRUE;

  drover_worklist_push (worklist, self);
  return FALSE;
}

void
drover_dependency_attach (DroverDependency *self, DroverWorklist *worklist)
{
  DroverFuture *source = self->source;
  DroverDependency *expected = NULL;

  if (drover_future_is_published (source))
    {
      drover_worklist_push (worklist, self);
      return;
    }

  tsan_release (self);
  if (source->kind != FUTURE_KIND_PROMISE
      && atomic_compare_exchange_strong (&source->first_dependency, &expected, self))
    {
      self->is_first = true;
      try_set_flags (self,
                     FUTURE_HAS_FIRST | (self->is_needed ? FUTURE_FIRST_IS_NEEDED : 0)
                         | (self->is_successor ? FUTURE_HAS_SUCCESSOR : 0),
                     worklist);
      return;
    }

  g_mutex_lock (&source->lock);
  if (try_set_flags (self, FUTURE_HAS_LISTENERS, worklist))
    {
      self->previous = NULL;
      self->next = source->dependencies;
      if (self->next != NULL)
        self->next->previous = self;
      source->dependencies = self;
      source->needed_count += self->is_needed;
      if (source->kind == FUTURE_KIND_PROMISE)
        set_dependency_count_locked (source, source->dependency_count + 1);
    }
  g_mutex_unlock (&source->lock);
}

void
drover_future_take_dependencies_locked (DroverFuture *self, DroverWorklist *worklist)
{
  if (self->kind == FUTURE_KIND_PROMISE && self->dependency_count > 0)
    set_dependency_count_locked (self, 0);

  /* The list is newest first and the worklist is a stack, so the oldest is notified first. */
  while (self->dependencies != NULL)
    {
      DroverDependency *dependency = self->dependencies;

      self->dependencies = dependency->next;
      drover_worklist_push (worklist, dependency);
    }
}

static gboolean
is_needed_locked (DroverFuture *self)
{
  for (GList *link = self->listeners; link != NULL; link = link->next)
    if (link->data == NULL || !((DroverFutureListener *) link->data)->is_passive)
      return TRUE;

  return self->needed_count > 0 || (atomic_load (&self->state) & FUTURE_FIRST_IS_NEEDED);
}

/* Fails if the publisher has taken @self. */
static gboolean
try_detach_locked (DroverDependency *self)
{
  DroverFuture *source = self->source;

  if (self->is_first)
    return !drover_phase_is_final (atomic_fetch_and (&source->state, ~FUTURE_HAS_FIRST) & FUTURE_PHASE_MASK);

  if (self->next != NULL)
    self->next->previous = self->previous;
  *(self->previous != NULL ? &self->previous->next : &source->dependencies) = self->next;
  if (source->kind == FUTURE_KIND_PROMISE)
    set_dependency_count_locked (source, source->dependency_count - 1);
  return TRUE;
}

void
drover_dependency_withdraw (DroverDependency *self, DroverWithdrawMode mode, DroverWorklist *worklist)
{
  DroverFuture *source = self->source;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&source->lock);

  if (drover_future_is_published (source) || !self->is_needed)
    return;

  self->is_needed = false;
  if (self->is_first)
    atomic_fetch_and (&source->state, ~(FUTURE_FIRST_IS_NEEDED | FUTURE_HAS_SUCCESSOR));
  else
    source->needed_count--;

  if (mode != WITHDRAW_DETACH && !is_needed_locked (source))
    worklist->cancellations = g_slist_prepend (worklist->cancellations, drover_future_ref (source));
  else if (mode != WITHDRAW_CANCEL_OR_WAIT && try_detach_locked (self))
    drover_worklist_push (worklist, self);
}

/* Drops a reference if the promise has dependencies, whose references keep it alive until the unlock, and if another
 * holder remains. Otherwise it may fail the promise, and the caller tries again. */
static gboolean
try_unref_with_dependencies (DroverFuture *self)
{
  g_mutex_lock (&self->lock);

  guint holder_count = (atomic_load (&self->ref_count) & ~REF_HAS_DEPENDENCIES) - self->dependency_count;
  gboolean is_broken = self->dependency_count > 0 && holder_count == 1;
  gboolean is_dropped = self->dependency_count > 0 && holder_count > 1;

  if (is_dropped)
    atomic_fetch_sub (&self->ref_count, 1);
  g_mutex_unlock (&self->lock);

  if (is_broken)
    drover_future_fail (self, "the promise was freed before it was resolved, rejected or cancelled");
  return is_dropped;
}

gboolean
drover_promise_try_unref (DroverFuture *self)
{
  for (;;)
    {
      guint count = atomic_load (&self->ref_count);

      if (count == 1)
        return FALSE;

      /* In the child of a fork (), the dependents belong to the parent. */
      if ((count & REF_HAS_DEPENDENCIES) && drover_future_check_generation (self, NULL)
              ? try_unref_with_dependencies (self)
              : atomic_compare_exchange_weak (&self->ref_count, &count, count - 1))
        return TRUE;
    }
}

gpointer
drover_derived_future_new (gsize size, const DroverDerivedFutureOps *ops, DroverFutureOwner *owner)
{
  DroverDerivedFuture *self = drover_block_alloc (size);

  self->future.slab_slot = 0;
  drover_future_init (&self->future, owner, DROVER_PLACEMENT_ANYWHERE, NULL, NULL, NULL);
  store_relaxed (&self->future.state, FUTURE_WAITING);
  self->future.kind = FUTURE_KIND_DERIVED;
  self->ops = ops;
  self->size = size;
  self->source = NULL;
  return self;
}

DroverFutureState
drover_derived_future_adopt (DroverDerivedFuture *self, DroverFuture *other)
{
  g_autoptr (DroverFuture) previous_source = g_steal_pointer (&self->source);
  DroverFutureState outcome = drover_future_get_state (other);
  DroverFuture *result_owner = drover_future_get_result_owner (other);

  self->future.free_result = NULL;
  self->future.result = outcome == DROVER_FUTURE_STATE_COMPLETED ? other->result : NULL;
  if (outcome == DROVER_FUTURE_STATE_FAILED)
    self->future.error = g_error_copy (other->error);
  if (self->future.result != NULL && result_owner->free_result != NULL)
    self->source = drover_future_ref (result_owner);

  return outcome;
}
