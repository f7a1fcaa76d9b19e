/* AmqpLink: the base of all links. Attaches, reattaches after a loss, and reassembles messages. Each link has its own
 * session, so that a full session window blocks only that link. */

#include "amqp-private.h"

constexpr guint64 SELECTOR_FILTER = 0x468C00000004;
constexpr guint64 NO_LOCAL_FILTER = 0x468C00000003;

void
amqp_link_init (AmqpLink *self, const AmqpLinkClass *klass, AmqpConnection *connection, AmqpDestination destination)
{
  *self =
      (AmqpLink){ klass, io_handler_ref (connection), destination.kind, g_strdup (destination.name), .node = { self } };
  self->name =
      g_strdup_printf ("%s:%" G_GUINT64_FORMAT, connection->uuid, amqp_connection_allocate_sequence (connection));
}

static void
clear_link (gpointer data)
{
  AmqpLink *self = data;

  if (self->klass->clear != NULL)
    self->klass->clear (self);
  g_free (self->address);
  g_free (self->name);
  g_free (self->key);
  g_free (self->backoff.logged_errors);
  io_handler_unref (self->connection);
}

void
amqp_link_unref (gpointer self)
{
  g_atomic_rc_box_release_full (self, clear_link);
}

/* Adds the link to the connection, which holds a reference until the link's `process` returns FALSE. */
gboolean
amqp_link_register_locked (AmqpLink *self, GError **error)
{
  AmqpConnection *connection = self->connection;

  if (!amqp_connection_register_locked (connection, error))
    return FALSE;

  g_queue_push_tail_link (&connection->links, &((AmqpLink *) g_atomic_rc_box_acquire (self))->node);
  amqp_connection_schedule_locked (connection);
  return TRUE;
}

/* Initializes @memory, a new g_atomic_rc_box, as a link that only @connection owns, and indexes it by @key. */
gpointer
amqp_link_init_shared_locked (gpointer memory, const AmqpLinkClass *klass, AmqpConnection *connection,
                              AmqpDestination destination, const char *key, GError **error)
{
  AmqpLink *self = memory;

  amqp_link_init (self, klass, connection, destination);
  self->key = g_strdup (key);

  gboolean is_registered = amqp_link_register_locked (self, error);

  if (is_registered)
    g_hash_table_insert (connection->shared_links, self->key, self);
  amqp_link_unref (self);
  return is_registered ? self : NULL;
}

/* Proton stops processing the whole connection if a session exceeds the broker's channel-max. If every channel is in
 * use, this has the idle senders removed, and delays the next attempt. */
static gboolean
check_free_channel (AmqpLink *self)
{
  AmqpConnection *connection = self->connection;
  guint channel_max = MIN (pn_transport_remote_channel_max (connection->driver.transport),
                           pn_transport_get_channel_max (connection->driver.transport));
  guint session_count = 0;

  for (pn_session_t *session = pn_session_head (connection->driver.connection, 0); session != NULL;
       session = pn_session_next (session, 0))
    session_count++;

  connection->lacks_channels = session_count > channel_max;
  if (!connection->lacks_channels)
    return TRUE;

  g_autoptr (GError) error = g_error_new (G_IO_ERROR, G_IO_ERROR_BUSY,
                                          "Cannot attach the link to %s: the broker's channel-max (%u) is reached",
                                          self->address != NULL ? self->address : "a temporary queue", channel_max);

  amqp_backoff_record_failure (&self->backoff, connection, error);
  amqp_connection_schedule_locked (connection);
  return FALSE;
}

