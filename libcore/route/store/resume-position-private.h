/* The position of an exchange in its routes, in a form that outlives the process. It is a list value. */

#pragma once

#include "route/compiler/step-private.h"
#include "route/engine/engine-private.h"

typedef enum
{
  DROVER_POSITION_UNCHANGED,
  DROVER_POSITION_CHANGED, /* one of its steps, or a step before that, has another definition now */
  DROVER_POSITION_MISSING, /* one of its routes does not exist */
} DroverPositionMatch;

DroverValue *drover_position_new_at_start (DroverRoute *route);
DroverValue *drover_position_new_at_step (DroverStep *step);
DroverValue *drover_exchange_capture_position (DroverExchange *root, DroverExchange **snapshot);
void drover_exchange_record_failure_position (DroverExchange *root);

gboolean drover_position_is_valid (DroverValue *position);
gboolean drover_position_is_exact (DroverValue *position);
const char *drover_position_get_route_id (DroverValue *position);
const char *drover_position_get_step_id (DroverValue *position);
DroverPositionMatch drover_position_match (DroverValue *position, DroverEngine *engine);
DroverStep *drover_position_find_stateful_step (DroverValue *position, DroverRoute *route, gboolean allows_changes);

void drover_resume_step_init (DroverStep *step, DroverRoute *route);
