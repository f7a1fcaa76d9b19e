/* Futures that combine other futures: all, any, first success and timeout.
 *
 * A combinator is decided once, under its lock, and then withdraws from the inputs that are not done. If it has failed
 * as COMBINE_ALL, or was cancelled, it is published only after those inputs have ended or been detached, so that their
 * data can be freed by a later step. Otherwise it is published at once.
 *
 * Besides its creator's, it has one reference until its last input has notified it. An input of COMBINE_ALL that
 * completes takes no lock unless it is the last, and stays referenced until then. */

#include "executor/future/dependency-private.h"

#include <drover/executor/drover-continuation.h>

typedef enum
{
  COMBINE_ALL,
  COMBINE_ANY,
  COMBINE_FIRST_SUCCESS,
  COMBINE_TIMEOUT, /* the inputs are the future and a timer */
} CombineMode;

typedef struct
{
  DroverDerivedFuture derived; /* its `source` is the input whose outcome it takes, under the lock */

  /* Constant. */
  CombineMode mode;
  gint64 timeout;
  gsize input_count;

  _Atomic gsize remaining_count; /* sequentially consistent: the inputs that have not notified it */

  /* Under the future's lock. */
  enum
  {
    DECISION_NONE,
    DECISION_SOURCE,
    DECISION_TIMED_OUT,
    DECISION_CANCELLED,
  } decision;
  gboolean is_publishing;
  DroverDependency inputs[]; /* the `source` of each is cleared when its reference is dropped or moved */
} Combinator;

static void
withdraw_inputs_locked (Combinator *self, DroverWorklist *worklist)
{
  for (gsize i = 0; i < self->input_count; i++)
    if (self->inputs[i].source != NULL)
      drover_dependency_withdraw (&self->inputs[i], WITHDRAW_CANCEL_OR_DETACH, worklist);
}

/* Returns the input that is no longer needed, for the caller to unref after unlocking: @input, another, or NULL. */
static DroverFuture *
record_outcome_locked (Combinator *self, DroverFuture *input, gboolean is_timer, DroverWorklist *worklist)
{
  /* Once there is a decision, its publisher accesses `source` without the lock. */
  if (self->decision != DECISION_NONE)
    return input;

  gboolean has_completed = drover_future_get_state (input) == DROVER_FUTURE_STATE_COMPLETED;
  gboolean is_decisive = self->mode == COMBINE_ALL             ? !has_completed
                         : self->mode == COMBINE_FIRST_SUCCESS ? has_completed
                                                               : TRUE;
  gboolean is_first_failure = !has_completed && self->derived.source == NULL;
  DroverFuture *previous = self->derived.source;

  if (!is_decisive && !is_first_failure)
    return input;

  self->derived.source = input;
  if (is_decisive)
    {
      self->decision = is_timer && has_completed ? DECISION_TIMED_OUT : DECISION_SOURCE;
      withdraw_inputs_locked (self, worklist);
    }

  return previous;
}

static void
publish_decision (Combinator *self, DroverWorklist *worklist)
{
  DroverFuture *future = &self->derived.future;
  DroverFutureState outcome = DROVER_FUTURE_STATE_COMPLETED;

  if (self->decision == DECISION_CANCELLED || self->decision == DECISION_TIMED_OUT)
    g_clear_pointer (&self->derived.source, drover_future_unref);

  if (self->decision == DECISION_CANCELLED)
    outcome = DROVER_FUTURE_STATE_CANCELLED;
  else if (self->decision == DECISION_TIMED_OUT)
    {
      outcome = DROVER_FUTURE_STATE_FAILED;
      future->error = g_error_new (G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "the future timed out after %.10g ms",
                                   (double) self->timeout / G_TIME_SPAN_MILLISECOND);
    }
  else if (self->derived.source != NULL)
    outcome = drover_derived_future_adopt (&self->derived, self->derived.source);

  drover_future_publish_deferred (future, outcome, worklist);
}

