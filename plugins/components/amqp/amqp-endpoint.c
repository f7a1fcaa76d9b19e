/* The amqp, jms and activemq components: the options and the endpoint class for JMS queues and topics over AMQP 1.0. */

#include "amqp-endpoint.h"

#include "../../common/invalid-error.h"
#include "jms-beans.h"

constexpr guint16 AMQP_PORT = 5672;
constexpr guint16 ACTIVEMQ_PORT = 61616;
constexpr gint64 MAX_MESSAGE_SIZE_LIMIT = 1 << 30;

static void
bean_importer_init (DroverBeanImporterInterface *iface)
{
  iface->import_beans = jms_import_beans;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverAmqpEndpoint, drover_amqp_endpoint, DROVER_TYPE_ENDPOINT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_BEAN_IMPORTER, bean_importer_init))

#define OPTION(names, TYPE, field, ...) DROVER_OPTION (names, TYPE, DroverAmqpEndpoint, field, __VA_ARGS__)

static const DroverOption options[] = {
  OPTION ("destinationName", TEXT, destination_text, NULL, "NAME, queue:NAME or topic:NAME", .required = TRUE),
  OPTION ("destinationType", CHOICE, default_kind, "queue", "The type of a destination with no prefix", "queue topic"),

  OPTION ("brokerUrl remoteUri remoteUrl url", TEXT, broker.url, NULL,
          "amqp://HOST:PORT, amqps://HOST:PORT or failover:(URL,URL); overrides host and port"),
  OPTION ("host", TEXT, broker.host, "localhost", "The broker's host"),
  OPTION ("port", COUNT, broker.port, NULL, "The broker's port; by default 5672, 61616 for activemq, or 5671 with TLS"),
  OPTION ("username user", TEXT, broker.user, NULL, "The user name for authentication"),
  OPTION ("password", TEXT, broker.password, NULL, "The password for authentication"),
  OPTION ("useSsl", BOOLEAN, broker.uses_tls, "false",
          "Whether to use TLS, which verifies the broker's certificate and host name"),
  OPTION ("trustStoreLocation", TEXT, broker.trust_store, NULL,
          "A PEM file of CA certificates, trusted in addition to the system's"),
  OPTION ("keyStoreLocation", TEXT, broker.key_store, NULL, "A PEM file with the client's certificate and private key"),
  OPTION ("keyStorePassword", TEXT, broker.key_password, NULL, "The password of the private key"),
  OPTION ("clientId", TEXT, broker.client_id, NULL, "The JMS client ID, which only one process may use at a time"),
  OPTION ("useTopicPrefix", BOOLEAN, broker.uses_topic_prefix, "false", "Whether a topic's address is topic://NAME"),
  OPTION ("recoveryInterval", DURATION, broker.max_retry_delay, "5s", "The maximum delay between connection attempts"),
  OPTION ("connectTimeout", DURATION, broker.connect_timeout, "15s", "The timeout of one connection attempt"),
  OPTION ("idleTimeout", DURATION, broker.idle_timeout, "60s",
          "The time without traffic from the broker after which the connection counts as lost"),
  OPTION ("maxMessageSize", COUNT, max_message_size, "67108864",
          "The maximum size of a received message, in bytes; a larger one is rejected"),
  OPTION ("jmsKeyFormatStrategy", CHOICE, key_format, "default",
          "Whether dots and hyphens in header names are encoded as _DOT_ and _HYPHEN_", "default passthrough"),

  OPTION ("concurrentConsumers", COUNT, concurrent_consumers, "1",
          "The number of messages that are routed concurrently"),
  OPTION ("maxConcurrentConsumers", COUNT, max_concurrent_consumers, NULL,
          "Overrides concurrentConsumers if it is larger"),
  OPTION ("asyncConsumer", BOOLEAN, is_asynchronous, "false",
          "Whether the next message starts while one continues asynchronously in threads, delay or throttle"),
  OPTION ("prefetch", COUNT, broker.prefetch, "1000", "The maximum number of prefetched messages"),
  OPTION ("failureBackoffMs", DURATION, failure_backoff, "250",
          "The initial delay before a failed message is returned to the broker"),
  OPTION ("failureBackoffMaxMs", DURATION, failure_backoff_max, "30s",
          "The maximum delay before a failed message is returned; the delay doubles with each delivery"),
  OPTION ("selector", TEXT, selector, NULL, "A JMS selector that messages must satisfy"),
  OPTION ("durableSubscriptionName", TEXT, durable_name, NULL, "Subscribes durably to a topic, with this name"),
  OPTION ("subscriptionName", TEXT, subscription_name, NULL, "The name of a durable or shared subscription"),
  OPTION ("subscriptionDurable", BOOLEAN, is_durable, "false", "Whether the subscription outlives the process"),
  OPTION ("subscriptionShared", BOOLEAN, is_shared, "false", "Whether several consumers can share the subscription"),
  OPTION ("pubSubNoLocal", BOOLEAN, is_no_local, "false",
          "Whether a topic subscription excludes messages sent on the same connection"),
  OPTION ("acknowledgementModeName", CHOICE, acknowledgement_mode, NULL,
          "In every mode, a message is settled when its unit of work completes",
          "AUTO_ACKNOWLEDGE CLIENT_ACKNOWLEDGE DUPS_OK_ACKNOWLEDGE"),
  OPTION ("transacted", BOOLEAN, is_transacted, "false", "Must be false: transactions are not supported"),

  OPTION ("replyTo", TEXT, reply_to, NULL, "The reply destination, instead of a temporary queue or JMSReplyTo"),
  OPTION ("replyToType", CHOICE, reply_to_type, NULL,
          "Whether other clients also consume from replyTo; by default, Shared", "Temporary Shared Exclusive"),
  OPTION ("replyToOverride", TEXT, reply_to_override, NULL, "The JMSReplyTo of a sent message, instead of replyTo"),
  OPTION ("disableReplyTo", BOOLEAN, disables_reply_to, "false", "Whether replies are neither sent nor awaited"),
  OPTION ("replyToSameDestinationAllowed", BOOLEAN, allows_reply_to_source, "false",
          "Whether a reply may be sent to the destination of its request"),
  OPTION ("replyToDeliveryPersistent", BOOLEAN, is_reply_persistent, "true", "Whether replies are persistent"),
  OPTION ("useMessageIDAsCorrelationID", BOOLEAN, correlates_by_message_id, "false",
          "Whether a reply's JMSCorrelationID is always the request's JMSMessageID"),
  OPTION ("requestTimeout", DURATION, request_timeout, "20s", "The timeout for the reply to a request"),

  OPTION ("sendTimeout", DURATION, broker.send_timeout, "60s",
          "The timeout for the broker's confirmation of a send; 0 for none"),
  OPTION ("jmsMessageType", CHOICE, body_type, NULL, "The type of a sent message; by default, that of the body",
          "Text Bytes"),
  OPTION ("deliveryPersistent", BOOLEAN, is_persistent, "true", "Whether sent messages are persistent"),
  OPTION ("deliveryMode", CHOICE, delivery_mode, NULL, "Overrides deliveryPersistent: 1 is false, 2 is true", "1 2"),
  OPTION ("priority", COUNT, priority, "4", "The priority of a sent message, from 0 to 9"),
  OPTION ("timeToLive", DURATION, time_to_live, "-1",
          "The time after which a sent message expires; for a request, by default its timeout"),
  OPTION ("disableTimeToLive", BOOLEAN, disables_time_to_live, "false", "Whether sent messages never expire"),
  OPTION ("deliveryDelay", DURATION, delivery_delay, "-1", "The delay before the broker delivers a sent message"),
  OPTION ("preserveMessageQos", BOOLEAN, preserves_qos, "false",
          "Whether the headers JMSPriority, JMSDeliveryMode, JMSExpiration and JMSReplyTo are forwarded"),
  OPTION ("explicitQosEnabled", BOOLEAN, has_explicit_qos, "false", "Whether the header JMSReplyTo is forwarded"),
  OPTION ("allowNullBody", BOOLEAN, allows_null_body, "true", "Whether a message with no body may be sent"),
  OPTION ("includeSentJMSMessageID", BOOLEAN, includes_sent_message_id, "false",
          "Whether a send sets the header JMSMessageID"),

  DROVER_OPTIONS_ONLY ("testConnectionOnStartup transferExchange transferException transactedInOut embedded "
                       "allowSerializedHeaders objectMessageEnabled includeAmqpAnnotations forceSendOriginalMessage "
                       "formatDateHeadersToIso8601 streamMessageTypeEnabled artemisStreamingEnabled",
                       "false"),
  DROVER_OPTIONS_ONLY ("autoStartup mapJmsMessage", "true"),
  DROVER_OPTIONS_IGNORED ("asyncStartListener asyncStopListener acceptMessagesWhileStopping "
                          "allowReplyManagerQuickStop alwaysCopyMessage browseLimit cacheLevel cacheLevelName "
                          "consumerType defaultTaskExecutorType eagerLoadingOfProperties errorHandlerLoggingLevel "
                          "errorHandlerLogStackTrace exposeListenerSession idleConsumerLimit idleReceivesPerTaskLimit "
                          "idleTaskExecutionLimit includeAllJMSXProperties includeCorrelationIDAsBytes "
                          "lazyCreateTransactionManager maxMessagesPerTask messageIdEnabled messageTimestampEnabled "
                          "receiveTimeout replyToCacheLevelName replyToConcurrentConsumers replyToConsumerType "
                          "replyToMaxConcurrentConsumers replyToOnTimeoutMaxConcurrentConsumers "
                          "requestTimeoutCheckerInterval serviceLocationEnabled usePooledConnection "
                          "useSingleConnection trustAllPackages allowAutoWiredConnectionFactory "
                          "allowAutoWiredDestinationResolver trustStorePassword trustStoreType keyStoreType "
                          "waitForProvisionCorrelationToBeUpdatedCounter "
                          "waitForProvisionCorrelationToBeUpdatedThreadSleepingTime "
                          "waitForTemporaryReplyToToBeUpdatedCounter "
                          "waitForTemporaryReplyToToBeUpdatedThreadSleepingTime"),
  { NULL },
};

