/* Option name matching and value parsing. */

#pragma once

#include <drover/config/drover-option.h>

const char *drover_name_skip_prefix (const char *name, const char *prefix);
gboolean drover_name_equal (const char *left, const char *right);
int drover_name_find (const char *name, const char *names);

gboolean drover_parse_boolean (const char *text, gboolean *value, GError **error);
gboolean drover_parse_integer (const char *text, gint64 minimum, gint64 maximum, gint64 *value, GError **error);
gboolean drover_parse_duration (const char *text, gint64 *microseconds, GError **error);
gboolean drover_has_duration_unit (const char *text);
gboolean drover_parse_choice (const char *text, const char *choices, int *index, GError **error);
