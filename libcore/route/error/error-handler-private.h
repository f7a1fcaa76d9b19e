/* Applies a route's exception policies to a failed exchange. */

#pragma once

#include "route/runtime/routing-loop-private.h"

typedef struct _DroverExceptionPolicy DroverExceptionPolicy;

/* The policies of a route, which are among its steps. Written by exception-policy.c while the route is compiled. */
typedef struct
{
  DroverExceptionPolicy *default_policy; /* its errorHandler; NULL if the route handles no errors */
  GPtrArray *exception_policies;         /* its onExceptions */

  /* Written by redelivery-delays.c. Only an exchange's lock is taken while `delays_lock` is held. */
  GMutex delays_lock;
  GPtrArray *delays;  /* delays_lock: the DroverSuspension of each delay that a shutdown ends; or NULL */
  guint prune_length; /* delays_lock: at this length, the delays that have ended are removed */
} DroverErrorHandling;

void drover_route_delay_redelivery (DroverRoute *route, DroverExchange *exchange, gint64 delay);
void drover_route_end_redelivery_delays (DroverRoute *route);

gboolean drover_exchange_has_shutdown_failure (DroverExchange *self);
gboolean drover_exchange_can_recover (DroverExchange *self);
void drover_exchange_handle_error (DroverExchange *self);
DroverProgress drover_step_run_with_redelivery (DroverStep *step, DroverExchange *exchange, DroverRunQueue *run_queue);
