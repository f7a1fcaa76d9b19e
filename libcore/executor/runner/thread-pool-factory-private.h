/* Calls the optional methods of a factory that only the library invokes. */

#pragma once

#include <drover/executor/drover-thread-pool-factory.h>

/* Returns NULL unless @self is a decorator. */
char *drover_thread_pool_factory_dup_delegate_name (DroverThreadPoolFactory *self);

/* Returns a reference to a runner that wraps @delegate, or to @delegate itself; or NULL on error. */
DroverRunner *drover_thread_pool_factory_decorate_runner (DroverThreadPoolFactory *self,
                                                          DroverThreadPoolProfile *profile, DroverRunner *delegate,
                                                          GError **error);

void drover_thread_pool_factory_notify_thread_start (DroverThreadPoolFactory *self, DroverRunner *runner, guint index);
void drover_thread_pool_factory_notify_thread_stop (DroverThreadPoolFactory *self, DroverRunner *runner, guint index);
