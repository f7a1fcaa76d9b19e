/* The consumer of a route, which fetches messages from its source. "lock" means the route's. */

#pragma once

#include <drover/route/drover-endpoint.h>
#include <drover/route/drover-route.h>
#include <internal/atomic.h>

/* Written by consumer.c. */
typedef struct
{
  /* Written for every message, and packed into 8 bytes so that the route's hot fields fit two cache lines. */
  _Atomic guint wake_count;   /* written under lock: tells a consumer task that fetched nothing whether to retry */
  guint permits_in_use : 31;  /* lock: consumer tasks, and exchanges that hold a permit */
  bool may_have_messages : 1; /* lock */
  CACHE_LINE_PADDING;

  _Atomic DroverIntake state;    /* written under lock */
  _Atomic gint64 charged_bytes;  /* relaxed; see consumer-bytes.c */
  _Atomic gint64 copy_bytes;     /* likewise */
  gboolean notifies_when_idle;   /* lock: a shutdown waits for "drained" */
  DroverFuture *timer;           /* lock: that of drover_endpoint_wake_at () */
  DroverFuture *capacity_future; /* lock: see drover_route_dup_capacity_future_locked () */
} DroverConsumer;

/* What the source endpoint and its options determine. Set by route/endpoint/ before the route starts. */
typedef struct
{
  guint concurrency; /* the number of permits */
  guint max_in_flight;
  gint64 max_in_flight_bytes;
  gsize min_charged_bytes;      /* see consumer-bytes.c */
  gboolean forbids_caller_runs; /* DROVER_ENDPOINT_FLAGS_NO_CALLER_RUNS */
  gboolean is_synchronous;      /* an exchange holds its permit until it has ended */
  gboolean expects_reply;
  gboolean is_non_redelivering; /* the source delivers no message again after a shutdown */
  gboolean is_server;           /* the source replies to callers, and acknowledges nothing */
} DroverConsumerSettings;

/* Set by route/steps/poll-enrich.c on the internal route that represents a polled endpoint. Zero on other routes. */
typedef struct
{
  void (*wake) (DroverRoute *route);            /* called in place of starting a consumer task */
  void (*on_acknowledged) (DroverRoute *route); /* or NULL */
  gpointer data;
} DroverPolledSource;

void drover_route_set_consumer_state (DroverRoute *self, DroverIntake state);
void drover_route_wake (DroverRoute *self);
void drover_route_wake_inline (DroverRoute *self);
void drover_route_wake_at (DroverRoute *self, gint64 time);
void drover_route_release_permit (DroverExchange *root);
void drover_route_unlock (DroverRoute *self);
DroverFuture *drover_route_dup_capacity_future_locked (DroverRoute *self);
guint drover_route_count_source_pending (DroverRoute *self);
gboolean drover_route_check_idle (DroverRoute *self);

/* Stops the fetching without notifying the source, for a forced shutdown. */
static inline void
drover_consumer_close_locked (DroverConsumer *self)
{
  atomic_store (&self->state, DROVER_INTAKE_CLOSED);
}
