#pragma once

#include <drover/executor/drover-executor.h>

G_BEGIN_DECLS

#define DROVER_TYPE_RUNNER (drover_runner_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_DERIVABLE_TYPE (DroverRunner, drover_runner, DROVER, RUNNER, GObject)

/**
 * DroverRunnerClass:
 * @parent_class: the parent class
 * @configure: optional. Applies the pool's settings: before the first task, and then at each change. It may call
 *   drover_runner_set_limit(). Calls do not overlap.
 * @resume: optional. Prepares to run tasks, or fails with an error. It is called before the first task, and before the
 *   first after drover_runner_try_suspend(). The pool's lock is held, so of the pool's functions it may call only
 *   drover_runner_start_thread() and drover_runner_retain().
 * @push: queues a task, and ensures that another thread soon passes it to drover_runner_run(). It cannot fail and must
 *   not block, and many threads may call it at once. Sequence numbers count up from 0 in the order of acceptance, with
 *   no gap, but the calls may arrive out of order.
 * @take_back: removes any one task that has not started, for a forced shutdown, or returns %FALSE if there is none.
 *   Calls do not overlap, but tasks may be pushed and run meanwhile.
 * @stop: optional. The pool is shut down and its last task has finished, so the runner tells its threads to exit,
 *   without waiting for them. It is called once, on any thread, possibly from inside drover_runner_run().
 * @count: optional. Fills in `threads` and `largest_size`. By default, each running task counts as a thread.
 *
 * How a pool's tasks are queued and run. The pool implements everything else: bounds, rejection, futures, timers,
 * counters, thread names and the states of a shutdown.
 *
 * Since: 0.1
 */
struct _DroverRunnerClass
{
  GObjectClass parent_class;

  void (*configure) (DroverRunner *self, DroverThreadPoolProfile *profile);
  gboolean (*resume) (DroverRunner *self, GError **error);
  void (*push) (DroverRunner *self, const DroverTask *task, guint64 sequence);
  gboolean (*take_back) (DroverRunner *self, DroverTask *task);
  void (*stop) (DroverRunner *self);
  void (*count) (DroverRunner *self, DroverExecutorCounters *counters);

  /*< private >*/
  gpointer padding[12];
};

DROVER_AVAILABLE_IN_0_1
void drover_runner_run (DroverRunner *self, const DroverTask *task);
DROVER_AVAILABLE_IN_0_1
void drover_runner_set_limit (DroverRunner *self, gint64 max_tasks, gint64 admission_timeout);
DROVER_AVAILABLE_IN_0_2
void drover_runner_throttle (DroverRunner *self, gint64 max_tasks);
DROVER_AVAILABLE_IN_0_1
const char *drover_runner_get_name (DroverRunner *self);
DROVER_AVAILABLE_IN_0_1
guint64 drover_runner_get_issued (DroverRunner *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_runner_start_thread (DroverRunner *self, DroverTaskFunc func, gpointer data, GError **error);
DROVER_AVAILABLE_IN_0_2
void drover_runner_call_as_creator (DroverRunner *self, DroverTaskFunc func, gpointer data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_runner_try_suspend (DroverRunner *self);
DROVER_AVAILABLE_IN_0_1
void drover_runner_retain (DroverRunner *self);
DROVER_AVAILABLE_IN_0_1
void drover_runner_release (DroverRunner *self);

G_END_DECLS
