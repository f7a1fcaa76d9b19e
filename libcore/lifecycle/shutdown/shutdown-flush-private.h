/* The "flush aggregates" phase of a shutdown, and the interface of the services that take part in it. */

#pragma once

#include <drover/lifecycle/drover-service.h>
#include <drover/lifecycle/drover-shutdown.h>

typedef enum
{
  DROVER_FLUSH_CHECK,    /* changes nothing */
  DROVER_FLUSH_COMPLETE, /* completes the aggregates of the first step that is configured to do so on shutdown */
  DROVER_FLUSH_ABANDON,  /* abandons the messages of all aggregates */
} DroverFlushAction;

#define DROVER_TYPE_FLUSHABLE (drover_flushable_get_type ())
G_DECLARE_INTERFACE (DroverFlushable, drover_flushable, DROVER, FLUSHABLE, GObject)

/* A service that can have pending aggregates. The methods are called in the main context. */
struct _DroverFlushableInterface
{
  GTypeInterface parent_iface;

  /* Returns whether it has no work in flight, and can receive none from outside the context. */
  gboolean (*is_quiescent) (DroverFlushable *self);
  /* Returns whether it had aggregates that @action applies to. */
  gboolean (*flush) (DroverFlushable *self, DroverFlushAction action);
  /* Returns how many messages its statistics count twice: as completed, and as abandoned in an aggregate. */
  guint64 (*get_recounted_count) (DroverFlushable *self);
};

gboolean drover_flushable_is_quiescent (DroverFlushable *self);
void drover_service_subtract_recounted (DroverService *service, DroverTally *statistics);
gboolean drover_shutdown_needs_flush (DroverShutdown *self, DroverService *service);
void drover_shutdown_flush_aggregates (DroverShutdown *self, DroverFlushable *pending);
