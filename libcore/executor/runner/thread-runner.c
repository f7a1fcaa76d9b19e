/* Starts, notifies and stops workers: the runner's methods. See thread-runner-private.h for the invariants. */

#include "thread-runner-private.h"

/* After a failure to start a thread, the next attempt is made this many tasks later. */
constexpr guint TASKS_BETWEEN_START_ATTEMPTS = 16;

/* The last worker parks again if it times out while a task is being submitted, so a shorter timeout would be a busy
 * loop. */
constexpr gint64 MIN_KEEP_ALIVE_US = 1000;

G_DEFINE_FINAL_TYPE (DroverThreadRunner, drover_thread_runner, DROVER_TYPE_RUNNER)

static gpointer
create_queue_state (DroverThreadRunner *self)
{
  return self->ops.add_worker != NULL ? self->ops.add_worker (self->queue) : NULL;
}

static gboolean
start_worker_locked (DroverThreadRunner *self, gboolean is_searching, GError **error)
{
  DroverWorker *worker;

  if (self->free_workers.head != NULL)
    worker = g_queue_pop_head_link (&self->free_workers)->data;
  else
    {
      worker = drover_worker_new (self, create_queue_state (self));
      g_ptr_array_add (self->workers, worker);
    }

  worker->is_searching = is_searching;
  worker->is_only_worker = self->max_size == 1;
  if (!drover_runner_start_thread (DROVER_RUNNER (self), drover_worker_run_thread, worker, error))
    {
      g_queue_push_head_link (&self->free_workers, &worker->link);
      return FALSE;
    }

  self->thread_count++;
  self->peak_thread_count = MAX (self->peak_thread_count, self->thread_count);
  return TRUE;
}

void
drover_thread_runner_remove_worker_locked (DroverThreadRunner *self, DroverWorker *worker)
{
  self->thread_count--;
  store_relaxed (&self->has_surplus, self->thread_count > self->max_size);
  atomic_fetch_and (&self->idle_state, ~IDLE_SATURATED);
  g_queue_push_head_link (&self->free_workers, &worker->link);
}

/* Returns the first sequence number that justifies another thread. */
static guint64
get_growth_threshold (DroverThreadRunner *self)
{
  if (self->thread_count >= self->max_size)
    return G_MAXUINT64;
  if (self->thread_count < self->core_size)
    return 0;

  return atomic_load (&self->executor->completion.finished_count) + self->thread_count + self->growth_queue_length;
}

static void
grow_locked (DroverThreadRunner *self)
{
  guint64 submitted_count = drover_executor_get_submitted_count (self->executor);
  guint64 grow_at = get_growth_threshold (self);

  if (submitted_count > grow_at)
    {
      if (!drover_thread_runner_try_begin_search (self) || start_worker_locked (self, TRUE, NULL))
        return;

      /* No worker is idle, so the existing ones will reach the tasks whose submitters saw IDLE_SEARCHING. */
      atomic_fetch_and (&self->idle_state, ~IDLE_SEARCHING);
      grow_at = submitted_count + TASKS_BETWEEN_START_ATTEMPTS;
    }

  store_relaxed (&self->grow_at, grow_at);
  atomic_fetch_or (&self->idle_state, IDLE_SATURATED);
}

void
drover_thread_runner_wake_worker (DroverThreadRunner *self)
{
  DroverWorker *worker = NULL;

  g_mutex_lock (&self->lock);
  if (self->idle_workers.head == NULL)
    {
      /* If there is no thread, the pool is suspended or stopped, so the task has already run. */
      if (self->thread_count > 0 && !self->is_stopping)
        grow_locked (self);
    }
  else if (drover_thread_runner_try_begin_search (self))
    {
      worker = g_queue_pop_head_link (&self->idle_workers)->data;
      store_release (&worker->wake_state, WAKE_SEARCH);
    }
  g_mutex_unlock (&self->lock);

  if (worker != NULL)
    drover_futex_wake (&worker->wake_state);
}

void
drover_thread_runner_notify_if_pending (DroverThreadRunner *self)
{
  guint64 submitted_count = drover_executor_get_submitted_count (self->executor);

  if (self->ops.has_pending (self->queue, submitted_count))
    drover_thread_runner_notify (self, submitted_count - 1);
}

static void
wake_all_workers_locked (DroverThreadRunner *self)
{
  while (self->idle_workers.head != NULL)
    {
      DroverWorker *worker = g_queue_pop_head_link (&self->idle_workers)->data;

      store_release (&worker->wake_state, worker == self->timed_searcher ? WAKE_SEARCH : WAKE_RECHECK);
      drover_futex_wake (&worker->wake_state);
    }

  self->timed_searcher = NULL;
}

static void
drover_thread_runner_configure (DroverRunner *runner, DroverThreadPoolProfile *profile)
{
  DroverThreadRunner *self = DROVER_THREAD_RUNNER (runner);
  int queue_size = drover_thread_pool_profile_get_max_queue_size (profile);

  if (self->ops.configure != NULL)
    self->ops.configure (self->queue, profile);

  g_mutex_lock (&self->lock);
  if (self->executor == NULL)
    self->executor = drover_runner_get_executor (runner);

  self->core_size = drover_thread_pool_profile_get_pool_size (profile);
  self->max_size = drover_thread_pool_profile_get_max_pool_size (profile);
  self->growth_queue_length = MAX (queue_size, 0);
  self->keep_alive_us = MAX (drover_thread_pool_profile_get_keep_alive_microseconds (profile), MIN_KEEP_ALIVE_US);
  self->allows_core_timeout = drover_thread_pool_profile_get_allow_core_thread_time_out (profile);
  store_relaxed (&self->has_surplus, self->thread_count > self->max_size);

  /* Local queues are LIFO, so they would break the FIFO order that a single-thread pool guarantees. They would also
   * bypass the `push` of a decorator. */
  gboolean has_local_queues = self->max_size > 1 && self->executor->runner == runner;

  store_relaxed (&self->local_queue_capacity, has_local_queues ? (guint) queue_size : 0);

  wake_all_workers_locked (self);
  while (self->prestart && self->thread_count < self->core_size && start_worker_locked (self, FALSE, NULL))
    ;
  atomic_fetch_and (&self->idle_state, ~IDLE_SATURATED);
  g_mutex_unlock (&self->lock);

  drover_thread_runner_notify_if_pending (self);
}

