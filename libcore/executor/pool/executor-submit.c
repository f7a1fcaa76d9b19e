/* Submits tasks to a pool: the fast path, and the public functions. See executor-private.h for the invariants. */

#include "admission-private.h"
#include "executor-run-private.h"
#include "executor/runner/thread-runner-private.h"
#include "hold-private.h"

#include <drover/executor/drover-bindings.h>

/* A submitter whose compare-and-swap fails backs off for CONTENTION_BACKOFF_NS, because moving the cache line between
 * CPUs for every task would make both submitters several times slower. CONTENTIONS_BEFORE_YIELD failures, each within
 * CONTENTION_WINDOW_NS of the last, mean that submitters have displaced the workers from the CPUs, so it yields. */
constexpr gint64 CONTENTION_BACKOFF_NS = 200;
constexpr gint64 CONTENTION_WINDOW_NS = 2000;
constexpr guint CONTENTIONS_BEFORE_YIELD = 4;

static inline gboolean
has_capacity (DroverExecutor *self, guint64 sequence)
{
  gint64 capacity = load_relaxed (&self->limits.capacity);

  if (G_LIKELY ((gint64) (sequence - load_relaxed (&self->admission.cached_finished_count)) < capacity))
    return TRUE;

  guint64 finished_count = atomic_load (&self->completion.finished_count);

  store_relaxed (&self->admission.cached_finished_count, finished_count);
  return (gint64) (sequence - finished_count) < capacity;
}

gboolean
drover_executor_has_capacity (DroverExecutor *self)
{
  return has_capacity (self, drover_executor_get_submitted_count (self));
}

static G_GNUC_NO_INLINE void
back_off_after_contention (DroverAdmission *admission)
{
  gint64 now = read_clock_ns (CLOCK_MONOTONIC);
  gboolean is_consecutive = now - load_relaxed (&admission->last_contention_ns) < CONTENTION_WINDOW_NS;
  guint contention_count = is_consecutive ? load_relaxed (&admission->contention_count) + 1 : 1;

  store_relaxed (&admission->last_contention_ns, now);
  store_relaxed (&admission->contention_count, contention_count);
  if (contention_count >= CONTENTIONS_BEFORE_YIELD)
    g_thread_yield ();
  else
    drover_busy_wait (CONTENTION_BACKOFF_NS);
}

static inline gboolean
try_acquire_sequence (DroverExecutor *self, guint64 reject_mask, guint64 *sequence)
{
  for (;;)
    {
      guint64 state = atomic_load (&self->admission.state);

      *sequence = state / ADMISSION_COUNT_UNIT;
      if ((state & reject_mask) != 0 || !has_capacity (self, *sequence))
        return FALSE;
      if (G_LIKELY (atomic_compare_exchange_strong (&self->admission.state, &state, state + ADMISSION_COUNT_UNIT)))
        return TRUE;

      back_off_after_contention (&self->admission);
    }
}

gboolean
drover_executor_try_acquire_sequence (DroverExecutor *self, guint64 reject_mask, guint64 *sequence)
{
  return try_acquire_sequence (self, reject_mask, sequence);
}

static inline gboolean
try_push (DroverExecutor *self, const DroverTask *task)
{
  guint64 sequence;

  if (G_UNLIKELY (self->generation != drover_fork_generation
                  || !try_acquire_sequence (self, ADMISSION_FLAGS_MASK, &sequence)))
    return FALSE;

  drover_task_hold_slot (task);
  self->push (self->runner, task, sequence);
  return TRUE;
}

gboolean
drover_executor_try_push (DroverExecutor *self, const DroverTask *task)
{
  return try_push (self, task);
}

guint64
drover_executor_set_admission_flag_locked (DroverExecutor *self, guint flag)
{
  return atomic_fetch_or (&self->admission.state, flag);
}

void
drover_executor_clear_admission_flag_locked (DroverExecutor *self, guint flag)
{
  atomic_fetch_and (&self->admission.state, ~(guint64) flag);
}

