#pragma once

#include <drover/drover.h>
#include <libxml/parser.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC (xmlDoc, xmlFreeDoc)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (xmlChar, xmlFree)

typedef struct
{
  guint line;
  guint column;
} XmlLocation;

gboolean safe_xml_initialize (GError **error);
xmlDoc *safe_xml_parse (const guint8 *bytes, gsize length, GArray *locations, XmlLocation *error_location,
                        GError **error);
