/* Joins exited pool threads. See thread-reaper-private.h. */

#include "thread-reaper-private.h"

#include <internal/tsan.h>
#include <pthread.h>

void
drover_thread_reaper_add_current (DroverThreadReaper *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  pthread_t current = pthread_self ();

  tsan_acquire (self);
  drover_thread_get_current ()->is_exiting = TRUE;
  if (self->threads == NULL)
    self->threads = g_array_new (FALSE, FALSE, sizeof (pthread_t));

  for (guint i = self->threads->len; i-- > 0;)
    if (pthread_tryjoin_np (g_array_index (self->threads, pthread_t, i), NULL) == 0)
      g_array_remove_index_fast (self->threads, i);
  g_array_append_val (self->threads, current);
  tsan_release (self);
}

void
drover_thread_reaper_join (DroverThreadReaper *self)
{
  if (drover_thread_get_current ()->is_exiting)
    return;

  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->join_lock);

  g_mutex_lock (&self->lock);
  g_autoptr (GArray) threads = g_steal_pointer (&self->threads);
  g_mutex_unlock (&self->lock);
  tsan_acquire (self);

  for (guint i = 0; threads != NULL && i < threads->len; i++)
    pthread_join (g_array_index (threads, pthread_t, i), NULL);
}

void
drover_thread_reaper_reset_after_fork (DroverThreadReaper *self)
{
  *self = (DroverThreadReaper){ 0 };
}

void
drover_thread_reaper_clear (DroverThreadReaper *self)
{
  for (guint i = 0; self->threads != NULL && i < self->threads->len; i++)
    pthread_detach (g_array_index (self->threads, pthread_t, i));

  g_clear_pointer (&self->threads, g_array_unref);
  g_mutex_clear (&self->lock);
  g_mutex_clear (&self->join_lock);
}
