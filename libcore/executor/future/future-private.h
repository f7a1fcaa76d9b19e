/* The representation of a future, and the hooks through which it calls its pool. See future.c for the state machine. */

#pragma once

#include "executor/task/task-options-private.h"
#include "executor/thread/task-scope-private.h"
#include "task-private.h"

#include <drover/executor/drover-future.h>
#include <internal/tsan.h>

typedef struct _DroverDependency DroverDependency;

/* A future's `state` is one phase, plus flags that stay set until it is published. The phases are the values of
 * DroverFutureState, and these: */
enum
{
  FUTURE_SCHEDULED = DROVER_FUTURE_STATE_CANCELLED + 1, /* in its pool's timer queue */
  FUTURE_CANCELLING,                                    /* will not run, and is about to be published as cancelled */
  FUTURE_WAITING,                                       /* waits for another future, or for a slot in its task group */
  FUTURE_PHASE_MASK = 0x0f,

  FUTURE_HAS_LISTENERS = 0x10,   /* a listener or a dependency has been attached under the lock at some time */
  FUTURE_INTERRUPTED = 0x20,     /* was cancelled while running, or while it waited for another future */
  FUTURE_HAS_FIRST = 0x40,       /* `first_dependency` is attached */
  FUTURE_FIRST_IS_NEEDED = 0x80, /* the `is_needed` of that dependency */
  FUTURE_HAS_SUCCESSOR = 0x100,  /* a hint that it has `is_successor` */
};

/* The type of a future's `func`. */
typedef enum
{
  SIGNATURE_TASK,         /* DroverTaskFunc */
  SIGNATURE_CALL,         /* DroverCallFunc */
  SIGNATURE_ATTEMPT,      /* DroverAttemptFunc */
  SIGNATURE_CONTINUATION, /* see drover_future_call_continuation () */
} DroverSignature;

typedef enum : guint8
{
  FUTURE_KIND_TASK,
  FUTURE_KIND_PROMISE,
  FUTURE_KIND_DERIVED, /* see dependency-private.h */
} DroverFutureKind;

/* Whether a pending future counts against its pool's bound. While it is FUTURE_SLOT_HELD, the pool is alive. */
enum
{
  FUTURE_SLOT_NONE,
  FUTURE_SLOT_HELD,
  FUTURE_SLOT_RELEASED, /* it was cancelled, and the pool has not yet discarded it */
};

/* Embedded in the pool that accepted a future. */
typedef struct
{
  /* Removes a future that the caller has moved from FUTURE_SCHEDULED to FUTURE_CANCELLING from the timer queue, and
   * transfers the queue's reference to the caller. NULL in a pool without timers. */
  void (*remove_timer) (DroverFuture *future);

  /* Frees the queue slot of a future that the caller has moved from pending to FUTURE_CANCELLING. The caller holds the
   * future's lock, which this releases, and its `slot_state` is FUTURE_SLOT_HELD. */
  void (*release_slot_and_unlock) (DroverFuture *future);
} DroverFutureOwner;

/* The first member of a DroverThread's `worker`. */
typedef struct
{
  /* Runs the task of @future, which the thread is about to wait for, if it is pending in the worker's own pool. Returns
   * whether it did. */
  gboolean (*try_run) (gpointer worker, DroverFuture *future);
} DroverFutureHelper;

/* Allocated only for a task that is periodic, runs in a main context, or has options or task-local values. */
typedef struct
{
  GMainContext *context;      /* constant */
  DroverTaskOptions *options; /* constant; from drover_task_options_capture (), or NULL */
  gint64 due_time_ns;         /* accessed only by the thread that runs the task */
  gint64 period_ns;           /* constant */
} DroverFutureExtra;

struct _DroverFuture
{
  _Atomic guint ref_count; /* each decrement is a release, and the last is an acquire */
  _Atomic guint state;     /* sequentially consistent */
  union
  {
    guint32 timer_index;    /* under the timer queue's lock */
    guint dependency_count; /* of a promise; under `lock` */
  };

  /* Constant. */
  guint16 slab_slot;        /* its index in its slab, plus 1; 0 if it is from drover_block_alloc () */
  guint16 generation : 10;  /* the low bits of the fork generation */
  guint16 placement : 2;    /* DroverPlacement */
  guint16 repeat : 2;       /* DroverRepeat */
  guint16 signature : 2;    /* DroverSignature */
  DroverFutureOwner *owner; /* NULL for a promise; may dangle once the future is published */
  DroverFutureExtra *extra; /* or NULL */
  gpointer func;            /* NULL for a promise; cleared after the last run of a periodic task */
  GDestroyNotify destroy;
  GDestroyNotify free_result;

