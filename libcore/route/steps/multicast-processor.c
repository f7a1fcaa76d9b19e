/* Runs an exchange's branches and merges their results. The parent is suspended and occupies no thread, so nested
 * parallel steps finish on a pool of any size.
 *
 * One thread at a time is the task's *coordinator*, and only it accesses fields other than `completion_queue` and
 * `is_cancelled`. It starts branches while the window has capacity, and merges those that have ended. A branch that
 * ends pushes itself onto `completion_queue`, which is NULL exactly when there is no coordinator. So the thread that
 * replaces NULL becomes the coordinator, and leaves only by swapping an empty queue for NULL. The coordinator that
 * finds `running_count` at 0 frees the task.
 *
 * While the split tuner measures it to be faster, a parallel task is in *serial mode*: the pool thread that ends a
 * branch runs the next one itself. Meanwhile a timer triggers the tuner's checks, so a branch that is slow or blocks
 * delays the others only briefly.
 *
 * A branch borrows its parent's unit of work and root. With a timeout it may outlive the parent, so it is then a root
 * with its own reference to the unit of work. */

#include "multicast-processor-private.h"

#include "executor/pool/executor-private.h"
#include "executor/thread/thread-private.h"
#include "route/compiler/step-support-private.h"
#include "route/engine/engine-state-private.h"
#include "route/runtime/async-copy-private.h"
#include "route/runtime/consumer-bytes-private.h"
#include "route/runtime/route-private.h"
#include "route/runtime/unit-of-work-private.h"
#include "step-registry-private.h"

#include <internal/clock.h>

/* The limit on `unmerged_bytes`. Two branches may always be unmerged, whatever their size. */
constexpr gsize MAX_UNMERGED_BYTES = 8 * 1024 * 1024;

/* The value of `completion_queue` when it is empty and the task has a coordinator. */
static DroverExchange empty_queue_sentinel;

gboolean
drover_multicast_processor_compile (DroverMulticastProcessor *self, const char *pool_name, const char *default_strategy,
                                    GError **errors)
{
  self->parallel |= self->step.pool.reference != NULL;
  self->step.pool.name = self->parallel ? pool_name : NULL;
  self->default_strategy = default_strategy;
  self->window_size = self->parallel ? MAX (drover_engine_get_max_in_flight (self->step.route->engine), 1) : 1;

  return self->timeout <= 0 || self->parallel
         || drover_node_fail (self->step.location, errors,
                              "%s: timeout (%" G_GINT64_FORMAT " ms) requires parallelProcessing",
                              self->step.klass->name, self->timeout / G_TIME_SPAN_MILLISECOND);
}

gboolean
drover_multicast_processor_check (DroverStep *step, GError **errors)
{
  DroverMulticastProcessor *self = (DroverMulticastProcessor *) step;
  gboolean valid = drover_step_find_processor (step, self->on_prepare_name, &self->on_prepare, errors);

  if (!drover_aggregation_strategy_resolve (step->route->engine, self->strategy_name, self->default_strategy,
                                            &self->strategy, errors))
    return FALSE;

  /* This is checked again when the context restarts, while an abandoned exchange may still read it. */
  if (!self->has_independent_parts && self->timeout <= 0 && drover_aggregation_strategy_keeps_original (self->strategy))
    self->has_independent_parts = TRUE;
  return valid;
}

void
drover_multicast_processor_clear (DroverStep *step)
{
  g_clear_object (&((DroverMulticastProcessor *) step)->strategy);
  g_clear_object (&((DroverMulticastProcessor *) step)->on_prepare);
}

static gboolean
is_cancelled (DroverMulticastTask *self)
{
  return load_relaxed (&self->is_cancelled);
}

static gboolean
has_failed (DroverExchange *branch)
{
  return branch->outcome.error != NULL || branch->outcome.halt == DROVER_HALT_HANDLED;
}

/* Releases @failure, a failed branch or NULL, and logs its error, since that does not propagate to the parent. */
static void
discard_failure (DroverMulticastTask *self, DroverExchange *failure)
{
  g_autoptr (DroverExchange) discarded = failure;

  if (discarded != NULL && discarded->outcome.error != NULL && discarded->outcome.is_exhausted)
    drover_exchange_log_failure (discarded, self->step->step.route);
}

/* Keeps the latest failure, or the first with stopOnException. A handled failure never replaces an unhandled one. */
static void
record_failure (DroverMulticastTask *self, DroverExchange *branch)
{
  DroverExchange *earlier = self->failure;
  gboolean keeps_earlier =
      earlier != NULL
      && (self->step->stop_on_exception || (earlier->outcome.error != NULL && branch->outcome.error == NULL));

  drover_exchange_ref (branch);
  self->failure = keeps_earlier ? earlier : branch;
  discard_failure (self, keeps_earlier ? branch : earlier);
}

