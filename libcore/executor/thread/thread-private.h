/* The per-thread record, for kernel threads and virtual threads alike. */

#pragma once

#include "base/platform-private.h"

#include <drover/executor/drover-thread.h>

typedef struct _DroverTaskLocals DroverTaskLocals;
typedef struct _DroverTaskScope DroverTaskScope;

/* The threads of one pool, and the strings from which their names are built. Embedded in the pool, and constant. */
typedef struct
{
  char *name;
  char *name_pattern;
  char *context_name;
} DroverThreadGroup;

/* Only the thread itself accesses a field, unless its comment says otherwise. task-sampler.c may copy any field. */
struct _DroverThread
{
  const DroverThreadOps *ops;     /* constant; NULL for a kernel thread */
  DroverTaskScope *scope;         /* of the innermost running task; or NULL */
  const DroverThreadGroup *group; /* of the pool after which the thread is named; or NULL */
  gpointer worker;                /* its DroverWorker, if that has a local queue; or NULL. See DroverFutureHelper. */
  const char *label;
  DroverTaskLocals *locals; /* a reference; or NULL. See task-local-private.h. */
  gpointer work;            /* see drover_thread_get_work_slot () */
  guint64 number;           /* the value of #counter#; 0 until it is needed */
  char *name;               /* cached; or NULL */
  char *name_label;         /* the `label` from which `name` was built */
  DroverInterruptCheck interrupt_check;
  struct _DroverWorkSource *work_source; /* of the innermost parallel call; or NULL */
  struct _DroverHold *hold;              /* the hold that it has entered; or NULL */
  gconstpointer caller_runs_frame; /* the stack frame of the outermost task that it runs for a full pool; or NULL */
  const char *wait_reason;         /* a static description of what it waits for; or NULL */
  gconstpointer wait_object;       /* the address of that; or NULL */
  GPtrArray *created_runners; /* while it creates a pool: receives a reference to each new runner; otherwise NULL */

  /* For kernel threads only. */
  _Atomic guint32 park_state; /* sequentially consistent; any thread may notify */
  gboolean is_exiting;        /* it has been added to a DroverThreadReaper */
  DroverSpin spin;
  GMutex context_lock;
  GMainContext *context; /* dispatched while it is parked; written by the thread under `context_lock` */
};

extern thread_local DroverThread *drover_current_thread __attribute__ ((tls_model ("initial-exec"))) G_GNUC_INTERNAL;

/* Returns a per-thread pointer in which the route layer stores the current exchange. It is restored when a task
 * ends. */
static inline gpointer *
drover_thread_get_work_slot (void)
{
  return &(G_LIKELY (drover_current_thread != NULL) ? drover_current_thread : drover_thread_get_current ())->work;
}

/* The futex wake of an unpark, deferred until the caller has released its lock: on a shared CPU, the woken thread would
 * immediately block on that lock. If the thread has exited by then, the wake is only a spurious one for another
 * futex. */
typedef struct
{
  _Atomic guint32 *futex_word; /* or NULL */
} DroverDeferredWake;

/* Like drover_thread_unpark (), but leaves the system call to drover_deferred_wake_flush (). */
void drover_thread_unpark_deferred (DroverThread *self, DroverDeferredWake *wake);

static inline void
drover_deferred_wake_flush (DroverDeferredWake *self)
{
  if (self->futex_word != NULL)
    drover_futex_wake (g_steal_pointer (&self->futex_word));
}

/* Calls the `call_on_platform_thread` of @self, which is the current virtual thread. */
void drover_thread_call_on_platform_thread (DroverThread *self, void (*func) (gpointer data), gpointer data);

/* Makes the current thread dispatch @context whenever it parks. Does nothing on a virtual thread. */
void drover_thread_bind_context (GMainContext *context);

/* Starts an adaptive spin. Returns NULL on a virtual thread, or if the thread's recent spins have failed. */
DroverSpin *drover_thread_begin_spin (void);

/* thread-name.c */

guint64 drover_allocate_thread_number (void);
char *drover_format_kernel_thread_name (const char *pool_name, guint64 number);
void drover_thread_clear_name (DroverThread *self);

/* Fails if @pattern contains an unknown placeholder. */
gboolean drover_check_thread_name_pattern (const char *pattern, GError **error);
