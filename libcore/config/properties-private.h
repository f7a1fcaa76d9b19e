#pragma once

#include "node-private.h"

DroverNode *drover_properties_read (GBytes *content, DroverNode *location, GError **error);
