/* The thread pool workloads, shared by all pool targets. A target implements pool_open() and the functions after it,
 * for one pool at a time. */

#pragma once

#include "bench.h"

G_BEGIN_DECLS

typedef void (*PoolTask) (gpointer data);

extern const BenchWorkload pool_workloads[];

/* Submits empty tasks to the open pool from @request's producers. Returns nanoseconds per task. */
double pool_measure_flood (const BenchRequest *request);

/* Creates a pool of @workers threads with an unbounded queue. Every task calls @task. */
void pool_open (int workers, PoolTask task);
/* Called from any thread. @data is never NULL. */
void pool_submit (gpointer data);
/* Submits a task and waits for it. */
void pool_call (gpointer data);
/* Called on each external thread after its last pool_submit(). */
void pool_flush (void);
/* Waits for every task, and frees the pool. */
void pool_close (void);

G_END_DECLS
