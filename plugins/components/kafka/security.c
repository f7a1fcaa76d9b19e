/* Translates the Java client's SASL and TLS options for librdkafka. Error messages must never contain a secret. */

#include "settings.h"

#include "../../common/invalid-error.h"

#define JKS_MAGIC "\xfe\xed\xfe\xed"

/* The value of @name in a JAAS entry, such as `…PlainLoginModule required username="ada" password="…";`. */
static char *
parse_jaas_value (const char *entry, const char *name)
{
  g_autoptr (GRegex) pair_regex =
      g_regex_new ("([\\w.]+)\\s*=\\s*(?|\"((?:[^\"\\\\]|\\\\.)*+)\"|'((?:[^'\\\\]|\\\\.)*+)'"
                   "|([^\\s;]+))",
                   G_REGEX_RAW, G_REGEX_MATCH_DEFAULT, NULL);
  g_autoptr (GMatchInfo) match = NULL;

  for (g_regex_match (pair_regex, entry, G_REGEX_MATCH_DEFAULT, &match); g_match_info_matches (match);
       g_match_info_next (match, NULL))
    {
      g_autofree char *key = g_match_info_fetch (match, 1);
      g_autofree char *value = g_match_info_fetch (match, 2);

      if (g_str_equal (key, name))
        return g_strcompress (value);
    }

  return NULL;
}

static gboolean
put_sasl (KafkaSettings *self, DroverKafkaEndpoint *options, int mechanism, GError **error)
{
  static const char *const mechanisms[] = { "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512" };
  g_autofree char *user =
      options->jaas != NULL ? parse_jaas_value (options->jaas, "username") : g_strdup (options->user);
  g_autofree char *password =
      options->jaas != NULL ? parse_jaas_value (options->jaas, "password") : g_strdup (options->password);

  if (mechanism < 0 || mechanism > KAFKA_AUTH_SCRAM_SHA_512)
    return set_invalid_error (
        error, "SASL requires saslMechanism or saslAuthType to select PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
  if (user == NULL || password == NULL)
    return set_invalid_error (error,
                              "SASL requires a username and a password in saslJaasConfig, or else saslUsername and "
                              "saslPassword");

  kafka_settings_put (self, "sasl.mechanisms", mechanisms[mechanism]);
  kafka_settings_put (self, "sasl.username", user);
  kafka_settings_put (self, "sasl.password", password);
  return TRUE;
}

static gboolean
put_tls (KafkaSettings *self, DroverKafkaEndpoint *options, GError **error)
{
  const char *algorithm = options->endpoint_algorithm;
  gboolean verifies_host_name = g_ascii_strcasecmp (algorithm, "https") == 0;

  if (!verifies_host_name && !g_strv_contains ((const char *const[]){ "", "none", "false", NULL }, algorithm))
    return set_invalid_error (error, "sslEndpointAlgorithm must be https or none, not \"%s\"", algorithm);
  kafka_settings_put (self, "ssl.endpoint.identification.algorithm", verifies_host_name ? "https" : "none");

  if (options->truststore_type == KAFKA_STORE_PEM)
    kafka_settings_put (self, "ssl.ca.location", options->truststore);
  else
    {
      self->truststore = g_strdup (options->truststore);
      self->truststore_password = g_strdup (options->truststore_password);
    }

  if (options->keystore_type == KAFKA_STORE_PEM)
    {
      kafka_settings_put (self, "ssl.certificate.location", options->keystore);
      kafka_settings_put (self, "ssl.key.location", options->keystore);

      /* Without a password, OpenSSL would prompt for one on the terminal. */
      kafka_settings_put (self, "ssl.key.password", options->key_password != NULL ? options->key_password : "");
    }
  else
    {
      self->keystore = g_strdup (options->keystore);
      self->keystore_password = g_strdup (options->keystore_password);
    }

  return TRUE;
}

gboolean
kafka_settings_put_security (KafkaSettings *self, DroverKafkaEndpoint *options, GError **error)
{
  static const char *const protocols[] = { "plaintext", "ssl", "sasl_plaintext", "sasl_ssl" };
  int protocol = options->protocol;
  int mechanism = options->mechanism;

  if (options->auth_type == KAFKA_AUTH_SSL
      || (options->auth_type == KAFKA_AUTH_NONE && (options->truststore != NULL || options->keystore != NULL)))
    protocol = KAFKA_PROTOCOL_SSL;
  else if (options->auth_type >= 0 && options->auth_type != KAFKA_AUTH_NONE)
    {
      mechanism = options->auth_type;
      protocol = protocol == KAFKA_PROTOCOL_SASL_PLAINTEXT ? protocol : KAFKA_PROTOCOL_SASL_SSL;
    }

  gboolean uses_sasl = protocol == KAFKA_PROTOCOL_SASL_PLAINTEXT || protocol == KAFKA_PROTOCOL_SASL_SSL;
  gboolean uses_tls = protocol == KAFKA_PROTOCOL_SSL || protocol == KAFKA_PROTOCOL_SASL_SSL;

  kafka_settings_put (self, "security.protocol", protocols[protocol]);
  return (!uses_sasl || put_sasl (self, options, mechanism, error)) && (!uses_tls || put_tls (self, options, error));
}

/* Does nothing if @path is NULL. */
static gboolean
load_store (rd_kafka_conf_t *conf, rd_kafka_cert_type_t certificate_type, const char *path, const char *password,
            GError **error)
{
  g_autofree char *content = NULL;
  gsize length;
  char reason[512];

  if (path == NULL)
    return TRUE;
  if (!g_file_get_contents (path, &content, &length, error))
    return FALSE;
  if (g_str_has_prefix (content, JKS_MAGIC))
    return set_invalid_error (
        error, "%s is in the unsupported JKS format; convert it with keytool -importkeystore -deststoretype PKCS12",
        path);

  /* librdkafka opens every store with ssl.key.password. kafka_settings_load_stores () restores its value. */
  rd_kafka_conf_set (conf, "ssl.key.password", password, NULL, 0);
  return rd_kafka_conf_set_ssl_cert (conf, certificate_type, RD_KAFKA_CERT_ENC_PKCS12, content, length, reason,
                                     sizeof reason)
             == RD_KAFKA_CONF_OK
         || set_invalid_error (error, "cannot open the %s %s: %s",
                               certificate_type == RD_KAFKA_CERT_CA ? "truststore" : "keystore", path, reason);
}

gboolean
kafka_settings_load_stores (const KafkaSettings *self, rd_kafka_conf_t *conf, GError **error)
{
  gboolean are_loaded = load_store (conf, RD_KAFKA_CERT_CA, self->truststore, self->truststore_password, error)
                        && load_store (conf, RD_KAFKA_CERT_PUBLIC_KEY, self->keystore, self->keystore_password, error)
                        && load_store (conf, RD_KAFKA_CERT_PRIVATE_KEY, self->keystore, self->keystore_password, error);

  rd_kafka_conf_set (conf, "ssl.key.password", kafka_settings_get (self, "ssl.key.password"), NULL, 0);
  return are_loaded;
}
