/* The per-thread record, and the parking of kernel threads.
 *
 * `park_state` holds at most one permit, PARK_NOTIFIED, as in the JDK's LockSupport. Only the owning thread consumes it
 * or sleeps; any thread may set it. Both sides use an atomic exchange, so either the owner sees the permit and does not
 * sleep, or the unparker sees whether the owner sleeps on the futex or in its main context. */

#include "executor/task/task-local-private.h"
#include "task-scope-private.h"
#include "wait-private.h"

#include <internal/tsan.h>

enum
{
  PARK_EMPTY,
  PARK_NOTIFIED,
  PARKED_ON_FUTEX,
  PARKED_IN_CONTEXT,
};

typedef struct
{
  void (*func) (gpointer data);
  gpointer data;
} PlatformCall;

static_assert (sizeof (DroverThread) <= sizeof (DroverThreadStorage));

thread_local DroverThread *drover_current_thread __attribute__ ((tls_model ("initial-exec")));

static void
free_external_thread_record (gpointer record)
{
  drover_current_thread = NULL;
  drover_thread_clear (record);
  g_free (record);
}

/* The record of a thread that was started by neither the library nor a plugin. */
static GPrivate external_thread_record = G_PRIVATE_INIT (free_external_thread_record);

/**
 * drover_thread_init: (skip)
 * @storage: the memory for the record
 * @ops: the thread's operations, which must outlive the record; %NULL for a kernel thread
 *
 * Initializes the record of a thread that a plugin provides. It takes no lock and does not allocate.
 *
 * Returns: the record, at the address of @storage
 *
 * Since: 0.1
 */
DroverThread *
drover_thread_init (DroverThreadStorage *storage, const DroverThreadOps *ops)
{
  DroverThread *self = memset (storage, 0, sizeof (DroverThread));

  self->ops = ops;
  if (ops == NULL)
    g_mutex_init (&self->context_lock);

  return self;
}

/**
 * drover_thread_clear: (skip)
 * @self: a record that is not current, or has no running task
 *
 * Frees the record's contents, but not its storage. Any thread may call it.
 *
 * Since: 0.1
 */
void
drover_thread_clear (DroverThread *self)
{
  drover_thread_clear_name (self);
  drover_task_locals_unref (g_steal_pointer (&self->locals));
  if (self->ops == NULL)
    {
      g_clear_pointer (&self->context, g_main_context_unref);
      g_mutex_clear (&self->context_lock);
    }
}

/**
 * drover_thread_get_current: (skip)
 *
 * Returns: (transfer none): the record of the calling thread, which is created on first use
 *
 * Since: 0.1
 */
DroverThread *
drover_thread_get_current (void)
{
  if (G_UNLIKELY (drover_current_thread == NULL))
    {
      if (g_private_get (&external_thread_record) == NULL)
        g_private_set (&external_thread_record, drover_thread_init (g_new (DroverThreadStorage, 1), NULL));
      drover_current_thread = g_private_get (&external_thread_record);
    }

  return drover_current_thread;
}

/**
 * drover_thread_set_current: (skip)
 * @self: the record of the thread that the calling kernel thread is about to run
 *
 * Makes @self the current record. A plugin calls it on every context switch.
 *
 * Since: 0.1
 */
void
drover_thread_set_current (DroverThread *self)
{
  drover_current_thread = self;
}

/**
 * drover_thread_is_virtual:
 *
 * Returns: whether the calling thread is a virtual thread, provided by a plugin
 *
 * Since: 0.1
 */
gboolean
drover_thread_is_virtual (void)
{
  return drover_current_thread != NULL && drover_current_thread->ops != NULL;
}

const DroverThreadOps *
drover_thread_get_ops (DroverThread *self)
{
  return self->ops;
}

static void
run_platform_call (gpointer data)
{
  PlatformCall *call = data;

  tsan_acquire (call);
  call->func (call->data);
  tsan_release (call);
}

void
drover_thread_call_on_platform_thread (DroverThread *self, void (*func) (gpointer data), gpointer data)
{
  PlatformCall call = { func, data };

  drover_thread_prepare_to_switch (self);
  self->wait_reason = "a call on a platform thread";
  self->wait_object = NULL;
  tsan_release (&call);
  self->ops->call_on_platform_thread (self, run_platform_call, &call);
  tsan_acquire (&call);
  self->wait_reason = NULL;
}

