/* The workloads of priority pools. A target implements the functions below, for one pool at a time. */

#pragma once

#include "bench.h"

extern const BenchWorkload priority_workloads[];

/* Creates a pool of @workers threads with an unbounded queue. Every task calls @task with its data. */
void priority_pool_open (int workers, void (*task) (gpointer data));
/* A higher @priority is more urgent. Tasks of equal priority must start in order of submission. */
void priority_pool_submit (int priority, gpointer data);
/* Waits for every task, and frees the pool. */
void priority_pool_close (void);