static void
merge_branch (DroverMulticastTask *self, DroverExchange *branch)
{
  DroverMulticastProcessor *step = self->step;
  gboolean was_run = branch->outcome.halt != DROVER_HALT_SKIPPED;

  if (G_UNLIKELY (branch->outcome.error != NULL) && drover_exchange_has_shutdown_failure (branch))
    {
      /* A forced shutdown fails the parent, whatever the aggregation strategy returns. */
      store_relaxed (&self->is_cancelled, TRUE);
      if (self->error == NULL && self->parent != NULL)
        self->error = g_error_copy (drover_get_abandoned_error ());
    }
  else if (has_failed (branch))
    record_failure (self, branch);
  if (was_run && self->parent != NULL && !drover_aggregation_strategy_keeps_original (step->strategy))
    drover_aggregation_add (&self->aggregation, step->strategy, branch);

  self->merged_count++;
  self->unmerged_bytes -= branch->branch.body_size;
  drover_exchange_unref (branch);
}

/* Stores @branch in `reorder_buffer` until the branches with a lower index have been merged. */
static void
buffer_branch (DroverMulticastTask *self, DroverExchange *branch)
{
  if (branch->branch.index - self->merged_count >= self->reorder_capacity)
    {
      guint reorder_capacity = 1U << g_bit_storage (MAX (self->started_count - self->merged_count, 4));
      g_autofree DroverExchange **old_buffer = self->reorder_buffer;

      self->reorder_buffer = g_new0 (DroverExchange *, reorder_capacity);
      for (guint i = 0; i < self->reorder_capacity; i++)
        if (old_buffer[i] != NULL)
          self->reorder_buffer[old_buffer[i]->branch.index % reorder_capacity] = old_buffer[i];
      self->reorder_capacity = reorder_capacity;
    }

  self->reorder_buffer[branch->branch.index % self->reorder_capacity] = branch;
}

static DroverExchange *
take_buffered_branch (DroverMulticastTask *self, guint64 index)
{
  return self->reorder_capacity > 0 ? g_steal_pointer (&self->reorder_buffer[index % self->reorder_capacity]) : NULL;
}

static void
handle_timeout (DroverMulticastTask *self)
{
  DroverExchange *branch;

  self->has_timed_out = TRUE;
  store_relaxed (&self->is_cancelled, TRUE);
  for (guint64 index = self->merged_count, end = index + self->reorder_capacity; index < end; index++)
    if ((branch = take_buffered_branch (self, index)) != NULL)
      merge_branch (self, branch);
}

static void
handle_ended_branch (DroverMulticastTask *self, DroverExchange *branch)
{
  self->running_count--;
  if (branch == self->timer)
    {
      g_clear_pointer (&self->timer, drover_exchange_unref);
      if (self->step->timeout > 0)
        handle_timeout (self);
    }
  else if (self->step->streaming || self->has_timed_out)
    merge_branch (self, branch);
  else if (branch->branch.index != self->merged_count)
    buffer_branch (self, branch);
  else
    for (; branch != NULL; branch = take_buffered_branch (self, self->merged_count))
      merge_branch (self, branch);
}

static void
resume_parent (DroverMulticastTask *self, DroverRunQueue *run_queue)
{
  DroverMulticastProcessor *step = self->step;
  DroverExchange *parent = g_steal_pointer (&self->parent);
  g_autoptr (DroverExchange) result = drover_aggregation_finish (&self->aggregation, step->strategy);
  DroverExchange *failure = self->failure;
  gboolean stopped_on_exception = failure != NULL && step->stop_on_exception;
  gboolean keeps_original = drover_aggregation_strategy_keeps_original (step->strategy);

  if (self->error != NULL)
    drover_exchange_take_error (parent, g_steal_pointer (&self->error));

  if (stopped_on_exception && !keeps_original)
    drover_exchange_adopt_result (parent, failure);
  else if (result != NULL)
    drover_exchange_adopt_result (parent, result);

  if (failure != NULL && (step->shares_unit_of_work || keeps_original))
    drover_exchange_adopt_failure (parent, failure);
  if (failure != NULL && (step->shares_unit_of_work || stopped_on_exception)
      && failure->outcome.halt != DROVER_HALT_NONE)
    drover_exchange_halt (parent, failure->outcome.halt);
  if (parent->outcome.error != NULL)
    g_clear_pointer (&self->failure, drover_exchange_unref);

  drover_run_queue_push (run_queue, parent);
}

