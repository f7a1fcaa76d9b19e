/* A single-threaded priority queue of tasks that starves none. It reads no clock. */

#pragma once

#include <drover/drover.h>

typedef struct _PriorityQueue PriorityQueue;

/* While the oldest task is overdue, it is the result of one pop in this many. */
constexpr guint POPS_PER_OVERDUE_TASK = 4;

/* A task is overdue once it has been queued for @starvation_timeout, in the unit of the `now` arguments. */
PriorityQueue *priority_queue_new (gint64 starvation_timeout);

/* The queue must be empty. */
void priority_queue_free (PriorityQueue *self);

/* @deadline is negative for none. @now must not decrease. */
void priority_queue_push (PriorityQueue *self, const DroverTask *task, int priority, gint64 deadline, gint64 now);

/* Takes an overdue task, or else the first by highest priority, then earliest deadline, then order of arrival. Returns
 * FALSE if the queue is empty. */
gboolean priority_queue_pop (PriorityQueue *self, gint64 now, DroverTask *task);

/* Frees most of the memory that is kept for reuse. */
void priority_queue_trim (PriorityQueue *self);
