/* Everything that a pool knows about its manager. */

#pragma once

#include "executor/thread/thread-reaper-private.h"

#include <drover/executor/drover-executor.h>

/* The first argument of each function is the owner's `object`. */
typedef struct
{
  /* `busy_count` has dropped to 0. No lock is held. */
  void (*on_none_busy) (gpointer object);

  /* A task has found a pool full, and the monitor is not yet polling that pool. The pool's lock is held. */
  void (*on_saturated) (gpointer object);

  /* @pool has terminated. Returns a promise for the caller to complete after the pool's own, and unref; or NULL. */
  DroverFuture *(*on_terminated) (gpointer object, DroverExecutor *pool);

  /* Returns the id of @pool, which is unique among the owner's pools. */
  const char *(*get_pool_id) (gpointer object, DroverExecutor *pool);
} DroverPoolOwnerOps;

/* Embedded in the manager, and shared by its pools. */
typedef struct
{
  /* Constant. */
  gpointer object; /* the manager; each pool holds a reference to it */
  const DroverPoolOwnerOps *ops;

  _Atomic int busy_count; /* sequentially consistent: the draining pools that are not quiescent; see manager-drain.c */
  DroverThreadReaper reaper;
} DroverPoolOwner;

/* Embedded in each pool. Only the owner accesses it, under its own lock. */
typedef struct
{
  GList link;           /* in the owner's list of pools; `data` is NULL until the pool is added */
  gboolean is_in_drain; /* a drain waits for this pool to terminate */
  char *id;             /* NULL until it is first requested, and then constant; freed with the pool */
} DroverPoolOwnerEntry;

/* Returns whether `busy_count` is 0 afterwards. If so, the caller calls `on_none_busy` once it holds no lock. */
static inline gboolean
drover_pool_owner_add_busy (DroverPoolOwner *self, int delta)
{
  return atomic_fetch_add (&self->busy_count, delta) + delta == 0;
}

/* executor.c: returns whether the calling thread is inside a task of any pool of @self. */
gboolean drover_pool_owner_owns_current_thread (DroverPoolOwner *self);
