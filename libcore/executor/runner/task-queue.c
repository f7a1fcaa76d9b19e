/**
 * DroverTaskQueue:
 *
 * The order in which a pool runs its tasks, as a class that any language can derive from. The base class stores the
 * tasks and does the locking, so a subclass only orders their sequence numbers, and cannot lose a task. A factory's
 * `create_runner` returns the result of drover_task_queue_create_runner().
 *
 * Since: 0.2
 */

#include "runner-guard-private.h"

#include <drover/executor/drover-task-queue.h>
#include <drover/executor/drover-thread-runner.h>
#include <internal/atomic.h>

typedef struct
{
  guint64 sequence; /* first, so that an entry is its own key */
  DroverTask task;
} Entry;

typedef struct
{
  DroverTaskOptions *default_options; /* constant */

  GMutex lock;
  GHashTable *entries;         /* under `lock`; a set of Entry */
  gboolean has_runner;         /* under `lock` */
  gboolean has_reported_fault; /* under `lock` */
  _Atomic guint length;        /* the size of `entries`; sequentially consistent, and written under `lock` */
} DroverTaskQueuePrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE (DroverTaskQueue, drover_task_queue, G_TYPE_OBJECT)

/**
 * DroverTaskQueueClass::push:
 * @self: a queue
 * @sequence: the task's sequence number
 * @options: (transfer none): the task's options, or the defaults; valid only during the call
 *
 * Records a task.
 *
 * Since: 0.2
 */

static void
configure_queue (gpointer queue, DroverThreadPoolProfile *profile)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (queue);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (DROVER_TASK_QUEUE_GET_CLASS (queue)->configure != NULL)
    DROVER_TASK_QUEUE_GET_CLASS (queue)->configure (queue, profile);
}

static void
push_task (gpointer queue, const DroverTask *task, guint64 sequence)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (queue);
  const DroverTaskOptions *options = drover_task_get_options (task);
  Entry *entry = g_new (Entry, 1);

  *entry = (Entry){ sequence, *task };

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  g_hash_table_add (priv->entries, entry);
  DROVER_TASK_QUEUE_GET_CLASS (queue)->push (queue, sequence, options != NULL ? options : priv->default_options);
  atomic_fetch_add (&priv->length, 1);
}

/* For a subclass that has returned an invalid @sequence, as an interpreted one does after an exception. */
static Entry *
find_substitute_locked (DroverTaskQueue *self, guint64 sequence)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (self);
  GHashTableIter iterator;
  gpointer entry = NULL;

  if (!priv->has_reported_fault)
    g_critical ("%s: pop returned %" G_GUINT64_FORMAT ", which is not the sequence number of a queued task; "
                "tasks now run in an arbitrary order",
                G_OBJECT_TYPE_NAME (self), sequence);
  priv->has_reported_fault = TRUE;

  g_hash_table_iter_init (&iterator, priv->entries);
  g_hash_table_iter_next (&iterator, &entry, NULL);
  return entry;
}

static gboolean
has_pending_task (gpointer queue, guint64 submitted_count)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (queue);

  return atomic_load (&priv->length) > 0;
}

static DroverPop
pop_task (gpointer queue, gpointer worker, DroverTask *task)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (queue);

  if (atomic_load (&priv->length) == 0)
    return DROVER_POP_EMPTY;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);

  if (g_hash_table_size (priv->entries) == 0)
    return DROVER_POP_EMPTY;

  guint64 sequence = DROVER_TASK_QUEUE_GET_CLASS (queue)->pop (queue);
  Entry *entry = g_hash_table_lookup (priv->entries, &sequence);

  if (entry == NULL)
    entry = find_substitute_locked (queue, sequence);

  *task = entry->task;
  g_hash_table_remove (priv->entries, entry);
  atomic_fetch_sub (&priv->length, 1);
  return DROVER_POP_TAKEN;
}

static void
drover_task_queue_finalize (GObject *object)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (DROVER_TASK_QUEUE (object));

  drover_task_options_free (priv->default_options);
  g_hash_table_unref (priv->entries);
  g_mutex_clear (&priv->lock);

  G_OBJECT_CLASS (drover_task_queue_parent_class)->finalize (object);
}

static void
drover_task_queue_class_init (DroverTaskQueueClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_task_queue_finalize;
}

static void
drover_task_queue_init (DroverTaskQueue *self)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (self);

  priv->default_options = drover_task_options_new ();
  priv->entries = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);
  g_mutex_init (&priv->lock);
}

static gboolean
try_claim (DroverTaskQueue *self)
{
  DroverTaskQueuePrivate *priv = drover_task_queue_get_instance_private (self);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock);
  gboolean is_unused = !priv->has_runner;

  priv->has_runner = TRUE;
  return is_unused;
}

/**
 * drover_task_queue_create_runner:
 * @self: a new queue; each serves one pool
 *
 * Creates a runner that serves @self with kernel threads, which start and exit as those of the `platform` factory do.
 * The runner keeps a reference to @self. Any thread may call it.
 *
 * Returns: (transfer full): the runner
 *
 * Since: 0.2
 */
DroverRunner *
drover_task_queue_create_runner (DroverTaskQueue *self)
{
  static const DroverQueueOps ops = {
    .push = push_task,
    .pop = pop_task,
    .has_pending = has_pending_task,
    .free = g_object_unref,
    .configure = configure_queue,
  };

  g_return_val_if_fail (DROVER_IS_TASK_QUEUE (self), NULL);

  const DroverTaskQueueClass *klass = DROVER_TASK_QUEUE_GET_CLASS (self);
  const gpointer methods[] = { klass->configure, klass->push, klass->pop };

  g_return_val_if_fail (klass->push != NULL, NULL);
  g_return_val_if_fail (klass->pop != NULL, NULL);

  gboolean is_unused = try_claim (self);

  g_return_val_if_fail (is_unused, NULL);

  DroverRunner *runner = drover_thread_runner_new (&ops, g_object_ref (self), FALSE);

  if (drover_has_interpreted_function (methods, G_N_ELEMENTS (methods)))
    drover_runner_mark_interpreted (runner);
  return runner;
}
