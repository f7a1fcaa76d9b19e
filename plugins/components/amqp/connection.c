/* AmqpConnection: connects, reconnects and closes. Its states:
 *
 *   backing off → connecting → opening → open
 *   after a failure: backing off, with a longer delay each time, and then the next address
 *   from any state: closing → unregistered from the I/O loop
 *
 * It closes when the context has stopped, or when it has no endpoint and no link. Its links first settle their
 * deliveries. It then waits for the broker's close frame, the only proof that the broker has read those settlements. */

#include "amqp-private.h"

#include <internal/backoff.h>

constexpr gint64 INITIAL_RETRY_DELAY = 50 * G_TIME_SPAN_MILLISECOND;
constexpr gint64 CLOSE_TIMEOUT = 5 * G_TIME_SPAN_SECOND;

/* A connection that is lost sooner than this does not reset the back-off. */
constexpr gint64 MIN_STABLE_TIME = G_TIME_SPAN_SECOND;

/* A call that must wait until the connection's lock is released. See run_deferred_actions (). */
typedef struct
{
  DroverSuspension *suspension;
  DroverConfirmation *confirmation;
  GError *error;
  void (*continuation) (DroverExchange *);
  DroverExchange *claimed_exchange;
  DroverSuspension *suspension_to_unref;
} DeferredAction;

/* Takes ownership of @suspension or @confirmation. Completing either may run steps, so it is done after unlocking. */
void
amqp_connection_defer_completion (AmqpConnection *self, DroverSuspension *suspension, DroverConfirmation *confirmation,
                                  const GError *error)
{
  g_array_append_vals (self->deferred_actions,
                       &(DeferredAction){ suspension, confirmation, error != NULL ? g_error_copy (error) : NULL }, 1);
}

/* Freeing @suspension may finalize an endpoint, which acquires the lock. */
void
amqp_connection_defer_unref (AmqpConnection *self, DroverSuspension *suspension)
{
  g_array_append_vals (self->deferred_actions, &(DeferredAction){ .suspension_to_unref = suspension }, 1);
}

void
amqp_connection_defer_continuation (AmqpConnection *self, void (*continuation) (DroverExchange *),
                                    DroverExchange *claimed_exchange)
{
  g_array_append_vals (self->deferred_actions,
                       &(DeferredAction){ .continuation = continuation, .claimed_exchange = claimed_exchange }, 1);
}

static void
run_deferred_actions (GArray *deferred_actions)
{
  for (guint i = 0; i < deferred_actions->len; i++)
    {
      DeferredAction *action = &g_array_index (deferred_actions, DeferredAction, i);

      if (action->claimed_exchange != NULL)
        action->continuation (action->claimed_exchange);
      else if (action->suspension_to_unref != NULL)
        drover_suspension_unref (action->suspension_to_unref);
      else
        amqp_send_complete (&(AmqpSend){ .confirmation = action->confirmation, .suspension = action->suspension },
                            action->error);
    }

  g_array_set_size (deferred_actions, 0);
}

/* Sets `retry_time`, and logs @error: as a warning, unless the same message has been logged since the last success. */
void
amqp_backoff_record_failure (AmqpBackoff *self, AmqpConnection *connection, const GError *error)
{
  gint64 delay = backoff_get_delay (INITIAL_RETRY_DELAY, connection->broker.max_retry_delay, self->failure_count++);
  gboolean is_new_error = self->logged_errors == NULL || strstr (self->logged_errors, error->message) == NULL;

  self->retry_time = g_get_monotonic_time () + backoff_add_jitter (delay);
  drover_log (is_new_error ? DROVER_LOG_LEVEL_WARN : DROVER_LOG_LEVEL_DEBUG, "amqp", "%s; trying again, with back-off",
              error->message);

  /* Keep several messages: the addresses of a failover list fail in rotation, each with its own message. */
  if (is_new_error)
    {
      g_autofree char *earlier_messages = self->logged_errors;

      self->logged_errors =
          g_strdup_printf ("%s\n%.2000s", error->message, earlier_messages != NULL ? earlier_messages : "");
    }
}

/* Returns whether a failure had been logged. */
gboolean
amqp_backoff_record_success (AmqpBackoff *self)
{
  g_autofree char *logged_errors = g_steal_pointer (&self->logged_errors);

  return logged_errors != NULL;
}

