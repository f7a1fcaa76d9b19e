#pragma once

#include <drover/config/drover-node.h>

G_BEGIN_DECLS

#define DROVER_TYPE_FORMAT (drover_format_get_type ())
DROVER_AVAILABLE_IN_0_1
G_DECLARE_INTERFACE (DroverFormat, drover_format, DROVER, FORMAT, GObject)

/**
 * DroverFormatInterface:
 * @parent_iface: the parent interface
 * @read: see drover_format_read()
 *
 * Since: 0.1
 */
struct _DroverFormatInterface
{
  GTypeInterface parent_iface;

  DroverNode *(*read) (DroverFormat *self, GBytes *content, DroverNode *location, GError **error);
};

DROVER_AVAILABLE_IN_0_1
DroverNode *drover_format_read (DroverFormat *self, GBytes *content, DroverNode *location, GError **error);

G_END_DECLS
