/* The encoding of a DroverTask. */

#pragma once

#include "executor/task/task-options-private.h"

#include <drover/executor/drover-task.h>

/* A task's `tag` is its submission time in nanoseconds, with these flags in the low bits. */
enum
{
  TASK_PLAIN = 1 << 0,   /* `notify` destroys `data` */
  TASK_OFFERED = 1 << 1, /* `notify` is called instead of `func` if the task is abandoned */
  TASK_FUTURE = 1 << 2,  /* `data` is a reference to a DroverFuture */
  TASK_LOCAL = 1 << 3,   /* it was pushed to a worker's local queue, and has no sequence number */
  TASK_WRAPPED = 1 << 4, /* with TASK_PLAIN or TASK_OFFERED: `data` is a DroverTaskOptions, which the task owns */
  TASK_FLAGS_MASK = 0x1f,
};

/* Gives @self, which has no future, a copy of @options and the calling thread's task-local values. */
void drover_task_wrap (DroverTask *self, const DroverTaskOptions *options);

/* Undoes drover_task_wrap (). Returns the options for the caller to free, or NULL if @self was not wrapped. */
[[nodiscard]] DroverTaskOptions *drover_task_unwrap (DroverTask *self);

static inline gint64
drover_task_get_submit_time_ns (const DroverTask *self)
{
  return (gint64) (self->tag & ~(guint64) TASK_FLAGS_MASK);
}

/* Calls the `notify` of a copy from drover_task_copy () that will not run, and frees the copy. */
void drover_task_discard (gpointer task);