gboolean
drover_executor_check_open (DroverExecutor *self, GError **error)
{
  guint64 state = atomic_load (&self->admission.state);

  if (state & ADMISSION_SHUT_DOWN)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the pool \"%s\" is shut down", self->group.name);
  else if ((state & ADMISSION_DRAINING) && !drover_pool_owner_owns_current_thread (self->owner)
           && !drover_hold_is_entered (self->owner))
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the pool \"%s\" is shutting down", self->group.name);
  else
    return TRUE;

  return FALSE;
}

gboolean
drover_executor_try_suspend (DroverExecutor *self)
{
  guint64 state = atomic_load (&self->admission.state);

  return !(state & (ADMISSION_SUSPENDED | ADMISSION_BACKLOG))
         && atomic_load (&self->completion.finished_count) == state / ADMISSION_COUNT_UNIT
         && atomic_compare_exchange_strong (&self->admission.state, &state, state | ADMISSION_SUSPENDED);
}

gboolean
drover_executor_ensure_resumed_locked (DroverExecutor *self, GError **error)
{
  if (!(atomic_load (&self->admission.state) & ADMISSION_SUSPENDED))
    return TRUE;

  if (self->methods->resume != NULL
      && !drover_ensure_error (self->methods->resume (self->runner, error), error, self->factory_name))
    {
      g_prefix_error (error, "the pool \"%s\" cannot run tasks: ", self->group.name);
      return FALSE;
    }

  drover_executor_clear_admission_flag_locked (self, ADMISSION_SUSPENDED);
  return TRUE;
}

gint64
drover_executor_count_free_slots_locked (DroverExecutor *self)
{
  guint64 finished_count;
  gint64 released_count;

  /* A worker that discards a task changes both counts, `finished_count` last, so the result errs towards too few. */
  do
    {
      finished_count = atomic_load (&self->completion.finished_count);
      released_count = atomic_load (&self->released_slots.count);
    }
  while (G_UNLIKELY (released_count > 0) && finished_count != atomic_load (&self->completion.finished_count));

  gint64 live_count = (gint64) (drover_executor_get_submitted_count (self) - finished_count)
                      + self->backlog.entries.length + self->keys.waiter_count - released_count;

  return load_relaxed (&self->limits.capacity) - MAX (live_count, 0);
}

DroverOffer
drover_executor_acquire_sequence_locked (DroverExecutor *self, const DroverTask *task, guint64 *sequence,
                                         GError **error)
{
  gboolean is_deferred = drover_task_get_key (task) != NULL || drover_executor_has_indirect_slots_locked (self);

  if (!drover_executor_check_open (self, error))
    return DROVER_OFFER_REFUSED;

  /* The flag keeps other submitters from taking a slot, and the runner from suspending. */
  if (is_deferred)
    drover_executor_set_admission_flag_locked (self, ADMISSION_BACKLOG);

  /* The runner suspends without the lock, so it may do that again just after it has resumed. */
  do
    {
      if (!drover_executor_ensure_resumed_locked (self, error))
        return DROVER_OFFER_REFUSED;
      if (try_acquire_sequence (self, ADMISSION_SUSPENDED | ADMISSION_BACKLOG, sequence))
        return DROVER_OFFER_QUEUED;
    }
  while (atomic_load (&self->admission.state) & ADMISSION_SUSPENDED);

  /* A submitter that is within the bound may also have found the backlog not yet flushed. */
  if ((atomic_load (&self->admission.state) & ADMISSION_BACKLOG) && drover_executor_count_free_slots_locked (self) > 0)
    {
      *sequence = SEQUENCE_DEFERRED;
      return DROVER_OFFER_QUEUED;
    }

  drover_executor_record_saturation_locked (self);
  return DROVER_OFFER_MUST_WAIT;
}

