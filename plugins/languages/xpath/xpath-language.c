/* The xpath language: evaluates XPath 1.0 with libxml2. */

#include "../../common/xml/safe-xml.h"
#include "xpath-numbers.h"

#include <libxml/xpathInternals.h>

#define IN_NAMESPACE "http://camel.apache.org/xml/in/"

G_DEFINE_AUTOPTR_CLEANUP_FUNC (xmlXPathContext, xmlXPathFreeContext)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (xmlXPathObject, xmlXPathFreeObject)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (xmlXPathCompExpr, xmlXPathFreeCompExpr)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (xmlBuffer, xmlBufferFree)

#define DROVER_TYPE_XPATH_LANGUAGE (drover_xpath_language_get_type ())
G_DECLARE_FINAL_TYPE (DroverXpathLanguage, drover_xpath_language, DROVER, XPATH_LANGUAGE, DroverLanguage)

/* libxml2 modifies a compiled expression while evaluating it, so each evaluation compiles `text` again. */
struct _DroverXpathLanguage
{
  DroverLanguage parent_instance;
  DroverNode *namespaces;
  int result_kind;

  char *text;
  GHashTable *prefixes; /* prefix → URI */
};

G_DEFINE_FINAL_TYPE (DroverXpathLanguage, drover_xpath_language, DROVER_TYPE_LANGUAGE)

/* The choices of resultQName. */
enum
{
  RESULT_NODESET,
  RESULT_NODE,
  RESULT_STRING,
  RESULT_NUMBER,
  RESULT_BOOLEAN,
};

static const DroverOption options[] = {
  DROVER_OPTION ("namespace namespaces", NODE, DroverXpathLanguage, namespaces, NULL,
                 "The namespaces, as a list of key (prefix) and value (URI); in XML routes, the namespaces in scope"),
  DROVER_OPTION ("resultQName", CHOICE, DroverXpathLanguage, result_kind, "NODESET", "The type of the XPath result",
                 "NODESET NODE STRING NUMBER BOOLEAN"),
  DROVER_OPTIONS_IGNORED ("documentType logNamespaces threadSafety preCompile saxon"),
  { NULL },
};

typedef struct
{
  DroverExchange *exchange;
  int error_code; /* the last xmlParserErrors value reported */
} Evaluation;

static void
on_xpath_error (void *data, const xmlError *error)
{
  ((Evaluation *) data)->error_code = error->code;
}

static gboolean
set_xpath_error (DroverXpathLanguage *self, const Evaluation *evaluation, GError **error)
{
  g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID, "the XPath %s %s", self->text,
               evaluation->error_code == XML_XPATH_UNDEF_PREFIX_ERROR   ? "has a prefix with no namespace"
               : evaluation->error_code == XML_XPATH_UNKNOWN_FUNC_ERROR ? "calls a function that is not in XPath 1.0"
                                                                        : "is not valid");
  return FALSE;
}

/* Resolves a variable to the header or property @name. The value is always a string, and is never parsed as XPath. */
static xmlXPathObject *
lookup_variable (void *data, const xmlChar *name, const xmlChar *uri)
{
  DroverExchange *exchange = ((Evaluation *) data)->exchange;
  DroverValue *header = drover_exchange_get_header (exchange, (const char *) name);
  DroverValue *value = header != NULL ? header : drover_exchange_get_property (exchange, (const char *) name);
  gsize length;
  const guint8 *text = (const guint8 *) drover_value_read_text (value, &length, NULL);
  g_autofree char *valid = g_utf8_make_valid (text != NULL ? (const char *) text : "", -1);

  return xmlXPathNewCString (valid);
}

static void
call_header_function (xmlXPathParserContext *parser, int n_arguments)
{
  g_autoptr (xmlChar) name = n_arguments == 1 ? xmlXPathPopString (parser) : NULL;

  if (name == NULL)
    xmlXPathErr (parser, XPATH_INVALID_ARITY);
  else
    valuePush (parser, lookup_variable (parser->context->userData, name, NULL));
}

