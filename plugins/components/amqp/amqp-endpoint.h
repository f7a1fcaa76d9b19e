#pragma once

#include "amqp-private.h"

#define DROVER_TYPE_AMQP_ENDPOINT (drover_amqp_endpoint_get_type ())
G_DECLARE_FINAL_TYPE (DroverAmqpEndpoint, drover_amqp_endpoint, DROVER, AMQP_ENDPOINT, DroverEndpoint)

typedef enum
{
  AMQP_REPLY_TO_TEMPORARY,
  AMQP_REPLY_TO_SHARED,
  AMQP_REPLY_TO_EXCLUSIVE,
} AmqpReplyToType;

struct _DroverAmqpEndpoint
{
  DroverEndpoint parent_instance;
  char *destination_text;
  int default_kind;
  AmqpBroker broker;
  int key_format;
  int body_type;
  gint64 max_message_size;
  gboolean is_transacted;
  int acknowledgement_mode;

  gint64 concurrent_consumers;
  gint64 max_concurrent_consumers;
  gboolean is_asynchronous;
  gint64 failure_backoff;
  gint64 failure_backoff_max;
  char *selector;
  char *subscription_name;
  char *durable_name;
  gboolean is_durable;
  gboolean is_shared;
  gboolean is_no_local;

  char *reply_to;
  char *reply_to_override;
  int reply_to_type;
  gboolean disables_reply_to;
  gboolean allows_reply_to_source;
  gboolean is_reply_persistent;
  gboolean correlates_by_message_id;
  gint64 request_timeout;

  gboolean is_persistent;
  int delivery_mode;
  gint64 priority;
  gint64 time_to_live;
  gint64 delivery_delay;
  gboolean disables_time_to_live;
  gboolean has_explicit_qos;
  gboolean preserves_qos;
  gboolean allows_null_body;
  gboolean includes_sent_message_id;

  AmqpDestination destination;
  AmqpConnection *connection;
  char *identity; /* see AmqpSubscriptionOptions */

  GMutex lock;                    /* acquired before the connection's lock */
  AmqpSubscription *subscription; /* lock: a consumer task that a forced shutdown has abandoned may still fetch */
};

constexpr gsize AMQP_MESSAGE_ID_SIZE = 64;

/* consumer.c */
void amqp_consumer_prepare (DroverAmqpEndpoint *self);
void amqp_consumer_clear (DroverAmqpEndpoint *self);
gboolean amqp_consumer_start (DroverEndpoint *endpoint, GError **error);
void amqp_consumer_set_state (DroverEndpoint *endpoint, DroverIntake consumer_state);
DroverExchange *amqp_consumer_fetch (DroverEndpoint *endpoint, gpointer *ack_handle);
void amqp_consumer_send_reply (DroverEndpoint *endpoint, gpointer data, DroverExchange *exchange, const GError *error);
void amqp_consumer_acknowledge (DroverEndpoint *endpoint, gpointer ack_handle, const GError *error);
guint amqp_consumer_get_pending (DroverEndpoint *endpoint);
void amqp_consumer_stop (DroverEndpoint *endpoint);

/* producer.c */
DroverProgress amqp_producer_send (DroverEndpoint *endpoint, DroverExchange *exchange);
void amqp_producer_send_reply (DroverAmqpEndpoint *self, DroverExchange *exchange, AmqpDestination destination,
                               const char *correlation_id);
