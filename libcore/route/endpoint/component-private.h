/* How the endpoint that adapts a DroverComponent creates and calls it. */

#pragma once

#include <drover/route/drover-component.h>
#include <drover/route/drover-endpoint.h>

/* Calls virtual functions of a component, and passes @error to them. */
typedef void (*DroverComponentFunc) (DroverComponent *component, gpointer data, GError **error);

DroverComponent *drover_component_new_for_endpoint (GType type, DroverEndpoint *endpoint);
gboolean drover_component_prepare (DroverComponent *self, gboolean is_consumer, GError **error);
void drover_component_set_started (DroverComponent *self, gboolean is_started);
void drover_component_detach (DroverComponent *self);

/* These call @func on a platform thread, and return FALSE if it has set an error. The first parks a virtual thread, so
 * its caller must hold no lock. */
gboolean drover_component_call (DroverComponent *self, DroverComponentFunc func, gpointer data, GError **error);
gboolean drover_component_call_without_parking (DroverComponent *self, DroverComponentFunc func, gpointer data,
                                                GError **error);
