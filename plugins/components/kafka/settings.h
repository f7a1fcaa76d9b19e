#pragma once

#include "kafka-endpoint.h"

/* librdkafka stops fetching when its own queue reaches either limit. */
constexpr gsize KAFKA_MAX_QUEUED_RECORDS = 1000;
constexpr gsize KAFKA_MAX_QUEUED_KIB = 256;

/* The librdkafka properties for an endpoint's options. kafka_settings_new () reads no file. */
typedef struct
{
  rd_kafka_type_t role;
  GPtrArray *pairs; /* alternating names and values; a later value overrides an earlier one */

  /* PKCS #12 stores, which kafka_settings_build () reads and passes to librdkafka in memory. */
  char *truststore;
  char *truststore_password;
  char *keystore;
  char *keystore_password;
} KafkaSettings;

KafkaSettings *kafka_settings_new (DroverKafkaEndpoint *options, rd_kafka_type_t role, GError **error);
void kafka_settings_free (KafkaSettings *self);
void kafka_settings_put (KafkaSettings *self, const char *name, const char *value);
const char *kafka_settings_get (const KafkaSettings *self, const char *name);
char *kafka_settings_dup_digest (const KafkaSettings *self);
rd_kafka_conf_t *kafka_settings_build (const KafkaSettings *self, GError **error);

/* security.c */
gboolean kafka_settings_put_security (KafkaSettings *self, DroverKafkaEndpoint *options, GError **error);
gboolean kafka_settings_load_stores (const KafkaSettings *self, rd_kafka_conf_t *conf, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (KafkaSettings, kafka_settings_free)