/* Called once, after the last input has notified the combinator. Drops the inputs' reference to it. */
static void
finish_combinator (Combinator *self, DroverWorklist *worklist)
{
  g_autoptr (DroverFuture) future = &self->derived.future;

  g_mutex_lock (&future->lock);
  tsan_acquire (self->inputs);

  gboolean must_publish = !self->is_publishing;

  self->is_publishing = TRUE;
  g_mutex_unlock (&future->lock);

  for (gsize i = 0; i < self->input_count; i++)
    g_clear_pointer (&self->inputs[i].source, drover_future_unref);
  if (must_publish)
    publish_decision (self, worklist);
}

static void
record_input (Combinator *self, DroverDependency *input, DroverWorklist *worklist)
{
  gboolean is_timer = self->mode == COMBINE_TIMEOUT && input == &self->inputs[1];

  g_mutex_lock (&self->derived.future.lock);
  tsan_acquire (self->inputs);

  g_autoptr (DroverFuture) unneeded =
      record_outcome_locked (self, g_steal_pointer (&input->source), is_timer, worklist);
  gboolean must_publish = !self->is_publishing && self->mode != COMBINE_ALL && self->decision != DECISION_NONE
                          && self->decision != DECISION_CANCELLED;

  self->is_publishing |= must_publish;
  tsan_release (self->inputs);
  g_mutex_unlock (&self->derived.future.lock);

  if (must_publish)
    publish_decision (self, worklist);
}

static void
on_input_done (DroverDependency *input, DroverWorklist *worklist)
{
  Combinator *self = (Combinator *) input->dependent;

  if (self->mode != COMBINE_ALL || drover_future_get_state (input->source) != DROVER_FUTURE_STATE_COMPLETED)
    record_input (self, input, worklist);

  tsan_release (self->inputs);
  if (atomic_fetch_sub (&self->remaining_count, 1) == 1)
    finish_combinator (self, worklist);
}

static gboolean
cancel_combinator (DroverFuture *future, DroverWorklist *worklist)
{
  Combinator *self = (Combinator *) future;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&future->lock);

  if (self->decision != DECISION_NONE || self->is_publishing)
    return FALSE;

  self->decision = DECISION_CANCELLED;
  withdraw_inputs_locked (self, worklist);
  return TRUE;
}

static DroverFuture *
combine_futures (CombineMode mode, DroverFuture **futures, gsize count, gint64 timeout)
{
  static const DroverDerivedFutureOps ops = { .cancel = cancel_combinator };
  DroverFutureOwner *owner = NULL;
  DroverWorklist worklist = {};

  for (gsize i = 0; i < count; i++)
    {
      g_autoptr (GError) error = NULL;

      g_return_val_if_fail (futures[i] != NULL, NULL);
      if (!drover_future_check_generation (futures[i], &error))
        return drover_future_new_for_error (error);
      if (owner == NULL)
        owner = futures[i]->owner;
    }

  Combinator *self = drover_derived_future_new (sizeof *self + count * sizeof *self->inputs, &ops, owner);
  DroverFuture *future = &self->derived.future;
  gsize skipped_count = 0;

  self->mode = mode;
  self->timeout = timeout;
  self->input_count = count;
  self->decision = DECISION_NONE;
  self->is_publishing = FALSE;

  /* One more, until all are attached. */
  atomic_init (&self->remaining_count, count + 1);

  /* In reverse, because the worklist is a stack: of the inputs that are already done, the first decides. */
  g_mutex_lock (&future->lock);
  for (gsize i = count; i-- > 0;)
    if (mode == COMBINE_ALL && drover_future_get_state (futures[i]) == DROVER_FUTURE_STATE_COMPLETED)
      {
        self->inputs[i].source = NULL;
        skipped_count++;
      }
    else
      {
        self->inputs[i] = (DroverDependency){
          .source = drover_future_ref (futures[i]), .dependent = future, .notify = on_input_done, .is_needed = true
        };
        drover_dependency_attach (&self->inputs[i], &worklist);
      }
  g_mutex_unlock (&future->lock);

  tsan_release (self->inputs);
  if (atomic_fetch_sub (&self->remaining_count, skipped_count + 1) == skipped_count + 1)
    finish_combinator (self, &worklist);
  drover_worklist_run (&worklist);
  return future;
}

