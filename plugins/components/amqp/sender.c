/* The sender link of one destination. All producers for that destination share it, which keeps their messages in order.
 *
 * A message stays queued until the broker settles it, and is sent again if the link is lost before that. */

#include "amqp-private.h"

constexpr guint MAX_UNCONFIRMED_SENDS = 4096;
constexpr gint64 IDLE_TIMEOUT = 60 * G_TIME_SPAN_SECOND;
constexpr guint MAX_IDLE_LINKS = 256; /* with more shared links than this, an idle sender is removed at once */
constexpr gint64 EVICTION_INTERVAL = G_TIME_SPAN_SECOND;

typedef struct
{
  GList node;
  AmqpSend send;
  gint64 queued_at;
  pn_delivery_t *delivery; /* valid while it is in `unconfirmed` */
} PendingSend;

/* The connection's lock guards all fields. */
typedef struct
{
  AmqpLink link;
  GQueue unsent;      /* not transmitted yet */
  GQueue unconfirmed; /* transmitted, and not settled yet */
  gsize queued_bytes; /* bytes in both queues */
  guint64 last_tag;
  gint64 last_busy_time;
  gint64 next_eviction_time;
} Sender;

/* Completes @send's confirmation or suspension. Takes @error and @send's fields. Call with no lock held. */
void
amqp_send_complete (AmqpSend *send, GError *error)
{
  if (send->confirmation != NULL)
    drover_confirmation_complete (send->confirmation, error);
  if (send->suspension != NULL)
    drover_suspension_end (send->suspension, g_steal_pointer (&error));

  g_clear_pointer (&send->suspension, drover_suspension_unref);
  g_clear_pointer (&send->content, g_bytes_unref);
  g_clear_error (&error);
}

static void
complete_send (Sender *self, GQueue *queue, PendingSend *message, const GError *error)
{
  AmqpSend *send = &message->send;

  g_queue_unlink (queue, &message->node);
  self->queued_bytes -= g_bytes_get_size (send->content);
  if (send->is_request && error == NULL)
    amqp_connection_defer_unref (self->link.connection, send->suspension);
  else
    amqp_connection_defer_completion (self->link.connection, send->suspension, send->confirmation, error);
  g_bytes_unref (send->content);
  g_free (message);
}

static gboolean
is_abandoned (PendingSend *message)
{
  return message->send.suspension != NULL && drover_suspension_has_ended (message->send.suspension);
}

static void
settle_send (Sender *self, PendingSend *message, const GError *error)
{
  pn_delivery_set_context (message->delivery, NULL);
  pn_delivery_settle (message->delivery);
  complete_send (self, &self->unconfirmed, message, error);
}

/* Fails the sends in @queue whose timeout has expired, and drops those whose exchanges timed out or were abandoned. An
 * outage thus neither exhausts memory nor keeps messages in flight indefinitely. */
static void
evict_expired (Sender *self, GQueue *queue, gint64 now)
{
  for (GList *node = queue->head, *next; node != NULL; node = next)
    {
      PendingSend *message = node->data;
      gint64 timeout = message->send.timeout;
      g_autoptr (GError) error = NULL;

      next = node->next;
      if (timeout > 0 && now - message->queued_at >= timeout)
        error = g_error_new (G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
                             "the broker did not confirm a message for %s within %" G_GINT64_FORMAT " ms (sendTimeout)",
                             self->link.address, timeout / G_TIME_SPAN_MILLISECOND);
      else if (!is_abandoned (message))
        continue;

      if (queue == &self->unconfirmed)
        settle_send (self, message, error);
      else
        complete_send (self, queue, message, error);
    }
}

static void
transmit_messages (Sender *self)
{
  pn_link_t *proton_link = self->link.proton_link;
  guint64 max_size = pn_link_remote_max_message_size (proton_link);
  PendingSend *message;

  while (pn_link_credit (proton_link) > 0 && (message = g_queue_peek_head (&self->unsent)) != NULL)
    {
      if (is_abandoned (message))
        {
          complete_send (self, &self->unsent, message, NULL);
          continue;
        }

      /* The broker would close the link, and the message would then be the first to be sent again. */
      if (max_size > 0 && g_bytes_get_size (message->send.content) > max_size)
        {
          g_autoptr (GError) error =
              g_error_new (G_IO_ERROR, G_IO_ERROR_MESSAGE_TOO_LARGE,
                           "message of %zu bytes exceeds the broker's max-message-size (%" G_GUINT64_FORMAT ") for %s",
                           g_bytes_get_size (message->send.content), max_size, self->link.address);

          complete_send (self, &self->unsent, message, error);
          continue;
        }

      self->last_tag++;
      message->delivery = pn_delivery (proton_link, pn_dtag ((char *) &self->last_tag, sizeof self->last_tag));
      pn_delivery_set_context (message->delivery, message);
      pn_link_send (proton_link, g_bytes_get_data (message->send.content, NULL),
                    g_bytes_get_size (message->send.content));
      pn_link_advance (proton_link);
      g_queue_push_tail_link (&self->unconfirmed, g_queue_pop_head_link (&self->unsent));
    }
}

