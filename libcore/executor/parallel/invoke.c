/* Fork and join. The pending right branches of one thread, its jobs, form a list through its call stack.
 *
 * A fork that is not stolen executes no atomic read-modify-write and no fence, and writes only to its own stack. The
 * thief pays instead:
 *  - The owner pops a job by storing `newest`, and then loads `requests`. If REQUEST_FREEZE is set, it acknowledges
 *    that and waits. Then `newest_stolen` tells whether the job was stolen.
 *  - A thief, under the team's lock, sets REQUEST_FREEZE, and waits for the acknowledgement; if the owner is busy or
 *    blocked, it issues a heavy barrier instead. It then loads `newest`. Each job that it finds there is pending, and
 *    stays alive until it clears the request.
 * The oldest job is stolen first, so the stolen ones are `newest_stolen` and all that are older.
 * tests/executor/models/fork-join.pml checks this.
 *
 * Where the kernel has no heavy barrier, or ThreadSanitizer needs annotations, the owner's accesses are sequentially
 * consistent instead. */

#include "team-private.h"

#include "base/barrier-private.h"

#include <internal/tsan.h>

/* A fraction of the cost of a heavy barrier, which also interrupts the other threads. */
constexpr gint64 ACKNOWLEDGEMENT_TIMEOUT_NS = 1500;

enum
{
  REQUEST_FREEZE = 1 << 0,
  REQUEST_ACKNOWLEDGED = 1 << 1, /* the owner waits until the thief clears this, along with REQUEST_FREEZE */
  REQUEST_SIGNAL = 1 << 2,       /* the next fork must notify the team */
  REQUEST_RETRY = 1 << 3,        /* the same, once the pool has room for a helper */
};

/* Constant once it is pushed. */
typedef struct _Job
{
  DroverTaskFunc func;
  gpointer data;
  struct _Job *older;
} Job;

typedef struct
{
  Job *_Atomic newest;        /* stored by the owner with release */
  Job *_Atomic newest_stolen; /* relaxed; written under the team's lock */
  _Atomic guint requests;     /* sequentially consistent, but for the owner's acquire loads */
  DroverWorkSource source;
} ForkStack;

typedef struct
{
  DroverTheft theft;
  Job job;
} JobTheft;

static inline ForkStack *
get_fork_stack (DroverWorkSource *source)
{
  return (ForkStack *) ((char *) source - offsetof (ForkStack, source));
}

/* It may return a false TRUE while the owner begins to join a stolen job. */
static gboolean
has_pending_job (DroverWorkSource *source)
{
  ForkStack *self = get_fork_stack (source);

  return atomic_load (&self->newest) != load_relaxed (&self->newest_stolen);
}

/* Returns whether the owner is certain to see REQUEST_FREEZE before it runs a job that the thief can see. */
static gboolean
freeze_owner (ForkStack *self)
{
  atomic_fetch_or (&self->requests, REQUEST_FREEZE);
  if (self->source.unfenced_executor == NULL)
    return TRUE;

  gint64 deadline_ns = read_clock_ns (CLOCK_MONOTONIC) + ACKNOWLEDGEMENT_TIMEOUT_NS;

  while (!(atomic_load (&self->requests) & REQUEST_ACKNOWLEDGED))
    if (read_clock_ns (CLOCK_MONOTONIC) >= deadline_ns)
      return drover_heavy_barrier ();

  return TRUE;
}

static DroverTheft *
steal_job (DroverWorkSource *source)
{
  ForkStack *self = get_fork_stack (source);
  Job *newest_stolen = load_relaxed (&self->newest_stolen);
  Job *job = freeze_owner (self) ? atomic_load (&self->newest) : NULL;
  Job copy = { NULL };

  while (job != NULL && job->older != newest_stolen)
    job = job->older;

  if (job != NULL)
    {
      copy = *job;
      store_relaxed (&self->newest_stolen, job);
    }
  atomic_fetch_and (&self->requests, ~(REQUEST_FREEZE | REQUEST_ACKNOWLEDGED));

  if (job == NULL)
    return NULL;

  JobTheft *theft = g_new0 (JobTheft, 1);

  theft->theft.func = copy.func;
  theft->job = copy;
  return &theft->theft;
}

static void
run_stolen_job (DroverTheft *theft)
{
  Job *job = &((JobTheft *) theft)->job;

  job->func (job->data);
}

static void
request_signal (DroverWorkSource *source)
{
  atomic_fetch_or (&get_fork_stack (source)->requests, REQUEST_SIGNAL);
}

static const DroverWorkSourceClass fork_stack_class = { has_pending_job, steal_job, run_stolen_job, request_signal };

static G_GNUC_NO_INLINE void
acknowledge_freeze (ForkStack *self)
{
  guint requests = atomic_load (&self->requests);

  while ((requests & REQUEST_FREEZE)
         && !atomic_compare_exchange_weak (&self->requests, &requests, requests | REQUEST_ACKNOWLEDGED))
    ;
  for (guint attempt = 0; atomic_load (&self->requests) & REQUEST_ACKNOWLEDGED; attempt++)
    drover_spin_wait (attempt);
}

static G_GNUC_NO_INLINE void
handle_requests (ForkStack *self, guint requests)
{
  if (requests & REQUEST_FREEZE)
    acknowledge_freeze (self);

  if ((requests & REQUEST_SIGNAL) || ((requests & REQUEST_RETRY) && drover_helper_has_room (self->source.executor)))
    {
      atomic_fetch_and (&self->requests, ~(REQUEST_SIGNAL | REQUEST_RETRY));
      if (!drover_work_source_notify (&self->source))
        atomic_fetch_or (&self->requests, REQUEST_RETRY);
    }
}

