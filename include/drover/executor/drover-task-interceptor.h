#pragma once

#include <drover/executor/drover-executor.h>

G_BEGIN_DECLS

#define DROVER_TYPE_TASK_INTERCEPTOR (drover_task_interceptor_get_type ())
DROVER_AVAILABLE_IN_0_2
G_DECLARE_INTERFACE (DroverTaskInterceptor, drover_task_interceptor, DROVER, TASK_INTERCEPTOR, GObject)

/**
 * DroverTaskInterceptorInterface:
 * @parent_iface: the parent interface
 * @before: optional. Called on the thread that is about to call a task's function, with the task's task-local values.
 *   Its result is passed to @after.
 * @after: optional. Called on the same thread once the function has returned, before the task's data is destroyed and
 *   its future completes.
 * @rejected: optional. Called on the submitting thread for a task that the pool did not queue, because it is full or
 *   shut down.
 *
 * Many threads may call the methods at once, and no lock of the pool is held. The arguments are borrowed for the call.
 *
 * Since: 0.2
 */
struct _DroverTaskInterceptorInterface
{
  GTypeInterface parent_iface;

  gpointer (*before) (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task);
  void (*after) (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task, gpointer state,
                 const GError *failure);
  void (*rejected) (DroverTaskInterceptor *self, DroverExecutor *pool, const DroverTask *task, gboolean runs_on_caller);
};

G_END_DECLS
