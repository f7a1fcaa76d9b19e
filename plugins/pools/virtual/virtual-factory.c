/* The `virtual` pool factory: its properties, and the scheduler that its pools share. */

#include "virtual-factory.h"

#include "virtual-runner.h"

#include <unistd.h>

constexpr int KIBIBYTE = 1024;
constexpr int MAX_THREADS = 4096;
constexpr int MAX_STACK_SIZE = 256 * KIBIBYTE * KIBIBYTE;

enum
{
  PROP_CARRIERS = 1,
  PROP_SPARE_CARRIERS,
  PROP_BLOCKING_THREADS,
  PROP_STACK_SIZE,
  PROP_HOLD_WARNING,
  PROP_KEEP_ALIVE,
  N_PROPERTIES,
};

struct _DroverVirtualFactory
{
  GObject parent_instance;

  GMutex lock; /* guards the fields below, and each scheduler's `pool_count` */
  int values[N_PROPERTIES];
  Scheduler *scheduler; /* the one that new pools attach to; unowned, and kept alive by the attached pools */
  pid_t owner_pid;      /* the process that created `scheduler`; the child of a fork() lacks its threads */
};

static void drover_virtual_factory_iface_init (DroverThreadPoolFactoryInterface *iface);

G_DEFINE_FINAL_TYPE_WITH_CODE (DroverVirtualFactory, drover_virtual_factory, G_TYPE_OBJECT,
                               G_IMPLEMENT_INTERFACE (DROVER_TYPE_THREAD_POOL_FACTORY,
                                                      drover_virtual_factory_iface_init))

DROVER_DEFINE_PLUGIN (POOL, "virtual", "Runs each task on its own virtual thread, over a few carrier threads",
                      drover_virtual_factory_get_type)

Scheduler *
drover_virtual_factory_attach_pool (DroverVirtualFactory *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const int *values = self->values;

  if (self->scheduler != NULL && self->owner_pid == getpid ())
    scheduler_ref (self->scheduler);
  else
    {
      SchedulerSettings settings = {
        .carriers = values[PROP_CARRIERS] > 0 ? (guint) values[PROP_CARRIERS] : drover_get_cpu_count (),
        .spare_carriers = values[PROP_SPARE_CARRIERS],
        .blocking_threads = values[PROP_BLOCKING_THREADS],
        .stack_size = values[PROP_STACK_SIZE],
        .hold_warning = values[PROP_HOLD_WARNING] * G_TIME_SPAN_MILLISECOND,
        .keep_alive = values[PROP_KEEP_ALIVE] * G_TIME_SPAN_MILLISECOND,
      };

      self->owner_pid = getpid ();
      self->scheduler = scheduler_new (&settings, error);
      if (self->scheduler == NULL)
        return NULL;
    }

  self->scheduler->pool_count++;
  return self->scheduler;
}

gboolean
drover_virtual_factory_detach_pool (DroverVirtualFactory *self, Scheduler *scheduler)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (--scheduler->pool_count > 0)
    return FALSE;

  if (self->scheduler == scheduler)
    self->scheduler = NULL;
  return TRUE;
}

/* These profiles need kernel threads: a non-daemon pool keeps the process alive, a single thread runs tasks in order,
 * and a pool with no core threads and no bounded queue uses a direct hand-off. */
static gboolean
declines_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  return !drover_thread_pool_profile_get_daemon (profile) || drover_thread_pool_profile_get_max_pool_size (profile) == 1
         || (drover_thread_pool_profile_get_pool_size (profile) == 0
             && drover_thread_pool_profile_get_max_queue_size (profile) <= 0);
}

/* This factory ignores pool-size and max-pool-size, so adjust them to keep the profile valid whatever their values. */
static void
prepare_profile (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile)
{
  int size = MAX (drover_thread_pool_profile_get_pool_size (profile), 1);

  if (drover_thread_pool_profile_get_max_pool_size (profile) < size)
    g_object_set (profile, "max-pool-size", size, NULL);
}

