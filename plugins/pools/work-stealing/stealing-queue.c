/* The queue of the `work-stealing` pool. A worker pops, in order of preference:
 * 1. the newest task of its own deque, which traverses a task tree depth first and keeps its data in the cache;
 * 2. the shared queue, which has the tasks of external submitters and those that did not fit in a deque;
 * 3. the oldest task of another worker's deque. */

#include "stealing-queue.h"

#include "../common/fifo.h"
#include "deque.h"

#include <internal/clock.h>

/* Tasks that keep submitting tasks must not starve others. So once in POPS_PER_FAIRNESS_CHECK pops a worker tries the
 * shared queue first. At most once in OLDEST_TASK_INTERVAL_US it pops its own oldest task instead; that is rarer
 * because it traverses the tree breadth first. */
constexpr guint POPS_PER_FAIRNESS_CHECK = 32;
constexpr gint64 OLDEST_TASK_INTERVAL_US = 5000;

typedef struct _Worker
{
  Deque deque;
  FifoCursor cursor;
  guint pop_count;
  gint64 oldest_task_deadline; /* when it next pops its oldest task */
  struct _Worker *next;        /* constant once it is in the list */
} Worker;

typedef struct
{
  Fifo *shared;
  gboolean has_heavy_barrier;
  Worker *_Atomic workers; /* only grows; sequentially consistent */
} StealingQueue;

static gpointer
add_worker (gpointer queue)
{
  StealingQueue *self = queue;
  Worker *worker = g_new0 (Worker, 1);

  worker->deque.has_heavy_barrier = self->has_heavy_barrier;
  while (!atomic_compare_exchange_weak (&self->workers, &worker->next, worker))
    ;
  return worker;
}

static void
push_shared (gpointer queue, const DroverTask *task, guint64 sequence)
{
  fifo_push (((StealingQueue *) queue)->shared, task, sequence);
}

static gboolean
push_local (gpointer queue, gpointer worker, const DroverTask *task, guint max_length)
{
  return deque_push (&((Worker *) worker)->deque, task, max_length);
}

static gboolean
pop_local (gpointer queue, gpointer worker, DroverTask *task)
{
  return deque_pop (&((Worker *) worker)->deque, task);
}

static G_GNUC_NO_INLINE gboolean
pop_for_fairness (StealingQueue *self, Worker *worker, DroverTask *task)
{
  gint64 now = get_coarse_time ();

  if (now < worker->oldest_task_deadline)
    return fifo_pop (self->shared, &worker->cursor, task) == DROVER_POP_TAKEN;

  worker->oldest_task_deadline = now + OLDEST_TASK_INTERVAL_US;
  return deque_take_oldest (&worker->deque, NULL, task) == DROVER_POP_TAKEN;
}

/* Each thief starts at the worker after itself in the list, so thieves spread over different victims. */
static G_GNUC_NO_INLINE DroverPop
steal_task (StealingQueue *self, Worker *thief, DroverTask *task)
{
  DroverPop result = DROVER_POP_EMPTY;

  for (Worker *victim = thief->next; result == DROVER_POP_EMPTY; victim = victim->next)
    {
      if (victim == NULL)
        victim = atomic_load (&self->workers);
      if (victim == thief)
        break;
      result = deque_steal (&victim->deque, task);
    }

  return result;
}

static G_GNUC_NO_INLINE DroverPop
pop_from_any_queue (StealingQueue *self, Worker *worker, DroverTask *task)
{
  if (worker->pop_count % POPS_PER_FAIRNESS_CHECK == 0)
    {
      /* A busy shared queue must not starve the deque of a blocked worker either, so steal if this deque is empty. */
      if (deque_is_empty (&worker->deque) ? steal_task (self, worker, task) == DROVER_POP_TAKEN
                                          : pop_for_fairness (self, worker, task))
        return DROVER_POP_TAKEN;
    }

  if (deque_pop (&worker->deque, task))
    return DROVER_POP_TAKEN;

  deque_resume_fencing (&worker->deque);

  DroverPop result = fifo_pop (self->shared, &worker->cursor, task);

  return result != DROVER_POP_EMPTY ? result : steal_task (self, worker, task);
}

static DroverPop
pop_task (gpointer queue, gpointer data, DroverTask *task)
{
  Worker *worker = data;

  if (G_LIKELY (++worker->pop_count % POPS_PER_FAIRNESS_CHECK != 0 && deque_pop (&worker->deque, task)))
    return DROVER_POP_TAKEN;

  return pop_from_any_queue (queue, worker, task);
}

static gboolean
has_pending_tasks (gpointer queue, guint64 submitted_count)
{
  StealingQueue *self = queue;

  for (Worker *worker = atomic_load (&self->workers); worker != NULL; worker = worker->next)
    if (!deque_confirm_empty (&worker->deque))
      return TRUE;

  return fifo_has_pending (self->shared, submitted_count);
}

static void
trim_queue (gpointer queue, gpointer worker)
{
  fifo_trim (((StealingQueue *) queue)->shared, &((Worker *) worker)->cursor);
}

static void
free_queue (gpointer queue)
{
  g_autofree StealingQueue *self = queue;

  for (Worker *worker = atomic_load (&self->workers), *next; worker != NULL; worker = next)
    {
      next = worker->next;
      trim_queue (self, worker);
      g_free (worker);
    }

  fifo_free (self->shared);
}

DroverRunner *
stealing_runner_new (void)
{
  static const DroverQueueOps ops = { push_shared, pop_task,   has_pending_tasks, free_queue,
                                      add_worker,  trim_queue, push_local,        pop_local };
  StealingQueue *self = g_new0 (StealingQueue, 1);

  self->shared = fifo_new ();
  self->has_heavy_barrier = barrier_register ();
  return drover_thread_runner_new (&ops, self, FALSE);
}