static gboolean
validate_options (DroverAmqpEndpoint *self, gboolean consumes, GError **error)
{
  gboolean has_named_subscription = consumes && (self->is_durable || self->is_shared);
  const char *name = self->destination.name;

  if (*name == '\0' || !g_utf8_validate (name, -1, NULL))
    return set_invalid_error (error,
                              "destinationName is empty or not valid UTF-8; expected a name, as in queue:orders");
  if (consumes && self->destination.kind > AMQP_TOPIC)
    return set_invalid_error (error, "cannot consume from the temporary destination \"%s\"", name);
  if (self->is_transacted)
    return set_invalid_error (error,
                              "transacted=true is not supported; remove it. A message is settled only after all of its "
                              "sends are confirmed, so it is never lost, but a send may be duplicated");
  if (self->concurrent_consumers == 0)
    return set_invalid_error (error, "concurrentConsumers must be at least 1, not 0");
  if (self->priority > AMQP_MAX_PRIORITY)
    return set_invalid_error (error, "priority must be from 0 to %d, not %" G_GINT64_FORMAT, AMQP_MAX_PRIORITY,
                              self->priority);
  if (self->max_message_size > MAX_MESSAGE_SIZE_LIMIT)
    return set_invalid_error (error, "maxMessageSize must be at most 1 GiB, not %" G_GINT64_FORMAT " bytes",
                              self->max_message_size);
  if (has_named_subscription && self->destination.kind != AMQP_TOPIC)
    return set_invalid_error (error, "a durable or shared subscription requires a topic, but \"%s\" is a queue", name);
  if (has_named_subscription && self->durable_name == NULL && self->subscription_name == NULL)
    return set_invalid_error (error, "a durable or shared subscription to \"%s\" requires subscriptionName", name);
  if (has_named_subscription && !self->is_shared && self->broker.client_id == NULL)
    return set_invalid_error (error, "a durable subscription to \"%s\" requires clientId or subscriptionShared=true",
                              name);
  if (self->reply_to_type == AMQP_REPLY_TO_TEMPORARY && self->reply_to != NULL)
    return set_invalid_error (error, "replyTo=%s conflicts with replyToType=Temporary", self->reply_to);

  return TRUE;
}

