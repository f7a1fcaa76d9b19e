#pragma once

#include <drover/drover-macros.h>

G_BEGIN_DECLS

/**
 * DroverNodeKind:
 * @DROVER_NODE_KIND_EMPTY: no value
 * @DROVER_NODE_KIND_TEXT: a scalar, stored as text whatever type it is later parsed as
 * @DROVER_NODE_KIND_LIST: an ordered list of nodes
 * @DROVER_NODE_KIND_MAP: an ordered list of keys and their values
 *
 * The kinds of #DroverNode.
 *
 * Since: 0.1
 */
typedef enum
{
  DROVER_NODE_KIND_EMPTY,
  DROVER_NODE_KIND_TEXT,
  DROVER_NODE_KIND_LIST,
  DROVER_NODE_KIND_MAP,
} DroverNodeKind;

/**
 * DROVER_NODE_MAX_DEPTH:
 *
 * The maximum nesting depth that a format may produce.
 *
 * Since: 0.1
 */
#define DROVER_NODE_MAX_DEPTH 256

typedef struct _DroverNode DroverNode;

#define DROVER_TYPE_NODE (drover_node_get_type ())
DROVER_AVAILABLE_IN_0_1
GType drover_node_get_type (void);

DROVER_AVAILABLE_IN_0_1
DroverNode *drover_node_new_place (const char *origin);
DROVER_AVAILABLE_IN_0_1
DroverNode *drover_node_new (DroverNodeKind kind, const char *text, DroverNode *origin_node, guint line, guint column);
DROVER_AVAILABLE_IN_0_1
DroverNode *drover_node_ref (DroverNode *self);
DROVER_AVAILABLE_IN_0_1
void drover_node_unref (DroverNode *self);
DROVER_AVAILABLE_IN_0_1
void drover_node_append (DroverNode *self, DroverNode *key, DroverNode *value);
DROVER_AVAILABLE_IN_0_1
DroverNodeKind drover_node_get_kind (DroverNode *self);
DROVER_AVAILABLE_IN_0_1
const char *drover_node_get_text (DroverNode *self);
DROVER_AVAILABLE_IN_0_1
guint drover_node_get_length (DroverNode *self);
DROVER_AVAILABLE_IN_0_1
DroverNode *drover_node_get_key (DroverNode *self, guint index);
DROVER_AVAILABLE_IN_0_1
DroverNode *drover_node_get_value (DroverNode *self, guint index);
DROVER_AVAILABLE_IN_0_1
gboolean drover_node_fail (DroverNode *self, GError **error, const char *format, ...) G_GNUC_PRINTF (3, 4);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (DroverNode, drover_node_unref)

G_END_DECLS
