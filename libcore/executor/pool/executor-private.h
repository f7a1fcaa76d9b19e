/* A pool: the state and the logic that are the same for every runner.
 *
 * Admission. `admission.state` packs the number of submitted tasks and some flags into one word, like `ctl` in the
 * JDK's ThreadPoolExecutor. `completion.finished_count` counts those tasks that have finished. A task is accepted by
 * one compare-and-swap on `admission.state`, which also assigns its sequence number, if no flag is set and fewer than
 * `limits.capacity` tasks are unfinished. So the bound is exact, and every submission is ordered before or after the
 * setting of a flag. While a flag is set, submissions take `lock`.
 *
 * The runner never has more than `limits.capacity` tasks, and the bound is on live tasks: those of the runner, the
 * backlog and the keys' queues, less the cancelled ones that are still among them. A task that is within the bound, but
 * finds the runner full of cancelled tasks, waits in the backlog. See drover_executor_count_free_slots_locked ().
 *
 * Work that has no sequence number is counted in `lifecycle.pending_count`: timers, a task that runs on its caller, a
 * worker that has a local queue. The pool is quiescent when it has no unfinished task, no backlog and no pending count.
 *
 *   open -> draining -> shut down -> stopping -> terminated
 *
 * A draining pool accepts tasks only from tasks of the same manager; that state may be skipped. A pool that is shut
 * down and quiescent stops its runner, once. `completion.active_refs` counts the threads and calls that may still
 * access the pool, and the thread that decrements it to 0 terminates the pool. From shutdown to termination the pool
 * holds a GObject reference to itself, and dropping the last other reference shuts it down, so its threads need none.
 *
 * Everything that depends on tasks finishing (capacity for the backlog or a blocked submitter, and quiescence) is
 * decided in drover_executor_update_state_and_unlock (). That stores in `completion.update_at` the `finished_count` at
 * which it must run again, and then reads `finished_count`. A finishing task increments `finished_count`, and then
 * reads `update_at`. All four accesses are sequentially consistent, so at least one side sees the other, and a task
 * that finishes below `update_at` takes no lock. tests/executor/models/admission.pml checks this.
 *
 * Lock order: `config.lock`, the timer queue's, `lock`, the runner's. A future's and the manager's are taken last.
 *
 * Each type that is embedded in DroverExecutor is written only by the file that its comment names, or by the inline
 * functions in that file's section of this header. Any file may read it, under the lock or memory order given. */

#pragma once

#include "base/histogram-private.h"
#include "executor/future/future-private.h"
#include "executor/runner/interceptor-chain-private.h"
#include "executor/thread/thread-spawner-private.h"
#include "pool-owner-private.h"
#include "team-state-private.h"
#include "timers-private.h"

#include <drover/base/drover-error.h>
#include <drover/executor/drover-thread-pool-factory.h>
#include <internal/tsan.h>

/* executor.c: the settings that submitters read. Relaxed; written under `config.lock`. */
typedef struct
{
  _Atomic gint64 capacity;          /* the maximum number of tasks that are running or queued */
  _Atomic gint64 admission_timeout; /* the microseconds that a submitter waits at `capacity` before `policy` applies */
  _Atomic DroverRejectedPolicy policy;
} DroverExecutorLimits;

/* executor.c: the profiles from which DroverExecutorLimits is derived. Under its own `lock`. */
typedef struct
{
  GMutex lock;                                  /* also serializes the runner's `configure` and `take_back` */
  DroverThreadPoolProfile *requested;           /* as the user gave it */
  DroverThreadPoolProfile *effective;           /* as the factory prepared it */
  gint64 next_capacity, next_admission_timeout; /* the limits to apply once the runner's `configure` returns */
  gint64 throttled_capacity;                    /* an upper bound of `limits.capacity`, if it is positive */
} DroverExecutorConfig;

