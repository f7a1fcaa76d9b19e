#pragma once

#include <drover/base/drover-histogram.h>
#include <drover/executor/drover-future.h>
#include <drover/executor/drover-task-info.h>
#include <drover/executor/drover-task.h>
#include <drover/executor/drover-thread-pool-profile.h>

G_BEGIN_DECLS

/**
 * DroverOffer:
 * @DROVER_OFFER_QUEUED: the pool has accepted the task
 * @DROVER_OFFER_RUN_HERE: the pool is full, and its policy is that the caller runs the task
 * @DROVER_OFFER_MUST_WAIT: the pool is full, and its policy is that the caller waits for capacity
 * @DROVER_OFFER_REFUSED: the pool is shut down, or it is full and its policy is to abort
 *
 * The result of drover_executor_offer().
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_OFFER_QUEUED,
  DROVER_OFFER_RUN_HERE,
  DROVER_OFFER_MUST_WAIT,
  DROVER_OFFER_REFUSED,
} DroverOffer;

/**
 * DroverExecutorCounters:
 * @threads: the current number of threads
 * @active: the tasks that are running
 * @queued: the tasks that wait for a thread
 * @scheduled: the timers that are not yet due
 * @completed: the tasks that ran and did not fail; each run of a periodic task counts once
 * @failed: the tasks that returned an error
 * @cancelled: the tasks and timers that were cancelled before they ran
 * @abandoned: the tasks and timers that a forced shutdown abandoned, or interrupted while they ran
 * @rejected: the tasks that the pool rejected, whether the caller then ran them or got an error
 * @largest_size: the peak number of threads
 * @longest_wait: the maximum time that a task was queued, in microseconds, to within a tick of the kernel's clock
 *
 * A pool's counters. They are read without stopping the pool, so they are exact only while it is idle. Those
 * from @completed on never decrease.
 *
 * Since: 0.1
 */
typedef struct
{
  guint64 threads;
  guint64 active;
  guint64 queued;
  guint64 scheduled;
  guint64 completed;
  guint64 failed;
  guint64 cancelled;
  guint64 abandoned;
  guint64 rejected;
  guint64 largest_size;
  guint64 longest_wait;

  /*< private >*/
  guint64 padding[5];
} DroverExecutorCounters;

#define DROVER_TYPE_EXECUTOR_COUNTERS (drover_executor_counters_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_executor_counters_get_type (void);
DROVER_AVAILABLE_IN_0_2
DroverExecutorCounters *drover_executor_counters_copy (const DroverExecutorCounters *self);
DROVER_AVAILABLE_IN_0_2
void drover_executor_counters_free (DroverExecutorCounters *self);

#define DROVER_TYPE_EXECUTOR (drover_executor_get_type ())
#define DROVER_EXECUTOR(object) (G_TYPE_CHECK_INSTANCE_CAST ((object), DROVER_TYPE_EXECUTOR, DroverExecutor))
#define DROVER_IS_EXECUTOR(object) (G_TYPE_CHECK_INSTANCE_TYPE ((object), DROVER_TYPE_EXECUTOR))

/* Only the library derives from it: what differs between pools is their DroverRunner. */
typedef struct _DroverExecutor DroverExecutor;
typedef struct _DroverExecutorClass DroverExecutorClass;

/**
 * DroverRejectionFunc:
 * @pool: the pool, which is full
 * @task: the task that it cannot accept, valid during the call
 * @data: (closure): the data given with the handler
 *
 * Chooses what happens to one task. It runs on the submitter with no lock held, possibly on many threads at once. It
 * may log or save the task, cancel others, or reconfigure @pool. The pool then tries once more to accept the task.
 *
 * Returns: the policy to apply if the pool is still full
 *
 * Since: 0.2
 */
typedef DroverRejectedPolicy (*DroverRejectionFunc) (DroverExecutor *pool, const DroverTask *task, gpointer data);

DROVER_AVAILABLE_IN_0_1
GType drover_executor_get_type (void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverExecutor, g_object_unref)

DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_execute (DroverExecutor *self, DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                                  GError **error);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_executor_submit (DroverExecutor *self, DroverCallFunc func, gpointer data, GDestroyNotify destroy,
                                      GError **error);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_executor_submit_full (DroverExecutor *self, DroverPlacement placement, DroverCallFunc func,
                                           gpointer data, GDestroyNotify destroy, GDestroyNotify free_result,
                                           GError **error);
DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_executor_submit_batch (DroverExecutor *self, DroverPlacement placement, DroverCallFunc func,
                                         gpointer *items, gsize n_items, GDestroyNotify destroy,
                                         GDestroyNotify free_result);
DROVER_AVAILABLE_IN_0_1
DroverFuture *drover_executor_attempt (DroverExecutor *self, DroverPlacement placement, DroverAttemptFunc func,
                                       gpointer data, GDestroyNotify destroy, GError **error);
DROVER_AVAILABLE_IN_0_1
DroverOffer drover_executor_offer (DroverExecutor *self, DroverTaskFunc func, gpointer data, DroverTaskFunc not_run,
                                   GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_enqueue (DroverExecutor *self, DroverTaskFunc func, gpointer data, DroverTaskFunc not_run,
                                  GError **error);

DROVER_AVAILABLE_IN_0_2
gboolean drover_executor_execute_with_options (DroverExecutor *self, const DroverTaskOptions *options,
                                               DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                                               GError **error);
DROVER_AVAILABLE_IN_0_2
DroverOffer drover_executor_offer_with_options (DroverExecutor *self, const DroverTaskOptions *options,
                                                DroverTaskFunc func, gpointer data, DroverTaskFunc not_run,
                                                GError **error);
DROVER_AVAILABLE_IN_0_2
gboolean drover_executor_enqueue_with_options (DroverExecutor *self, const DroverTaskOptions *options,
                                               DroverTaskFunc func, gpointer data, DroverTaskFunc not_run,
                                               GError **error);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_executor_submit_with_options (DroverExecutor *self, const DroverTaskOptions *options,
                                                   DroverCallFunc func, gpointer data, GDestroyNotify destroy,
                                                   GDestroyNotify free_result, GError **error);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_executor_try_submit (DroverExecutor *self, const DroverTaskOptions *options, DroverCallFunc func,
                                          gpointer data, GDestroyNotify destroy, GDestroyNotify free_result,
                                          GError **error);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_executor_attempt_with_options (DroverExecutor *self, const DroverTaskOptions *options,
                                                    DroverPlacement placement, DroverAttemptFunc func, gpointer data,
                                                    GDestroyNotify destroy, GError **error);
DROVER_AVAILABLE_IN_0_2
GPtrArray *drover_executor_submit_batch_with_options (DroverExecutor *self, const DroverTaskOptions *options,
                                                      DroverPlacement placement, DroverCallFunc func, gpointer *items,
                                                      gsize n_items, GDestroyNotify destroy,
                                                      GDestroyNotify free_result);

DROVER_AVAILABLE_IN_0_2
void drover_executor_set_rejection_handler (DroverExecutor *self, DroverRejectionFunc func, gpointer data,
                                            GDestroyNotify destroy);
DROVER_AVAILABLE_IN_0_2
GPtrArray *drover_executor_list_tasks (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_executor_get_name (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_executor_get_id (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_executor_get_factory_name (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
DroverThreadPoolProfile *drover_executor_dup_profile (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_configure (DroverExecutor *self, DroverThreadPoolProfile *changes, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_executor_get_counters (DroverExecutor *self, DroverExecutorCounters *counters);
DROVER_AVAILABLE_IN_0_1
void drover_executor_get_times (DroverExecutor *self, DroverHistogram *queue_waits, DroverHistogram *run_times);

DROVER_AVAILABLE_IN_0_1
void drover_executor_shutdown (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
GPtrArray *drover_executor_shutdown_now (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_is_shut_down (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_is_terminated (DroverExecutor *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_await_termination (DroverExecutor *self, gint64 timeout, GCancellable *cancellable,
                                            GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_executor_await_termination_async (DroverExecutor *self, gint64 timeout, GCancellable *cancellable,
                                              GAsyncReadyCallback callback, gpointer user_data);
DROVER_AVAILABLE_IN_0_1
gboolean drover_executor_await_termination_finish (DroverExecutor *self, GAsyncResult *result, GError **error);

G_END_DECLS
