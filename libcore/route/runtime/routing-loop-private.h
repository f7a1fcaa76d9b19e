/* Runs exchanges through steps, and moves them between pools. */

#pragma once

#include "message/exchange-private.h"

#include <drover/route/drover-endpoint.h>

/* In bytes. A larger body is never routed on an I/O thread, since that would delay the thread's other connections. */
constexpr gsize DROVER_MAX_INLINE_BODY_SIZE = 16 << 10;

/* Called when the chain of steps that @frame was pushed for has ended, with or without an error. @frame has just been
 * popped, and stays valid until the next push. */
typedef DroverProgress (*DroverLeaveFunc) (DroverExchange *exchange, DroverStepFrame *frame);

/* What a restored exchange needs in order to rebuild a frame. */
typedef enum
{
  DROVER_FRAME_PLAIN,    /* its caller can push it again */
  DROVER_FRAME_CALL,     /* it returns from another route */
  DROVER_FRAME_STATEFUL, /* it has state that is not stored, such as the index of a loop */
} DroverFrameKind;

/* An entry of an exchange's call stack. */
struct _DroverStepFrame
{
  DroverLeaveFunc leave;
  DroverStep *caller; /* the step that pushed it */
  DroverStep *resume; /* the step that follows when it is popped */
  gpointer data;      /* for `leave` */
  guint number;       /* for `leave` */
  DroverFrameKind kind;
  gint64 timing_start; /* on a call of another route; see drover_route_begin_timing () */
};

/* The exchanges that a thread will run next. Steps push to it instead of recursing, so the C stack stays flat. */
struct _DroverRunQueue
{
  DroverExchange *first;
  DroverExchange *last;
  guint inline_step_budget; /* 0 for no limit; on an I/O thread, 1 + the non-blocking steps that it may still run */
};

typedef void (*DroverCompletionFunc) (DroverExchange *exchange, gpointer data, DroverRunQueue *run_queue);

void drover_run_queue_push (DroverRunQueue *run_queue, DroverExchange *exchange);

void drover_exchange_run (DroverExchange *self);
void drover_exchange_run_with_queue (DroverExchange *self, DroverRunQueue *run_queue);
void drover_exchange_continue (gpointer exchange);
DroverExchange *drover_exchange_get_running (void);
gboolean drover_exchange_is_abandoned (DroverExchange *self);

gboolean drover_exchange_check_depth (DroverExchange *self);
DroverStepFrame *drover_exchange_push_frame (DroverExchange *self, DroverLeaveFunc leave, DroverStep *first);
DroverStepFrame *drover_exchange_push_frame_of_kind (DroverExchange *self, DroverFrameKind kind, DroverLeaveFunc leave,
                                                     DroverStep *first);
gboolean drover_exchange_mark_step_done (DroverExchange *self);
DroverExchange *drover_exchange_new_branch (DroverExchange *self, DroverStep *first);
void drover_exchange_add_completion (DroverExchange *self, DroverCompletionFunc func, gpointer data);
gboolean drover_exchange_has_completion (DroverExchange *self, gpointer data);
GPtrArray *drover_exchange_list_completion_data (DroverExchange *self);

void drover_exchange_retain_pool (DroverExchange *self, DroverExecutor *pool);
gboolean drover_exchange_forbids_caller_runs (DroverExchange *self);
DroverOffer drover_exchange_offer (DroverExchange *self, DroverTaskFunc func, gboolean forbids_caller_runs);
gboolean drover_exchange_enqueue (DroverExchange *self, DroverTaskFunc func);
DroverProgress drover_exchange_switch_pool (DroverExchange *self, DroverExecutor *pool);

static inline DroverStep *
drover_exchange_get_current_step (DroverExchange *self)
{
  return load_relaxed (&self->execution.current);
}

/* Code outside this directory changes `execution`, `completion` and `root_state` only through this header. The calling
 * thread must be running the exchange, or be preparing one that has not started. */

/* Continues @self at @step instead of the step after the current one. NULL ends the current chain. */
static inline void
drover_exchange_set_next_step (DroverExchange *self, DroverStep *step)
{
  self->execution.next = step;
}

/* Records that @self is in @route, which it entered when the route's epoch was @epoch. Takes no reference. */
static inline void
drover_exchange_set_route (DroverExchange *self, DroverRoute *route, guint epoch)
{
  self->execution.route = route;
  self->execution.epoch = epoch;
}

