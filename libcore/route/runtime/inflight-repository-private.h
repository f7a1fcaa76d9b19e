/* The exchanges in flight in a route. "lock" means the route's. */

#pragma once

#include "message/exchange-private.h"

#include <drover/lifecycle/drover-shutdown-aware.h>
#include <drover/route/drover-route.h>

/* The counters of DroverTally without its reserved padding, which would put a hot field on a third cache line. */
typedef struct
{
  guint64 accepted;
  guint64 completed;
  guint64 failed;
  guint64 abandoned;
} DroverInflightStatistics;

/* Written by inflight-repository.c, for every message. */
typedef struct
{
  GQueue roots;                        /* lock: unowned */
  _Atomic guint load;                  /* written under lock: the messages that count towards `max_in_flight` */
  guint unacknowledged_count;          /* lock: units of work of this route that are still active */
  guint call_count;                    /* lock: exchanges of other routes that are passing through this one */
  DroverInflightStatistics statistics; /* lock */
} DroverInflightRepository;

/* Written by inflight-repository.c, when it abandons work. It is separate because every step reads `epoch`. */
typedef struct
{
  _Atomic guint epoch;      /* written under lock: each forced shutdown increments it */
  DroverShutdown *shutdown; /* lock: the latest forced shutdown, until the route starts again */
  guint64 recounted_count;  /* lock: members of groups that were counted as completed, and again as abandoned */
} DroverAbandonment;

void drover_route_admit_locked (DroverRoute *self, DroverExchange *exchange, gpointer ack_handle,
                                DroverFuture *acknowledged);
void drover_route_end_root (DroverExchange *root, DroverRunQueue *run_queue);
gboolean drover_route_call (DroverRoute *self, DroverExchange *exchange);
void drover_route_count_acknowledgement (DroverRoute *self, gboolean counts_toward_limit);
void drover_route_count_abandoned_in_queue (DroverRoute *self);
void drover_route_count_abandoned_member (DroverRoute *self, gboolean was_counted);
void drover_route_abandon_all (DroverRoute *self, DroverShutdown *shutdown);
void drover_route_clear_forced_shutdown (DroverRoute *self);
void drover_exchange_log_failure (DroverExchange *self, DroverRoute *route);
