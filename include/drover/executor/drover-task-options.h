#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverSubmitMode:
 * @DROVER_SUBMIT_MODE_POLICY: the pool's rejection handler or policy applies, so the call may block or run the task
 * @DROVER_SUBMIT_MODE_TRY: the call fails with %DROVER_ERROR_REJECTED
 * @DROVER_SUBMIT_MODE_ENQUEUE: the task waits in the pool's backlog, which the caller is responsible for bounding
 *
 * What a submission does if the pool is full. The last two never block, and never run the task on the caller.
 *
 * Since: 0.2
 */
typedef enum
{
  DROVER_SUBMIT_MODE_POLICY,
  DROVER_SUBMIT_MODE_TRY,
  DROVER_SUBMIT_MODE_ENQUEUE,
} DroverSubmitMode;

typedef struct _DroverTaskOptions DroverTaskOptions;

#define DROVER_TYPE_TASK_OPTIONS (drover_task_options_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_task_options_get_type (void);

DROVER_AVAILABLE_IN_0_2
DroverTaskOptions *drover_task_options_new (void);
DROVER_AVAILABLE_IN_0_2
DroverTaskOptions *drover_task_options_copy (const DroverTaskOptions *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_options_free (DroverTaskOptions *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverTaskOptions, drover_task_options_free)

DROVER_AVAILABLE_IN_0_2
void drover_task_options_set_name (DroverTaskOptions *self, const char *name);
DROVER_AVAILABLE_IN_0_2
const char *drover_task_options_get_name (const DroverTaskOptions *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_options_set_priority (DroverTaskOptions *self, int priority);
DROVER_AVAILABLE_IN_0_2
int drover_task_options_get_priority (const DroverTaskOptions *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_options_set_deadline (DroverTaskOptions *self, gint64 deadline);
DROVER_AVAILABLE_IN_0_2
gint64 drover_task_options_get_deadline (const DroverTaskOptions *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_options_set_key (DroverTaskOptions *self, const char *key);
DROVER_AVAILABLE_IN_0_2
const char *drover_task_options_get_key (const DroverTaskOptions *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_options_set_submit_mode (DroverTaskOptions *self, DroverSubmitMode mode);
DROVER_AVAILABLE_IN_0_2
DroverSubmitMode drover_task_options_get_submit_mode (const DroverTaskOptions *self);

G_END_DECLS
