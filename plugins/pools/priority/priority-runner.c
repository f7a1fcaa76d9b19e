/* Shares a PriorityQueue between a pool's threads.
 *
 * Submitters push to `inbox`, which is lock-free, so they never contend with the workers. A worker takes `lock`, moves
 * the inbox to `queue`, and then pops from that.
 *
 * Invariants:
 *  - Tasks enter `queue` in the order of their sequence numbers, so `moved_count` is that of the inbox's first task.
 *  - `popped_count` tasks have left `queue`. Every other task that has a sequence number is pending, whether it is in
 *    `queue`, in `inbox`, or still being pushed. */

#include "priority-runner.h"

#include "../common/fifo.h"
#include "priority-queue.h"

#include <internal/atomic.h>
#include <internal/clock.h>

/* After this many tasks, a move limits itself to those submitted so far, so that submitters cannot prolong it. */
constexpr guint MAX_UNCHECKED_MOVES = 1024;

typedef struct
{
  /* Constant. */
  Fifo *inbox;
  DroverRunner *runner; /* unowned */

  CACHE_LINE_PADDING;
  GMutex lock; /* guards the fields below */
  FifoCursor cursor;
  PriorityQueue *queue;
  guint64 moved_count;
  _Atomic guint64 popped_count; /* also read without the lock, relaxed: a stale value only causes another poll */
  GPtrArray *workers;           /* of Worker */
} SharedQueue;

typedef struct
{
  gboolean has_backed_off; /* its last pop found `lock` held */
  CACHE_LINE_PADDING;
} Worker;

static void
push_task (gpointer queue, const DroverTask *task, guint64 sequence)
{
  fifo_push (((SharedQueue *) queue)->inbox, task, sequence);
}

static void
move_inbox_locked (SharedQueue *self, gint64 now)
{
  guint64 check_at = self->moved_count + MAX_UNCHECKED_MOVES;
  guint64 end = G_MAXUINT64;
  DroverTask task;

  while (self->moved_count < end && fifo_pop (self->inbox, &self->cursor, &task) == DROVER_POP_TAKEN)
    {
      const DroverTaskOptions *options = drover_task_get_options (&task);

      priority_queue_push (self->queue, &task, drover_task_options_get_priority (options),
                           drover_task_options_get_deadline (options), now);
      if (++self->moved_count == check_at)
        end = drover_runner_get_issued (self->runner);
    }
}

/* Reporting contention lets the runner park a worker that only slows the others. The retry sleeps on the lock instead,
 * because its owner may have been preempted. */
static gboolean
lock_or_back_off (SharedQueue *self, Worker *worker)
{
  if (worker->has_backed_off)
    g_mutex_lock (&self->lock);

  worker->has_backed_off = !worker->has_backed_off && !g_mutex_trylock (&self->lock);
  return !worker->has_backed_off;
}

static DroverPop
pop_task (gpointer queue, gpointer worker, DroverTask *task)
{
  SharedQueue *self = queue;

  if (!lock_or_back_off (self, worker))
    return DROVER_POP_CONTENDED;

  gint64 now = get_coarse_time ();

  move_inbox_locked (self, now);

  gboolean is_taken = priority_queue_pop (self->queue, now, task);

  add_single_writer (&self->popped_count, is_taken);
  g_mutex_unlock (&self->lock);
  return is_taken ? DROVER_POP_TAKEN : DROVER_POP_EMPTY;
}

static gboolean
has_pending_tasks (gpointer queue, guint64 submitted_count)
{
  return load_relaxed (&((SharedQueue *) queue)->popped_count) < submitted_count;
}

static gpointer
add_worker (gpointer queue)
{
  SharedQueue *self = queue;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Worker *worker = g_new0 (Worker, 1);

  g_ptr_array_add (self->workers, worker);
  return worker;
}

static void
trim_queue (gpointer queue, gpointer worker)
{
  SharedQueue *self = queue;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  fifo_trim (self->inbox, &self->cursor);
  priority_queue_trim (self->queue);
}

static void
free_queue (gpointer queue)
{
  g_autofree SharedQueue *self = queue;

  fifo_trim (self->inbox, &self->cursor);
  fifo_free (self->inbox);
  priority_queue_free (self->queue);
  g_ptr_array_unref (self->workers);
  g_mutex_clear (&self->lock);
}

DroverRunner *
priority_runner_new (gint64 starvation_timeout)
{
  static const DroverQueueOps ops = { push_task, pop_task, has_pending_tasks, free_queue, add_worker, trim_queue };
  SharedQueue *self = g_new0 (SharedQueue, 1);

  g_mutex_init (&self->lock);
  self->inbox = fifo_new ();
  self->queue = priority_queue_new (starvation_timeout);
  self->workers = g_ptr_array_new_with_free_func (g_free);
  self->runner = drover_thread_runner_new (&ops, self, FALSE);
  return self->runner;
}
