/* A FIFO queue that measures the workers that consume it. */

#pragma once

#include "pool-sample.h"

#include <drover/drover.h>

typedef struct _MeteredQueue MeteredQueue;

/* Creates a runner whose kernel threads consume a new queue. The runner owns *@queue. */
DroverRunner *metered_queue_create_runner (MeteredQueue **queue);

/* Reads the totals of a pool that has @thread_count threads. Calls must not overlap. */
PoolSample metered_queue_take_sample (MeteredQueue *self, guint thread_count);
