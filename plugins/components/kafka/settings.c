/* Translates Camel's options to librdkafka properties. Where the defaults differ, the Java client's apply. */

#include "settings.h"

#include "../../common/invalid-error.h"

/* The first version with fetch.queue.backoff.ms, the delay before a full fetch queue is checked again. */
constexpr int MIN_VERSION_WITH_QUEUE_BACKOFF = 0x02020000;

/* The topics that the Java client excludes from a pattern subscription. */
#define INTERNAL_TOPIC_PATTERN "^__(consumer_offsets|transaction_state|share_group_state)$"

/* Does nothing if @value is NULL. */
void
kafka_settings_put (KafkaSettings *self, const char *name, const char *value)
{
  if (value == NULL)
    return;

  g_ptr_array_add (self->pairs, g_strdup (name));
  g_ptr_array_add (self->pairs, g_strdup (value));
}

const char *
kafka_settings_get (const KafkaSettings *self, const char *name)
{
  for (guint i = self->pairs->len; i > 0; i -= 2)
    if (g_str_equal (self->pairs->pdata[i - 2], name))
      return self->pairs->pdata[i - 1];

  return NULL;
}

static void
put_count (KafkaSettings *self, const char *name, gint64 count)
{
  g_autofree char *text = count >= 0 ? g_strdup_printf ("%" G_GINT64_FORMAT, count) : NULL;

  kafka_settings_put (self, name, text);
}

static void
put_duration (KafkaSettings *self, const char *name, gint64 microseconds)
{
  put_count (self, name, microseconds / 1000);
}

static void
put_boolean (KafkaSettings *self, const char *name, gboolean value)
{
  kafka_settings_put (self, name, value ? "true" : "false");
}

static gboolean
put_brokers (KafkaSettings *self, const char *brokers, GError **error)
{
  g_auto (GStrv) addresses = g_strsplit (brokers, ",", -1);

  /* The Java client ignores a listener name before "://", but librdkafka would parse it as a protocol. */
  for (char **address = addresses; *address != NULL; address++)
    {
      const char *scheme_end = strstr (g_strstrip (*address), "://");
      g_autoptr (GSocketConnectable) parsed = NULL;

      if (scheme_end != NULL)
        memmove (*address, scheme_end + 3, strlen (scheme_end + 3) + 1);
      if (**address == '\0' || (parsed = g_network_address_parse (*address, 9092, NULL)) == NULL)
        return set_invalid_error (error, "brokers: \"%s\" is not host:port", *address);
    }

  g_autofree char *list = g_strjoinv (",", addresses);

  kafka_settings_put (self, "bootstrap.servers", list);
  return TRUE;
}

static void
put_connection_properties (KafkaSettings *self, DroverKafkaEndpoint *options)
{
  kafka_settings_put (self, "client.id", options->client_id);
  put_boolean (self, "socket.nagle.disable", TRUE);
  put_boolean (self, "socket.keepalive.enable", TRUE);
  put_boolean (self, "allow.auto.create.topics", TRUE);
  put_boolean (self, "enable.random.seed", FALSE);
  put_duration (self, "topic.metadata.refresh.interval.ms", options->metadata_max_age);
  put_duration (self, "reconnect.backoff.ms", options->reconnect_backoff);
  put_duration (self, "reconnect.backoff.max.ms", MAX (options->reconnect_backoff_max, options->reconnect_backoff));
  put_duration (self, "connections.max.idle.ms", options->connection_max_idle);
  put_count (self, "socket.send.buffer.bytes", options->send_buffer);
  put_count (self, "socket.receive.buffer.bytes", options->receive_buffer);
}

