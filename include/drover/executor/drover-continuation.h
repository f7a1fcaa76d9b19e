#pragma once

#include <drover/executor/drover-scheduled-executor.h>
#include <drover/executor/drover-task-options.h>

G_BEGIN_DECLS

/**
 * DroverContinuationFunc:
 * @source: the future that it continues, which is done
 * @data: (closure): the data given with the continuation
 * @error: where a failure is reported
 *
 * A step of a chain. It has failed if it sets @error.
 *
 * Returns: (nullable) (transfer full): a future whose outcome becomes that of the step, such as one from
 *   drover_future_new_for_value() or that of another task; %NULL to complete with no result
 *
 * Since: 0.2
 */
typedef DroverFuture *(*DroverContinuationFunc) (DroverFuture *source, gpointer data, GError **error);

/**
 * DroverMapFunc: (skip)
 * @result: (nullable): the result of the previous step, which still owns it
 * @data: (closure): the data given with the continuation
 * @error: where a failure is reported
 *
 * A step of a chain that turns one result into another. It has failed if it sets @error.
 *
 * Returns: (nullable): the new result. If that is @result, it keeps its owner.
 *
 * Since: 0.2
 */
typedef gpointer (*DroverMapFunc) (gpointer result, gpointer data, GError **error);

/**
 * DroverComputeFunc:
 * @data: (closure): the data given with the task
 * @error: where a failure is reported
 *
 * A task that returns a future. It has failed if it sets @error.
 *
 * Returns: (nullable) (transfer full): as for #DroverContinuationFunc
 *
 * Since: 0.2
 */
typedef DroverFuture *(*DroverComputeFunc) (gpointer data, GError **error);

/**
 * DroverTrigger:
 * @DROVER_TRIGGER_THEN: as drover_future_then()
 * @DROVER_TRIGGER_CATCH: as drover_future_catch()
 * @DROVER_TRIGGER_FINALLY: as drover_future_finally()
 *
 * The outcomes for which a continuation runs.
 *
 * Since: 0.2
 */
typedef enum
{
  DROVER_TRIGGER_THEN,
  DROVER_TRIGGER_CATCH,
  DROVER_TRIGGER_FINALLY,
} DroverTrigger;

DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_then (DroverFuture *self, DroverExecutor *executor, DroverContinuationFunc func,
                                  gpointer data, GDestroyNotify destroy) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_catch (DroverFuture *self, DroverExecutor *executor, DroverContinuationFunc func,
                                   gpointer data, GDestroyNotify destroy) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_finally (DroverFuture *self, DroverExecutor *executor, DroverContinuationFunc func,
                                     gpointer data, GDestroyNotify destroy) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_map (DroverFuture *self, DroverExecutor *executor, DroverMapFunc func, gpointer data,
                                 GDestroyNotify destroy, GDestroyNotify free_result) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_continue_full (DroverFuture *self, DroverTrigger trigger, DroverExecutor *executor,
                                           DroverPlacement placement, const DroverTaskOptions *options,
                                           DroverContinuationFunc func, gpointer data,
                                           GDestroyNotify destroy) G_GNUC_WARN_UNUSED_RESULT;

DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_then_in_context (DroverFuture *self, GMainContext *context, DroverContinuationFunc func,
                                             gpointer data, GDestroyNotify destroy) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_catch_in_context (DroverFuture *self, GMainContext *context, DroverContinuationFunc func,
                                              gpointer data, GDestroyNotify destroy) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_finally_in_context (DroverFuture *self, GMainContext *context, DroverContinuationFunc func,
                                                gpointer data, GDestroyNotify destroy) G_GNUC_WARN_UNUSED_RESULT;

DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_all (DroverFuture **futures, gsize n_futures) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_any (DroverFuture **futures, gsize n_futures) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_first_success (DroverFuture **futures, gsize n_futures) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_timeout (DroverFuture *self, DroverScheduledExecutor *scheduler,
                                     gint64 timeout) G_GNUC_WARN_UNUSED_RESULT;
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_future_shield (DroverFuture *self) G_GNUC_WARN_UNUSED_RESULT;

DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_executor_compute (DroverExecutor *self, DroverPlacement placement,
                                       const DroverTaskOptions *options, DroverComputeFunc func, gpointer data,
                                       GDestroyNotify destroy, GError **error) G_GNUC_WARN_UNUSED_RESULT;

G_END_DECLS
