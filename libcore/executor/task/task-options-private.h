/* The representation of DroverTaskOptions. An accepted task owns a constant copy, which also has its locals. */

#pragma once

#include "task-local-private.h"

#include <drover/executor/drover-task-options.h>

struct _DroverTaskOptions
{
  char *name; /* a GRefString, or NULL */
  char *key;  /* a GRefString, or NULL */
  gint64 deadline;
  int priority;
  DroverSubmitMode submit_mode;
  DroverTaskLocals *locals; /* only in a copy from drover_task_options_capture () */
  gpointer task_data;       /* only in the copy of drover_task_wrap (), which takes the place of the task's `data` */
};

/* Returns whether a task that is submitted now with @options, which may be NULL, has anything to carry. */
static inline gboolean
drover_task_options_is_needed (const DroverTaskOptions *options)
{
  return G_UNLIKELY (options != NULL || drover_task_locals_peek () != NULL);
}

/* Copies @options, or the defaults if it is NULL, and adds the calling thread's task-local values. */
[[nodiscard]] DroverTaskOptions *drover_task_options_capture (const DroverTaskOptions *options);

/* Fails with G_IO_ERROR_TIMED_OUT if the deadline has passed. */
gboolean drover_task_options_check_deadline (const DroverTaskOptions *self, GError **error);
