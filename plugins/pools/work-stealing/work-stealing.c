/* The `work-stealing` pool factory, for tasks that submit tasks: by default one thread per CPU, each with a deque. */

#include "stealing-queue.h"

G_DECLARE_FINAL_TYPE (DroverWorkStealingFactory, drover_work_stealing_factory, DROVER, WORK_STEALING_FACTORY, GObject)

struct _DroverWorkStealingFactory
{
  GObject parent_instance;
};

static void
prepare_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  int size = drover_thread_pool_profile_get_pool_size (profile);
  int max_size = drover_thread_pool_profile_get_max_pool_size (profile);

  if (!drover_thread_pool_profile_is_set (profile, "pool-size"))
    {
      size = (int) drover_get_cpu_count ();
      if (drover_thread_pool_profile_is_set (profile, "max-pool-size"))
        size = MIN (size, max_size);
    }

  g_object_set (profile, "pool-size", size, "max-pool-size", size, NULL);
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  return stealing_runner_new ();
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->prepare = prepare_profile;
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverWorkStealingFactory, drover_work_stealing_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
drover_work_stealing_factory_class_init (DroverWorkStealingFactoryClass *klass)
{
}

static void
drover_work_stealing_factory_init (DroverWorkStealingFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "work-stealing",
                      "A thread for each CPU and a queue for each thread, for tasks that fork and join",
                      drover_work_stealing_factory_get_type)
