/* The worker's loop, and its local queue. See thread-runner-private.h for the invariants. */

#include "executor/future/dependency-private.h"
#include "executor/pool/admission-private.h"
#include "executor/pool/executor-run-private.h"
#include "executor/thread/task-sampler-private.h"
#include "thread-runner-private.h"

/* A worker that loses a task to another waits for CONTENTION_SAMPLE_NS. If the pool finishes at least
 * MIN_CONTENDED_TASKS in that time, the worker is redundant. */
constexpr gint64 CONTENTION_SAMPLE_NS = 1000;
constexpr guint MIN_CONTENDED_TASKS = 8;

/* A worker that empties the queue after at least MIN_STREAM_TASKS consecutive tasks waits BATCH_DELAY_NS for more to
 * accumulate, so that it does not take the submitter's cache line for every task. */
constexpr guint MIN_STREAM_TASKS = 2;
constexpr gint64 BATCH_DELAY_NS = 1500;

/* On a single CPU, a worker that empties the queue after this many consecutive tasks yields to their submitter. If it
 * parked, each wake-up would preempt the submitter after only a few more tasks. */
constexpr guint MIN_TASKS_BEFORE_YIELD = 16;

/* Every EMPTY_POLLS_PER_CHECK empty polls, a worker checks whether it is redundant and should park. */
constexpr guint EMPTY_POLLS_PER_CHECK = 16;

static inline void
count_local_finished (DroverWorker *self)
{
  store_release (&self->local_finished_count, load_relaxed (&self->local_finished_count) + 1);
}

G_ALWAYS_INLINE static inline DroverFutureState
call_task (DroverWorker *self, DroverExecutor *executor, const DroverTask *task, DroverTaskScope *scope)
{
  store_relaxed (&self->is_running, TRUE);

  DroverFutureState outcome = drover_executor_run_task (executor, task, scope);

  store_relaxed (&self->is_running, FALSE);
  return outcome;
}

G_ALWAYS_INLINE static inline void
release_slot (DroverWorker *self, DroverExecutor *executor, const DroverTask *task)
{
  if (task->tag & TASK_LOCAL)
    count_local_finished (self);
  else
    drover_executor_finish_task (executor);
}

static inline gboolean
has_successor (const DroverTask *task, DroverFutureState outcome)
{
  return outcome == DROVER_FUTURE_STATE_COMPLETED
         && (load_relaxed (&((DroverFuture *) task->data)->state) & (FUTURE_HAS_SUCCESSOR | FUTURE_HAS_LISTENERS))
                == FUTURE_HAS_SUCCESSOR;
}

/* Returns whether a task that is submitted now would be the next to run, and no submitter or shutdown is waiting. */
static gboolean
can_bypass_queue (DroverThreadRunner *runner)
{
  guint64 state = atomic_load (&runner->executor->admission.state);

  return !(state & (ADMISSION_BACKLOG | ADMISSION_CLOSING_MASK)) && !load_relaxed (&runner->has_surplus)
         && load_relaxed (&runner->executor->completion.update_at) == G_MAXUINT64
         && !runner->ops.has_pending (runner->queue, state / ADMISSION_COUNT_UNIT);
}

/* Publishes @first_task, which has completed, and runs the next steps of its chain for as long as they can bypass the
 * queue. Each takes over the slot of @first_task, so the pool's bound stays exact. */
G_GNUC_NO_INLINE static void
run_successors (DroverWorker *self, DroverExecutor *executor, const DroverTask *first_task, DroverTaskScope *scope)
{
  DroverFutureState outcome = DROVER_FUTURE_STATE_COMPLETED;
  DroverTask task = *first_task;

  while (has_successor (&task, outcome) && can_bypass_queue (self->runner))
    {
      DroverWorklist worklist = {};
      DroverFuture *future = task.data;

      /* Before it is published, as for any task. Without a successor, release_slot () counts it instead. */
      drover_executor_record_unsequenced_finished (executor, 1);
      drover_future_finish (future, outcome, &worklist);

      DroverFuture *successor = drover_worklist_take_successor (&worklist);

      if (successor == NULL)
        {
          atomic_fetch_sub (&executor->counts.unsequenced_finished, 1);
          release_slot (self, executor, first_task);
          drover_worklist_run (&worklist);
          drover_future_unref (future);
          return;
        }

      drover_future_unref (future);
      task = (DroverTask){ successor->func, successor, NULL, drover_executor_create_tag (executor, TASK_FUTURE) };
      outcome = call_task (self, executor, &task, scope);
    }

  release_slot (self, executor, first_task);
  drover_task_publish_outcome (&task, outcome);
}