static gboolean
put_assignors (KafkaSettings *self, const char *classes, GError **error)
{
  static const char *const known_classes[] = { "RangeAssignor", "RoundRobinAssignor", "CooperativeStickyAssignor",
                                               NULL };
  static const char *const protocols[] = { "range", "roundrobin", "cooperative-sticky" };
  g_auto (GStrv) names = g_strsplit (classes, ",", -1);
  g_autoptr (GString) list = g_string_new (NULL);

  for (char **name = names; *name != NULL; name++)
    {
      const char *dot = strrchr (g_strstrip (*name), '.');
      const char *class_name = dot != NULL ? dot + 1 : *name;
      guint index = 0;

      while (known_classes[index] != NULL && !g_str_equal (known_classes[index], class_name))
        index++;
      if (known_classes[index] == NULL)
        {
          g_autofree char *message = drover_describe_unknown ("partitionAssignor", class_name, known_classes);

          return set_invalid_error (error, "%s", message);
        }

      /* librdkafka cannot mix eager and cooperative assignors. Given both, the Java client uses the first. */
      if (name == names || strstr (classes, known_classes[2]) == NULL)
        g_string_append_printf (list, "%s%s", list->len > 0 ? "," : "", protocols[index]);
    }

  kafka_settings_put (self, "partition.assignment.strategy", list->str);
  return TRUE;
}

static gboolean
put_consumer_properties (KafkaSettings *self, DroverKafkaEndpoint *options, GError **error)
{
  static const char *const resets[] = { "latest", "earliest", "error" };

  kafka_settings_put (self, "group.id", options->group_id);
  kafka_settings_put (self, "auto.offset.reset", resets[options->offset_reset]);
  kafka_settings_put (self, "isolation.level", options->isolation_level == 0 ? "read_uncommitted" : "read_committed");
  put_boolean (self, "enable.auto.commit", FALSE);
  put_boolean (self, "enable.auto.offset.store", FALSE);
  put_boolean (self, "check.crcs", options->check_crcs);
  put_duration (self, "session.timeout.ms", options->session_timeout);
  put_duration (self, "heartbeat.interval.ms", options->heartbeat_interval);
  put_duration (self, "max.poll.interval.ms", MAX (options->max_poll_interval, options->session_timeout));
  put_duration (self, "socket.timeout.ms", options->consumer_request_timeout);
  put_duration (self, "fetch.wait.max.ms", options->fetch_wait);
  put_count (self, "fetch.min.bytes", options->fetch_min_bytes);
  put_count (self, "fetch.max.bytes", options->fetch_max_bytes);
  put_count (self, "message.max.bytes", CLAMP (options->fetch_max_bytes, 1000, 1000000));
  put_count (self, "max.partition.fetch.bytes", options->partition_fetch_bytes);
  put_count (self, "queued.min.messages", KAFKA_MAX_QUEUED_RECORDS);
  put_count (self, "queued.max.messages.kbytes", KAFKA_MAX_QUEUED_KIB);
  if (options->topic_is_pattern)
    kafka_settings_put (self, "topic.blacklist", INTERNAL_TOPIC_PATTERN);
  if (rd_kafka_version () >= MIN_VERSION_WITH_QUEUE_BACKOFF)
    put_count (self, "fetch.queue.backoff.ms", 5);

  return put_assignors (self, options->assignors, error);
}

static gboolean
put_producer_properties (KafkaSettings *self, DroverKafkaEndpoint *options, GError **error)
{
  static const char *const acks[] = { "all", "all", "0", "1" };
  static const char *const codecs[] = { "none", "gzip", "snappy", "lz4", "zstd" };
  gboolean allows_idempotence =
      g_str_equal (acks[options->acks], "all") && options->retries != 0 && options->max_requests_in_flight <= 5;

  if (options->idempotence == TRUE && !allows_idempotence)
    return set_invalid_error (error, "enableIdempotence=true requires requestRequiredAcks=all, retries above 0 and "
                                     "maxInFlightRequest of 5 or less");

  put_boolean (self, "enable.idempotence", allows_idempotence && options->idempotence != FALSE);
  kafka_settings_put (self, "partitioner", options->ignores_keys ? "random" : "murmur2_random");
  kafka_settings_put (self, "acks", acks[options->acks]);
  kafka_settings_put (self, "compression.codec", codecs[options->compression]);
  put_count (self, "retries", options->retries);
  put_count (self, "batch.size", options->batch_size < 0 ? -1 : MAX (options->batch_size, 1));
  put_count (self, "message.max.bytes", options->max_request_size);
  put_count (self, "max.in.flight", options->max_requests_in_flight);
  put_duration (self, "retry.backoff.ms", MAX (options->retry_backoff, 1000));
  put_duration (self, "linger.ms", options->linger);
  put_duration (self, "request.timeout.ms", options->request_timeout);
  put_duration (self, "delivery.timeout.ms", options->delivery_timeout);

  /* KafkaProducer enforces bufferMemorySize itself, so that librdkafka never rejects part of a list. */
  put_count (self, "queue.buffering.max.messages", G_MAXINT);
  put_count (self, "queue.buffering.max.kbytes", G_MAXINT);
  return TRUE;
}

