/* The thread pool of a step that has one. */

#pragma once

#include "message/routing-hooks-private.h"

#include <drover/config/drover-node.h>
#include <drover/executor/drover-executor.h>
#include <drover/executor/drover-thread-pool-profile.h>

/* The step's `compile` sets the first four fields, and step-pool.c the rest. */
typedef struct
{
  const char *name;                 /* NULL if the step has no pool */
  DroverNode *reference;            /* the name of a registered pool or of a profile */
  DroverThreadPoolProfile *profile; /* used if there is no `reference` */
  int max_concurrency;              /* the limit to apply if the pool has virtual threads, or 0 */
  DroverExecutor *_Atomic executor;
  gboolean is_owned; /* the step created `executor`, and did not find it in the registry */
} DroverStepPool;

gboolean drover_step_check_pool (DroverStep *self, GError **errors);
gboolean drover_step_start_pool (DroverStep *self, GError **error);
void drover_step_shut_down_pool (DroverStep *self);
