#pragma once

#include <drover/executor/drover-runner.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

/* The result of a queue's `pop`. */
typedef int DroverPop;
#define DROVER_POP_EMPTY 0     /* No task can be taken now. */
#define DROVER_POP_TAKEN 1     /* The task has been filled in. */
#define DROVER_POP_CONTENDED 2 /* Another worker took the task first. The runner backs off, and retries. */

/*
 * A queue for drover_thread_runner_new(), which supplies the kernel threads. An array under a mutex is sufficient. No
 * function may block for long or call into the pool. Each may run on many threads at once, each with its own `worker`.
 */
typedef struct
{
  /* Adds a task, as the `push` of DroverRunnerClass does. */
  void (*push) (gpointer queue, const DroverTask *task, guint64 sequence);

  /* Takes the next task. */
  DroverPop (*pop) (gpointer queue, gpointer worker, DroverTask *task);

  /* Returns whether any task has not been popped. `submitted_count` tasks have been accepted, but the latest pushes may
   * not have completed. A queue under a lock may ignore those; a lock-free one must count them, because its push is not
   * ordered with the runner's check for parked workers. */
  gboolean (*has_pending) (gpointer queue, guint64 submitted_count);

  void (*free) (gpointer queue);

  /* Optional. Creates the `worker` argument of the other functions. One thread uses it at a time, and the queue frees
   * it. It is called on whichever thread starts the worker, usually a submitter; to initialize the worker's own thread,
   * use `on_thread_start` of DroverThreadPoolFactoryInterface. */
  gpointer (*add_worker) (gpointer queue);

  /* Optional. The worker is about to park, so the queue may release unused memory. */
  void (*rest) (gpointer queue, gpointer worker);

  /* Optional, as a pair: a per-worker LIFO queue for the tasks that the worker's own tasks submit. `pop` takes from it,
   * and steals from those of other workers. `push_local` fails if it already holds `capacity` tasks. Otherwise it
   * publishes the task with a sequentially consistent store, which `has_pending` must read with a sequentially
   * consistent load. With these, a worker that waits for a future of its pool runs that task itself if it has not
   * started. */
  gboolean (*push_local) (gpointer queue, gpointer worker, const DroverTask *task, guint capacity);
  gboolean (*pop_local) (gpointer queue, gpointer worker, DroverTask *task);

  /* Optional. Receives the pool's settings: before the first task, and then at each change. Calls do not overlap. */
  void (*configure) (gpointer queue, DroverThreadPoolProfile *profile);

  gpointer padding[7];
} DroverQueueOps;

DROVER_AVAILABLE_IN_0_1
DroverRunner *drover_thread_runner_new (const DroverQueueOps *ops, gpointer queue, gboolean prestart);

#endif

G_END_DECLS
