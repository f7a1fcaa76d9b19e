#pragma once

#include <drover/executor/drover-task.h>

G_BEGIN_DECLS

#ifndef __GI_SCANNER__

DROVER_AVAILABLE_IN_0_1
gpointer drover_run_blocking (DroverCallFunc func, gpointer data, GError **error);
DROVER_AVAILABLE_IN_0_1
GIOCondition drover_wait_for_fd (int fd, GIOCondition condition, gint64 timeout, GCancellable *cancellable,
                                 GError **error);

#endif

G_END_DECLS
