/* The submit functions that only language bindings need. */

#pragma once

#include <drover/executor/drover-executor.h>

G_BEGIN_DECLS

typedef struct _DroverScheduledExecutor DroverScheduledExecutor;

DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_executor_try_attempt (DroverExecutor *self, DroverPlacement placement, DroverAttemptFunc func,
                                           gpointer data, GDestroyNotify destroy);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_executor_submit_bound (DroverExecutor *self, DroverAttemptFunc func, gpointer data,
                                            GDestroyNotify destroy, GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_execute_bound (DroverExecutor *self, DroverTaskFunc func, gpointer data,
                                        GDestroyNotify destroy, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_scheduled_executor_schedule_bound (DroverScheduledExecutor *self, gint64 delay,
                                                        DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                                                        GError **error);

G_END_DECLS
