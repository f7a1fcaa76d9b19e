/* Shared by the C and C++ benchmark targets: the request protocol, the clocks and the task counter. */

#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef struct
{
  gint64 count;
  int workers;
  int producers;
} BenchRequest;

typedef struct
{
  const char *name;
  /* Runs one round and returns the measurement. It must count each task with bench_add_completed(). */
  double (*run) (const BenchRequest *request);
} BenchWorkload;

/* Prints @version, then serves requests until standard input ends. @workloads and @extra_workloads each end with a NULL
 * name, and @extra_workloads may be NULL. Returns the exit status. */
int bench_serve (const char *version, const BenchWorkload *workloads, const BenchWorkload *extra_workloads);

/* Adds to a per-thread counter, so that counting costs every target about a nanosecond and causes no contention. */
void bench_add_completed (gint64 tasks);
gint64 bench_get_completed (void);
void bench_wait_for_completed (gint64 count);

gint64 bench_get_time (void);     /* ns, monotonic */
gint64 bench_get_cpu_time (void); /* ns, of the whole process */

/* Returns a field of /proc/self/status, such as "VmRSS", in bytes. */
gint64 bench_read_memory (const char *field);

/* Aborts with the message of @error unless @ok. */
void bench_check (gboolean ok, GError *const *error);

G_END_DECLS
