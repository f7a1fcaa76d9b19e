#pragma once

#include "node-private.h"

char *drover_resource_resolve_path (DroverNode *location, const char *resource);
GBytes *drover_resource_read (const char *path, GError **error);
