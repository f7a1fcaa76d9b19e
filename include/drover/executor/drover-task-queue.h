#pragma once

#include <drover/executor/drover-runner.h>

G_BEGIN_DECLS

#define DROVER_TYPE_TASK_QUEUE (drover_task_queue_get_type ())
DROVER_AVAILABLE_IN_0_2
G_DECLARE_DERIVABLE_TYPE (DroverTaskQueue, drover_task_queue, DROVER, TASK_QUEUE, GObject)

/**
 * DroverTaskQueueClass:
 * @parent_class: the parent class
 * @configure: optional. Receives the pool's settings: before the first task, and then at each change.
 * @push: records the sequence number of a task. Sequence numbers count up from 0 in the order of acceptance, but those
 *   of different submitters may arrive out of order.
 * @pop: removes and returns the sequence number of the task to run next. It is called only if the queue has one.
 *
 * The methods are called under one lock, on submitting threads and on workers. They must not block or call the pool.
 *
 * Since: 0.2
 */
struct _DroverTaskQueueClass
{
  GObjectClass parent_class;

  void (*configure) (DroverTaskQueue *self, DroverThreadPoolProfile *profile);
  void (*push) (DroverTaskQueue *self, guint64 sequence, const DroverTaskOptions *options);
  guint64 (*pop) (DroverTaskQueue *self);

  /*< private >*/
  gpointer padding[8];
};

DROVER_AVAILABLE_IN_0_2
DroverRunner *drover_task_queue_create_runner (DroverTaskQueue *self);

G_END_DECLS
