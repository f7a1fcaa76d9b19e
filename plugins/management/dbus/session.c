/* Creates and frees the session, and copies the context's lifecycle state to where client threads can read it. */

#include "client.h"

#define LOCKED(session) g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&(session)->lock)

static void
on_strategy_changed (Session *self)
{
  g_autoptr (GObject) replaced = NULL; /* declared first, so that it is unreferenced after unlocking */
  LOCKED (self);

  replaced = self->strategy;
  self->strategy = g_object_ref (G_OBJECT (drover_context_get_shutdown_strategy (self->context)));
}

static void
on_started (Session *self)
{
  LOCKED (self);

  self->lifecycle.state = STATE_RUNNING;
}

static void
on_shutdown_changed (Session *self)
{
  gint64 deadline;

  g_object_get (self->shutdown, "deadline", &deadline, NULL);

  LOCKED (self);

  self->lifecycle.state = STATE_STOPPING;
  self->lifecycle.stop_time = drover_shutdown_get_start_time (self->shutdown);
  self->lifecycle.deadline = deadline;
  self->lifecycle.forced = drover_shutdown_is_forced (self->shutdown);
}

static void
on_stopping (Session *self, DroverShutdown *shutdown)
{
  self->shutdown = g_object_ref (shutdown);
  g_signal_connect_swapped (shutdown, "notify::deadline", G_CALLBACK (on_shutdown_changed), self);
  g_signal_connect_swapped (drover_shutdown_get_cancellable (shutdown), "cancelled", G_CALLBACK (on_shutdown_changed),
                            self);
  on_shutdown_changed (self);
}

static void
on_stopped (Session *self, DroverShutdownReport *report)
{
  LOCKED (self);

  self->lifecycle.state = STATE_STOPPED;
  self->lifecycle.forced = drover_shutdown_report_was_forced (report);
  self->lifecycle.abandoned = drover_shutdown_report_get_abandoned (report)->len;
  self->lifecycle.stop_duration = drover_shutdown_report_get_duration (report);
}

Session *
session_new (DroverContext *context)
{
  Session *self = g_new (Session, 1);

  *self = (Session){ context, g_get_monotonic_time (), getpid (), g_cancellable_new () };
  self->clients = g_ptr_array_new ();
  self->lifecycle =
      (LifecycleInfo){ drover_context_is_ready (context) ? STATE_RUNNING : STATE_STARTING, .deadline = -1 };
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);

  on_strategy_changed (self);
  g_signal_connect_swapped (context, "notify::shutdown-strategy", G_CALLBACK (on_strategy_changed), self);
  g_signal_connect_swapped (context, "started", G_CALLBACK (on_started), self);
  g_signal_connect_swapped (context, "stopping", G_CALLBACK (on_stopping), self);
  g_signal_connect_swapped (context, "stopped", G_CALLBACK (on_stopped), self);
  return self;
}

void
session_free (Session *self)
{
  g_signal_handlers_disconnect_by_data (self->context, self);
  if (self->shutdown != NULL)
    {
      g_signal_handlers_disconnect_by_data (self->shutdown, self);
      g_signal_handlers_disconnect_by_data (drover_shutdown_get_cancellable (self->shutdown), self);
    }

  /* In a forked child, the threads do not exist and the sockets belong to the parent. */
  if (self->pid != getpid ())
    return;

  g_clear_pointer (&self->listener, listener_free);
  g_cancellable_cancel (self->closing);
  client_close_all (self);

  g_clear_object (&self->shutdown);
  g_object_unref (self->strategy);
  g_object_unref (self->closing);
  g_ptr_array_unref (self->clients);
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);
  g_free (self);
}

LifecycleInfo
session_get_lifecycle (Session *self)
{
  LOCKED (self);

  return self->lifecycle;
}

GObject *
session_dup_strategy (Session *self)
{
  LOCKED (self);

  return g_object_ref (self->strategy);
}

char *
session_dup_name (Session *self)
{
  char *name;

  g_object_get (drover_context_get_executor_manager (self->context), "context-name", &name, NULL);
  return name;
}
