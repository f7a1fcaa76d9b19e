/* The input of the adaptive pool's controllers. */

#pragma once

#include <glib.h>

/* A pool's totals at one moment. None ever decreases. Times are in microseconds. */
typedef struct
{
  gint64 time;
  guint64 submitted_count, started_count, finished_count;

  /* Each of the pool's threads reports these between tasks, so they lag. */
  gint64 thread_time;    /* for which it has existed */
  gint64 cpu_time;       /* for which it has run */
  gint64 run_queue_time; /* for which it has waited for a CPU */

  gint64 process_cpu_time; /* of all threads of the process, including tasks that have not finished */
} PoolSample;

static inline guint64
pool_sample_get_queue_length (const PoolSample *self)
{
  return self->submitted_count - self->started_count;
}
