#pragma once

#include <drover/executor/drover-runner.h>

G_BEGIN_DECLS

#define DROVER_TYPE_THREAD_POOL_FACTORY (drover_thread_pool_factory_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_INTERFACE (DroverThreadPoolFactory, drover_thread_pool_factory, DROVER, THREAD_POOL_FACTORY, GObject)

/**
 * DroverThreadPoolFactoryInterface:
 * @parent_iface: the parent interface
 * @declines: optional. Returns %TRUE for a profile that it does not support; the `platform` factory is then used.
 * @prepare: optional. Edits a copy of the profile before it is validated: applies the factory's own defaults to unset
 *   settings, and overwrites those that it ignores. It is called again whenever the pool is configured.
 * @create_runner: creates the runner of one pool, without starting any thread. A decorator needs none.
 * @dup_delegate_name: optional. Makes this factory a decorator: returns the name of the factory that it wraps, which
 *   then prepares the profile too, and creates the runner. Since: 0.2
 * @decorate_runner: optional, for a decorator. Wraps the delegate's runner, usually in a #DroverRunnerDecorator.
 *   Since: 0.2
 * @on_thread_start: optional. Called on each thread from drover_runner_start_thread(), before its first task, with the
 *   pool's runner. `index` is the lowest number that no other thread of the pool has. Since: 0.2
 * @on_thread_stop: optional. Called on the same thread after its last task, before the pool terminates. Since: 0.2
 *
 * A kind of pool. The profiles that it receives have already inherited from the default one, and only the settings that
 * a user chose are set in them. Except for the two thread hooks, the methods are called on the thread that checks,
 * creates or configures a pool.
 *
 * Since: 0.1
 */
struct _DroverThreadPoolFactoryInterface
{
  GTypeInterface parent_iface;

  gboolean (*declines) (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile);
  void (*prepare) (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile);
  DroverRunner *(*create_runner) (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile, GError **error);
  char *(*dup_delegate_name) (DroverThreadPoolFactory *self);
  DroverRunner *(*decorate_runner) (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile,
                                    DroverRunner *delegate, GError **error);
  void (*on_thread_start) (DroverThreadPoolFactory *self, DroverRunner *runner, guint index);
  void (*on_thread_stop) (DroverThreadPoolFactory *self, DroverRunner *runner, guint index);
};

DROVER_AVAILABLE_IN_0_1
gboolean drover_thread_pool_factory_declines (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile);
DROVER_AVAILABLE_IN_0_1
void drover_thread_pool_factory_prepare (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile);
DROVER_AVAILABLE_IN_0_1
DroverRunner *drover_thread_pool_factory_create_runner (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile,
                                                        GError **error);

G_END_DECLS
