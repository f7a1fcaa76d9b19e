/* The priority queue of a pool's timers. */

#pragma once

#include "executor/future/future-private.h"

constexpr guint32 TIMER_NOT_IN_HEAP = G_MAXUINT32;

typedef struct
{
  gint64 due_time_ns;   /* nanoseconds, so that timers scheduled in succession with one delay keep their order */
  DroverFuture *future; /* NULL once it is removed */
} DroverTimer;

/* A min-heap in which each future stores its own index, in `timer_index`. Zero it to initialize it.
 *
 * Most timers are timeouts that get cancelled. So a removal only leaves a tombstone, and touches no other future.
 * Tombstones are dropped when they reach the top, or all at once when they are over three quarters of the entries. */
typedef struct
{
  DroverTimer *timers;
  guint count; /* including tombstones */
  guint tombstone_count;
  guint capacity;
} DroverTimerHeap;

void drover_timer_heap_insert (DroverTimerHeap *self, gint64 due_time_ns, DroverFuture *future);
void drover_timer_heap_remove (DroverTimerHeap *self, DroverFuture *future);

/* Returns the earliest timer, or NULL. */
const DroverTimer *drover_timer_heap_peek (DroverTimerHeap *self);
