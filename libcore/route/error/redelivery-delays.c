/* Ends the redelivery delays of a route when its shutdown begins, for allowRedeliveryWhileStopping=false. */

#include "error-handler-private.h"

#include "route/runtime/route-private.h"

constexpr guint MIN_PRUNE_LENGTH = 16;

/* Removes the suspensions that have ended, and returns the number that remain. */
static guint
prune_delays (GPtrArray *delays)
{
  for (guint i = delays->len; i-- > 0;)
    if (drover_suspension_has_ended (delays->pdata[i]))
      g_ptr_array_remove_index_fast (delays, i);

  return delays->len;
}

/* Suspends @exchange for @delay, or until @route begins to stop. */
void
drover_route_delay_redelivery (DroverRoute *route, DroverExchange *exchange, gint64 delay)
{
  g_autoptr (DroverRoute) route_ref = g_object_ref (route);
  g_autoptr (DroverSuspension) suspension = drover_exchange_suspend (exchange, delay, NULL);
  DroverErrorHandling *self = &route->error_handling;

  g_mutex_lock (&self->delays_lock);

  /* `is_stopping` is set before drover_route_end_redelivery_delays () takes the lock, so it or this ends the delay. */
  gboolean is_stopping = atomic_load (&route->lifecycle.is_stopping);

  if (!is_stopping)
    {
      if (self->delays == NULL)
        self->delays = g_ptr_array_new_with_free_func ((GDestroyNotify) drover_suspension_unref);
      if (self->delays->len >= self->prune_length)
        self->prune_length = MAX (2 * prune_delays (self->delays), MIN_PRUNE_LENGTH);
      g_ptr_array_add (self->delays, drover_suspension_ref (suspension));
    }
  g_mutex_unlock (&self->delays_lock);

  if (is_stopping)
    drover_suspension_end (suspension, NULL);
}

void
drover_route_end_redelivery_delays (DroverRoute *route)
{
  DroverErrorHandling *self = &route->error_handling;

  if (self->default_policy == NULL)
    return;

  g_mutex_lock (&self->delays_lock);
  g_autoptr (GPtrArray) delays = g_steal_pointer (&self->delays);
  g_mutex_unlock (&self->delays_lock);

  for (guint i = 0; delays != NULL && i < delays->len; i++)
    drover_suspension_end (delays->pdata[i], NULL);
}
