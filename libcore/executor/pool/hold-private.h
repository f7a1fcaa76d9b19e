/* Holds: how a shutdown learns of accepted work that is in no pool's queue, such as a continuation that waits for its
 * source.
 *
 * While a pool has a hold, the pool is referenced and is included in its manager's `busy_count`, so a drain does not
 * shut any pool down. A thread that has entered a hold may submit to the manager's draining pools, as a task may.
 *
 * A future knows its pool only by an address, which dangles once the pool has terminated. So the live pools are in a
 * process-wide table, and the address is dereferenced only after it has been found there.
 *
 * Lock order: a task group's, the table's, the pool's. */

#pragma once

#include "executor-private.h"

typedef enum : guint8
{
  HOLD_QUEUE,        /* `future` will be queued on the pool, so the pool does not terminate even if it is shut down */
  HOLD_CONTINUATION, /* `future` continues a task of the pool, inline or in a main context */
  HOLD_CALLBACK,     /* a DroverCallbackHold */
} DroverHoldKind;

typedef struct _DroverHoldSet DroverHoldSet;

/* Zero it to initialize it. One thread at a time acquires, enters or releases it. */
typedef struct _DroverHold
{
  struct _DroverHold *older, *newer; /* under the table's lock */
  DroverHoldSet *set;                /* NULL unless it is acquired */
  DroverFuture *future;              /* constant while it is acquired; kept alive by the holder */
  DroverHoldKind kind;               /* constant while it is acquired */
  bool is_reported;                  /* under the table's lock */
} DroverHold;

/* The hold of a GAsyncReadyCallback that waits for `hold.future`. */
typedef struct
{
  DroverHold hold;
  GAsyncReadyCallback callback;
  gpointer user_data;
} DroverCallbackHold;

/* Called when a pool is created, and when it terminates. */
void drover_holds_register_pool (DroverExecutor *pool);
void drover_holds_unregister_pool (DroverExecutor *pool);

/* Acquires a HOLD_QUEUE. Fails if the pool would reject a task from the calling thread, except that a draining pool
 * accepts a future that @continues_accepted_work. */
gboolean drover_hold_acquire_queue (DroverHold *self, DroverExecutor *pool, DroverFuture *future,
                                    gboolean continues_accepted_work, GError **error);

/* Acquires a hold on the pool of @future. Fails if @future has no pool, or its pool has terminated. */
gboolean drover_hold_try_acquire (DroverHold *self, DroverHoldKind kind, DroverFuture *future);

/* Does nothing unless the hold is acquired. The caller holds no lock. */
void drover_hold_release (DroverHold *self);

/* These add and remove a pending count, for a caller that has a HOLD_QUEUE on @pool when it adds it. Only the removal
 * of the last takes a lock. */
static inline void
drover_holds_add_pending (DroverExecutor *pool)
{
  drover_executor_add_pending_from_worker (pool);
}

void drover_holds_remove_pending (DroverExecutor *pool);

/* Marks the calling thread as running the work of @self. Returns the value for drover_hold_leave (). */
[[nodiscard]] static inline DroverHold *
drover_hold_enter (DroverHold *self)
{
  DroverThread *thread =
      G_LIKELY (drover_current_thread != NULL) ? drover_current_thread : drover_thread_get_current ();
  DroverHold *outer = thread->hold;

  if (self->set != NULL)
    thread->hold = self;
  return outer;
}

static inline void
drover_hold_leave (DroverHold *outer)
{
  drover_current_thread->hold = outer;
}

/* Returns whether the calling thread has entered a hold on a pool of @owner. */
gboolean drover_hold_is_entered (DroverPoolOwner *owner);

/* Called by a thread that begins a drain, which must not wait for that thread. Releases the hold that it has
 * entered. */
void drover_hold_release_entered (void);

/* Records that a callback of the calling thread waits in @context. */
void drover_holds_record_context (GMainContext *context);

/* Makes the calling thread's waits dispatch its thread-default main context, if it has recorded that context. */
void drover_holds_bind_recorded_context (void);

/* For a forced shutdown, once the queued tasks have been abandoned. Cancels each chain that has a HOLD_QUEUE on @pool,
 * or any hold if @includes_all_kinds, and adds one DroverTask for each to @report. */
void drover_holds_abandon (DroverExecutor *pool, gboolean includes_all_kinds, GPtrArray *report);