DroverOffer
drover_executor_finish_offer_and_unlock (DroverExecutor *self, DroverOffer result, const DroverTask *task,
                                         guint64 sequence)
{
  if (result == DROVER_OFFER_RUN_HERE || result == DROVER_OFFER_REFUSED)
    drover_executor_record_rejected (self);

  if (result == DROVER_OFFER_QUEUED && sequence == SEQUENCE_DEFERRED)
    drover_executor_defer_task_locked (self, task);

  drover_executor_update_state_and_unlock (self);
  if (result == DROVER_OFFER_QUEUED && sequence != SEQUENCE_DEFERRED)
    {
      drover_task_hold_slot (task);
      self->push (self->runner, task, sequence);
    }
  else if (result == DROVER_OFFER_RUN_HERE || result == DROVER_OFFER_REFUSED)
    drover_interceptor_chain_notify_rejected (self->interceptors, self, task, result == DROVER_OFFER_RUN_HERE);

  return result;
}

/* Gives @task, which has no key, to the calling worker's local queue or to the runner. */
G_ALWAYS_INLINE static inline gboolean
try_admit (DroverExecutor *self, DroverTask *task)
{
  DroverThread *thread = drover_current_thread;

  return (thread != NULL && thread->worker != NULL && thread->group == &self->group
          && drover_worker_try_push_local (thread->worker, self, task))
         || try_push (self, task);
}

gboolean
drover_executor_admit (DroverExecutor *self, DroverTask *task, DroverSubmitMode mode, GError **error)
{
  if (drover_task_get_key (task) == NULL && try_admit (self, task))
    return TRUE;

  return mode == DROVER_SUBMIT_MODE_ENQUEUE ? drover_executor_admit_to_backlog (self, task, error)
                                            : drover_executor_admit_slow (self, task, mode, error);
}

DroverOffer
drover_executor_admit_offer (DroverExecutor *self, const DroverTask *task, GError **error)
{
  if (drover_task_get_key (task) == NULL && try_push (self, task))
    return DROVER_OFFER_QUEUED;

  return drover_executor_offer_slow (self, task, error);
}

gboolean
drover_executor_admit_to_backlog (DroverExecutor *self, const DroverTask *task, GError **error)
{
  if (drover_task_get_key (task) == NULL && try_push (self, task))
    return TRUE;
  if (!drover_check_fork_generation (self->generation, error))
    return FALSE;

  g_mutex_lock (&self->lock);
  if (drover_executor_check_open (self, error))
    return drover_executor_append_backlog_and_unlock (self, task, error);

  drover_executor_finish_offer_and_unlock (self, DROVER_OFFER_REFUSED, task, 0);
  return FALSE;
}

static inline gboolean
admit_future (DroverFuture *future, DroverSubmitMode mode, GError **error)
{
  DroverExecutor *self = drover_future_get_executor (future);
  DroverTask task = { future->func, future, NULL, drover_executor_create_tag (self, TASK_FUTURE) };

  return (G_LIKELY (future->extra == NULL) && try_admit (self, &task))
         || drover_executor_admit (self, &task, mode, error);
}

gboolean
drover_executor_admit_future (DroverFuture *future, DroverSubmitMode mode, GError **error)
{
  return admit_future (future, mode, error);
}

gboolean
drover_executor_admit_timer (DroverExecutor *self, DroverFuture *future, GError **error)
{
  DroverTask task = { future->func, future, NULL, drover_executor_create_tag (self, TASK_FUTURE) };

  if ((future->extra == NULL || drover_task_get_key (&task) == NULL) && try_push (self, &task))
    return TRUE;

  g_mutex_lock (&self->lock);
  return drover_executor_append_backlog_and_unlock (self, &task, error);
}

/**
 * drover_executor_execute:
 * @self: a pool
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, after @func or instead of it, even if this call fails.
 * @error: %DROVER_ERROR_REJECTED if the pool is full and its policy is to abort, %DROVER_ERROR_SHUT_DOWN,
 *   %G_IO_ERROR_CANCELLED if the caller is a task that was cancelled while it waited for capacity, or
 *   %DROVER_ERROR_FAILED if the pool has no thread and none can be started
 *
 * Runs a task on the pool. If the pool is full, its rejection policy applies: the call may run @func itself, or block.
 * Like every function of a pool, it may be called from any thread that holds a reference.
 *
 * Returns: whether the task was accepted, or has been run
 *
 * Since: 0.1
 */
