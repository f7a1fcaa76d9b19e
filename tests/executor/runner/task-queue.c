/* A subclass of DroverTaskQueue decides the order of tasks, and cannot lose one. */

#include "pool-support.h"

constexpr int TASK_COUNT = 50;

G_DECLARE_FINAL_TYPE (RankedQueue, ranked_queue, RANKED, QUEUE, DroverTaskQueue)

/* Pops the highest priority first. Each queued task has a different priority, below TASK_COUNT. */
struct _RankedQueue
{
  DroverTaskQueue parent_instance;
  guint64 sequences[TASK_COUNT]; /* by priority: the sequence number plus 1, or 0 */
};

G_DEFINE_FINAL_TYPE (RankedQueue, ranked_queue, DROVER_TYPE_TASK_QUEUE)

static gboolean is_faulty;
static int configured_pool_size;

static void
configure_queue (DroverTaskQueue *queue, DroverThreadPoolProfile *profile)
{
  configured_pool_size = drover_thread_pool_profile_get_pool_size (profile);
}

static void
push_sequence (DroverTaskQueue *queue, guint64 sequence, const DroverTaskOptions *options)
{
  g_assert_nonnull (options);
  RANKED_QUEUE (queue)->sequences[drover_task_options_get_priority (options)] = sequence + 1;
}

static guint64
pop_sequence (DroverTaskQueue *queue)
{
  guint64 *slot = &RANKED_QUEUE (queue)->sequences[TASK_COUNT - 1];

  if (is_faulty)
    return G_MAXUINT64;

  while (*slot == 0)
    slot--;

  guint64 sequence = *slot - 1;

  *slot = 0;
  return sequence;
}

static void
ranked_queue_class_init (RankedQueueClass *klass)
{
  DROVER_TASK_QUEUE_CLASS (klass)->configure = configure_queue;
  DROVER_TASK_QUEUE_CLASS (klass)->push = push_sequence;
  DROVER_TASK_QUEUE_CLASS (klass)->pop = pop_sequence;
}

static void
ranked_queue_init (RankedQueue *self)
{
}

G_DECLARE_FINAL_TYPE (RankedFactory, ranked_factory, RANKED, FACTORY, GObject)

struct _RankedFactory
{
  GObject parent_instance;
};

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  g_autoptr (DroverTaskQueue) queue = g_object_new (ranked_queue_get_type (), NULL);

  return drover_task_queue_create_runner (queue);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (RankedFactory, ranked_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
ranked_factory_class_init (RankedFactoryClass *klass)
{
}

static void
ranked_factory_init (RankedFactory *self)
{
}

static int run_order[TASK_COUNT];
static _Atomic int run_count;

static void
record_run (gpointer priority)
{
  run_order[run_count++] = GPOINTER_TO_INT (priority);
}

/* Queues one task of each priority, in a random order, behind a task that blocks the only thread. */
static void
run_shuffled_tasks (void)
{
  DroverExecutorManager *manager = manager_new ("ranked");
  g_autoptr (DroverThreadPoolFactory) factory = g_object_new (ranked_factory_get_type (), NULL);
  g_autoptr (DroverTaskOptions) options = drover_task_options_new ();
  g_auto (Latch) release_latch = latch_new (1);
  Probe blocker = { .release_latch = &release_latch };
  int priorities[TASK_COUNT] = { 0 };

  for (int i = 0; i < TASK_COUNT; i++)
    {
      int index = g_test_rand_int_range (0, i + 1);

      priorities[i] = priorities[index];
      priorities[index] = i;
    }

  drover_executor_manager_register_factory (manager, "ranked", factory);
  run_count = 0;

  g_autoptr (DroverExecutor) pool = pool_new (manager, "pool-size", 1, "max-pool-size", 1);

  execute_probe (pool, &blocker);
  wait_until (blocker.run_count == 1);
  for (int i = 0; i < TASK_COUNT; i++)
    {
      drover_task_options_set_priority (options, priorities[i]);
      g_assert_true (drover_executor_execute_with_options (pool, options, record_run, GINT_TO_POINTER (priorities[i]),
                                                           NULL, NULL));
    }

  latch_count_down (&release_latch);
  drain_and_unref_manager (manager);
  g_assert_cmpint (run_count, ==, TASK_COUNT);
}

static void
test_order (void)
{
  run_shuffled_tasks ();
  g_assert_cmpint (configured_pool_size, ==, 1);
  for (int i = 0; i < TASK_COUNT; i++)
    g_assert_cmpint (run_order[i], ==, TASK_COUNT - 1 - i);
}

static void
test_faulty_pop (void)
{
  if (g_test_subprocess ())
    {
      g_log_set_always_fatal (G_LOG_LEVEL_ERROR);
      is_faulty = TRUE;
      run_shuffled_tasks ();
      return;
    }

  g_test_trap_subprocess (NULL, 0, G_TEST_SUBPROCESS_DEFAULT);
  g_test_trap_assert_passed ();
  g_test_trap_assert_stderr ("*RankedQueue: pop returned*");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/task-queue/order", test_order);
  g_test_add_func ("/task-queue/a-faulty-pop-loses-no-task", test_faulty_pop);
  return g_test_run ();
}