static gboolean
drover_thread_runner_resume (DroverRunner *runner, GError **error)
{
  DroverThreadRunner *self = DROVER_THREAD_RUNNER (runner);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->thread_count > 0)
    return TRUE;

  /* There is no thread, so none is searching. */
  atomic_store (&self->idle_state, IDLE_SEARCHING);
  if (start_worker_locked (self, TRUE, error))
    return TRUE;

  atomic_store (&self->idle_state, 0);
  return FALSE;
}

static void
drover_thread_runner_push (DroverRunner *runner, const DroverTask *task, guint64 sequence)
{
  DroverThreadRunner *self = (DroverThreadRunner *) runner;

  self->ops.push (self->queue, task, sequence);
  drover_thread_runner_notify (self, sequence);
}

static gboolean
drover_thread_runner_take_back (DroverRunner *runner, DroverTask *task)
{
  DroverThreadRunner *self = DROVER_THREAD_RUNNER (runner);

  if (self->take_back_queue_state == NULL)
    self->take_back_queue_state = create_queue_state (self);

  /* If a task is pending, its push is about to complete, and completed pushes may be queued behind it. So wait for
   * it. */
  while (self->ops.pop (self->queue, self->take_back_queue_state, task) != DROVER_POP_TAKEN)
    {
      if (!drover_thread_runner_has_pending (self))
        {
          if (self->ops.rest != NULL)
            self->ops.rest (self->queue, self->take_back_queue_state);
          return FALSE;
        }
      g_thread_yield ();
    }

  if (task->tag & TASK_LOCAL)
    add_relaxed (&self->local_taken_back_count, 1);
  return TRUE;
}

static void
drover_thread_runner_stop (DroverRunner *runner)
{
  DroverThreadRunner *self = DROVER_THREAD_RUNNER (runner);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->is_stopping = TRUE;
  wake_all_workers_locked (self);
}

static void
drover_thread_runner_count (DroverRunner *runner, DroverExecutorCounters *counters)
{
  DroverThreadRunner *self = DROVER_THREAD_RUNNER (runner);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint64 finished_count = 0;

  for (guint i = 0; i < self->workers->len; i++)
    {
      DroverWorker *worker = self->workers->pdata[i];

      finished_count += load_acquire (&worker->local_finished_count);
      counters->active += load_relaxed (&worker->is_running);
      counters->queued += load_relaxed (&worker->local_pushed_count);
    }

  counters->queued -= finished_count + load_relaxed (&self->local_taken_back_count) + counters->active;
  counters->completed += finished_count;
  counters->threads = self->thread_count;
  counters->largest_size = self->peak_thread_count;
}

static void
drover_thread_runner_finalize (GObject *object)
{
  DroverThreadRunner *self = DROVER_THREAD_RUNNER (object);

  self->ops.free (self->queue);
  g_ptr_array_unref (self->workers);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_thread_runner_parent_class)->finalize (object);
}

static void
drover_thread_runner_class_init (DroverThreadRunnerClass *klass)
{
  DroverRunnerClass *runner_class = DROVER_RUNNER_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_thread_runner_finalize;
  runner_class->configure = drover_thread_runner_configure;
  runner_class->resume = drover_thread_runner_resume;
  runner_class->push = drover_thread_runner_push;
  runner_class->take_back = drover_thread_runner_take_back;
  runner_class->stop = drover_thread_runner_stop;
  runner_class->count = drover_thread_runner_count;
}

static void
drover_thread_runner_init (DroverThreadRunner *self)
{
  g_mutex_init (&self->lock);
  self->workers = g_ptr_array_new_with_free_func (g_free);
}

/**
 * drover_thread_runner_new: (skip)
 * @ops: the queue's operations; the struct is copied
 * @queue: (transfer full): an empty queue, which the runner frees with @ops
 * @prestart: whether the core threads start with the pool, and not on demand
 *
 * Creates a runner that serves @queue with kernel threads, according to the sizes and the keep-alive time of the pool's
 * profile: up to `pool-size` threads while tasks are queued, and up to `max-pool-size` when the queue is full or
 * unbounded.
 *
 * Returns: (transfer full): the runner
 *
 * Since: 0.1
 */
DroverRunner *
drover_thread_runner_new (const DroverQueueOps *ops, gpointer queue, gboolean prestart)
{
  g_return_val_if_fail (ops != NULL, NULL);
  g_return_val_if_fail (ops->push != NULL, NULL);
  g_return_val_if_fail (ops->pop != NULL, NULL);
  g_return_val_if_fail (ops->has_pending != NULL, NULL);
  g_return_val_if_fail (ops->free != NULL, NULL);
  g_return_val_if_fail ((ops->push_local == NULL) == (ops->pop_local == NULL), NULL);

  DroverThreadRunner *self = g_object_new (DROVER_TYPE_THREAD_RUNNER, NULL);

  self->ops = *ops;
  self->queue = queue;
  self->prestart = prestart;
  return DROVER_RUNNER (self);
}
