#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverStatus:
 * @DROVER_STATUS_STOPPED: not started yet, or stopped
 * @DROVER_STATUS_STARTED: accepting work
 * @DROVER_STATUS_SUSPENDED: accepting no new work, and able to resume
 * @DROVER_STATUS_STOPPING: finishing its work in flight before it stops
 *
 * The lifecycle state of a service.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_STATUS_STOPPED,
  DROVER_STATUS_STARTED,
  DROVER_STATUS_SUSPENDED,
  DROVER_STATUS_STOPPING,
} DroverStatus;

#define DROVER_TYPE_SERVICE (drover_service_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_INTERFACE (DroverService, drover_service, DROVER, SERVICE, GObject)

/**
 * DroverServiceInterface:
 * @parent_iface: the parent interface
 * @get_name: returns a name that is unique in the context; by default the type name
 * @start: begins to accept work
 * @suspend: stops accepting new work, but continues the work in flight. It always precedes @stop.
 * @resume: accepts work again after @suspend
 * @stop: releases the resources that @start acquired
 *
 * Each method is optional, and must not block for long. They are called in the context's main context, and only for a
 * valid state transition: never @stop without @start, and none twice in a row.
 *
 * Since: 0.1
 */
struct _DroverServiceInterface
{
  GTypeInterface parent_iface;

  const char *(*get_name) (DroverService *self);
  gboolean (*start) (DroverService *self, GError **error);
  void (*suspend) (DroverService *self);
  gboolean (*resume) (DroverService *self, GError **error);
  gboolean (*stop) (DroverService *self, GError **error);
};

DROVER_AVAILABLE_IN_0_1
const char *drover_service_get_name (DroverService *self);
DROVER_AVAILABLE_IN_0_1
DroverStatus drover_service_get_status (DroverService *self);
DROVER_AVAILABLE_IN_0_1
GError *drover_service_dup_failure (DroverService *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_service_start (DroverService *self, GError **error);
DROVER_AVAILABLE_IN_0_1
void drover_service_suspend (DroverService *self);
DROVER_AVAILABLE_IN_0_1
gboolean drover_service_resume (DroverService *self, GError **error);
DROVER_AVAILABLE_IN_0_1
gboolean drover_service_stop (DroverService *self, GError **error);

G_END_DECLS
