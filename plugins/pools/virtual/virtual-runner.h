#pragma once

#include "virtual-factory.h"

#define DROVER_TYPE_VIRTUAL_RUNNER (drover_virtual_runner_get_type ())
G_DECLARE_FINAL_TYPE (DroverVirtualRunner, drover_virtual_runner, DROVER, VIRTUAL_RUNNER, DroverRunner)

DroverRunner *drover_virtual_runner_new (DroverVirtualFactory *factory);
