/* The "flush aggregates" phase of a graceful shutdown.
 *
 * Messages that wait in an aggregator do not keep their route from draining. Once every service is quiescent, so that
 * nothing can add to an aggregate, shutdown-drain.c calls drover_shutdown_flush_aggregates () and then drains again,
 * until no aggregate is pending. Each call completes those of one step only, since a result may join another step's
 * aggregate. When none can be completed, the rest are abandoned. */

#include "shutdown-flush-private.h"

#include "shutdown-private.h"

G_DEFINE_INTERFACE (DroverFlushable, drover_flushable, G_TYPE_OBJECT)

static void
drover_flushable_default_init (DroverFlushableInterface *iface)
{
}

gboolean
drover_flushable_is_quiescent (DroverFlushable *self)
{
  return DROVER_FLUSHABLE_GET_IFACE (self)->is_quiescent (self);
}

static gboolean
flush_service (gpointer service, DroverFlushAction action)
{
  /* One interface lookup, not two: a drain calls this for every service in each pass. */
  DroverFlushableInterface *iface = g_type_interface_peek (G_OBJECT_GET_CLASS (service), drover_flushable_get_type ());

  return iface != NULL && iface->flush (service, action);
}

/* Makes the @statistics of @service count each message that it abandoned in an aggregate only as abandoned. */
void
drover_service_subtract_recounted (DroverService *service, DroverTally *statistics)
{
  if (statistics->abandoned == 0 || !DROVER_IS_FLUSHABLE (service))
    return;

  guint64 recounted_count = DROVER_FLUSHABLE_GET_IFACE (service)->get_recounted_count (DROVER_FLUSHABLE (service));

  /* The exchange of a member may have failed after the aggregate step, and then was not counted as completed. */
  recounted_count = MIN (recounted_count, statistics->completed);
  statistics->accepted -= recounted_count;
  statistics->completed -= recounted_count;
}

/* Returns whether @service has aggregates that @self must flush. A suspension leaves them pending. */
gboolean
drover_shutdown_needs_flush (DroverShutdown *self, DroverService *service)
{
  return !drover_shutdown_is_suspension (self) && flush_service (service, DROVER_FLUSH_CHECK);
}

/* Completes the aggregates of one step of any service. If there is no such step, abandons those of @pending. */
void
drover_shutdown_flush_aggregates (DroverShutdown *self, DroverFlushable *pending)
{
  /* Iterate in startup order: an aggregator usually sends to a later route. */
  for (guint i = 0; i < self->services->len; i++)
    if (flush_service (drover_shutdown_get_started_service (self, i), DROVER_FLUSH_COMPLETE))
      return;

  flush_service (pending, DROVER_FLUSH_ABANDON);
}
