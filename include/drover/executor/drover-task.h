#pragma once

#include <drover/executor/drover-task-options.h>

G_BEGIN_DECLS

/**
 * DroverTaskFunc:
 * @data: (closure): the data given with the task
 *
 * A task with no result.
 *
 * Since: 0.1
 */
typedef void (*DroverTaskFunc) (gpointer data);

/**
 * DroverCallFunc:
 * @data: (closure): the data given with the task
 * @error: (out) (optional): where a failure is reported
 *
 * A task with a result. It has failed if it sets @error.
 *
 * Returns: (nullable): the result, which the task's future stores, and frees if it was given a `free_result` function
 *
 * Since: 0.1
 */
typedef gpointer (*DroverCallFunc) (gpointer data, GError **error);

/**
 * DroverAttemptFunc:
 * @data: (closure): the data given with the task
 * @error: where the cause of a failure may be reported
 *
 * A task that succeeds or fails. In a language binding, an exception makes it return %FALSE.
 *
 * Returns: whether it succeeded
 *
 * Since: 0.1
 */
typedef gboolean (*DroverAttemptFunc) (gpointer data, GError **error);

/**
 * DroverPlacement:
 * @DROVER_PLACEMENT_ANYWHERE: on whatever thread the pool supplies
 * @DROVER_PLACEMENT_PLATFORM_THREAD: never on a virtual thread's stack, as an interpreter's callback requires
 * @DROVER_PLACEMENT_MAIN_CONTEXT: in the submitter's thread-default main context, as a single-threaded language
 *   requires. The task is still queued and occupies a thread of the pool, and the submitter's waits dispatch that
 *   context.
 *
 * The thread affinity of a task. It applies whatever the pool's factory and rejection policy.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_PLACEMENT_ANYWHERE,
  DROVER_PLACEMENT_PLATFORM_THREAD,
  DROVER_PLACEMENT_MAIN_CONTEXT,
} DroverPlacement;

/**
 * DroverTask:
 * @tag: opaque to a runner, but never 0, so a queue may use this word to mark a slot as filled
 *
 * A task that a pool has accepted: a plain value of four words, so that a queue can hold it without allocating. Its
 * size is fixed, with no reserved padding, because queues store it inline and two fit in a cache line.
 * A #DroverRunner may copy it freely, and must pass exactly one copy on, to drover_runner_run() or from `take_back`.
 *
 * Since: 0.1
 */
typedef struct
{
  /*< private >*/
  gpointer func;
  gpointer data;
  gpointer notify;

  /*< public >*/
  guint64 tag;
} DroverTask;

#define DROVER_TYPE_TASK (drover_task_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_task_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverTask *drover_task_copy (const DroverTask *self);
DROVER_AVAILABLE_IN_0_1
void drover_task_free (DroverTask *self);
DROVER_AVAILABLE_IN_0_1
GCallback drover_task_get_func (const DroverTask *self);
DROVER_AVAILABLE_IN_0_1
gpointer drover_task_get_data (const DroverTask *self);
DROVER_AVAILABLE_IN_0_2
const DroverTaskOptions *drover_task_get_options (const DroverTask *self);

G_END_DECLS