static gboolean
put_additional_properties (KafkaSettings *self, DroverNode *map, GError **error)
{
  static const char *const reserved[] = { "enable.auto.commit",   "enable.auto.offset.store",
                                          "auto.offset.reset",    "delivery.report.only.error",
                                          "enable.partition.eof", "transactional.id",
                                          "queued.min.messages",  "queued.max.messages.kbytes",
                                          "enabled_events",       NULL };

  for (guint i = 0; map != NULL && i < drover_node_get_length (map); i++)
    {
      const char *name = drover_node_get_text (drover_node_get_key (map, i));

      if (g_strv_contains (reserved, name))
        return set_invalid_error (error, "additionalProperties cannot set %s, which Drover relies on", name);
      kafka_settings_put (self, name, drover_node_get_text (drover_node_get_value (map, i)));
    }

  return TRUE;
}

static rd_kafka_conf_t *
build_conf (const KafkaSettings *self, GError **error)
{
  g_autoptr (rd_kafka_conf_t) conf = rd_kafka_conf_new ();
  char reason[512];

  for (guint i = 0; i < self->pairs->len; i += 2)
    if (rd_kafka_conf_set (conf, self->pairs->pdata[i], self->pairs->pdata[i + 1], reason, sizeof reason)
        != RD_KAFKA_CONF_OK)
      {
        set_invalid_error (error, "librdkafka rejected a property: %s", g_strchomp (reason));
        return NULL;
      }

  return g_steal_pointer (&conf);
}

KafkaSettings *
kafka_settings_new (DroverKafkaEndpoint *options, rd_kafka_type_t role, GError **error)
{
  g_autoptr (KafkaSettings) self = g_new0 (KafkaSettings, 1);

  self->role = role;
  self->pairs = g_ptr_array_new_with_free_func (g_free);
  put_connection_properties (self, options);

  if (!put_brokers (self, options->brokers, error)
      || !(role == RD_KAFKA_CONSUMER ? put_consumer_properties : put_producer_properties) (self, options, error)
      || !kafka_settings_put_security (self, options, error)
      || !put_additional_properties (self, options->additional_properties, error))
    return NULL;

  g_autoptr (rd_kafka_conf_t) validated_conf = build_conf (self, error);

  return validated_conf != NULL ? g_steal_pointer (&self) : NULL;
}

void
kafka_settings_free (KafkaSettings *self)
{
  g_ptr_array_unref (self->pairs);
  g_free (self->truststore);
  g_free (self->truststore_password);
  g_free (self->keystore);
  g_free (self->keystore_password);
  g_free (self);
}

/* Returns a digest that is equal for settings that create equivalent clients. */
char *
kafka_settings_dup_digest (const KafkaSettings *self)
{
  g_autoptr (GChecksum) checksum = g_checksum_new (G_CHECKSUM_SHA256);
  const char *const stores[] = { self->truststore, self->truststore_password, self->keystore, self->keystore_password };

  for (guint i = 0; i < self->pairs->len + G_N_ELEMENTS (stores); i++)
    {
      const char *text = i < self->pairs->len ? self->pairs->pdata[i] : stores[i - self->pairs->len];

      text = text != NULL ? text : "";
      g_checksum_update (checksum, (const guchar *) text, (gssize) strlen (text) + 1);
    }

  return g_strdup (g_checksum_get_string (checksum));
}

rd_kafka_conf_t *
kafka_settings_build (const KafkaSettings *self, GError **error)
{
  g_autoptr (rd_kafka_conf_t) conf = build_conf (self, error);

  return conf != NULL && kafka_settings_load_stores (self, conf, error) ? g_steal_pointer (&conf) : NULL;
}
