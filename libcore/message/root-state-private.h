/* The state of an exchange that a route has admitted and tracks. */

#pragma once

#include "routing-hooks-private.h"

#include <gio/gio.h>
#include <internal/atomic.h>

/* The holder of the consumer permit with which a root was fetched. See route/runtime/consumer.c. */
typedef enum
{
  DROVER_PERMIT_RELEASED,
  DROVER_PERMIT_HELD_BY_TASK,     /* the consumer task is still running the exchange, and checks this afterwards */
  DROVER_PERMIT_HELD_BY_EXCHANGE, /* the consumer task has returned, so releasing the permit must start another */
} DroverPermitState;

/* The size for which a message counts towards a byte limit. See route/runtime/consumer-bytes.c. */
typedef _Atomic guint32 DroverByteCharge;

/* Written by route/runtime/inflight-repository.c, except where a comment names another file of that directory. */
typedef struct
{
  GMutex lock;
  DroverRoute *owner;
  GList link;                       /* the owner's lock: in its in-flight repository */
  _Atomic gboolean is_abandoned;    /* set under the owner's lock, which decides the outcome that is counted */
  _Atomic DroverPermitState permit; /* consumer.c too */
  DroverRunQueue *consumer_queue;   /* consumer.c; only compared: that of the consumer task that fetched it */
  _Atomic gboolean has_ended;       /* relaxed */
  bool is_internal;                 /* it came from another route or from a step, not from outside the context */
  bool created_unit_of_work;        /* its unit of work borrows its reference to `owner` */
  bool is_async_copy;               /* async-copy.c: a step created it */
  bool is_detached;                 /* async-copy.c: no other exchange receives its error */
  bool isolates_failure;            /* see drover_exchange_isolate_failure () */
  bool has_awaited_confirmations;   /* confirmation.c */
  DroverByteCharge byte_charge;     /* consumer-bytes.c */
  gint64 start_time;
  DroverStep *first_step;        /* if it does not begin at its route's first step; set with its admission */
  gint64 stored_id;              /* route/store/: its id in the store if it was restored, else 0 */
  struct _DroverValue *position; /* `message_lock`; route/store/: where it resumes or has failed, also for a branch */
  gint64 timing_start;           /* see drover_route_begin_timing () */
  GCancellable *cancellable;     /* lock; suspension.c */
  GQueue suspensions;            /* lock; suspension.c: its own and those of its branches */
  struct _DroverConfirmation *_Atomic confirmation; /* confirmation.c; set by compare-and-swap */
} DroverRootState;