static G_GNUC_NO_INLINE void
join_stolen_job (ForkStack *self, Job *job)
{
  DroverTeam *team = &self->source.executor->team;

  drover_team_lock (team);

  g_autofree DroverTheft *theft = drover_work_source_pop_theft_locked (&self->source);

  store_relaxed (&self->newest_stolen, job->older);
  drover_team_unlock (team);
  drover_theft_join (theft);
}

/* Stores `newest`, and then loads `requests`. */
G_ALWAYS_INLINE static inline guint
publish_newest (ForkStack *self, Job *job, gboolean is_fenced)
{
  if (is_fenced)
    {
      tsan_release (&self->source);
      atomic_store (&self->newest, job);
      return atomic_load (&self->requests);
    }

  store_release (&self->newest, job);
  barrier_issue_light ();
  return load_acquire (&self->requests);
}

/* Returns TRUE if the caller must run @job, or FALSE once a thief has. */
G_ALWAYS_INLINE static inline gboolean
pop_or_join (ForkStack *self, Job *job, gboolean is_fenced)
{
  if (G_UNLIKELY (publish_newest (self, job->older, is_fenced) & REQUEST_FREEZE))
    acknowledge_freeze (self);
  if (G_LIKELY (load_relaxed (&self->newest_stolen) != job))
    return TRUE;

  join_stolen_job (self, job);
  return FALSE;
}

G_ALWAYS_INLINE static inline void
fork_and_join (ForkStack *self, DroverTaskFunc left, gpointer left_data, DroverTaskFunc right, gpointer right_data,
               gboolean is_fenced)
{
  /* The block ends the lifetime of `job`, which allows a tail call. */
  {
    Job job = { right, right_data, load_relaxed (&self->newest) };
    guint requests = publish_newest (self, &job, is_fenced);

    if (G_UNLIKELY (requests != 0))
      handle_requests (self, requests);
    left (left_data);
    if (!pop_or_join (self, &job, is_fenced))
      return;

    right = job.func;
    right_data = job.data;
  }
  right (right_data);
}

/* A thief gives a job the scope and the task-local values of its source, so they must be those of the fork. */
static inline gboolean
has_current_context (DroverWorkSource *source, DroverThread *thread)
{
  return G_LIKELY (source->scope == thread->scope) && G_LIKELY (source->locals == thread->locals);
}

static G_GNUC_NO_INLINE void
invoke_in_new_stack (DroverExecutor *executor, DroverTaskFunc left, gpointer left_data, DroverTaskFunc right,
                     gpointer right_data)
{
  gboolean is_fenced = tsan_needs_annotations () || !drover_has_heavy_barrier ();
  Job job = { right, right_data, NULL };
  ForkStack stack = { .newest = &job, .source.unfenced_executor = is_fenced ? NULL : executor };

  if (!drover_work_source_begin (&stack.source, &fork_stack_class, executor))
    atomic_fetch_or (&stack.requests, REQUEST_RETRY);

  left (left_data);
  if (pop_or_join (&stack, &job, is_fenced))
    right (right_data);
  drover_work_source_end (&stack.source);
}

static G_GNUC_NO_INLINE void
invoke_slow (DroverExecutor *executor, DroverTaskFunc left, gpointer left_data, DroverTaskFunc right,
             gpointer right_data)
{
  DroverThread *thread = drover_thread_get_current ();
  DroverWorkSource *source = thread->work_source;

  g_return_if_fail (DROVER_IS_EXECUTOR (executor));

  if (source != NULL && source->class == &fork_stack_class && source->executor == executor
      && has_current_context (source, thread))
    fork_and_join (get_fork_stack (source), left, left_data, right, right_data, TRUE);
  else
    invoke_in_new_stack (executor, left, left_data, right, right_data);
}

/**
 * drover_parallel_invoke: (skip)
 * @executor: the pool whose threads may help
 * @left: runs on the calling thread
 * @left_data: for @left
 * @right: runs on another thread if one takes it before @left returns, and otherwise on the calling thread
 * @right_data: for @right
 *
 * Calls both functions, possibly in parallel, and returns when both have returned. Any thread may call it, and calls
 * may nest to any depth. If the pool is full or shut down, the caller runs both. @right sees the caller's task-local
 * values and the cancellation of the caller's task, wherever it runs. Neither function may exit by `longjmp` or a C++
 * exception.
 *
 * Since: 0.2
 */
void
drover_parallel_invoke (DroverExecutor *executor, DroverTaskFunc left, gpointer left_data, DroverTaskFunc right,
                        gpointer right_data)
{
  g_return_if_fail (executor != NULL);
  g_return_if_fail (left != NULL);
  g_return_if_fail (right != NULL);

  DroverThread *thread = drover_current_thread;
  DroverWorkSource *source = G_LIKELY (thread != NULL) ? thread->work_source : NULL;

  if (G_LIKELY (source != NULL) && G_LIKELY (source->unfenced_executor == executor)
      && has_current_context (source, thread))
    fork_and_join (get_fork_stack (source), left, left_data, right, right_data, FALSE);
  else
    invoke_slow (executor, left, left_data, right, right_data);
}
