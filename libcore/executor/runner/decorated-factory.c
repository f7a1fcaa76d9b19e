/* Combines a decorator with its delegate, so that a pool has one factory however deeply they nest. */

#include "decorated-factory-private.h"

#include "thread-pool-factory-private.h"

G_DECLARE_FINAL_TYPE (DroverDecoratedFactory, drover_decorated_factory, DROVER, DECORATED_FACTORY, GObject)

struct _DroverDecoratedFactory
{
  GObject parent_instance;

  /* Constant. */
  DroverThreadPoolFactory *decorator;
  DroverThreadPoolFactory *delegate;
};

static void init_interface (DroverThreadPoolFactoryInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverDecoratedFactory, drover_decorated_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static gboolean
declines_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  DroverDecoratedFactory *self = DROVER_DECORATED_FACTORY (factory);

  return drover_thread_pool_factory_declines (self->decorator, profile)
         || drover_thread_pool_factory_declines (self->delegate, profile);
}

/* The decorator is first, so that its defaults take precedence, and the delegate's constraints still hold. */
static void
prepare_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  DroverDecoratedFactory *self = DROVER_DECORATED_FACTORY (factory);

  drover_thread_pool_factory_prepare (self->decorator, profile);
  drover_thread_pool_factory_prepare (self->delegate, profile);
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  DroverDecoratedFactory *self = DROVER_DECORATED_FACTORY (factory);
  g_autoptr (DroverRunner) runner = drover_thread_pool_factory_create_runner (self->delegate, profile, error);

  return runner != NULL ? drover_thread_pool_factory_decorate_runner (self->decorator, profile, runner, error) : NULL;
}

static void
start_thread (DroverThreadPoolFactory *factory, DroverRunner *runner, guint index)
{
  DroverDecoratedFactory *self = DROVER_DECORATED_FACTORY (factory);

  drover_thread_pool_factory_notify_thread_start (self->delegate, runner, index);
  drover_thread_pool_factory_notify_thread_start (self->decorator, runner, index);
}

static void
stop_thread (DroverThreadPoolFactory *factory, DroverRunner *runner, guint index)
{
  DroverDecoratedFactory *self = DROVER_DECORATED_FACTORY (factory);

  drover_thread_pool_factory_notify_thread_stop (self->decorator, runner, index);
  drover_thread_pool_factory_notify_thread_stop (self->delegate, runner, index);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->declines = declines_profile;
  iface->prepare = prepare_profile;
  iface->create_runner = create_runner;
  iface->on_thread_start = start_thread;
  iface->on_thread_stop = stop_thread;
}

static void
drover_decorated_factory_finalize (GObject *object)
{
  g_object_unref (DROVER_DECORATED_FACTORY (object)->decorator);
  g_object_unref (DROVER_DECORATED_FACTORY (object)->delegate);

  G_OBJECT_CLASS (drover_decorated_factory_parent_class)->finalize (object);
}

static void
drover_decorated_factory_class_init (DroverDecoratedFactoryClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = drover_decorated_factory_finalize;
}

static void
drover_decorated_factory_init (DroverDecoratedFactory *self)
{
}

DroverThreadPoolFactory *
drover_decorated_factory_new (DroverThreadPoolFactory *decorator, DroverThreadPoolFactory *delegate)
{
  DroverDecoratedFactory *self = g_object_new (drover_decorated_factory_get_type (), NULL);

  self->decorator = g_object_ref (decorator);
  self->delegate = g_object_ref (delegate);
  return DROVER_THREAD_POOL_FACTORY (self);
}
