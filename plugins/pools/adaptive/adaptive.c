/* The `adaptive` pool factory: a FIFO queue, and as many kernel threads as increase the throughput. */

#include "adaptive-runner.h"

#include <internal/atomic.h>

/* Threads start only while they add throughput, so this limits only tasks that mostly block. */
constexpr int DEFAULT_MAX_POOL_SIZE = 512;

G_DECLARE_FINAL_TYPE (DroverAdaptiveFactory, drover_adaptive_factory, DROVER, ADAPTIVE_FACTORY, GObject)

struct _DroverAdaptiveFactory
{
  GObject parent_instance;

  _Atomic int target_queue_delay_ms; /* relaxed */
};

enum
{
  PROP_TARGET_QUEUE_DELAY = 1,
};

static void
prepare_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  if (!drover_thread_pool_profile_is_set (profile, "pool-size"))
    g_object_set (profile, "pool-size", 1, NULL);
  if (!drover_thread_pool_profile_is_set (profile, "max-pool-size"))
    g_object_set (profile, "max-pool-size",
                  MAX (DEFAULT_MAX_POOL_SIZE, drover_thread_pool_profile_get_pool_size (profile)), NULL);
}

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  return drover_adaptive_runner_new (load_relaxed (&DROVER_ADAPTIVE_FACTORY (factory)->target_queue_delay_ms)
                                     * G_TIME_SPAN_MILLISECOND);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->prepare = prepare_profile;
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverAdaptiveFactory, drover_adaptive_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
drover_adaptive_factory_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  g_value_set_int (value, load_relaxed (&DROVER_ADAPTIVE_FACTORY (object)->target_queue_delay_ms));
}

static void
drover_adaptive_factory_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  store_relaxed (&DROVER_ADAPTIVE_FACTORY (object)->target_queue_delay_ms, g_value_get_int (value));
}

static void
drover_adaptive_factory_class_init (DroverAdaptiveFactoryClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | DROVER_PARAM_MILLISECONDS;

  object_class->get_property = drover_adaptive_factory_get_property;
  object_class->set_property = drover_adaptive_factory_set_property;
  g_object_class_install_property (
      object_class, PROP_TARGET_QUEUE_DELAY,
      g_param_spec_int ("target-queue-delay", NULL,
                        "The queueing delay above which the rejection policy applies; 0 disables this limit", 0,
                        G_MAXINT, 0, flags));
}

static void
drover_adaptive_factory_init (DroverAdaptiveFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "adaptive",
                      "Kernel threads whose number follows the measured throughput, with a FIFO queue",
                      drover_adaptive_factory_get_type)
