#pragma once

#include <drover/lifecycle/drover-work-counter.h>

G_BEGIN_DECLS

#define DROVER_TYPE_SOCKET_DRAIN (drover_socket_drain_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_FINAL_TYPE (DroverSocketDrain, drover_socket_drain, DROVER, SOCKET_DRAIN, DroverWorkCounter)

DROVER_AVAILABLE_IN_0_1
DroverSocketDrain *drover_socket_drain_new (const char *name, GSocketService *listener);
DROVER_AVAILABLE_IN_0_1
DroverWork *drover_socket_drain_get_work (GSocketConnection *connection);

G_END_DECLS
