/* Converts the JMS beans of Java applications into options of the amqp, jms and activemq components. */

#pragma once

#include <drover/drover-unstable.h>

#define JMS_CREDENTIAL_NAMES "username user password clientId"

typedef enum
{
  JMS_BEAN_NONE,
  JMS_BEAN_COMPONENT,
  JMS_BEAN_CONFIGURATION,
  JMS_BEAN_FACTORY,
} JmsBeanKind;

/* The JMS beans of one load. */
typedef struct
{
  DroverBeanImport *import;
  GHashTable *by_name;    /* name → a map node with `type`, `properties` and `constructors` */
  GHashTable *referenced; /* a set: the values of `by_name` that something refers to */
} JmsBeans;

/* jms-beans.c */
JmsBeanKind jms_class_get_kind (DroverNode *class_name);
JmsBeanKind jms_bean_get_kind (DroverNode *bean);
void jms_beans_read (JmsBeans *self, DroverNode *bean, JmsBeanKind kind, DroverNode *options, guint depth);
void jms_beans_read_reference (JmsBeans *self, DroverNode *reference, JmsBeanKind kind, DroverNode *options,
                               guint depth);

/* jms-import.c */
void jms_import_beans (DroverBeanImporter *importer, DroverBeanImport *import);

/* Returns the text of @node, or NULL if @node is NULL or not a scalar. */
static inline const char *
get_node_text (DroverNode *node)
{
  return node != NULL ? drover_node_get_text (node) : NULL;
}

/* Returns the number of entries in @node, or 0 if it is NULL or not a map. */
static inline guint
get_map_length (DroverNode *node)
{
  return node != NULL && drover_node_get_kind (node) == DROVER_NODE_KIND_MAP ? drover_node_get_length (node) : 0;
}

static inline const char *
get_key_text (DroverNode *map, guint index)
{
  return drover_node_get_text (drover_node_get_key (map, index));
}

/* Returns the value of @key in any spelling, or NULL. */
static inline DroverNode *
lookup_entry (DroverNode *map, const char *key)
{
  for (guint i = 0; i < get_map_length (map); i++)
    if (drover_option_name_matches (get_key_text (map, i), key))
      return drover_node_get_value (map, i);

  return NULL;
}

static inline DroverNode *
new_text_node (DroverNode *location, const char *text)
{
  return drover_node_new_with_location (location, DROVER_NODE_KIND_TEXT, text);
}

static inline DroverNode *
new_map_node (DroverNode *location)
{
  return drover_node_new_with_location (location, DROVER_NODE_KIND_MAP, NULL);
}

/* Takes @value. */
static inline void
append_entry (DroverNode *map, const char *key, DroverNode *value)
{
  drover_node_append (map, new_text_node (value, key), value);
}
