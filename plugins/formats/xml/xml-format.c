/* The XML route format: the root and container elements, and the declarations beside the routes, such as beans. */

#include "xml-reader.h"

#define DROVER_TYPE_XML_FORMAT (drover_xml_format_get_type ())
G_DECLARE_FINAL_TYPE (DroverXmlFormat, drover_xml_format, DROVER, XML_FORMAT, GObject)

struct _DroverXmlFormat
{
  GObject parent_instance;
};

static const char containers[] = "beans blueprint camel camelContext routeContext routes routeConfigurations "
                                 "routeConfigurationContext";

/* These configure the JVM, or refer to routes that are loaded anyway. */
static const char ignored_elements[] = "description jmxAgent streamCaching template consumerTemplate fluentTemplate "
                                       "routeContextRef routeConfigurationContextRef";

static char *
get_attribute (xmlNode *element, const char *name)
{
  g_autoptr (xmlChar) value = xmlGetNoNsProp (element, BAD_CAST name);

  return g_strdup ((const char *) value);
}

static void
add_item (XmlReader *reader, xmlNode *element, DroverNode *items, const char *name, DroverNode *value)
{
  drover_node_append (items, NULL, wrap_in_map (reader, element, name, value));
}

static DroverNode *read_properties (XmlReader *reader, xmlNode *element);

/*
 * Reads the value of a <property> or a constructor argument. A nested <bean> becomes a map of its properties, with its
 * `class` unless that is a Camel class.
 */
static DroverNode *
read_value (XmlReader *reader, xmlNode *element, gboolean *is_reference)
{
  xmlNode *inner = xmlFirstElementChild (element);
  g_autofree char *value = get_attribute (element, "value");
  g_autofree char *reference =
      inner != NULL && has_name_in (inner, "ref")
          ? get_attribute (inner, xmlHasProp (inner, BAD_CAST "bean") != NULL ? "bean" : "component-id")
          : get_attribute (element, "ref");
  g_autoptr (xmlChar) content = inner != NULL && has_name_in (inner, "value") ? xmlNodeGetContent (inner) : NULL;
  const char *text = value != NULL ? value : reference != NULL ? reference : (const char *) content;

  *is_reference = reference != NULL;
  if (text != NULL || inner == NULL || !has_name_in (inner, "bean"))
    return create_node (reader, element, text != NULL ? DROVER_NODE_KIND_TEXT : DROVER_NODE_KIND_MAP, text);

  DroverNode *properties = read_properties (reader, inner);
  g_autofree char *type = get_attribute (inner, "class");

  if (type != NULL && !g_str_has_prefix (type, "org.apache.camel."))
    add_text_entry (reader, inner, properties, "class", type);
  return properties;
}

/* Spring's short form, p:name="value" and p:name-ref="bean". */
static void
add_short_properties (XmlReader *reader, xmlNode *element, DroverNode *map)
{
  for (xmlAttr *attribute = element->properties; attribute != NULL; attribute = attribute->next)
    if (attribute->ns != NULL && g_str_has_suffix ((const char *) attribute->ns->href, "/schema/p"))
      {
        g_autoptr (xmlChar) value = xmlNodeGetContent ((xmlNode *) attribute);

        add_text_entry (reader, element, map, (const char *) attribute->name,
                        value != NULL ? (const char *) value : "");
      }
}

