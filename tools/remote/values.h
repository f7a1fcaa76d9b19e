/* The properties of an instance's objects. Each `values` parameter, and each object in a Snapshot, is an a{sv}. */

#pragma once

#include <glib.h>

typedef struct
{
  GVariant *context;
  GPtrArray *pools;
  GPtrArray *routes;
} Snapshot;

Snapshot *snapshot_new (GVariant *reply);
void snapshot_free (Snapshot *self);
GVariant *snapshot_list_pending (Snapshot *self, guint64 *total);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Snapshot, snapshot_free)

GVariant *values_from_interfaces (GVariant *interfaces);
const char *values_get_text (GVariant *values, const char *name);
gint64 values_get_number (GVariant *values, const char *name);
char *values_format (GVariant *values, const char *name);
GPtrArray *values_parse_exchanges (GVariant *reply);