static gboolean
process_sender (AmqpLink *link, gint64 now, IoPhase phase)
{
  Sender *self = (Sender *) link;
  AmqpConnection *connection = link->connection;

  if (link->is_attached)
    transmit_messages (self);

  if (self->queued_bytes > 0 && now >= self->next_eviction_time)
    {
      evict_expired (self, &self->unconfirmed, now);
      evict_expired (self, &self->unsent, now);
      self->next_eviction_time = now + EVICTION_INTERVAL;
    }

  if (self->queued_bytes > 0)
    self->last_busy_time = now;
  else if (!link->is_attached || now - self->last_busy_time >= IDLE_TIMEOUT || connection->lacks_channels
           || g_hash_table_size (connection->shared_links) > MAX_IDLE_LINKS)
    return FALSE;

  io_handler_schedule_by (&connection->handler,
                          self->queued_bytes > 0 ? self->next_eviction_time : self->last_busy_time + IDLE_TIMEOUT);
  return phase == IO_RUNNING;
}

static void
on_delivery_updated (AmqpLink *link, pn_delivery_t *delivery)
{
  Sender *self = (Sender *) link;
  PendingSend *message = pn_delivery_get_context (delivery);
  guint64 outcome = pn_delivery_remote_state (delivery);
  g_autoptr (GError) error = NULL;

  if (message == NULL || (!pn_delivery_settled (delivery) && (outcome == 0 || outcome == PN_RECEIVED)))
    return;

  if (outcome != PN_ACCEPTED)
    {
      error = amqp_error_new (pn_disposition_condition (pn_delivery_remote (delivery)), "no reason given");
      g_prefix_error (&error, "the broker refused a message for %s: ", link->address);
    }

  settle_send (self, message, error);
}

static void
on_lost (AmqpLink *link, AmqpLossKind loss, const GError *error)
{
  Sender *self = (Sender *) link;
  PendingSend *message;

  while (self->unconfirmed.length > 0)
    g_queue_push_head_link (&self->unsent, g_queue_pop_tail_link (&self->unconfirmed));

  while (loss != AMQP_LOSS_TRANSIENT && (message = g_queue_peek_head (&self->unsent)) != NULL)
    {
      /* Failing a reply would redeliver its request, whose next reply would be refused too. */
      gboolean is_undeliverable_reply = message->send.is_reply && loss == AMQP_LOSS_REFUSED;

      if (is_undeliverable_reply)
        drover_log (DROVER_LOG_LEVEL_WARN, "amqp", "Dropped a reply. %s", error->message);
      complete_send (self, &self->unsent, message, is_undeliverable_reply ? NULL : error);
    }
}

static const AmqpLinkClass sender_class = {
  .is_sender = TRUE, .on_delivery_updated = on_delivery_updated, .process = process_sender, .on_lost = on_lost
};

static char *
build_key (AmqpDestination destination)
{
  return g_strconcat (amqp_destination_kind_get_capability (destination.kind), ":", destination.name, NULL);
}

/* Returns the sender for @destination if it is attached and below its limits of unconfirmed sends; otherwise NULL. */
AmqpLink *
amqp_sender_find_ready_locked (AmqpConnection *connection, AmqpDestination destination)
{
  g_autofree char *key = build_key (destination);
  Sender *self = g_hash_table_lookup (connection->shared_links, key);
  gboolean is_ready = self != NULL && self->link.is_attached && self->queued_bytes < AMQP_MAX_BUFFERED_BYTES
                      && self->unsent.length + self->unconfirmed.length < MAX_UNCONFIRMED_SENDS;

  return is_ready ? &self->link : NULL;
}

/* Takes ownership of @send's fields. */
void
amqp_sender_push_locked (AmqpLink *link, const AmqpSend *send)
{
  Sender *self = (Sender *) link;
  PendingSend *message = g_new (PendingSend, 1);

  *message = (PendingSend){ { message }, *send, g_get_monotonic_time () };
  g_queue_push_tail_link (&self->unsent, &message->node);
  self->queued_bytes += g_bytes_get_size (send->content);
  amqp_connection_schedule_locked (link->connection);
}

/* Queues @send, and creates the sender if necessary. On success, takes ownership of @send's fields. */
gboolean
amqp_sender_add_locked (AmqpConnection *connection, AmqpDestination destination, const AmqpSend *send, GError **error)
{
  g_autofree char *key = build_key (destination);
  AmqpLink *link = g_hash_table_lookup (connection->shared_links, key);

  if (link == NULL)
    link = amqp_link_init_shared_locked (g_atomic_rc_box_new0 (Sender), &sender_class, connection, destination, key,
                                         error);
  if (link != NULL)
    amqp_sender_push_locked (link, send);
  return link != NULL;
}
