/* The `platform` pool factory, the default: kernel threads that start and exit as the profile says, and one FIFO
 * queue. */

#include "../common/fifo.h"

G_DECLARE_FINAL_TYPE (DroverPlatformFactory, drover_platform_factory, DROVER, PLATFORM_FACTORY, GObject)

struct _DroverPlatformFactory
{
  GObject parent_instance;
};

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  return fifo_runner_new (FALSE);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverPlatformFactory, drover_platform_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
drover_platform_factory_class_init (DroverPlatformFactoryClass *klass)
{
}

static void
drover_platform_factory_init (DroverPlatformFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "platform", "Kernel threads that start and exit on demand, with a FIFO queue",
                      drover_platform_factory_get_type)