static gboolean
prepare_endpoint (DroverEndpoint *endpoint, gboolean consumes, GError **error)
{
  DroverAmqpEndpoint *self = DROVER_AMQP_ENDPOINT (endpoint);
  guint16 port = g_str_has_prefix (drover_endpoint_get_uri (endpoint), "activemq:") ? ACTIVEMQ_PORT : AMQP_PORT;

  self->destination = amqp_destination_parse (self->destination_text, self->default_kind);
  self->is_durable |= self->durable_name != NULL;
  self->is_persistent = self->delivery_mode >= 0 ? self->delivery_mode : self->is_persistent;
  self->concurrent_consumers =
      self->concurrent_consumers > 0 ? MAX (self->concurrent_consumers, self->max_concurrent_consumers) : 0;

  if (!validate_options (self, consumes, error))
    return FALSE;

  g_autoptr (GPtrArray) addresses = amqp_broker_resolve (&self->broker, port, error);

  if (addresses == NULL)
    return FALSE;

  self->connection = amqp_connections_acquire (endpoint, !consumes, &self->broker, addresses);
  if (consumes)
    amqp_consumer_prepare (self);
  return TRUE;
}

static void
drover_amqp_endpoint_finalize (GObject *object)
{
  DroverAmqpEndpoint *self = DROVER_AMQP_ENDPOINT (object);

  amqp_consumer_clear (self);
  if (self->connection != NULL)
    amqp_connections_release (DROVER_ENDPOINT (self), self->connection);

  /* Only the URL sets `virtual_host`. It is not an option, so the parent class does not free it. */
  g_free (self->broker.virtual_host);
  g_mutex_clear (&self->lock);

  G_OBJECT_CLASS (drover_amqp_endpoint_parent_class)->finalize (object);
}

