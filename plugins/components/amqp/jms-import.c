/* Implements DroverBeanImporter. A Java application configures its JMS broker with beans: a component, an optional
 * configuration, and a connection factory, which a pool may wrap. They are converted to options:
 *
 * - a component bean becomes the camel.component.ID.* options;
 * - a factory that an endpoint or a component option refers to replaces that reference;
 * - an unreferenced factory, which Camel would find by its type, becomes the default of all three schemes. */

#include "jms-beans.h"

#include <internal/jms-url-keys.h>
#include <string.h>

#define SCHEMES "amqp jms activemq"

typedef struct
{
  JmsBeans *beans;
  DroverNode *uri;
} UriRewrite;

/* Adds the map @options as camel.component.SCHEME.* settings. The aliases of brokerUrl are normalized, so that a
 * setting from a higher layer overrides the bean's. */
static void
set_component_defaults (JmsBeans *self, const char *scheme, DroverNode *options)
{
  for (guint i = 0; i < get_map_length (options); i++)
    {
      const char *name = get_key_text (options, i);
      gboolean is_url = drover_option_name_matches (name, "remoteUri remoteUrl url");
      g_autofree char *key = g_strconcat ("camel.component.", scheme, ".", is_url ? "brokerUrl" : name, NULL);

      drover_bean_import_add_setting (self->import, new_text_node (drover_node_get_key (options, i), key),
                                      drover_node_ref (drover_node_get_value (options, i)));
    }
}

/* Returns the options of a connection factory, as a new map. */
static DroverNode *
read_factory (JmsBeans *self, DroverNode *reference)
{
  DroverNode *options = new_map_node (reference);

  jms_beans_read_reference (self, reference, JMS_BEAN_FACTORY, options, 0);
  return options;
}

static gboolean
append_factory_query (const GMatchInfo *match, GString *text, gpointer data)
{
  UriRewrite *rewrite = data;
  g_autofree char *name = g_match_info_fetch (match, 1);
  g_autoptr (DroverNode) reference = new_text_node (rewrite->uri, name);
  g_autoptr (DroverNode) options = read_factory (rewrite->beans, reference);

  for (guint i = 0; i < get_map_length (options); i++)
    g_string_append_printf (text, "%s%s=RAW(%s)", i > 0 ? "&" : "", get_key_text (options, i),
                            get_node_text (drover_node_get_value (options, i)));
  return FALSE;
}

/* Replaces each connectionFactory under @node, in a URI or a map of parameters, with the options of that factory. */
static void
expand_references (JmsBeans *self, GRegex *uri_parameter, DroverNode *node)
{
  const char *text = get_node_text (node);
  gboolean is_map = drover_node_get_kind (node) == DROVER_NODE_KIND_MAP;

  if (text != NULL && g_regex_match (uri_parameter, text, 0, NULL))
    {
      g_autofree char *expanded =
          g_regex_replace_eval (uri_parameter, text, -1, 0, 0, append_factory_query, &(UriRewrite){ self, node }, NULL);

      drover_node_set_text (node, expanded);
    }

  for (guint i = drover_node_get_length (node); i-- > 0;)
    if (is_map && drover_option_name_matches (get_key_text (node, i), "connectionFactory"))
      {
        g_autoptr (DroverNode) options = read_factory (self, drover_node_get_value (node, i));

        drover_node_remove (node, i);
        for (guint j = 0; j < get_map_length (options); j++)
          drover_node_append (node, drover_node_ref (drover_node_get_key (options, j)),
                              drover_node_ref (drover_node_get_value (options, j)));
      }
    else if (!is_map || !drover_option_name_matches (get_key_text (node, i), "beans"))
      expand_references (self, uri_parameter, drover_node_get_value (node, i));
}

