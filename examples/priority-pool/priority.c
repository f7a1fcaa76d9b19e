/* A pool factory with a priority queue, ordered by drover_task_options_set_priority (). To prevent starvation, a task
 * runs ahead of at most `head-start` earlier tasks for each level by which its priority exceeds theirs. */

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (PriorityFactory, priority_factory, PRIORITY, FACTORY, GObject)

struct _PriorityFactory
{
  GObject parent_instance;
  int head_start;
};

typedef struct
{
  GMutex lock;
  GSequence *entries; /* Entry items in ascending order of `rank`; guarded by `lock` */
  int head_start;
} Queue;

typedef struct
{
  DroverTask task;
  gint64 rank; /* the sequence number, less the head start for its priority */
  int priority;
} Entry;

static int
compare_entries (gconstpointer left, gconstpointer right, gpointer data)
{
  const Entry *first = left, *second = right;

  if (first->rank != second->rank)
    return first->rank < second->rank ? -1 : 1;
  return first->priority > second->priority ? -1 : 1;
}

static void
push_task (gpointer queue, const DroverTask *task, guint64 sequence)
{
  Queue *self = queue;
  int priority = drover_task_options_get_priority (drover_task_get_options (task));
  Entry entry = { *task, (gint64) sequence - (gint64) priority * self->head_start, priority };
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_sequence_insert_sorted (self->entries, g_memdup2 (&entry, sizeof entry), compare_entries, NULL);
}

static DroverPop
pop_task (gpointer queue, gpointer worker, DroverTask *task)
{
  Queue *self = queue;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  GSequenceIter *first = g_sequence_get_begin_iter (self->entries);

  if (g_sequence_iter_is_end (first))
    return DROVER_POP_EMPTY;

  *task = ((Entry *) g_sequence_get (first))->task;
  g_sequence_remove (first);
  return DROVER_POP_TAKEN;
}

static gboolean
has_pending (gpointer queue, guint64 submitted_count)
{
  Queue *self = queue;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return !g_sequence_is_empty (self->entries);
}

static void
free_queue (gpointer queue)
{
  g_autofree Queue *self = queue;

  g_sequence_free (self->entries);
  g_mutex_clear (&self->lock);
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  static const DroverQueueOps ops = {
    .push = push_task, .pop = pop_task, .has_pending = has_pending, .free = free_queue
  };
  PriorityFactory *self = PRIORITY_FACTORY (factory);
  Queue *queue = g_new (Queue, 1);

  g_mutex_init (&queue->lock);
  queue->entries = g_sequence_new (g_free);
  queue->head_start = self->head_start;
  return drover_thread_runner_new (&ops, queue, FALSE);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (PriorityFactory, priority_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

enum
{
  PROP_HEAD_START = 1,
};

static void
get_property (GObject *object, guint property_id, GValue *value, GParamSpec *pspec)
{
  g_value_set_int (value, PRIORITY_FACTORY (object)->head_start);
}

static void
set_property (GObject *object, guint property_id, const GValue *value, GParamSpec *pspec)
{
  PRIORITY_FACTORY (object)->head_start = g_value_get_int (value);
}

static void
priority_factory_class_init (PriorityFactoryClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS;

  object_class->get_property = get_property;
  object_class->set_property = set_property;
  g_object_class_install_property (
      object_class, PROP_HEAD_START,
      g_param_spec_int ("head-start", NULL, "Number of earlier tasks that each level of priority runs ahead of", 0,
                        G_MAXINT, 1000, flags));
}

static void
priority_factory_init (PriorityFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "priority", "Runs urgent tasks first", priority_factory_get_type)
