/* Reads a JMS bean, and the beans that it refers to, as endpoint options. */

#include "jms-beans.h"

#include <string.h>

#define FACTORY_PROPERTIES "connectionFactory connectionFactoryRef targetConnectionFactory targetConnectionFactoryRef"
#define CONFIGURATION_PROPERTIES "configuration configurationRef"

constexpr guint MAX_REFERENCE_DEPTH = 8;

/* The factories of other vendors do not use AMQP, so they are not recognized. A class that is added here must also
 * match the trigger in libcore/context/loader/bean-import.c. @class_name may be NULL. */
JmsBeanKind
jms_class_get_kind (DroverNode *class_name)
{
  const char *name = get_node_text (class_name) ?: "";

  if (g_regex_match_simple ("org\\.apache\\..*\\.(Jms|ActiveMQ|AMQP)Component$", name, G_REGEX_RAW, 0))
    return JMS_BEAN_COMPONENT;
  if (g_regex_match_simple ("org\\.apache\\..*\\.(Jms|ActiveMQ|AMQP)Configuration$", name, G_REGEX_RAW, 0))
    return JMS_BEAN_CONFIGURATION;
  if (g_regex_match_simple ("org\\.(apache\\.(activemq|qpid)|springframework\\.jms|messaginghub)\\."
                            ".*ConnectionFactory(Adapter|Bean)?$",
                            name, G_REGEX_RAW, 0))
    return JMS_BEAN_FACTORY;
  return JMS_BEAN_NONE;
}

JmsBeanKind
jms_bean_get_kind (DroverNode *bean)
{
  return jms_class_get_kind (lookup_entry (bean, "type"));
}

/* Returns a copy of the text node @value, with Spring's ${key} replaced by Camel's {{key}}. */
static DroverNode *
convert_placeholders (DroverNode *value)
{
  g_autoptr (GRegex) placeholder = g_regex_new ("\\$\\{([^{}]*)\\}", G_REGEX_RAW, 0, NULL);
  g_autofree char *text = g_regex_replace (placeholder, get_node_text (value), -1, 0, "{{\\1}}", 0, NULL);

  return new_text_node (value, text != NULL ? text : get_node_text (value));
}

/* Returns the bean that @reference names, as NAME, #NAME or #bean:NAME; or NULL. */
static DroverNode *
find_bean (JmsBeans *self, DroverNode *reference)
{
  const char *text = get_node_text (reference);

  if (text == NULL)
    return NULL;

  return g_hash_table_lookup (self->by_name,
                              g_str_has_prefix (text, "#bean:") ? text + strlen ("#bean:") : text + (*text == '#'));
}

/* Like jms_beans_read (), but @reference is a bean's name or an inline bean: a map of its properties and `class`. */
void
jms_beans_read_reference (JmsBeans *self, DroverNode *reference, JmsBeanKind kind, DroverNode *options, guint depth)
{
  DroverNode *bean = find_bean (self, reference);
  DroverNode *class_name = lookup_entry (reference, "class");
  gboolean is_inline = drover_node_get_kind (reference) == DROVER_NODE_KIND_MAP;
  g_autoptr (DroverNode) inline_bean = new_map_node (reference);

  append_entry (inline_bean, "properties", drover_node_ref (reference));
  if (bean != NULL)
    g_hash_table_add (self->referenced, bean);

  if (depth > MAX_REFERENCE_DEPTH)
    drover_node_fail (reference, self->import->errors, "these beans refer to each other in a circle");
  else if (bean != NULL ? jms_bean_get_kind (bean) == kind
                        : is_inline && (class_name == NULL || jms_class_get_kind (class_name) == kind))
    jms_beans_read (self, bean != NULL ? bean : inline_bean, kind, options, depth + 1);
  else
    drover_node_fail (reference, self->import->errors,
                      "\"%s\" is no %s of Qpid or ActiveMQ in the files that are loaded; set the option brokerUrl",
                      get_node_text (reference) ?: get_node_text (class_name) ?: "",
                      kind == JMS_BEAN_FACTORY ? "connection factory" : "JMS configuration");
}