  /* Owned by the thread that moved the future to running or cancelling. Constant once it is published. */
  union
  {
    gpointer data;
    gpointer result;
  };
  GError *error;

  DroverDependency *_Atomic first_dependency; /* set once, and never in a promise; FUTURE_HAS_FIRST publishes it */

  GMutex lock;
  GList *listeners;               /* under `lock`; each link is owned by its DroverFutureListener */
  DroverDependency *dependencies; /* under `lock`; newest first */
  DroverTaskScope *scope;         /* under `lock`; set while the running task is registered for cancellation */

  _Atomic guint8 slot_state; /* relaxed; see executor-cancel.c */
  bool was_abandoned;        /* the pool's; accessed only by the thread that runs the task */
  DroverFutureKind kind;     /* constant */
  bool takes_result;         /* constant; a continuation's function takes its source's result, and not the source */
  guint needed_count;        /* under `lock`; the number of `dependencies` with `is_needed` */
};

/* For the DroverTaskScopeRegistry of every pool. */
extern const DroverTaskScopeHooks drover_future_scope_hooks G_GNUC_INTERNAL;

static inline guint
drover_future_get_phase (DroverFuture *self)
{
  return atomic_load (&self->state) & FUTURE_PHASE_MASK;
}

static inline gboolean
drover_phase_is_final (guint phase)
{
  return phase >= DROVER_FUTURE_STATE_COMPLETED && phase <= DROVER_FUTURE_STATE_CANCELLED;
}

static inline gboolean
drover_future_is_published (DroverFuture *self)
{
  return drover_phase_is_final (drover_future_get_phase (self));
}

/* Returns whether the task has been prevented from running. */
static inline gboolean
drover_future_was_cancelled (DroverFuture *self)
{
  guint phase = drover_future_get_phase (self);

  return phase == FUTURE_CANCELLING || phase == DROVER_FUTURE_STATE_CANCELLED;
}

static inline gboolean
drover_future_is_periodic (DroverFuture *self)
{
  return self->repeat != 0;
}

static inline const DroverTaskOptions *
drover_future_get_options (DroverFuture *self)
{
  return G_UNLIKELY (self->extra != NULL) ? self->extra->options : NULL;
}

/* Gives a new future a copy of @options, which may be NULL, and the calling thread's task-local values. */
static inline void
drover_future_capture_options (DroverFuture *self, const DroverTaskOptions *options)
{
  if (!drover_task_options_is_needed (options))
    return;

  if (self->extra == NULL)
    self->extra = g_new0 (DroverFutureExtra, 1);
  self->extra->options = drover_task_options_capture (options);
}

/* Allocates an uninitialized future on the heap. See also slab-private.h. */
[[nodiscard]] DroverFuture *drover_future_allocate (void);

/* Initializes @self with two references: one for the caller, and one for its task or timer. Returns @self. */
DroverFuture *drover_future_init (DroverFuture *self, DroverFutureOwner *owner, DroverPlacement placement,
                                  gpointer func, gpointer data, GDestroyNotify destroy);

/* Changes the phase from @from to @to. Fails if the future is in another phase, or has been interrupted. */
gboolean drover_future_try_transition (DroverFuture *self, guint from, guint to);

/* Sets the final state, wakes the waiters, and runs the inline continuations. The caller holds no lock. */
void drover_future_publish (DroverFuture *self, DroverFutureState outcome);

/* Calls a function of SIGNATURE_CONTINUATION, and returns its result. */
gpointer drover_future_call_continuation (DroverFuture *self);

/* The two halves of cancelling a task. The first changes the state, and returns the previous phase. It takes no
 * lock. The second returns whether the task was prevented from starting. */
guint drover_future_begin_cancel (DroverFuture *self);
gboolean drover_future_end_cancel (DroverFuture *self, guint previous_phase);

/* Destroys the data of a function that will not run, on a thread that its placement allows. */
void drover_future_destroy_data (DroverFuture *self);

/* Destroys the task's data and publishes a future that the caller has moved to FUTURE_CANCELLING. */
void drover_future_finish_cancellation (DroverFuture *self);

/* The function of a timer that only measures a timeout. The timer thread completes such a timer itself. */
void drover_future_expire_timeout (gpointer data);

/* Fails if the future was created before a fork (). */
gboolean drover_future_check_generation (DroverFuture *self, GError **error);

/* future-result.c: returns the future that frees the result of @self, which is done. */
DroverFuture *drover_future_get_result_owner (DroverFuture *self);

/* future-async.c: takes ownership of @task, and returns TRUE from it once the promise is completed. */
void drover_future_await_promise (DroverFuture *self, gint64 timeout, GTask *task);