DroverSpin *
drover_thread_begin_spin (void)
{
  DroverThread *self = drover_thread_get_current ();

  return self->ops == NULL && drover_spin_begin (&self->spin) ? &self->spin : NULL;
}

void
drover_thread_bind_context (GMainContext *context)
{
  DroverThread *self = drover_thread_get_current ();
  GMainContext *previous = self->context;

  if (self->ops != NULL || previous == context)
    return;

  g_mutex_lock (&self->context_lock);
  self->context = g_main_context_ref (context);
  g_mutex_unlock (&self->context_lock);
  g_clear_pointer (&previous, g_main_context_unref);
}

static gboolean
dispatch_timeout (GSource *source, GSourceFunc callback, gpointer data)
{
  return G_SOURCE_REMOVE;
}

static void
iterate_context_once (GMainContext *context, gint64 deadline)
{
  static GSourceFuncs timeout_source_funcs = { .dispatch = dispatch_timeout };
  g_autoptr (GSource) timeout_source = NULL;

  if (deadline >= 0)
    {
      timeout_source = g_source_new (&timeout_source_funcs, sizeof (GSource));
      g_source_set_ready_time (timeout_source, deadline);
      g_source_attach (timeout_source, context);
    }

  g_main_context_iteration (context, TRUE);
  if (timeout_source != NULL)
    g_source_destroy (timeout_source);
}

static void
park_kernel_thread (DroverThread *self, gint64 deadline)
{
  g_autoptr (GMainContext) context = NULL;

  if (self->context != NULL && g_main_context_acquire (self->context))
    context = g_main_context_ref (self->context);

  if (atomic_exchange (&self->park_state, context != NULL ? PARKED_IN_CONTEXT : PARKED_ON_FUTEX) != PARK_NOTIFIED)
    {
      if (context != NULL)
        iterate_context_once (context, deadline);
      else
        drover_futex_wait (&self->park_state, PARKED_ON_FUTEX, deadline);
    }

  atomic_exchange (&self->park_state, PARK_EMPTY);
  if (context != NULL)
    g_main_context_release (context);
}

/**
 * drover_thread_park: (skip)
 * @deadline: the latest time to return, on the clock of g_get_monotonic_time(); negative for no deadline
 *
 * Suspends the calling thread until drover_thread_unpark() is called for it. If that has been called since the last
 * park, it returns immediately. It may also return spuriously, so call it in a loop that tests the awaited condition. A
 * virtual thread releases its carrier. A kernel thread that has submitted tasks to its main context dispatches that
 * context while it is parked.
 *
 * Since: 0.1
 */
void
drover_thread_park (gint64 deadline)
{
  DroverThread *self = drover_thread_get_current ();

  drover_thread_prepare_to_switch (self);
  if (self->ops != NULL)
    self->ops->park (self, deadline);
  else
    park_kernel_thread (self, deadline);
}

void
drover_thread_unpark_deferred (DroverThread *self, DroverDeferredWake *wake)
{
  if (self->ops != NULL)
    {
      self->ops->unpark (self);
      return;
    }

  guint32 park_state = atomic_exchange (&self->park_state, PARK_NOTIFIED);

  if (park_state == PARKED_ON_FUTEX)
    {
      drover_deferred_wake_flush (wake);
      wake->futex_word = &self->park_state;
    }
  else if (park_state == PARKED_IN_CONTEXT)
    {
      g_mutex_lock (&self->context_lock);
      g_main_context_wakeup (self->context);
      g_mutex_unlock (&self->context_lock);
    }
}

/**
 * drover_thread_unpark: (skip)
 * @self: a thread that cannot exit during the call: hold a lock that it takes before it leaves its wait
 *
 * Makes the thread's current or next drover_thread_park() return. Any thread may call it, and it never blocks.
 *
 * Since: 0.1
 */
void
drover_thread_unpark (DroverThread *self)
{
  DroverDeferredWake wake = { NULL };

  drover_thread_unpark_deferred (self, &wake);
  drover_deferred_wake_flush (&wake);
}
