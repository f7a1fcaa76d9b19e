/* Tests the priority queue against a linear search, on a simulated clock. */

#include "../../../../plugins/pools/priority/priority-queue.h"

#include "test-support.h"

typedef struct
{
  guint64 tag;
  int priority;
  gint64 deadline;
} ExpectedTask;

static void
push_tag (PriorityQueue *queue, guint64 tag, int priority, gint64 deadline, gint64 now)
{
  DroverTask task = { .tag = tag };

  priority_queue_push (queue, &task, priority, deadline, now);
}

/* Returns 0 if the queue is empty. */
static guint64
pop_tag (PriorityQueue *queue, gint64 now)
{
  DroverTask task;

  return priority_queue_pop (queue, now, &task) ? task.tag : 0;
}

static guint64
remove_most_urgent (GArray *expected_tasks)
{
  const ExpectedTask *tasks = (ExpectedTask *) expected_tasks->data;
  guint best = 0;

  if (expected_tasks->len == 0)
    return 0;

  /* As unsigned, a deadline of -1 is the latest. */
  for (guint i = 1; i < expected_tasks->len; i++)
    if (tasks[i].priority > tasks[best].priority
        || (tasks[i].priority == tasks[best].priority && (guint64) tasks[i].deadline < (guint64) tasks[best].deadline))
      best = i;

  guint64 tag = tasks[best].tag;

  g_array_remove_index (expected_tasks, best);
  return tag;
}

static void
test_order (void)
{
  static const int priorities[] = { G_MININT, -1, 0, 0, 1, 7, G_MAXINT };

  for (guint32 seed = 0; seed < get_test_size (20, 1000); seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (GArray) expected_tasks = g_array_new (FALSE, FALSE, sizeof (ExpectedTask));
      PriorityQueue *queue = priority_queue_new (G_MAXINT64);

      for (guint step = 1; step < 1000 || expected_tasks->len > 0; step++)
        if (step < 1000 && g_rand_int_range (random, 0, 100) < 45 + (int) (seed % 50))
          {
            ExpectedTask task = { step, priorities[g_rand_int_range (random, 0, G_N_ELEMENTS (priorities))],
                                  g_rand_boolean (random) ? -1 : g_rand_int_range (random, 0, 20) };

            g_array_append_val (expected_tasks, task);
            push_tag (queue, task.tag, task.priority, task.deadline, step);
          }
        else
          {
            g_assert_cmpuint (pop_tag (queue, step), ==, remove_most_urgent (expected_tasks));
            priority_queue_trim (queue);
          }

      g_assert_cmpuint (pop_tag (queue, G_MAXINT), ==, 0);
      priority_queue_free (queue);
    }
}

/* An urgent task arrives at every tick, so tasks 1 and 2 start only once they are overdue, at tick 100. */
static void
test_starvation (void)
{
  PriorityQueue *queue = priority_queue_new (100);
  guint64 next_urgent_tag = 1000;

  push_tag (queue, 1, G_MININT, -1, 0);
  push_tag (queue, 2, 0, 5, 0);
  for (gint64 now = 0; now < 200; now++)
    {
      push_tag (queue, 1000 + now, G_MAXINT, -1, now);

      guint64 expected_tag = now == 103 ? 1 : now == 107 ? 2 : next_urgent_tag++;

      g_assert_cmpuint (pop_tag (queue, now), ==, expected_tag);
    }

  g_assert_cmpuint (pop_tag (queue, 200), ==, 1198);
  g_assert_cmpuint (pop_tag (queue, 200), ==, 1199);
  priority_queue_free (queue);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/priority-queue/orders-by-priority-then-deadline-then-arrival", test_order);
  g_test_add_func ("/priority-queue/an-overdue-task-gets-every-fourth-pop", test_starvation);
  return g_test_run ();
}
