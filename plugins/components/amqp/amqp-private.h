#pragma once

/* All endpoints with equal broker settings share one AmqpConnection. It carries links: a subscription for each
 * consumer, a sender for each destination, and a reply receiver for each reply queue and selector.
 *
 * Only the I/O thread uses Proton's objects; other threads only push to and pop from the links' queues. Fields marked
 * "lock", including those of a link, are guarded by the connection's lock. A link survives the loss of the socket, and
 * is attached again after the reconnection. */

#include "../../common/io/io-loop.h"
#include "amqp-message.h"

#include <internal/atomic.h>
#include <proton/connection_driver.h>
#include <proton/engine.h>
#include <proton/ssl.h>

typedef struct _AmqpConnection AmqpConnection;
typedef struct _AmqpLink AmqpLink;
typedef struct _AmqpSubscription AmqpSubscription;

/* The limit for each of: prefetched messages, a session's incoming window, and a sender's unconfirmed sends. */
constexpr gsize AMQP_MAX_BUFFERED_BYTES = 16 * 1024 * 1024;

/* broker.c: the address, credentials and timeouts of a connection. Durations are in microseconds. */
typedef struct
{
  char *url;
  char *host;
  gint64 port;
  gboolean uses_tls;
  char *user;
  char *password;
  char *client_id;
  char *virtual_host;
  char *trust_store;
  char *key_store;
  char *key_password;
  gboolean uses_topic_prefix;
  gint64 max_retry_delay;
  gint64 idle_timeout;
  gint64 connect_timeout;

  /* These may differ between the endpoints of a connection. */
  gint64 prefetch;
  gint64 send_timeout;
} AmqpBroker;

GPtrArray *amqp_broker_resolve (AmqpBroker *self, guint16 default_port, GError **error);
char *amqp_broker_dup_key (const AmqpBroker *self, GPtrArray *addresses);
void amqp_broker_copy (const AmqpBroker *self, AmqpBroker *copy);
void amqp_broker_clear (AmqpBroker *self);
pn_ssl_domain_t *amqp_broker_create_tls_domain (const AmqpBroker *self, GError **error);

typedef struct
{
  guint failure_count; /* consecutive failures: the exponent of the next delay */
  gint64 retry_time;
  char *logged_errors; /* the messages that have been logged as warnings since the last success, or NULL */
} AmqpBackoff;

struct _AmqpConnection
{
  IoHandler handler;
  DroverExecutorManager *manager;
  AmqpBroker broker;
  GPtrArray *addresses; /* GNetworkAddress, with the scheme amqp or amqps */
  char *key;
  char *uuid;
  _Atomic guint64 last_sequence; /* relaxed: makes message IDs and link names unique */

  GMutex lock;
  guint endpoint_count;        /* lock, and the lock of DroverAmqpConnections */
  GHashTable *producers;       /* lock: the set of producer endpoints, which report `health_error` */
  GError *health_error;        /* lock */
  GQueue links;                /* lock: holds a reference to each AmqpLink */
  GHashTable *shared_links;    /* lock: key → the sender or reply receiver in `links`, which any exchange may use */
  GHashTable *consumer_counts; /* lock: identity of a topic subscription → number of consumers with that identity */
  gboolean is_registered;      /* lock: `handler` is registered with the I/O loop */
  gboolean is_scheduled;       /* lock: an iteration is already scheduled */

  /* Only the I/O thread uses these. */
  pn_connection_driver_t driver; /* initialized while there is a socket */
  guint attempt_count;
  gint64 opened_at; /* when the broker's open frame arrived; 0 until then */
  gint64 deadline;  /* for opening, or for closing */
  gboolean is_closing;
  gboolean lacks_channels; /* a link waits for a channel, so idle senders are removed */
  char *prefixes[2];       /* the broker's address prefixes, indexed by AMQP_QUEUE and AMQP_TOPIC */
  AmqpBackoff backoff;
  GArray *deferred_actions; /* DeferredAction: run after `lock` is released */
};

