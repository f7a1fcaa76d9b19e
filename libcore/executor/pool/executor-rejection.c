/* The rejection policies of a full pool: Block, CallerRuns and Abort; and the handler that can choose among them. */

#include "admission-private.h"
#include "executor-run-private.h"
#include "executor/thread/task-sampler-private.h"
#include "executor/thread/wait-private.h"

#include <pthread.h>

constexpr gint64 CAPACITY_POLL_INTERVAL_NS = 2000;

/* To batch wake-ups, a blocked submitter is at first woken only when the pool is half empty. After this delay it
 * becomes eager, and the first free slot wakes it. */
constexpr gint64 MAX_BATCH_DELAY_US = 1000;

/* The stack that nested tasks may use on a virtual thread, whose stack can be as small as 32 KiB. */
constexpr gsize MAX_VIRTUAL_NESTING_BYTES = 16 << 10;

/* An atomic reference-counted box; constant. */
struct _DroverRejectionHandler
{
  DroverRejectionFunc func;
  gpointer data;
  GDestroyNotify destroy;
};

void
drover_executor_wake_submitter_locked (DroverExecutor *self, DroverDeferredWake *wake)
{
  drover_thread_unpark_deferred (g_steal_pointer (&g_queue_pop_head_link (&self->blocked.threads)->data), wake);
}

void
drover_executor_wake_all_submitters_locked (DroverExecutor *self)
{
  while (self->blocked.threads.head != NULL)
    drover_thread_unpark (g_steal_pointer (&g_queue_pop_head_link (&self->blocked.threads)->data));
}

/* Like drover_executor_acquire_sequence_locked (), but waits for capacity, with the lock released. It returns
 * DROVER_OFFER_MUST_WAIT only when the deadline of @wait has passed. */