/* Adds each <property> in @element to @map. A property that refers to a bean gets the suffix "Ref". */
static void
add_properties (XmlReader *reader, xmlNode *element, DroverNode *map)
{
  DroverNode *arguments = NULL;
  gboolean is_reference;

  add_short_properties (reader, element, map);
  FOR_EACH_CHILD (child, element)
    {
      g_autofree char *name = get_attribute (child, xmlHasProp (child, BAD_CAST "key") != NULL ? "key" : "name");

      if (has_name_in (child, "properties default-properties"))
        add_properties (reader, child, map);
      else if (has_name_in (child, "property constructor-arg") && name != NULL)
        {
          DroverNode *value = read_value (reader, child, &is_reference);
          g_autofree char *key = g_strconcat (name, is_reference ? "Ref" : "", NULL);

          add_entry (reader, child, map, key, value);
        }
      else if (has_name_in (child, "constructor-arg argument"))
        {
          if (arguments == NULL)
            add_entry (reader, child, map, "constructors",
                       arguments = create_node (reader, child, DROVER_NODE_KIND_LIST, NULL));
          drover_node_append (arguments, NULL, read_value (reader, child, &is_reference));
        }
      else if (!has_name_in (child, "description"))
        add_entry (reader, child, map, name != NULL ? name : (const char *) child->name,
                   create_node (reader, child, DROVER_NODE_KIND_MAP, NULL));
    }
}

static DroverNode *
read_properties (XmlReader *reader, xmlNode *element)
{
  DroverNode *map = create_node (reader, element, DROVER_NODE_KIND_MAP, NULL);

  add_properties (reader, element, map);
  return map;
}

/* Takes ownership of @properties. */
static void
add_bean (XmlReader *reader, xmlNode *element, DroverNode *items, const char *type, DroverNode *properties)
{
  g_autofree char *name = get_attribute (element, xmlHasProp (element, BAD_CAST "id") != NULL ? "id" : "name");
  DroverNode *beans = create_node (reader, element, DROVER_NODE_KIND_LIST, NULL);
  DroverNode *bean = wrap_in_map (reader, element, "properties", properties);

  add_text_entry (reader, element, bean, "name", name != NULL ? name : "");
  add_text_entry (reader, element, bean, "type", type != NULL ? type : "");
  drover_node_append (beans, NULL, bean);
  add_item (reader, element, items, "beans", beans);
}

/* A handler with an id is declared as a bean, for errorHandlerRef. One without applies to its container's routes. */
static void
add_error_handler (XmlReader *reader, xmlNode *element, DroverNode *items)
{
  xmlNode *inner = xmlFirstElementChild (element);
  gboolean is_nested = inner != NULL && has_name_in (inner, "deadLetterChannel defaultErrorHandler noErrorHandler");
  g_autofree char *declared_kind = is_nested ? g_strdup ((const char *) inner->name) : get_attribute (element, "type");
  g_autofree char *kind =
      g_strdup (declared_kind != NULL && *declared_kind != '\0' ? declared_kind : "defaultErrorHandler");
  DroverNode *options = read_element (reader, is_nested ? inner : element, "id type");

  *kind = g_ascii_toupper (*kind);

  g_autofree char *type = g_strconcat ("org.apache.camel.builder.", kind, "Builder", NULL);

  *kind = g_ascii_tolower (*kind);
  if (xmlHasProp (element, BAD_CAST "id") != NULL)
    add_bean (reader, element, items, type, options);
  else
    add_item (reader, element, items, "errorHandler", wrap_in_map (reader, element, kind, options));
}

static void
add_declaration (XmlReader *reader, xmlNode *element, DroverNode *items)
{
  const char *name = (const char *) element->name;
  g_autofree char *type = get_attribute (element, xmlHasProp (element, BAD_CAST "class") != NULL ? "class" : "type");

  if (has_name_in (element, ignored_elements))
    drover_log (DROVER_LOG_LEVEL_DEBUG, G_LOG_DOMAIN, "<%s> has no effect in Drover", name);
  else if (has_name_in (element, "bean"))
    add_bean (reader, element, items, type, read_properties (reader, element));
  else if (has_name_in (element, "connectionFactory"))
    add_bean (reader, element, items, "org.apache.activemq.ActiveMQConnectionFactory",
              read_attributes (reader, element, "id"));
  else if (has_name_in (element, "redeliveryPolicyProfile"))
    add_bean (reader, element, items, "org.apache.camel.processor.errorhandler.RedeliveryPolicy",
              read_attributes (reader, element, "id"));
  else if (has_name_in (element, "errorHandler"))
    add_error_handler (reader, element, items);
  else if (has_name_in (element, "property-placeholder") && xmlHasProp (element, BAD_CAST "persistent-id") != NULL)
    add_item (reader, element, items, "propertyPlaceholder",
              wrap_in_map (reader, element, "properties", read_properties (reader, element)));
  else if (has_name_in (element, "property-placeholder"))
    add_item (reader, element, items, "propertyPlaceholder", read_attributes (reader, element, "ignore-unresolvable"));
  else if (has_name_in (element, "endpoint"))
    {
      DroverNode *endpoint = read_attributes (reader, element, "camelContextId");

      add_entry (reader, element, endpoint, "parameters", read_properties (reader, element));
      add_item (reader, element, items, name, endpoint);
    }
  else
    add_item (reader, element, items, name, read_element (reader, element, "camelContextId"));
}

