/* Topics (multipleConsumers=true). Each consumer of a topic has a queue of its own, which receives every message. */

#include "seda-private.h"

/*
 * Queues a copy of @exchange for each of @subscribers, which may be NULL, except @excluded. It ignores their bounds,
 * because the sender has already waited for the fullest queue.
 */
void
seda_topic_publish (GPtrArray *subscribers, SedaQueue *excluded, DroverExchange *exchange)
{
  for (guint i = 0; subscribers != NULL && i < subscribers->len; i++)
    {
      SedaQueue *queue = subscribers->pdata[i];

      if (queue == excluded)
        continue;

      seda_queue_force_push (queue, drover_queued_message_new (exchange));
      seda_queue_abandon_undeliverable (queue);
    }
}

/* Returns a reference to an immutable array of SedaQueue, or NULL if there are no subscribers. */
GPtrArray *
seda_topic_dup_subscribers (SedaQueue *topic)
{
  if (atomic_load (&topic->subscribers) == NULL)
    return NULL;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&topic->lock);
  GPtrArray *subscribers = load_relaxed (&topic->subscribers);

  return subscribers != NULL ? g_ptr_array_ref (subscribers) : NULL;
}

/* Subscriptions are counted, because the old and the new endpoint of a route share @subscriber during a reload. */
void
seda_topic_set_subscribed (SedaQueue *topic, SedaQueue *subscriber, gboolean is_subscribed)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&topic->lock);
  g_autoptr (GPtrArray) old_subscribers = load_relaxed (&topic->subscribers);
  g_autoptr (GPtrArray) new_subscribers =
      old_subscribers != NULL ? g_ptr_array_copy (old_subscribers, NULL, NULL) : g_ptr_array_new ();

  subscriber->subscription_count += is_subscribed ? 1 : -1;
  g_ptr_array_remove (new_subscribers, subscriber);
  if (subscriber->subscription_count > 0)
    g_ptr_array_add (new_subscribers, subscriber);
  atomic_store (&topic->subscribers, new_subscribers->len > 0 ? g_ptr_array_ref (new_subscribers) : NULL);
}
