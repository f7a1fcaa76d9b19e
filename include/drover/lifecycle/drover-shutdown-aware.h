#pragma once

#include <drover/lifecycle/drover-shutdown.h>

G_BEGIN_DECLS

#define DROVER_TYPE_SHUTDOWN_AWARE (drover_shutdown_aware_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_INTERFACE (DroverShutdownAware, drover_shutdown_aware, DROVER, SHUTDOWN_AWARE, GObject)

/**
 * DroverShutdownAwareInterface:
 * @parent_iface: the parent interface
 * @get_pending: returns the number of work items that are queued or in flight. It is the only required method.
 * @is_drained: returns whether the service may be stopped now; by default, whether @get_pending returns 0
 * @should_defer: returns whether it continues to accept work until the services that are not deferred have drained
 * @prepare: called when a graceful shutdown begins, and again if it is forced. In the second call, pass each unfinished
 *   work item to drover_shutdown_abandon(); otherwise only their number is reported.
 * @describe_pending: returns one line for each work item in flight
 * @get_tally: gets the number of work items accepted so far, and their outcomes
 *
 * The methods are called in the context's main context.
 *
 * Since: 0.1
 */
struct _DroverShutdownAwareInterface
{
  GTypeInterface parent_iface;

  guint (*get_pending) (DroverShutdownAware *self);
  gboolean (*is_drained) (DroverShutdownAware *self);
  gboolean (*should_defer) (DroverShutdownAware *self);
  void (*prepare) (DroverShutdownAware *self, DroverShutdown *shutdown);
  char **(*describe_pending) (DroverShutdownAware *self);
  void (*get_tally) (DroverShutdownAware *self, DroverTally *statistics);
};

DROVER_AVAILABLE_IN_0_1
guint drover_shutdown_aware_get_pending (DroverShutdownAware *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_shutdown_aware_is_drained (DroverShutdownAware *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_shutdown_aware_should_defer (DroverShutdownAware *self);
DROVER_AVAILABLE_IN_0_1
void drover_shutdown_aware_prepare (DroverShutdownAware *self, DroverShutdown *shutdown);
DROVER_AVAILABLE_IN_0_1
char **drover_shutdown_aware_describe_pending (DroverShutdownAware *self);
DROVER_AVAILABLE_IN_0_1
void drover_shutdown_aware_get_tally (DroverShutdownAware *self, DroverTally *statistics);
DROVER_AVAILABLE_IN_0_1
void drover_shutdown_aware_notify_drained (DroverShutdownAware *self);

G_END_DECLS
