/* The `fixed` pool factory: exactly pool-size kernel threads for the pool's lifetime, and one FIFO queue. */

#include "../common/fifo.h"

G_DECLARE_FINAL_TYPE (DroverFixedFactory, drover_fixed_factory, DROVER, FIXED_FACTORY, GObject)

struct _DroverFixedFactory
{
  GObject parent_instance;
};

static void
prepare_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  g_object_set (profile, "max-pool-size", drover_thread_pool_profile_get_pool_size (profile),
                "allow-core-thread-time-out", FALSE, NULL);
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  return fifo_runner_new (TRUE);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->prepare = prepare_profile;
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverFixedFactory, drover_fixed_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
drover_fixed_factory_class_init (DroverFixedFactoryClass *klass)
{
}

static void
drover_fixed_factory_init (DroverFixedFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "fixed", "Exactly pool-size kernel threads, with a FIFO queue",
                      drover_fixed_factory_get_type)
