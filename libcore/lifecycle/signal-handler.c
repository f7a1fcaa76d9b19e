/* Shuts a controller down on SIGTERM or SIGINT, whether or not the program runs a main loop.
 *
 * The listener thread receives the signals, and posts requests to the controller's main context. The first signal also
 * starts a driver thread, which runs that main context if no other thread owns it. If another does and is blocked, so
 * that the shutdown never begins, the driver forces the shutdown itself and ends the process. */

#include "signal-handler-private.h"

#include "base/platform-private.h"
#include "controller-private.h"
#include "lifecycle-private.h"
#include "shutdown/shutdown-settings-private.h"
#include "shutdown/watchdog-private.h"

#include <glib-unix.h>
#include <pthread.h>
#include <unistd.h>

/* Wrappers such as npm and timeout signal both their child and its process group, which is one request. */
constexpr GTimeSpan REPEAT_INTERVAL = 500 * G_TIME_SPAN_MILLISECOND;

/* How often the driver tries to acquire the main context. */
constexpr GTimeSpan ACQUIRE_INTERVAL = 100 * G_TIME_SPAN_MILLISECOND;

static const int signal_numbers[] = { SIGTERM, SIGINT };

/* The actions from before the first handler; written once. */
static struct sigaction original_actions[G_N_ELEMENTS (signal_numbers)];
static _Atomic guint handler_count; /* sequentially consistent */

/* Reference-counted: the driver and a pending request each have a reference. */
struct _DroverSignalHandler
{
  /* Constant. */
  DroverController *controller;
  guint fork_generation;
  GMainContext *listener_context;
  GSource *sources[G_N_ELEMENTS (signal_numbers)];
  GThread *listener;

  GThread *driver; /* `lock`, until the listener has been joined */

  GRecMutex drive_lock;           /* held while the driver runs the main context; taken before `lock` */
  gboolean has_started;           /* drive_lock */
  gboolean has_stopped_unstarted; /* drive_lock: the driver shut the context down before its first start */

  GMutex lock;
  GCond changed;
  gint64 request_time; /* lock: the time of the signal whose request is pending, or 0 */
  gint64 force_time;   /* lock: the time of the signal that forced that shutdown, or 0 */
  gboolean has_driver; /* lock: the driver has not decided to exit */
  gboolean is_closed;  /* lock */
};

static void
clear_handler (gpointer data)
{
  DroverSignalHandler *self = data;

  g_object_unref (self->controller);
  g_main_context_unref (self->listener_context);
  g_rec_mutex_clear (&self->drive_lock);
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);
}

static void
unref_handler (DroverSignalHandler *self)
{
  g_atomic_rc_box_release_full (self, clear_handler);
}

static gboolean
is_request_pending (DroverSignalHandler *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->request_time != 0 && !self->is_closed;
}

/* Runs the main context until the request has completed, unless another thread owns it or configures the context. */
static void
try_run_main_context (DroverSignalHandler *self)
{
  GMainContext *main_context = drover_controller_get_main_context (self->controller);

  if (!g_rec_mutex_trylock (&self->drive_lock))
    return;

  if (g_main_context_acquire (main_context))
    {
      self->has_stopped_unstarted = !self->has_started;
      while (is_request_pending (self))
        g_main_context_iteration (main_context, TRUE);
      g_main_context_release (main_context);
    }
  g_rec_mutex_unlock (&self->drive_lock);
}

/* Returns whether the shutdown should have been forced by now, and has not even begun. */
static gboolean
is_request_overdue (DroverSignalHandler *self)
{
  g_autoptr (DroverShutdownStrategy) strategy = drover_controller_dup_strategy (self->controller);
  DroverShutdownSettings settings = drover_shutdown_strategy_get_settings (strategy);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 time = g_get_monotonic_time () - DROVER_STALL_TIMEOUT;

  return self->request_time != 0 && !drover_controller_has_begun_shutdown (self->controller)
         && ((self->force_time != 0 && time >= self->force_time)
             || (settings.now_on_timeout && time - self->request_time >= settings.timeout));
}

static gpointer
run_driver (gpointer data)
{
  DroverSignalHandler *self = data;

  g_mutex_lock (&self->lock);
  while (self->request_time != 0 && !self->is_closed)
    {
      if (g_cond_wait_until (&self->changed, &self->lock, g_get_monotonic_time () + ACQUIRE_INTERVAL))
        continue;

      g_mutex_unlock (&self->lock);
      try_run_main_context (self);
      if (is_request_overdue (self))
        {
          drover_log_internal (DROVER_LOG_LEVEL_ERROR, "The shutdown could not begin: the main context is blocked");
          drover_controller_force_on_this_thread (self->controller);
          _exit (DROVER_EXIT_STATUS_FORCED);
        }
      g_mutex_lock (&self->lock);
    }
  self->has_driver = FALSE;
  g_mutex_unlock (&self->lock);

  unref_handler (self);
  return NULL;
}