/* If @item is a `beans` item, moves its JMS beans to `by_name`. */
static void
take_beans_from_item (JmsBeans *self, DroverNode *item)
{
  DroverNode *beans = get_map_length (item) == 1 ? lookup_entry (item, "beans") : NULL;

  if (beans == NULL || drover_node_get_kind (beans) != DROVER_NODE_KIND_LIST)
    return;

  for (guint i = drover_node_get_length (beans); i-- > 0;)
    {
      DroverNode *bean = drover_node_get_value (beans, i);
      const char *name = get_node_text (lookup_entry (bean, "name"));

      if (name == NULL || jms_bean_get_kind (bean) == JMS_BEAN_NONE)
        continue;

      if (!g_hash_table_insert (self->by_name, g_strdup (name), drover_node_ref (bean)))
        drover_node_fail (bean, self->import->errors, "this bean's name is declared twice");
      drover_node_remove (beans, i);
    }
}

/* Returns a new bean of @class_name whose properties are the settings under @prefix, and consumes those settings.
 * @allowed_names restricts the properties, unless it is NULL. */
static DroverNode *
create_bean_from_settings (JmsBeans *self, const char *prefix, const char *allowed_names, DroverNode *class_name)
{
  DroverNode *bean = new_map_node (class_name);
  DroverNode *properties = new_map_node (class_name);

  append_entry (bean, "type", drover_node_ref (class_name));
  append_entry (bean, "properties", properties);
  for (guint i = 0; i < self->import->n_settings; i++)
    {
      DroverImportSetting *setting = &self->import->settings[i];
      const char *name = drover_option_name_skip_prefix (get_node_text (setting->key), prefix);

      if (name != NULL && *name != '\0' && (allowed_names == NULL || drover_option_name_matches (name, allowed_names)))
        {
          append_entry (properties, name, drover_node_ref (setting->value));
          setting->is_consumed = TRUE;
        }
    }

  return bean;
}

/* Adds the camel.beans.* beans to `by_name`, and the factories that Quarkus and Spring Boot create from a URL. */
static void
take_beans_from_settings (JmsBeans *self)
{
  g_auto (GStrv) url_keys = g_strsplit (JMS_URL_KEYS, " ", -1);

  for (guint i = 0; i < self->import->n_settings; i++)
    {
      DroverImportSetting *setting = &self->import->settings[i];
      const char *key = get_node_text (setting->key);
      const char *name = setting->option != NULL ? drover_option_name_skip_prefix (setting->option, "beans") : NULL;

      if (!setting->is_consumed && name != NULL && jms_class_get_kind (setting->value) != JMS_BEAN_NONE)
        {
          setting->is_consumed = TRUE;
          g_hash_table_insert (self->by_name, g_strdup (name),
                               create_bean_from_settings (self, key, NULL, setting->value));
        }

      for (gsize j = 0; url_keys[j] != NULL && !setting->is_consumed; j++)
        if (drover_option_name_matches (key, url_keys[j]))
          {
            g_autofree char *prefix = g_strndup (url_keys[j], strrchr (url_keys[j], '.') - url_keys[j]);
            g_autoptr (DroverNode) class_name =
                new_text_node (setting->key, "org.apache.qpid.jms.JmsConnectionFactory");

            g_hash_table_insert (
                self->by_name, g_strdup (key),
                create_bean_from_settings (self, prefix, "url brokerUrl remoteUrl " JMS_CREDENTIAL_NAMES, class_name));
          }
    }
}

/* The name of a component bean is its URI scheme. */
static void
import_component (JmsBeans *self, const char *scheme, DroverNode *bean)
{
  g_autoptr (DroverNode) options = new_map_node (bean);
  gboolean is_activemq = strstr (get_node_text (lookup_entry (bean, "type")), "ActiveMQ") != NULL;

  if (!drover_option_name_matches (scheme, SCHEMES))
    append_entry (options, "sameAs", new_text_node (bean, is_activemq ? "activemq" : "jms"));
  jms_beans_read (self, bean, JMS_BEAN_COMPONENT, options, 0);
  set_component_defaults (self, scheme, options);
}

