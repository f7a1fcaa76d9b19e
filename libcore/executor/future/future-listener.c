/* Notifies the listeners of a future.
 *
 * Under each future's lock, a listener adds its link, and then sets FUTURE_HAS_LISTENERS and reads the phase in one
 * atomic operation. Publishing exchanges the state, and takes the lock if that flag was set. So a listener either sees
 * a final phase or is notified. It detaches under the same locks, after which no other thread accesses it. */

#include "dependency-private.h"
#include "future-listener-private.h"

static void
count_done_future (DroverFutureListener *listener, DroverDeferredWake *wake)
{
  if (atomic_fetch_sub (&listener->remaining_count, 1) != 1)
    return;

  if (listener->thread != NULL)
    drover_thread_unpark_deferred (listener->thread, wake);
  else
    g_source_set_ready_time (listener->source, 0);
}

void
drover_future_notify_listeners (DroverFuture *self, DroverWorklist *worklist)
{
  DroverDeferredWake wake = { NULL };

  g_mutex_lock (&self->lock);
  for (GList *link = self->listeners; link != NULL; link = link->next)
    if (link->data != NULL)
      count_done_future (g_steal_pointer (&link->data), &wake);
  drover_future_take_dependencies_locked (self, worklist);
  g_mutex_unlock (&self->lock);

  drover_deferred_wake_flush (&wake);
}

void
drover_future_listener_attach (DroverFutureListener *listener)
{
  DroverDeferredWake wake = { NULL };

  for (gsize i = 0; i < listener->count; i++)
    {
      DroverFuture *future = listener->futures[i];
      GList *link = &listener->links[i];

      g_mutex_lock (&future->lock);
      *link = (GList){ .data = listener, .next = future->listeners };
      if (link->next != NULL)
        link->next->prev = link;
      future->listeners = link;

      if (drover_phase_is_final (atomic_fetch_or (&future->state, FUTURE_HAS_LISTENERS) & FUTURE_PHASE_MASK))
        count_done_future (g_steal_pointer (&link->data), &wake);
      g_mutex_unlock (&future->lock);
    }

  drover_deferred_wake_flush (&wake);
}

void
drover_future_listener_detach (DroverFutureListener *listener)
{
  for (gsize i = 0; i < listener->count; i++)
    {
      DroverFuture *future = listener->futures[i];

      g_mutex_lock (&future->lock);
      future->listeners = g_list_remove_link (future->listeners, &listener->links[i]);
      g_mutex_unlock (&future->lock);
    }
}

gssize
drover_futures_find_done (DroverFuture **futures, gsize count)
{
  for (gsize i = 0; i < count; i++)
    if (drover_future_is_published (futures[i]))
      {
        tsan_acquire (futures[i]);
        return i;
      }

  return -1;
}

gboolean
drover_futures_check_generations (DroverFuture **futures, gsize count, GError **error)
{
  for (gsize i = 0; i < count; i++)
    if (!drover_future_check_generation (futures[i], error))
      return FALSE;

  return TRUE;
}

gboolean
drover_futures_check_outcomes (DroverFuture **futures, gsize count, GError **error)
{
  const GError *first_cause = NULL;

  for (gsize i = 0; i < count; i++)
    {
      /* Read every outcome, so that ThreadSanitizer sees each task end before the wait does. */
      const GError *cause = drover_future_get_error (futures[i]);

      if (first_cause == NULL)
        first_cause = cause;
    }

  if (first_cause != NULL && error != NULL)
    g_propagate_error (error, g_error_copy (first_cause));
  return first_cause == NULL;
}
