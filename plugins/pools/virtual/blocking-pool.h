/* The kernel threads that run blocking calls for virtual threads. They start on demand, and exit when idle. */

#pragma once

#include <drover/drover.h>

typedef struct _BlockingPool BlockingPool;

BlockingPool *blocking_pool_new (guint max_threads, gint64 keep_alive);
void blocking_pool_free (BlockingPool *self);

/* Runs @func on a thread of the pool, and parks the caller until it has returned. */
void blocking_pool_call (BlockingPool *self, DroverTaskFunc func, gpointer data);

/* Stops and joins the threads. No call may be pending. */
void blocking_pool_join (BlockingPool *self);