G_ALWAYS_INLINE static inline void
run_task (DroverWorker *self, DroverExecutor *executor, const DroverTask *task, DroverTaskScope *scope)
{
  DroverFutureState outcome = call_task (self, executor, task, scope);

  if (G_UNLIKELY (has_successor (task, outcome)))
    run_successors (self, executor, task, scope);
  else
    {
      release_slot (self, executor, task);
      drover_task_publish_outcome (task, outcome);
    }
}

static void
end_search (DroverWorker *self)
{
  self->is_searching = FALSE;
  atomic_fetch_and (&self->runner->idle_state, ~IDLE_SEARCHING);
  drover_thread_runner_notify_if_pending (self->runner);
}

/* Polls the queue for a short time, unless another worker is doing so. Returns whether it has filled in @task. */
static gboolean
spin_for_task (DroverWorker *self, DroverTask *task, guint consecutive_count)
{
  DroverThreadRunner *runner = self->runner;
  gboolean found = FALSE;

  if (consecutive_count >= MIN_TASKS_BEFORE_YIELD && drover_get_cached_cpu_count () == 1)
    {
      self->is_searching = self->is_searching || drover_thread_runner_try_begin_search (runner);
      g_thread_yield ();
      return runner->ops.pop (runner->queue, self->queue_state, task) == DROVER_POP_TAKEN;
    }

  if (load_relaxed (&runner->has_spinning_worker) || !drover_spin_begin (&self->spin)
      || atomic_exchange_explicit (&runner->has_spinning_worker, TRUE, memory_order_relaxed))
    return FALSE;

  do
    {
      self->is_searching = self->is_searching || drover_thread_runner_try_begin_search (runner);
      if (consecutive_count >= MIN_STREAM_TASKS)
        drover_busy_wait (BATCH_DELAY_NS);
      consecutive_count = 0;
      found = runner->ops.pop (runner->queue, self->queue_state, task) == DROVER_POP_TAKEN;
    }
  while (!found && drover_spin_continue (&self->spin));

  if (found)
    drover_spin_record_success (&self->spin);
  store_relaxed (&runner->has_spinning_worker, FALSE);
  return found;
}

static gboolean
is_contended (DroverExecutor *executor)
{
  guint64 finished_count = load_relaxed (&executor->completion.finished_count);

  drover_busy_wait (CONTENTION_SAMPLE_NS);
  return load_relaxed (&executor->completion.finished_count) - finished_count >= MIN_CONTENDED_TASKS;
}

/* Local tasks have no sequence number. One pending count covers those that this worker queues or steals. */
static void
set_counted_pending (DroverWorker *self, gboolean is_counted_pending)
{
  if (self->runner->ops.push_local == NULL || self->is_counted_pending == is_counted_pending)
    return;

  self->is_counted_pending = is_counted_pending;
  if (is_counted_pending)
    drover_executor_add_pending_from_worker (self->runner->executor);
  else
    drover_executor_remove_pending (self->runner->executor);
}

/* Runs the worker's local tasks, and then removes it if the pool still has too many threads. Returns whether it did. */
static gboolean
remove_if_surplus (DroverWorker *self, DroverTaskScope *scope)
{
  DroverThreadRunner *runner = self->runner;
  DroverTask task;

  if (self->is_searching)
    end_search (self);
  while (runner->ops.pop_local != NULL && runner->ops.pop_local (runner->queue, self->queue_state, &task))
    run_task (self, runner->executor, &task, scope);

  set_counted_pending (self, FALSE);
  if (runner->ops.rest != NULL)
    runner->ops.rest (runner->queue, self->queue_state);

  g_mutex_lock (&runner->lock);

  gboolean is_surplus = runner->thread_count > runner->max_size;

  if (is_surplus)
    drover_thread_runner_remove_worker_locked (runner, self);
  g_mutex_unlock (&runner->lock);

  if (is_surplus)
    drover_thread_runner_notify_if_pending (runner);
  else
    set_counted_pending (self, TRUE);

  return is_surplus;
}