/* The layout of `admission.state`. */
enum
{
  ADMISSION_SUSPENDED = 1 << 0, /* the runner must resume first; the only flag that is set without the pool's lock */
  ADMISSION_BACKLOG = 1 << 1,   /* the tasks in the backlog must be accepted first */
  ADMISSION_DRAINING = 1 << 2,
  ADMISSION_SHUT_DOWN = 1 << 3,
  ADMISSION_KEY_WAITERS = 1 << 4, /* tasks that wait for their key count against the bound */
  ADMISSION_CLOSING_MASK = ADMISSION_DRAINING | ADMISSION_SHUT_DOWN,
  ADMISSION_COUNT_UNIT = 1 << 5, /* the number of submitted tasks is stored above the flags */
  ADMISSION_FLAGS_MASK = ADMISSION_COUNT_UNIT - 1,
};

/* executor-submit.c: the cache line that submitters write. */
typedef struct
{
  _Atomic guint64 state;                 /* sequentially consistent */
  _Atomic guint64 cached_finished_count; /* relaxed: an earlier `finished_count`, to avoid reading the workers' line */
  _Atomic gint64 last_contention_ns;     /* relaxed hint: when a compare-and-swap on `state` last failed */
  _Atomic guint contention_count;        /* relaxed hint: the number of such failures in close succession */
} DroverAdmission;

/* The units of `completion.active_refs`. */
constexpr guint64 ACTIVE_REF_RUNNING = 1;                             /* a call of drover_runner_run () */
constexpr guint64 ACTIVE_REF_RETAINED = G_GUINT64_CONSTANT (1) << 32; /* a thread, a retain, or the unstopped runner */

/* executor-state.c: the cache line that workers write. Sequentially consistent. */
typedef struct
{
  _Atomic guint64 finished_count;
  _Atomic guint64 update_at; /* written under the pool's lock */
  _Atomic guint64 active_refs;
} DroverCompletion;

/* executor-state.c: progress towards termination. Under the pool's lock, unless a comment says otherwise. */
typedef struct
{
  _Atomic guint pending_count; /* sequentially consistent; may be incremented without the lock */
  gboolean is_reported_busy;   /* the pool is included in its owner's `busy_count` */
  gboolean is_stopping;
} DroverExecutorLifecycle;

/* executor-backlog.c: accepted tasks that wait for a sequence number. Under the pool's lock. */
typedef struct
{
  GQueue entries;
  gboolean is_flushing; /* a thread has released the lock to push an entry to the runner */
} DroverBacklog;

/* executor-keys.c: the tasks that wait for an earlier task with an equal key. Under the pool's lock. */
typedef struct
{
  GHashTable *queues; /* from each key that a task holds to its holder and waiters; NULL until it is needed */
  guint waiter_count; /* the total length of the queues */
} DroverKeys;

/* executor-cancel.c: the cancelled tasks that are still queued. */
typedef struct
{
  _Atomic gint64 count; /* sequentially consistent: the futures in FUTURE_SLOT_RELEASED */
  guint unswept_count;  /* under the pool's lock: the cancellations since the last sweep */
} DroverReleasedSlots;

typedef struct _DroverRejectionHandler DroverRejectionHandler;

/* executor-rejection.c: the submitters that wait for capacity. Under the pool's lock. */
typedef struct
{
  GQueue threads;    /* of DroverThread; a link's `data` is cleared when it is removed to be unparked */
  guint eager_count; /* those that must be woken by the first free slot, and not in a batch */
} DroverBlockedSubmitters;

/* executor-statistics.c: task timing. Relaxed, and seldom written. */
typedef struct
{
  _Atomic clockid_t
      clock; /* CLOCK_MONOTONIC while tasks are timed, else the coarse one; set under the manager's lock */
  _Atomic gboolean is_instrumented; /* tasks are timed, intercepted or annotated for TSan; set with `clock` */
  _Atomic gint64 max_queue_wait_ns;
  DroverHistogramRecorder queue_waits, run_times;
} DroverTaskTiming;

/* executor-statistics.c: relaxed counters. A task that is in `finished_count` or `unsequenced_finished` and not in
 * `incomplete` has completed, so the common case increments nothing here. A task is added to `incomplete` first, so
 * that a reader can underestimate the completed tasks but never overestimate them. */
typedef struct
{
  _Atomic guint max_running; /* the maximum number of concurrent calls of drover_runner_run () */
  _Atomic guint64 failed, cancelled, abandoned, rejected;
  _Atomic guint64 incomplete;           /* sequentially consistent */
  _Atomic guint64 unsequenced_finished; /* sequentially consistent: removed from the backlog, a key or the timers */
  _Atomic guint64 max_completed;        /* the highest number of completed tasks that has been reported */
} DroverTaskCounts;

