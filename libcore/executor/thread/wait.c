/* The deadline and cancellation handling that all waits share. See wait-private.h. */

#include "task-scope-private.h"
#include "wait-private.h"

/* Effectively infinite, but small enough to add to the clock and convert to nanoseconds without overflow. */
constexpr gint64 MAX_TIMEOUT_US = G_TIME_SPAN_DAY * 365 * 100;

constexpr gint64 INTERRUPT_CHECK_INTERVAL_US = 100 * G_TIME_SPAN_MILLISECOND;

gint64
drover_deadline_after (gint64 timeout)
{
  /* Add 1 µs because the clock rounds down, and a wait must not end early. */
  return timeout < 0 ? -1 : g_get_monotonic_time () + MIN (timeout, MAX_TIMEOUT_US) + (timeout > 0);
}

void
drover_wait_begin_uncancellable (DroverWait *self, gint64 timeout)
{
  *self = (DroverWait){ .thread = drover_thread_get_current (),
                        .deadline = drover_deadline_after (timeout),
                        .reason = "an event" };
}

void
drover_wait_begin (DroverWait *self, gint64 timeout, GCancellable *cancellable)
{
  drover_wait_begin_uncancellable (self, timeout);

  /* Inside drover_run_blocking (), the scope belongs to the parked virtual thread, so interrupting it would not unpark
   * this thread. Use the task's GCancellable instead. */
  if (cancellable == NULL && self->thread->scope != NULL && self->thread->scope->thread != self->thread)
    cancellable = drover_thread_get_cancellable ();

  self->cancellable = cancellable;
  self->uses_task_scope = cancellable == NULL && self->thread->scope != NULL;
}

static void
on_cancelled (GCancellable *cancellable, gpointer thread)
{
  drover_thread_unpark (thread);
}

gboolean
drover_wait_check (DroverWait *self, GError **error)
{
  if (self->cancellable != NULL)
    {
      if (self->handler_id == 0)
        self->handler_id = g_cancellable_connect (self->cancellable, G_CALLBACK (on_cancelled), self->thread, NULL);
      if (g_cancellable_set_error_if_cancelled (self->cancellable, error))
        return FALSE;
    }
  else if (self->uses_task_scope)
    {
      drover_task_scope_register (self->thread->scope);
      if (drover_task_scope_is_cancelled (self->thread->scope))
        {
          g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "the running task was cancelled");
          return FALSE;
        }
    }

  if (self->deadline >= 0 && g_get_monotonic_time () >= self->deadline)
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, "the wait timed out");
      return FALSE;
    }

  self->thread->wait_reason = self->reason;
  self->thread->wait_object = self->object;
  drover_thread_prepare_to_switch (self->thread);
  return TRUE;
}

gboolean
drover_wait_park (DroverWait *self, GError **error)
{
  if (!drover_wait_check (self, error))
    return FALSE;

  drover_thread_park (self->deadline);
  return TRUE;
}

void
drover_wait_end (DroverWait *self)
{
  self->thread->wait_reason = NULL;
  if (self->handler_id != 0)
    g_cancellable_disconnect (self->cancellable, self->handler_id);
}

/**
 * drover_thread_set_interrupt_check: (skip)
 * @check: (nullable): the function to poll; %NULL to remove the current one
 *
 * Sets the calling thread's interrupt check. While this thread waits for capacity in a pool or a queue, it calls @check
 * at least every 100 ms with no lock held, and the wait fails with %G_IO_ERROR_CANCELLED once that returns %TRUE.
 *
 * Returns: (nullable): the previous check
 *
 * Since: 0.1
 */
DroverInterruptCheck
drover_thread_set_interrupt_check (DroverInterruptCheck check)
{
  DroverThread *thread = drover_thread_get_current ();
  DroverInterruptCheck previous_check = thread->interrupt_check;

  thread->interrupt_check = check;
  return previous_check;
}

gboolean
drover_check_interrupt (gint64 *deadline, GError **error)
{
  DroverInterruptCheck interrupt_check = drover_thread_get_current ()->interrupt_check;

  if (interrupt_check == NULL)
    return TRUE;

  if (interrupt_check ())
    {
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "the wait for capacity was interrupted");
      return FALSE;
    }

  gint64 next_check_time = drover_deadline_after (INTERRUPT_CHECK_INTERVAL_US);

  *deadline = *deadline < 0 ? next_check_time : MIN (*deadline, next_check_time);
  return TRUE;
}

/**
 * drover_sleep:
 * @microseconds: the duration; negative to sleep until cancelled
 * @cancellable: (nullable): ends the sleep; %NULL means the running task's cancellable, if there is one
 * @error: %G_IO_ERROR_CANCELLED
 *
 * Sleeps on the monotonic clock. A virtual thread releases its carrier meanwhile.
 *
 * Returns: whether it slept for the whole time
 *
 * Since: 0.1
 */
gboolean
drover_sleep (gint64 microseconds, GCancellable *cancellable, GError **error)
{
  gint64 deadline = drover_deadline_after (microseconds);
  gboolean is_uncancelled;
  DroverWait wait;

  /* Reaching the deadline is not an error here, so the DroverWait has no timeout. */
  drover_wait_begin (&wait, -1, cancellable);
  wait.reason = "the end of a sleep";
  for (gboolean has_expired = microseconds == 0; (is_uncancelled = drover_wait_check (&wait, error)) && !has_expired;)
    {
      drover_thread_park (deadline);
      has_expired = deadline >= 0 && g_get_monotonic_time () >= deadline;
    }
  drover_wait_end (&wait);

  return is_uncancelled;
}
