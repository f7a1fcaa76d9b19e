/* Runs tasks: a future's task on the thread that its placement requires, a task that has options, and any task
 * while timing is enabled. */

#include "admission-private.h"
#include "executor-run-private.h"
#include "executor/thread/wait-private.h"

#include <drover/base/drover-log.h>

/* A call that a pool's thread has posted to a main context, and waits for. */
typedef struct
{
  GMutex lock;
  DroverFuture *future; /* under `lock`; taken by the main context to run it, or by `waiter` to abandon it */
  DroverThread *waiter;
  gboolean is_finished; /* under `lock` */
} ContextCall;

/* After a periodic task's last run, `func` is cleared and the future is called once more, so that its data is destroyed
 * on a thread that its placement allows. */
static gboolean
is_last_call (DroverFuture *self)
{
  return !drover_future_is_periodic (self) || self->func == NULL;
}

static void
replace_data_with_result (DroverFuture *self, gpointer result)
{
  if (self->destroy != NULL)
    self->destroy (self->data);
  self->result = result;
}

/* Makes the task-local values of @options current, until the scope is reset. */
static void
apply_options (DroverExecutor *executor, const DroverTaskOptions *options)
{
  drover_task_locals_unref (drover_task_locals_enter (options->locals));
  if (options->key != NULL)
    tsan_acquire (&executor->keys);
}

/* Fails if the task's deadline has passed. */
static gboolean
apply_future_options (DroverFuture *self)
{
  const DroverTaskOptions *options = drover_future_get_options (self);

  if (G_LIKELY (options == NULL))
    return TRUE;

  apply_options (drover_future_get_executor (self), options);
  return drover_future_is_periodic (self) || drover_task_options_check_deadline (options, &self->error);
}

/* The state of a future's function while interceptors wrap it. */
typedef struct
{
  DroverFuture *future;
  gpointer result;
} InterceptedCall;

G_ALWAYS_INLINE static inline gpointer
invoke_function (DroverFuture *self)
{
  if (self->signature == SIGNATURE_CALL)
    return ((DroverCallFunc) self->func) (self->data, &self->error);
  if (self->signature == SIGNATURE_CONTINUATION)
    return drover_future_call_continuation (self);

  if (self->signature == SIGNATURE_ATTEMPT)
    drover_ensure_error (((DroverAttemptFunc) self->func) (self->data, &self->error), &self->error, "a task");
  else
    ((DroverTaskFunc) self->func) (self->data);
  return NULL;
}

static void
complete_intercepted_call (gpointer data)
{
  InterceptedCall *call = data;

  call->result = invoke_function (call->future);
}

G_NO_INLINE static gpointer
invoke_intercepted_function (DroverFuture *self)
{
  DroverExecutor *executor = drover_future_get_executor (self);
  DroverTask task = { self->func, self, NULL, TASK_FUTURE };
  InterceptedCall call = { self };

  drover_interceptor_chain_call (executor->interceptors, executor, &task, complete_intercepted_call, &call,
                                 &self->error);
  return call.result;
}

static void
call_function (DroverFuture *self, DroverTaskScope *scope)
{
  gpointer result = NULL;

  /* A worker's scope may have been registered between tasks, by a `free_result` that waited, without this future. */
  drover_task_scope_reset (scope);
  scope->future = self;

  if (self->func == NULL || !apply_future_options (self))
    result = NULL;
  else if (G_UNLIKELY (drover_future_get_executor (self)->interceptors != NULL))
    result = invoke_intercepted_function (self);
  else
    result = invoke_function (self);

  if (is_last_call (self))
    replace_data_with_result (self, result);

  if (drover_task_scope_was_abandoned (scope))
    self->was_abandoned = true;
  drover_task_scope_reset (scope);
  scope->future = NULL;
}

/* For a thread that is not the pool's: a main context's, or a virtual thread's platform thread. */
static void
call_on_external_thread (gpointer future)
{
  DroverFuture *self = future;
  DroverTaskScope scope;

  drover_task_scope_enter (&scope, drover_thread_get_current (), &drover_future_get_executor (self)->scopes);
  call_function (self, &scope);
  drover_task_scope_leave (&scope);
}

static DroverFuture *
take_future (ContextCall *call)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&call->lock);

  return g_steal_pointer (&call->future);
}

static gboolean
is_call_finished (ContextCall *call)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&call->lock);

  return call->is_finished;
}

static gboolean
dispatch_context_call (gpointer data)
{
  ContextCall *call = data;
  DroverFuture *future = take_future (call);

  if (future != NULL)
    {
      tsan_acquire (call);
      call_on_external_thread (future);
      tsan_release (call);
      g_mutex_lock (&call->lock);
      call->is_finished = TRUE;
      drover_thread_unpark (call->waiter);
      g_mutex_unlock (&call->lock);
    }

  return G_SOURCE_REMOVE;
}

static void
clear_context_call (gpointer call)
{
  g_mutex_clear (&((ContextCall *) call)->lock);
}

static void
release_context_call (gpointer call)
{
  g_atomic_rc_box_release_full (call, clear_context_call);
}

