/* The loop that moves exchanges through steps.
 *
 * Steps are linked by `next`. An exchange's frames record where to continue when a chain ends, so neither a suspension
 * nor a long chain of route calls uses the C stack. An exchange in flight has one reference for its run, which passes
 * with it from thread to thread, and which `on_end` consumes. */

#include "routing-loop-private.h"

#include "consumer-bytes-private.h"
#include "executor/thread/thread-private.h"
#include "route-private.h"
#include "route/compiler/step-private.h"
#include "route/endpoint/endpoint-private.h"
#include "route/engine/engine-state-private.h"
#include "route/store/message-saver-private.h"
#include "route/store/resume-position-private.h"
#include "unit-of-work-private.h"

#include <drover/drover-unstable.h>

constexpr guint MAX_FRAMES = 100'000;
constexpr guint MAX_INLINE_STEPS = 64;

struct _DroverCompletionCallback
{
  DroverCompletionFunc func;
  gpointer data;
  DroverCompletionCallback *next;
};

void
drover_run_queue_push (DroverRunQueue *run_queue, DroverExchange *exchange)
{
  exchange->execution.next_in_queue = NULL;
  *(run_queue->first != NULL ? &run_queue->last->execution.next_in_queue : &run_queue->first) = exchange;
  run_queue->last = exchange;
}

/* Fails @self and returns FALSE if it has reached MAX_FRAMES. Unbounded recursion would otherwise exhaust memory. */
gboolean
drover_exchange_check_depth (DroverExchange *self)
{
  if (self->execution.parent_depth + self->execution.frame_count < MAX_FRAMES)
    return TRUE;

  drover_exchange_take_error (
      self, g_error_new (DROVER_ERROR, DROVER_ERROR_FAILED,
                         "route call depth exceeds the limit of %u; check for routes that call each other recursively",
                         MAX_FRAMES));
  return FALSE;
}

/* Pushes a frame, and continues @self with the chain at @first. Fails @self and returns NULL at the depth limit. */
DroverStepFrame *
drover_exchange_push_frame_of_kind (DroverExchange *self, DroverFrameKind kind, DroverLeaveFunc leave,
                                    DroverStep *first)
{
  if (!drover_exchange_check_depth (self))
    return NULL;

  drover_exchange_lock_frames (self);
  if (self->execution.frame_count == self->execution.frame_capacity)
    {
      self->execution.frame_capacity = MAX (2, 2 * self->execution.frame_capacity);
      self->execution.frames = g_renew (DroverStepFrame, self->execution.frames, self->execution.frame_capacity);
    }

  DroverStepFrame *frame = &self->execution.frames[self->execution.frame_count++];

  *frame = (DroverStepFrame){ leave, drover_exchange_get_current_step (self), self->execution.next, .kind = kind };
  if (kind == DROVER_FRAME_CALL)
    drover_exchange_add_step_state_locked (self, DROVER_STEP_STATE_CALLING);
  drover_exchange_unlock_frames (self);
  self->execution.next = first;
  return frame;
}

DroverStepFrame *
drover_exchange_push_frame (DroverExchange *self, DroverLeaveFunc leave, DroverStep *first)
{
  return drover_exchange_push_frame_of_kind (self, DROVER_FRAME_PLAIN, leave, first);
}

static DroverStepFrame *
pop_frame (DroverExchange *self)
{
  drover_exchange_lock_frames (self);

  DroverStepFrame *frame = &self->execution.frames[--self->execution.frame_count];

  if (frame->caller != drover_exchange_get_current_step (self))
    drover_exchange_add_step_state_locked (self, DROVER_STEP_STATE_LEFT | DROVER_STEP_STATE_CHANGED);
  store_relaxed (&self->execution.current, frame->caller);
  drover_exchange_unlock_frames (self);
  return frame;
}

/* A forced shutdown that sees the new step with the old state is only too cautious, unless that is
 * DROVER_STEP_STATE_DONE, with which it would skip the step. */
