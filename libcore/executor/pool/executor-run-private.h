/* Running a dequeued task. The common case is inline. A runner's thread calls, in this order:
 *
 *   outcome = drover_executor_run_task (executor, task, scope);
 *   drover_executor_finish_task (executor);
 *   drover_task_publish_outcome (task, outcome);
 *
 * So a thread that sees a future complete also sees that its slot in the pool is free. */

#pragma once

#include "executor-private.h"

/* Runs the task of @self in @scope, if it is still pending. Returns the outcome for the caller to publish. There is
 * nothing to publish if it returns PENDING (the task was cancelled, or run by another thread) or RUNNING (it was
 * rescheduled). */
DroverFutureState drover_future_run (DroverFuture *self, DroverTaskScope *scope);

/* Counts the @outcome of drover_future_run (), unless it is a success or PENDING. */
void drover_executor_record_outcome (DroverExecutor *self, DroverFuture *future, DroverTaskScope *scope,
                                     DroverFutureState outcome);

/* Calls drover_future_run (), counts the outcome, and releases the task's key. */
DroverFutureState drover_executor_run_future (DroverExecutor *self, DroverFuture *future, DroverTaskScope *scope);

/* Calls the function and the destroy notify of a task that has no future, with its options and task-local values, and
 * frees its wrapper. It neither counts the task nor resets @scope. The task must have no key. */
void drover_executor_call_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope);

void drover_executor_run_wrapped_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope);

/* Counts @task, which has returned, if a forced shutdown interrupted it. */
void drover_executor_record_interrupted_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope);

/* For a pool whose `timing.is_instrumented` is set. */
DroverFutureState drover_executor_run_instrumented_task (DroverExecutor *self, const DroverTask *task,
                                                         DroverTaskScope *scope);

/* Calls the task's function, without recording its time in the queue. */
G_ALWAYS_INLINE static inline DroverFutureState
drover_executor_invoke_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope, gint64 start_time_ns)
{
  DroverFutureState outcome = DROVER_FUTURE_STATE_PENDING;

  scope->start_time_ns = start_time_ns;
  scope->func = task->func;

  if (!(task->tag & (TASK_FUTURE | TASK_WRAPPED)))
    {
      ((DroverTaskFunc) task->func) (task->data);
      if (task->notify != NULL && (task->tag & TASK_PLAIN))
        ((GDestroyNotify) task->notify) (task->data);
      if (G_UNLIKELY (scope->shard != NULL))
        drover_executor_record_interrupted_task (self, task, scope);
      drover_task_scope_reset (scope);
    }
  else if (task->tag & TASK_FUTURE)
    outcome = drover_executor_run_future (self, task->data, scope);
  else
    drover_executor_run_wrapped_task (self, task, scope);

  scope->func = NULL;
  return outcome;
}

G_ALWAYS_INLINE static inline DroverFutureState
drover_executor_run_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope)
{
  if (G_UNLIKELY (load_relaxed (&self->timing.is_instrumented)))
    return drover_executor_run_instrumented_task (self, task, scope);

  gint64 start_time_ns = read_clock_ns (CLOCK_MONOTONIC_COARSE);
  gint64 queue_wait_ns = start_time_ns - drover_task_get_submit_time_ns (task);

  if (G_UNLIKELY (queue_wait_ns > load_relaxed (&self->timing.max_queue_wait_ns)))
    drover_executor_update_max_queue_wait (self, queue_wait_ns);

  return drover_executor_invoke_task (self, task, scope, start_time_ns);
}

/* If @task has a future, publishes @outcome if that is final, and drops the task's reference. */
static inline void
drover_task_publish_outcome (const DroverTask *task, DroverFutureState outcome)
{
  if (!(task->tag & TASK_FUTURE))
    return;

  if (drover_phase_is_final (outcome))
    drover_future_publish (task->data, outcome);
  drover_future_unref (task->data);
}
