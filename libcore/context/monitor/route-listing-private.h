/* Lists a context's routes, and the endpoints that their steps send to. */

#pragma once

#include "route/compiler/step-private.h"
#include "route/engine/engine-private.h"

GPtrArray *drover_list_all_routes (DroverController *controller, DroverEngine *engine);
char *drover_step_dup_target_uri (DroverStep *step);
