/* A decorator and the factory that it wraps, as one factory. */

#pragma once

#include <drover/executor/drover-thread-pool-factory.h>

[[nodiscard]] DroverThreadPoolFactory *drover_decorated_factory_new (DroverThreadPoolFactory *decorator,
                                                                     DroverThreadPoolFactory *delegate);
