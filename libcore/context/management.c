#include <drover/context/drover-management.h>

/**
 * DroverManagement:
 *
 * Exposes a running context to an operator. It is not a service: it starts before the first route, stops after the
 * shutdown has finished, and is not drained. Its writable properties are the options `drover.management.NAME.KEY`.
 * Setting any of them enables it, unless `drover.management.NAME.enabled` is false.

 *
 * Since: 0.1
 */
G_DEFINE_INTERFACE (DroverManagement, drover_management, G_TYPE_OBJECT)

static void
drover_management_default_init (DroverManagementInterface *iface)
{
}
