#pragma once

#include <drover/executor/drover-continuation.h>

G_BEGIN_DECLS

/**
 * DroverTaskGroupFlags:
 * @DROVER_TASK_GROUP_DEFAULT: the first failure cancels the group, and each result is kept for
 *   drover_task_group_wait_next()
 * @DROVER_TASK_GROUP_COLLECT_ERRORS: a failure does not cancel the other tasks
 * @DROVER_TASK_GROUP_DISCARD_RESULTS: the group forgets each task when it ends, so a long-lived group does not grow
 *
 * How a task group treats the tasks that end.
 *
 * Since: 0.2
 */
typedef enum /*< flags >*/
{
  DROVER_TASK_GROUP_DEFAULT = 0,
  DROVER_TASK_GROUP_COLLECT_ERRORS = 1 << 0,
  DROVER_TASK_GROUP_DISCARD_RESULTS = 1 << 1,
} DroverTaskGroupFlags;

typedef struct _DroverTaskGroup DroverTaskGroup;

#define DROVER_TYPE_TASK_GROUP (drover_task_group_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_task_group_get_type (void);

DROVER_AVAILABLE_IN_0_2
DroverTaskGroup *drover_task_group_new (DroverExecutor *executor, DroverTaskGroupFlags flags,
                                        guint max_running) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverTaskGroup *drover_task_group_ref (DroverTaskGroup *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_group_unref (DroverTaskGroup *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_group_close (DroverTaskGroup *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_group_close_and_unref (DroverTaskGroup *self);

DROVER_AVAILABLE_IN_0_2
gboolean drover_task_group_submit (DroverTaskGroup *self, DroverCallFunc func, gpointer data, GDestroyNotify destroy,
                                   GError **error);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_task_group_submit_full (DroverTaskGroup *self, const DroverTaskOptions *options,
                                             DroverCallFunc func, gpointer data, GDestroyNotify destroy,
                                             GDestroyNotify free_result, GError **error) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_task_group_compute (DroverTaskGroup *self, DroverPlacement placement,
                                         const DroverTaskOptions *options, DroverComputeFunc func, gpointer data,
                                         GDestroyNotify destroy, GError **error) G_GNUC_WARN_UNUSED_RESULT;

DROVER_AVAILABLE_IN_0_2
void drover_task_group_cancel (DroverTaskGroup *self);
DROVER_AVAILABLE_IN_0_2
gboolean drover_task_group_is_cancelled (DroverTaskGroup *self);

DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_task_group_wait_next (DroverTaskGroup *self, gint64 timeout, GCancellable *cancellable,
                                           GError **error) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
gboolean drover_task_group_join (DroverTaskGroup *self, gint64 timeout, GCancellable *cancellable, GError **error);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_task_group_join_future (DroverTaskGroup *self) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
void drover_task_group_join_async (DroverTaskGroup *self, GCancellable *cancellable, GAsyncReadyCallback callback,
                                   gpointer user_data);
DROVER_AVAILABLE_IN_0_2
gboolean drover_task_group_join_finish (DroverTaskGroup *self, GAsyncResult *result, GError **error);

/* Leaving the scope of a g_autoptr (DroverTaskGroup) cancels the group's tasks and waits for them. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverTaskGroup, drover_task_group_close_and_unref)

G_END_DECLS
