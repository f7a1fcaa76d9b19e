/* What a pool calls in this directory, besides its runner's methods. */

#pragma once

#include <drover/executor/drover-runner.h>

typedef struct _DroverWorker DroverWorker;

/* runner.c */
void drover_runner_set_executor (DroverRunner *self, DroverExecutor *executor);
DroverExecutor *drover_runner_get_executor (DroverRunner *self);

/* Like drover_runner_start_thread (), for a thread that runs no task, so the factory's thread hooks are not called. */
gboolean drover_runner_start_service_thread (DroverRunner *self, DroverTaskFunc func, gpointer data, GError **error);
