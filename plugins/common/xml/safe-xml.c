/*
 * Parses untrusted XML. A DOCTYPE is allowed, but its external DTD is not loaded and it may not declare entities, so a
 * document cannot read files, access the network or cause an entity expansion.
 */

#include "safe-xml.h"

#include <libxml/SAX2.h>
#include <string.h>

#define MAX_ATTRIBUTES 2000
#define MAX_DEPTH 256

typedef struct
{
  GArray *locations; /* of XmlLocation, one for each element; NULL if the caller does not need them */
  XmlLocation error_location;
  GError *error;

  const guint8 *bytes;
  gsize length;
  gsize counted_bytes;  /* the number of bytes whose lines and columns have been counted */
  XmlLocation location; /* of the byte at `counted_bytes` */
} ParseState;

gboolean
safe_xml_initialize (GError **error)
{
  xmlInitParser ();
  return TRUE;
}

/* Only the first error is kept. */
static void
set_parse_error (xmlParserCtxt *parser, int line, int column, const char *message)
{
  ParseState *state = parser->_private;
  g_autofree char *valid = g_utf8_make_valid (message, -1);

  if (state->error != NULL)
    return;

  state->error_location = (XmlLocation){ MAX (line, 1), MAX (column, 1) };
  state->error = g_error_new_literal (DROVER_ERROR, DROVER_ERROR_INVALID, g_strchomp (valid));
}

static void
on_parse_error (void *parser, const xmlError *error)
{
  /* A namespace name is only compared, so it need not be a valid URI. */
  if (error->level >= XML_ERR_ERROR && error->code != XML_WAR_NS_URI && error->code != XML_WAR_NS_URI_RELATIVE)
    set_parse_error (parser, error->line, error->int2,
                     error->message != NULL ? error->message : "the document is not well-formed XML");
}

static void
on_entity_declaration (void *parser, const xmlChar *name, int type, const xmlChar *public_id, const xmlChar *system_id,
                       xmlChar *content)
{
  set_parse_error (parser, xmlSAX2GetLineNumber (parser), xmlSAX2GetColumnNumber (parser),
                   "a DOCTYPE may declare no entity");
  xmlStopParser (parser);
}

/* XML_PARSE_HUGE allows text nodes above 10 MB, but also lifts the limit on depth, which recursive code relies on. */
static void
on_start_element (void *data, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri, int n_namespaces,
                  const xmlChar **namespaces, int n_attributes, int n_defaulted, const xmlChar **attributes)
{
  xmlParserCtxt *parser = data;

  if (parser->nodeNr < MAX_DEPTH)
    {
      xmlSAX2StartElementNs (parser, name, prefix, uri, n_namespaces, namespaces, n_attributes, n_defaulted,
                             attributes);
      return;
    }

  set_parse_error (parser, xmlSAX2GetLineNumber (parser), xmlSAX2GetColumnNumber (parser),
                   "elements are nested more than " G_STRINGIFY (MAX_DEPTH) " levels deep");
  xmlStopParser (parser);
}

/* Records the element's location. The parser is at the end of the start tag, so the preceding "<" begins that tag. */
static void
on_start_located_element (void *data, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri, int n_namespaces,
                          const xmlChar **namespaces, int n_attributes, int n_defaulted, const xmlChar **attributes)
{
  xmlParserCtxt *parser = data;
  ParseState *state = parser->_private;
  const guint8 *tag_start = memrchr (state->bytes, '<', CLAMP (xmlByteConsumed (parser), 0, (long) state->length));
  xmlNode *parent = parser->node;

  for (; tag_start != NULL && state->bytes + state->counted_bytes < tag_start; state->counted_bytes++)
    if (state->bytes[state->counted_bytes] == '\n')
      state->location = (XmlLocation){ state->location.line + 1, 1 };
    else
      state->location.column += (state->bytes[state->counted_bytes] & 0xc0) != 0x80;

  on_start_element (parser, name, prefix, uri, n_namespaces, namespaces, n_attributes, n_defaulted, attributes);
  if (parser->node != NULL && parser->node != parent)
    parser->node->_private = GUINT_TO_POINTER (state->locations->len);
  g_array_append_val (state->locations, state->location);
}

/*
 * Whether a tag has more than MAX_ATTRIBUTES attributes. This runs before parsing, because libxml2 checks a tag for
 * duplicate attributes in quadratic time before any callback. An attribute value cannot contain "<", so only a run of
 * more than MAX_ATTRIBUTES bytes without one needs its quoted values counted.
 */
static gboolean
exceeds_attribute_limit (const guint8 *bytes, gsize length)
{
  const guint8 *end = bytes + length;

  for (const guint8 *cursor = memchr (bytes, '<', length); cursor != NULL;)
    {
      const guint8 *last_nearby_tag = memrchr (cursor + 1, '<', MIN (end - cursor - 1, MAX_ATTRIBUTES));
      const guint8 *next_tag = last_nearby_tag != NULL ? last_nearby_tag : memchr (cursor + 1, '<', end - cursor - 1);
      const guint8 *tag_end = next_tag != NULL ? next_tag : end;
      gboolean can_exceed_limit = tag_end - cursor > MAX_ATTRIBUTES && cursor[1] != '!' && cursor[1] != '?';
      guint value_count = 0;

      for (guint8 quote = 0; can_exceed_limit && cursor < tag_end && (quote != 0 || *cursor != '>'); cursor++)
        if (quote == 0 ? *cursor == '"' || *cursor == '\'' : *cursor == quote)
          {
            value_count += quote == 0;
            quote ^= *cursor;
          }

      if (value_count > MAX_ATTRIBUTES)
        return TRUE;
      cursor = next_tag;
    }

  return FALSE;
}

/*
 * The caller must not modify the returned tree. If @locations is not NULL, the XmlLocation of each element is appended
 * to it, and the element's `_private` is the index of that entry. On failure, @error_location is set.
 */
xmlDoc *
safe_xml_parse (const guint8 *bytes, gsize length, GArray *locations, XmlLocation *error_location, GError **error)
{
  ParseState state = { locations, .bytes = bytes, .length = length, .location = { 1, 1 } };
  xmlParserCtxt *parser = xmlNewParserCtxt ();
  g_autoptr (xmlDoc) document = NULL;

  parser->_private = &state;
  parser->sax->serror = (xmlStructuredErrorFunc) on_parse_error;
  parser->sax->entityDecl = on_entity_declaration;
  parser->sax->externalSubset = NULL;
  parser->sax->startElementNs = locations != NULL ? on_start_located_element : on_start_element;

  if (length > 0 && exceeds_attribute_limit (bytes, length))
    set_parse_error (parser, 1, 1, "an element has more than " G_STRINGIFY (MAX_ATTRIBUTES) " attributes");
  else if (length > 0 && length <= G_MAXINT)
    document = xmlCtxtReadMemory (parser, (const char *) bytes, (int) length, NULL, NULL,
                                  XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_COMPACT | XML_PARSE_HUGE);
  if (document == NULL)
    set_parse_error (parser, 1, 1, length == 0 ? "the document is empty" : "the document is too large");
  xmlFreeParserCtxt (parser);

  if (state.error == NULL)
    return g_steal_pointer (&document);

  *error_location = state.error_location;
  g_propagate_error (error, state.error);
  return NULL;
}
