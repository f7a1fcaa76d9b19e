/* Functions on queued messages for the routing layer, in addition to <drover/drover-unstable.h>. */

#pragma once

#include <drover/drover-unstable.h>

DroverQueuedMessage *drover_queued_message_from_exchange (DroverExchange *exchange);
