#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

DROVER_AVAILABLE_IN_0_1
gboolean drover_name_is_secret (const char *name, gsize length);
DROVER_AVAILABLE_IN_0_1
char *drover_uri_mask (const char *uri);

G_END_DECLS
