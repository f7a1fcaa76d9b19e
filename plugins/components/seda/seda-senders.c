/* The senders that are suspended until a queue has capacity, or until their request can be queued. */

#include "seda-private.h"

/* Moves @sender from its queue to @finished_senders. */
static void
finish_sender_locked (SedaSender *sender, GQueue *finished_senders)
{
  SedaQueue *self = sender->target;

  g_queue_unlink (&self->waiting_senders, &sender->link);
  g_queue_push_tail_link (finished_senders, &sender->link);
  if (self->waiting_senders.length == 0)
    g_queue_unlink (&self->registry->contended_queues, &self->contended_link);

  g_mutex_lock (&self->lock);
  self->n_waiting--;
  atomic_store (&self->prefetch.has_waiting_senders, self->n_waiting > 0);
  g_mutex_unlock (&self->lock);
}

/* Queues the message of @sender regardless of the bounds, unless it has timed out or been abandoned. */
void
seda_queue_admit_sender_locked (SedaSender *sender, GQueue *finished_senders)
{
  sender->claimed_exchange = sender->expects_reply ? NULL : drover_suspension_claim (sender->suspension);

  DroverQueuedMessage *message = sender->claimed_exchange != NULL
                                     ? drover_queued_message_new (sender->claimed_exchange)
                                     : drover_queued_message_new_request (sender->suspension);

  if (message != NULL)
    seda_queue_force_push (sender->target, message);
  sender->target->has_progressed |= message != NULL;
  finish_sender_locked (sender, finished_senders);
}

void
seda_queue_reject_sender_locked (SedaSender *sender, GQueue *finished_senders)
{
  sender->is_rejected = TRUE;
  finish_sender_locked (sender, finished_senders);
}

/*
 * Queues the messages of waiting senders, in order, until the queue is full, and removes senders that have timed out or
 * been abandoned. The caller calls seda_complete_senders () on @finished_senders after releasing the registry's lock.
 */
void
seda_queue_admit_senders_locked (SedaQueue *self, GQueue *finished_senders)
{
  SedaSender *sender;

  while ((sender = g_queue_peek_head (&self->waiting_senders)) != NULL
         && (!seda_queue_is_full (self) || drover_suspension_has_ended (sender->suspension)))
    seda_queue_admit_sender_locked (sender, finished_senders);
}

/* Resumes or fails the sender's exchange, and frees the sender. The caller holds no lock. */
static void
complete_sender (SedaSender *sender)
{
  if (sender->is_rejected)
    drover_suspension_end (sender->suspension,
                           g_error_new (DROVER_ERROR, DROVER_ERROR_REJECTED,
                                        "%s is full, and in a cycle of full queues that wait for each other",
                                        sender->target->uri));
  else if (sender->claimed_exchange != NULL)
    {
      seda_topic_publish (sender->subscribers, sender->target, sender->claimed_exchange);
      drover_exchange_resume (sender->claimed_exchange);
    }

  g_clear_pointer (&sender->subscribers, g_ptr_array_unref);
  seda_registry_release_queue (sender->target);
  drover_suspension_unref (sender->suspension);
  g_free (sender);
}

/* Empties @finished_senders. The caller holds no lock. */
void
seda_complete_senders (GQueue *finished_senders)
{
  while (finished_senders->length > 0)
    complete_sender (g_queue_pop_head_link (finished_senders)->data);
}

/* Adds @new_sender, unless it is NULL, with deadlock checks on @pool. Then admits senders, and abandons undeliverable
 * messages. */
static void
update_senders (SedaQueue *self, SedaSender *new_sender, DroverScheduledExecutor *pool)
{
  GQueue finished_senders = G_QUEUE_INIT;

  g_mutex_lock (&self->registry->lock);
  if (new_sender != NULL)
    {
      self->ref_count++;
      new_sender->sequence = self->registry->sender_count++;
      if (self->waiting_senders.length == 0)
        g_queue_push_tail_link (&self->registry->contended_queues, &self->contended_link);
      g_queue_push_tail_link (&self->waiting_senders, &new_sender->link);
      g_mutex_lock (&self->lock);
      self->n_waiting++;
      atomic_store (&self->prefetch.has_waiting_senders, TRUE);
      g_mutex_unlock (&self->lock);
    }

  seda_queue_admit_senders_locked (self, &finished_senders);
  seda_registry_update_check_locked (self->registry, pool);
  g_mutex_unlock (&self->registry->lock);

  seda_queue_abandon_undeliverable (self);
  seda_complete_senders (&finished_senders);
}

/* Call it after any change to the queue that may let a waiting sender proceed. */
void
seda_queue_update_senders (SedaQueue *self)
{
  update_senders (self, NULL, NULL);
}

/* Queues a copy of the suspended exchange as soon as there is capacity. Takes ownership of @suspension. */
void
seda_queue_add_sender (SedaQueue *self, DroverSuspension *suspension, gboolean expects_reply,
                       DroverScheduledExecutor *pool, GPtrArray *subscribers)
{
  /* The sender may be freed before update_senders () returns. This reference keeps the queue alive until then. */
  g_autoptr (DroverSuspension) keep_alive = drover_suspension_ref (suspension);
  SedaSender *sender = g_new (SedaSender, 1);

  *sender = (SedaSender){
    .suspension = suspension,
    .expects_reply = expects_reply,
    .target = self,
    .link.data = sender,
    .subscribers = subscribers != NULL ? g_ptr_array_ref (subscribers) : NULL,
  };
  update_senders (self, sender, pool);
}
