/*
 * Converts an XML element to the nodes of the equivalent Camel YAML. Attributes become options. A child element becomes
 * an option if its name is listed here, and otherwise a step. As for YAML, the library validates the names.
 */

#include "xml-reader.h"

#include <string.h>

/* Each element becomes up to three levels of nodes. */
constexpr guint MAX_DEPTH = DROVER_NODE_MAX_DEPTH / 3;

static const char languages[] = "constant csimple datasonnet exchangeProperty groovy header hl7terser java joor jq js "
                                "jsonpath language method mvel ognl property python ref simple spel tokenize variable "
                                "wasm xpath xquery xtokenize";

/* Child elements that are options, and occur at most once. */
static const char single_options[] =
    "completionPredicate completionSizeExpression completionTimeoutExpression continued correlationExpression "
    "deadLetterChannel defaultErrorHandler doFinally errorHandler from handled inputType noErrorHandler onWhen "
    "optimisticLockRetryPolicy otherwise outputType redeliveryPolicy refErrorHandler retryWhile "
    "failover failoverLoadBalancer random randomLoadBalancer roundRobin roundRobinLoadBalancer sticky "
    "stickyLoadBalancer topic topicLoadBalancer weighted weightedLoadBalancer customLoadBalancer";

/* These always get a `steps` list: in YAML, without one, they would enclose the steps that follow them. */
static const char block_steps[] =
    "aggregate doCatch doFinally doTry filter loadBalance loop multicast onCompletion onException otherwise pipeline "
    "split step when";

/* Child elements that may be repeated, and the key of the list that collects them. */
static const struct
{
  const char *parents;
  const char *child;
  const char *key;
} repeated_children[] = {
  { "choice", "when", "when" },
  { "doTry", "doCatch", "doCatch" },
  { "doCatch onException failover failoverLoadBalancer", "exception", "exception" },
  { "setHeaders", "setHeader", "headers" },
  { "setVariables", "setVariable", "variables" },
  { "xpath", "namespace", "namespace" },
};

static gboolean
is_in_word_list (const char *name, const char *names)
{
  gsize length = strlen (name);

  for (const char *cursor = names; (cursor = strstr (cursor, name)) != NULL; cursor++)
    if ((cursor == names || cursor[-1] == ' ') && (cursor[length] == ' ' || cursor[length] == '\0'))
      return TRUE;

  return FALSE;
}

gboolean
has_name_in (xmlNode *element, const char *names)
{
  return is_in_word_list ((const char *) element->name, names);
}

DroverNode *
create_node (XmlReader *reader, xmlNode *element, DroverNodeKind kind, const char *text)
{
  XmlLocation *location = &g_array_index (reader->locations, XmlLocation, GPOINTER_TO_UINT (element->_private));

  return drover_node_new (kind, text, reader->origin, location->line, location->column);
}

/* Takes ownership of @value. */
void
add_entry (XmlReader *reader, xmlNode *element, DroverNode *map, const char *key, DroverNode *value)
{
  drover_node_append (map, create_node (reader, element, DROVER_NODE_KIND_TEXT, key), value);
}

void
add_text_entry (XmlReader *reader, xmlNode *element, DroverNode *map, const char *key, const char *text)
{
  add_entry (reader, element, map, key, create_node (reader, element, DROVER_NODE_KIND_TEXT, text));
}

/* Returns a map whose only entry is @key: @value. Takes ownership of @value. */
DroverNode *
wrap_in_map (XmlReader *reader, xmlNode *element, const char *key, DroverNode *value)
{
  DroverNode *map = create_node (reader, element, DROVER_NODE_KIND_MAP, NULL);

  add_entry (reader, element, map, key, value);
  return map;
}

void
report_error (XmlReader *reader, xmlNode *element, const char *message)
{
  g_autoptr (DroverNode) location = create_node (reader, element, DROVER_NODE_KIND_EMPTY, NULL);

  drover_node_fail (location, reader->errors, "<%s> %s", element->name, message);
  reader->failed = TRUE;
}

/* Skips the space-separated @excluded_attributes, and those that have a namespace, such as xsi:schemaLocation. */
DroverNode *
read_attributes (XmlReader *reader, xmlNode *element, const char *excluded_attributes)
{
  DroverNode *map = create_node (reader, element, DROVER_NODE_KIND_MAP, NULL);

  for (xmlAttr *attribute = element->properties; attribute != NULL; attribute = attribute->next)
    {
      const char *name = (const char *) attribute->name;
      g_autoptr (xmlChar) content = xmlNodeGetContent ((xmlNode *) attribute);
      const char *value = content != NULL ? (const char *) content : "";
      gboolean is_endpoint_reference =
          g_str_equal (name, "ref") && has_name_in (element, "from to inOnly inOut wireTap pollEnrich");
      g_autofree char *text = g_strconcat (is_endpoint_reference ? "ref:" : "", value, NULL);
      gboolean is_legacy_expression = (has_name_in (element, "enrich pollEnrich") && g_str_equal (name, "uri"))
                                      || g_str_equal (name, "maximumRequestsPerPeriod");

      if (attribute->ns == NULL && !is_in_word_list (name, excluded_attributes) && !g_str_equal (name, "customId"))
        add_text_entry (reader, element, map,
                        is_endpoint_reference  ? "uri"
                        : is_legacy_expression ? "constant"
                                               : name,
                        text);
    }

  return map;
}