/* connections.c */
#define DROVER_TYPE_AMQP_CONNECTIONS (drover_amqp_connections_get_type ())
G_DECLARE_FINAL_TYPE (DroverAmqpConnections, drover_amqp_connections, DROVER, AMQP_CONNECTIONS, GObject)

AmqpConnection *amqp_connections_acquire (DroverEndpoint *endpoint, gboolean produces, const AmqpBroker *broker,
                                          GPtrArray *addresses);
void amqp_connections_release (DroverEndpoint *endpoint, AmqpConnection *connection);

/* connection.c */
AmqpConnection *amqp_connection_new (IoLoop *loop, DroverExecutorManager *manager, const AmqpBroker *broker,
                                     GPtrArray *addresses);
gboolean amqp_connection_register_locked (AmqpConnection *self, GError **error);
void amqp_connection_schedule_locked (AmqpConnection *self);
void amqp_connection_defer_completion (AmqpConnection *self, DroverSuspension *suspension,
                                       DroverConfirmation *confirmation, const GError *error);
void amqp_connection_defer_unref (AmqpConnection *self, DroverSuspension *suspension);
void amqp_connection_defer_continuation (AmqpConnection *self, void (*continuation) (DroverExchange *),
                                         DroverExchange *claimed_exchange);
void amqp_backoff_record_failure (AmqpBackoff *self, AmqpConnection *connection, const GError *error);
gboolean amqp_backoff_record_success (AmqpBackoff *self);

static inline guint64
amqp_connection_allocate_sequence (AmqpConnection *self)
{
  return add_relaxed (&self->last_sequence, 1) + 1;
}

/* transport.c: Proton's engine on the connection's socket. */
gboolean amqp_transport_open (AmqpConnection *self, GNetworkAddress *address, GError **error);
void amqp_transport_read (AmqpConnection *self);
gboolean amqp_transport_handle_events_locked (AmqpConnection *self, GError **error);
void amqp_transport_write (AmqpConnection *self);
void amqp_transport_close (AmqpConnection *self);
GError *amqp_error_new (pn_condition_t *condition, const char *default_message);

/* link.c */
typedef enum
{
  AMQP_LOSS_TRANSIENT, /* the link will be attached again */
  AMQP_LOSS_REFUSED,   /* the broker refused to attach it; it is attached again if it is still needed */
  AMQP_LOSS_PERMANENT, /* the link is removed from the connection */
} AmqpLossKind;

/* All but `clear` are called on the I/O thread, with the connection's lock held. */
typedef struct
{
  gboolean is_sender;
  void (*configure) (AmqpLink *link, pn_link_t *proton_link);               /* before the attach frame is sent */
  gboolean (*on_attached) (AmqpLink *link, GError **error);                 /* FALSE detaches the link */
  void (*on_delivery_updated) (AmqpLink *link, pn_delivery_t *delivery);    /* a delivery's remote state changed */
  gboolean (*process) (AmqpLink *link, gint64 now, IoPhase phase);          /* each iteration; FALSE removes the link */
  void (*on_lost) (AmqpLink *link, AmqpLossKind loss, const GError *error); /* its pn_delivery_t objects are invalid */
  void (*clear) (AmqpLink *link);
} AmqpLinkClass;

/* The first member of each type of link, which is allocated as a g_atomic_rc_box. */
struct _AmqpLink
{
  const AmqpLinkClass *klass;
  AmqpConnection *connection;
  AmqpDestinationKind kind;
  char *address; /* NULL for a temporary queue, which the broker creates and names */
  char *name;
  char *key; /* in the connection's `shared_links`; NULL for a subscription */
  gboolean is_durable;
  GList node;           /* lock */
  gboolean is_attached; /* lock */

  /* Only the I/O thread uses these. */
  pn_link_t *proton_link;
  AmqpBackoff backoff;
  GByteArray *partial_content; /* the bytes received so far of an incomplete message */
  gboolean is_oversized;
};

void amqp_link_init (AmqpLink *self, const AmqpLinkClass *klass, AmqpConnection *connection,
                     AmqpDestination destination);
gpointer amqp_link_init_shared_locked (gpointer memory, const AmqpLinkClass *klass, AmqpConnection *connection,
                                       AmqpDestination destination, const char *key, GError **error);
