/* Dependencies between futures, on which continuations, combinators and task groups are built.
 *
 * A dependency is attached to its source, and is notified exactly once: after the source has been published, or after
 * it has been withdrawn and detached. Attaching sets FUTURE_HAS_LISTENERS and reads the phase in one atomic operation,
 * under the source's lock. Publishing exchanges the state, and then takes the list under that lock. So a dependency is
 * either in the list that the publisher takes, or sees a final phase.
 *
 * The first dependency, which in a chain is the only one, is attached and taken without the lock, except by a promise.
 * It is stored in `first_dependency`, and uses FUTURE_HAS_FIRST instead. The thread that clears that flag before the
 * phase is final notifies it: the publisher, or a thread that detaches it. tests/executor/models/continuation.pml
 * checks both forms, together with cancellation.
 *
 * Nothing is notified or cancelled recursively, or under a lock. Each step adds what follows from it to a worklist,
 * which the outermost call runs, so the stack depth does not depend on the length of a chain.
 *
 * Lock order: a dependent's, its source's. */

#pragma once

#include "future-private.h"

/* Zero it to initialize it. */
typedef struct
{
  DroverDependency *ready; /* a stack, linked by `next` */
  GSList *cancellations;   /* references to the futures to cancel */
} DroverWorklist;

struct _DroverDependency
{
  DroverDependency *next, *previous; /* under the source's lock while it is in `dependencies` */
  DroverFuture *source;              /* the dependent holds one reference for each dependency */
  DroverFuture *dependent;           /* constant; NULL for a task group */
  void (*notify) (DroverDependency *self, DroverWorklist *worklist);
  bool is_needed;    /* under the source's lock; it keeps other dependents from cancelling the source */
  bool is_first;     /* constant once it is attached; it is the source's `first_dependency` */
  bool is_successor; /* constant; if the source completes, `dependent` runs on the same pool, and has no key */
};

typedef enum
{
  WITHDRAW_CANCEL_OR_DETACH, /* cancels the source, or detaches if something else needs the source */
  WITHDRAW_CANCEL_OR_WAIT,   /* cancels the source, unless something else needs it */
  WITHDRAW_DETACH,           /* never cancels the source */
} DroverWithdrawMode;

typedef struct
{
  /* Implements drover_future_cancel (). */
  gboolean (*cancel) (DroverFuture *future, DroverWorklist *worklist);

  /* Called instead of drover_future_publish (). Only a future that a pool runs needs it. */
  void (*finish) (DroverFuture *future, DroverFutureState outcome, DroverWorklist *worklist);

  /* Optional. Called when the last reference is dropped. */
  void (*finalize) (DroverFuture *future);
} DroverDerivedFutureOps;

/* The first member of a future of FUTURE_KIND_DERIVED. Its `owner` is the pool that runs it, or else that of a
 * source. */
typedef struct
{
  DroverFuture future;
  const DroverDerivedFutureOps *ops; /* constant */
  gsize size;                        /* constant; of the allocation */

  /* A reference, or NULL; owned as `future.result` is. Until the future is published, its source. Afterwards, the
   * future that frees its result, which never has a `source` itself. */
  DroverFuture *source;
} DroverDerivedFuture;

/* Allocates @size bytes, and initializes the DroverDerivedFuture: FUTURE_WAITING, with two references. */
[[nodiscard]] gpointer drover_derived_future_new (gsize size, const DroverDerivedFutureOps *ops,
                                                  DroverFutureOwner *owner);

/* Copies the result or error of @other, which is done, and returns its outcome. It replaces `source`. */
DroverFutureState drover_derived_future_adopt (DroverDerivedFuture *self, DroverFuture *other);

/* Adds @self to @worklist instead, if its source is done. */
void drover_dependency_attach (DroverDependency *self, DroverWorklist *worklist);

/* Records that the dependent no longer needs the source. Does nothing if that is done, or @self is not needed. */
void drover_dependency_withdraw (DroverDependency *self, DroverWithdrawMode mode, DroverWorklist *worklist);

/* Moves the dependencies of a published future to @worklist. */
void drover_future_take_dependencies_locked (DroverFuture *self, DroverWorklist *worklist);

/* Drops a reference to a promise, unless it is the last. Returns whether it did. If only dependents would be left, none
 * of which can complete the promise, it fails the promise first. */
gboolean drover_promise_try_unref (DroverFuture *self);

/* future.c: sets the final state, wakes the waiters, and adds the dependencies to @worklist. */
void drover_future_publish_deferred (DroverFuture *self, DroverFutureState outcome, DroverWorklist *worklist);

/* Like drover_future_publish (), but adds what follows to @worklist. */
static inline void
drover_future_finish (DroverFuture *self, DroverFutureState outcome, DroverWorklist *worklist)
{
  if (G_UNLIKELY (self->kind == FUTURE_KIND_DERIVED))
    ((DroverDerivedFuture *) self)->ops->finish (self, outcome, worklist);
  else
    drover_future_publish_deferred (self, outcome, worklist);
}

/* future-listener.c */
void drover_future_notify_listeners (DroverFuture *self, DroverWorklist *worklist);

static inline void
drover_worklist_push (DroverWorklist *self, DroverDependency *dependency)
{
  dependency->next = self->ready;
  self->ready = dependency;
}

/* If @self has only a successor whose source has completed, removes it and makes it pending. Returns the reference that
 * its pool's queue would have had, for a worker that runs it directly; or NULL. */
[[nodiscard]] DroverFuture *drover_worklist_take_successor (DroverWorklist *self);

/* The caller holds no lock. */
void drover_worklist_run (DroverWorklist *self);