static inline void
begin_step (DroverExchange *self, DroverStep *step)
{
  gboolean needs_lock = (load_relaxed (&self->execution.step_state) & DROVER_STEP_STATE_DONE) != 0;

  if (G_UNLIKELY (needs_lock))
    drover_exchange_lock (self);
  store_relaxed (&self->execution.current, step);
  store_release (&self->execution.step_state, 0);
  if (G_UNLIKELY (needs_lock))
    drover_exchange_unlock (self);
}

/* Records that the current step of @self has had an effect that must not be repeated. Returns FALSE if it is too late:
 * a forced shutdown has abandoned the root, which will run the step again. */
gboolean
drover_exchange_mark_step_done (DroverExchange *self)
{
  DroverExchange *root = self->root;

  drover_exchange_lock (root);

  gboolean is_marked = !atomic_load (&root->root_state.is_abandoned);

  if (is_marked)
    drover_exchange_add_step_state_locked (root, self == root ? DROVER_STEP_STATE_DONE : DROVER_STEP_STATE_CHANGED);
  drover_exchange_unlock (root);
  return is_marked;
}

gboolean
drover_exchange_has_completion (DroverExchange *self, gpointer data)
{
  for (DroverCompletionCallback *callback = self->completion.callbacks; callback != NULL; callback = callback->next)
    if (callback->data == data)
      return TRUE;

  return FALSE;
}

/* Returns the data of the completion callbacks of @self. */
GPtrArray *
drover_exchange_list_completion_data (DroverExchange *self)
{
  GPtrArray *list = g_ptr_array_new ();

  for (DroverCompletionCallback *callback = self->completion.callbacks; callback != NULL; callback = callback->next)
    g_ptr_array_add (list, callback->data);
  return list;
}

/* Registers @func to be called when @self ends, with any outcome. Callbacks run in reverse order of registration. */
void
drover_exchange_add_completion (DroverExchange *self, DroverCompletionFunc func, gpointer data)
{
  self->completion.callbacks = g_memdup2 (&(DroverCompletionCallback){ func, data, self->completion.callbacks },
                                          sizeof (DroverCompletionCallback));
}

/* Returns a copy that runs the chain at @first as part of @self, which must wait for it. The caller sets `on_end`. */
DroverExchange *
drover_exchange_new_branch (DroverExchange *self, DroverStep *first)
{
  DroverExchange *branch = drover_exchange_copy (self);

  branch->completion.unit_of_work = self->completion.unit_of_work; /* borrowed; end_exchange () clears it */
  branch->execution.next = first;
  branch->execution.route = self->execution.route;
  branch->execution.epoch = self->execution.epoch;
  branch->execution.parent_depth = self->execution.parent_depth + self->execution.frame_count + 1;
  branch->execution.pool = self->execution.pool;
  branch->root = self->root;
  branch->parent = self;
  branch->execution.is_handling_error = self->execution.is_handling_error;
  branch->execution.is_completing = self->execution.is_completing;
  return branch;
}

gboolean
drover_exchange_is_abandoned (DroverExchange *self)
{
  return load_relaxed (&self->root->root_state.is_abandoned)
         || load_relaxed (&self->execution.route->abandonment.epoch) != self->execution.epoch;
}

/* Records which step failed, and calls its error handler, which may clear the error. */
static void
handle_step_failure (DroverExchange *self)
{
  DroverStep *step = drover_exchange_get_current_step (self);

  if (drover_engine_has_store (self->execution.route->engine)
      && (self == self->root || (step != NULL && self->execution.part_kind == DROVER_PART_INDEPENDENT)))
    drover_exchange_record_failure_position (self);
  if (step != NULL && self->outcome.failed_at == NULL)
    self->outcome.failed_at = g_strdup_printf ("%s/%s", step->route->id, step->id);
  if (step != NULL && step->is_guarded)
    drover_exchange_handle_error (self);
}

