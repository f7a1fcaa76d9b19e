/* Keeps the methods of a runner that is written in an interpreted language off the stacks of virtual threads.
 *
 * An interpreter keeps its state per kernel thread and assumes a large stack, so it must not run on a virtual thread.
 * But a pool calls its runner's methods on whichever thread submits a task. tests/executor/runner-guard.c tests
 * this. */

#pragma once

#include <drover/executor/drover-runner.h>

/* Returns the methods through which a pool must call @runner.
 *
 * For a compiled runner that is its own class, so there is no cost. Otherwise it is a table of wrappers, none of them
 * NULL. On a kernel thread a wrapper calls the method directly. On a virtual thread it calls the method on a new kernel
 * thread, and blocks the carrier until that returns. If no thread can be started, `resume` fails, and the others
 * retry. */
const DroverRunnerClass *drover_runner_get_guarded_methods (DroverRunner *runner);

/* Returns whether any of @functions, which may be NULL, is implemented in an interpreted language. */
gboolean drover_has_interpreted_function (const gpointer *functions, gsize count);

/* Declares that the compiled methods of @runner, which no pool uses yet, call interpreted code. */
void drover_runner_mark_interpreted (DroverRunner *runner);
