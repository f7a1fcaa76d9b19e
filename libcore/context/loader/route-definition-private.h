/* A route as its files define it, with all references resolved. A reload compares two of them by their digests. */

#pragma once

#include "load-session-private.h"

#include <drover/route/drover-route.h>

typedef struct
{
  DroverNode *items; /* a list of its error handling items and then the route; NULL once it is attached */
  char *id;          /* explicit, inherited from the route that it replaces, or NULL */
  gboolean has_explicit_id;
  char *source_uri;    /* as written, or "" */
  char *items_digest;  /* of `items` */
  char *inputs_digest; /* of the properties and files that its expressions read when they were compiled */
} DroverRouteDefinition;

DroverRouteDefinition *drover_route_definition_new (DroverNode *items);
void drover_route_definition_free (DroverRouteDefinition *self);
DroverRoute *drover_route_definition_compile (DroverRouteDefinition *self, DroverEngine *engine,
                                              DroverPluginLoader *loader, DroverConfiguration *configuration,
                                              gboolean is_from_file, GError **errors);
void drover_route_definition_attach (DroverRouteDefinition *self, DroverRoute *route);
DroverRouteDefinition *drover_route_get_definition (DroverRoute *self);
void drover_route_definitions_inherit_ids (GPtrArray *definitions, GPtrArray *old_routes);
