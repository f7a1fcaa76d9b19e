#pragma once

#include <drover/executor/drover-bindings.h>
#include <drover/executor/drover-executor.h>

G_BEGIN_DECLS

/**
 * DroverRepeat:
 * @DROVER_REPEAT_NEVER: the task runs once
 * @DROVER_REPEAT_FIXED_RATE: each run is due one period after the previous one was due; late runs catch up, one at a
 *   time
 * @DROVER_REPEAT_FIXED_DELAY: each run is due one period after the previous one finished
 *
 * Whether and how a scheduled task repeats.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_REPEAT_NEVER,
  DROVER_REPEAT_FIXED_RATE,
  DROVER_REPEAT_FIXED_DELAY,
} DroverRepeat;

#define DROVER_TYPE_SCHEDULED_EXECUTOR (drover_scheduled_executor_get_type ())
#define DROVER_SCHEDULED_EXECUTOR(object)                                                                              \
  (G_TYPE_CHECK_INSTANCE_CAST ((object), DROVER_TYPE_SCHEDULED_EXECUTOR, DroverScheduledExecutor))
#define DROVER_IS_SCHEDULED_EXECUTOR(object) (G_TYPE_CHECK_INSTANCE_TYPE ((object), DROVER_TYPE_SCHEDULED_EXECUTOR))

typedef struct _DroverScheduledExecutorClass DroverScheduledExecutorClass;

DROVER_AVAILABLE_IN_0_1
GType drover_scheduled_executor_get_type (void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverScheduledExecutor, g_object_unref)

DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_scheduled_executor_schedule (DroverScheduledExecutor *self, gint64 delay, DroverTaskFunc func,
                                                  gpointer data, GDestroyNotify destroy, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_scheduled_executor_schedule_at_fixed_rate (DroverScheduledExecutor *self, gint64 delay,
                                                                gint64 period, DroverTaskFunc func, gpointer data,
                                                                GDestroyNotify destroy, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_scheduled_executor_schedule_with_fixed_delay (DroverScheduledExecutor *self, gint64 delay,
                                                                   gint64 period, DroverTaskFunc func, gpointer data,
                                                                   GDestroyNotify destroy, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_scheduled_executor_schedule_full (DroverScheduledExecutor *self, DroverPlacement placement,
                                                       gint64 delay, DroverRepeat repeat, gint64 period,
                                                       DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                                                       GError **error);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_scheduled_executor_schedule_with_options (DroverScheduledExecutor *self,
                                                               const DroverTaskOptions *options,
                                                               DroverPlacement placement, gint64 delay,
                                                               DroverRepeat repeat, gint64 period, DroverTaskFunc func,
                                                               gpointer data, GDestroyNotify destroy, GError **error);

G_END_DECLS
