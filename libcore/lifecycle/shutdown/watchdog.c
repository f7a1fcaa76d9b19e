/* A thread that enforces the deadline of a context's shutdown when its main context is blocked, and so cannot.
 *
 * At the deadline it cancels the shutdown's cancellable. A blocked call then has the termination timeout to return, as
 * a cancelled task has. After that, whenever the shutdown makes no progress for DROVER_STALL_TIMEOUT, a new thread
 * takes the shutdown over, with a main context of its own: the first forces it, and the second only writes the report.
 *
 * Invariant: only `owner`, once set, advances the shutdown. A thread that was blocked calls
 * drover_watchdog_await_takeover () before it touches the shutdown again. That is certain only if it was blocked in a
 * `callee`, so a takeover from any other place happens only if the process may exit, which it then does. */

#include "watchdog-private.h"

#include "shutdown-private.h"

#include <unistd.h>

constexpr GTimeSpan POLL_INTERVAL = 50 * G_TIME_SPAN_MILLISECOND;
constexpr guint MAX_TAKEOVERS = 2;

struct _DroverWatchdog
{
  /* Constant. */
  DroverShutdown *shutdown; /* owns this */
  const _Atomic int *exit_allowed_count;
  gint64 termination_timeout;

  GMutex lock; /* guards the rest */
  GCond changed;
  GThread *thread;
  gint64 deadline;
  gint64 forced_time;
  gpointer callee; /* the strategy or service that is being called, or NULL */
  gboolean is_stopped;

  guint takeover_count;
  GThread *owner;              /* the thread of the last takeover, or NULL; only compared */
  GMainContext *owner_context; /* or NULL */
  gboolean exits_after_takeover;
  gboolean is_takeover_complete;
};

static gboolean
is_owner (DroverWatchdog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->owner == g_thread_self ();
}

static void
log_blocked_call (DroverShutdown *shutdown, gpointer callee)
{
  gboolean is_strategy = callee == shutdown->strategy;

  if (callee == NULL)
    drover_log_internal (DROVER_LOG_LEVEL_ERROR, "The shutdown timed out while the main context was blocked");
  else
    drover_log_internal (DROVER_LOG_LEVEL_ERROR, "The shutdown timed out in a call that has not returned: %s of %s",
                         is_strategy ? "shut_down" : "stop",
                         is_strategy ? G_OBJECT_TYPE_NAME (callee) : drover_service_get_name (callee));
}

static gpointer
run_takeover (gpointer data)
{
  g_autoptr (DroverShutdown) shutdown = data;
  DroverWatchdog *self = shutdown->watchdog;

  g_mutex_lock (&self->lock);

  g_autoptr (GMainContext) main_context = g_main_context_ref (self->owner_context);
  gpointer callee = g_steal_pointer (&self->callee);
  gboolean is_last = self->takeover_count == MAX_TAKEOVERS;

  g_mutex_unlock (&self->lock);

  log_blocked_call (shutdown, callee);
  g_main_context_push_thread_default (main_context);
  drover_shutdown_take_over (shutdown, main_context, callee, is_last);
  while (is_owner (self) && shutdown->phase != DROVER_PHASE_FINISHED)
    g_main_context_iteration (main_context, TRUE);
  while (is_owner (self) && g_main_context_iteration (main_context, FALSE))
    ;
  g_main_context_pop_thread_default (main_context);

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->owner != g_thread_self ())
    return NULL;
  if (self->exits_after_takeover)
    _exit (DROVER_EXIT_STATUS_FORCED);

  self->is_takeover_complete = self->is_stopped = TRUE;
  g_cond_broadcast (&self->changed);
  return NULL;
}

static void
take_over_locked (DroverWatchdog *self)
{
  if (self->takeover_count == 0)
    self->exits_after_takeover = atomic_load (self->exit_allowed_count) > 0;
  if (self->takeover_count == 0 && self->callee == NULL && !self->exits_after_takeover)
    return;

  g_autoptr (GThread) thread = self->takeover_count < MAX_TAKEOVERS
                                   ? g_thread_try_new ("drover-takeover", run_takeover, self->shutdown, NULL)
                                   : NULL;

  if (thread == NULL && self->exits_after_takeover)
    _exit (DROVER_EXIT_STATUS_FORCED);
  if (thread == NULL)
    return;

  /* The thread waits for `lock` before it uses any of these. */
  g_object_ref (self->shutdown);
  if (self->owner_context != NULL)
    g_main_context_wakeup (self->owner_context);
  g_clear_pointer (&self->owner_context, g_main_context_unref);
  self->owner_context = g_main_context_new ();
  self->owner = thread;
  self->takeover_count++;
}