gboolean
drover_executor_execute (DroverExecutor *self, DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                         GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  if (drover_executor_needs_options (self, NULL))
    return drover_executor_execute_with_options (self, NULL, func, data, destroy, error);

  DroverTask task = { func, data, destroy, drover_executor_create_tag (self, TASK_PLAIN) };

  if (G_LIKELY (try_admit (self, &task)) || drover_executor_admit_slow (self, &task, DROVER_SUBMIT_MODE_POLICY, error))
    return TRUE;

  /* Reading these from `task` frees two callee-saved registers on the fast path. */
  if (task.notify != NULL)
    ((GDestroyNotify) task.notify) (task.data);
  return FALSE;
}

/**
 * drover_executor_offer: (skip)
 * @self: a pool
 * @func: the task
 * @data: for @func and @not_run
 * @not_run: (nullable): called instead of @func if a forced shutdown abandons the task, on the thread that forces it
 * @error: as for drover_executor_execute(), when the result is %DROVER_OFFER_REFUSED
 *
 * Submits a task if the pool has capacity, for callers that must neither block nor run the task. If the result is
 * %DROVER_OFFER_QUEUED, exactly one of @func and @not_run is called later. Otherwise neither is.
 *
 * Returns: whether the task was queued, or else what the rejection policy requires of the caller
 *
 * Since: 0.1
 */
DroverOffer
drover_executor_offer (DroverExecutor *self, DroverTaskFunc func, gpointer data, DroverTaskFunc not_run, GError **error)
{
  g_return_val_if_fail (self != NULL, DROVER_OFFER_REFUSED);
  g_return_val_if_fail (func != NULL, DROVER_OFFER_REFUSED);

  if (drover_executor_needs_options (self, NULL))
    return drover_executor_offer_with_options (self, NULL, func, data, not_run, error);

  DroverTask task = { func, data, not_run, drover_executor_create_tag (self, TASK_OFFERED) };

  return G_LIKELY (try_push (self, &task)) ? DROVER_OFFER_QUEUED : drover_executor_offer_slow (self, &task, error);
}

/**
 * drover_executor_enqueue: (skip)
 * @self: a pool
 * @func: the task
 * @data: for @func and @not_run
 * @not_run: (nullable): called instead of @func if a forced shutdown abandons the task, on the thread that forces it
 * @error: %DROVER_ERROR_SHUT_DOWN, or %DROVER_ERROR_FAILED if the pool has no thread and none can be started
 *
 * Like drover_executor_offer(), but a full pool keeps the task in its backlog. It accepts the backlog in order as
 * capacity becomes free, before any later submission. The caller is responsible for bounding the backlog.
 *
 * Returns: whether exactly one of @func and @not_run will be called
 *
 * Since: 0.1
 */
gboolean
drover_executor_enqueue (DroverExecutor *self, DroverTaskFunc func, gpointer data, DroverTaskFunc not_run,
                         GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  if (drover_executor_needs_options (self, NULL))
    return drover_executor_enqueue_with_options (self, NULL, func, data, not_run, error);

  DroverTask task = { func, data, not_run, drover_executor_create_tag (self, TASK_OFFERED) };

  return G_LIKELY (try_push (self, &task)) || drover_executor_admit_to_backlog (self, &task, error);
}

inline DroverFuture *
drover_executor_create_future (DroverExecutor *self, const DroverTaskOptions *options, DroverPlacement placement,
                               DroverSignature signature, gpointer func, gpointer data, GDestroyNotify destroy,
                               GDestroyNotify free_result)
{
  DroverFuture *future =
      drover_future_init (drover_future_allocate (), &self->future_owner, placement, func, data, destroy);

  future->signature = signature;
  future->free_result = free_result;
  if (drover_executor_needs_options (self, options))
    drover_future_capture_options (future, options);
  return future;
}