static void
end_exchange (DroverExchange *self, DroverRunQueue *run_queue)
{
  while (G_UNLIKELY (self->completion.callbacks != NULL))
    {
      g_autofree DroverCompletionCallback *callback = self->completion.callbacks;

      self->completion.callbacks = callback->next;
      callback->func (self, callback->data, run_queue);
    }

  if (self->execution.part_kind != DROVER_PART_NONE || self->root_state.is_internal)
    drover_exchange_end_part (self);

  /* Break a reference cycle: the endpoint may still have a suspension of this exchange. */
  g_clear_object (&self->execution.target);
  if (self->parent != NULL)
    self->completion.unit_of_work = NULL;
  self->completion.on_end (self, run_queue);
}

/* Returns whether the next action of @self is certain to take only microseconds. Ending an exchange qualifies only if
 * that merely replies to a server's client. */
static gboolean
is_next_action_non_blocking (DroverExchange *self)
{
  DroverStep *step = self->execution.next == NULL && self->execution.frame_count > 0
                         ? self->execution.frames[self->execution.frame_count - 1].caller
                         : self->execution.next;

  if (self->outcome.error != NULL
      || (self->message.body != NULL
          && (self->message.body->length > DROVER_MAX_INLINE_BODY_SIZE
              || self->message.body->type == DROVER_VALUE_TYPE_FILE)))
    return FALSE;
  if (self->execution.next != NULL || self->execution.frame_count > 0)
    return step != NULL && step->is_non_blocking;

  return self == self->root && !self->root_state.is_internal && self->completion.callbacks == NULL
         && self->root_state.owner->consumer_settings.is_server;
}

/* Runs the steps of @self until it ends or is suspended, or until the step budget of @run_queue moves it to a pool. */
static void
run_steps (DroverExchange *self, DroverRunQueue *run_queue)
{
  for (;;)
    {
      DroverStep *step = self->execution.next;

      if (G_UNLIKELY (drover_exchange_is_abandoned (self)) && self->outcome.error == NULL)
        self->outcome.error = g_error_copy (drover_get_abandoned_error ());

      if (G_UNLIKELY (run_queue->inline_step_budget > 0)
          && (run_queue->inline_step_budget == 1 || !is_next_action_non_blocking (self)))
        {
          drover_exchange_resume (self);
          return;
        }
      run_queue->inline_step_budget -= run_queue->inline_step_budget > 0;

      if (step != NULL && self->outcome.error == NULL)
        {
          self->execution.next = G_LIKELY (!self->execution.is_redelivering) ? step->next : NULL;
          self->execution.is_redelivering = FALSE;
          begin_step (self, step);
          if (step->may_wait)
            store_relaxed (&self->execution.step_time, get_coarse_time ());

          if (step->run (step, self, run_queue) == DROVER_PROGRESS_SUSPENDED)
            return;
          continue;
        }

      if (G_UNLIKELY (self->outcome.error != NULL))
        {
          handle_step_failure (self);
          if (self->outcome.error == NULL)
            continue;
        }

      if (self->execution.frame_count == 0)
        break;

      DroverStepFrame *frame = pop_frame (self);

      self->execution.next = G_LIKELY (self->outcome.halt == DROVER_HALT_NONE) ? frame->resume : NULL;
      self->execution.is_redelivering = FALSE;
      if (frame->leave (self, frame) == DROVER_PROGRESS_SUSPENDED)
        return;
    }

  if (G_LIKELY (self->outcome.error == NULL) || self != self->root || !drover_exchange_throttle_failure (self))
    end_exchange (self, run_queue);
}

/* Like drover_exchange_run (), with the caller's @run_queue, which it can identify or give a step budget. */
void
drover_exchange_run_with_queue (DroverExchange *self, DroverRunQueue *run_queue)
{
  gpointer *running = drover_thread_get_work_slot ();
  gpointer outer_exchange = *running;

  while (self != NULL)
    {
      *running = self;
      run_steps (self, run_queue);
      self = run_queue->first;
      run_queue->first = self != NULL ? self->execution.next_in_queue : NULL;
    }

  *running = outer_exchange;
}

