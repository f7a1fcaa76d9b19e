/* The wait and wake protocol of DroverWaiter. waiter-private.h states the invariants. */

#include "waiter-private.h"

#include "base/platform-private.h"

enum
{
  STAGE_WAITING,
  STAGE_WAKING, /* the waker is in drover_thread_unpark(), so the waiter must not return yet */
  STAGE_WOKEN,
};

constexpr guint MAX_SPINS = 8;
constexpr gint64 SPIN_DURATION_NS = 100;
constexpr guint MAX_YIELDS = 64;

/* Spins, then yields, then sleeps. The other thread may have been preempted, and if it has a lower priority a yield
 * does not let it run. */
void
drover_spin_wait (guint attempt)
{
  if (attempt < MAX_SPINS)
    drover_busy_wait (SPIN_DURATION_NS);
  else if (attempt < MAX_SPINS + MAX_YIELDS)
    g_thread_yield ();
  else
    g_usleep (1);
}

static gboolean
try_dequeue (DroverWaiter *self, GQueue *queue, SpinLock *lock)
{
  gboolean is_queued;

  drover_wait_queue_lock (lock);
  is_queued = self->link.data != NULL;
  if (is_queued)
    g_queue_unlink (queue, &self->link);
  spin_unlock (lock);
  return is_queued;
}

gboolean
drover_waiter_wait (DroverWaiter *self, GQueue *queue, SpinLock *lock, DroverWait *wait, GError **error)
{
  while (load_acquire (&self->stage) == STAGE_WAITING)
    if (!drover_wait_park (wait, error))
      {
        if (try_dequeue (self, queue, lock))
          return FALSE;

        g_clear_error (error);
        break;
      }

  for (guint attempt = 0; load_acquire (&self->stage) != STAGE_WOKEN; attempt++)
    drover_spin_wait (attempt);
  return TRUE;
}

void
drover_waiter_wake (DroverWaiter *self)
{
  store_release (&self->stage, STAGE_WAKING);
  drover_thread_unpark (self->thread);
  store_release (&self->stage, STAGE_WOKEN);
}

GList *
drover_waiter_claim_all (GQueue *queue)
{
  GList *claimed = queue->head;

  for (GList *link = claimed; link != NULL; link = link->next)
    link->data = NULL;
  g_queue_init (queue);
  return claimed;
}

void
drover_waiter_wake_all (GList *claimed)
{
  while (claimed != NULL)
    {
      DroverWaiter *waiter = (DroverWaiter *) claimed;

      claimed = claimed->next;
      drover_waiter_wake (waiter);
    }
}

gboolean
drover_set_cancelled_error (GError **error)
{
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "the wait was cancelled");
  return FALSE;
}