/* If the pool rejects the task, @future fails with that error. */
static gboolean
admit_or_fail_future (DroverFuture *future, DroverSubmitMode mode)
{
  GError *error = NULL;

  if (admit_future (future, mode, &error))
    return TRUE;

  if (future->destroy != NULL)
    future->destroy (future->data);
  future->result = NULL;
  future->error = error;
  drover_future_publish (future, DROVER_FUTURE_STATE_FAILED);
  drover_future_unref (future);
  return FALSE;
}

DroverFuture *
drover_executor_submit_future (DroverFuture *future, DroverSubmitMode mode, GError **error)
{
  if (admit_or_fail_future (future, mode))
    return future;

  g_propagate_error (error, g_steal_pointer (&future->error));
  drover_future_unref (future);
  return NULL;
}

/**
 * drover_executor_submit_full: (skip)
 * @self: a pool
 * @placement: where @func may run
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, after @func or instead of it, even if this call fails.
 * @free_result: (nullable) (scope forever): frees the task's result, along with the future
 * @error: as for drover_executor_execute()
 *
 * Like drover_executor_submit(), for a task that must run on a certain kind of thread, or whose result must be freed.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_executor_submit_full (DroverExecutor *self, DroverPlacement placement, DroverCallFunc func, gpointer data,
                             GDestroyNotify destroy, GDestroyNotify free_result, GError **error)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);

  return drover_executor_submit_future (
      drover_executor_create_future (self, NULL, placement, SIGNATURE_CALL, func, data, destroy, free_result),
      DROVER_SUBMIT_MODE_POLICY, error);
}

/**
 * drover_executor_submit:
 * @self: a pool
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data. It is called exactly once, after @func or instead of it, even if this call fails.
 * @error: as for drover_executor_execute()
 *
 * Like drover_executor_execute(), but returns a future through which to get the task's result or error, or to cancel
 * it. The future does not free the result.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_executor_submit (DroverExecutor *self, DroverCallFunc func, gpointer data, GDestroyNotify destroy,
                        GError **error)
{
  return drover_executor_submit_full (self, DROVER_PLACEMENT_ANYWHERE, func, data, destroy, NULL, error);
}

/**
 * drover_executor_submit_batch: (skip)
 * @self: a pool
 * @placement: where @func may run
 * @func: the task, called once for each item
 * @items: (array length=n_items): the data of each call
 * @n_items: the length of @items
 * @destroy: (nullable): frees an item, exactly once each
 * @free_result: (nullable): frees a result, along with its future
 *
 * Submits a task for each item, in order, each under the pool's rejection policy. The future of a rejected item has
 * failed with that error, so drover_future_wait_all() reports on the whole batch.
 *
 * Returns: (transfer container) (element-type DroverFuture): a future for each item
 *
 * Since: 0.1
 */
GPtrArray *
drover_executor_submit_batch (DroverExecutor *self, DroverPlacement placement, DroverCallFunc func, gpointer *items,
                              gsize n_items, GDestroyNotify destroy, GDestroyNotify free_result)
{
  return drover_executor_submit_batch_with_options (self, NULL, placement, func, items, n_items, destroy, free_result);
}

/**
 * drover_executor_submit_batch_with_options: (skip)
 * @self: a pool
 * @options: (nullable): the options of each task
 * @placement: where @func may run
 * @func: the task, called once for each item
 * @items: (array length=n_items): the data of each call
 * @n_items: the length of @items
 * @destroy: (nullable): frees an item, exactly once each
 * @free_result: (nullable): frees a result, along with its future
 *
 * Like drover_executor_submit_batch(), with options.
 *
 * Returns: (transfer container) (element-type DroverFuture): a future for each item
 *
 * Since: 0.2
 */
GPtrArray *
drover_executor_submit_batch_with_options (DroverExecutor *self, const DroverTaskOptions *options,
                                           DroverPlacement placement, DroverCallFunc func, gpointer *items,
                                           gsize n_items, GDestroyNotify destroy, GDestroyNotify free_result)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);
  g_return_val_if_fail (items != NULL || n_items == 0, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);
  g_return_val_if_fail (n_items <= G_MAXUINT, NULL);

  GPtrArray *futures = g_ptr_array_new_full (n_items, (GDestroyNotify) drover_future_unref);

  for (gsize i = 0; i < n_items; i++)
    {
      g_ptr_array_add (futures, drover_executor_create_future (self, options, placement, SIGNATURE_CALL, func, items[i],
                                                               destroy, free_result));
      admit_or_fail_future (futures->pdata[i], drover_task_options_get_submit_mode (options));
    }

  return futures;
}

