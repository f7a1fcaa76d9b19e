#include "work-counter-private.h"

#include <drover/base/drover-error.h>
#include <internal/atomic.h>

/**
 * DroverWorkCounter:
 *
 * A service that counts an application's own work in flight, so that a shutdown rejects new work and waits for the
 * rest. Add it to the context, and enclose each request in drover_work_counter_begin() and drover_work_end(). Any
 * thread may use it.
 *
 * Since: 0.1
 */
typedef struct
{
  char *name;
  GMutex lock;
  GQueue in_flight;          /* lock: DroverWork, unowned */
  gboolean is_accepting;     /* lock: it is started and not suspended, so it accepts new work */
  gboolean is_running;       /* lock: it accepts work whose parent is in flight */
  DroverTally statistics;    /* lock */
  GCancellable *cancellable; /* lock */
} DroverWorkCounterPrivate;

/**
 * DroverWork:
 *
 * One work item in flight. It ends in exactly one way: through drover_work_end(), as abandoned by a forced shutdown, or
 * as completed when its last reference is dropped.
 *
 * Since: 0.1
 */
struct _DroverWork
{
  DroverWorkCounter *counter;
  GCancellable *cancellable;
  char *description;
  gint64 start_time;
  GList link;
  _Atomic gboolean in_flight; /* cleared under the counter's lock, by the thread that records the outcome */
};

static void service_init (DroverServiceInterface *iface);
static void aware_init (DroverShutdownAwareInterface *iface);

G_DEFINE_TYPE_WITH_CODE (DroverWorkCounter, drover_work_counter, G_TYPE_OBJECT,
                         G_ADD_PRIVATE (DroverWorkCounter) G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                             G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, aware_init))
G_DEFINE_BOXED_TYPE (DroverWork, drover_work, drover_work_ref, drover_work_unref)

#define PRIVATE(object)                                                                                                \
  ((DroverWorkCounterPrivate *) drover_work_counter_get_instance_private (DROVER_WORK_COUNTER (object)))
#define LOCK_PRIVATE(object)                                                                                           \
  DroverWorkCounterPrivate *priv = PRIVATE (object);                                                                   \
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&priv->lock)

static const char *
get_name (DroverService *service)
{
  return PRIVATE (service)->name;
}

static gboolean
start_service (DroverService *service, GError **error)
{
  LOCK_PRIVATE (service);

  if (g_cancellable_is_cancelled (priv->cancellable))
    {
      g_object_unref (priv->cancellable);
      priv->cancellable = g_cancellable_new ();
    }

  priv->is_accepting = priv->is_running = TRUE;
  return TRUE;
}

static void
suspend_service (DroverService *service)
{
  LOCK_PRIVATE (service);

  priv->is_accepting = FALSE;
}

static gboolean
stop_service (DroverService *service, GError **error)
{
  LOCK_PRIVATE (service);

  priv->is_running = FALSE;
  return TRUE;
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->get_name = get_name;
  iface->start = iface->resume = start_service;
  iface->suspend = suspend_service;
  iface->stop = stop_service;
}

static guint
get_pending (DroverShutdownAware *aware)
{
  LOCK_PRIVATE (aware);

  return priv->in_flight.length;
}

static void
prepare_shutdown (DroverShutdownAware *aware, DroverShutdown *shutdown)
{
  if (!drover_shutdown_is_forced (shutdown))
    return;

  LOCK_PRIVATE (aware);
  g_autoptr (GCancellable) cancellable = g_object_ref (priv->cancellable);
  GList *link;

  priv->is_running = FALSE;
  while ((link = g_queue_pop_head_link (&priv->in_flight)) != NULL)
    {
      DroverWork *work = link->data;

      drover_shutdown_abandon (shutdown, drover_abandoned_work_new (drover_service_get_name (DROVER_SERVICE (aware)),
                                                                    work->description, NULL, FALSE));
      atomic_store (&work->in_flight, FALSE);
      priv->statistics.abandoned++;
    }

  g_clear_pointer (&locker, g_mutex_locker_free);
  g_cancellable_cancel (cancellable);
}

static char **
describe_pending (DroverShutdownAware *aware)
{
  LOCK_PRIVATE (aware);
  char **lines = g_new0 (char *, priv->in_flight.length + 1);
  char **line = lines;

  for (GList *link = priv->in_flight.head; link != NULL; link = link->next)
    {
      DroverWork *work = link->data;

      *line++ = g_strdup_printf ("%s, service=%s, duration=%" G_GINT64_FORMAT, work->description,
                                 drover_service_get_name (DROVER_SERVICE (aware)),
                                 (g_get_monotonic_time () - work->start_time) / 1000);
    }

  return lines;
}

static void
get_statistics (DroverShutdownAware *aware, DroverTally *statistics)
{
  LOCK_PRIVATE (aware);

  *statistics = priv->statistics;
}

static void
aware_init (DroverShutdownAwareInterface *iface)
{
  iface->get_pending = get_pending;
  iface->prepare = prepare_shutdown;
  iface->describe_pending = describe_pending;
  iface->get_tally = get_statistics;
}

static void
drover_work_counter_get_property (GObject *object, guint id, GValue *value, GParamSpec *property)
{
  g_value_set_string (value, PRIVATE (object)->name);
}

static void
drover_work_counter_set_property (GObject *object, guint id, const GValue *value, GParamSpec *property)
{
  PRIVATE (object)->name = g_value_dup_string (value);
}

