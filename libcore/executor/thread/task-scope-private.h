/* The record of a running task, through which a cancellation reaches the task's thread.
 *
 * A scope is registered with its pool and its future only when the task first waits or asks for its GCancellable, so
 * other tasks pay nothing for cancellation.
 *
 * A canceller sets a flag (the registry's `is_cancelled`, or the future's FUTURE_INTERRUPTED), and then takes the lock
 * of that registry or future to interrupt the registered scopes. A task registers under the same locks, and then reads
 * the flags. So at least one side sees the other. */

#pragma once

#include "executor/task/task-local-private.h"
#include "thread-private.h"

/* Every task that waits on a virtual thread registers, so the registry is sharded by CPU. */
constexpr guint TASK_SCOPE_SHARD_COUNT = 8;

typedef struct
{
  GMutex lock;
  GQueue scopes;
  CACHE_LINE_PADDING;
} DroverTaskScopeShard;

/* The operations on a scope's `future`, which is opaque in this directory. */
typedef struct
{
  void (*set_scope) (gpointer future, DroverTaskScope *scope); /* NULL unregisters */
  gboolean (*is_interrupted) (gpointer future);
} DroverTaskScopeHooks;

/* The registered scopes of one pool. Embedded in the pool; zero it and set `hooks` to initialize it. */
typedef struct
{
  const DroverTaskScopeHooks *hooks; /* constant */
  _Atomic gboolean is_cancelled;     /* sequentially consistent */
  CACHE_LINE_PADDING;
  DroverTaskScopeShard shards[TASK_SCOPE_SHARD_COUNT];
} DroverTaskScopeRegistry;

/* Lives on the stack of the thread that runs the task. Scopes nest when one task runs another, as under CallerRuns. */
struct _DroverTaskScope
{
  DroverTaskScope *outer;
  gpointer outer_work;
  DroverThread *thread;
  DroverTaskScopeRegistry *registry; /* of the task's pool */
  gpointer future;                   /* the task's DroverFuture; or NULL */
  DroverTaskScopeShard *shard;       /* NULL unless the scope is registered */
  GList link;                        /* in `shard`, under its lock */
  GCancellable
      *_Atomic cancellable; /* created on first use; other threads read it under the shard's or future's lock */

  /* For dumps; see task-sampler.c. */
  gpointer func;        /* NULL between tasks, and in a scope that a dump omits */
  gint64 start_time_ns; /* on the monotonic clock */
  const char *name;     /* from the task's options; or NULL */

  _Atomic gboolean has_seen_shutdown; /* relaxed: the task was told of a forced shutdown, and so is registered */

  /* Not adjacent to `outer`: GCC would read both with one vector load, which stalls on the preceding stores. */
  const char *outer_label;
  DroverTaskLocals *outer_locals;

  /* For stolen work: the scope of the parallel call, whose cancellation also cancels this one; otherwise NULL. It
   * belongs to another thread, is registered, and outlives this scope. */
  DroverTaskScope *parent;
  gulong parent_handler_id; /* connected to the cancellable of `parent` while this scope is registered; or 0 */
};

static inline DroverTaskScope *
drover_task_scope_get_current (void)
{
  return drover_current_thread != NULL ? drover_current_thread->scope : NULL;
}

static inline void
drover_task_scope_enter (DroverTaskScope *self, DroverThread *thread, DroverTaskScopeRegistry *registry)
{
  *self = (DroverTaskScope) {
    .outer = thread->scope,
    .outer_label = thread->label,
    .outer_work = thread->work,
    .outer_locals = thread->locals,
    .thread = thread,
    .registry = registry,
  };
  thread->scope = self;
  thread->locals = NULL;
}

/* Does nothing if the scope is already registered. */
void drover_task_scope_register (DroverTaskScope *self);
void drover_task_scope_unregister (DroverTaskScope *self);
gboolean drover_task_scope_is_cancelled (DroverTaskScope *self);

/* Unparks the scope's thread. Returns a reference to the cancellable, for the caller to cancel after unlocking; or
 * NULL. */
[[nodiscard]] GCancellable *drover_task_scope_interrupt (DroverTaskScope *self);

/* Returns whether a forced shutdown has ended a wait of the running task, or has otherwise reached it. */
static inline gboolean
drover_task_scope_was_abandoned (DroverTaskScope *self)
{
  return G_UNLIKELY (self->shard != NULL)
         && (load_relaxed (&self->has_seen_shutdown)
             || (load_relaxed (&self->cancellable) != NULL && atomic_load (&self->registry->is_cancelled)));
}

/* Registers the scope of a virtual thread that is about to leave its carrier, so that a dump can still find it. */
static inline void
drover_thread_prepare_to_switch (DroverThread *thread)
{
  if (thread->ops != NULL && thread->scope != NULL && thread->scope->shard == NULL)
    drover_task_scope_register (thread->scope);
}

/* Ends one task. The scope can then be reused for the next. */
static inline void
drover_task_scope_reset (DroverTaskScope *self)
{
  if (G_UNLIKELY (self->shard != NULL))
    drover_task_scope_unregister (self);
  if (G_UNLIKELY (self->thread->locals != NULL))
    drover_task_locals_leave (NULL);
  self->thread->label = self->outer_label;
  self->thread->work = self->outer_work;
}

static inline void
drover_task_scope_leave (DroverTaskScope *self)
{
  drover_task_scope_reset (self);
  self->thread->scope = self->outer;
  self->thread->locals = self->outer_locals;
}

/* Cancels every task of the pool that is running, or that starts later. */
void drover_task_scope_registry_cancel (DroverTaskScopeRegistry *self);
