/* Runs a DroverProcessor as a step. */

#pragma once

#include <drover/route/drover-endpoint.h>
#include <drover/route/drover-processor.h>

/* Runs @self as the current step of @exchange, on the kind of thread that its DroverPlacement requires. */
DroverProgress drover_processor_run (DroverProcessor *self, DroverExchange *exchange);