/* executor-statistics.c: what the stall monitor knows about the pool. Under the pool's lock. */
typedef enum
{
  SATURATION_NONE,     /* not full at the last check, so the monitor is not polling the pool */
  SATURATION_OBSERVED, /* full at the last check */
  SATURATION_RECENT,   /* a task has found the pool full since the last check */
} DroverSaturation;

struct _DroverExecutor
{
  GObject parent_instance;

  /* Constant. */
  guint generation; /* the fork generation */
  DroverRunner *runner;
  const DroverRunnerClass *methods;                                              /* see runner-guard-private.h */
  void (*push) (DroverRunner *runner, const DroverTask *task, guint64 sequence); /* a copy of `methods->push` */
  DroverTimers *timers; /* NULL unless it is a DroverScheduledExecutor */
  DroverFutureOwner future_owner;
  DroverPoolOwner *owner;
  DroverThreadPoolFactory *factory;
  char *factory_name;
  DroverThreadGroup group;
  DroverFuture *terminated;             /* a promise */
  DroverThreadSpawner *spawner;         /* released at termination */
  gsize stack_size;                     /* of its threads; 0 for the system's default */
  DroverInterceptorChain *interceptors; /* or NULL */

  /* The pool's creator accounts for its work, so a forced shutdown reports neither its futures nor the tasks that it
   * interrupts. Each of its tasks serves many submitters, so it inherits no task-local values. */
  gboolean hides_futures;

  /* Seldom written. */
  DroverExecutorLimits limits;
  DroverTaskTiming timing;
  _Atomic gboolean rejects_periodic; /* executor-shutdown.c; sequentially consistent */

  CACHE_LINE_PADDING;
  DroverAdmission admission;

  CACHE_LINE_PADDING;
  DroverCompletion completion;

  CACHE_LINE_PADDING;
  DroverExecutorLifecycle lifecycle;
  DroverTaskCounts counts;
  GMutex lock;
  DroverBacklog backlog;
  DroverKeys keys;
  DroverReleasedSlots released_slots;
  DroverBlockedSubmitters blocked;
  DroverRejectionHandler *_Atomic rejection_handler; /* executor-rejection.c; under `lock`, or relaxed as a hint */
  GPtrArray *interrupted_tasks;                      /* executor-dump.c; of DroverTaskInfo, or NULL; under `lock` */
  DroverSaturation saturation;

  DroverExecutorConfig config;
  DroverPoolOwnerEntry owner_entry;

  /* executor.c; accessed only by the thread that drops the last reference. */
  enum
  {
    DISPOSE_NOT_STARTED,
    DISPOSE_STARTED,
    DISPOSE_FINISHED,
  } dispose_state;

  DroverTaskScopeRegistry scopes;
  DroverTeam team;
};

struct _DroverExecutorClass
{
  GObjectClass parent_class;
};

/* Returns the pool that accepted @future, which must not be a promise or have been published. */
static inline DroverExecutor *
drover_future_get_executor (DroverFuture *future)
{
  return (DroverExecutor *) ((char *) future->owner - offsetof (DroverExecutor, future_owner));
}

/* executor.c */

/* The arguments of drover_executor_new (). */
typedef struct
{
  const char *name;
  const char *name_pattern;
  const char *context_name;
  const char *factory_name;
  DroverThreadPoolFactory *factory;
  DroverRunner *runner;
  gsize stack_size;
  DroverThreadSpawner *spawner;         /* the pool takes ownership */
  DroverInterceptorChain *interceptors; /* the pool takes ownership; may be NULL */
} DroverExecutorParts;

/* Creates a pool of @type. The caller then calls drover_executor_apply_profile (). */
DroverExecutor *drover_executor_new (GType type, DroverPoolOwner *owner, const DroverExecutorParts *parts);

/* Configures the runner and sets `limits`. The caller holds `config.lock`, or the only reference to the pool. */
void drover_executor_apply_profile (DroverExecutor *self, DroverThreadPoolProfile *requested,
                                    DroverThreadPoolProfile *effective);