/* Reads constructor arguments, and returns whether they are another bean, as for a pool or a component. A factory takes
 * (URL), (URL, USER, PASSWORD) or (USER, PASSWORD, URL). */
static gboolean
read_constructor_arguments (JmsBeans *self, DroverNode *arguments, DroverNode *options, guint depth)
{
  static const char *const names[] = { "brokerUrl", "username", "password", "brokerUrl" };
  guint count = arguments != NULL ? drover_node_get_length (arguments) : 0;

  if (count == 0)
    return FALSE;

  DroverNode *first = drover_node_get_value (arguments, 0);
  const char *first_text = get_node_text (first);
  DroverNode *bean = find_bean (self, first);

  if (count == 1 && (first_text == NULL || bean != NULL))
    {
      jms_beans_read_reference (self, first, bean != NULL ? jms_bean_get_kind (bean) : JMS_BEAN_FACTORY, options,
                                depth);
      return TRUE;
    }

  for (guint i = 0; i < count; i++)
    {
      DroverNode *value = drover_node_get_value (arguments, i);

      if (first_text == NULL || get_node_text (value) == NULL || (count != 1 && count != 3))
        drover_node_fail (value, self->import->errors, "this argument is not understood; write it as a property");
      else
        append_entry (options, names[i + (count == 3 && strstr (first_text, "://") == NULL)],
                      convert_placeholders (value));
    }

  return FALSE;
}

static gboolean
is_jvm_tuning_property (const char *name)
{
  return drover_option_name_matches (name, "trustedPackages useAsyncSend alwaysSyncSend copyMessageOnSend "
                                           "optimizeAcknowledge watchTopicAdvisories dispatchAsync alwaysSessionAsync "
                                           "closeTimeout maxThreadPoolSize");
}

/* Appends the options of @bean to the map @options. Those of the beans that it refers to are first, so that its own
 * override them. @depth is the number of references that led to @bean. */
void
jms_beans_read (JmsBeans *self, DroverNode *bean, JmsBeanKind kind, DroverNode *options, guint depth)
{
  DroverNode *properties = lookup_entry (bean, "properties");
  DroverNode *arguments = lookup_entry (bean, "constructors") ?: lookup_entry (properties, "constructors");
  guint count = get_map_length (properties);
  gboolean is_wrapper = read_constructor_arguments (self, arguments, options, depth);

  for (guint i = 0; i < count; i++)
    {
      const char *name = get_key_text (properties, i);
      JmsBeanKind referenced_kind = drover_option_name_matches (name, FACTORY_PROPERTIES) ? JMS_BEAN_FACTORY
                                    : drover_option_name_matches (name, CONFIGURATION_PROPERTIES)
                                        ? JMS_BEAN_CONFIGURATION
                                        : JMS_BEAN_NONE;

      if (referenced_kind != JMS_BEAN_NONE)
        jms_beans_read_reference (self, drover_node_get_value (properties, i), referenced_kind, options, depth);
      is_wrapper |= referenced_kind != JMS_BEAN_NONE;
    }

  for (guint i = 0; i < count; i++)
    {
      DroverNode *key = drover_node_get_key (properties, i);
      DroverNode *value = drover_node_get_value (properties, i);
      const char *name = get_node_text (key);

      /* A factory that wraps another is a connection pool. Only its credentials apply to Drover. */
      gboolean is_pool_property =
          kind == JMS_BEAN_FACTORY && is_wrapper && !drover_option_name_matches (name, JMS_CREDENTIAL_NAMES);

      if (is_pool_property || is_jvm_tuning_property (name)
          || drover_option_name_matches (name, FACTORY_PROPERTIES " " CONFIGURATION_PROPERTIES " class constructors"))
        continue;

      if (get_node_text (value) != NULL)
        drover_node_append (options, drover_node_ref (key), convert_placeholders (value));
      else
        drover_node_fail (key, self->import->errors, "%s cannot be a bean or a list in Drover", name);
    }
}