static void run_coordinator (DroverMulticastTask *self, DroverRunQueue *run_queue);

static void
enqueue_ended_branch (DroverExchange *branch, DroverRunQueue *run_queue)
{
  DroverMulticastTask *self = branch->completion.data;
  DroverExchange *head = load_relaxed (&self->completion_queue);

  do
    drover_exchange_set_next_in_queue (branch, head);
  while (!atomic_compare_exchange_weak_explicit (&self->completion_queue, &head, branch, memory_order_acq_rel,
                                                 memory_order_relaxed));

  if (head == NULL)
    run_coordinator (self, run_queue);
}

static void
end_branch (DroverExchange *branch, DroverRunQueue *run_queue)
{
  DroverMulticastTask *self = branch->completion.data;

  if (G_UNLIKELY (has_failed (branch)) && self->step->stop_on_exception)
    store_relaxed (&self->is_cancelled, TRUE);
  if (branch->root_state.is_async_copy)
    drover_route_end_root (drover_exchange_ref (branch), run_queue);
  enqueue_ended_branch (branch, run_queue);
}

static void
run_branch (gpointer data)
{
  DroverExchange *branch = data;

  if (is_cancelled (branch->completion.data))
    drover_exchange_halt (branch, DROVER_HALT_SKIPPED);
  drover_exchange_run (branch);
}

static gboolean
is_serial_mode (DroverMulticastTask *self)
{
  return drover_split_tuner_is_serial (&self->tuner);
}

/* Returns TRUE if @branch was submitted to the pool, and FALSE if it was pushed onto this thread's @run_queue. */
static gboolean
start_branch (DroverMulticastTask *self, DroverExchange *branch, DroverRunQueue *run_queue)
{
  DroverMulticastProcessor *step = self->step;

  branch->branch.index = self->started_count++;
  branch->branch.body_size =
      step->streaming && branch->message.body != self->parent->message.body && branch->message.body != NULL
          ? branch->message.body->length
          : 0;
  self->unmerged_bytes += branch->branch.body_size;
  self->running_count++;
  if (step->step.klass != &drover_enrich_step)
    drover_exchange_set_part_kind (branch, step->has_independent_parts ? DROVER_PART_INDEPENDENT : DROVER_PART_MERGED);

  if (step->on_prepare != NULL)
    drover_exchange_call_processor (branch, step->on_prepare);
  if (G_UNLIKELY (self->parent->original != NULL))
    branch->original =
        step->shares_unit_of_work ? drover_exchange_ref (self->parent->original) : drover_exchange_copy (branch);
  if (step->timeout > 0)
    {
      drover_exchange_set_unit_of_work (branch, drover_exchange_ref_unit_of_work (g_steal_pointer (&branch->parent)));
      drover_exchange_suppress_failure_log (branch);
      drover_exchange_isolate_failure (branch);
      drover_route_admit_async_copy (step->step.route, branch, branch->execution.next);
    }

  drover_exchange_set_end_callback (branch, end_branch, self);
  if (step->parallel)
    {
      drover_exchange_set_pool (branch, drover_step_get_pool (&step->step));

      DroverOffer offer =
          is_serial_mode (self) && drover_executor_owns_current_thread (branch->execution.pool)
              ? DROVER_OFFER_RUN_HERE
              : drover_exchange_offer (branch, run_branch, drover_exchange_forbids_caller_runs (self->parent));

      if (offer == DROVER_OFFER_QUEUED
          || (offer == DROVER_OFFER_MUST_WAIT && drover_exchange_enqueue (branch, run_branch)))
        return TRUE;
    }

  drover_run_queue_push (run_queue, branch);
  return FALSE;
}

static gboolean
window_has_capacity (DroverMulticastTask *self)
{
  guint64 unmerged_count = self->started_count - self->merged_count;

  return unmerged_count < (is_serial_mode (self) ? 1 : self->step->window_size)
         && (self->unmerged_bytes < MAX_UNMERGED_BYTES || unmerged_count < 2);
}

/* Starts branches. Returns FALSE once one is on @run_queue: this thread must run it before it creates another. */
static gboolean
fill_window (DroverMulticastTask *self, DroverRunQueue *run_queue)
{
  while (self->has_more && window_has_capacity (self))
    {
      gboolean should_create = !is_cancelled (self) && !drover_exchange_is_abandoned (self->parent);
      DroverExchange *branch = should_create ? self->create_branch (self, &self->error) : NULL;

      self->has_more &= branch != NULL && self->error == NULL;
      if (branch != NULL && !start_branch (self, branch, run_queue))
        return FALSE;

      /* The consumer's permit is held until the last branch starts, so it fetches no faster than the pool accepts. */
      if (!self->has_more && self->step->parallel && !self->step->synchronous)
        drover_route_release_permit (self->parent->root);
    }

  return TRUE;
}