/**
 * drover_executor_attempt:
 * @self: a pool
 * @placement: where @func may run
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_executor_execute()
 *
 * Like drover_executor_submit(), for a task that returns only success or failure, which language bindings can supply.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_executor_attempt (DroverExecutor *self, DroverPlacement placement, DroverAttemptFunc func, gpointer data,
                         GDestroyNotify destroy, GError **error)
{
  return drover_executor_attempt_with_options (self, NULL, placement, func, data, destroy, error);
}

/**
 * drover_executor_try_attempt: (skip)
 * @self: a pool
 * @placement: where @func may run
 * @func: the task
 * @data: for @func
 * @destroy: (nullable): frees @data, if the task is accepted
 *
 * Like drover_executor_attempt(), but only if the pool is running and has capacity. It never blocks or runs a task, so
 * a binding need not release its interpreter's lock first.
 *
 * Returns: (transfer full) (nullable): the task's future; or %NULL, in which case the call has had no effect
 *
 * Since: 0.1
 */
DroverFuture *
drover_executor_try_attempt (DroverExecutor *self, DroverPlacement placement, DroverAttemptFunc func, gpointer data,
                             GDestroyNotify destroy)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (func != NULL, NULL);
  g_return_val_if_fail (placement <= DROVER_PLACEMENT_MAIN_CONTEXT, NULL);

  g_autoptr (DroverFuture) future =
      drover_executor_create_future (self, NULL, placement, SIGNATURE_ATTEMPT, func, data, destroy, NULL);

  if (try_push (self, &(DroverTask){ func, future, NULL, drover_executor_create_tag (self, TASK_FUTURE) }))
    return g_steal_pointer (&future);

  /* Drop the reference that the pool would have taken. */
  store_relaxed (&future->ref_count, 1);
  return NULL;
}

/**
 * drover_executor_submit_bound: (rename-to drover_executor_submit)
 * @self: a pool
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_executor_execute()
 *
 * The `submit_future` of language bindings: drover_executor_attempt() with %DROVER_PLACEMENT_MAIN_CONTEXT, which is
 * safe in every language.
 *
 * Returns: (transfer full): the task's future, or %NULL
 *
 * Since: 0.1
 */
DroverFuture *
drover_executor_submit_bound (DroverExecutor *self, DroverAttemptFunc func, gpointer data, GDestroyNotify destroy,
                              GError **error)
{
  return drover_executor_attempt (self, DROVER_PLACEMENT_MAIN_CONTEXT, func, data, destroy, error);
}

/**
 * drover_executor_execute_bound: (rename-to drover_executor_execute)
 * @self: a pool
 * @func: (scope notified) (closure data) (destroy destroy): the task
 * @data: for @func
 * @destroy: (nullable): frees @data, exactly once
 * @error: as for drover_executor_execute()
 *
 * The `execute` of language bindings: drover_executor_execute() with %DROVER_PLACEMENT_MAIN_CONTEXT.
 *
 * Returns: whether the task was accepted, or has been run
 *
 * Since: 0.1
 */
gboolean
drover_executor_execute_bound (DroverExecutor *self, DroverTaskFunc func, gpointer data, GDestroyNotify destroy,
                               GError **error)
{
  g_return_val_if_fail (self != NULL, FALSE);
  g_return_val_if_fail (func != NULL, FALSE);

  g_autoptr (DroverFuture) future =
      drover_executor_submit_future (drover_executor_create_future (self, NULL, DROVER_PLACEMENT_MAIN_CONTEXT,
                                                                    SIGNATURE_TASK, func, data, destroy, NULL),
                                     DROVER_SUBMIT_MODE_POLICY, error);

  return future != NULL;
}
