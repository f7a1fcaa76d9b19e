/* The interface that file-format plugins implement. */

#include <drover/base/drover-error.h>
#include <drover/config/drover-format.h>

/**
 * DroverFormat:
 *
 * Parses one file format. The plugin's name is the file extension.
 *
 * Since: 0.1
 */
G_DEFINE_INTERFACE (DroverFormat, drover_format, G_TYPE_OBJECT)

static void
drover_format_default_init (DroverFormatInterface *iface)
{
}

/**
 * drover_format_read:
 * @self: a format
 * @content: the content of the file
 * @location: a node that identifies the file, from drover_node_new_place()
 * @error: return location for an error, whose message begins with the file, line and column
 *
 * Parses a file into nodes, on the calling thread. A document that is a list contains routes, and one that is a map
 * contains options.
 *
 * Returns: (transfer full): a list of the file's documents, or %NULL
 *
 * Since: 0.1
 */
DroverNode *
drover_format_read (DroverFormat *self, GBytes *content, DroverNode *location, GError **error)
{
  g_return_val_if_fail (DROVER_IS_FORMAT (self), NULL);

  DroverNode *documents = DROVER_FORMAT_GET_IFACE (self)->read (self, content, location, error);

  drover_ensure_error (documents != NULL, error, G_OBJECT_TYPE_NAME (self));
  return documents;
}