static void
drain_completion_queue (DroverMulticastTask *self)
{
  DroverExchange *newest =
      atomic_exchange_explicit (&self->completion_queue, &empty_queue_sentinel, memory_order_acquire);
  DroverExchange *oldest = NULL;

  while (newest != NULL && newest != &empty_queue_sentinel)
    {
      DroverExchange *branch = newest;

      newest = branch->execution.next_in_queue;
      drover_exchange_set_next_in_queue (branch, oldest);
      oldest = branch;
    }

  for (DroverExchange *branch = oldest; branch != NULL; branch = oldest)
    {
      oldest = branch->execution.next_in_queue;
      handle_ended_branch (self, branch);
    }
}

static void
free_task (DroverMulticastTask *self)
{
  discard_failure (self, self->failure);
  if (self->clear != NULL)
    self->clear (self);
  if (self->timer_suspension != NULL)
    drover_suspension_unref (self->timer_suspension); /* this kept the route, and so `step`, alive */
  g_free (self->reorder_buffer);
  g_free (self);
}

/* The timer is a branch that is only suspended for @delay, so a forced shutdown ends it like any other branch. */
static void
start_timer (DroverMulticastTask *self, gint64 delay)
{
  g_clear_pointer (&self->timer_suspension, drover_suspension_unref);
  self->timer = drover_exchange_new_branch (self->parent, NULL);
  drover_exchange_set_end_callback (self->timer, enqueue_ended_branch, self);
  drover_exchange_set_pool (self->timer, NULL);
  self->running_count++;
  self->timer_suspension = drover_exchange_suspend (self->timer, delay, NULL);
}

/* Runs the tuner's check if it is due, and restarts the timer in serial mode. Without @may_start_branches the mode
 * stays as it is: serial mode may end only under a coordinator that can then fill the window. */
static void
update_tuner (DroverMulticastTask *self, gboolean may_start_branches)
{
  if (!self->step->parallel || !self->has_more || self->timer != NULL
      || !drover_split_tuner_is_check_due (&self->tuner, self->merged_count))
    return;

  if (may_start_branches
          ? drover_split_tuner_choose_serial (&self->tuner, self->merged_count, read_clock_ns (CLOCK_MONOTONIC))
          : is_serial_mode (self))
    start_timer (self, DROVER_SPLIT_TUNER_CHECK_INTERVAL);
}

static void
run_coordinator (DroverMulticastTask *self, DroverRunQueue *run_queue)
{
  gboolean may_start_branches = TRUE;
  DroverExchange *expected;

  do
    {
      /* The work slot may point to the branch that this thread was running, which is about to be freed. */
      *drover_thread_get_work_slot () = self->parent;
      drain_completion_queue (self);
      self->has_more &= !self->has_timed_out;
      update_tuner (self, may_start_branches);
      may_start_branches = may_start_branches && fill_window (self, run_queue);

      /* Cancel the timer if nothing else is outstanding. */
      if (self->timer != NULL && self->running_count == 1 && !self->has_more
          && drover_suspension_claim (self->timer_suspension) != NULL)
        {
          drover_exchange_set_unit_of_work (self->timer, NULL);
          g_clear_pointer (&self->timer, drover_exchange_unref);
          self->running_count--;
        }

      if (self->parent != NULL && (self->running_count == 0 || self->has_timed_out))
        resume_parent (self, run_queue);
      if (self->running_count == 0)
        {
          free_task (self);
          return;
        }

      expected = &empty_queue_sentinel;
    }
  while (!atomic_compare_exchange_strong_explicit (&self->completion_queue, &expected, NULL, memory_order_release,
                                                   memory_order_relaxed));
}

/* Takes ownership of @self, which is from g_malloc (), with its private fields zeroed. The step's `run` returns the
 * result. */
DroverProgress
drover_multicast_task_run (DroverMulticastTask *self, DroverRunQueue *run_queue)
{
  drover_exchange_charge_bytes (self->parent);
  self->has_more = drover_exchange_check_depth (self->parent);
  store_relaxed (&self->completion_queue, &empty_queue_sentinel);
  if (self->step->timeout > 0)
    start_timer (self, self->step->timeout);

  run_coordinator (self, run_queue);
  return DROVER_PROGRESS_SUSPENDED;
}
