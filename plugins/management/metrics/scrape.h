#pragma once

#include <drover/drover.h>

/* Returns the context's metrics in Prometheus's text format. Any thread may call it. */
char *scrape_context (DroverContext *context);