static void
attach_link (AmqpLink *self)
{
  pn_session_t *session = pn_session (self->connection->driver.connection);
  pn_link_t *proton_link = self->proton_link = (self->klass->is_sender ? pn_sender : pn_receiver) (session, self->name);
  pn_terminus_t *terminus = self->klass->is_sender ? pn_link_target (proton_link) : pn_link_source (proton_link);
  pn_data_t *capabilities = pn_terminus_capabilities (terminus);
  const char *prefix = self->kind <= AMQP_TOPIC ? self->connection->prefixes[self->kind] : NULL;

  if (self->address != NULL)
    {
      g_autofree char *address =
          g_strconcat (prefix != NULL && strstr (self->address, "://") == NULL ? prefix : "", self->address, NULL);

      pn_terminus_set_address (terminus, address);
    }

  pn_terminus_set_dynamic (terminus, self->address == NULL);
  pn_terminus_set_expiry_policy (terminus, self->is_durable ? PN_EXPIRE_NEVER : PN_EXPIRE_WITH_LINK);
  pn_terminus_set_durability (terminus, self->is_durable ? PN_DELIVERIES : PN_NONDURABLE);
  pn_data_put_array (capabilities, false, PN_SYMBOL);
  pn_data_enter (capabilities);
  pn_data_put_symbol (capabilities, amqp_bytes (amqp_destination_kind_get_capability (self->kind)));
  pn_link_set_snd_settle_mode (proton_link, PN_SND_UNSETTLED);
  pn_link_set_rcv_settle_mode (proton_link, PN_RCV_FIRST);
  if (self->klass->configure != NULL)
    self->klass->configure (self, proton_link);

  pn_session_set_context (session, self);
  pn_session_set_incoming_capacity (session, AMQP_MAX_BUFFERED_BYTES);
  pn_session_open (session);
  pn_link_open (proton_link);
}

/* Proton's objects are freed when the broker ends the session, or with the connection. */
static void
detach_link (AmqpLink *self)
{
  pn_link_t *proton_link = g_steal_pointer (&self->proton_link);

  self->is_attached = self->is_oversized = FALSE;
  g_clear_pointer (&self->partial_content, g_byte_array_unref);
  if (proton_link == NULL)
    return;

  /* Closing the link of a durable subscription would delete the subscription. */
  (self->is_durable ? pn_link_detach : pn_link_close) (proton_link);
  pn_session_set_context (pn_link_session (proton_link), NULL);
  pn_session_close (pn_link_session (proton_link));
}

void
amqp_link_handle_loss_locked (AmqpLink *self, AmqpLossKind loss, const GError *error)
{
  self->klass->on_lost (self, loss, error);
  detach_link (self);
  if (loss != AMQP_LOSS_PERMANENT)
    return;

  if (self->key != NULL)
    g_hash_table_remove (self->connection->shared_links, self->key);
  g_queue_unlink (&self->connection->links, &self->node);
  amqp_link_unref (self);
}

void
amqp_link_process_locked (AmqpLink *self, gint64 now, IoPhase phase)
{
  AmqpConnection *connection = self->connection;

  if (!self->klass->process (self, now, phase))
    {
      g_autoptr (GError) error = g_error_new_literal (DROVER_ERROR, DROVER_ERROR_SHUT_DOWN,
                                                      "shutdown closed the link before the broker responded");

      amqp_link_handle_loss_locked (self, AMQP_LOSS_PERMANENT, error);
    }
  else if (self->proton_link == NULL && connection->opened_at != 0 && !connection->is_closing)
    {
      if (now >= self->backoff.retry_time && check_free_channel (self))
        attach_link (self);
      else
        io_handler_schedule_by (&connection->handler, self->backoff.retry_time);
    }
}

/* Takes ownership of @error. */
static void
handle_link_failure (AmqpLink *self, GError *error)
{
  AmqpLossKind loss = self->is_attached ? AMQP_LOSS_TRANSIENT : AMQP_LOSS_REFUSED;

  g_prefix_error (&error, "The broker %s the %s %s: ", self->is_attached ? "closed" : "refused",
                  amqp_destination_kind_get_capability (self->kind),
                  self->address != NULL ? self->address : "for replies");

  /* A refused shared link is not retried: the refusal fails the exchanges that needed it. */
  if (loss == AMQP_LOSS_TRANSIENT || self->key == NULL)
    amqp_backoff_record_failure (&self->backoff, self->connection, error);
  amqp_link_handle_loss_locked (self, loss, error);
  g_error_free (error);
}

