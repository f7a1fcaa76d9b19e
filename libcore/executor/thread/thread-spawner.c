/* Starts threads with the nice value, scheduling policy, affinity and signal mask of another thread.
 *
 * A thread inherits these from the thread that starts it, and without privileges it cannot lower its nice value again.
 * So each distinct set of attributes has one idle thread, which has inherited them, while any pool uses that set. A
 * caller whose own attributes are equal, as they nearly always are, does not involve that thread. */

#include "thread-spawner-private.h"

#include "cpu-list-private.h"

#include <drover/base/drover-error.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* Compared with memcmp (). */
typedef struct
{
  int nice;
  int policy;
  sigset_t blocked_signals;
  DroverCpuSet cpus;
} ThreadAttributes;

/* The attributes of a profile, which a new spawner sets on its own thread. */
typedef struct
{
  const ThreadAttributes *attributes;
  const int *nice;      /* or NULL */
  const char *cpu_list; /* or NULL */
  GError *error;
} Overrides;

struct _DroverThreadSpawner
{
  ThreadAttributes attributes; /* constant */

  /* Under `spawners_lock`. */
  guint ref_count;
  GThread *thread; /* constant; NULL if it could not be started */

  GMutex call_lock; /* serializes calls */
  GMutex lock;      /* guards the fields below */
  GCond changed;
  void (*func) (gpointer data); /* NULL unless a call is in progress */
  gpointer data;
  gboolean is_stopping;
};

static GMutex spawners_lock;
static GSList *spawners; /* those that have a thread */

/* On Linux, each of these calls reads the calling thread's value, and not the process's. */
static void
read_attributes (ThreadAttributes *attributes)
{
  memset (attributes, 0, sizeof *attributes);
  attributes->nice = getpriority (PRIO_PROCESS, 0);
  attributes->policy = sched_getscheduler (0);
  pthread_sigmask (SIG_BLOCK, NULL, &attributes->blocked_signals);
  sched_getaffinity (0, sizeof attributes->cpus, attributes->cpus.sets);
}

static gboolean
has_attributes (DroverThreadSpawner *self, const ThreadAttributes *attributes)
{
  return memcmp (&self->attributes, attributes, sizeof *attributes) == 0;
}

/* It starts with every signal blocked, and blocks them between calls, so that it receives none while it is idle. */
static gpointer
run_spawner (gpointer data)
{
  DroverThreadSpawner *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  sigset_t idle_signals;

  while (!self->is_stopping)
    if (self->func == NULL)
      g_cond_wait (&self->changed, &self->lock);
    else
      {
        pthread_sigmask (SIG_SETMASK, &self->attributes.blocked_signals, &idle_signals);
        self->func (self->data);
        pthread_sigmask (SIG_SETMASK, &idle_signals, NULL);
        self->func = NULL;
        g_cond_broadcast (&self->changed);
      }

  return NULL;
}

static void
reset_after_fork (void)
{
  g_mutex_init (&spawners_lock);
  spawners = NULL;
}

static void
register_fork_handler (void)
{
  pthread_atfork (NULL, NULL, reset_after_fork);
}

static void
call_on_spawner_thread (DroverThreadSpawner *self, void (*func) (gpointer data), gpointer data)
{
  g_autoptr (GMutexLocker) call_locker = g_mutex_locker_new (&self->call_lock);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->func = func;
  self->data = data;
  g_cond_broadcast (&self->changed);
  while (self->func != NULL)
    g_cond_wait (&self->changed, &self->lock);
}

static void
apply_overrides (gpointer data)
{
  Overrides *overrides = data;
  const DroverCpuSet *cpus = &overrides->attributes->cpus;

  if (overrides->nice != NULL && setpriority (PRIO_PROCESS, 0, *overrides->nice) != 0)
    g_set_error (&overrides->error, DROVER_ERROR, DROVER_ERROR_FAILED,
                 "cannot set nice to %d: %s; lowering it needs CAP_SYS_NICE or RLIMIT_NICE", *overrides->nice,
                 g_strerror (errno));
  else if (overrides->cpu_list != NULL && sched_setaffinity (0, sizeof *cpus, cpus->sets) != 0)
    g_set_error (&overrides->error, DROVER_ERROR, DROVER_ERROR_FAILED, "cannot set cpu-affinity to \"%s\": %s",
                 overrides->cpu_list, errno == EINVAL ? "the process may use none of these CPUs" : g_strerror (errno));
}

static DroverThreadSpawner *
create_spawner_locked (Overrides *overrides)
{
  const ThreadAttributes *attributes = overrides->attributes;
  gboolean has_overrides = overrides->nice != NULL || overrides->cpu_list != NULL;
  DroverThreadSpawner *self = g_new0 (DroverThreadSpawner, 1);
  sigset_t all_signals;

  memcpy (&self->attributes, attributes, sizeof *attributes);
  self->ref_count = 1;
  g_mutex_init (&self->call_lock);
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);

  sigfillset (&all_signals);
  pthread_sigmask (SIG_SETMASK, &all_signals, NULL);
  self->thread = g_thread_try_new ("drover-spawner", run_spawner, self, has_overrides ? &overrides->error : NULL);
  pthread_sigmask (SIG_SETMASK, &attributes->blocked_signals, NULL);

  if (self->thread != NULL && has_overrides)
    call_on_spawner_thread (self, apply_overrides, overrides);
  if (self->thread != NULL && overrides->error == NULL)
    spawners = g_slist_prepend (spawners, self);
  return self;
}

static DroverThreadSpawner *
find_or_create_spawner (Overrides *overrides)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&spawners_lock);

  for (GSList *link = spawners; link != NULL; link = link->next)
    {
      DroverThreadSpawner *self = link->data;

      if (has_attributes (self, overrides->attributes))
        {
          self->ref_count++;
          return self;
        }
    }

  return create_spawner_locked (overrides);
}

DroverThreadSpawner *
drover_thread_spawner_acquire (const int *nice, const char *cpu_list, GError **error)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  ThreadAttributes attributes;
  Overrides overrides = { &attributes, nice, cpu_list };

  pthread_once (&once, register_fork_handler);
  read_attributes (&attributes);
  if (nice != NULL)
    attributes.nice = *nice;
  if (cpu_list != NULL)
    drover_cpu_set_parse (&attributes.cpus, cpu_list);

  DroverThreadSpawner *self = find_or_create_spawner (&overrides);

  if (overrides.error == NULL)
    return self;

  g_propagate_error (error, overrides.error);
  drover_thread_spawner_release (self);
  return NULL;
}

void
drover_thread_spawner_release (DroverThreadSpawner *self)
{
  g_mutex_lock (&spawners_lock);

  gboolean is_unused = --self->ref_count == 0;

  if (is_unused)
    spawners = g_slist_remove (spawners, self);
  g_mutex_unlock (&spawners_lock);

  if (!is_unused)
    return;

  g_mutex_lock (&self->lock);
  self->is_stopping = TRUE;
  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->lock);

  g_clear_pointer (&self->thread, g_thread_join);
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);
  g_mutex_clear (&self->call_lock);
  g_free (self);
}

void
drover_thread_spawner_call (DroverThreadSpawner *self, void (*func) (gpointer data), gpointer data)
{
  ThreadAttributes attributes;

  read_attributes (&attributes);
  if (self->thread == NULL || has_attributes (self, &attributes))
    func (data);
  else
    call_on_spawner_thread (self, func, data);
}