/*
 * Each container becomes one document, since its error handling applies only to its own routes. The documents of nested
 * containers follow that of their parent.
 */
static void
add_container (XmlReader *reader, xmlNode *element, DroverNode *documents)
{
  DroverNode *items = create_node (reader, element, DROVER_NODE_KIND_LIST, NULL);
  g_autofree char *handler = get_attribute (element, "errorHandlerRef");

  drover_node_append (documents, NULL, items);
  if (has_name_in (element, "camelContext"))
    add_item (reader, element, items, "camelContext", read_attributes (reader, element, "errorHandlerRef depends-on"));
  if (handler != NULL)
    add_item (reader, element, items, "errorHandler",
              wrap_in_map (reader, element, "refErrorHandler",
                           create_node (reader, element, DROVER_NODE_KIND_TEXT, handler)));

  FOR_EACH_CHILD (child, element)
    if (has_name_in (child, containers))
      add_container (reader, child, documents);
    else
      add_declaration (reader, child, items);
}

static DroverNode *
drover_xml_format_read (DroverFormat *format, GBytes *content, DroverNode *origin, GError **error)
{
  g_autoptr (GArray) locations = g_array_new (FALSE, FALSE, sizeof (XmlLocation));
  XmlReader reader = { origin, locations, error };
  g_autoptr (GError) parse_error = NULL;
  XmlLocation error_location;
  g_autoptr (xmlDoc) document = safe_xml_parse (g_bytes_get_data (content, NULL), g_bytes_get_size (content), locations,
                                                &error_location, &parse_error);

  if (document == NULL)
    {
      g_autoptr (DroverNode) location =
          drover_node_new (DROVER_NODE_KIND_EMPTY, NULL, origin, error_location.line, error_location.column);

      drover_node_fail (location, error, "%s", parse_error->message);
      return NULL;
    }

  xmlNode *root = xmlDocGetRootElement (document);
  g_autoptr (DroverNode) documents = create_node (&reader, root, DROVER_NODE_KIND_LIST, NULL);

  if (has_name_in (root, containers))
    add_container (&reader, root, documents);
  else if (has_name_in (root, "route routeConfiguration"))
    {
      drover_node_append (documents, NULL, create_node (&reader, root, DROVER_NODE_KIND_LIST, NULL));
      add_declaration (&reader, root, drover_node_get_value (documents, 0));
    }
  else
    report_error (&reader, root,
                  "cannot be the root element of a route file; expected <routes>, <route>, <camel>, <camelContext>, "
                  "<beans> or <blueprint>");

  return reader.failed ? NULL : g_steal_pointer (&documents);
}

static void
format_init (DroverFormatInterface *iface)
{
  iface->read = drover_xml_format_read;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverXmlFormat, drover_xml_format, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_FORMAT, format_init))

static void
drover_xml_format_class_init (DroverXmlFormatClass *klass)
{
}

static void
drover_xml_format_init (DroverXmlFormat *self)
{
}

DROVER_DEFINE_PLUGIN (FORMAT, "xml", "Routes in Camel's, Spring's and Blueprint's XML", drover_xml_format_get_type,
                      safe_xml_initialize)
