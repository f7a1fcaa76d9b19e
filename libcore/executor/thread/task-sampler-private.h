/* Finds the running and parked tasks of a pool, for a dump. */

#pragma once

#include "executor/task/task-info-private.h"
#include "task-scope-private.h"

extern thread_local gboolean drover_is_thread_sampled __attribute__ ((tls_model ("initial-exec"))) G_GNUC_INTERNAL;

void drover_task_sampler_add_thread (void);

/* Makes the tasks that the calling kernel thread runs visible to dumps, until it exits. */
static inline void
drover_task_sampler_ensure_thread (void)
{
  if (G_UNLIKELY (!drover_is_thread_sampled))
    drover_task_sampler_add_thread ();
}

/* Appends a DroverTaskInfo to @tasks for each task of @registry that has started and not finished. */
void drover_task_sampler_list_tasks (DroverTaskScopeRegistry *registry, const char *pool_name, GPtrArray *tasks);
