/* The queues of a context, by name. It passes the context's shutdown on to them. */

#include "seda-private.h"

/* Sets the context's shutdown on every queue; @shutdown is NULL when the context starts. */
static void
set_shutdown (DroverSedaRegistry *self, DroverShutdown *shutdown)
{
  g_mutex_lock (&self->lock);
  g_set_object (&self->shutdown, shutdown);
  g_autoptr (GList) queues = g_hash_table_get_values (self->queues);

  for (GList *link = queues; link != NULL; link = link->next)
    ((SedaQueue *) link->data)->ref_count++;
  g_mutex_unlock (&self->lock);

  for (GList *link = queues; link != NULL; link = link->next)
    {
      SedaQueue *queue = link->data;

      g_mutex_lock (&queue->lock);
      g_set_object (&queue->shutdown, shutdown);
      g_mutex_unlock (&queue->lock);
      seda_queue_update_senders (queue);
      seda_registry_release_queue (queue);
    }
}

static gboolean
drover_seda_registry_start (DroverService *service, GError **error)
{
  set_shutdown (DROVER_SEDA_REGISTRY (service), NULL);
  return TRUE;
}

static gboolean
drover_seda_registry_stop (DroverService *service, GError **error)
{
  DroverSedaRegistry *self = DROVER_SEDA_REGISTRY (service);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  seda_registry_cancel_check_locked (self);
  return TRUE;
}

static void
drover_seda_registry_prepare_shutdown (DroverShutdownAware *aware, DroverShutdown *shutdown)
{
  set_shutdown (DROVER_SEDA_REGISTRY (aware), shutdown);
}

static void
service_init (DroverServiceInterface *iface)
{
  iface->start = drover_seda_registry_start;
  iface->stop = drover_seda_registry_stop;
}

static void
shutdown_aware_init (DroverShutdownAwareInterface *iface)
{
  iface->prepare = drover_seda_registry_prepare_shutdown;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverSedaRegistry, drover_seda_registry, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_SERVICE, service_init)
                                   G_IMPLEMENT_INTERFACE (DROVER_TYPE_SHUTDOWN_AWARE, shutdown_aware_init))

static void
drover_seda_registry_finalize (GObject *object)
{
  DroverSedaRegistry *self = DROVER_SEDA_REGISTRY (object);

  g_hash_table_unref (self->queues);
  g_clear_pointer (&self->check_timer, drover_future_unref);
  g_clear_object (&self->check_pool);
  g_clear_object (&self->shutdown);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_seda_registry_parent_class)->finalize (object);
}

static void
drover_seda_registry_class_init (DroverSedaRegistryClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_seda_registry_finalize;
}

static void
drover_seda_registry_init (DroverSedaRegistry *self)
{
  g_mutex_init (&self->lock);
  self->queues = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, (GDestroyNotify) seda_queue_free);
}

/* Returns the queue called @name, creating it if necessary. Release it with seda_registry_release_queue (). */
SedaQueue *
seda_registry_acquire_queue (DroverSedaRegistry *self, const char *name, const char *uri, gboolean is_permanent)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  SedaQueue *queue = g_hash_table_lookup (self->queues, name);

  if (queue == NULL)
    {
      queue = seda_queue_new (self, uri);
      g_set_object (&queue->shutdown, self->shutdown);
      queue->name = g_strdup (name);
      g_hash_table_insert (self->queues, queue->name, queue);
    }

  queue->ref_count++;
  queue->is_permanent |= is_permanent;
  return queue;
}

/* An empty queue is freed with its last reference, since dynamic endpoints can create any number of names. */
void
seda_registry_release_queue (SedaQueue *queue)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&queue->registry->lock);

  if (--queue->ref_count == 0 && !queue->is_permanent && seda_queue_count_messages_locked (queue) == 0)
    g_hash_table_remove (queue->registry->queues, queue->name);
}
