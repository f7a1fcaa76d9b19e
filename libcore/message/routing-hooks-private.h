/* The interface through which the message and language layers use the routing layer above them. */

#pragma once

#include <glib.h>

typedef struct _DroverCompletionCallback DroverCompletionCallback;
typedef struct _DroverEndpoint DroverEndpoint;
typedef struct _DroverUnitOfWork DroverUnitOfWork;
typedef struct _DroverRoute DroverRoute;
typedef struct _DroverRunQueue DroverRunQueue;
typedef struct _DroverStep DroverStep;
typedef struct _DroverStepFrame DroverStepFrame;
typedef struct _DroverSuspension DroverSuspension;

typedef struct
{
  const char *(*get_route_id) (DroverRoute *route);
  char *(*dup_context_name) (DroverRoute *route);
  struct _DroverSharedVariables *(*get_shared_variables) (DroverRoute *route);
  void (*release_unit_of_work) (DroverUnitOfWork *unit_of_work, const GError *error);
  void (*unref_suspension) (DroverSuspension *suspension);
} DroverRoutingHooks;

/* Set once, when the class of DroverRoute is initialized, and so before any object exists that a hook takes. */
extern const DroverRoutingHooks *drover_routing_hooks;

static inline const char *
drover_route_get_id_or_null (DroverRoute *route)
{
  return route != NULL ? drover_routing_hooks->get_route_id (route) : NULL;
}