static void
set_health_error_locked (AmqpConnection *self, const GError *error)
{
  GHashTableIter iterator;
  gpointer producer;

  g_clear_error (&self->health_error);
  self->health_error = error != NULL ? g_error_copy (error) : NULL;
  g_hash_table_iter_init (&iterator, self->producers);
  while (g_hash_table_iter_next (&iterator, &producer, NULL))
    drover_endpoint_set_health_error (producer, error);
}

static GNetworkAddress *
get_current_address (AmqpConnection *self)
{
  return self->addresses->pdata[self->attempt_count % self->addresses->len];
}

static void
disconnect_locked (AmqpConnection *self, AmqpLossKind loss, const GError *error)
{
  for (GList *node = self->links.head, *next; node != NULL; node = next)
    {
      next = node->next;
      amqp_link_handle_loss_locked (node->data, loss, error);
    }

  amqp_transport_close (self);
  io_handler_close_socket (&self->handler);
  self->opened_at = 0;
}

/* Takes ownership of @error. */
static void
handle_failure_locked (AmqpConnection *self, GError *error, gint64 now)
{
  g_prefix_error (&error,
                  "%s the broker at %s:%u: ", self->opened_at != 0 ? "Lost the connection to" : "Cannot connect to",
                  g_network_address_get_hostname (get_current_address (self)),
                  g_network_address_get_port (get_current_address (self)));
  if (self->opened_at != 0 && now - self->opened_at > MIN_STABLE_TIME)
    self->backoff.failure_count = 0;

  amqp_backoff_record_failure (&self->backoff, self, error);
  set_health_error_locked (self, error);
  disconnect_locked (self, AMQP_LOSS_TRANSIENT, error);
  self->attempt_count++;
  g_error_free (error);
}

static void
unregister_locked (AmqpConnection *self)
{
  g_autoptr (GError) error =
      g_error_new_literal (DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "shutdown closed the connection to the broker");

  disconnect_locked (self, AMQP_LOSS_PERMANENT, error);
  set_health_error_locked (self, NULL);
  amqp_backoff_record_success (&self->backoff);
  self->backoff = (AmqpBackoff){ 0 };
  self->is_registered = self->is_closing = FALSE;
  io_handler_detach (&self->handler);
}

/* Advances towards the open state, and handles Proton's events. Returns FALSE if the connection has ended. */
static gboolean
advance_state_locked (AmqpConnection *self, gint64 now, GError **error)
{
  IoHandler *handler = &self->handler;

  if (handler->connect_error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&handler->connect_error));
      return FALSE;
    }

  if (handler->socket == NULL && handler->connect_cancellable == NULL)
    {
      if (now < self->backoff.retry_time)
        return TRUE;

      self->deadline = self->broker.connect_timeout > 0 ? now + self->broker.connect_timeout : G_MAXINT64;
      io_handler_connect (handler, G_SOCKET_CONNECTABLE (get_current_address (self)));
    }

  if (handler->socket != NULL
      && ((self->driver.transport == NULL && !amqp_transport_open (self, get_current_address (self), error))
          || !amqp_transport_handle_events_locked (self, error)))
    return FALSE;

  if (self->opened_at != 0 && self->health_error != NULL)
    {
      if (amqp_backoff_record_success (&self->backoff))
        drover_log (DROVER_LOG_LEVEL_INFO, "amqp", "Connected to the broker at %s:%u",
                    g_network_address_get_hostname (get_current_address (self)),
                    g_network_address_get_port (get_current_address (self)));
      set_health_error_locked (self, NULL);
    }

  if (now < self->deadline || (self->opened_at != 0 && !self->is_closing))
    return TRUE;

  if (self->is_closing)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "timed out waiting for the close frame");
  else
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "timed out after %" G_GINT64_FORMAT " ms (connectTimeout)",
                 self->broker.connect_timeout / G_TIME_SPAN_MILLISECOND);
  return FALSE;
}