static xmlXPathContext *
create_context (DroverXpathLanguage *self, xmlDoc *document, Evaluation *evaluation)
{
  xmlXPathContext *context = xmlXPathNewContext (document);
  GHashTableIter prefixes;
  gpointer prefix, uri;

  context->node = (xmlNode *) document;
  context->error = (xmlStructuredErrorFunc) on_xpath_error;
  context->userData = evaluation;
  context->flags = XML_XPATH_CHECKNS;
  xmlXPathContextSetCache (context, TRUE, -1, 0);
  xmlXPathRegisterVariableLookup (context, lookup_variable, evaluation);
  xmlXPathRegisterFuncLookup (context, xpath_lookup_string_function, NULL);
  xmlXPathRegisterNs (context, BAD_CAST "in", BAD_CAST IN_NAMESPACE);
  xmlXPathRegisterFuncNS (context, BAD_CAST "header", BAD_CAST IN_NAMESPACE, call_header_function);

  g_hash_table_iter_init (&prefixes, self->prefixes);
  while (g_hash_table_iter_next (&prefixes, &prefix, &uri))
    xmlXPathRegisterNs (context, prefix, uri);
  return context;
}

static const char *
get_entry_text (DroverNode *map, const char *name)
{
  for (guint i = 0; drover_node_get_kind (map) == DROVER_NODE_KIND_MAP && i < drover_node_get_length (map); i++)
    if (g_str_equal (drover_node_get_text (drover_node_get_key (map, i)), name))
      return drover_node_get_text (drover_node_get_value (map, i));

  return NULL;
}

static gboolean
compile (DroverLanguage *language, const char *text, GError **error)
{
  DroverXpathLanguage *self = DROVER_XPATH_LANGUAGE (language);
  Evaluation evaluation = { NULL };

  self->text = g_strdup (text);
  for (guint i = 0; self->namespaces != NULL && i < drover_node_get_length (self->namespaces); i++)
    {
      DroverNode *item = drover_node_get_value (self->namespaces, i);
      gboolean is_map = drover_node_get_kind (self->namespaces) == DROVER_NODE_KIND_MAP;
      const char *prefix =
          is_map ? drover_node_get_text (drover_node_get_key (self->namespaces, i)) : get_entry_text (item, "key");
      const char *uri = is_map ? drover_node_get_text (item) : get_entry_text (item, "value");

      if (prefix == NULL || uri == NULL)
        {
          g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_INVALID, "each namespace needs a key and a value");
          return FALSE;
        }
      g_hash_table_insert (self->prefixes, (gpointer) prefix, (gpointer) uri);
    }

  g_autoptr (xmlXPathContext) context = create_context (self, NULL, &evaluation);
  g_autoptr (xmlXPathCompExpr) compiled = xmlXPathCtxtCompile (context, BAD_CAST text);

  return compiled != NULL || set_xpath_error (self, &evaluation, error);
}

/* Appends an element as XML, with the namespace declarations that it uses, and any other node as its text. */
static void
append_node (GString *text, xmlNode *node)
{
  xmlNode *element = node->type == XML_DOCUMENT_NODE ? xmlDocGetRootElement ((xmlDoc *) node) : node;

  if (element == NULL || element->type != XML_ELEMENT_NODE)
    {
      g_autoptr (xmlChar) content = xmlXPathCastNodeToString (node);

      g_string_append (text, (const char *) content);
      return;
    }

  g_autoptr (xmlDoc) standalone = xmlNewDoc (NULL);
  g_autoptr (xmlBuffer) buffer = xmlBufferCreate ();
  xmlNode *copy = xmlDocCopyNode (element, standalone, 1);

  standalone->encoding = xmlCharStrdup ("UTF-8");
  xmlDocSetRootElement (standalone, copy);
  xmlNodeDump (buffer, standalone, copy, 0, 0);
  g_string_append_len (text, (const char *) xmlBufferContent (buffer), xmlBufferLength (buffer));
}

static DroverValue *
convert_nodes (xmlNode **nodes, int count, gboolean as_list)
{
  g_autoptr (GPtrArray) items = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_value_unref);
  g_autoptr (GString) text = g_string_new (NULL);

  for (int i = 0; i < count; i++)
    {
      append_node (text, nodes[i]);
      if (!as_list)
        continue;
      g_ptr_array_add (items, drover_value_new_text (text->str, text->len));
      g_string_truncate (text, 0);
    }

  return as_list ? drover_value_new_list ((DroverValue **) items->pdata, items->len)
                 : drover_value_new_text (text->str, text->len);
}