/* Sets the pool on which @self resumes; NULL for the consumer pool. @pool must outlive that use; otherwise call
 * drover_exchange_retain_pool (). */
static inline void
drover_exchange_set_pool (DroverExchange *self, DroverExecutor *pool)
{
  self->execution.pool = pool;
}

/* Sets the endpoint that a step has resolved for @self, and adds a reference to it. @endpoint may be NULL. */
static inline void
drover_exchange_set_target (DroverExchange *self, DroverEndpoint *endpoint)
{
  g_set_object (&self->execution.target, endpoint);
}

/* Like drover_exchange_set_target (), but takes ownership of @endpoint. */
static inline void
drover_exchange_take_target (DroverExchange *self, DroverEndpoint *endpoint)
{
  g_clear_object (&self->execution.target);
  self->execution.target = endpoint;
}

/* Records the endpoint whose `send` is about to be called, for drover_exchange_retry (). Takes no reference. */
static inline void
drover_exchange_record_send (DroverExchange *self, DroverEndpoint *endpoint)
{
  self->execution.sent_to = endpoint;
}

/* Makes @self run only its next step, without the steps that follow it. Its message must have been restored. */
static inline void
drover_exchange_mark_redelivering (DroverExchange *self)
{
  self->execution.is_redelivering = true;
  store_release (&self->execution.step_state, 0);
}

static inline void
drover_exchange_set_handling_error (DroverExchange *self, bool is_handling_error)
{
  self->execution.is_handling_error = is_handling_error;
}

static inline void
drover_exchange_set_completing (DroverExchange *self, bool is_completing)
{
  self->execution.is_completing = is_completing;
}

/* Links @self into a list of exchanges. It must not be in a run queue, which uses the same link. */
static inline void
drover_exchange_set_next_in_queue (DroverExchange *self, DroverExchange *next)
{
  self->execution.next_in_queue = next;
}

/* Sets the function that is called, and takes the run's reference, when @self ends. @data is its `completion.data`. */
static inline void
drover_exchange_set_end_callback (DroverExchange *self, void (*on_end) (DroverExchange *, DroverRunQueue *),
                                  gpointer data)
{
  self->completion.on_end = on_end;
  self->completion.data = data;
}

/* Sets the function that is called once when the root @self has been routed or abandoned. @data is its
 * `completion.data`, which @free_data, unless it is NULL, frees with the exchange. */
static inline void
drover_exchange_set_routed_callback (DroverExchange *self, void (*on_routed) (DroverExchange *, const GError *),
                                     gpointer data, GDestroyNotify free_data)
{
  self->completion.on_routed = on_routed;
  self->completion.data = data;
  self->completion.free_data = free_data;
}

/* Stores @unit_of_work, which may be NULL, and changes no reference count. Freeing @self releases the stored one. */
static inline void
drover_exchange_set_unit_of_work (DroverExchange *self, DroverUnitOfWork *unit_of_work)
{
  self->completion.unit_of_work = unit_of_work;
}

/* Removes the unit of work from @self, and returns its reference. */
[[nodiscard]] static inline DroverUnitOfWork *
drover_exchange_steal_unit_of_work (DroverExchange *self)
{
  return g_steal_pointer (&self->completion.unit_of_work);
}

/* For an asynchronous copy, before it is admitted: its failure will not prevent the acknowledgement of the source. */
static inline void
drover_exchange_isolate_failure (DroverExchange *self)
{
  self->root_state.isolates_failure = true;
}

/* Takes `message_lock` if another thread may read the frames of @self. */
static inline void
drover_exchange_lock_frames (DroverExchange *self)
{
  if (self->execution.shares_frames)
    drover_exchange_lock (self);
}

static inline void
drover_exchange_unlock_frames (DroverExchange *self)
{
  if (self->execution.shares_frames)
    drover_exchange_unlock (self);
}

/* For a DroverLeaveFunc: pushes its frame again, and continues @self with the chain at @first. */
static inline DroverStepFrame *
drover_exchange_repeat_frame (DroverExchange *self, DroverStep *first)
{
  DroverStepFrame *frame = &self->execution.frames[self->execution.frame_count];

  self->execution.next = first;
  drover_exchange_lock_frames (self);
  frame->kind = DROVER_FRAME_STATEFUL;
  self->execution.frame_count++;
  drover_exchange_unlock_frames (self);
  return frame;
}

/* For a branch, before it starts. */
static inline void
drover_exchange_set_part_kind (DroverExchange *self, DroverPartKind kind)
{
  self->execution.part_kind = kind;
}
