/* The position of an exchange in its routes. */

#pragma once

#include "routing-hooks-private.h"

#include <drover/executor/drover-executor.h>
#include <drover/message/drover-exchange.h>
#include <internal/atomic.h>

/* What has happened to an exchange since its current step began. It tells a forced shutdown where it can resume. */
typedef enum : guint8
{
  DROVER_STEP_STATE_CHANGED = 1 << 0,  /* the message has changed, or the step has had part of its effect */
  DROVER_STEP_STATE_DONE = 1 << 1,     /* the step has had its effect, and must not be repeated */
  DROVER_STEP_STATE_CALLING = 1 << 2,  /* the step has pushed the frame of a call */
  DROVER_STEP_STATE_LEFT = 1 << 3,     /* the exchange has returned to the step from its nested steps */
  DROVER_STEP_STATE_FAILED = 1 << 4,   /* `root_state.position` is where it failed */
  DROVER_STEP_STATE_RESUMING = 1 << 5, /* it is on its way to `root_state.position` */
} DroverStepState;

/* Whether a branch is a part of its parent's message; see route/store/part-failures.c. */
typedef enum : guint8
{
  DROVER_PART_NONE,
  DROVER_PART_MERGED,      /* its result becomes part of the parent's */
  DROVER_PART_INDEPENDENT, /* the parent does not use its result */
} DroverPartKind;

/*
 * The interpreter state of route/runtime/routing-loop.c. Only the thread that runs the exchange writes it, and code
 * outside route/runtime/ does so through the functions in routing-loop-private.h.
 */
typedef struct
{
  DroverStep *next;
  DroverStep *_Atomic current; /* relaxed; other threads read it to list the exchanges in flight */
  _Atomic gint64 step_time;    /* relaxed, likewise: when it began the latest step with `may_wait` */
  DroverEndpoint *sent_to;     /* borrowed, and valid while the exchange is suspended in that endpoint's `send` */
  bool is_redelivering;        /* `next` is run again alone, without the steps that follow it */
  bool is_handling_error;      /* it is in an onException, or is being sent to the dead letter endpoint */
  bool is_completing;          /* it is in an onCompletion */
  _Atomic DroverStepState step_state; /* set under `message_lock`; cleared, with release, after `current` is stored */
  DroverPartKind part_kind;
  _Atomic bool has_forwarded; /* relaxed: it or a branch has passed a copy to a queue or a group */
  bool shares_frames;         /* it is a root whose position a forced shutdown may capture; set at its admission */
  DroverRoute *route;
  guint epoch;        /* that of `route` when the exchange entered it */
  guint parent_depth; /* the number of frames of the exchanges that it is a branch of */
  guint frame_count;  /* like the `caller` and `kind` of a frame, written under `message_lock` if `shares_frames` */
  guint frame_capacity;
  DroverStepFrame *frames;
  DroverExecutor *pool;          /* borrowed: where it resumes; NULL for the consumer pool */
  DroverExecutor *retained_pool; /* a reference to the pool of a step that it has passed, and may outlive */
  DroverExchange *next_in_queue; /* its link in a run queue, or in a multicast's list of ended branches */
  DroverEndpoint *target;        /* a reference to the endpoint that a step has resolved for it */
} DroverExecutionState;