/* The pools of one factory share its carriers and stacks, so a pool that sets their attributes gets its own factory. */
static DroverRunner *
create_runner (DroverThreadPoolFactory *factory, DroverThreadPoolProfile *profile, GError **error)
{
  DroverVirtualFactory *self = DROVER_VIRTUAL_FACTORY (factory);
  g_autofree char *cpu_list = NULL;
  gint64 stack_size;

  g_object_get (profile, "stack-size", &stack_size, "cpu-affinity", &cpu_list, NULL);
  if (stack_size == 0 && (cpu_list == NULL || *cpu_list == '\0')
      && !drover_thread_pool_profile_is_set (profile, "nice"))
    return drover_virtual_runner_new (self);

  if (stack_size > MAX_STACK_SIZE)
    {
      g_set_error (error, DROVER_ERROR, DROVER_ERROR_INVALID,
                   "stack-size is %" G_GINT64_FORMAT ", and a virtual thread can have at most %d bytes", stack_size,
                   MAX_STACK_SIZE);
      return NULL;
    }

  g_autoptr (DroverVirtualFactory) own_factory = g_object_new (drover_virtual_factory_get_type (), NULL);

  g_mutex_lock (&self->lock);
  memcpy (own_factory->values, self->values, sizeof self->values);
  g_mutex_unlock (&self->lock);
  if (stack_size != 0)
    own_factory->values[PROP_STACK_SIZE] = (int) stack_size;
  return drover_virtual_runner_new (own_factory);
}

static void
drover_virtual_factory_iface_init (DroverThreadPoolFactoryInterface *iface)
{
  iface->declines = declines_profile;
  iface->prepare = prepare_profile;
  iface->create_runner = create_runner;
}

static void
drover_virtual_factory_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  DroverVirtualFactory *self = DROVER_VIRTUAL_FACTORY (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_value_set_int (value, self->values[id]);
}

/* Pools that have run a task keep their scheduler. Other pools get a new one, with the new settings. */
static void
drover_virtual_factory_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  DroverVirtualFactory *self = DROVER_VIRTUAL_FACTORY (object);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->values[id] != g_value_get_int (value))
    self->scheduler = NULL;
  self->values[id] = g_value_get_int (value);
}

static void
drover_virtual_factory_finalize (GObject *object)
{
  g_mutex_clear (&DROVER_VIRTUAL_FACTORY (object)->lock);
  G_OBJECT_CLASS (drover_virtual_factory_parent_class)->finalize (object);
}

static void
install_int_property (GObjectClass *klass, guint id, const char *name, const char *blurb, int minimum, int maximum,
                      int default_value)
{
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS;

  if (id == PROP_HOLD_WARNING || id == PROP_KEEP_ALIVE)
    flags |= DROVER_PARAM_MILLISECONDS;
  g_object_class_install_property (klass, id,
                                   g_param_spec_int (name, NULL, blurb, minimum, maximum, default_value, flags));
}

static void
drover_virtual_factory_class_init (DroverVirtualFactoryClass *factory_class)
{
  GObjectClass *klass = G_OBJECT_CLASS (factory_class);

  klass->get_property = drover_virtual_factory_get_property;
  klass->set_property = drover_virtual_factory_set_property;
  klass->finalize = drover_virtual_factory_finalize;

  install_int_property (
      klass, PROP_CARRIERS, "carriers",
      "Number of kernel threads that run the virtual threads of all pools; 0 means one for each available CPU", 0,
      MAX_THREADS, 0);
  install_int_property (klass, PROP_SPARE_CARRIERS, "spare-carriers",
                        "Maximum number of carriers to add while tasks pin the others", 0, MAX_THREADS, 64);
  install_int_property (klass, PROP_BLOCKING_THREADS, "blocking-threads",
                        "Maximum number of concurrent drover_run_blocking() calls", 1, MAX_THREADS, 512);
  install_int_property (klass, PROP_STACK_SIZE, "stack-size",
                        "Bytes of stack for each virtual thread, committed as they are used", 32 * KIBIBYTE,
                        MAX_STACK_SIZE, 256 * KIBIBYTE);
  install_int_property (
      klass, PROP_HOLD_WARNING, "hold-warning",
      "Milliseconds that a task may pin its carrier before a warning is logged; 0 disables the warning", 0, G_MAXINT,
      1000);
  install_int_property (klass, PROP_KEEP_ALIVE, "keep-alive",
                        "Milliseconds for which unused stacks and blocking threads are kept", 1, G_MAXINT, 5000);
}

static void
drover_virtual_factory_init (DroverVirtualFactory *self)
{
}