/* The wait is cancellable, so that a forced shutdown does not hang on a main context that no thread iterates. */
static void
call_in_main_context (DroverFuture *self, DroverTaskScope *scope)
{
  ContextCall *call = g_atomic_rc_box_new0 (ContextCall);
  g_autoptr (GSource) source = g_idle_source_new ();
  DroverWait wait;

  g_mutex_init (&call->lock);
  call->future = self;
  call->waiter = scope->thread;
  g_source_set_priority (source, G_PRIORITY_DEFAULT);
  g_source_set_static_name (source, "[drover] task");
  g_source_set_callback (source, dispatch_context_call, g_atomic_rc_box_acquire (call), release_context_call);
  tsan_release (call);
  g_source_attach (source, self->extra->context);

  drover_wait_begin (&wait, -1, NULL);
  wait.reason = "its main context";
  while (!is_call_finished (call) && drover_wait_park (&wait, NULL))
    ;
  drover_wait_end (&wait);

  if (take_future (call) != NULL)
    {
      g_source_destroy (source);
      self->was_abandoned = drover_task_scope_was_abandoned (scope);
      g_clear_error (&self->error);
      self->error = g_error_new_literal (G_IO_ERROR, G_IO_ERROR_CANCELLED,
                                         "the pool was shut down before the task's main context ran it");
      if (is_last_call (self))
        replace_data_with_result (self, NULL);
    }
  else
    while (!is_call_finished (call))
      drover_thread_park (-1);

  tsan_acquire (call);
  release_context_call (call);
  drover_task_scope_reset (scope);
}

static void
call_with_placement (DroverFuture *self, DroverTaskScope *scope)
{
  DroverThread *thread = scope->thread;

  if (self->placement == DROVER_PLACEMENT_MAIN_CONTEXT)
    call_in_main_context (self, scope);
  else if (self->placement == DROVER_PLACEMENT_PLATFORM_THREAD && thread->ops != NULL)
    drover_thread_call_on_platform_thread (thread, call_on_external_thread, self);
  else
    call_function (self, scope);
}

DroverFutureState
drover_future_run (DroverFuture *self, DroverTaskScope *scope)
{
  if (!drover_future_try_transition (self, DROVER_FUTURE_STATE_PENDING, DROVER_FUTURE_STATE_RUNNING))
    return DROVER_FUTURE_STATE_PENDING;

  if (!drover_future_is_periodic (self))
    {
      call_with_placement (self, scope);
      return self->error != NULL ? DROVER_FUTURE_STATE_FAILED : DROVER_FUTURE_STATE_COMPLETED;
    }

  DroverExecutor *executor = drover_future_get_executor (self);

  if (drover_executor_allows_periodic (executor))
    {
      tsan_acquire (self->extra);
      call_with_placement (self, scope);
      tsan_release (self->extra);
      store_relaxed (&self->slot_state, FUTURE_SLOT_NONE);
      if (executor->timers->reschedule (executor->timers, self))
        return DROVER_FUTURE_STATE_RUNNING;
    }

  tsan_acquire (self->extra);
  self->func = NULL;
  call_with_placement (self, scope);
  return DROVER_FUTURE_STATE_CANCELLED;
}

void
drover_executor_record_outcome (DroverExecutor *self, DroverFuture *future, DroverTaskScope *scope,
                                DroverFutureState outcome)
{
  /* Another thread may own a future that is pending here, or that was rescheduled. */
  if (outcome == DROVER_FUTURE_STATE_PENDING || outcome == DROVER_FUTURE_STATE_RUNNING)
    return;

  if (G_UNLIKELY (future->was_abandoned) && drover_future_is_periodic (future))
    drover_executor_record_cancelled (self);
  else if (G_UNLIKELY (future->was_abandoned))
    drover_executor_record_interrupted (self, scope, TRUE);
  else if (outcome == DROVER_FUTURE_STATE_FAILED)
    drover_executor_record_failed (self);
}

DroverFutureState
drover_executor_run_future (DroverExecutor *self, DroverFuture *future, DroverTaskScope *scope)
{
  const DroverTaskOptions *options = drover_future_get_options (future);

  if (G_UNLIKELY (options != NULL))
    scope->name = options->name;

  DroverFutureState outcome = drover_future_run (future, scope);

  if (outcome == DROVER_FUTURE_STATE_PENDING)
    drover_executor_record_skipped_future (self, future);
  else
    drover_executor_record_outcome (self, future, scope, outcome);

  if (G_UNLIKELY (options != NULL))
    {
      scope->name = NULL;

      /* If a waiting thread has run the task, or still does, that thread releases the key. */
      if (options->key != NULL && (outcome != DROVER_FUTURE_STATE_PENDING || drover_future_was_cancelled (future)))
        drover_executor_release_key (self, options->key, future);
    }

  return outcome;
}