static void
drover_amqp_endpoint_class_init (DroverAmqpEndpointClass *klass)
{
  DroverEndpointClass *endpoint_class = DROVER_ENDPOINT_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = drover_amqp_endpoint_finalize;
  endpoint_class->options = options;
  endpoint_class->shared_type = DROVER_TYPE_AMQP_CONNECTIONS;
  endpoint_class->prepare = prepare_endpoint;
  endpoint_class->send = amqp_producer_send;
  endpoint_class->start = amqp_consumer_start;
  endpoint_class->set_intake = amqp_consumer_set_state;
  endpoint_class->fetch = amqp_consumer_fetch;
  endpoint_class->reply = amqp_consumer_send_reply;
  endpoint_class->acknowledge = amqp_consumer_acknowledge;
  endpoint_class->get_pending = amqp_consumer_get_pending;
  endpoint_class->stop = amqp_consumer_stop;
}

static void
drover_amqp_endpoint_init (DroverAmqpEndpoint *self)
{
  g_mutex_init (&self->lock);
}

static const DroverPluginName aliases[] = {
  { "jms", "The same as amqp, with separate component options", drover_amqp_endpoint_get_type },
  { "activemq", "The same as amqp, with the default port 61616", drover_amqp_endpoint_get_type },
  { NULL },
};

DROVER_DEFINE_PLUGIN (COMPONENT, "amqp", "JMS queues and topics, over AMQP 1.0", drover_amqp_endpoint_get_type,
                      .others = aliases)
