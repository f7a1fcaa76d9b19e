/* A fiber (the implementation of a virtual thread), and the carrier that it stays on. fiber.c has the code that runs on
 * a fiber's stack; carrier-loop.c has the code that runs on the carrier's own stack, in `scheduler_context`.
 *
 * Invariants:
 * - A fiber is running, ready, parked, or the carrier's `standby_fiber`, which has no task. Only its carrier's thread
 *   changes that state, so a context switch needs no lock and no atomic read-modify-write. Unless its comment says
 *   otherwise, a field is used by that thread only.
 * - Another thread unparks a fiber by pushing it on the carrier's `incoming_queue`; `is_in_incoming_queue` prevents a
 *   second push. It then loads `needs_wakeup`, which the carrier sets before it checks `incoming_queue` and sleeps. All
 *   four steps are sequentially consistent, so either the carrier sees the fiber or carrier_wake() is called.
 * - A fiber is freed in the scheduler context, after drover_thread_clear(), when no further unpark can arrive.
 */

#pragma once

#include "carrier.h"
#include "context.h"
#include "pairing-heap.h"
#include "poller.h"

/* Two cache lines, because CPUs prefetch adjacent lines in pairs. */
constexpr gsize CARRIER_ALIGNMENT = 2 * CACHE_LINE_SIZE;

typedef struct _Fiber Fiber;

/* Stored at the top of its own stack, so that a parked virtual thread needs only one page in total. */
struct _Fiber
{
  DroverThreadStorage thread;
  Carrier *carrier; /* constant */
  Fiber *next_ready;
  gboolean is_parked;
  gboolean has_permit; /* it was unparked while not parked, so its next park returns immediately */
  Timer timer;
  Context context;
  Stack stack;

  /* Of the running task. Relaxed; the monitor and the overflow handler read them. */
  _Atomic (TaskSource *) source;
  _Atomic (GCallback) function;

  Fiber *next_incoming; /* written by the thread that set `is_in_incoming_queue`, and then by the carrier */
  atomic_bool is_in_incoming_queue;
};

struct _Carrier
{
  Scheduler *scheduler;      /* constant */
  _Atomic (Fiber *) running; /* NULL in the scheduler context; the monitor loads it (acquire) under `fiber_free_lock` */
  Fiber *first_ready;
  Fiber *last_ready;
  Fiber *standby_fiber;  /* will run the next new task */
  Fiber *finished_fiber; /* has exited; the scheduler context frees it */
  SourceCursor source_cursor;
  DroverTask task; /* popped by carrier_take_task(), and not yet started */
  TimerHeap timers;
  Poller poller;
  Context scheduler_context;
  int *errno_location; /* cached, because &errno is a function call */

  /* Relaxed. Fibers switch directly to each other until `progress` reaches `round_end`, which the monitor may zero. */
  _Atomic guint64 progress;
  _Atomic guint64 round_end;

  ThroughputSample last_sample;
  gint64 idle_since;          /* 0 while there is work */
  gboolean is_spin_effective; /* the last sleep was so short that spinning would have been cheaper */
  gboolean saw_contention;
  gboolean is_redundant;        /* it starts no tasks, because it would only slow the carriers that drain the queues */
  gboolean has_rechecked_queue; /* it has skipped one sleep for a pending task since it last ran a fiber */
  GMutex fiber_free_lock;       /* keeps a fiber alive while the monitor describes it */
  StackCache stacks;

  /* Other threads use the fields below. `stacks` separates them from the cache lines above. */
  CarrierState state;
  CACHE_LINE_PADDING; /* twice: see CARRIER_ALIGNMENT */
  CACHE_LINE_PADDING;
  _Atomic (Fiber *) incoming_queue; /* a lock-free stack of the fibers that other threads have unparked */
  atomic_bool needs_wakeup;
  atomic_bool should_exit;
  atomic_int thread_id; /* from gettid() */
  GThread *thread;      /* used by the monitor only */
};

/* NULL on a thread that is not a carrier. */
extern _Thread_local Carrier *current_carrier __attribute__ ((tls_model ("initial-exec")));

/* Writes @pool_name and the function of the running task to @buffer. It does not allocate. */
void fiber_describe (Fiber *self, const char *pool_name, char *buffer, gsize size);

/* Called on the carrier's thread, in the scheduler context. */
Fiber *fiber_new (Carrier *carrier, GError **error);
void fiber_free (Fiber *self);
void fiber_resume (Fiber *self);
void fiber_wake (gpointer self);
void carrier_run_loop (Carrier *self);
void carrier_drain_incoming_queue (Carrier *self);

static inline Fiber *
carrier_get_running_fiber (Carrier *self)
{
  return load_relaxed (&self->running);
}

/* Increments `progress`, and returns whether the round continues. */
static inline gboolean
carrier_advance (Carrier *self)
{
  guint64 progress = load_relaxed (&self->progress) + 1;

  store_relaxed (&self->progress, progress);
  return progress < load_relaxed (&self->round_end);
}

static inline Fiber *
carrier_pop_ready (Carrier *self)
{
  Fiber *fiber = self->first_ready;

  if (fiber != NULL)
    self->first_ready = fiber->next_ready;
  return fiber;
}

/* Pops a new task into `self->task`. Returns FALSE if there is none for this carrier. */
static inline gboolean
carrier_take_task (Carrier *self)
{
  DroverPop result = scheduler_pop_task (self->scheduler, &self->state, &self->source_cursor, &self->task);

  self->saw_contention |= result == DROVER_POP_CONTENDED;
  return result == DROVER_POP_TAKEN;
}