gboolean
drover_executor_try_run_future (DroverExecutor *self, DroverFuture *future)
{
  const DroverTaskOptions *options = drover_future_get_options (future);
  const char *key = options != NULL ? options->key : NULL;
  DroverTaskScope scope;

  if (future->owner != &self->future_owner || drover_future_is_periodic (future)
      || (key != NULL && !drover_executor_is_key_holder (self, key, future)))
    return FALSE;

  tsan_acquire (&self->admission);
  drover_task_scope_enter (&scope, drover_thread_get_current (), &self->scopes);
  scope.func = future->func;
  scope.name = options != NULL ? options->name : NULL;

  /* The outer task's start gives an upper bound of the age, and saves reading the clock. */
  scope.start_time_ns = scope.outer != NULL && scope.outer->func != NULL ? scope.outer->start_time_ns
                                                                         : read_clock_ns (CLOCK_MONOTONIC_COARSE);

  DroverFutureState outcome = drover_future_run (future, &scope);

  drover_executor_record_outcome (self, future, &scope, outcome);
  drover_task_scope_leave (&scope);
  if (outcome != DROVER_FUTURE_STATE_PENDING && key != NULL)
    drover_executor_release_key (self, key, future);
  if (outcome != DROVER_FUTURE_STATE_PENDING)
    drover_future_publish (future, outcome);

  return outcome != DROVER_FUTURE_STATE_PENDING;
}

/* Returns FALSE, and tells the task's owner or else the log, if the deadline has passed. */
static gboolean
check_deadline (DroverExecutor *self, const DroverTask *task, const DroverTaskOptions *options)
{
  g_autoptr (GError) error = NULL;

  if (drover_task_options_check_deadline (options, &error))
    return TRUE;

  if ((task->tag & TASK_OFFERED) && task->notify != NULL)
    ((DroverTaskFunc) task->notify) (task->data);
  else
    drover_log (DROVER_LOG_LEVEL_WARN, "drover.pools", "Task \"%s\" of the pool \"%s\": %s",
                options->name != NULL ? options->name : "unnamed", self->group.name, error->message);
  return FALSE;
}

/* @task is not wrapped, and @options may be NULL. */
static gboolean
call_task (DroverExecutor *self, const DroverTask *task, const DroverTaskOptions *options, DroverTaskScope *scope)
{
  if (options != NULL)
    {
      scope->name = options->name;
      apply_options (self, options);
    }

  gboolean is_in_time = options == NULL || check_deadline (self, task, options);

  if (is_in_time && G_UNLIKELY (self->interceptors != NULL))
    drover_interceptor_chain_call_plain (self->interceptors, self, options, task->func, task->data);
  else if (is_in_time)
    ((DroverTaskFunc) task->func) (task->data);
  if (task->notify != NULL && (task->tag & TASK_PLAIN))
    ((GDestroyNotify) task->notify) (task->data);

  return is_in_time;
}

void
drover_executor_call_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope)
{
  DroverTask unwrapped_task = *task;
  g_autoptr (DroverTaskOptions) options = drover_task_unwrap (&unwrapped_task);

  call_task (self, &unwrapped_task, options, scope);
  scope->name = NULL;
}

/* The owner of an offered task accounts for it, so that is counted but not reported. */
void
drover_executor_record_interrupted_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope)
{
  if (drover_task_scope_was_abandoned (scope))
    drover_executor_record_interrupted (self, scope, !(task->tag & TASK_OFFERED));
}

void
drover_executor_run_wrapped_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope)
{
  DroverTask unwrapped_task = *task;
  DroverTaskOptions *options = drover_task_unwrap (&unwrapped_task);

  if (call_task (self, &unwrapped_task, options, scope))
    drover_executor_record_interrupted_task (self, task, scope);
  else
    drover_executor_record_failed (self);

  scope->name = NULL;
  if (options != NULL && options->key != NULL)
    drover_executor_release_key (self, options->key, NULL);
  drover_task_options_free (options);
  drover_task_scope_reset (scope);
}

DroverFutureState
drover_executor_run_instrumented_task (DroverExecutor *self, const DroverTask *task, DroverTaskScope *scope)
{
  clockid_t clock = load_relaxed (&self->timing.clock);
  gint64 start_ns = read_clock_ns (clock);
  gint64 queue_wait_ns = start_ns - drover_task_get_submit_time_ns (task);

  drover_executor_update_max_queue_wait (self, queue_wait_ns);
  tsan_acquire (&self->admission);

  DroverFutureState outcome = DROVER_FUTURE_STATE_PENDING;

  /* The inline path for a plain task calls no interceptor, but the one for wrapped tasks accepts any. */
  if (self->interceptors != NULL && !(task->tag & TASK_FUTURE))
    {
      scope->start_time_ns = start_ns;
      scope->func = task->func;
      drover_executor_run_wrapped_task (self, task, scope);
      scope->func = NULL;
    }
  else
    outcome = drover_executor_invoke_task (self, task, scope, start_ns);

  tsan_release (self->owner);

  /* Skip a future that did not run here: it was cancelled, or run by a worker that waited for it. */
  if (clock == CLOCK_MONOTONIC && (!(task->tag & TASK_FUTURE) || outcome != DROVER_FUTURE_STATE_PENDING))
    drover_executor_record_times (self, queue_wait_ns, read_clock_ns (CLOCK_MONOTONIC) - start_ns);

  return outcome;
}