/**
 * drover_future_all:
 * @futures: (array length=n_futures): the futures
 * @n_futures: the length of @futures
 *
 * Combines futures that must all complete. When one fails or is cancelled, the others are cancelled unless something
 * else needs them, and the new future takes that outcome once they have ended. It has no result: read those of
 * @futures.
 *
 * Returns: (transfer full): a future that completes when all of @futures have
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_all (DroverFuture **futures, gsize n_futures)
{
  g_return_val_if_fail (futures != NULL || n_futures == 0, NULL);

  return n_futures > 0 ? combine_futures (COMBINE_ALL, futures, n_futures, 0) : drover_future_new_for_value (NULL);
}

/**
 * drover_future_any:
 * @futures: (array length=n_futures): the futures, at least one
 * @n_futures: the length of @futures
 *
 * Races futures. When one is done, the others are cancelled unless something else needs them. The new future does not
 * wait for them to end.
 *
 * Returns: (transfer full): a future with the outcome of the first of @futures to be done
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_any (DroverFuture **futures, gsize n_futures)
{
  g_return_val_if_fail (futures != NULL, NULL);
  g_return_val_if_fail (n_futures > 0, NULL);

  return combine_futures (COMBINE_ANY, futures, n_futures, 0);
}

/**
 * drover_future_first_success:
 * @futures: (array length=n_futures): the futures, at least one
 * @n_futures: the length of @futures
 *
 * Like drover_future_any(), but ignores the futures that fail or are cancelled. If none completes, the new future has
 * the outcome of the first that was done.
 *
 * Returns: (transfer full): a future with the result of the first of @futures to complete
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_first_success (DroverFuture **futures, gsize n_futures)
{
  g_return_val_if_fail (futures != NULL, NULL);
  g_return_val_if_fail (n_futures > 0, NULL);

  return combine_futures (COMBINE_FIRST_SUCCESS, futures, n_futures, 0);
}

/**
 * drover_future_timeout:
 * @self: a future
 * @scheduler: the pool whose timer measures the timeout. It needs no free thread.
 * @timeout: the timeout in microseconds; negative for none
 *
 * Limits the time that a chain waits for a future. When the timeout expires, the new future fails with
 * %G_IO_ERROR_TIMED_OUT, and @self is cancelled unless something else needs it. The new future does not wait for @self
 * to end. Its inline continuations then run on the timer thread of @scheduler. It also fails if @scheduler rejects the
 * timer.
 *
 * Returns: (transfer full): a future with the outcome of @self, if that is done in time
 *
 * Since: 0.2
 */
DroverFuture *
drover_future_timeout (DroverFuture *self, DroverScheduledExecutor *scheduler, gint64 timeout)
{
  g_return_val_if_fail (self != NULL, NULL);
  g_return_val_if_fail (DROVER_IS_SCHEDULED_EXECUTOR (scheduler), NULL);

  if (timeout < 0 || drover_future_is_published (self))
    return drover_future_ref (self);

  g_autoptr (GError) error = NULL;
  g_autoptr (DroverFuture) timer =
      drover_scheduled_executor_schedule (scheduler, timeout, drover_future_expire_timeout, NULL, NULL, &error);

  if (timer == NULL)
    timer = drover_future_new_for_error (error);

  DroverFuture *inputs[] = { self, timer };

  return combine_futures (COMBINE_TIMEOUT, inputs, G_N_ELEMENTS (inputs), timeout);
}