static void
run_loop (DroverWorker *self, DroverTaskScope *scope)
{
  DroverThreadRunner *runner = self->runner;
  DroverExecutor *executor = runner->executor;
  guint consecutive_count = 0; /* tasks since the last empty poll, up to a limit; 0 after unparking */
  DroverTask task;

  set_counted_pending (self, TRUE);
  while (G_LIKELY (!load_relaxed (&runner->has_surplus)) || !remove_if_surplus (self, scope))
    {
      DroverPop pop_result = runner->ops.pop (runner->queue, self->queue_state, &task);

      gboolean has_emptied_queue = pop_result == DROVER_POP_EMPTY && consecutive_count > 0;
      gboolean is_redundant = has_emptied_queue && ++self->empty_poll_count % EMPTY_POLLS_PER_CHECK == 0
                              && drover_worker_is_redundant (self);

      if (has_emptied_queue && !is_redundant && spin_for_task (self, &task, consecutive_count))
        {
          pop_result = DROVER_POP_TAKEN;
          consecutive_count = 0;
        }

      if (G_LIKELY (pop_result == DROVER_POP_TAKEN))
        {
          if (G_UNLIKELY (self->is_searching))
            end_search (self);
          self->missed_poll_count = 0;
          consecutive_count = MIN (consecutive_count + 1, MIN_TASKS_BEFORE_YIELD);
          run_task (self, executor, &task, scope);
          continue;
        }

      if (pop_result == DROVER_POP_CONTENDED && !is_contended (executor))
        continue;

      gboolean parks_as_redundant = is_redundant || pop_result == DROVER_POP_CONTENDED
                                    || (consecutive_count == 0 && self->is_searching
                                        && drover_worker_measure_throughput (self) >= THROUGHPUT_LOW);

      set_counted_pending (self, FALSE);
      if (!drover_worker_park (self, parks_as_redundant ? PARK_REASON_REDUNDANT : PARK_REASON_EMPTY))
        return;

      set_counted_pending (self, TRUE);
      consecutive_count = 0;
    }
}

void
drover_worker_run_thread (gpointer worker)
{
  DroverWorker *self = worker;
  DroverThread *thread = drover_thread_get_current ();
  DroverTaskScope scope;

  if (self->is_only_worker)
    tsan_acquire (self->runner->executor->owner);

  drover_task_sampler_ensure_thread ();
  self->park_sample = drover_thread_runner_take_sample (self->runner);
  thread->worker = self->runner->ops.push_local != NULL ? self : NULL;
  drover_task_scope_enter (&scope, thread, &self->runner->executor->scopes);
  run_loop (self, &scope);
  drover_task_scope_leave (&scope);
  thread->worker = NULL;
}

/* Pops the futures that are no longer pending, so that those run by try_run_awaited () do not fill the local queue. */
static void
discard_done_futures (DroverWorker *self)
{
  DroverThreadRunner *runner = self->runner;
  DroverTask task;

  while (runner->ops.pop_local (runner->queue, self->queue_state, &task))
    {
      if (!(task.tag & TASK_FUTURE) || drover_future_get_phase (task.data) == DROVER_FUTURE_STATE_PENDING)
        {
          drover_worker_push_local (self, &task, G_MAXUINT);
          return;
        }

      drover_executor_record_skipped_future (runner->executor, task.data);
      count_local_finished (self);
      drover_future_unref (task.data);
    }
}

/* Implements DroverFutureHelper. It runs only the awaited task, wherever that is queued: any other task might wait for
 * one that is below it on this thread's call stack, and deadlock. */
static gboolean
try_run_awaited (gpointer worker, DroverFuture *future)
{
  DroverWorker *self = worker;
  DroverExecutor *executor = self->runner->executor;

  if (future->owner != &executor->future_owner)
    return FALSE;

  gboolean has_run = drover_executor_try_run_future (executor, future);

  discard_done_futures (self);
  return has_run;
}

DroverWorker *
drover_worker_new (DroverThreadRunner *runner, gpointer queue_state)
{
  DroverWorker *self = g_new0 (DroverWorker, 1);

  self->helper.try_run = try_run_awaited;
  self->runner = runner;
  self->queue_state = queue_state;
  self->link.data = self;
  return self;
}