/* Overrides the limits that drover_executor_apply_profile () is about to set. */
void drover_executor_override_limits (DroverExecutor *self, gint64 capacity, gint64 admission_timeout);

/* Implements drover_runner_throttle (). */
void drover_executor_throttle (DroverExecutor *self, gint64 capacity);

/* Returns whether the calling thread is inside a task of this pool. */
gboolean drover_executor_owns_current_thread (DroverExecutor *self);

/* executor-submit.c */

/* Fails if the pool is shut down, or if it is draining and the caller is not a task of the same manager. */
gboolean drover_executor_check_open (DroverExecutor *self, GError **error);

/* Returns whether a task that is submitted now with @options, which may be NULL, has anything to carry. */
static inline gboolean
drover_executor_needs_options (DroverExecutor *self, const DroverTaskOptions *options)
{
  return drover_task_options_is_needed (options) && (options != NULL || !self->hides_futures);
}

/* Submits the task of a pending @future to its owner, which takes over one reference. @mode replaces that of the
 * future's options. On failure, the future is unchanged. */
gboolean drover_executor_admit_future (DroverFuture *future, DroverSubmitMode mode, GError **error);

/* Submits a task that was accepted earlier, such as a timer that is due, so a closed pool takes it too. It never
 * blocks. The caller holds a pending count. On failure, the future is unchanged. */
gboolean drover_executor_admit_timer (DroverExecutor *self, DroverFuture *future, GError **error);

/* Sets ADMISSION_SUSPENDED if the pool has no unfinished task and no backlog. Returns whether it did. */
gboolean drover_executor_try_suspend (DroverExecutor *self);

static inline guint64
drover_executor_get_submitted_count (DroverExecutor *self)
{
  return atomic_load (&self->admission.state) / ADMISSION_COUNT_UNIT;
}

/* executor-cancel.c */

/* Implements `release_slot_and_unlock` of DroverFutureOwner. */
void drover_executor_release_slot_and_unlock (DroverFuture *future);

/* Counts a dequeued future that was no longer pending. The caller then counts it as finished. */
void drover_executor_record_skipped_future (DroverExecutor *self, DroverFuture *future);

/* executor-run.c: runs the task of @future in a new scope on the calling thread, if it is pending, is a task of this
 * pool, is not periodic, and holds its key if it has one. Returns whether it did. The task's entry stays queued, and
 * keeps its slot. */
gboolean drover_executor_try_run_future (DroverExecutor *self, DroverFuture *future);

/* executor-dump.c */

/* Counts the task of @scope, which has returned because a forced shutdown interrupted it. */
void drover_executor_record_interrupted (DroverExecutor *self, DroverTaskScope *scope, gboolean is_reported);

/* For the report of a forced shutdown. Returns the DroverTaskInfo of each task that has not finished, and stores in
 * @interrupted those of the tasks that were interrupted and have returned since the last call. */
GPtrArray *drover_executor_list_abandoned_tasks (DroverExecutor *self, GPtrArray **interrupted);

/* executor-state.c */

void drover_executor_update_state (DroverExecutor *self);

/* Flushes the backlog, wakes a blocked submitter and stops the runner, as the counts allow. The pool may have been
 * freed when this returns, unless the caller has a GObject reference, an active ref, a pending count or an unfinished
 * task. */
void drover_executor_update_state_and_unlock (DroverExecutor *self);

/* These increment and decrement `lifecycle.pending_count`. */
void drover_executor_add_pending_locked (DroverExecutor *self);
gboolean drover_executor_add_pending_if_open (DroverExecutor *self, GError **error);
void drover_executor_remove_pending (DroverExecutor *self);

/* Takes no lock and does not notify the owner, so it is only for the pool's workers and tasks. */
static inline void
drover_executor_add_pending_from_worker (DroverExecutor *self)
{
  atomic_fetch_add (&self->lifecycle.pending_count, 1);
}

/* Increments `finished_count`, and returns the new value. The caller must update the state afterwards. */
static inline guint64
drover_executor_increment_finished (DroverExecutor *self)
{
  return atomic_fetch_add (&self->completion.finished_count, 1) + 1;
}