static void
drover_work_counter_finalize (GObject *object)
{
  g_free (PRIVATE (object)->name);
  g_object_unref (PRIVATE (object)->cancellable);
  g_mutex_clear (&PRIVATE (object)->lock);

  G_OBJECT_CLASS (drover_work_counter_parent_class)->finalize (object);
}

static void
drover_work_counter_class_init (DroverWorkCounterClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);

  object_class->get_property = drover_work_counter_get_property;
  object_class->set_property = drover_work_counter_set_property;
  object_class->finalize = drover_work_counter_finalize;
  g_object_class_install_property (
      object_class, 1,
      g_param_spec_string ("name", NULL, "The service's name", NULL,
                           G_PARAM_READWRITE | G_PARAM_CONSTRUCT_ONLY | G_PARAM_STATIC_STRINGS));
}

static void
drover_work_counter_init (DroverWorkCounter *self)
{
  g_mutex_init (&PRIVATE (self)->lock);
  PRIVATE (self)->cancellable = g_cancellable_new ();
}

/**
 * drover_work_counter_new:
 * @name: its name in the log and the report
 *
 * Returns: (transfer full): a service, which accepts work once it is started
 *
 * Since: 0.1
 */
DroverWorkCounter *
drover_work_counter_new (const char *name)
{
  return g_object_new (DROVER_TYPE_WORK_COUNTER, "name", name, NULL);
}

DroverWork *
drover_work_counter_admit (DroverWorkCounter *self, const char *description, gboolean is_continuation, GError **error)
{
  LOCK_PRIVATE (self);

  if (!priv->is_running || !(priv->is_accepting || is_continuation))
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                   "%s rejects new work: it is suspended, stopping or stopped",
                   drover_service_get_name (DROVER_SERVICE (self)));
      return NULL;
    }

  DroverWork *work = g_atomic_rc_box_new (DroverWork);

  *work = (DroverWork){ g_object_ref (self),
                        g_object_ref (priv->cancellable),
                        g_strdup (description),
                        g_get_monotonic_time (),
                        { work },
                        TRUE };
  g_queue_push_tail_link (&priv->in_flight, &work->link);
  priv->statistics.accepted++;
  return work;
}

/**
 * drover_work_counter_begin:
 * @self: a counter
 * @description: identifies the work in the log, if a shutdown abandons it
 * @parent: (nullable): the work in flight that this is part of. Such work is still accepted while a shutdown drains.
 * @error: %DROVER_ERROR_SHUT_DOWN if the counter does not accept new work
 *
 * Counts one work item as in flight. May be called from any thread.
 *
 * Returns: (transfer full): the work item, or %NULL if the caller must reject the work
 *
 * Since: 0.1
 */
DroverWork *
drover_work_counter_begin (DroverWorkCounter *self, const char *description, DroverWork *parent, GError **error)
{
  g_return_val_if_fail (DROVER_IS_WORK_COUNTER (self), NULL);
  g_return_val_if_fail (description != NULL, NULL);

  return drover_work_counter_admit (self, description, parent != NULL && drover_work_is_in_flight (parent), error);
}

/**
 * drover_work_end:
 * @self: a work item
 * @succeeded: whether it counts as completed or as failed
 *
 * Records the outcome. Acknowledge the work to its source only if this returns %TRUE. May be called from any thread.
 *
 * Returns: %FALSE if it had already ended, or a forced shutdown has reported it as abandoned
 *
 * Since: 0.1
 */
gboolean
drover_work_end (DroverWork *self, gboolean succeeded)
{
  g_return_val_if_fail (self != NULL, FALSE);

  LOCK_PRIVATE (self->counter);

  if (!load_relaxed (&self->in_flight))
    return FALSE;

  atomic_store (&self->in_flight, FALSE);
  g_queue_unlink (&priv->in_flight, &self->link);
  (*(succeeded ? &priv->statistics.completed : &priv->statistics.failed))++;

  gboolean is_drained = priv->in_flight.length == 0 && !priv->is_accepting;

  g_clear_pointer (&locker, g_mutex_locker_free);
  if (is_drained)
    drover_shutdown_aware_notify_drained (DROVER_SHUTDOWN_AWARE (self->counter));
  return TRUE;
}

/* Returns whether @self has neither ended nor been abandoned. */
gboolean
drover_work_is_in_flight (DroverWork *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return atomic_load (&self->in_flight);
}

/**
 * drover_work_get_cancellable:
 * @self: a work item
 *
 * Returns: (transfer none): a cancellable that is cancelled when a forced shutdown abandons the work
 *
 * Since: 0.1
 */
GCancellable *
drover_work_get_cancellable (DroverWork *self)
{
  g_return_val_if_fail (self != NULL, NULL);

  return self->cancellable;
}

/**
 * drover_work_ref:
 * @self: a work item
 *
 * Returns: (transfer full): @self
 *
 * Since: 0.1
 */
DroverWork *
drover_work_ref (DroverWork *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
work_clear (gpointer data)
{
  DroverWork *self = data;

  drover_work_end (self, TRUE);
  g_object_unref (self->counter);
  g_object_unref (self->cancellable);
  g_free (self->description);
}

/**
 * drover_work_unref:
 * @self: (transfer full): a work item
 *
 * Drops a reference. If it is the last and the work is still in flight, the work counts as completed.
 *
 * Since: 0.1
 */
void
drover_work_unref (DroverWork *self)
{
  g_atomic_rc_box_release_full (self, work_clear);
}
