#pragma once

#include <drover/context/drover-context.h>

G_BEGIN_DECLS

#define DROVER_TYPE_MANAGEMENT (drover_management_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_INTERFACE (DroverManagement, drover_management, DROVER, MANAGEMENT, GObject)

/**
 * DroverManagementInterface:
 * @parent_iface: the parent interface
 * @start: starts serving, before any route starts or when the application first creates a pool. An error fails the
 *   context's start. The context is valid until @stop returns. Do not keep a reference to it, because the application
 *   could then no longer stop it by dropping its own.
 * @stop: stops all use of the context, after its shutdown. It must not wait for a client or for the context's main
 *   context.
 *
 * They are called alternately on the thread that runs the context, once for each start of the context.
 *
 * Since: 0.1
 */
struct _DroverManagementInterface
{
  GTypeInterface parent_iface;

  gboolean (*start) (DroverManagement *self, DroverContext *context, GError **error);
  void (*stop) (DroverManagement *self);
};

DROVER_AVAILABLE_IN_0_1
void drover_context_offer_management (DroverContext *self, const char *name);

G_END_DECLS
