/* The conformance suite that every pool factory must pass. It knows a factory only by its name and its capabilities. */

#pragma once

#include "pool-support.h"

/* The optional behaviour of a factory, as given with --traits. */
typedef enum
{
  CAPABILITY_QUEUES = 1 << 0,           /* pool-size tasks run concurrently, and up to max-queue-size are queued */
  CAPABILITY_ORDERED = 1 << 1,          /* queued tasks start in FIFO order */
  CAPABILITY_GROWS = 1 << 2,            /* the pool grows to max-pool-size */
  CAPABILITY_TIMES_OUT = 1 << 3,        /* idle threads exit */
  CAPABILITY_HELPS = 1 << 4,            /* a task can wait for another task of its pool even if no thread is free */
  CAPABILITY_EXTERNAL_THREADS = 1 << 5, /* another runtime starts, reuses and ends the threads */
} Capabilities;

typedef struct
{
  const char *name;
  Capabilities capabilities;
} Factory;

/* Each test case gets a new manager that uses `factory`. The manager is drained after the test case. */
typedef struct
{
  const Factory *factory;
  DroverExecutorManager *manager;
  DroverExecutor *pool; /* set by the test case */
  Latch release_latch;  /* counted down by release_blocking_tasks () */
  Probe blocker;        /* for blocking tasks, which wait for `release_latch` */
  Probe probe;          /* for tasks that return immediately */
} Fixture;

typedef struct
{
  const char *name;
  void (*run) (Fixture *fixture);
  Capabilities required_capabilities;
  Capabilities excluded_capabilities;
} TestCase;

/* Each array ends with an entry whose name is NULL. */
extern const TestCase task_test_cases[], policy_test_cases[], size_test_cases[], future_test_cases[],
    timer_test_cases[], shutdown_test_cases[], option_test_cases[], local_test_cases[], accounting_test_cases[],
    fault_test_cases[], stress_test_cases[];

/* Registers the test cases that apply to @factory, under /NAME/. */
void conformance_add_tests (const Factory *factory);

/* Sets `fixture->pool` to a pool of @thread_count threads with an unbounded queue. */
void create_fixed_size_pool (Fixture *fixture, int thread_count);

/* Submits @thread_count more blocking tasks, and waits until all of them are running. */
void start_blocking_tasks (Fixture *fixture, int thread_count);

/* Sets `fixture->pool` to a small pool that is full of blocking tasks. Returns how many tasks it accepted. */
int create_full_pool (Fixture *fixture, DroverRejectedPolicy policy);

void release_blocking_tasks (Fixture *fixture);

/* Expands to the profile properties for a keep-alive time. */
#define KEEP_ALIVE_MILLISECONDS(time) "keep-alive-time", (gint64) (time), "time-unit", DROVER_TIME_UNIT_MILLISECONDS