void amqp_link_unref (gpointer self);
gboolean amqp_link_register_locked (AmqpLink *self, GError **error);
void amqp_link_process_locked (AmqpLink *self, gint64 now, IoPhase phase);
void amqp_link_handle_attach_locked (AmqpLink *self);
void amqp_link_handle_detach_locked (AmqpLink *self, pn_condition_t *condition);
void amqp_link_handle_loss_locked (AmqpLink *self, AmqpLossKind loss, const GError *error);
void amqp_link_add_filter (pn_link_t *proton_link, const char *selector, gboolean is_no_local);
gboolean amqp_link_check_filter (AmqpLink *self, GError **error);
pn_delivery_t *amqp_link_receive (AmqpLink *self, gsize max_message_size, GByteArray **content);

/* sender.c */
typedef struct
{
  GBytes *content;
  DroverConfirmation *confirmation; /* completed when the broker settles the message */
  DroverSuspension *suspension;     /* used instead of `confirmation` if the exchange waits; ended at the same point */
  gboolean is_request;              /* only a failure ends `suspension`; after a success it waits for the reply */
  gboolean is_reply;                /* if the broker refuses the destination, the send is dropped without an error */
  gint64 timeout;                   /* for `confirmation`, in microseconds; none unless it is positive */
} AmqpSend;

AmqpLink *amqp_sender_find_ready_locked (AmqpConnection *connection, AmqpDestination destination);
void amqp_sender_push_locked (AmqpLink *link, const AmqpSend *send);
gboolean amqp_sender_add_locked (AmqpConnection *connection, AmqpDestination destination, const AmqpSend *send,
                                 GError **error);
void amqp_send_complete (AmqpSend *send, GError *error);

/* reply-receiver.c */
typedef struct
{
  AmqpDestination request_to;
  AmqpDestination reply_to; /* its name is NULL for a temporary queue */
  gboolean is_exclusive;
  gboolean is_key_passthrough;
  gsize max_message_size;
  const char *correlation_id;
} AmqpRequest;

char *amqp_reply_receiver_dup_address (AmqpConnection *connection, const AmqpRequest *request);
void amqp_reply_receiver_await_address (AmqpConnection *connection, const AmqpRequest *request,
                                        DroverSuspension *suspension);
gboolean amqp_reply_receiver_add_request (AmqpConnection *connection, const AmqpRequest *request,
                                          const char *temporary_address, DroverSuspension *suspension, GError **error);

/* subscription.c */
typedef struct
{
  AmqpDestination source;
  const char *selector;
  const char *identity; /* for a topic: equal for a consumer and its replacement in a reload */
  const char *name;     /* of a durable or shared subscription to a topic */
  gboolean is_durable;
  gboolean is_shared;
  gboolean is_no_local;
  guint min_window;
  guint max_window;
  gsize max_message_size;
} AmqpSubscriptionOptions;

/* A message from its arrival until it is settled. */
typedef struct
{
  GList node;
  AmqpSubscription *subscription;
  pn_delivery_t *proton_delivery; /* valid while `epoch` equals the subscription's */
  guint epoch;
  guint64 outcome;
  gint64 settle_time;  /* for a failed delivery, the end of its back-off */
  GByteArray *content; /* NULL if the message exceeds maxMessageSize */
} AmqpDelivery;

void amqp_subscription_adjust_consumer_count (AmqpConnection *connection, const char *identity, int delta);
AmqpSubscription *amqp_subscription_open (AmqpConnection *connection, DroverEndpoint *consumer,
                                          const AmqpSubscriptionOptions *options, GError **error);
void amqp_subscription_set_consumer_state (AmqpSubscription *self, DroverIntake consumer_state);
AmqpDelivery *amqp_subscription_pop_delivery (AmqpSubscription *self);
guint amqp_subscription_get_prefetched_count (AmqpSubscription *self);
void amqp_subscription_close (AmqpSubscription *self);
void amqp_delivery_settle (AmqpDelivery *self, guint64 outcome, gint64 delay);
