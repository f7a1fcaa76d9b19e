/* Broker settings: parses a broker URL in the syntax of the Qpid JMS and ActiveMQ clients, and configures TLS. */

#include "amqp-private.h"

constexpr int AMQPS_PORT = 5671;

static const gsize string_field_offsets[] = {
  offsetof (AmqpBroker, user),         offsetof (AmqpBroker, password),    offsetof (AmqpBroker, client_id),
  offsetof (AmqpBroker, virtual_host), offsetof (AmqpBroker, trust_store), offsetof (AmqpBroker, key_store),
  offsetof (AmqpBroker, key_password),
};

#define GET_STRING_FIELD(broker, offset) G_STRUCT_MEMBER (char *, broker, offset)

/* The parameters of a URL's query. Each name is a glob pattern, and the first match applies. */
static const DroverOption parameters[] = {
  DROVER_OPTION ("jms.username", TEXT, AmqpBroker, user),
  DROVER_OPTION ("jms.password", TEXT, AmqpBroker, password),
  DROVER_OPTION ("jms.clientID", TEXT, AmqpBroker, client_id),
  DROVER_OPTION ("amqp.vhost", TEXT, AmqpBroker, virtual_host),
  DROVER_OPTION ("transport.trustStoreLocation", TEXT, AmqpBroker, trust_store),
  DROVER_OPTION ("transport.keyStoreLocation", TEXT, AmqpBroker, key_store),
  DROVER_OPTION ("transport.keyStorePassword", TEXT, AmqpBroker, key_password),
  DROVER_OPTION ("jms.prefetchPolicy.*", COUNT, AmqpBroker, prefetch),
  DROVER_OPTION ("jms.sendTimeout", DURATION, AmqpBroker, send_timeout),
  DROVER_OPTION ("jms.connectTimeout", DURATION, AmqpBroker, connect_timeout),
  DROVER_OPTION ("amqp.idleTimeout", DURATION, AmqpBroker, idle_timeout),
  DROVER_OPTION ("*maxReconnectDelay", DURATION, AmqpBroker, max_retry_delay),
  DROVER_OPTIONS_IGNORED ("*econnect*"),
  DROVER_OPTIONS_IGNORED ("*andomize"),
  DROVER_OPTIONS_IGNORED ("*useExponentialBackOff"),
  DROVER_OPTIONS_IGNORED ("*BufferSize"),
  DROVER_OPTIONS_IGNORED ("*tcpNoDelay"),
  DROVER_OPTIONS_IGNORED ("wireFormat.*"),
  DROVER_OPTIONS_IGNORED ("transport.trustStorePassword"),
  DROVER_OPTIONS_IGNORED ("jms.watchTopicAdvisories"),
  { NULL },
};

