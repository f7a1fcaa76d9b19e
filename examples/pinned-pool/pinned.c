/* A decorator: the `fixed` factory, with each thread pinned to one of the CPUs that its profile allows. */

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <drover/drover.h>
#include <errno.h>
#include <sched.h>

static char *
dup_delegate_name (DroverThreadPoolFactory *factory)
{
  return g_strdup ("fixed");
}

/* Runs on the new thread, whose affinity is still the profile's cpu-affinity, or that of the pool's creator. */
static void
pin_thread (DroverThreadPoolFactory *factory, DroverRunner *runner, guint index)
{
  cpu_set_t cpus;
  int status = sched_getaffinity (0, sizeof cpus, &cpus);
  int kept_index = status == 0 ? (int) index % CPU_COUNT (&cpus) : 0;

  for (int cpu = 0, allowed_count = 0; status == 0 && cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET (cpu, &cpus) && allowed_count++ != kept_index)
      CPU_CLR (cpu, &cpus);
  if (status != 0 || sched_setaffinity (0, sizeof cpus, &cpus) != 0)
    g_warning ("Cannot pin thread %u of %s: %s", index, drover_runner_get_name (runner), g_strerror (errno));
}

static void
init_interface (DroverThreadPoolFactoryInterface *iface)
{
  iface->dup_delegate_name = dup_delegate_name;
  iface->on_thread_start = pin_thread;
}

G_DECLARE_FINAL_TYPE (PinnedFactory, pinned_factory, PINNED, FACTORY, GObject)

struct _PinnedFactory
{
  GObject parent_instance;
};

G_DEFINE_FINAL_TYPE_WITH_CODE (PinnedFactory, pinned_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY, init_interface))

static void
pinned_factory_class_init (PinnedFactoryClass *klass)
{
}

static void
pinned_factory_init (PinnedFactory *self)
{
}

DROVER_DEFINE_PLUGIN (POOL, "pinned", "Pins each thread to one CPU", pinned_factory_get_type)