/* Replaces each camel.component.SCHEME.connection-factory setting with the options of that factory. */
static void
expand_factory_settings (JmsBeans *self)
{
  for (guint i = 0; i < self->import->n_settings; i++)
    {
      DroverImportSetting *setting = &self->import->settings[i];
      const char *suffix =
          setting->option != NULL ? drover_option_name_skip_prefix (setting->option, "component") : NULL;
      g_autofree char *scheme = suffix != NULL ? g_strndup (suffix, strcspn (suffix, "._")) : NULL;

      if (suffix != NULL && !setting->is_consumed
          && drover_option_name_matches (suffix + strlen (scheme), "connectionFactory"))
        {
          g_autoptr (DroverNode) options = read_factory (self, setting->value);

          setting->is_consumed = TRUE;
          set_component_defaults (self, scheme, options);
        }
    }
}

static gboolean
has_broker (JmsBeans *self, const char *scheme)
{
  g_autofree char *url_key = g_strconcat ("camel.component.", scheme, ".brokerUrl", NULL);
  g_autofree char *host_key = g_strconcat ("camel.component.", scheme, ".host", NULL);

  return drover_bean_import_has_setting (self->import, url_key)
         || drover_bean_import_has_setting (self->import, host_key);
}

/* Makes the one unreferenced factory the default. A scheme that already has a broker is skipped entirely, so that the
 * factory's credentials are never sent to another broker. */
static void
import_unreferenced_factory (JmsBeans *self)
{
  g_autoptr (GHashTable) factory_options = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) drover_node_unref);
  g_autoptr (GList) beans = g_hash_table_get_values (self->by_name);
  g_auto (GStrv) schemes = g_strsplit (SCHEMES, " ", -1);
  DroverNode *default_options = NULL;

  /* Read every factory first: that marks the factories which a pool wraps as referenced. */
  for (GList *link = beans; link != NULL; link = link->next)
    if (jms_bean_get_kind (link->data) == JMS_BEAN_FACTORY)
      {
        DroverNode *options = new_map_node (link->data);

        g_hash_table_insert (factory_options, link->data, options);
        jms_beans_read (self, link->data, JMS_BEAN_FACTORY, options, 0);
      }

  for (GList *link = beans; link != NULL; link = link->next)
    if (g_hash_table_contains (factory_options, link->data) && !g_hash_table_contains (self->referenced, link->data))
      {
        if (default_options != NULL)
          drover_node_fail (link->data, self->import->errors,
                            "nothing refers to this connection factory, and it is not the only such one");
        default_options = g_hash_table_lookup (factory_options, link->data);
      }

  for (char **scheme = schemes; default_options != NULL && *scheme != NULL; scheme++)
    if (!has_broker (self, *scheme))
      set_component_defaults (self, *scheme, default_options);
}

void
jms_import_beans (DroverBeanImporter *importer, DroverBeanImport *import)
{
  g_autoptr (GHashTable) by_name =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) drover_node_unref);
  g_autoptr (GHashTable) referenced = g_hash_table_new (NULL, NULL);
  JmsBeans self = { import, by_name, referenced };
  GHashTableIter iterator;
  gpointer name, bean;

  for (guint i = 0; i < import->item_lists->len; i++)
    for (guint j = 0; j < drover_node_get_length (import->item_lists->pdata[i]); j++)
      take_beans_from_item (&self, drover_node_get_value (import->item_lists->pdata[i], j));
  take_beans_from_settings (&self);
  if (g_hash_table_size (by_name) == 0)
    return;

  g_autoptr (GRegex) uri_parameter = g_regex_new ("(?<=[?&])connectionFactory=([^&]+)", G_REGEX_RAW, 0, NULL);

  for (g_hash_table_iter_init (&iterator, by_name); g_hash_table_iter_next (&iterator, &name, &bean);)
    if (jms_bean_get_kind (bean) == JMS_BEAN_COMPONENT)
      import_component (&self, name, bean);
  expand_factory_settings (&self);
  for (guint i = 0; i < import->item_lists->len; i++)
    expand_references (&self, uri_parameter, import->item_lists->pdata[i]);
  import_unreferenced_factory (&self);
}
