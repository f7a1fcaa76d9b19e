/* The functions of DroverWorkCounter that only libcore uses. */

#pragma once

#include <drover/lifecycle/drover-work-counter.h>

/* @is_continuation: the work continues work that was accepted earlier, so a suspended counter accepts it too. */
DroverWork *drover_work_counter_admit (DroverWorkCounter *self, const char *description, gboolean is_continuation,
                                       GError **error);
gboolean drover_work_is_in_flight (DroverWork *self);