static void
on_request_completed (const GError *error, gpointer data)
{
  DroverSignalHandler *self = data;

  g_mutex_lock (&self->lock);
  self->request_time = self->force_time = 0;
  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->lock);

  drover_controller_disallow_exit (self->controller);
  unref_handler (self);
}

static gboolean
request_shutdown (gpointer data)
{
  DroverSignalHandler *self = data;

  drover_controller_stop_service (self->controller, NULL, DROVER_ACTION_STOP, on_request_completed, self);
  return G_SOURCE_REMOVE;
}

static void
post_request_locked (DroverSignalHandler *self)
{
  g_autoptr (GSource) source = drover_ready_source_new (drover_controller_get_main_context (self->controller),
                                                        request_shutdown, g_atomic_rc_box_acquire (self), NULL);

  self->request_time = g_get_monotonic_time ();
  drover_controller_allow_exit (self->controller);
  g_source_set_ready_time (source, 0);
  if (self->has_driver)
    return;

  /* A driver that has cleared `has_driver` takes no lock again. */
  g_clear_pointer (&self->driver, g_thread_join);
  self->driver = g_thread_try_new ("drover-shutdown", run_driver, g_atomic_rc_box_acquire (self), NULL);
  self->has_driver = self->driver != NULL;
  if (!self->has_driver)
    unref_handler (self);
}

static gboolean
on_signal (gpointer data)
{
  DroverSignalHandler *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 now = g_get_monotonic_time ();

  if (self->request_time == 0)
    post_request_locked (self);
  else if (self->force_time == 0 && now - self->request_time >= REPEAT_INTERVAL)
    {
      self->force_time = now;
      drover_controller_force (self->controller);
    }

  return G_SOURCE_CONTINUE;
}

static gboolean
is_closed (DroverSignalHandler *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->is_closed;
}

static gpointer
run_listener (gpointer data)
{
  DroverSignalHandler *self = data;

  while (!is_closed (self))
    g_main_context_iteration (self->listener_context, TRUE);
  return NULL;
}

/* The child of a fork () has no thread that receives the signals, so it would ignore them. */
static void
restore_actions_in_child (void)
{
  if (atomic_exchange (&handler_count, 0) > 0)
    for (gsize i = 0; i < G_N_ELEMENTS (signal_numbers); i++)
      sigaction (signal_numbers[i], &original_actions[i], NULL);
}

static void
save_original_actions (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (signal_numbers); i++)
    sigaction (signal_numbers[i], NULL, &original_actions[i]);
  pthread_atfork (NULL, NULL, restore_actions_in_child);
}

DroverSignalHandler *
drover_signal_handler_new (DroverController *controller)
{
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  DroverSignalHandler *self = g_atomic_rc_box_new0 (DroverSignalHandler);

  pthread_once (&once, save_original_actions);
  atomic_fetch_add (&handler_count, 1);
  self->controller = g_object_ref (controller);
  self->fork_generation = drover_watch_forks ();
  self->listener_context = g_main_context_new ();
  self->has_started = drover_controller_is_running (controller);
  g_rec_mutex_init (&self->drive_lock);
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);

  /* If the process cannot create a thread, the signals are received in the controller's main context. */
  self->listener = g_thread_try_new ("drover-signals", run_listener, self, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS (signal_numbers); i++)
    {
      self->sources[i] = g_unix_signal_source_new (signal_numbers[i]);
      g_source_set_callback (self->sources[i], on_signal, self, NULL);
      g_source_attach (self->sources[i], self->listener != NULL ? self->listener_context
                                                                : drover_controller_get_main_context (controller));
    }

  return self;
}

void
drover_signal_handler_free (DroverSignalHandler *self)
{
  /* The threads do not exist in the child of a fork (), and may have held the locks. */
  if (!drover_check_fork_generation (self->fork_generation, NULL))
    return;

  g_mutex_lock (&self->lock);
  self->is_closed = TRUE;
  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->lock);

  g_main_context_wakeup (self->listener_context);
  g_clear_pointer (&self->listener, g_thread_join);
  for (gsize i = 0; i < G_N_ELEMENTS (self->sources); i++)
    drover_ready_source_free (self->sources[i]);
  atomic_fetch_sub (&handler_count, 1);

  g_main_context_wakeup (drover_controller_get_main_context (self->controller));
  if (self->driver == g_thread_self ())
    g_thread_unref (self->driver);
  else if (self->driver != NULL)
    g_thread_join (self->driver);
  unref_handler (self);
}

GRecMutexLocker *
drover_signal_handler_lock (DroverSignalHandler *self)
{
  return self != NULL ? g_rec_mutex_locker_new (&self->drive_lock) : NULL;
}

void
drover_signal_handler_notify_started (DroverSignalHandler *self)
{
  if (self == NULL)
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->has_stopped_unstarted && self->request_time == 0)
    post_request_locked (self);
  self->has_started = TRUE;
  self->has_stopped_unstarted = FALSE;
}
