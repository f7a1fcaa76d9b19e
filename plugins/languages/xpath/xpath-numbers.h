#pragma once

#include <libxml/xpath.h>

xmlChar *xpath_format_number (double number);
xmlXPathFunction xpath_lookup_string_function (void *data, const xmlChar *name, const xmlChar *uri);
