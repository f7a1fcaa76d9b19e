/* A pool factory: drover.threadpool.factory = template
 *
 * It implements only the task queue, here a sorted sequence guarded by a mutex. Drover provides the threads, limits,
 * rejection policies, futures, timers, statistics and shutdown. */

#include <drover/drover.h>

typedef struct
{
  GMutex lock;
  GSequence *entries; /* guarded by `lock` */
} Queue;

typedef struct
{
  DroverTask task;
  guint64 sequence_number; /* increases in the order in which tasks are accepted */
} Entry;

/* Defines the order in which tasks run: the smallest entry first. */
static int
compare_entries (gconstpointer left, gconstpointer right, gpointer data)
{
  return ((const Entry *) left)->sequence_number < ((const Entry *) right)->sequence_number ? -1 : 1;
}

static void
push (gpointer queue, const DroverTask *task, guint64 sequence_number)
{
  Queue *self = queue;
  Entry entry = { *task, sequence_number };
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_sequence_insert_sorted (self->entries, g_memdup2 (&entry, sizeof entry), compare_entries, NULL);
}

static DroverPop
pop (gpointer queue, gpointer worker, DroverTask *task)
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
  static const DroverQueueOps ops = { .push = push, .pop = pop, .has_pending = has_pending, .free = free_queue };
  Queue *queue = g_new (Queue, 1);

  g_mutex_init (&queue->lock);
  queue->entries = g_sequence_new (g_free);
  return drover_thread_runner_new (&ops, queue, FALSE);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->create_runner = create_runner;
}

G_DECLARE_FINAL_TYPE (TemplatePoolFactory, template_pool_factory, TEMPLATE, POOL_FACTORY, GObject)

struct _TemplatePoolFactory
{
  GObject parent_instance;
};

G_DEFINE_FINAL_TYPE_WITH_CODE (TemplatePoolFactory, template_pool_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

/* Each writable property installed here becomes an option: drover.threadpool.template.KEY */
static void
template_pool_factory_class_init (TemplatePoolFactoryClass *klass)
{
}

static void
template_pool_factory_init (TemplatePoolFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "template", "Runs tasks in submission order", template_pool_factory_get_type)
