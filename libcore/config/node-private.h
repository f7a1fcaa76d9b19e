/*
 * Internal functions on DroverNode.
 *
 * A parameter named `errors` accumulates: unlike an ordinary GError location it may already be set, and each new error
 * adds a line to its message. One pass can thus report every error in a file.
 */

#pragma once

#include <drover/config/drover-node.h>

struct _DroverNode
{
  DroverNodeKind kind;
  guint line; /* 0 if the origin is not a file */
  guint column;
  char *origin; /* a GRefString */
  char *text;
  GPtrArray *keys;
  GPtrArray *values;
};

DroverNode *drover_node_new_at (DroverNode *location, DroverNodeKind kind, const char *text);
DroverNode *drover_node_lookup (DroverNode *self, const char *name);
char *drover_node_compute_digest (DroverNode *self);
gboolean drover_errors_can_append (GError **errors);
void drover_node_append_entry (DroverNode *map, const char *key, DroverNode *value);
gboolean drover_node_add_error (DroverNode *self, GError **errors, GError *cause);
gboolean drover_node_fail_unknown (DroverNode *self, GError **errors, const char *kind, const char *name,
                                   GPtrArray *valid_names);