static DroverValue *
convert_result (DroverXpathLanguage *self, xmlXPathObject *result, DroverLanguageUse use)
{
  int count = result->type == XPATH_NODESET && result->nodesetval != NULL ? result->nodesetval->nodeNr : 0;

  if (use == DROVER_LANGUAGE_USE_CONDITION || self->result_kind == RESULT_BOOLEAN || result->type == XPATH_BOOLEAN)
    return drover_value_new_boolean (xmlXPathCastToBoolean (result));

  if (result->type == XPATH_NODESET && self->result_kind <= RESULT_NODE && use != DROVER_LANGUAGE_USE_SCALAR)
    return convert_nodes (count > 0 ? result->nodesetval->nodeTab : NULL,
                          self->result_kind == RESULT_NODE ? MIN (count, 1) : count, use == DROVER_LANGUAGE_USE_PARTS);

  g_autoptr (xmlChar) text = self->result_kind == RESULT_NUMBER || result->type == XPATH_NUMBER
                                 ? xpath_format_number (xmlXPathCastToNumber (result))
                                 : xmlXPathCastToString (result);

  return drover_value_new_text ((const char *) text, -1);
}

/*
 * Returns the length of an XML declaration that must be skipped, or 0. Text that has been decoded to UTF-8 may still
 * declare its original encoding, and the parser would then decode it again.
 */
static gsize
measure_stale_declaration (DroverValue *input, const char *text, gsize length)
{
  const char *end =
      drover_value_get_charset (input) != NULL && g_str_has_prefix (text, "<?xml ") ? strstr (text, "?>") : NULL;
  g_autofree char *declaration = end != NULL ? g_ascii_strdown (text, end - text) : NULL;

  return end != NULL && strstr (declaration, "encoding") != NULL && strstr (declaration, "utf-8") == NULL
                 && g_utf8_validate_len (text, length, NULL)
             ? end + strlen ("?>") - text
             : 0;
}

static DroverValue *
evaluate (DroverLanguage *language, DroverExchange *exchange, DroverValue *input, DroverLanguageUse use, GError **error)
{
  DroverXpathLanguage *self = DROVER_XPATH_LANGUAGE (language);
  Evaluation evaluation = { exchange };
  XmlLocation error_location = { 1, 1 };
  gsize length;
  const char *text = drover_value_read_text (input, &length, error);

  if (text == NULL)
    return NULL;

  gsize skipped_length = measure_stale_declaration (input, text, length);

  /* Without an input, the expression can still read headers. */
  g_autoptr (xmlDoc) document = input != NULL ? safe_xml_parse ((const guint8 *) text + skipped_length,
                                                                length - skipped_length, NULL, &error_location, error)
                                              : xmlNewDoc (NULL);

  if (document == NULL)
    {
      g_prefix_error (error, "xpath cannot read the message, at %u:%u: ", error_location.line, error_location.column);
      return NULL;
    }

  g_autoptr (xmlXPathContext) context = create_context (self, document, &evaluation);
  g_autoptr (xmlXPathObject) result = xmlXPathEval (BAD_CAST self->text, context);

  if (result != NULL)
    return convert_result (self, result, use);

  set_xpath_error (self, &evaluation, error);
  return NULL;
}

static void
drover_xpath_language_finalize (GObject *object)
{
  DroverXpathLanguage *self = DROVER_XPATH_LANGUAGE (object);

  g_hash_table_unref (self->prefixes);
  g_free (self->text);

  G_OBJECT_CLASS (drover_xpath_language_parent_class)->finalize (object);
}

static void
drover_xpath_language_class_init (DroverXpathLanguageClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_xpath_language_finalize;
  DROVER_LANGUAGE_CLASS (klass)->options = options;
  DROVER_LANGUAGE_CLASS (klass)->compile = compile;
  DROVER_LANGUAGE_CLASS (klass)->evaluate = evaluate;
}

static void
drover_xpath_language_init (DroverXpathLanguage *self)
{
  self->prefixes = g_hash_table_new (g_str_hash, g_str_equal);
}

DROVER_DEFINE_PLUGIN (LANGUAGE, "xpath", "XPath 1.0", drover_xpath_language_get_type, safe_xml_initialize)