/* A broker refuses a link by attaching it with no terminus, and then closing it with the reason. */
void
amqp_link_handle_attach_locked (AmqpLink *self)
{
  pn_terminus_t *remote =
      self->klass->is_sender ? pn_link_remote_target (self->proton_link) : pn_link_remote_source (self->proton_link);
  GError *error = NULL;

  if (pn_terminus_get_type (remote) == PN_UNSPECIFIED || pn_terminus_get_address (remote) == NULL)
    return;

  if (self->klass->on_attached != NULL && !self->klass->on_attached (self, &error))
    {
      handle_link_failure (self, error);
      return;
    }

  self->is_attached = TRUE;
  if (amqp_backoff_record_success (&self->backoff))
    drover_log (DROVER_LOG_LEVEL_INFO, "amqp", "Attached the link to %s", pn_terminus_get_address (remote));
}

void
amqp_link_handle_detach_locked (AmqpLink *self, pn_condition_t *condition)
{
  handle_link_failure (self, amqp_error_new (condition, "no reason given"));
}

static void
put_filter (pn_data_t *filters, const char *name, guint64 descriptor, const char *text)
{
  pn_data_put_symbol (filters, amqp_bytes (name));
  pn_data_put_described (filters);
  pn_data_enter (filters);
  pn_data_put_ulong (filters, descriptor);
  pn_data_put_string (filters, amqp_bytes (text));
  pn_data_exit (filters);
}

void
amqp_link_add_filter (pn_link_t *proton_link, const char *selector, gboolean is_no_local)
{
  pn_data_t *filters = pn_terminus_filter (pn_link_source (proton_link));

  if (selector == NULL && !is_no_local)
    return;

  pn_data_put_map (filters);
  pn_data_enter (filters);
  if (selector != NULL)
    put_filter (filters, "jms-selector", SELECTOR_FILTER, selector);
  if (is_no_local)
    put_filter (filters, "no-local", NO_LOCAL_FILTER, "NoLocalFilter{}");
  pn_data_exit (filters);
}

/* A broker echoes the filters that it applies. Without its selector, the link would consume other clients' messages. */
gboolean
amqp_link_check_filter (AmqpLink *self, GError **error)
{
  if (!amqp_data_find (pn_terminus_filter (pn_link_source (self->proton_link)), "jms-selector")
      || amqp_data_find (pn_terminus_filter (pn_link_remote_source (self->proton_link)), "jms-selector"))
    return TRUE;

  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED, "the broker does not support selectors");
  return FALSE;
}

/* Moves @pending bytes of the current message from Proton to `partial_content`, which reopens the session window. */
static void
read_pending_bytes (AmqpLink *self, gsize pending, gsize max_message_size)
{
  if (self->partial_content == NULL)
    self->partial_content = g_byte_array_sized_new (pending);

  self->is_oversized |= self->partial_content->len + pending > max_message_size;

  guint offset = self->is_oversized ? 0 : self->partial_content->len;

  g_byte_array_set_size (self->partial_content, offset + pending);
  if (pending > 0)
    pn_link_recv (self->proton_link, (char *) self->partial_content->data + offset, pending);
}

/* Returns the next complete delivery, or NULL. Sets @content to NULL if the message exceeds @max_message_size. */
pn_delivery_t *
amqp_link_receive (AmqpLink *self, gsize max_message_size, GByteArray **content)
{
  pn_delivery_t *delivery;

  while ((delivery = pn_link_current (self->proton_link)) != NULL)
    {
      gboolean is_aborted = pn_delivery_aborted (delivery);

      if (!is_aborted)
        read_pending_bytes (self, pn_delivery_pending (delivery), max_message_size);
      if (!is_aborted && pn_delivery_partial (delivery))
        return NULL;

      g_autoptr (GByteArray) complete_content = g_steal_pointer (&self->partial_content);

      *content = is_aborted || self->is_oversized ? NULL : g_steal_pointer (&complete_content);
      self->is_oversized = FALSE;
      pn_link_advance (self->proton_link);
      if (!is_aborted)
        return delivery;
      pn_delivery_settle (delivery);
    }

  return NULL;
}
