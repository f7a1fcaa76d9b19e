#pragma once

#include <drover/executor/drover-future.h>
#include <drover/route/drover-endpoint.h>
#include <drover/store/drover-store.h>

G_BEGIN_DECLS

DROVER_AVAILABLE_IN_0_2
DroverStore *drover_endpoint_dup_store (DroverEndpoint *self);
DROVER_AVAILABLE_IN_0_2
DroverFuture *drover_endpoint_store_message (DroverEndpoint *self, DroverExchange *exchange, const GError *cause);

G_END_DECLS
