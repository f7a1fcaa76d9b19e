/* A task group: task-group.c submits, tracks and cancels its children, and task-group-join.c waits for them.
 *
 * A child is in `deferred` while the group is at its limit, and then in `started`. It leaves them only when its future
 * has been published, so a group in which both are empty has no task that can access its parent's data. Adding a child
 * and setting `is_cancelled` are both under `lock`, so each child is either rejected or cancelled.
 * tests/executor/models/task-group.pml checks this.
 *
 * Each child references the group. No future is published or cancelled while `lock` is held. */

#pragma once

#include "executor/future/dependency-private.h"
#include "executor/pool/hold-private.h"

#include <drover/executor/drover-task-group.h>

typedef struct
{
  DroverDependency dependency; /* on `task`, or on the future that unwraps its result */
  DroverFuture *task;          /* constant */
  DroverTaskGroup *group;      /* constant */
  DroverHold hold;             /* acquired if it was deferred */

  /* Under the group's lock. */
  GList link;
  bool is_started;
  bool is_admitted; /* the pool has taken it, so a waiting thread may run it */
  bool is_ignored;  /* it was rejected under DROVER_SUBMIT_MODE_TRY */
} DroverGroupChild;

struct _DroverTaskGroup
{
  /* Constant. */
  DroverExecutor *executor;
  DroverTaskGroupFlags flags;
  guint max_running; /* G_MAXUINT for no limit */

  GMutex lock;
  GQueue started, deferred; /* of DroverGroupChild */
  GList *scan_start;        /* a link of `started`, or NULL for its end; no earlier child is pending */
  GQueue finished;          /* references to futures, in order of completion */
  GQueue waiters;           /* see task-group-join.c */
  GSList *join_futures;     /* references to the futures to publish once the group is empty */
  GError *error;            /* the first failure that is not a cancellation */
  gboolean has_cancelled_child;
  gboolean is_cancelled;
  gboolean is_starting; /* a thread is starting deferred children; there is only one, which keeps their order */
};

static inline gboolean
drover_task_group_is_empty_locked (DroverTaskGroup *self)
{
  return self->started.length == 0 && self->deferred.length == 0;
}

static inline gboolean
drover_task_group_can_start_locked (DroverTaskGroup *self)
{
  return self->started.length < self->max_running && self->deferred.length == 0 && !self->is_starting;
}

/* task-group-join.c */

/* Waits until a child can start, or the group is cancelled. It releases the lock meanwhile. */
void drover_task_group_wait_for_slot_locked (DroverTaskGroup *self);

/* Wakes the threads that can proceed, and publishes the join futures if the group is empty. */
void drover_task_group_notify_and_unlock (DroverTaskGroup *self, DroverWorklist *worklist);
