/* The lifecycle of a carrier's kernel thread, and the operations that the scheduler and the monitor use on it. */

#include "fiber.h"
#include "overflow.h"

#include <errno.h>
#include <unistd.h>

static gpointer
run_carrier (gpointer data)
{
  Carrier *self = data;
  gpointer signal_stack = overflow_register_thread ();

  current_carrier = self;
  self->errno_location = &errno;
  self->thread_id = gettid ();
  context_init_from_thread (&self->scheduler_context);
  carrier_run_loop (self);
  current_carrier = NULL;
  overflow_unregister_thread (signal_stack);
  return NULL;
}

CarrierState *
carrier_new (Scheduler *scheduler, GError **error)
{
  Carrier *self = g_aligned_alloc0 (1, sizeof *self, CARRIER_ALIGNMENT);

  if (!poller_init (&self->poller, fiber_wake, error))
    {
      g_aligned_free (self);
      return NULL;
    }

  self->scheduler = scheduler;
  self->state.carrier = self;
  return &self->state;
}

void
carrier_free (Carrier *self)
{
  poller_clear (&self->poller);
  g_mutex_clear (&self->fiber_free_lock);
  g_aligned_free (self);
}

void
carrier_wake (Carrier *self)
{
  poller_wake (&self->poller);
}

gboolean
carrier_start (Carrier *self, GError **error)
{
  if (self->thread == NULL)
    {
      self->should_exit = FALSE;
      self->thread = g_thread_try_new ("drover-carrier", run_carrier, self, error);
    }
  return self->thread != NULL;
}

gboolean
carrier_has_thread (Carrier *self)
{
  return self->thread != NULL;
}

void
carrier_join (Carrier *self)
{
  if (self->thread != NULL)
    {
      self->should_exit = TRUE;
      carrier_wake (self);
      g_thread_join (g_steal_pointer (&self->thread));
    }
}

guint64
carrier_get_progress (Carrier *self)
{
  return load_relaxed (&self->progress);
}

void
carrier_end_round (Carrier *self)
{
  store_relaxed (&self->round_end, 0);
}

gboolean
carrier_is_on_cpu (Carrier *self)
{
  g_autofree char *path = g_strdup_printf ("/proc/self/task/%d/stat", self->thread_id);
  g_autofree char *status = NULL;

  return g_file_get_contents (path, &status, NULL, NULL) && g_str_has_prefix (strrchr (status, ')'), ") R");
}

gboolean
carrier_describe_task (Carrier *self, char *buffer, gsize size)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->fiber_free_lock);
  Fiber *fiber = load_acquire (&self->running);
  g_autofree char *pool_name = fiber != NULL ? scheduler_dup_pool_name (self->scheduler, fiber->source) : NULL;

  if (pool_name != NULL)
    fiber_describe (fiber, pool_name, buffer, size);
  return pool_name != NULL;
}