static gboolean set_url_error (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Returns FALSE. The message must not contain the URL, which may contain a password. */
static gboolean
set_url_error (GError **error, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_prefixed_error (error, g_error_new_valist (DROVER_ERROR, DROVER_ERROR_INVALID, format, arguments),
                              "brokerUrl ");
  va_end (arguments);
  return FALSE;
}

static gboolean
set_parameter (AmqpBroker *self, const char *name, const char *value, GError **error)
{
  const DroverOption *option = parameters;
  gint64 number;

  while (option->names != NULL && !g_pattern_match_simple (option->names, name))
    option++;

  if (option->names == NULL)
    return set_url_error (error, "has the unsupported parameter %s", name);

  if (option->type == DROVER_OPTION_TYPE_TEXT && GET_STRING_FIELD (self, option->offset) == NULL)
    GET_STRING_FIELD (self, option->offset) = g_strdup (value);
  if (option->type == DROVER_OPTION_TYPE_TEXT || option->type == DROVER_OPTION_TYPE_IGNORED)
    return TRUE;

  if (!g_ascii_string_to_signed (value, 10, -1, G_MAXINT, &number, NULL))
    return set_url_error (error, "parameter %s must be an integer from -1 to %d", name, G_MAXINT);

  G_STRUCT_MEMBER (gint64, self, option->offset) = number * (option->type == DROVER_OPTION_TYPE_DURATION ? 1000 : 1);
  return TRUE;
}

static gboolean
parse_query (AmqpBroker *self, const char *query, GError **error)
{
  g_autoptr (GHashTable) query_parameters =
      g_uri_parse_params (query != NULL ? query : "", -1, "&", G_URI_PARAMS_NONE, NULL);
  GHashTableIter iterator;
  gpointer name, value;

  if (query_parameters == NULL)
    return set_url_error (error, "has a malformed query");

  g_hash_table_iter_init (&iterator, query_parameters);
  while (g_hash_table_iter_next (&iterator, &name, &value))
    if (!set_parameter (self, name, value, error))
      return FALSE;

  return TRUE;
}

static void
add_address (GPtrArray *addresses, const char *host, int port, gboolean uses_tls)
{
  g_ptr_array_add (addresses, g_object_new (G_TYPE_NETWORK_ADDRESS, "hostname", host, "port", port, "scheme",
                                            uses_tls ? "amqps" : "amqp", NULL));
}

static gboolean
parse_single_url (AmqpBroker *self, const char *text, guint16 default_port, GPtrArray *addresses, GError **error)
{
  g_autoptr (GUri) url = g_uri_parse (text, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED_QUERY, NULL);
  const char *scheme = url != NULL ? g_uri_get_scheme (url) : "";
  gboolean is_secure = g_str_equal (scheme, "amqps") || g_str_equal (scheme, "ssl");
  gboolean uses_tls = is_secure || self->uses_tls;

  if (g_str_equal (scheme, "vm"))
    return set_url_error (error,
                          "uses vm:, a broker embedded in a JVM; start a separate broker and use amqp://HOST:PORT");
  if (!is_secure && !g_str_equal (scheme, "amqp") && !g_str_equal (scheme, "tcp") && !g_str_equal (scheme, "nio"))
    return set_url_error (error, "must be amqp://HOST:PORT, amqps://HOST:PORT or failover:(URL,URL)");
  if (g_uri_get_host (url) == NULL || *g_uri_get_host (url) == '\0')
    return set_url_error (error, "has no host");

  int scheme_port = uses_tls ? AMQPS_PORT : default_port;

  add_address (addresses, g_uri_get_host (url), g_uri_get_port (url) > 0 ? g_uri_get_port (url) : scheme_port,
               uses_tls);
  return (g_uri_get_user (url) == NULL || set_parameter (self, "jms.username", g_uri_get_user (url), error))
         && (g_uri_get_password (url) == NULL || set_parameter (self, "jms.password", g_uri_get_password (url), error))
         && parse_query (self, g_uri_get_query (url), error);
}

static gboolean
parse_url (AmqpBroker *self, guint16 default_port, GPtrArray *addresses, GError **error)
{
  const char *list = g_str_has_prefix (self->url, "failover:") ? self->url + strlen ("failover:") : self->url;

  if (list == self->url && *list != '(')
    return parse_single_url (self, self->url, default_port, addresses, error);

  list += strspn (list, "/");

  const char *end = *list == '(' ? strrchr (list++, ')') : strchr (list, '\0');

  if (end == NULL || end == list)
    return set_url_error (error, "must have a list of URLs in parentheses, as in failover:(URL,URL)");

  g_autofree char *list_text = g_strndup (list, end - list);
  g_auto (GStrv) urls = g_strsplit (list_text, ",", -1);

  for (char **url = urls; *url != NULL; url++)
    if (!parse_single_url (self, g_strstrip (*url), default_port, addresses, error))
      return FALSE;

  return parse_query (self, end + strspn (end, ")?"), error);
}

/* Returns the addresses in failover order, and stores the URL's credentials and parameters in @self. */
GPtrArray *
amqp_broker_resolve (AmqpBroker *self, guint16 default_port, GError **error)
{
  g_autoptr (GPtrArray) addresses = g_ptr_array_new_with_free_func (g_object_unref);

  if (self->port == 0 || self->port > G_MAXUINT16)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "port must be from 1 to 65535, not %" G_GINT64_FORMAT,
                   self->port);
      return NULL;
    }

  if (self->url == NULL)
    add_address (addresses, self->host,
                 self->port > 0   ? self->port
                 : self->uses_tls ? AMQPS_PORT
                                  : default_port,
                 self->uses_tls);
  else if (!parse_url (self, default_port, addresses, error))
    return NULL;

  for (guint i = 0; i < addresses->len && (self->trust_store != NULL || self->key_store != NULL); i++)
    if (g_str_equal (g_network_address_get_scheme (addresses->pdata[i]), "amqp"))
      {
        set_url_error (
            error,
            "does not enable TLS, but trustStoreLocation or keyStoreLocation is set; use amqps:// or useSsl=true");
        return NULL;
      }

  return g_steal_pointer (&addresses);
}