/* Runs @self, and the exchanges that its steps push to the run queue, until each has ended or is suspended. */
void
drover_exchange_run (DroverExchange *self)
{
  drover_exchange_run_with_queue (self, &(DroverRunQueue){ NULL });
}

/* Returns the exchange whose step the calling thread is running, or NULL. */
DroverExchange *
drover_exchange_get_running (void)
{
  return *drover_thread_get_work_slot ();
}

/* The DroverTaskFunc that runs @exchange on the pool on which it resumes. */
void
drover_exchange_continue (gpointer exchange)
{
  DroverExchange *self = exchange;

  drover_block_prefetch (self, sizeof *self);

  g_autoptr (DroverExchange) root = drover_exchange_ref (self->root);

  if (self->execution.pool == NULL)
    drover_thread_set_label (root->root_state.owner->label);
  drover_exchange_run (self);
  drover_thread_set_label (NULL);
}

/* Fails an exchange that its pool has discarded or rejected, and unwinds its frames on the calling thread. */
static void
fail_and_unwind (gpointer exchange)
{
  DroverExchange *self = exchange;

  if (!drover_exchange_is_abandoned (self))
    drover_exchange_take_error (self,
                                g_error_new_literal (DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                                                     "cannot resume the exchange: its thread pool has shut down"));
  drover_exchange_run (self);
}

/**
 * drover_exchange_resume: (skip)
 * @self: (transfer full): an exchange returned by drover_suspension_claim()
 *
 * Continues @self at its next step, on its pool. If no pool accepts it, it fails and is unwound on the calling thread.
 * Any thread may call it, with no lock held, and must not access @self afterwards.
 *
 * Since: 0.1
 */
void
drover_exchange_resume (DroverExchange *self)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (self->root != NULL);

  g_autoptr (DroverExecutor) selected_pool = self->execution.pool != NULL ? g_object_ref (self->execution.pool) : NULL;

  if (selected_pool != NULL
      && drover_executor_enqueue (selected_pool, drover_exchange_continue, self, fail_and_unwind, NULL))
    return;

  g_autoptr (DroverExecutor) consumer_pool =
      g_object_ref (DROVER_EXECUTOR (drover_engine_get_pool (self->root->root_state.owner->engine)));

  self->execution.pool = NULL;
  if (!drover_executor_enqueue (consumer_pool, drover_exchange_continue, self, fail_and_unwind, NULL))
    fail_and_unwind (self);
}

/**
 * drover_exchange_resume_inline: (skip)
 * @self: (transfer full): an exchange returned by drover_suspension_claim()
 *
 * Like drover_exchange_resume(), for an I/O thread. To save a thread switch, the calling thread runs a bounded number
 * of non-blocking steps itself, unless the route has selected a pool or the thread is already running a step. Those
 * steps may send to the caller's own component, which must therefore be reentrant.
 *
 * Since: 0.2
 */
void
drover_exchange_resume_inline (DroverExchange *self)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (self->root != NULL);

  if (self->execution.pool != NULL || drover_exchange_get_running () != NULL)
    {
      drover_exchange_resume (self);
      return;
    }

  g_autoptr (DroverExchange) root = drover_exchange_ref (self->root);

  drover_exchange_run_with_queue (self, &(DroverRunQueue){ .inline_step_budget = MAX_INLINE_STEPS + 1 });
}

static DroverProgress
retry_send (DroverExchange *self, DroverStepFrame *frame)
{
  /* The exchange, which keeps these alive, may resume on another thread before drover_endpoint_send () returns. */
  g_autoptr (DroverRoute) route = g_object_ref (self->execution.route);
  g_autoptr (DroverEndpoint) endpoint = g_object_ref (self->execution.sent_to);

  return self->outcome.error == NULL ? drover_endpoint_send (endpoint, self) : DROVER_PROGRESS_DONE;
}

