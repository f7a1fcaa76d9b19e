/* Lets a client thread invoke a function in the context's GMainContext, with a timeout. Third-party objects need this:
 * they may be implemented in a single-threaded language.
 *
 * `lock` decides whether a call starts or is cancelled, so a call that is reported as failed never runs later. */

#include "session.h"

/* invoke_and_wait () relies on this order. */
typedef enum
{
  CALL_PENDING,
  CALL_CANCELLED,
  CALL_STARTED,
  CALL_FINISHED,
} CallPhase;

typedef struct
{
  DroverTaskFunc func;
  gpointer data;
  GMutex lock;
  GCond changed;
  CallPhase phase; /* guarded by `lock` */
} MainContextCall;

static void
call_clear (gpointer data)
{
  g_mutex_clear (&((MainContextCall *) data)->lock);
  g_cond_clear (&((MainContextCall *) data)->changed);
}

static void
call_unref (gpointer self)
{
  g_atomic_rc_box_release_full (self, call_clear);
}

static gboolean
try_transition (MainContextCall *self, CallPhase from, CallPhase to)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->phase != from)
    return FALSE;

  self->phase = to;
  g_cond_signal (&self->changed);
  return TRUE;
}

static gboolean
dispatch_call (gpointer data)
{
  MainContextCall *self = data;

  if (try_transition (self, CALL_PENDING, CALL_STARTED))
    {
      GMainContext *main_context = g_source_get_context (g_main_current_source ());

      g_main_context_push_thread_default (main_context);
      self->func (self->data);
      g_main_context_pop_thread_default (main_context);
      try_transition (self, CALL_STARTED, CALL_FINISHED);
    }

  return G_SOURCE_REMOVE;
}

static void
on_closing (GCancellable *closing, gpointer self)
{
  try_transition (self, CALL_PENDING, CALL_CANCELLED);
}

/* Waits up to @timeout microseconds for @func to start, and then without limit for @target_phase. */
static gboolean
invoke_and_wait (Session *session, gint64 timeout, CallPhase target_phase, DroverTaskFunc func, gpointer data,
                 GError **error)
{
  MainContextCall *self = g_atomic_rc_box_new0 (MainContextCall);
  g_autoptr (GSource) source = g_idle_source_new ();
  gint64 deadline = g_get_monotonic_time () + timeout;

  self->func = func;
  self->data = data;
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);

  gulong handler = g_cancellable_connect (session->closing, G_CALLBACK (on_closing), self, NULL);

  g_source_set_priority (source, G_PRIORITY_DEFAULT);
  g_source_set_callback (source, dispatch_call, g_atomic_rc_box_acquire (self), call_unref);
  g_source_attach (source, drover_context_get_main_context (session->context));

  g_mutex_lock (&self->lock);
  while (self->phase == CALL_PENDING)
    if (!g_cond_wait_until (&self->changed, &self->lock, deadline) && self->phase == CALL_PENDING)
      self->phase = CALL_CANCELLED;
  while (self->phase != CALL_CANCELLED && self->phase < target_phase)
    g_cond_wait (&self->changed, &self->lock);

  gboolean has_started = self->phase != CALL_CANCELLED;

  g_mutex_unlock (&self->lock);

  g_cancellable_disconnect (session->closing, handler);
  g_source_destroy (source);
  call_unref (self);

  if (!has_started && g_cancellable_is_cancelled (session->closing))
    g_set_error_literal (error, DROVER_ERROR, DROVER_ERROR_SHUT_DOWN, "the context has stopped");
  else if (!has_started)
    g_set_error (error, G_DBUS_ERROR, G_DBUS_ERROR_TIMED_OUT,
                 "the request was cancelled after %d ms: the program is not running its main context",
                 (int) (timeout / G_TIME_SPAN_MILLISECOND));
  return has_started;
}

/* Returns TRUE after @func has returned, or FALSE once it is certain that @func will never be called. */
gboolean
main_context_call_run (Session *session, gint64 timeout, DroverTaskFunc func, gpointer data, GError **error)
{
  return invoke_and_wait (session, timeout, CALL_FINISHED, func, data, error);
}

/* Like main_context_call_run (), but returns as soon as @func has started. Use it if @func may free the session, since
 * session_free () joins the calling thread. */
gboolean
main_context_call_start (Session *session, gint64 timeout, DroverTaskFunc func, gpointer data, GError **error)
{
  return invoke_and_wait (session, timeout, CALL_STARTED, func, data, error);
}
