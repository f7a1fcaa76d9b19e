#pragma once

#include <drover/drover.h>

/* Creates a runner whose kernel threads consume a PriorityQueue. @starvation_timeout is in microseconds. */
DroverRunner *priority_runner_new (gint64 starvation_timeout);
