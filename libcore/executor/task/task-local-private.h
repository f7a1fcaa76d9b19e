/* Carries task-local values from the thread that creates work to the thread that runs it:
 *
 *   work->locals = drover_task_locals_capture ();
 *   ...
 *   DroverTaskLocals *previous = drover_task_locals_enter (work->locals);
 *   work->func (work->data);
 *   drover_task_locals_leave (previous);
 *   drover_task_locals_unref (work->locals);
 *
 * A DroverTaskLocals is an immutable, reference-counted set of values. NULL is the empty set, and is valid everywhere.
 * A pool's submit functions do this themselves. */

#pragma once

#include "executor/thread/thread-private.h"

#include <drover/executor/drover-task-local.h>

DroverTaskLocals *drover_task_locals_ref (DroverTaskLocals *self);
void drover_task_locals_unref (DroverTaskLocals *self);

/* Returns the calling thread's values, which are valid until it sets one or its task ends. */
static inline DroverTaskLocals *
drover_task_locals_peek (void)
{
  return drover_current_thread != NULL ? drover_current_thread->locals : NULL;
}

/* Returns a reference to the calling thread's values. */
[[nodiscard]] static inline DroverTaskLocals *
drover_task_locals_capture (void)
{
  DroverTaskLocals *locals = drover_task_locals_peek ();

  return G_UNLIKELY (locals != NULL) ? drover_task_locals_ref (locals) : NULL;
}

/* Makes @locals the calling thread's values. Returns the previous ones, for drover_task_locals_leave (). */
[[nodiscard]] static inline DroverTaskLocals *
drover_task_locals_enter (DroverTaskLocals *locals)
{
  DroverThread *thread =
      G_LIKELY (drover_current_thread != NULL) ? drover_current_thread : drover_thread_get_current ();
  DroverTaskLocals *previous = thread->locals;

  thread->locals = G_UNLIKELY (locals != NULL) ? drover_task_locals_ref (locals) : NULL;
  return previous;
}

/* Drops the calling thread's values, including any that it has set since, and restores @previous. */
static inline void
drover_task_locals_leave (DroverTaskLocals *previous)
{
  DroverThread *thread = drover_current_thread;
  DroverTaskLocals *locals = thread->locals;

  thread->locals = previous;
  if (G_UNLIKELY (locals != NULL))
    drover_task_locals_unref (locals);
}