/* Runs one iteration of the state machine and of each link. Returns whether to unregister from the I/O loop. */
static gboolean
process_connection_locked (AmqpConnection *self, IoPhase phase)
{
  gint64 now = g_get_monotonic_time ();
  gboolean is_needed = phase == IO_RUNNING && (self->endpoint_count > 0 || self->links.length > 0);
  GError *error = NULL;

  if (self->is_closing && phase == IO_ABORTED)
    self->deadline = now;
  if (!is_needed && !self->is_closing)
    {
      self->is_closing = TRUE;
      self->deadline = now + CLOSE_TIMEOUT;
    }

  if (self->is_closing && self->opened_at == 0)
    return TRUE;

  if (!advance_state_locked (self, now, &error))
    {
      if (self->is_closing && !(pn_connection_state (self->driver.connection) & PN_REMOTE_CLOSED))
        drover_log (DROVER_LOG_LEVEL_WARN, "amqp",
                    "The broker has not confirmed the close, so it may redeliver the last messages: %s",
                    error->message);
      if (self->is_closing)
        {
          g_error_free (error);
          return TRUE;
        }

      handle_failure_locked (self, error, now);
    }

  for (GList *node = self->links.head, *next; node != NULL; node = next)
    {
      next = node->next;
      amqp_link_process_locked (node->data, now, phase);
    }

  if (self->is_closing && self->links.length == 0 && pn_connection_state (self->driver.connection) & PN_LOCAL_ACTIVE)
    pn_connection_close (self->driver.connection);

  if (self->handler.socket == NULL && self->handler.connect_cancellable == NULL)
    io_handler_schedule_by (&self->handler, self->backoff.retry_time);
  else if (self->opened_at == 0 || self->is_closing)
    io_handler_schedule_by (&self->handler, self->deadline);
  return FALSE;
}

static void
run_iteration (IoHandler *handler, GIOCondition ready, IoPhase phase)
{
  AmqpConnection *self = (AmqpConnection *) handler;

  if (ready & G_IO_IN)
    amqp_transport_read (self);

  g_mutex_lock (&self->lock);
  self->is_scheduled = FALSE;

  gboolean should_unregister = process_connection_locked (self, phase) || phase == IO_ABORTED;

  g_mutex_unlock (&self->lock);

  if (self->driver.transport != NULL)
    amqp_transport_write (self);

  /* After unregister_locked (), a new I/O thread may use `deferred_actions`, so this thread keeps the current array. */
  g_autoptr (GArray) deferred_actions = g_array_ref (self->deferred_actions);

  if (should_unregister)
    {
      g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

      unregister_locked (self);
      g_array_unref (self->deferred_actions);
      self->deferred_actions = g_array_new (FALSE, FALSE, sizeof (DeferredAction));
    }

  run_deferred_actions (deferred_actions);
}

/* Registers with the I/O loop, which starts connecting. Does nothing if already registered. */
gboolean
amqp_connection_register_locked (AmqpConnection *self, GError **error)
{
  if (self->is_registered)
    return TRUE;

  g_autoptr (GError) not_connected_error =
      g_error_new_literal (G_IO_ERROR, G_IO_ERROR_NOT_CONNECTED, "not connected to the broker yet");

  self->is_registered = io_handler_attach (&self->handler, self->manager, error);
  set_health_error_locked (self, self->is_registered ? not_connected_error : NULL);
  return self->is_registered;
}

void
amqp_connection_schedule_locked (AmqpConnection *self)
{
  if (self->is_registered && !self->is_scheduled)
    io_handler_schedule (&self->handler);
  self->is_scheduled = self->is_registered;
}

static void
clear_connection (gpointer data)
{
  AmqpConnection *self = data;

  amqp_broker_clear (&self->broker);
  g_object_unref (self->manager);
  g_ptr_array_unref (self->addresses);
  g_hash_table_unref (self->producers);
  g_hash_table_unref (self->shared_links);
  g_hash_table_unref (self->consumer_counts);
  g_array_unref (self->deferred_actions);
  g_free (self->key);
  g_free (self->uuid);
  g_mutex_clear (&self->lock);
}

AmqpConnection *
amqp_connection_new (IoLoop *loop, DroverExecutorManager *manager, const AmqpBroker *broker, GPtrArray *addresses)
{
  AmqpConnection *self = g_atomic_rc_box_new0 (AmqpConnection);

  io_handler_init (&self->handler, loop, run_iteration, clear_connection);
  amqp_broker_copy (broker, &self->broker);
  self->manager = g_object_ref (manager);
  self->addresses = g_ptr_array_ref (addresses);
  self->key = amqp_broker_dup_key (broker, addresses);
  self->uuid = g_uuid_string_random ();
  self->producers = g_hash_table_new (NULL, NULL);
  self->shared_links = g_hash_table_new (g_str_hash, g_str_equal);
  self->consumer_counts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->deferred_actions = g_array_new (FALSE, FALSE, sizeof (DeferredAction));
  g_mutex_init (&self->lock);
  return self;
}
