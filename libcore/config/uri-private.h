#pragma once

#include <drover/config/drover-uri.h>

gboolean drover_uri_split (const char *uri, char **scheme, char **path, GPtrArray *parameters, GError **error);
