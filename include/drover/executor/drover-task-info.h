#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

typedef struct _DroverTaskInfo DroverTaskInfo;

#define DROVER_TYPE_TASK_INFO (drover_task_info_get_type ())
DROVER_AVAILABLE_IN_0_2
GType drover_task_info_get_type (void);

DROVER_AVAILABLE_IN_0_2
DroverTaskInfo *drover_task_info_ref (DroverTaskInfo *self);
DROVER_AVAILABLE_IN_0_2
void drover_task_info_unref (DroverTaskInfo *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverTaskInfo, drover_task_info_unref)

DROVER_AVAILABLE_IN_0_2
const char *drover_task_info_get_pool_name (DroverTaskInfo *self);
DROVER_AVAILABLE_IN_0_2
const char *drover_task_info_get_name (DroverTaskInfo *self);
DROVER_AVAILABLE_IN_0_2
char *drover_task_info_dup_function_name (DroverTaskInfo *self);
DROVER_AVAILABLE_IN_0_2
gint64 drover_task_info_get_age (DroverTaskInfo *self);
DROVER_AVAILABLE_IN_0_2
const char *drover_task_info_get_wait_reason (DroverTaskInfo *self);
DROVER_AVAILABLE_IN_0_2
char *drover_task_info_describe (DroverTaskInfo *self);

G_END_DECLS