static char *
read_text (xmlNode *element)
{
  GString *text = g_string_new (NULL);

  for (xmlNode *child = element->children; child != NULL; child = child->next)
    if (child->type == XML_TEXT_NODE)
      g_string_append (text, (const char *) child->content);

  return g_string_free (text, FALSE);
}

static DroverNode *
read_child (XmlReader *reader, xmlNode *child)
{
  g_autofree char *text = has_name_in (child, "description exception") ? g_strstrip (read_text (child)) : NULL;

  return text != NULL ? create_node (reader, child, DROVER_NODE_KIND_TEXT, text) : read_element (reader, child, "");
}

/* Returns the list at @key in @map, adding an empty one if there is none. */
static DroverNode *
ensure_list (XmlReader *reader, xmlNode *element, DroverNode *map, const char *key)
{
  for (guint i = 0; i < drover_node_get_length (map); i++)
    if (g_str_equal (drover_node_get_text (drover_node_get_key (map, i)), key)
        && drover_node_get_kind (drover_node_get_value (map, i)) == DROVER_NODE_KIND_LIST)
      return drover_node_get_value (map, i);

  DroverNode *list = create_node (reader, element, DROVER_NODE_KIND_LIST, NULL);

  add_entry (reader, element, map, key, list);
  return list;
}

static void
add_namespaces (XmlReader *reader, xmlNode *element, DroverNode *map)
{
  xmlNs **in_scope = xmlGetNsList (element->doc, element);

  for (xmlNs **namespace = in_scope; namespace != NULL && *namespace != NULL; namespace++)
    if ((*namespace)->prefix != NULL && (*namespace)->href != NULL)
      {
        DroverNode *pair = create_node (reader, element, DROVER_NODE_KIND_MAP, NULL);

        add_text_entry (reader, element, pair, "key", (const char *) (*namespace)->prefix);
        add_text_entry (reader, element, pair, "value", (const char *) (*namespace)->href);
        drover_node_append (ensure_list (reader, element, map, "namespace"), NULL, pair);
      }

  xmlFree (in_scope);
}

/* Takes ownership of @value. Camel 2's <inOnly> and <inOut> become a `to` with that exchange pattern. */
static void
add_step (XmlReader *reader, DroverNode *map, xmlNode *child, DroverNode *value)
{
  gboolean has_pattern = has_name_in (child, "inOnly inOut");

  if (has_pattern)
    add_text_entry (reader, child, value, "pattern", (const char *) child->name);
  drover_node_append (ensure_list (reader, child, map, "steps"), NULL,
                      wrap_in_map (reader, child, has_pattern ? "to" : (const char *) child->name, value));
}

static void
add_child (XmlReader *reader, xmlNode *element, DroverNode *map, xmlNode *child)
{
  const char *name = (const char *) child->name;
  g_autofree char *legacy_key =
      has_name_in (child, "completionSize completionTimeout") ? g_strconcat (name, "Expression", NULL) : NULL;
  DroverNode *value = read_child (reader, child);

  for (gsize i = 0; i < G_N_ELEMENTS (repeated_children); i++)
    if (has_name_in (child, repeated_children[i].child) && has_name_in (element, repeated_children[i].parents))
      {
        drover_node_append (ensure_list (reader, child, map, repeated_children[i].key), NULL, value);
        return;
      }

  if (legacy_key != NULL || has_name_in (child, "description") || has_name_in (child, languages)
      || has_name_in (child, single_options))
    add_entry (reader, child, map, legacy_key != NULL ? legacy_key : name, value);
  else if (has_name_in (element, "routeConfiguration"))
    drover_node_append (ensure_list (reader, child, map, name), NULL, wrap_in_map (reader, child, name, value));
  else
    add_step (reader, map, child, value);
}

/* @excluded_attributes has the space-separated names of the attributes that the caller handles itself. */
DroverNode *
read_element (XmlReader *reader, xmlNode *element, const char *excluded_attributes)
{
  DroverNode *map = read_attributes (reader, element, excluded_attributes);
  g_autofree char *text = read_text (element);
  guint depth = 0;

  for (xmlNode *ancestor = element; ancestor != NULL; ancestor = ancestor->parent)
    depth++;
  if (depth > MAX_DEPTH)
    {
      report_error (reader, element, "is nested too deeply");
      return map;
    }

  if (has_name_in (element, languages) && *text != '\0' && !has_name_in (element, "tokenize"))
    add_text_entry (reader, element, map, "expression", text);
  else if (*g_strstrip (text) != '\0')
    report_error (reader, element,
                  "cannot contain text; put an expression in an element such as <simple> or <constant>");

  if (has_name_in (element, "xpath"))
    add_namespaces (reader, element, map);
  if (has_name_in (element, block_steps))
    ensure_list (reader, element, map, "steps");

  FOR_EACH_CHILD (child, element)
    add_child (reader, element, map, child);

  return map;
}