/**
 * drover_exchange_retry: (skip)
 * @self: (transfer full): an exchange that an endpoint's `send` suspended, as returned by drover_suspension_claim()
 *
 * Like drover_exchange_resume(), but first calls that `send` again, on the exchange's pool. The enclosing step is not
 * repeated, since it has already chosen the endpoint and the body.
 *
 * Since: 0.1
 */
void
drover_exchange_retry (DroverExchange *self)
{
  g_return_if_fail (self != NULL);
  g_return_if_fail (self->root != NULL);
  g_return_if_fail (self->execution.sent_to != NULL);

  drover_exchange_push_frame (self, retry_send, NULL);
  drover_exchange_resume (self);
}

static void
release_permit_and_continue (gpointer exchange)
{
  drover_route_release_permit (((DroverExchange *) exchange)->root);
  drover_exchange_continue (exchange);
}

/* Makes @self resume on @pool from now on. Keeps a reference, since @self may outlive the route that owns @pool. */
void
drover_exchange_retain_pool (DroverExchange *self, DroverExecutor *pool)
{
  g_set_object (&self->execution.retained_pool, pool);
  self->execution.pool = pool;
}

/* Returns whether @self is still on the consumer thread of a source that must never run a rejected task. */
gboolean
drover_exchange_forbids_caller_runs (DroverExchange *self)
{
  return self->execution.pool == NULL && self->root->root_state.owner->consumer_settings.forbids_caller_runs;
}

/* Offers its pool a task that calls @func with @self. If the pool is full, the result is what its rejection policy
 * requires of the calling thread; DROVER_OFFER_REFUSED also fails @self. */
DroverOffer
drover_exchange_offer (DroverExchange *self, DroverTaskFunc func, gboolean forbids_caller_runs)
{
  GError *error = NULL;
  DroverOffer offer = drover_executor_offer (self->execution.pool, func, self, fail_and_unwind, &error);

  if (error != NULL)
    drover_exchange_take_error (self, error);
  return offer == DROVER_OFFER_RUN_HERE && forbids_caller_runs ? DROVER_OFFER_MUST_WAIT : offer;
}

/* Adds the task to the pool's backlog, after DROVER_OFFER_MUST_WAIT. On failure, fails @self and returns FALSE. */
gboolean
drover_exchange_enqueue (DroverExchange *self, DroverTaskFunc func)
{
  g_autoptr (DroverExecutor) pool = g_object_ref (self->execution.pool);
  GError *error = NULL;

  if (drover_executor_enqueue (pool, func, self, fail_and_unwind, &error))
    return TRUE;

  drover_exchange_take_error (self, error);
  return FALSE;
}

/*
 * Moves @self to a thread of @pool, which releases its consumer permit. If the pool is full, its rejection policy
 * decides: the exchange continues on the calling thread, fails, or keeps the permit until the pool runs it. No thread
 * blocks.
 */
DroverProgress
drover_exchange_switch_pool (DroverExchange *self, DroverExecutor *pool)
{
  g_autoptr (DroverExchange) root = drover_exchange_ref (self->root);
  g_autoptr (DroverExecutor) target = g_object_ref (pool);
  g_autoptr (DroverExecutor) previous = self->execution.pool != NULL ? g_object_ref (self->execution.pool) : NULL;
  gboolean forbids_caller_runs = drover_exchange_forbids_caller_runs (self);

  drover_exchange_retain_pool (self, pool);
  drover_exchange_charge_bytes (self);

  DroverOffer offer = drover_exchange_offer (self, drover_exchange_continue, forbids_caller_runs);

  if (offer == DROVER_OFFER_QUEUED)
    {
      drover_route_release_permit (root);
      return DROVER_PROGRESS_SUSPENDED;
    }

  if (offer == DROVER_OFFER_MUST_WAIT && drover_exchange_enqueue (self, release_permit_and_continue))
    return DROVER_PROGRESS_SUSPENDED;

  drover_exchange_retain_pool (self, previous);
  return DROVER_PROGRESS_DONE;
}
