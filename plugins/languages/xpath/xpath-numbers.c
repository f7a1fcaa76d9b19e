/* Converts numbers to strings as XPath 1.0, section 4.2 requires. libxml2 uses an exponent, and only 15 digits. */

#include "xpath-numbers.h"

#include <glib.h>
#include <libxml/xpathInternals.h>
#include <math.h>
#include <string.h>

/* Returns the shortest decimal notation, with no exponent, that identifies @number. Free it with xmlFree (). */
xmlChar *
xpath_format_number (double number)
{
  static const char *const formats[] = { "%.14e", "%.15e", "%.16e" };
  char scientific[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isfinite (number) || fpclassify (number) == FP_ZERO)
    return xmlXPathCastNumberToString (number);

  for (gsize i = 0; i < G_N_ELEMENTS (formats); i++)
    if (g_ascii_strtod (g_ascii_formatd (scientific, sizeof scientific, formats[i], fabs (number)), NULL)
        == fabs (number))
      break;

  const char *exponent = strchr (scientific, 'e');
  gint64 integer_length = g_ascii_strtoll (exponent + 1, NULL, 10) + 1;
  g_autoptr (GString) digits = g_string_erase (g_string_new_len (scientific, exponent - scientific), 1, 1);

  while (digits->str[digits->len - 1] == '0')
    g_string_truncate (digits, digits->len - 1);
  for (; integer_length < 1; integer_length++)
    g_string_prepend_c (digits, '0');
  while ((gint64) digits->len < integer_length)
    g_string_append_c (digits, '0');
  if ((gint64) digits->len > integer_length)
    g_string_insert_c (digits, integer_length, '.');

  return xmlCharStrdup (g_string_prepend (digits, number < 0 ? "-" : "")->str);
}

typedef struct
{
  const char *name;
  xmlXPathFunction function;
  int string_count; /* how many of the leading arguments are strings */
} StringFunction;

static const StringFunction string_functions[] = {
  { "string", xmlXPathStringFunction, 1 },
  { "concat", xmlXPathConcatFunction, G_MAXINT },
  { "starts-with", xmlXPathStartsWithFunction, 2 },
  { "contains", xmlXPathContainsFunction, 2 },
  { "substring-before", xmlXPathSubstringBeforeFunction, 2 },
  { "substring-after", xmlXPathSubstringAfterFunction, 2 },
  { "substring", xmlXPathSubstringFunction, 1 },
  { "string-length", xmlXPathStringLengthFunction, 1 },
  { "normalize-space", xmlXPathNormalizeFunction, 1 },
  { "translate", xmlXPathTranslateFunction, 3 },
};

static const StringFunction *
find_string_function (const xmlChar *name)
{
  for (gsize i = 0; i < G_N_ELEMENTS (string_functions); i++)
    if (xmlStrEqual (name, BAD_CAST string_functions[i].name))
      return &string_functions[i];

  return NULL;
}

/* Converts the numeric arguments that the function takes as strings, and calls libxml2's implementation. */
static void
call_string_function (xmlXPathParserContext *parser, int argument_count)
{
  const StringFunction *function = find_string_function (parser->context->function);

  for (int i = 0; i < MIN (argument_count, function->string_count) && argument_count <= parser->valueNr; i++)
    {
      xmlXPathObject *argument = parser->valueTab[parser->valueNr - argument_count + i];

      if (argument->type == XPATH_NUMBER)
        *argument = (xmlXPathObject){ .type = XPATH_STRING, .stringval = xpath_format_number (argument->floatval) };
    }

  function->function (parser, argument_count);
}

/* An xmlXPathFuncLookupFunc. Returns NULL for the functions that libxml2 should look up itself. */
xmlXPathFunction
xpath_lookup_string_function (void *data, const xmlChar *name, const xmlChar *uri)
{
  return uri == NULL && find_string_function (name) != NULL ? call_string_function : NULL;
}