static DroverOffer
wait_for_sequence_locked (DroverExecutor *self, const DroverTask *task, DroverWait *wait, guint64 *sequence,
                          GError **error)
{
  gboolean is_eager = FALSE;
  DroverOffer result;

  while ((result = drover_executor_acquire_sequence_locked (self, task, sequence, error)) == DROVER_OFFER_MUST_WAIT)
    {
      gint64 now = g_get_monotonic_time ();
      gint64 deadline = wait->deadline;
      GList link = { .data = wait->thread };

      if (deadline >= 0 && now >= deadline)
        break;
      if (!is_eager && (deadline < 0 || deadline > now + MAX_BATCH_DELAY_US))
        deadline = now + MAX_BATCH_DELAY_US;

      g_queue_push_tail_link (&self->blocked.threads, &link);
      self->blocked.eager_count += is_eager;
      drover_executor_update_state_and_unlock (self);

      g_autoptr (GError) wait_error = NULL;

      if (drover_wait_check (wait, &wait_error) && drover_check_interrupt (&deadline, &wait_error))
        drover_thread_park (deadline);

      g_mutex_lock (&self->lock);
      self->blocked.eager_count -= is_eager;
      if (link.data != NULL)
        {
          g_queue_unlink (&self->blocked.threads, &link);
          is_eager = TRUE;
        }

      if (g_error_matches (wait_error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
        {
          g_propagate_error (error, g_steal_pointer (&wait_error));
          return DROVER_OFFER_REFUSED;
        }
    }

  return result;
}

static gboolean
spin_for_capacity (DroverExecutor *self, const DroverTask *task)
{
  DroverSpin *spin = drover_thread_begin_spin ();

  while (spin != NULL && !(atomic_load (&self->admission.state) & ADMISSION_FLAGS_MASK) && drover_spin_continue (spin))
    {
      drover_busy_wait (CAPACITY_POLL_INTERVAL_NS);
      if (drover_executor_try_push (self, task))
        {
          drover_spin_record_success (spin);
          return TRUE;
        }
    }

  return FALSE;
}

static void
clear_handler (gpointer data)
{
  DroverRejectionHandler *handler = data;

  if (handler->destroy != NULL)
    handler->destroy (handler->data);
}

/**
 * drover_executor_set_rejection_handler:
 * @self: a pool
 * @func: (scope notified) (closure data) (destroy destroy) (nullable): the handler; %NULL to remove the current one
 * @data: for @func
 * @destroy: (nullable): frees @data, on any thread, when the handler has been replaced or the pool has terminated
 *
 * Sets a function that chooses the rejection policy for each task that finds the pool full, in place of the profile's
 * `rejected-policy`. It is not called for a pool that is shut down, or for %DROVER_SUBMIT_MODE_TRY.
 *
 * Since: 0.2
 */
void
drover_executor_set_rejection_handler (DroverExecutor *self, DroverRejectionFunc func, gpointer data,
                                       GDestroyNotify destroy)
{
  g_return_if_fail (DROVER_IS_EXECUTOR (self));

  DroverRejectionHandler *handler = NULL;

  if (func != NULL)
    {
      handler = g_atomic_rc_box_new (DroverRejectionHandler);
      *handler = (DroverRejectionHandler){ func, data, destroy };
    }

  if (drover_check_fork_generation (self->generation, NULL))
    {
      tsan_release (&self->rejection_handler);
      g_mutex_lock (&self->lock);
      handler = atomic_exchange (&self->rejection_handler, handler);
      g_mutex_unlock (&self->lock);
    }

  if (handler != NULL)
    g_atomic_rc_box_release_full (handler, clear_handler);
}

/* Returns the policy for @task, which has found the pool full. It releases the lock around the call of a handler. */
static DroverRejectedPolicy
choose_policy_locked (DroverExecutor *self, const DroverTask *task)
{
  DroverRejectionHandler *handler = load_relaxed (&self->rejection_handler);

  if (handler == NULL)
    return load_relaxed (&self->limits.policy);

  handler = g_atomic_rc_box_acquire (handler);
  drover_executor_update_state_and_unlock (self);
  tsan_acquire (&self->rejection_handler);

  DroverRejectedPolicy policy = handler->func (self, task, handler->data);

  g_atomic_rc_box_release_full (handler, clear_handler);
  g_mutex_lock (&self->lock);
  return policy;
}

/* For a pool that is still full after any wait. A task with a key must not overtake its predecessors, so its caller
 * waits instead of running it. */
static DroverOffer
apply_policy (DroverExecutor *self, const DroverTask *task, DroverRejectedPolicy policy, GError **error)
{
  if (policy == DROVER_REJECTED_POLICY_CALLER_RUNS && drover_task_get_key (task) == NULL)
    return DROVER_OFFER_RUN_HERE;
  if (policy != DROVER_REJECTED_POLICY_ABORT)
    return DROVER_OFFER_MUST_WAIT;

  g_set_error (error, DROVER_ERROR, DROVER_ERROR_REJECTED,
               "the pool \"%s\" is full, with %" G_GINT64_FORMAT " tasks running or queued", self->group.name,
               load_relaxed (&self->limits.capacity));
  return DROVER_OFFER_REFUSED;
}

/* Applies the handler's choice, or else the profile's policy, to a task that has found the pool full. */
static DroverOffer
reject_locked (DroverExecutor *self, const DroverTask *task, guint64 *sequence, GError **error)
{
  gboolean has_handler = load_relaxed (&self->rejection_handler) != NULL;
  DroverRejectedPolicy policy = choose_policy_locked (self, task);
  DroverOffer result =
      has_handler ? drover_executor_acquire_sequence_locked (self, task, sequence, error) : DROVER_OFFER_MUST_WAIT;

  return result == DROVER_OFFER_MUST_WAIT ? apply_policy (self, task, policy, error) : result;
}

/* Returns the bytes of the calling kernel thread's stack that nested tasks may use: a quarter of it. */
static gsize
get_kernel_nesting_limit (void)
{
  static thread_local gsize stack_size;
  pthread_attr_t attributes;

  if (stack_size == 0 && pthread_getattr_np (pthread_self (), &attributes) == 0)
    {
      pthread_attr_getstacksize (&attributes, &stack_size);
      pthread_attr_destroy (&attributes);
    }

  /* The main thread's stack may be unlimited, and then has the size of the gap below it. */
  return CLAMP (stack_size / 4, MAX_VIRTUAL_NESTING_BYTES, (gsize) 16 << 20);
}

/* Returns whether the tasks that the calling thread already runs for full pools leave stack for one more. */
static gboolean
can_nest_task (void)
{
  DroverThread *thread = drover_thread_get_current ();

  return thread->caller_runs_frame == NULL
         || (guintptr) thread->caller_runs_frame - (guintptr) __builtin_frame_address (0)
                < (thread->ops != NULL ? MAX_VIRTUAL_NESTING_BYTES : get_kernel_nesting_limit ());
}

static void
run_on_caller (DroverExecutor *self, const DroverTask *task)
{
  DroverThread *thread = drover_thread_get_current ();
  gconstpointer outer_frame = thread->caller_runs_frame;
  DroverFutureState outcome = DROVER_FUTURE_STATE_PENDING;
  DroverTaskScope scope;

  thread->caller_runs_frame = outer_frame != NULL ? outer_frame : __builtin_frame_address (0);
  drover_task_sampler_ensure_thread ();
  drover_task_scope_enter (&scope, thread, &self->scopes);
  scope.func = task->func;
  scope.start_time_ns = drover_task_get_submit_time_ns (task);
  if (task->tag & TASK_FUTURE)
    outcome = drover_future_run (task->data, &scope);
  else
    drover_executor_call_task (self, task, &scope);
  drover_task_scope_leave (&scope);
  thread->caller_runs_frame = outer_frame;

  drover_task_publish_outcome (task, outcome);
  tsan_release (self->owner);
  drover_executor_remove_pending (self);
}

/* Returns how long a submitter waits for capacity before the handler or the policy applies. */
static gint64
get_admission_timeout (DroverExecutor *self)
{
  gboolean blocks = load_relaxed (&self->limits.policy) == DROVER_REJECTED_POLICY_BLOCK
                    && load_relaxed (&self->rejection_handler) == NULL;

  return blocks ? -1 : load_relaxed (&self->limits.admission_timeout);
}

static DroverOffer
acquire_or_wait_locked (DroverExecutor *self, const DroverTask *task, DroverWait *wait, gint64 timeout,
                        guint64 *sequence, GError **error)
{
  if (timeout == 0)
    return drover_executor_acquire_sequence_locked (self, task, sequence, error);

  wait->deadline = drover_deadline_after (timeout);
  return wait_for_sequence_locked (self, task, wait, sequence, error);
}

DroverOffer
drover_executor_offer_slow (DroverExecutor *self, const DroverTask *task, GError **error)
{
  guint64 sequence = 0;

  if (!drover_check_fork_generation (self->generation, error))
    return DROVER_OFFER_REFUSED;

  g_mutex_lock (&self->lock);

  DroverOffer result = drover_executor_acquire_sequence_locked (self, task, &sequence, error);

  if (result == DROVER_OFFER_MUST_WAIT && get_admission_timeout (self) == 0)
    result = reject_locked (self, task, &sequence, error);

  return drover_executor_finish_offer_and_unlock (self, result, task, sequence);
}

gboolean
drover_executor_admit_slow (DroverExecutor *self, DroverTask *task, DroverSubmitMode mode, GError **error)
{
  gint64 timeout = mode == DROVER_SUBMIT_MODE_TRY ? 0 : get_admission_timeout (self);
  gboolean has_key = drover_task_get_key (task) != NULL;
  guint64 sequence = 0;
  DroverWait wait;

  if (!drover_check_fork_generation (self->generation, error))
    return FALSE;

  /* Do not block a task of this pool: it occupies one of the slots that it would wait for, which can deadlock. */
  gboolean is_own_task = drover_executor_owns_current_thread (self);

  if (is_own_task && load_relaxed (&self->limits.policy) != DROVER_REJECTED_POLICY_ABORT)
    timeout = 0;
  if (timeout != 0 && !has_key && spin_for_capacity (self, task))
    return TRUE;

  drover_wait_begin (&wait, -1, NULL);
  wait.reason = "capacity in a pool";
  g_mutex_lock (&self->lock);

  DroverOffer result = acquire_or_wait_locked (self, task, &wait, timeout, &sequence, error);

  if (result == DROVER_OFFER_MUST_WAIT)
    result = mode == DROVER_SUBMIT_MODE_TRY ? apply_policy (self, task, DROVER_REJECTED_POLICY_ABORT, error)
                                            : reject_locked (self, task, &sequence, error);
  if (result == DROVER_OFFER_MUST_WAIT && !is_own_task)
    result = acquire_or_wait_locked (self, task, &wait, -1, &sequence, error);

  task->tag = drover_executor_create_tag (self, task->tag & TASK_FLAGS_MASK);

  /* A task that the caller can neither wait for nor run exceeds the bound, which loses nothing. */
  if (result == DROVER_OFFER_MUST_WAIT || result == DROVER_OFFER_RUN_HERE)
    {
      if (has_key || !can_nest_task ())
        {
          gboolean is_accepted = drover_executor_append_backlog_and_unlock (self, task, error);

          drover_wait_end (&wait);
          return is_accepted;
        }

      result = DROVER_OFFER_RUN_HERE;
      drover_executor_add_pending_locked (self);
    }

  drover_executor_finish_offer_and_unlock (self, result, task, sequence);
  drover_wait_end (&wait);

  if (result == DROVER_OFFER_RUN_HERE)
    run_on_caller (self, task);

  return result != DROVER_OFFER_REFUSED;
}
