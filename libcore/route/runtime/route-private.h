/* The layout of a route. Each embedded type has its own header, which declares the functions that change it. */

#pragma once

#include "consumer-private.h"
#include "inflight-repository-private.h"
#include "route-statistics-private.h"
#include "route/compiler/pipeline-private.h"
#include "route/compiler/route-reader-private.h"
#include "route/engine/engine-private.h"
#include "route/error/error-handler-private.h"

#include <internal/clock.h>
#include <internal/spin-lock.h>

/* Written by route.c. The fields that are not atomic are used only in the main context. */
typedef struct
{
  gboolean in_context_shutdown;       /* the whole context is shutting down, not only this route */
  gboolean starts_closed;             /* see drover_route_start_closed () */
  DroverShutdown *shutdown;           /* the first one in progress, if the route has stateful steps or a store */
  _Atomic gboolean is_stopping;       /* from the start of a shutdown until the route starts again */
  _Atomic gboolean is_being_replaced; /* see drover_endpoint_is_being_replaced () */
} DroverRouteLifecycle;

/*
 * A compiled route, and the state of the exchanges in it. Each of those has a reference to it, so a step that outlives
 * a forced shutdown touches no freed memory. The lock order is: a component's, a route's, an exchange's.
 */
struct _DroverRoute
{
  GObject parent_instance;

  /* The fields that every message writes follow the reference count, up to the padding in `consumer`. */
  GMutex lock;
  DroverInflightRepository inflight;
  DroverConsumer consumer;

  /* A drain reads these with the end of `consumer`, for every route in each pass. */
  DroverEndpoint *source; /* NULL for the routes of the producer template */
  DroverRouteLifecycle lifecycle;

  DroverEngine *engine;
  char *id;
  DroverNode *location;
  const char *label; /* the URI of `source`, for thread names */

  DroverPipeline pipeline;
  DroverErrorHandling error_handling;
  DroverPolledSource polled;
  DroverRouteSettings settings;
  DroverConsumerSettings consumer_settings;
  DroverAbandonment abandonment;
  DroverRouteMonitoring monitoring;
  _Atomic gint64 branches_wait_until; /* relaxed; see confirmation.c */

  /* Written by route/store/. */
  _Atomic gboolean is_restoring_groups;      /* stored members are rejoining its aggregate steps */
  _Atomic gboolean is_restoring;             /* release and acquire: it fetches from `restore_queue`, not its source */
  struct _DroverRestoreQueue *restore_queue; /* created in the main context, before `is_restoring` is first set */
};

constexpr guint DROVER_ROUTE_MAX_LOCK_ATTEMPTS = 100;

DroverRoute *drover_route_new (DroverEngine *engine, const char *id);
gboolean drover_route_start_closed (DroverRoute *self, GError **error);
void drover_route_set_being_replaced (DroverRoute *self, gboolean is_being_replaced);
void drover_route_close_source (DroverRoute *self);
void drover_route_shut_down_pools (DroverRoute *self);

/* Spins before it sleeps, since each message holds the lock only briefly. Unlock with drover_route_unlock (). */
static inline void
drover_route_lock (DroverRoute *self)
{
  mutex_lock_spinning (&self->lock, DROVER_ROUTE_MAX_LOCK_ATTEMPTS);
}

/* This function and the next are exact under the route's lock, and only a hint without it. */
static inline DroverIntake
drover_route_get_consumer_state (DroverRoute *self)
{
  return load_relaxed (&self->consumer.state);
}

static inline gboolean
drover_route_has_capacity (DroverRoute *self)
{
  return load_relaxed (&self->inflight.load) < self->consumer_settings.max_in_flight
         && load_relaxed (&self->consumer.charged_bytes) < self->consumer_settings.max_in_flight_bytes;
}

/* Returns the value to pass to drover_route_end_timing () when an exchange that enters now has completed or failed. */
static inline gint64
drover_route_begin_timing (DroverRoute *self)
{
  return G_UNLIKELY (load_relaxed (self->monitoring.timing_requests) > 0) ? read_clock_ns (CLOCK_MONOTONIC) : 0;
}

static inline void
drover_route_end_timing (DroverRoute *self, gint64 timing_start)
{
  if (G_UNLIKELY (timing_start != 0))
    drover_histogram_recorder_add (&self->monitoring.latency, read_clock_ns (CLOCK_MONOTONIC) - timing_start);
}
