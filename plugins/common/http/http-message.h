#pragma once

#include "../header-filter.h"

/* Rules for headers, paths and charsets that the HTTP server and client share. */

typedef enum
{
  HTTP_REQUEST = 1 << 0,
  HTTP_REPLY = 1 << 1,
} HttpDirection;

typedef void (*HttpHeaderFunc) (const char *name, const char *value, gpointer data);

gboolean http_is_token (const char *text);
gboolean http_path_has_traversal (const char *path, gsize length);
DroverHeaderKind http_header_classify (const char *name);
DroverValue *http_header_append_value (DroverValue *previous, DroverValue *value);
void http_headers_foreach (DroverExchange *exchange, HttpDirection direction, HttpHeaderFunc func, gpointer data);

/* http-charset.c */
const char *http_type_find_charset (const char *type, gsize *length);
char *http_type_dup_non_utf8_charset (const char *type);
DroverValue *http_body_decode (const GByteArray *content, const char *type);
DroverValue *http_body_encode (DroverValue *body, const char *type, char **corrected_type);