/* Endpoints with equal keys share a connection. */
char *
amqp_broker_dup_key (const AmqpBroker *self, GPtrArray *addresses)
{
  GString *key = g_string_new (NULL);

  for (guint i = 0; i < addresses->len; i++)
    g_string_append_printf (key, "%s://%s:%u ", g_network_address_get_scheme (addresses->pdata[i]),
                            g_network_address_get_hostname (addresses->pdata[i]),
                            g_network_address_get_port (addresses->pdata[i]));
  for (gsize i = 0; i < G_N_ELEMENTS (string_field_offsets); i++)
    if (GET_STRING_FIELD (self, string_field_offsets[i]) != NULL)
      g_string_append_printf (key, "%zu:%zu:%s", i, strlen (GET_STRING_FIELD (self, string_field_offsets[i])),
                              GET_STRING_FIELD (self, string_field_offsets[i]));

  g_string_append_printf (key, " %d %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT,
                          self->uses_topic_prefix, self->max_retry_delay, self->idle_timeout, self->connect_timeout);
  return g_string_free (key, FALSE);
}

/* `url` and `host` are not copied: the connection uses the result of amqp_broker_resolve () instead. */
void
amqp_broker_copy (const AmqpBroker *self, AmqpBroker *copy)
{
  *copy = *self;
  copy->url = copy->host = NULL;
  for (gsize i = 0; i < G_N_ELEMENTS (string_field_offsets); i++)
    GET_STRING_FIELD (copy, string_field_offsets[i]) = g_strdup (GET_STRING_FIELD (self, string_field_offsets[i]));
}

void
amqp_broker_clear (AmqpBroker *self)
{
  for (gsize i = 0; i < G_N_ELEMENTS (string_field_offsets); i++)
    g_free (GET_STRING_FIELD (self, string_field_offsets[i]));
}

/* Reads the files each time, so that a renewed certificate is used for the next connection. */
pn_ssl_domain_t *
amqp_broker_create_tls_domain (const AmqpBroker *self, GError **error)
{
  pn_ssl_domain_t *domain = pn_ssl_domain (PN_SSL_MODE_CLIENT);

  /* Without a password, OpenSSL would ask for one on the terminal. */
  const char *password = self->key_password != NULL ? self->key_password : "";

  if (domain == NULL || pn_ssl_domain_set_protocols (domain, "TLSv1.2 TLSv1.3") != 0)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED, "Qpid Proton cannot set up TLS");
  else if (self->trust_store != NULL && pn_ssl_domain_set_trusted_ca_db (domain, self->trust_store) != 0)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "trustStoreLocation: cannot read PEM certificates from %s",
                 self->trust_store);
  else if (self->key_store != NULL
           && pn_ssl_domain_set_credentials (domain, self->key_store, self->key_store, password) != 0)
    g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                 "keyStoreLocation: cannot read a PEM certificate and key from %s, or keyStorePassword is wrong",
                 self->key_store);
  else if (pn_ssl_domain_set_peer_authentication (domain, PN_SSL_VERIFY_PEER_NAME, NULL) != 0)
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_NOT_SUPPORTED, "Qpid Proton cannot verify certificates");
  else
    return domain;

  g_clear_pointer (&domain, pn_ssl_domain_free);
  return NULL;
}
