#pragma once

#include "../../common/xml/safe-xml.h"

typedef struct
{
  DroverNode *origin; /* gives the new nodes their file name */
  GArray *locations;  /* of XmlLocation, indexed by each element's `_private` */
  GError **errors;
  gboolean failed;
} XmlReader;

#define FOR_EACH_CHILD(child, element)                                                                                 \
  for (xmlNode * (child) = xmlFirstElementChild (element); (child) != NULL; (child) = xmlNextElementSibling (child))

/* Whether the element's name, without its prefix, is one of the space-separated @names. */
gboolean has_name_in (xmlNode *element, const char *names);
DroverNode *create_node (XmlReader *reader, xmlNode *element, DroverNodeKind kind, const char *text);
void add_entry (XmlReader *reader, xmlNode *element, DroverNode *map, const char *key, DroverNode *value);
void add_text_entry (XmlReader *reader, xmlNode *element, DroverNode *map, const char *key, const char *text);
DroverNode *wrap_in_map (XmlReader *reader, xmlNode *element, const char *key, DroverNode *value);
void report_error (XmlReader *reader, xmlNode *element, const char *message);
DroverNode *read_attributes (XmlReader *reader, xmlNode *element, const char *excluded_attributes);
DroverNode *read_element (XmlReader *reader, xmlNode *element, const char *excluded_attributes);
