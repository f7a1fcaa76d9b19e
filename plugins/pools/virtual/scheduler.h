/* The scheduler: owns the carriers that all pools of a factory share, and decides which carrier starts which task. */

#pragma once

#include "../common/fifo.h"
#include "blocking-pool.h"
#include "stack-pool.h"

#include <internal/atomic.h>

typedef struct _Carrier Carrier;
typedef struct _Monitor Monitor;

/* The factory's properties of the same names. */
typedef struct
{
  guint carriers;
  guint spare_carriers;
  guint blocking_threads;
  gsize stack_size;
  gint64 hold_warning; /* in microseconds */
  gint64 keep_alive;   /* in microseconds */
} SchedulerSettings;

/* One pool's tasks that have not started. */
typedef struct
{
  DroverRunner *runner;  /* constant; the source is embedded in it */
  Fifo *tasks;           /* constant */
  atomic_bool is_listed; /* it is in `sources`; written under the scheduler's lock; sequentially consistent */
  GList link;            /* guarded by the scheduler's lock */
} TaskSource;

/* The source that a carrier is popping from. It holds a reference to the source's runner. */
typedef struct
{
  TaskSource *source;
  FifoCursor cursor;
  guint pop_count;
} SourceCursor;

/* In order of increasing idleness. */
typedef enum
{
  ACTIVITY_BUSY,
  ACTIVITY_SEARCHING, /* awake with no work, or being woken */
  ACTIVITY_SLEEPING,
} CarrierActivity;

/* The part of a carrier's state that the scheduler and the monitor use. */
typedef struct
{
  Carrier *carrier;                 /* constant; it outlives its thread */
  _Atomic CarrierActivity activity; /* sequentially consistent; changes to and from sleeping only under the lock */
  atomic_bool is_enabled;           /* it may start tasks; written under the lock, and cleared only while it sleeps */

  /* Relaxed, and written only by the carrier. */
  atomic_uint fiber_count;            /* its fibers that have a task */
  _Atomic guint64 chained_task_count; /* the tasks that it started directly after another ended on the same fiber */
  atomic_bool is_out_of_stacks;
} CarrierState;

/* The sum of `chained_task_count` over the carriers with a lower index than the sampling one, at `time`. */
typedef struct
{
  guint64 chained_task_count;
  gint64 time;
} ThroughputSample;

typedef struct
{
  /* Constant. */
  SchedulerSettings settings;
  gboolean has_multiple_cpus;
  StackPool *stacks;
  BlockingPool *blocking_pool;
  Monitor *monitor;
  CarrierState **carrier_states; /* the regular carriers, then the spares */

  /* Sequentially consistent. They count enabled carriers only. */
  atomic_uint searching_count;
  atomic_uint sleeping_count;

  atomic_uint carrier_count; /* the filled entries of `carrier_states`; stored with release, by one thread */
  atomic_uint source_count;  /* the length of `sources` */

  guint pool_count; /* guarded by the factory's lock */

  GMutex lock;                    /* guards the fields below */
  GQueue sources;                 /* the sources that may have a task */
  GHashTable *registered_sources; /* the sources of all pools that have not stopped */
} Scheduler;

/* Starts the carriers and the monitor. */
Scheduler *scheduler_new (const SchedulerSettings *settings, GError **error);
Scheduler *scheduler_ref (Scheduler *self);
void scheduler_unref (Scheduler *self);

/* For the pools. */
void scheduler_register_source (Scheduler *self, TaskSource *source);
/* Call after each push to @source. */
void scheduler_notify_task (Scheduler *self, TaskSource *source);
void scheduler_unregister_source (Scheduler *self, TaskSource *source);

/* For the carriers. */
DroverPop scheduler_pop_task (Scheduler *self, CarrierState *state, SourceCursor *source_cursor, DroverTask *task);
void source_cursor_clear (SourceCursor *source_cursor);
/* Returns whether, since @sample, the carriers before @state have completed tasks so fast that another consumer would
 * only slow them. Updates @sample. */
gboolean scheduler_is_carrier_redundant (Scheduler *self, const CarrierState *state, ThroughputSample *sample,
                                         gint64 now);
void scheduler_begin_search (Scheduler *self, CarrierState *state);
void scheduler_end_search (Scheduler *self, CarrierState *state);
/* Returns whether a task may be pending that no other carrier will start. */
gboolean scheduler_begin_sleep (Scheduler *self, CarrierState *state);
void scheduler_end_sleep (Scheduler *self, CarrierState *state);

/* For the monitor. */
/* @source may have been freed, in which case this returns NULL. */
char *scheduler_dup_pool_name (Scheduler *self, TaskSource *source);
/* Returns whether a task is pending while every enabled carrier is busy. */
gboolean scheduler_is_saturated (Scheduler *self);
void scheduler_enable_carrier (Scheduler *self, CarrierState *state);
/* Fails unless the carrier sleeps and no task is pending. */
gboolean scheduler_try_disable_carrier (Scheduler *self, CarrierState *state);
