/**
 * DroverThreadPoolFactory:
 *
 * A kind of pool, supplied by a plugin or with drover_executor_manager_register_factory(). It creates only the pool's
 * #DroverRunner, so the pools of every factory have the same rejection policies, futures, timers and shutdown.
 *
 * Since: 0.1
 */

#include "thread-pool-factory-private.h"

#include <drover/base/drover-error.h>

G_DEFINE_INTERFACE (DroverThreadPoolFactory, drover_thread_pool_factory, G_TYPE_OBJECT)

/**
 * DroverThreadPoolFactoryInterface::dup_delegate_name:
 * @self: a factory
 *
 * Names the factory that @self wraps.
 *
 * Returns: (transfer full) (nullable): the name, or %NULL if @self is not a decorator
 *
 * Since: 0.2
 */

/**
 * DroverThreadPoolFactoryInterface::decorate_runner:
 * @self: a decorator
 * @profile: the prepared and valid settings of a pool
 * @delegate: (transfer none): the runner that the delegate has created
 * @error: why the runner could not be created
 *
 * Wraps @delegate.
 *
 * Returns: (transfer full): a runner that holds a reference to @delegate, or %NULL
 *
 * Since: 0.2
 */

static void
drover_thread_pool_factory_default_init (DroverThreadPoolFactoryInterface *iface)
{
}

/**
 * drover_thread_pool_factory_declines:
 * @self: a factory
 * @profile: the settings of a pool
 *
 * Returns: %TRUE if the factory does not support @profile, so that the `platform` factory is used instead
 *
 * Since: 0.1
 */
gboolean
drover_thread_pool_factory_declines (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_FACTORY (self), FALSE);
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (profile), FALSE);

  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (self);

  return iface->declines != NULL && iface->declines (self, profile);
}

/**
 * drover_thread_pool_factory_prepare:
 * @self: a factory
 * @profile: a copy of the settings of a pool
 *
 * Lets the factory apply its own defaults to @profile, and overwrite the settings that it ignores.
 *
 * Since: 0.1
 */
void
drover_thread_pool_factory_prepare (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile)
{
  g_return_if_fail (DROVER_IS_THREAD_POOL_FACTORY (self));
  g_return_if_fail (DROVER_IS_THREAD_POOL_PROFILE (profile));

  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (self);

  if (iface->prepare != NULL)
    iface->prepare (self, profile);
}

/* Takes ownership of @result, which a method of @self has returned, and returns it if a pool can use it. */
static DroverRunner *
check_runner (DroverThreadPoolFactory *self, DroverRunner *result, GError **error)
{
  g_autoptr (DroverRunner) runner = result;

  if (!drover_ensure_error (runner != NULL, error, G_OBJECT_TYPE_NAME (self)))
    return NULL;

  if (!DROVER_IS_RUNNER (runner) || DROVER_RUNNER_GET_CLASS (runner)->push == NULL
      || DROVER_RUNNER_GET_CLASS (runner)->take_back == NULL)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_PLUGIN,
                   "%s created a runner that does not implement both push and take_back", G_OBJECT_TYPE_NAME (self));
      return NULL;
    }

  return g_steal_pointer (&runner);
}

/**
 * drover_thread_pool_factory_create_runner:
 * @self: a factory
 * @profile: the prepared and valid settings of a pool
 * @error: why the runner could not be created
 *
 * Returns: (transfer full): a new runner, or %NULL
 *
 * Since: 0.1
 */
DroverRunner *
drover_thread_pool_factory_create_runner (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile,
                                          GError **error)
{
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_FACTORY (self), NULL);
  g_return_val_if_fail (DROVER_IS_THREAD_POOL_PROFILE (profile), NULL);

  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (self);

  return check_runner (self, iface->create_runner != NULL ? iface->create_runner (self, profile, error) : NULL, error);
}

char *
drover_thread_pool_factory_dup_delegate_name (DroverThreadPoolFactory *self)
{
  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (self);

  return iface->dup_delegate_name != NULL ? iface->dup_delegate_name (self) : NULL;
}

DroverRunner *
drover_thread_pool_factory_decorate_runner (DroverThreadPoolFactory *self, DroverThreadPoolProfile *profile,
                                            DroverRunner *delegate, GError **error)
{
  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (self);

  if (iface->decorate_runner == NULL)
    return g_object_ref (delegate);

  return check_runner (self, iface->decorate_runner (self, profile, delegate, error), error);
}

void
drover_thread_pool_factory_notify_thread_start (DroverThreadPoolFactory *self, DroverRunner *runner, guint index)
{
  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (self);

  if (iface->on_thread_start != NULL)
    iface->on_thread_start (self, runner, index);
}

void
drover_thread_pool_factory_notify_thread_stop (DroverThreadPoolFactory *self, DroverRunner *runner, guint index)
{
  DroverThreadPoolFactoryInterface *iface = DROVER_THREAD_POOL_FACTORY_GET_IFACE (self);

  if (iface->on_thread_stop != NULL)
    iface->on_thread_stop (self, runner, index);
}
