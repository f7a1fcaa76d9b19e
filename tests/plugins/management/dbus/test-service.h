/* A third-party object that is both a service and a shutdown strategy. Like an object in a single-threaded language, it
 * may be accessed only on the thread that created it. */

#pragma once

#include <drover/drover.h>

G_DECLARE_FINAL_TYPE (TestService, test_service, TEST, SERVICE, DroverDefaultShutdownStrategy)