static gpointer
run_watchdog (gpointer data)
{
  DroverWatchdog *self = data;
  GCancellable *cancellable = self->shutdown->cancellable;
  gint64 progress_time = -1;
  guint progress_count = 0;

  g_mutex_lock (&self->lock);
  while (!self->is_stopped)
    {
      gint64 now = g_get_monotonic_time ();
      gint64 deadline = MIN (self->deadline, self->forced_time);
      guint current_count = load_relaxed (&self->shutdown->progress_count);

      if (now < deadline || progress_time < 0 || current_count != progress_count)
        {
          progress_time = now < deadline ? -1 : now;
          progress_count = current_count;
        }
      else if (!g_cancellable_is_cancelled (cancellable))
        {
          g_mutex_unlock (&self->lock);
          g_cancellable_cancel (cancellable);
          g_mutex_lock (&self->lock);
          continue;
        }
      else if (now - deadline >= self->termination_timeout && now - progress_time >= DROVER_STALL_TIMEOUT)
        {
          take_over_locked (self);
          progress_time = now;
        }

      g_cond_wait_until (&self->changed, &self->lock, CLAMP (deadline, now + POLL_INTERVAL, now + G_TIME_SPAN_HOUR));
    }
  g_mutex_unlock (&self->lock);
  return NULL;
}

DroverWatchdog *
drover_watchdog_new (DroverShutdown *shutdown, const _Atomic int *exit_allowed_count)
{
  DroverWatchdog *self = g_new (DroverWatchdog, 1);

  *self = (DroverWatchdog){ shutdown, exit_allowed_count, drover_shutdown_get_termination_timeout (shutdown),
                            .deadline = G_MAXINT64, .forced_time = G_MAXINT64 };
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);

  /* If the process cannot create a thread, the timer in the main context still enforces the deadline. */
  self->thread = g_thread_try_new ("drover-watchdog", run_watchdog, self, NULL);
  return self;
}

void
drover_watchdog_free (DroverWatchdog *self)
{
  if (self == NULL)
    return;

  /* After a takeover, the thread has been stopped and not joined. */
  g_clear_pointer (&self->thread, g_thread_join);
  g_clear_pointer (&self->owner_context, g_main_context_unref);
  g_cond_clear (&self->changed);
  g_mutex_clear (&self->lock);
  g_free (self);
}

void
drover_watchdog_set_deadline (DroverWatchdog *self, gint64 deadline)
{
  if (self == NULL)
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (deadline < self->deadline)
    g_cond_broadcast (&self->changed);
  self->deadline = deadline;
}

/* Makes the deadline expire now, if it has not. */
void
drover_watchdog_expire (DroverWatchdog *self)
{
  if (self == NULL)
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->forced_time = MIN (self->forced_time, g_get_monotonic_time ());
  g_cond_broadcast (&self->changed);
}

static void
await_takeover_locked (DroverWatchdog *self)
{
  while (self->owner != NULL && self->owner != g_thread_self () && !self->is_takeover_complete)
    g_cond_wait (&self->changed, &self->lock);
}

void
drover_watchdog_await_takeover (DroverWatchdog *self)
{
  if (self == NULL)
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  await_takeover_locked (self);
}

static gpointer
exchange_callee (DroverWatchdog *self, gpointer callee)
{
  if (self == NULL)
    return NULL;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  await_takeover_locked (self);

  gpointer previous_callee = self->callee;

  self->callee = callee;
  drover_shutdown_record_progress (self->shutdown);
  return previous_callee;
}

gpointer
drover_watchdog_enter_call (DroverWatchdog *self, gpointer callee)
{
  return exchange_callee (self, callee);
}

void
drover_watchdog_leave_call (DroverWatchdog *self, gpointer outer_callee)
{
  exchange_callee (self, outer_callee);
}

void
drover_watchdog_stop (DroverWatchdog *self)
{
  if (self == NULL)
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  /* A takeover is watched to its end, since the handlers of "finished" may block too. */
  await_takeover_locked (self);
  self->is_stopped |= self->owner == NULL;
  g_cond_broadcast (&self->changed);
}

void
drover_watchdog_join (DroverWatchdog *self)
{
  if (self == NULL)
    return;

  g_mutex_lock (&self->lock);

  GThread *thread = self->is_stopped ? g_steal_pointer (&self->thread) : NULL;

  g_mutex_unlock (&self->lock);
  g_clear_pointer (&thread, g_thread_join);
}