/* Called after each run of a task that has a sequence number. */
static inline void
drover_executor_finish_task (DroverExecutor *self)
{
  guint64 finished_count = drover_executor_increment_finished (self);

  if (G_UNLIKELY (finished_count >= atomic_load (&self->completion.update_at)))
    drover_executor_update_state (self);
}

/* @unit is ACTIVE_REF_RUNNING or ACTIVE_REF_RETAINED. Returns the previous value of `active_refs`. */
static inline guint64
drover_executor_acquire_active_ref (DroverExecutor *self, guint64 unit)
{
  return atomic_fetch_add (&self->completion.active_refs, unit);
}

/* Releasing the last active ref terminates the pool, and may free it. */
void drover_executor_release_active_ref (DroverExecutor *self, guint64 unit);

/* executor-shutdown.c */

void drover_executor_begin_drain (DroverExecutor *self);

/* Rejects new periodic tasks. Returns whether this was the first call. It takes no lock. */
gboolean drover_executor_reject_periodic (DroverExecutor *self);

/* Rejects new periodic tasks, and cancels the existing ones. A run that has started finishes. */
void drover_executor_cancel_periodic (DroverExecutor *self);

/* The first half of a forced shutdown: shuts the pool down and removes the tasks that have not started. Returns them as
 * drover_executor_shutdown_now () does. */
GPtrArray *drover_executor_abandon_queued (DroverExecutor *self);

/* The second half. It must come second, or the threads of the cancelled tasks would start the queued ones. */
void drover_executor_cancel_running (DroverExecutor *self);

static inline gboolean
drover_executor_allows_periodic (DroverExecutor *self)
{
  return !atomic_load (&self->rejects_periodic);
}

/* executor-statistics.c */

void drover_executor_install_counter_properties (GObjectClass *klass, guint first_id);
guint64 drover_executor_get_counter (DroverExecutor *self, guint index);

/* Selects the clock. The caller holds the manager's lock. */
void drover_executor_set_timing_enabled (DroverExecutor *self, gboolean is_enabled);
void drover_executor_update_max_queue_wait (DroverExecutor *self, gint64 queue_wait_ns);
void drover_executor_record_times (DroverExecutor *self, gint64 queue_wait_ns, gint64 run_time_ns);

/* Records that a task has found the pool full. */
void drover_executor_record_saturation_locked (DroverExecutor *self);

/* Returns whether the pool is full, or a task has found it full since the last call. After it has returned FALSE, the
 * next task that finds the pool full notifies the owner. */
gboolean drover_executor_check_saturation (DroverExecutor *self);

/* Call it, or one of the next three, before the task is counted as finished. */
static inline void
drover_executor_record_incomplete (DroverExecutor *self)
{
  atomic_fetch_add (&self->counts.incomplete, 1);
}

static inline void
drover_executor_record_failed (DroverExecutor *self)
{
  add_relaxed (&self->counts.failed, 1);
  drover_executor_record_incomplete (self);
}

static inline void
drover_executor_record_cancelled (DroverExecutor *self)
{
  add_relaxed (&self->counts.cancelled, 1);
  drover_executor_record_incomplete (self);
}

static inline void
drover_executor_record_abandoned (DroverExecutor *self)
{
  add_relaxed (&self->counts.abandoned, 1);
  drover_executor_record_incomplete (self);
}

/* For a task that is cancelled before it is counted as finished, if it ever is. */
static inline void
drover_executor_record_early_cancellation (DroverExecutor *self)
{
  add_relaxed (&self->counts.cancelled, 1);
}

static inline void
drover_executor_record_rejected (DroverExecutor *self)
{
  add_relaxed (&self->counts.rejected, 1);
}

static inline void
drover_executor_record_unsequenced_finished (DroverExecutor *self, guint task_count)
{
  atomic_fetch_add (&self->counts.unsequenced_finished, task_count);
}

static inline void
drover_executor_update_max_running (DroverExecutor *self, guint running_count)
{
  guint max_running = load_relaxed (&self->counts.max_running);

  while (running_count > max_running
         && !atomic_compare_exchange_weak (&self->counts.max_running, &max_running, running_count))
    ;
}
