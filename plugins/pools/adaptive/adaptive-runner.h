#pragma once

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (DroverAdaptiveRunner, drover_adaptive_runner, DROVER, ADAPTIVE_RUNNER, DroverRunnerDecorator)

/* @target_queue_delay is in microseconds; 0 for none. */
DroverRunner *drover_adaptive_runner_new (gint64 target_queue_delay);
