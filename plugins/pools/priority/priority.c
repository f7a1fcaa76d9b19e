/* The `priority` pool factory: the threads of `platform`, and a queue that is ordered by priority and deadline. */

#include "priority-runner.h"

#include <internal/atomic.h>

G_DECLARE_FINAL_TYPE (DroverPriorityFactory, drover_priority_factory, DROVER, PRIORITY_FACTORY, GObject)

struct _DroverPriorityFactory
{
  GObject parent_instance;

  _Atomic int starvation_timeout_ms; /* relaxed */
};

enum
{
  PROP_STARVATION_TIMEOUT = 1,
};

static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  return priority_runner_new (load_relaxed (&DROVER_PRIORITY_FACTORY (factory)->starvation_timeout_ms)
                              * G_TIME_SPAN_MILLISECOND);
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->create_runner = create_runner;
}

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverPriorityFactory, drover_priority_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
drover_priority_factory_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  g_value_set_int (value, load_relaxed (&DROVER_PRIORITY_FACTORY (object)->starvation_timeout_ms));
}

static void
drover_priority_factory_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  store_relaxed (&DROVER_PRIORITY_FACTORY (object)->starvation_timeout_ms, g_value_get_int (value));
}

static void
drover_priority_factory_class_init (DroverPriorityFactoryClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | DROVER_PARAM_MILLISECONDS;

  object_class->get_property = drover_priority_factory_get_property;
  object_class->set_property = drover_priority_factory_set_property;
  g_object_class_install_property (
      object_class, PROP_STARVATION_TIMEOUT,
      g_param_spec_int ("starvation-timeout", NULL,
                        "How long a task may be passed over before every fourth start goes to the oldest task", 0,
                        G_MAXINT, 1000, flags));
}

static void
drover_priority_factory_init (DroverPriorityFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "priority",
                      "Kernel threads that start tasks by priority, then by deadline, then in FIFO order",
                      drover_priority_factory_get_type)
