/* Counts how often a part of a redelivered message has failed while other parts succeeded. Any thread may use it. */

#pragma once

#include "message/exchange-private.h"
#include "route/engine/engine-private.h"

DroverPartFailures *drover_part_failures_new (void);
void drover_part_failures_free (DroverPartFailures *self);
void drover_part_failures_end_attempt (DroverPartFailures *self, DroverUnitOfWork *unit_of_work, gboolean is_counted);

gboolean drover_exchange_count_part_failure (DroverExchange *part);
