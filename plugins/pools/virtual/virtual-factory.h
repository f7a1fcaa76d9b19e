#pragma once

#include "scheduler.h"

#define DROVER_TYPE_VIRTUAL_FACTORY (drover_virtual_factory_get_type ())
G_DECLARE_FINAL_TYPE (DroverVirtualFactory, drover_virtual_factory, DROVER, VIRTUAL_FACTORY, GObject)

/* Returns a new reference to the scheduler that the factory's pools share, and starts it for the first pool. */
Scheduler *drover_virtual_factory_attach_pool (DroverVirtualFactory *self, GError **error);

/* Returns TRUE for the last pool of @scheduler, which must then stop it with monitor_stop(). */
gboolean drover_virtual_factory_detach_pool (DroverVirtualFactory *self, Scheduler *scheduler);
