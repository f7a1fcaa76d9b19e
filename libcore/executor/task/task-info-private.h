/* Creates the entries of a dump. */

#pragma once

#include <drover/executor/drover-task-info.h>

/* @name, @wait_reason and @wait_object may be NULL. The strings are copied. */
[[nodiscard]] DroverTaskInfo *drover_task_info_new (const char *pool_name, const char *name, gconstpointer func,
                                                    gint64 start_time_ns, const char *wait_reason,
                                                    gconstpointer wait_object);
